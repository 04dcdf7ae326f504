//! A node's part in a checkpoint: flush, wait for tokens, prepare, snapshot, and later commit.

use super::node::{Culprit, Node, Operator};
use crate::clock::Time;
use crate::component::AnySink;
use crate::error::guarded;
use crate::flow::{Barrier, BarrierKind};
use crate::run::Event;
use crate::tuple::key::KeyHash;
use crate::{Error, Guarantee, Prepare, Result};

/// A sink that buffers this much is prepared early.
const SINK_BUFFER_BYTES: usize = 32 << 20;

pub(super) enum Stage {
    Running,
    /// It has flushed for a barrier, and has until this time to settle its tokens.
    AwaitingTokens(Time),
    /// It has sent the barrier on, and must emit nothing until the rest of the chain has too.
    Passed,
}

impl Node {
    /// Moves a barrier through this node and those chained to it. False while one has to wait.
    pub(super) fn pass(&mut self, barrier: Barrier) -> bool {
        let (now, timeout) = (self.chain.now(), self.chain.settings().message_timeout);
        let is_exact = self.chain.guarantee == Guarantee::ExactlyOnce;
        if matches!(self.stage, Stage::Running) {
            if matches!(self.operator, Operator::Broken(_)) {
                return false;
            }
            self.stage = Stage::AwaitingTokens(now + timeout);
            // There is one checkpoint at a time, so this barrier proves the last one complete.
            self.commit(barrier.checkpoint);
            self.fire_timers();
            if barrier.kind == BarrierKind::End {
                self.call(|bolt, out| bolt.finish(out));
            }
            self.call(|bolt, out| bolt.flush(out));
        }
        if let Stage::AwaitingTokens(deadline) = self.stage {
            self.collect_tokens();
            // A stop under a weaker guarantee just leaves held tuples unacked.
            if self.out.tokens_out > 0 && (is_exact || barrier.kind == BarrierKind::End) {
                if now >= deadline {
                    let message = format!(
                        "{} of its tokens were not settled within {timeout:?} of `flush`",
                        self.out.tokens_out
                    );
                    self.break_down(Error::fatal(message), Culprit::Component);
                }
                return false;
            }
            self.stage = Stage::Passed;
            if is_exact {
                self.prepare(barrier);
            } else {
                self.commit_now(true);
                // The spouts must have these before the coordinator asks what is still pending.
                self.chain.flush_acks();
            }
            self.report(barrier);
        }
        self.out.router.pass_to_chained(barrier)
    }

    fn report(&mut self, barrier: Barrier) {
        let snapshot = self
            .chain
            .snapshot(&self.task, &self.out.router, barrier.checkpoint)
            .and_then(|mut it| {
                it.watermark = self.out.watermark;
                if let Operator::Sink(sink) = &self.operator {
                    it.pending = guarded(|| sink.encode_pending())?;
                }
                Ok(it)
            });
        match snapshot {
            Ok(_) if self.chain.is_over() => {}
            Ok(snapshot) => {
                self.out.router.send_barrier(barrier);
                self.chain.wiring.report(Event::Snapshot(Box::new(snapshot)));
            }
            Err(error) => self.break_down(error, Culprit::Component),
        }
    }

    pub(super) fn resume(&mut self) {
        self.stage = Stage::Running;
    }

    /// Calls a sink, and returns whether it is one and the call went well.
    fn call_sink(&mut self, method: impl FnOnce(&mut dyn AnySink) -> Result) -> bool {
        let Operator::Sink(sink) = &mut self.operator else { return false };
        self.task.state.scope.current.set(KeyHash::NONE);
        guarded(|| method(&mut **sink))
            .map_err(|error| self.break_down(error, Culprit::Component))
            .is_ok()
    }

    fn prepare(&mut self, barrier: Barrier) {
        let (checkpoint, now) = (barrier.checkpoint, self.chain.now_millis());
        self.call_sink(|sink| sink.prepare(Prepare { checkpoint, now, last: barrier.is_last() }));
        (self.prepared, self.asked_for_checkpoint) = (Some(checkpoint), false);
    }

    /// Commits what was prepared for `checkpoint` or an earlier one.
    pub(super) fn commit(&mut self, checkpoint: u64) {
        if self.prepared.take_if(|prepared| *prepared <= checkpoint).is_some() {
            self.call_sink(|sink| sink.commit());
        }
    }

    /// Both phases at once and then the acks, as the weaker guarantees do it.
    pub(super) fn commit_now(&mut self, last: bool) {
        let point = Prepare { checkpoint: 0, now: self.chain.now_millis(), last };
        if self.call_sink(|sink| sink.prepare(point).and_then(|()| sink.commit())) {
            let counts = &self.out.router.tally.counts;
            if !self.uncommitted.is_empty() || self.chain.guarantee == Guarantee::AtMostOnce {
                self.strikes.note_progress_up_to(counts.executed.saturating_sub(counts.failed));
            }
            self.uncommitted.drain(..).for_each(|(root, edge)| self.chain.ack(root, edge));
        }
    }

    pub(super) fn is_sink_full(&self) -> bool {
        matches!(&self.operator, Operator::Sink(sink) if sink.buffered_bytes() >= SINK_BUFFER_BYTES)
    }

    pub(super) fn ask_for_checkpoint_if_full(&mut self) {
        if !self.asked_for_checkpoint && self.is_sink_full() {
            self.asked_for_checkpoint = true;
            self.chain.wiring.report(Event::SinkFull);
        }
    }
}
