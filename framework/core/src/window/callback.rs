//! Windows that keep their tuples, and hand them to a callback as Storm's do.

use std::sync::Arc;

use super::Results;
use super::cells::Firing;
use super::function::Function;
use crate::tuple::Stamp;
use crate::{Blame, ErrorKind, Result, Schema, Task, Tuple, Value, ValueRef};

/// One window of one key, as [`apply`](super::WindowDeclaration::apply) shows it.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Window<'a> {
    /// The values of the fields grouping.
    pub key: &'a [ValueRef<'a>],
    /// Its first millisecond, or for a count window the number of the key's tuples before it.
    pub start: i64,
    /// The millisecond, or the count, just after it.
    pub end: i64,
    /// Its tuples, oldest first. There is at least one.
    pub tuples: &'a [Tuple<'a>],
    /// Those that were in no earlier window.
    pub new: &'a [Tuple<'a>],
    /// Those that will be in no later window.
    pub expiring: &'a [Tuple<'a>],
}

pub(super) struct Callback<F> {
    callback: F,
    inputs: Vec<Arc<Schema>>,
}

impl<F> Callback<F> {
    pub(super) fn new(callback: F, task: &Task) -> Self {
        Self { callback, inputs: task.inputs.clone() }
    }
}

/// The index of a tuple's input, its event time and its values.
type Kept = (usize, Option<i64>, Vec<Value>);

impl<F: FnMut(Window<'_>, &mut Results<'_>) -> Result + 'static> Function for Callback<F> {
    type Item = Kept;
    type Memo = ();

    fn describe(&self) -> String {
        let inputs: Vec<_> = self.inputs.iter().map(|input| input.fields().join(" ")).collect();
        format!("tuples of {}", inputs.join(" and of "))
    }

    fn read(&self, input: usize, _: &[ValueRef<'_>], tuple: Tuple<'_>) -> Result<Option<Kept>> {
        let values = tuple.values().iter().map(|value| value.into_owned()).collect();
        Ok(Some((input, tuple.event_time(), values)))
    }

    fn fire(&mut self, window: Firing<'_, Kept>, (): &mut (), results: &mut Results<'_>) -> Result {
        let kept: Vec<_> = window.items().collect();
        let values: Vec<_> = kept.iter().flat_map(|(_, it)| &it.2).map(Value::as_ref).collect();
        let stamp =
            |time: Option<i64>| time.map_or(Stamp::NONE, |time| Stamp { time, ..Stamp::NONE });
        let stamps: Vec<_> = kept.iter().map(|(_, it)| stamp(it.1)).collect();
        let (mut tuples, mut rest) = (Vec::with_capacity(kept.len()), &values[..]);
        for ((_, (input, _, owned)), stamp) in kept.iter().zip(&stamps) {
            let values;
            (values, rest) = rest.split_at(owned.len());
            tuples.push(Tuple { values, schema: &self.inputs[*input], stamp });
        }

        let before = |position| kept.partition_point(|it| it.0 < position);
        let shown = Window {
            key: results.key,
            start: results.span.start,
            end: results.span.end,
            tuples: &tuples,
            new: &tuples[before(window.previous_end)..],
            expiring: &tuples[..before(window.next_start)],
        };
        match (self.callback)(shown, results) {
            // There is no telling which tuple was bad, and trying again would give the same.
            Err(error) if error.kind() == ErrorKind::Reject => {
                tuples.iter().for_each(|&tuple| results.out.hold(tuple).reject(&error));
                Ok(())
            }
            Err(error) if error.kind() == ErrorKind::Fail => Err(error).or_fatal(),
            outcome => outcome,
        }
    }
}
