//! The run as a whole: begin an attempt from the latest checkpoint, and roll back when it fails.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::{Condvar, Mutex};

use super::coordinator::{Coordinator, Phase, Wishes};
use super::{Command, Mail, RunError, Strikes, Summary, Wiring};
use crate::checkpoint::CheckpointStore;
use crate::clock::{Machine, Step, Time};
use crate::flow::Mailbox;
use crate::local::Probes;
use crate::topology::TaskId;
use crate::{Error, ErrorKind, Guarantee, Topology};

/// An attempt that has lasted this long has made progress, even with nothing to read.
const HEALTHY_AFTER: Duration = Duration::from_secs(60);

/// Gives each of an attempt's executors something that steps it.
pub(crate) trait Launcher {
    fn launch(&mut self, wiring: &Arc<Wiring>, head: TaskId) -> io::Result<()>;
}

/// The run's side that other threads see.
pub(crate) struct Remote {
    pub(crate) commands: Mailbox<Command>,
    pub(crate) status: Mutex<Status>,
    pub(crate) changed: Condvar,
}

#[derive(Default)]
pub(crate) struct Status {
    pub(crate) has_started: bool,
    pub(crate) checkpoint_requests_met: u64,
    pub(crate) outcome: Option<Result<Summary, RunError>>,
}

impl Remote {
    pub(crate) fn new() -> Self {
        Self {
            commands: Mailbox::new(Arc::default()),
            status: Mutex::default(),
            changed: Condvar::new(),
        }
    }
}

enum State {
    /// The next attempt begins at this time.
    Waiting(Time),
    Attempting {
        since: Time,
    },
    /// The executors of a failed attempt are leaving, and should have by the deadline.
    Halting {
        cause: RunError,
        next: Option<Duration>,
        deadline: Time,
    },
}

pub(crate) struct Attempts<L> {
    topology: Topology,
    /// Dropped at the end, so that the lock is free by the time anyone hears of it.
    store: Option<CheckpointStore>,
    launcher: L,
    probes: Probes,
    remote: Arc<Remote>,
    state: State,
    /// The current attempt, or the last one until its ledger has been settled.
    coordinator: Option<Coordinator>,
    wishes: Wishes,
    is_killed: bool,
    has_started: bool,
    strikes: Strikes,
    summary: Summary,
}

impl<L: Launcher> Attempts<L> {
    pub(crate) fn new(
        topology: Topology,
        store: CheckpointStore,
        launcher: L,
        probes: Probes,
        remote: Arc<Remote>,
    ) -> Self {
        Self {
            summary: Summary::new(&topology),
            topology,
            store: Some(store),
            launcher,
            probes,
            remote,
            state: State::Waiting(Time::ZERO),
            coordinator: None,
            wishes: Wishes::default(),
            is_killed: false,
            has_started: false,
            strikes: Strikes::default(),
        }
    }

    fn obey(&mut self) {
        for command in self.remote.commands.take_all() {
            match command {
                Command::Checkpoint => self.wishes.requests += 1,
                Command::Activate(is_active) => self.wishes.pause = !is_active,
                Command::Crash(task) => {
                    self.coordinator.iter().for_each(|it| it.wiring.post(task, Mail::Crash(task)))
                }
                Command::Stop => self.wishes.stop = true,
                Command::Kill => self.is_killed = true,
            }
        }
    }

    fn begin(&mut self, store: &mut CheckpointStore, now: Time) -> Result<(), RunError> {
        let launch = store.begin_attempt()?;
        self.settle_ledger(store);
        let signal = Arc::clone(&self.remote.commands.signal);
        let wiring = Wiring::new(
            self.topology.clone(),
            launch,
            Arc::clone(store.storage()),
            self.probes.clone(),
            signal,
        );
        let wiring = Arc::new(wiring);
        let coordinator = self.coordinator.insert(Coordinator::new(Arc::clone(&wiring), store));
        // Before any task opens anything, so that a wrong input leaves no trace.
        coordinator.discover(now)?;
        for head in wiring.heads() {
            let launched = self.launcher.launch(&wiring, head);
            launched.map_err(|error| {
                coordinator.blame(head.component, Error::from(error).context("it has no thread"))
            })?;
            coordinator.alive.insert(head);
        }
        Ok(())
    }

    /// Adds what the last attempt completed to the summary, and takes back what it did not.
    fn settle_ledger(&mut self, store: &CheckpointStore) {
        let Some(Coordinator { ledger, wiring, .. }) = self.coordinator.take() else { return };
        let landed = ledger.in_doubt.filter(|it| it.0 == store.latest().checkpoint);
        let (checkpoint, tallies) = landed.unwrap_or(ledger.completed);
        for (task, tally) in tallies {
            self.summary.add(&self.topology.component(task.component).name, tally);
        }
        if self.topology.guarantee() == Guarantee::ExactlyOnce {
            self.probes.roll_back(wiring.launch.attempt, checkpoint);
        }
    }

