//! Clusters of real processes, on real ZooKeeper from `deploy/dev-stack`.
//!
//! This executable is also the user's program that the tests submit, so it has its own `main`.

// In a test, a panic is the failure.
#![allow(clippy::unwrap_used)]

mod cluster;
mod dev_cluster;
mod faults;
mod logs;
mod operating;
mod programs;
mod refusals;
mod secrets;
mod sharing;
#[expect(dead_code, reason = "its `main`")]
#[path = "../../../examples/submit_me.rs"]
mod submit_me;
mod supervision;
mod zookeeper;

use std::process::ExitCode;

use libtest_mimic::{Arguments, Trial};

/// Makes this executable behave as a user's program does.
const AS_PROGRAM: &str = "PAMPERO_TEST_PROGRAM";

macro_rules! trials {
    ($($test:path),* $(,)?) => {
        vec![$(Trial::test(stringify!($test).replace(' ', ""), || Ok($test()))),*]
    };
}

fn main() -> ExitCode {
    if std::env::var_os(AS_PROGRAM).is_some() {
        return pampero::cluster::main(programs::build);
    }
    if let Some(code) = pampero::cluster::serve_launch(programs::build) {
        return code;
    }
    let trials = trials![
        faults::log_pipeline_equals_a_local_run_after_every_fault,
        faults::a_custom_bolt_equals_a_local_run_after_every_fault,
        faults::under_at_least_once_every_spout_tuple_is_acked_in_the_end,
        sharing::with_private_file_systems_a_topology_keeps_to_the_host_of_its_files,
        supervision::frozen_and_stuck_workers_are_restarted_and_logs_lose_no_line,
        supervision::a_crashing_program_is_tried_elsewhere_and_then_fails_with_its_cause,
        operating::state_survives_pause_savepoint_kill_and_a_local_run_until_it_is_purged,
        operating::an_update_that_does_not_fit_the_state_leaves_the_topology_running,
        operating::a_topology_waits_for_room_and_a_drained_supervisor_is_vacated,
        refusals::a_wrong_submission_is_refused_with_its_cause,
        refusals::a_wrong_key_name_or_storage_is_refused,
        refusals::a_bad_message_costs_one_connection,
        secrets::a_password_reaches_the_workers_and_nowhere_else,
        secrets::zookeeper_admits_a_worker_to_its_own_topology_only,
        dev_cluster::a_shipped_topology_leaves_the_same_folder_as_a_local_run,
        dev_cluster::its_processes_go_with_it_even_when_it_is_killed,
    ];
    let conclusion = libtest_mimic::run(&Arguments::from_args(), trials);
    zookeeper::stop_shared();
    conclusion.exit_code()
}
