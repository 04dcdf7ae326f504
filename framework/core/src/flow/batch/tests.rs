//! The invariant that the unchecked text rests on.

use fastrand::Rng;

use super::*;
use crate::{Row, Value};

fn any_value(rng: &mut Rng, depth: usize) -> Value {
    let length = if rng.bool() { rng.usize(..4) } else { rng.usize(60..300) };
    match rng.u8(..if depth < 3 { 8 } else { 6 }) {
        0 => Value::Null,
        1 => Value::Bool(rng.bool()),
        2 => Value::Int(rng.i64(..) >> rng.u32(..64)),
        3 => Value::Float(rng.f64()),
        4 => Value::Text((0..length).map(|_| rng.char(..)).collect()),
        5 => Value::Bytes((0..length).map(|_| rng.u8(..)).collect()),
        6 => Value::List((0..length % 4).map(|_| any_value(rng, depth + 1)).collect()),
        _ => Value::Map(
            (0..length % 4).map(|n| (n.to_string(), any_value(rng, depth + 1))).collect(),
        ),
    }
}

#[test]
fn any_rows_are_read_back_as_written_however_the_reading_is_sliced() {
    const WIDTHS: [usize; 3] = [0, 1, 11];
    let mut batch = Batch::default();
    for seed in 0..300 {
        let rng = &mut Rng::with_seed(seed);
        let (mut written, mut edges, mut family) = (Vec::new(), 0, 1);
        let (mut input, mut stamp, mut roots) = (0, Stamp::NONE, Vec::new());
        for _ in 0..rng.usize(1..30) {
            // One thing changes at a time, or nothing, so that rows form groups.
            let change = rng.u8(..8);
            match change {
                0 => input = rng.u16(..3),
                1 => stamp.time = if rng.bool() { rng.i64(..) } else { i64::MIN },
                2 => stamp.origin = Origin { split: rng.u64(1..3), position: rng.u64(..) },
                3 => roots = (0..rng.usize(..4)).map(|_| rng.u64(1..3)).collect(),
                _ => {}
            }
            family += u64::from((1..=3).contains(&change));
            let lineage = Lineage {
                stamp: &stamp,
                roots: &roots,
                family: if change == 4 { 0 } else { family },
            };
            let key = KeyHash(rng.u32(..));
            let values: Vec<_> =
                (0..WIDTHS[usize::from(input)]).map(|_| any_value(rng, 0)).collect();
            edges ^=
                values[..].with_values(|values| batch.push(input, key, lineage, values)).unwrap();
            written.push((usize::from(input), key, stamp, roots.clone(), values));
        }
        if seed % 2 == 0 {
            batch = Batch::from_wire(batch.as_bytes().to_vec(), &WIDTHS, 1).unwrap();
            assert_eq!(batch.rows(), written.len(), "seed {seed}");
        }
        let mut read = Vec::new();
        while !batch.is_read() {
            batch.read(&WIDTHS, |BatchRow { group, closes, key, values, .. }| {
                let values: Vec<_> = values.iter().map(|value| value.into_owned()).collect();
                read.push((group.input, key, group.stamp, group.roots.clone(), values));
                edges ^= if closes && !group.roots.is_empty() { group.edge } else { 0 };
                rng.bool()
            });
        }
        assert_eq!((read, edges), (written, 0), "seed {seed}");
        batch.clear();
    }
}

#[test]
fn damaged_rows_from_the_wire_are_refused_or_still_hold_only_utf8_text() {
    let mut refused = 0;
    for seed in 0..2000 {
        let (rng, mut batch) = (&mut Rng::with_seed(seed), Batch::default());
        let values = [any_value(rng, 0), Value::Text("año".into())];
        values[..].with_values(|values| {
            batch.push(0, KeyHash::NONE, Lineage::lone(&Stamp::NONE, &[]), values)
        });
        let mut bytes = batch.as_bytes().to_vec();
        let at = rng.usize(..bytes.len());
        bytes[at] = rng.u8(..);
        bytes.truncate(bytes.len() - usize::from(rng.u8(..8) == 0));
        let Some(mut batch) = Batch::from_wire(bytes, &[2], 1) else {
            refused += 1;
            continue;
        };
        batch.read(&[2], |row| {
            for value in row.values {
                if let ValueRef::Text(text) = value {
                    assert!(str::from_utf8(text.as_bytes()).is_ok(), "seed {seed}");
                }
            }
            true
        });
    }
    assert!(refused > 500, "{refused}");
}

#[test]
fn a_row_over_the_size_or_nesting_limit_is_refused() {
    let nested = |depth| (0..depth).fold(Value::Null, |inner, _| Value::List(vec![inner]));
    let push = |value: Value| {
        Batch::default()
            .push(0, KeyHash::NONE, Lineage::lone(&Stamp::NONE, &[]), &[value.as_ref()])
            .is_some()
    };
    assert!(push(nested(MAX_NESTING)));
    assert!(!push(nested(MAX_NESTING + 1)));
    assert!(!push(Value::Bytes(vec![0; MAX_TUPLE_BYTES])));
}
