//! Whose totals a store holds, and refilling one.

use std::fs;

use crate::logs::{EVENTS_BY_DAY, assert_access, assert_actions, buy, generated, view};
use crate::sandbox::{Sandbox, assert_same};

const SECOND_DIR: &str = "--input second.log --out second --store sqlite:out/results.db";

#[test]
fn a_second_dir_is_refused_and_can_then_replace_the_days_it_sees() {
    let sandbox = Sandbox::with([buy(1, 0), buy(2, 0), buy(2, 5)].concat());
    sandbox.run("log-process");
    sandbox.append("second.log", buy(2, 9));
    let before = fs::read(sandbox.path("out/results.db")).unwrap();
    sandbox.refuses(&format!("run log-process {SECOND_DIR}"), "holds totals from another run");
    assert!(fs::read(sandbox.path("out/results.db")).unwrap() == before, "the store has changed");

    sandbox.run(&format!("log-process {SECOND_DIR} --existing replace"));
    assert_eq!(sandbox.query(EVENTS_BY_DAY), ["2018-12-01|1", "2018-12-02|1"]);
    sandbox.refuses("run log-process", "holds totals from another run");
}

#[test]
fn replacing_a_day_removes_its_old_top_clients() {
    let sandbox = Sandbox::with((view("a", 1, 9, "/") + &view("a", 2, 9, "/")).repeat(30));
    sandbox.run("access-stats");
    sandbox.append("second.log", view("b", 2, 9, "/"));
    sandbox.run(&format!("access-stats {SECOND_DIR} --existing replace"));
    assert_eq!(sandbox.query("SELECT views FROM access_daily ORDER BY day"), ["30", "1"]);
    assert_eq!(sandbox.table("access_top_clients"), ["2018-12-01|1|a|30"]);
}

#[test]
fn add_counts_on_and_corrects_the_running_totals() {
    let [first, second, third] = [1, 2, 1].map(|seed| generated("user-actions", 3000, seed));
    let (sandbox, whole) =
        (Sandbox::with(&first), Sandbox::with([&*first, &second, &third].concat()));
    sandbox.run("log-process");
    for (log, flag) in [(second, "--existing add"), (third, "")] {
        sandbox.append("second.log", log);
        sandbox.run(&format!("log-process {SECOND_DIR} {flag}"));
    }
    whole.run("log-process");
    assert_same(&sandbox.table("user_actions"), &whole.table("user_actions"), "added");
}

#[test]
fn another_programs_table_keeps_the_whole_store_untouched() {
    let sandbox = Sandbox::with(view("a", 1, 9, "/"));
    let rows = "CREATE TABLE access_top_clients (day, rank, client, views);
        INSERT INTO access_top_clients VALUES ('2018-12-01', 1, 'x', 99)";
    rusqlite::Connection::open(sandbox.path("own.db")).unwrap().execute_batch(rows).unwrap();
    let before = fs::read(sandbox.path("own.db")).unwrap();
    sandbox.refuses("run access-stats --store sqlite:own.db", "another program");
    assert!(fs::read(sandbox.path("own.db")).unwrap() == before, "the store has changed");
}

#[test]
fn a_store_that_is_new_or_behind_is_refilled() {
    type Check = fn(&Sandbox, &str, &str);
    for (topology, check) in
        [("log-pipeline", assert_actions as Check), ("access-stats", assert_access)]
    {
        let [first, second] = [1, 2].map(|seed| generated(topology, 10_000, seed));
        let (sandbox, log) = (Sandbox::with(&first), first + &second);
        sandbox.run(topology);
        sandbox.append("in.log", second);
        sandbox.run(&format!("{topology} --store sqlite:other.db"));
        assert_eq!(sandbox.run(&format!("{topology} --parallelism 3")), [0, 0, 0]);
        check(&sandbox, &log, "behind");
        fs::remove_file(sandbox.path("out/results.db")).unwrap();
        sandbox.run(topology);
        check(&sandbox, &log, "new");
    }
}

#[test]
fn a_store_that_is_ahead_of_the_state_is_refused() {
    let sandbox = Sandbox::with(buy(1, 0));
    sandbox.run("log-process");
    let older = sandbox.files("out/state").into_iter().map(|it| (fs::read(&it).unwrap(), it));
    let older: Vec<_> = older.collect();
    sandbox.append("in.log", buy(1, 1));
    sandbox.run("log-process");
    older.iter().for_each(|(bytes, path)| fs::write(path, bytes).unwrap());
    sandbox.refuses("run log-process --existing replace", "ahead of the state");
    assert_eq!(sandbox.query(EVENTS_BY_DAY), ["2018-12-01|2"]);
}
