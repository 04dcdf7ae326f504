//! Tailing, under simulated time.

use std::fs;
use std::time::Duration;

use pampero_core::prelude::*;
use pampero_core::{LocalStorage, StateInfo};

use crate::fixtures::{Folder, Job, gzip, numbered, pass, text};

#[test]
fn appended_lines_and_new_files_come_soon() {
    let (folder, mut job) = (Folder::new(), Job::new());
    let mut running = job.follow(folder.spout("**/*.log"));
    folder.append("a.log", "a\n");
    folder.append("deep/b.log", "b\n");
    pass(&mut running, 100);
    assert_eq!(job.lines(), ["a", "b"]);
    pass(&mut running, 20_000);
    folder.append("a.log", "c\n");
    pass(&mut running, 50);
    assert_eq!(job.lines(), ["a", "b", "c"]);
}

#[test]
fn an_unfinished_line_is_held_back_also_over_a_restart() {
    let (folder, mut job) = (Folder::new(), Job::new());
    folder.append("a.log", "a\nb");
    let mut running = job.follow(folder.spout("a.log"));
    pass(&mut running, 60_000);
    running.stop().unwrap();
    let mut running = job.follow(folder.spout("a.log"));
    folder.append("a.log", "c\nd");
    pass(&mut running, 100);
    folder.age("a.log");
    pass(&mut running, 60_000);
    assert!(running.stop().unwrap().dead_letters().is_empty());
    assert_eq!(job.lines(), ["a", "bc"]);

    job.run(folder.spout("a.log"));
    assert_eq!(job.lines(), ["a", "bc", "d"]);
}

#[test]
fn a_last_line_needs_no_newline_once_its_file_is_deleted_or_has_lain_still() {
    let (folder, mut job) = (Folder::new(), Job::new());
    folder.append("deleted", "a");
    folder.append("spooled", "b");
    let mut running = job.follow(folder.spout(""));
    assert_eq!(job.lines(), [""; 0]);
    folder.remove("deleted");
    folder.age("spooled");
    pass(&mut running, 100);
    assert_eq!(job.sorted_lines(), ["a", "b"]);
}

#[test]
fn a_renamed_file_is_read_for_as_long_as_its_writer_keeps_it() {
    for source in ["", "app.log"] {
        let (folder, mut job) = (Folder::new(), Job::new());
        folder.append("app.log", text(0..10));
        let mut running = job.follow(folder.spout(source));
        folder.rename("app.log", "app.log.1");
        for (name, lines) in [("app.log", 10..20), ("app.log.1", 20..30), ("app.log", 30..40)] {
            folder.append(name, text(lines));
            pass(&mut running, 10_000);
        }
        assert_eq!(job.lines(), numbered(0..40));
    }
}

#[test]
fn a_truncation_is_noticed_though_the_file_is_at_once_longer_than_before() {
    let (folder, mut job) = (Folder::new(), Job::new());
    folder.append("app.log", text(0..10));
    let mut running = job.follow(folder.spout("app.log"));
    folder.overwrite("app.log", text(10..110));
    pass(&mut running, 300);
    assert_eq!(job.lines(), numbered(0..110));
}

#[test]
fn a_copy_is_not_read_while_its_original_awaits_truncation() {
    let (folder, mut job) = (Folder::new(), Job::new());
    folder.append("app.log", text(0..1000));
    let mut running = job.follow(folder.spout(""));
    folder.copy("app.log", "app.log.1");
    pass(&mut running, 1000);
    // These are in no copy, so only a reader that is quick gets them.
    folder.append("app.log", text(1000..1005));
    pass(&mut running, 1000);
    folder.overwrite("app.log", text(1005..1010));
    pass(&mut running, 20_000);
    assert_eq!(job.lines(), numbered(0..1010));
}

#[test]
fn a_copy_whose_original_stays_is_another_file() {
    let (folder, mut job) = (Folder::new(), Job::new());
    folder.append("a.log", "same\n");
    let mut running = job.follow(folder.spout(""));
    folder.copy("a.log", "b.log");
    folder.append("c.log", "same\nand more\n");
    pass(&mut running, 500);
    assert_eq!(job.lines(), ["same", "same", "and more"]);
    pass(&mut running, 5000);
    assert_eq!(job.lines(), ["same", "same", "and more", "same"]);
}