    /// Halts the attempt, and decides whether another follows.
    fn fail(&mut self, mut cause: RunError, since: Time, now: Time) {
        let settings = self.topology.settings();
        if let Some(coordinator) = self.coordinator.as_ref().filter(|it| !it.wiring.is_halted()) {
            coordinator.wiring.halt();
            let has_emitted = coordinator
                .ledger
                .completed
                .1
                .values()
                .any(|it| it.counts.emitted + it.counts.rejected > 0);
            if has_emitted || now - since >= HEALTHY_AFTER {
                self.strikes.clear();
            }
        }
        let is_unrecoverable = matches!(&cause, RunError::Component { error, .. } if error.kind() == ErrorKind::Unrecoverable);
        // Under the weaker guarantees state is only in memory, so starting over would lose it.
        let can_roll_back = self.topology.guarantee() == Guarantee::ExactlyOnce;
        let mut next = None;
        if can_roll_back && self.has_started && !is_unrecoverable && !self.is_killed {
            next = self.strikes.next_pause(settings);
            match (&next, &mut cause) {
                (Some(_), cause) => tracing::warn!("rolling back after: {cause}"),
                (None, RunError::Component { error, .. }) => {
                    *error = self.strikes.final_error(error.clone())
                }
                (None, _) => {}
            }
        }
        self.state = State::Halting { cause, next, deadline: now + settings.message_timeout };
    }

    /// Returns the outcome when there is one, and otherwise what is needed.
    fn advance(&mut self, store: &mut CheckpointStore, now: Time) -> Result<Step, RunError> {
        match (&self.state, &mut self.coordinator) {
            (State::Waiting(_) | State::Attempting { .. }, _) if self.is_killed => {
                self.fail(RunError::Ended, now, now)
            }
            (&State::Waiting(until), _) if now < until => return Ok(Step::IdleUntil(until)),
            (&State::Attempting { since }, Some(coordinator)) => {
                match coordinator.step(store, &mut self.wishes, now) {
                    Ok(_) if coordinator.phase == Phase::Finished => {
                        self.summary.was_stopped = !coordinator.has_reached_the_end_of_input();
                        return Ok(Step::Done);
                    }
                    Ok(due) => {
                        self.has_started |= coordinator.phase != Phase::Starting;
                        return Ok(Step::IdleUntil(due));
                    }
                    Err(cause) => self.fail(cause, since, now),
                }
            }
            (State::Waiting(_) | State::Attempting { .. }, _) => {
                self.state = State::Attempting { since: now };
                self.begin(store, now).unwrap_or_else(|cause| self.fail(cause, now, now));
            }
            (State::Halting { cause, next, deadline }, coordinator) => {
                if let Some(coordinator) = coordinator {
                    // Further failures are only echoes of the first.
                    _ = coordinator.listen(store);
                    match coordinator.alive.first() {
                        Some(_) if now < *deadline => return Ok(Step::IdleUntil(*deadline)),
                        // Its thread may still write, so no new attempt may begin beside it.
                        Some(stuck) => {
                            let message =
                                format!("it is stuck, and did not stop after this: {cause}");
                            return Err(
                                coordinator.blame(stuck.component, Error::unrecoverable(message))
                            );
                        }
                        None => {}
                    }
                }
                let pause = next.filter(|_| !self.is_killed).ok_or_else(|| cause.clone())?;
                self.summary.rollbacks += 1;
                self.state = State::Waiting(now + pause);
            }
        }
        Ok(Step::Busy)
    }
}

impl<L: Launcher> Machine for Attempts<L> {
    fn step(&mut self, now: Time) -> Step {
        let Some(mut store) = self.store.take() else { return Step::Done };
        self.obey();
        let step = self.advance(&mut store, now);
        let outcome = match &step {
            Ok(Step::Busy | Step::IdleUntil(_)) => {
                self.store = Some(store);
                None
            }
            ending => {
                self.settle_ledger(&store);
                drop(store);
                Some(ending.clone().map(|_| self.summary.clone()))
            }
        };
        let checkpoint_requests_met = self.wishes.requests_met;
        *self.remote.status.lock() =
            Status { has_started: self.has_started, checkpoint_requests_met, outcome };
        self.remote.changed.notify_all();
        step.unwrap_or(Step::Done)
    }
}
