//! The sink behind a spout under test: it keeps record numbers, and can slow the spout down.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::time::Duration;

use parking_lot::Mutex;

use crate::{Blame, Prepare, Result, Sink, Task, Tuple};

/// A braked spout is paused after each few records, and after every one once it has come this far,
/// so that a busy machine still has seconds in which to interrupt it.
const CRAWL_AFTER: u64 = 3000;
const RECORDS_A_PAUSE: u64 = 32;
const PAUSE: Duration = Duration::from_millis(1);

/// The attempt, the task, its rebuilds and its commits.
type CommitId = (u64, usize, u32, u64);

/// What all of the recorder's tasks share, from run to run.
#[derive(Default)]
pub(super) struct Recording {
    commits: Mutex<BTreeMap<CommitId, Vec<u64>>>,
    /// Records written since the brake was last set, committed or not.
    written: AtomicU64,
    is_braking: AtomicBool,
}

impl Recording {
    pub(super) fn committed(&self) -> Vec<u64> {
        self.commits.lock().values().flatten().copied().collect()
    }

    pub(super) fn commits(&self) -> usize {
        self.commits.lock().len()
    }

    pub(super) fn written(&self) -> u64 {
        self.written.load(Ordering::Relaxed)
    }

    pub(super) fn brake(&self, is_braking: bool) {
        self.written.store(0, Ordering::Relaxed);
        self.is_braking.store(is_braking, Ordering::Relaxed);
    }
}

pub(super) struct Recorder {
    recording: Arc<Recording>,
    number: fn(Tuple<'_>) -> Result<u64>,
    commit: CommitId,
    records: Vec<u64>,
}

impl Recorder {
    pub(super) fn new(
        task: &Task,
        recording: Arc<Recording>,
        number: fn(Tuple<'_>) -> Result<u64>,
    ) -> Self {
        let commit = (task.attempt(), task.index(), task.rebuilds(), 0);
        Self { recording, number, commit, records: Vec::new() }
    }
}

impl Sink for Recorder {
    type Pending = (CommitId, Vec<u64>);

    fn write(&mut self, input: Tuple<'_>) -> Result {
        let record = (self.number)(input).or_unrecoverable();
        self.records.push(record.map_err(|it| it.context(format_args!("{input:?} is no record")))?);
        let written = self.recording.written.fetch_add(1, Ordering::Relaxed);
        if self.recording.is_braking.load(Ordering::Relaxed)
            && (written.is_multiple_of(RECORDS_A_PAUSE) || written > CRAWL_AFTER)
        {
            std::thread::sleep(PAUSE);
        }
        Ok(())
    }

    fn prepare(&mut self, _: Prepare) -> Result<Option<Self::Pending>> {
        self.commit.3 += 1;
        Ok((!self.records.is_empty()).then(|| (self.commit, std::mem::take(&mut self.records))))
    }

    fn commit(&mut self, (id, records): Self::Pending) -> Result {
        self.recording.commits.lock().insert(id, records);
        Ok(())
    }
}
