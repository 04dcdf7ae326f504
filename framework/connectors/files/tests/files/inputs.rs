//! Which files are read.

use std::collections::HashSet;
use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::symlink;

use pampero_files::FileSpout;

use crate::fixtures::{Folder, Job, gzip, numbered, text};

#[test]
fn a_folder_is_read_to_any_depth_without_its_hidden_files() {
    let (folder, mut job) = (Folder::new(), Job::new());
    for name in ["b", "a", "deep/er/c", ".hidden", ".git/d"] {
        folder.append(name, name);
    }
    folder.append("empty", "");
    job.run(folder.spout(""));
    assert_eq!(job.lines(), ["a", "b", "deep/er/c"]);
}

#[test]
fn a_glob_matches_as_in_a_shell() {
    let folder = Folder::new();
    for name in ["a.log", "b.txt", ".c.log", "[x]/d.log", ".git/e.log"] {
        folder.append(name, name);
    }
    for (glob, expected) in [
        ("*.log", &["a.log"][..]),
        ("**/*.log", &["[x]/d.log", "a.log"]),
        (".*.log", &[".c.log"]),
        ("[x]/*.log", &["[x]/d.log"]),
        ("?x?", &["[x]/d.log"]),
    ] {
        let mut job = Job::new();
        job.run(folder.spout(glob));
        assert_eq!(job.sorted_lines(), expected, "{glob}");
    }
}

#[test]
fn a_path_that_exists_is_not_taken_for_a_glob() {
    let (folder, mut job) = (Folder::new(), Job::new());
    folder.append("log[1]", "literal");
    folder.append("log1", "matched");
    job.run(folder.spout("log[1]"));
    assert_eq!(job.lines(), ["literal"]);
}

#[test]
fn a_file_that_is_reached_twice_is_read_once() {
    let (folder, mut job) = (Folder::new(), Job::new());
    folder.append("a.log", "once\n");
    symlink(folder.path("a.log"), folder.path("soft.log")).unwrap();
    symlink(folder.path(""), folder.path("circle")).unwrap();
    symlink(folder.path("nowhere"), folder.path("broken.log")).unwrap();
    fs::hard_link(folder.path("a.log"), folder.path("hard.log")).unwrap();
    job.run(FileSpout::from_sources(["a.log", "*.log", ""].map(|name| folder.path(name))));
    assert_eq!(job.lines(), ["once"]);
}

#[test]
fn a_name_need_not_be_utf8() {
    let (folder, mut job) = (Folder::new(), Job::new());
    fs::write(folder.path("").join(OsStr::from_bytes(b"caf\xE9.log")), "a\n").unwrap();
    folder.append("b.log", "b\n");
    job.run(folder.spout(""));
    job.run(folder.spout("*.log"));
    assert_eq!(job.sorted_lines(), ["a", "b"]);
}

#[test]
fn excluded_folders_are_left_out_however_they_are_reached() {
    let (folder, mut job) = (Folder::new(), Job::new());
    folder.append("a.log", "input");
    folder.append("out/filtered/b.log", "output");
    symlink(folder.path("out/filtered/b.log"), folder.path("link.log")).unwrap();
    let spout = |source| folder.spout(source).exclude(folder.path("out")).exclude("not-yet");
    job.run(spout(""));
    job.run(spout("**/*.log"));
    assert_eq!(job.lines(), ["input"]);
    assert!(job.error(spout("out/filtered")).ends_with("no file outside the job's own output"));
}

#[test]
fn input_that_matches_no_file_is_named() {
    let folder = Folder::new();
    folder.append("a.log", "a\n");
    fs::create_dir(folder.path("empty")).unwrap();
    for source in ["missing.log", "*.txt", "empty", "no/*.log", "bad[glob", "a.log/x"] {
        let mut job = Job::new();
        let error = job.error(FileSpout::from_sources([folder.path("a.log"), folder.path(source)]));
        assert!(error.contains(&format!("`{}`", folder.path(source).display())), "{error}");
        assert_eq!(job.lines(), [""; 0]);
    }
    assert!(Job::new().error(folder.spout("missing.log").follow(true)).contains("matches no file"));
    assert!(Job::new().error(FileSpout::new("")).contains("matches no file"));
}

