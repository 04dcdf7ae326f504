//! Counts each day's actions by second, and emits the rows that changed once in each checkpoint.

use pampero::formats::Day;
use pampero::prelude::*;
use pampero::sql::SqlTable;

use super::STORE;
use crate::shipped::retention::Expiry;

/// Day, action, second, events and running total.
type Row<'a> = (&'a [u8], &'a str, i64, i64, i64);

/// Both pieces of state are kept by day and action.
pub(super) struct Count {
    events: KeyedMap<i64, i64>,
    /// The earliest second counted since the last flush. No total before it has changed.
    changed_from: Keyed<i64>,
    expiry: Expiry,
}

impl Count {
    pub(super) fn new(task: &mut Task, table: &SqlTable) -> Result<Self> {
        let mut events = task.keyed_map("events");
        table.refill(task, STORE, |store| {
            let keys = events.keys();
            keys.iter().try_for_each(|key| rows(&mut events, key, i64::MIN, |row| store.put(row)))
        })?;
        Ok(Self { events, changed_from: task.keyed("changed-from"), expiry: Expiry::default() })
    }
}

impl Bolt for Count {
    fn execute(&mut self, input: Tuple<'_>, _: &mut Collector) -> Result {
        if self.expiry.hears(input)? {
            return Ok(());
        }
        let key = (input.get::<i64>("day")?, input.get::<&[u8]>("action")?);
        let second = input.get("second")?;
        *self.events.of(key).get_or_default(second) += 1;
        let mut earliest = self.changed_from.entry(key).or_insert(second);
        *earliest = second.min(*earliest);
        Ok(())
    }

    fn flush(&mut self, out: &mut Collector) -> Result {
        self.changed_from.try_for_each(|key, &from| {
            rows(&mut self.events, key, from, |row| {
                out.emit(row);
                Ok(())
            })
        })?;
        self.changed_from.retain(|_, _| false);
        if let Some(is_kept) = self.expiry.take() {
            self.events.retain(is_kept);
        }
        Ok(())
    }
}

/// Visits the rows of one day and action, from the second `from` on.
fn rows(
    events: &mut KeyedMap<i64, i64>,
    key: &Key,
    from: i64,
    mut visit: impl FnMut(Row<'_>) -> Result,
) -> Result {
    let (day, action) = (Day::from_number(key.get(0)?).dashed(), key.get(1)?);
    let seconds = events.of(key);
    let mut total = seconds.range(..from).map(|(_, events)| events).sum();
    seconds.range(from..).try_for_each(|(&second, &events)| {
        total += events;
        visit((&day, action, second, events, total))
    })
}
