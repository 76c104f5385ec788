//! The `kinscan` command: arguments, progress and messages around the library.

mod commands;
mod destinations;
mod engine;
mod inputs;
mod interrupt;
mod loops;
mod masks;
mod messages;
mod options;
mod output;
mod passes;
mod search;
mod stream;

use std::process::ExitCode;

use anyhow::Result;
use clap::Parser;

use commands::Command;
use messages::Usage;
use options::Machine;

const AFTER_HELP: &str = "\
Structures are PDB, mmCIF, GRO or PQR files, gzipped or not. Lengths are in ångströms and angles in degrees.
Exit status: 0 done, 1 some input failed, 2 wrong usage.

Examples:
  kinscan roundtrip structures/
  kinscan torsions 1ubq.pdb --plot ramachandran.svg
  kinscan edit 1ubq.pdb --set A:30:psi=120 -o edited.pdb";

/// Protein structures in torsion space: measure, edit, build and sample them, on CPU or GPU
#[derive(Parser)]
#[command(version, after_help = AFTER_HELP)]
struct Cli {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    machine: Machine,
}

fn run(Cli { command, machine }: Cli) -> Result<()> {
    if command.streams_a_set() {
        stream::return_large_allocations();
    }
    interrupt::install()?;
    if let Some(threads) = machine.threads {
        rayon::ThreadPoolBuilder::new().num_threads(threads.into()).build_global()?;
    }
    command.run(&machine)
}

fn main() -> ExitCode {
    match run(Cli::parse()) {
        Err(error) if error.is::<stream::Reported>() => ExitCode::FAILURE,
        Err(error) if !output::is_closed_pipe(&error) => {
            messages::say("error", format_args!("{error:#}"));
            ExitCode::from(if error.is::<Usage>() { 2 } else { 1 })
        }
        _ => ExitCode::SUCCESS,
    }
}
