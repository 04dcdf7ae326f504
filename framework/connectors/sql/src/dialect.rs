//! Every statement that the sink sends, in SQLite's dialect. Names are quoted and values are bound.

use crate::table::{Field, Role};
use crate::{Column, SqlTable};

/// The most parameters in one statement.
pub(crate) const MAX_PARAMETERS: usize = 32_766;

pub(crate) const CREATE_BOOKKEEPING: &str = "
    CREATE TABLE IF NOT EXISTS pampero_meta (name TEXT PRIMARY KEY, value TEXT NOT NULL);
    CREATE TABLE IF NOT EXISTS pampero_tables (
        name TEXT PRIMARY KEY COLLATE NOCASE, owner TEXT NOT NULL, checkpoint INTEGER NOT NULL,
        parts TEXT NOT NULL, refilled INTEGER NOT NULL, adds INTEGER NOT NULL,
        has_rows INTEGER NOT NULL);
    CREATE TABLE IF NOT EXISTS pampero_old_periods (
        name TEXT COLLATE NOCASE, period, PRIMARY KEY (name, period));
    CREATE TABLE IF NOT EXISTS pampero_former_owners (
        name TEXT COLLATE NOCASE, owner TEXT, PRIMARY KEY (name, owner));
    CREATE TABLE IF NOT EXISTS pampero_staged (
        name TEXT NOT NULL COLLATE NOCASE, checkpoint INTEGER NOT NULL, part TEXT NOT NULL,
        attempt INTEGER NOT NULL, piece BLOB NOT NULL);";

pub(crate) const READ_COLUMNS: &str = "SELECT name FROM pragma_table_info(?)";

pub(crate) const READ_META: &str = "SELECT value FROM pampero_meta WHERE name = ?";
pub(crate) const WRITE_META: &str = "INSERT INTO pampero_meta (name, value) VALUES (?1, ?2)
    ON CONFLICT (name) DO UPDATE SET value = ?2 WHERE value <> ?2";

pub(crate) const READ_MARK: &str =
    "SELECT owner, checkpoint, parts, refilled, adds, has_rows FROM pampero_tables WHERE name = ?";
pub(crate) const WRITE_MARK: &str = "REPLACE INTO pampero_tables VALUES (?, ?, ?, ?, ?, ?, ?)";
pub(crate) const DELETE_MARK: &str = "DELETE FROM pampero_tables WHERE name = ?";
pub(crate) const MARKED_TABLES: &str = "SELECT name FROM pampero_tables";

pub(crate) const FORGET_OLD_PERIOD: &str =
    "DELETE FROM pampero_old_periods WHERE name = ? AND period = ?";
pub(crate) const FORGET_OLD_PERIODS: &str = "DELETE FROM pampero_old_periods WHERE name = ?";

pub(crate) const FORMER_OWNERS: &str = "SELECT owner FROM pampero_former_owners WHERE name = ?";
pub(crate) const NOTE_FORMER_OWNER: &str = "INSERT OR IGNORE INTO pampero_former_owners
    SELECT name, owner FROM pampero_tables WHERE name = ?";
pub(crate) const FORGET_FORMER_OWNERS: &str = "DELETE FROM pampero_former_owners WHERE name = ?";

pub(crate) const STAGE: &str = "INSERT INTO pampero_staged VALUES (?, ?, ?, ?, ?)";
pub(crate) const READ_STAGED: &str = "SELECT piece FROM pampero_staged
    WHERE name = ? AND checkpoint = ? AND part = ? AND attempt = ? ORDER BY rowid";
pub(crate) const HAS_STAGED: &str =
    "SELECT EXISTS (SELECT 1 FROM pampero_staged WHERE name = ? AND checkpoint = ?)";
pub(crate) const FORGET_COMMITTED: &str = "DELETE FROM pampero_staged
    WHERE name = ?1 AND (checkpoint < ?2 OR checkpoint = ?2 AND part = ?3)";
pub(crate) const FORGET_STAGED: &str = "DELETE FROM pampero_staged WHERE name = ?";

fn quote(name: &str) -> String {
    format!("\"{}\"", name.replace('"', "\"\""))
}

fn join(items: impl Iterator<Item = String>, separator: &str) -> String {
    items.collect::<Vec<_>>().join(separator)
}

fn names(fields: &[Field]) -> String {
    join(fields.iter().map(|field| quote(&field.name)), ", ")
}

/// Compares `fields` with the parameters that follow number `before`.
fn matching(fields: &[Field], before: usize) -> String {
    let tests = (before + 1..).zip(fields).map(|(at, it)| format!("{} = ?{at}", quote(&it.name)));
    if fields.is_empty() { "TRUE".into() } else { join(tests, " AND ") }
}

