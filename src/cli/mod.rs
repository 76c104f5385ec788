//! The `kinscan` command: arguments, progress and messages around the library.
//!
//! It is in the library so that the binary and the Python package run the same code. It is no part of
//! the public API.

// The commands fill in the library's non-exhaustive options as any other program must.
#![allow(clippy::field_reassign_with_default)]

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

use std::ffi::OsString;
use std::io::{self, Write};

use anyhow::Result;
use clap::Parser;

use commands::Command;
use messages::Usage;
use options::Machine;

const AFTER_HELP: &str = "\
Structures are PDB, mmCIF, GRO, PQR, SDF or MOL files, gzipped or not. Lengths are in ångströms and angles in degrees.
Exit status: 0 done, 1 some input failed, 2 wrong usage.

Examples:
  kinscan roundtrip structures/
  kinscan torsions 1ubq.pdb --plot ramachandran.svg
  kinscan edit 1ubq.pdb --set A:30:psi=120 -o edited.pdb";

/// Protein structures in torsion space: measure, edit, build and sample them, on CPU or GPU
#[derive(Parser)]
#[command(bin_name = "kinscan", version, after_help = AFTER_HELP)]
struct Cli {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    machine: Machine,
}

fn execute(Cli { command, machine }: Cli) -> Result<()> {
    if command.streams_a_set() {
        stream::return_large_allocations();
    }
    interrupt::install()?;
    if let Some(threads) = machine.threads {
        rayon::ThreadPoolBuilder::new().num_threads(threads.into()).build_global()?;
    }
    command.run(&machine)
}

/// Runs the command and returns its exit status. The first argument is the program's name.
///
/// This takes over the process's signals and rayon's global pool, so the process must end after it.
pub fn run(arguments: impl IntoIterator<Item = OsString>) -> u8 {
    let status = match execute(Cli::parse_from(arguments)) {
        Err(error) if error.is::<stream::Reported>() => 1,
        Err(error) if !output::is_closed_pipe(&error) => {
            messages::say("error", format_args!("{error:#}"));
            if error.is::<Usage>() { 2 } else { 1 }
        }
        _ => 0,
    };
    // Only a Rust program's own `main` flushes on its way out.
    let _ = io::stdout().flush();
    status
}
