//! All the managed state of one task: restoring it, lending it to the component, and snapshotting it.

use std::any::Any;
use std::cell::{Cell, RefCell};
use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;
use std::sync::Arc;

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::sweep::MAX_CHECKPOINTS_A_LAP;
use super::table::{Contents, Scope, Table};
use super::{TaskList, Timers, records};
use crate::checkpoint::{self, TableChanges, TableState, TaskState};
use crate::codec::{self, CodecError};
use crate::run::Wiring;
use crate::topology::TaskId;
use crate::tuple::key::KeyHash;
use crate::{Blame, Error, Guarantee, KeyedMap, KeyedSet, Result};

/// A table or a list, whatever its types.
trait Managed: Any {
    fn snapshot(&self, name: &str, into: &mut StateSnapshot) -> Result<(), CodecError>;

    fn free_expired(&self) -> bool {
        false
    }

    fn is_list(&self) -> bool {
        false
    }

    fn warm(&self, _: &[KeyHash]) {}
}

impl<C: Contents> Managed for RefCell<Table<C>> {
    fn snapshot(&self, _: &str, into: &mut StateSnapshot) -> Result<(), CodecError> {
        into.0.push(self.borrow_mut().snapshot()?);
        Ok(())
    }

    fn free_expired(&self) -> bool {
        self.borrow_mut().free_expired()
    }

    fn warm(&self, hashes: &[KeyHash]) {
        self.borrow_mut().slots.warm(hashes);
    }
}

impl<T: Serialize + 'static> Managed for RefCell<Vec<T>> {
    fn snapshot(&self, name: &str, into: &mut StateSnapshot) -> Result<(), CodecError> {
        let items: Vec<_> =
            self.borrow().iter().map(codec::encode_value).collect::<Result<_, _>>()?;
        into.1.extend((!items.is_empty()).then(|| (name.to_owned(), items)));
        Ok(())
    }

    fn is_list(&self) -> bool {
        true
    }
}

/// The changes to each table, and each list whole.
type StateSnapshot = (Vec<TableChanges>, BTreeMap<String, Vec<Vec<u8>>>);

pub(crate) struct TaskStore {
    id: TaskId,
    pub(crate) wiring: Arc<Wiring>,
    pub(crate) scope: Rc<Scope>,
    /// It outlives the component, so a task that is rebuilt alone keeps its state.
    managed: BTreeMap<String, Rc<dyn Managed>>,
    /// The names asked for by the factory that is running.
    claimed: BTreeSet<String>,
    pub(crate) timers: Option<Timers>,
    mistake: Option<Error>,
}

impl TaskStore {
    pub(crate) fn new(id: TaskId, wiring: Arc<Wiring>) -> Self {
        let scope = Rc::new(Scope {
            current: Cell::new(KeyHash::NONE),
            row: Cell::new(0),
            hasher: wiring.key_hasher(),
            now: Cell::new(0),
            owned: checkpoint::owned_ranges(wiring.topology.component(id.component), id.index),
            checkpointed: wiring.topology.guarantee() == Guarantee::ExactlyOnce,
        });
        let (managed, claimed) = Default::default();
        Self { id, wiring, scope, managed, claimed, timers: None, mistake: None }
    }

    pub(crate) fn restored(&self) -> Option<&TaskState> {
        let manifest = self.wiring.launch.restored.as_ref()?;
        Some(&manifest.components[self.id.component].tasks[self.id.index])
    }

    pub(crate) fn table<C: Contents>(&mut self, name: &str) -> Rc<RefCell<Table<C>>> {
        let empty = RefCell::new(Table::new(name, Rc::clone(&self.scope)));
        self.claim(name, empty, |store, table| {
            if store.wiring.topology.component(store.id.component).key.is_none() {
                return Err(Error::fatal(
                    "it is keyed, so all inputs need a global grouping, \
                     or fields groupings with equally many fields",
                ));
            }
            let stored = store.restored().and_then(|task| task.tables.get(name));
            stored.map_or(Ok(()), |stored| store.restore_table(stored, table.get_mut()))
        })
    }

