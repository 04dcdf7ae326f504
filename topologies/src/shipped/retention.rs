//! `--keep-days`: the parser decides which days have expired, and tells the bolts that hold them.
//!
//! Days expire when the input ends, so the order of a run's lines cannot matter. A followed log has
//! no end, so there a day expires at a checkpoint, once lines for it have stopped coming.

use std::num::NonZeroU32;

use pampero::formats::{Day, DayRule};
use pampero::prelude::*;
use pampero::{StreamId, TaskList};
use serde::{Deserialize, Serialize};

use super::{PARSE, Setup};

/// The parser's stream, for every task that keeps state by day.
pub(super) const EXPIRY: &str = "expiry";
pub(super) const EXPIRY_FIELDS: [&str; 1] = ["first_kept"];

const STATE: &str = "days";

#[derive(Clone, Copy)]
pub(crate) struct KeepDays {
    pub(crate) days: NonZeroU32,
    pub(crate) follows: bool,
}

/// Day numbers, which only grow.
#[derive(Clone, Copy, Serialize, Deserialize)]
struct Horizon {
    newest: i64,
    first_kept: i64,
}

/// The parser's side.
pub(super) struct Retention {
    keep: KeepDays,
    clock: DayRule,
    horizon: Horizon,
    stored: TaskList<Horizon>,
    oldest_since_checkpoint: i64,
}

impl Retention {
    pub(super) fn new(task: &mut Task, setup: &Setup) -> Result<Option<Self>> {
        let Some(keep) = setup.keep_days else { return Ok(None) };
        let all: Vec<Horizon> = task.restored_list(PARSE, STATE)?;
        let latest =
            |day: fn(&Horizon) -> i64| all.iter().map(day).fold(Day::MIN.number(), i64::max);
        Ok(Some(Self {
            keep,
            clock: setup.day_rule(),
            horizon: Horizon {
                newest: latest(|it| it.newest),
                first_kept: latest(|it| it.first_kept),
            },
            stored: task.list(STATE),
            oldest_since_checkpoint: i64::MAX,
        }))
    }

    /// Rejects a line whose day has expired, since counting it would overwrite that day's totals.
    pub(super) fn admit(&mut self, day: Day, out: &Collector) -> Result {
        if day.number() < self.horizon.first_kept {
            return Err(Error::reject("the line's day has expired under --keep-days"));
        }
        if day.number() > self.horizon.newest && day <= self.clock.at_epoch(out.now() / 1000).day()
        {
            self.horizon.newest = day.number();
        }
        self.oldest_since_checkpoint = self.oldest_since_checkpoint.min(day.number());
        Ok(())
    }

    pub(super) fn finish(&mut self, out: &mut Collector) {
        self.expire_before(i64::MAX, out);
    }

    pub(super) fn flush(&mut self, out: &mut Collector) {
        let still_arriving = std::mem::replace(&mut self.oldest_since_checkpoint, i64::MAX);
        if self.keep.follows {
            self.expire_before(still_arriving, out);
        }
        *self.stored.get_mut() = vec![self.horizon];
    }

    fn expire_before(&mut self, limit: i64, out: &mut Collector) {
        let first_kept = limit.min(self.horizon.newest + 1 - i64::from(self.keep.days.get()));
        if first_kept > self.horizon.first_kept {
            self.horizon.first_kept = first_kept;
            out.on(EXPIRY).emit(first_kept);
        }
    }
}

/// The side of a bolt whose keys start with a day number.
#[derive(Default)]
pub(super) struct Expiry {
    first_kept: Option<i64>,
}

impl Expiry {
    pub(super) fn stream() -> StreamId {
        (PARSE, EXPIRY).into()
    }

    /// Whether `input` is news of an expiry, which is then noted.
    #[inline]
    pub(super) fn hears(&mut self, input: Tuple<'_>) -> Result<bool> {
        let is_news = input.schema().stream() == EXPIRY;
        if is_news {
            self.first_kept = self.first_kept.max(Some(input.get(0)?));
        }
        Ok(is_news)
    }

    /// Which keys to keep, if some have expired. Ask in `flush`, when their last tuples are in.
    pub(super) fn take(&mut self) -> Option<impl Fn(&Key) -> bool + use<>> {
        let first_kept = self.first_kept.take()?;
        Some(move |key: &Key| !key.get::<i64>(0).is_ok_and(|day| day < first_kept))
    }
}
