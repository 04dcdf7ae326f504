//! The engine's notion of time, and the state machines that are driven by it.

use std::time::{Duration, Instant, SystemTime};

/// Time since the Unix epoch, real or simulated. It never goes back.
pub(crate) type Time = Duration;

/// A deadline that never comes.
pub(crate) const NEVER: Time = Duration::MAX;

pub(crate) fn millis(time: Time) -> i64 {
    i64::try_from(time.as_millis()).unwrap_or(i64::MAX)
}

pub(crate) fn from_millis(millis: i64) -> Time {
    Duration::from_millis(millis.try_into().unwrap_or(0))
}

/// The first multiple of `interval` after `now`.
pub(crate) fn next_beat(now: Time, interval: Duration) -> Time {
    now + interval - Duration::from_nanos_u128(now.as_nanos() % interval.as_nanos())
}

/// The pause before try number `failures + 1`: it doubles each time, up to `limit`.
pub(crate) fn back_off(first: Duration, failures: u32, limit: Duration) -> Duration {
    first.saturating_mul(1 << failures.saturating_sub(1).min(20)).min(limit)
}

/// Wall time at the start plus monotonic time since, so that setting the clock fires no time-out.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Clock {
    wall_at_start: Time,
    start: Instant,
}

impl Clock {
    pub(crate) fn start() -> Self {
        let wall = SystemTime::now().duration_since(SystemTime::UNIX_EPOCH);
        Self { wall_at_start: wall.unwrap_or_default(), start: Instant::now() }
    }

    pub(crate) fn now(&self) -> Time {
        self.wall_at_start + self.start.elapsed()
    }
}

/// What a state machine needs after a step.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Step {
    /// Step it again at once.
    Busy,
    /// Step it when it is woken, or at this time.
    IdleUntil(Time),
    /// It has ended.
    Done,
}

/// Something that does a bounded amount of work each time it is told the time.
pub(crate) trait Machine {
    fn step(&mut self, now: Time) -> Step;
}
