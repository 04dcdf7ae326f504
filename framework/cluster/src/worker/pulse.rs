//! A worker's side of its work folder and its log.

use std::cell::OnceCell;
use std::collections::BTreeMap;
use std::convert::Infallible;
use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime};

use pampero_core::distributed::Worker;
use pampero_core::{Counts, Summary};
use parking_lot::Mutex;
use tokio::sync::Notify;

use crate::error::{Context, Error, Result};
use crate::launch::{BusyTask, LOCK, PULSE, PULSE_INTERVAL, Pulse, WorkOrder};
use crate::runtime::blocking;

/// Only worker 0 knows of checkpoints. Any other has made progress once an attempt has lasted this long.
const LASTING_ATTEMPT: Duration = Duration::from_secs(2);

pub(super) struct Heart<'a> {
    order: &'a WorkOrder,
    /// The engine, and its components' names.
    engine: OnceCell<(Worker, Vec<String>)>,
    changed: Arc<Notify>,
    pulse: Arc<Mutex<Pulse>>,
}

impl<'a> Heart<'a> {
    /// Takes the work folder, for as long as the process lives.
    pub(super) fn claim(order: &'a WorkOrder) -> Result<Self> {
        let claim = || {
            let mut lock = File::options().append(true).open(order.folder.join(LOCK))?;
            lock.try_lock()?;
            lock.set_len(0)?;
            lock.write_all(std::process::id().to_string().as_bytes())?;
            std::mem::forget(lock);
            io::Result::Ok(())
        };
        claim().context(format_args!("cannot lock {}", order.folder.display()))?;
        let (engine, changed, pulse) = Default::default();
        Ok(Self { order, engine, changed, pulse })
    }

    pub(super) fn watch(&self, engine: &Worker, components: Vec<String>) {
        let changed = Arc::clone(&self.changed);
        engine.on_change(move || changed.notify_one());
        _ = self.engine.set((engine.clone(), components));
    }

    pub(super) async fn beat(&self) -> Infallible {
        let mut running_since = None;
        loop {
            if let Some((engine, components)) = self.engine.get() {
                let status = engine.status();
                let since = running_since.filter(|&(attempt, _)| attempt == status.attempt);
                running_since =
                    since.or(Some((status.attempt, Instant::now()))).filter(|_| status.is_running);
                let has_lasted =
                    running_since.is_some_and(|(_, since)| since.elapsed() >= LASTING_ATTEMPT);
                let busiest = engine.busiest_task();
                let mut pulse = self.pulse.lock();
                *pulse = Pulse {
                    has_progressed: pulse.has_progressed
                        || status.checkpoint > 0
                        || (self.order.id.index > 0 && has_lasted),
                    busiest: busiest.map(|(component, index, time)| BusyTask {
                        component,
                        index,
                        time,
                    }),
                    checkpoint: status.checkpoint,
                    rollbacks: status.rollbacks,
                    counts: status.summary.map(|it| counts(&it, components)).unwrap_or_default(),
                    failure: None,
                };
            }
            // Tuples cross the network on this thread, so it never waits for the disk.
            let (pulse, file, log) = (Arc::clone(&self.pulse), self.file(), self.order.log.clone());
            _ = blocking(move || Ok(write(&pulse.lock(), &file).and(follow_rotation(&log))?)).await;
            _ = tokio::time::timeout(PULSE_INTERVAL, self.changed.notified()).await;
        }
    }

    /// Leaves the cause of the worker's exit for its supervisor.
    pub(super) fn fail(&self, error: &Error) {
        let mut pulse = self.pulse.lock();
        pulse.failure = Some(error.to_string());
        _ = write(&pulse, &self.file());
    }

    fn file(&self) -> PathBuf {
        self.order.folder.join(PULSE)
    }
}

fn write(pulse: &Pulse, file: &Path) -> io::Result<()> {
    let next = file.with_extension("next");
    let replaced =
        fs::write(&next, serde_json::to_vec(pulse)?).and_then(|()| fs::rename(&next, file));
    // A full disk must not make a worker look frozen.
    replaced.or_else(|_| append_to(file)?.set_modified(SystemTime::now()))
}

fn follow_rotation(log: &Path) -> io::Result<()> {
    if !log.exists() {
        let log = append_to(log)?;
        rustix::stdio::dup2_stdout(&log)?;
        rustix::stdio::dup2_stderr(&log)?;
    }
    Ok(())
}

fn append_to(file: &Path) -> io::Result<File> {
    File::options().create(true).append(true).open(file)
}

pub(super) fn counts(summary: &Summary, components: &[String]) -> BTreeMap<String, Counts> {
    components.iter().map(|name| (name.clone(), summary.of(name))).collect()
}
