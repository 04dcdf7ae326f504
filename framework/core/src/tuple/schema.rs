//! The names of a stream and its fields.

use super::ValueRef;
use crate::{Error, Result, names};

/// The stream that a component emits on unless it names another.
pub const DEFAULT_STREAM: &str = "default";

/// One stream of one component, and the names of its fields.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Schema {
    pub(crate) component: String,
    pub(crate) stream: String,
    pub(crate) fields: Vec<String>,
}

impl Schema {
    /// The component that emits the stream.
    pub fn component(&self) -> &str {
        &self.component
    }

    /// The stream's name.
    pub fn stream(&self) -> &str {
        &self.stream
    }

    /// The field names in order.
    pub fn fields(&self) -> &[String] {
        &self.fields
    }

    /// The index of a field, to look up once and then read by.
    ///
    /// # Errors
    /// Unrecoverable when there is no such field.
    #[inline(always)]
    pub fn index_of(&self, name: &str) -> Result<usize> {
        // Inlined with a literal name, each comparison is a length and a word or two.
        self.fields.iter().position(|field| field == name).ok_or_else(|| self.no_field(name))
    }

    #[cold]
    fn no_field(&self, name: &str) -> Error {
        let nearest = names::nearest(name, self.fields.iter().map(String::as_str));
        let Self { component, stream, .. } = self;
        Error::unrecoverable(format_args!(
            "stream `{stream}` of `{component}` has no field `{name}`; {nearest}"
        ))
    }

    #[cold]
    pub(super) fn wrong_type(&self, index: usize, value: &ValueRef<'_>, expected: &str) -> Error {
        let (field, found) = (&self.fields[index], value.type_name());
        Error::reject(format_args!("field `{field}` is {found}, not {expected}"))
    }
}

/// A field's name or its index.
pub trait Field {
    /// Finds the field in a stream.
    fn index_in(self, schema: &Schema) -> Result<usize>;
}

impl Field for &str {
    #[inline(always)]
    fn index_in(self, schema: &Schema) -> Result<usize> {
        schema.index_of(self)
    }
}

impl Field for usize {
    #[inline(always)]
    fn index_in(self, schema: &Schema) -> Result<usize> {
        if self < schema.fields.len() { Ok(self) } else { Err(schema.no_field(&self.to_string())) }
    }
}
