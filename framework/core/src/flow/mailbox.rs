//! Control messages, which must get through while the data path is blocked.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use parking_lot::Mutex;

use super::Signal;

/// Messages from anyone to one state machine, in order.
///
/// It never refuses one. What is sent is bounded elsewhere: acks by the tuples in flight, and the rest
/// by there being one checkpoint at a time.
pub(crate) struct Mailbox<T> {
    messages: Mutex<Vec<T>>,
    has_messages: AtomicBool,
    pub(crate) signal: Arc<Signal>,
}

impl<T> Mailbox<T> {
    pub(crate) fn new(signal: Arc<Signal>) -> Self {
        Self { messages: Mutex::default(), has_messages: AtomicBool::new(false), signal }
    }

    pub(crate) fn send(&self, message: T) {
        let mut messages = self.messages.lock();
        messages.push(message);
        self.has_messages.store(true, Ordering::SeqCst);
        drop(messages);
        self.signal.raise();
    }

    #[inline]
    pub(crate) fn take_all(&self) -> Vec<T> {
        if !self.has_messages.load(Ordering::SeqCst) {
            return Vec::new();
        }
        let mut messages = self.messages.lock();
        self.has_messages.store(false, Ordering::SeqCst);
        std::mem::take(&mut messages)
    }
}
