//! The queue from one producing task to one consuming task.

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use super::{Batch, Message, Signal};

/// A queue holds this many full batches before its producer pauses.
const BATCHES_A_QUEUE: usize = 4;

/// The rows that a queue admits before its consumer has been measured.
const FIRST_ROW_LIMIT: usize = 2;

/// How far past its limit in bytes one call of users' code may fill a queue before `emit` waits.
const OVERFLOW: usize = 4;

/// Room that a consumer has made, and the rows that it can now admit.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct Credit {
    rows: usize,
    bytes: usize,
    row_limit: usize,
}

/// One end of a channel.
pub(crate) enum End {
    Here(Arc<Signal>),
    Elsewhere(Box<dyn FarEnd>),
}

/// The way to an end in another worker, where a twin of the channel has the two ends swapped.
pub(crate) trait FarEnd: Send + Sync {
    /// To a consumer. A batch goes back to `spares` once it has been written out.
    fn forward(&self, message: Message, spares: &Arc<Spares>);

    /// To a producer.
    fn credit(&self, credit: Credit);
}

/// Emptied batches, ready to be filled again.
pub(crate) struct Spares {
    batches: Mutex<Vec<Batch>>,
    batch_bytes: usize,
}

impl Spares {
    pub(crate) fn put(&self, mut batch: Batch) {
        let mut batches = self.batches.lock();
        // A buffer that one huge row has stretched is not worth keeping.
        if batches.len() <= BATCHES_A_QUEUE && batch.capacity() <= 4 * self.batch_bytes {
            batch.clear();
            batches.push(batch);
        }
    }
}

/// Sending never fails. The producer looks at [`is_full`](Self::is_full) before it takes more input.
pub(crate) struct Channel {
    messages: Mutex<VecDeque<Message>>,
    has_messages: AtomicBool,
    /// What has been sent and not yet given back, so the batch in the consumer's hands counts too.
    owed: Mutex<Credit>,
    full: AtomicBool,
    spares: Arc<Spares>,
    producer: End,
    consumer: End,
}

impl Channel {
    /// `batch_bytes` is the size at which a batch is sent.
    pub(crate) fn new(producer: End, consumer: End, batch_bytes: usize) -> Self {
        let owed = Mutex::new(Credit { rows: 0, bytes: 0, row_limit: FIRST_ROW_LIMIT });
        let spares = Arc::new(Spares { batches: Mutex::default(), batch_bytes });
        let (messages, has_messages, full) = Default::default();
        Self { messages, has_messages, owed, full, spares, producer, consumer }
    }

    pub(super) fn batch_bytes(&self) -> usize {
        self.spares.batch_bytes
    }

    fn byte_limit(&self) -> usize {
        BATCHES_A_QUEUE * self.batch_bytes()
    }

    #[inline]
    pub(crate) fn is_full(&self) -> bool {
        self.full.load(Ordering::SeqCst)
    }

    pub(super) fn is_overflowing(&self) -> bool {
        self.is_full() && self.owed.lock().bytes >= OVERFLOW * self.byte_limit()
    }

    /// Sends a batch. Returns an empty one, and how many rows the next should hold.
    pub(super) fn send_rows(&self, batch: Batch) -> (Batch, usize) {
        let mut owed = self.owed.lock();
        owed.rows += batch.rows();
        owed.bytes += batch.len();
        if owed.rows >= owed.row_limit || owed.bytes >= self.byte_limit() {
            self.full.store(true, Ordering::SeqCst);
        }
        let next_rows = owed.row_limit.div_ceil(BATCHES_A_QUEUE);
        drop(owed);
        self.deliver(Message::Rows(batch));
        (self.spares.batches.lock().pop().unwrap_or_default(), next_rows)
    }

    /// Passes a message to the consumer, without counting it against the queue's room.
    pub(crate) fn deliver(&self, message: Message) {
        let consumer = match &self.consumer {
            End::Here(signal) => signal,
            End::Elsewhere(far) => return far.forward(message, &self.spares),
        };
        let mut messages = self.messages.lock();
        if let (Message::Watermark(_), Some(Message::Watermark(_))) = (&message, messages.back()) {
            messages.pop_back();
        }
        messages.push_back(message);
        self.has_messages.store(true, Ordering::SeqCst);
        drop(messages);
        consumer.raise();
    }

    #[inline]
    pub(crate) fn receive(&self) -> Option<Message> {
        if !self.has_messages.load(Ordering::SeqCst) {
            return None;
        }
        let mut messages = self.messages.lock();
        let message = messages.pop_front();
        if messages.is_empty() {
            self.has_messages.store(false, Ordering::SeqCst);
        }
        message
    }

    /// Gives back a batch that has been read, with the rows that the consumer can now admit.
    pub(crate) fn give_back(&self, batch: Batch, row_limit: usize) {
        let credit = Credit { rows: batch.rows(), bytes: batch.len(), row_limit };
        if let End::Here(_) = self.producer {
            self.spares.put(batch);
        }
        self.credit(credit);
    }

    pub(crate) fn credit(&self, credit: Credit) {
        let producer = match &self.producer {
            End::Here(signal) => signal,
            End::Elsewhere(far) => return far.credit(credit),
        };
        let mut owed = self.owed.lock();
        owed.rows = owed.rows.saturating_sub(credit.rows);
        owed.bytes = owed.bytes.saturating_sub(credit.bytes);
        owed.row_limit = credit.row_limit.max(FIRST_ROW_LIMIT);
        // Waiting until half is free lets the producer do a good stretch of work each time it wakes.
        if self.is_full() && owed.rows <= owed.row_limit / 2 && owed.bytes <= self.byte_limit() / 2
        {
            self.full.store(false, Ordering::SeqCst);
            drop(owed);
            producer.raise();
        }
    }
}
