//! What holds for a whole topology.

use std::fmt;
use std::time::Duration;

use serde::{Deserialize, Serialize};

/// What a topology promises about each record after a failure, weakest first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Guarantee {
    /// Nothing is tracked or replayed.
    AtMostOnce,
    /// Each spout tuple is replayed until its whole tree is acked. State is in memory only.
    AtLeastOnce,
    /// Positions, state and output are checkpointed together, and roll back together.
    ExactlyOnce,
}

impl fmt::Display for Guarantee {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::AtMostOnce => "at most once",
            Self::AtLeastOnce => "at least once",
            Self::ExactlyOnce => "exactly once",
        })
    }
}

/// The most tasks in one topology.
pub(crate) const MAX_TASKS: usize = 10_000;

/// The highest `max_pending`.
pub(crate) const MAX_PENDING: usize = 1 << 20;

/// The longest interval or time-out. Bounding them lets deadlines be added without overflow.
pub(crate) const MAX_DURATION: Duration = Duration::from_secs(365 * 24 * 3600);

/// Each is documented on the builder's method of the same name.
#[derive(Clone, Debug)]
pub(crate) struct Settings {
    pub(crate) guarantee: Option<Guarantee>,
    pub(crate) checkpoint_interval: Duration,
    pub(crate) message_timeout: Duration,
    pub(crate) max_pending: usize,
    pub(crate) max_tries: u32,
    pub(crate) retry_back_off: Duration,
    pub(crate) max_restarts: u32,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            guarantee: None,
            checkpoint_interval: Duration::from_secs(1),
            message_timeout: Duration::from_secs(30),
            max_pending: 32_768,
            max_tries: 5,
            retry_back_off: Duration::from_millis(50),
            max_restarts: 10,
        }
    }
}
