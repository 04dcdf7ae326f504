//! Serde structs as emitted tuples, and values as serde data.

use serde::de::value::Error as SerdeError;
use serde::ser::{self, Error as _, Serialize};

use super::encoding::{self, LIST, MAP, MAX_NESTING, Values};
use super::{Schema, Tuple, Value, ValueList, ValueRef};
use crate::{Error, Result};

type Written<T = ()> = Result<T, SerdeError>;

/// Lends the fields of `record` to `visit`, in the stream's order. A skipped field is null.
pub(crate) fn with_struct_values(
    record: &impl Serialize,
    schema: &Schema,
    scratch: &mut Vec<u8>,
    visit: impl FnOnce(&[ValueRef<'_>]),
) -> Result {
    scratch.clear();
    record.serialize(Encoder { out: scratch, depth: 0 }).map_err(Error::reject)?;
    let Some(ValueRef::Map(fields)) = Values::new(scratch).next() else {
        return Err(Error::unrecoverable("`emit_struct` needs a struct or a map"));
    };
    let mut values = ValueList::from_elem(ValueRef::Null, schema.fields.len());
    for (name, value) in fields.iter() {
        values[schema.index_of(name)?] = value;
    }
    visit(&values);
    Ok(())
}

/// Writes serde data in the tuple encoding. Enums take the shape that they have in JSON.
struct Encoder<'a> {
    out: &'a mut Vec<u8>,
    depth: usize,
}

impl<'a> Encoder<'a> {
    fn write(self, value: ValueRef<'_>) -> Written {
        encoding::append(&[value], self.out);
        Ok(())
    }

    fn open(self, tag: u8) -> Written<Nested<'a>> {
        if self.depth > MAX_NESTING {
            return Err(SerdeError::custom(format_args!("nested over {MAX_NESTING} levels deep")));
        }
        self.out.extend([tag, 0, 0, 0, 0]);
        Ok(Nested { start: self.out.len(), variant: None, out: self.out, depth: self.depth + 1 })
    }

    fn open_variant(self, variant: &str, tag: u8) -> Written<Nested<'a>> {
        let mut outer = self.open(MAP)?;
        outer.item(variant)?;
        let inner = Encoder { out: outer.out, depth: outer.depth }.open(tag)?;
        Ok(Nested { variant: Some(outer.start), ..inner })
    }
}

/// An open list or map, whose length is filled in when it ends.
struct Nested<'a> {
    out: &'a mut Vec<u8>,
    depth: usize,
    start: usize,
    /// The start of the one-entry map around it that names an enum's variant.
    variant: Option<usize>,
}

impl Nested<'_> {
    fn item<T: Serialize + ?Sized>(&mut self, item: &T) -> Written {
        item.serialize(Encoder { out: self.out, depth: self.depth })
    }

    fn close(self) -> Written {
        for start in [Some(self.start), self.variant].into_iter().flatten() {
            let length = u32::try_from(self.out.len() - start).map_err(SerdeError::custom)?;
            self.out[start - 4..start].copy_from_slice(&length.to_le_bytes());
        }
        Ok(())
    }
}

macro_rules! scalars {
    ($($method:ident($source:ty) => $variant:ident,)*) => {$(
        fn $method(self, value: $source) -> Written {
            self.write(ValueRef::$variant(value.into()))
        }
    )*};
}

impl<'a> ser::Serializer for Encoder<'a> {
    type Ok = ();
    type Error = SerdeError;
    type SerializeSeq = Nested<'a>;
    type SerializeTuple = Nested<'a>;
    type SerializeTupleStruct = Nested<'a>;
    type SerializeTupleVariant = Nested<'a>;
    type SerializeMap = Nested<'a>;
    type SerializeStruct = Nested<'a>;
    type SerializeStructVariant = Nested<'a>;

    scalars! {
        serialize_bool(bool) => Bool,
        serialize_i8(i8) => Int,
        serialize_i16(i16) => Int,
        serialize_i32(i32) => Int,
        serialize_i64(i64) => Int,
        serialize_u8(u8) => Int,
        serialize_u16(u16) => Int,
        serialize_u32(u32) => Int,
        serialize_f32(f32) => Float,
        serialize_f64(f64) => Float,
        serialize_str(&str) => Text,
        serialize_bytes(&[u8]) => Bytes,
    }

    fn serialize_u64(self, value: u64) -> Written {
        let too_large = |_| SerdeError::custom("a number is too large for a 64-bit signed integer");
        self.serialize_i64(value.try_into().map_err(too_large)?)
    }

