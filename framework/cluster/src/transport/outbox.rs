//! The frames that wait to be written, for each connection.

use pampero_core::distributed::{Frame, Transport};
use parking_lot::RwLock;
use tokio::sync::mpsc::{self, UnboundedReceiver, UnboundedSender};

/// The engine's credits bound these queues, and a peer that stops reading loses its connection.
pub(super) struct Outbox(Vec<RwLock<Option<UnboundedSender<Frame>>>>);

impl Outbox {
    pub(super) fn new(workers: usize) -> Self {
        Self((0..workers).map(|_| RwLock::default()).collect())
    }

    /// A fresh queue, so that no frame meant for one connection is sent on the next.
    /// Once it is dropped, frames for `worker` are too.
    pub(super) fn open(&self, worker: usize) -> UnboundedReceiver<Frame> {
        let (sender, queue) = mpsc::unbounded_channel();
        *self.0[worker].write() = Some(sender);
        queue
    }
}

impl Transport for Outbox {
    fn send(&self, worker: usize, frame: Frame) {
        if let Some(queue) = &*self.0[worker].read() {
            queue.send(frame).ok();
        }
    }
}
