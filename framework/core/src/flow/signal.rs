//! Waking a parked state machine.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread::{self, Thread};
use std::time::Duration;

/// Tells one state machine that there is something new for it.
///
/// The flag is what counts, not the thread's park token, which users' code may use up.
#[derive(Debug, Default)]
pub(crate) struct Signal {
    raised: AtomicBool,
    thread: OnceLock<Thread>,
}

impl Signal {
    pub(crate) fn raise(&self) {
        if !self.raised.swap(true, Ordering::SeqCst)
            && let Some(thread) = self.thread.get()
        {
            thread.unpark();
        }
    }

    /// Lowers the signal, and returns whether it was raised. Look for work after this, not before.
    pub(crate) fn take(&self) -> bool {
        self.raised.swap(false, Ordering::SeqCst)
    }

    /// Makes the calling thread the one that [`raise`](Self::raise) wakes.
    pub(crate) fn bind(&self) {
        self.thread.get_or_init(thread::current);
    }

    /// Whether a thread of its own drives the machine, so that it may wait.
    pub(crate) fn is_bound(&self) -> bool {
        self.thread.get().is_some()
    }

    /// Parks the bound thread, unless the signal is raised. It may return early.
    pub(crate) fn wait(&self, limit: Duration) {
        if !self.take() {
            thread::park_timeout(limit);
            self.take();
        }
    }
}