    fn serialize_char(self, value: char) -> Written {
        self.serialize_str(value.encode_utf8(&mut [0; 4]))
    }

    fn serialize_none(self) -> Written {
        self.write(ValueRef::Null)
    }

    fn serialize_some<T: Serialize + ?Sized>(self, value: &T) -> Written {
        value.serialize(self)
    }

    fn serialize_unit(self) -> Written {
        self.serialize_none()
    }

    fn serialize_unit_struct(self, _: &str) -> Written {
        self.serialize_none()
    }

    fn serialize_unit_variant(self, _: &str, _: u32, variant: &str) -> Written {
        self.serialize_str(variant)
    }

    fn serialize_newtype_struct<T: Serialize + ?Sized>(self, _: &str, value: &T) -> Written {
        value.serialize(self)
    }

    fn serialize_newtype_variant<T>(self, _: &str, _: u32, variant: &str, value: &T) -> Written
    where
        T: Serialize + ?Sized,
    {
        self.collect_map([(variant, value)])
    }

    fn serialize_seq(self, _: Option<usize>) -> Written<Nested<'a>> {
        self.open(LIST)
    }

    fn serialize_tuple(self, _: usize) -> Written<Nested<'a>> {
        self.open(LIST)
    }

    fn serialize_tuple_struct(self, _: &str, _: usize) -> Written<Nested<'a>> {
        self.open(LIST)
    }

    fn serialize_tuple_variant(self, _: &str, _: u32, name: &str, _: usize) -> Written<Nested<'a>> {
        self.open_variant(name, LIST)
    }

    fn serialize_map(self, _: Option<usize>) -> Written<Nested<'a>> {
        self.open(MAP)
    }

    fn serialize_struct(self, _: &str, _: usize) -> Written<Nested<'a>> {
        self.open(MAP)
    }

    fn serialize_struct_variant(
        self,
        _: &str,
        _: u32,
        name: &str,
        _: usize,
    ) -> Written<Nested<'a>> {
        self.open_variant(name, MAP)
    }
}

macro_rules! compounds {
    ($($compound:ident::$method:ident($($name:ident)?),)*) => {$(
        impl ser::$compound for Nested<'_> {
            type Ok = ();
            type Error = SerdeError;

            fn $method<T: Serialize + ?Sized>(&mut self, $($name: &'static str,)? item: &T) -> Written {
                $(self.item($name)?;)?
                self.item(item)
            }

            fn end(self) -> Written {
                self.close()
            }
        }
    )*};
}

compounds! {
    SerializeSeq::serialize_element(),
    SerializeTuple::serialize_element(),
    SerializeTupleStruct::serialize_field(),
    SerializeTupleVariant::serialize_field(),
    SerializeStruct::serialize_field(name),
    SerializeStructVariant::serialize_field(name),
}

impl ser::SerializeMap for Nested<'_> {
    type Ok = ();
    type Error = SerdeError;

    fn serialize_key<T: Serialize + ?Sized>(&mut self, key: &T) -> Written {
        let start = self.out.len();
        self.item(key)?;
        match Values::new(&self.out[start..]).next() {
            Some(ValueRef::Text(_)) => Ok(()),
            _ => Err(SerdeError::custom("a map's keys must be text")),
        }
    }

    fn serialize_value<T: Serialize + ?Sized>(&mut self, value: &T) -> Written {
        self.item(value)
    }

    fn end(self) -> Written {
        self.close()
    }
}

impl Serialize for ValueRef<'_> {
    fn serialize<S: ser::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match *self {
            Self::Null => serializer.serialize_none(),
            Self::Bool(value) => serializer.serialize_bool(value),
            Self::Int(number) => serializer.serialize_i64(number),
            Self::Float(number) => serializer.serialize_f64(number),
            Self::Text(text) => serializer.serialize_str(text),
            Self::Bytes(bytes) => serializer.serialize_bytes(bytes),
            Self::List(list) => serializer.collect_seq(list.iter()),
            Self::Map(map) => serializer.collect_map(map.iter()),
        }
    }
}

impl Serialize for Value {
    fn serialize<S: ser::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.as_ref().serialize(serializer)
    }
}

/// A tuple is a map from its field names to its values.
impl Serialize for Tuple<'_> {
    fn serialize<S: ser::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.schema.fields.iter().zip(self.values))
    }
}
