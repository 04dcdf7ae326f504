//! SIGKILL at any moment changes no result.

use std::fs;
use std::os::unix::process::ExitStatusExt;
use std::process::Command;
use std::time::Duration;

use fastrand::Rng;

use crate::logs::{EVENTS_BY_DAY, assert_access, assert_actions, buy, generated, shuffled};
use crate::sandbox::Sandbox;

const SEED: u64 = 20_181_220;

/// Runs the program with `kill_at_step.c` preloaded.
struct Killer(Sandbox);

impl Killer {
    fn new() -> Self {
        let folder = Sandbox::new();
        folder.append("shim.c", include_str!("kill_at_step.c"));
        let mut compile = Command::new("cc");
        compile.args(["-shared", "-fPIC", "shim.c", "-o", "shim.so", "-ldl"]);
        assert!(compile.current_dir(folder.path("")).status().expect("a C compiler").success());
        Self(folder)
    }

    /// Whether the run got as far as `step`. If not, it has to have succeeded.
    fn kills(&self, sandbox: &Sandbox, arguments: &str, step: u32) -> bool {
        let mut command = sandbox.command(&format!("run {arguments}"));
        command.env("LD_PRELOAD", self.0.path("shim.so")).env("KILL_AT_STEP", step.to_string());
        let output = command.output().expect("the program starts");
        let was_killed = output.status.signal() == Some(9);
        assert!(was_killed || output.status.success(), "seed {SEED}, step {step}: {output:?}");
        was_killed
    }
}

fn any_parallelism(topology: &str, random: &mut Rng) -> String {
    format!("{topology} --parallelism {}", random.u32(1..=4))
}

/// Some good lines, and one to reject.
fn batch(topology: &str, lines: usize, seed: u64) -> String {
    shuffled(&(generated(topology, lines, seed) + &format!("bad-{seed}\n")), seed)
}

fn assert_clean_results(sandbox: &Sandbox, topology: &str, log: &str, case: &str) {
    let case = format!("seed {SEED}, {case}");
    match topology {
        "access-stats" => assert_access(sandbox, log, &case),
        _ => assert_actions(sandbox, log, &case),
    }
    assert_eq!(sandbox.lines("out/dead-letters").len(), log.matches("bad-").count(), "{case}");
    sandbox.assert_nothing_hidden("out");
}

/// Kills a run at its first step, another at its second, and so on. Then kills each recovery too.
fn kill_at_each_step(is_resumed: bool) {
    let (killer, mut random) = (Killer::new(), Rng::with_seed(SEED));
    let [first, second] = [1, 2].map(|seed| batch("log-pipeline", 300, seed));
    for step in 1.. {
        let sandbox = Sandbox::with(&first);
        if is_resumed {
            sandbox.run("log-pipeline --parallelism 3");
        }
        sandbox.append("in.log", &second);
        if !killer.kills(&sandbox, "log-pipeline --parallelism 2", step) {
            return assert!(step > 20, "a run has more steps than {step}");
        }
        killer.kills(&sandbox, &any_parallelism("log-pipeline", &mut random), random.u32(1..30));
        sandbox.run(&any_parallelism("log-pipeline", &mut random));
        let log = first.clone() + &second;
        assert_clean_results(&sandbox, "log-pipeline", &log, &format!("step {step}"));
    }
}

#[test]
fn a_first_run_survives_a_kill_at_each_step_and_another_in_recovery() {
    kill_at_each_step(false);
}

#[test]
fn a_resumed_run_survives_a_kill_at_each_step_and_another_in_recovery() {
    kill_at_each_step(true);
}

#[test]
fn kills_among_many_checkpoints_rescales_and_refills_change_nothing() {
    let (killer, mut random) = (Killer::new(), Rng::with_seed(SEED));
    for topology in ["log-pipeline", "access-stats"] {
        let (sandbox, mut log) = (Sandbox::new(), String::new());
        for round in 0..20 {
            let lines = batch(topology, 4000, round);
            sandbox.append("in.log", &lines);
            log += &lines;
            if round % 7 == 6 {
                _ = fs::remove_file(sandbox.path("out/results.db"));
            }
            let arguments = any_parallelism(topology, &mut random) + " --checkpoint-interval 1ms";
            killer.kills(&sandbox, &arguments, random.u32(1..90));
        }
        sandbox.run(topology);
        assert_clean_results(&sandbox, topology, &log, topology);
    }
}

#[test]
fn ten_thousand_buys_are_exactly_ten_thousand_after_twenty_kills_at_random_moments() {
    let (sandbox, mut log, mut random) = (Sandbox::with(""), String::new(), Rng::with_seed(SEED));
    for _ in 0..20 {
        let arguments = any_parallelism("log-pipeline", &mut random);
        let run = sandbox.start(&format!("{arguments} --follow --checkpoint-interval 5ms"));
        for _ in 0..10 {
            let lines: String = (0..50).map(|_| buy(1, random.i64(0..1000))).collect();
            sandbox.append("in.log", &lines);
            log += &lines;
            std::thread::sleep(Duration::from_micros(random.u64(..40_000)));
        }
        drop(run);
    }
    let [left_for_the_last_run, ..] = sandbox.run("log-pipeline");
    assert!(left_for_the_last_run < 10_000, "every kill came before the first checkpoint");
    assert_eq!(sandbox.query(EVENTS_BY_DAY), ["2018-12-01|10000"], "seed {SEED}");
    assert_clean_results(&sandbox, "log-pipeline", &log, "random moments");
}
