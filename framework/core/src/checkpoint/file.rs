//! The frame around all stored state: a format version in front, and checksums.

use std::io::{self, Read};

use serde::Serialize;
use serde::de::DeserializeOwned;
use xxhash_rust::xxh3::xxh3_64;

use super::manifest::Part;
use crate::{Storage, codec};

const MAGIC: [u8; 7] = *b"pampero";
const FORMAT_VERSION: u8 = 1;

/// What every file begins with.
pub(super) const HEADER: [u8; 8] = {
    let [a, b, c, d, e, f, g] = MAGIC;
    [a, b, c, d, e, f, g, FORMAT_VERSION]
};

/// Why a topology's stored state cannot be used.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum StateError {
    /// Another run holds the lock.
    #[error("{0} is in use by another run")]
    InUse(String),
    /// A file is cut short, altered or missing.
    #[error("{file} is damaged: {problem}")]
    Damaged {
        /// The file's full name.
        file: String,
        /// What is wrong with it.
        problem: String,
    },
    /// A later release wrote the file.
    #[error(
        "{file} has format version {version}, and this Pampero reads only {FORMAT_VERSION}; use a newer one"
    )]
    Newer {
        /// The file's full name.
        file: String,
        /// The version that it has.
        version: u8,
    },
    /// The state is whole, but does not fit this topology.
    #[error("{file} does not fit this topology: {problem}")]
    Incompatible {
        /// The file's full name.
        file: String,
        /// What differs, and what to do about it.
        problem: String,
    },
    /// The checkpoint could not have been read back, so it was not written.
    #[error("the checkpoint cannot be stored: {0}")]
    Unstorable(#[from] codec::CodecError),
    /// The cluster's [`Arbiter`](crate::distributed::Arbiter) refused.
    #[error("another worker has taken over: {0}")]
    Superseded(io::Error),
    /// The storage failed, as when a disk is full.
    #[error(transparent)]
    Storage(#[from] io::Error),
}

pub(super) fn damaged(storage: &dyn Storage, name: &str, problem: impl ToString) -> StateError {
    StateError::Damaged { file: storage.locate(name), problem: problem.to_string() }
}

/// Writes a new file and makes it durable.
pub(super) fn write(storage: &dyn Storage, name: &str, pieces: &[&[u8]]) -> io::Result<()> {
    let mut file = storage.create(name)?;
    pieces.iter().try_for_each(|piece| file.write_all(piece))?;
    file.sync()
}

/// A value between the header and a checksum.
pub(super) fn seal(value: &impl Serialize) -> Result<Vec<u8>, StateError> {
    let mut bytes = [&HEADER[..], &codec::encode_message(value)?].concat();
    bytes.extend(xxh3_64(&bytes).to_le_bytes());
    Ok(bytes)
}

pub(super) fn unseal<T: DeserializeOwned>(bytes: &[u8], file: String) -> Result<T, StateError> {
    let framed = bytes.split_last_chunk().and_then(|(checked, checksum)| {
        let (&version, payload) = checked.strip_prefix(&MAGIC)?.split_first()?;
        Some((version, payload, xxh3_64(checked) == u64::from_le_bytes(*checksum)))
    });
    let value = match framed {
        None => Err("it is cut short, or is not Pampero's".to_owned()),
        Some((version, ..)) if version > FORMAT_VERSION => {
            return Err(StateError::Newer { file, version });
        }
        Some((_, _, false)) => Err("its checksum is wrong".to_owned()),
        Some((_, payload, true)) => {
            codec::decode_message(payload).map_err(|error| error.to_string())
        }
    };
    value.map_err(|problem| StateError::Damaged { file, problem })
}

/// Reads a file that holds one sealed value.
pub(super) fn read<T: DeserializeOwned>(
    storage: &dyn Storage,
    name: &str,
) -> Result<T, StateError> {
    let mut bytes = Vec::new();
    read_into(storage, name, 0, 2 * codec::MAX_BYTES as u64, &mut bytes)?;
    unseal(&bytes, storage.locate(name))
}

/// Reads one part of a file of keyed state into `bytes`.
pub(crate) fn read_part(
    storage: &dyn Storage,
    part: &Part,
    bytes: &mut Vec<u8>,
) -> Result<(), StateError> {
    read_into(storage, &part.file, part.offset, part.length, bytes)?;
    if xxh3_64(bytes) == part.checksum {
        Ok(())
    } else {
        Err(damaged(storage, &part.file, "it is cut short, or a checksum is wrong"))
    }
}

fn read_into(
    storage: &dyn Storage,
    name: &str,
    offset: u64,
    limit: u64,
    bytes: &mut Vec<u8>,
) -> Result<(), StateError> {
    bytes.clear();
    match storage.open(name, offset).and_then(|file| file.take(limit).read_to_end(bytes)) {
        Ok(_) => Ok(()),
        Err(error) if error.kind() == io::ErrorKind::NotFound => {
            Err(damaged(storage, name, "it is missing"))
        }
        Err(error) => Err(error.into()),
    }
}
