//! log-filter, log-process and log-pipeline.

use std::fs;
use std::io::Write;

use calamine::Reader;

use crate::logs::{
    DECEMBER, EVENTS_BY_DAY, USER_ACTIONS, assert_actions, buy, generated, shuffled,
};
use crate::sandbox::Sandbox;

#[test]
fn the_sample_gives_its_totals_lines_and_report() {
    let sandbox = Sandbox::with(USER_ACTIONS);
    let output = sandbox.output("run log-pipeline");
    assert_eq!(String::from_utf8_lossy(&output.stderr), "Running log-pipeline, exactly once\n");
    let summary = String::from_utf8_lossy(&output.stdout);
    assert!(summary.contains("read 34 = used 18 + filtered 16 + rejected 0"), "{summary}");
    assert!(summary.contains("out/report.xlsx"), "{summary}");

    let totals = "SELECT action, max(running_total) FROM user_actions GROUP BY action";
    assert_eq!(sandbox.query(totals), ["Buy|6", "Shopping_Car|12"]);
    assert_actions(&sandbox, USER_ACTIONS, "the sample");
    sandbox.stdout("report --store sqlite:out/results.db --out again.xlsx");
    for report in ["out/report.xlsx", "again.xlsx"] {
        let workbook = calamine::open_workbook_auto(sandbox.path(report)).unwrap();
        assert_eq!(workbook.sheet_names()[0], "Actions");
    }
}

#[test]
fn log_filter_only_copies_and_log_process_only_counts() {
    let sandbox = Sandbox::with(USER_ACTIONS);
    assert_eq!(sandbox.run("log-filter --out copy"), [18, 16, 0]);
    assert_eq!(sandbox.lines("copy/filtered").len(), 18);
    assert_eq!(sandbox.run("log-process"), [18, 16, 0]);
    assert_eq!(sandbox.query(EVENTS_BY_DAY), ["2018-12-20|18"]);
    let are_there = ["copy/results.db", "copy/report.xlsx", "out/filtered", "out/report.xlsx"];
    assert_eq!(are_there.map(|name| sandbox.path(name).exists()), [false, false, false, true]);
}

#[test]
fn results_match_a_plain_calculation_in_any_order_and_parallelism() {
    let log = generated("user-actions", 100_000, 1);
    for (input, tasks) in [(log.clone(), 1), (shuffled(&log, 1), 5)] {
        let sandbox = Sandbox::with(input);
        sandbox.run(&format!("log-pipeline --parallelism {tasks} --checkpoint-interval 5ms"));
        assert_actions(&sandbox, &log, &format!("{tasks} tasks"));
    }
}

#[test]
fn a_resumed_run_adds_appended_lines_and_new_inputs_once() {
    let [first, appended, other] = [2, 3, 4].map(|seed| generated("user-actions", 2000, seed));
    let sandbox = Sandbox::with(&first);
    sandbox.run("log-pipeline --parallelism 2");
    assert_eq!(sandbox.run("log-pipeline"), [0, 0, 0]);
    sandbox.append("in.log", &appended);
    sandbox.append("other.log", &other);
    let counts = sandbox.run("log-pipeline --parallelism 3 --input in.log other.log");
    assert_eq!(counts.iter().sum::<u64>(), 4000);
    assert_actions(&sandbox, &[first, appended, other].concat(), "resumed");
}

#[test]
fn identical_lines_are_separate_events_at_parallelism_three() {
    let sandbox = Sandbox::with(buy(1, 0).repeat(300));
    sandbox.run("log-process --parallelism 3");
    assert_eq!(sandbox.table("user_actions"), [format!("2018-12-01|Buy|{DECEMBER}|300|300")]);
}

#[test]
fn each_day_has_its_own_running_total() {
    let sandbox = Sandbox::with(buy(1, 86_399).repeat(5) + &buy(2, 0).repeat(3));
    sandbox.run("log-process");
    assert_eq!(sandbox.query("SELECT running_total FROM user_actions ORDER BY day"), ["5", "3"]);
}

