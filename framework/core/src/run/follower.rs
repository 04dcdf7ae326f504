//! A worker without the coordinator: it wires, starts and halts its share of each attempt as it is told.

use std::sync::Arc;

use super::{Command, Launch, Notice, RunError, Site, Wiring};
use crate::clock::{Machine, NEVER, Step, Time};

pub(crate) struct Follower {
    site: Site,
    current: Option<Arc<Wiring>>,
    /// When the current attempt's executors have to be gone, once it has been halted.
    deadline: Option<Time>,
    /// The next attempt, until the last has gone and all workers are connected.
    next: Option<Launch>,
}

impl Follower {
    pub(crate) fn new(site: Site) -> Self {
        Self { site, current: None, deadline: None, next: None }
    }

    fn halt(&mut self, now: Time) {
        let Some(wiring) = &self.current else { return };
        wiring.halt(false);
        self.deadline.get_or_insert(now + self.site.topology.settings().message_timeout);
        self.site.remote.update(|status| status.is_running = false);
    }

    fn obey(&mut self, command: Command, now: Time) {
        let live = self.current.clone().filter(|_| self.deadline.is_none());
        match command {
            Command::Connected(worker) => _ = self.site.peers.insert(worker),
            Command::Disconnected(worker) => {
                self.site.peers.remove(&worker);
                self.next.take_if(|_| worker == 0);
                live.inspect(|wiring| wiring.notify_coordinator(Notice::Lost(worker)));
                self.halt(now);
            }
            Command::Notice(_, Notice::Launch(launch)) => {
                self.next = Some(*launch);
                self.halt(now);
            }
            Command::Notice(_, Notice::Halt) => {
                self.next = None;
                self.halt(now);
            }
            Command::Notice(attempt, Notice::Start) => {
                if let Some(wiring) = live.filter(|wiring| wiring.launch.attempt == attempt) {
                    self.site.start(&wiring);
                    self.site
                        .remote
                        .update(|status| (status.is_running, status.attempt) = (true, attempt));
                }
            }
            _ => {}
        }
    }

    fn advance(&mut self, now: Time) -> Result<Time, RunError> {
        if let (Some(wiring), Some(deadline)) = (&self.current, self.deadline) {
            if !wiring.is_vacated_by(deadline, now)? {
                return Ok(deadline);
            }
            (self.current, self.deadline) = (None, None);
        }
        if let Some(launch) = self.next.take_if(|_| self.site.is_connected()) {
            self.current.insert(self.site.wire(launch)).notify_coordinator(Notice::Wired);
        }
        Ok(NEVER)
    }
}

impl Machine for Follower {
    fn step(&mut self, now: Time) -> Step {
        let mut outcome = Ok(());
        for command in self.site.remote.commands.take_all() {
            if let Command::Kill = command {
                self.halt(now);
                outcome = Err(RunError::Ended);
            }
            self.obey(command, now);
        }
        outcome.and_then(|()| self.advance(now)).map_or_else(
            |error| {
                self.site.remote.update(|status| status.outcome = Some(Err(error)));
                Step::Done
            },
            Step::IdleUntil,
        )
    }
}
