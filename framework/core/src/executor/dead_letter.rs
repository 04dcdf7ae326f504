//! Turning a record that cannot be processed into a tuple on the dead-letter stream.

use super::{Address, Router};
use crate::run::DeadLetter;
use crate::tuple::encoding::room_for;
use crate::{Error, MAX_TUPLE_BYTES, Tuple, Value, ValueRef};

/// Leaves room in a tuple for the letter's other fields.
const MAX_RECORD_BYTES: usize = MAX_TUPLE_BYTES - (1 << 20);

const MAX_REASON_BYTES: usize = 4096;

impl Router {
    /// Counts and sends a dead letter, and returns the XOR of its edges.
    #[cold]
    pub(super) fn reject(&mut self, record: Tuple<'_>, error: &Error, roots: &[u64]) -> u64 {
        let (component, reason) = (self.component().name.clone(), error.to_string());
        self.tally.count_rejection(&reason);
        self.send_dead_letter(&component, &reason, record, roots)
    }

    pub(super) fn send_dead_letter(
        &mut self,
        component: &str,
        reason: &str,
        record: Tuple<'_>,
        roots: &[u64],
    ) -> u64 {
        let Some(stream) = self.streams.len().checked_sub(1) else {
            let message = format!("it rejected a dead letter: {reason}");
            self.chain.end_attempt(self.task, Error::unrecoverable(message));
            return 0;
        };
        let fields;
        let mut whole = match record.values {
            [only] => *only,
            values => {
                let names = record.schema.fields().iter().cloned();
                fields = Value::Map(names.zip(values.iter().map(|it| it.into_owned())).collect());
                fields.as_ref()
            }
        };
        if room_for(&[whole]) > MAX_RECORD_BYTES {
            whole = ValueRef::Null;
        }
        let reason = &reason[..reason.floor_char_boundary(MAX_REASON_BYTES)];
        let origin = record.origin();
        let source = origin.and_then(|origin| self.chain.wiring.label_of(origin.split));

        if !self.streams[stream].has_subscribers() {
            self.tally.keep_dead_letter(DeadLetter {
                component: component.to_owned(),
                reason: reason.to_owned(),
                source: source.as_deref().map(str::to_owned),
                position: origin.map(|origin| origin.position),
                record: whole.into_owned(),
            });
        }
        let letter = [
            ValueRef::Text(component),
            ValueRef::Text(reason),
            source.as_deref().map_or(ValueRef::Null, ValueRef::Text),
            origin.map_or(ValueRef::Null, |origin| ValueRef::Int(origin.position.cast_signed())),
            whole,
        ];
        self.send(Address { stream, direct: None }, &letter, record.stamp, roots)
    }
}
