//! What a component's factory is told, and what it can ask for.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::rc::Rc;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::task::{Wake, Waker};

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::flow::Signal;
use crate::run::Wiring;
use crate::state::TaskStore;
use crate::topology::{Component, TaskId};
use crate::{
    Blame, Error, Guarantee, Keyed, KeyedMap, KeyedSet, Result, Schema, StateId, TaskList, Timers,
    codec,
};

/// One of a component's parallel instances: who it is, and its managed state.
///
/// A mistake in asking for state, such as keyed state without a key or a type that the stored state
/// does not fit, stops the topology before any tuple flows.
pub struct Task {
    pub(crate) id: TaskId,
    pub(crate) wiring: Arc<Wiring>,
    pub(crate) inputs: Vec<Arc<Schema>>,
    pub(crate) state: TaskStore,
    pub(crate) counters: BTreeMap<String, Counter>,
    pub(crate) waker: Arc<TaskWaker>,
    pub(crate) rebuilds: u32,
}

impl Task {
    pub(crate) fn declaration(&self) -> &Component {
        self.wiring.topology.component(self.id.component)
    }

    /// The topology's name.
    pub fn topology(&self) -> &str {
        self.wiring.topology.name()
    }

    /// The component's name.
    pub fn component(&self) -> &str {
        &self.declaration().name
    }

    /// Which of the component's tasks this is, from 0.
    pub fn index(&self) -> usize {
        self.id.index
    }

    /// How many tasks the component has.
    pub fn parallelism(&self) -> usize {
        self.declaration().parallelism
    }

    /// How many tasks another component has, for direct emits.
    pub fn parallelism_of(&self, component: &str) -> Option<usize> {
        self.wiring.topology.parallelism_of(component)
    }

    /// The guarantee in force.
    pub fn guarantee(&self) -> Guarantee {
        self.wiring.topology.guarantee()
    }

    /// The streams that the component subscribes to.
    pub fn inputs(&self) -> impl Iterator<Item = &Schema> {
        self.inputs.iter().map(|schema| &**schema)
    }

    /// The input fields that keyed state is kept by: those of a fields grouping, or none under a
    /// global one. `None` when the component has neither.
    pub fn key_fields(&self) -> Option<&[String]> {
        self.declaration().key.as_deref()
    }

    /// The random id given to this topology's state when it was new.
    pub fn state_id(&self) -> StateId {
        self.wiring.launch.state_id
    }

    /// A number that grows each time this state's topology starts or rolls back.
    pub fn attempt(&self) -> u64 {
        self.wiring.launch.attempt
    }

    /// How often this task alone has been rebuilt within the attempt. Always 0 under exactly once.
    pub fn rebuilds(&self) -> u32 {
        self.rebuilds
    }

    /// The checkpoint that the attempt began from, unless the state is new.
    pub fn restored_checkpoint(&self) -> Option<u64> {
        self.wiring.launch.restored.as_ref().map(|manifest| manifest.checkpoint)
    }

    /// Lets another thread end a spout's idleness, or have [`Bolt::woken`](crate::Bolt::woken) called.
    pub fn waker(&self) -> Waker {
        Arc::clone(&self.waker).into()
    }

    /// A count for the run's [`Summary`](crate::Summary). It rolls back with everything else.
    pub fn counter(&mut self, name: &str) -> Counter {
        self.counters.entry(name.to_owned()).or_default().clone()
    }

    /// Managed state: one value for each key. It is checkpointed, and follows its key on a rescale.
    ///
    /// Under a fields grouping, a key is the values of those fields, in that order.
    /// Under a global grouping it is any values.
    pub fn keyed<V: Serialize + DeserializeOwned + 'static>(&mut self, name: &str) -> Keyed<V> {
        Keyed::new(self.state.table(name))
    }

    /// Managed state: an ordered map for each key, checkpointed entry by entry.
    pub fn keyed_map<K, V>(&mut self, name: &str) -> KeyedMap<K, V>
    where
        K: Ord + Clone + Serialize + DeserializeOwned + 'static,
        V: Serialize + DeserializeOwned + 'static,
    {
        KeyedMap::new(self.state.table(name))
    }

    /// Managed state: an ordered set for each key, checkpointed member by member.
    pub fn keyed_set<T>(&mut self, name: &str) -> KeyedSet<T>
    where
        T: Ord + Clone + Serialize + DeserializeOwned + 'static,
    {
        KeyedSet::new(self.keyed_map(name))
    }

    /// Managed state without a key: a short list, stored whole in each checkpoint.
    /// After a rescale, the items of task `i` go to task `i % parallelism`.
    pub fn list<T: Serialize + DeserializeOwned + 'static>(&mut self, name: &str) -> TaskList<T> {
        self.state.list(name)
    }

    /// A copy of what all of a component's tasks had in a [`list`](Self::list) at the restored
    /// checkpoint, so that tasks can start from the same facts.
    ///
    /// # Errors
    /// Unrecoverable when there is no such component, or the items are of another type.
    pub fn restored_list<T: DeserializeOwned>(
        &self,
        component: &str,
        name: &str,
    ) -> Result<Vec<T>> {
        let missing = || Error::unrecoverable(format_args!("there is no component `{component}`"));
        let index = self.wiring.topology.find(component).ok_or_else(missing)?;
        let tasks = self.wiring.launch.restored.iter().flat_map(|it| &it.components[index].tasks);
        let items = tasks.filter_map(|task| task.lists.get(name)).flatten();
        let items: Result<_, _> = items.map(|item| codec::decode_value(item)).collect();
        items.or_unrecoverable().map_err(|error| error.context(format_args!("state `{name}`")))
    }

    /// Managed state: moments at which [`Bolt::timer`](crate::Bolt::timer) is called for a key.
    pub fn timers(&mut self) -> Timers {
        self.state.timers()
    }
}

/// A count that appears in the run's [`Summary`](crate::Summary), added up over the tasks.
#[derive(Clone, Debug, Default)]
pub struct Counter(Rc<Cell<u64>>);

impl Counter {
    /// Adds one.
    #[inline]
    pub fn increment(&self) {
        self.add(1);
    }

    /// Adds `amount`.
    #[inline]
    pub fn add(&self, amount: u64) {
        self.0.set(self.0.get().wrapping_add(amount));
    }

    pub(crate) fn reset(&self) {
        self.0.set(0);
    }

    pub(crate) fn get(&self) -> u64 {
        self.0.get()
    }
}

/// Wakes an executor, and tells it which task in its chain was meant.
pub(crate) struct TaskWaker {
    woken: AtomicBool,
    signal: Arc<Signal>,
}

impl TaskWaker {
    pub(crate) fn new(signal: Arc<Signal>) -> Self {
        Self { woken: AtomicBool::new(false), signal }
    }

    pub(crate) fn take(&self) -> bool {
        self.woken.load(Ordering::SeqCst) && self.woken.swap(false, Ordering::SeqCst)
    }
}

impl Wake for TaskWaker {
    fn wake(self: Arc<Self>) {
        self.wake_by_ref();
    }

    fn wake_by_ref(self: &Arc<Self>) {
        self.woken.store(true, Ordering::SeqCst);
        self.signal.raise();
    }
}
