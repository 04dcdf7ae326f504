//! What a supervisor does for nimbus, and what it fetches from there.

use std::fs::{self, File};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use pampero_core::distributed::{copy_state, purge_state};
use pampero_core::{LocalStorage, StateError, StateInfo, Storage};

use super::Supervisor;
use super::work_folder::WorkFolder;
use crate::error::{Context, Error, Result};
use crate::launch::{Inspection, Launch, Order};
use crate::programs::ProgramId;
use crate::request::{Errand, Request, Trial};
use crate::rpc::{self, Connection, in_time, reply};
use crate::runtime::blocking;

const NIMBUS_PATIENCE: Duration = Duration::from_secs(10);

impl Supervisor {
    /// A path may be on a network file system that hangs, so none is touched on the event loop.
    pub(super) async fn run_errand(&self, errand: Errand) -> Result<serde_json::Value> {
        match errand {
            Errand::Look(paths) => blocking(move || reply(paths.view())).await,
            Errand::Mark(paths, name) => blocking(move || reply(paths.mark(&name)?)).await,
            Errand::FindMarks(paths, name) => {
                blocking(move || reply(paths.finds_marks(&name))).await
            }
            Errand::RemoveMarks(paths, name) => {
                blocking(move || {
                    paths.remove_marks(&name);
                    reply(())
                })
                .await
            }
            Errand::CheckUnused { state } => blocking(move || reply(check_unused(&state)?)).await,
            Errand::CopyState { from, to } => blocking(move || reply(copy(&from, &to)?)).await,
            Errand::Purge { state, force } => blocking(move || reply(purge(&state, force)?)).await,
            Errand::Inspect(trial) => reply(self.inspect(trial).await?),
            Errand::Pulse(id) => reply(WorkFolder::of(self.folder(), &id).pulse()?),
        }
    }

    async fn inspect(&self, trial: Trial) -> Result<Inspection> {
        let Trial { program, arguments, working_dir, parallelism, check } = trial;
        let launch = Launch { arguments, parallelism, order: Order::Inspect(Some(check)) };
        launch.inspect(&self.fetch_program(&program).await?, &self.working_dir(&working_dir)).await
    }

    /// The path of a program here, once it has been fetched and checked against its hash.
    pub(super) async fn fetch_program(&self, id: &ProgramId) -> Result<PathBuf> {
        if !self.programs.has(id)? {
            let _turn = self.fetching.lock().await;
            if !self.programs.has(id)? {
                let ((), mut rest) = self.ask_nimbus(&Request::Program(id.clone())).await?;
                self.programs.receive(id, &mut rest).await?;
            }
        }
        let path = self.folder().join(id.path());
        fs::set_permissions(&path, fs::Permissions::from_mode(0o700))?;
        // The time of its last use, which keeps it from being cleaned up.
        File::open(&path)?.set_modified(SystemTime::now())?;
        Ok(path)
    }

    pub(super) async fn fetch_arguments(&self, deployment: &str) -> Result<Vec<String>> {
        Ok(self.ask_nimbus(&Request::Arguments { deployment: deployment.to_owned() }).await?.0)
    }

    async fn ask_nimbus<T: serde::de::DeserializeOwned>(
        &self,
        request: &Request,
    ) -> Result<(T, Connection)> {
        let leader = self.leader.borrow().clone();
        let asked = in_time(NIMBUS_PATIENCE, async {
            let leader = leader.ok_or_else(|| Error::unavailable("none leads"))?;
            let mut connection =
                Connection::open(&leader.address, rpc::NIMBUS, &self.credentials).await?;
            connection.send(request).await?;
            Ok((connection.answer().await?, connection))
        });
        asked.await.context("cannot fetch the program from nimbus")
    }
}

/// Taking the lock would make the folder, so one that is missing is left alone.
fn check_unused(state: &Path) -> Result<()> {
    match state.exists().then(|| LocalStorage::new(state).lock()) {
        Some(Err(error)) if error.kind() == std::io::ErrorKind::WouldBlock => {
            Err(StateError::InUse(state.display().to_string()).into())
        }
        locked => Ok(locked.transpose().map(drop)?),
    }
}

/// A program may keep JSON files beside its checkpoints that say what they mean. Those are copied too.
fn copy(from: &Path, to: &Path) -> Result<u64> {
    let source = LocalStorage::new(from);
    let checkpoint = copy_state(&source, &LocalStorage::new(to))?;
    for entry in source.list("")?.iter().filter(|entry| entry.name.ends_with(".json")) {
        let copy = to.join(&entry.name);
        fs::copy(from.join(&entry.name), &copy)
            .and_then(|_| File::open(&copy)?.sync_all())
            .context(copy.display())?;
    }
    Ok(checkpoint)
}

fn purge(state: &Path, force: bool) -> Result<()> {
    if !state.exists() {
        return Ok(());
    }
    let storage = LocalStorage::new(state);
    if !force {
        check_unused(state)?;
        check_committed(&storage)?;
    }
    Ok(purge_state(&storage)?)
}

/// Only a run from this state can finish its pending commits. A savepoint leaves them to it.
fn check_committed(storage: &LocalStorage) -> Result<()> {
    let latest = match StateInfo::read(storage) {
        // Nothing can resume from it.
        Err(StateError::Damaged { .. }) => None,
        read => read?.and_then(|mut state| state.checkpoints.pop()),
    };
    match latest.iter().flat_map(|it| &it.components).find(|it| it.pending_commits > 0) {
        Some(sink) => Err(Error::conflict(format_args!(
            "the last checkpoint covers output that `{}` may not have committed; submit the \
             topology again and let it stop at a checkpoint first, or lose that output with --force",
            sink.name
        ))),
        None => Ok(()),
    }
}

#[cfg(test)]
mod tests {
    use pampero_core::prelude::*;
    use pampero_core::{Error, Prepare, Result};

    use super::{LocalStorage, StateInfo, purge};

    struct NeverCommits;

    impl Sink for NeverCommits {
        type Pending = u8;

        fn write(&mut self, _: Tuple<'_>) -> Result {
            Ok(())
        }

        fn prepare(&mut self, _: Prepare) -> Result<Option<u8>> {
            Ok(Some(0))
        }

        fn commit(&mut self, _: u8) -> Result {
            Err(Error::unrecoverable("broken"))
        }
    }

    #[test]
    fn state_with_pending_commits_is_purged_only_by_force_or_when_damaged() {
        for is_damaged in [false, true] {
            let folder = tempfile::tempdir().unwrap();
            let state = folder.path();
            let mut topology = Topology::builder("stuck");
            topology.spout("numbers", pampero_core::IterSpout::new(["n"], 0..1));
            topology.sink("out", |_| NeverCommits).shuffle("numbers");
            LocalCluster::new().state_dir(state).run(&topology.build().unwrap()).unwrap_err();

            let refusal = purge(state, false).unwrap_err().to_string();
            assert!(refusal.contains("`out`") && refusal.contains("--force"), "{refusal}");
            if is_damaged {
                std::fs::write(state.join("current"), "torn").unwrap();
            }
            purge(state, !is_damaged).unwrap();
            assert_eq!(StateInfo::read(&LocalStorage::new(state)).unwrap(), None);
        }
    }
}
