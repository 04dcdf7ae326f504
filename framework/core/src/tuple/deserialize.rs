//! Tuples and values read as serde types, borrowing their text.

use std::collections::BTreeMap;
use std::fmt;

use serde::de::value::{
    BorrowedStrDeserializer, Error as SerdeError, MapAccessDeserializer, MapDeserializer,
    SeqAccessDeserializer, SeqDeserializer,
};
use serde::de::{self, Deserialize, Deserializer, Error as _, IntoDeserializer, Visitor};
use serde::forward_to_deserialize_any;

use super::{Value, ValueRef};

type Read<T> = Result<T, SerdeError>;

pub(super) fn from_fields<'de, T: Deserialize<'de>>(
    names: &'de [String],
    values: &[ValueRef<'de>],
) -> Read<T> {
    T::deserialize(Fields { names, values })
}

/// A whole tuple: a map to structs, and a sequence to Rust's tuples.
struct Fields<'a, 'de> {
    names: &'de [String],
    values: &'a [ValueRef<'de>],
}

impl<'de> Deserializer<'de> for Fields<'_, 'de> {
    type Error = SerdeError;

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Read<V::Value> {
        let names = self.names.iter().map(String::as_str);
        entries(names.zip(self.values.iter().copied())).deserialize_any(visitor)
    }

    fn deserialize_seq<V: Visitor<'de>>(self, visitor: V) -> Read<V::Value> {
        SeqDeserializer::new(self.values.iter().copied().map(Decoder)).deserialize_any(visitor)
    }

    fn deserialize_tuple<V: Visitor<'de>>(self, _: usize, visitor: V) -> Read<V::Value> {
        self.deserialize_seq(visitor)
    }

    fn deserialize_tuple_struct<V: Visitor<'de>>(self, _: &str, _: usize, v: V) -> Read<V::Value> {
        self.deserialize_seq(v)
    }

    forward_to_deserialize_any! {
        bool i8 i16 i32 i64 u8 u16 u32 u64 f32 f64 char str string bytes byte_buf option unit
        unit_struct newtype_struct map struct enum identifier ignored_any
    }
}

fn entries<'de>(
    entries: impl Iterator<Item = (&'de str, ValueRef<'de>)>,
) -> MapDeserializer<'de, impl Iterator<Item = (Decoder<'de>, Decoder<'de>)>, SerdeError> {
    MapDeserializer::new(
        entries.map(|(name, value)| (Decoder(ValueRef::Text(name)), Decoder(value))),
    )
}

struct Decoder<'de>(ValueRef<'de>);

impl<'de> IntoDeserializer<'de> for Decoder<'de> {
    type Deserializer = Self;

    fn into_deserializer(self) -> Self {
        self
    }
}

impl<'de> Deserializer<'de> for Decoder<'de> {
    type Error = SerdeError;

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Read<V::Value> {
        match self.0 {
            ValueRef::Null => visitor.visit_unit(),
            ValueRef::Bool(value) => visitor.visit_bool(value),
            ValueRef::Int(number) => visitor.visit_i64(number),
            ValueRef::Float(number) => visitor.visit_f64(number),
            ValueRef::Text(text) => visitor.visit_borrowed_str(text),
            ValueRef::Bytes(bytes) => visitor.visit_borrowed_bytes(bytes),
            ValueRef::List(list) => {
                SeqDeserializer::new(list.iter().map(Decoder)).deserialize_any(visitor)
            }
            ValueRef::Map(map) => entries(map.iter()).deserialize_any(visitor),
        }
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Read<V::Value> {
        if self.0 == ValueRef::Null { visitor.visit_none() } else { visitor.visit_some(self) }
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(self, _: &str, visitor: V) -> Read<V::Value> {
        visitor.visit_newtype_struct(self)
    }

    /// Serde asks for a sequence when it wants a `Vec<u8>`.
    fn deserialize_seq<V: Visitor<'de>>(self, visitor: V) -> Read<V::Value> {
        match self.0 {
            ValueRef::Bytes(bytes) => {
                SeqDeserializer::new(bytes.iter().copied()).deserialize_any(visitor)
            }
            _ => self.deserialize_any(visitor),
        }
    }

    fn deserialize_enum<V: Visitor<'de>>(self, _: &str, _: &[&str], visitor: V) -> Read<V::Value> {
        match self.0 {
            ValueRef::Text(variant) => visitor.visit_enum(BorrowedStrDeserializer::new(variant)),
            ValueRef::Map(map) => {
                visitor.visit_enum(MapAccessDeserializer::new(entries(map.iter())))
            }
            _ => self.deserialize_any(visitor),
        }
    }

    forward_to_deserialize_any! {
        bool i8 i16 i32 i64 u8 u16 u32 u64 f32 f64 char str string bytes byte_buf unit unit_struct
        tuple tuple_struct map struct identifier ignored_any
    }
}

/// The field names of a struct that derives `Deserialize`, or `None` for any other type.
pub(crate) fn field_names<'de, T: Deserialize<'de>>() -> Option<&'static [&'static str]> {
    /// Learns the names when the type asks for them, and gives it nothing.
    struct Probe<'a>(&'a mut Option<&'static [&'static str]>);

    impl<'de> Deserializer<'de> for Probe<'_> {
        type Error = SerdeError;

        fn deserialize_any<V: Visitor<'de>>(self, _: V) -> Read<V::Value> {
            Err(SerdeError::custom("no data"))
        }

        fn deserialize_struct<V: Visitor<'de>>(
            self,
            _: &str,
            fields: &'static [&'static str],
            visitor: V,
        ) -> Read<V::Value> {
            *self.0 = Some(fields);
            self.deserialize_any(visitor)
        }

        forward_to_deserialize_any! {
            bool i8 i16 i32 i64 u8 u16 u32 u64 f32 f64 char str string bytes byte_buf option unit
            unit_struct newtype_struct seq tuple tuple_struct map enum identifier ignored_any
        }
    }

    let mut names = None;
    T::deserialize(Probe(&mut names)).err().and(names)
}

impl<'de> Deserialize<'de> for Value {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(AnyValue)
    }
}

struct AnyValue;

macro_rules! visit {
    ($($method:ident($source:ty),)*) => {$(
        fn $method<E>(self, value: $source) -> Result<Value, E> {
            Ok(value.into())
        }
    )*};
}

impl<'de> Visitor<'de> for AnyValue {
    type Value = Value;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a tuple value")
    }

    visit! { visit_bool(bool), visit_i64(i64), visit_f64(f64), visit_str(&str), visit_bytes(&[u8]), }

    fn visit_u64<E: de::Error>(self, value: u64) -> Result<Value, E> {
        value.try_into().map(Value::Int).map_err(E::custom)
    }

    fn visit_unit<E>(self) -> Result<Value, E> {
        Ok(Value::Null)
    }

    fn visit_seq<A: de::SeqAccess<'de>>(self, items: A) -> Result<Value, A::Error> {
        Vec::deserialize(SeqAccessDeserializer::new(items)).map(Value::List)
    }

    fn visit_map<A: de::MapAccess<'de>>(self, entries: A) -> Result<Value, A::Error> {
        BTreeMap::deserialize(MapAccessDeserializer::new(entries)).map(Value::Map)
    }
}
