//! Latency through three components at a steady rate, from each tuple's scheduled time, so that a stall
//! counts against every tuple that it delays.

use std::sync::{Arc, Mutex, OnceLock, mpsc};
use std::time::{Duration, Instant};

use pampero::prelude::*;

use crate::measure::{Bench, Goal, Outcome, percentile, show};

/// 100,000 tuples a second.
const INTERVAL: Duration = Duration::from_micros(10);

/// When each tuple is due. It starts when it is first asked.
#[derive(Clone, Default)]
pub(crate) struct Schedule(Arc<OnceLock<Instant>>);

impl Schedule {
    fn due(&self, tuple: u32) -> Instant {
        *self.0.get_or_init(Instant::now) + INTERVAL * tuple
    }

    /// How long it is until a tuple is due, unless it is.
    fn wait_for(&self, tuple: u32) -> Option<Duration> {
        self.due(tuple).checked_duration_since(Instant::now())
    }

    pub(crate) fn sleep_until(&self, tuple: u32) {
        if let Some(wait) = self.wait_for(tuple) {
            std::thread::sleep(wait);
        }
    }

    fn microseconds_late(&self, tuple: u32) -> f64 {
        self.due(tuple).elapsed().as_secs_f64() * 1e6
    }
}

fn bare_threads(tuples: u32) -> Vec<f64> {
    let schedule = &Schedule::default();
    let ((first, from_first), (second, from_second)) = (mpsc::channel(), mpsc::channel());
    std::thread::scope(|scope| {
        scope.spawn(move || {
            (0..tuples).try_for_each(|tuple| {
                schedule.sleep_until(tuple);
                first.send(tuple)
            })
        });
        scope.spawn(move || from_first.iter().try_for_each(|tuple| second.send(tuple)));
        from_second.iter().map(|tuple| schedule.microseconds_late(tuple)).collect()
    })
}

fn engine(tuples: u32) -> Outcome<Vec<f64>> {
    let (schedule, latencies) =
        (Schedule::default(), Arc::new(Mutex::new(Vec::with_capacity(tuples as usize))));
    let mut topology = Topology::builder("latency");
    let (spouts_schedule, mut next) = (schedule.clone(), 0);
    let on_time = move |out: &mut SpoutCollector| {
        while next < tuples && out.has_room() {
            if let Some(wait) = spouts_schedule.wait_for(next) {
                return Ok(Next::IdleFor(wait));
            }
            out.emit(next);
            next += 1;
        }
        Ok(if next < tuples { Next::More } else { Next::Done })
    };
    topology.spout_fn("schedule", on_time).emits(["n"]);
    let forward = |input: Tuple<'_>, out: &mut Collector| {
        out.emit(input);
        Ok(())
    };
    topology.bolt_fn("forward", forward).emits(["n"]).shuffle("schedule");
    let seen = Arc::clone(&latencies);
    let record = move |input: Tuple<'_>, _: &mut Collector| {
        let late = schedule.microseconds_late(input.get("n")?);
        seen.lock().map_err(Error::fatal)?.push(late);
        Ok(())
    };
    topology.bolt_fn("record", record).fields("forward", ["n"]);
    if LocalCluster::new().run(&topology.build()?)?.of("schedule").acked != u64::from(tuples) {
        return Err("not every tuple was acked".into());
    }
    Ok(latencies.lock().map_err(|error| error.to_string())?.clone())
}

pub(crate) fn run(bench: &Bench) -> Outcome {
    let tuples = bench.size(200_000) as u32;
    let mut medians = Vec::new();
    let [bare, acked] =
        bench.race([&mut || Ok(percentile(&mut bare_threads(tuples), 99)), &mut || {
            let mut latencies = engine(tuples)?;
            medians.push(percentile(&mut latencies, 50));
            Ok(percentile(&mut latencies, 99))
        }])?;
    show("three bare threads and channels, p99", bare, "µs", Goal::None);
    show(
        "three components on three threads, acked, p50",
        percentile(&mut medians, 50),
        "µs",
        Goal::None,
    );
    show("three components on three threads, acked, p99", acked, "µs", Goal::None);
    show("p99, over that of bare threads", acked / bare, "times", Goal::Under(2.0));
    Ok(())
}
