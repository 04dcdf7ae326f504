//! Input that keeps growing, and the results that are made from it.

use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

use crate::cluster::{PAMPERO, succeed};

pub(crate) fn user_actions(lines: usize) -> String {
    succeed(Command::new(PAMPERO).args([
        "generate",
        "user-actions",
        "--seed",
        "5",
        "--lines",
        &lines.to_string(),
    ]))
}

/// Appends lines to a file all the while that `work` runs, so that each fault meets tuples in flight.
pub(crate) fn feed_during(file: &Path, work: impl FnOnce()) {
    let text = user_actions(20_000);
    append(file, "");
    let (working, ended) = mpsc::channel::<()>();
    std::thread::scope(|scope| {
        scope.spawn(move || {
            for lines in Vec::from_iter(text.split_inclusive('\n')).chunks(40).cycle() {
                append(file, &lines.concat());
                if ended.recv_timeout(Duration::from_millis(20)) != Err(RecvTimeoutError::Timeout) {
                    break;
                }
            }
        });
        let _working = working;
        work();
    });
}

pub(crate) fn files_under(folder: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(folder).into_iter().flatten().map(|entry| entry.unwrap().path());
    entries.flat_map(|path| if path.is_dir() { files_under(&path) } else { vec![path] }).collect()
}

/// The lines of all files under a folder, in order. An unfinished file would be hidden, and none may be left.
pub(crate) fn lines_under(folder: &Path) -> Vec<String> {
    let mut lines = Vec::new();
    for file in files_under(folder) {
        assert!(!file.file_name().unwrap().to_string_lossy().starts_with('.'), "{file:?} is left");
        lines.extend(fs::read_to_string(file).unwrap().lines().map(str::to_owned));
    }
    lines.sort();
    lines
}

#[track_caller]
pub(crate) fn assert_same_lines(found: &Path, expected: &Path) {
    let (found, expected) = (lines_under(found), lines_under(expected));
    assert!(
        !expected.is_empty() && found == expected,
        "{} lines, not the {} expected",
        found.len(),
        expected.len()
    );
}

/// Compares two DIRs of log-pipeline.
#[track_caller]
pub(crate) fn assert_same_results(found: &Path, expected: &Path) {
    let totals = |dir: &Path| -> Vec<String> {
        let database = rusqlite::Connection::open(dir.join("results.db")).unwrap();
        let query = "SELECT concat_ws(' ', day, action, second, events, running_total) FROM user_actions ORDER BY 1";
        let mut rows = database.prepare(query).unwrap();
        rows.query_map([], |row| row.get(0)).unwrap().map(Result::unwrap).collect()
    };
    assert_same_lines(&found.join("filtered"), &expected.join("filtered"));
    assert!(totals(found) == totals(expected), "the totals differ");
    assert!(found.join("report.xlsx").exists());
}

pub(crate) fn append(file: &Path, text: &str) {
    File::options()
        .create(true)
        .append(true)
        .open(file)
        .unwrap()
        .write_all(text.as_bytes())
        .unwrap();
}
