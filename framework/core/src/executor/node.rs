//! One task of a bolt or a sink: its life cycle, and what becomes of each tuple and each error.

use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use super::node_barrier::Stage;
use super::{Chain, Collector, Router, Survivors};
use crate::acking::{Root, Settlement, TokenDesk, Verdict, new_edge};
use crate::clock::{self, NEVER, Time};
use crate::component::AnySink;
use crate::error::{discard, guarded};
use crate::flow::{Mailbox, Watermark};
use crate::run::Strikes;
use crate::topology::{Role, TaskId};
use crate::tuple::Stamp;
use crate::tuple::key::KeyHash;
use crate::{Bolt, Error, ErrorKind, Guarantee, Result, Task, Tuple, ValueRef};

/// Under the weaker guarantees, how soon after an input a bolt is flushed or a sink committed.
const LINGER: Duration = Duration::from_millis(50);

pub(super) enum Operator {
    Bolt(Box<dyn Bolt>),
    Sink(Box<dyn AnySink>),
    /// It has failed, and will be made again at this time.
    Broken(Time),
}

impl Operator {
    #[inline(always)]
    fn bolt(&mut self) -> Option<&mut dyn Bolt> {
        match self {
            Self::Bolt(bolt) => Some(&mut **bolt),
            Self::Sink(sink) => Some(&mut **sink),
            Self::Broken(_) => None,
        }
    }
}

/// What broke a component. Unless it was the component itself, the other tuples that it held were
/// bystanders, and spend no try.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Culprit {
    Component,
    /// A tuple on its first try. Many in a row mean that the component is broken after all.
    NewTuple,
    /// A tuple that has failed before, or a test. It does not count against the component.
    Outsider,
}

pub(super) struct Node {
    pub(super) operator: Operator,
    pub(super) out: Collector,
    pub(super) task: Task,
    pub(super) chain: Rc<Chain>,
    pub(super) stage: Stage,
    /// A sink's roots and edges that will be acked after its next commit.
    pub(super) uncommitted: Vec<(u64, u64)>,
    /// The checkpoint that a sink has prepared for and not yet committed.
    pub(super) prepared: Option<u64>,
    pub(super) asked_for_checkpoint: bool,
    pub(super) strikes: Strikes,
    /// Whether the tokens that were dropped with the last component were bystanders.
    holds_bystanders: bool,
    executed_at_last_look: u64,
    next_flush: Time,
    next_tick: Time,
    next_expiry: Time,
}

impl Node {
    pub(super) fn new(id: TaskId, chain: &Rc<Chain>) -> Self {
        let wiring = &chain.wiring;
        let restored =
            wiring.launch.restored.as_ref().map(|it| it.components[id.component].watermark);
        let settled = Mailbox::new(Arc::clone(&chain.signal));
        let out = Collector {
            router: Router::new(id, chain),
            stamp: Stamp::NONE,
            roots: Vec::new(),
            xor: 0,
            family: 1,
            watermark: restored.unwrap_or(i64::MIN),
            desk: Arc::new(TokenDesk { settled, wiring: Arc::clone(wiring) }),
            tokens_out: 0,
        };
        let tick = wiring.topology.component(id.component).tick;
        let mut node = Self {
            operator: Operator::Broken(NEVER),
            out,
            task: chain.task(id),
            chain: Rc::clone(chain),
            stage: Stage::Running,
            uncommitted: Vec::new(),
            prepared: None,
            asked_for_checkpoint: false,
            strikes: Strikes::default(),
            holds_bystanders: false,
            executed_at_last_look: 0,
            next_flush: NEVER,
            next_tick: tick.map_or(NEVER, |interval| clock::next_beat(chain.now(), interval)),
            next_expiry: chain.now(),
        };
        if let Err(error) = node.build() {
            chain.end_attempt(id, error);
        }
        node
    }

