//! Testing one bolt alone.

use pampero_core::TopologyBuilder;
use pampero_core::prelude::*;
use pampero_core::testing::Harness;

use crate::fixtures::{Count, seconds};

/// Counts in a plain field. It emits the count on each tick, and the watermark when that moves.
#[derive(Default)]
struct Forgetful(i64);

impl Bolt for Forgetful {
    fn execute(&mut self, input: Tuple<'_>, _: &mut Collector) -> Result {
        match input.get("word")? {
            "bad" => Err(Error::reject("a bad word")),
            "later" => Err(Error::fail("not now")),
            _ => Ok(self.0 += 1),
        }
    }

    fn tick(&mut self, out: &mut Collector) -> Result {
        Ok(out.emit(self.0))
    }

    fn watermark(&mut self, out: &mut Collector) -> Result {
        let watermark = out.watermark();
        Ok(out.on("marks").emit(watermark))
    }
}

fn forgetful(guarantee: Guarantee) -> Harness {
    let declare = move |topology: &mut TopologyBuilder| {
        topology.guarantee(guarantee).retry_back_off(seconds(1));
        let bolt = topology.bolt("bolt", |_| Forgetful::default()).tick_every(seconds(7));
        bolt.emits(["count"]).emits_on("marks", ["time"]).shuffle("words");
    };
    Harness::new("bolt", [("words", ["word"])], declare).unwrap()
}

#[test]
fn ticks_watermarks_and_rejects_come_when_they_are_asked_for() {
    let mut bolt = forgetful(Guarantee::ExactlyOnce);
    bolt.feed("a").unwrap().tick().unwrap().feed("bad").unwrap().feed_at(99, "b").unwrap();
    bolt.advance(seconds(14)).unwrap().watermark(-5).unwrap().watermark(-9).unwrap();
    assert_eq!(bolt.emitted().column::<i64>("count"), [1, 2, 2]);
    assert_eq!(bolt.emitted_on("marks").column::<i64>("time"), [-5]);
    assert_eq!(bolt.rejected().column::<String>("record"), ["bad"]);
    assert!(bolt.feed("later").err().unwrap().to_string().contains("`bolt`: not now"));
}

#[test]
fn acks_and_fails_are_seen_under_at_least_once() {
    let mut bolt = forgetful(Guarantee::AtLeastOnce);
    bolt.feed("a").unwrap().feed("later").unwrap().rebuild().unwrap().feed("b").unwrap();
    assert_eq!((bolt.acked(), bolt.failed()), (vec![0, 2], vec![1]));
    assert_eq!(bolt.advance(seconds(2)).unwrap().failed(), [1, 1]);
}

#[test]
fn rebuilding_exposes_a_plain_field() {
    let mut bolt = forgetful(Guarantee::ExactlyOnce);
    bolt.advance(seconds(3)).unwrap().tick().unwrap().check_rebuilds().unwrap();
    let violation = bolt.feed("a").unwrap().tick().unwrap().check_rebuilds().unwrap_err();
    assert_eq!(violation.case, "step 4, Advance(7s)");
    let fault =
        r#"rebuilt, it emitted [{"count": 0} on `default`] and not [{"count": 1} on `default`]"#;
    assert_eq!(violation.fault, fault);
}

#[test]
fn managed_state_survives_a_rebuild_between_tuples_of_several_inputs() {
    let inputs = [(("books", "default"), ["word"]), (("books", "titles"), ["word"])];
    let mut bolt = Harness::new("count", inputs, |topology| {
        let bolt = topology.bolt("count", Count::new).emits(["word", "total"]).parallelism(2);
        bolt.fields("books", ["word"]).fields(("books", "titles"), ["word"]);
    })
    .unwrap();
    bolt.feed("a").unwrap().rebuild().unwrap().from(("books", "titles")).unwrap();
    bolt.feed("a").unwrap().finish().unwrap().feed("a").unwrap();
    assert_eq!(bolt.emitted().column::<i64>("total"), [1, 2, 3]);
    bolt.check_rebuilds().unwrap();
    assert!(bolt.from("papers").is_err() && bolt.tick().is_err());
}
