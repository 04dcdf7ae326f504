//! Real engines joined by real sockets, in one process.

mod frames;
mod peers;
mod results;

use std::io;

use pampero_core::distributed::{Arbiter, Worker, WorkerPlan, WorkerStatus};
use pampero_core::{MemoryStorage, Topology};
use tokio::sync::Notify;
use tokio_util::task::AbortOnDropHandle;

use super::*;
use crate::security::Credentials;

/// Far longer than anything takes. It only turns a hang into a failure.
const PATIENCE: Duration = Duration::from_secs(60);

#[derive(Clone, Default)]
struct Pointer(Arc<parking_lot::Mutex<Option<Vec<u8>>>>);

impl Arbiter for Pointer {
    fn read(&mut self) -> io::Result<Option<Vec<u8>>> {
        Ok(self.0.lock().clone())
    }

    fn compare_and_set(&mut self, pointer: &[u8]) -> io::Result<()> {
        *self.0.lock() = Some(pointer.to_vec());
        Ok(())
    }
}

fn first_of(workers: usize) -> Member {
    let cluster = Credentials::create(tempfile::tempdir().unwrap()).unwrap();
    Member {
        credential: cluster.for_topology("test"),
        generation: 7,
        workers,
        index: 0,
        host: "here".into(),
        silence_limit: PATIENCE * 2,
    }
}

async fn bind(member: Member) -> Mesh {
    Mesh::bind("127.0.0.1:0", member).await.unwrap()
}

/// A running worker, with a view of the directory that is its own.
struct Node {
    engine: Worker,
    endpoint: Endpoint,
    directory: watch::Sender<Directory>,
    changed: Arc<Notify>,
    _mesh: AbortOnDropHandle<Infallible>,
}

impl Node {
    /// Tasks are dealt round the workers, each component starting one further on.
    async fn start(member: Member, topology: &Topology, storage: &MemoryStorage) -> Self {
        let Member { workers, index, .. } = member;
        let mesh = bind(member).await;
        let placement = (topology.outline().components.iter().zip(0..))
            .map(|(it, first)| (first..first + it.parallelism).map(|at| at % workers).collect())
            .collect();
        let engine = Worker::start(WorkerPlan {
            topology: topology.clone(),
            storage: Arc::new(storage.clone()),
            dropped_state: Vec::new(),
            placement,
            workers,
            index,
            active: true,
            transport: mesh.transport(),
            arbiter: Box::new(Pointer::default()),
        })
        .unwrap();
        let changed = Arc::new(Notify::new());
        let notify = changed.clone();
        engine.on_change(move || notify.notify_one());
        let (directory, published) = watch::channel(vec![None; workers]);
        let endpoint = mesh.endpoint("127.0.0.1");
        let _mesh = AbortOnDropHandle::new(tokio::spawn(mesh.run(engine.inlet(), published)));
        Self { engine, endpoint, directory, changed, _mesh }
    }

    fn learn(&self, index: usize, endpoint: Option<Endpoint>) {
        self.directory.send_modify(|directory| directory[index] = endpoint);
    }

    async fn until(&self, condition: impl Fn(&WorkerStatus) -> bool) -> WorkerStatus {
        loop {
            let status = self.engine.status();
            if condition(&status) {
                return status;
            }
            let changed = tokio::time::timeout(PATIENCE, self.changed.notified()).await;
            changed.unwrap_or_else(|_| panic!("still {status:?}"));
        }
    }
}
