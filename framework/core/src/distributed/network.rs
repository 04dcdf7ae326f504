//! Which worker has which task, and sending to it.

use std::sync::{Arc, Weak};

use parking_lot::RwLock;

use super::frame::{Body, Frame, Pair, Transport, Wire};
use crate::flow::{Credit, End, FarEnd, Message, Spares};
use crate::run::{Event, Wiring};
use crate::topology::TaskId;
use crate::{Error, codec};

/// The worker that runs the coordinator.
pub(crate) const COORDINATOR: usize = 0;

pub(crate) struct Network {
    pub(crate) index: usize,
    pub(crate) workers: usize,
    /// The worker of each task, by component. A chained task has its head's.
    pub(super) placement: Vec<Vec<usize>>,
    pub(super) transport: Arc<dyn Transport>,
    /// The attempt that arriving frames belong to.
    pub(super) wiring: RwLock<Weak<Wiring>>,
}

impl Network {
    pub(crate) fn worker_of(&self, task: TaskId) -> usize {
        self.placement[task.component][task.index]
    }

    pub(crate) fn is_here(&self, task: TaskId) -> bool {
        self.worker_of(task) == self.index
    }

    pub(crate) fn attach(&self, wiring: &Arc<Wiring>) {
        *self.wiring.write() = Arc::downgrade(wiring);
    }

    pub(super) fn attached(&self) -> Option<Arc<Wiring>> {
        self.wiring.read().upgrade()
    }

    pub(crate) fn far_end(self: &Arc<Self>, task: TaskId, attempt: u64, pair: Pair) -> End {
        End::Elsewhere(Box::new(Line {
            network: Arc::clone(self),
            worker: self.worker_of(task),
            attempt,
            pair,
        }))
    }

    pub(crate) fn send(&self, worker: usize, attempt: u64, wire: Wire) {
        self.send_with(worker, attempt, wire, Body::Bytes(Vec::new()));
    }

    fn send_with(&self, worker: usize, attempt: u64, wire: Wire, body: Body) {
        match codec::encode_message(&(attempt, &wire)) {
            Ok(head) => self.transport.send(worker, Frame { head, body }),
            // Only what holds users' data can be too large, and it belongs to a task.
            Err(error) => {
                let task = match wire {
                    Wire::Event(Event::Snapshot(snapshot)) => snapshot.task,
                    Wire::Mail(task, _) => task,
                    _ => TaskId { component: 0, index: 0 },
                };
                let error = Error::from(error).context("a message to another worker");
                self.attached()
                    .inspect(|wiring| wiring.report_failure(task, Error::unrecoverable(error)));
            }
        }
    }

    pub(crate) fn broadcast(&self, attempt: u64, wire: impl Fn() -> Wire) {
        (0..self.workers)
            .filter(|&it| it != self.index)
            .for_each(|it| self.send(it, attempt, wire()));
    }

    pub(crate) fn report(&self, attempt: u64, mut event: Event) {
        if let Event::Snapshot(snapshot) = &mut event {
            for part in snapshot.tables.iter_mut().flat_map(|table| &mut table.parts) {
                let body = Body::Bytes(std::mem::take(part));
                self.send_with(COORDINATOR, attempt, Wire::SnapshotPart(snapshot.task), body);
            }
        }
        self.send(COORDINATOR, attempt, Wire::Event(event));
    }
}

/// One channel's way to its other end.
struct Line {
    network: Arc<Network>,
    worker: usize,
    attempt: u64,
    pair: Pair,
}

impl FarEnd for Line {
    fn forward(&self, message: Message, spares: &Arc<Spares>) {
        let Self { network, worker, attempt, pair } = self;
        match message {
            Message::Rows(batch) => {
                network.send_with(
                    *worker,
                    *attempt,
                    Wire::Rows(*pair),
                    Body::Rows(batch, Arc::clone(spares)),
                );
            }
            Message::Watermark(it) => network.send(*worker, *attempt, Wire::Watermark(*pair, it)),
            Message::Barrier(it) => network.send(*worker, *attempt, Wire::Barrier(*pair, it)),
        }
    }

    fn credit(&self, credit: Credit) {
        self.network.send(self.worker, self.attempt, Wire::Credit(self.pair, credit));
    }
}
