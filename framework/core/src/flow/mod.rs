//! How rows and control messages get from one thread to another.
//!
//! A producer encodes rows into a `batch`, its `outbound` decides when the batch leaves, and a `channel`
//! carries it to one consumer, in order with watermarks and barriers. All else goes by `mailbox`.

mod batch;
mod channel;
mod mailbox;
mod message;
mod outbound;
mod signal;

pub(crate) use batch::{Batch, BatchRow, Lineage, MAX_INPUTS};
pub(crate) use channel::{Channel, Credit, End, FarEnd, Spares};
pub(crate) use mailbox::Mailbox;
pub(crate) use message::{Barrier, BarrierKind, Message, Watermark};
pub(crate) use outbound::Outbound;
pub(crate) use signal::Signal;
