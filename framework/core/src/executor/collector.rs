//! How a bolt emits, and holds its input.

use std::sync::Arc;

use serde::Serialize;
use smallvec::SmallVec;

use super::{Address, Router};
use crate::acking::{Token, TokenDesk, new_edge};
use crate::flow::Lineage;
use crate::tuple::Stamp;
use crate::{Origin, Row, Tuple, ValueRef};

/// A bolt's output.
///
/// An emit in `execute` is anchored to the input, and inherits its event time and origin.
/// Emits cannot fail: a mistake, such as the wrong number of values, stops the topology with a message.
///
/// ```
/// # use pampero_core::prelude::*;
/// fn execute(input: Tuple<'_>, out: &mut Collector) -> Result {
///     let price: i64 = input.get("price")?;
///     out.emit(("total", price));
///     out.on("large").emit(input);
///     Ok(())
/// }
/// ```
pub struct Collector {
    pub(super) router: Router,
    /// The input being handled: its stamp, its roots, and the XOR of the edges made from it so far.
    pub(super) stamp: Stamp,
    pub(super) roots: Vec<u64>,
    pub(super) xor: u64,
    /// It grows whenever the stamp or the roots may have changed.
    pub(super) family: u64,
    pub(super) watermark: i64,
    pub(super) desk: Arc<TokenDesk>,
    pub(super) tokens_out: usize,
}

impl Collector {
    /// Emits a row on the default stream.
    #[inline]
    pub fn emit(&mut self, row: impl Row) {
        self.router.tally.counts.emitted += 1;
        let lineage = Lineage { stamp: &self.stamp, roots: &self.roots, family: self.family };
        self.xor ^= self.router.send_by_default(&row, lineage);
    }

    /// Emits a serde struct on the default stream, matching its fields to the stream's by name.
    pub fn emit_struct(&mut self, record: &impl Serialize) {
        self.begin().emit_struct(record);
    }

    #[inline]
    fn begin(&mut self) -> Emit<'_> {
        let (to, inherited) = (self.router.default, self.stamp);
        Emit { out: self, to, direct: None, inherited, event_time: None, tokens: None }
    }

    /// Begins an emit on a named stream.
    #[inline]
    pub fn on(&mut self, stream: &str) -> Emit<'_> {
        self.begin().on(stream)
    }

    /// Begins an emit to one task of a component with a direct grouping.
    pub fn to<'a>(&'a mut self, component: &'a str, task: usize) -> Emit<'a> {
        self.begin().to(component, task)
    }

    /// Begins an emit with this event time, in epoch milliseconds.
    #[inline]
    pub fn at(&mut self, event_time: i64) -> Emit<'_> {
        self.begin().at(event_time)
    }

    /// Begins an emit that is anchored to held tuples. See [`Emit::anchored`].
    pub fn anchored<'a>(&'a mut self, tokens: impl IntoIterator<Item = &'a Token>) -> Emit<'a> {
        self.begin().anchored(tokens)
    }

    /// Begins an emit that is outside the input's tree, so that its failure replays nothing.
    pub fn unanchored(&mut self) -> Emit<'_> {
        self.anchored([])
    }

    /// Takes over the duty to settle the current input, so that returning `Ok` does not complete it.
    pub fn hold(&mut self, input: Tuple<'_>) -> Token {
        let edge = new_edge();
        self.xor ^= edge;
        self.tokens_out += 1;
        Token::new(input.into_owned(), &self.roots, edge, Arc::clone(&self.desk))
    }

    /// Gives the current input's trees a whole message time-out again, from now.
    pub fn reset_timeout(&self) {
        self.router.chain.wiring.reset_timeouts(self.roots.iter().copied());
    }

    /// Processing time in epoch milliseconds. It is read about every 100 µs of work, not for each tuple.
    #[inline]
    pub fn now(&self) -> i64 {
        self.router.chain.now_millis()
    }

    /// The event time before which no more tuples are expected; one that comes is late.
    /// It is `i64::MIN` until the first watermark arrives, and it is restored with a checkpoint.
    #[inline]
    pub fn watermark(&self) -> i64 {
        self.watermark
    }
}

/// An emit from a bolt that is being put together.
#[must_use = "nothing is sent until `emit`"]
pub struct Emit<'a> {
    out: &'a mut Collector,
    to: Address,
    direct: Option<(&'a str, usize)>,
    inherited: Stamp,
    event_time: Option<i64>,
    /// `None` to anchor to the current input.
    tokens: Option<SmallVec<[&'a Token; 2]>>,
}

impl<'a> Emit<'a> {
    /// Uses a named stream.
    #[inline]
    pub fn on(mut self, stream: &str) -> Self {
        self.out.router.select_stream(stream, &mut self.to);
        self
    }

    /// Names the task, of a component with a direct grouping, that gets the tuple.
    pub fn to(mut self, component: &'a str, task: usize) -> Self {
        self.direct = Some((component, task));
        self
    }

    /// Sets the event time, in epoch milliseconds.
    #[inline]
    pub fn at(mut self, event_time: i64) -> Self {
        self.event_time = Some(event_time);
        self
    }

    pub(crate) fn origin(mut self, origin: Origin) -> Self {
        self.inherited.origin = origin;
        self
    }

    /// Anchors to these tokens instead of the current input: if the new tuple fails, they all do.
    /// It inherits the first one's origin and, unless one has been set, its event time.
    pub fn anchored(mut self, tokens: impl IntoIterator<Item = &'a Token>) -> Self {
        let tokens: SmallVec<[&Token; 2]> = tokens.into_iter().collect();
        self.inherited = tokens.first().map_or(self.inherited, |first| first.tuple().stamp());
        self.tokens = Some(tokens);
        self
    }

    /// Sends a row.
    #[inline]
    pub fn emit(mut self, row: impl Row) {
        row.with_values(|values| self.send(values));
    }

    /// Sends a serde struct, matching its fields to the stream's by name.
    pub fn emit_struct(mut self, record: &impl Serialize) {
        let to = self.to;
        Router::with_struct(&mut self, |this| &mut this.out.router, to, record, Self::send);
    }

    fn send(&mut self, values: &[ValueRef<'_>]) {
        let Collector { router, roots, xor, .. } = &mut *self.out;
        let direct =
            self.direct.map(|(component, task)| router.select_task(self.to, component, task));
        let Some(to) = direct.unwrap_or(Some(self.to)) else { return };
        router.tally.counts.emitted += 1;
        let stamp =
            Stamp { time: self.event_time.unwrap_or(self.inherited.time), ..self.inherited };
        let Some(tokens) = &self.tokens else {
            *xor ^= router.send(to, values, Lineage::lone(&stamp, roots));
            return;
        };
        // Exactly one token has to answer for the new edges to each root, or they would cancel out.
        let mut anchors: SmallVec<[_; 4]> =
            tokens.iter().flat_map(|token| token.anchors()).collect();
        anchors.sort_unstable_by_key(|anchor| anchor.0);
        anchors.dedup_by_key(|anchor| anchor.0);
        let roots: SmallVec<[_; 4]> = anchors.iter().map(|anchor| anchor.0).collect();
        let edges = router.send(to, values, Lineage::lone(&stamp, &roots));
        anchors.iter().for_each(|(_, xor)| xor.set(xor.get() ^ edges));
    }
}