/// The table of the rows that were there when counting on began.
fn base(table: &SqlTable) -> String {
    quote(&format!("pampero_base_{}", table.name))
}

fn create_as(name: &str, table: &SqlTable) -> String {
    let columns = table.fields.iter().map(|field| {
        let column = match field.column {
            Column::Integer => "INTEGER",
            Column::Real => "REAL",
            Column::Text => "TEXT",
            Column::Blob => "BLOB",
        };
        format!("{} {column}", quote(&field.name))
    });
    let (columns, key) = (join(columns, ", "), names(table.key_fields()));
    format!("CREATE TABLE IF NOT EXISTS {name} ({columns}, PRIMARY KEY ({key})) WITHOUT ROWID")
}

pub(crate) fn create(table: &SqlTable) -> String {
    create_as(&quote(&table.name), table)
}

/// Gives a table that another program made the key that an upsert needs.
pub(crate) fn create_key(table: &SqlTable) -> String {
    let index = quote(&format!("pampero_key_{}", table.name));
    format!("CREATE UNIQUE INDEX {index} ON {} ({})", quote(&table.name), names(table.key_fields()))
}

pub(crate) fn drop_table(name: &str) -> String {
    format!("DROP TABLE IF EXISTS {}", quote(name))
}

pub(crate) fn has_rows(name: &str) -> String {
    format!("SELECT EXISTS (SELECT 1 FROM {})", quote(name))
}

pub(crate) fn drop_base(table: &SqlTable) -> String {
    format!("DROP TABLE IF EXISTS {}", base(table))
}

pub(crate) fn copy_to_base(table: &SqlTable) -> String {
    let (base, columns, name) = (base(table), names(&table.fields), quote(&table.name));
    format!("{}; INSERT INTO {base} SELECT {columns} FROM {name}", create_as(&base, table))
}

/// Takes the table's name.
pub(crate) fn note_old_periods(table: &SqlTable) -> String {
    let (period, name) = (names(&table.fields[..1]), quote(&table.name));
    format!("INSERT OR IGNORE INTO pampero_old_periods SELECT DISTINCT ?, {period} FROM {name}")
}

/// Takes the first `keys` columns.
pub(crate) fn delete(table: &SqlTable, keys: usize) -> String {
    format!("DELETE FROM {} WHERE {}", quote(&table.name), matching(&table.fields[..keys], 0))
}

/// Takes all columns of each row. With `adds`, counters are written on top of the base.
pub(crate) fn upsert(table: &SqlTable, rows: usize, adds: bool) -> String {
    let row = |before: usize| {
        let cells = (before + 1..).zip(&table.fields).map(|(at, field)| {
            if !adds || field.role != Role::Counter {
                return format!("?{at}");
            }
            let (column, key) = (quote(&field.name), matching(table.key_fields(), before));
            let stored = format!("SELECT {column} FROM {} WHERE {key}", base(table));
            format!("coalesce(?{at}, 0) + coalesce(({stored}), 0)")
        });
        format!("({})", join(cells, ", "))
    };
    let rows = join((0..rows).map(|index| row(index * table.fields.len())), ", ");
    let updates =
        table.value_fields().iter().map(|it| format!("{0} = excluded.{0}", quote(&it.name)));
    let action = match table.value_fields() {
        [] => "NOTHING".into(),
        _ => format!("UPDATE SET {}", join(updates, ", ")),
    };
    let (name, columns, key) =
        (quote(&table.name), names(&table.fields), names(table.key_fields()));
    format!("INSERT INTO {name} ({columns}) VALUES {rows} ON CONFLICT ({key}) DO {action}")
}

/// One statement for each running total. Each takes the key without its last column.
pub(crate) fn recount(table: &SqlTable) -> impl Iterator<Item = String> {
    let (series, order) = table.key_fields().split_at(table.keys - 1);
    let (name, series, order) = (quote(&table.name), matching(series, 0), names(order));
    table.fields.iter().filter_map(move |field| {
        let Role::RunningTotalOf(counter) = &field.role else { return None };
        let (total, counter) = (quote(&field.name), quote(counter));
        Some(format!(
            "UPDATE {name} SET {total} = pampero_sum FROM (
                SELECT {order} AS pampero_at, sum({counter}) OVER (ORDER BY {order}) AS pampero_sum
                FROM {name} WHERE {series})
            WHERE {series} AND {order} = pampero_at AND {total} IS NOT pampero_sum"
        ))
    })
}
