//! The `pampero` program.

fn main() -> std::process::ExitCode {
    pampero_topologies::cli::main()
}
