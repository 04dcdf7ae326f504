use calamine::{Data, Reader, Xlsx};

use super::*;

const ACTIONS: &str = "CREATE TABLE user_actions (day TEXT, action TEXT, second INTEGER, events INTEGER, running_total INTEGER);";
const ACCESS: &str =
    "CREATE TABLE access_daily (day, views, pages, clients, registrations, bounces);
    CREATE TABLE access_top_clients (day, rank, client, views);";

struct Store {
    folder: tempfile::TempDir,
    url: StoreUrl,
}

impl Store {
    fn new(sql: &str, zone: &str) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("results.db");
        let meta = format!(
            "CREATE TABLE pampero_meta (name, value); INSERT INTO pampero_meta VALUES ('zone', '{zone}');"
        );
        rusqlite::Connection::open(&path).unwrap().execute_batch(&(meta + sql)).unwrap();
        Self { folder, url: StoreUrl::Sqlite(path) }
    }

    /// Each event is a written day, an action, a UTC time and a count.
    fn of_actions(zone: &str, events: &[(&str, &str, &str, u32)]) -> Self {
        let insert = |(day, action, time, count): &(_, _, _, _)| {
            format!(
                "INSERT INTO user_actions VALUES ('{day}', '{action}', unixepoch('{time}'), {count}, 0);"
            )
        };
        Self::new(&(ACTIONS.to_owned() + &events.iter().map(insert).collect::<String>()), zone)
    }

    fn out(&self) -> PathBuf {
        self.folder.path().join("report.xlsx")
    }

    fn report(&self, flags: &str) -> Result<(), ReportError> {
        use clap::{Args, FromArgMatches};
        let command = Options::augment_args(clap::Command::new("report").no_binary_name(true));
        let matches = command.try_get_matches_from(flags.split_whitespace()).unwrap();
        write(&self.url, &self.out(), &Options::from_arg_matches(&matches).unwrap())
    }

    /// The line that names range and zone, and the table from its header on. Strings are quoted, to
    /// tell them from real dates and numbers.
    fn sheet(&self, flags: &str, name: &str) -> (String, Vec<String>) {
        self.report(flags).unwrap();
        let mut workbook: Xlsx<_> = calamine::open_workbook(self.out()).unwrap();
        assert!(workbook.worksheet_formula(name).unwrap().is_empty());
        let cells = workbook.worksheet_range(name).unwrap();
        let show = |cell: &Data| match cell {
            Data::DateTime(time) => {
                let second = ((time.as_f64() - 25_569.0) * 86_400.0).round() as i64;
                jiff::Timestamp::from_second(second)
                    .unwrap()
                    .strftime("%F %T")
                    .to_string()
                    .replace(" 00:00:00", "")
            }
            Data::String(text) => format!("'{text}'"),
            other => other.to_string(),
        };
        let rows = cells
            .rows()
            .skip(4)
            .map(|row| row.iter().map(show).collect::<Vec<_>>().join(" ").trim().to_owned());
        (cells[(1, 0)].to_string(), rows.collect())
    }
}

#[test]
fn empty_buckets_are_zero_and_totals_run_on() {
    let day = "2018-12-20";
    let store = Store::of_actions(
        "",
        &[
            (day, "Shopping_Car", "2018-12-20 06:24:59", 4),
            (day, "Buy", "2018-12-20 06:22:00", 1),
            (day, "Buy", "2018-12-20 06:22:59", 2),
        ],
    );
    let (heading, rows) = store.sheet("", "Actions");
    assert_eq!(heading, "2018-12-20. Days are as written in the log; times are in UTC.");
    assert_eq!(
        rows,
        [
            "'Minute' 'Buy' 'Shopping_Car' 'Buy running total' 'Shopping_Car running total'",
            "2018-12-20 06:22:00 3 0 3 0",
            "2018-12-20 06:23:00 0 0 3 0",
            "2018-12-20 06:24:00 0 4 3 4",
        ]
    );
    assert_eq!(
        store.sheet("--zone +05:45 --every hour", "Actions").1[1..],
        ["2018-12-20 12:00:00 3 4 3 4"]
    );
    assert!(store.sheet("--zone -03:00", "Hours of the day").1[4].ends_with("03:00:00 3 4"));
}

