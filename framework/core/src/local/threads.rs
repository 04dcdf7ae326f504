//! Real time: each state machine on a thread of its own.

use std::io;
use std::sync::Arc;
use std::thread;
use std::time::{Duration, Instant};

use super::driver::{Drive, Driver};
use crate::RunError;
use crate::checkpoint::CheckpointStore;
use crate::clock::{Clock, Machine, Step};
use crate::executor::Seat;
use crate::flow::Signal;
use crate::run::{Attempts, Remote, Site, WorkerStatus};

/// How often a test's condition is looked at, since nothing tells when it changes.
const CONDITION_INTERVAL: Duration = Duration::from_millis(1);

/// Runs each chain of tasks on a thread of its own, in real time.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Threads;

impl Driver for Threads {}

impl Drive for Threads {
    const PATIENCE: Duration = Duration::from_secs(60);

    fn start(&self, site: Site, store: CheckpointStore) -> Result<Self, RunError> {
        run_on_threads(site, Clock::start(), |site| Attempts::new(site, store)).map(|()| Self)
    }

    fn run_until(
        &mut self,
        remote: &Remote,
        limit: Option<Duration>,
        condition: &mut dyn FnMut(&WorkerStatus) -> bool,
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

/// Starts a thread for each of a site's seats, and one for the machine that looks after them.
pub(crate) fn run_on_threads<M: Machine>(
    site: Site,
    clock: Clock,
    keeper: impl FnOnce(Site) -> M + Send + 'static,
) -> Result<(), RunError> {
    let no_thread = |error| RunError::Misuse(format!("a thread could not be started: {error}"));
    for (head, seat) in site.seats.clone() {
        let name = format!("{}-{}", site.topology.component(head.component).name, head.index);
        spawn(name, Arc::clone(&seat.orders.signal), clock, || Seat::new(seat))
            .map_err(no_thread)?;
    }
    let signal = Arc::clone(&site.remote.commands.signal);
    spawn("coordinator".into(), signal, clock, || keeper(site)).map_err(no_thread)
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
