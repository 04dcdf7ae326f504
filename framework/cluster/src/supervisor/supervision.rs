//! What a supervisor does about its workers: a state machine with no clock or process in it.

use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, Instant};

use crate::launch::Pulse;
use crate::records::{Tenant, WorkerId};

/// A worker that lived this long did not fail for the reason that the one before it did.
const STEADY: Duration = Duration::from_secs(10);
const FIRST_BACK_OFF: Duration = Duration::from_millis(100);
const MAX_BACK_OFF: Duration = Duration::from_secs(10);

/// How long a worker that is no longer assigned has to end by itself.
const LEAVING_TIME: Duration = Duration::from_secs(2);

#[derive(Debug, PartialEq, Eq)]
pub(super) enum Action {
    Start(WorkerId),
    Kill(WorkerId),
}

#[derive(Clone, Copy)]
pub(super) struct Patience {
    pub(super) frozen_worker: Duration,
    pub(super) stuck_task: Duration,
}

pub(super) struct Supervision {
    patience: Patience,
    /// Unknown until ZooKeeper has been read, and until then no worker is ended for being unwanted.
    assigned: Option<BTreeSet<WorkerId>>,
    workers: BTreeMap<WorkerId, Supervised>,
}

struct Supervised {
    phase: Phase,
    /// Failures in a row, with no progress between them.
    failures: u32,
    last_failure: Option<String>,
}

enum Phase {
    Due(Instant),
    /// Its program is being fetched and started.
    Starting,
    Running(Process),
}

struct Process {
    pid: u32,
    started: Instant,
    last_beat: Instant,
    unwanted_since: Option<Instant>,
    has_progressed: bool,
    killed_for: Option<String>,
}

impl Supervision {
    pub(super) fn new(patience: Patience) -> Self {
        Self { patience, assigned: None, workers: BTreeMap::new() }
    }

    pub(super) fn assign(&mut self, assigned: BTreeSet<WorkerId>, now: Instant) {
        for id in &assigned {
            self.entry(id, now);
        }
        self.assigned = Some(assigned);
    }

    /// A worker's process was started, or was found running and adopted.
    pub(super) fn started(&mut self, id: &WorkerId, pid: u32, now: Instant) {
        self.entry(id, now).phase = Phase::Running(Process {
            pid,
            started: now,
            last_beat: now,
            unwanted_since: None,
            has_progressed: false,
            killed_for: None,
        });
    }

    /// A worker has shown a new sign of life.
    pub(super) fn beat(&mut self, id: &WorkerId, pulse: &Pulse, now: Instant) -> Option<Action> {
        let Phase::Running(process) = &mut self.workers.get_mut(id)?.phase else { return None };
        process.last_beat = now;
        process.has_progressed |= pulse.has_progressed;
        let stuck = pulse.busiest.as_ref().filter(|it| it.time >= self.patience.stuck_task)?;
        let (index, component, seconds) = (stuck.index, &stuck.component, stuck.time.as_secs());
        process.kill(id, format!("task {index} of `{component}` was stuck for {seconds} s"))
    }

    /// A worker's process ended, or could not be started. Returns the cause, if that is a failure.
    pub(super) fn ended(
        &mut self,
        id: &WorkerId,
        mut reason: String,
        now: Instant,
    ) -> Option<String> {
        let worker = self.workers.get_mut(id)?;
        if let Phase::Running(process) = &mut worker.phase {
            // One that keeps freezing or sticking lives long each time, and still gets nowhere.
            let was_steady = process.killed_for.is_none() && now - process.started >= STEADY;
            if process.has_progressed || was_steady {
                worker.failures = 0;
            }
            reason = process.killed_for.take().unwrap_or(reason);
        }
        worker.phase = Phase::Due(now + back_off(worker.failures));
        worker.failures += 1;
        worker.last_failure = Some(reason.clone());
        self.assigned.as_ref().is_none_or(|all| all.contains(id)).then_some(reason)
    }

