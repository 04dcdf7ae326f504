//! How a spout emits.

use std::fmt;
use std::sync::Arc;

use serde::Serialize;

use super::event_clock::EventClock;
use super::spout_tracking::Tracking;
use super::{Address, Router};
use crate::acking::{Outcome, Record};
use crate::component::Position;
use crate::flow::Lineage;
use crate::tuple::Stamp;
use crate::{Blame, Error, ErrorKind, Origin, Result, Row, Split, Tuple, ValueRef, codec};

/// A spout's output.
///
/// ```
/// # use pampero_core::prelude::*;
/// # fn read(out: &mut SpoutCollector, split: &Split, mut offset: u64) {
/// while out.has_room() {
///     out.from(split, offset).emit(("a record", 42));
///     offset += 1;
/// }
/// # }
/// ```
pub struct SpoutCollector {
    pub(super) router: Router,
    /// The rows left in this call's share.
    pub(super) room: usize,
    /// Present under at least once.
    pub(super) tracking: Option<Tracking>,
    pub(super) event_clock: Option<EventClock>,
    pub(super) finished: Vec<(Split, Position)>,
    /// What the spout has yet to be told about its ids.
    pub(super) outcomes: Vec<(u64, Outcome)>,
    /// Whether ids mean anything: only a simple spout hears of them.
    pub(super) heeds_ids: bool,
}

impl SpoutCollector {
    /// Whether to emit more in this call. It turns false when a queue or the table of pending tuples
    /// is full, or after about 100 µs of work. An emit without room is still sent.
    #[inline(always)]
    pub fn has_room(&self) -> bool {
        self.room > 0 && !self.router.chain.may_be_blocked.get()
    }

    /// Emits a row on the default stream.
    #[inline(always)]
    pub fn emit(&mut self, row: impl Row) {
        self.begin().emit(row);
    }

    /// Emits a serde struct on the default stream, matching its fields to the stream's by name.
    pub fn emit_struct(&mut self, record: &impl Serialize) {
        self.begin().emit_struct(record);
    }

