//! Frames as bytes: the lengths of the head and the body, each in 32 little-endian bits, then both.
//! A frame with an empty head is a keep-alive.

use std::io::{self, IoSlice};
use std::time::Duration;

use pampero_core::distributed::{BadFrame, MAX_BODY_BYTES, MAX_HEAD_BYTES};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, BufReader};
use tokio::time::timeout;

/// The most that is allocated on a length's word alone. Past it, a buffer at most doubles what has come.
pub(super) const TRUSTED_BYTES: usize = 1 << 20;

/// Enough to take many small frames in one read, and so little that a batch mostly bypasses it.
const READ_AHEAD_BYTES: usize = 2048;

/// Why a connection ended.
#[derive(Debug, thiserror::Error)]
pub(super) enum Loss {
    #[error("it closed the connection")]
    Closed,
    #[error("it sent nothing for {0:?}")]
    Silent(Duration),
    #[error("it read nothing for {0:?}")]
    Deaf(Duration),
    #[error("it announced {length} bytes in a frame's {part}, and the limit is {limit}")]
    Oversized { part: &'static str, length: usize, limit: usize },
    #[error(transparent)]
    Malformed(#[from] BadFrame),
    #[error(transparent)]
    Io(io::Error),
}

impl From<io::Error> for Loss {
    fn from(error: io::Error) -> Self {
        if error.kind() == io::ErrorKind::UnexpectedEof { Self::Closed } else { Self::Io(error) }
    }
}

pub(super) struct FrameReader<R> {
    source: BufReader<R>,
    silence_limit: Duration,
}

impl<R: AsyncRead + Unpin> FrameReader<R> {
    pub(super) fn new(source: R, silence_limit: Duration) -> Self {
        Self { source: BufReader::with_capacity(READ_AHEAD_BYTES, source), silence_limit }
    }

    /// Reads the next frame's head into `head`, and returns its body.
    pub(super) async fn read(&mut self, head: &mut Vec<u8>) -> Result<Vec<u8>, Loss> {
        loop {
            let head_length = self.length("head", MAX_HEAD_BYTES).await?;
            let body_length = self.length("body", MAX_BODY_BYTES).await?;
            head.clear();
            head.shrink_to(TRUSTED_BYTES);
            self.fill(head, head_length).await?;
            let mut body = Vec::new();
            self.fill(&mut body, body_length).await?;
            if !head.is_empty() {
                return Ok(body);
            }
        }
    }

    async fn length(&mut self, part: &'static str, limit: usize) -> Result<usize, Loss> {
        let length = heard(self.silence_limit, self.source.read_u32_le()).await? as usize;
        if length > limit { Err(Loss::Oversized { part, length, limit }) } else { Ok(length) }
    }

    async fn fill(&mut self, buffer: &mut Vec<u8>, length: usize) -> Result<(), Loss> {
        while let missing @ 1.. = length - buffer.len() {
            if buffer.len() == buffer.capacity() {
                buffer.reserve_exact(missing.min(buffer.len().max(TRUSTED_BYTES)));
            }
            let mut rest = (&mut self.source).take(missing as u64);
            if heard(self.silence_limit, rest.read_buf(buffer)).await? == 0 {
                return Err(Loss::Closed);
            }
        }
        Ok(())
    }
}

async fn heard<T>(limit: Duration, read: impl Future<Output = io::Result<T>>) -> Result<T, Loss> {
    Ok(timeout(limit, read).await.map_err(|_| Loss::Silent(limit))??)
}

pub(super) struct FrameWriter<W> {
    sink: W,
    silence_limit: Duration,
}

impl<W: AsyncWrite + Unpin> FrameWriter<W> {
    pub(super) fn new(sink: W, silence_limit: Duration) -> Self {
        Self { sink, silence_limit }
    }

    /// Writes heads and bodies from where they lie, in as few system calls as the socket allows.
    pub(super) async fn write(&mut self, frames: &[[&[u8]; 2]]) -> Result<(), Loss> {
        let lengths: Vec<_> =
            frames.iter().map(|parts| parts.map(|it| (it.len() as u32).to_le_bytes())).collect();
        let mut slices: Vec<_> = (frames.iter().zip(&lengths))
            .flat_map(|(&[head, body], lengths)| [lengths.as_flattened(), head, body])
            .filter(|bytes| !bytes.is_empty())
            .map(IoSlice::new)
            .collect();
        let mut unwritten = &mut slices[..];
        let (limit, deaf) = (self.silence_limit, |_| Loss::Deaf(self.silence_limit));
        while !unwritten.is_empty() {
            match timeout(limit, self.sink.write_vectored(unwritten)).await.map_err(deaf)?? {
                0 => return Err(Loss::Closed),
                written => IoSlice::advance_slices(&mut unwritten, written),
            }
        }
        Ok(timeout(limit, self.sink.flush()).await.map_err(deaf)??)
    }

    pub(super) async fn keep_alive(&mut self) -> Result<(), Loss> {
        self.write(&[[&[], &[]]]).await
    }
}
