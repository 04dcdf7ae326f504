//! Executors: the state machines that run users' code.
//!
//! An executor runs one *chain* of tasks for one attempt, in a `seat` that lasts for the whole run.
//! Its head is a `spout_task`, or a `bolt_head` that reads the
//! queues into a `node`, which is one bolt's or sink's task. Whatever a task emits through its
//! `collector` goes to its `router`, which calls chained nodes directly and batches rows for all others.

mod bolt_head;
mod chain;
mod collector;
mod dead_letter;
mod event_clock;
mod node;
mod node_barrier;
mod pacer;
mod queues;
mod route;
mod router;
mod seat;
mod spout_collector;
mod spout_task;
mod spout_tracking;

use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

pub(crate) use chain::Chain;
pub use collector::{Collector, Emit};
pub(crate) use router::Address;
pub(crate) use seat::{Order, Seat, SeatHandle};
pub use spout_collector::{SpoutCollector, SpoutEmit};

use self::bolt_head::BoltHead;
use self::node::Node;
use self::pacer::Pacer;
use self::router::Router;
use self::seat::Survivors;
use self::spout_task::SpoutTask;
use crate::Guarantee;
use crate::clock::{Machine, NEVER, Step, Time};
use crate::flow::{Barrier, Mailbox};
use crate::run::{Event, Mail, Wiring};
use crate::topology::TaskId;

/// Rows leave at this age if their batch has not filled and their producer has not parked.
const MAX_BATCH_AGE: Duration = Duration::from_millis(1);

/// The first task of a chain, which decides what the chain does next.
trait Head {
    fn router(&mut self) -> &mut Router;

    /// Calls `visit` with each node of the chain, upstream first.
    fn for_each_node(&mut self, visit: &mut dyn FnMut(&mut Node));

    /// Takes mail that is not for every kind of head.
    fn receive(&mut self, _: Mail) {}

    /// Does what is due whether or not output is blocked, and says when more will be.
    fn housekeep(&mut self) -> Time {
        NEVER
    }

    /// Takes in at most the pacer's stride of rows.
    fn work(&mut self, pacer: &Pacer) -> Work;

    /// Moves a barrier along the chain. False while a task is waiting for its tokens.
    fn pass(&mut self, barrier: Barrier) -> bool;

    /// Called when a periodic barrier has left the chain.
    fn resume(&mut self) {}

    /// Called before output is flushed.
    fn update_watermark(&mut self) {}

    fn close(&mut self) {}

    /// Gives up what outlives an attempt under the weaker guarantees.
    fn retire(self: Box<Self>, survivors: &mut Survivors);
}

enum Work {
    Rows(usize),
    Barrier(Barrier),
    IdleUntil(Time),
}

enum Stage {
    Running,
    Passing(Barrier),
    /// The last barrier has passed. Only commits and acks remain.
    Ended,
}

struct Executor {
    head: Box<dyn Head>,
    chain: Rc<Chain>,
    mailbox: Arc<Mailbox<Mail>>,
    pacer: Pacer,
    stage: Stage,
    flushed_at: Time,
    // Last, so that users' components have been dropped by the time it speaks.
    _farewell: Farewell,
}

/// Tells the site that an executor is gone, however it went.
struct Farewell(Arc<Wiring>, TaskId);

impl Drop for Farewell {
    fn drop(&mut self) {
        if std::thread::panicking() {
            self.0.report_failure(self.1, crate::Error::unrecoverable("its executor panicked"));
        }
        self.0.note_exit(self.1);
    }
}

