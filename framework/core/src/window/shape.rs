//! Which windows there are, and on which clock.

use std::fmt;
use std::ops::Range;
use std::time::Duration;

use crate::{Error, Result, clock};

/// The longest window, in milliseconds or tuples. With [`MAX_TIME`] it keeps sums from overflowing.
const MAX_LENGTH: i64 = 100 * 366 * 24 * 3600 * 1000;

/// How far from the epoch an event time may be.
pub(super) const MAX_TIME: u64 = 1 << 62;

/// The most windows that one tuple may be in.
const MAX_OVERLAP: i64 = 100_000;

/// How a stream is cut into windows. Each is `[start, end)`, and an empty one does not fire.
///
/// Windows of a `Duration` go by event time, and fire when the watermark reaches their end, unless
/// they are made to go [`by_processing_time`](Self::by_processing_time).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Windows {
    pub(super) measure: Measure,
    pub(super) shape: Shape,
    mistake: Option<&'static str>,
}

/// What gives a tuple its position.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Measure {
    EventTime,
    ProcessingTime,
    /// The number of the key's tuples before it.
    Count,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Shape {
    Grid(Grid),
    Session { gap: i64 },
}

impl Shape {
    /// The earliest end of a window that holds `position`.
    #[inline]
    pub(super) fn first_end(&self, position: i64) -> i64 {
        match self {
            Self::Grid(grid) => grid.first_end(position),
            Self::Session { gap } => position + gap,
        }
    }
}

impl Windows {
    /// Windows that follow each other, counted from the epoch.
    pub fn tumbling(length: Duration) -> Self {
        Self::sliding(length, length)
    }

    /// Windows that overlap: one ends at each multiple of `slide`.
    pub fn sliding(length: Duration, slide: Duration) -> Self {
        let grid = Grid { length: clock::millis(length), slide: clock::millis(slide), origin: 0 };
        Self::timed(Shape::Grid(grid), &[length, slide])
    }

    /// A window for each burst of a key's tuples. It ends `gap` after its last tuple.
    pub fn session(gap: Duration) -> Self {
        Self::timed(Shape::Session { gap: clock::millis(gap) }, &[gap])
    }

    /// A window for each `length` tuples of a key.
    pub fn tumbling_count(length: u32) -> Self {
        Self::sliding_count(length, length)
    }

    /// A key's last `length` tuples, after each `slide` of them.
    pub fn sliding_count(length: u32, slide: u32) -> Self {
        let grid = Grid { length: length.into(), slide: slide.into(), origin: 0 };
        Self { measure: Measure::Count, shape: Shape::Grid(grid), mistake: None }
    }

    fn timed(shape: Shape, durations: &[Duration]) -> Self {
        let is_whole = durations.iter().all(|it| it.subsec_nanos().is_multiple_of(1_000_000));
        let mistake = (!is_whole).then_some("a window is measured in whole milliseconds");
        Self { measure: Measure::EventTime, shape, mistake }
    }

    /// Goes by the clock as each tuple arrives, so none is late and a replay may fall elsewhere.
    #[must_use]
    pub fn by_processing_time(self) -> Self {
        match self.measure {
            Measure::Count => Self { mistake: Some("a count window goes by no clock"), ..self },
            _ => Self { measure: Measure::ProcessingTime, ..self },
        }
    }

    /// Shifts the windows so that one ends at this time, in epoch milliseconds, such as a midnight in
    /// a zone other than UTC.
    #[must_use]
    pub fn aligned_to(self, time: i64) -> Self {
        match self.shape {
            Shape::Grid(grid) if self.measure != Measure::Count => {
                let origin = time.checked_rem_euclid(grid.slide).unwrap_or(0);
                Self { shape: Shape::Grid(Grid { origin, ..grid }), ..self }
            }
            _ => Self { mistake: Some("sessions and count windows cannot be aligned"), ..self },
        }
    }

    /// The grid of windows that go by event time and are not sessions.
    pub(crate) fn event_time_grid(&self) -> Option<Grid> {
        match self.shape {
            Shape::Grid(grid) if self.measure == Measure::EventTime => Some(grid),
            _ => None,
        }
    }

    pub(super) fn check(&self) -> Result {
        let problem = match (self.mistake, self.shape) {
            (Some(mistake), _) => mistake.into(),
            (_, Shape::Session { gap: 1..=MAX_LENGTH }) => return Ok(()),
            (_, Shape::Session { .. }) => "the gap must be between 1 ms and 100 years".into(),
            (_, Shape::Grid(Grid { length, slide, .. })) => match (length, slide) {
                (0, _) => "the length must be above zero".into(),
                (_, 0) => "the slide must be above zero".into(),
                _ if length > MAX_LENGTH => "the length must be at most 100 years".into(),
                _ if slide > length => {
                    "the slide is longer than the window, so tuples would be lost".into()
                }
                _ if length / slide > MAX_OVERLAP => {
                    format!("each tuple would be in over {MAX_OVERLAP} windows")
                }
                _ => return Ok(()),
            },
        };
        Err(Error::unrecoverable(format_args!("{self}: {problem}")))
    }
}

/// It is part of the name of the stored state, so that a changed window is refused on a restore.
impl fmt::Display for Windows {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (measure, unit) = match self.measure {
            Measure::EventTime => ("event-time", " ms"),
            Measure::ProcessingTime => ("processing-time", " ms"),
            Measure::Count => ("count", ""),
        };
        match self.shape {
            Shape::Session { gap } => write!(f, "{measure} sessions with a gap of {gap} ms"),
            Shape::Grid(Grid { length, slide, origin }) => {
                write!(f, "{measure} windows of {length}{unit} every {slide}{unit}")?;
                if origin == 0 { Ok(()) } else { write!(f, " from {origin}") }
            }
        }
    }
}

/// Windows of one length that end at regular positions.
///
/// Their starts and ends cut the positions into *panes*, at most two for each slide. Each window is a
/// run of whole panes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Grid {
    pub(super) length: i64,
    pub(super) slide: i64,
    origin: i64,
}

impl Grid {
    /// The end of the first window that holds `position`.
    #[inline]
    pub(super) fn first_end(&self, position: i64) -> i64 {
        position - (position - self.origin).rem_euclid(self.slide) + self.slide
    }

    /// Whether to drop expired panes after the window with this end. Dropping them a quarter of a
    /// window at a time spares the other firings a visit to memory that has gone cold.
    pub(super) fn is_time_to_sweep(&self, end: i64) -> bool {
        end.rem_euclid((self.length / 4).max(self.slide)) < self.slide
    }

    /// The pane that holds `position`, which is empty for a time that no window can hold.
    pub(crate) fn pane(&self, position: i64) -> Range<i64> {
        if position.unsigned_abs() > MAX_TIME {
            return position..position;
        }
        let next_end = self.first_end(position);
        let next_start = self.first_end(position + self.length) - self.length;
        next_end.max(next_start) - self.slide..next_end.min(next_start)
    }
}
