use pampero_core::{IterSpout, Topology};

use super::*;
use crate::programs::ProgramId;
use crate::records::{Ledger, Outcome, SupervisorRecord, Tenant, WorkerRecord};
use crate::transport::Endpoint;

const HOSTS: [&str; 4] = ["a", "b", "c", "d"];

/// A leader, and a world that does only what a test makes it do.
struct Bench {
    steering: Steering,
    world: World,
    moment: Moment,
}

fn deployment(id: &str, workers: usize) -> Deployment {
    let mut topology = Topology::builder("numbers");
    topology.spout("numbers", IterSpout::new(["n"], 0..1)).parallelism(8);
    Deployment {
        id: id.into(),
        program: ProgramId::of(b""),
        working_dir: "/".into(),
        parallelism: BTreeMap::new(),
        outline: topology.build().unwrap().outline(),
        workers,
        state: "/state".into(),
        real_state: "/state".into(),
        dropped_state: Vec::new(),
        host: None,
        sites: HOSTS.map(|host| (host.to_owned(), host.to_owned())).into(),
    }
}

impl Bench {
    /// Supervisors of two slots each, and the topology `t` on them.
    fn new(hosts: &[&str], workers: usize) -> Self {
        let now = Instant::now();
        let moment = Moment { now, absence_counts_from: now };
        let mut bench = Self { steering: Steering::default(), world: World::default(), moment };
        hosts.iter().for_each(|host| bench.join(host));
        bench.submit("t", workers);
        bench
    }

    fn join(&mut self, host: &str) {
        let (identity, address, resources, tenants) = Default::default();
        let record = SupervisorRecord {
            identity,
            host: host.into(),
            address,
            pid: 1,
            slots: 2,
            resources,
            tenants,
        };
        self.world.supervisors.insert(host.into(), record);
    }

    fn submit(&mut self, name: &str, workers: usize) {
        let record = TopologyRecord::new(
            name,
            deployment(name, workers),
            self.world.topologies.len() as u64,
        );
        let known = Known { record, version: 0, ledger: Ledger::default(), workers: Vec::new() };
        self.world.topologies.insert(name.into(), known);
        self.steer();
    }

    fn known(&mut self) -> &mut Known {
        self.world.topologies.get_mut("t").unwrap()
    }

    /// Steers until nothing changes, and returns `t`'s seats with their generations.
    fn steer(&mut self) -> String {
        for _ in 0..3 {
            for (record, _) in self.steering.steer(&self.world, self.moment) {
                let known = self.world.topologies.get_mut(&record.name).unwrap();
                known.record = record;
            }
        }
        assert!(self.steering.steer(&self.world, self.moment).is_empty(), "it does not settle");
        let seats = self.known().record.assigned().map(|(id, at)| format!("{at}{}", id.generation));
        Vec::from_iter(seats).join(" ")
    }

    fn seat(&mut self, index: usize) -> (WorkerId, String) {
        self.known().record.assigned().map(|(id, at)| (id, at.to_owned())).nth(index).unwrap()
    }

    fn announce(&mut self, index: usize) {
        let (id, supervisor) = self.seat(index);
        let endpoint = Endpoint { address: String::new(), incarnation: 0 };
        let (is_running, active, checkpoints_taken) = (true, true, 0);
        let worker = WorkerRecord {
            id,
            supervisor,
            endpoint,
            pid: 1,
            is_running,
            active,
            checkpoints_taken,
        };
        self.known().workers.push(worker);
    }

    fn fail(&mut self, failures: u32) -> String {
        let (id, supervisor) = self.seat(0);
        let tenant = Tenant { id, pid: None, failures, last_failure: Some("boom".into()) };
        self.world.supervisors.get_mut(&supervisor).unwrap().tenants = vec![tenant];
        self.steer()
    }

    fn stop(&mut self, next: Option<Deployment>) -> String {
        self.known().record.phase =
            Phase::Stopping { next: next.map(Box::new), patience_seconds: 30 };
        self.steer()
    }

    fn end(&mut self, deployment: &str, outcome: Outcome) -> String {
        self.known().ledger =
            Ledger { deployment: deployment.into(), began_from: 0, outcome: Some(outcome) };
        self.steer()
    }

    fn ending(&mut self) -> (Phase, &str) {
        let record = &self.known().record;
        (record.phase.clone(), record.reason.as_deref().unwrap_or_default())
    }
}

fn stopped() -> Outcome {
    Outcome { was_stopped: true, ..Outcome::default() }
}

#[test]
fn a_topology_waits_with_what_it_lacks_until_there_is_room() {
    let mut bench = Bench::new(&["a"], 3);
    assert_eq!(bench.steer(), "");
    assert!(bench.ending().1.starts_with("it needs 3 worker slots"));
    bench.join("b");
    assert_eq!(bench.steer(), "a1 b1 a1");
    assert_eq!(bench.ending(), (Phase::Live, ""));
}

#[test]
fn a_worker_moves_alone_and_only_when_its_supervisor_and_it_are_both_gone() {
    let mut bench = Bench::new(&["a", "b", "c"], 2);
    bench.announce(0);
    bench.world.supervisors.retain(|name, _| name == "c");
    assert_eq!(bench.steer(), "a1 c2");
    bench.known().workers.clear();
    assert_eq!(bench.steer(), "c3 c2");
}

