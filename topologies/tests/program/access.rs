//! access-stats.

use calamine::Reader;

use crate::logs::{FORUM_ACCESS, assert_access, generated, shuffled, view};
use crate::sandbox::Sandbox;

#[test]
fn the_sample_gives_its_figures_and_cleaned_lines() {
    let sandbox = Sandbox::with(FORUM_ACCESS);
    assert_eq!(sandbox.run("access-stats"), [8, 41, 0]);
    assert_eq!(sandbox.table("access_daily"), ["2013-05-30|8|2|3|0|2"]);
    assert_eq!(sandbox.table("access_top_clients"), [""; 0]);
    assert_eq!(sandbox.lines("out/cleaned/logdate=20130530").len(), 8);
}

#[test]
fn results_match_a_plain_calculation_in_any_order_and_parallelism() {
    let log = generated("access-log", 100_000, 1);
    for (input, tasks) in [(log.clone(), 1), (shuffled(&log, 1), 5)] {
        let sandbox = Sandbox::with(input);
        sandbox.run(&format!("access-stats --parallelism {tasks} --checkpoint-interval 5ms"));
        assert_access(&sandbox, &log, &format!("{tasks} tasks"));
        assert_eq!(sandbox.table("access_top_clients").len(), 60);
    }
}

#[test]
fn the_top_list_stays_exact_as_clients_overtake_each_other_across_runs() {
    let (sandbox, mut log, mut random) =
        (Sandbox::new(), String::new(), fastrand::Rng::with_seed(5));
    for tasks in [1, 4, 2, 3] {
        let views = (0..600).map(|_| view(&format!("10.0.0.{}", random.u8(..40)), 1, 9, "/"));
        let views: String = views.collect();
        sandbox.append("in.log", &views);
        log += &views;
        sandbox.run(&format!("access-stats --parallelism {tasks}"));
        assert_access(&sandbox, &log, &format!("{tasks} tasks"));
    }
}

#[test]
fn a_client_that_comes_back_in_a_later_run_is_one_client_and_no_bounce() {
    let sandbox = Sandbox::with(view("a.test", 1, 9, "/"));
    sandbox.run("access-stats");
    assert_eq!(sandbox.table("access_daily"), ["2018-12-01|1|1|1|0|1"]);
    sandbox.append("in.log", view("a.test", 1, 10, "/"));
    sandbox.run("access-stats --parallelism 3");
    assert_eq!(sandbox.table("access_daily"), ["2018-12-01|2|2|1|0|0"]);
}

#[test]
fn views_pages_and_registrations_follow_their_definitions() {
    let targets = [
        "/static/a.html",
        "/uc_server",
        "/statics.html",
        "/a.PNG?v=1",
        "/member.php?a=1&mod=register",
        "/member.php?xmod=register",
        "/remember.php?mod=register",
    ];
    let no_request = view("::1", 1, 9, "/").replace("GET / HTTP/1.1", "-");
    let sandbox = Sandbox::with(targets.map(|it| view("::1", 1, 9, it)).concat() + &no_request);
    assert_eq!(sandbox.run("access-stats"), [5, 3, 0]);
    assert_eq!(sandbox.table("access_daily"), ["2018-12-01|5|4|1|1|0"]);
    assert_eq!(sandbox.run("access-stats --out one --skip-folder static/"), [6, 2, 0]);
    assert_eq!(sandbox.run("access-stats --out none --skip-folder="), [7, 1, 0]);
}

#[test]
fn a_zone_moves_the_day_and_the_cleaned_time() {
    let sandbox = Sandbox::with(view("a.test", 2, 3, "/a"));
    sandbox.run("access-stats --zone UTC");
    assert_eq!(sandbox.query("SELECT day FROM access_daily"), ["2018-12-01"]);
    assert_eq!(sandbox.lines("out/cleaned/logdate=20181201"), ["a.test\t20181201190000\ta"]);
}

#[test]
fn odd_text_stays_text_in_the_table_the_lines_and_the_workbook() {
    let client = "=1+'a'\\\u{1};--";
    let sandbox = Sandbox::with(view(client, 1, 9, "/a\tb\rc").repeat(21));
    sandbox.run("access-stats");
    assert_eq!(sandbox.table("access_top_clients"), [format!("2018-12-01|1|{client}|21")]);
    assert_eq!(sandbox.lines("out/cleaned")[0], format!("{client}\t20181201090000\ta%09b%0Dc"));

    let mut workbook = calamine::open_workbook_auto(sandbox.path("out/report.xlsx")).unwrap();
    assert!(workbook.worksheet_formula("Top clients").unwrap().is_empty());
    let sheet = workbook.worksheet_range("Top clients").unwrap();
    assert!(sheet.used_cells().any(|(_, _, cell)| cell.to_string().starts_with("=1+'a'\\")));
}
