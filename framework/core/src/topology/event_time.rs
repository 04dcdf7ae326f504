//! How a spout's tuples get their event time.

use std::sync::Arc;
use std::time::Duration;

use crate::{Result, Tuple};

type Extract = Arc<dyn Fn(Tuple<'_>) -> Result<i64> + Send + Sync>;

/// Gives a spout's tuples an event time, and makes the spout send watermarks.
///
/// Each split's watermark is the newest time seen in it, less the [`lag`](Self::lag). A bolt's
/// watermark is the lowest of all the splits upstream that are not idle, and it never goes back.
#[derive(Clone)]
pub struct EventTime {
    pub(crate) extract: Option<Extract>,
    pub(crate) lag: Duration,
    pub(crate) idle_after: Duration,
}

impl EventTime {
    /// Uses the time that the spout itself gives with [`at`](crate::SpoutEmit::at).
    pub fn from_spout() -> Self {
        Self { extract: None, lag: Duration::ZERO, idle_after: Duration::from_secs(10) }
    }

    /// Reads the time from a field that holds epoch milliseconds.
    pub fn field(name: &str) -> Self {
        let name = name.to_owned();
        Self::from_fn(move |tuple| tuple.get(name.as_str()))
    }

    /// Works out the time in epoch milliseconds. A tuple that `extract` rejects is a dead letter.
    pub fn from_fn(extract: impl Fn(Tuple<'_>) -> Result<i64> + Send + Sync + 'static) -> Self {
        Self { extract: Some(Arc::new(extract)), ..Self::from_spout() }
    }

    /// How far out of order a split's tuples may be without being late. None by default.
    #[must_use]
    pub fn lag(self, lag: Duration) -> Self {
        Self { lag, ..self }
    }

    /// How long a split may be silent before it stops holding the watermark back: 10 s by default.
    /// Time under back-pressure does not count.
    #[must_use]
    pub fn idle_after(self, idle_after: Duration) -> Self {
        Self { idle_after, ..self }
    }
}
