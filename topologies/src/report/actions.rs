//! When do people buy, and when do they fill a cart?

use pampero::formats::{Day, LocalTime};
use pampero::sql::StoreReader;
use rust_xlsxwriter::Workbook;

use super::ReportError;
use super::action_totals::{Action, ActionTotals};
use super::buckets::Rows;
use super::chart::{Plot, Shape};
use super::scope::Scope;
use super::sheet::{Column, Kind, Sheet, Table};

pub(super) fn add_sheets(
    workbook: &mut Workbook,
    reader: &StoreReader,
    scope: &Scope,
) -> Result<(), ReportError> {
    let (mut totals, rows) = ActionTotals::read(reader, scope)?;
    let days = totals
        .keys(|action| &action.by_day)
        .into_iter()
        .map(|key| LocalTime::from_seconds(key).day());
    let range = scope.range_text(days);
    add_timeline(workbook, &mut totals, &rows, &range, scope)?;
    if !totals.actions.is_empty() {
        add_hours_of_day(workbook, &totals.actions, &range, scope)?;
    }
    Ok(())
}

fn add_timeline(
    workbook: &mut Workbook,
    ActionTotals { actions, buckets }: &mut ActionTotals,
    rows: &Rows,
    range: &str,
    scope: &Scope,
) -> Result<(), ReportError> {
    let every = buckets.every;
    // Where the clocks go back, only the offset tells two rows apart.
    let mut offsets = rows.starts.iter().map(|&start| buckets.local(start).seconds() - start);
    let clocks_change = offsets.next().is_some_and(|first| offsets.any(|offset| offset != first));

    let mut columns = vec![Column::time(every)];
    columns.extend(action_columns(actions, ""));
    columns.extend(action_columns(actions, " running total"));
    columns.extend(clocks_change.then(|| Column::new("Hours from UTC", Kind::Offset)));
    let table = Table {
        name: "Actions",
        title: &format!("User actions by {every}"),
        notes: &[
            &format!("{range}. {}{}", scope.zone_text(), rows.remark()),
            "Running totals count from the start of the range.",
        ],
        columns,
        rows: rows.starts.len(),
    };
    let mut sheet = Sheet::new(workbook, table)?;
    let mut running = vec![0.0; actions.len()];
    for &start in &rows.starts {
        let time = buckets.local(start);
        sheet.time(time)?;
        for (action, total) in actions.iter().zip(&mut running) {
            let events = action.by_bucket.get(&start).map_or(0.0, |&events| events as f64);
            *total += events;
            sheet.number(events)?;
        }
        running.iter().try_for_each(|&total| sheet.number(total))?;
        if clocks_change {
            sheet.number((time.seconds() - start) as f64 / 3600.0)?;
        }
    }
    let (events, totals) = (1..1 + actions.len(), 1 + actions.len()..1 + 2 * actions.len());
    sheet.plot(Plot {
        title: &format!("Events per {every}"),
        unit: "Events",
        shape: Shape::Bars,
        columns: events,
    })?;
    sheet.plot(Plot {
        title: "Running totals",
        unit: "Events so far",
        shape: Shape::Lines,
        columns: totals,
    })?;
    Ok(())
}

fn add_hours_of_day(
    workbook: &mut Workbook,
    actions: &[Action],
    range: &str,
    scope: &Scope,
) -> Result<(), ReportError> {
    let mut columns = vec![Column::new("Hour of day", Kind::HourOfDay)];
    columns.extend(action_columns(actions, ""));
    let notes = [
        &*format!("{range}. {}", scope.zone_text()),
        "Each hour is summed over all days of the range.",
    ];
    let table = Table {
        name: "Hours of the day",
        title: "User actions by hour of the day",
        notes: &notes,
        columns,
        rows: 24,
    };
    let mut sheet = Sheet::new(workbook, table)?;
    for hour in 0..24 {
        sheet.number((hour * 3600) as f64 / Day::SECONDS as f64)?;
        actions.iter().try_for_each(|action| sheet.number(action.by_hour_of_day[hour] as f64))?;
    }
    let columns = 1..1 + actions.len();
    Ok(sheet.plot(Plot {
        title: "Events by hour of the day",
        unit: "Events",
        shape: Shape::Bars,
        columns,
    })?)
}

fn action_columns<'a>(actions: &'a [Action], suffix: &'a str) -> impl Iterator<Item = Column> + 'a {
    actions
        .iter()
        .map(move |action| Column::new(String::from_utf8_lossy(&action.name) + suffix, Kind::Count))
}
