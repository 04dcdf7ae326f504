//! A site's daily figures and its busiest clients.

use std::collections::BTreeMap;

use pampero::formats::{Day, LocalTime};
use pampero::sql::StoreReader;
use rust_xlsxwriter::Workbook;

use super::ReportError;
use super::buckets::{Buckets, Every, Rows, day_key};
use super::chart::{Plot, Shape};
use super::scope::Scope;
use super::sheet::{Column, Kind, MAX_ROWS, Sheet, Table};

#[derive(Clone, Copy, Default)]
struct Figures {
    views: f64,
    pages: f64,
    clients: f64,
    registrations: f64,
    bounces: f64,
}

struct Traffic {
    /// By [`day_key`].
    days: BTreeMap<i64, Figures>,
    /// Names the range and zone.
    heading: String,
}

pub(super) fn add_traffic(
    workbook: &mut Workbook,
    reader: &StoreReader,
    scope: &Scope,
) -> Result<(), ReportError> {
    let mut days = BTreeMap::new();
    let columns = "views, pages, clients, registrations, bounces";
    scope.for_each_row(reader, "access_daily", columns, |day, row| {
        let [views, pages, clients, registrations, bounces] =
            [1, 2, 3, 4, 5].map(|column| row.integer(column).map(|count| count as f64));
        let figures = Figures {
            views: views?,
            pages: pages?,
            clients: clients?,
            registrations: registrations?,
            bounces: bounces?,
        };
        days.insert(day_key(day), figures);
        Ok(())
    })?;
    let range = scope.range_text(days.keys().map(|&key| LocalTime::from_seconds(key).day()));
    let traffic = Traffic { days, heading: format!("{range}. {}", scope.stored_zone_text()) };

    let rows = |every, scope: &Scope, limit| {
        Buckets::new(every, scope).rows(traffic.days.keys().copied(), scope, limit)
    };
    let too_many = || ReportError::TooManyRows { asked: Every::Day, fits: Every::Month };
    let days_alone = match scope.every {
        None => rows(Every::Day, scope, Every::Day.readable_rows()),
        Some(Every::Month) => None,
        Some(_) => Some(rows(Every::Day, scope, MAX_ROWS).ok_or_else(too_many)?),
    };
    if let Some(days) = days_alone {
        return traffic.add_days(workbook, &days);
    }
    traffic.add_months(
        workbook,
        &rows(Every::Month, scope, MAX_ROWS).ok_or_else(too_many)?,
        scope,
    )?;
    traffic
        .add_days(workbook, &rows(Every::Day, &scope.unbounded(), MAX_ROWS).ok_or_else(too_many)?)
}

impl Traffic {
    fn add_days(&self, workbook: &mut Workbook, rows: &Rows) -> Result<(), ReportError> {
        let mut columns = vec![Column::time(Every::Day)];
        columns.extend(
            ["Views", "Pages", "Clients", "Bounces", "Registrations"]
                .map(|name| Column::new(name, Kind::Count)),
        );
        columns.extend(
            ["Bounces over views", "Bounces over clients"]
                .map(|name| Column::new(name, Kind::Share)),
        );
        let notes = [
            &*format!("{}{}", self.heading, rows.remark()),
            "These figures are kept by day. A bounce is a client with one view. Clients and bounces cannot be added across days.",
        ];
        let table = Table {
            name: "Daily traffic",
            title: "Site traffic by day",
            notes: &notes,
            columns,
            rows: rows.starts.len(),
        };
        let mut sheet = Sheet::new(workbook, table)?;
        for start in &rows.starts {
            let day = self.days.get(start).copied().unwrap_or_default();
            sheet.time(LocalTime::from_seconds(*start))?;
            for count in [day.views, day.pages, day.clients, day.bounces, day.registrations] {
                sheet.number(count)?;
            }
            sheet.share(day.bounces, day.views)?;
            sheet.share(day.bounces, day.clients)?;
        }
        sheet.plot(Plot {
            title: "Views, pages and clients",
            unit: "Per day",
            shape: Shape::Bars,
            columns: 1..4,
        })?;
        sheet.plot(Plot {
            title: "Bounce rate",
            unit: "Share",
            shape: Shape::Lines,
            columns: 6..8,
        })?;
        Ok(sheet.plot(Plot {
            title: "Registrations",
            unit: "Per day",
            shape: Shape::Bars,
            columns: 5..6,
        })?)
    }

    fn add_months(
        &self,
        workbook: &mut Workbook,
        rows: &Rows,
        scope: &Scope,
    ) -> Result<(), ReportError> {
        let mut columns = vec![Column::time(Every::Month)];
        columns
            .extend(["Views", "Pages", "Registrations"].map(|name| Column::new(name, Kind::Count)));
        let notes = [
            &*format!("{}{}", self.heading, rows.remark()),
            "Clients and bounces are distinct within one day, so they are on the daily sheet only.",
        ];
        let table = Table {
            name: "Monthly traffic",
            title: "Site traffic by month",
            notes: &notes,
            columns,
            rows: rows.starts.len(),
        };
        let mut sheet = Sheet::new(workbook, table)?;
        let mut months = Buckets::new(Every::Month, scope);
        for &start in &rows.starts {
            let days = self.days.range(months.around(start));
            let sums = days.fold([0.0; 3], |[views, pages, registrations], (_, day)| {
                [views + day.views, pages + day.pages, registrations + day.registrations]
            });
            sheet.time(LocalTime::from_seconds(start))?;
            sums.into_iter().try_for_each(|sum| sheet.number(sum))?;
        }
        sheet.plot(Plot {
            title: "Views and pages",
            unit: "Per month",
            shape: Shape::Bars,
            columns: 1..3,
        })?;
        Ok(sheet.plot(Plot {
            title: "Registrations",
            unit: "Per month",
            shape: Shape::Bars,
            columns: 3..4,
        })?)
    }
}

pub(super) fn add_top_clients(
    workbook: &mut Workbook,
    reader: &StoreReader,
    scope: &Scope,
) -> Result<(), ReportError> {
    let mut clients: Vec<(Day, i64, String, i64)> = Vec::new();
    // Qualified, because `rank` is a reserved word in some databases.
    scope.for_each_row(
        reader,
        "access_top_clients top",
        "top.rank, client, views",
        |day, row| {
            clients.push((
                day,
                row.integer(1)?,
                String::from_utf8_lossy(row.bytes(2)?).into(),
                row.integer(3)?,
            ));
            Ok(())
        },
    )?;
    clients.sort_unstable();

    let range = scope.range_text(clients.iter().map(|&(day, ..)| day));
    let notes = [
        &*format!("{range}. {}", scope.stored_zone_text()),
        "Each day's first 20 clients with more than 20 views.",
    ];
    let columns = vec![
        Column::time(Every::Day),
        Column::new("Rank", Kind::Count),
        Column::new("Client", Kind::Text),
        Column::new("Views", Kind::Count),
    ];
    let table = Table {
        name: "Top clients",
        title: "Busiest clients",
        notes: &notes,
        columns,
        rows: clients.len(),
    };
    let mut sheet = Sheet::new(workbook, table)?;
    for (day, rank, client, views) in clients {
        sheet.time(LocalTime::from_seconds(day_key(day)))?;
        sheet.number(rank as f64)?;
        sheet.text(&client)?;
        sheet.number(views as f64)?;
    }
    Ok(())
}
