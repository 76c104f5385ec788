//! Loop closure: many conformations of a stretch of backbone between fixed ends.

mod backbone;
mod chain;
mod clashes;
mod conformations;
mod cuda;
mod search;

use nalgebra::Vector3;
use rayon::prelude::*;

use super::{Interrupt, check_positions, require};
use crate::cuda::Device;
use crate::error::check_length;
use crate::kinematics::Real;
use crate::protein::geometry::wrap;
use crate::protein::{Protein, ResidueRange, Torsion};
use crate::{Error, Result};
use backbone::Backbone;
use chain::{Chain, Hinges, Load, Number, Turn};
use clashes::{ClashCounter, Obstacles};
pub use conformations::{Conformation, Conformations};
use search::Search;

/// How [`Loop::close`] searches.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct CloseOptions {
    /// Decides the random starts. 0 by default.
    pub seed: u64,
    /// The number of the first conformation, so that a later call can go on where one stopped.
    pub first: u64,
    /// The largest [`Conformation::closure_error`] that counts as closed: 0.01 Å by default.
    pub tolerance: f64,
    /// The most random starts for one conformation: 1,000 by default.
    pub max_attempts: u32,
    /// Heavy atoms nearer than this clash. The default, 2.5 Å, is just under a short hydrogen bond.
    pub clash_distance: f64,
    /// Lets another thread stop the call.
    pub interrupt: Interrupt,
}

impl Default for CloseOptions {
    fn default() -> Self {
        Self {
            seed: 0,
            first: 0,
            tolerance: 0.01,
            max_attempts: 1000,
            clash_distance: 2.5,
            interrupt: Interrupt::default(),
        }
    }
}

/// A stretch of amino acids whose phi and psi may change while the rest of the structure stays put.
///
/// There is no energy function: a conformation is closed, and otherwise random.
///
/// ```
/// use kinscan::cuda::Device;
/// use kinscan::protein::Protein;
/// use kinscan::solve::{CloseOptions, Loop};
///
/// let mut protein = Protein::read("data/1ubq.pdb.gz")?;
/// let hairpin = Loop::new(&protein, "A:6-13".parse()?)?;
/// let found = hairpin.close::<f64>(100, &CloseOptions::default(), &Device::Cpu)?;
/// let best = found.closed().min_by_key(|it| it.clashes).expect("some close");
/// hairpin.place(best.torsions, protein.positions_mut())?;
/// # Ok::<(), kinscan::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Loop {
    torsions: Vec<Torsion>,
    broken_bonds: Vec<[usize; 2]>,
    structure_atoms: usize,
    origin: Vector3<f64>,
    chain: Chain<f64>,
    atoms: Vec<usize>,
    load: Load<f64>,
    /// For each atom of `load`, its place in `atoms`.
    places: Vec<usize>,
    obstacles: Obstacles,
}

impl Loop {
    /// The loop of `residues`, in the first model that has them. The tree plays no part.
    ///
    /// # Errors
    /// Unless they are an unbroken stretch of amino acids with a further one bonded to each end, and
    /// have one altloc of each N and C.
    pub fn new(protein: &Protein, residues: ResidueRange) -> Result<Self> {
        check_positions(protein)?;
        let positions = protein.positions();
        let backbone = Backbone::new(protein, residues)?;
        let hinges = Hinges::new(&backbone, positions);
        let atoms: Vec<usize> = backbone.carried.keys().copied().collect();
        let mut places: Vec<usize> = (0..atoms.len()).collect();
        places.sort_by_key(|&place| backbone.carried[&atoms[place]]);
        let carried = |&place: &usize| (backbone.carried[&atoms[place]], positions[atoms[place]]);
        Ok(Self {
            structure_atoms: positions.len(),
            origin: hinges.origin,
            chain: hinges.chain(backbone.anchor.map(|atom| positions[atom])),
            load: hinges.load(&places.iter().map(carried).collect::<Vec<_>>()),
            obstacles: Obstacles::new(protein, &backbone, &hinges),
            atoms,
            places,
            torsions: backbone.torsions,
            broken_bonds: backbone.broken_bonds,
        })
    }

    /// The torsions that change, from the N terminus, with the values that the structure has. Closure
    /// uses up six, so with six or fewer the same few conformations come again and again.
    pub fn torsions(&self) -> &[Torsion] {
        &self.torsions
    }

    /// The atoms that move, as rising indices into the structure's.
    pub fn atoms(&self) -> &[usize] {
        &self.atoms
    }

    /// The bonds that conformations do not keep: disulfides, glycans, metals and other links of the
    /// loop's residues.
    pub fn broken_bonds(&self) -> &[[usize; 2]] {
        &self.broken_bonds
    }

