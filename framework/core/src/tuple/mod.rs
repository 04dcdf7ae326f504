//! Tuples: named values on a named stream.

mod convert;
mod deserialize;
pub(crate) mod encoding;
pub(crate) mod key;
mod schema;
mod serialize;
mod value;

use std::fmt;
use std::sync::Arc;

use serde::Deserialize;

pub(crate) use convert::ValueList;
pub use convert::{FromValue, Row, ToValue};
pub(crate) use deserialize::field_names;
pub use encoding::{MAX_NESTING, MAX_TUPLE_BYTES};
pub use key::Key;
pub use schema::{DEFAULT_STREAM, Field, Schema};
pub(crate) use serialize::with_struct_values;
pub use value::{ListRef, MapRef, Value, ValueRef};

use crate::{Error, Result};

/// Where a record came from. It is the same when the record is replayed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Origin {
    /// A stable hash of the split's id.
    pub split: u64,
    /// The record's place in the split, such as a byte offset.
    pub position: u64,
}

/// What emits inherit from their input, with sentinels for "none" to keep it small.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Stamp {
    pub(crate) time: i64,
    pub(crate) origin: Origin,
}

impl Stamp {
    pub(crate) const NONE: Self = Self { time: i64::MIN, origin: Origin { split: 0, position: 0 } };

    #[inline]
    pub(crate) fn time(&self) -> Option<i64> {
        (self.time != i64::MIN).then_some(self.time)
    }

    #[inline]
    pub(crate) fn origin(&self) -> Option<Origin> {
        (self.origin.split != 0).then_some(self.origin)
    }
}

/// One input of a bolt or sink. It borrows its values, so reading them copies nothing.
#[derive(Clone, Copy)]
pub struct Tuple<'a> {
    pub(crate) values: &'a [ValueRef<'a>],
    pub(crate) schema: &'a Arc<Schema>,
    pub(crate) stamp: &'a Stamp,
}

impl<'a> Tuple<'a> {
    /// Reads a field, by name or by index.
    ///
    /// Bytes can be read as `&str`, which rejects what is not UTF-8, or as `Cow<str>`, which repairs it.
    ///
    /// # Errors
    /// Rejects the tuple when the value is of another type. Unrecoverable when there is no such field.
    #[inline(always)]
    pub fn get<T: FromValue<'a>>(&self, field: impl Field) -> Result<T> {
        let index = field.index_in(self.schema)?;
        let value = &self.values[index];
        T::from_value(*value).ok_or_else(|| self.schema.wrong_type(index, value, T::EXPECTED))
    }

    /// Reads the tuple as a serde struct (by field name) or as a Rust tuple (by position).
    ///
    /// # Errors
    /// Rejects the tuple when it does not fit the type.
    pub fn parse<T: Deserialize<'a>>(&self) -> Result<T> {
        deserialize::from_fields(self.schema.fields(), self.values).map_err(Error::reject)
    }

    /// All values, in the order of the stream's fields.
    #[inline]
    pub fn values(&self) -> &'a [ValueRef<'a>] {
        self.values
    }

    /// The component and stream that this tuple came from, and its field names.
    #[inline]
    pub fn schema(&self) -> &'a Schema {
        self.schema
    }

    /// The event time in epoch milliseconds, if the spout or an earlier bolt gave one.
    #[inline]
    pub fn event_time(&self) -> Option<i64> {
        self.stamp.time()
    }

    /// The record that this tuple descends from, if its spout has splits.
    #[inline]
    pub fn origin(&self) -> Option<Origin> {
        self.stamp.origin()
    }

    /// A copy that borrows nothing.
    pub fn into_owned(self) -> OwnedTuple {
        let values = self.values.iter().map(|value| value.into_owned()).collect();
        OwnedTuple { values, schema: Arc::clone(self.schema), stamp: *self.stamp }
    }
}

impl Row for Tuple<'_> {
    #[inline(always)]
    fn with_values<R>(&self, visit: impl FnOnce(&[ValueRef<'_>]) -> R) -> R {
        visit(self.values)
    }
}

impl fmt::Debug for Tuple<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_map().entries(self.schema.fields().iter().zip(self.values)).finish()
    }
}

/// A tuple that owns its values: what tests collect and tokens keep. Its methods match [`Tuple`]'s.
#[derive(Clone, PartialEq)]
pub struct OwnedTuple {
    values: Vec<Value>,
    schema: Arc<Schema>,
    stamp: Stamp,
}

impl OwnedTuple {
    /// See [`Tuple::get`].
    pub fn get<'a, T: FromValue<'a>>(&'a self, field: impl Field) -> Result<T> {
        let index = field.index_in(&self.schema)?;
        let value = self.values[index].as_ref();
        T::from_value(value).ok_or_else(|| self.schema.wrong_type(index, &value, T::EXPECTED))
    }

    /// See [`Tuple::parse`].
    pub fn parse<'a, T: Deserialize<'a>>(&'a self) -> Result<T> {
        let values: ValueList<'a> = self.values.iter().map(Value::as_ref).collect();
        deserialize::from_fields(self.schema.fields(), &values).map_err(Error::reject)
    }

    /// All values, in the order of the stream's fields.
    pub fn values(&self) -> &[Value] {
        &self.values
    }

    /// See [`Tuple::schema`].
    pub fn schema(&self) -> &Schema {
        &self.schema
    }

    /// See [`Tuple::event_time`].
    pub fn event_time(&self) -> Option<i64> {
        self.stamp.time()
    }

    /// See [`Tuple::origin`].
    pub fn origin(&self) -> Option<Origin> {
        self.stamp.origin()
    }

    pub(crate) fn stamp(&self) -> Stamp {
        self.stamp
    }

    /// Lends this tuple to code that takes a borrowed one.
    pub fn with_tuple<R>(&self, visit: impl FnOnce(Tuple<'_>) -> R) -> R {
        self.with_values(|values| visit(Tuple { values, schema: &self.schema, stamp: &self.stamp }))
    }
}

impl Row for OwnedTuple {
    fn with_values<R>(&self, visit: impl FnOnce(&[ValueRef<'_>]) -> R) -> R {
        self.values.as_slice().with_values(visit)
    }
}

impl fmt::Debug for OwnedTuple {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.with_tuple(|tuple| tuple.fmt(f))
    }
}
