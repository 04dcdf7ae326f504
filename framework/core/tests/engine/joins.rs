//! Windowed inner and left joins.

use pampero_core::TopologyBuilder;
use pampero_core::prelude::*;
use pampero_core::testing::Harness;
use pampero_core::window::JoinDeclaration;

use crate::window_properties::disturb;
use crate::windows::millis;

const INPUTS: [(&str, [&str; 2]); 3] =
    [("users", ["id", "name"]), ("orders", ["user", "item"]), ("cards", ["id", "card"])];

fn joining(declare: fn(JoinDeclaration<'_>)) -> Result<Harness, String> {
    let harness = Harness::new("join", INPUTS, move |topology: &mut TopologyBuilder| {
        declare(topology.join("join", Windows::tumbling(millis(10)), "users", ["id"]));
    });
    harness.map_err(|error| error.to_string())
}

fn feed(join: &mut Harness, input: &str, rows: &[(Option<i64>, &str)]) {
    rows.iter().for_each(|row| _ = join.from(input).unwrap().feed_at(0, row).unwrap());
}

/// The selected columns of each row, once the first window has closed.
fn joined(join: &mut Harness) -> Vec<String> {
    let rows = join.watermark(10).unwrap().emitted().take();
    let columns = rows.iter().map(|row| format!("{:?}", &row.values()[..row.values().len() - 2]));
    let mut rows: Vec<_> = columns.map(|row| row.replace('"', "")).collect();
    rows.sort();
    rows
}

#[test]
fn ten_users_and_nine_orders_give_nine_inner_rows_and_twelve_left() {
    let inner = joining(|join| _ = join.inner("orders", ["user"]).select(["id", "item"]));
    let left = joining(|join| _ = join.left("orders", ["user"]).select(["id", "item"]));
    let [inner, left] = [inner, left].map(|join| {
        let mut join = join.unwrap();
        feed(&mut join, "users", &[1, 2, 3, 4, 5, 6, 7, 8, 9, 10].map(|id| (Some(id), "")));
        feed(&mut join, "orders", &[2, 2, 3, 4, 5, 6, 6, 7, 8].map(|id| (Some(id), "book")));
        let rows = joined(&mut join);
        join.check_rebuilds().unwrap();
        rows
    });
    assert_eq!(inner, [2, 2, 3, 4, 5, 6, 6, 7, 8].map(|id| format!("[{id}, book]")));
    let unmatched: Vec<_> = left.iter().filter(|row| !inner.contains(row)).collect();
    assert_eq!(unmatched, ["[1, null]", "[10, null]", "[9, null]"]);
    assert_eq!(left.len(), 12);
}

#[test]
fn a_null_key_matches_nothing_but_a_left_join_keeps_its_row() {
    let inner = joining(|join| _ = join.inner("orders", ["user"]).select(["name", "item"]));
    let left = joining(|join| _ = join.left("orders", ["user"]).select(["name", "item"]));
    for (join, expected) in [(inner, &[][..]), (left, &["[Ann, null]"])] {
        let mut join = join.unwrap();
        feed(&mut join, "users", &[(None, "Ann")]);
        feed(&mut join, "orders", &[(None, "book")]);
        assert_eq!(joined(&mut join), expected);
    }
}

#[test]
fn three_inputs_give_every_combination_within_a_window() {
    let mut join = joining(|join| {
        let join = join.inner("orders", ["user"]).left("cards", ["id"]);
        join.select(["users:id as user", "item", "card"]).parallelism(2);
    })
    .unwrap();
    feed(&mut join, "users", &[(Some(1), "Ann"), (Some(2), "Bo"), (Some(3), "Cy")]);
    feed(&mut join, "orders", &[(Some(1), "ink"), (Some(1), "pen"), (Some(2), "map")]);
    feed(&mut join, "cards", &[(Some(1), "blue"), (Some(1), "red"), (Some(3), "gold")]);
    join.feed_at(10, (2, "in the next window")).unwrap();
    let expected =
        ["[1, ink, blue]", "[1, ink, red]", "[1, pen, blue]", "[1, pen, red]", "[2, map, null]"];
    assert_eq!(joined(&mut join), expected);
}

#[test]
fn a_wrong_column_is_refused_when_the_join_is_built() {
    let says = |problem: &str, declare: fn(JoinDeclaration<'_>)| {
        let refusal = joining(declare).err().unwrap();
        assert!(refusal.contains(problem), "{refusal}");
    };
    says("as in `users:id`", |join| _ = join.inner("cards", ["id"]).select(["id"]));
    says("no field `nme` to select", |join| _ = join.inner("cards", ["id"]).select(["nme"]));
    says("no input `card`", |join| _ = join.inner("cards", ["id"]).select(["card:id"]));
    says("equally many fields", |join| _ = join.inner("cards", ["id", "card"]).select(["name"]));
    says("`inner` or `left`", |join| _ = join.select(["name"]));
}

#[test]
fn a_left_join_matches_a_plain_calculation_through_crashes_and_rescales() {
    for seed in 0..40 {
        let (events, mut rows) =
            disturb::<(i64, Option<i64>, i64, i64)>(seed, false, |topology, tasks| {
                for (name, parity) in [("even", 0), ("odd", 1)] {
                    let pick = move |input: Tuple<'_>, out: &mut Collector| {
                        Ok(if input.get::<i64>("n")? & 1 == parity {
                            out.emit(input)
                        })
                    };
                    let bolt = topology.bolt_fn(name, pick).emits(["key", "time", name]);
                    bolt.parallelism(2).shuffle("events");
                }
                let join = topology.join("result", Windows::tumbling(millis(25)), "even", ["key"]);
                join.left("odd", ["key"]).select(["even", "odd"]).parallelism(tasks);
            });
        let mut expected = Vec::new();
        for even in events.iter().filter(|it| it.n & 1 == 0) {
            let start = even.time.div_euclid(25) * 25;
            let partners = events.iter().filter(|odd| {
                odd.n & 1 == 1 && odd.key == even.key && (start..start + 25).contains(&odd.time)
            });
            let mut partners: Vec<_> = partners.map(|odd| Some(odd.n)).collect();
            partners.resize(partners.len().max(1), None);
            expected.extend(partners.into_iter().map(|odd| (even.n, odd, start, start + 25)));
        }
        rows.sort_unstable();
        expected.sort_unstable();
        assert_eq!(rows, expected, "seed {seed}");
    }
}