    pub(crate) fn list<T: Serialize + DeserializeOwned + 'static>(
        &mut self,
        name: &str,
    ) -> TaskList<T> {
        TaskList(self.claim(name, RefCell::new(Vec::new()), |store, list| {
            for item in store.restored().and_then(|task| task.lists.get(name)).into_iter().flatten()
            {
                let item = codec::decode_value(item);
                list.get_mut()
                    .push(item.map_err(|error| unfit(&store.wiring.launch.source, error))?);
            }
            Ok(())
        }))
    }

    pub(crate) fn timers(&mut self) -> Timers {
        if let Some(timers) = &self.timers {
            return timers.clone();
        }
        let mut set = |name| KeyedSet::new(KeyedMap::new(self.table(name)));
        let timers = Timers::new(set("event-time timers"), set("processing-time timers"));
        self.timers.insert(timers).clone()
    }

    /// The state under `name`. After a mistake it is a stand-in, which the component never gets to use.
    fn claim<M: Managed>(
        &mut self,
        name: &str,
        mut empty: M,
        restore: impl FnOnce(&Self, &mut M) -> Result,
    ) -> Rc<M> {
        let is_first_claim = self.claimed.insert(name.to_owned());
        let kept = self.managed.get(name).map(|kept| (Rc::clone(kept) as Rc<dyn Any>).downcast());
        let outcome = match kept {
            Some(Ok(kept)) if is_first_claim => return kept,
            Some(_) => Err(Error::fatal("the name is used twice")),
            None => self.check_guarantee().and_then(|()| restore(self, &mut empty)),
        };
        if let Err(mistake) = outcome.or_unrecoverable() {
            self.mistake.get_or_insert(mistake.context(format_args!("state `{name}`")));
        }
        let managed = Rc::new(empty);
        self.managed.insert(name.to_owned(), Rc::clone(&managed) as _);
        managed
    }

    fn check_guarantee(&self) -> Result {
        let topology = &self.wiring.topology;
        if self.scope.checkpointed || topology.settings().guarantee.is_some() {
            return Ok(());
        }
        let guarantee = topology.guarantee();
        let weakest = topology.components().iter().find(|it| it.best_guarantee == guarantee);
        Err(Error::fatal(format_args!(
            "`{}` keeps only {guarantee}, under which state stays in memory and a replay counts twice; \
             to accept that, choose it with `guarantee`",
            weakest.map_or("", |component| &component.name)
        )))
    }

    fn restore_table<C: Contents>(&self, stored: &TableState, table: &mut Table<C>) -> Result {
        if stored.kind != C::KIND {
            let change = format!("it was stored as a {:?} and is now a {:?}", stored.kind, C::KIND);
            return Err(unfit(&self.wiring.launch.source, change.to_lowercase()));
        }
        let storage = &*self.wiring.storage;
        table.slots.reserve(stored.keys as usize);
        let (mut bytes, mut replayed) = (Vec::new(), 0);
        for part in &stored.parts {
            checkpoint::read_part(storage, part, &mut bytes)?;
            let applied = records::replay(&bytes, &part.ranges, |changes| table.apply(changes));
            replayed += applied.map_err(|error| unfit(&storage.locate(&part.file), error))?;
        }
        table.restored(stored.parts.len());
        // Runs too short to finish a lap of the sweep would otherwise pile up history for ever.
        let files: BTreeSet<_> = stored.parts.iter().map(|part| &part.file).collect();
        if files.len() > 2 * MAX_CHECKPOINTS_A_LAP || replayed > 4 * table.size {
            table.rewrite_all();
        }
        Ok(())
    }

    /// Ends a run of the factory, reporting any mistake in what it asked for.
    pub(crate) fn finish_claims(&mut self) -> Result {
        self.claimed.clear();
        self.mistake.take().map_or(Ok(()), Err)
    }

    /// Refuses to go on without stored state that the component did not ask for.
    pub(crate) fn check_all_claimed(&self) -> Result {
        let is =
            |name: &String, list| self.managed.get(name).is_some_and(|it| it.is_list() == list);
        let stored = self.restored().into_iter().flat_map(|task| {
            let tables = task.tables.keys().filter(|name| !is(name, false));
            tables.chain(task.lists.keys().filter(|name| !is(name, true)))
        });
        match stored.min() {
            None => Ok(()),
            Some(name) => Err(Error::unrecoverable(format_args!(
                "{} holds its state `{name}`, which it no longer uses; to lose it, drop the state `{}/{name}`",
                self.wiring.launch.source,
                self.wiring.topology.component(self.id.component).name
            ))),
        }
    }

    pub(crate) fn snapshot(&self) -> Result<StateSnapshot> {
        let mut snapshot = StateSnapshot::default();
        for (name, managed) in &self.managed {
            let taken = managed.snapshot(name, &mut snapshot).or_unrecoverable();
            taken
                .map_err(|error| error.context(format_args!("state `{name}` cannot be stored")))?;
        }
        Ok(snapshot)
    }

    /// Brings the state of these keys into the cache.
    pub(crate) fn warm(&self, hashes: &[KeyHash]) {
        if hashes.iter().any(|&hash| hash != KeyHash::NONE) {
            self.managed.values().for_each(|managed| managed.warm(hashes));
        }
    }

    /// Frees some expired keys, and returns whether any state expires.
    pub(crate) fn free_expired(&self) -> bool {
        self.managed.values().filter(|managed| managed.free_expired()).count() > 0
    }
}

fn unfit(file: &str, cause: impl std::fmt::Display) -> Error {
    Error::fatal(format_args!("{file} does not fit its type: {cause}"))
}
