//! Whatever is killed or frozen, the results are those of a clean local run.

use std::fs;

use pampero::cluster::{Description, State};
use pampero::{Guarantee, LocalStorage, StateInfo};
use rustix::process::Signal;

use crate::cluster::{Cluster, is_alive, pids, signal, wait_for};
use crate::logs::{assert_same_lines, assert_same_results, feed_during};
use crate::programs::{NUMBERS, numbers_in};
use crate::zookeeper::ZooKeeper;

const NAME: &str = "tried";

pub(crate) fn log_pipeline_equals_a_local_run_after_every_fault() {
    // SQLite keeps a topology to one host, so these three supervisors share one.
    let ordeal = Ordeal::endure(
        ["host"; 3],
        "log-pipeline --input in.log --out out --parallelism 2",
        "count=3",
    );
    ordeal.cluster.pampero("run log-pipeline --input in.log --out clean");
    assert_same_results(&ordeal.cluster.path("out"), &ordeal.cluster.path("clean"));
}

pub(crate) fn a_custom_bolt_equals_a_local_run_after_every_fault() {
    let ordeal = Ordeal::endure(["a", "b", "c"], "SELF regulars in.log out", "regulars=5");
    ordeal.cluster.program("regulars in.log clean");
    assert_same_lines(&ordeal.cluster.path("out"), &ordeal.cluster.path("clean"));
}

struct Ordeal {
    cluster: Cluster,
    zookeeper: ZooKeeper,
}

impl Ordeal {
    /// Runs a job on growing input through every fault, and then to the end of that input.
    fn endure(hosts: [&str; 3], job: &str, parallelism: &str) -> Self {
        let zookeeper = ZooKeeper::start();
        let mut cluster = Cluster::new(&zookeeper.address());
        ["leader", "standby"].into_iter().for_each(|name| cluster.start_nimbus(name));
        ["s1", "s2", "s3"]
            .into_iter()
            .zip(hosts)
            .for_each(|(name, host)| cluster.start_supervisor(name, host));
        let mut ordeal = Self { cluster, zookeeper };
        feed_during(&ordeal.cluster.path("in.log"), || {
            ordeal.cluster.pampero(&format!("submit {job} --follow --name {NAME} --workers 3"));
            let mut seats: Vec<_> =
                ordeal.flowing().workers.into_iter().map(|it| it.supervisor).collect();
            seats.sort();
            assert_eq!(seats, ["s1", "s2", "s3"]);

            [1, 0].into_iter().for_each(|index| ordeal.kill_worker(index));
            ordeal.restart_supervisor();
            ordeal.kill_worker(0);
            ordeal.lose_supervisor_with_its_workers();
            ordeal.kill_leader();
            ordeal.freeze_leader();
            ordeal.kill_zookeeper();
            ordeal.freeze_worker_past_its_session();
            ordeal.freeze_host_until_its_worker_is_replaced();
            ordeal
                .cluster
                .pampero(&format!("rebalance {NAME} --workers 2 --parallelism {parallelism}"));
            assert_eq!(ordeal.flowing().workers.len(), 2);
        });
        ordeal.cluster.pampero(&format!("update {NAME} {job}"));
        ordeal.cluster.when(NAME, |it| it.state == State::Finished);
        ordeal
    }

    #[track_caller]
    fn flowing(&self) -> Description {
        self.cluster.when_flowing(NAME, |_| true)
    }

    fn kill_worker(&self, index: usize) {
        let before = pids(&self.flowing());
        signal(before[index], Signal::KILL);
        let after = pids(
            &self.cluster.when_flowing(NAME, |it| it.workers[index].pid != Some(before[index])),
        );
        let survivors = before.iter().filter(|pid| after.contains(pid));
        assert_eq!(survivors.count(), 2, "the others roll back in place");
    }

    fn restart_supervisor(&mut self) {
        let before = self.flowing();
        let seat = &before.workers[0];
        self.cluster.kill(&seat.supervisor);
        let is_listed = |all: Vec<pampero::cluster::SupervisorDescription>| {
            all.iter().any(|it| it.name == seat.supervisor)
        };
        wait_for("its session to end", || {
            (!is_listed(self.cluster.client.supervisors().ok()?)).then_some(())
        });
        wait_for_checkpoint(&before);
        self.cluster.start_supervisor(&seat.supervisor, &seat.host);
        assert_eq!(pids(&self.flowing()), pids(&before), "its worker is adopted");
    }

