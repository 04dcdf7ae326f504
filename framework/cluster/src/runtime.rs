//! What every process of a cluster runs on: one thread of events, its log, and its signals.

use std::backtrace::{Backtrace, BacktraceStatus};
use std::io;

use tokio::signal::unix::{SignalKind, signal};
use tracing::Level;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::prelude::*;

use crate::error::{Error, Result};
use crate::security::redact;

pub(crate) fn block_on<T>(work: impl Future<Output = Result<T>>) -> Result<T> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let result = runtime.block_on(work);
    // A thread may be blocked for as long as some other process lives.
    runtime.shutdown_background();
    result
}

/// Does work that may block, such as syncing a file, without holding up sessions and pulses.
pub(crate) async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> Result<T> + Send + 'static,
) -> Result<T> {
    tokio::task::spawn_blocking(work).await.map_err(Error::failed)?
}

/// Logs to standard error, unless the program has set up its own log.
pub(crate) fn start_log() {
    let levels = Targets::new().with_default(Level::INFO).with_target("zookeeper_client", None);
    let lines = tracing_subscriber::fmt().with_writer(|| Redacted).with_target(false).finish();
    _ = lines.with(levels).try_init();
}

/// Reports panics as the standard hook does, but without passwords.
pub(crate) fn redact_panics() {
    std::panic::set_hook(Box::new(|panic| {
        let (thread, trace) = (std::thread::current(), Backtrace::capture());
        let mut report = format!("thread '{}' {panic}\n", thread.name().unwrap_or("<unnamed>"));
        if trace.status() == BacktraceStatus::Captured {
            report += &trace.to_string();
        }
        _ = io::Write::write_all(&mut Redacted, report.as_bytes());
    }));
}

/// Standard error without passwords, which a component's error may quote. Each write is a whole event.
struct Redacted;

impl io::Write for Redacted {
    fn write(&mut self, event: &[u8]) -> io::Result<usize> {
        let shown = redact(&String::from_utf8_lossy(event));
        io::stderr().write_all(shown.as_bytes()).map(|()| event.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// Catches SIGTERM and Ctrl-C from now on. The future ends at the first.
pub(crate) fn termination() -> Result<impl Future<Output = ()>> {
    let (mut term, mut interrupt) =
        (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
    Ok(async move {
        tokio::select! {
            _ = term.recv() => {}
            _ = interrupt.recv() => {}
        }
    })
}

/// How long a daemon lives.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Lifetime {
    /// Until SIGTERM or Ctrl-C. A supervisor's workers run on.
    Service,
    /// Also until its standard input closes, as it does when the process that started it ends in any
    /// way. A supervisor's workers then end too.
    Tethered,
}

impl Lifetime {
    /// Never ends, unless the daemon is tethered and its standard input closes.
    pub(crate) async fn cut(self) {
        match self {
            Self::Service => std::future::pending().await,
            Self::Tethered => {
                _ = blocking(|| Ok(io::copy(&mut io::stdin(), &mut io::sink())?)).await
            }
        }
    }
}

/// Sleeps until a deadline, or for ever when there is none.
pub(crate) async fn sleep_until(deadline: Option<std::time::Instant>) {
    match deadline {
        Some(deadline) => tokio::time::sleep_until(deadline.into()).await,
        None => std::future::pending().await,
    }
}
