//! The one place where serde types become bytes, with limits on size and depth.
//!
//! The engine's own messages are flat and versioned, so they use bincode. Users' types change between
//! runs, so they use MessagePack with field names: a changed type is then an error, not a misread.

use serde::Serialize;
use serde::de::{DeserializeOwned, IgnoredAny};

/// The most bytes in one encoded message or value.
pub(crate) const MAX_BYTES: usize = 256 << 20;

/// The deepest nesting in one of the users' values.
pub(crate) const MAX_DEPTH: usize = 128;

// bincode counts decoded bytes, and one encoded byte can become sixteen.
const MAX_DECODED_BYTES: usize = MAX_BYTES.saturating_mul(16);

/// Why a value could not be encoded or decoded.
#[derive(Debug, thiserror::Error)]
pub enum CodecError {
    /// The encoded value is over 256 MiB.
    #[error("a value of {0} bytes is over the limit of {MAX_BYTES}")]
    TooLarge(usize),
    /// The bytes do not match the type, or the type cannot be encoded.
    #[error("{0}")]
    Mismatch(String),
}

fn mismatch(error: impl ToString) -> CodecError {
    CodecError::Mismatch(error.to_string())
}

fn check_size(bytes: usize) -> Result<(), CodecError> {
    if bytes > MAX_BYTES { Err(CodecError::TooLarge(bytes)) } else { Ok(()) }
}

/// Encodes one of the engine's own types, which must not be recursive.
pub(crate) fn encode_message(message: &impl Serialize) -> Result<Vec<u8>, CodecError> {
    let bytes =
        bincode::serde::encode_to_vec(message, bincode::config::standard()).map_err(mismatch)?;
    check_size(bytes.len())?;
    Ok(bytes)
}

/// Decodes what [`encode_message`] wrote.
pub(crate) fn decode_message<T: DeserializeOwned>(bytes: &[u8]) -> Result<T, CodecError> {
    check_size(bytes.len())?;
    let config = bincode::config::standard().with_limit::<MAX_DECODED_BYTES>();
    let (message, used) = bincode::serde::decode_from_slice(bytes, config).map_err(mismatch)?;
    if used < bytes.len() { Err(mismatch("bytes follow the message")) } else { Ok(message) }
}

/// Appends a user's value to `out`, refusing one that could not be read back.
#[inline]
pub(crate) fn append_value(value: &impl Serialize, out: &mut Vec<u8>) -> Result<(), CodecError> {
    let start = out.len();
    rmp_serde::encode::write_named(out, value).map_err(mismatch)?;
    let written = &out[start..];
    // Each level of nesting takes a byte, so a short value cannot be too deep.
    if written.len() >= MAX_DEPTH {
        check_size(written.len())?;
        decode_value::<IgnoredAny>(written)?;
    }
    Ok(())
}

pub(crate) fn encode_value(value: &impl Serialize) -> Result<Vec<u8>, CodecError> {
    let mut bytes = Vec::new();
    append_value(value, &mut bytes)?;
    Ok(bytes)
}

#[inline]
pub(crate) fn decode_value<T: DeserializeOwned>(bytes: &[u8]) -> Result<T, CodecError> {
    let mut decoder = rmp_serde::Deserializer::from_read_ref(bytes);
    decoder.set_max_depth(MAX_DEPTH);
    T::deserialize(&mut decoder).map_err(mismatch)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Value;

    #[test]
    fn a_value_too_deep_to_read_back_is_not_written() {
        let nested = |depth| (0..depth).fold(Value::Null, |inner, _| Value::List(vec![inner]));
        assert!(encode_value(&nested(100)).is_ok());
        assert!(encode_value(&nested(200)).unwrap_err().to_string().contains("depth"));
    }

    #[test]
    fn a_changed_type_is_an_error_and_not_a_misread() {
        assert!(decode_value::<u64>(&encode_value(&-5_i64).unwrap()).is_err());
        assert_eq!(decode_value::<u64>(&encode_value(&5_i64).unwrap()).unwrap(), 5);
    }

    #[test]
    fn a_huge_length_and_trailing_bytes_are_refused() {
        assert!(decode_message::<String>(&[253, 255, 255, 255, 255, 255, 255, 255, 127]).is_err());
        assert!(decode_message::<u8>(&[1, 2]).is_err());
    }
}
