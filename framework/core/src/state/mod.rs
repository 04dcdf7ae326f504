//! Managed state: what survives a failure and moves on a rescale.
//!
//! The handles ([`Keyed`], [`KeyedMap`], [`KeyedSet`], [`Timers`]) are views of a `Table`, which writes
//! its changes as `records` at each checkpoint and bounds their history with a `sweep`.

mod keyed;
mod list;
mod map;
mod records;
mod set;
mod slots;
mod sweep;
mod table;
mod task_store;
mod timers;

pub use keyed::{Entry, Keyed};
pub use list::TaskList;
pub use map::{KeyedMap, MapView};
pub use set::KeyedSet;
pub(crate) use slots::WARM_ROWS;
pub(crate) use task_store::TaskStore;
pub use timers::{Timers, When};
