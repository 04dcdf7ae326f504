//! The commands that change a topology, and what they do to its state.

use std::fs;

use pampero::cluster::{Description, Savepoint, State, Submitted, SupervisorDescription};
use rustix::process::Signal;

use crate::cluster::{Cluster, PAMPERO, is_alive, pids, signal, wait_for};
use crate::logs::{
    append, assert_same_results, feed_during, files_under, lines_under, user_actions,
};

fn lines_read(topology: &Description) -> u64 {
    topology.components[0].counts.map_or(0, |counts| counts.emitted)
}

pub(crate) fn state_survives_pause_savepoint_kill_and_a_local_run_until_it_is_purged() {
    let cluster = Cluster::of(&["a"]);
    let (name, job) = ("log-pipeline", "log-pipeline --input in.log");
    feed_during(&cluster.path("in.log"), || {
        let paused: Description =
            cluster.json(&format!("submit {job} --out out --follow --workers 2 --inactive"));
        assert_eq!(paused.state, State::Inactive);
        cluster.refuses(&format!("run {job} --out out"), "in use");
        let alias = format!("submit {job} --out out/../out --name twin");
        cluster.refuses(&alias, &format!("is in use by `{name}`"));
        cluster.refuses(&format!("purge {name}"), "kill it first");
        assert_eq!(cluster.json::<Description>(&format!("activate {name}")).state, State::Running);
        cluster.when(name, |it| lines_read(it) > 500);

        assert_eq!(
            cluster.json::<Description>(&format!("deactivate {name}")).state,
            State::Inactive
        );
        let saved: Savepoint = cluster.json(&format!("savepoint {name} --to saved"));
        assert_eq!(saved.path, cluster.path("saved"));
        let read = lines_read(&cluster.when(name, |it| it.checkpoint >= Some(saved.checkpoint)));
        let size = || fs::metadata(cluster.path("in.log")).unwrap().len();
        let paused_at = size();
        wait_for("more input", || (size() > paused_at + 50_000).then_some(()));
        cluster.pampero(&format!("savepoint {name}"));
        assert_eq!(lines_read(&cluster.client.describe(name).unwrap()), read);

        let rebalanced: Description = cluster.json(&format!("rebalance {name} --workers 3"));
        assert_eq!((rebalanced.state, rebalanced.workers.len()), (State::Inactive, 3));
        cluster.pampero(&format!("activate {name}"));
        let workers = pids(&cluster.when(name, |it| lines_read(it) > 0));
        let killed: Description = cluster.json(&format!("kill {name}"));
        assert_eq!((killed.state, killed.reason), (State::Killed, None));
        assert!(!workers.into_iter().any(is_alive));
        assert!(!lines_under(&cluster.path("out/filtered")).is_empty());
        cluster.pampero(&format!("run {job} --out out"));
    });
    cluster.refuses(&format!("submit {job} --out out --zone UTC"), "was made with no --zone");
    cluster.pampero(&format!("submit {job} --out out --wait"));
    let clean: serde_json::Value = cluster.json(&format!("run {job} --out clean"));
    assert_same_results(&cluster.path("out"), &cluster.path("clean"));

    // The totals are whole, and only the lines after the savepoint are written.
    let again: Submitted =
        cluster.json(&format!("submit {job} --out again --name again --from saved --wait"));
    assert!(again.repeats.unwrap().sinks.contains(&"filtered".to_owned()));
    assert!((1..clean["read"].as_u64().unwrap()).contains(&lines_read(&again.topology)));
    fs::remove_dir_all(cluster.path("again/filtered")).unwrap();
    std::os::unix::fs::symlink(cluster.path("out/filtered"), cluster.path("again/filtered"))
        .unwrap();
    assert_same_results(&cluster.path("again"), &cluster.path("clean"));
    cluster.refuses(&format!("submit {job} --out out --from saved"), "holds state already");

    cluster.pampero(&format!("purge {name}"));
    cluster.pampero("purge again --keep-state");
    assert_eq!(cluster.json::<Vec<Description>>("list"), []);
    assert!(
        !cluster.path("out/state/current").exists() && cluster.path("again/state/current").exists()
    );
    let left = || {
        ["nimbus/programs", "nimbus/arguments", "a/workers"]
            .map(|it| files_under(&cluster.path(it)))
    };
    wait_for("uploads and work folders to go", || left().iter().all(Vec::is_empty).then_some(()));
}

pub(crate) fn an_update_that_does_not_fit_the_state_leaves_the_topology_running() {
    let cluster = Cluster::of(&["a"]);
    let job = "regulars in.log out --follow";
    fs::write(cluster.path("in.log"), user_actions(1000)).unwrap();
    cluster.program(&format!("submit {job}"));
    let before = cluster.when("regulars", |it| lines_read(it) == 1000);

    cluster.refuses("update regulars SELF idle", "belongs to `regulars`");
    cluster.refuses("update regulars SELF regulars", "the arguments are");
    cluster.refuses("update regulars SELF regulars gone.log out", "no host sees");
    cluster.refuses("rebalance regulars --parallelism regular=2", "the nearest is `regulars`");
    cluster.refuses("rebalance regulars --parallelism regulars=0", "parallelism");
    cluster.refuses("rebalance regulars --workers 5", "it needs 5 worker slots");
    assert_eq!(pids(&cluster.client.describe("regulars").unwrap()), pids(&before));

    // State is dropped once: what is counted afterwards survives a crash.
    let keys = || {
        let state =
            pampero::StateInfo::read(&pampero::LocalStorage::new(&before.state_dir)).ok()??;
        Some(
            state
                .checkpoints
                .last()?
                .components
                .iter()
                .map(|component| component.keys)
                .sum::<u64>(),
        )
    };
    let updated: Description = cluster.json("update regulars SELF --drop-state regulars/requests");
    append(&cluster.path("in.log"), "first\n");
    wait_for("one key", || keys().filter(|&keys| keys == 1));
    signal(pids(&updated)[0], Signal::KILL);
    cluster.when("regulars", |it| it.state == State::Running && pids(it) != pids(&updated));
    append(&cluster.path("in.log"), "second\n");
    wait_for("two keys", || keys().filter(|&keys| keys == 2));
}

pub(crate) fn a_topology_waits_for_room_and_a_drained_supervisor_is_vacated() {
    let mut cluster = Cluster::of(&["a"]);
    cluster.pampero("submit SELF idle --name first --workers 3");
    let output =
        cluster.command(PAMPERO, "submit SELF idle --name second --workers 2").output().unwrap();
    let said = String::from_utf8(output.stdout).unwrap();
    assert_eq!(output.status.code(), Some(3));
    assert!(
        said.starts_with("second is waiting: it needs 2 worker slots on host `a`, and 1 is free"),
        "{said}"
    );

    cluster.start_supervisor("b", "b");
    assert_eq!(cluster.when("second", |it| it.state == State::Running).hosts, ["a", "b"]);
    cluster.refuses("drain a", "stays until it can move");
    cluster.pampero("kill second");
    let supervisors: Vec<SupervisorDescription> = cluster.json("drain a");
    assert!(supervisors[0].drained && supervisors[0].workers.is_empty());
    let moved = cluster.when("first", |it| it.state == State::Running);
    assert!(moved.workers.iter().all(|worker| worker.host == "b"));

    cluster.pampero("drain a --undo");
    let pinned: Description = cluster.json("submit SELF idle --name third --host a");
    assert_eq!(pinned.hosts, ["a"]);
}
