//! The sum, least and greatest of a field. As in SQL, nulls are skipped, and nothing else gives null.

use std::cmp::Ordering;

use serde::{Deserialize, Serialize};

use super::Aggregate;
use crate::{FromValue, Result, Tuple, Value, ValueRef};

/// Wide enough that no run can overflow a sum of integers.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub enum Number {
    #[serde(rename = "i")]
    Int(i128),
    #[serde(rename = "f")]
    Float(f64),
}

impl Number {
    fn as_float(self) -> f64 {
        match self {
            Self::Int(number) => number as f64,
            Self::Float(number) => number,
        }
    }

    #[inline]
    fn plus(self, other: Self) -> Self {
        match (self, other) {
            (Self::Int(left), Self::Int(right)) => Self::Int(left + right),
            _ => Self::Float(self.as_float() + other.as_float()),
        }
    }

    /// A total order, so that a result does not depend on the order of merges.
    #[inline]
    fn compare(&self, other: &Self) -> Ordering {
        let is_float = |number: &Self| matches!(number, Self::Float(_));
        match (self, other) {
            (Self::Int(left), Self::Int(right)) => left.cmp(right),
            _ => (self.as_float().total_cmp(&other.as_float()))
                .then(is_float(self).cmp(&is_float(other))),
        }
    }

    fn into_value(self) -> Value {
        match self {
            Self::Int(number) if let Ok(number) = number.try_into() => Value::Int(number),
            _ => Value::Float(self.as_float()),
        }
    }
}

impl FromValue<'_> for Number {
    const EXPECTED: &'static str = "a number";

    #[inline]
    fn from_value(value: ValueRef<'_>) -> Option<Self> {
        match value {
            ValueRef::Int(number) => Some(Self::Int(number.into())),
            ValueRef::Float(number) => Some(Self::Float(number)),
            _ => None,
        }
    }
}

macro_rules! numeric {
    ($(#[$doc:meta])* $name:ident, $prefix:literal, $merge:expr) => {
        $(#[$doc])*
        ///
        /// Nulls are skipped, and a tuple with anything else but a number is rejected.
        #[derive(Clone, Debug)]
        pub struct $name(String);

        impl $name {
            /// Reads this field.
            pub fn of(field: &str) -> Self {
                Self(field.to_owned())
            }
        }

        impl Aggregate for $name {
            type Partial = Option<Number>;

            fn emits(&self) -> Vec<String> {
                vec![format!("{}_{}", $prefix, self.0)]
            }

            fn reads(&self) -> Vec<String> {
                vec![self.0.clone()]
            }

            #[inline]
            fn lift(&self, input: Tuple<'_>) -> Result<Option<Number>> {
                input.get(&*self.0)
            }

            #[inline]
            fn merge(&self, into: &mut Option<Number>, other: &Option<Number>) {
                *into = match (*into, *other) {
                    (Some(left), Some(right)) => Some($merge(left, right)),
                    (left, right) => left.or(right),
                };
            }

            fn output(&self, number: &Option<Number>, row: &mut Vec<Value>) {
                row.push(number.map_or(Value::Null, Number::into_value));
            }
        }
    };
}

numeric! {
    /// The sum of a field, as `sum_FIELD`. It is a float if a term is, or if it outgrows 64 bits.
    Sum, "sum", Number::plus
}

numeric! {
    /// The least value of a field, as `min_FIELD`.
    Min, "min", |left, right| std::cmp::min_by(left, right, Number::compare)
}

numeric! {
    /// The greatest value of a field, as `max_FIELD`.
    Max, "max", |left, right| std::cmp::max_by(left, right, Number::compare)
}