    fn build(&mut self) -> Result {
        let (task, topology) = (&mut self.task, &self.chain.wiring.topology);
        let built = guarded(|| match &topology.component(task.id.component).role {
            Role::Bolt(factory) => factory(task).map(Operator::Bolt),
            Role::Sink(factory) => factory(task).map(Operator::Sink),
            Role::Spout(_) => unreachable!("a spout has no input"),
        });
        let mut operator = task.state.finish_claims().and(built)?;
        task.state.check_all_claimed()?;
        let pending =
            task.state.restored().filter(|_| task.rebuilds == 0).map(|it| &it.pending[..]);
        guarded(|| match &mut operator {
            Operator::Sink(sink) => sink.recover(pending.unwrap_or_default()),
            operator => operator.bolt().map_or(Ok(()), |bolt| bolt.start(&mut self.out)),
        })?;
        self.operator = operator;
        self.out.router.fault.take().map_or(Ok(()), Err)
    }

    pub(super) fn retire(self, survivors: &mut Survivors) {
        survivors.tasks.insert(self.task.id, self.task);
        self.out.router.chained.into_iter().for_each(|node| node.retire(survivors));
    }

    pub(super) fn router(&mut self) -> &mut Router {
        &mut self.out.router
    }

    pub(super) fn is_blocked(&self) -> bool {
        matches!(self.operator, Operator::Broken(_)) || self.out.router.is_full()
    }

    /// Makes emits inherit from the rows that follow.
    #[inline(always)]
    pub(super) fn enter(&mut self, stamp: &Stamp, roots: &[u64]) {
        self.out.stamp = *stamp;
        self.out.family += 1;
        match (roots, &mut self.out.roots[..]) {
            ([], []) => {}
            ([root], [place]) => *place = *root,
            _ => roots.clone_into(&mut self.out.roots),
        }
    }

