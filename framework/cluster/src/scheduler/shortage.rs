//! Saying why a topology does not fit.

use std::fmt;

use super::Resources;

/// What a cluster lacks to run a topology. It displays as a sentence for the user.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Shortage {
    pub(super) lack: Lack,
    pub(super) hosts: Option<Vec<String>>,
    pub(super) one_host: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Lack {
    Supervisors,
    Undrained,
    Slots {
        needed: usize,
        free: usize,
    },
    Resources {
        needed: Resources,
        free: Resources,
    },
    /// There is enough in all, but not in one place for one of the workers.
    Room {
        needed: Resources,
        most: Resources,
    },
}

impl std::error::Error for Shortage {}

impl fmt::Display for Shortage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let allowed = match self.hosts.as_deref() {
            None => String::new(),
            Some([]) => return f.write_str("there is no host that it may run on"),
            Some([host]) => format!(" on host `{host}`"),
            Some(hosts) => format!(" on the hosts `{}`", hosts.join("`, `")),
        };
        let chooses_host = self.one_host && self.hosts.as_ref().is_none_or(|it| it.len() > 1);
        let place = if chooses_host { " on one host" } else { &allowed };
        match self.lack {
            Lack::Supervisors => write!(f, "no supervisor is running{allowed}"),
            Lack::Undrained => write!(f, "every supervisor{allowed} is draining"),
            Lack::Slots { needed, free } => {
                let plural = if needed == 1 { "" } else { "s" };
                let verb = if free == 1 { "is" } else { "are" };
                write!(f, "it needs {needed} worker slot{plural}{place}, and {free} {verb} free")
            }
            Lack::Resources { needed, free } => {
                let (needed, free) = short_amounts(needed, free);
                write!(
                    f,
                    "it needs {needed}{place}, and the supervisors with a free slot have {free}"
                )
            }
            Lack::Room { needed, most } => {
                let (needed, most) = short_amounts(needed, most);
                write!(
                    f,
                    "one of its workers needs {needed}{place}, and the roomiest supervisor with a \
                     free slot has {most} left; more workers would each need less"
                )
            }
        }
    }
}

/// The two amounts in words, leaving out a resource of which there is enough.
fn short_amounts(needed: Resources, free: Resources) -> (String, String) {
    let short = needed.minus(free);
    let words = |amount: Resources| {
        let cpu = format!("{} CPU", amount.millicores as f64 / 1000.0);
        let memory = format!("{} MiB of memory", amount.memory_mib);
        match short {
            Resources { memory_mib: 0, .. } => cpu,
            Resources { millicores: 0, .. } => memory,
            _ => format!("{cpu} and {memory}"),
        }
    };
    (words(needed), words(free))
}