#[test]
fn days_stay_as_written_unless_a_zone_is_given() {
    let store = Store::of_actions(
        "",
        &[
            ("2018-12-20", "Buy", "2018-12-20 10:00", 1),
            ("2018-12-21", "Buy", "2018-12-20 17:00", 2),
        ],
    );
    assert_eq!(store.sheet("--every day", "Actions").1[1..], ["2018-12-20 1 1", "2018-12-21 2 3"]);
    assert_eq!(
        store.sheet("--every day --zone UTC --to 2018-12-20", "Actions").1[1..],
        ["2018-12-20 3 3"]
    );
    assert_eq!(store.sheet("--from 2018-12-21", "Actions").1[1..], ["2018-12-20 17:00:00 2 2"]);
}

#[test]
fn a_day_has_23_or_25_hours_when_the_clocks_change() {
    let store = Store::of_actions(
        "America/New_York",
        &[
            ("2018-03-11", "Buy", "2018-03-11 12:00", 9),
            ("2018-11-04", "Buy", "2018-11-04 05:30", 1),
            ("2018-11-04", "Buy", "2018-11-04 06:30", 2),
        ],
    );
    assert_eq!(store.sheet("--from 2018-03-11 --to 2018-03-11", "Actions").1.len(), 1 + 23);
    let (heading, rows) = store.sheet("--from 2018-11-04 --to 2018-11-04", "Actions");
    assert!(heading.contains("America/New_York"));
    assert_eq!(rows.len(), 1 + 25);
    assert_eq!(rows[2..4], ["2018-11-04 01:00:00 1 1 -4", "2018-11-04 01:00:00 2 3 -5"]);
}

#[test]
fn no_event_is_lost_in_any_bucket_or_zone() {
    for seed in 0..12 {
        let mut random = fastrand::Rng::with_seed(seed);
        let zone = *random
            .choice(&["Australia/Lord_Howe", "America/Sao_Paulo", "Asia/Kathmandu"])
            .unwrap();
        let step = 1 << (seed * 3 / 2);
        let fill = format!(
            "WITH RECURSIVE n(i) AS (SELECT 0 UNION ALL SELECT i + 1 FROM n WHERE i < 499)
             INSERT INTO user_actions SELECT '2018-10-06', 'Buy', 1538838000 + i * 7 % 500 * {step}, 2, 0 FROM n"
        );
        let store = Store::new(&format!("{ACTIONS}{fill}"), "");
        for every in ["", "--every hour", "--every month"] {
            let (_, rows) = store.sheet(&format!("--zone {zone} {every}"), "Actions");
            assert!(
                rows.last().unwrap().split(' ').any(|cell| cell == "1000"),
                "seed {seed} {every}"
            );
            assert!(!every.is_empty() || rows.len() <= 367, "seed {seed}");
        }
    }
}

#[test]
fn a_stray_date_is_shown_without_drowning_the_rest() {
    let store = Store::of_actions(
        "",
        &[
            ("1970-01-01", "Buy", "1970-01-01 00:00", 1),
            ("2018-12-20", "Buy", "2018-12-20 10:00", 2),
            ("2018-12-20", "Buy", "2018-12-20 14:00", 3),
        ],
    );
    let (heading, rows) = store.sheet("", "Actions");
    assert!(heading.starts_with("1970-01-01 to 2018-12-20") && heading.contains("left out"));
    assert_eq!(
        (rows.len(), &*rows[1], &*rows[6]),
        (7, "1970-01-01 1 1", "2018-12-20 14:00:00 3 6")
    );
    assert_eq!(store.sheet("--every month", "Actions").1.len(), 1 + 49 * 12);

    let before = fs::read(store.out()).unwrap();
    assert!(store.report("--every minute").unwrap_err().to_string().contains("use --every hour"));
    assert_eq!(fs::read(store.out()).unwrap(), before);
    assert_eq!(fs::read_dir(store.folder.path()).unwrap().count(), 2);
}

