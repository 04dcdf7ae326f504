//! Workers' logs. A worker writes its own, so that it needs no supervisor. The supervisor renames one
//! that is full and the worker opens a new one, so no line is lost or torn.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use crate::config::SupervisorConfig;
use crate::records::WorkerId;

pub(super) const LOGS: &str = "logs";

/// One log serves a worker through all of its restarts and generations.
pub(super) fn path(root: &Path, id: &WorkerId) -> PathBuf {
    root.join(LOGS).join(format!("{}-{}.log", id.topology, id.index))
}

pub(super) fn open(log: &Path) -> io::Result<File> {
    log.parent().map_or(Ok(()), fs::create_dir_all)?;
    File::options().create(true).append(true).open(log)
}

pub(super) fn rotate_if_full(log: &Path, config: &SupervisorConfig) -> io::Result<()> {
    if !fs::metadata(log).is_ok_and(|file| file.len() >> 10 >= config.log_kib) {
        return Ok(());
    }
    let numbered = |number: u32| log.with_added_extension(number.to_string());
    for number in (1..config.logs_kept).rev().filter(|&number| numbered(number).exists()) {
        fs::rename(numbered(number), numbered(number + 1))?;
    }
    fs::rename(log, numbered(1))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_full_log_is_rotated_and_only_the_newest_are_kept() {
        let folder = tempfile::tempdir().unwrap();
        let log = folder.path().join("a.log");
        let config = SupervisorConfig { log_kib: 1, logs_kept: 2, ..Default::default() };
        for contents in ["a".repeat(1024), "b".repeat(1024), "c".repeat(1024), "d".into()] {
            fs::write(&log, contents).unwrap();
            rotate_if_full(&log, &config).unwrap();
        }
        let first =
            |name| fs::read(folder.path().join(name)).ok().map(|bytes| char::from(bytes[0]));
        let kept = ["a.log", "a.log.1", "a.log.2", "a.log.3"].map(first);
        assert_eq!(kept, [Some('d'), Some('c'), Some('b'), None]);
    }
}