    /// Finds `count` conformations, each from random starts until one closes, computing in `T`.
    ///
    /// The same seed, precision and device give the same bits, with any number of threads.
    ///
    /// # Errors
    /// If an option is out of range, or the GPU fails.
    pub fn close<T: Real>(
        &self,
        count: usize,
        options: &CloseOptions,
        device: &Device,
    ) -> Result<Conformations> {
        if size_of::<T>() == size_of::<f32>() {
            self.close_in::<f32>(count, options, device)
        } else {
            self.close_in::<f64>(count, options, device)
        }
    }

    /// The positions of [`atoms`](Self::atoms) in each conformation whose torsions are given, one
    /// conformation after another. They are built in `f64` on CPU threads.
    ///
    /// # Errors
    /// Unless `torsions` are finite and make whole conformations.
    pub fn positions(&self, torsions: &[f64]) -> Result<Vec<[f64; 3]>> {
        let (given, needed) = (torsions.len(), self.torsions.len());
        if !given.is_multiple_of(needed) {
            let cause = format!("{given} torsions are not whole conformations of {needed}");
            return Err(Error::InvalidInput(cause));
        }
        if let Some(index) = torsions.iter().position(|value| !value.is_finite()) {
            return Err(Error::InvalidInput(format!("torsion {index} is not finite")));
        }
        let mut positions = vec![[0.0; 3]; given / needed * self.atoms.len()];
        let conformations =
            positions.par_chunks_mut(self.atoms.len()).zip(torsions.par_chunks(needed));
        conformations.with_min_len(64).for_each(|(positions, values)| {
            let turns =
                values.iter().zip(&self.torsions).map(|(new, old)| Turn::new(new - old.value));
            self.chain.carry(&self.load, turns, |rank, point| {
                positions[self.places[rank]] = (point + self.origin).into();
            });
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
        for (&atom, position) in self.atoms.iter().zip(self.positions(torsions)?) {
            positions[atom] = position;
        }
        Ok(())
    }

    fn close_in<T: Number>(
        &self,
        count: usize,
        options: &CloseOptions,
        device: &Device,
    ) -> Result<Conformations> {
        let &CloseOptions { seed, first, tolerance, max_attempts, clash_distance, .. } = options;
        let range = format!("finite and, in this precision, at least {:e} Å", T::RESOLUTION);
        require((T::RESOLUTION..f64::MAX).contains(&tolerance), "tolerance", &range, tolerance)?;
        require(max_attempts > 0, "max_attempts", "at least 1", max_attempts)?;
        let sensible = (0.0..=100.0).contains(&clash_distance);
        require(sensible, "clash_distance", "from 0 to 100 Å", clash_distance)?;

        let job = Job {
            search: Search { seed, tolerance, max_attempts: max_attempts.into() },
            chain: self.chain.rounded::<T>(),
            exact: self.chain.clone(),
            counter: self.obstacles.counter(&self.chain, clash_distance),
            own_torsions: self.torsions.iter().map(|torsion| torsion.value).collect(),
        };
        let mut found = Conformations::zeros(first, tolerance, self.torsions.len(), count)?;
        match device {
            Device::Cpu => job.run_on_threads(&mut found, &options.interrupt)?,
            Device::Cuda(gpu) => job.run_on_gpu(gpu, &mut found)?,
        }
        Ok(found)
    }
}

/// Everything that one call needs, in its precision.
struct Job<T: Number> {
    search: Search,
    chain: Chain<T>,
    /// The errors that are reported are measured on this, from the torsions that are returned.
    exact: Chain<f64>,
    counter: ClashCounter<T>,
    own_torsions: Vec<f64>,
}

impl<T: Number> Job<T> {
    fn run_on_threads(&self, found: &mut Conformations, interrupt: &Interrupt) -> Result<()> {
        let Conformations { first, torsion_count, torsions, errors, clashes, attempts, .. } = found;
        let outputs = (torsions.par_chunks_mut(*torsion_count), errors, clashes, attempts);
        outputs.into_par_iter().enumerate().try_for_each_init(
            || (vec![Turn::new(T::zero()); *torsion_count], self.counter.scratch()),
            |(turns, scratch), (index, (torsions, error, clashes, attempts))| {
                let number = first.wrapping_add(index as u64);
                *attempts = self.search.close(&self.chain, number, turns);
                *clashes = self.counter.count(&self.chain, turns, scratch);
                for (hinge, turn) in turns.iter().enumerate() {
                    torsions[hinge] = wrap(self.own_torsions[hinge] + turn.angle());
                }
                let exact = turns.iter().map(|turn| Turn::new(turn.angle()));
                *error = self.exact.error(&self.exact.end(exact));
                interrupt.check()
            },
        )
    }
}
