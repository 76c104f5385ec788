//! Loop closure: likely conformations of a stretch of backbone between fixed ends.
//!
//! ```text
//! Stretch ──> Body (f64: numbers to atoms)                        ──> Finished
//!         └─> Chain + Field (f32) ──attempts──> backbones ──packer──> Candidates ──search──┘
//! ```
//!
//! Attempts run on either device. Side chains are packed, and the results ranked, on CPU threads.

mod attempt;
mod body;
mod chain;
mod conformations;
mod cuda;
mod distinct;
mod field;
mod frame;
mod grow;
mod hinges;
mod maps;
mod options;
mod rank;
mod relax;
mod sampler;
mod score;
mod search;
mod stretch;

use rayon::prelude::*;

use super::check_positions;
use crate::cuda::Device;
use crate::error::check_length;
use crate::kinematics::Real;
use crate::protein::geometry::wrap;
use crate::protein::{Protein, ResidueRange, Torsion, TorsionName};
use crate::{Error, Result};
use body::{OMEGA, PHI, PSI};
pub use conformations::{Conformation, Conformations};
pub use options::{CloseOptions, Progress};
pub(super) use sampler::{Finished, Sampler};
pub(super) use stretch::{STRAINED, Stretch};

/// A stretch of amino acids whose torsions may change while the rest of the structure stays put.
///
/// ```
/// use kinscan::cuda::Device;
/// use kinscan::protein::Protein;
/// use kinscan::solve::{CloseOptions, Loop};
///
/// let mut protein = Protein::read("data/1ubq.pdb.gz")?;
/// let turn = Loop::new(&protein, "A:7-11".parse()?)?;
/// let found = turn.close::<f64>(10, &CloseOptions::default(), &Device::Cpu)?;
/// let best = found.closed().next().expect("some close");
/// assert_eq!(best.clashes, 0);
/// turn.place(best.torsions, protein.positions_mut())?;
/// # Ok::<(), kinscan::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Loop {
    sampler: Sampler,
    torsions: Vec<Torsion>,
    /// Each torsion's place among the body's numbers.
    places: Vec<usize>,
    broken_bonds: Vec<[usize; 2]>,
    structure_atoms: usize,
}

impl Loop {
    /// The loop of `residues`, in the first model that has them. The tree plays no part.
    ///
    /// In a head-to-tail ring it may be the whole ring, or run across the junction, as `A:12-3` does.
    ///
    /// # Errors
    /// Unless they are an unbroken stretch of amino acids with a further one bonded to each end.
    pub fn new(protein: &Protein, residues: ResidueRange) -> Result<Self> {
        check_positions(protein)?;
        let stretch = Stretch::find(protein, residues)?;
        let solid = protein.solid_atoms(stretch.members[0].backbone[1]);
        let sampler = Sampler::new(protein, &stretch, &solid, |_| false);
        let (body, hinges) = (&sampler.body, &sampler.chain.hinges);
        let mut free = Vec::new();
        for names in [
            &[(TorsionName::Phi, PHI), (TorsionName::Psi, PSI)][..],
            &[(TorsionName::Omega, OMEGA)],
        ] {
            for (index, own) in (0..body.len()).filter_map(|it| Some((it, stretch.amino(it)?))) {
                for &(name, place) in
                    names.iter().filter(|it| hinges[6 * index + it.1].mobility > 0.0)
                {
                    let torsion = protein.torsion_altlocs(own.residue, name).next();
                    let torsion = torsion.ok_or_else(|| {
                        let id = protein.residue_id(own.residue);
                        Error::InvalidInput(format!("cannot close {residues}: {id} has no {name}"))
                    })?;
                    free.push((torsion, 6 * index + place));
                }
            }
        }
        for (index, side) in (1..).zip(&body.sides) {
            free.extend(side.chis.iter().copied().zip(body.chis(index)..));
        }
        let (torsions, places) = free.into_iter().unzip();
        let broken_bonds = broken_bonds(protein, &sampler);
        Ok(Self {
            sampler,
            torsions,
            places,
            broken_bonds,
            structure_atoms: protein.positions().len(),
        })
    }

    /// The torsions that change, with the values that the structure has: phi and psi from the N terminus,
    /// then the omegas, and then the chis.
    pub fn torsions(&self) -> &[Torsion] {
        &self.torsions
    }

    /// The atoms that move, as rising indices into the structure's.
    pub fn atoms(&self) -> &[usize] {
        self.sampler.atoms()
    }

    /// The bonds that conformations do not keep: glycans, metals and other links of the loop's residues,
    /// but for disulfides.
    pub fn broken_bonds(&self) -> &[[usize; 2]] {
        &self.broken_bonds
    }

