//! Deciding where a topology runs. These are pure functions: facts go in and a plan comes out.
//!
//! Chains of tasks are dealt to workers, and workers are then seated on supervisors. The first step
//! does not look at the supervisors, so losing a host moves its workers and changes no task's worker.

mod dealing;
mod seating;
mod shortage;
#[cfg(test)]
mod tests;

use pampero_core::Outline;
use serde::{Deserialize, Serialize};

pub use shortage::Shortage;

/// An amount of CPU and memory.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Resources {
    /// Thousandths of a core.
    pub millicores: u64,
    /// MiB of memory.
    pub memory_mib: u64,
}

impl Resources {
    fn covers(self, need: Self) -> bool {
        self.millicores >= need.millicores && self.memory_mib >= need.memory_mib
    }

    /// Both amounts together.
    pub fn plus(self, other: Self) -> Self {
        self.combine(other, u64::saturating_add)
    }

    /// What is left after `other` is taken, down to nothing.
    pub fn minus(self, other: Self) -> Self {
        self.combine(other, u64::saturating_sub)
    }

    fn combine(self, other: Self, operation: fn(u64, u64) -> u64) -> Self {
        Self {
            millicores: operation(self.millicores, other.millicores),
            memory_mib: operation(self.memory_mib, other.memory_mib),
        }
    }

    fn total(amounts: impl IntoIterator<Item = Self>) -> Self {
        amounts.into_iter().fold(Self::default(), Self::plus)
    }

    /// One number to rank by: the CPU's and the memory's shares of `whole`, added and scaled.
    fn share_of(self, whole: Self) -> u128 {
        let part = self.combine(whole, u64::min);
        let scaled = |amount: u64, other: u64| u128::from(amount) * u128::from(other.max(1));
        scaled(part.millicores, whole.memory_mib) + scaled(part.memory_mib, whole.millicores)
    }
}

/// Whether a supervisor takes workers.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Availability {
    /// It does.
    #[default]
    Open,
    /// Only those that fit nowhere else, because it has been failing.
    Avoided,
    /// It takes none, and loses those it has.
    Draining,
}

/// What one supervisor has left. What the topology being scheduled already holds counts as free.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Offer {
    /// The supervisor's name.
    pub supervisor: String,
    /// Its host, which other supervisors may share.
    pub host: String,
    /// How many more workers it can run.
    pub slots: usize,
    /// Its CPU and memory that are not reserved.
    pub free: Resources,
    /// Whether it takes workers.
    pub availability: Availability,
}

/// What to schedule.
#[derive(Clone, Copy, Debug)]
pub struct Request<'a> {
    /// The topology. If it [needs one host](Outline::needs_one_host), all its workers share one.
    pub outline: &'a Outline,
    /// How many workers are wanted. There is at least one, and never more than there are chains.
    pub workers: usize,
    /// The live supervisors.
    pub offers: &'a [Offer],
    /// The only hosts that it may use, if it may not use them all.
    pub hosts: Option<&'a [String]>,
    /// Where it ran before. The outline and the number of workers may have changed since.
    pub previous: Option<&'a Schedule>,
}

/// Where a topology runs.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Schedule {
    /// Where each worker runs.
    pub workers: Vec<Seat>,
    /// The components' names, in the outline's order.
    pub components: Vec<String>,
    /// For each component, the index of each task's worker.
    pub placement: Vec<Vec<usize>>,
}

/// Where one worker runs.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Seat {
    /// The supervisor's name.
    pub supervisor: String,
    /// The supervisor's host.
    pub host: String,
    /// What the worker's tasks reserve.
    pub reserved: Resources,
}

/// Plans where a topology runs: chains together, each component even over the workers, workers spread
/// over the hosts, and whatever can stay where it was left there.
///
/// # Errors
/// What the cluster lacks.
pub fn schedule(request: &Request<'_>) -> Result<Schedule, Shortage> {
    let dealt = dealing::deal(request.outline, request.workers, request.previous);
    Ok(Schedule {
        workers: seating::seat(request, &dealt.needs)?,
        components: request.outline.components.iter().map(|it| it.name.clone()).collect(),
        placement: dealt.placement,
    })
}
