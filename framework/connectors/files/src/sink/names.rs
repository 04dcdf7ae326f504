//! File names that never collide, and that tell recovery whose a hidden file is.

use pampero_core::{Guarantee, Task};
use xxhash_rust::xxh3::xxh3_64;

/// What a hidden file holds, and so what becomes of it when its writer has died.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Hidden {
    /// Lines that count only as far as a checkpoint says.
    Pending,
    /// Lines that may have been acked, so that every whole one has to be published.
    Acked,
    /// A whole copy of the checkpointed start of a `Pending` file, about to appear.
    Start,
    /// A `Pending` file whose start has been copied. It tells a repeated recovery that nothing is lost.
    Recovered,
}

impl Hidden {
    fn suffix(self) -> &'static str {
        match self {
            Self::Pending => ".pending",
            Self::Acked => ".acked",
            Self::Start => ".start",
            Self::Recovered => ".recovered",
        }
    }

    /// Where the file that will appear at `path` is written.
    pub(super) fn path(self, path: &str) -> String {
        let (folder, name) = path.split_at(path.rfind('/').map_or(0, |slash| slash + 1));
        format!("{folder}.{name}{}", self.suffix())
    }
}

pub(super) fn join(folder: &str, name: &str) -> String {
    if folder.is_empty() { name.to_owned() } else { format!("{folder}/{name}") }
}

/// Names one writer's files `part-STATE-COMPONENT-ATTEMPT-TASK-REBUILD-SEQUENCE.EXTENSION`.
pub(super) struct Names {
    pub(super) hidden: Hidden,
    /// The start that all files of this component and state share.
    owner: String,
    attempt: u64,
    task: u64,
    rebuild: u64,
    sequence: u64,
    extension: String,
}

impl Names {
    pub(super) fn new(task: &Task, extension: &str) -> Self {
        let component = xxh3_64(task.component().as_bytes()) as u32;
        let is_exact = task.guarantee() == Guarantee::ExactlyOnce;
        Self {
            hidden: if is_exact { Hidden::Pending } else { Hidden::Acked },
            owner: format!("part-{}-{component:08x}-", task.state_id()),
            attempt: task.attempt(),
            task: task.index() as u64,
            rebuild: task.rebuilds().into(),
            sequence: 0,
            extension: if extension.is_empty() { String::new() } else { format!(".{extension}") },
        }
    }

    /// A new path in `folder`. The padding makes one task's files sort in the order of writing.
    pub(super) fn next(&mut self, folder: &str) -> String {
        self.sequence += 1;
        let Self { owner, attempt, task, rebuild, sequence, extension, .. } = self;
        join(folder, &format!("{owner}{attempt:04}-{task:03}-{rebuild}-{sequence:06}{extension}"))
    }

    /// Whether any dead writer can have left files that this one answers for.
    pub(super) fn may_inherit(&self) -> bool {
        self.task == 0 || self.rebuild > 0
    }

    /// The visible name and the kind of a hidden file that this writer has to clear up: task 0
    /// answers for earlier attempts, and each task for itself before a rebuild.
    pub(super) fn inherited<'a>(&self, hidden_name: &'a str) -> Option<(&'a str, Hidden)> {
        let kinds = [Hidden::Pending, Hidden::Acked, Hidden::Start, Hidden::Recovered];
        let (name, hidden) = kinds.into_iter().find_map(|hidden| {
            Some((hidden_name.strip_prefix('.')?.strip_suffix(hidden.suffix())?, hidden))
        })?;
        let mut numbers = name.strip_prefix(&self.owner)?.split('-').map(str::parse::<u64>);
        let mut number = || numbers.next()?.ok();
        let (attempt, task, rebuild) = (number()?, number()?, number()?);
        let is_inherited = if attempt == self.attempt {
            task == self.task && rebuild < self.rebuild
        } else {
            attempt < self.attempt && self.task == 0
        };
        is_inherited.then_some((name, hidden))
    }
}
