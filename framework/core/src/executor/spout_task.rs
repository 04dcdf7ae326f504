//! One task of a spout: asking it for tuples, lending it splits, and reporting its positions.

use std::collections::HashMap;
use std::rc::Rc;
use std::time::Duration;

use super::event_clock::EventClock;
use super::spout_tracking::Tracking;
use super::{Chain, Head, Node, Pacer, Router, SpoutCollector, Survivors, Work};
use crate::acking::{Outcome, Pending};
use crate::clock::{NEVER, Time};
use crate::component::{AnyReader, Assignment, Position};
use crate::error::{discard, guarded};
use crate::flow::{Barrier, Watermark};
use crate::run::{Event, Mail, Strikes};
use crate::topology::TaskId;
use crate::{Error, Guarantee, Next, Result, Split, Task};

type Positions = Vec<(Split, Position)>;

/// A simple spout between two attempts. It cannot rewind, so its unacked tuples are sent again.
pub(super) struct KeptSpout {
    reader: Option<Box<dyn AnyReader>>,
    tracking: Option<Tracking>,
    outcomes: Vec<(u64, Outcome)>,
    is_exhausted: bool,
}

pub(super) struct SpoutTask {
    /// While it is broken, the time at which it will be made again.
    reader: Result<Box<dyn AnyReader>, Time>,
    out: SpoutCollector,
    task: Task,
    chain: Rc<Chain>,
    strikes: Strikes,
    /// The splits that it holds, by key, with the positions that a rebuilt reader starts from.
    held: HashMap<u64, (Split, Position)>,
    /// The splits finished since positions were last taken.
    finished: Positions,
    /// The last checkpoint that positions were taken for, and those positions until it is committed.
    taken: (u64, Positions),
    /// How many of those, at the front, are of finished splits.
    finished_when_taken: usize,
    /// Whether the taken positions are to be reported once the tuples before them are acked.
    awaits_acks: bool,
    ask_at: Time,
    /// The time that the reader has been free to emit since the watermark was last worked out,
    /// and since when it has been if it still is.
    listened: (Duration, Option<Time>),
    is_active: bool,
    is_throttled: bool,
    /// Whether no more splits will come or, for a simple spout, it has said that it is done.
    is_exhausted: bool,
    has_reported_drained: bool,
    has_sent_barrier: bool,
}

impl SpoutTask {
    pub(super) fn new(id: TaskId, chain: &Rc<Chain>) -> Self {
        let component = chain.wiring.topology.component(id.component);
        let has_splits = component.spout().is_some_and(|spout| spout.has_splits());
        let mut out = SpoutCollector {
            router: Router::new(id, chain),
            room: 0,
            tracking: (chain.guarantee == Guarantee::AtLeastOnce).then(|| Tracking::new(id, chain)),
            event_clock: component.event_time.clone().map(EventClock::new),
            finished: Vec::new(),
            outcomes: Vec::new(),
            heeds_ids: !has_splits,
        };
        out.event_clock.iter_mut().filter(|_| !has_splits).for_each(|clock| clock.add(0));
        let mut this = Self {
            reader: Err(NEVER),
            out,
            task: chain.task(id),
            chain: Rc::clone(chain),
            strikes: Strikes::default(),
            held: HashMap::new(),
            finished: Vec::new(),
            taken: (0, Vec::new()),
            finished_when_taken: 0,
            awaits_acks: false,
            ask_at: Time::ZERO,
            listened: (Duration::ZERO, None),
            is_active: false,
            is_throttled: false,
            is_exhausted: false,
            has_reported_drained: false,
            has_sent_barrier: false,
        };
        if let Some(kept) = chain.survivors.borrow_mut().spout.take() {
            (this.reader, this.is_exhausted) = (kept.reader.ok_or(NEVER), kept.is_exhausted);
            (this.out.tracking, this.out.outcomes) = (kept.tracking, kept.outcomes);
            this.pending().into_iter().for_each(|pending| pending.replay_all(chain.now()));
        }
        if this.reader.is_err()
            && let Err(error) = this.build()
        {
            chain.end_attempt(id, error);
        }
        this
    }

