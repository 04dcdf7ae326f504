//! Simulated time: all state machines stepped in turn on the caller's thread.

use std::cell::{Cell, RefCell};
use std::io;
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use super::driver::{Drive, Driver, Prepared};
use crate::RunError;
use crate::clock::{Machine, NEVER, Step, Time};
use crate::executor::Executor;
use crate::flow::Signal;
use crate::run::{Attempts, Launcher, Remote, Status, Wiring};
use crate::topology::TaskId;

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
    launched: Launched,
    busy_rounds: u32,
}

struct Scheduled {
    machine: Box<dyn Machine>,
    signal: Arc<Signal>,
    due: Time,
}

/// Executors that have been asked for during a step.
#[derive(Clone, Default)]
struct Launched(Rc<RefCell<Vec<(Arc<Wiring>, TaskId)>>>);

impl Launcher for Launched {
    fn launch(&mut self, wiring: &Arc<Wiring>, head: TaskId) -> io::Result<()> {
        self.0.borrow_mut().push((Arc::clone(wiring), head));
        Ok(())
    }
}

impl Simulated {
    pub(super) fn new() -> Self {
        Self::at(Rc::new(Cell::new(START)))
    }

    fn at(clock: Rc<Cell<Time>>) -> Self {
        Self { clock, machines: Vec::new(), launched: Launched::default(), busy_rounds: 0 }
    }

    pub(super) fn now(&self) -> Time {
        self.clock.get()
    }

    /// Steps each machine that has something to do, and returns whether any had.
    fn round(&mut self) -> bool {
        let now = self.now();
        for (wiring, head) in self.launched.0.take() {
            let signal = Arc::clone(&wiring.mailbox(head).signal);
            self.machines.push(Scheduled {
                machine: Box::new(Executor::new(wiring, head, now)),
                signal,
                due: now,
            });
        }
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

    fn start(
        &self,
        Prepared { topology, store, probes, remote }: Prepared,
    ) -> Result<Self, RunError> {
        let mut run = Self::at(Rc::clone(&self.clock));
        let signal = Arc::clone(&remote.commands.signal);
        let machine =
            Box::new(Attempts::new(topology, store, run.launched.clone(), probes, remote));
        run.machines.push(Scheduled { machine, signal, due: Time::ZERO });
        Ok(run)
    }

    fn run_until(
        &mut self,
        remote: &Remote,
        limit: Option<Duration>,
        condition: &mut dyn FnMut(&Status) -> bool,
    ) -> bool {
        // No other thread will come to the rescue, so even a wait without a limit has one.
        let end = self.now() + limit.unwrap_or(24 * Self::PATIENCE);
        self.run(end, || condition(&remote.status.lock()))
    }
}
