//! Writing checkpoints to storage, finding the latest, and removing what no kept one needs.

use std::any::Any;
use std::collections::{BTreeMap, BTreeSet};
use std::hash::{BuildHasher, RandomState};
use std::io;
use std::sync::Arc;

use xxhash_rust::xxh3::xxh3_64;

use super::file::{self, HEADER, StateError};
use super::manifest::{Manifest, Part, Pointer, StateId, TableState, TaskState};
use super::{TaskSnapshot, owned_ranges, restore};
use crate::run::Launch;
use crate::{Storage, Topology};

const POINTER: &str = "current";
const NEXT_POINTER: &str = "current.next";
const MANIFEST_PREFIX: &str = "checkpoint-";
const KEYED_PREFIX: &str = "keyed-";

/// How many checkpoints are kept. The older ones are only for people to look at.
const KEPT: usize = 3;

/// One topology's state, locked for one run.
pub(crate) struct CheckpointStore {
    storage: Arc<dyn Storage>,
    topology: Topology,
    dropped: Vec<String>,
    pointer: Pointer,
    /// The latest checkpoint, fitted to the topology. It is empty while there is none.
    latest: Manifest,
    /// The files of keyed state that each kept manifest needs.
    needs: BTreeMap<String, BTreeSet<String>>,
    _lock: Box<dyn Any + Send>,
}

/// A checkpoint that is being put together.
pub(crate) struct Draft {
    pub(crate) manifest: Manifest,
    /// For each component, the parts of its new file of keyed state and their total length.
    keyed: BTreeMap<usize, (Vec<Vec<u8>>, u64)>,
}

pub(super) fn read_pointer(storage: &dyn Storage) -> Result<Option<Pointer>, StateError> {
    if storage.length(POINTER)?.is_some() {
        return file::read(storage, POINTER).map(Some);
    }
    if storage.list("")?.iter().any(|entry| is_checkpoint_file(&entry.name)) {
        let problem = "it is missing though checkpoints are there, so the latest is not known";
        return Err(file::damaged(storage, POINTER, problem));
    }
    Ok(None)
}

fn is_checkpoint_file(name: &str) -> bool {
    name.starts_with(MANIFEST_PREFIX) || name.starts_with(KEYED_PREFIX)
}

impl CheckpointStore {
    pub(crate) fn open(
        storage: Arc<dyn Storage>,
        topology: Topology,
        dropped: Vec<String>,
    ) -> Result<Self, StateError> {
        let lock = storage.lock().map_err(|error| match error.kind() {
            io::ErrorKind::WouldBlock => StateError::InUse(storage.locate("")),
            _ => error.into(),
        })?;
        let pointer = Pointer {
            topology: topology.name().to_owned(),
            // The standard hasher's keys come from the operating system's random source.
            state_id: StateId(RandomState::new().hash_one(std::time::SystemTime::now())),
            attempt: 0,
            manifests: Vec::new(),
        };
        let (latest, needs) = Default::default();
        Ok(Self { storage, topology, dropped, pointer, latest, needs, _lock: lock })
    }

    /// Takes the next attempt number, and loads the checkpoint that the attempt begins from.
    ///
    /// It always reads the pointer, because a write that reported an error may have landed.
    pub(crate) fn begin_attempt(&mut self) -> Result<Launch, StateError> {
        let storage = &*self.storage;
        let mut pointer = read_pointer(storage)?.unwrap_or_else(|| self.pointer.clone());
        let source = storage.locate(pointer.manifests.last().map_or(POINTER, String::as_str));
        let incompatible = |problem| StateError::Incompatible { file: source.clone(), problem };
        if pointer.topology != self.topology.name() {
            let (owner, name) = (&pointer.topology, self.topology.name());
            return Err(incompatible(format!("it belongs to `{owner}`, not to `{name}`")));
        }

        self.needs.clear();
        let mut stored = Manifest::default();
        if let Some((latest, older)) = pointer.manifests.split_last() {
            stored = file::read(storage, latest)?;
            self.needs.insert(latest.clone(), stored.files());
            // An older one that cannot be read is no longer kept.
            let read =
                |name: &String| Some((name.clone(), file::read::<Manifest>(storage, name).ok()?));
            self.needs.extend(older.iter().filter_map(read).map(|(name, it)| (name, it.files())));
        }
        pointer.manifests.retain(|name| self.needs.contains_key(name));
        self.latest = restore::fit(stored, &self.topology, &self.dropped).map_err(incompatible)?;

        pointer.attempt += 1;
        self.publish(pointer)?;
        let Pointer { attempt, state_id, manifests, .. } = &self.pointer;
        let restored = (!manifests.is_empty()).then(|| self.latest.clone());
        Ok(Launch { attempt: *attempt, state_id: *state_id, restored, source })
    }

    pub(crate) fn storage(&self) -> &Arc<dyn Storage> {
        &self.storage
    }

