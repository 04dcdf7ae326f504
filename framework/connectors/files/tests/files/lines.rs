//! What a line is.

use pampero_core::Value;

use crate::fixtures::{Folder, Job, gzip};

fn lines_of(bytes: impl AsRef<[u8]>) -> Vec<Vec<u8>> {
    let (folder, mut job) = (Folder::new(), Job::new());
    folder.append("a.log", bytes);
    assert!(job.run(folder.spout("a.log")).dead_letters().is_empty());
    job.collected.column("line")
}

#[test]
fn the_way_a_file_was_saved_changes_nothing() {
    for saved in [
        "a\n b\n",
        "a\n b",
        "a\r\n b\r\n",
        "\u{FEFF}a\n\u{FEFF} b\n",
        "\u{FEFF}\n\na\n \t \r\n\t\n b\n\n  ",
        "a  \r\n b \r",
    ] {
        assert_eq!(lines_of(saved), [&b"a"[..], b" b"], "{saved:?}");
        assert_eq!(lines_of(gzip(saved)), [&b"a"[..], b" b"], "{saved:?} in gzip");
    }
}

#[test]
fn a_line_keeps_its_empty_fields_and_its_bytes() {
    assert_eq!(lines_of(b"a\t\t\r\ncaf\xE9\0\n"), [&b"a\t\t"[..], b"caf\xE9\0"]);
}

#[test]
fn a_line_may_be_as_long_as_the_limit() {
    let line = "x".repeat(1 << 20);
    assert_eq!(lines_of(format!("a\n{line}\r\n{line}")), ["a", &line, &line].map(str::as_bytes));
}

#[test]
fn a_longer_line_is_rejected_with_its_start_and_origin() {
    for length in [101, 5_000_000] {
        let (folder, mut job) = (Folder::new(), Job::new());
        let line = format!("start{}", "x".repeat(length - 5));
        folder.append("a.log", format!("a\n{line}\nb\n{line}"));
        let summary = job.run_with(folder.spout("a.log").max_line_bytes(100), 3).unwrap();
        assert_eq!(job.sorted_lines(), ["a", "b"]);
        let [first, last] = summary.dead_letters() else { panic!("{summary:?}") };
        assert_eq!(first.reason, "the line is longer than 100 bytes");
        assert_eq!(first.source.as_deref(), folder.path("a.log").to_str());
        assert_eq!((first.position, last.position), (Some(2), Some(length as u64 + 5)));
        assert_eq!(first.record, Value::Bytes(line[..length.min(4096)].into()));

        folder.append("a.log", "\nc\n");
        assert!(job.run(folder.spout("a.log").max_line_bytes(100)).dead_letters().is_empty());
        assert_eq!(job.sorted_lines(), ["a", "b", "c"]);
    }
}

#[test]
fn a_file_that_is_not_lines_of_bytes_is_named_with_the_cause() {
    let utf16 = |text: &str| text.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>();
    for (bytes, cause) in [
        (utf16("\u{FEFF}one\r\n"), "UTF-16"),
        (utf16("one\n"), "UTF-16"),
        (b"\x28\xB5\x2F\xFD\n".into(), "zstd"),
    ] {
        let (folder, mut job) = (Folder::new(), Job::new());
        folder.append("a.log", bytes);
        let error = job.error(folder.spout(""));
        assert!(error.contains("a.log: ") && error.contains(cause), "{error}");

        let summary = job.follow(folder.spout("")).stop().unwrap();
        assert!(matches!(summary.dead_letters(), [letter] if letter.reason.contains(cause)));
        assert_eq!(job.lines(), [""; 0]);
    }
}

#[test]
fn carriage_returns_alone_are_not_taken_for_one_line() {
    let (folder, mut job) = (Folder::new(), Job::new());
    folder.append("a.log", "a\rb\r");
    let summary = job.run(folder.spout(""));
    assert!(matches!(summary.dead_letters(), [it] if it.reason.contains("carriage return")));
    assert_eq!(job.lines(), [""; 0]);
}
