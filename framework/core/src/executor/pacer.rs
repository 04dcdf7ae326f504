//! Measuring what a row costs, to size the runs between clock readings and the queues in front.

use std::time::Duration;

use crate::clock::Time;

/// The work between two readings of the clock.
const STRIDE_TIME: Duration = Duration::from_micros(100);

/// The longest run, which bounds how late a chain is when its rows suddenly become slow.
const MAX_STRIDE: usize = 512;

/// The work that a queue admits.
const QUEUE_TIME: Duration = Duration::from_millis(100);

pub(super) struct Pacer {
    stride: usize,
    step_began: Time,
    rows_in_step: usize,
    /// Recent rows, and the time that they took.
    rows: u64,
    spent: Duration,
}

impl Pacer {
    pub(super) fn new(now: Time) -> Self {
        Self { stride: 1, step_began: now, rows_in_step: 0, rows: 0, spent: Duration::ZERO }
    }

    /// Notes the rows of the current step, whose time is known at the next.
    pub(super) fn began(&mut self, rows: usize) {
        self.rows_in_step = rows;
    }

    pub(super) fn measure(&mut self, now: Time) {
        let spent = now - std::mem::replace(&mut self.step_began, now);
        let rows = std::mem::take(&mut self.rows_in_step);
        if rows == 0 {
            return;
        }
        if self.spent > QUEUE_TIME && self.rows > 1 {
            self.spent = self.spent.mul_f64((self.rows / 2) as f64 / self.rows as f64);
            self.rows /= 2;
        }
        self.rows += rows as u64;
        self.spent += spent;
        let fitting = rows_within(STRIDE_TIME, rows as u64, spent);
        self.stride = fitting.min(2 * self.stride).clamp(1, MAX_STRIDE);
    }

    /// How many rows to take in one step.
    pub(super) fn stride(&self) -> usize {
        self.stride
    }

    /// How many rows a queue should admit. A few quick rows prove little, so it opens gradually.
    pub(super) fn queue_rows(&self) -> usize {
        rows_within(QUEUE_TIME, self.rows, self.spent).min(self.rows.saturating_mul(4) as usize)
    }
}

fn rows_within(time: Duration, rows: u64, spent: Duration) -> usize {
    // With no time spent this is infinite or NaN, which `as` turns into the maximum or zero.
    (rows as f64 * time.as_secs_f64() / spent.as_secs_f64()) as usize
}

#[cfg(test)]
mod tests {
    use super::*;

    fn run(pacer: &mut Pacer, now: &mut Time, steps: usize, each_row: Duration) {
        for _ in 0..steps {
            pacer.began(pacer.stride());
            *now += each_row * pacer.stride() as u32;
            pacer.measure(*now);
        }
    }

    #[test]
    fn the_stride_and_the_queue_follow_the_cost_of_a_row() {
        let mut now = Time::ZERO;
        let mut pacer = Pacer::new(now);
        run(&mut pacer, &mut now, 5000, Duration::from_nanos(50));
        assert_eq!(pacer.stride(), MAX_STRIDE);
        assert!((1_900_000..2_100_000).contains(&pacer.queue_rows()));

        run(&mut pacer, &mut now, 200, Duration::from_millis(10));
        assert_eq!(pacer.stride(), 1);
        assert!((9..=11).contains(&pacer.queue_rows()), "{}", pacer.queue_rows());
    }
}
