//! The mailboxes and channels of one attempt. A roll-back makes them all anew, so that nothing from an
//! earlier attempt can be mistaken for current.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use dashmap::DashMap;
use parking_lot::Mutex;

use super::{Event, Launch, Mail, Notice, RunError, Site};
use crate::acking::Root;
use crate::clock::Time;
use crate::distributed::{COORDINATOR, Network, Wire};
use crate::flow::{Channel, End, Mailbox};
use crate::local::Probes;
use crate::topology::TaskId;
use crate::tuple::key::KeyHasher;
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
    network: Option<Arc<Network>>,
    /// Every task, in the order of their numbers.
    pub(crate) tasks: Vec<TaskId>,
    /// By the head of each chain in this process.
    mailboxes: HashMap<TaskId, Arc<Mailbox<Mail>>>,
    /// Those with an end in this process.
    pub(crate) channels: HashMap<(TaskId, TaskId), Arc<Channel>>,
    pub(crate) events: Mailbox<Event>,
    /// What dead letters call each split, by its key.
    labels: DashMap<u64, Arc<str>>,
    /// The heads of the executors in this process that have not left.
    pub(super) running: Mutex<BTreeSet<TaskId>>,
    is_halted: AtomicBool,
    is_last: AtomicBool,
}

impl Wiring {
    pub(super) fn new(site: &Site, launch: Launch) -> Self {
        let topology = &site.topology;
        let signal_of =
            |task| site.seats.get(&topology.head_of(task)).map(|it| Arc::clone(&it.orders.signal));
        let mut channels = HashMap::new();
        for (receiver, component) in
            topology.components().iter().enumerate().filter(|it| !it.1.chained)
        {
            let batch_bytes =
                (FAN_OUT_BYTES / component.parallelism).clamp(MIN_BATCH_BYTES, MAX_BATCH_BYTES);
            let senders: BTreeSet<_> =
                component.inputs.iter().map(|input| input.component).collect();
            let senders = senders.into_iter().flat_map(|sender| topology.tasks_of(sender));
            for pair in
                senders.flat_map(|from| topology.tasks_of(receiver).map(move |to| (from, to)))
            {
                let far =
                    |task| site.network.as_ref().map(|it| it.far_end(task, launch.attempt, pair));
                let end = |task| signal_of(task).map(End::Here).or_else(|| far(task));
                if signal_of(pair.0).or(signal_of(pair.1)).is_some()
                    && let (Some(producer), Some(consumer)) = (end(pair.0), end(pair.1))
                {
                    channels.insert(pair, Arc::new(Channel::new(producer, consumer, batch_bytes)));
                }
            }
        }
        let mailbox = |signal| Arc::new(Mailbox::new(Arc::clone(signal)));
        Self {
            topology: topology.clone(),
            launch,
            storage: Arc::clone(&site.storage),
            probes: site.probes.clone(),
            network: site.network.clone(),
            tasks: topology.tasks().collect(),
            mailboxes: site
                .seats
                .iter()
                .map(|(&head, seat)| (head, mailbox(&seat.orders.signal)))
                .collect(),
            channels,
            events: Mailbox::new(Arc::clone(&site.remote.commands.signal)),
            labels: DashMap::new(),
            running: Mutex::default(),
            is_halted: AtomicBool::new(false),
            is_last: AtomicBool::new(false),
        }
    }

    /// The same in every worker and attempt, so that a hash made by a sender fits its receiver's tables.
    pub(crate) fn key_hasher(&self) -> KeyHasher {
        KeyHasher::new(self.launch.state_id.0)
    }

    pub(crate) fn number_of(&self, task: TaskId) -> usize {
        self.tasks.partition_point(|&other| other < task)
    }

    /// The mailbox of a task in this process.
    pub(crate) fn mailbox(&self, task: TaskId) -> Option<&Arc<Mailbox<Mail>>> {
        self.mailboxes.get(&self.topology.head_of(task))
    }