    fn lose_supervisor_with_its_workers(&mut self) {
        let lost = self.flowing().workers.remove(0);
        self.cluster.lose(&lost.supervisor);
        let after =
            self.cluster.when_flowing(NAME, |it| it.workers[0].supervisor != lost.supervisor);
        assert!(after.workers[0].generation > lost.generation);
        self.cluster.start_supervisor(&lost.supervisor, &lost.host);
    }

    fn kill_leader(&mut self) {
        let before = self.flowing();
        self.cluster.kill("leader");
        wait_for_checkpoint(&before);
        assert_eq!(pids(&self.flowing()), pids(&before));
    }

    /// The old leader stands by when it wakes.
    fn freeze_leader(&mut self) {
        self.cluster.start_nimbus("third");

        let frozen = self.cluster.pid("standby");
        signal(frozen, Signal::STOP);
        self.flowing();
        self.cluster.wait_for_log("third", |log| log.contains("leading, at"));
        signal(frozen, Signal::CONT);
        self.cluster.wait_for_log("standby", |log| {
            log.rsplit_once("no longer leading")
                .is_some_and(|(_, rest)| rest.contains("standing by"))
        });
    }

    fn kill_zookeeper(&mut self) {
        let before = self.flowing();
        self.zookeeper.kill();
        for daemon in ["standby", "s1", "s2", "s3"] {
            self.cluster.wait_for_log(daemon, |log| log.contains("does not answer"));
        }
        self.zookeeper.up();
        wait_for_checkpoint(&before);
        wait_for("all supervisors", || {
            (self.cluster.client.supervisors().ok()?.len() == 3).then_some(())
        });
    }

    fn freeze_worker_past_its_session(&self) {
        let frozen = pids(&self.flowing())[0];
        signal(frozen, Signal::STOP);
        let is_missed =
            |it: &Description| it.workers[0].address.is_none() || it.workers[0].pid != Some(frozen);
        self.cluster.when(NAME, is_missed);
        if is_alive(frozen) {
            signal(frozen, Signal::CONT);
        }
    }

    fn freeze_host_until_its_worker_is_replaced(&self) {
        let before = self.flowing();
        let supervisor = &before.workers[0].supervisor;
        let seated = before.workers.iter().filter(|it| it.supervisor == *supervisor);
        let frozen: Vec<_> =
            seated.filter_map(|it| it.pid).chain([self.cluster.pid(supervisor)]).collect();
        frozen.iter().for_each(|&pid| signal(pid, Signal::STOP));
        self.cluster.when_flowing(NAME, |it| it.workers[0].supervisor != *supervisor);
        frozen.iter().for_each(|&pid| signal(pid, Signal::CONT));
        wait_for("the stale worker to end", || (!is_alive(frozen[0])).then_some(()));
    }
}

/// Watches the state folder itself, which needs no daemon.
fn wait_for_checkpoint(topology: &Description) {
    let latest = || {
        Some(
            StateInfo::read(&LocalStorage::new(&topology.state_dir))
                .ok()??
                .checkpoints
                .last()?
                .number,
        )
    };
    let first = wait_for("a checkpoint", latest);
    wait_for("another checkpoint", || latest().filter(|&number| number > first));
}

pub(crate) fn under_at_least_once_every_spout_tuple_is_acked_in_the_end() {
    let cluster = Cluster::of(&["a", "b", "c"]);
    cluster.pampero("submit SELF acked . --workers 3");
    let acked = || numbers_in(&cluster.path("acked"));
    for (index, share) in [(1, 10), (0, 5), (2, 3)] {
        wait_for("acks", || (acked().len() as u64 >= NUMBERS / share).then_some(()));
        let running = cluster
            .when("acked", |it| it.state == State::Running && pids(it).into_iter().all(is_alive));
        signal(running.workers[index].pid.unwrap(), Signal::KILL);
    }
    fs::write(cluster.path("end"), "").unwrap();

    let finished = cluster.when("acked", |it| it.state == State::Finished);
    assert_eq!(finished.guarantee, Guarantee::AtLeastOnce);
    assert!(acked().into_iter().eq(0..NUMBERS));
    assert!(numbers_in(&cluster.path("seen")).into_iter().eq(0..NUMBERS));
}