impl Executor {
    /// Makes and starts the tasks of the chain that begins at `head`.
    fn new(wiring: Arc<Wiring>, head: TaskId, survivors: Survivors, now: Time) -> Self {
        let farewell = Farewell(Arc::clone(&wiring), head);
        let mailbox = wiring.mailbox(head).cloned();
        let mailbox = mailbox.unwrap_or_else(|| unreachable!("each seat has a mailbox"));
        let is_spout = wiring.topology.component(head.component).spout().is_some();
        let chain = Rc::new(Chain::new(wiring, Arc::clone(&mailbox.signal), survivors, now));
        let head: Box<dyn Head> = match is_spout {
            true => Box::new(SpoutTask::new(head, &chain)),
            false => Box::new(BoltHead::new(head, &chain)),
        };
        chain.wiring.report(Event::Ready);
        let (pacer, stage) = (Pacer::new(now), Stage::Running);
        Self { head, chain, mailbox, pacer, stage, flushed_at: now, _farewell: farewell }
    }

    fn retire(self) -> Survivors {
        let (mut survivors, chain) = (Survivors::default(), &self.chain);
        if chain.guarantee != Guarantee::ExactlyOnce && chain.is_over() && !chain.wiring.is_last() {
            self.head.retire(&mut survivors);
        }
        survivors
    }

    /// Returns false when the executor has been closed.
    fn serve_mail(&mut self) -> bool {
        for mail in self.mailbox.take_all() {
            match &mail {
                Mail::Barrier(barrier) => self.stage = Stage::Passing(*barrier),
                Mail::Committed(checkpoint) => {
                    self.head.for_each_node(&mut |node| node.commit(*checkpoint));
                }
                Mail::Crash(task) => self.head.for_each_node(&mut |node| node.crash_if(*task)),
                Mail::Close => {
                    self.head.close();
                    self.head.for_each_node(&mut Node::close);
                    if !self.chain.is_over() {
                        self.chain.wiring.report(Event::Closed);
                    }
                    return false;
                }
                _ => {}
            }
            self.head.receive(mail);
        }
        true
    }

    fn is_blocked(&mut self) -> bool {
        if self.chain.may_be_blocked.get() {
            let mut is_blocked = self.head.router().is_full();
            self.head.for_each_node(&mut |node| is_blocked |= node.is_blocked());
            self.chain.may_be_blocked.set(is_blocked);
        }
        self.chain.may_be_blocked.get()
    }

    fn flush(&mut self, now: Time) {
        if matches!(self.stage, Stage::Running) {
            self.head.update_watermark();
        }
        self.head.router().flush();
        self.head.for_each_node(&mut |node| node.router().flush());
        self.chain.flush_acks();
        self.flushed_at = now;
    }

    /// Returns when to be stepped again, unless that is at once.
    fn advance(&mut self, is_blocked: bool) -> Option<Time> {
        match self.stage {
            Stage::Running if !is_blocked => match self.head.work(&self.pacer) {
                Work::Rows(rows) => self.pacer.began(rows),
                Work::Barrier(barrier) => self.stage = Stage::Passing(barrier),
                Work::IdleUntil(time) => return Some(time),
            },
            Stage::Passing(barrier) if self.head.pass(barrier) => {
                self.stage = if barrier.is_last() { Stage::Ended } else { Stage::Running };
                if !barrier.is_last() {
                    self.head.for_each_node(&mut Node::resume);
                    self.head.resume();
                }
            }
            _ => return Some(NEVER),
        }
        None
    }

    fn housekeep(&mut self) -> Time {
        let mut due = self.head.housekeep();
        self.head.for_each_node(&mut |node| due = due.min(node.housekeep()));
        due
    }
}

impl Machine for Executor {
    fn step(&mut self, now: Time) -> Step {
        self.pacer.measure(now);
        self.chain.set_now(now);
        if self.chain.is_over() || !self.serve_mail() {
            return Step::Done;
        }
        if now >= self.flushed_at + MAX_BATCH_AGE {
            self.flush(now);
        }
        self.is_blocked();
        self.housekeep();
        let is_blocked = self.is_blocked();
        let Some(idle_until) = self.advance(is_blocked) else { return Step::Busy };
        // A barrier or a watermark may have made something due, so look again before parking.
        self.flush(now);
        let due = self.housekeep();
        self.flush(now);
        if is_blocked && !self.is_blocked() {
            Step::Busy
        } else {
            Step::IdleUntil(idle_until.min(due))
        }
    }
}