#[test]
fn a_large_table_is_written_whole() {
    let store = Store::of_actions("", &[("2018-12-20", "=Buy", "2018-12-20 10:00", 2)]);
    let (_, rows) = store.sheet("--every minute --from 2018-12-01 --to 2018-12-25", "Actions");
    assert_eq!(rows[0], "'Minute' '=Buy' '=Buy running total'");
    assert_eq!((rows.len(), &**rows.last().unwrap()), (1 + 25 * 1440, "2018-12-25 23:59:00 0 2"));
}

#[test]
fn an_empty_store_or_range_says_so() {
    let nothing = ["'The store has nothing for this range.'"];
    let empty = Store::new(&format!("{ACTIONS}{ACCESS}"), "");
    for sheet in ["Actions", "Daily traffic", "Top clients"] {
        assert_eq!(empty.sheet("", sheet).1, nothing);
    }
    let store = Store::of_actions("UTC", &[("2018-12-20", "Buy", "2018-12-20 10:00", 2)]);
    let (heading, rows) = store.sheet("--from 2019-01-01", "Actions");
    assert_eq!(
        (&*heading, rows),
        ("From 2019-01-01. Days and times are in UTC.", nothing.map(String::from).into())
    );
}

#[test]
fn distinct_counts_are_never_summed() {
    let fill = "INSERT INTO access_daily VALUES ('2015-05-19', 20, 9, 4, 1, 2), ('2015-05-17', 10, 5, 4, 2, 1);";
    let store = Store::new(&format!("{ACCESS}{fill}"), "+08:00");
    assert_eq!(
        store.sheet("--every month", "Monthly traffic").1,
        ["'Month' 'Views' 'Pages' 'Registrations'", "2015-05-01 30 14 3"]
    );
    let (heading, rows) = store.sheet("--zone UTC", "Daily traffic");
    assert!(heading.ends_with("Days are in +08:00; daily totals cannot be moved to UTC."));
    assert_eq!(
        rows[1..],
        ["2015-05-17 10 5 4 1 2 0.1 0.25", "2015-05-18 0 0 0 0 0", "2015-05-19 20 9 4 2 1 0.1 0.5"]
    );
}

#[test]
fn what_a_cell_cannot_hold_as_it_is_becomes_text() {
    let fill = r#"INSERT INTO access_top_clients VALUES ('2015-05-17', 2, x'61ff', 21),
        ('2015-05-17', 1, '=1+1&"<\>"', 30), ('0001-01-01', 1, hex(zeroblob(20000)), 22);"#;
    let (_, rows) = Store::new(&format!("{ACCESS}{fill}"), "").sheet("", "Top clients");
    assert!(rows[1].starts_with("'0001-01-01' 1 '000"));
    assert_eq!(rows[2..], [r#"2015-05-17 1 '=1+1&"<\>"' 30"#, "2015-05-17 2 'a\u{fffd}' 21"]);
}

#[test]
fn mistakes_are_named() {
    let message = |store: Store, flags| store.report(flags).unwrap_err().to_string();
    assert!(message(Store::new("", ""), "").contains("no table user_actions"));
    assert!(message(Store::new(ACTIONS, "Mars/Olympus"), "").contains("Mars/Olympus"));
    assert!(
        message(Store::new(ACTIONS, ""), "--from 2019-01-02 --to 2019-01-01").contains("is after")
    );
    assert!(
        message(Store::of_actions("", &[("soon", "Buy", "2018-12-20", 1)]), "").contains("`soon`")
    );

    let store = Store::new(ACTIONS, "");
    let over_the_store =
        write(&store.url, &store.folder.path().join("results.db"), &Options::default());
    assert!(matches!(over_the_store, Err(ReportError::NotXlsx(_))));
}
