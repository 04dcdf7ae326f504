//! The description of a table.

use pampero_core::{Error, Result};

use crate::StoreUrl;

/// What a column holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Column {
    /// A whole number, or a bool as 0 or 1.
    Integer,
    /// Any number but NaN.
    Real,
    /// Text. Bytes that are not UTF-8 are kept as they are, as a blob.
    Text,
    /// Bytes.
    Blob,
}

/// What to do with a table that holds rows from another state or another program.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Existing {
    /// Leave it untouched, and stop.
    #[default]
    Refuse,
    /// Take it over, and overwrite the keys or [periods](SqlTable::period) that this topology writes.
    Replace,
    /// Take it over, and count on from the stored values. Every value has to be a
    /// [counter](SqlTable::counter) or its [running total](SqlTable::running_total).
    Add,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Role {
    Key,
    Value,
    Counter,
    RunningTotalOf(String),
}

#[derive(Clone, Debug)]
pub(crate) struct Field {
    pub(crate) name: String,
    pub(crate) column: Column,
    pub(crate) role: Role,
}

/// A table of absolute values: each tuple sets the row of its key.
///
/// Columns are filled from the input fields of the same names. Describing a table touches nothing.
#[derive(Clone, Debug)]
#[must_use]
pub struct SqlTable {
    pub(crate) url: StoreUrl,
    pub(crate) name: String,
    /// The keys, and then the values.
    pub(crate) fields: Vec<Field>,
    pub(crate) keys: usize,
    pub(crate) has_periods: bool,
    pub(crate) null_deletes: bool,
    pub(crate) existing: Existing,
    pub(crate) meta: Vec<(String, String)>,
}

impl SqlTable {
    /// A table with no columns yet. It is created, with its database, if it is absent.
    pub fn new(url: StoreUrl, name: &str) -> Self {
        Self {
            url,
            name: name.to_owned(),
            fields: Vec::new(),
            keys: 0,
            has_periods: false,
            null_deletes: false,
            existing: Existing::Refuse,
            meta: Vec::new(),
        }
    }

    /// Adds a column to the primary key.
    pub fn key(mut self, name: &str, column: Column) -> Self {
        self.fields.insert(self.keys, Field { name: name.to_owned(), column, role: Role::Key });
        self.keys += 1;
        self
    }

    /// Adds the first column of the primary key, such as a day, whose rows stand or fall together:
    /// [`Existing::Replace`] and a [refill](Self::refill) clear each period before they write to it.
    pub fn period(mut self, name: &str, column: Column) -> Self {
        self = self.key(name, column);
        self.fields[..self.keys].rotate_right(1);
        self.has_periods = true;
        self
    }

    /// Adds a column outside the key.
    pub fn value(self, name: &str, column: Column) -> Self {
        self.with(name, column, Role::Value)
    }

    /// Adds an integer column whose values from two sources can be added up, unlike a distinct count.
    pub fn counter(self, name: &str) -> Self {
        self.with(name, Column::Integer, Role::Counter)
    }

    /// Adds an integer column that holds the sum of a `counter` up to this row, in the order of the
    /// last key column. The input supplies it, and [`Existing::Add`] corrects it.
    pub fn running_total(self, name: &str, counter: &str) -> Self {
        self.with(name, Column::Integer, Role::RunningTotalOf(counter.to_owned()))
    }

    fn with(mut self, name: &str, column: Column, role: Role) -> Self {
        self.fields.push(Field { name: name.to_owned(), column, role });
        self
    }

    /// Makes a tuple whose values are all null delete the row of its key.
    pub fn null_deletes(mut self) -> Self {
        self.null_deletes = true;
        self
    }

    /// Says what to do if the table holds rows that are not this state's.
    pub fn existing(mut self, existing: Existing) -> Self {
        self.existing = existing;
        self
    }

    /// Records a fact about the whole store, such as its zone, in `pampero_meta`.
    /// A store whose rows were written under another value is refused.
    pub fn meta(mut self, name: &str, value: &str) -> Self {
        self.meta.push((name.to_owned(), value.to_owned()));
        self
    }

    pub(crate) fn key_fields(&self) -> &[Field] {
        &self.fields[..self.keys]
    }

    pub(crate) fn value_fields(&self) -> &[Field] {
        &self.fields[self.keys..]
    }

    /// Says which table an error is about.
    pub(crate) fn blame(&self, error: Error) -> Error {
        error.context(format_args!("table `{}` in {}", self.name, self.url))
    }

    pub(crate) fn validate(&self) -> Result {
        self.mistake().map_or(Ok(()), |mistake| Err(self.blame(Error::unrecoverable(mistake))))
    }

    fn mistake(&self) -> Option<String> {
        if self.name.to_ascii_lowercase().starts_with("pampero_") {
            return Some("names that start with pampero_ are reserved".into());
        }
        if self.keys == 0 {
            return Some("it needs a key column".into());
        }
        if self.null_deletes && self.value_fields().is_empty() {
            return Some("null_deletes needs a value column".into());
        }
        let is_counter = |name: &str| {
            self.fields.iter().any(|field| field.name == name && field.role == Role::Counter)
        };
        self.fields.iter().enumerate().find_map(|(index, Field { name, role, .. })| match role {
            _ if self.fields[..index].iter().any(|it| it.name.eq_ignore_ascii_case(name)) => {
                Some(format!("the column `{name}` is named twice"))
            }
            Role::RunningTotalOf(counter) if !is_counter(counter) => {
                Some(format!("`{name}` is the running total of `{counter}`, which is no counter"))
            }
            Role::Value if self.existing == Existing::Add => Some(format!(
                "--existing add takes plain counters only, and `{name}` cannot be added up"
            )),
            _ => None,
        })
    }
}
