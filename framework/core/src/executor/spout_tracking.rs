//! A spout's side of at least once: sending with a root, and what follows an ack, a fail or a time-out.

use std::collections::HashMap;
use std::sync::Arc;

use super::{Chain, SpoutCollector};
use crate::acking::{Cause, Outcome, Pending, Record};
use crate::clock::{self, NEVER, Time};
use crate::flow::Lineage;
use crate::local::AckLog;
use crate::topology::{MAX_PENDING, TaskId};
use crate::tuple::ValueList;
use crate::tuple::encoding::{Values, room_for};
use crate::{Error, MAX_TUPLE_BYTES, Tuple, ValueRef};

pub(super) struct Tracking {
    pub(super) pending: Pending,
    /// How often each id has failed, for when its spout emits it again.
    failures_by_id: HashMap<u64, u32>,
    logs: Vec<Arc<AckLog>>,
}

impl Tracking {
    pub(super) fn new(task: TaskId, chain: &Chain) -> Self {
        let (wiring, settings) = (&chain.wiring, chain.settings());
        Self {
            pending: Pending::new(
                wiring.number_of(task),
                settings.max_pending,
                settings.message_timeout,
            ),
            failures_by_id: HashMap::new(),
            logs: wiring.probes.ack_logs_on(&wiring.topology.component(task.component).name),
        }
    }

    /// Whether a tuple without an id can just be sent: it has a slot, and no test is watching.
    #[inline(always)]
    pub(super) fn is_plain(&self) -> bool {
        self.pending.has_slot() && self.logs.is_empty()
    }

    pub(super) fn forget_ids(&mut self) {
        self.pending.forget_ids();
        self.failures_by_id.clear();
    }
}

