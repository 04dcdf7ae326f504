//! Which days a report covers, and in which zone.

use pampero::formats::{Day, DayRule, Zone};
use pampero::sql::{StoreReader, StoredRow};

use super::{Every, Options, ReportError};

#[derive(Clone)]
pub(super) struct Scope {
    pub(super) from: Option<Day>,
    pub(super) to: Option<Day>,
    pub(super) every: Option<Every>,
    /// The zone of the store's days. Without one, they are the dates written in the lines.
    stored_zone: Option<Zone>,
    /// The zone asked for, if the store's days are not already in it.
    other_zone: Option<Zone>,
}

impl Scope {
    pub(super) fn new(options: &Options, reader: &StoreReader) -> Result<Self, ReportError> {
        let Options { from, to, every, .. } = *options;
        if let Some((from, to)) = from.zip(to).filter(|(from, to)| from > to) {
            return Err(ReportError::BackwardRange(from, to));
        }
        let stored_zone = reader.meta("zone")?.map(|name| name.parse()).transpose()?;
        let other_zone = options.zone.clone().filter(|zone| Some(zone) != stored_zone.as_ref());
        Ok(Self { from, to, every, stored_zone, other_zone })
    }

    fn zone(&self) -> Option<&Zone> {
        self.other_zone.as_ref().or(self.stored_zone.as_ref())
    }

    /// Shows epoch seconds in the report's zone.
    pub(super) fn clock(&self) -> DayRule {
        DayRule::new(self.zone().cloned())
    }

    /// Whether events must be sorted into other days than those they are stored under.
    pub(super) fn moves_days(&self) -> bool {
        self.other_zone.is_some()
    }

    pub(super) fn contains(&self, day: Day) -> bool {
        self.from.is_none_or(|from| from <= day) && self.to.is_none_or(|to| day <= to)
    }

    /// Visits a table's rows whose stored day is in range. `columns` follow `day`, which is column 0.
    pub(super) fn for_each_row(
        &self,
        reader: &StoreReader,
        table: &str,
        columns: &str,
        mut visit: impl FnMut(Day, StoredRow<'_>) -> Result<(), ReportError>,
    ) -> Result<(), ReportError> {
        let mut query = format!("SELECT day, {columns} FROM {table}");
        let [from, to] =
            [self.from.unwrap_or(Day::MIN), self.to.unwrap_or(Day::MAX)].map(|day| day.to_string());
        let mut parameters = Vec::new();
        // A plain scan is quicker than a walk of the whole index.
        if self.from.or(self.to).is_some() {
            query += " WHERE day BETWEEN ? AND ?";
            parameters = vec![from.as_str(), to.as_str()];
        }
        reader.for_each_row(&query, &parameters, |row| {
            let day = row.bytes(0)?;
            let not_a_date = |_| ReportError::StoredDay(String::from_utf8_lossy(day).into());
            visit(Day::parse(day).map_err(not_a_date)?, row)
        })
    }

    /// The same scope over all days.
    pub(super) fn unbounded(&self) -> Self {
        Self { from: None, to: None, ..self.clone() }
    }

    pub(super) fn with_every(&self, every: Option<Every>) -> Self {
        Self { every, ..self.clone() }
    }

    /// Names the range: the days asked for, or else the first and last of `days`, which are in order.
    pub(super) fn range_text(&self, mut days: impl DoubleEndedIterator<Item = Day>) -> String {
        let first = days.next();
        match (self.from.or(first), self.to.or(days.next_back()).or(first)) {
            (Some(from), Some(to)) if from == to => from.to_string(),
            (Some(from), Some(to)) => format!("{from} to {to}"),
            (Some(from), None) => format!("From {from}"),
            (None, Some(to)) => format!("Up to {to}"),
            (None, None) => "All days".into(),
        }
    }

    /// Names the zone of totals that are kept by the second.
    pub(super) fn zone_text(&self) -> String {
        match self.zone() {
            Some(zone) => format!("Days and times are in {zone}."),
            None => "Days are as written in the log; times are in UTC.".into(),
        }
    }

    /// Names the zone of totals that are kept by the day.
    pub(super) fn stored_zone_text(&self) -> String {
        let stored = match &self.stored_zone {
            Some(zone) => format!("Days are in {zone}"),
            None => "Days are as written in the log, in its own zone".into(),
        };
        match &self.other_zone {
            Some(zone) => format!("{stored}; daily totals cannot be moved to {zone}."),
            None => stored + ".",
        }
    }
}
