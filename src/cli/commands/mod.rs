//! The commands, one a file.

mod bench;
mod build;
mod close;
mod convert;
mod devices;
mod edit;
mod fill;
mod fit;
mod forward;
mod inverse;
mod rotamers;
mod roundtrip;
mod sample;
mod torsions;
mod trajectory;

use anyhow::Result;
use clap::Subcommand;

use crate::cli::options::Machine;

#[derive(Subcommand)]
pub enum Command {
    Roundtrip(roundtrip::Roundtrip),
    Convert(convert::Convert),
    Inverse(inverse::Inverse),
    Forward(forward::Forward),
    Torsions(torsions::Torsions),
    Edit(edit::Edit),
    Build(build::Build),
    Sample(sample::Sample),
    Fit(fit::Fit),
    Close(close::Close),
    Fill(fill::Fill),
    Rotamers(rotamers::Rotamers),
    Bench(bench::Bench),
    /// Show the CPU, CUDA driver, NVRTC and cards that were found, or how to get what is missing
    Devices,
}

impl Command {
    pub fn streams_a_set(&self) -> bool {
        matches!(
            self,
            Self::Roundtrip(_)
                | Self::Convert(_)
                | Self::Inverse(_)
                | Self::Forward(_)
                | Self::Torsions(_)
        )
    }

    pub fn run(self, machine: &Machine) -> Result<()> {
        match self {
            Self::Roundtrip(command) => command.run(machine),
            Self::Convert(command) => command.run(),
            Self::Inverse(command) => command.run(machine),
            Self::Forward(command) => command.run(machine),
            Self::Torsions(command) => command.run(machine),
            Self::Edit(command) => command.run(machine),
            Self::Build(command) => command.run(machine),
            Self::Sample(command) => command.run(machine),
            Self::Fit(command) => command.run(machine),
            Self::Close(command) => command.run(machine),
            Self::Fill(command) => command.run(machine),
            Self::Rotamers(command) => command.run(),
            Self::Bench(command) => command.run(machine),
            Self::Devices => devices::run(machine),
        }
    }
}
