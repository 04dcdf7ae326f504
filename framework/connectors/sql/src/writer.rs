//! Applying changed rows to a table, inside a transaction.

use rusqlite::{Connection, params_from_iter};

use crate::database::Failure;
use crate::rows::{Cell, read_row};
use crate::{SqlTable, dialect};

/// Rows in one statement. More gain nothing.
const BATCH_ROWS: usize = 64;

/// Writes `rows`, whose keys all differ. With `adds`, they go on top of the table's base.
pub(crate) fn apply(
    store: &Connection,
    table: &SqlTable,
    mut rows: &[u8],
    adds: bool,
) -> Result<(), Failure> {
    let width = table.fields.len();
    let batch_rows = BATCH_ROWS.min(dialect::MAX_PARAMETERS / width);
    let mut upsert_batch = store.prepare_cached(&dialect::upsert(table, batch_rows, adds))?;
    let mut delete = store.prepare_cached(&dialect::delete(table, table.keys))?;
    let recounts: Vec<_> = dialect::recount(table).filter(|_| adds).collect();
    let (mut batch, mut period, mut series) = (Vec::new(), None, Vec::<Vec<Cell<'_>>>::new());

    while read_row(&mut rows, width, &mut batch)? {
        let start = batch.len() - width;
        let (key, values) = batch[start..].split_at(table.keys);
        if table.has_periods && period.replace(key[0]) != Some(key[0]) {
            clear_if_old(store, table, key[0])?;
        }
        let in_series = &key[..key.len() - 1];
        if !recounts.is_empty() && !series.iter().rev().any(|known| known == in_series) {
            series.push(in_series.to_vec());
        }
        // On top of a base, a deleted row is one that adds nothing.
        if table.null_deletes && !adds && values.iter().all(|value| *value == Cell::Null) {
            delete.execute(params_from_iter(key))?;
            batch.truncate(start);
        } else if batch.len() == batch_rows * width {
            upsert_batch.execute(params_from_iter(batch.drain(..)))?;
        }
    }
    let mut upsert_one = store.prepare_cached(&dialect::upsert(table, 1, adds))?;
    for row in batch.chunks(width) {
        upsert_one.execute(params_from_iter(row))?;
    }
    for recount in &recounts {
        let mut recount = store.prepare_cached(recount)?;
        series.iter().try_for_each(|key| recount.execute(params_from_iter(key)).map(drop))?;
    }
    Ok(())
}

fn clear_if_old(store: &Connection, table: &SqlTable, period: Cell<'_>) -> Result<(), Failure> {
    if store.prepare_cached(dialect::FORGET_OLD_PERIOD)?.execute((&table.name, period))? > 0 {
        store.prepare_cached(&dialect::delete(table, 1))?.execute([period])?;
    }
    Ok(())
}
