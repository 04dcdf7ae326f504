//! One process's share of a topology.

use std::any::Any;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;

use super::{Arbiter, COORDINATOR, Inlet, Network, Transport, WorkerStatus};
use crate::checkpoint::{self, CheckpointStore};
use crate::clock::Clock;
use crate::executor::SeatHandle;
use crate::local::{Probes, run_on_threads};
use crate::run::{Attempts, Command, Follower, Remote, Site};
use crate::topology::TaskId;
use crate::{RunError, Storage, Topology};

/// What a [`Worker`] runs. All workers of a topology get the same, but for the last three.
pub struct WorkerPlan {
    /// The whole topology.
    pub topology: Topology,
    /// Its state folder, which all workers share.
    pub storage: Arc<dyn Storage>,
    /// See [`LocalCluster::drop_state`](crate::LocalCluster::drop_state).
    pub dropped_state: Vec<String>,
    /// The worker of each task, by component in the order of declaration.
    /// A chained task runs with its head, whatever this says.
    pub placement: Vec<Vec<usize>>,
    /// How many workers there are.
    pub workers: usize,
    /// Whether the spouts start at once.
    pub active: bool,
    /// Which worker this is. Worker 0 coordinates.
    pub index: usize,
    /// The way to the others.
    pub transport: Arc<dyn Transport>,
    /// Used by worker 0 only.
    pub arbiter: Box<dyn Arbiter>,
}

/// One process's share of a running topology. Clones are handles to the same worker, and it is killed
/// when the last is dropped.
///
/// Worker 0 takes the commands, and its outcome is the topology's. Any worker whose outcome is
/// [`RunError::Stuck`] should exit and be started again.
#[derive(Clone)]
pub struct Worker(Arc<Shared>);

struct Shared {
    topology: Topology,
    inlet: Inlet,
    seats: Vec<Arc<SeatHandle>>,
    clock: Clock,
    /// Worker 0's store holds its own.
    _lock: Mutex<Option<Box<dyn Any + Send>>>,
}

impl Drop for Shared {
    fn drop(&mut self) {
        self.inlet.remote.commands.send(Command::Kill);
    }
}

impl Worker {
    /// Starts the worker's threads, and returns at once.
    ///
    /// # Errors
    /// When a local run has the state, or the placement does not fit the topology.
    pub fn start(plan: WorkerPlan) -> Result<Self, RunError> {
        let placement = resolve_placement(&plan).ok_or_else(|| {
            RunError::Misuse(format!("the placement does not fit {:?}", plan.topology))
        })?;
        let WorkerPlan { topology, storage, workers, index, transport, .. } = plan;
        let lock = checkpoint::lock(&*storage, Storage::lock_shared)?;
        let network =
            Arc::new(Network { index, workers, placement, transport, wiring: Default::default() });
        let (remote, clock) = (Arc::new(Remote::new()), Clock::start());
        let inlet = Inlet {
            network: Arc::clone(&network),
            remote: Arc::clone(&remote),
            parts: Arc::default(),
        };
        remote.commands.send(Command::Activate(plan.active));

        let site = Site::new(
            topology.clone(),
            Arc::clone(&storage),
            Probes::default(),
            remote,
            Some(network),
        );
        let seats = site.seats.values().cloned().collect();
        let mut kept_lock = None;
        if index == COORDINATOR {
            let store = CheckpointStore::new(
                storage,
                lock,
                Some(plan.arbiter),
                topology.clone(),
                plan.dropped_state,
            );
            run_on_threads(site, clock, |site| Attempts::new(site, store))?;
        } else {
            kept_lock = Some(lock);
            run_on_threads(site, clock, Follower::new)?;
        }
        Ok(Self(Arc::new(Shared { topology, inlet, seats, clock, _lock: Mutex::new(kept_lock) })))
    }

    fn remote(&self) -> &Remote {
        &self.0.inlet.remote
    }

    /// Where this worker's transport delivers.
    pub fn inlet(&self) -> Inlet {
        self.0.inlet.clone()
    }

    /// Where it stands.
    pub fn status(&self) -> WorkerStatus {
        self.remote().status.lock().clone()
    }

    /// Has `notify` called, on one of the engine's threads, whenever the status may have changed.
    pub fn on_change(&self, notify: impl Fn() + Send + Sync + 'static) {
        self.remote().listeners.lock().push(Box::new(notify));
    }

    /// The chain that has been longest inside one step of users' code: its first component, its task,
    /// and for how long.
    pub fn busiest_task(&self) -> Option<(String, usize, Duration)> {
        let busy = self.0.seats.iter().filter_map(|seat| Some((seat.busy_since()?, seat.head)));
        let (since, TaskId { component, index }) = busy.min()?;
        Some((
            self.0.topology.component(component).name.clone(),
            index,
            self.0.clock.now().saturating_sub(since),
        ))
    }

    /// Pauses the spouts, or lets them go on.
    pub fn set_active(&self, active: bool) {
        self.remote().commands.send(Command::Activate(active));
    }

    /// Asks the topology to stop at a checkpoint.
    pub fn stop(&self) {
        self.remote().commands.send(Command::Stop);
    }

    /// Takes a checkpoint now, and blocks until it is complete.
    ///
    /// # Errors
    /// When the topology ends first.
    pub fn checkpoint(&self) -> Result<(), RunError> {
        let is_complete = self.remote().request_checkpoint();
        let mut status = self.remote().status.lock();
        loop {
            match status.ends_wait(&is_complete) {
                Some(result) => return result,
                None => self.remote().changed.wait(&mut status),
            }
        }
    }
}

/// The placement with each chained task at its head's worker, if it covers the topology.
fn resolve_placement(plan: &WorkerPlan) -> Option<Vec<Vec<usize>>> {
    let worker_of = |task| {
        let head = plan.topology.head_of(task);
        plan.placement.get(head.component)?.get(head.index).copied().filter(|&it| it < plan.workers)
    };
    let components = 0..plan.topology.components().len();
    let placement =
        components.map(|component| plan.topology.tasks_of(component).map(worker_of).collect());
    placement.collect::<Option<_>>().filter(|_| plan.index < plan.workers)
}
