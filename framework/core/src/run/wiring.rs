//! The mailboxes and channels of one attempt. A roll-back makes them all anew, so that nothing from an
//! earlier attempt can be mistaken for current.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use dashmap::DashMap;

use super::{Event, Launch, Mail};
use crate::acking::Root;
use crate::flow::{Channel, Mailbox, Signal};
use crate::local::Probes;
use crate::topology::TaskId;
use crate::{Error, Storage, Topology};

/// What a task's open batches to one component may hold together, and the bounds on each.
const FAN_OUT_BYTES: usize = 1 << 20;
const MIN_BATCH_BYTES: usize = 4 << 10;
const MAX_BATCH_BYTES: usize = 128 << 10;

pub(crate) struct Wiring {
    pub(crate) topology: Topology,
    pub(crate) launch: Launch,
    pub(crate) storage: Arc<dyn Storage>,
    pub(crate) probes: Probes,
    /// The number of each component's first task, counting through the whole topology.
    first_numbers: Vec<usize>,
    /// By task number. The tasks of a chain share one.
    mailboxes: Vec<Arc<Mailbox<Mail>>>,
    channels: HashMap<(TaskId, TaskId), Arc<Channel>>,
    pub(super) events: Mailbox<Event>,
    /// What dead letters call each split, by its key.
    pub(super) labels: DashMap<u64, Arc<str>>,
    is_halted: AtomicBool,
}

impl Wiring {
    pub(super) fn new(
        topology: Topology,
        launch: Launch,
        storage: Arc<dyn Storage>,
        probes: Probes,
        coordinator: Arc<Signal>,
    ) -> Self {
        let sizes = topology.components().iter().map(|component| component.parallelism);
        let first_numbers =
            sizes.scan(0, |next, size| Some(std::mem::replace(next, *next + size))).collect();

        let mut by_head = HashMap::new();
        let mut mailbox_of = |task| {
            let new = || Arc::new(Mailbox::new(Arc::default()));
            Arc::clone(by_head.entry(topology.head_of(task)).or_insert_with(new))
        };
        let mailboxes = topology.tasks().map(&mut mailbox_of).collect();

        let mut channels = HashMap::new();
        for (receiver, component) in
            topology.components().iter().enumerate().filter(|it| !it.1.chained)
        {
            let batch_bytes =
                (FAN_OUT_BYTES / component.parallelism).clamp(MIN_BATCH_BYTES, MAX_BATCH_BYTES);
            let senders: BTreeSet<_> =
                component.inputs.iter().map(|input| input.component).collect();
            for from in senders.into_iter().flat_map(|sender| topology.tasks_of(sender)) {
                for to in topology.tasks_of(receiver) {
                    let [producer, consumer] =
                        [from, to].map(|task| Arc::clone(&mailbox_of(task).signal));
                    channels.insert(
                        (from, to),
                        Arc::new(Channel::new(producer, consumer, batch_bytes)),
                    );
                }
            }
        }
        Self {
            topology,
            launch,
            storage,
            probes,
            first_numbers,
            mailboxes,
            channels,
            events: Mailbox::new(coordinator),
            labels: DashMap::new(),
            is_halted: AtomicBool::new(false),
        }
    }

    /// The first task of each chain.
    pub(crate) fn heads(&self) -> impl Iterator<Item = TaskId> {
        self.topology.tasks().filter(|task| !self.topology.component(task.component).chained)
    }

    pub(crate) fn number_of(&self, task: TaskId) -> usize {
        self.first_numbers[task.component] + task.index
    }

    pub(crate) fn mailbox(&self, task: TaskId) -> &Arc<Mailbox<Mail>> {
        &self.mailboxes[self.number_of(task)]
    }

    pub(crate) fn channel(&self, from: TaskId, to: TaskId) -> Arc<Channel> {
        Arc::clone(&self.channels[&(from, to)])
    }

    pub(crate) fn post(&self, task: TaskId, mail: Mail) {
        self.post_to_number(self.number_of(task), mail);
    }

    pub(crate) fn post_to_number(&self, number: usize, mail: Mail) {
        self.mailboxes[number].send(mail);
    }

    /// Goes straight to the spouts, because the task that asks is typically too busy to flush.
    pub(crate) fn reset_timeouts(&self, roots: impl Iterator<Item = u64>) {
        roots.for_each(|root| self.post_to_number(Root::spout(root), Mail::ResetTimeout(root)));
    }

    pub(crate) fn report(&self, event: Event) {
        self.events.send(event);
    }

    pub(crate) fn report_failure(&self, task: TaskId, error: Error) {
        self.report(Event::Failed(task, error));
    }

    pub(crate) fn label_of(&self, split: u64) -> Option<Arc<str>> {
        self.labels.get(&split).map(|label| Arc::clone(&label))
    }

    /// Tells every executor to drop its tasks and go.
    pub(super) fn halt(&self) {
        self.is_halted.store(true, Ordering::SeqCst);
        self.mailboxes.iter().for_each(|mailbox| mailbox.signal.raise());
    }

    pub(crate) fn is_halted(&self) -> bool {
        self.is_halted.load(Ordering::SeqCst)
    }
}
