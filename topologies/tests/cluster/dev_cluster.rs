//! `pampero dev-cluster`, as a new user meets it.

use std::collections::BTreeSet;
use std::fs;
use std::io::{BufRead, BufReader};
use std::process::{Child, Command, Stdio};

use pampero::cluster::{Description, State};
use rustix::process::Signal;
use serde_json::Value;
use tempfile::TempDir;

use crate::cluster::{PAMPERO, is_alive, pids, signal, succeed, wait_for};
use crate::logs::{assert_same_lines, assert_same_results, user_actions};
use crate::zookeeper;

struct DevCluster {
    process: Child,
    daemons: Vec<u32>,
    folder: TempDir,
}

impl DevCluster {
    fn start(flags: &[&str]) -> Self {
        let folder = TempDir::new().unwrap();
        fs::write(folder.path().join("in.log"), user_actions(5000) + "not a line of the log\n")
            .unwrap();
        let mut command = Command::new(PAMPERO);
        command.args(["dev-cluster", "--json", "--dir"]).arg(folder.path().join("dev")).args(flags);
        let mut cluster = Self {
            process: command.stdout(Stdio::piped()).spawn().unwrap(),
            daemons: Vec::new(),
            folder,
        };
        let mut ready = String::new();
        BufReader::new(cluster.process.stdout.take().unwrap()).read_line(&mut ready).unwrap();
        let ready: Value = serde_json::from_str(&ready).unwrap();
        let processes = ready["processes"].as_object().unwrap().values();
        cluster.daemons.extend(processes.map(|pid| pid.as_u64().unwrap() as u32));
        cluster
    }

    fn pampero<T: serde::de::DeserializeOwned>(&self, line: &str) -> T {
        let mut command = Command::new(PAMPERO);
        command.args(line.split(' ')).arg("--json").current_dir(&self.folder);
        serde_json::from_str(&succeed(command.env("PAMPERO_CLUSTER", "dev/cluster.toml"))).unwrap()
    }

    /// Leaves a topology running, and returns all processes.
    fn occupy(&self) -> Vec<u32> {
        let following =
            self.pampero("submit log-filter --input in.log --out followed --follow --workers 2");
        [pids(&following), self.daemons.clone()].concat()
    }
}

impl Drop for DevCluster {
    fn drop(&mut self) {
        _ = self.process.kill().and_then(|()| self.process.wait());
    }
}

pub(crate) fn a_shipped_topology_leaves_the_same_folder_as_a_local_run() {
    zookeeper::install();
    let mut cluster = DevCluster::start(&[]);
    let finished: Description =
        cluster.pampero("submit log-pipeline --input in.log --out out --workers 3 --wait");
    let summary: Value = cluster.pampero("run log-pipeline --input in.log --out clean");
    assert_eq!((finished.state, finished.result), (State::Finished, summary));

    let [out, clean] = ["out", "clean"].map(|dir| cluster.folder.path().join(dir));
    let names =
        |dir| BTreeSet::from_iter(fs::read_dir(dir).unwrap().map(|it| it.unwrap().file_name()));
    assert_eq!(names(&out), names(&clean));
    assert_same_results(&out, &clean);
    assert_same_lines(&out.join("dead-letters"), &clean.join("dead-letters"));

    let processes = cluster.occupy();
    signal(cluster.process.id(), Signal::TERM);
    assert!(cluster.process.wait().unwrap().success());
    wait_for("all to end", || (!processes.iter().copied().any(is_alive)).then_some(()));
}

pub(crate) fn its_processes_go_with_it_even_when_it_is_killed() {
    let cluster =
        DevCluster::start(&["--supervisors", "2", "--zookeeper", &zookeeper::shared_address()]);
    let processes = cluster.occupy();
    assert_eq!(processes.len(), 5);
    signal(cluster.process.id(), Signal::KILL);
    wait_for("all to end", || (!processes.iter().copied().any(is_alive)).then_some(()));
}