    fn build(&mut self) -> Result {
        let (task, topology) = (&mut self.task, &self.chain.wiring.topology);
        let Some(spout) = topology.component(task.id.component).spout() else { return Ok(()) };
        let built = guarded(|| spout.open(task));
        let mut reader = task.state.finish_claims().and(built)?;
        task.state.check_all_claimed()?;
        guarded(|| {
            self.held
                .values()
                .try_for_each(|(split, position)| reader.assign(split.clone(), position))?;
            if self.is_active { reader.set_active(true) } else { Ok(()) }
        })?;
        (self.reader, self.ask_at) = (Ok(reader), Time::ZERO);
        Ok(())
    }

    fn call<T>(
        &mut self,
        method: impl FnOnce(&mut dyn AnyReader, &mut SpoutCollector) -> Result<T>,
    ) -> Option<T> {
        let reader = self.reader.as_mut().ok()?;
        let result = guarded(|| method(&mut **reader, &mut self.out));
        let result = self.out.router.fault.take().map_or(result, Err);
        result.map_err(|error| self.break_down(error, true)).ok()
    }

    fn break_down(&mut self, error: Error, is_a_strike: bool) {
        let broken = std::mem::replace(&mut self.reader, Err(NEVER));
        discard(broken);
        self.out.outcomes.clear();
        self.out.tracking.iter_mut().for_each(Tracking::forget_ids);
        // A reader goes back to its last positions, so only new ones show that it gets anywhere.
        if self.out.heeds_ids {
            self.strikes.note_progress_up_to(self.out.router.tally.counts.emitted);
            self.is_exhausted = false;
        }
        let can_rebuild = !self.has_sent_barrier;
        if let Some(pause) =
            self.chain.judge(&self.task, &mut self.strikes, error, is_a_strike, can_rebuild)
        {
            self.reader = Err(self.chain.now() + pause);
        }
    }

    fn pending(&mut self) -> Option<&mut Pending> {
        self.out.tracking.as_mut().map(|tracking| &mut tracking.pending)
    }

    fn assign(&mut self, Assignment { id, position, .. }: Assignment) {
        let split = Split::new(&id);
        self.out.event_clock.iter_mut().for_each(|clock| clock.add(split.key()));
        self.held.insert(split.key(), (split.clone(), position.clone()));
        self.ask_at = Time::ZERO;
        self.call(|reader, _| reader.assign(split, &position));
    }

    fn hand_back_finished(&mut self) {
        for (split, position) in std::mem::take(&mut self.out.finished) {
            self.out.event_clock.iter_mut().for_each(|clock| clock.remove(split.key()));
            if self.held.remove(&split.key()).is_some() {
                self.chain.wiring.report(Event::SplitFinished {
                    task: self.task.id,
                    id: split.id().to_owned(),
                    position: position.clone(),
                    after_checkpoint: self.taken.0,
                });
                self.finished.push((split, position));
            }
        }
    }

    fn take_positions(&mut self, checkpoint: u64) {
        for (split, position) in self.call(|reader, _| reader.positions()).unwrap_or_default() {
            if let Some(held) = self.held.get_mut(&split.key()).filter(|held| held.1 != position) {
                held.1 = position;
                self.strikes.clear();
            }
        }
        (self.taken.0, self.finished_when_taken) = (checkpoint, self.finished.len());
        self.taken.1.clear();
        self.taken.1.extend(self.finished.drain(..).chain(self.held.values().cloned()));
        self.is_throttled = false;
    }

    /// Reports the taken positions, if they can be vouched for.
    fn report(&mut self, checkpoint: u64, vouch: bool) {
        match self.chain.snapshot(&self.task, &self.out.router, checkpoint) {
            Ok(_) if self.chain.is_over() => {}
            Ok(mut snapshot) => {
                // The coordinator has heard of the finished ones, and may have handed them out again.
                let held = self.taken.1.iter().skip(self.finished_when_taken);
                let positions = held.map(|(split, at)| (split.id().to_owned(), at.clone()));
                snapshot.positions = vouch.then(|| positions.collect());
                self.chain.wiring.report(Event::Snapshot(Box::new(snapshot)));
            }
            Err(error) => self.chain.end_attempt(self.task.id, error),
        }
    }

