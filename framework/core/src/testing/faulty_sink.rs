//! A wrapper that crashes a sink at a chosen step.

use std::fmt;
use std::sync::Arc;

use parking_lot::Mutex;

use crate::{Error, ErrorKind, Guarantee, Prepare, Result, Sink, Tuple};

/// Where a sink can crash.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Step {
    Written,
    Prepared,
    Committing,
    Committed,
    Recovered,
}

impl fmt::Display for Step {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Written => "after a write",
            Self::Prepared => "after prepare",
            Self::Committing => "between prepare and commit",
            Self::Committed => "after a commit, which is then finished twice",
            Self::Recovered => "during recovery",
        })
    }
}

/// The crash that is to come. Clones share it, and the first task to reach its step springs it.
#[derive(Clone, Default)]
pub(super) struct Trap(Arc<Mutex<State>>);

#[derive(Clone, Copy, Default)]
enum State {
    #[default]
    Clear,
    Set(Step, ErrorKind),
    /// The whole process has died, so no other task gets any further.
    Dead,
}

impl Trap {
    /// An unrecoverable crash stands for the death of the process.
    pub(super) fn set(&self, step: Step, kind: ErrorKind) {
        *self.0.lock() = State::Set(step, kind);
    }

    /// Clears the trap for the next run.
    pub(super) fn check_sprung(&self) -> Result {
        match std::mem::take(&mut *self.0.lock()) {
            State::Set(step, _) => {
                Err(Error::fail(format_args!("the sink never got to crash {step}")))
            }
            _ => Ok(()),
        }
    }

    fn pass(&self, step: Step) -> Result {
        let mut state = self.0.lock();
        let kind = match *state {
            State::Set(at, kind) if at == step => kind,
            State::Dead => ErrorKind::Unrecoverable,
            _ => return Ok(()),
        };
        *state = if kind == ErrorKind::Unrecoverable { State::Dead } else { State::Clear };
        Err(Error::new(kind, format_args!("crashed on purpose {step}")))
    }
}

pub(super) struct FaultySink<S> {
    pub(super) sink: S,
    pub(super) trap: Trap,
}

impl<S: Sink> Sink for FaultySink<S> {
    type Pending = S::Pending;

    fn recover(&mut self, pending: Vec<S::Pending>) -> Result {
        let has_work = !pending.is_empty();
        self.sink.recover(pending)?;
        if has_work { self.trap.pass(Step::Recovered) } else { Ok(()) }
    }

    fn write(&mut self, input: Tuple<'_>) -> Result {
        self.sink.write(input)?;
        self.trap.pass(Step::Written)
    }

    fn prepare(&mut self, point: Prepare) -> Result<Option<S::Pending>> {
        let pending = self.sink.prepare(point)?;
        self.trap.pass(Step::Prepared)?;
        Ok(pending)
    }

    fn commit(&mut self, pending: S::Pending) -> Result {
        self.trap.pass(Step::Committing)?;
        self.sink.commit(pending)?;
        self.trap.pass(Step::Committed)
    }

    fn buffered_bytes(&self) -> usize {
        self.sink.buffered_bytes()
    }

    fn close(&mut self) -> Result {
        self.sink.close()
    }

    fn guarantee() -> Guarantee {
        S::guarantee()
    }
}
