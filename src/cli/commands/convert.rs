//! `kinscan convert`.

use anyhow::Result;
use clap::Args;

use crate::cli::destinations::{SetOutput, structure_name};
use crate::cli::inputs::{Input, Kind, Paths};
use crate::cli::options::Atoms;
use crate::cli::output::{FormatChoice, structure_format};
use crate::cli::stream::each_input;

/// Write structures in another format, or only some of their atoms
///
/// No atom moves. In the format that was read, every record that is still true is kept; in another,
/// the sequence and the bonds are. In an output folder, a file keeps its format unless --format gives
/// another.
#[derive(Args)]
pub struct Convert {
    #[command(flatten)]
    paths: Paths,
    #[command(flatten)]
    output: SetOutput,
    /// The format of the files in an output folder, or of standard output
    #[arg(long, value_enum, ignore_case = true)]
    format: Option<FormatChoice>,
    #[command(flatten)]
    atoms: Atoms,
}

impl Convert {
    pub fn run(self) -> Result<()> {
        let inputs = self.paths.find(Kind::Structure)?;
        let rename = |name| structure_name(name, self.format);
        let outputs = self.output.plan(&inputs, Kind::Structure, &rename)?;
        outputs.only_file().map(|path| structure_format(path, self.format)).transpose()?;
        let convert = |input: &Input| {
            let Some(target) = outputs.claim(input)? else { return Ok(None) };
            let structure = self.atoms.read_structure(&input.path)?;
            let format = structure_format(&target, self.format)?;
            outputs.create(&target)?.commit_structure(&structure, format).map(Some)
        };
        each_input(&inputs, convert, &mut |_, _| Ok(()))?.conclude()
    }
}
