//! What a check reports, and how records are compared with those expected.

use std::fmt;

use crate::{Error, Result};

/// How many wrong records a message lists.
const EXAMPLES: usize = 5;

/// A broken promise: the case that showed it, and what was wrong.
#[derive(Clone, thiserror::Error)]
#[error("{case}: {fault}")]
#[non_exhaustive]
pub struct Violation {
    /// What was being tried.
    pub case: String,
    /// What went wrong.
    pub fault: String,
}

impl Violation {
    pub(super) fn check(case: impl fmt::Display, outcome: Result) -> Result<(), Self> {
        outcome.map_err(|error| Self { case: case.to_string(), fault: error.to_string() })
    }
}

/// The message alone, because this is what a failed test prints.
impl fmt::Debug for Violation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{self}")
    }
}

/// How often each record may be seen.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Times {
    AtMostOnce,
    Once,
    AtLeastOnce,
}

/// Checks that `seen` holds the records `0..count` and no others.
pub(super) fn compare(seen: &[u64], count: u64, times: Times) -> Result {
    let (known, foreign): (Vec<u64>, Vec<u64>) = seen.iter().partition(|&&record| record < count);
    let mut tally = vec![0_u32; count as usize];
    known.iter().for_each(|&record| tally[record as usize] += 1);
    let those = |is_wrong: &dyn Fn(u32) -> bool| -> Vec<u64> {
        (0..count).filter(|&record| is_wrong(tally[record as usize])).collect()
    };
    let faults = [
        ("lost", those(&|seen| seen == 0 && times != Times::AtMostOnce)),
        ("repeated", those(&|seen| seen > 1 && times != Times::AtLeastOnce)),
        ("seen that should not be", foreign),
    ];
    let faults: Vec<String> = faults
        .iter()
        .filter(|(_, records)| !records.is_empty())
        .map(|(fault, records)| {
            let examples = &records[..records.len().min(EXAMPLES)];
            format!("{} records {fault}, such as {examples:?}", records.len())
        })
        .collect();
    if faults.is_empty() { Ok(()) } else { Err(Error::fail(faults.join("; "))) }
}
