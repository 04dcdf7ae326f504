//! What the operations under way are working on, so that no two work on the same thing.

use std::cell::{Cell, RefCell};
use std::collections::BTreeSet;

use tokio::sync::Notify;

use crate::error::{Error, Result};
use crate::records::Deployment;

#[derive(Default)]
pub(super) struct Claims {
    held: RefCell<BTreeSet<String>>,
    ever_taken: Cell<u64>,
    pub(super) released: Notify,
}

pub(super) struct Claim<'a> {
    claims: &'a Claims,
    subject: String,
}

impl Claims {
    /// Claims a topology's name or a state folder.
    pub(super) fn take(&self, subject: impl ToString) -> Result<Claim<'_>> {
        let subject = subject.to_string();
        if !self.held.borrow_mut().insert(subject.clone()) {
            return Err(Error::conflict(format_args!("another command is working on `{subject}`")));
        }
        self.ever_taken.set(self.ever_taken.get() + 1);
        Ok(Claim { claims: self, subject })
    }

    /// Claims a state folder by each of its paths.
    pub(super) fn take_state(&self, deployment: &Deployment) -> Result<Vec<Claim<'_>>> {
        deployment.state_paths().map(|path| self.take(path.display())).collect()
    }

    /// Names the present spell without any claim, if this is one.
    pub(super) fn lull(&self) -> Option<u64> {
        self.held.borrow().is_empty().then(|| self.ever_taken.get())
    }
}

impl Drop for Claim<'_> {
    fn drop(&mut self) {
        self.claims.held.borrow_mut().remove(&self.subject);
        self.claims.released.notify_one();
    }
}
