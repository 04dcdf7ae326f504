//! Folding tuples into a small summary, for windows and combiners.

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::{Result, Tuple, Value, names};

/// Sums tuples up one at a time, so that they need not be kept.
///
/// A Rust tuple of up to six aggregates is one too: `(Count, Sum::of("price"))`.
///
/// # Examples
/// ```
/// use pampero_core::prelude::*;
/// use pampero_core::window::Aggregate;
///
/// struct MeanPrice;
///
/// impl Aggregate for MeanPrice {
///     type Partial = (f64, u32);
///
///     fn emits(&self) -> Vec<String> {
///         vec!["mean".into()]
///     }
///
///     fn lift(&self, input: Tuple<'_>) -> Result<(f64, u32)> {
///         Ok((input.get("price")?, 1))
///     }
///
///     fn merge(&self, (sum, count): &mut (f64, u32), other: &(f64, u32)) {
///         *sum += other.0;
///         *count += other.1;
///     }
///
///     fn output(&self, &(sum, count): &(f64, u32), row: &mut Vec<Value>) {
///         row.push(Value::Float(sum / f64::from(count)));
///     }
/// }
/// ```
pub trait Aggregate: Send + Sync + 'static {
    /// The summary of one or more tuples.
    type Partial: Clone + Serialize + DeserializeOwned;

    /// The names of the values that [`output`](Self::output) gives.
    fn emits(&self) -> Vec<String>;

    /// The input fields that it reads, so that a wrong name is found when the topology is built.
    fn reads(&self) -> Vec<String> {
        Vec::new()
    }

    /// The summary of one tuple.
    ///
    /// # Errors
    /// A rejected tuple is a dead letter, and changes no result.
    fn lift(&self, input: Tuple<'_>) -> Result<Self::Partial>;

    /// Adds one summary to another. The result must not depend on the order or grouping of merges.
    fn merge(&self, into: &mut Self::Partial, other: &Self::Partial);

    /// Pushes the result's values.
    fn output(&self, partial: &Self::Partial, row: &mut Vec<Value>);

    /// Gives the output fields other names.
    fn named(self, fields: impl IntoIterator<Item = impl Into<String>>) -> Named<Self>
    where
        Self: Sized,
    {
        Named(self, names::owned(fields))
    }
}

/// The number of tuples, as `count`.
#[derive(Clone, Copy, Debug)]
pub struct Count;

impl Aggregate for Count {
    type Partial = i64;

    fn emits(&self) -> Vec<String> {
        vec!["count".into()]
    }

    #[inline]
    fn lift(&self, _: Tuple<'_>) -> Result<i64> {
        Ok(1)
    }

    #[inline]
    fn merge(&self, into: &mut i64, other: &i64) {
        *into += other;
    }

    fn output(&self, &count: &i64, row: &mut Vec<Value>) {
        row.push(Value::Int(count));
    }
}

/// An aggregate under other names, from [`Aggregate::named`].
#[derive(Clone, Debug)]
pub struct Named<A>(A, Vec<String>);

impl<A: Aggregate> Aggregate for Named<A> {
    type Partial = A::Partial;

    fn emits(&self) -> Vec<String> {
        self.1.clone()
    }

    fn reads(&self) -> Vec<String> {
        self.0.reads()
    }

    #[inline]
    fn lift(&self, input: Tuple<'_>) -> Result<A::Partial> {
        self.0.lift(input)
    }

    #[inline]
    fn merge(&self, into: &mut A::Partial, other: &A::Partial) {
        self.0.merge(into, other);
    }

    fn output(&self, partial: &A::Partial, row: &mut Vec<Value>) {
        self.0.output(partial, row);
    }
}

macro_rules! side_by_side {
    ($($part:ident $at:tt)*) => {
        impl<$($part: Aggregate),*> Aggregate for ($($part,)*) {
            type Partial = ($($part::Partial,)*);

            fn emits(&self) -> Vec<String> {
                [$(self.$at.emits()),*].concat()
            }

            fn reads(&self) -> Vec<String> {
                [$(self.$at.reads()),*].concat()
            }

            #[inline]
            fn lift(&self, input: Tuple<'_>) -> Result<Self::Partial> {
                Ok(($(self.$at.lift(input)?,)*))
            }

            #[inline]
            fn merge(&self, into: &mut Self::Partial, other: &Self::Partial) {
                $(self.$at.merge(&mut into.$at, &other.$at);)*
            }

            fn output(&self, partial: &Self::Partial, row: &mut Vec<Value>) {
                $(self.$at.output(&partial.$at, row);)*
            }
        }
    };
}

side_by_side!(A 0 B 1);
side_by_side!(A 0 B 1 C 2);
side_by_side!(A 0 B 1 C 2 D 3);
side_by_side!(A 0 B 1 C 2 D 3 E 4);
side_by_side!(A 0 B 1 C 2 D 3 E 4 F 5);