    /// A worker's program could not be fetched, which says nothing about the worker or this host.
    pub(super) fn postponed(&mut self, id: &WorkerId, reason: String, now: Instant) {
        let worker = self.entry(id, now);
        worker.phase = Phase::Due(now + Duration::from_secs(1));
        worker.last_failure = Some(reason);
    }

    /// The supervisor was not running for a while, so it cannot tell who else was silent.
    pub(super) fn woke(&mut self, now: Instant) {
        for worker in self.workers.values_mut() {
            if let Phase::Running(process) = &mut worker.phase {
                process.last_beat = now;
            }
        }
    }

    /// What to do now. Call it after every event, and at the [`deadline`](Self::deadline).
    pub(super) fn step(&mut self, now: Instant) -> Vec<Action> {
        let is_wanted = |id: &WorkerId| self.assigned.as_ref().is_none_or(|all| all.contains(id));
        self.workers.retain(|id, worker| is_wanted(id) || !matches!(worker.phase, Phase::Due(_)));
        // A worker that is leaving may hold a port or a lock that its successor needs.
        let leaving = self.workers.keys().filter(|id| !is_wanted(id));
        let leaving: BTreeSet<_> = leaving.map(|id| id.topology.clone()).collect();

        let mut actions = Vec::new();
        for (id, worker) in &mut self.workers {
            match &mut worker.phase {
                Phase::Due(due) if *due <= now => {
                    if self.assigned.is_some() && !leaving.contains(&id.topology) {
                        worker.phase = Phase::Starting;
                        actions.push(Action::Start(id.clone()));
                    }
                }
                Phase::Due(_) | Phase::Starting => {}
                Phase::Running(process) if !is_wanted(id) => {
                    if now - *process.unwanted_since.get_or_insert(now) >= LEAVING_TIME {
                        actions.extend(process.kill(id, "it was no longer assigned".to_owned()));
                    }
                }
                Phase::Running(process) => {
                    let silence = now - process.last_beat;
                    if silence >= self.patience.frozen_worker {
                        let reason = format!("it was frozen for {} s", silence.as_secs());
                        actions.extend(process.kill(id, reason));
                    }
                }
            }
        }
        actions
    }

    /// When the next back-off ends.
    pub(super) fn deadline(&self, now: Instant) -> Option<Instant> {
        let due = self.workers.values().filter_map(|worker| match worker.phase {
            Phase::Due(due) if due > now => Some(due),
            _ => None,
        });
        due.min()
    }

    pub(super) fn tenants(&self) -> Vec<Tenant> {
        let tenant = |(id, worker): (&WorkerId, &Supervised)| {
            let (pid, has_recovered) = match &worker.phase {
                Phase::Running(process) => (Some(process.pid), process.has_progressed),
                _ => (None, false),
            };
            let failures = if has_recovered { 0 } else { worker.failures };
            Tenant { id: id.clone(), pid, failures, last_failure: worker.last_failure.clone() }
        };
        self.workers.iter().map(tenant).collect()
    }

    fn entry(&mut self, id: &WorkerId, now: Instant) -> &mut Supervised {
        let new = Supervised { phase: Phase::Due(now), failures: 0, last_failure: None };
        self.workers.entry(id.clone()).or_insert(new)
    }
}

impl Process {
    fn kill(&mut self, id: &WorkerId, reason: String) -> Option<Action> {
        self.killed_for.is_none().then(|| {
            self.killed_for = Some(reason);
            Action::Kill(id.clone())
        })
    }
}

/// The first restart is at once.
fn back_off(earlier_failures: u32) -> Duration {
    let Some(doublings) = earlier_failures.checked_sub(1) else { return Duration::ZERO };
    FIRST_BACK_OFF.saturating_mul(2_u32.saturating_pow(doublings)).min(MAX_BACK_OFF)
}

#[cfg(test)]
#[path = "supervision_tests.rs"]
mod tests;
