//! What the tasks on one executor share.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use super::{Router, Survivors};
use crate::acking::{AckOutbox, Cause, Root};
use crate::checkpoint::TaskSnapshot;
use crate::clock::{self, Time};
use crate::component::TaskWaker;
use crate::error::guarded;
use crate::flow::Signal;
use crate::run::{Mail, Strikes, Wiring};
use crate::state::TaskStore;
use crate::topology::{Settings, TaskId};
use crate::{Counter, Error, ErrorKind, Guarantee, Result, Task};

pub(crate) struct Chain {
    pub(super) wiring: Arc<Wiring>,
    pub(crate) signal: Arc<Signal>,
    pub(super) guarantee: Guarantee,
    /// The time of the current step, so that no tuple has to read the clock.
    now: Cell<Time>,
    now_millis: Cell<i64>,
    /// Set by whoever fills a queue. It ends the current run of rows, and the executor then looks.
    pub(crate) may_be_blocked: Cell<bool>,
    has_failed: Cell<bool>,
    pub(super) acks: RefCell<AckOutbox>,
    /// What the last attempt left, until the tasks have taken it.
    pub(super) survivors: RefCell<Survivors>,
}

impl Chain {
    pub(super) fn new(
        wiring: Arc<Wiring>,
        signal: Arc<Signal>,
        survivors: Survivors,
        now: Time,
    ) -> Self {
        Self {
            guarantee: wiring.topology.guarantee(),
            wiring,
            signal,
            now: Cell::new(now),
            now_millis: Cell::new(clock::millis(now)),
            may_be_blocked: Cell::new(false),
            has_failed: Cell::new(false),
            acks: RefCell::default(),
            survivors: RefCell::new(survivors),
        }
    }

    pub(super) fn task(&self, id: TaskId) -> Task {
        if let Some(mut task) = self.survivors.borrow_mut().tasks.remove(&id) {
            (task.wiring, task.state.wiring) = (Arc::clone(&self.wiring), Arc::clone(&self.wiring));
            task.counters.values().for_each(Counter::reset);
            task.rebuilds = 0;
            return task;
        }
        let topology = &self.wiring.topology;
        // Each task has its own copy of a schema, so that counting references to it is not contended.
        let inputs = topology.component(id.component).inputs.iter();
        let inputs =
            inputs.map(|it| Arc::new(topology.component(it.component).streams[it.stream].clone()));
        let task = Task {
            id,
            wiring: Arc::clone(&self.wiring),
            inputs: inputs.collect(),
            state: TaskStore::new(id, Arc::clone(&self.wiring)),
            counters: BTreeMap::new(),
            waker: Arc::new(TaskWaker::new(Arc::clone(&self.signal))),
            rebuilds: 0,
        };
        task.state.scope.now.set(self.now().as_secs() as u32);
        task
    }

    pub(super) fn settings(&self) -> &Settings {
        self.wiring.topology.settings()
    }

    #[inline]
    pub(super) fn now(&self) -> Time {
        self.now.get()
    }

    #[inline]
    pub(super) fn now_millis(&self) -> i64 {
        self.now_millis.get()
    }

    pub(super) fn set_now(&self, now: Time) {
        self.now.set(now);
        self.now_millis.set(clock::millis(now));
    }

    /// Whether this attempt has failed, here or elsewhere. Nothing done from then on counts.
    pub(crate) fn is_over(&self) -> bool {
        self.has_failed.get() || self.wiring.is_halted()
    }

    /// Ends the attempt, for the coordinator to roll back or give up.
    pub(super) fn end_attempt(&self, task: TaskId, error: Error) {
        self.may_be_blocked.set(true);
        if !self.has_failed.replace(true) {
            self.wiring.report_failure(task, error);
        }
    }

    /// Decides about a task that has broken down: the pause before it is rebuilt alone, or `None`
    /// when this has ended the attempt.
    pub(super) fn judge(
        &self,
        task: &Task,
        strikes: &mut Strikes,
        error: Error,
        is_a_strike: bool,
        can_rebuild: bool,
    ) -> Option<Duration> {
        let alone = can_rebuild && self.guarantee != Guarantee::ExactlyOnce;
        if !alone || error.kind() == ErrorKind::Unrecoverable {
            self.end_attempt(task.id, error);
            return None;
        }
        tracing::warn!(
            component = task.component(),
            task = task.index(),
            "rebuilding after: {error}"
        );
        let verdict =
            if is_a_strike { strikes.add(error, self.settings()) } else { Ok(Duration::ZERO) };
        verdict.map_err(|error| self.end_attempt(task.id, error)).ok()
    }

    /// A task's counts and, under exactly once, its managed state.
    pub(super) fn snapshot(
        &self,
        task: &Task,
        router: &Router,
        checkpoint: u64,
    ) -> Result<TaskSnapshot> {
        let mut tally = router.tally.clone();
        tally.counters = task.counters.iter().map(|(name, it)| (name.clone(), it.get())).collect();
        let (tables, lists) = match self.guarantee {
            Guarantee::ExactlyOnce => guarded(|| task.state.snapshot())?,
            _ => Default::default(),
        };
        let (watermark, positions) = (i64::MIN, Some(Vec::new()));
        Ok(TaskSnapshot {
            task: task.id,
            checkpoint,
            tally,
            watermark,
            positions,
            tables,
            lists,
            pending: None,
        })
    }

    pub(super) fn flush_acks(&self) {
        self.acks.borrow_mut().flush(&self.wiring);
    }

    #[inline(always)]
    pub(super) fn ack(&self, root: u64, xor: u64) {
        self.acks.borrow_mut().push(root, xor, &self.wiring);
    }

    pub(super) fn fail_trees(
        &self,
        roots: impl IntoIterator<Item = u64>,
        component: &str,
        error: &Error,
        is_bystander: bool,
    ) {
        for root in roots {
            let cause = Cause { component: component.to_owned(), reason: error.to_string() };
            self.wiring
                .post_to_number(Root::spout(root), Mail::Failed { root, cause, is_bystander });
        }
    }
}
