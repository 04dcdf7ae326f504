//! A cluster of real processes on this machine. This program is also what it submits.

use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use pampero::cluster::scheduler::{self, Availability, Offer, Request, Resources};
use pampero::cluster::{Client, Config, DEFAULT_STOP_SECONDS, Program, State, SubmitOptions};
use pampero::prelude::*;

use crate::jobs::answer_of;
use crate::measure::{Bench, Goal, Outcome, memory_of, show, timed};
use crate::{pipeline, words};

/// The job that a worker of this program runs: `words TEXT` or `pulse FOLDER`.
pub(crate) fn job(arguments: &[String]) -> Outcome<pampero::cluster::Job> {
    let topology = match arguments {
        [job, text] if job == "words" => words::topology(text.as_ref(), Guarantee::ExactlyOnce, 2)?,
        [_, folder] => pulse(folder.into())?,
        _ => return Err("no such job".into()),
    };
    Ok(pampero::cluster::Job::from(topology).after(|summary| Ok(answer_of(summary))))
}

/// Two tasks that each leave a file at their first tuple of every attempt.
fn pulse(folder: PathBuf) -> Outcome<Topology> {
    struct Mark(Option<PathBuf>);

    impl Bolt for Mark {
        fn execute(&mut self, _: Tuple<'_>, _: &mut Collector) -> Result {
            Ok(self.0.take().map_or(Ok(()), |file| std::fs::write(file, ""))?)
        }
    }

    let mut topology = Topology::builder("pulse");
    let beats = (0_i64..).inspect(|_| std::thread::sleep(Duration::from_millis(1)));
    topology.spout("beats", IterSpout::new(["n"], beats));
    let mark = move |task: &mut Task| {
        Mark(Some(folder.join(format!("{}-{}", task.attempt(), task.index()))))
    };
    topology.bolt("mark", mark).parallelism(2).all("beats");
    Ok(topology.build()?)
}

fn wait_for(what: &str, mut condition: impl FnMut() -> bool) -> Outcome {
    let began = Instant::now();
    while !condition() {
        if began.elapsed() > Duration::from_secs(120) {
            return Err(format!("gave up waiting for {what}").into());
        }
        std::thread::sleep(Duration::from_millis(1));
    }
    Ok(())
}

fn signal(name: &str, pid: u32) {
    _ = Command::new("sh").arg("-c").arg(format!("kill -{name} {pid}")).status();
}

struct Process(Child);

impl Process {
    fn start(command: &mut Command) -> Outcome<Self> {
        Ok(Self(command.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null()).spawn()?))
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        signal("TERM", self.0.id());
        _ = self.0.wait();
    }
}

struct Cluster<'a> {
    bench: &'a Bench,
    config: PathBuf,
    client: Client,
}

impl Cluster<'_> {
    fn submit(&self, job: &str, path: &Path, inactive: bool) -> Outcome {
        let program = Program::new(std::env::current_exe()?, [job, &*path.to_string_lossy()]);
        let options = SubmitOptions {
            name: Some(job.into()),
            workers: Some(2),
            inactive,
            ..Default::default()
        };
        Ok(self.client.submit(&program, options).map(drop)?)
    }

    /// Starts a supervisor that claims to be on another host, so that its workers use TLS.
    fn add_host(&self, name: &str) -> Outcome<Process> {
        let (mut config, file) =
            (Config::load(&self.config)?, self.bench.path(&format!("{name}.toml")));
        (config.supervisor.host, config.supervisor.dir) =
            (Some(name.into()), self.bench.path(name));
        std::fs::write(&file, config.to_toml()?)?;
        let process = Process::start(
            Command::new(pipeline::program()?)
                .args(["supervisor", "--tethered", "--cluster"])
                .arg(file),
        )?;
        let is_up = || {
            self.client.supervisors().is_ok_and(|all| all.iter().any(|it| it.pid == process.0.id()))
        };
        wait_for("a supervisor", is_up).map(|()| process)
    }

    /// The speed across two workers, over that in one process.
    fn word_count(&self, text: &Path) -> Outcome<f64> {
        let (expected, topology) =
            (words::plain_loop(text)?, words::topology(text, Guarantee::ExactlyOnce, 2)?);
        let [one, two] = self.bench.race([
            &mut || {
                let state = self.bench.folder()?;
                timed(&expected, || {
                    Ok(answer_of(&LocalCluster::new().state_dir(state.path()).run(&topology)?))
                })
            },
            &mut || {
                self.submit("words", text, true)?;
                let seconds = timed(&(State::Finished, expected), || {
                    let ended =
                        self.client.activate("words").and_then(|_| self.client.wait("words"))?;
                    Ok((ended.state, serde_json::from_value(ended.result)?))
                });
                self.client.purge("words")?;
                seconds
            },
        ])?;
        Ok(one / two)
    }

    /// The seconds from a submit to the first tuples, and from killing the worker on `host`, with the
    /// processes in `also`, to tuples flowing again.
    fn pulse(&self, host: &str, also: &[u32]) -> Outcome<(f64, f64)> {
        let marks = self.bench.folder()?;
        let flows = |action: &dyn Fn() -> Outcome| {
            let count = || std::fs::read_dir(marks.path()).map_or(0, Iterator::count);
            let before = count();
            timed(&(), || {
                std::thread::scope(|scope| {
                    let waited = scope.spawn(|| {
                        wait_for("tuples", || count() >= before + 2).map_err(|it| it.to_string())
                    });
                    action()?;
                    Ok(waited.join().map_err(|_| "the wait panicked")??)
                })
            })
        };
        let started = flows(&|| self.submit("pulse", marks.path(), false))?;
        let workers = self.client.describe("pulse")?.workers;
        let victim = workers
            .iter()
            .find(|it| it.host == host)
            .and_then(|it| it.pid)
            .ok_or("no worker is there")?;
        let recovered = flows(&|| {
            also.iter().chain([&victim]).for_each(|&pid| signal("KILL", pid));
            Ok(())
        })?;
        self.client.kill("pulse", DEFAULT_STOP_SECONDS)?;
        self.client.purge("pulse")?;
        Ok((started, recovered))
    }
}