#[test]
fn a_late_line_rewrites_only_the_totals_from_its_second_on() {
    let sandbox = Sandbox::with([10, 20, 30, 40].map(|second| buy(1, second)).concat());
    sandbox.run("log-process");
    sandbox.query("CREATE TABLE updates (second)");
    sandbox.query(
        "CREATE TRIGGER note AFTER UPDATE ON user_actions BEGIN
            INSERT INTO updates VALUES (new.second % 100); END",
    );
    for second in [50, 25] {
        sandbox.append("in.log", buy(1, second));
        sandbox.run("log-process");
    }
    let totals = sandbox.query("SELECT running_total FROM user_actions ORDER BY second");
    assert_eq!(totals, ["1", "2", "3", "4", "5", "6"]);
    assert_eq!(sandbox.query("SELECT * FROM updates"), ["30", "40", "50"]);
}

#[test]
fn only_the_action_field_decides_in_any_letter_case() {
    let line =
        |site, action| buy(1, 0).replace("www.example.com\tBuy", &format!("{site}\t{action}"));
    let header = "client\tregion\tdate\ttime\tuser\tsite\taction\n".to_owned();
    let lines = [header, line("www.BestBuy.com", "View"), line("a", "BUY"), line("a", "buy")];
    let sandbox = Sandbox::with(lines.concat());
    assert_eq!(sandbox.run("log-pipeline"), [2, 2, 0]);
    assert_eq!(sandbox.query("SELECT action, events FROM user_actions"), ["Buy|2"]);
    assert_eq!(sandbox.run("log-filter --out views --actions view"), [1, 3, 0]);
}

#[test]
fn a_zone_moves_the_day_and_is_recorded() {
    let sandbox = Sandbox::with(buy(2, 0));
    sandbox.run("log-process --zone -08:00");
    assert_eq!(sandbox.query(EVENTS_BY_DAY), ["2018-12-01|1"]);
    assert_eq!(sandbox.query("SELECT name, value FROM pampero_meta"), ["zone|-08:00"]);
}

#[test]
fn a_bad_line_is_kept_with_its_origin_and_reason() {
    let bad = "=\"quoted\" \\ \u{1}";
    let sandbox = Sandbox::with(format!("{}{bad}\n\n{bad}\n{}\n", buy(1, 0), "x".repeat(200)));
    let summary = sandbox.stdout("run log-pipeline --max-line-bytes 100");
    assert!(summary.contains("read 4 = used 1 + filtered 0 + rejected 3"), "{summary}");
    assert!(summary.contains("does not have seven fields"), "{summary}");

    let letters = sandbox.lines("out/dead-letters");
    let letters = letters.iter().map(|it| serde_json::from_str::<serde_json::Value>(it).unwrap());
    let kept: Vec<_> = letters.filter(|letter| letter["record"] == bad).collect();
    assert_eq!(kept.len(), 2);
    assert!(kept[0]["source"].as_str().unwrap().ends_with("in.log"));
    assert_eq!(kept[0]["position"], buy(1, 0).len());
}

#[test]
fn a_file_as_windows_saves_it_or_gzipped_gives_the_same_results() {
    let saved = format!("\u{feff}{}", USER_ACTIONS.replace('\n', "\t \r\n\r\n").trim_end());
    let mut gzip = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    gzip.write_all(USER_ACTIONS.as_bytes()).unwrap();
    for input in [saved.into_bytes(), gzip.finish().unwrap()] {
        let sandbox = Sandbox::with(input);
        assert_eq!(sandbox.run("log-pipeline"), [18, 16, 0]);
        assert_actions(&sandbox, USER_ACTIONS, "as saved");
    }
}

#[test]
fn bytes_that_are_not_utf8_are_counted_and_copied() {
    let line = [b"\xba\xa3", buy(1, 0).as_bytes()].concat();
    let sandbox = Sandbox::with(&line);
    assert_eq!(sandbox.run("log-pipeline"), [1, 0, 0]);
    assert_eq!(fs::read(&sandbox.files("out/filtered")[0]).unwrap(), line);
}

#[test]
fn piping_again_is_new_input() {
    let sandbox = Sandbox::new();
    for _ in 0..2 {
        let mut run = sandbox.start("log-pipeline --input -");
        run.child().stdin.as_ref().unwrap().write_all(USER_ACTIONS.as_bytes()).unwrap();
        assert_eq!(run.finish(), [18, 16, 0]);
    }
    assert_actions(&sandbox, &USER_ACTIONS.repeat(2), "piped twice");
}
