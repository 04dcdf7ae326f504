//! A cluster of real daemons in a temporary folder, and ways to watch and hurt it.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use pampero::cluster::{Client, Config, Description, State, end_workers};
use rustix::process::{Pid, Signal, kill_process};
use serde::de::DeserializeOwned;
use tempfile::TempDir;

pub(crate) const PAMPERO: &str = env!("CARGO_BIN_EXE_pampero");
pub(crate) const SESSION_SECONDS: u32 = 4;
const PATIENCE: Duration = Duration::from_secs(120);

pub(crate) struct Cluster {
    folder: TempDir,
    pub(crate) config: Config,
    pub(crate) client: Client,
    daemons: BTreeMap<String, (Child, Config)>,
}

impl Cluster {
    /// A cluster with no daemon yet.
    pub(crate) fn new(zookeeper: &str) -> Self {
        let folder = TempDir::new().unwrap();
        let file = folder.path().join("cluster.toml");
        let root = fastrand::u64(..);
        let text = format!(
            "zookeeper = '{zookeeper}'\nroot = '/test-{root}'\nsession_timeout_seconds = {SESSION_SECONDS}\n\
             nimbus.port = 0\nsupervisor.port = 0\n"
        );
        fs::write(&file, text).unwrap();
        succeed(Command::new(PAMPERO).args(["init", "--cluster"]).arg(&file));
        let (config, client) = (Config::load(&file).unwrap(), Client::open(&file).unwrap());
        Self { folder, config, client, daemons: BTreeMap::new() }
    }

    /// A nimbus, and supervisors that are each on a host of the same name, on the shared ZooKeeper.
    pub(crate) fn of(supervisors: &[&str]) -> Self {
        let mut cluster = Self::new(&crate::zookeeper::shared_address());
        cluster.start_nimbus("nimbus");
        supervisors.iter().for_each(|name| cluster.start_supervisor(name, name));
        cluster
    }

    pub(crate) fn path(&self, path: &str) -> PathBuf {
        self.folder.path().join(path)
    }

    pub(crate) fn start_nimbus(&mut self, name: &str) {
        self.spawn(name, "nimbus", self.config.clone(), Command::new(PAMPERO));
        self.wait_for_log(name, |log| log.contains("leading") || log.contains("standing by"));
    }

    pub(crate) fn start_supervisor(&mut self, name: &str, host: &str) {
        self.start_supervisor_by(name, self.supervisor_config(name, host), Command::new(PAMPERO));
    }

    pub(crate) fn supervisor_config(&self, name: &str, host: &str) -> Config {
        let mut config = self.config.clone();
        (config.supervisor.name, config.supervisor.host) = (Some(name.into()), Some(host.into()));
        config.supervisor.dir = self.path(name);
        config
    }

    pub(crate) fn start_supervisor_by(&mut self, name: &str, config: Config, pampero: Command) {
        let pid = self.spawn(name, "supervisor", config, pampero);
        wait_for(name, || {
            self.client.supervisors().ok()?.iter().find(|it| it.pid == pid).map(drop)
        });
    }

    pub(crate) fn spawn(
        &mut self,
        name: &str,
        role: &str,
        config: Config,
        mut pampero: Command,
    ) -> u32 {
        let file = self.path(&format!("{name}.toml"));
        fs::write(&file, config.to_toml().unwrap()).unwrap();
        let log = File::create(self.path(&format!("{name}.log"))).unwrap();
        pampero.args([role, "--tethered", "--cluster"]).arg(file).stdin(Stdio::piped()).stderr(log);
        let child = pampero.spawn().unwrap();
        let pid = child.id();
        self.daemons.insert(name.to_owned(), (child, config));
        pid
    }

    pub(crate) fn wait_for_log(&self, daemon: &str, holds: impl Fn(&str) -> bool) {
        let log = self.path(&format!("{daemon}.log"));
        wait_for(&format!("the log of {daemon}"), || {
            holds(&fs::read_to_string(&log).ok()?).then_some(())
        });
    }

    pub(crate) fn pid(&self, daemon: &str) -> u32 {
        self.daemons[daemon].0.id()
    }

    /// Kills a daemon alone.
    pub(crate) fn kill(&mut self, daemon: &str) {
        let (child, _) = self.daemons.get_mut(daemon).unwrap();
        child.kill().and_then(|()| child.wait()).unwrap();
    }

