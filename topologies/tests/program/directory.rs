//! What DIR records and refuses, and `pampero state`.

use std::fs;

use crate::logs::{EVENTS_BY_DAY, FORUM_ACCESS, USER_ACTIONS, assert_actions, buy};
use crate::sandbox::Sandbox;

#[test]
fn a_change_of_what_affects_results_is_refused_by_name() {
    let sandbox = Sandbox::with(USER_ACTIONS);
    sandbox.run("log-pipeline");
    sandbox.append("in.log", "not a line\n");
    sandbox.refuses("run log-pipeline", "every line was rejected");
    for (change, cause) in [
        ("log-process", "the topology log-pipeline, and this run has the topology log-process"),
        ("log-pipeline --zone UTC", "no --zone, and this run has --zone UTC"),
        ("log-pipeline --actions Buy", "--actions Buy,Shopping_Car"),
        ("log-pipeline --output elsewhere", "--output"),
        ("log-pipeline --keep-days 3", "--keep-days 3"),
        ("log-pipeline --max-line-bytes 500", "--max-line-bytes 500"),
    ] {
        sandbox.refuses(&format!("run {change}"), cause);
    }
    assert!(!sandbox.path("elsewhere").exists());
    let respelled = "log-pipeline --actions shopping_car,BUY --output ./out/filtered/";
    assert_eq!(sandbox.run(respelled), [0, 0, 0]);
    assert_actions(&sandbox, USER_ACTIONS, "after refusals");
}

#[test]
fn skipped_folders_are_recorded_in_any_spelling() {
    let sandbox = Sandbox::with(FORUM_ACCESS);
    sandbox.run("access-stats");
    sandbox.refuses("run access-stats --skip-folder /static", "--skip-folder /static,/uc_server");
    assert_eq!(sandbox.run("access-stats --skip-folder uc_server/,static"), [0, 0, 0]);
}

#[test]
fn a_second_run_on_a_dir_in_use_is_refused_before_it_touches_anything() {
    let sandbox = Sandbox::with(buy(1, 0));
    let mut first = sandbox.start("log-pipeline --follow");
    sandbox.wait_for(EVENTS_BY_DAY, &["2018-12-01|1"]);
    sandbox.refuses("run log-pipeline --store sqlite:other.db", "out is in use by another run");
    assert!(!sandbox.path("other.db").exists());
    assert!(sandbox.stdout("state out").contains("Topology log-pipeline"));
    first.signal("TERM");
    assert_eq!(first.finish(), [1, 0, 0]);
}

#[test]
fn inputs_exclude_dir_and_every_destination() {
    let sandbox = Sandbox::with(USER_ACTIONS);
    let everything = "log-pipeline --input . *.log --output lines --store sqlite:totals.db";
    assert_eq!(sandbox.run(everything), [18, 16, 0]);
    assert_eq!(sandbox.run(everything), [0, 0, 0]);
    assert_eq!(sandbox.lines("lines").len(), 18);
}

#[test]
fn a_dir_can_be_moved() {
    let sandbox = Sandbox::with(USER_ACTIONS);
    sandbox.run("log-pipeline --out first");
    fs::rename(sandbox.path("first"), sandbox.path("out")).unwrap();
    assert_eq!(sandbox.run("log-pipeline"), [0, 0, 0]);
}

#[test]
fn a_dir_whose_state_is_damaged_or_gone_never_starts_empty() {
    let sandbox = Sandbox::with(USER_ACTIONS);
    sandbox.run("log-filter");
    fs::write(sandbox.path("out/state/current"), "damaged").unwrap();
    sandbox.refuses("run log-filter", "out/state/current");
    sandbox.refuses("state out", "out/state/current");
    fs::remove_dir_all(sandbox.path("out/state")).unwrap();
    sandbox.refuses("run log-filter", "would be written twice");
    assert_eq!(sandbox.lines("out/filtered").len(), 18);
}

#[test]
fn dropping_the_spouts_state_reads_the_input_again() {
    let sandbox = Sandbox::with(buy(1, 0));
    sandbox.run("log-process");
    sandbox.refuses("run log-process --drop-state count/evnets", "`count/evnets`");
    assert_eq!(sandbox.run("log-process --drop-state lines --drop-state count/events"), [1, 0, 0]);
    assert_eq!(sandbox.query(EVENTS_BY_DAY), ["2018-12-01|1"]);
}

#[test]
fn state_lists_checkpoints_components_and_sizes() {
    let sandbox = Sandbox::with(USER_ACTIONS);
    sandbox.refuses("state out", "holds no state");
    sandbox.run("log-pipeline --parallelism 3");
    let listing = sandbox.stdout("state out");
    assert_eq!(listing, sandbox.stdout("state out/state"));
    let row = listing.lines().rfind(|line| line.starts_with("  count ")).unwrap();
    assert_eq!(Vec::from_iter(row.split_whitespace().take(3)), ["count", "3", "2"]);

    let state: serde_json::Value =
        serde_json::from_str(&sandbox.stdout("state out --json")).unwrap();
    let components = state["checkpoints"][0]["components"].as_array().unwrap();
    assert!(components.iter().any(|it| it["name"] == "count" && it["bytes"].as_u64() > Some(0)));
}
