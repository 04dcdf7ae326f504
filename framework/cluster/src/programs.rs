//! Users' executables, stored and sent by the hash of their contents.

use std::fmt::{self, Write as _};
use std::io::Read;
use std::sync::Arc;

use pampero_core::Storage;
use ring::digest::{self, SHA256};
use serde::{Deserialize, Serialize};

use crate::error::{Error, Result};
use crate::name::unique_name;
use crate::rpc::Connection;
use crate::runtime::blocking;

pub(crate) const MAX_PROGRAM_BYTES: u64 = 1 << 30;
pub(crate) const PIECE_BYTES: usize = 256 << 10;
pub(crate) const FOLDER: &str = "programs";

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct ProgramId {
    sha256: String,
    bytes: u64,
}

impl ProgramId {
    pub(crate) fn of(contents: &[u8]) -> Self {
        Self { sha256: hex(digest::digest(&SHA256, contents)), bytes: contents.len() as u64 }
    }

    /// Its place in a [`Programs`]' storage.
    pub(crate) fn path(&self) -> String {
        format!("{FOLDER}/{}", self.sha256)
    }

    fn pieces(&self) -> impl Iterator<Item = usize> + use<> {
        let bytes = self.bytes.min(MAX_PROGRAM_BYTES) as usize;
        (0..bytes).step_by(PIECE_BYTES).map(move |start| PIECE_BYTES.min(bytes - start))
    }
}

impl fmt::Display for ProgramId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.sha256)
    }
}

fn hex(digest: digest::Digest) -> String {
    digest.as_ref().iter().fold(String::new(), |mut text, byte| {
        _ = write!(text, "{byte:02x}");
        text
    })
}

/// The programs that a daemon holds. Only a piece of one is ever in memory.
pub(crate) struct Programs {
    storage: Arc<dyn Storage>,
    is_cache: bool,
}

impl Programs {
    /// The originals, which must survive a power cut.
    pub(crate) fn originals(storage: Arc<dyn Storage>) -> Self {
        Self { storage, is_cache: false }
    }

    /// Copies that can be fetched again. They are not synced, which would hold up each submit, so any
    /// that a power cut has damaged is removed now.
    pub(crate) fn cache(storage: Arc<dyn Storage>) -> Result<Self> {
        let mut piece = vec![0; PIECE_BYTES];
        for entry in storage.list(FOLDER)? {
            let path = format!("{FOLDER}/{}", entry.name);
            let (mut file, mut hash) = (storage.open(&path, 0)?, digest::Context::new(&SHA256));
            while let length @ 1.. = file.read(&mut piece)? {
                hash.update(&piece[..length]);
            }
            if hex(hash.finish()) != entry.name {
                storage.remove(&path)?;
            }
        }
        Ok(Self { storage, is_cache: true })
    }

    pub(crate) fn has(&self, id: &ProgramId) -> Result<bool> {
        Ok(self.storage.length(&id.path())? == Some(id.bytes))
    }

    /// Stores a program that follows on a connection, if it has the hash that it should.
    pub(crate) async fn receive(&self, id: &ProgramId, from: &mut Connection) -> Result<()> {
        let partial = format!("{FOLDER}/partial-{}", unique_name());
        let received = self.receive_as(partial.clone(), id, from).await;
        self.storage.remove(&partial)?;
        received
    }

    async fn receive_as(
        &self,
        partial: String,
        id: &ProgramId,
        from: &mut Connection,
    ) -> Result<()> {
        let (mut file, mut hash) = (self.storage.create(&partial)?, digest::Context::new(&SHA256));
        for length in id.pieces() {
            let piece = from.read(length).await?;
            hash.update(&piece);
            file = blocking(move || Ok(file.write_all(&piece).map(|()| file)?)).await?;
        }
        if hex(hash.finish()) != id.sha256 {
            return Err(Error::failed(format_args!("the program {id} does not match its hash")));
        }
        let (storage, path) = (Arc::clone(&self.storage), id.path());
        let is_cache = self.is_cache;
        blocking(move || {
            if !is_cache {
                file.sync()?;
            }
            Ok(storage.replace(&partial, &path)?)
        })
        .await
    }

    /// Answers that the program follows, and sends it.
    pub(crate) async fn send(&self, id: &ProgramId, to: &mut Connection) -> Result<()> {
        let mut file = self.storage.open(&id.path(), 0)?;
        to.send(&Ok::<(), Error>(())).await?;
        for length in id.pieces() {
            let mut piece = vec![0; length];
            let read = move || Ok(file.read_exact(&mut piece).map(|()| (file, piece))?);
            (file, piece) = blocking(read).await?;
            to.write(&piece).await?;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_cache_keeps_only_the_programs_that_match_their_hashes() {
        let storage = Arc::new(pampero_core::MemoryStorage::default());
        let (whole, damaged) = (ProgramId::of(b"whole"), ProgramId::of(b"other"));
        for id in [&whole, &damaged] {
            storage.create(&id.path()).unwrap().write_all(b"whole").unwrap();
        }
        let cache = Programs::cache(storage).unwrap();
        assert!(cache.has(&whole).unwrap() && !cache.has(&damaged).unwrap());
    }
}
