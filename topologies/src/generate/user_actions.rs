//! Lines of the shop's action log.

use fastrand::Rng;

use super::rhythm::china_time;
use super::visitors::Visitor;
use super::{pick, weighted};

const ACTIONS: [&str; 100] = weighted(&[
    ("View", 30),
    ("Click", 20),
    ("Shopping_Car", 11),
    ("Login", 8),
    ("Buy", 6),
    ("Logout", 6),
    ("Double_Click", 5),
    ("Add", 4),
    ("Comment", 4),
    ("Edit", 3),
    ("Delete", 2),
    ("Register", 1),
]);

pub(super) fn write_line(line: &mut Vec<u8>, millis: i64, visitor: &Visitor, random: &mut Rng) {
    let mut field = |text: &[u8], end: u8| {
        line.extend_from_slice(text);
        line.push(end);
    };
    field(visitor.address(), b'\t');
    field(visitor.region.as_bytes(), b'\t');
    field(&china_time(millis).day().dashed(), b'\t');
    field(itoa::Buffer::new().format(millis).as_bytes(), b'\t');
    field(itoa::Buffer::new().format(visitor.user).as_bytes(), b'\t');
    field(b"www.example.com", b'\t');
    field(pick(&ACTIONS, random).as_bytes(), b'\n');
}
