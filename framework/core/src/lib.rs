//! The Pampero engine: Storm's model of spouts and bolts, with exact results after any crash.
//!
//! Declare a [`Topology`] of [`Spout`]s, [`Bolt`]s and [`Sink`]s, and run it in a [`LocalCluster`].
//! Programs depend on the `pampero` crate, which re-exports this one beside the connectors.

mod acking;
mod checkpoint;
mod clock;
mod codec;
mod combine;
mod component;
pub mod distributed;
mod error;
mod executor;
mod flow;
mod local;
mod names;
mod run;
mod state;
mod storage;
pub mod testing;
mod topology;
mod tuple;
pub mod window;

pub use acking::Token;
pub use checkpoint::{CheckpointInfo, ComponentInfo, StateError, StateId, StateInfo};
pub use codec::CodecError;
pub use component::{
    Bolt, Counter, Discovery, IntoBolt, IntoSimpleSpout, IntoSink, IterSpout, Next, Prepare,
    SimpleSpout, Sink, Split, SplitReader, Splits, Spout, Task,
};
pub use error::{Blame, Error, ErrorKind, Result};
pub use executor::{Collector, Emit, SpoutCollector, SpoutEmit};
pub use local::{
    Acks, Collected, Driver, Feed, LocalCluster, Running, Simulated, Stopper, Threads,
};
pub use run::{Counts, DeadLetter, RunError, Summary};
pub use state::{Entry, Keyed, KeyedMap, KeyedSet, MapView, TaskList, Timers, When};
pub use storage::{LocalStorage, MemoryStorage, Storage, StorageEntry, StorageWriter};
pub use topology::outline::{
    ComponentKind, ComponentOutline, InputOutline, Needs, Outline, StreamOutline,
};
pub use topology::{
    BuildError, CustomGrouping, DEAD_LETTERS, Declaration, EventTime, Guarantee, Receives, Sends,
    StreamId, Topology, TopologyBuilder, kind,
};
pub use tuple::{
    DEFAULT_STREAM, Field, FromValue, Key, ListRef, MAX_NESTING, MAX_TUPLE_BYTES, MapRef, Origin,
    OwnedTuple, Row, Schema, ToValue, Tuple, Value, ValueRef,
};

/// What most topologies need: `use pampero::prelude::*`.
pub mod prelude {
    pub use crate::window::Windows;
    pub use crate::{
        Blame, Bolt, Collector, Discovery, Error, EventTime, Feed, Guarantee, IterSpout, Key,
        Keyed, KeyedMap, KeyedSet, LocalCluster, Next, Prepare, Result, SimpleSpout, Sink, Split,
        SplitReader, Splits, Spout, SpoutCollector, Task, Timers, Token, Topology, Tuple, Value,
        ValueRef, When,
    };
}
