//! Checking the frames that arrive, and passing them to the current attempt.

use std::collections::{HashMap, VecDeque};
use std::sync::Arc;

use parking_lot::Mutex;

use super::frame::{Pair, Wire};
use super::{COORDINATOR, Network};
use crate::flow::{Batch, Channel, Message};
use crate::run::{Command, Event, Notice, Remote, Wiring};
use crate::topology::TaskId;
use crate::{CodecError, codec};

/// A frame that no worker of this topology would send. Drop the connection that it came on.
#[derive(Debug, thiserror::Error)]
pub enum BadFrame {
    /// Its head cannot be decoded.
    #[error("a frame's head is malformed: {0}")]
    Head(#[from] CodecError),
    /// Its body is not rows of the receiver's inputs.
    #[error("a frame's rows are malformed")]
    Rows,
    /// It names a task or a channel that its sender or this worker does not have.
    #[error("a frame is from or to the wrong worker")]
    Address,
}

/// Where a transport delivers. It may be called from any thread, and never blocks.
#[derive(Clone)]
pub struct Inlet {
    pub(super) network: Arc<Network>,
    pub(super) remote: Arc<Remote>,
    pub(super) parts: Arc<Mutex<SnapshotParts>>,
}

/// The parts of the snapshots that are on their way, and the attempt that they are of.
type SnapshotParts = (u64, HashMap<TaskId, VecDeque<Vec<u8>>>);

impl Inlet {
    /// Call it once sending to `worker` works, before that connection's first [`receive`](Self::receive).
    pub fn connected(&self, worker: usize) {
        self.remote.commands.send(Command::Connected(worker));
    }

    /// Call it after a connection's last `receive`, and before [`connected`](Self::connected) for its replacement.
    pub fn disconnected(&self, worker: usize) {
        // At once, or frames from the next connection could carry a barrier over the gap.
        self.network.attached().inspect(|wiring| wiring.halt(false));
        self.remote.commands.send(Command::Disconnected(worker));
    }

    /// Takes one frame. Those of other attempts are ignored.
    ///
    /// # Errors
    /// When the frame is malformed.
    pub fn receive(&self, worker: usize, head: &[u8], body: Vec<u8>) -> Result<(), BadFrame> {
        let (attempt, wire) = codec::decode_message(head)?;
        if let Wire::Notice(notice) = wire {
            let is_order = matches!(notice, Notice::Launch(_) | Notice::Start | Notice::Halt);
            require(if is_order { worker } else { self.network.index } == COORDINATOR)?;
            self.remote.commands.send(Command::Notice(attempt, notice));
            return Ok(());
        }
        match self.network.attached().filter(|it| it.launch.attempt == attempt && !it.is_halted()) {
            Some(wiring) => self.deliver(&wiring, worker, wire, body),
            None => Ok(()),
        }
    }

    fn deliver(
        &self,
        wiring: &Wiring,
        worker: usize,
        wire: Wire,
        body: Vec<u8>,
    ) -> Result<(), BadFrame> {
        let exists = |task: TaskId| wiring.tasks.binary_search(&task).is_ok();
        let is_senders =
            |task: TaskId| require(exists(task) && self.network.worker_of(task) == worker);
        let channel = |pair: Pair, far: TaskId| -> Result<&Arc<Channel>, BadFrame> {
            is_senders(far)?;
            wiring.channels.get(&pair).ok_or(BadFrame::Address)
        };
        match wire {
            Wire::Rows(pair) => {
                let channel = channel(pair, pair.0)?;
                let widths = wiring.topology.input_widths(pair.1.component);
                let batch =
                    Batch::from_wire(body, &widths, wiring.tasks.len()).ok_or(BadFrame::Rows)?;
                channel.deliver(Message::Rows(batch));
            }
            Wire::Watermark(pair, it) => channel(pair, pair.0)?.deliver(Message::Watermark(it)),
            Wire::Barrier(pair, it) => channel(pair, pair.0)?.deliver(Message::Barrier(it)),
            Wire::Credit(pair, it) => channel(pair, pair.1)?.credit(it),
            Wire::Mail(task, mail) => {
                require(exists(task))?;
                wiring.mailbox(task).ok_or(BadFrame::Address)?.send(mail);
            }
            Wire::SnapshotPart(task) => {
                is_senders(task)?;
                self.with_parts(wiring, task, |parts| parts.push_back(body));
            }
            Wire::Event(mut event) => {
                require(self.network.index == COORDINATOR && event.task().is_none_or(exists))?;
                if let Event::Snapshot(snapshot) = &mut event {
                    let mut places = snapshot.tables.iter_mut().flat_map(|table| &mut table.parts);
                    self.with_parts(wiring, snapshot.task, |parts| {
                        places.try_for_each(|place| parts.pop_front().map(|part| *place = part))
                    })
                    .ok_or(BadFrame::Address)?;
                }
                wiring.events.send(event);
            }
            Wire::Label(split, label) => wiring.set_label(split, label.as_deref()),
            Wire::Notice(_) => {}
        }
        Ok(())
    }

    fn with_parts<R>(
        &self,
        wiring: &Wiring,
        task: TaskId,
        visit: impl FnOnce(&mut VecDeque<Vec<u8>>) -> R,
    ) -> R {
        let mut parts = self.parts.lock();
        if parts.0 != wiring.launch.attempt {
            *parts = (wiring.launch.attempt, HashMap::new());
        }
        visit(parts.1.entry(task).or_default())
    }
}

fn require(is_right: bool) -> Result<(), BadFrame> {
    if is_right { Ok(()) } else { Err(BadFrame::Address) }
}
