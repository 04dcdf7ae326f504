//! Counts the words in files, and writes a line each time a word's total reaches a power of two.

use std::process::ExitCode;

use pampero::TopologyBuilder;
use pampero::files::{DeadLetterFiles, FileSink, FileSpout};
use pampero::prelude::*;

/// The custom bolt. Its totals are managed state, so they survive a crash and follow a rescale.
struct Count {
    totals: Keyed<i64>,
}

impl Bolt for Count {
    fn execute(&mut self, input: Tuple<'_>, out: &mut Collector) -> Result {
        let word: &str = input.get("word")?;
        let mut total = self.totals.entry(word).or_default();
        *total += 1;
        if total.count_ones() == 1 {
            out.emit(format!("{word} {}", *total));
        }
        Ok(())
    }
}

fn split(input: Tuple<'_>, out: &mut Collector) -> Result {
    let line: &str = input.get("line")?;
    line.split_whitespace().for_each(|word| out.emit(word));
    Ok(())
}

/// The part of the graph that a test can run without files.
fn counting(lines: impl Spout) -> TopologyBuilder {
    let mut topology = Topology::builder(env!("CARGO_PKG_NAME"));
    topology.spout("lines", lines).parallelism(2);
    topology.bolt_fn("split", split).emits(["word"]).parallelism(2).local_or_shuffle("lines");
    topology
        .bolt("count", |task| Count { totals: task.keyed("totals") })
        .emits(["line"])
        .parallelism(2)
        .fields("split", ["word"]);
    topology
}

/// Runs the topology here, or submits it when the first argument is `submit`.
fn main() -> ExitCode {
    pampero::cluster::main(|arguments| {
        let (input, output) = match arguments {
            [] => ("input", "output"),
            [input, output] => (input.as_str(), output.as_str()),
            _ => return Err("the arguments are INPUT OUTPUT, or none".into()),
        };
        let files = FileSink::new(format!("{output}/totals"));
        let letters = DeadLetterFiles::new(format!("{output}/dead-letters"));
        let mut topology = counting(FileSpout::new(input).exclude(output));
        topology.sink("write", move |task| files.open(task)).shuffle("count").uses_path(output);
        topology.dead_letters(move |task| letters.open(task));
        Ok(topology.build()?)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_word_is_reported_when_its_total_doubles() -> Result<(), Box<dyn std::error::Error>> {
        let topology = counting(IterSpout::new(["line"], ["to be", "to to", "to"])).build()?;
        let mut cluster = LocalCluster::new();
        let reports = cluster.collect("count");
        cluster.run(&topology)?;

        let mut lines = reports.column::<String>("line");
        lines.sort();
        assert_eq!(lines, ["be 1", "to 1", "to 2", "to 4"]);
        Ok(())
    }
}
