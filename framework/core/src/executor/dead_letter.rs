//! Turning a record that cannot be processed into a tuple on the dead-letter stream.

use super::{Address, Router};
use crate::flow::Lineage;
use crate::run::DeadLetter;
use crate::tuple::encoding::room_for;
use crate::{Error, MAX_TUPLE_BYTES, Row, Tuple, Value};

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

    /// Keeps a dead letter when it is too late to send one.
    pub(super) fn abandon(&mut self, record: Tuple<'_>) {
        let (component, reason) =
            (self.component().name.clone(), "the topology stopped before it was acked");
        self.tally.count_rejection(reason);
        let letter = self.letter(&component, reason, record);
        self.tally.keep_dead_letter(letter);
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
        let letter = self.letter(component, reason, record);
        let DeadLetter { component, reason, source, position, record: whole } = &letter;
        let row = (component, reason, source, position.map(u64::cast_signed), whole);
        let xor = row.with_values(|row| {
            self.send(Address { stream, direct: None }, row, Lineage::lone(record.stamp, roots))
        });
        if !self.streams[stream].has_subscribers() {
            self.tally.keep_dead_letter(letter);
        }
        xor
    }

    fn letter(&self, component: &str, reason: &str, record: Tuple<'_>) -> DeadLetter {
        let whole = match record.values {
            [only] => only.into_owned(),
            values => {
                let names = record.schema.fields().iter().cloned();
                Value::Map(names.zip(values.iter().map(|value| value.into_owned())).collect())
            }
        };
        let origin = record.origin();
        let source = origin.and_then(|origin| self.chain.wiring.label_of(origin.split));
        DeadLetter {
            component: component.to_owned(),
            reason: reason[..reason.floor_char_boundary(MAX_REASON_BYTES)].to_owned(),
            source: source.as_deref().map(str::to_owned),
            position: origin.map(|origin| origin.position),
            record: if room_for(&[whole.as_ref()]) > MAX_RECORD_BYTES {
                Value::Null
            } else {
                whole
            },
        }
    }
}
