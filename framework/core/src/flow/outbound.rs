//! A producer's end of a channel, with the batch that it is filling.

use std::sync::Arc;
use std::time::Duration;

use super::{Batch, Channel, Lineage, Message};
use crate::ValueRef;
use crate::executor::Chain;
use crate::tuple::key::KeyHash;

pub(crate) struct Outbound {
    batch: Batch,
    batch_rows: usize,
    batch_bytes: usize,
    channel: Arc<Channel>,
}

impl Outbound {
    pub(crate) fn new(channel: Arc<Channel>) -> Self {
        Self { batch: Batch::default(), batch_rows: 1, batch_bytes: channel.batch_bytes(), channel }
    }

    /// Adds a row, and sends the batch if that fills it. Returns as [`Batch::push`] does.
    #[inline(always)]
    pub(crate) fn push(
        &mut self,
        input: u16,
        key: KeyHash,
        lineage: Lineage<'_>,
        values: &[ValueRef<'_>],
        chain: &Chain,
    ) -> Option<u64> {
        let edge = self.batch.push(input, key, lineage, values);
        if self.batch.len() >= self.batch_bytes || self.batch.rows() >= self.batch_rows {
            self.send_full_batch(chain);
        }
        edge
    }

    #[inline(never)]
    fn send_full_batch(&mut self, chain: &Chain) {
        self.flush(chain);
        // The executor pauses between tuples. Only one tuple with a flood of emits has to wait here.
        let signal = &chain.signal;
        if signal.is_bound() && self.channel.is_overflowing() {
            while self.channel.is_full() && !chain.is_over() {
                signal.wait(Duration::MAX);
            }
            // The wait may have swallowed a wake-up that was meant for something else.
            signal.raise();
        }
    }

    pub(crate) fn flush(&mut self, chain: &Chain) {
        if self.has_rows() {
            (self.batch, self.batch_rows) = self.channel.send_rows(std::mem::take(&mut self.batch));
            if self.channel.is_full() {
                chain.may_be_blocked.set(true);
            }
        }
    }

    /// Sends a watermark or a barrier behind all rows so far.
    pub(crate) fn send_mark(&mut self, mark: Message, chain: &Chain) {
        self.flush(chain);
        self.channel.deliver(mark);
    }

    #[inline]
    pub(crate) fn has_rows(&self) -> bool {
        self.batch.rows() > 0
    }

    #[inline]
    pub(crate) fn is_full(&self) -> bool {
        self.channel.is_full()
    }
}
