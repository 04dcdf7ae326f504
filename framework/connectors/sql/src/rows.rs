//! Changed rows as bytes, with one row for each key.

use std::hash::BuildHasher;
use std::ops::Range;

use bincode::config::standard;
use hashbrown::HashTable;
use hashbrown::hash_table::Entry;
use pampero_core::{Blame, Error, Result, ValueRef};
use serde::{Deserialize, Serialize};

use crate::table::{Field, Role};
use crate::{Column, SqlTable};

/// One value as SQL holds it. Pending commits store these, so the variants keep their order.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) enum Cell<'a> {
    Null,
    Integer(i64),
    Real(f64),
    Text(&'a str),
    Blob(#[serde(with = "serde_bytes")] &'a [u8]),
}

impl<'a> Cell<'a> {
    fn new(value: ValueRef<'a>, field: &Field) -> Result<Self> {
        Ok(match (field.column, value) {
            (_, ValueRef::Null) if field.role != Role::Key => Self::Null,
            (Column::Integer, ValueRef::Int(number)) => Self::Integer(number),
            (Column::Integer, ValueRef::Bool(value)) => Self::Integer(value.into()),
            (Column::Real, ValueRef::Int(number)) => Self::Real(number as f64),
            // Adding zero makes one key of 0.0 and -0.0, as SQL does.
            (Column::Real, ValueRef::Float(number)) if !number.is_nan() => Self::Real(number + 0.0),
            (Column::Text, ValueRef::Text(text)) => Self::Text(text),
            (Column::Text, ValueRef::Bytes(bytes)) => {
                str::from_utf8(bytes).map_or(Self::Blob(bytes), Self::Text)
            }
            (Column::Blob, ValueRef::Text(text)) => Self::Blob(text.as_bytes()),
            (Column::Blob, ValueRef::Bytes(bytes)) => Self::Blob(bytes),
            (column, value) => {
                let found = match value {
                    ValueRef::Float(number) if number.is_nan() => "NaN",
                    value => value.type_name(),
                };
                let name = &field.name;
                return Err(Error::reject(format_args!(
                    "field `{name}` is {found}, which its {column:?} column cannot hold"
                )));
            }
        })
    }
}

/// The byte before each row.
const CURRENT: u8 = 1;
const SUPERSEDED: u8 = 0;

/// Rows in the order that they came, in one buffer, so that a row costs no allocation.
#[derive(Default)]
pub(crate) struct RowBuffer {
    bytes: Vec<u8>,
    places: HashTable<Place>,
    hasher: foldhash::fast::RandomState,
}

struct Place {
    start: usize,
    key_length: u32,
    length: u32,
}

impl Place {
    fn key(&self) -> Range<usize> {
        self.start..self.start + self.key_length as usize
    }
}

impl RowBuffer {
    /// Sets a row, given the value for each of the table's columns.
    pub(crate) fn put<'a>(
        &mut self,
        table: &SqlTable,
        value_of: impl Fn(usize) -> ValueRef<'a>,
    ) -> Result {
        let start = self.bytes.len();
        let new = self.append(table, value_of).inspect_err(|_| self.bytes.truncate(start))?;
        let Self { bytes, places, hasher } = self;
        let key = |place: &Place| &bytes[place.key()];
        let hash = |place: &Place| hasher.hash_one(key(place));
        match places.entry(hash(&new), |old| key(old) == key(&new), hash) {
            Entry::Vacant(vacant) => _ = vacant.insert(new),
            Entry::Occupied(old) if old.get().length == new.length => {
                bytes.copy_within(start.., old.get().start);
                bytes.truncate(start);
            }
            Entry::Occupied(old) => {
                bytes[std::mem::replace(old.into_mut(), new).start] = SUPERSEDED
            }
        }
        Ok(())
    }

    fn append<'a>(
        &mut self,
        table: &SqlTable,
        value_of: impl Fn(usize) -> ValueRef<'a>,
    ) -> Result<Place> {
        let mut place = Place { start: self.bytes.len(), key_length: 0, length: 0 };
        self.bytes.push(CURRENT);
        for (index, field) in table.fields.iter().enumerate() {
            let cell = Cell::new(value_of(index), field)?;
            bincode::serde::encode_into_std_write(cell, &mut self.bytes, standard())?;
            // A tuple is far smaller than 4 GiB.
            place.length = (self.bytes.len() - place.start) as u32;
            if index < table.keys {
                place.key_length = place.length;
            }
        }
        Ok(place)
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.bytes.is_empty()
    }

    pub(crate) fn memory(&self) -> usize {
        self.bytes.len() + self.places.capacity() * size_of::<Place>()
    }

    /// The rows for [`read_row`], leaving none.
    pub(crate) fn take(&mut self) -> Vec<u8> {
        std::mem::take(self).bytes
    }
}

/// Moves the next row of `width` cells from `bytes` to the end of `cells`. False when none is left.
pub(crate) fn read_row<'a>(
    bytes: &mut &'a [u8],
    width: usize,
    cells: &mut Vec<Cell<'a>>,
) -> Result<bool> {
    while let Some(&standing) = bytes.split_off_first() {
        for _ in 0..width {
            let (cell, length) =
                bincode::serde::borrow_decode_from_slice(bytes, standard()).or_unrecoverable()?;
            *bytes = &bytes[length..];
            cells.extend((standing == CURRENT).then_some::<Cell<'a>>(cell));
        }
        if standing == CURRENT {
            return Ok(true);
        }
    }
    Ok(false)
}
