//! Simulated time: all state machines stepped in turn on the caller's thread.

use std::cell::Cell;
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use super::driver::{Drive, Driver};
use crate::RunError;
use crate::checkpoint::CheckpointStore;
use crate::clock::{Machine, NEVER, Step, Time};
use crate::executor::Seat;
use crate::flow::Signal;
use crate::run::{Attempts, Remote, Site, WorkerStatus};

/// 2024-01-01T00:00:00Z, where the clock starts.
const START: Time = Duration::from_secs(1_704_067_200);

/// Work takes no time, except that this many rounds without a pause take a millisecond.
/// Otherwise an endless spout would stop the clock.
const BUSY_ROUNDS_A_MILLISECOND: u32 = 256;

/// Runs all tasks on the caller's thread, with a clock that jumps to the next deadline, so that a test
/// of a 30 s time-out takes milliseconds. The clock starts at 2024-01-01T00:00:00Z.
///
/// Nothing happens between the calls on [`Running`](crate::Running). Components must not wait for each
/// other, and the clock does not wait for threads of their own.
pub struct Simulated {
    /// Shared by the runs of one cluster.
    clock: Rc<Cell<Time>>,
    machines: Vec<Scheduled>,
    busy_rounds: u32,
}

struct Scheduled {
    machine: Box<dyn Machine>,
    signal: Arc<Signal>,
    due: Time,
}

impl Simulated {
    pub(super) fn new() -> Self {
        Self::at(Rc::new(Cell::new(START)))
    }

    fn at(clock: Rc<Cell<Time>>) -> Self {
        Self { clock, machines: Vec::new(), busy_rounds: 0 }
    }

    fn add(&mut self, signal: Arc<Signal>, machine: impl Machine + 'static) {
        self.machines.push(Scheduled { machine: Box::new(machine), signal, due: Time::ZERO });
    }

    pub(super) fn now(&self) -> Time {
        self.clock.get()
    }

    /// Steps each machine that has something to do, and returns whether any had.
    fn round(&mut self) -> bool {
        let now = self.now();
        let mut has_stepped = false;
        self.machines.retain_mut(|it| {
            if !it.signal.take() && it.due > now {
                return true;
            }
            has_stepped = true;
            match it.machine.step(now) {
                Step::Busy => it.due = now,
                Step::IdleUntil(time) => it.due = time,
                Step::Done => return false,
            }
            true
        });
        has_stepped
    }

    /// Runs until `condition` holds while nothing is left to do at that moment, or until `end`.
    pub(super) fn run(&mut self, end: Time, mut condition: impl FnMut() -> bool) -> bool {
        loop {
            let mut next = self.now() + Duration::from_millis(1);
            if self.round() {
                self.busy_rounds += 1;
                // At the end the clock stays put, but what is under way gets a fair chance to finish.
                let rounds = if self.now() < end { 1 } else { 64 } * BUSY_ROUNDS_A_MILLISECOND;
                if self.busy_rounds < rounds {
                    continue;
                }
            } else {
                next = self.machines.iter().map(|it| it.due).min().unwrap_or(NEVER);
            }
            self.busy_rounds = 0;
            let holds = condition();
            if holds || self.now() >= end {
                return holds;
            }
            self.clock.set(next.min(end));
        }
    }
}

impl Driver for Simulated {}

impl Drive for Simulated {
    const PATIENCE: Duration = Duration::from_secs(3600);

    fn start(&self, site: Site, store: CheckpointStore) -> Result<Self, RunError> {
        let mut run = Self::at(Rc::clone(&self.clock));
        let seats = site.seats.clone();
        run.add(Arc::clone(&site.remote.commands.signal), Attempts::new(site, store));
        seats
            .into_values()
            .for_each(|seat| run.add(Arc::clone(&seat.orders.signal), Seat::new(seat)));
        Ok(run)
    }

    fn run_until(
        &mut self,
        remote: &Remote,
        limit: Option<Duration>,
        condition: &mut dyn FnMut(&WorkerStatus) -> bool,
    ) -> bool {
        // No other thread will come to the rescue, so even a wait without a limit has one.
        let end = self.now() + limit.unwrap_or(24 * Self::PATIENCE);
        self.run(end, || condition(&remote.status.lock()))
    }
}
