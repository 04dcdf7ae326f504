//! The run as a whole: begin an attempt from the latest checkpoint, and roll back when it fails.

use std::sync::Arc;
use std::time::Duration;

use super::coordinator::{Coordinator, Phase, Wishes};
use super::round::Tallies;
use super::{Command, Mail, Notice, RunError, Site, Strikes, Summary};
use crate::checkpoint::CheckpointStore;
use crate::clock::{Machine, NEVER, Step, Time};
use crate::{ErrorKind, Guarantee};

/// An attempt that has lasted this long has made progress, even with nothing to read.
const HEALTHY_AFTER: Duration = Duration::from_secs(60);

enum State {
    /// The next attempt begins at this time, or when all workers are connected.
    Waiting(Time),
    /// This many other workers have yet to make their channels.
    Wiring(usize),
    Attempting,
    /// A failed attempt's executors are leaving. After the pause, if there is one, another begins.
    Halting {
        cause: RunError,
        pause: Option<Duration>,
        deadline: Time,
    },
}

pub(crate) struct Attempts {
    site: Site,
    /// Dropped at the end, so that the lock is free by the time anyone hears of it.
    store: Option<CheckpointStore>,
    state: State,
    /// The current attempt, or the last one until its ledger has been settled.
    coordinator: Option<Coordinator>,
    began_at: Time,
    wishes: Wishes,
    is_killed: bool,
    has_started: bool,
    strikes: Strikes,
    /// What earlier attempts completed.
    summary: Summary,
    /// Enough of the status to tell whether it has changed.
    published: (bool, u64, u64),
}

impl Attempts {
    pub(crate) fn new(site: Site, store: CheckpointStore) -> Self {
        Self {
            summary: Summary::new(&site.topology),
            site,
            store: Some(store),
            state: State::Waiting(Time::ZERO),
            coordinator: None,
            began_at: Time::ZERO,
            wishes: Wishes::default(),
            is_killed: false,
            has_started: false,
            strikes: Strikes::default(),
            published: Default::default(),
        }
    }

    fn obey(&mut self, command: Command, now: Time) {
        let attempt = self.coordinator.as_ref().map(|it| it.wiring.launch.attempt);
        match command {
            Command::Checkpoint => self.wishes.requests += 1,
            Command::Activate(is_active) => self.wishes.pause = !is_active,
            Command::Crash(task) => {
                self.coordinator.iter().for_each(|it| it.wiring.post(task, Mail::Crash(task)))
            }
            Command::Stop => self.wishes.stop = true,
            Command::Kill => {
                self.is_killed = true;
                self.fail(RunError::Ended, now);
            }
            Command::Connected(worker) => _ = self.site.peers.insert(worker),
            Command::Disconnected(worker) => {
                self.site.peers.remove(&worker);
                self.lose(worker, now);
            }
            Command::Notice(of, Notice::Wired) if Some(of) == attempt => {
                if let State::Wiring(awaited) = &mut self.state {
                    *awaited = awaited.saturating_sub(1);
                }
            }
            Command::Notice(of, Notice::Lost(worker)) if Some(of) == attempt => {
                self.lose(worker, now)
            }
            Command::Notice(..) => {}
        }
    }

    fn lose(&mut self, worker: usize, now: Time) {
        if matches!(self.state, State::Wiring(_) | State::Attempting) {
            self.fail(RunError::Disconnected(worker), now);
        }
    }

    fn begin(&mut self, store: &mut CheckpointStore, now: Time) -> Result<(), RunError> {
        self.began_at = now;
        let launch = store.begin_attempt()?;
        self.settle_ledger(store);
        let wiring = self.site.wire(launch);
        if self.site.other_workers() > 0 {
            wiring.notify_others(&Notice::Launch(Box::new(wiring.launch.clone())));
        }
        self.coordinator = Some(Coordinator::new(wiring, store));
        self.state = State::Wiring(self.site.other_workers());
        Ok(())
    }

    /// Adds what the last attempt completed to the summary, and takes back what it did not.
    fn settle_ledger(&mut self, store: &CheckpointStore) {
        let Some(Coordinator { ledger, wiring, .. }) = self.coordinator.take() else { return };
        let landed = ledger.in_doubt.filter(|it| it.0 == store.latest().checkpoint);
        let (checkpoint, tallies) = landed.unwrap_or(ledger.completed);
        self.summary = self.summary_with(&tallies);
        if wiring.topology.guarantee() == Guarantee::ExactlyOnce {
            wiring.probes.roll_back(wiring.launch.attempt, checkpoint);
        }
    }

    fn summary_with(&self, tallies: &Tallies) -> Summary {
        let mut summary = self.summary.clone();
        for (task, tally) in tallies {
            summary.add(&self.site.topology.component(task.component).name, tally);
        }
        summary
    }