#[test]
fn nobody_counts_as_lost_just_after_an_outage_of_zookeeper() {
    let mut bench = Bench::new(&["a", "b"], 1);
    bench.moment.absence_counts_from += Duration::from_secs(6);
    bench.world.supervisors.remove("a");
    assert_eq!(bench.steer(), "a1");
    bench.moment.now = bench.steering.deadline(bench.moment).unwrap();
    assert_eq!(bench.steer(), "b2");
}

#[test]
fn a_topology_waits_for_its_own_host_rather_than_go_where_its_files_are_not() {
    let mut bench = Bench::new(&["a", "b"], 1);
    bench.known().record.deployment.sites.retain(|name, _| name == "a");
    bench.world.supervisors.remove("a");
    assert_eq!(bench.steer(), "a1");
    assert_eq!(bench.ending().1, "no supervisor is running on host `a`");
    bench.join("a");
    assert_eq!((&*bench.steer(), bench.ending().1), ("a1", ""));
}

#[test]
fn failures_move_a_worker_until_they_have_followed_it_to_three_supervisors() {
    let mut bench = Bench::new(&HOSTS, 1);
    assert_eq!([2, 3].map(|failures| bench.fail(failures)), ["a1", "b2"]);
    assert!(bench.steering.avoids("a", bench.moment.now));
    assert!(!bench.steering.avoids("a", bench.moment.now + AVOIDANCE));
    assert_eq!([3, 3].map(|failures| bench.fail(failures)), ["c3", ""]);
    assert_eq!(bench.ending(), (Phase::Failed, "worker 0 keeps failing, last on `c`: boom"));
    assert!(!bench.steering.avoids("a", bench.moment.now));
}

#[test]
fn with_nowhere_to_go_a_worker_has_ten_tries() {
    let mut bench = Bench::new(&["a"], 1);
    assert_eq!([3, 9, 10].map(|failures| bench.fail(failures)), ["a1", "a1", ""]);
    assert_eq!(bench.ending().0, Phase::Failed);
}

#[test]
fn the_next_deployment_starts_when_the_last_has_stopped_and_is_not_ended_by_its_outcome() {
    let mut bench = Bench::new(&["a", "b"], 1);
    assert_eq!(bench.stop(Some(deployment("next", 2))), "a1");
    assert_eq!(bench.end("t", stopped()), "a2 b2");
    assert_eq!(bench.end("next", Outcome::default()), "");
    assert_eq!(bench.ending(), (Phase::Finished, ""));
}

#[test]
fn a_kill_waits_for_the_checkpoint_but_not_for_ever() {
    let mut clean = Bench::new(&["a"], 1);
    assert_eq!([clean.stop(None), clean.end("t", stopped())], ["a1", ""]);
    assert_eq!(clean.ending(), (Phase::Killed, ""));

    let mut forced = Bench::new(&["a"], 1);
    forced.stop(None);
    forced.moment.now = forced.steering.deadline(forced.moment).unwrap();
    assert_eq!(forced.steer(), "");
    assert!(forced.ending().1.starts_with("it did not stop at a checkpoint"));

    let mut waiting = Bench::new(&[], 1);
    waiting.stop(None);
    assert_eq!(waiting.ending(), (Phase::Killed, ""));
}

#[test]
fn under_random_churn_no_supervisor_is_overfilled_and_no_generation_has_two_seats() {
    for seed in 0..100 {
        let mut random = fastrand::Rng::with_seed(seed);
        let (mut bench, mut history) = (Bench::new(&HOSTS, 3), BTreeMap::new());
        for step in 0..40 {
            let host = HOSTS[random.usize(..HOSTS.len())];
            match random.u8(..8) {
                0..3 => bench.join(host),
                3..5 => _ = bench.world.supervisors.remove(host),
                5 => _ = bench.world.drained.insert(host.into()),
                6 => bench.world.drained.clear(),
                _ => bench.submit(&format!("t{step}"), random.usize(1..4)),
            }
            bench.steer();
            let mut load = BTreeMap::<_, usize>::new();
            for record in bench.world.topologies.values().map(|known| &known.record) {
                for (id, at) in record.assigned() {
                    *load.entry(at).or_default() += 1;
                    assert_eq!(history.entry(id).or_insert(at.to_owned()), at, "seed {seed}");
                    let is_open = bench.world.supervisors.contains_key(at)
                        && !bench.world.drained.contains(at);
                    assert!(is_open || record.reason.is_some(), "seed {seed}");
                }
            }
            assert!(load.values().all(|&workers| workers <= 2), "seed {seed}: {load:?}");
        }
    }
}

#[test]
fn a_second_kill_shortens_the_wait_and_never_lengthens_it() {
    for (patience_seconds, seconds_left) in [(5, 5), (600, 30)] {
        let mut bench = Bench::new(&["a"], 1);
        bench.stop(None);
        bench.known().record.phase = Phase::Stopping { next: None, patience_seconds };
        for _ in 0..seconds_left {
            assert_eq!(bench.steer(), "a1");
            bench.moment.now += Duration::from_secs(1);
        }
        assert_eq!(bench.steer(), "");
        assert_eq!(bench.ending().0, Phase::Killed);
    }
}