    pub(crate) fn latest(&self) -> &Manifest {
        &self.latest
    }

    /// A new checkpoint that so far differs from the latest only in having no pending commits.
    pub(crate) fn draft(&self, checkpoint: u64, taken_at: i64) -> Draft {
        let mut manifest = Manifest { checkpoint, taken_at, ..self.latest.clone() };
        let tasks = manifest.components.iter_mut().flat_map(|component| &mut component.tasks);
        tasks.for_each(|task| task.pending.clear());
        Draft { manifest, keyed: BTreeMap::new() }
    }

    /// Puts one task's managed state and pending commit into a draft.
    pub(crate) fn add(&self, draft: &mut Draft, snapshot: TaskSnapshot) {
        let TaskSnapshot { task, watermark, tables, lists, pending, .. } = snapshot;
        let file = self.keyed_file(&draft.manifest, task.component);
        let ranges = owned_ranges(self.topology.component(task.component), task.index);
        let component = &mut draft.manifest.components[task.component];
        component.watermark = component.watermark.max(watermark);

        let state = &mut component.tasks[task.index];
        let mut earlier = std::mem::take(&mut state.tables);
        *state =
            TaskState { tables: BTreeMap::new(), lists, pending: pending.into_iter().collect() };
        for changes in tables {
            let mut parts =
                earlier.remove(&changes.name).map_or_else(Vec::new, |table| table.parts);
            parts.drain(..parts.len().saturating_sub(changes.keep));
            for bytes in changes.parts {
                let (contents, end) =
                    draft.keyed.entry(task.component).or_insert((Vec::new(), HEADER.len() as u64));
                let (offset, length, checksum) = (*end, bytes.len() as u64, xxh3_64(&bytes));
                parts.push(Part {
                    file: file.clone(),
                    offset,
                    length,
                    checksum,
                    ranges: ranges.clone(),
                });
                contents.push(bytes);
                *end += length;
            }
            if !parts.is_empty() {
                let table = TableState { kind: changes.kind, keys: changes.keys, parts };
                state.tables.insert(changes.name, table);
            }
        }
    }

    /// Makes a checkpoint durable and the latest. One that changes nothing is not written,
    /// which keeps an idle topology off the disk. Returns whether it was written.
    pub(crate) fn complete(&mut self, draft: Draft) -> Result<bool, StateError> {
        let Draft { manifest, keyed } = draft;
        let is_same =
            manifest.components == self.latest.components && manifest.ended == self.latest.ended;
        if is_same && !manifest.has_pending_commits() && self.dropped.is_empty() {
            return Ok(false);
        }
        for (component, (parts, _)) in keyed {
            let mut file = self.storage.create(&self.keyed_file(&manifest, component))?;
            file.write_all(&HEADER)?;
            parts.into_iter().try_for_each(|part| file.write_all(&part))?;
            file.sync()?;
        }
        let name = format!("{MANIFEST_PREFIX}{}", self.suffix(&manifest));
        file::write(&*self.storage, &name, &manifest)?;

        let mut pointer = self.pointer.clone();
        pointer.manifests.drain(..pointer.manifests.len().saturating_sub(KEPT - 1));
        pointer.manifests.push(name.clone());
        self.needs.insert(name, manifest.files());
        self.publish(pointer)?;
        self.latest = manifest;
        // What was dropped is gone now, and state made since under the same name must be restored.
        self.dropped.clear();
        Ok(true)
    }

    /// The attempt is part of each name, so that a file left half-written is never in the way.
    fn suffix(&self, manifest: &Manifest) -> String {
        format!("{:010}-{}", manifest.checkpoint, self.pointer.attempt)
    }

    fn keyed_file(&self, manifest: &Manifest, component: usize) -> String {
        format!("{KEYED_PREFIX}{}-{}", self.suffix(manifest), manifest.components[component].name)
    }

    fn publish(&mut self, pointer: Pointer) -> Result<(), StateError> {
        self.storage.remove(NEXT_POINTER)?;
        file::write(&*self.storage, NEXT_POINTER, &pointer)?;
        self.storage.replace(NEXT_POINTER, POINTER)?;
        self.pointer = pointer;
        self.needs.retain(|name, _| self.pointer.manifests.contains(name));
        if let Err(error) = self.remove_unneeded() {
            tracing::warn!("old checkpoints could not be removed: {error}");
        }
        Ok(())
    }

    fn remove_unneeded(&self) -> io::Result<()> {
        let is_needed = |name: &str| {
            self.needs.iter().any(|(kept, files)| kept == name || files.contains(name))
        };
        let entries = self.storage.list("")?;
        let mut unneeded =
            entries.iter().filter(|it| is_checkpoint_file(&it.name) && !is_needed(&it.name));
        unneeded.try_for_each(|entry| self.storage.remove(&entry.name))
    }
}
