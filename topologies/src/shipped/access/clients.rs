//! Counts each client's views, and reports once in each checkpoint how that changed its days.

use std::collections::BTreeMap;

use pampero::prelude::*;

use super::TOP;
use super::figures::{Figures, Top};
use crate::shipped::retention::Expiry;

pub(super) struct Clients {
    /// By day and client.
    views: Keyed<i64>,
    /// By day, since the last flush.
    changes: BTreeMap<i64, (Figures, Top)>,
    expiry: Expiry,
}

impl Clients {
    pub(super) fn new(task: &mut Task) -> Self {
        Self { views: task.keyed("views"), changes: BTreeMap::new(), expiry: Expiry::default() }
    }
}

impl Bolt for Clients {
    fn execute(&mut self, input: Tuple<'_>, _: &mut Collector) -> Result {
        if self.expiry.hears(input)? {
            return Ok(());
        }
        let (day, client) = (input.get("day")?, input.get::<&[u8]>("client")?);
        let mut views = self.views.entry((day, client)).or_default();
        *views += 1;

        let (figures, top) = self.changes.entry(day).or_default();
        figures.views += 1;
        figures.pages += i64::from(input.get::<bool>("is_page")?);
        figures.registrations += i64::from(input.get::<bool>("is_registration")?);
        figures.clients += i64::from(*views == 1);
        figures.bounces += i64::from(*views == 1) - i64::from(*views == 2);
        top.offer(client, *views);
        Ok(())
    }

    fn flush(&mut self, out: &mut Collector) -> Result {
        for (day, (figures, top)) in std::mem::take(&mut self.changes) {
            out.emit_struct(&Figures { day, ..figures });
            top.0.iter().for_each(|(client, views)| out.on(TOP).emit((day, client, views)));
        }
        if let Some(is_kept) = self.expiry.take() {
            self.views.retain(|key, _| is_kept(key));
        }
        Ok(())
    }
}
