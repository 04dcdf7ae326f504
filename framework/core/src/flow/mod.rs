//! How rows and control messages get from one thread to another.
//!
//! A producer encodes rows into a `batch`, its `outbound` decides when the batch leaves, and a `channel`
//! carries it to one consumer, in order with watermarks and barriers. All else goes by `mailbox`.

mod batch;
mod channel;
mod mailbox;
mod outbound;
mod signal;

pub(crate) use batch::{Batch, MAX_INPUTS, RowHead};
pub(crate) use channel::{Barrier, BarrierKind, Channel, Message, Watermark};
pub(crate) use mailbox::Mailbox;
pub(crate) use outbound::Outbound;
pub(crate) use signal::Signal;
