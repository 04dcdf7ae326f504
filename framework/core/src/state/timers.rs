//! Moments at which a bolt wants to hear about a key.

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::rc::Rc;

use smallvec::SmallVec;

use crate::{Key, KeyedSet, Row};

/// A moment in epoch milliseconds, on one of the two clocks.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum When {
    /// Due when the watermark reaches it.
    EventTime(i64),
    /// Due when the clock reaches it.
    ProcessingTime(i64),
}

/// Managed timers, from [`Task::timers`](crate::Task::timers). Each calls
/// [`Bolt::timer`](crate::Bolt::timer) once, in order of time. Keys follow the rule of
/// [`Keyed`](crate::Keyed).
///
/// The end of finite input fires none of them: they stay in the state for a resumed run.
#[derive(Clone)]
pub struct Timers(Rc<RefCell<Queues>>);

struct Queues {
    event: Queue,
    processing: Queue,
}

struct Queue {
    stored: KeyedSet<i64>,
    /// The same timers by time, with their keys encoded.
    by_time: BTreeSet<(i64, SmallVec<[u8; 24]>)>,
}

impl Queue {
    fn new(stored: KeyedSet<i64>) -> Self {
        let table = stored.0.table.borrow();
        let timers = table.iter().flat_map(|(key, times)| times.names().map(move |&at| (at, key)));
        let by_time = timers.map(|(at, key)| (at, key.encoded().into())).collect();
        drop(table);
        Self { stored, by_time }
    }

    /// The key as it was first spelled, since text and bytes are one key but two encodings.
    fn stored_key(&self, key: &impl Row) -> Option<SmallVec<[u8; 24]>> {
        let table = self.stored.0.table.borrow();
        Some(table.slots[table.find(key)?].key.encoded().into())
    }

    fn first(&self) -> Option<i64> {
        self.by_time.first().map(|timer| timer.0)
    }

    fn pop_due(&mut self, now: i64) -> Option<(Key, i64)> {
        self.first().filter(|&at| at <= now)?;
        let (at, key) = self.by_time.pop_first()?;
        let key = Key::from_encoded(&key);
        self.stored.remove(&key, &at);
        Some((key, at))
    }
}

impl Timers {
    pub(super) fn new(event: KeyedSet<i64>, processing: KeyedSet<i64>) -> Self {
        let queues = Queues { event: Queue::new(event), processing: Queue::new(processing) };
        Self(Rc::new(RefCell::new(queues)))
    }

    fn with_queue(&self, when: When, action: impl FnOnce(&mut Queue, i64)) {
        let mut queues = self.0.borrow_mut();
        match when {
            When::EventTime(at) => action(&mut queues.event, at),
            When::ProcessingTime(at) => action(&mut queues.processing, at),
        }
    }

    /// Sets a timer. Setting the same one again changes nothing.
    pub fn set(&mut self, key: impl Row, when: When) {
        self.with_queue(when, |queue, at| {
            if queue.stored.insert(&key, at) {
                queue.by_time.extend(queue.stored_key(&key).map(|key| (at, key)));
            }
        });
    }

    /// Cancels a timer, if it is set.
    pub fn cancel(&mut self, key: impl Row, when: When) {
        self.with_queue(when, |queue, at| {
            if let Some(stored_key) = queue.stored_key(&key) {
                queue.by_time.remove(&(at, stored_key));
                queue.stored.remove(&key, &at);
            }
        });
    }

    /// Takes the next timer that is due on either clock.
    pub(crate) fn pop_due(&self, watermark: i64, now: i64) -> Option<(Key, When)> {
        let queues = &mut *self.0.borrow_mut();
        let event = queues.event.pop_due(watermark).map(|(key, at)| (key, When::EventTime(at)));
        event.or_else(|| {
            queues.processing.pop_due(now).map(|(key, at)| (key, When::ProcessingTime(at)))
        })
    }

    pub(crate) fn next_processing_time(&self) -> Option<i64> {
        self.0.borrow().processing.first()
    }
}
