//! Partitions, rotation and recovery of the file sink.

use std::fs;
use std::time::Duration;

use pampero_core::prelude::*;
use pampero_core::{Running, Simulated};
use pampero_files::FileSink;

use crate::fixtures::{Folder, numbered, pass, sorted};

/// A sink that is fed lines by hand.
struct Writing {
    folder: Folder,
    cluster: LocalCluster<Simulated>,
    feed: Feed,
    guarantee: Guarantee,
}

impl Writing {
    fn new() -> Self {
        let (folder, cluster, feed) =
            (Folder::new(), LocalCluster::simulated(), Feed::new(["line"]));
        Self { folder, cluster, feed, guarantee: Guarantee::ExactlyOnce }
    }

    fn sink(&self) -> FileSink {
        FileSink::new(self.folder.path("out"))
    }

    /// Each line goes to the folder that it names.
    fn partitioned(&self) -> FileSink {
        self.sink().partition_by(|input, folder| input.get("line").map(|it| folder.push_str(it)))
    }

    fn topology(&self, files: FileSink) -> Topology {
        let mut topology = Topology::builder("write");
        topology.guarantee(self.guarantee).checkpoint_interval(Duration::from_millis(10));
        topology.spout("lines", self.feed.clone());
        topology.sink("out", move |task| files.open(task)).shuffle("lines");
        topology.build().unwrap()
    }

    fn start(&mut self, files: FileSink) -> Running<Simulated> {
        self.cluster.start(&self.topology(files)).unwrap()
    }

    fn write(&self, running: &mut Running<Simulated>, lines: &[impl AsRef<str>]) {
        lines.iter().for_each(|line| self.feed.push(line.as_ref()));
        pass(running, 100);
    }

    fn folders(&self) -> Vec<String> {
        let folder = |path: &String| path.rsplit_once('/').unwrap_or_default().0.to_owned();
        self.folder.files("out").iter().map(folder).collect()
    }
}

#[test]
fn interleaved_partitions_get_one_file_each_though_only_one_may_be_open() {
    let mut job = Writing::new();
    let mut running = job.start(job.partitioned().max_open_files(1));
    ["a", "b", "a", "b"].iter().for_each(|line| job.write(&mut running, &[line]));
    running.stop().unwrap();
    assert_eq!(job.folders(), ["a", "b"]);
    assert_eq!(job.folder.visible_lines("out"), ["a", "a", "b", "b"]);
}

#[test]
fn buffers_that_outgrow_memory_are_written_out_to_the_same_files() {
    let mut job = Writing::new();
    let files = job.sink().max_open_files(4).partition_by(|input, folder| {
        input.get::<&str>("line").map(|line| folder.push_str(&line[..3]))
    });
    let lines: Vec<_> =
        (0..400).map(|at| format!("{:03}{}", at % 200, "x".repeat(100_000))).collect();
    let mut running = job.start(files);
    job.write(&mut running, &lines);
    running.stop().unwrap();
    assert_eq!(job.folders().len(), 200);
    assert!(job.folder.visible_lines("out") == sorted(lines));
}

#[test]
fn rapid_rotation_tears_no_line() {
    let mut job = Writing::new();
    let files = job.sink().rotate_after(Duration::from_millis(10)).rotate_at_bytes(29_995);
    let mut running = job.start(files);
    numbered(0..100_000).chunks(5000).for_each(|lines| job.write(&mut running, lines));
    running.stop().unwrap();
    assert_eq!(job.folder.visible_lines("out"), numbered(0..100_000));
    let size = |file: &String| job.folder.path("out").join(file).metadata().unwrap().len();
    let sizes: Vec<_> = job.folder.files("out").iter().map(size).collect();
    assert!(sizes.len() >= 40 && sizes.iter().all(|&size| size <= 30_000), "{sizes:?}");
}

#[test]
fn a_file_spans_checkpoints_and_appears_after_a_minute() {
    let mut job = Writing::new();
    let mut running = job.start(job.sink());
    for line in ["a", "b"] {
        job.write(&mut running, &[line]);
        pass(&mut running, 29_000);
    }
    assert_eq!(job.folder.visible_lines("out"), [""; 0]);
    pass(&mut running, 2000);
    assert_eq!(job.folder.visible_lines("out"), ["a", "b"]);
    assert_eq!(job.folder.files("out").len(), 1);
}

#[test]
fn a_stop_or_the_end_of_input_finishes_the_file() {
    for is_stop in [true, false] {
        let mut job = Writing::new();
        let files = job.sink().rotate_after(Duration::from_secs(3600)).extension(".tsv");
        let mut running = job.start(files);
        job.write(&mut running, &["a", "b", "c"]);
        if is_stop {
            running.stopper().stop()
        } else {
            job.feed.close()
        }
        running.wait().unwrap();
        let files = job.folder.files("out");
        assert!(matches!(&files[..], [it] if it.starts_with("part-") && it.ends_with("1.tsv")));
        assert_eq!(job.folder.visible_lines("out"), ["a", "b", "c"]);
    }
}

