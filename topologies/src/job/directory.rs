//! Making DIR ready for a job, or refusing it before anything is changed.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use pampero::{LocalStorage, StateInfo, Storage, sql};

use super::record::Record;
use super::{Job, JobError};

/// A DIR that fits its job. No other run can use it until this is dropped.
pub struct Directory {
    state: PathBuf,
    record: Record,
    was_unused: bool,
    _lock: Option<File>,
}

/// What DIR holds, when it fits a job.
struct Findings {
    record: Record,
    was_unused: bool,
    /// State from a first command that was wrong.
    discarded: Option<StateInfo>,
}

impl Directory {
    /// Locks DIR, checks it and the store against the job, and records the job in it.
    ///
    /// # Errors
    ///
    /// If DIR is in use, cannot be written or was made with other settings, or the store is refused.
    pub fn prepare(job: &Job) -> Result<Self, JobError> {
        let (dir, storage) = (&job.args.out, LocalStorage::new(job.state()));
        // The state's own lock ends with the topology, and this one covers the report too.
        let lock = fs::create_dir_all(dir).and_then(|()| File::open(dir)).and_then(|folder| {
            folder.try_lock()?;
            storage.lock().map(|_| folder)
        });
        let lock = lock.map_err(|cause| match cause.kind() {
            io::ErrorKind::WouldBlock => JobError::InUse(dir.clone()),
            io::ErrorKind::AlreadyExists => JobError::at(dir)(io::ErrorKind::NotADirectory.into()),
            _ => JobError::at(dir)(cause),
        })?;
        Ok(Self { _lock: Some(lock), ..Self::prepare_unlocked(job)? })
    }

    /// The same on a cluster, whose workers share the state's lock.
    pub(crate) fn prepare_unlocked(job: &Job) -> Result<Self, JobError> {
        let (Findings { record, was_unused, discarded }, state) =
            (Self::examine(job)?, job.state());
        if let Some(lines) = job.lines() {
            fs::create_dir_all(lines).map_err(JobError::at(lines))?;
        }
        // The corrected command after a wrong first one starts afresh.
        if let Some(stored) = discarded {
            sql::discard_empty_tables(&job.setup.store, &stored).map_err(JobError::Store)?;
            fs::remove_dir_all(&state).map_err(JobError::at(&state))?;
        }
        record.write(&state)?;
        Ok(Self { state, record, was_unused, _lock: None })
    }

    /// Whether DIR and the store would be refused. It changes nothing.
    pub(crate) fn check(job: &Job) -> Result<(), JobError> {
        Self::examine(job).map(drop)
    }

    fn examine(job: &Job) -> Result<Findings, JobError> {
        let (dir, state) = (&job.args.out, job.state());
        let (record, stored) = (Record::of(job)?, StateInfo::read(&LocalStorage::new(&state))?);
        let (mut was_unused, mut is_changed) = (true, false);
        if let Some(stored) = &stored {
            let recorded = Record::read(&state)?;
            was_unused = recorded.is_unused || stored.checkpoints.is_empty();
            match recorded.difference(&record) {
                Some([recorded, given]) if !was_unused => {
                    return Err(JobError::Changed { dir: dir.clone(), recorded, given });
                }
                difference => is_changed = difference.is_some(),
            }
        } else if let Some(lines) = job.lines().filter(|it| it.starts_with(dir) && has_files(it)) {
            return Err(JobError::OrphanedLines(lines.into()));
        }
        let resumed = stored.as_ref().filter(|_| !is_changed);
        if let Some(name) = job.args.drop_state.iter().find(|name| !holds(resumed, name)) {
            return Err(JobError::UnknownState(name.clone()));
        }
        job.tables().iter().try_for_each(|table| table.check(resumed)).map_err(JobError::Store)?;
        Ok(Findings { record, was_unused, discarded: stored.filter(|_| is_changed) })
    }

    /// Notes that the run has ended without using or filtering a line. If no earlier one did either,
    /// the next run may have other settings.
    ///
    /// # Errors
    ///
    /// If DIR cannot be written.
    pub fn note_no_line_taken(&mut self) -> Result<(), JobError> {
        self.record.is_unused = self.was_unused;
        self.record.write(&self.state)
    }
}

fn has_files(folder: &Path) -> bool {
    fs::read_dir(folder).is_ok_and(|mut entries| entries.next().is_some())
}

/// Whether `name` is a `component` or a `component/state` of the latest checkpoint.
fn holds(state: Option<&StateInfo>, name: &str) -> bool {
    let latest = state.and_then(|state| state.checkpoints.last());
    latest.iter().flat_map(|it| &it.components).any(|component| match name.split_once('/') {
        Some((owner, piece)) => component.name == owner && component.states.contains(piece),
        None => component.name == name,
    })
}
