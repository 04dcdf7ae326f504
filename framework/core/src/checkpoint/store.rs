//! Writing checkpoints to storage, and removing what no kept one needs.

use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::sync::Arc;

use xxhash_rust::xxh3::xxh3_64;

use super::file::{self, HEADER, StateError};
use super::manifest::{Manifest, Part, TableState, TaskState};
use super::pointer::{Arbiter, Lock, Pointer};
use super::{TaskSnapshot, names, owned_ranges, restore};
use crate::run::Launch;
use crate::{Storage, Topology};

/// How many checkpoints are kept. The older ones are only for people to look at.
const KEPT: usize = 3;

/// One topology's state, locked for one run.
pub(crate) struct CheckpointStore {
    storage: Arc<dyn Storage>,
    arbiter: Option<Box<dyn Arbiter>>,
    topology: Topology,
    dropped: Vec<String>,
    pointer: Pointer,
    /// The latest checkpoint, fitted to the topology. It is empty while there is none.
    latest: Manifest,
    /// The files of keyed state that each kept manifest needs.
    needs: BTreeMap<String, BTreeSet<String>>,
    _lock: Lock,
}

/// A checkpoint that is being put together.
pub(crate) struct Draft {
    pub(crate) manifest: Manifest,
    /// For each new file of keyed state, its parts and its length.
    keyed: BTreeMap<String, (Vec<Vec<u8>>, u64)>,
    /// The components that have had a snapshot.
    begun: BTreeSet<usize>,
}

impl CheckpointStore {
    pub(crate) fn new(
        storage: Arc<dyn Storage>,
        lock: Lock,
        arbiter: Option<Box<dyn Arbiter>>,
        topology: Topology,
        dropped: Vec<String>,
    ) -> Self {
        let pointer = Pointer::of_new_state(topology.name());
        let (latest, needs) = Default::default();
        Self { storage, arbiter, topology, dropped, pointer, latest, needs, _lock: lock }
    }

    /// Takes the next attempt number, and loads the checkpoint that the attempt begins from.
    ///
    /// It always reads the pointer, because a write that reported an error may have landed.
    pub(crate) fn begin_attempt(&mut self) -> Result<Launch, StateError> {
        let storage = &*self.storage;
        let pointer = Pointer::read_latest(storage, &mut self.arbiter)?;
        let mut pointer = pointer.unwrap_or_else(|| self.pointer.clone());
        let stored = pointer.latest(storage)?;

        self.needs.clear();
        if let Some((latest, older)) = pointer.manifests.split_last() {
            self.needs.insert(latest.clone(), stored.files());
            // An older one that cannot be read is no longer kept.
            let read =
                |name: &String| Some((name.clone(), file::read::<Manifest>(storage, name).ok()?));
            self.needs.extend(older.iter().filter_map(read).map(|(name, it)| (name, it.files())));
        }
        pointer.manifests.retain(|name| self.needs.contains_key(name));
        self.latest = restore::fit(&pointer, stored, storage, &self.topology, &self.dropped)?;

        pointer.attempt += 1;
        let restored = (!pointer.manifests.is_empty()).then(|| self.latest.clone());
        let launch = Launch {
            attempt: pointer.attempt,
            state_id: pointer.state_id,
            restored,
            source: pointer.source(storage),
        };
        self.publish(pointer, true).map(|()| launch)
    }

    pub(crate) fn latest(&self) -> &Manifest {
        &self.latest
    }

    /// A new checkpoint that so far differs from the latest only in having no pending commits.
    pub(crate) fn draft(&self, checkpoint: u64, taken_at: i64) -> Draft {
        let mut manifest =
            Manifest { checkpoint, taken_at, dropped: self.dropped.clone(), ..self.latest.clone() };
        manifest.clear_pending_commits();
        Draft { manifest, keyed: BTreeMap::new(), begun: BTreeSet::new() }
    }

    /// Puts one task's managed state and pending commit into a draft.
    pub(crate) fn add(&self, draft: &mut Draft, snapshot: TaskSnapshot) {
        let TaskSnapshot { task, checkpoint, watermark, tables, lists, pending, .. } = snapshot;
        let ranges = owned_ranges(self.topology.component(task.component), task.index);
        let component = &mut draft.manifest.components[task.component];
        let file = names::keyed(checkpoint, self.pointer.attempt, &component.name);
        // Any task may get a key's fired windows, so none may go back. Tasks without keys can be far
        // apart, and none may skip ahead.
        let is_first = draft.begun.insert(task.component);
        component.watermark = match component.key {
            Some(_) => component.watermark.max(watermark),
            None if is_first => watermark,
            None => component.watermark.min(watermark),
        };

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
                    draft.keyed.entry(file.clone()).or_insert((Vec::new(), HEADER.len() as u64));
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
    /// which keeps an idle topology off the disk.
    pub(crate) fn complete(&mut self, draft: Draft) -> Result<(), StateError> {
        let (new, old) = (&draft.manifest, &self.latest);
        let is_same = (&new.components, new.ended, &new.dropped)
            == (&old.components, old.ended, &old.dropped);
        if is_same && !new.has_pending_commits() {
            return Ok(());
        }
        let name = names::manifest(new.checkpoint, self.pointer.attempt);
        // On a full disk, the half-written files would be in the way of the next try.
        self.write_files(&draft, &name).inspect_err(|_| self.remove_unneeded())?;

        let mut pointer = self.pointer.clone();
        pointer.manifests.drain(..pointer.manifests.len().saturating_sub(KEPT - 1));
        pointer.manifests.push(name.clone());
        self.needs.insert(name, new.files());
        self.publish(pointer, false)?;
        self.latest = draft.manifest;
        Ok(())
    }

    fn write_files(&self, draft: &Draft, manifest: &str) -> Result<(), StateError> {
        let sealed = file::seal(&draft.manifest)?;
        for (name, (parts, _)) in &draft.keyed {
            let pieces: Vec<_> =
                [&HEADER[..]].into_iter().chain(parts.iter().map(Vec::as_slice)).collect();
            file::write(&*self.storage, name, &pieces)?;
        }
        Ok(file::write(&*self.storage, manifest, &[&sealed])?)
    }

    fn publish(&mut self, pointer: Pointer, is_new_attempt: bool) -> Result<(), StateError> {
        pointer.publish(&*self.storage, &mut self.arbiter, is_new_attempt)?;
        self.pointer = pointer;
        self.needs.retain(|name, _| self.pointer.manifests.contains(name));
        self.remove_unneeded();
        Ok(())
    }

    fn remove_unneeded(&self) {
        // A later attempt's files are not ours to judge: this coordinator may be a stale one.
        let is_ours = |name: &str| {
            names::attempt_of_checkpoint_file(name).is_some_and(|it| it <= self.pointer.attempt)
        };
        let is_needed = |name: &str| {
            self.needs.iter().any(|(kept, files)| kept == name || files.contains(name))
        };
        let removed: io::Result<()> = self.storage.list("").and_then(|entries| {
            let mut unneeded =
                entries.iter().filter(|it| is_ours(&it.name) && !is_needed(&it.name));
            unneeded.try_for_each(|entry| self.storage.remove(&entry.name))
        });
        if let Err(error) = removed {
            tracing::warn!("old checkpoints could not be removed: {error}");
        }
    }
}
