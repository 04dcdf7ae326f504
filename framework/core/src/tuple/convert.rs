//! Conversions between Rust's types and tuple values.

use std::borrow::Cow;
use std::collections::BTreeMap;

use smallvec::SmallVec;

use super::value::{Items, ListRef, MapRef, Value, ValueRef};

/// A type that can be one field of an emitted tuple.
pub trait ToValue {
    /// Borrows `self` as a value.
    fn to_value(&self) -> ValueRef<'_>;
}

/// A type that a field can be read as, borrowing from the tuple where it can.
pub trait FromValue<'a>: Sized {
    /// What the field has to be, for the message when it is not.
    const EXPECTED: &'static str;

    /// `None` when the value is of another type, or out of range.
    fn from_value(value: ValueRef<'a>) -> Option<Self>;
}

/// The fields of a tuple to emit, or the parts of a state key: a Rust tuple of values, a slice of
/// them, another [`Tuple`](super::Tuple), or a single value.
pub trait Row {
    /// Lends the values to `visit`, without copying them.
    fn with_values<R>(&self, visit: impl FnOnce(&[ValueRef<'_>]) -> R) -> R;
}

/// Values on the stack, unless there are many.
pub(crate) type ValueList<'a> = SmallVec<[ValueRef<'a>; 8]>;

macro_rules! to_value {
    ($($source:ty: $this:ident => $value:expr,)*) => {$(
        impl ToValue for $source {
            #[inline]
            fn to_value(&self) -> ValueRef<'_> {
                let $this = self;
                $value
            }
        }
    )*};
}

to_value! {
    bool: this => ValueRef::Bool(*this),
    i64: this => ValueRef::Int(*this),
    i32: this => ValueRef::Int((*this).into()),
    u32: this => ValueRef::Int((*this).into()),
    u16: this => ValueRef::Int((*this).into()),
    usize: this => ValueRef::Int((*this).try_into().unwrap_or(i64::MAX)),
    f64: this => ValueRef::Float(*this),
    str: this => ValueRef::Text(this),
    String: this => ValueRef::Text(this),
    Cow<'_, str>: this => ValueRef::Text(this),
    [u8]: this => ValueRef::Bytes(this),
    Vec<u8>: this => ValueRef::Bytes(this),
    Vec<Value>: this => ValueRef::List(ListRef(Items::Owned(this))),
    BTreeMap<String, Value>: this => ValueRef::Map(MapRef(Items::Owned(this))),
    ListRef<'_>: this => ValueRef::List(*this),
    MapRef<'_>: this => ValueRef::Map(*this),
    Value: this => this.as_ref(),
    ValueRef<'_>: this => *this,
}

impl<T: ToValue + ?Sized> ToValue for &T {
    #[inline]
    fn to_value(&self) -> ValueRef<'_> {
        (**self).to_value()
    }
}

impl<T: ToValue> ToValue for Option<T> {
    #[inline]
    fn to_value(&self) -> ValueRef<'_> {
        self.as_ref().map_or(ValueRef::Null, T::to_value)
    }
}

macro_rules! value_from {
    ($($source:ty),*) => {$(
        impl From<$source> for Value {
            fn from(source: $source) -> Self {
                source.to_value().into_owned()
            }
        }
    )*};
}

