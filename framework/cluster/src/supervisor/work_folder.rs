//! A worker's folder: how a supervisor knows of a worker that it did not start, and restarts it without nimbus.

use std::fs::{self, File, TryLockError};
use std::io;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use crate::error::{Context, Error, Result};
use crate::launch::{LOCK, PULSE, Pulse};
use crate::records::WorkerId;

const WORKERS: &str = "workers";
const ARGUMENTS: &str = "arguments";

#[derive(Clone)]
pub(super) struct WorkFolder(pub(super) PathBuf);

impl WorkFolder {
    pub(super) fn of(root: &Path, id: &WorkerId) -> Self {
        let WorkerId { topology, deployment, index, generation } = id;
        Self(root.join(WORKERS).join(format!("{topology}+{index}+{generation}+{deployment}")))
    }

    pub(super) fn all(root: &Path) -> Result<Vec<(WorkerId, Self)>> {
        let parse = |name: &str| {
            let [topology, index, generation, deployment] = Vec::from_iter(name.split('+'))[..]
            else {
                return None;
            };
            let (index, generation) = (index.parse().ok()?, generation.parse().ok()?);
            Some(WorkerId {
                topology: topology.into(),
                deployment: deployment.into(),
                index,
                generation,
            })
        };
        let entries = pampero_core::Storage::list(&pampero_core::LocalStorage::new(root), WORKERS)?;
        let ids = entries.iter().filter_map(|entry| parse(&entry.name));
        Ok(ids.map(|id| (id.clone(), Self::of(root, &id))).collect())
    }

    /// The process that works here. The lock says that it lives, so its id cannot be a stale one.
    pub(super) fn occupant(&self) -> Result<Option<u32>> {
        let lock = self.open_lock()?;
        match lock.try_lock() {
            Ok(()) => {
                lock.set_len(0)?;
                _ = fs::remove_file(self.0.join(PULSE));
                Ok(lock.unlock().map(|()| None)?)
            }
            Err(TryLockError::WouldBlock) => {
                let pid = io::read_to_string(lock)?.parse();
                pid.map(Some).map_err(|_| Error::unavailable("a worker is starting in its folder"))
            }
            Err(TryLockError::Error(error)) => Err(error).context(self.0.display()),
        }
    }

    /// Blocks until the process that works here has ended.
    pub(super) fn wait_until_vacant(&self) -> Result<()> {
        let lock = self.open_lock()?;
        Ok(lock.lock().and_then(|()| lock.unlock())?)
    }

    fn open_lock(&self) -> Result<File> {
        let mut options = File::options();
        options.read(true).append(true).create(true);
        fs::create_dir_all(&self.0)
            .and_then(|()| options.open(self.0.join(LOCK)))
            .context(self.0.display())
    }

    pub(super) fn last_beat(&self) -> Option<SystemTime> {
        fs::metadata(self.0.join(PULSE)).and_then(|file| file.modified()).ok()
    }

    pub(super) fn pulse(&self) -> Result<Pulse> {
        Ok(serde_json::from_slice(&fs::read(self.0.join(PULSE))?)?)
    }

    pub(super) fn arguments(&self) -> Option<Vec<String>> {
        serde_json::from_slice(&fs::read(self.0.join(ARGUMENTS)).ok()?).ok()
    }

    pub(super) fn keep_arguments(&self, arguments: &[String]) -> Result<()> {
        fs::write(self.0.join(ARGUMENTS), serde_json::to_vec(arguments)?).context(self.0.display())
    }
}
