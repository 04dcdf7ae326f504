//! The life of one attempt: start the spouts when all are ready, take checkpoints one at a time,
//! and end with a last one.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::enumerator::Enumerator;
use super::round::{Method, Round, Tallies};
use super::{Event, Mail, RunError, Tally, Wiring};
use crate::checkpoint::CheckpointStore;
use crate::clock::{self, NEVER, Time};
use crate::flow::{Barrier, BarrierKind};
use crate::topology::TaskId;
use crate::{Error, Guarantee};

/// What has been asked of the run. It outlives attempts.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Wishes {
    pub(super) stop: bool,
    pub(super) pause: bool,
    /// Checkpoints requested, and how many of those requests have been met.
    pub(super) requests: u64,
    pub(super) requests_met: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Phase {
    /// Tasks are restoring. No spout emits until all are ready, so a task that cannot start costs nothing.
    Starting,
    Running,
    /// The last checkpoint has begun.
    Ending,
    /// It is complete, and tasks are committing and closing.
    Closing,
    Finished,
}

/// What an attempt has to show for itself.
#[derive(Default)]
pub(super) struct Ledger {
    /// The last completed checkpoint, and the tallies as of then.
    pub(super) completed: (u64, Tallies),
    /// A checkpoint whose write reported an error, but may have landed.
    pub(super) in_doubt: Option<(u64, Tallies)>,
}

pub(super) struct Coordinator {
    pub(super) wiring: Arc<Wiring>,
    pub(super) phase: Phase,
    /// Whether the last checkpoint began before the input had ended.
    pub(super) was_stopped: bool,
    pub(super) ledger: Ledger,
    spouts: Vec<TaskId>,
    enumerators: BTreeMap<usize, Enumerator>,
    /// How many executors there are, and how many have reported each step.
    executors: usize,
    ready: usize,
    closed: usize,
    drained: usize,
    has_read: bool,
    is_active: bool,
    round: Option<Round>,
    last_checkpoint: u64,
    next_round_at: Time,
}

impl Coordinator {
    pub(super) fn new(wiring: Arc<Wiring>, store: &CheckpointStore) -> Self {
        let (topology, latest) = (&wiring.topology, store.latest());
        let spouts = topology.components().iter().enumerate().filter(|it| it.1.spout().is_some());
        let enumerators: BTreeMap<_, _> = spouts
            .map(|(at, spout)| {
                (at, Enumerator::new(at, spout.parallelism, latest.components[at].splits.clone()))
            })
            .collect();
        Self {
            phase: Phase::Starting,
            was_stopped: false,
            ledger: Ledger::default(),
            executors: topology.heads().count(),
            closed: 0,
            spouts: enumerators
                .keys()
                .flat_map(|&component| topology.tasks_of(component))
                .collect(),
            enumerators,
            ready: 0,
            drained: 0,
            has_read: false,
            is_active: false,
            round: None,
            last_checkpoint: latest.checkpoint,
            next_round_at: NEVER,
            wiring,
        }
    }

    fn blame(&self, component: usize, error: Error) -> RunError {
        RunError::of(&self.wiring.topology, component, error)
    }

    pub(super) fn has_made_progress(&self) -> bool {
        self.spouts
            .iter()
            .filter_map(|spout| self.ledger.completed.1.get(spout))
            .any(Tally::has_read)
    }

    fn has_reached_the_end_of_input(&self) -> bool {
        self.drained == self.spouts.len()
    }

    /// Looks for splits wherever that is due, and says when it next is.
    pub(super) fn discover(&mut self, now: Time) -> Result<Time, RunError> {
        let (wiring, last) = (&self.wiring, self.last_checkpoint);
        let looked = self.enumerators.iter_mut().try_fold(NEVER, |due, (&component, it)| {
            it.look(wiring, last, now)
                .map(|()| due.min(it.next_look))
                .map_err(|error| (component, error))
        });
        looked.map_err(|(component, error)| self.blame(component, error))
    }

    /// Takes in the executors' events, and returns the first failure among them.
    fn listen(&mut self, store: &CheckpointStore) -> Result<(), RunError> {
        let mut failure = None;
        for event in self.wiring.events.take_all() {
            match event {
                Event::Ready => self.ready += 1,
                Event::SplitFinished { task, id, position, after_checkpoint } => {
                    // The round will not hear of a split that was finished before the task's snapshot.
                    if let Some(round) =
                        self.round.as_mut().filter(|it| it.checkpoint() > after_checkpoint)
                    {
                        let splits = &mut round.draft.manifest.components[task.component].splits;
                        splits.insert(id.clone(), position.clone());
                    }
                    self.enumerators
                        .entry(task.component)
                        .and_modify(|it| it.finish(task.index, id, position));
                }
                Event::Drained { has_read } => {
                    (self.drained, self.has_read) = (self.drained + 1, self.has_read || has_read)
                }
                Event::Snapshot(snapshot) => {
                    self.round.iter_mut().zip([snapshot]).for_each(|(it, new)| it.add(*new, store))
                }
                Event::CheckpointWanted => self.next_round_at = Time::ZERO,
                Event::SinkFull => {
                    self.next_round_at = Time::ZERO;
                    if self.round.is_some() {
                        self.tell_spouts(&Mail::Throttle);
                    }
                }
                Event::Failed(task, error) => {
                    failure = failure.or(Some(self.blame(task.component, error)))
                }
                Event::Closed => self.closed += 1,
            }
        }
        failure.map_or(Ok(()), Err)
    }

