//! Whose totals a table holds. Absolute values from the wrong state would destroy right ones.

use pampero_core::{Result, StateInfo, Task};
use rusqlite::{Connection, OptionalExtension};

use crate::database::{Database, Failure};
use crate::mark::Mark;
use crate::{Existing, SqlTable, StoreUrl, dialect};

/// How a table stands to the state that wants to write it.
enum Standing {
    /// It is absent or empty, so nothing can be lost.
    Vacant,
    Own(Mark),
    /// It holds others' rows, and the user has said what becomes of them.
    Foreign,
}

impl SqlTable {
    /// Finds out, without changing anything, whether [`open`](Self::open) would refuse the table to
    /// a topology with this stored state, or with none. A program with several tables asks about all
    /// of them first.
    ///
    /// # Errors
    /// The refusal.
    pub fn check(&self, state: Option<&StateInfo>) -> Result {
        self.validate()?;
        let owner = state.map_or("", |state| &state.id);
        let restored = state.and_then(|it| it.checkpoints.last()).map_or(0, |it| it.number);
        let checked = Database::find(&self.url).and_then(|found| match found {
            Some(database) => {
                database.read(|store| self.standing(store, owner, restored)).map(drop)
            }
            None => Ok(()),
        });
        checked.map_err(|error| self.blame(error))
    }

    /// Opens the store and makes the table this state's own, creating it if need be.
    pub(crate) fn claim(&self, task: &Task) -> Result<(Database, Mark)> {
        self.validate()?;
        let (owner, restored) = (task.state_id().to_string(), task.restored_checkpoint());
        let claimed = Database::create(&self.url).and_then(|database| {
            let mark = database.write(|store| {
                let standing = self.standing(store, &owner, restored.unwrap_or(0))?;
                store.execute_batch(dialect::CREATE_BOOKKEEPING)?;
                for (name, value) in &self.meta {
                    store.execute(dialect::WRITE_META, [name, value])?;
                }
                match standing {
                    Standing::Own(mark) => Ok(mark),
                    Standing::Vacant => {
                        store.execute(dialect::FORGET_FORMER_OWNERS, [&self.name])?;
                        self.take_over(store, &owner, Existing::Refuse)
                    }
                    Standing::Foreign => {
                        store.execute(dialect::NOTE_FORMER_OWNER, [&self.name])?;
                        self.take_over(store, &owner, self.existing)
                    }
                }
            })?;
            Ok((database, mark))
        });
        claimed.map_err(|error| self.blame(error))
    }

    fn standing(
        &self,
        store: &Connection,
        owner: &str,
        restored: u64,
    ) -> Result<Standing, Failure> {
        let columns = texts(store, dialect::READ_COLUMNS, [&self.name])?;
        let is_there = |name: &str| columns.iter().any(|it| it.eq_ignore_ascii_case(name));
        let missing = self.fields.iter().find(|field| !is_there(&field.name));
        if let Some(missing) = missing.filter(|_| !columns.is_empty()) {
            return Err(Failure::refusal(format_args!("it has no column `{}`", missing.name)));
        }
        let is_filled = has_rows(store, &self.name)?;
        let mark = read_mark(store, &self.name)?;
        let standing = match mark.as_ref().map(|mark| (mark.owner == owner, mark)) {
            Some((true, mark)) if !columns.is_empty() && (is_filled || !mark.has_rows) => {
                if mark.checkpoint > restored {
                    return Err(Failure::refusal(format_args!(
                        "it is at checkpoint {}, ahead of the state at {restored}, which must be an \
                         older copy; bring back the newer state, or use a new store",
                        mark.checkpoint
                    )));
                }
                Standing::Own(mark.clone())
            }
            _ if !is_filled => Standing::Vacant,
            _ if self.existing == Existing::Replace => Standing::Foreign,
            _ if former_owners(store, &self.name)?.iter().any(|it| it == owner) => {
                return Err(Failure::refusal(
                    "it holds totals from another run's state, which took it over from this one, \
                     so adding would count this state's totals twice; use a new store, or \
                     --existing replace to overwrite them",
                ));
            }
            _ if self.existing == Existing::Add => Standing::Foreign,
            other => {
                let source =
                    if other.is_some() { "another run's state" } else { "another program" };
                return Err(Failure::refusal(format_args!(
                    "it holds totals from {source}; use a new store, or --existing replace to \
                     overwrite them, or --existing add to count on from them"
                )));
            }
        };
        self.check_meta(store)?;
        Ok(standing)
    }

    fn check_meta(&self, store: &Connection) -> Result<(), Failure> {
        for table in marked_tables(store)? {
            for (name, wanted) in &self.meta {
                let stored = texts(store, dialect::READ_META, [name])?.pop();
                if let Some(stored) = stored.filter(|stored| stored != wanted)
                    && has_rows(store, &table)?
                {
                    let show = |value: &str| match value {
                        "" => format!("no {name}"),
                        value => format!("the {name} {value}"),
                    };
                    return Err(Failure::refusal(format_args!(
                        "the store holds totals with {}, and this run has {}; use a new store",
                        show(&stored),
                        show(wanted)
                    )));
                }
            }
        }
        Ok(())
    }

