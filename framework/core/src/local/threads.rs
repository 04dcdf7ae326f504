//! Real time: each state machine on a thread of its own.

use std::io;
use std::sync::Arc;
use std::thread;
use std::time::{Duration, Instant};

use super::driver::{Drive, Driver, Prepared};
use crate::RunError;
use crate::clock::{Clock, Machine, Step};
use crate::executor::Executor;
use crate::flow::Signal;
use crate::run::{Attempts, Launcher, Remote, Status, Wiring};
use crate::topology::TaskId;

/// How often a test's condition is looked at, since nothing tells when it changes.
const CONDITION_INTERVAL: Duration = Duration::from_millis(1);

/// Runs each chain of tasks on a thread of its own, in real time.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Threads;

impl Driver for Threads {}

impl Drive for Threads {
    const PATIENCE: Duration = Duration::from_secs(60);

    fn start(
        &self,
        Prepared { topology, store, probes, remote }: Prepared,
    ) -> Result<Self, RunError> {
        let (clock, signal) = (Clock::start(), Arc::clone(&remote.commands.signal));
        let attempts = Attempts::new(topology, store, Spawner(clock), probes, remote);
        let spawned = spawn("coordinator".into(), signal, clock, || attempts);
        spawned
            .map(|()| Self)
            .map_err(|error| RunError::Misuse(format!("no thread could be started: {error}")))
    }

    fn run_until(
        &mut self,
        remote: &Remote,
        limit: Option<Duration>,
        condition: &mut dyn FnMut(&Status) -> bool,
    ) -> bool {
        let (began, mut status) = (Instant::now(), remote.status.lock());
        while !condition(&status) {
            match limit {
                None => remote.changed.wait(&mut status),
                Some(limit) if began.elapsed() >= limit => return false,
                Some(_) => _ = remote.changed.wait_for(&mut status, CONDITION_INTERVAL),
            }
        }
        true
    }
}

struct Spawner(Clock);

impl Launcher for Spawner {
    fn launch(&mut self, wiring: &Arc<Wiring>, head: TaskId) -> io::Result<()> {
        let name = format!("{}-{}", wiring.topology.component(head.component).name, head.index);
        let (wiring, clock) = (Arc::clone(wiring), self.0);
        let signal = Arc::clone(&wiring.mailbox(head).signal);
        spawn(name, signal, clock, move || Executor::new(wiring, head, clock.now()))
    }
}

/// Makes a machine on a new thread, and steps it there until it is done.
fn spawn<M: Machine>(
    name: String,
    signal: Arc<Signal>,
    clock: Clock,
    make: impl FnOnce() -> M + Send + 'static,
) -> io::Result<()> {
    let drive = move || {
        signal.bind();
        let mut machine = make();
        loop {
            match machine.step(clock.now()) {
                Step::Busy => {}
                Step::IdleUntil(time) => signal.wait(time.saturating_sub(clock.now())),
                Step::Done => return,
            }
        }
    };
    thread::Builder::new().name(name).spawn(drive).map(drop)
}
