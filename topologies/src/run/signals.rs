//! Ctrl-C and SIGTERM: the first stops at a checkpoint, and the second exits at once.

use std::io;
use std::sync::atomic::AtomicBool;
use std::sync::{Arc, mpsc};

use pampero::Stopper;
use signal_hook::consts::{SIGINT, SIGTERM};
use signal_hook::flag;
use signal_hook::iterator::Signals;

use crate::terminal;

/// Remembers a signal that comes while the topology is still starting.
pub(super) struct StopSignals(mpsc::SyncSender<Stopper>);

impl StopSignals {
    pub(super) fn listen() -> io::Result<Self> {
        let is_stopping = Arc::new(AtomicBool::new(false));
        for signal in [SIGINT, SIGTERM] {
            // These run in order, so the first signal only arms the exit.
            flag::register_conditional_shutdown(signal, 128 + signal, Arc::clone(&is_stopping))?;
            flag::register(signal, Arc::clone(&is_stopping))?;
        }
        let mut signals = Signals::new([SIGINT, SIGTERM])?;
        let (sender, started) = mpsc::sync_channel::<Stopper>(1);
        std::thread::Builder::new().name("signals".into()).spawn(move || {
            signals.forever().next();
            terminal::note("Stopping at a checkpoint; a second signal exits at once");
            started.recv().map(|stopper| stopper.stop())
        })?;
        Ok(Self(sender))
    }

    /// Says which topology a signal stops.
    pub(super) fn stop(self, topology: Stopper) {
        _ = self.0.send(topology);
    }
}