    /// Handles a row from the task that this one is chained to.
    #[inline(always)]
    pub(super) fn process(&mut self, values: &[ValueRef<'_>], stamp: &Stamp, roots: &[u64]) -> u64 {
        self.enter(stamp, roots);
        self.execute(0, KeyHash::NONE, values, &{ *stamp }, roots)
    }

    /// Handles a row that has been [entered](Self::enter), and returns the XOR of the edges below it
    /// that are still out.
    #[inline(always)]
    pub(super) fn execute(
        &mut self,
        input: usize,
        key: KeyHash,
        values: &[ValueRef<'_>],
        stamp: &Stamp,
        roots: &[u64],
    ) -> u64 {
        let out = &mut self.out;
        out.xor = 0;
        self.task.state.scope.current.set(key);
        out.router.tally.counts.executed += 1;

        let tuple = Tuple { values, schema: &self.task.inputs[input], stamp };
        let result = match self.operator.bolt() {
            Some(bolt) => guarded(
                #[inline(always)]
                || bolt.execute(tuple, out),
            ),
            None => Err(Error::fail("it is being rebuilt")),
        };
        if result.is_err() || out.router.fault.is_some() {
            return self.process_failed(input, values, roots, result);
        }
        if !roots.is_empty() && matches!(self.operator, Operator::Sink(_)) {
            let edge = new_edge();
            self.uncommitted.extend(roots.iter().map(|&root| (root, edge)));
            return edge;
        }
        out.xor
    }

    #[cold]
    fn process_failed(
        &mut self,
        input: usize,
        values: &[ValueRef<'_>],
        roots: &[u64],
        result: Result,
    ) -> u64 {
        let Some(error) = self.out.router.fault.take().or(result.err()) else {
            return self.out.xor;
        };
        let (schema, stamp) = (Arc::clone(&self.task.inputs[input]), &{ self.out.stamp });
        self.out.xor
            ^ self.settle_error(Tuple { values, schema: &schema, stamp }, roots, error, false)
    }

    /// Does what an error's kind asks for, and returns the XOR of the edges that this leaves out.
    fn settle_error(
        &mut self,
        tuple: Tuple<'_>,
        roots: &[u64],
        error: Error,
        is_bystander: bool,
    ) -> u64 {
        let kind = error.kind();
        if kind == ErrorKind::Reject {
            return self.out.router.reject(tuple, &error, roots);
        }
        if kind == ErrorKind::Unrecoverable || self.chain.guarantee == Guarantee::ExactlyOnce {
            self.break_down(error, Culprit::Component);
            return new_edge();
        }
        self.out.router.tally.counts.failed += 1;
        if roots.is_empty() {
            // Nothing would replay it, so it is kept.
            self.out.router.reject(tuple, &error, roots);
        }
        self.chain.fail_trees(roots.iter().copied(), self.task.component(), &error, is_bystander);
        if kind == ErrorKind::Fatal {
            let is_replay = roots.iter().any(|&root| Root::is_replay(root));
            self.break_down(error, if is_replay { Culprit::Outsider } else { Culprit::NewTuple });
        }
        // An edge that nobody acks, so that the tree cannot complete before its failure arrives.
        new_edge()
    }

    /// Drops the component, and has it rebuilt or the topology rolled back.
    pub(super) fn break_down(&mut self, error: Error, culprit: Culprit) {
        let counts = &self.out.router.tally.counts;
        if matches!(self.operator, Operator::Bolt(_)) {
            self.strikes.note_progress_up_to(counts.executed.saturating_sub(counts.failed));
        }
        let broken = std::mem::replace(&mut self.operator, Operator::Broken(NEVER));
        discard(broken);
        self.chain.may_be_blocked.set(true);
        let uncommitted = self.uncommitted.drain(..).map(|(root, _)| root);
        self.holds_bystanders = culprit != Culprit::Component;
        self.chain.fail_trees(uncommitted, self.task.component(), &error, self.holds_bystanders);

        let (is_a_strike, can_rebuild) =
            (culprit != Culprit::Outsider, matches!(self.stage, Stage::Running));
        if let Some(pause) =
            self.chain.judge(&self.task, &mut self.strikes, error, is_a_strike, can_rebuild)
        {
            self.operator = Operator::Broken(self.chain.now() + pause);
            if pause.is_zero() {
                self.rebuild();
            }
        }
    }

    fn rebuild(&mut self) {
        self.task.rebuilds += 1;
        self.leave_tuple();
        if let Err(error) = self.build() {
            self.break_down(error, Culprit::Component);
        }
    }

    /// Forgets the last input, so that what is emitted next is not anchored to it.
    fn leave_tuple(&mut self) {
        self.enter(&Stamp::NONE, &[]);
        self.task.state.scope.current.set(KeyHash::NONE);
    }

    /// Calls any method but `execute`. With no tuple to blame, an error is the component's own.
    pub(super) fn call(&mut self, method: impl FnOnce(&mut dyn Bolt, &mut Collector) -> Result) {
        self.leave_tuple();
        let Some(bolt) = self.operator.bolt() else { return };
        let result = guarded(|| method(bolt, &mut self.out));
        if let Some(error) = self.out.router.fault.take().or(result.err()) {
            self.break_down(error, Culprit::Component);
        }
    }

    pub(super) fn crash_if(&mut self, task: TaskId) {
        if task == self.task.id {
            self.break_down(Error::crashed_on_purpose(), Culprit::Outsider);
        }
    }

    pub(super) fn close(&mut self) {
        if !self.chain.is_over() {
            self.call(|bolt, _| bolt.close());
        }
    }

    pub(super) fn advance_watermark(&mut self, watermark: Watermark) {
        if watermark.time > self.out.watermark {
            self.out.watermark = watermark.time;
            self.fire_timers();
            self.call(|bolt, out| bolt.watermark(out));
        }
        // Others will stop waiting for this task, so whatever it holds back would come late.
        if watermark.idle && watermark.time > i64::MIN {
            self.call(|bolt, out| bolt.flush(out));
        }
        self.out.router.set_watermark(Watermark { time: self.out.watermark, ..watermark });
    }

    pub(super) fn fire_timers(&mut self) {
        let Some(timers) = self.task.state.timers.clone() else { return };
        let is_global = self.task.key_fields().is_some_and(<[_]>::is_empty);
        while self.operator.bolt().is_some()
            && !self.chain.is_over()
            && let Some((key, when)) = timers.pop_due(self.out.watermark, self.chain.now_millis())
        {
            let scope = Rc::clone(&self.task.state.scope);
            self.call(|bolt, out| {
                scope.current.set(if is_global { KeyHash::NONE } else { scope.hasher.hash(&key) });
                bolt.timer(&key, when, out)
            });
        }
    }

    pub(super) fn collect_tokens(&mut self) {
        let were_bystanders = std::mem::take(&mut self.holds_bystanders);
        for Settlement { tuple, anchors, verdict } in self.out.desk.settled.take_all() {
            self.out.tokens_out -= 1;
            let roots = || anchors.iter().map(|anchor| anchor.0).collect::<Vec<_>>();
            let mut settle = |error, is_bystander| {
                tuple.with_tuple(|tuple| self.settle_error(tuple, &roots(), error, is_bystander))
            };
            let edges = match verdict {
                Verdict::Ack => 0,
                Verdict::Error(error) => settle(error, false),
                Verdict::Dropped => {
                    settle(Error::fail("its token was dropped unsettled"), were_bystanders)
                }
            };
            anchors.iter().for_each(|(root, xor)| self.chain.ack(*root, xor.get() ^ edges));
        }
    }

    /// Does whatever is due apart from handling rows, and says when more will be.
    pub(super) fn housekeep(&mut self) -> Time {
        let now = self.chain.now();
        self.task.state.scope.now.set(now.as_secs() as u32);
        if matches!(self.stage, Stage::Passed) {
            return NEVER;
        }
        if matches!(self.operator, Operator::Broken(at) if at <= now) {
            self.rebuild();
        }
        if self.task.waker.take() {
            self.call(|bolt, out| bolt.woken(out));
        }
        self.flush_if_due(now);
        self.collect_tokens();
        if now >= self.next_expiry {
            let expires = self.task.state.free_expired();
            self.next_expiry = if expires { now + Duration::from_secs(1) } else { NEVER };
        }
        let waiting = match (&self.operator, &self.stage) {
            (Operator::Broken(at), _) | (_, Stage::AwaitingTokens(at)) => *at,
            _ => NEVER,
        };
        let due = waiting.min(self.next_flush).min(self.next_expiry);
        // Ticks and timers make output, so they wait for room as input does.
        if self.chain.may_be_blocked.get() { due } else { due.min(self.tick_and_fire(now)) }
    }

    fn tick_and_fire(&mut self, now: Time) -> Time {
        if now >= self.next_tick {
            let interval = self.task.declaration().tick.unwrap_or_default();
            // Ticks keep their rhythm, but those that were missed are not made up.
            self.next_tick = clock::next_beat(now, interval);
            self.call(|bolt, out| bolt.tick(out));
        }
        self.fire_timers();
        let timer =
            self.task.state.timers.as_ref().and_then(|timers| timers.next_processing_time());
        timer.map_or(NEVER, clock::from_millis).min(self.next_tick)
    }

    /// Under exactly once barriers do the flushing, and a full sink asks for one.
    fn flush_if_due(&mut self, now: Time) {
        if self.chain.guarantee == Guarantee::ExactlyOnce {
            return self.ask_for_checkpoint_if_full();
        }
        let executed = self.out.router.tally.counts.executed;
        if std::mem::replace(&mut self.executed_at_last_look, executed) != executed {
            self.next_flush =
                self.next_flush.min(now + LINGER.min(self.chain.settings().message_timeout / 4));
        }
        // Committing before the spouts run out of pending tuples keeps them flowing.
        let holds_many = 4 * self.uncommitted.len() >= self.chain.settings().max_pending;
        if now >= self.next_flush || holds_many || self.is_sink_full() {
            self.next_flush = NEVER;
            if matches!(self.operator, Operator::Sink(_)) {
                self.next_flush = now + self.chain.settings().checkpoint_interval;
                self.commit_now(false);
            } else {
                self.call(|bolt, out| bolt.flush(out));
            }
        }
    }
}