value_from!(bool, i64, i32, f64, &str, String, &[u8], Vec<u8>, ValueRef<'_>);

macro_rules! from_value {
    ($($target:ty, $expected:literal { $($pattern:pat => $result:expr),* })*) => {$(
        impl<'a> FromValue<'a> for $target {
            const EXPECTED: &'static str = $expected;

            #[inline(always)]
            fn from_value(value: ValueRef<'a>) -> Option<Self> {
                #[allow(unreachable_patterns)]
                match value {
                    $($pattern => $result,)*
                    _ => None,
                }
            }
        }
    )*};
}

from_value! {
    bool, "a bool" { ValueRef::Bool(value) => Some(value) }
    i64, "an integer" { ValueRef::Int(number) => Some(number) }
    i32, "a 32-bit integer" { ValueRef::Int(number) => number.try_into().ok() }
    u32, "an unsigned 32-bit integer" { ValueRef::Int(number) => number.try_into().ok() }
    u64, "an unsigned integer" { ValueRef::Int(number) => number.try_into().ok() }
    usize, "an unsigned integer" { ValueRef::Int(number) => number.try_into().ok() }
    f64, "a number" {
        ValueRef::Float(number) => Some(number),
        ValueRef::Int(number) => Some(number as f64)
    }
    &'a str, "UTF-8 text" {
        ValueRef::Text(text) => Some(text),
        ValueRef::Bytes(bytes) => str::from_utf8(bytes).ok()
    }
    // The lenient text accessor: bytes that are not UTF-8 become U+FFFD.
    Cow<'a, str>, "text" {
        ValueRef::Text(text) => Some(text.into()),
        ValueRef::Bytes(bytes) => Some(String::from_utf8_lossy(bytes))
    }
    &'a [u8], "bytes or text" {
        ValueRef::Bytes(bytes) => Some(bytes),
        ValueRef::Text(text) => Some(text.as_bytes())
    }
    String, "UTF-8 text" { value => <&str>::from_value(value).map(str::to_owned) }
    Vec<u8>, "bytes or text" { value => <&[u8]>::from_value(value).map(<[u8]>::to_vec) }
    ListRef<'a>, "a list" { ValueRef::List(list) => Some(list) }
    MapRef<'a>, "a map" { ValueRef::Map(map) => Some(map) }
    ValueRef<'a>, "any value" { value => Some(value) }
    Value, "any value" { value => Some(value.into_owned()) }
}

impl<'a, T: FromValue<'a>> FromValue<'a> for Option<T> {
    const EXPECTED: &'static str = T::EXPECTED;

    #[inline]
    fn from_value(value: ValueRef<'a>) -> Option<Self> {
        if matches!(value, ValueRef::Null) { Some(None) } else { T::from_value(value).map(Some) }
    }
}

macro_rules! single_value_rows {
    ($($single:ty),*) => {$(
        impl Row for $single {
            #[inline(always)]
            fn with_values<R>(&self, visit: impl FnOnce(&[ValueRef<'_>]) -> R) -> R {
                visit(&[self.to_value()])
            }
        }
    )*};
}

single_value_rows!(bool, i64, i32, u32, usize, f64, str, String, Cow<'_, str>, [u8], Vec<u8>);
single_value_rows!(Value, ValueRef<'_>);

macro_rules! tuple_rows {
    () => {};
    ($first:ident $($rest:ident)*) => {
        impl<$first: ToValue, $($rest: ToValue),*> Row for ($first, $($rest,)*) {
            #[inline(always)]
            #[allow(non_snake_case)]
            fn with_values<R>(&self, visit: impl FnOnce(&[ValueRef<'_>]) -> R) -> R {
                let ($first, $($rest,)*) = self;
                visit(&[$first.to_value(), $($rest.to_value()),*])
            }
        }
        tuple_rows!($($rest)*);
    };
}

tuple_rows!(A B C D E F G H I J K L);

impl Row for () {
    fn with_values<R>(&self, visit: impl FnOnce(&[ValueRef<'_>]) -> R) -> R {
        visit(&[])
    }
}

impl Row for [ValueRef<'_>] {
    #[inline(always)]
    fn with_values<R>(&self, visit: impl FnOnce(&[ValueRef<'_>]) -> R) -> R {
        visit(self)
    }
}

impl Row for [Value] {
    fn with_values<R>(&self, visit: impl FnOnce(&[ValueRef<'_>]) -> R) -> R {
        visit(&self.iter().map(Value::as_ref).collect::<ValueList<'_>>())
    }
}

impl<T: Row + ?Sized> Row for &T {
    #[inline(always)]
    fn with_values<R>(&self, visit: impl FnOnce(&[ValueRef<'_>]) -> R) -> R {
        (**self).with_values(visit)
    }
}
