//! A day's figures and its top clients, whole or as one task's changes to them.

use std::cmp::Reverse;
use std::ops::AddAssign;

use serde::{Deserialize, Serialize};

pub(super) const TOP_CLIENTS: usize = 20;

/// A top client has more views than this.
const TOP_THRESHOLD: i64 = 20;

#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub(super) struct Figures {
    pub(super) day: i64,
    pub(super) views: i64,
    pub(super) pages: i64,
    pub(super) clients: i64,
    pub(super) registrations: i64,
    pub(super) bounces: i64,
}

impl AddAssign for Figures {
    fn add_assign(&mut self, change: Self) {
        self.views += change.views;
        self.pages += change.pages;
        self.clients += change.clients;
        self.registrations += change.registrations;
        self.bounces += change.bounces;
    }
}

/// The busiest clients and their views, best first.
///
/// Views only grow, so a client that has dropped out can return only with a new offer.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct Top(pub(super) Vec<(Vec<u8>, i64)>);

impl Top {
    /// Takes a client's total so far.
    #[inline]
    pub(super) fn offer(&mut self, client: &[u8], views: i64) {
        let list = &mut self.0;
        let outranks =
            |other: &(Vec<u8>, i64)| (Reverse(views), client) < (Reverse(other.1), &other.0);
        if views <= TOP_THRESHOLD || !list.get(TOP_CLIENTS - 1).is_none_or(outranks) {
            return;
        }
        let known = list.iter().position(|other| other.0 == client);
        if known.is_none() && list.len() < TOP_CLIENTS {
            list.push(Default::default());
        }
        let from = known.unwrap_or(list.len() - 1);
        let to = list[..from].partition_point(|other| !outranks(other));
        client.clone_into(&mut list[from].0);
        list[from].1 = views;
        list[to..=from].rotate_right(1);
    }
}