    /// Kills a supervisor and its workers, as the loss of its host would.
    pub(crate) fn lose(&mut self, supervisor: &str) {
        self.kill(supervisor);
        end_workers(&self.daemons[supervisor].1).unwrap();
    }

    /// A program run in the cluster's folder, where `cluster.toml` is. `SELF` is this executable.
    pub(crate) fn command(&self, program: impl AsRef<Path>, line: &str) -> Command {
        let this = std::env::current_exe().unwrap();
        let words = line
            .split_whitespace()
            .map(|word| if word == "SELF" { &this } else { Path::new(word) });
        let mut command = Command::new(program.as_ref());
        command.args(words).current_dir(self.folder.path()).env_remove("PAMPERO_CLUSTER");
        command
    }

    pub(crate) fn pampero(&self, line: &str) -> String {
        succeed(&mut self.command(PAMPERO, line))
    }

    pub(crate) fn json<T: DeserializeOwned>(&self, line: &str) -> T {
        serde_json::from_str(&self.pampero(&format!("{line} --json"))).unwrap()
    }

    /// Runs this executable as a user runs their own.
    pub(crate) fn program(&self, line: &str) -> String {
        succeed(self.command(std::env::current_exe().unwrap(), line).env(crate::AS_PROGRAM, "1"))
    }

    #[track_caller]
    pub(crate) fn refuses(&self, line: &str, cause: &str) {
        let output = self.command(PAMPERO, line).output().unwrap();
        let errors = String::from_utf8_lossy(&output.stderr);
        assert!(
            !output.status.success() && errors.contains(cause),
            "`{line}` gave {}: {errors}",
            output.status
        );
    }

    #[track_caller]
    pub(crate) fn when(&self, name: &str, holds: impl Fn(&Description) -> bool) -> Description {
        wait_for(name, || {
            let topology = self.client.describe(name).ok()?;
            assert!(holds(&topology) || topology.state != State::Failed, "{topology}");
            holds(&topology).then_some(topology)
        })
    }

    /// Waits until a topology runs, `holds`, and completes a checkpoint after that.
    #[track_caller]
    pub(crate) fn when_flowing(
        &self,
        name: &str,
        holds: impl Fn(&Description) -> bool,
    ) -> Description {
        let first = self.when(name, |it| it.state == State::Running && holds(it));
        self.when(name, |it| it.state == State::Running && it.checkpoint > first.checkpoint)
    }
}

impl Drop for Cluster {
    fn drop(&mut self) {
        for (child, config) in self.daemons.values_mut() {
            _ = child.kill().and_then(|()| child.wait());
            _ = end_workers(config);
        }
        if std::thread::panicking() {
            self.folder.disable_cleanup(true);
            eprintln!("the cluster's logs are kept in {}", self.folder.path().display());
        }
    }
}

#[track_caller]
pub(crate) fn wait_for<T>(what: &str, mut find: impl FnMut() -> Option<T>) -> T {
    let deadline = Instant::now() + PATIENCE;
    loop {
        if let Some(found) = find() {
            return found;
        }
        assert!(Instant::now() < deadline, "gave up waiting for {what}");
        std::thread::sleep(Duration::from_millis(50));
    }
}

/// Runs a command that must succeed, and returns its standard output.
#[track_caller]
pub(crate) fn succeed(command: &mut Command) -> String {
    let output = command.output().unwrap();
    let [text, errors] =
        [&output.stdout, &output.stderr].map(|it| String::from_utf8_lossy(it).into_owned());
    assert!(output.status.success(), "{command:?} gave {}: {errors}{text}", output.status);
    text
}

pub(crate) fn signal(pid: u32, signal: Signal) {
    kill_process(Pid::from_raw(pid.try_into().unwrap()).unwrap(), signal).unwrap();
}

/// A process whose parent is gone or frozen may stay a zombie.
pub(crate) fn is_alive(pid: u32) -> bool {
    fs::read_to_string(format!("/proc/{pid}/stat")).is_ok_and(|stat| !stat.contains(") Z "))
}

pub(crate) fn pids(topology: &Description) -> Vec<u32> {
    topology.workers.iter().filter_map(|worker| worker.pid).collect()
}
