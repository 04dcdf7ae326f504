//! Log line parsers that borrow from the line and never allocate.
//!
//! A line is bytes without its line end, and need not be UTF-8. Each parser has a fast path for
//! the form that programs write, and a slower one for the forms that people save.
//!
//! ```
//! use pampero_formats::{ActionLine, ActionSet, DayRule};
//!
//! let wanted: ActionSet = "Buy,Shopping_Car".parse()?;
//! let mut days = DayRule::new(Some("America/Los_Angeles".parse()?));
//!
//! let line = ActionLine::parse(b"10.0.0.1\tHainan\t2018-12-20\t1545286960749\t7\tshop.test\tBUY")?;
//! assert_eq!(wanted.find(line.action()), Some("Buy"));
//! assert_eq!(line.date().to_string(), "2018-12-20");
//! assert_eq!(days.day(line.date(), line.second()).to_string(), "2018-12-19");
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod access;
mod action;
mod action_set;
mod date_spelling;
mod day;
mod digits;
mod error;
mod fields;
mod request;
mod time;
mod zone;

pub use access::AccessLine;
pub use action::ActionLine;
pub use action_set::{ActionSet, ActionSetError, SHOP_ACTIONS};
pub use day::Day;
pub use error::ParseError;
pub use request::Request;
pub use time::{LocalTime, LogTime};
pub use zone::{DayRule, UnknownZone, Zone};
