//! Setting up a run in this process.

use std::path::PathBuf;
use std::sync::Arc;

use super::{Acks, Collected, Driver, Probes, Running, Simulated, Threads};
use crate::checkpoint::{self, CheckpointStore};
use crate::run::{Remote, Site};
use crate::{LocalStorage, MemoryStorage, RunError, Storage, StreamId, Summary, Topology};

/// Runs a topology in this process, with the same executors as a cluster's workers.
///
/// It keeps the topology's state, in memory unless it is given a folder. So a second run on the same
/// cluster resumes the first, at any parallelism. It needs no async runtime, and works inside one.
///
/// # Examples
/// ```
/// use pampero_core::prelude::*;
///
/// let mut topology = Topology::builder("shout");
/// topology.spout("words", IterSpout::new(["word"], ["to", "be"]));
/// topology
///     .bolt_fn("upper", |input, out| {
///         out.emit(input.get::<&str>("word")?.to_uppercase());
///         Ok(())
///     })
///     .emits(["word"])
///     .shuffle("words");
///
/// let mut cluster = LocalCluster::new();
/// let shouted = cluster.collect("upper");
/// cluster.run(&topology.build()?)?;
/// assert_eq!(shouted.column::<String>("word"), ["TO", "BE"]);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub struct LocalCluster<D: Driver = Threads> {
    driver: D,
    storage: Arc<dyn Storage>,
    dropped: Vec<String>,
    probes: Probes,
}

impl LocalCluster {
    /// A cluster that runs on threads, in real time.
    pub fn new() -> Self {
        Self::with(Threads)
    }
}

impl Default for LocalCluster {
    fn default() -> Self {
        Self::new()
    }
}

impl LocalCluster<Simulated> {
    /// A cluster that runs on the caller's thread, under [simulated time](Simulated).
    pub fn simulated() -> Self {
        Self::with(Simulated::new())
    }
}

impl<D: Driver> LocalCluster<D> {
    fn with(driver: D) -> Self {
        Self {
            driver,
            storage: Arc::new(MemoryStorage::default()),
            dropped: Vec::new(),
            probes: Probes::default(),
        }
    }

    /// Keeps checkpoints in a local folder, so that a later process resumes from them.
    #[must_use]
    pub fn state_dir(self, folder: impl Into<PathBuf>) -> Self {
        self.storage(LocalStorage::new(folder))
    }

    /// Keeps checkpoints in any storage.
    #[must_use]
    pub fn storage(self, storage: impl Storage) -> Self {
        Self { storage: Arc::new(storage), ..self }
    }

    /// Lets the next run lose the stored state of `"component"`, or one piece of it:
    /// `"component/state"`. Without this, state that a topology no longer uses is refused.
    /// Runs in a row that name the same state drop it only once.
    pub fn drop_state(&mut self, name: &str) -> &mut Self {
        self.dropped.push(name.to_owned());
        self
    }

    /// Collects a stream's tuples in the runs that follow. A roll-back takes back those that it undoes.
    pub fn collect(&mut self, stream: impl Into<StreamId>) -> Collected {
        self.probes.add_tap(stream.into())
    }

    /// Records a spout's acks and fails in the runs that follow, which have to be at least once.
    pub fn acks(&mut self, spout: &str) -> Acks {
        self.probes.add_ack_log(spout)
    }

    /// Runs a topology to the end of its input.
    ///
    /// # Errors
    /// See [`start`](Self::start) and [`Running::wait`].
    pub fn run(&mut self, topology: &Topology) -> Result<Summary, RunError> {
        self.start(topology)?.wait()
    }

    /// Starts a topology, and returns once all of its tasks are ready.
    ///
    /// # Errors
    /// When the state is in use, damaged or does not fit, or when a component cannot start.
    pub fn start(&mut self, topology: &Topology) -> Result<Running<D>, RunError> {
        self.probes.check(topology).map_err(RunError::Misuse)?;
        let (storage, remote) = (&self.storage, Arc::new(Remote::new()));
        let lock = checkpoint::lock(&**storage, Storage::lock)?;
        let dropped = std::mem::take(&mut self.dropped);
        let store =
            CheckpointStore::new(Arc::clone(storage), lock, None, topology.clone(), dropped);
        tracing::info!("running `{}` {}", topology.name(), topology.guarantee());
        let site = Site::new(
            topology.clone(),
            Arc::clone(storage),
            self.probes.clone(),
            Arc::clone(&remote),
            None,
        );
        Running::once_started(self.driver.start(site, store)?, topology.clone(), remote)
    }
}
