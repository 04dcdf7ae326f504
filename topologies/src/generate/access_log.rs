//! Lines of a forum's Apache log.

use fastrand::Rng;

use super::rhythm::china_time;
use super::visitors::Visitor;
use super::{pick, weighted};

/// A request up to a number, how many such numbers there are (none if 0), and the rest.
type Target = (&'static str, u32, &'static str);

const TARGETS: [Target; 200] = weighted(&[
    (("GET /static/image/common/icon_", 60, ".png"), 50),
    (("GET /static/js/forum.js?v=", 4, ""), 16),
    (("GET /uc_server/avatar.php?uid=", 60_000, "&size=middle"), 24),
    (("GET /data/cache/style_", 8, "_common.css?y7a"), 14),
    (("GET /data/attachment/forum/", 90_000, ".jpg"), 10),
    (("GET /favicon.ico", 0, ""), 4),
    (("GET /thread-", 20_000, "-1-1.html"), 40),
    (("GET /forum.php?mod=forumdisplay&fid=", 90, ""), 18),
    (("GET /", 0, ""), 10),
    (("GET /home.php?mod=space&uid=", 60_000, ""), 6),
    (("POST /forum.php?mod=post&action=reply&tid=", 20_000, ""), 4),
    (("POST /member.php?mod=logging&action=login", 0, ""), 3),
    (("POST /member.php?mod=register&inajax=1", 0, ""), 1),
]);

const STATUSES: [&str; 50] = weighted(&[("200", 42), ("304", 6), ("301", 1), ("404", 1)]);
const REFERRERS: [&str; 8] = weighted(&[
    ("http://forum.example.com/forum.php", 5),
    ("-", 2),
    ("https://search.example.org/", 1),
]);
const MONTHS: &[u8] = b"JanFebMarAprMayJunJulAugSepOctNovDec";

pub(super) fn write_line(line: &mut Vec<u8>, millis: i64, visitor: &Visitor, random: &mut Rng) {
    let mut put = |text: &[u8]| line.extend_from_slice(text);
    let time = china_time(millis);
    let [y1, y2, y3, y4, _, _, d1, d2, h1, h2, m1, m2, s1, s2] = time.compact();
    let month = time.day().ymd().1 as usize;
    put(visitor.address());
    put(&[b' ', b'-', b' ', b'-', b' ', b'[', d1, d2, b'/']);
    put(&MONTHS[month * 3 - 3..][..3]);
    put(&[b'/', y1, y2, y3, y4, b':', h1, h2, b':', m1, m2, b':', s1, s2]);
    put(b" +0800] \"");

    let (start, numbers, end) = pick(&TARGETS, random);
    put(start.as_bytes());
    if numbers > 0 {
        put(itoa::Buffer::new().format(random.u32(1..=numbers)).as_bytes());
        put(end.as_bytes());
    }
    put(b" HTTP/1.1\" ");

    let status = pick(&STATUSES, random);
    put(&status.as_bytes()[..3]);
    if status == "304" {
        put(b" -");
    } else {
        put(b" ");
        put(itoa::Buffer::new().format(random.u32(200..60_000)).as_bytes());
    }
    put(b" \"");
    put(pick(&REFERRERS, random).as_bytes());
    put(b"\" \"");
    put(visitor.browser.as_bytes());
    put(b"\"\n");
}