#[test]
fn a_line_lands_under_its_own_day_whenever_it_is_read() {
    let mut job = Writing::new();
    let files = job.sink().partition_by(|input, folder| {
        folder.push_str("logdate=");
        input.get::<&str>("line").map(|line| folder.push_str(&line[..8]))
    });
    let mut running = job.start(files);
    job.write(&mut running, &["20130531000000 +0800", "20130530235959 +0800"]);
    running.stop().unwrap();
    assert_eq!(job.folder.visible_lines("out/logdate=20130530"), ["20130530235959 +0800"]);
}

#[test]
fn no_partition_leaves_the_root_hides_a_file_or_shares_a_folder() {
    let mut job = Writing::new();
    let mut running = job.start(job.partitioned());
    let too_long = "x".repeat(256);
    let lines = ["", "../x", "%2E./x", "/x", "_x", "a//b", "a/b", "nul\0", "día=1", &too_long];
    job.write(&mut running, &lines);
    let summary = running.stop().unwrap();
    let expected = ["", "%/x", "%252E./x", "%2E./x", "%5Fx", "a/%/b", "a/b", "día=1", "nul%00"];
    assert_eq!(sorted(job.folders()), expected);
    assert_eq!(job.folder.visible_lines("out").len(), 9);
    assert!(matches!(summary.dead_letters(), [it] if it.reason.contains("too long")));
}

#[test]
fn recovery_publishes_only_the_checkpointed_start_and_spares_other_writers() {
    let (mut job, mut neighbour) = (Writing::new(), Writing::new());
    let mut next_door = neighbour.start(job.sink());
    neighbour.write(&mut next_door, &["neighbour"]);
    let theirs = job.folder.hidden_files("out");

    let mut running = job.start(job.partitioned());
    job.write(&mut running, &["a"]);
    running.kill();
    job.folder.append(&format!("out/a/{}", job.folder.files("out/a")[0]), "unsure\nto");
    job.start(job.partitioned()).stop().unwrap();
    assert_eq!(job.folder.visible_lines("out"), ["a"]);
    assert_eq!(job.folder.hidden_files("out"), theirs);
}

#[test]
fn recovery_can_be_repeated_after_a_reader_has_taken_its_file() {
    let mut job = Writing::new();
    let mut running = job.start(job.sink());
    job.write(&mut running, &["a"]);
    running.kill();
    job.start(job.sink()).kill();
    assert_eq!(job.folder.visible_lines("out"), ["a"]);
    let visible = job.folder.files("out").into_iter().find(|it| !it.starts_with('.')).unwrap();
    fs::remove_file(job.folder.path("out").join(visible)).unwrap();

    let mut running = job.start(job.sink());
    pass(&mut running, 100);
    running.kill();
    assert_eq!(job.folder.files("out"), [""; 0]);
    job.start(job.sink()).stop().unwrap();
    assert_eq!(job.folder.files("out"), [""; 0]);
}

#[test]
fn acked_lines_of_a_dead_writer_appear_whole_under_any_later_guarantee() {
    for guarantee in [Guarantee::AtLeastOnce, Guarantee::ExactlyOnce] {
        let mut job = Writing { guarantee: Guarantee::AtLeastOnce, ..Writing::new() };
        let mut running = job.start(job.partitioned());
        job.write(&mut running, &["a", "a"]);
        running.kill();
        job.folder.append(&format!("out/{}", job.folder.files("out")[0]), "torn".repeat(100_000));
        job.guarantee = guarantee;
        job.start(job.partitioned()).stop().unwrap();
        assert_eq!(job.folder.visible_lines("out/a"), ["a", "a"]);
        assert_eq!(job.folder.hidden_files("out"), [""; 0]);
    }
}

#[test]
fn a_checkpointed_file_that_has_been_removed_is_reported() {
    let mut job = Writing::new();
    let mut running = job.start(job.sink());
    job.write(&mut running, &["a"]);
    running.kill();
    fs::remove_dir_all(job.folder.path("out")).unwrap();
    let error = job.cluster.run(&job.topology(job.sink())).unwrap_err().to_string();
    assert!(error.contains(".pending held 2 bytes of output"), "{error}");
}

#[test]
fn a_sink_that_cannot_work_is_refused_at_the_start() {
    let mut job = Writing::new();
    job.folder.append("file", "");
    for (files, cause) in [
        (job.sink().field("lime"), "`lime`"),
        (job.sink().extension("a/b"), "`a/b` is no file extension"),
        (FileSink::new(job.folder.path("file")), "Not a directory"),
    ] {
        let error = job.cluster.start(&job.topology(files)).map(drop).unwrap_err().to_string();
        assert!(error.contains(cause), "{error}");
    }
}
