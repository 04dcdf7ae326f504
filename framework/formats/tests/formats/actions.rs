use pampero_formats::{ActionLine, ActionSet, ParseError};

const CLEAN: &str = "1.2.3.4\t海南\t2018-12-20\t1545286960749\t17\twww.BestBuy.com\tView";

#[test]
fn the_sample_has_six_buys_and_twelve_carts() {
    let (wanted, mut counts) = (ActionSet::default(), [0; 3]);
    for line in include_str!("../../../../samples/user-actions.log").lines() {
        let line = ActionLine::parse(line.as_bytes()).unwrap();
        counts[wanted.position(line.action()).unwrap_or(2)] += 1;
    }
    assert_eq!(counts, [6, 12, 16]);
}

#[test]
fn a_line_means_the_same_however_it_was_saved() {
    let mut lines = ["\t", " ", "    ", "\t\t", " \t", ",", ", ", ";", "|"]
        .map(|by| CLEAN.replace('\t', by))
        .to_vec();
    lines.extend(
        ["\",\"", "\"\t\"", "\" \"", "\t"].map(|by| format!("\"{}\"", CLEAN.replace('\t', by))),
    );
    let times = ["1545286960749.0", "1,545,286,960,749", "1.545.286.960.749", "1 545 286 960 749"];
    lines.extend(times.map(|time| CLEAN.replace("1545286960749", time)));
    lines.extend([
        format!("{CLEAN} \t \r"),
        format!("\t {CLEAN}"),
        CLEAN.replace('\t', ",") + ",,",
    ]);
    lines.extend(
        ["2018/12/20", "12/20/2018", "20181220"].map(|date| CLEAN.replace("2018-12-20", date)),
    );
    for text in lines {
        let line =
            ActionLine::parse(text.as_bytes()).unwrap_or_else(|error| panic!("{text:?}: {error}"));
        let texts = [line.client(), line.region(), line.user(), line.site(), line.action()];
        assert_eq!(
            texts,
            ["1.2.3.4", "海南", "17", "www.BestBuy.com", "View"].map(str::as_bytes),
            "{text:?}"
        );
        assert_eq!((line.date().dashed(), line.millis()), (*b"2018-12-20", 1_545_286_960_749));
    }
}

#[test]
fn a_field_may_hold_other_separators_and_any_bytes() {
    let region = |line| ActionLine::parse(line).unwrap().region();
    assert_eq!(
        region(b"a\tInner Mongolia, CN\t2018-12-20\t1545286960749\t1\ts\tBuy"),
        b"Inner Mongolia, CN"
    );
    assert_eq!(region(b"a,\"Hohhot, CN\",2018-12-20,1545286960749,1,s,Buy"), b"Hohhot, CN");
    assert_eq!(
        region(b"a\t\xba\xa3\xc4\xcf\t2018-12-20\t1545286960749\t1\ts\tBuy"),
        b"\xba\xa3\xc4\xcf"
    );
    assert_eq!(region(b"a\t\t2018-12-20\t1545286960749\t1\ts\tBuy"), b"");
}

#[test]
fn a_bad_line_names_its_cause() {
    for (part, replacement, error) in [
        ("\tView", "", ParseError::FieldCount),
        ("View", " ", ParseError::FieldCount),
        ("View", "View\textra", ParseError::FieldCount),
        ("海南\t2018-12-20", "Inner Mongolia", ParseError::FieldCount),
        ("2018-12-20", "2018-02-29", ParseError::BadDate),
        ("2018-12-20", "01/02/2024", ParseError::AmbiguousDate),
        ("1545286960749", "154528696074x", ParseError::BadEpoch),
        ("1545286960749", "-545286960749", ParseError::BadEpoch),
        ("1545286960749", "20181220142240", ParseError::BadEpoch),
        ("1545286960749", "1545286960", ParseError::EpochInSeconds),
        ("1545286960749", "1.54529E+12", ParseError::RoundedEpoch),
        (CLEAN, "client,region,date,time,user id,site,action", ParseError::Header),
        (CLEAN, "a\tb\tnever\tsoon\tc\td\tBuy", ParseError::BadDate),
    ] {
        let line = CLEAN.replace(part, replacement);
        assert_eq!(ActionLine::parse(line.as_bytes()).err(), Some(error), "{line:?}");
    }
}

#[test]
fn actions_match_in_any_case_and_keep_one_spelling() {
    let set: ActionSet = "shopping_car, BUY,Refund,buy,".parse().unwrap();
    assert_eq!(set.to_string(), "Buy,Refund,Shopping_Car");
    assert_eq!(set.find(b"SHOPPING_car"), Some("Shopping_Car"));
    assert_eq!(set.find(b"Buyer"), None);
    assert!(" , ".parse::<ActionSet>().is_err());
}
