//! One `main` for a laptop and a cluster. A custom bolt counts each client's requests in a log, and
//! writes a line at every tenth.
//!
//! ```text
//! submit_me samples/forum-access.log regulars
//! submit_me submit --cluster dev/cluster.toml --workers 3 samples/forum-access.log regulars
//! ```

use std::process::ExitCode;

use pampero::cluster::AnyError;
use pampero::files::{FileSink, FileSpout};
use pampero::prelude::*;

struct Regulars {
    /// Managed state, so it follows its keys to another task, worker or host.
    requests: Keyed<u64>,
}

impl Bolt for Regulars {
    fn execute(&mut self, input: Tuple<'_>, out: &mut Collector) -> Result {
        let client: &str = input.get("client")?;
        let mut requests = self.requests.entry(client).or_default();
        *requests += 1;
        if requests.is_multiple_of(10) {
            out.emit(format!("{client} {}", *requests));
        }
        Ok(())
    }
}

/// Every worker calls this too, so the graph depends on the arguments alone.
pub(crate) fn topology(arguments: &[String]) -> Result<Topology, AnyError> {
    let (input, output, follow) = match arguments {
        [input, output] => (input, output, false),
        [input, output, flag] if flag == "--follow" => (input, output, true),
        _ => return Err("the arguments are INPUT OUTPUT [--follow]".into()),
    };
    let files = FileSink::new(output);

    let mut topology = Topology::builder("regulars");
    topology.spout("lines", FileSpout::new(input).follow(follow).exclude(output));
    topology
        .bolt_fn("clients", |input, out| {
            let line: &str = input.get("line")?;
            out.emit(line.split_whitespace().next().unwrap_or_default());
            Ok(())
        })
        .emits(["client"])
        .local_or_shuffle("lines");
    topology
        .bolt("regulars", |task| Regulars { requests: task.keyed("requests") })
        .emits(["line"])
        .parallelism(3)
        .fields("clients", ["client"]);
    // Naming the path keeps the topology on hosts that see the same folder there.
    topology.sink("write", move |task| files.open(task)).shuffle("regulars").uses_path(output);
    Ok(topology.build()?)
}

fn main() -> ExitCode {
    pampero::cluster::main(topology)
}