#[test]
fn a_large_file_is_shared_evenly_by_the_tasks() {
    let (folder, mut job) = (Folder::new(), Job::new());
    folder.append("big.log", text(0..330_000));
    let spout = folder.spout("big.log");
    let progress = spout.progress();
    job.run_with(spout, 3).unwrap();
    assert_eq!(job.sorted_lines(), numbered(0..330_000));
    assert_eq!((progress.bytes_read(), progress.bytes_total()), (3_300_000, 3_300_000));

    let origins: Vec<_> = job.collected.tuples().iter().map(|it| it.origin().unwrap()).collect();
    for split in origins.iter().map(|origin| origin.split).collect::<HashSet<_>>() {
        let lines = origins.iter().filter(|origin| origin.split == split).count();
        assert!(lines.abs_diff(110_000) <= 1, "{lines}");
    }
    let offsets = job.lines().into_iter().map(|line| 10 * line.parse::<u64>().unwrap());
    assert!(origins.iter().map(|origin| origin.position).eq(offsets));
}

#[test]
fn gzip_is_known_by_its_content_and_read_through_all_members() {
    let (folder, mut job) = (Folder::new(), Job::new());
    let members = [gzip("a\nb"), gzip(""), gzip("c\nd"), vec![0; 9]].concat();
    folder.append("packed.log", &members);
    folder.append("plain.gz", "e\n");
    let spout = folder.spout("");
    let progress = spout.progress();
    assert!(job.run(spout).dead_letters().is_empty());
    assert_eq!(job.lines(), ["a", "bc", "d", "e"]);
    assert_eq!(progress.bytes_read(), members.len() as u64 + 2);
}

#[test]
fn a_cut_gzip_file_gives_its_whole_lines_and_the_rest_once_it_is_complete() {
    let (folder, mut job) = (Folder::new(), Job::new());
    let packed = gzip(text(0..5000));
    let (start, rest) = packed.split_at(packed.len() / 2);
    folder.append("a.gz", start);
    let summary = job.run(folder.spout("a.gz"));
    let read = job.lines().len() as u64;
    assert!(read > 2000 && job.lines() == numbered(0..read));
    let [letter] = summary.dead_letters() else { panic!("{summary:?}") };
    assert_eq!((&*letter.reason, letter.position), ("the gzip data is cut short", Some(10 * read)));
    assert!(job.run(folder.spout("a.gz")).dead_letters().is_empty());

    folder.append("a.gz", rest);
    assert!(job.run(folder.spout("a.gz")).dead_letters().is_empty());
    assert_eq!(job.lines(), numbered(0..5000));
}

#[test]
fn a_damaged_gzip_file_loses_no_line_before_the_damage() {
    let mut wrong_checksum = gzip(text(0..5000));
    let checksum = wrong_checksum.len() - 8;
    wrong_checksum[checksum] ^= 1;
    for damaged in [wrong_checksum, [gzip(text(0..5000)), b"not gzip".into()].concat()] {
        let (folder, mut job) = (Folder::new(), Job::new());
        folder.append("a.gz", damaged);
        folder.append("b.gz", b"\x1F\x8Bnot gzip either");
        let summary = job.run(folder.spout(""));
        assert_eq!(job.lines(), numbered(0..5000));
        let is_damage = |reason: &str| reason.starts_with("the gzip data is damaged");
        assert_eq!(summary.dead_letters().iter().filter(|it| is_damage(&it.reason)).count(), 2);
        assert!(job.run(folder.spout("")).dead_letters().is_empty());
    }
}