    fn send_barrier(&mut self, barrier: Barrier) {
        (self.has_sent_barrier, self.awaits_acks) = (true, false);
        self.update_watermark();
        let is_exact = self.chain.guarantee == Guarantee::ExactlyOnce;
        if is_exact {
            self.take_positions(barrier.checkpoint);
        }
        self.out.router.send_barrier(barrier);
        self.report(barrier.checkpoint, is_exact);
    }

    fn tell_outcomes(&mut self) {
        if self.out.outcomes.is_empty() {
            return;
        }
        let mut outcomes = std::mem::take(&mut self.out.outcomes);
        // After a fail the spout may have something to emit again, even if it was done.
        self.is_exhausted &= outcomes.iter().all(|told| told.1 != Outcome::Failed);
        self.ask_at = Time::ZERO;
        self.call(|reader, _| {
            outcomes.drain(..).try_for_each(|(id, outcome)| reader.settle(id, outcome))
        });
        self.out.outcomes = outcomes;
    }

    /// Whether the reader has something to be asked for.
    fn has_input(&self) -> bool {
        if self.out.heeds_ids { !self.is_exhausted } else { !self.held.is_empty() }
    }

    fn is_listening(&self) -> bool {
        let is_full = self.out.tracking.as_ref().is_some_and(|tracking| tracking.pending.is_full());
        self.is_active && !self.is_throttled && !is_full && self.reader.is_ok()
    }

    fn ask(&mut self, now: Time) {
        self.ask_at = match self.call(|reader, out| reader.next(out)) {
            Some(Next::More) => Time::ZERO,
            Some(Next::IdleFor(pause)) => now.saturating_add(pause),
            Some(Next::Done) if self.out.heeds_ids => {
                self.is_exhausted = true;
                NEVER
            }
            Some(Next::Idle | Next::Done) | None => NEVER,
        };
        self.hand_back_finished();
    }
}

impl Head for SpoutTask {
    fn router(&mut self) -> &mut Router {
        &mut self.out.router
    }

    fn for_each_node(&mut self, visit: &mut dyn FnMut(&mut Node)) {
        self.out.router.for_each_node(visit);
    }

    fn receive(&mut self, mail: Mail) {
        let now = self.chain.now_millis();
        match mail {
            Mail::Acks(acks) => self.out.receive_acks(acks),
            Mail::Failed { root, cause, is_bystander } => {
                self.out.receive_failure(root, cause, is_bystander)
            }
            // At once, so that a split assigned after it is not in its checkpoint.
            Mail::Barrier(barrier) => self.send_barrier(barrier),
            Mail::ResetTimeout(root) => {
                self.pending().into_iter().for_each(|it| it.reset_timeout(root, now))
            }
            Mail::Assign(assignment) => self.assign(assignment),
            Mail::NoMoreSplits => self.is_exhausted |= !self.out.heeds_ids,
            Mail::Activate(is_active) if is_active != self.is_active => {
                self.is_active = is_active;
                self.call(|reader, _| reader.set_active(is_active));
            }
            Mail::Throttle => self.is_throttled = true,
            Mail::ReportPositions { checkpoint, at_once } => {
                if at_once && self.out.heeds_ids {
                    self.out.abandon_pending();
                }
                self.take_positions(checkpoint);
                self.pending().into_iter().for_each(Pending::mark);
                self.awaits_acks = !at_once;
                if at_once {
                    let vouch = self.pending().is_none_or(|pending| pending.is_mark_clear());
                    self.report(checkpoint, vouch);
                }
            }
            Mail::Committed(checkpoint)
                if checkpoint == self.taken.0 && !self.taken.1.is_empty() =>
            {
                let positions = std::mem::take(&mut self.taken.1);
                self.call(|reader, _| reader.committed(positions));
            }
            Mail::Crash(task) if task == self.task.id => {
                self.break_down(Error::crashed_on_purpose(), false)
            }
            _ => {}
        }
    }