    /// Does what is due, and says when more will be.
    pub(super) fn step(
        &mut self,
        store: &mut CheckpointStore,
        wishes: &mut Wishes,
        now: Time,
    ) -> Result<Time, RunError> {
        self.listen(store)?;
        if let Some(round) = self.round.take_if(|round| round.awaited == 0) {
            self.complete(round, store, wishes, now)?;
        }
        if self.phase == Phase::Starting && self.ready == self.executors {
            self.phase = Phase::Running;
            self.next_round_at = now + self.wiring.topology.settings().checkpoint_interval;
        }
        if self.phase == Phase::Closing && self.closed == self.executors {
            self.phase = Phase::Finished;
            self.note_commits_done(store, now);
        }
        if self.phase != Phase::Running {
            return Ok(NEVER);
        }

        let should_be_active = !wishes.pause && !wishes.stop;
        if std::mem::replace(&mut self.is_active, should_be_active) != should_be_active {
            self.tell_spouts(&Mail::Activate(should_be_active));
        }
        let next_look = self.discover(now)?;
        let is_exact = self.wiring.topology.guarantee() == Guarantee::ExactlyOnce;
        // Positions may wait long for their acks, and the end need not wait for them.
        if let Some(kind) =
            self.last_barrier(store, wishes).filter(|_| self.round.is_none() || !is_exact)
        {
            (self.phase, self.was_stopped) = (Phase::Ending, !self.has_reached_the_end_of_input());
            self.begin(
                if is_exact { Method::Barrier } else { Method::Drain },
                kind,
                store,
                wishes,
                now,
            );
        } else if self.round.is_none()
            && (now >= self.next_round_at || wishes.requests > wishes.requests_met)
        {
            let method = if is_exact { Method::Barrier } else { Method::Positions };
            self.begin(method, BarrierKind::Periodic, store, wishes, now);
        }
        Ok(if self.round.is_some() { next_look } else { next_look.min(self.next_round_at) })
    }

    fn last_barrier(&self, store: &CheckpointStore, wishes: &Wishes) -> Option<BarrierKind> {
        if self.has_reached_the_end_of_input() {
            // What the bolts emit at the end has been committed once, and must not repeat.
            let is_repeat = store.latest().ended && !self.has_read;
            Some(if is_repeat { BarrierKind::Stop } else { BarrierKind::End })
        } else {
            wishes.stop.then_some(BarrierKind::Stop)
        }
    }

    fn begin(
        &mut self,
        method: Method,
        kind: BarrierKind,
        store: &CheckpointStore,
        wishes: &Wishes,
        now: Time,
    ) {
        self.last_checkpoint += 1;
        self.next_round_at = now + self.wiring.topology.settings().checkpoint_interval;
        let checkpoint = self.last_checkpoint;
        let mut draft = store.draft(checkpoint, clock::millis(now));
        for (&component, enumerator) in &self.enumerators {
            draft.manifest.components[component].splits.clone_from(enumerator.positions());
        }
        let (mail, awaited) = match method {
            Method::Positions => (
                Mail::ReportPositions { checkpoint, at_once: kind != BarrierKind::Periodic },
                self.spouts.len(),
            ),
            _ => {
                (Mail::Barrier(Barrier { checkpoint, kind }), self.wiring.topology.tasks().count())
            }
        };
        let (tallies, requests) = (Tallies::new(), wishes.requests);
        self.round =
            Some(Round { method, kind, draft, tallies, requests, is_sound: true, awaited });
        self.tell_spouts(&mail);
    }

    fn complete(
        &mut self,
        round: Round,
        store: &mut CheckpointStore,
        wishes: &mut Wishes,
        now: Time,
    ) -> Result<(), RunError> {
        let checkpoint = round.checkpoint();
        let Round { method, kind, mut draft, mut tallies, .. } = round;
        if round.is_sound && method != Method::Drain {
            let mut read = self.spouts.iter().filter_map(|spout| tallies.get(spout));
            let has_read = read.any(Tally::has_read);
            draft.manifest.ended = kind == BarrierKind::End || (draft.manifest.ended && !has_read);
            if let Err(error) = store.complete(draft) {
                self.ledger.in_doubt = Some((checkpoint, tallies));
                return Err(error.into());
            }
            for (&component, enumerator) in &mut self.enumerators {
                enumerator.completed(
                    checkpoint,
                    &store.latest().components[component].splits,
                    &self.wiring,
                );
            }
            self.tell_all(&Mail::Committed(checkpoint));
        }
        self.ledger.completed.0 = checkpoint;
        self.ledger.completed.1.append(&mut tallies);
        wishes.requests_met = round.requests;

        if method == Method::Drain {
            self.begin(Method::Positions, kind, store, wishes, now);
        } else if kind != BarrierKind::Periodic {
            self.phase = Phase::Closing;
            self.tell_all(&Mail::Close);
        }
        Ok(())
    }

    /// Stores that nothing is left to commit, so that a sink can be changed or removed before the next run.
    fn note_commits_done(&self, store: &mut CheckpointStore, now: Time) {
        if store.latest().has_pending_commits()
            && let Err(error) =
                store.complete(store.draft(self.last_checkpoint + 1, clock::millis(now)))
        {
            tracing::warn!("all is committed, but the next run will have to check that: {error}");
        }
    }

    fn tell_spouts(&self, mail: &Mail) {
        self.spouts.iter().for_each(|&spout| self.wiring.post(spout, mail.clone()));
    }

    fn tell_all(&self, mail: &Mail) {
        self.wiring.topology.heads().for_each(|head| self.wiring.post(head, mail.clone()));
    }
}