    fn take_over(&self, store: &Connection, owner: &str, rows: Existing) -> Result<Mark, Failure> {
        store.execute_batch(&dialect::create(self))?;
        if store.prepare(&dialect::upsert(self, 1, false)).is_err() {
            store.execute_batch(&dialect::create_key(self))?;
        }
        store.execute_batch(&dialect::drop_base(self))?;
        store.execute(dialect::FORGET_OLD_PERIODS, [&self.name])?;
        store.execute(dialect::FORGET_STAGED, [&self.name])?;
        match rows {
            Existing::Add => store.execute_batch(&dialect::copy_to_base(self))?,
            Existing::Replace => self.note_old_periods(store)?,
            Existing::Refuse => {}
        }
        let mark = Mark { owner: owner.to_owned(), adds: rows == Existing::Add, ..Mark::default() };
        self.write_mark(store, &mark)?;
        Ok(mark)
    }

    /// Has each period that is there now cleared when it is next written to.
    pub(crate) fn note_old_periods(&self, store: &Connection) -> Result<(), Failure> {
        if self.has_periods {
            store.execute(&dialect::note_old_periods(self), [&self.name])?;
        }
        Ok(())
    }

    /// The table's mark, unless it has been taken from `owner` since its claim.
    pub(crate) fn own_mark(&self, store: &Connection, owner: &str) -> Result<Mark, Failure> {
        let mark = read_mark(store, &self.name)?.filter(|mark| mark.owner == owner);
        mark.ok_or_else(|| Failure::refusal("another run has taken it over"))
    }

    pub(crate) fn write_mark(&self, store: &Connection, mark: &Mark) -> Result<(), Failure> {
        let Mark { owner, checkpoint, parts, refilled, adds, .. } = mark;
        let (checkpoint, refilled) = (checkpoint.cast_signed(), refilled.cast_signed());
        let has_rows = has_rows(store, &self.name)?;
        let row = (&self.name, owner, checkpoint, parts, refilled, adds, has_rows);
        store.prepare_cached(dialect::WRITE_MARK)?.execute(row)?;
        Ok(())
    }
}

/// Drops the tables that a state owns and has left empty, before that state is thrown away.
///
/// # Errors
/// If the store is there and cannot be changed.
pub fn discard_empty_tables(url: &StoreUrl, state: &StateInfo) -> Result {
    let Some(database) = Database::find(url)? else { return Ok(()) };
    let discarded = database.write(|store| {
        for name in marked_tables(store)? {
            let is_own = read_mark(store, &name)?.is_some_and(|mark| mark.owner == state.id);
            if is_own && !has_rows(store, &name)? {
                store.execute_batch(&dialect::drop_table(&name))?;
                store.execute(dialect::DELETE_MARK, [&name])?;
            }
        }
        Ok(())
    });
    discarded.map_err(|error| error.context(url))
}

fn texts(
    store: &Connection,
    query: &str,
    parameters: impl rusqlite::Params,
) -> rusqlite::Result<Vec<String>> {
    store.prepare_cached(query)?.query_map(parameters, |row| row.get(0))?.collect()
}

fn exists(store: &Connection, table: &str) -> rusqlite::Result<bool> {
    Ok(!texts(store, dialect::READ_COLUMNS, [table])?.is_empty())
}

fn has_rows(store: &Connection, table: &str) -> rusqlite::Result<bool> {
    Ok(exists(store, table)? && store.query_row(&dialect::has_rows(table), [], |row| row.get(0))?)
}

fn marked_tables(store: &Connection) -> rusqlite::Result<Vec<String>> {
    match exists(store, "pampero_tables")? {
        true => texts(store, dialect::MARKED_TABLES, []),
        false => Ok(Vec::new()),
    }
}

/// The states whose totals were in a table when it was taken from them.
fn former_owners(store: &Connection, table: &str) -> rusqlite::Result<Vec<String>> {
    match exists(store, "pampero_former_owners")? {
        true => texts(store, dialect::FORMER_OWNERS, [table]),
        false => Ok(Vec::new()),
    }
}

fn read_mark(store: &Connection, table: &str) -> rusqlite::Result<Option<Mark>> {
    if !exists(store, "pampero_tables")? {
        return Ok(None);
    }
    let mark = store.prepare_cached(dialect::READ_MARK)?.query_row([table], |row| {
        Ok(Mark {
            owner: row.get(0)?,
            checkpoint: row.get::<_, i64>(1)?.cast_unsigned(),
            parts: row.get(2)?,
            refilled: row.get::<_, i64>(3)?.cast_unsigned(),
            adds: row.get(4)?,
            has_rows: row.get(5)?,
        })
    });
    mark.optional()
}
