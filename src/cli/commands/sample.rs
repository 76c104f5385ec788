//! `kinscan sample`.

use std::path::PathBuf;

use anyhow::{Result, bail};
use clap::Args;
use rayon::prelude::*;

use crate::cli::engine::CPU_SECONDS_PER_ATOM;
use crate::cli::messages::{progress_bar, say};
use crate::cli::options::{Atoms, Machine, Precision, degrees, residues};
use crate::cli::output::FrameOutput;
use crate::cli::passes::convert;
use crate::cuda::Device;
use crate::kinematics::{Ensemble, Real};
use crate::protein::{Freedom, MoveMask, Protein, ResidueRange, Sampler, StrainTally, TorsionName};
use crate::trajectory::FrameWriter;

/// About how many atoms are in memory at a time.
const BATCH_ATOMS: usize = 1 << 19;

/// Make conformers by adding random noise to torsions
///
/// Bond lengths, bond angles and rings keep their shape. There is no energy function, so conformers may
/// clash. The output is a multi-model PDB or mmCIF file, an XTC or DCD trajectory, or a NumPy array of
/// shape (N, atoms, 3).
#[derive(Args)]
pub struct Sample {
    /// The structure
    file: PathBuf,
    /// How many conformers to make
    #[arg(short = 'n', long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    count: u32,
    /// The standard deviation of the noise
    #[arg(long, value_name = "DEGREES", value_parser = sigma, allow_negative_numbers = true)]
    sigma: f64,
    /// Vary only these residues: A:10-20, or A for a chain. Several are joined by commas
    #[arg(long, value_name = "RANGES", value_delimiter = ',', value_parser = residues)]
    residues: Vec<ResidueRange>,
    /// Vary these torsions: names such as phi,psi,chi1 or C1-C2-C3-C4, `backbone`, `side-chains`, a
    /// ligand's `rotatable` bonds or `amides`, or the rotors of `hydrogens`. Omega varies only if it is
    /// named [default: the named torsions or, where there are none, the rotatable bonds]
    #[arg(long, value_name = "NAMES", value_delimiter = ',', value_parser = freedom)]
    vary: Vec<Freedom>,
    /// The same seed gives the same conformers
    #[arg(long, value_name = "S", default_value_t = 0)]
    seed: u64,
    #[command(flatten)]
    output: FrameOutput,
    #[command(flatten)]
    atoms: Atoms,
}

fn sigma(text: &str) -> Result<f64, String> {
    Some(degrees(text)?).filter(|&sigma| sigma >= 0.0).ok_or("it cannot be negative".into())
}

/// Reads only the kinds that sampling varies, since it would pass over the others in silence.
fn freedom(text: &str) -> Result<Freedom, String> {
    match text.parse() {
        Ok(kind @ (Freedom::Torsion(_) | Freedom::Backbone | Freedom::SideChains)) => Ok(kind),
        Ok(kind @ (Freedom::Rotatable | Freedom::Amides | Freedom::Hydrogens)) => Ok(kind),
        _ => {
            let names = Vec::from_iter(TorsionName::ALL.iter().map(|name| name.as_str()));
            Err(format!(
                "write backbone, side-chains, rotatable, amides, hydrogens, four atoms as in C1-C2-C3-C4, or one of {}",
                names.join(", ")
            ))
        }
    }
}

impl Sample {
    pub fn run(self, machine: &Machine) -> Result<()> {
        match machine.precision {
            Precision::F64 => self.run_in::<f64>(machine),
            Precision::F32 => self.run_in::<f32>(machine),
        }
    }

    fn run_in<T: Real>(&self, machine: &Machine) -> Result<()> {
        let format = self.output.format()?;
        let output = self.output.create([&self.file])?;
        let protein = self.atoms.read_one_model(&self.file)?;
        let atoms = protein.positions().len();
        let device = machine.device(CPU_SECONDS_PER_ATOM * atoms as f64 * f64::from(self.count))?;
        let mut writer = FrameWriter::new(protein.structure(), output, format, self.count)?;
        self.draw::<T>(&protein, &device, |batch| Ok(writer.write(batch, &[])?))?;
        writer.finish()?.commit()
    }

    fn mask(&self, protein: &Protein) -> Result<MoveMask> {
        let omega = Freedom::Torsion(TorsionName::Omega);
        let freeing = |kinds: &[Freedom]| {
            kinds.iter().fold(MoveMask::new(), |mask, &kind| match &self.residues[..] {
                [] => mask.free(kind),
                ranges => ranges.iter().fold(mask, |mask, &range| mask.free_in(kind, range)),
            })
        };
        let mut mask =
            freeing(if self.vary.is_empty() { &[Freedom::Torsions] } else { &self.vary });
        if self.vary.is_empty() && protein.free_indices(&mask)?.is_empty() {
            mask = freeing(&[Freedom::Rotatable]);
        }
        let mask =
            if self.vary.contains(&omega) { mask } else { mask.fix(omega) }.fix(Freedom::Rings);
        let turns = |mask: &MoveMask| Sampler::new(protein, mask, 0.0, 0).is_ok();
        // A name such as phi may lie in a ring only in some residues, and is passed over there.
        for &kind in &self.vary {
            let Freedom::Torsion(name) = kind else { continue };
            let own = freeing(&[kind]);
            let is_there = !protein.free_indices(&own)?.is_empty();
            let is_meant = matches!(name, TorsionName::Atoms(_)) || (is_there && !turns(&mask));
            if is_meant && !turns(&own.fix(Freedom::Rings)) {
                bail!(
                    "{name} turns about a bond in a ring, and sampling keeps rings as they are; \
                     `kinscan torsions --rotatable` lists a ligand's bonds that can turn"
                );
            }
        }
        Ok(mask)
    }

    /// Gives `write` the positions of all conformers, a batch at a time.
    fn draw<T: Real>(
        &self,
        protein: &Protein,
        device: &Device,
        mut write: impl FnMut(&[[T; 3]]) -> Result<()>,
    ) -> Result<()> {
        let sampler = Sampler::new(protein, &self.mask(protein)?, self.sigma, self.seed)?;
        let base: Vec<[T; 4]> = convert(sampler.internal()).collect();
        let mut ensemble = Ensemble::new(protein.forest(), &base, sampler.free_indices(), device)?;
        let (atoms, free) = (protein.positions().len(), sampler.free_indices().len());
        let (mut values, mut positions) = (Vec::new(), Vec::new());
        let (total, most) = (self.count as usize, BATCH_ATOMS.div_ceil(atoms));
        let mut tally = StrainTally::new(protein, sampler.free_indices());
        let bar = progress_bar(self.count.into(), "conformers");
        for done in (0..total).step_by(most) {
            let batch = most.min(total - done);
            values.resize(batch * free, T::default());
            positions.resize(batch * atoms, [T::default(); 3]);
            values.par_chunks_mut(free).enumerate().for_each(|(index, own)| {
                let drawn = sampler.conformer((done + index) as u64);
                own.iter_mut().zip(drawn).for_each(|(value, drawn)| *value = T::from_f64(drawn));
            });
            ensemble.forward(&values, &mut positions)?;
            tally.add(&positions)?;
            write(&positions)?;
            bar.inc(batch as u64);
        }
        drop(bar);
        if let Some(warning) = tally.warning() {
            let cause = "sampling does not hold disulfides, metals and other links closed";
            say("warning", format_args!("{cause}: {warning}"));
        }
        Ok(())
    }
}
