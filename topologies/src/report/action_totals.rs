//! Summing `user_actions` in one pass, in memory that follows the report's size, not the table's.

use std::collections::BTreeMap;

use pampero::formats::Day;
use pampero::sql::StoreReader;

use super::ReportError;
use super::buckets::{Buckets, Every, Rows, day_key};
use super::scope::Scope;
use super::sheet::MAX_ROWS;

const MAX_ACTIONS: usize = 100;

/// Events by the start of their bucket.
pub(super) type Sums = BTreeMap<i64, i64>;

#[derive(Default)]
pub(super) struct Action {
    pub(super) name: Box<[u8]>,
    pub(super) by_bucket: Sums,
    pub(super) by_day: Sums,
    pub(super) by_hour_of_day: [i64; 24],
}

pub(super) struct ActionTotals {
    /// In order of name.
    pub(super) actions: Vec<Action>,
    pub(super) buckets: Buckets,
}

impl ActionTotals {
    /// Starts with the finest bucket that might do, and merges buckets whenever they are too many.
    pub(super) fn read(reader: &StoreReader, scope: &Scope) -> Result<(Self, Rows), ReportError> {
        let finest = scope.every.unwrap_or(Every::Second);
        let mut totals = Self { actions: Vec::new(), buckets: Buckets::new(finest, scope) };
        let mut clock = scope.clock();
        let calendar = day_key(Day::MIN) + Day::SECONDS..day_key(Day::MAX);

        // A line's written date may be any distance from its time, so moving days reads them all.
        let stored = if scope.moves_days() { &scope.unbounded() } else { scope };
        stored.for_each_row(
            reader,
            "user_actions",
            "action, second, events",
            |stored_day, row| {
                let (second, events) = (row.integer(2)?, row.integer(3)?);
                if !calendar.contains(&second) {
                    return Err(ReportError::StoredSecond(second));
                }
                let time = clock.at_epoch(second);
                let day = if scope.moves_days() { time.day() } else { stored_day };
                if !scope.contains(day) {
                    return Ok(());
                }
                let index = totals.index_of(row.bytes(1)?)?;
                let action = &mut totals.actions[index];
                let hour = &mut action.by_hour_of_day
                    [(time.seconds() - day_key(time.day())) as usize / 3600];
                *hour = hour.saturating_add(events);
                add(&mut action.by_day, day_key(day), events);
                if totals.buckets.every.is_within_day() {
                    add(&mut action.by_bucket, totals.buckets.around(second).start, events);
                    if action.by_bucket.len() > row_limit(totals.buckets.every, scope) {
                        totals.regroup(totals.buckets.every.coarser(), scope);
                    }
                }
                Ok(())
            },
        )?;

        let rows = totals.fit(scope);
        match (scope.every, totals.buckets.every) {
            (Some(asked), fits) if asked != fits => Err(ReportError::TooManyRows { asked, fits }),
            _ => Ok((totals, rows)),
        }
    }

    fn index_of(&mut self, name: &[u8]) -> Result<usize, ReportError> {
        self.actions.binary_search_by(|action| (*action.name).cmp(name)).or_else(|index| {
            if self.actions.len() == MAX_ACTIONS {
                return Err(ReportError::TooManyActions(MAX_ACTIONS));
            }
            self.actions.insert(index, Action { name: name.into(), ..Action::default() });
            Ok(index)
        })
    }

    /// Coarsens until the empty buckets fit too. All the calendar's months fit in a sheet.
    fn fit(&mut self, scope: &Scope) -> Rows {
        let mut every = self.buckets.every;
        loop {
            self.regroup(every, scope);
            let keys = self.keys(|action| &action.by_bucket);
            // A stray date keeps its place in the range when the user chose the bucket.
            let scope = &scope.with_every(scope.every.map(|_| every));
            if let Some(rows) = self.buckets.rows(keys.into_iter(), scope, row_limit(every, scope))
            {
                return rows;
            }
            every = every.coarser();
        }
    }

    /// Days and months are summed from the rows' days, which need not be the days of their seconds.
    fn regroup(&mut self, every: Every, scope: &Scope) {
        self.buckets = Buckets::new(every, scope);
        for action in &mut self.actions {
            let finer = std::mem::take(&mut action.by_bucket);
            for (&key, &events) in if every.is_within_day() { &finer } else { &action.by_day } {
                add(&mut action.by_bucket, self.buckets.around(key).start, events);
            }
        }
    }

    /// The keys under which any action has events, in order.
    pub(super) fn keys(&self, sums: impl Fn(&Action) -> &Sums) -> Vec<i64> {
        let mut keys: Vec<_> =
            self.actions.iter().flat_map(|action| sums(action).keys().copied()).collect();
        keys.sort_unstable();
        keys
    }
}

fn row_limit(every: Every, scope: &Scope) -> usize {
    if scope.every.is_some() { MAX_ROWS } else { every.readable_rows() }
}

fn add(sums: &mut Sums, key: i64, events: i64) {
    let sum = sums.entry(key).or_default();
    *sum = sum.saturating_add(events);
}
