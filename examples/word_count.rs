//! A first topology: count the words of a file, and print the total and the ten commonest.
//!
//! `cargo run --release -p pampero-examples --example word_count FILE`

use std::borrow::Cow;
use std::error::Error;
use std::process::ExitCode;

use pampero::files::FileSpout;
use pampero::prelude::*;

fn split(input: Tuple<'_>, out: &mut Collector) -> Result {
    let line: Cow<'_, str> = input.get("line")?;
    line.split_whitespace().for_each(|word| out.emit(word));
    Ok(())
}

struct Count {
    /// Managed state: it is checkpointed, and follows its keys when the parallelism changes.
    totals: Keyed<i64>,
}

impl Bolt for Count {
    fn execute(&mut self, input: Tuple<'_>, _: &mut Collector) -> Result {
        *self.totals.entry(input.get::<&str>("word")?).or_default() += 1;
        Ok(())
    }

    fn finish(&mut self, out: &mut Collector) -> Result {
        self.totals.try_for_each(|word, total| {
            out.emit((word.get::<&str>(0)?, total));
            Ok(())
        })
    }
}

/// Each word and its count, commonest first.
fn count_words(path: &str) -> Result<Vec<(String, i64)>, Box<dyn Error>> {
    let mut topology = Topology::builder("word-count");
    topology.spout("lines", FileSpout::new(path)).parallelism(2);
    topology.bolt_fn("split", split).emits(["word"]).parallelism(2).local_or_shuffle("lines");
    topology
        .bolt("count", |task| Count { totals: task.keyed("totals") })
        .emits(["word", "total"])
        .parallelism(2)
        .fields("split", ["word"]);

    let mut cluster = LocalCluster::new();
    let totals = cluster.collect("count");
    cluster.run(&topology.build()?)?;
    let mut totals: Vec<(String, i64)> = totals.rows();
    totals.sort_by(|one, other| other.1.cmp(&one.1).then_with(|| one.0.cmp(&other.0)));
    Ok(totals)
}

fn main() -> ExitCode {
    let arguments: Vec<_> = std::env::args_os().skip(1).collect();
    let [path] = &arguments[..] else {
        eprintln!("usage: word_count FILE");
        return ExitCode::from(2);
    };
    match count_words(&path.to_string_lossy()) {
        Ok(totals) => {
            println!("{} words", totals.iter().map(|(_, total)| total).sum::<i64>());
            totals.iter().take(10).for_each(|(word, total)| println!("{total:>10}  {word}"));
            ExitCode::SUCCESS
        }
        Err(error) => {
            eprintln!("word_count: {error}");
            ExitCode::FAILURE
        }
    }
}

#[test]
fn words_are_counted_and_a_missing_file_is_named() -> Result<(), Box<dyn Error>> {
    let folder = tempfile::tempdir()?;
    let path = folder.path().join("hamlet.txt").display().to_string();
    assert!(count_words(&path).is_err_and(|error| error.to_string().contains("hamlet.txt")));

    std::fs::write(&path, "to be or\r\n\r\nnot  to be")?;
    let expected = [("be", 2), ("to", 2), ("not", 1), ("or", 1)];
    assert_eq!(count_words(&path)?, expected.map(|(word, total)| (word.to_owned(), total)));
    Ok(())
}
