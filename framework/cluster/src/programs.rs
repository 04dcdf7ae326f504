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
#[derive(Clone)]
pub(crate) struct Programs(pub(crate) Arc<dyn Storage>);

impl Programs {
    pub(crate) fn has(&self, id: &ProgramId) -> Result<bool> {
        Ok(self.0.length(&id.path())? == Some(id.bytes))
    }

    /// Stores a program that follows on a connection, if it has the hash that it should.
    pub(crate) async fn receive(&self, id: &ProgramId, from: &mut Connection) -> Result<()> {
        let partial = format!("{FOLDER}/partial-{}", unique_name());
        let received = self.receive_as(partial.clone(), id, from).await;
        self.0.remove(&partial)?;
        received
    }

    async fn receive_as(
        &self,
        partial: String,
        id: &ProgramId,
        from: &mut Connection,
    ) -> Result<()> {
        let (mut file, mut hash) = (self.0.create(&partial)?, digest::Context::new(&SHA256));
        for length in id.pieces() {
            let piece = from.read(length).await?;
            hash.update(&piece);
            file = blocking(move || Ok(file.write_all(&piece).map(|()| file)?)).await?;
        }
        if hex(hash.finish()) != id.sha256 {
            return Err(Error::failed(format_args!("the program {id} does not match its hash")));
        }
        let (storage, path) = (Arc::clone(&self.0), id.path());
        blocking(move || Ok(file.sync().and_then(|()| storage.replace(&partial, &path))?)).await
    }

    /// Answers that the program follows, and sends it.
    pub(crate) async fn send(&self, id: &ProgramId, to: &mut Connection) -> Result<()> {
        let mut file = self.0.open(&id.path(), 0)?;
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
