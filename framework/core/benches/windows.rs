//! What a sliding window of 60 panes costs beside a tumbling one, over 10,000 keys.

use std::error::Error;
use std::time::Duration;

use pampero_core::prelude::*;
use pampero_core::window::Count;

const KEYS: i64 = 10_000;
const SECOND: Duration = Duration::from_secs(1);
const RUNS: usize = 3;

/// The CPU time of this process on Linux, which other work on the machine disturbs little.
fn cpu_time() -> Result<Duration, Box<dyn Error>> {
    let stat = std::fs::read_to_string("/proc/self/stat")?;
    let user_and_system = stat.rsplit(") ").take(1).flat_map(|it| it.split(' ')).skip(11).take(2);
    let ticks = user_and_system.map(str::parse::<u64>).sum::<Result<u64, _>>()?;
    Ok(Duration::from_millis(10 * ticks))
}

/// Counts `per_second` tuples for each key in each of `seconds`, and returns the CPU time.
fn run(windows: Windows, seconds: i64, per_second: i64) -> Result<Duration, Box<dyn Error>> {
    let rate = KEYS * per_second;
    let rows = (0..seconds * rate).map(move |n| (n * 7919 % KEYS, n * 1000 / rate));
    let mut topology = Topology::builder("windows");
    topology
        .spout("rows", IterSpout::new(["key", "time"], rows))
        .event_time(EventTime::field("time"));
    topology.window("count", windows).fields("rows", ["key"]).aggregate(Count);
    let began = cpu_time()?;
    LocalCluster::new().run(&topology.build()?)?;
    Ok(cpu_time()? - began)
}

fn main() -> Result<(), Box<dyn Error>> {
    let windows = [
        ("sliding 60 s every 1 s", Windows::sliding(60 * SECOND, SECOND)),
        ("tumbling 1 s", Windows::tumbling(SECOND)),
        ("tumbling 60 s", Windows::tumbling(60 * SECOND)),
    ];
    for (seconds, per_second) in [(240, 1), (120, 10)] {
        let mut times = windows.map(|_| Vec::new());
        for _ in 0..RUNS {
            for ((_, windows), times) in windows.iter().zip(&mut times) {
                times.push(run(*windows, seconds, per_second)?);
            }
        }
        times.iter_mut().for_each(|times| times.sort());
        let medians = times.map(|times| times[RUNS / 2].as_secs_f64());
        println!("{per_second} tuples for each key and second:");
        for ((name, _), median) in windows.iter().zip(medians) {
            let speed = (seconds * per_second * KEYS) as f64 / median / 1e6;
            let ratio = medians[0] / median;
            println!(
                "  {name:24}{speed:5.1} million tuples a CPU second; sliding costs {ratio:.2} of this"
            );
        }
    }
    Ok(())
}
