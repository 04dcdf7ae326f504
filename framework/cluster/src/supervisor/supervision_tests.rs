use super::*;
use crate::launch::BusyTask;

const SECOND: Duration = Duration::from_secs(1);

fn worker(generation: u64) -> WorkerId {
    WorkerId { topology: "words".into(), deployment: "d".into(), index: 0, generation }
}

fn new() -> Supervision {
    Supervision::new(Patience { frozen_worker: 10 * SECOND, stuck_task: 60 * SECOND })
}

/// A supervision whose one worker has just been started.
fn running(now: Instant) -> Supervision {
    let mut supervision = new();
    supervision.assign([worker(1)].into(), now);
    assert_eq!(supervision.step(now), [Action::Start(worker(1))]);
    supervision.started(&worker(1), 100, now);
    supervision
}

/// Crashes the worker, starts it again when that is due, and returns how long that took.
fn crash(supervision: &mut Supervision, now: &mut Instant) -> u128 {
    supervision.ended(&worker(1), "crashed".into(), *now);
    let (crashed, due) = (*now, supervision.deadline(*now));
    if let Some(due) = due {
        assert_eq!(supervision.step(*now), []);
        *now = due;
    }
    assert_eq!(supervision.step(*now), [Action::Start(worker(1))]);
    supervision.started(&worker(1), 100, *now);
    (*now - crashed).as_millis()
}

#[test]
fn restarts_begin_at_once_and_back_off_to_a_limit() {
    let mut now = Instant::now();
    let mut supervision = running(now);
    let waits: Vec<_> = (0..10).map(|_| crash(&mut supervision, &mut now)).collect();
    assert_eq!(waits, [0, 100, 200, 400, 800, 1600, 3200, 6400, 10_000, 10_000]);
    assert_eq!(supervision.tenants()[0].failures, 10);
}

#[test]
fn progress_or_a_long_life_ends_a_run_of_failures() {
    let mut now = Instant::now();
    let mut supervision = running(now);
    assert_eq!([(); 3].map(|()| crash(&mut supervision, &mut now)), [0, 100, 200]);
    supervision.beat(&worker(1), &Pulse { has_progressed: true, ..Pulse::default() }, now);
    assert_eq!(supervision.tenants()[0].failures, 0);
    assert_eq!([(); 2].map(|()| crash(&mut supervision, &mut now)), [0, 100]);
    now += STEADY;
    assert_eq!(crash(&mut supervision, &mut now), 0);
}

#[test]
fn a_silent_worker_is_killed_once_unless_the_supervisor_slept_too() {
    let start = Instant::now();
    let mut supervision = running(start);
    supervision.beat(&worker(1), &Pulse::default(), start + 5 * SECOND);
    assert_eq!(supervision.step(start + 14 * SECOND), []);
    supervision.woke(start + 100 * SECOND);
    assert_eq!(supervision.step(start + 100 * SECOND), []);
    assert_eq!(supervision.step(start + 110 * SECOND), [Action::Kill(worker(1))]);
    assert_eq!(supervision.step(start + 111 * SECOND), []);
    let cause = supervision.ended(&worker(1), "signal 9".into(), start + 111 * SECOND);
    assert_eq!(cause.unwrap(), "it was frozen for 10 s");
}

#[test]
fn a_worker_is_killed_for_a_stuck_task_though_its_pulse_goes_on() {
    let now = Instant::now();
    let mut supervision = running(now);
    let mut busy_for = |seconds: u32| {
        let busiest =
            Some(BusyTask { component: "count".into(), index: 2, time: seconds * SECOND });
        supervision.beat(&worker(1), &Pulse { busiest, ..Pulse::default() }, now)
    };
    assert_eq!([59, 60].map(&mut busy_for), [None, Some(Action::Kill(worker(1)))]);
    let cause = supervision.ended(&worker(1), "signal 9".into(), now);
    assert_eq!(cause.unwrap(), "task 2 of `count` was stuck for 60 s");
}

#[test]
fn a_successor_starts_only_when_the_worker_before_it_has_gone() {
    let now = Instant::now();
    let mut supervision = running(now);
    supervision.assign([worker(2)].into(), now);
    assert_eq!(supervision.step(now), []);
    assert_eq!(supervision.step(now + LEAVING_TIME), [Action::Kill(worker(1))]);
    assert_eq!(supervision.ended(&worker(1), "signal 9".into(), now + LEAVING_TIME), None);
    assert_eq!(supervision.step(now + LEAVING_TIME), [Action::Start(worker(2))]);
    assert_eq!(supervision.tenants().len(), 1);
}

#[test]
fn an_adopted_worker_is_left_alone_while_the_assignments_are_unknown() {
    let now = Instant::now();
    let mut supervision = new();
    supervision.started(&worker(1), 100, now);
    assert_eq!([now, now + 2 * LEAVING_TIME].map(|now| supervision.step(now)), [[], []]);
    supervision.assign([worker(1)].into(), now + 2 * LEAVING_TIME);
    assert_eq!(supervision.step(now + 4 * LEAVING_TIME), []);
    assert_eq!(supervision.tenants()[0].pid, Some(100));
}

#[test]
fn an_absent_nimbus_is_no_failure_of_the_worker() {
    let now = Instant::now();
    let mut supervision = new();
    supervision.assign([worker(1)].into(), now);
    for second in 0..20 {
        assert_eq!(supervision.step(now + second * SECOND), [Action::Start(worker(1))]);
        supervision.postponed(&worker(1), "no nimbus".into(), now + second * SECOND);
    }
    assert_eq!(supervision.tenants()[0].failures, 0);
}
