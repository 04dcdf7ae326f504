use jiff::{Timestamp, tz::TimeZone};
use pampero_formats::{Day, DayRule, LogTime, ParseError, Zone};

#[test]
fn every_day_agrees_with_the_calendar() {
    let mut date = jiff::civil::date(1, 1, 1);
    for number in Day::MIN.number()..=Day::MAX.number() {
        let day = Day::from_number(number);
        assert_eq!(day.ymd(), (date.year() as u32, date.month() as u32, date.day() as u32));
        assert_eq!(Day::parse(&day.dashed()), Ok(day));
        date = date.tomorrow().unwrap_or(date);
    }
    assert_eq!(Day::from_number(0).to_string(), "1970-01-01");
}

#[test]
fn a_date_is_read_only_when_it_has_one_meaning() {
    for text in [
        "2018.12.20",
        "20181220",
        "2018年12月20日",
        "20.12.2018",
        "20-DEC-2018",
        "December 20, 2018",
    ] {
        assert_eq!(text.parse::<Day>().map(Day::compact), Ok(*b"20181220"), "{text}");
    }
    assert_eq!("2/2/2024".parse::<Day>().map(Day::compact), Ok(*b"20240202"));
    for text in ["01/02/2024", "1.2.2024", "18-12-20", "20-Dec-18"] {
        assert_eq!(text.parse::<Day>(), Err(ParseError::AmbiguousDate), "{text}");
    }
    for text in
        ["", "1900-02-29", "2018-13-01", "2018-04-31", "0000-01-01", "2018-12", "2018-12-20-1"]
    {
        assert_eq!(text.parse::<Day>(), Err(ParseError::BadDate), "{text}");
    }
}

#[test]
fn a_zone_has_one_spelling() {
    for (text, name) in [
        ("asia/shanghai", "Asia/Shanghai"),
        ("+0800", "+08:00"),
        ("UTC-3:30", "-03:30"),
        ("Z", "UTC"),
    ] {
        assert_eq!(text.parse::<Zone>().unwrap().to_string(), name);
    }
    for text in ["Mars/Olympus", "+25", "8", ""] {
        assert!(text.parse::<Zone>().is_err(), "{text}");
    }
}

#[test]
fn only_a_zone_moves_a_line_to_another_day() {
    let time = LogTime::parse(b"31/May/2013:01:00:00 +0800").unwrap();
    let (mut written, mut utc) = (DayRule::new(None), DayRule::new(Some(Zone::default())));
    assert_eq!(&written.local(time).compact(), b"20130531010000");
    assert_eq!(&utc.local(time).compact(), b"20130530170000");
    assert_eq!(&utc.local(LogTime { offset: None, ..time }).compact(), b"20130531010000");
    assert_eq!(written.day(time.written.day(), 0), time.written.day());
    assert_eq!(utc.day(time.written.day(), 0).number(), 0);
}

#[test]
fn the_remembered_offset_is_right_on_both_sides_of_a_clock_change() {
    for (seed, name) in (0..).zip(["America/New_York", "Australia/Lord_Howe", "Pacific/Apia"]) {
        let (zone, mut random) = (TimeZone::get(name).unwrap(), fastrand::Rng::with_seed(seed));
        let mut rule = DayRule::new(Some(name.parse().unwrap()));
        for change in zone.following(Timestamp::UNIX_EPOCH).take(200) {
            for _ in 0..8 {
                let second = change.timestamp().as_second() + random.i64(-2..=2);
                let offset = zone.to_offset(Timestamp::from_second(second).unwrap()).seconds();
                assert_eq!(
                    rule.at_epoch(second).seconds(),
                    second + i64::from(offset),
                    "seed {seed}"
                );
            }
        }
    }
}
