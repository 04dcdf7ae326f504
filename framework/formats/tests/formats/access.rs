use pampero_formats::{AccessLine, LogTime, ParseError, Request};

const CLEAN: &str = r#"1.2.3.4 - - [30/May/2013:17:38:21 +0800] "GET /a.php?x=1 HTTP/1.1" 200 26"#;

#[test]
fn a_line_gives_its_fields() {
    let line = AccessLine::parse(CLEAN.as_bytes()).unwrap();
    assert_eq!((line.client, line.status, line.size), (&b"1.2.3.4"[..], 200, Some(26)));
    assert_eq!(
        (line.time.written.compact(), line.time.instant()),
        (*b"20130530173821", Some(1_369_906_701))
    );
    let request = line.request.unwrap();
    assert_eq!([request.method(), request.target()], [&b"GET"[..], b"/a.php?x=1"]);
}

#[test]
fn the_sample_has_eight_views() {
    let lines = include_str!("../../../../samples/forum-access.log").lines();
    let requests = lines.filter_map(|line| AccessLine::parse(line.as_bytes()).unwrap().request);
    let views = requests
        .filter(|request| !request.is_in_folder("/static") && !request.is_in_folder("uc_server/"));
    assert_eq!(views.count(), 8);
}

#[test]
fn other_layouts_of_a_line_mean_the_same() {
    for (part, replacement) in [
        (" 26", r#" 26 "http://a.test/" "Mozilla/5.0 (cut sh"#),
        (" 26", " 26 \t"),
        (" HTTP/1.1", ""),
        ("May", "MAY"),
        ("30/May/2013:17:38:21 +0800", "2013-05-30T17:38:21.250+08:00"),
        ("1.2.3.4", "1.2.3.4, 10.0.0.1, 10.0.0.2"),
        ("1.2.3.4", "\"1.2.3.4,10.0.0.1\""),
        ("1.2.3.4", "forum.test:443 1.2.3.4"),
        ("- - ", "- Ann [admin] Lee "),
        (" - - ", "\t-\t-\t"),
    ] {
        let line = CLEAN.replace(part, replacement);
        assert_eq!(
            AccessLine::parse(line.as_bytes()),
            AccessLine::parse(CLEAN.as_bytes()),
            "{line}"
        );
    }
}

#[test]
fn a_client_is_any_address_or_name() {
    for client in ["2001:db8::1", "[::1]", "crawler.example.org"] {
        let line = CLEAN.replace("1.2.3.4", client);
        assert_eq!(AccessLine::parse(line.as_bytes()).unwrap().client, client.as_bytes());
    }
}

#[test]
fn a_junk_request_is_a_good_line_without_one() {
    for junk in
        ["", "-", r"\x16\x03\x01 /", "\u{16}\u{3}é", "quit", "hello there", "GET HTTP/1.1", r"\\"]
    {
        let line = CLEAN.replace("GET /a.php?x=1 HTTP/1.1", junk);
        assert_eq!(AccessLine::parse(line.as_bytes()).unwrap().request, None, "{junk}");
    }
}

#[test]
fn a_target_may_hold_quotes_and_spaces() {
    for target in [r#"/a\" 404 1 b"#, r#"/say"hi""#, "/two words", "*", "host.test:443"] {
        let line = CLEAN.replace("/a.php?x=1", target);
        let line = AccessLine::parse(line.as_bytes()).unwrap();
        assert_eq!((line.request.unwrap().target(), line.status), (target.as_bytes(), 200));
    }
}

#[test]
fn a_bad_line_names_its_cause() {
    for (part, replacement, error) in [
        ("1.2.3.4 - - ", "", ParseError::NoClient),
        ("[", "", ParseError::NoTime),
        ("30/May", "31/Apr", ParseError::BadDate),
        ("30/May", "01/02", ParseError::AmbiguousDate),
        (":17:", ":24:", ParseError::BadTime),
        ("+0800", "+0860", ParseError::BadTime),
        ("\" 200 26", "", ParseError::NoRequest),
        (" 200 ", " 20 ", ParseError::BadStatus),
        (" 26", "", ParseError::BadSize),
        (" 26", " 26k", ParseError::BadSize),
    ] {
        let line = CLEAN.replace(part, replacement);
        assert_eq!(AccessLine::parse(line.as_bytes()), Err(error), "{line}");
    }
}

#[test]
fn a_time_may_lack_its_offset() {
    let time = LogTime::parse(b"2019-03-07 23:59:60").unwrap();
    assert_eq!((time.written.compact(), time.offset), (*b"20190307235959", None));
}

#[test]
fn paths_and_queries_match_by_whole_parts() {
    let request = |text: &'static str| Request::parse(text.as_bytes()).unwrap();
    assert!(request("GET /static").is_in_folder("/static"));
    assert!(request("GET http://a.test/static/x").is_in_folder("/static"));
    assert!(!request("GET /statics.html").is_in_folder("/static"));
    assert!(request("GET /a.CSS?v=2").path_ends_in(&[".js", ".css"]));
    assert!(!request("GET /a?file=b.css").path_ends_in(&[".css"]));
    assert_eq!(request("GET /bbs/member.php?next=/a").file_name(), b"member.php");
    assert!(request("GET /member.php?a&mod=register#top").has_parameter("mod", "register"));
    assert!(
        !request("GET /member.php?xmod=register&mod=registered").has_parameter("mod", "register")
    );
}
