//! How far a run has come, for a progress bar.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

/// How much of its input a [`FileSpout`](crate::FileSpout) has read. Its clones share the counts.
///
/// Bytes are counted as they are stored, so compressed ones for gzip. What earlier runs have read is
/// left out, and both counts start again after a roll-back.
#[derive(Clone, Debug, Default)]
pub struct Progress(Arc<Counts>);

#[derive(Debug, Default)]
struct Counts {
    read: AtomicU64,
    total: AtomicU64,
}

impl Progress {
    /// The bytes read so far.
    pub fn bytes_read(&self) -> u64 {
        self.0.read.load(Relaxed)
    }

    /// The bytes that are known to be there, and never fewer than have been read.
    /// With a pipe or a growing file it grows too.
    pub fn bytes_total(&self) -> u64 {
        self.0.total.load(Relaxed).max(self.bytes_read())
    }

    pub(super) fn reset(&self) {
        self.0.read.store(0, Relaxed);
        self.0.total.store(0, Relaxed);
    }

    pub(super) fn add_read(&self, bytes: u64) {
        self.0.read.fetch_add(bytes, Relaxed);
    }

    pub(super) fn add_total(&self, bytes: u64) {
        self.0.total.fetch_add(bytes, Relaxed);
    }
}
