//! Wrong arguments get one message, and spoil nothing.

use crate::logs::{USER_ACTIONS, assert_actions};
use crate::sandbox::Sandbox;

#[test]
fn a_wrong_flag_is_named_before_anything_is_made() {
    let sandbox = Sandbox::with(USER_ACTIONS);
    for (arguments, cause) in [
        ("log-pipelin", "log-pipeline"),
        ("log-pipeline --parallelism 0", "--parallelism"),
        ("log-pipeline --zone Mars/Olympus", "unknown time zone"),
        ("log-pipeline --checkpoint-interval 0s", "from 1ms to 24h"),
        ("log-pipeline --keep-days 0", "--keep-days"),
        ("log-pipeline --actions ,", "no action is named"),
        ("log-pipeline --store results.db", "sqlite:PATH"),
        ("log-pipeline --output out", "a folder of its own"),
        ("log-pipeline --skip-folder /a", "--skip-folder does not apply to log-pipeline"),
        ("log-process --output lines", "--output does not apply"),
        ("log-filter --keep-days 3", "--keep-days does not apply"),
        ("access-stats --actions Buy", "--actions does not apply"),
    ] {
        sandbox.refuses(&format!("run {arguments}"), cause);
    }
    assert!(!sandbox.path("out").exists());
}

#[test]
fn a_service_that_is_not_supported_is_named_without_its_password() {
    let sandbox = Sandbox::new();
    for flag in [
        "--input kafka",
        "--input flume",
        "--output hdfs",
        "--out hdfs",
        "--store mysql",
        "--store hbase",
    ] {
        let arguments = format!("run log-pipeline {flag}://ann:secret@service.invalid/x");
        sandbox.refuses(&arguments, "not supported");
        assert!(!String::from_utf8_lossy(&sandbox.output(&arguments).stderr).contains("secret"));
    }
    assert_eq!(sandbox.files("").len(), 0);
}

#[test]
fn the_corrected_command_works_after_any_failed_first_run() {
    for (wrong, cause) in [
        ("log-pipeline --out in.log", "not a directory"),
        ("log-pipeline --output in.log/lines", "in.log/lines"),
        ("log-pipeline --input absent.log --zone +08:00", "absent.log"),
        ("log-filter --input *.gz", "*.gz"),
        ("log-pipeline --store sqlite:in.log", "not a database"),
        ("log-pipeline --store sqlite:.", "a folder"),
        ("log-pipeline --store sqlite:in.log/results.db", "in.log/results.db"),
        ("log-pipeline --drop-state cuont", "`cuont`"),
        ("log-pipeline --max-line-bytes 10", "every line was rejected"),
        ("access-stats", "every line was rejected: the line has no time"),
        ("access-stats --existing add", "plain counters only"),
    ] {
        let sandbox = Sandbox::with(USER_ACTIONS);
        sandbox.refuses(&format!("run {wrong}"), cause);
        assert_eq!(sandbox.run("log-pipeline"), [18, 16, 0], "after {wrong}");
        assert_actions(&sandbox, USER_ACTIONS, wrong);
        assert!(sandbox.try_query("out/results.db", "SELECT * FROM access_daily").is_err());
    }
}

#[test]
fn an_empty_file_gives_an_empty_table() {
    let sandbox = Sandbox::with("\n");
    assert_eq!(sandbox.run("log-pipeline"), [0, 0, 0]);
    assert_actions(&sandbox, "", "no lines");
}
