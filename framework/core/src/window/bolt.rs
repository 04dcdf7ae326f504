//! The bolt behind every window and join: it gives tuples their key and position, and keeps time.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::task::Waker;

use indexmap::IndexMap;

use super::function::Function;
use super::shape::{MAX_TIME, Measure};
use super::store::Store;
use super::{LATE, Windows, is_provisional};
use crate::topology::upstream_of;
use crate::tuple::ValueList;
use crate::{
    Bolt, Collector, Counter, Error, Key, OwnedTuple, Result, Row, Schema, Task, Timers, Tuple,
    When,
};

pub(super) struct WindowBolt<F: Function> {
    store: Store<F>,
    intake: Intake,
    /// Results of windows upstream that a resumed run will replace. Only the end of input brings
    /// them, so they meet no checkpoint before `finish`.
    provisional: IndexMap<Key, Vec<OwnedTuple>>,
}

/// What decides where a tuple belongs.
struct Intake {
    /// Each input, and the indices of its key.
    inputs: Vec<(Arc<Schema>, Vec<usize>)>,
    clock: Clock,
}

enum Clock {
    Event { late: Counter },
    Processing(Alarm),
    Count,
}

/// One timer for the first time on the agenda. Within `execute` and `timer` only one key's state is
/// within reach, so those wake the task, and `woken` does the work.
struct Alarm {
    timers: Timers,
    waker: Waker,
    set_for: i64,
    /// Guards fired windows from a clock that was set back between runs.
    floor: i64,
}

impl<F: Function> WindowBolt<F> {
    pub(super) fn new(function: F, windows: Windows, task: &mut Task) -> Self {
        let (components, this) = (task.wiring.topology.components(), task.id.component);
        let mut others = (0..components.len()).filter(|&other| other != this);
        let feeds_a_window = others.any(|other| {
            components[other].windows.is_some() && upstream_of(components, other).contains(&this)
        });
        let keys = task.declaration().inputs.iter().map(|input| input.fields.clone());
        let inputs = task.inputs.iter().cloned().zip(keys).collect();
        let store = Store::new(function, windows, feeds_a_window, task);
        let clock = match windows.measure {
            Measure::EventTime => Clock::Event { late: task.counter(LATE) },
            Measure::ProcessingTime => {
                let (timers, waker) = (task.timers(), task.waker());
                Clock::Processing(Alarm { timers, waker, set_for: i64::MAX, floor: store.done() })
            }
            Measure::Count => Clock::Count,
        };
        Self { store, intake: Intake { inputs, clock }, provisional: IndexMap::new() }
    }

    fn fire_what_is_due(&mut self, out: &mut Collector) -> Result {
        match &mut self.intake.clock {
            Clock::Event { .. } => self.store.advance(out.watermark(), out)?,
            Clock::Processing(alarm) => {
                self.store.advance(out.now(), out)?;
                alarm.set_for = i64::MAX;
                if let Some((due, key)) = self.store.next_due() {
                    alarm.timers.set(key, When::ProcessingTime(due));
                    alarm.set_for = due;
                }
            }
            Clock::Count => {}
        }
        Ok(())
    }
}

impl<F: Function> Bolt for WindowBolt<F> {
    fn execute(&mut self, input: Tuple<'_>, out: &mut Collector) -> Result {
        if is_provisional(input) {
            let key = Key::new(&self.intake.identify(input).1[..]);
            self.provisional.entry(key).or_default().push(input.into_owned());
            return Ok(());
        }
        self.intake.take(input, &mut self.store, out)
    }

    fn start(&mut self, out: &mut Collector) -> Result {
        self.fire_what_is_due(out)
    }

    fn watermark(&mut self, out: &mut Collector) -> Result {
        self.fire_what_is_due(out)
    }

    fn woken(&mut self, out: &mut Collector) -> Result {
        self.fire_what_is_due(out)
    }

    fn timer(&mut self, _: &Key, _: When, _: &mut Collector) -> Result {
        if let Clock::Processing(alarm) = &self.intake.clock {
            alarm.waker.wake_by_ref();
        }
        Ok(())
    }

    fn finish(&mut self, out: &mut Collector) -> Result {
        self.fire_what_is_due(out)?;
        let mut keys = std::mem::take(&mut self.provisional);
        self.store.keys().into_iter().for_each(|key| _ = keys.entry(key).or_default());
        for (key, provisional) in keys {
            let add_provisional = |store: &mut Store<F>, out: &mut Collector| {
                for tuple in provisional {
                    tuple.with_tuple(|tuple| {
                        if let Err(error) = self.intake.take(tuple, store, out) {
                            out.hold(tuple).settle(Err(error));
                        }
                    });
                }
            };
            key.with_values(|key| self.store.finish(key, out, add_provisional))?;
        }
        Ok(())
    }
}

impl Intake {
    /// The index of a tuple's input, and its key.
    #[inline]
    fn identify<'a>(&self, tuple: Tuple<'a>) -> (usize, ValueList<'a>) {
        let input = self.inputs.iter().position(|it| Arc::ptr_eq(&it.0, tuple.schema)).unwrap_or(0);
        (input, self.inputs[input].1.iter().map(|&field| tuple.values()[field]).collect())
    }

    #[inline]
    fn take<F: Function>(
        &self,
        tuple: Tuple<'_>,
        store: &mut Store<F>,
        out: &mut Collector,
    ) -> Result {
        let position = match &self.clock {
            Clock::Event { late } => match tuple.event_time() {
                None => return Err(Error::reject("it has no event time")),
                Some(time) if time.unsigned_abs() > MAX_TIME => {
                    return Err(Error::reject("its event time is out of range"));
                }
                Some(time) if time < out.watermark() => {
                    late.increment();
                    emit_late(tuple, time, out);
                    return Ok(());
                }
                time => time,
            },
            Clock::Processing(alarm) => Some(out.now().max(alarm.floor)),
            Clock::Count => None,
        };
        let (input, key) = self.identify(tuple);
        let Some(item) = store.function.read(input, &key, tuple)? else { return Ok(()) };
        let Some(position) = position else {
            return store.add_next(&key, tuple.event_time(), item, out);
        };
        if store.add(&key, position, item)
            && let Clock::Processing(alarm) = &self.clock
            && store.next_due().is_some_and(|(due, _)| due < alarm.set_for)
        {
            alarm.waker.wake_by_ref();
        }
        Ok(())
    }
}

#[cold]
fn emit_late(tuple: Tuple<'_>, time: i64, out: &mut Collector) {
    let values = tuple.values().iter().map(|value| value.into_owned());
    let record: BTreeMap<_, _> = tuple.schema().fields().iter().cloned().zip(values).collect();
    out.on(LATE).emit((tuple.schema().component(), time, record));
}