    /// Whether a residue has several altlocs of N or C. The loop is then that of the first, and that
    /// residue's further altlocs are put on top of it.
    pub fn has_backbone_altlocs(&self) -> bool {
        !self.sampler.body.twins.is_empty()
    }

    /// Searches for `count` conformations that could be real, and returns them with the best first.
    ///
    /// If too few are free of clashes, those that clash least follow, and then attempts that did not close.
    /// Only a hopeless loop gets fewer than `count`. Whatever `T` is, the search is in `f32` and its results
    /// are closed in `f64`. The same seed and device give the same bits, with any number of threads.
    ///
    /// # Errors
    /// If an option is out of range, memory is short, the GPU fails, or the call is interrupted.
    pub fn close<T: Real>(
        &self,
        count: usize,
        options: &CloseOptions,
        device: &Device,
    ) -> Result<Conformations> {
        options.check()?;
        let (found, own) = (self.sampler.search(count, options, device)?, &self.sampler.body.own);
        let torsions = found.iter().flat_map(|conformation| {
            let changes = self.places.iter().map(|&place| conformation.numbers[place] - own[place]);
            changes.zip(&self.torsions).map(|(change, torsion)| wrap(torsion.value + change))
        });
        Ok(Conformations {
            first: options.first,
            tolerance: options.tolerance,
            torsion_count: self.torsions.len(),
            torsions: torsions.collect(),
            errors: found.iter().map(|it| it.error).collect(),
            scores: found.iter().map(|it| it.score).collect(),
            clashes: found.iter().map(|it| it.clashes).collect(),
            attempts: found.iter().map(|it| it.attempts).collect(),
        })
    }

    /// The positions of [`atoms`](Self::atoms) in each conformation whose torsions are given, one
    /// conformation after another. They are built in `f64` on CPU threads.
    ///
    /// # Errors
    /// Unless `torsions` are finite and make whole conformations.
    pub fn positions(&self, torsions: &[f64]) -> Result<Vec<[f64; 3]>> {
        let (given, needed, body) = (torsions.len(), self.torsions.len(), &self.sampler.body);
        if !given.is_multiple_of(needed) {
            let cause = format!("{given} torsions are not whole conformations of {needed}");
            return Err(Error::InvalidInput(cause));
        }
        if let Some(index) = torsions.iter().position(|value| !value.is_finite()) {
            return Err(Error::InvalidInput(format!("torsion {index} is not finite")));
        }
        let mut positions = vec![[0.0; 3]; given / needed * body.atoms.len()];
        let conformations =
            positions.par_chunks_mut(body.atoms.len()).zip(torsions.par_chunks(needed));
        conformations.with_min_len(64).for_each(|(positions, values)| {
            let mut numbers = body.own.clone();
            for ((&place, value), torsion) in self.places.iter().zip(values).zip(&self.torsions) {
                numbers[place] += value - torsion.value;
            }
            body.place(&numbers, positions);
        });
        Ok(positions)
    }

    /// Writes one conformation into the whole structure's `positions`, and leaves other atoms be.
    ///
    /// # Errors
    /// If a slice has the wrong length, or a torsion is not finite.
    pub fn place(&self, torsions: &[f64], positions: &mut [[f64; 3]]) -> Result<()> {
        check_length("torsions", torsions.len(), self.torsions.len())?;
        check_length("positions", positions.len(), self.structure_atoms)?;
        for (&atom, position) in self.atoms().iter().zip(self.positions(torsions)?) {
            positions[atom] = position;
        }
        Ok(())
    }
}

/// The bonds and declared links from a moving atom to another residue, but for peptides and disulfides.
fn broken_bonds(protein: &Protein, sampler: &Sampler) -> Vec<[usize; 2]> {
    let bonds = sampler.atoms().iter().flat_map(|&atom| {
        protein.graph().neighbours(atom as u32).map(move |other| [atom, other as usize])
    });
    let mut broken: Vec<_> = (bonds
        .chain(protein.tethers().into_iter().map(|tether| tether.atoms)))
    .map(|[one, other]| [one.min(other), one.max(other)])
    .collect();
    broken.retain(|pair| {
        let [one, other] = pair.map(|atom| protein.residue_id(protein.residue_of(atom)));
        let names = pair.map(|atom| protein.structure().atoms()[atom].name);
        let is_kept = |bond: &[usize; 2]| {
            bond.map(|it| protein.residue_of(it)) == pair.map(|it| protein.residue_of(it))
        };
        one != other
            && pair.iter().any(|atom| sampler.atoms().binary_search(atom).is_ok())
            && !matches!(names.each_ref().map(|it| it.as_str()), ["C", "N"] | ["N", "C"])
            && !(names.iter().all(|it| *it == "SG") && sampler.chain.disulfides.iter().any(is_kept))
    });
    broken.sort_unstable();
    broken.dedup();
    broken
}
