//! Knowing a file again in a later run.

use pampero_core::Value;

use crate::fixtures::{Folder, Job, numbered, sorted, text};

/// A job that has read `app.log` with its lines `0..count`.
fn after_reading(count: u64, source: &str) -> (Folder, Job) {
    let (folder, mut job) = (Folder::new(), Job::new());
    folder.append("logs/app.log", text(0..count));
    job.run(folder.spout(source));
    (folder, job)
}

#[test]
fn only_what_was_appended_is_read_at_any_parallelism() {
    let (folder, mut job, mut written) = (Folder::new(), Job::new(), 0);
    for (lines, tasks) in [(220_000, 2), (0, 1), (5, 3), (220_000, 3), (1, 1)] {
        folder.append("app.log", text(written..written + lines));
        written += lines;
        let spout = folder.spout("app.log");
        let progress = spout.progress();
        job.run_with(spout, tasks).unwrap();
        assert_eq!((progress.bytes_read(), progress.bytes_total()), (10 * lines, 10 * lines));
    }
    assert_eq!(job.sorted_lines(), numbered(0..written));
}

#[test]
fn a_renamed_file_is_finished_even_if_no_source_matches_its_new_name() {
    for source in ["logs", "logs/app.log*", "logs/*.log", "logs/app.log"] {
        let (folder, mut job) = after_reading(100, source);
        folder.append("logs/app.log", text(100..105));
        folder.rename("logs/app.log", "logs/app.log.1");
        folder.append("logs/app.log", text(105..115));
        job.run(folder.spout(source));
        assert_eq!(job.lines(), numbered(0..115), "{source}");
    }
}

#[test]
fn a_truncated_file_is_read_from_its_start() {
    let (folder, mut job) = after_reading(10, "logs");
    folder.overwrite("logs/app.log", text(10..110));
    job.run(folder.spout("logs"));
    assert_eq!(job.lines(), numbered(0..110));
}

#[test]
fn lines_written_again_after_a_truncation_are_new() {
    let (folder, mut job) = after_reading(10, "logs");
    for content in [String::new(), text(0..10)] {
        folder.overwrite("logs/app.log", content);
        job.run(folder.spout("logs"));
    }
    assert_eq!(job.lines().len(), 20);
}

#[test]
fn the_copy_of_a_truncated_file_gives_the_lines_that_were_unread() {
    for source in ["logs", "logs/app.log"] {
        let (folder, mut job) = after_reading(100, source);
        folder.append("logs/app.log", text(100..105));
        folder.copy("logs/app.log", "logs/app.log.1");
        folder.overwrite("logs/app.log", text(105..300));
        job.run(folder.spout(source));
        assert_eq!(job.lines(), numbered(0..300), "{source}");
    }
}

#[test]
fn a_gzipped_file_goes_on_where_the_plain_one_stopped() {
    for (source, unread) in [("logs/app.log*", 0), ("logs/app.log*", 5), ("logs/app.log", 5)] {
        let (folder, mut job) = after_reading(100, source);
        folder.append("logs/app.log", text(100..100 + unread));
        folder.compress("logs/app.log", "logs/app.log.1.gz");
        folder.remove("logs/app.log");
        folder.append("logs/app.log", "");
        job.run(folder.spout(source));
        folder.rename("logs/app.log.1.gz", "logs/app.log.2.gz");
        job.run(folder.spout(source));
        assert_eq!(job.lines(), numbered(0..100 + unread), "{source}");
    }
}

#[test]
fn a_new_file_in_the_place_of_a_deleted_one_is_read_whole() {
    let (folder, mut job) = after_reading(10, "logs");
    folder.remove("logs/app.log");
    folder.append("logs/app.log", text(10..30));
    job.run(folder.spout("logs"));
    assert_eq!(job.lines(), numbered(0..30));
}

#[test]
fn a_folder_that_is_copied_elsewhere_is_not_read_again() {
    let (folder, mut job) = after_reading(100, "logs");
    folder.copy("logs/app.log", "elsewhere/app.log");
    folder.append("elsewhere/app.log", text(100..105));
    job.run(folder.spout("elsewhere"));
    assert_eq!(job.lines(), numbered(0..105));
}

#[test]
fn files_with_the_same_start_stay_apart() {
    for header in ["title\n".to_owned(), "a long header\n".repeat(1000)] {
        let (folder, mut job) = (Folder::new(), Job::new());
        folder.append("a.log", header.clone() + &text(0..4));
        folder.append("b.log", header.clone() + &text(4..10));
        job.run(folder.spout(""));
        folder.remove("a.log");
        folder.overwrite("b.log", header.clone() + &text(10..20));
        folder.append("b.log.1", header.clone() + &text(20..22));
        folder.append("c.log", header.clone() + &text(22..40));
        job.run(folder.spout(""));
        let expected = header.repeat(5) + &text(0..40);
        assert_eq!(job.sorted_lines(), sorted(expected.lines().map(String::from).collect()));
    }
}

#[test]
fn identical_files_are_each_read() {
    let (folder, mut job) = (Folder::new(), Job::new());
    for name in ["a.log", "b.log"] {
        folder.append(name, "same\n");
    }
    job.run(folder.spout(""));
    folder.append("c.log", "same\n");
    job.run(folder.spout(""));
    folder.append("d.log", "same\n");
    job.run(folder.spout("d.log"));
    job.run(folder.spout(""));
    assert_eq!(job.lines(), ["same"; 4]);
}

#[test]
fn an_input_that_is_left_out_of_a_run_keeps_its_position() {
    let (folder, mut job) = after_reading(10, "logs/app.log");
    folder.append("logs/app.log", text(20..30));
    folder.append("logs/other.log", text(10..20));
    job.run(folder.spout("logs/other.log"));
    assert_eq!(job.lines(), numbered(0..20));
    job.run(folder.spout("logs"));
    assert_eq!(job.lines(), numbered(0..30));
}

#[test]
fn a_last_line_that_is_continued_later_becomes_a_dead_letter() {
    let (folder, mut job) = (Folder::new(), Job::new());
    folder.append("a.log", "a\nb");
    job.run(folder.spout(""));
    folder.append("a.log", "c\nd");
    let summary = job.run(folder.spout(""));
    let [letter] = summary.dead_letters() else { panic!("{summary:?}") };
    assert!(letter.reason.contains("was continued"), "{letter}");
    assert_eq!((&letter.record, letter.position), (&Value::Bytes("bc".into()), Some(2)));

    folder.append("a.log", "\r\ne\n");
    assert!(job.run(folder.spout("")).dead_letters().is_empty());
    assert_eq!(job.lines(), ["a", "b", "d", "e"]);
}
