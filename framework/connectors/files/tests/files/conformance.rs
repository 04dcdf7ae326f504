//! The suites that every connector passes.

use std::ops::Range;

use pampero_core::prelude::*;
use pampero_core::testing::{SinkFixture, SpoutFixture, check_sink, check_spout};
use pampero_files::{DeadLetterFiles, FileSink, FileSpout, FileWriter};

use crate::fixtures::{Folder, gzip, text};

/// One plain file and one gzip file, to which each append adds a member.
struct Logs(Folder);

impl SpoutFixture for Logs {
    type Spout = FileSpout;

    fn append(&mut self, records: Range<u64>) -> Result {
        let middle = records.start.midpoint(records.end);
        self.0.append("a.log", text(records.start..middle));
        self.0.append("b.log.gz", gzip(text(middle..records.end)));
        Ok(())
    }

    fn spout(&self) -> Result<FileSpout> {
        self.0.append("a.log", "");
        Ok(self.0.spout(""))
    }

    fn record(tuple: Tuple<'_>) -> Result<u64> {
        Ok(tuple.get::<&str>("line")?.parse()?)
    }
}

#[test]
fn the_spout_conforms() {
    check_spout(|| Ok(Logs(Folder::new()))).unwrap();
}

enum Kind {
    Plain,
    /// Small files in more partitions than may be open.
    Cramped,
    DeadLetters,
}

struct Output(Folder, Kind);

impl SinkFixture for Output {
    type Sink = FileWriter;

    fn fields(&self) -> Vec<String> {
        ["line", "record", "component", "reason", "source", "position"].map(String::from).into()
    }

    fn row(&self, record: u64) -> Vec<Value> {
        let text = || Value::Text(record.to_string());
        vec![text(), text(), text(), text(), Value::Null, Value::Null]
    }

    fn factory(&self) -> impl Fn(&mut Task) -> Result<FileWriter> + Send + Sync + 'static {
        let (files, letters) =
            (FileSink::new(self.0.path("")), DeadLetterFiles::new(self.0.path("")));
        let files = match self.1 {
            Kind::Plain => Some(files),
            Kind::Cramped => {
                Some(files.rotate_at_bytes(150).max_open_files(1).partition_by(|input, folder| {
                    folder.push(if input.get::<&str>("line")?.ends_with('0') { 'a' } else { 'b' });
                    Ok(())
                }))
            }
            Kind::DeadLetters => None,
        };
        move |task| files.as_ref().map_or_else(|| letters.open(task), |files| files.open(task))
    }

    fn visible(&self) -> Result<Vec<u64>> {
        let number = |line: &String| match serde_json::from_str::<serde_json::Value>(line)? {
            serde_json::Value::Object(letter) => Ok(letter["record"].as_str().unwrap().parse()?),
            _ => Ok(line.parse()?),
        };
        self.0.visible_lines("").iter().map(number).collect()
    }

    fn check_no_litter(&self) -> Result {
        self.0.hidden_files("").first().map_or(Ok(()), |file| Err(Error::fail(file)))
    }
}

#[test]
fn the_sink_conforms() {
    check_sink(|| Ok(Output(Folder::new(), Kind::Plain))).unwrap();
}

#[test]
fn the_sink_conforms_while_it_rotates_and_evicts() {
    check_sink(|| Ok(Output(Folder::new(), Kind::Cramped))).unwrap();
}

#[test]
fn dead_letter_files_conform() {
    check_sink(|| Ok(Output(Folder::new(), Kind::DeadLetters))).unwrap();
}
