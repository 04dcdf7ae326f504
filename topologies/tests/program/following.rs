//! `--follow`, and stopping by signal.

use std::io::{BufRead, BufReader, Write};

use crate::logs::{EVENTS_BY_DAY, assert_actions, buy};
use crate::sandbox::Sandbox;

#[test]
fn totals_appear_after_silence_and_a_signal_finishes_everything() {
    for signal in ["TERM", "INT"] {
        let sandbox = Sandbox::with(buy(1, 0).repeat(3));
        let mut run = sandbox.start("log-pipeline --follow");
        sandbox.wait_for(EVENTS_BY_DAY, &["2018-12-01|3"]);
        sandbox.append("in.log", buy(1, 1));
        sandbox.wait_for(EVENTS_BY_DAY, &["2018-12-01|4"]);
        run.signal(signal);
        assert_eq!(run.finish(), [4, 0, 0]);

        assert_actions(&sandbox, &(buy(1, 0).repeat(3) + &buy(1, 1)), signal);
        assert!(sandbox.path("out/report.xlsx").exists());
        assert_eq!(sandbox.run("log-pipeline"), [0, 0, 0]);
    }
}

#[test]
fn a_signal_stops_a_run_that_waits_on_standard_input() {
    let sandbox = Sandbox::new();
    let mut run = sandbox.start("log-pipeline --input -");
    let mut input = run.child().stdin.take().unwrap();
    input.write_all(buy(1, 0).as_bytes()).unwrap();
    sandbox.wait_for(EVENTS_BY_DAY, &["2018-12-01|1"]);
    run.signal("TERM");
    assert_eq!(run.finish(), [1, 0, 0]);
}

#[test]
fn a_second_signal_exits_at_once_and_loses_nothing() {
    let sandbox = Sandbox::with(buy(1, 0));
    let mut run = sandbox.start("log-pipeline --follow");
    sandbox.wait_for(EVENTS_BY_DAY, &["2018-12-01|1"]);
    let mut messages = BufReader::new(run.child().stderr.take().unwrap()).lines();
    let mut wait_for = |text| assert!(messages.any(|line| line.unwrap().contains(text)));
    // A locked store keeps the first signal from ending the run.
    let locker = rusqlite::Connection::open(sandbox.path("out/results.db")).unwrap();
    locker.execute_batch("BEGIN IMMEDIATE").unwrap();
    sandbox.append("in.log", buy(1, 1));
    wait_for("is locked by another writer");
    run.signal("INT");
    wait_for("Stopping");
    run.signal("INT");
    assert_eq!(run.child().wait().unwrap().code(), Some(130));

    drop(locker);
    sandbox.run("log-pipeline");
    assert_actions(&sandbox, &(buy(1, 0) + &buy(1, 1)), "resumed");
}
