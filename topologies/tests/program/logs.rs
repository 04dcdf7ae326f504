//! Logs to feed the program, and their right answers by a plain calculation that shares no code with it.

use std::collections::BTreeMap;

use crate::sandbox::{Sandbox, assert_same};

pub(crate) const USER_ACTIONS: &str = include_str!("../../../samples/user-actions.log");
pub(crate) const FORUM_ACCESS: &str = include_str!("../../../samples/forum-access.log");

pub(crate) const EVENTS_BY_DAY: &str = "SELECT day, sum(events) FROM user_actions GROUP BY day";

/// 2018-12-01 00:00:00 UTC.
pub(crate) const DECEMBER: i64 = 1_543_622_400;

/// A Buy at a second of a day of December 2018.
pub(crate) fn buy(day: i64, second: i64) -> String {
    let millis = (DECEMBER + (day - 1) * 86_400 + second) * 1000;
    format!("10.0.0.1\tHainan\t2018-12-{day:02}\t{millis}\t7\twww.example.com\tBuy\n")
}

/// A request in an hour of a day of December 2018.
pub(crate) fn view(client: &str, day: u32, hour: u32, target: &str) -> String {
    format!(
        "{client} - - [{day:02}/Dec/2018:{hour:02}:00:00 +0800] \"GET {target} HTTP/1.1\" 200 5\n"
    )
}

pub(crate) fn generated(format: &str, lines: usize, seed: u64) -> String {
    Sandbox::new().stdout(&format!("generate {format} --lines {lines} --seed {seed} --days 3"))
}

pub(crate) fn shuffled(log: &str, seed: u64) -> String {
    let mut lines: Vec<_> = log.split_inclusive('\n').collect();
    fastrand::Rng::with_seed(seed).shuffle(&mut lines);
    lines.concat()
}

/// Checks the table and the lines that log-pipeline has made of `log`.
#[track_caller]
pub(crate) fn assert_actions(sandbox: &Sandbox, log: &str, case: &str) {
    let (mut wanted, mut series) = (Vec::new(), BTreeMap::<_, BTreeMap<i64, i64>>::new());
    for line in log.lines() {
        let fields: Vec<_> = line.split('\t').collect();
        if let [_, _, day, millis, _, _, action @ ("Buy" | "Shopping_Car")] = fields[..] {
            let second = millis.parse::<i64>().expect("a time") / 1000;
            *series.entry((day, action)).or_default().entry(second).or_default() += 1;
            wanted.push(line.to_owned());
        }
    }
    let mut rows = Vec::new();
    for ((day, action), seconds) in series {
        let mut total = 0;
        for (second, events) in seconds {
            total += events;
            rows.push(format!("{day}|{action}|{second}|{events}|{total}"));
        }
    }
    wanted.sort();
    assert_same(&sandbox.table("user_actions"), &rows, case);
    assert_same(&sandbox.lines("out/filtered"), &wanted, case);
}

/// Checks the tables and the lines that access-stats has made of a generated `log`.
#[track_caller]
pub(crate) fn assert_access(sandbox: &Sandbox, log: &str, case: &str) {
    const ASSETS: &str = "css js png jpg jpeg gif ico svg webp woff woff2 ttf eot map";
    let (mut cleaned, mut days) = (Vec::new(), BTreeMap::<_, (BTreeMap<_, i64>, i64, i64)>::new());
    for line in log.lines() {
        let (client, stamp) = (line.split(' ').next(), line.split(['[', ' ']).nth(4));
        let target = line.split('"').nth(1).and_then(|request| request.split(' ').nth(1));
        let (Some(client), Some(stamp), Some(target)) = (client, stamp, target) else { continue };
        let (path, query) = target.split_once('?').unwrap_or((target, ""));
        if matches!(path.split('/').nth(1), Some("static" | "uc_server")) {
            continue;
        }
        let (day, clock) = (&stamp[..2], stamp[12..].replace(':', ""));
        cleaned.push(format!("{client}\t201812{day}{clock}\t{}", &target[1..]));
        let (clients, pages, registrations) = days.entry(format!("2018-12-{day}")).or_default();
        *clients.entry(client).or_default() += 1;
        let is_asset = ASSETS.split(' ').any(|it| path.to_lowercase().ends_with(&format!(".{it}")));
        *pages += i64::from(!is_asset);
        let registers = query.split('&').any(|pair| pair == "mod=register");
        *registrations += i64::from(path.ends_with("/member.php") && registers);
    }
    let (mut daily, mut top) = (Vec::new(), Vec::new());
    for (day, (clients, pages, registrations)) in days {
        let views: i64 = clients.values().sum();
        let bounces = clients.values().filter(|&&views| views == 1).count();
        daily.push(format!("{day}|{views}|{pages}|{}|{registrations}|{bounces}", clients.len()));
        let mut busy: Vec<_> = clients.into_iter().filter(|client| client.1 > 20).collect();
        busy.sort_by_key(|&(client, views)| (-views, client));
        let ranked = (1..=20).zip(busy);
        top.extend(ranked.map(|(rank, (client, views))| format!("{day}|{rank}|{client}|{views}")));
    }
    cleaned.sort();
    assert_same(&sandbox.table("access_daily"), &daily, case);
    assert_same(&sandbox.table("access_top_clients"), &top, case);
    assert_same(&sandbox.lines("out/cleaned"), &cleaned, case);
}