fn scheduling() -> Outcome<f64> {
    let mut topology = Topology::builder("wide");
    topology.spout("spout", Feed::new(["n"])).parallelism(1000);
    for bolt in 0..9 {
        topology.bolt_fn(&format!("bolt-{bolt}"), |_, _| Ok(())).parallelism(1000).shuffle("spout");
    }
    let offer = |number| Offer {
        supervisor: format!("supervisor-{number}"),
        host: format!("host-{number}"),
        slots: 4,
        free: Resources { millicores: 16_000, memory_mib: 64 << 10 },
        availability: Availability::Open,
    };
    let (outline, offers): (_, Vec<_>) =
        (topology.build()?.outline(), (0..1000).map(offer).collect());
    let request =
        Request { outline: &outline, workers: 2000, offers: &offers, hosts: None, previous: None };
    timed(&2000, || Ok(scheduler::schedule(&request).map_err(|it| it.to_string())?.workers.len()))
}

pub(crate) fn run(bench: &Bench) -> Outcome {
    let [scheduling] = bench.race([&mut scheduling])?;
    show(
        "scheduling 10,000 tasks on 1,000 supervisors",
        1e3 * scheduling,
        "ms",
        Goal::Under(100.0),
    );

    let port = std::net::TcpListener::bind("127.0.0.1:0")?.local_addr()?.port();
    let mut dev_stack =
        Command::new(concat!(env!("CARGO_MANIFEST_DIR"), "/../../deploy/dev-stack"));
    dev_stack.args(["run", "zookeeper"]).env("PAMPERO_STACK_DIR", bench.path("stack"));
    let _zookeeper = Process::start(dev_stack.env("PAMPERO_ZOOKEEPER_PORT", port.to_string()))?;
    let zookeeper = format!("127.0.0.1:{port}");
    wait_for("ZooKeeper", || std::net::TcpStream::connect(&zookeeper).is_ok())?;

    let (mut dev_cluster, config) =
        (Command::new(pipeline::program()?), bench.path("cluster/cluster.toml"));
    dev_cluster.args(["dev-cluster", "--supervisors", "1", "--zookeeper", &zookeeper, "--dir"]);
    let dev_cluster = Process::start(dev_cluster.arg(bench.path("cluster")))?;
    wait_for("the cluster", || config.exists())?;
    let pid = dev_cluster.0.id();
    let daemons = std::fs::read_to_string(format!("/proc/{pid}/task/{pid}/children"))?;
    let sizes = daemons
        .split_whitespace()
        .map(|pid| memory_of(pid, "VmRSS"))
        .collect::<Outcome<Vec<_>>>()?;
    show(
        "the larger of an idle nimbus and supervisor",
        sizes.into_iter().fold(0.0, f64::max) / 1e6,
        "MB",
        Goal::Under(30.0),
    );

    let cluster = Cluster { bench, client: Client::open(&config)?, config };
    let text = words::write_text(bench, bench.size(words::LINES))?;
    show(
        "word count in two workers, over one process's speed",
        cluster.word_count(&text)?,
        "times",
        Goal::AtLeast(0.6),
    );
    let other = cluster.add_host("other")?;
    show("the same with TLS", cluster.word_count(&text)?, "times", Goal::None);

    let mut starts = Vec::new();
    let [recovery] = bench.race([&mut || {
        cluster.pulse("other", &[]).map(|(start, recovery)| (starts.push(start), recovery).1)
    }])?;
    show(
        "submit to first tuple",
        crate::measure::percentile(&mut starts, 50),
        "s",
        Goal::Under(1.0),
    );
    show("killed worker to tuples flowing again", recovery, "s", Goal::Under(1.0));
    show(
        "lost host to tuples flowing again",
        cluster.pulse("other", &[other.0.id()])?.1,
        "s",
        Goal::Under(8.0),
    );
    Ok(())
}