    fn housekeep(&mut self) -> Time {
        let now = self.chain.now();
        let was_listening = self.listened.1.take();
        self.listened.0 += was_listening.map_or(Duration::ZERO, |since| now - since);
        self.listened.1 = (self.is_listening() && !self.chain.may_be_blocked.get()).then_some(now);

        let is_rebuilt = self.reader.as_ref().is_err_and(|&at| at <= now);
        if is_rebuilt {
            self.task.rebuilds += 1;
            self.build().unwrap_or_else(|error| self.break_down(error, true));
        }
        let next_timeout = if self.has_sent_barrier { NEVER } else { self.out.time_out() };
        self.tell_outcomes();
        if self.awaits_acks && self.pending().is_none_or(|pending| pending.is_mark_clear()) {
            self.awaits_acks = false;
            self.report(self.taken.0, true);
        }
        let is_drained = self.is_exhausted
            && self.held.is_empty()
            && self.pending().is_none_or(|it| it.is_empty());
        if is_drained && !std::mem::replace(&mut self.has_reported_drained, true) {
            self.chain.wiring.report(Event::Drained { has_read: self.out.router.tally.has_read() });
        }
        // A new reader has to be asked, though the executor may be about to park.
        if is_rebuilt {
            return now;
        }
        next_timeout.min(self.reader.as_ref().err().copied().unwrap_or(NEVER))
    }

    fn work(&mut self, pacer: &Pacer) -> Work {
        let now = self.chain.now();
        self.out.room = pacer.stride();
        let next_replay = self.out.replay_due();
        if self.task.waker.take() {
            self.ask_at = Time::ZERO;
        }
        let may_ask = self.is_listening() && self.has_input();
        let is_asking = may_ask && self.ask_at <= now && self.out.has_room();
        let counts = |this: &Self| {
            this.out.router.tally.counts.emitted + this.out.router.tally.counts.rejected
        };
        let (replayed, before) = (pacer.stride() - self.out.room, counts(self));
        if is_asking {
            self.ask(now);
        }
        let rows = replayed + counts(self).saturating_sub(before) as usize;
        let has_more = may_ask && self.ask_at <= now;
        if rows > 0 || has_more || next_replay <= now {
            return Work::Rows(rows);
        }
        let until_idle = self.out.event_clock.as_ref().and_then(EventClock::until_idle);
        let idle_at = until_idle
            .map_or(NEVER, |left| now.saturating_add(left.saturating_sub(self.listened.0)));
        Work::IdleUntil(if may_ask {
            next_replay.min(self.ask_at).min(idle_at)
        } else {
            next_replay
        })
    }

    fn update_watermark(&mut self) {
        let listened = std::mem::take(&mut self.listened.0);
        let watermark = match &mut self.out.event_clock {
            // Its splits come before it is activated, and until then it must not look idle.
            Some(_) if !self.is_active => return,
            Some(clock) => {
                if self.out.heeds_ids && self.is_exhausted {
                    clock.remove(0);
                }
                clock.watermark(listened, |key| match (&self.reader, self.held.get(&key)) {
                    (Ok(reader), Some((split, _))) => reader.has_backlog(split),
                    _ => false,
                })
            }
            None => Watermark { idle: true, ..Watermark::START },
        };
        self.out.router.set_watermark(watermark);
    }

    fn pass(&mut self, barrier: Barrier) -> bool {
        self.out.router.pass_to_chained(barrier)
    }

    fn retire(self: Box<Self>, survivors: &mut Survivors) {
        let SpoutCollector { router, tracking, outcomes, heeds_ids, .. } = self.out;
        let (reader, is_exhausted) = (self.reader.ok(), self.is_exhausted);
        survivors.spout =
            heeds_ids.then_some(KeptSpout { reader, tracking, outcomes, is_exhausted });
        survivors.tasks.insert(self.task.id, self.task);
        router.chained.into_iter().for_each(|node| node.retire(survivors));
    }

    fn resume(&mut self) {
        self.has_sent_barrier = false;
    }

    fn close(&mut self) {
        self.tell_outcomes();
        self.call(|reader, _| reader.close());
    }
}
