//! A folder to run the program in, and ways to look at what it leaves.

use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Output, Stdio};
use std::time::{Duration, Instant};

use rusqlite::types::ValueRef;
use rusqlite::{Connection, OpenFlags};

pub(crate) struct Sandbox(tempfile::TempDir);

impl Sandbox {
    pub(crate) fn new() -> Self {
        Self(tempfile::tempdir().expect("a folder"))
    }

    /// One with this in the file `in.log`.
    pub(crate) fn with(log: impl AsRef<[u8]>) -> Self {
        let sandbox = Self::new();
        sandbox.append("in.log", log);
        sandbox
    }

    pub(crate) fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub(crate) fn append(&self, name: &str, text: impl AsRef<[u8]>) {
        let file = fs::File::options().create(true).append(true).open(self.path(name));
        file.and_then(|mut file| file.write_all(text.as_ref())).expect("a writable file");
    }

    /// `arguments` are split at spaces. A `run` reads `in.log` into `out` unless it says otherwise.
    pub(crate) fn command(&self, arguments: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_pampero"));
        command.current_dir(&self.0).args(arguments.split_whitespace());
        for [flag, default] in [["--input", "in.log"], ["--out", "out"]] {
            if arguments.starts_with("run ") && !arguments.split(' ').any(|word| word == flag) {
                command.args([flag, default]);
            }
        }
        command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
        command
    }

    pub(crate) fn output(&self, arguments: &str) -> Output {
        self.command(arguments).output().expect("the program starts")
    }

    /// The standard output of a command that has to succeed.
    #[track_caller]
    pub(crate) fn stdout(&self, arguments: &str) -> String {
        succeeded(self.output(arguments))
    }

    /// Runs a topology, and returns its used, filtered and rejected lines.
    #[track_caller]
    pub(crate) fn run(&self, arguments: &str) -> [u64; 3] {
        counts(&self.stdout(&format!("run {arguments} --json")))
    }

    pub(crate) fn start(&self, arguments: &str) -> Process {
        let child = self.command(&format!("run {arguments} --json")).stdin(Stdio::piped()).spawn();
        Process(Some(child.expect("the program starts")))
    }

    /// Checks that a command fails, with one message that names the cause.
    #[track_caller]
    pub(crate) fn refuses(&self, arguments: &str, cause: &str) {
        let output = self.output(arguments);
        let stderr = String::from_utf8_lossy(&output.stderr);
        let errors: Vec<_> = stderr.lines().filter(|line| line.starts_with("error: ")).collect();
        assert!(matches!(output.status.code(), Some(1 | 2)), "{arguments}: {output:?}");
        assert!(errors.len() == 1 && stderr.contains(cause), "{arguments}: {stderr}");
    }

    /// Each row of a query, with bars between its values.
    pub(crate) fn try_query(&self, store: &str, query: &str) -> rusqlite::Result<Vec<String>> {
        let show = |value: ValueRef<'_>| match value {
            ValueRef::Integer(number) => number.to_string(),
            ValueRef::Text(text) => String::from_utf8_lossy(text).into_owned(),
            other => format!("{other:?}"),
        };
        let store =
            Connection::open_with_flags(self.path(store), OpenFlags::SQLITE_OPEN_READ_WRITE)?;
        let mut statement = store.prepare(query)?;
        let columns = 0..statement.column_count();
        let rows = statement.query_map([], |row| {
            Ok(Vec::from_iter(columns.clone().map(|at| show(row.get_ref_unwrap(at)))).join("|"))
        });
        rows?.collect()
    }

    #[track_caller]
    pub(crate) fn query(&self, query: &str) -> Vec<String> {
        self.try_query("out/results.db", query).expect("a valid query")
    }

    /// A whole table, in the order of its key.
    #[track_caller]
    pub(crate) fn table(&self, name: &str) -> Vec<String> {
        self.query(&format!("SELECT * FROM {name} ORDER BY 1, 2, 3"))
    }

    /// Waits until a running topology's store gives this answer.
    #[track_caller]
    pub(crate) fn wait_for(&self, query: &str, rows: &[&str]) {
        wait_until(|| self.try_query("out/results.db", query).is_ok_and(|found| found == rows));
    }

    /// All files under a folder, hidden ones too.
    pub(crate) fn files(&self, folder: impl AsRef<Path>) -> Vec<PathBuf> {
        let entries = fs::read_dir(self.0.path().join(folder)).into_iter().flatten();
        let paths = entries.map(|entry| entry.expect("an entry").path());
        paths.flat_map(|path| if path.is_dir() { self.files(path) } else { vec![path] }).collect()
    }

    /// The lines of all files under a folder, sorted. None of the files may be hidden.
    #[track_caller]
    pub(crate) fn lines(&self, folder: &str) -> Vec<String> {
        self.assert_nothing_hidden(folder);
        let mut lines = Vec::new();
        for file in self.files(folder) {
            let bytes = fs::read(file).expect("a readable file");
            lines.extend(String::from_utf8_lossy(&bytes).split_terminator('\n').map(String::from));
        }
        lines.sort();
        lines
    }

    #[track_caller]
    pub(crate) fn assert_nothing_hidden(&self, folder: &str) {
        for file in self.files(folder) {
            let name = file.file_name().unwrap_or_default().to_string_lossy();
            assert!(!name.starts_with(['.', '_']), "{} is left", file.display());
        }
    }
}

/// A running program, which is killed when this is dropped.
pub(crate) struct Process(Option<Child>);

impl Process {
    pub(crate) fn child(&mut self) -> &mut Child {
        self.0.as_mut().expect("it is running")
    }

    pub(crate) fn signal(&mut self, name: &str) {
        let kill = format!("kill -s {name} {}", self.child().id());
        assert!(Command::new("sh").args(["-c", &kill]).status().expect("a shell").success());
    }

    /// Closes its input, and returns its used, filtered and rejected lines.
    #[track_caller]
    pub(crate) fn finish(mut self) -> [u64; 3] {
        let child = self.0.take().expect("it is running");
        counts(&succeeded(child.wait_with_output().expect("its output")))
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        if let Some(child) = &mut self.0 {
            _ = child.kill();
            _ = child.wait();
        }
    }
}

#[track_caller]
fn succeeded(output: Output) -> String {
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).expect("text")
}

#[track_caller]
fn counts(json: &str) -> [u64; 3] {
    let summary: serde_json::Value = serde_json::from_str(json).expect("one JSON object");
    let counts =
        ["used", "filtered", "rejected"].map(|key| summary[key].as_u64().expect("a count"));
    assert_eq!(summary["read"], counts.iter().sum::<u64>());
    counts
}

#[track_caller]
pub(crate) fn wait_until(mut condition: impl FnMut() -> bool) {
    let deadline = Instant::now() + Duration::from_secs(60);
    while !condition() {
        assert!(Instant::now() < deadline, "what was waited for did not happen");
        std::thread::sleep(Duration::from_millis(5));
    }
}

/// Compares long lists, and shows only the first difference.
#[track_caller]
pub(crate) fn assert_same(found: &[String], expected: &[String], case: &str) {
    let mut pairs =
        (0..found.len().max(expected.len())).map(|at| (found.get(at), expected.get(at)));
    assert_eq!(pairs.find(|(found, expected)| found != expected), None, "{case}");
}