    pub(crate) fn channel(&self, from: TaskId, to: TaskId) -> Arc<Channel> {
        Arc::clone(&self.channels[&(from, to)])
    }

    pub(crate) fn is_here(&self, task: TaskId) -> bool {
        self.mailbox(task).is_some()
    }

    pub(crate) fn post(&self, task: TaskId, mail: Mail) {
        match (self.mailbox(task), &self.network) {
            (Some(mailbox), _) => mailbox.send(mail),
            (None, Some(network)) => {
                network.send(network.worker_of(task), self.launch.attempt, Wire::Mail(task, mail))
            }
            (None, None) => {}
        }
    }

    pub(crate) fn post_to_number(&self, number: usize, mail: Mail) {
        self.post(self.tasks[number], mail);
    }

    /// Goes straight to the spouts, because the task that asks is typically too busy to flush.
    pub(crate) fn reset_timeouts(&self, roots: impl Iterator<Item = u64>) {
        roots.for_each(|root| self.post_to_number(Root::spout(root), Mail::ResetTimeout(root)));
    }

    pub(crate) fn report(&self, event: Event) {
        match self.network.as_ref().filter(|network| network.index != COORDINATOR) {
            Some(network) => network.report(self.launch.attempt, event),
            None => self.events.send(event),
        }
    }

    pub(crate) fn report_failure(&self, task: TaskId, error: Error) {
        self.report(Event::Failed(task, error));
    }

    pub(crate) fn note_exit(&self, head: TaskId) {
        self.running.lock().remove(&head);
        self.events.signal.raise();
    }

    pub(super) fn notify_coordinator(&self, notice: Notice) {
        if let Some(network) = &self.network {
            network.send(COORDINATOR, self.launch.attempt, Wire::Notice(notice));
        }
    }

    pub(super) fn notify_others(&self, notice: &Notice) {
        self.network
            .iter()
            .for_each(|it| it.broadcast(self.launch.attempt, || Wire::Notice(notice.clone())));
    }

    pub(crate) fn label_of(&self, split: u64) -> Option<Arc<str>> {
        self.labels.get(&split).map(|label| Arc::clone(&label))
    }

    /// Names a split in every worker, or forgets it.
    pub(super) fn announce_label(&self, split: u64, label: Option<&str>) {
        self.set_label(split, label);
        self.network.iter().for_each(|it| {
            it.broadcast(self.launch.attempt, || Wire::Label(split, label.map(Into::into)))
        });
    }

    pub(crate) fn set_label(&self, split: u64, label: Option<&str>) {
        match label {
            Some(label) => _ = self.labels.insert(split, label.into()),
            None => _ = self.labels.remove(&split),
        }
    }

    /// Tells every executor in this process to drop its tasks and go.
    pub(crate) fn halt(&self, is_last: bool) {
        self.is_last.fetch_or(is_last, Ordering::SeqCst);
        self.is_halted.store(true, Ordering::SeqCst);
        self.mailboxes.values().for_each(|mailbox| mailbox.signal.raise());
    }

    pub(crate) fn is_halted(&self) -> bool {
        self.is_halted.load(Ordering::SeqCst)
    }

    /// Whether it is known that no attempt will follow this one.
    pub(crate) fn is_last(&self) -> bool {
        self.is_last.load(Ordering::SeqCst)
    }

    /// Whether a halted attempt's executors have all left. One that outstays the deadline is an error:
    /// its thread may still write, so no new attempt can begin beside it.
    pub(super) fn is_vacated_by(&self, deadline: Time, now: Time) -> Result<bool, RunError> {
        match self.running.lock().first() {
            Some(stuck) if now >= deadline => {
                let component = self.topology.component(stuck.component).name.clone();
                Err(RunError::Stuck { component, cause: "a roll-back".into() })
            }
            staying => Ok(staying.is_none()),
        }
    }
}
