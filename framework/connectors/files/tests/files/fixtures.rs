//! A folder to play in, and jobs that read it.

use std::fs::{self, File};
use std::io::Write;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use flate2::Compression;
use flate2::write::GzEncoder;
use pampero_core::prelude::*;
use pampero_core::{Collected, RunError, Running, Simulated, Summary};
use pampero_files::FileSpout;

pub(crate) struct Folder(tempfile::TempDir);

impl Folder {
    pub(crate) fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    pub(crate) fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub(crate) fn spout(&self, source: &str) -> FileSpout {
        FileSpout::new(self.path(source))
    }

    pub(crate) fn append(&self, name: &str, bytes: impl AsRef<[u8]>) {
        let path = self.path(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        let mut file = File::options().create(true).append(true).open(path).unwrap();
        file.write_all(bytes.as_ref()).unwrap();
        // The system's own stamps are too coarse to order what a test does in a millisecond.
        file.set_modified(SystemTime::now()).unwrap();
    }

    /// Replaces what a file holds, and keeps its inode.
    pub(crate) fn overwrite(&self, name: &str, bytes: impl AsRef<[u8]>) {
        File::create(self.path(name)).unwrap();
        self.append(name, bytes);
    }

    pub(crate) fn rename(&self, from: &str, to: &str) {
        fs::rename(self.path(from), self.path(to)).unwrap();
    }

    pub(crate) fn copy(&self, from: &str, to: &str) {
        self.append(to, fs::read(self.path(from)).unwrap());
    }

    pub(crate) fn remove(&self, name: &str) {
        fs::remove_file(self.path(name)).unwrap();
    }

    pub(crate) fn compress(&self, from: &str, to: &str) {
        self.append(to, gzip(fs::read(self.path(from)).unwrap()));
    }

    /// Makes it seem that nothing has been written to a file for an hour.
    pub(crate) fn age(&self, name: &str) {
        let long_ago = SystemTime::now() - Duration::from_secs(3600);
        File::open(self.path(name)).unwrap().set_modified(long_ago).unwrap();
    }

    /// All files under a folder, hidden ones too, by their paths from there.
    pub(crate) fn files(&self, name: &str) -> Vec<String> {
        let (root, mut files) = (self.path(name), Vec::new());
        let mut folders = vec![root.clone()];
        while let Some(folder) = folders.pop() {
            for path in fs::read_dir(folder).into_iter().flatten().map(|it| it.unwrap().path()) {
                if path.is_dir() {
                    folders.push(path);
                } else {
                    files.push(path.strip_prefix(&root).unwrap().to_str().unwrap().to_owned());
                }
            }
        }
        sorted(files)
    }

    pub(crate) fn hidden_files(&self, name: &str) -> Vec<String> {
        self.files(name).into_iter().filter(|path| is_hidden(path)).collect()
    }

    /// The lines that Hive would see under a folder.
    pub(crate) fn visible_lines(&self, name: &str) -> Vec<String> {
        let mut lines = Vec::new();
        for file in self.files(name).iter().filter(|path| !is_hidden(path)) {
            let text = fs::read_to_string(self.path(name).join(file)).unwrap();
            assert!(text.ends_with('\n'), "{file} is empty or ends in a torn line");
            lines.extend(text.lines().map(str::to_owned));
        }
        lines
    }
}

fn is_hidden(path: &str) -> bool {
    Path::new(path).iter().any(|part| matches!(part.as_encoded_bytes(), [b'.' | b'_', ..]))
}

pub(crate) fn gzip(bytes: impl AsRef<[u8]>) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
    encoder.write_all(bytes.as_ref()).unwrap();
    encoder.finish().unwrap()
}

/// Lines that sort in the order of their numbers.
pub(crate) fn numbered(numbers: Range<u64>) -> Vec<String> {
    numbers.map(|number| format!("{number:09}")).collect()
}

pub(crate) fn text(numbers: Range<u64>) -> String {
    numbered(numbers).into_iter().map(|line| line + "\n").collect()
}

pub(crate) fn sorted(mut lines: Vec<String>) -> Vec<String> {
    lines.sort();
    lines
}

/// Runs of a spout on one state, under simulated time, and all the lines that they have given.
pub(crate) struct Job {
    cluster: LocalCluster<Simulated>,
    pub(crate) collected: Collected,
}

pub(crate) fn topology(spout: FileSpout, tasks: usize) -> Topology {
    let mut topology = Topology::builder("read");
    topology.spout("lines", spout).parallelism(tasks);
    topology.build().unwrap()
}

impl Job {
    pub(crate) fn new() -> Self {
        Self::on(LocalCluster::simulated())
    }

    pub(crate) fn on(mut cluster: LocalCluster<Simulated>) -> Self {
        Self { collected: cluster.collect("lines"), cluster }
    }

    pub(crate) fn run_with(&mut self, spout: FileSpout, tasks: usize) -> Result<Summary, RunError> {
        self.cluster.run(&topology(spout, tasks))
    }

    pub(crate) fn run(&mut self, spout: FileSpout) -> Summary {
        self.run_with(spout, 1).unwrap()
    }

    pub(crate) fn error(&mut self, spout: FileSpout) -> String {
        self.run_with(spout, 1).unwrap_err().to_string()
    }

    pub(crate) fn follow(&mut self, spout: FileSpout) -> Running<Simulated> {
        let mut running = self.cluster.start(&topology(spout.follow(true), 1)).unwrap();
        pass(&mut running, 1000);
        running
    }

    pub(crate) fn lines(&self) -> Vec<String> {
        self.collected.column("line")
    }

    pub(crate) fn sorted_lines(&self) -> Vec<String> {
        sorted(self.lines())
    }
}

pub(crate) fn pass(running: &mut Running<Simulated>, millis: u64) {
    running.advance(Duration::from_millis(millis)).unwrap();
}
