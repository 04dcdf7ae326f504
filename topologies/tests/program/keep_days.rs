//! `--keep-days`.

use crate::logs::{EVENTS_BY_DAY, assert_actions, buy, generated, shuffled, view};
use crate::sandbox::{Sandbox, wait_until};

/// The keys that a component has in the latest checkpoint.
fn keys(sandbox: &Sandbox, component: &str) -> Option<u64> {
    let state: serde_json::Value =
        serde_json::from_slice(&sandbox.output("state out --json").stdout).ok()?;
    let components = state["checkpoints"].as_array()?.last()?["components"].as_array()?;
    components.iter().find(|it| it["name"] == component)?["keys"].as_u64()
}

#[test]
fn without_it_no_day_expires() {
    let sandbox = Sandbox::with(buy(1, 0) + &buy(31, 0));
    sandbox.run("log-process");
    sandbox.append("in.log", buy(1, 1));
    assert_eq!(sandbox.run("log-process"), [1, 0, 0]);
    assert_eq!(sandbox.query(EVENTS_BY_DAY), ["2018-12-01|2", "2018-12-31|1"]);
}

#[test]
fn the_order_of_a_runs_lines_does_not_matter() {
    let log = generated("user-actions", 50_000, 1);
    let sandbox = Sandbox::with(shuffled(&log, 1));
    sandbox.run("log-pipeline --keep-days 1 --parallelism 3 --checkpoint-interval 1ms");
    assert_actions(&sandbox, &log, "shuffled");
    assert_eq!(keys(&sandbox, "count"), Some(2));
}

#[test]
fn a_line_for_an_expired_day_is_rejected_at_any_parallelism_and_the_total_stays() {
    let future = buy(9, 0).replace("2018-12-09", "2999-01-01");
    let sandbox = Sandbox::with([buy(1, 0), buy(1, 0), buy(2, 0), buy(3, 0), future].concat());
    sandbox.run("log-pipeline --keep-days 2 --parallelism 1");
    (0..4).for_each(|n| sandbox.append(&format!("{n}.log"), buy(1, n) + &buy(2, n)));
    assert_eq!(sandbox.run("log-pipeline --keep-days 2 --parallelism 4 --input *.log"), [4, 0, 4]);
    let totals = ["2018-12-01|2", "2018-12-02|5", "2018-12-03|1", "2999-01-01|1"];
    assert_eq!(sandbox.query(EVENTS_BY_DAY), totals);
    assert_eq!(sandbox.lines("out/filtered").len(), 9);
    assert!(sandbox.lines("out/dead-letters").iter().all(|letter| letter.contains("expired")));
}

#[test]
fn a_followed_log_frees_old_days_as_it_goes() {
    let sandbox =
        Sandbox::with(view("a", 1, 9, "/") + &view("b", 1, 9, "/") + &view("a", 2, 9, "/"));
    let mut run = sandbox.start("access-stats --keep-days 1 --follow --checkpoint-interval 20ms");
    wait_until(|| [keys(&sandbox, "clients"), keys(&sandbox, "days")] == [Some(1); 2]);
    sandbox.append("in.log", view("c", 1, 9, "/") + &view("c", 2, 9, "/"));
    sandbox.wait_for("SELECT day, clients FROM access_daily", &["2018-12-01|2", "2018-12-02|2"]);
    run.signal("TERM");
    assert_eq!(run.finish(), [4, 0, 1]);
}
