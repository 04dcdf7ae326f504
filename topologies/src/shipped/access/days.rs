//! Adds up the changes to each day, and emits its rows once in each checkpoint.

use std::collections::BTreeSet;

use pampero::Row;
use pampero::formats::Day;
use pampero::prelude::*;
use pampero::sql::SqlTable;
use serde::{Deserialize, Serialize};

use super::figures::{Figures, TOP_CLIENTS, Top};
use super::{DAILY, TOP};
use crate::shipped::retention::Expiry;

#[derive(Default, Serialize, Deserialize)]
struct Totals {
    figures: Figures,
    top: Top,
}

impl Totals {
    fn daily_row(&self) -> impl Row {
        let Figures { day, views, pages, clients, registrations, bounces } = self.figures;
        (Day::from_number(day).to_string(), views, pages, clients, registrations, bounces)
    }

    /// One for each rank. That of an empty rank deletes whatever the table has there.
    fn top_rows(&self) -> impl Iterator<Item = impl Row> {
        (0..TOP_CLIENTS).map(|index| {
            let (client, views) = self.top.0.get(index).map(|it| (&it.0, it.1)).unzip();
            (Day::from_number(self.figures.day).to_string(), index + 1, client, views)
        })
    }
}

pub(super) struct Days {
    totals: Keyed<Totals>,
    changed: BTreeSet<i64>,
    expiry: Expiry,
}

impl Days {
    pub(super) fn new(task: &mut Task, [daily, top]: &[SqlTable; 2]) -> Result<Self> {
        let totals = task.keyed::<Totals>("totals");
        daily.refill(task, DAILY, |store| {
            totals.try_for_each(|_, day| store.put(day.daily_row()))
        })?;
        top.refill(task, TOP, |store| {
            totals.try_for_each(|_, day| day.top_rows().try_for_each(|row| store.put(row)))
        })?;
        Ok(Self { totals, changed: BTreeSet::new(), expiry: Expiry::default() })
    }
}

impl Bolt for Days {
    fn execute(&mut self, input: Tuple<'_>, _: &mut Collector) -> Result {
        if self.expiry.hears(input)? {
            return Ok(());
        }
        let day = input.get("day")?;
        self.changed.insert(day);
        let mut totals = self.totals.entry(day).or_default();
        totals.figures.day = day;
        match input.schema().stream() {
            TOP => totals.top.offer(input.get("client")?, input.get("views")?),
            _ => totals.figures += input.parse()?,
        }
        Ok(())
    }

    fn flush(&mut self, out: &mut Collector) -> Result {
        for totals in self.changed.iter().filter_map(|day| self.totals.get(day)) {
            out.emit(totals.daily_row());
            totals.top_rows().for_each(|row| out.on(TOP).emit(row));
        }
        self.changed.clear();
        if let Some(is_kept) = self.expiry.take() {
            self.totals.retain(|key, _| is_kept(key));
        }
        Ok(())
    }
}
