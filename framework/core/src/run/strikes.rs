//! Giving up after repeated failure without progress.

use std::time::Duration;

use crate::topology::Settings;
use crate::{Error, clock};

const FIRST_PAUSE: Duration = Duration::from_millis(5);
const LONGEST_PAUSE: Duration = Duration::from_secs(1);

#[derive(Default)]
pub(crate) struct Strikes {
    count: u32,
    progress: u64,
}

impl Strikes {
    pub(crate) fn clear(&mut self) {
        self.count = 0;
    }

    /// Clears the strikes if `work_done` has grown since it was last given.
    pub(crate) fn note_progress_up_to(&mut self, work_done: u64) {
        if work_done > self.progress {
            (self.count, self.progress) = (0, work_done);
        }
    }

    /// Counts a failure. Returns the pause before the next try, or `None` when there is to be none.
    pub(crate) fn next_pause(&mut self, settings: &Settings) -> Option<Duration> {
        self.count += 1;
        (self.count <= settings.max_restarts).then(|| match self.count {
            1 => Duration::ZERO,
            count => clock::back_off(FIRST_PAUSE, count - 1, LONGEST_PAUSE),
        })
    }

    /// As [`next_pause`](Self::next_pause), with the error to give up with.
    pub(crate) fn add(&mut self, error: Error, settings: &Settings) -> Result<Duration, Error> {
        self.next_pause(settings).ok_or_else(|| self.final_error(error))
    }

    fn final_error(&self, error: Error) -> Error {
        match self.count {
            0 | 1 => Error::unrecoverable(error),
            count => {
                Error::unrecoverable(format_args!("failed {count} times without progress: {error}"))
            }
        }
    }
}
