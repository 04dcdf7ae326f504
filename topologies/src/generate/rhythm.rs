//! When things happen: quiet nights, busy evenings, busier weekends.

use std::num::NonZeroU16;

use fastrand::Rng;
use pampero::formats::LocalTime;

/// 2018-12-20 00:00:00 in China, a Thursday.
const START_MILLIS: i64 = 1_545_235_200_000;
const CHINA_OFFSET_SECONDS: i64 = 8 * 3600;
const MINUTE_MILLIS: f64 = 60_000.0;
const DAY_MINUTES: usize = 24 * 60;

/// Relative traffic as each hour starts.
const HOURS: [u8; 24] =
    [38, 20, 11, 7, 6, 8, 17, 33, 52, 68, 80, 78, 70, 73, 77, 76, 71, 65, 68, 84, 97, 100, 88, 62];
/// Relative traffic on each day of the week, from Thursday.
const WEEKDAYS: [f64; 7] = [1.0, 1.08, 1.3, 1.24, 0.92, 0.94, 0.97];

/// The time on the servers' clocks.
pub(super) fn china_time(millis: i64) -> LocalTime {
    LocalTime::from_seconds(millis / 1000 + CHINA_OFFSET_SECONDS)
}

/// Gives each line an equal share of the period's traffic, so any number of lines fills the same days.
pub(super) struct Rhythm {
    share: f64,
    last_minute: usize,
    minute: usize,
    minute_traffic: f64,
    /// How much of the current minute's traffic comes before the next line.
    used: f64,
}

impl Rhythm {
    pub(super) fn new(lines: u64, days: NonZeroU16) -> Self {
        let minutes = usize::from(days.get()) * DAY_MINUTES;
        let share = (0..minutes).map(traffic).sum::<f64>() / lines.max(1) as f64;
        Self {
            share,
            last_minute: minutes - 1,
            minute: 0,
            minute_traffic: traffic(0),
            used: share / 2.0,
        }
    }

    /// The next line's time in epoch milliseconds.
    pub(super) fn next_millis(&mut self, random: &mut Rng) -> i64 {
        while self.used >= self.minute_traffic && self.minute < self.last_minute {
            self.used -= self.minute_traffic;
            self.minute += 1;
            self.minute_traffic = traffic(self.minute);
        }
        let within = (self.used / self.minute_traffic * MINUTE_MILLIS).min(MINUTE_MILLIS - 1.0);
        self.used += self.share;
        // A server logs a request when it ends, so slow ones are out of order.
        let lateness = match random.u32(..4096) {
            0 => random.i64(0..600_000),
            1..128 => random.i64(0..5_000),
            _ => 0,
        };
        START_MILLIS + ((self.minute as f64 * MINUTE_MILLIS + within) as i64 - lateness).max(0)
    }
}

fn traffic(minute: usize) -> f64 {
    let [this_hour, next_hour] = [0, 1].map(|ahead| f64::from(HOURS[(minute / 60 + ahead) % 24]));
    let level = this_hour + (next_hour - this_hour) * (minute % 60) as f64 / 60.0;
    level * WEEKDAYS[minute / DAY_MINUTES % 7]
}
