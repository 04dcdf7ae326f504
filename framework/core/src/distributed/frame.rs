//! What workers send each other.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::codec;
use crate::flow::{Barrier, Batch, Credit, Spares, Watermark};
use crate::run::{Event, Mail, Notice};
use crate::topology::TaskId;

/// The most bytes in a frame's head.
pub const MAX_HEAD_BYTES: usize = codec::MAX_BYTES;

/// The most bytes in a frame's body: the largest value of state, and what may surround it.
pub const MAX_BODY_BYTES: usize = codec::MAX_BYTES + (128 << 20);

/// Carries frames to the other workers of one topology.
pub trait Transport: Send + Sync + 'static {
    /// Queues a frame without blocking. Frames to one worker go in order on one connection, and are
    /// dropped while there is none. Credits bound what is queued.
    fn send(&self, worker: usize, frame: Frame);
}

/// A channel, by its producer and its consumer.
pub(crate) type Pair = (TaskId, TaskId);

/// A frame's head is an attempt's number and one of these.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) enum Wire {
    /// The body is a batch.
    Rows(Pair),
    Watermark(Pair, Watermark),
    Barrier(Pair, Barrier),
    Credit(Pair, Credit),
    Mail(TaskId, Mail),
    Event(Event),
    /// The body is the next part of a task's coming snapshot, which could be too large for one frame.
    SnapshotPart(TaskId),
    Label(u64, Option<String>),
    Notice(Notice),
}

/// One message to another worker: a head, and a body that is sent as it lies in memory.
pub struct Frame {
    pub(super) head: Vec<u8>,
    pub(super) body: Body,
}

pub(super) enum Body {
    Bytes(Vec<u8>),
    Rows(Batch, Arc<Spares>),
}

impl Frame {
    /// The first argument of the receiver's [`Inlet::receive`](super::Inlet::receive).
    pub fn head(&self) -> &[u8] {
        &self.head
    }

    /// The second. It is often empty.
    pub fn body(&self) -> &[u8] {
        match &self.body {
            Body::Bytes(bytes) => bytes,
            Body::Rows(batch, _) => batch.as_bytes(),
        }
    }
}

impl Drop for Frame {
    fn drop(&mut self) {
        if let Body::Rows(batch, spares) = &mut self.body {
            spares.put(std::mem::take(batch));
        }
    }
}
