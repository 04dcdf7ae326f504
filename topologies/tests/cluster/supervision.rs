//! What a supervisor notices and does on its own.

use std::fs;
use std::process::Command;

use pampero::cluster::{Description, State};
use rustix::process::Signal;

use crate::cluster::{Cluster, PAMPERO, is_alive, pids, signal, wait_for};
use crate::logs::files_under;

pub(crate) fn frozen_and_stuck_workers_are_restarted_and_logs_lose_no_line() {
    let mut cluster = Cluster::of(&[]);
    let mut config = cluster.supervisor_config("a", "a");
    let limits = &mut config.supervisor;
    (limits.frozen_worker_seconds, limits.stuck_task_seconds, limits.log_kib, limits.logs_kept) =
        (5, 3, 1, 100);
    cluster.start_supervisor_by("a", config, Command::new(PAMPERO));
    let first = pids(&cluster.json("submit SELF chatty stick"))[0];
    wait_for("two rotations", || cluster.path("a/logs/chatty-0.log.2").exists().then_some(()));

    // None of this needs nimbus.
    cluster.kill("nimbus");
    signal(first, Signal::STOP);
    cluster.wait_for_log("a", |log| {
        log.contains("frozen") && log.matches("started worker").count() >= 2
    });
    assert!(!is_alive(first));

    fs::write(cluster.path("stick"), "").unwrap();
    cluster.wait_for_log("a", |log| log.contains("task 0 of `ticks` was stuck"));
    fs::remove_file(cluster.path("stick")).unwrap();
    cluster.start_nimbus("nimbus");
    cluster.when("chatty", |it| it.state == State::Running);
    cluster.pampero("kill chatty");

    let text: String = files_under(&cluster.path("a/logs"))
        .iter()
        .map(|it| fs::read_to_string(it).unwrap())
        .collect();
    let ticks = text.lines().filter_map(|line| line.strip_prefix(&format!("tick {first} ")));
    let mut ticks: Vec<usize> = ticks.map(|tick| tick.parse().unwrap()).collect();
    ticks.sort();
    assert!(ticks.len() > 100 && ticks.iter().copied().eq(0..ticks.len()), "{ticks:?}");
}

pub(crate) fn a_crashing_program_is_tried_elsewhere_and_then_fails_with_its_cause() {
    let cluster = Cluster::of(&["a", "b", "c"]);
    let output = cluster.command(PAMPERO, "submit SELF crashing").output().unwrap();
    let failed: Description = cluster.when("crashing", |it| it.state == State::Failed);
    assert!(failed.reason.as_ref().unwrap().contains("exit status: 7"), "{failed} {output:?}");
    for supervisor in ["a", "b", "c"] {
        cluster.wait_for_log(supervisor, |log| log.contains("worker 0 of `crashing` failed"));
    }
    assert!(
        cluster.client.supervisors().unwrap().iter().all(|it| !it.avoided),
        "the hosts are not to blame"
    );
}
