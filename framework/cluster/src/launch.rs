//! The contract between a user's program and whoever starts it. It is small and has a version, so that
//! daemons can be upgraded under running topologies.
//!
//! The program is started with [`FLAG`] as its first argument, and reads one [`Launch`] as JSON from
//! its standard input. Asked to inspect, it prints one line: [`MARK`], its version, and the answer.
//! Asked to work, it holds the [`LOCK`] of its work folder while it lives, and keeps a [`Pulse`] there.

use std::collections::BTreeMap;
use std::io;
use std::net::IpAddr;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::Duration;

use pampero_core::{Counts, Outline};
use serde::{Deserialize, Serialize};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWriteExt};
use tokio::process::{Child, Command};

use crate::error::{Context, Error, Result};
use crate::records::WorkerId;
use crate::rpc::MAX_MESSAGE_BYTES;
use crate::security::WorkerCredential;
use crate::zookeeper::Ensemble;

const VERSION: u32 = 1;
pub(crate) const FLAG: &str = "--pampero-launch";

/// Every Pampero program holds these bytes, so another file is refused without being run.
pub(crate) const MARK: &str = "pampero-launch-contract";

/// The file that a worker keeps locked, and that holds its process id.
pub(crate) const LOCK: &str = "lock";
pub(crate) const PULSE: &str = "pulse";
pub(crate) const PULSE_INTERVAL: Duration = Duration::from_secs(1);

pub(crate) const INSPECTION_TIME: Duration = Duration::from_secs(30);

#[derive(Serialize, Deserialize)]
pub(crate) struct Launch {
    pub(crate) arguments: Vec<String>,
    pub(crate) parallelism: BTreeMap<String, usize>,
    pub(crate) order: Order,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Order {
    /// Build the graph, check it against stored state if there is a check, and describe it.
    Inspect(Option<StateCheck>),
    Work(Box<WorkOrder>),
}

#[derive(Serialize, Deserialize)]
pub(crate) struct StateCheck {
    pub(crate) state: PathBuf,
    pub(crate) dropped: Vec<String>,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct WorkOrder {
    pub(crate) id: WorkerId,
    pub(crate) supervisor: String,
    pub(crate) host: String,
    pub(crate) ensemble: Ensemble,
    pub(crate) credential: WorkerCredential,
    pub(crate) folder: PathBuf,
    /// Where its output goes. When the supervisor has rotated it, the worker opens it again.
    pub(crate) log: PathBuf,
    pub(crate) listen: IpAddr,
    pub(crate) ports: Option<(u16, u16)>,
    pub(crate) advertise: String,
}

#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Inspection {
    pub(crate) outline: Outline,
    /// The state folder, if the program chooses it.
    pub(crate) state: Option<PathBuf>,
}

/// What a worker tells its supervisor, every second and at each change. The file's time is its sign of life.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Pulse {
    /// Whether this process has got anywhere, so that its end is not a repeat of an earlier failure.
    pub(crate) has_progressed: bool,
    pub(crate) busiest: Option<BusyTask>,
    pub(crate) checkpoint: u64,
    pub(crate) rollbacks: u32,
    pub(crate) counts: BTreeMap<String, Counts>,
    /// Why it is exiting.
    pub(crate) failure: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct BusyTask {
    pub(crate) component: String,
    pub(crate) index: usize,
    pub(crate) time: Duration,
}

pub(crate) fn was_launched() -> bool {
    std::env::args_os().nth(1).is_some_and(|argument| argument == FLAG)
}

impl Launch {
    pub(crate) fn read(from: impl io::Read) -> Result<Self> {
        let (version, launch): (u32, serde_json::Value) = serde_json::from_reader(from)?;
        check_version(VERSION, version)?;
        Ok(serde_json::from_value(launch)?)
    }

    /// Starts a program, whose output the caller has directed.
    pub(crate) fn start(&self, command: &mut Command) -> Result<Child> {
        let mut child = command.stdin(Stdio::piped()).spawn().map_err(|error| {
            Error::invalid(format_args!("the program cannot run on this host: {error}"))
        })?;
        let (pipe, bytes) = (child.stdin.take(), serde_json::to_vec(&(VERSION, self))?);
        // A program that does not read this fails in a way that says more than a broken pipe does.
        tokio::spawn(async move { pipe?.write_all(&bytes).await.ok() });
        Ok(child)
    }

    /// Runs a program that is ordered to inspect, and returns its answer.
    pub(crate) async fn inspect(&self, program: &Path, working_dir: &Path) -> Result<Inspection> {
        let mut command = Command::new(program);
        command.arg(FLAG).current_dir(working_dir).kill_on_drop(true);
        let mut child = self.start(command.stdout(Stdio::piped()).stderr(Stdio::piped()))?;
        let (output, errors) = (read_text(child.stdout.take()), read_text(child.stderr.take()));
        let ended = async { tokio::try_join!(output, errors, child.wait()) };
        let (output, errors, status) =
            tokio::time::timeout(INSPECTION_TIME, ended).await.map_err(|_| {
                Error::invalid(format_args!("the program built no topology in {INSPECTION_TIME:?}"))
            })??;
        let answer = output.lines().rev().find_map(|line| line.strip_prefix(MARK));
        let Some((version, answer)) = answer.and_then(|it| it.trim_start().split_once(' ')) else {
            return Err(Error::invalid(format_args!(
                "the program ended ({status}) without describing a topology; \
                 does its `main` call `pampero::cluster::main`? {errors}"
            )));
        };
        check_version(version.parse().unwrap_or(0), VERSION)?;
        serde_json::from_str(answer).context("the program's answer")?
    }
}

/// Prints the answer to an order to inspect. The program's own code may have printed before it.
pub(crate) fn print_answer(answer: &Result<Inspection>) -> Result<()> {
    println!("\n{MARK} {VERSION} {}", serde_json::to_string(answer)?);
    Ok(())
}

fn check_version(programs: u32, clusters: u32) -> Result<()> {
    if programs == clusters {
        return Ok(());
    }
    Err(Error::invalid(format_args!(
        "the program speaks launch protocol version {programs}, and the cluster version {clusters}; \
         build it with the cluster's release of Pampero"
    )))
}

async fn read_text(pipe: Option<impl AsyncRead + Unpin>) -> io::Result<String> {
    let mut bytes = Vec::new();
    if let Some(pipe) = pipe {
        pipe.take(MAX_MESSAGE_BYTES as u64).read_to_end(&mut bytes).await?;
    }
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}
