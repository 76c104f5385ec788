//! What `close` and `fill` share: the options of a search, its progress bar, and writing its conformations.

use std::path::Path;

use anyhow::Result;
use clap::Args;
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

use crate::cli::options::Machine;
use crate::cli::output::{FrameOutput, Output};
use crate::cuda::Device;
use crate::protein::Protein;
use crate::solve::{CloseOptions, Progress};
use crate::structure::Selection;
use crate::trajectory::{FrameFormat, FrameWriter};

/// About how long one CPU thread searches a loop, for each unit of the square root of the count.
const CPU_SECONDS: f64 = 0.5;
/// The steps of the progress bar.
const STEPS: u64 = 1000;

#[derive(Args)]
pub struct Searching {
    /// The same seed gives the same conformations
    #[arg(long, value_name = "S", default_value_t = 0)]
    seed: u64,
    /// Search this many times as long; 0 draws each conformation by itself, and ranks none
    #[arg(long, value_name = "FACTOR", default_value_t = 1.0, allow_negative_numbers = true)]
    effort: f64,
    /// Write only the atoms that move or are new
    #[arg(long)]
    pub loop_only: bool,
    #[command(flatten)]
    pub output: FrameOutput,
}

impl Searching {
    /// Opens the output and the device, so that a fault in either shows before the search.
    pub fn start(
        &self,
        inputs: impl IntoIterator<Item = impl AsRef<Path>>,
        count: usize,
        machine: &Machine,
    ) -> Result<(Output, Device)> {
        self.output.format()?;
        let seconds = CPU_SECONDS * (self.effort * (count as f64).sqrt()).max(count as f64 / 500.0);
        let device = machine.device(seconds)?;
        Ok((self.output.create(inputs)?, device))
    }

    /// Runs a search under a bar that shows only on a terminal.
    pub fn run<T>(&self, search: impl FnOnce(CloseOptions) -> crate::Result<T>) -> Result<T> {
        let style = ProgressStyle::with_template("{wide_bar} {percent}% searched, {eta} left")?;
        let bar = ProgressBar::new(STEPS).with_style(style).with_finish(ProgressFinish::AndClear);
        let mut options = CloseOptions::default();
        (options.seed, options.effort) = (self.seed, self.effort);
        options.progress =
            Some(Progress::new(move |share| bar.set_position((share * STEPS as f64) as u64)));
        Ok(search(options)?)
    }

    /// Writes a frame for each of `conformations`, which give the positions of `atoms`.
    pub fn write(
        &self,
        output: Output,
        protein: &Protein,
        atoms: &[usize],
        conformations: impl ExactSizeIterator<Item = crate::Result<Vec<[f64; 3]>>>,
    ) -> Result<()> {
        let structure = self.chosen(protein, atoms)?;
        let mut writer = FrameWriter::new(
            &structure,
            output,
            self.output.format()?,
            conformations.len() as u32,
        )?;
        let mut all = protein.positions().to_vec();
        for positions in conformations {
            let positions = positions?;
            atoms.iter().zip(&positions).for_each(|(&atom, &position)| all[atom] = position);
            writer.write(if self.loop_only { &positions } else { &all }, &[])?;
        }
        writer.finish()?.commit()
    }

    /// Writes a protein as it is. A structure file then keeps more of its records than one of many models.
    pub fn write_one(&self, output: Output, protein: &Protein, atoms: &[usize]) -> Result<()> {
        if let FrameFormat::Models(format) = self.output.format()? {
            return output.commit_structure(&self.chosen(protein, atoms)?, format);
        }
        let positions = atoms.iter().map(|&atom| protein.positions()[atom]).collect();
        self.write(output, protein, atoms, [Ok(positions)].into_iter())
    }

    fn chosen(&self, protein: &Protein, atoms: &[usize]) -> Result<crate::structure::Structure> {
        let mut selection = Selection::default();
        selection.atoms = self.loop_only.then(|| atoms.to_vec());
        Ok(protein.structure().select(&selection)?)
    }
}
