//! The values that a tuple holds, borrowed and owned.

use std::collections::BTreeMap;
use std::fmt;

use super::encoding::Values;

/// One field of a tuple, borrowed from its batch or from the emitter.
#[derive(Clone, Copy, PartialEq)]
pub enum ValueRef<'a> {
    /// No value.
    Null,
    /// True or false.
    Bool(bool),
    /// A whole number.
    Int(i64),
    /// A floating-point number.
    Float(f64),
    /// UTF-8 text.
    Text(&'a str),
    /// Any bytes, such as a line of a file.
    Bytes(&'a [u8]),
    /// A sequence of values.
    List(ListRef<'a>),
    /// Values by name.
    Map(MapRef<'a>),
}

/// One field of a tuple, owned. The variants are those of [`ValueRef`].
#[derive(Clone, Default, PartialEq)]
#[expect(missing_docs, reason = "documented on ValueRef")]
pub enum Value {
    #[default]
    Null,
    Bool(bool),
    Int(i64),
    Float(f64),
    Text(String),
    Bytes(Vec<u8>),
    List(Vec<Value>),
    Map(BTreeMap<String, Value>),
}

/// Where a list's or a map's items are.
pub(super) enum Items<'a, T> {
    Encoded(&'a [u8]),
    Owned(&'a T),
}

impl<T> Clone for Items<'_, T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for Items<'_, T> {}

impl<'a, T> Items<'a, T> {
    /// Both sources, one of them empty, so that a single iterator type serves.
    fn parts(self) -> (Values<'a>, Option<&'a T>) {
        match self {
            Self::Encoded(bytes) => (Values::new(bytes), None),
            Self::Owned(items) => (Values::new(&[]), Some(items)),
        }
    }
}

/// A borrowed list of values.
#[derive(Clone, Copy)]
pub struct ListRef<'a>(pub(super) Items<'a, Vec<Value>>);

impl<'a> ListRef<'a> {
    /// The items in order.
    pub fn iter(self) -> impl Iterator<Item = ValueRef<'a>> + Clone {
        let (encoded, owned) = self.0.parts();
        encoded.chain(owned.into_iter().flatten().map(Value::as_ref))
    }
}

impl PartialEq for ListRef<'_> {
    fn eq(&self, other: &Self) -> bool {
        self.iter().eq(other.iter())
    }
}

/// A borrowed map from names to values.
#[derive(Clone, Copy)]
pub struct MapRef<'a>(pub(super) Items<'a, BTreeMap<String, Value>>);

impl<'a> MapRef<'a> {
    /// The names and their values.
    pub fn iter(self) -> impl Iterator<Item = (&'a str, ValueRef<'a>)> + Clone {
        let (mut encoded, owned) = self.0.parts();
        let encoded = std::iter::from_fn(move || match encoded.next()? {
            ValueRef::Text(name) => Some((name, encoded.next()?)),
            _ => None,
        });
        encoded.chain(owned.into_iter().flatten().map(|(name, value)| (&**name, value.as_ref())))
    }

    /// The value under `name`.
    pub fn get(self, name: &str) -> Option<ValueRef<'a>> {
        self.iter().find(|entry| entry.0 == name).map(|entry| entry.1)
    }
}

impl PartialEq for MapRef<'_> {
    fn eq(&self, other: &Self) -> bool {
        self.iter().collect::<BTreeMap<_, _>>() == other.iter().collect()
    }
}

impl ValueRef<'_> {
    /// A copy that borrows nothing.
    pub fn into_owned(self) -> Value {
        match self {
            Self::Null => Value::Null,
            Self::Bool(value) => Value::Bool(value),
            Self::Int(value) => Value::Int(value),
            Self::Float(value) => Value::Float(value),
            Self::Text(text) => Value::Text(text.to_owned()),
            Self::Bytes(bytes) => Value::Bytes(bytes.to_owned()),
            Self::List(list) => Value::List(list.iter().map(ValueRef::into_owned).collect()),
            Self::Map(map) => Value::Map(
                map.iter().map(|(name, value)| (name.to_owned(), value.into_owned())).collect(),
            ),
        }
    }

    /// The name of this value's type, for messages.
    pub fn type_name(self) -> &'static str {
        match self {
            Self::Null => "null",
            Self::Bool(_) => "a bool",
            Self::Int(_) => "an integer",
            Self::Float(_) => "a float",
            Self::Text(_) => "text",
            Self::Bytes(_) => "bytes",
            Self::List(_) => "a list",
            Self::Map(_) => "a map",
        }
    }
}

impl Value {
    /// Borrows this value.
    #[inline]
    pub fn as_ref(&self) -> ValueRef<'_> {
        match self {
            Self::Null => ValueRef::Null,
            Self::Bool(value) => ValueRef::Bool(*value),
            Self::Int(value) => ValueRef::Int(*value),
            Self::Float(value) => ValueRef::Float(*value),
            Self::Text(text) => ValueRef::Text(text),
            Self::Bytes(bytes) => ValueRef::Bytes(bytes),
            Self::List(items) => ValueRef::List(ListRef(Items::Owned(items))),
            Self::Map(entries) => ValueRef::Map(MapRef(Items::Owned(entries))),
        }
    }
}

impl fmt::Debug for ValueRef<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Null => f.write_str("null"),
            Self::Bool(value) => value.fmt(f),
            Self::Int(value) => value.fmt(f),
            Self::Float(value) => value.fmt(f),
            Self::Text(text) => text.fmt(f),
            Self::Bytes(bytes) => write!(f, "b\"{}\"", bytes.escape_ascii()),
            Self::List(list) => f.debug_list().entries(list.iter()).finish(),
            Self::Map(map) => f.debug_map().entries(map.iter()).finish(),
        }
    }
}

impl fmt::Debug for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.as_ref().fmt(f)
    }
}
