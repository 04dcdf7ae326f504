//! Nimbus's storage: programs, and the arguments that may hold passwords and so stay out of ZooKeeper.

use std::collections::BTreeSet;
use std::path::Path;
use std::sync::Arc;

use pampero_core::{LocalStorage, Storage};

use super::world::World;
use crate::error::Result;
use crate::folder::{identity_of, make_private_folder};
use crate::programs::{ProgramId, Programs};
use crate::rpc::Connection;
use crate::runtime::blocking;

const ARGUMENTS: &str = "arguments";

/// Linux passes no more than this to a program.
const MAX_ARGUMENT_BYTES: usize = 2 << 20;

pub(super) struct Uploads {
    storage: Arc<dyn Storage>,
    pub(super) programs: Programs,
    pub(super) id: String,
}

impl Uploads {
    pub(super) fn open(folder: &Path) -> Result<Self> {
        make_private_folder(folder)?;
        let storage: Arc<dyn Storage> = Arc::new(LocalStorage::new(folder));
        Ok(Self {
            id: identity_of(&*storage)?,
            programs: Programs::originals(Arc::clone(&storage)),
            storage,
        })
    }

    /// Tells the caller whether to send its program, and takes it in if so.
    pub(super) async fn take_program(&self, id: &ProgramId, from: &mut Connection) -> Result<()> {
        let is_wanted = !self.programs.has(id)?;
        from.send(&Result::<bool>::Ok(is_wanted)).await?;
        if is_wanted { self.programs.receive(id, from).await } else { Ok(()) }
    }

    pub(super) async fn keep_arguments(
        &self,
        deployment: &str,
        arguments: &[String],
    ) -> Result<()> {
        let bytes = serde_json::to_vec(arguments)?;
        if bytes.len() > MAX_ARGUMENT_BYTES {
            return Err(crate::Error::invalid("the arguments are over the limit of 2 MiB"));
        }
        let mut file = self.storage.create(&arguments_path(deployment))?;
        blocking(move || Ok(file.write_all(&bytes).and_then(|()| file.sync())?)).await
    }

    pub(super) fn arguments(&self, deployment: &str) -> Result<Vec<String>> {
        let text = std::io::read_to_string(self.storage.open(&arguments_path(deployment), 0)?)?;
        Ok(serde_json::from_str(&text)?)
    }

    /// The files that no topology needs.
    pub(super) fn unneeded(&self, world: &World) -> Result<Vec<String>> {
        let deployments = world.topologies.values().flat_map(|known| known.record.deployments());
        let needed: BTreeSet<_> =
            deployments.flat_map(|it| [it.program.path(), arguments_path(&it.id)]).collect();
        let mut paths = Vec::new();
        for folder in [crate::programs::FOLDER, ARGUMENTS] {
            paths.extend(
                self.storage.list(folder)?.iter().map(|it| format!("{folder}/{}", it.name)),
            );
        }
        paths.retain(|path| !needed.contains(path));
        Ok(paths)
    }

    pub(super) fn remove(&self, paths: &[String]) -> Result<()> {
        Ok(paths.iter().try_for_each(|path| self.storage.remove(path))?)
    }
}

fn arguments_path(deployment: &str) -> String {
    format!("{ARGUMENTS}/{deployment}")
}