#[test]
fn slow_compression_repeats_and_rejects_nothing() {
    let (folder, mut job) = (Folder::new(), Job::new());
    folder.append("app.log", text(0..5000));
    let mut running = job.follow(folder.spout(""));
    let packed = gzip(text(0..5000));
    for piece in [&packed[..0], &packed[..20], &packed[20..2000], &packed[2000..]] {
        folder.append("app.log.1.gz", piece);
        pass(&mut running, 2000);
    }
    folder.remove("app.log");
    pass(&mut running, 20_000);
    assert!(running.stop().unwrap().dead_letters().is_empty());
    assert_eq!(job.lines(), numbered(0..5000));
}

#[test]
fn a_gzip_file_that_arrives_slowly_is_read_whole() {
    let (folder, mut job) = (Folder::new(), Job::new());
    let mut running = job.follow(folder.spout(""));
    let packed = gzip(text(0..5000));
    for piece in packed.chunks(packed.len() / 3) {
        folder.append("upload.gz", piece);
        pass(&mut running, 10_000);
    }
    assert!(running.stop().unwrap().dead_letters().is_empty());
    assert_eq!(job.lines(), numbered(0..5000));
}

#[test]
fn a_spool_folder_takes_few_descriptors_and_its_deleted_files_are_forgotten() {
    let folder = Folder::new();
    let mut job = Job::on(LocalCluster::simulated().state_dir(folder.path("state")));
    let name = |number| format!("spool/{number}");
    (0..2000).for_each(|number| folder.append(&name(number), text(number..number + 1)));
    let spout = folder.spout("spool");
    let progress = spout.progress();
    let mut running = job.follow(spout);
    folder.append(&name(0), text(2000..2001));
    pass(&mut running, 10_000);
    assert_eq!(job.sorted_lines(), numbered(0..2001));
    assert_eq!(progress.bytes_read(), 20_010);
    if cfg!(target_os = "linux") {
        let open = fs::read_dir("/proc/self/fd").unwrap().flatten();
        let open = open.filter_map(|it| it.path().read_link().ok());
        assert_eq!(open.filter(|it| it.starts_with(folder.path("spool"))).count(), 32);
    }

    (0..2000).for_each(|number| folder.remove(&name(number)));
    pass(&mut running, 5000);
    folder.append(&name(7), text(7..8));
    pass(&mut running, 200);
    running.stop().unwrap();
    assert_eq!(job.lines().len(), 2002);
    let state = StateInfo::read(&LocalStorage::new(folder.path("state"))).unwrap().unwrap();
    assert_eq!(state.checkpoints.last().unwrap().components[0].splits, 1);
}

#[test]
fn a_source_that_is_away_for_a_while_is_not_read_again() {
    let (folder, mut job) = (Folder::new(), Job::new());
    folder.append("mount/a.log", "a\n");
    let mut running = job.follow(folder.spout("mount"));
    for (from, to) in [("mount", "away"), ("away", "mount")] {
        folder.rename(from, to);
        pass(&mut running, 30_000);
    }
    assert_eq!(job.lines(), ["a"]);
}

/// Emits the watermark whenever it moves.
struct Watermarks;

impl Bolt for Watermarks {
    fn execute(&mut self, _: Tuple<'_>, _: &mut Collector) -> Result {
        Ok(())
    }

    fn watermark(&mut self, out: &mut Collector) -> Result {
        out.emit(out.watermark());
        Ok(())
    }
}

#[test]
fn a_live_file_holds_the_watermark_back() {
    let folder = Folder::new();
    folder.append("fast.log", "5000\n");
    folder.append("slow.log", "1000\n");
    let time = EventTime::from_fn(|line| Ok(line.get::<&str>("line")?.parse()?));
    let mut topology = Topology::builder("watermarks");
    topology
        .spout("lines", folder.spout("").follow(true))
        .event_time(time.lag(Duration::ZERO).idle_after(Duration::from_secs(60)));
    topology.bolt("marks", |_| Watermarks).emits(["time"]).shuffle("lines");
    let mut cluster = LocalCluster::simulated();
    let marks = cluster.collect("marks");
    let mut running = cluster.start(&topology.build().unwrap()).unwrap();
    pass(&mut running, 20_000);
    folder.append("slow.log", "2000\n");
    pass(&mut running, 1000);
    assert_eq!(marks.column::<i64>("time"), [1000, 2000]);
}
