//! Pre-aggregating before a fields grouping, so that far fewer tuples cross it.

use std::ops::Range;
use std::sync::Arc;

use indexmap::IndexMap;

use crate::topology::Component;
use crate::tuple::ValueList;
use crate::tuple::key::BorrowedKey;
use crate::window::{Aggregate, Grid, is_provisional};
use crate::{
    Bolt, Collector, Declaration, Guarantee, Key, Result, StreamId, Task, Token, TopologyBuilder,
    Tuple, Value, ValueRef, kind, names,
};

/// A task flushes when it holds this many partial results.
const MAX_KEYS: usize = 1 << 16;

/// Under at least once, it also flushes when this many inputs wait for their acks.
const MAX_TOKENS: usize = 4096;

/// The event time of a tuple that has none.
const NO_TIME: i64 = i64::MIN;

impl TopologyBuilder {
    /// Adds a bolt that folds the tuples of `source` by `key`, and emits the key's fields and the
    /// aggregate's. These results are partial: a later bolt adds up each key's.
    ///
    /// Give it the parallelism of `source`, so that it is [chained](Declaration::local_or_shuffle).
    /// It holds at most 65,536 results, and emits them when it is full or [flushed](Bolt::flush).
    ///
    /// Tuples with event times are folded only with those of the same millisecond or, when all
    /// subscribers are tumbling or sliding windows, of the same windows. No result is made late.
    pub fn combiner(
        &mut self,
        name: &str,
        source: impl Into<StreamId>,
        key: impl IntoIterator<Item = impl Into<String>>,
        aggregate: impl Aggregate,
    ) -> Declaration<'_, kind::Bolt> {
        let key = names::owned(key);
        let fields = [key.clone(), aggregate.emits()].concat();
        let reads = [key.clone(), aggregate.reads()].concat();
        let aggregate = Arc::new(aggregate);
        let mut bolt = self.bolt(name, move |task| Combiner::new(&aggregate, &key, task));
        bolt.component().check = Some(Arc::new(move |components, this| {
            let [input] = &this.inputs[..] else {
                return Err(crate::Error::unrecoverable("a combiner has only one input"));
            };
            reads.iter().try_for_each(|field| input.schema(components).index_of(field).map(drop))
        }));
        bolt.emits(fields).local_or_shuffle(source)
    }
}

struct Combiner<A: Aggregate> {
    aggregate: Arc<A>,
    key_fields: Vec<usize>,
    /// By the key, followed by the result's event time if it has one.
    held: IndexMap<Key, Held<A::Partial>, foldhash::fast::RandomState>,
    earliest: i64,
    panes: Panes,
    holds_tokens: bool,
    tokens: usize,
    row: Vec<Value>,
}

struct Held<P> {
    partial: P,
    time: i64,
    tokens: Vec<Token>,
}

impl<A: Aggregate> Combiner<A> {
    fn new(aggregate: &Arc<A>, key: &[String], task: &Task) -> Result<Self> {
        Ok(Self {
            aggregate: Arc::clone(aggregate),
            key_fields: key.iter().map(|it| task.inputs[0].index_of(it)).collect::<Result<_>>()?,
            held: IndexMap::default(),
            earliest: i64::MAX,
            panes: Panes::downstream_of(task),
            holds_tokens: task.guarantee() == Guarantee::AtLeastOnce,
            tokens: 0,
            row: Vec::new(),
        })
    }

    /// Fills `row` with a result's values, and returns them after the key's.
    fn result<'a>(
        aggregate: &A,
        key: impl Iterator<Item = ValueRef<'a>>,
        partial: &A::Partial,
        row: &'a mut Vec<Value>,
    ) -> ValueList<'a> {
        row.clear();
        aggregate.output(partial, row);
        key.chain(row.iter().map(Value::as_ref)).collect()
    }
}

impl<A: Aggregate> Bolt for Combiner<A> {
    fn execute(&mut self, input: Tuple<'_>, out: &mut Collector) -> Result {
        let partial = self.aggregate.lift(input)?;
        let mut key: ValueList<'_> = self.key_fields.iter().map(|&at| input.values()[at]).collect();
        let time = match input.event_time() {
            None => NO_TIME,
            // A window downstream has to see these for what they are.
            Some(time) if time < out.watermark() || is_provisional(input) => {
                let key = key.iter().copied();
                out.emit(&Self::result(&self.aggregate, key, &partial, &mut self.row)[..]);
                return Ok(());
            }
            Some(time) => {
                let time = self.panes.last_time_with(time);
                key.push(ValueRef::Int(time));
                self.earliest = self.earliest.min(time);
                time
            }
        };
        let held = match self.held.get_index_of(&BorrowedKey(&key)) {
            Some(index) => {
                self.aggregate.merge(&mut self.held[index].partial, &partial);
                index
            }
            None => {
                let held = Held { partial, time, tokens: Vec::new() };
                self.held.insert_full(Key::new(&key[..]), held).0
            }
        };
        if self.holds_tokens {
            self.held[held].tokens.push(out.hold(input));
            self.tokens += 1;
        }
        if self.held.len() >= MAX_KEYS || self.tokens >= MAX_TOKENS {
            self.flush(out)?;
        }
        Ok(())
    }

    fn watermark(&mut self, out: &mut Collector) -> Result {
        if self.earliest < out.watermark() { self.flush(out) } else { Ok(()) }
    }

    fn flush(&mut self, out: &mut Collector) -> Result {
        (self.earliest, self.tokens) = (i64::MAX, 0);
        for (key, Held { partial, time, tokens }) in self.held.drain(..) {
            let key = key.values().take(self.key_fields.len());
            let row = Self::result(&self.aggregate, key, &partial, &mut self.row);
            out.anchored(&tokens).at(time).emit(&row[..]);
            tokens.into_iter().for_each(Token::ack);
        }
        Ok(())
    }
}

/// The stretches of event time that no subscriber tells apart.
struct Panes {
    /// Empty when some subscriber may care about every millisecond.
    grids: Vec<Grid>,
    last_used: Range<i64>,
}

impl Panes {
    fn downstream_of(task: &Task) -> Self {
        let subscribes = |other: &&Component| {
            other.inputs.iter().any(|it| it.component == task.id.component && it.stream == 0)
        };
        let subscribers = task.wiring.topology.components().iter().filter(subscribes);
        let grids: Option<_> = subscribers.map(|it| it.windows?.event_time_grid()).collect();
        Self { grids: grids.unwrap_or_default(), last_used: 0..0 }
    }

    /// The latest time that is in all the same windows as `time`.
    #[inline]
    fn last_time_with(&mut self, time: i64) -> i64 {
        if !self.last_used.contains(&time) {
            let panes = self.grids.iter().map(|grid| grid.pane(time));
            match panes.reduce(|one, other| one.start.max(other.start)..one.end.min(other.end)) {
                Some(shared) if !shared.is_empty() => self.last_used = shared,
                _ => return time,
            }
        }
        self.last_used.end - 1
    }
}