    /// Halts the attempt, and decides whether another follows.
    fn fail(&mut self, mut cause: RunError, now: Time) {
        let settings = self.site.topology.settings();
        if let (State::Attempting, Some(coordinator)) = (&self.state, &self.coordinator)
            && (coordinator.has_made_progress() || now - self.began_at >= HEALTHY_AFTER)
        {
            self.strikes.clear();
        }
        // Tasks that have closed are gone, and only a checkpoint could bring back what they knew.
        let has_no_way_back = self.site.topology.guarantee() != Guarantee::ExactlyOnce
            && self.coordinator.as_ref().is_some_and(|it| it.phase == Phase::Closing);
        let pause = match &mut cause {
            _ if self.is_killed => None,
            // Nobody's code is at fault, and the cluster will bring the worker back.
            RunError::Disconnected(_) => Some(Duration::ZERO),
            _ if !self.has_started || has_no_way_back => None,
            RunError::Component { error, .. } if error.kind() != ErrorKind::Unrecoverable => {
                self.strikes.add(error.clone(), settings).map_err(|last| *error = last).ok()
            }
            RunError::State(_) => self.strikes.next_pause(settings),
            _ => None,
        };
        if let Some(coordinator) = &self.coordinator {
            coordinator.wiring.halt(pause.is_none());
            coordinator.wiring.notify_others(&Notice::Halt);
        }
        if pause.is_some() {
            tracing::warn!("rolling back after: {cause}");
            self.site.remote.update(|status| status.last_failure = Some(cause.to_string()));
        }
        self.state = State::Halting { cause, pause, deadline: now + settings.message_timeout };
    }

    /// An error here is the attempt's, and not yet the run's.
    fn attempt(&mut self, store: &mut CheckpointStore, now: Time) -> Result<Step, RunError> {
        match (&self.state, &mut self.coordinator) {
            (&State::Waiting(until), _) if now < until => return Ok(Step::IdleUntil(until)),
            (State::Waiting(_), _) if self.site.is_connected() => self.begin(store, now)?,
            (State::Wiring(0), Some(coordinator)) => {
                // Before any task opens anything, so that a wrong input leaves no trace.
                coordinator.discover(now)?;
                coordinator.wiring.notify_others(&Notice::Start);
                self.site.start(&coordinator.wiring);
                self.state = State::Attempting;
            }
            (State::Attempting, Some(coordinator)) => {
                let due = coordinator.step(store, &mut self.wishes, now)?;
                self.has_started |= coordinator.phase != Phase::Starting;
                self.summary.was_stopped = coordinator.was_stopped;
                return Ok(if coordinator.phase == Phase::Finished {
                    Step::Done
                } else {
                    Step::IdleUntil(due)
                });
            }
            _ => return Ok(Step::IdleUntil(NEVER)),
        }
        Ok(Step::Busy)
    }

    fn advance(&mut self, store: &mut CheckpointStore, now: Time) -> Result<Step, RunError> {
        let State::Halting { cause, pause, deadline } = &self.state else {
            return Ok(self.attempt(store, now).unwrap_or_else(|cause| {
                self.fail(cause, now);
                Step::Busy
            }));
        };
        if let Some(coordinator) = &self.coordinator
            && !coordinator
                .wiring
                .is_vacated_by(*deadline, now)
                .map_err(|stuck| stuck.after(cause))?
        {
            return Ok(Step::IdleUntil(*deadline));
        }
        self.state = State::Waiting(now + pause.ok_or_else(|| cause.clone())?);
        self.summary.rollbacks += 1;
        Ok(Step::Busy)
    }

    fn publish_status(&mut self) {
        let Some(coordinator) = &self.coordinator else { return };
        let is_running =
            matches!(self.state, State::Attempting) && coordinator.phase != Phase::Starting;
        let (attempt, (checkpoint, tallies)) =
            (coordinator.wiring.launch.attempt, &coordinator.ledger.completed);
        let current = (is_running, attempt, *checkpoint);
        if std::mem::replace(&mut self.published, current) == current {
            return;
        }
        let summary = self.summary_with(tallies);
        self.site.remote.update(|status| {
            (status.is_running, status.attempt, status.rollbacks) =
                (is_running, attempt, summary.rollbacks);
            status.checkpoint = status.checkpoint.max(*checkpoint);
            status.summary = Some(summary);
            status.has_started = self.has_started;
            status.checkpoint_requests_met = self.wishes.requests_met;
        });
    }
}

impl Machine for Attempts {
    fn step(&mut self, now: Time) -> Step {
        let Some(mut store) = self.store.take() else { return Step::Done };
        let remote = Arc::clone(&self.site.remote);
        remote.commands.take_all().into_iter().for_each(|command| self.obey(command, now));
        let step = self.advance(&mut store, now);
        self.publish_status();
        if let Ok(step @ (Step::Busy | Step::IdleUntil(_))) = step {
            self.store = Some(store);
            return step;
        }
        self.settle_ledger(&store);
        drop(store);
        let outcome = step.map(|_| self.summary.clone());
        remote.update(|status| (status.is_running, status.outcome) = (false, Some(outcome)));
        Step::Done
    }
}
