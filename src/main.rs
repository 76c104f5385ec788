//! The `kinscan` command.

use std::process::ExitCode;

fn main() -> ExitCode {
    kinscan::cli::run(std::env::args_os()).into()
}
