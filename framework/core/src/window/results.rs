//! Emitting a window's results.

use std::ops::Range;

use crate::tuple::ValueList;
use crate::{Collector, Origin, Row, Tuple, ValueRef};

/// Marks the result of a window that fired only because the input ended. A resumed run replaces it,
/// so a window downstream counts it now but must not keep it. Emits in between inherit the mark.
const PROVISIONAL: Origin = Origin { split: u64::MAX, position: u64::MAX };

#[inline]
pub(crate) fn is_provisional(tuple: Tuple<'_>) -> bool {
    tuple.origin() == Some(PROVISIONAL)
}

/// Where one window's results go.
pub struct Results<'a> {
    pub(super) out: &'a mut Collector,
    pub(super) key: &'a [ValueRef<'a>],
    pub(super) span: Range<i64>,
    /// `i64::MIN` for none.
    pub(super) event_time: i64,
    pub(super) is_provisional: bool,
}

impl Results<'_> {
    /// Emits the window's key, start and end, followed by `row`.
    pub fn emit(&mut self, row: impl Row) {
        let key = self.key;
        row.with_values(|row| self.emit_around_span(key, row));
    }

    pub(super) fn emit_around_span(&mut self, before: &[ValueRef<'_>], after: &[ValueRef<'_>]) {
        let mut values = ValueList::from_slice(before);
        values.extend([self.span.start, self.span.end].map(ValueRef::Int));
        values.extend_from_slice(after);
        let emit = self.out.at(self.event_time);
        if self.is_provisional { emit.origin(PROVISIONAL) } else { emit }.emit(&values[..]);
    }
}
