use std::collections::{BTreeSet, HashMap};

use clap::{Args as _, FromArgMatches};
use pampero::formats::{AccessLine, ActionLine, SHOP_ACTIONS};

use super::*;

fn args(words: &str) -> Args {
    let command = Args::augment_args(clap::Command::new("generate").no_binary_name(true));
    Args::from_arg_matches(&command.try_get_matches_from(words.split(' ')).unwrap()).unwrap()
}

fn text(words: &str) -> String {
    let mut bytes = Vec::new();
    args(words).log.write_to(&mut bytes).unwrap();
    String::from_utf8(bytes).unwrap()
}

#[test]
fn the_seed_alone_decides_the_lines() {
    let lines = text("user-actions --lines 3000 --seed 1");
    assert_eq!(lines.lines().count(), 3000);
    assert_eq!(lines, text("log-pipeline --lines 3000 --seed 1"));
    assert_ne!(lines, text("user-actions --lines 3000 --seed 2"));
    assert_eq!(text("access-log --lines 0"), "");

    let (log, mut paced) = (args("user-actions --lines 3000 --seed 1").log, Vec::new());
    log.write_at_rate(&mut paced, NonZeroU64::new(700_000).unwrap()).unwrap();
    assert_eq!(paced, lines.as_bytes());
}

#[test]
fn any_number_of_lines_covers_the_same_days() {
    for lines in [10, 50_000] {
        let log = text(&format!("user-actions --lines {lines} --days 3"));
        let day = |line: &str| ActionLine::parse(line.as_bytes()).unwrap().date().to_string();
        let days: BTreeSet<_> = log.lines().map(day).collect();
        assert_eq!(Vec::from_iter(days), ["2018-12-20", "2018-12-21", "2018-12-22"]);
    }
}

#[test]
fn actions_follow_the_day_in_mild_disorder() {
    let log = text("user-actions --lines 100000");
    let lines: Vec<_> =
        log.lines().map(|line| ActionLine::parse(line.as_bytes()).unwrap()).collect();
    let actions: BTreeSet<_> = lines.iter().map(ActionLine::action).collect();
    assert_eq!(actions, SHOP_ACTIONS.map(str::as_bytes).into());

    let in_hour =
        |hour| lines.iter().filter(|line| (line.second() / 3600 + 8) % 24 == hour).count();
    assert!(in_hour(21) > 8 * in_hour(4));
    let late = lines.windows(2).filter(|pair| pair[1].millis() < pair[0].millis()).count();
    assert!((1000..5000).contains(&late), "{late}");
}

#[test]
fn the_access_log_has_static_files_registrations_and_heavy_clients() {
    let (mut clients, mut static_files, mut registrations) = (HashMap::new(), 0, 0);
    let log = text("access-stats --lines 20000 --days 400");
    for line in log.lines() {
        let line = AccessLine::parse(line.as_bytes()).unwrap();
        let request = line.request.unwrap();
        *clients.entry(line.client).or_insert(0) += 1;
        static_files += u32::from(request.is_in_folder("/static"));
        registrations += u32::from(request.has_parameter("mod", "register"));
    }
    assert!(static_files > 5000 && registrations > 50);
    assert!(clients.len() > 5000 && clients.values().any(|&requests| requests > 300));
}

#[test]
fn a_folder_gets_a_new_file_each_time() {
    let folder = tempfile::tempdir().unwrap();
    let written = ["access-log --lines 5", "access-log --lines 7"].map(|words| {
        let args = Args { output: Some(folder.path().join("logs")), ..args(words) };
        (run(&args).unwrap().unwrap(), text(words))
    });
    for (path, expected) in written {
        assert_eq!(std::fs::read_to_string(path).unwrap(), expected);
    }
    let refused = run(&args("access-log --lines 1 --output ftp://host/logs"));
    assert!(matches!(refused, Err(GenerateError::NotAFolder(_))));
}
