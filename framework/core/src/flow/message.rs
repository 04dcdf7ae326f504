//! What travels through a channel, in order.

use serde::{Deserialize, Serialize};

use super::Batch;

pub(crate) enum Message {
    Rows(Batch),
    Watermark(Watermark),
    Barrier(Barrier),
}

/// No row with an earlier event time is expected from this producer.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Watermark {
    pub(crate) time: i64,
    /// An idle producer does not hold its consumers' watermarks back.
    pub(crate) idle: bool,
}

impl Watermark {
    pub(crate) const START: Self = Self { time: i64::MIN, idle: false };
}

/// Rows before it are in a checkpoint, and rows after it are not.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Barrier {
    pub(crate) checkpoint: u64,
    pub(crate) kind: BarrierKind,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum BarrierKind {
    Periodic,
    /// No rows follow, because the topology is stopping.
    Stop,
    /// No rows follow, because the input has ended.
    End,
}

impl Barrier {
    pub(crate) fn is_last(self) -> bool {
        self.kind != BarrierKind::Periodic
    }
}
