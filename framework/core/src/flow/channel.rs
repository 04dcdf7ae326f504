//! The queue from one producing task to one consuming task.

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use super::{Batch, Signal};

/// A queue holds this many full batches before its producer pauses.
const BATCHES_A_QUEUE: usize = 4;

/// The rows that a queue admits before its consumer has been measured.
const FIRST_ROW_LIMIT: usize = 2;

/// How far past its limit in bytes one call of users' code may fill a queue before `emit` waits.
const OVERFLOW: usize = 4;

pub(crate) enum Message {
    Rows(Batch),
    Watermark(Watermark),
    Barrier(Barrier),
}

/// No row with an earlier event time is expected from this producer.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Watermark {
    pub(crate) time: i64,
    /// An idle producer does not hold its consumers' watermarks back.
    pub(crate) idle: bool,
}

impl Watermark {
    pub(crate) const START: Self = Self { time: i64::MIN, idle: false };
}

/// Rows before it are in a checkpoint, and rows after it are not.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Barrier {
    pub(crate) checkpoint: u64,
    pub(crate) kind: BarrierKind,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum BarrierKind {
    Periodic,
    /// No rows follow, because the topology is stopping.
    Stop,
    /// No rows follow, because the input has ended.
    End,
}

impl Barrier {
    pub(crate) fn is_last(self) -> bool {
        self.kind != BarrierKind::Periodic
    }
}

/// Sending never fails. The producer looks at [`is_full`](Self::is_full) before it takes more input.
pub(crate) struct Channel {
    queue: Mutex<Queue>,
    has_messages: AtomicBool,
    full: AtomicBool,
    /// The size at which a batch is sent.
    pub(super) batch_bytes: usize,
    pub(super) producer: Arc<Signal>,
    consumer: Arc<Signal>,
}

#[derive(Default)]
struct Queue {
    messages: VecDeque<Message>,
    /// Sent and not yet given back, so the batch in the consumer's hands counts too.
    rows: usize,
    bytes: usize,
    row_limit: usize,
    spares: Vec<Batch>,
}

impl Channel {
    pub(crate) fn new(producer: Arc<Signal>, consumer: Arc<Signal>, batch_bytes: usize) -> Self {
        let queue = Mutex::new(Queue { row_limit: FIRST_ROW_LIMIT, ..Queue::default() });
        let (has_messages, full) = Default::default();
        Self { queue, has_messages, full, batch_bytes, producer, consumer }
    }

    #[inline]
    pub(crate) fn is_full(&self) -> bool {
        self.full.load(Ordering::SeqCst)
    }

    pub(super) fn is_overflowing(&self) -> bool {
        self.is_full() && self.queue.lock().bytes >= OVERFLOW * BATCHES_A_QUEUE * self.batch_bytes
    }

    /// Sends a batch. Returns an empty one, and how many rows the next should hold.
    pub(super) fn send_rows(&self, batch: Batch) -> (Batch, usize) {
        let mut queue = self.queue.lock();
        queue.rows += batch.rows();
        queue.bytes += batch.len();
        if queue.rows >= queue.row_limit || queue.bytes >= BATCHES_A_QUEUE * self.batch_bytes {
            self.full.store(true, Ordering::SeqCst);
        }
        let next =
            (queue.spares.pop().unwrap_or_default(), queue.row_limit.div_ceil(BATCHES_A_QUEUE));
        self.push(queue, Message::Rows(batch));
        next
    }

    /// Sends a watermark or a barrier, which take no room.
    pub(super) fn send_mark(&self, mark: Message) {
        let mut queue = self.queue.lock();
        if let (Message::Watermark(_), Some(Message::Watermark(_))) = (&mark, queue.messages.back())
        {
            queue.messages.pop_back();
        }
        self.push(queue, mark);
    }

    fn push(&self, mut queue: parking_lot::MutexGuard<'_, Queue>, message: Message) {
        queue.messages.push_back(message);
        self.has_messages.store(true, Ordering::SeqCst);
        drop(queue);
        self.consumer.raise();
    }

    #[inline]
    pub(crate) fn receive(&self) -> Option<Message> {
        if !self.has_messages.load(Ordering::SeqCst) {
            return None;
        }
        let mut queue = self.queue.lock();
        let message = queue.messages.pop_front();
        if queue.messages.is_empty() {
            self.has_messages.store(false, Ordering::SeqCst);
        }
        message
    }

    /// Gives back a batch that has been read, with the rows that the consumer can now admit.
    pub(crate) fn give_back(&self, mut batch: Batch, row_limit: usize) {
        let mut queue = self.queue.lock();
        queue.rows -= batch.rows();
        queue.bytes -= batch.len();
        queue.row_limit = row_limit.max(FIRST_ROW_LIMIT);
        // A buffer that one huge row has stretched is not worth keeping.
        if queue.spares.len() <= BATCHES_A_QUEUE && batch.capacity() <= 4 * self.batch_bytes {
            batch.clear();
            queue.spares.push(batch);
        }
        // Waiting until half is free lets the producer do a good stretch of work each time it wakes.
        let is_half_free = 2 * queue.rows <= queue.row_limit
            && 2 * queue.bytes <= BATCHES_A_QUEUE * self.batch_bytes;
        if is_half_free && self.is_full() {
            self.full.store(false, Ordering::SeqCst);
            drop(queue);
            self.producer.raise();
        }
    }
}