    #[inline(always)]
    fn begin(&mut self) -> SpoutEmit<'_> {
        SpoutEmit { out: self, stamp: Stamp::NONE, stream: None, id: None, direct: None }
    }

    /// Begins an emit of the record at `position` in a split. This is its [`Origin`].
    #[inline(always)]
    pub fn from(&mut self, split: &Split, position: u64) -> SpoutEmit<'_> {
        let mut emit = self.begin();
        emit.stamp.origin = Origin { split: split.key(), position };
        emit
    }

    /// Begins an emit with an id. See [`SpoutEmit::with_id`].
    #[inline]
    pub fn with_id(&mut self, id: u64) -> SpoutEmit<'_> {
        self.begin().with_id(id)
    }

    /// Begins an emit on a named stream.
    pub fn on(&mut self, stream: &str) -> SpoutEmit<'_> {
        self.begin().on(stream)
    }

    /// Begins an emit with this event time, in epoch milliseconds.
    #[inline]
    pub fn at(&mut self, event_time: i64) -> SpoutEmit<'_> {
        self.begin().at(event_time)
    }

    /// Begins an emit to one task of a component with a direct grouping.
    pub fn to<'a>(&'a mut self, component: &'a str, task: usize) -> SpoutEmit<'a> {
        self.begin().to(component, task)
    }

    /// Makes a dead letter of a record that the spout could not read.
    pub fn reject(&mut self, record: &[u8], reason: impl fmt::Display) {
        self.begin().reject(record, reason);
    }

    /// Hands a split back, to rest at `position`, which is of the spout's
    /// [`Position`](crate::Spout::Position) type.
    pub fn finish(&mut self, split: &Split, position: &impl Serialize) {
        match codec::encode_value(position).or_unrecoverable() {
            Ok(position) => self.finished.push((split.clone(), position)),
            Err(error) => _ = self.router.fault.get_or_insert(error),
        }
    }

    /// Asks for the next checkpoint to begin as soon as it can, because the reader holds much that
    /// [`committed`](crate::SplitReader::committed) would free.
    pub fn request_checkpoint(&mut self) {
        self.router.chain.wiring.report(crate::run::Event::CheckpointWanted);
    }

    /// Processing time in epoch milliseconds, as of the start of this call.
    #[inline]
    pub fn now(&self) -> i64 {
        self.router.chain.now_millis()
    }

    /// Sends a row on the default stream with no id, which is what a fast spout does.
    #[inline(always)]
    fn send_plain(&mut self, stamp: Stamp, values: &[ValueRef<'_>]) {
        let record =
            |this: &Self| Record { address: this.router.default, stamp, id: None, failures: 0 };
        let root = match &self.tracking {
            _ if self.event_clock.is_some() => return self.send(record(self), values),
            None => None,
            Some(tracking) if tracking.is_plain() => Some(tracking.pending.next_root()),
            Some(_) => return self.send(record(self), values),
        };
        self.room = self.room.saturating_sub(1);
        self.router.tally.counts.emitted += 1;
        let xor = self.router.send_by_default(&values, Lineage::lone(&stamp, root.as_slice()));
        match root {
            _ if self.router.fault.is_some() => self.end_faulty(record(self), values),
            Some(root) if xor != 0 => self.keep(record(self), values, root, xor),
            _ => self.router.tally.counts.acked += u64::from(root.is_some()),
        }
    }

    #[inline(never)]
    fn send(&mut self, mut record: Record, values: &[ValueRef<'_>]) {
        self.room = self.room.saturating_sub(1);
        let Some(time) = self.event_time_of(record, values) else { return };
        record.stamp.time = time;
        self.router.tally.counts.emitted += 1;
        if self.tracking.is_some() {
            return self.send_tracked(record, values);
        }
        self.router.send(record.address, values, Lineage::lone(&record.stamp, &[]));
        match self.router.fault {
            Some(_) => self.end_faulty(record, values),
            None => self.outcomes.extend(record.id.map(|id| (id, Outcome::Acked))),
        }
    }

    #[cold]
    pub(super) fn end_faulty(&mut self, record: Record, values: &[ValueRef<'_>]) {
        // A row that was too large to send costs only itself. Any other fault is the spout's.
        if let Some(error) = self.router.fault.take_if(|fault| fault.kind() == ErrorKind::Reject) {
            self.router.tally.counts.emitted -= 1;
            self.send_dead_letter(&record, values, &error);
        }
    }

    /// The time for a row's stamp. `None` when it has no usable one, and so is not to be sent.
    fn event_time_of(&mut self, record: Record, values: &[ValueRef<'_>]) -> Option<i64> {
        let (Some(clock), Some(stream)) =
            (&mut self.event_clock, self.router.streams.get(record.address.stream))
        else {
            return Some(record.stamp.time);
        };
        let tuple = Tuple { values, schema: &stream.schema, stamp: &record.stamp };
        let time: Result<_> = match &clock.policy.extract {
            Some(extract) if values.len() == stream.schema.fields().len() => {
                extract(tuple).map(Some)
            }
            _ => Ok(record.stamp.time()),
        };
        match time {
            Ok(Some(time)) => clock.observe(record.stamp.origin.split, time),
            Ok(None) => {}
            Err(ref error) if error.kind() == ErrorKind::Unrecoverable => {
                self.router.fault.get_or_insert(error.clone());
            }
            // The same row would give the same error, so a retry cannot help.
            Err(ref error) => self.send_dead_letter(&record, values, error),
        }
        time.ok().map(|time| time.unwrap_or(record.stamp.time))
    }

    pub(super) fn send_dead_letter(
        &mut self,
        record: &Record,
        values: &[ValueRef<'_>],
        error: &Error,
    ) {
        if self.tracking.is_some() {
            return self.track_dead_letter(record, values, error);
        }
        let schema = Arc::clone(self.schema_of(record));
        self.router.reject(Tuple { values, schema: &schema, stamp: &record.stamp }, error, &[]);
        self.outcomes.extend(record.id.map(|id| (id, Outcome::DeadLettered)));
    }

    /// The names for a record's values. Any will do for a spout that has no default stream.
    pub(super) fn schema_of(&self, record: &Record) -> &Arc<crate::Schema> {
        &self.router.streams[record.address.stream.min(self.router.streams.len() - 1)].schema
    }
}

/// An emit from a spout that is being put together.
#[must_use = "nothing is sent until `emit`"]
pub struct SpoutEmit<'a> {
    out: &'a mut SpoutCollector,
    stamp: Stamp,
    /// `None` for the default one.
    stream: Option<Address>,
    id: Option<u64>,
    direct: Option<(&'a str, usize)>,
}

impl<'a> SpoutEmit<'a> {
    /// Has a [`SimpleSpout`](crate::SimpleSpout) told of this tuple's outcome under `id`, and leaves
    /// replay to it. Under at most once the tuple is acked at once. Other spouts' ids are ignored.
    #[inline]
    pub fn with_id(mut self, id: u64) -> Self {
        self.id = self.out.heeds_ids.then_some(id);
        self
    }

    /// Uses a named stream.
    pub fn on(mut self, stream: &str) -> Self {
        self.out.router.select_stream(stream, self.stream.insert(self.out.router.default));
        self
    }

    /// Sets the event time, in epoch milliseconds.
    #[inline]
    pub fn at(mut self, event_time: i64) -> Self {
        self.stamp.time = event_time;
        self
    }

    /// Names the task, of a component with a direct grouping, that gets the tuple.
    pub fn to(mut self, component: &'a str, task: usize) -> Self {
        self.direct = Some((component, task));
        self
    }

    /// Sends a row.
    #[inline(always)]
    pub fn emit(mut self, row: impl Row) {
        row.with_values(
            #[inline(always)]
            |values| self.send(values),
        );
    }

    /// Sends a serde struct, matching its fields to the stream's by name.
    pub fn emit_struct(mut self, record: &impl Serialize) {
        let to = self.record().address;
        Router::with_struct(&mut self, |this| &mut this.out.router, to, record, Self::send);
        // A struct that cannot be a tuple has no values to keep, and a replay would not mend it.
        if let Some(fault) = self.out.router.fault.take() {
            self.out.router.fault = Err::<(), _>(fault).or_unrecoverable().err();
        }
    }

    /// Makes a dead letter of a record that the spout could not read.
    #[inline]
    pub fn reject(self, record: &[u8], reason: impl fmt::Display) {
        self.out.room = self.out.room.saturating_sub(1);
        self.out.send_dead_letter(
            &self.record(),
            &[ValueRef::Bytes(record)],
            &Error::reject(reason),
        );
    }

    #[inline(always)]
    fn record(&self) -> Record {
        Record {
            address: self.stream.unwrap_or(self.out.router.default),
            stamp: self.stamp,
            id: self.id,
            failures: 0,
        }
    }

    #[inline(always)]
    fn send(&mut self, values: &[ValueRef<'_>]) {
        if self.stream.is_none() && self.id.is_none() && self.direct.is_none() {
            return self.out.send_plain(self.stamp, values);
        }
        let record = self.record();
        let direct = self
            .direct
            .map(|(component, task)| self.out.router.select_task(record.address, component, task));
        if let Some(address) = direct.unwrap_or(Some(record.address)) {
            self.out.send(Record { address, ..record }, values);
        }
    }
}
