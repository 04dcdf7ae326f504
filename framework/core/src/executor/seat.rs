//! A chain's place in a process, where one executor after another runs as attempts come and go.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use super::Executor;
use super::spout_task::KeptSpout;
use crate::Task;
use crate::clock::{self, Machine, NEVER, Step, Time};
use crate::flow::Mailbox;
use crate::run::Wiring;
use crate::topology::TaskId;

/// What the weaker guarantees keep only in memory, and so carry from a halted attempt to the next:
/// managed state, and simple spouts with their unacked tuples.
#[derive(Default)]
pub(super) struct Survivors {
    pub(super) tasks: HashMap<TaskId, Task>,
    pub(super) spout: Option<KeptSpout>,
}

pub(crate) enum Order {
    Start(Arc<Wiring>),
    /// Go, once the current executor has.
    Leave,
}

/// A seat as other threads see it.
pub(crate) struct SeatHandle {
    pub(crate) head: TaskId,
    pub(crate) orders: Mailbox<Order>,
    /// When the current step began, in epoch milliseconds. Zero between steps.
    busy_since: AtomicU64,
}

impl SeatHandle {
    pub(crate) fn new(head: TaskId) -> Self {
        Self { head, orders: Mailbox::new(Arc::default()), busy_since: AtomicU64::new(0) }
    }

    pub(crate) fn busy_since(&self) -> Option<Time> {
        Some(Time::from_millis(self.busy_since.load(Ordering::Relaxed))).filter(|it| !it.is_zero())
    }
}

pub(crate) struct Seat {
    handle: Arc<SeatHandle>,
    executor: Option<Executor>,
    survivors: Survivors,
    is_leaving: bool,
}

impl Seat {
    pub(crate) fn new(handle: Arc<SeatHandle>) -> Self {
        Self { handle, executor: None, survivors: Survivors::default(), is_leaving: false }
    }

    fn advance(&mut self, now: Time) -> Step {
        for order in self.handle.orders.take_all() {
            match order {
                Order::Leave => self.is_leaving = true,
                Order::Start(wiring) => {
                    let survivors = std::mem::take(&mut self.survivors);
                    self.executor = Some(Executor::new(wiring, self.handle.head, survivors, now));
                }
            }
        }
        match self.executor.as_mut().map(|executor| executor.step(now)) {
            Some(Step::Done) => {
                self.survivors = self.executor.take().map(Executor::retire).unwrap_or_default();
                Step::Busy
            }
            Some(step) => step,
            None if self.is_leaving => Step::Done,
            None => Step::IdleUntil(NEVER),
        }
    }
}

impl Machine for Seat {
    fn step(&mut self, now: Time) -> Step {
        self.handle.busy_since.store(clock::millis(now).cast_unsigned(), Ordering::Relaxed);
        let step = self.advance(now);
        self.handle.busy_since.store(0, Ordering::Relaxed);
        step
    }
}
