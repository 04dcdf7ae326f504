//! The part of a topology that runs in this process: a seat for each of its chains.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::{Launch, Remote, Wiring};
use crate::distributed::Network;
use crate::executor::{Order, SeatHandle};
use crate::local::Probes;
use crate::topology::TaskId;
use crate::{Storage, Topology};

pub(crate) struct Site {
    pub(crate) topology: Topology,
    pub(super) storage: Arc<dyn Storage>,
    pub(super) probes: Probes,
    pub(crate) remote: Arc<Remote>,
    /// Present when other workers run the rest.
    pub(super) network: Option<Arc<Network>>,
    /// The other workers that are connected.
    pub(super) peers: BTreeSet<usize>,
    pub(crate) seats: BTreeMap<TaskId, Arc<SeatHandle>>,
}

impl Site {
    pub(crate) fn new(
        topology: Topology,
        storage: Arc<dyn Storage>,
        probes: Probes,
        remote: Arc<Remote>,
        network: Option<Arc<Network>>,
    ) -> Self {
        let heads =
            topology.heads().filter(|&head| network.as_ref().is_none_or(|it| it.is_here(head)));
        let seats = heads.map(|head| (head, Arc::new(SeatHandle::new(head)))).collect();
        Self { topology, storage, probes, remote, network, peers: BTreeSet::new(), seats }
    }

    pub(super) fn other_workers(&self) -> usize {
        self.network.as_ref().map_or(0, |network| network.workers - 1)
    }

    pub(super) fn is_connected(&self) -> bool {
        self.peers.len() == self.other_workers()
    }

    /// Makes an attempt's mailboxes and channels, from which moment other workers may send to them.
    pub(super) fn wire(&self, launch: Launch) -> Arc<Wiring> {
        let wiring = Arc::new(Wiring::new(self, launch));
        self.network.iter().for_each(|network| network.attach(&wiring));
        wiring
    }

    pub(super) fn start(&self, wiring: &Arc<Wiring>) {
        wiring.running.lock().extend(self.seats.keys());
        self.seats.values().for_each(|seat| seat.orders.send(Order::Start(Arc::clone(wiring))));
    }
}

impl Drop for Site {
    fn drop(&mut self) {
        self.seats.values().for_each(|seat| seat.orders.send(Order::Leave));
    }
}