impl SpoutCollector {
    /// Keeps a tuple that has just been sent as `root`, and whose tree is not complete.
    #[inline(always)]
    pub(super) fn keep(&mut self, record: Record, values: &[ValueRef<'_>], root: u64, xor: u64) {
        let Some(Tracking { pending, .. }) = &mut self.tracking else { return };
        let slot = pending.insert(record, values);
        pending.launch(slot, root, xor, self.router.chain.now_millis());
        if pending.is_full() {
            self.room = 0;
        }
    }

    pub(super) fn send_tracked(&mut self, record: Record, values: &[ValueRef<'_>]) {
        let Some(Tracking { pending, failures_by_id, .. }) = &mut self.tracking else { return };
        if !pending.has_slot() {
            return self.refuse_flood();
        }
        if let Some(failures) = record.id.and_then(|id| failures_by_id.remove(&id)) {
            let slot = pending.insert(Record { failures, ..record }, values);
            return self.back_off(slot);
        }
        let root = pending.next_root();
        let xor = self.router.send(record.address, values, Lineage::lone(&record.stamp, &[root]));
        match self.router.fault {
            Some(_) => self.end_faulty(record, values),
            None if xor == 0 => {
                self.announce(record.id, Outcome::Acked);
                self.log(&record, values, Outcome::Acked);
            }
            None => self.keep(record, values, root, xor),
        }
    }

    #[cold]
    fn refuse_flood(&mut self) {
        let message = format!("it has {MAX_PENDING} tuples pending; emit only while `has_room`");
        self.router.fault.get_or_insert(Error::unrecoverable(message));
    }

    /// A dead letter is tracked like any tuple, so that it is not lost on its way to the sink.
    #[cold]
    pub(super) fn track_dead_letter(
        &mut self,
        record: &Record,
        values: &[ValueRef<'_>],
        error: &Error,
    ) {
        let cause =
            Cause { component: self.router.component().name.clone(), reason: error.to_string() };
        let Some(Tracking { pending, .. }) = &mut self.tracking else { return };
        if !pending.has_slot() {
            return self.refuse_flood();
        }
        let kept = if room_for(values) < MAX_TUPLE_BYTES { values } else { &[ValueRef::Null] };
        let slot = pending.insert(*record, kept);
        self.give_up(slot, cause);
    }

    #[inline]
    fn announce(&mut self, id: Option<u64>, outcome: Outcome) {
        self.router.tally.counts.acked += u64::from(outcome == Outcome::Acked);
        if let Some(id) = id {
            self.outcomes.push((id, outcome));
        }
    }

    #[inline]
    fn log(&self, record: &Record, values: &[ValueRef<'_>], outcome: Outcome) {
        for log in self.tracking.iter().flat_map(|tracking| &tracking.logs) {
            log.record(
                Tuple { values, schema: self.schema_of(record), stamp: &record.stamp },
                outcome,
            );
        }
    }

    /// Lends out a pending tuple, while leaving the collector free to use.
    fn with_pending<R>(
        &mut self,
        slot: usize,
        visit: impl FnOnce(&mut Self, &Record, &[ValueRef<'_>]) -> R,
    ) -> Option<R> {
        let (record, row) = self.tracking.as_ref()?.pending.tuple(slot)?;
        let row = row.to_vec();
        Some(visit(self, &record, &Values::new(&row).collect::<ValueList<'_>>()))
    }

    pub(super) fn receive_acks(&mut self, acks: Vec<(u64, u64)>) {
        for (root, xor) in acks {
            if let Some(slot) = self.tracking.as_mut().and_then(|it| it.pending.ack(root, xor)) {
                self.complete(slot);
            }
        }
    }

    #[inline]
    fn complete(&mut self, slot: usize) {
        let Some(tracking) = &mut self.tracking else { return };
        let tree = tracking.pending.tree(slot);
        let outcome =
            if tree.last_cause.is_some() { Outcome::DeadLettered } else { Outcome::Acked };
        let (id, is_watched) = (tree.id, !tracking.logs.is_empty());
        self.announce(id, outcome);
        if is_watched {
            self.with_pending(slot, |this, record, values| this.log(record, values, outcome));
        }
        self.tracking.iter_mut().for_each(|tracking| tracking.pending.remove(slot));
    }

    pub(super) fn receive_failure(&mut self, root: u64, cause: Cause, is_bystander: bool) {
        if let Some(slot) = self.tracking.as_ref().and_then(|tracking| tracking.pending.find(root))
        {
            self.fail(slot, cause, is_bystander);
        }
    }

    fn fail(&mut self, slot: usize, cause: Cause, is_bystander: bool) {
        self.with_pending(slot, |this, record, values| this.log(record, values, Outcome::Failed));
        self.router.tally.counts.failed += 1;
        let Some(Tracking { pending, failures_by_id, .. }) = &mut self.tracking else { return };
        let (settings, tree) = (self.router.chain.settings(), pending.tree(slot));
        tree.failures += u32::from(!is_bystander);
        let (id, failures) = (tree.id, tree.failures);
        match (failures < settings.max_tries, tree.last_cause.is_some(), id) {
            (false, true, _) => {
                let message = format!("a dead letter could not be stored: {}", cause.reason);
                self.router.chain.end_attempt(self.router.task, Error::unrecoverable(message));
            }
            (false, false, _) => {
                let reason = format!("failed {failures} times: {}", cause.reason);
                self.give_up(slot, Cause { reason, ..cause });
            }
            (true, false, Some(id)) => {
                // A spout that drops its failed tuples never comes back for these.
                if failures_by_id.len() >= MAX_PENDING {
                    failures_by_id.clear();
                }
                failures_by_id.insert(id, failures);
                pending.remove(slot);
                self.outcomes.push((id, Outcome::Failed));
            }
            (true, ..) => self.back_off(slot),
        }
    }

    fn back_off(&mut self, slot: usize) {
        let (Some(Tracking { pending, .. }), chain) = (&mut self.tracking, &self.router.chain)
        else {
            return;
        };
        let (settings, failures) = (chain.settings(), pending.tree(slot).failures);
        let pause = clock::back_off(settings.retry_back_off, failures, settings.message_timeout);
        pending.replay_at(slot, chain.now() + pause);
    }

    /// Sends a tuple's dead letter in its place, with tries of its own.
    fn give_up(&mut self, slot: usize, cause: Cause) {
        let Some(Tracking { pending, .. }) = &mut self.tracking else { return };
        self.router.tally.count_rejection(&cause.reason);
        let tree = pending.tree(slot);
        (tree.last_cause, tree.failures) = (Some(Box::new(cause)), 0);
        self.replay(slot);
    }

    fn replay(&mut self, slot: usize) {
        let Some(Tracking { pending, .. }) = &mut self.tracking else { return };
        let (roots, cause) =
            ([pending.root_for(slot, true)], pending.tree(slot).last_cause.clone());
        let xor = self.with_pending(slot, |this, record, values| match cause {
            None => this.router.send(record.address, values, Lineage::lone(&record.stamp, &roots)),
            Some(cause) => {
                let schema = Arc::clone(this.schema_of(record));
                let tuple = Tuple { values, schema: &schema, stamp: &record.stamp };
                this.router.send_dead_letter(&cause.component, &cause.reason, tuple, &roots)
            }
        });
        match (xor, &mut self.tracking) {
            (Some(xor @ 1..), Some(it)) => {
                it.pending.launch(slot, roots[0], xor, self.router.chain.now_millis())
            }
            _ => self.complete(slot),
        }
    }

    /// Gives up what is still pending when a simple spout stops. The spout hears that its ids failed.
    /// Nothing could send the other tuples again, and nothing more can be emitted, so they are logged.
    pub(super) fn abandon_pending(&mut self) {
        for slot in self.tracking.as_mut().map(|it| it.pending.cancel_replays()).unwrap_or_default()
        {
            self.with_pending(slot, |this, record, values| match record.id {
                Some(id) => this.outcomes.push((id, Outcome::Failed)),
                None => {
                    let schema = Arc::clone(this.schema_of(record));
                    this.router.abandon(Tuple { values, schema: &schema, stamp: &record.stamp });
                }
            });
            self.tracking.iter_mut().for_each(|tracking| tracking.pending.remove(slot));
        }
    }

    /// Fails the trees that have timed out, and says when the next may.
    pub(super) fn time_out(&mut self) -> Time {
        let Some(tracking) = &mut self.tracking else { return NEVER };
        for slot in tracking.pending.timed_out(self.router.chain.now_millis()) {
            let reason =
                format!("timed out after {:?}", self.router.chain.settings().message_timeout);
            self.fail(
                slot,
                Cause { component: self.router.component().name.clone(), reason },
                false,
            );
        }
        self.tracking.as_ref().map_or(NEVER, |tracking| tracking.pending.next_timeout())
    }

    /// Replays tuples whose back-off is over, while there is room, and says when the next is due.
    pub(super) fn replay_due(&mut self) -> Time {
        let now = self.router.chain.now();
        while self.has_room()
            && let Some(slot) = self.tracking.as_mut().and_then(|it| it.pending.pop_replay(now))
        {
            self.room -= 1;
            self.replay(slot);
        }
        self.tracking.as_ref().map_or(NEVER, |tracking| tracking.pending.next_replay())
    }
}
