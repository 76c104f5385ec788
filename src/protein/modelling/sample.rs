//! Random conformers about a structure, as values of its masked torsions.

use std::collections::HashMap;
use std::f64::consts::TAU;

use crate::protein::geometry::wrap;
use crate::protein::{MoveMask, Protein};
use crate::splitmix::mix;
use crate::{Error, Result};

/// Draws conformers by adding normal noise to the torsions that a mask frees: those with IUPAC
/// names, those that it names by their atoms, and those of rotatable bonds, amides and hydrogens.
///
/// A conformer depends only on the seed and its own number, so any batching or thread count gives the
/// same ones. All altlocs of a torsion turn by one amount. An
/// [`Ensemble`](crate::kinematics::Ensemble) of [`internal`](Self::internal) and
/// [`free_indices`](Self::free_indices) turns the values into positions.
#[derive(Clone, Debug)]
pub struct Sampler {
    internal: Vec<[f64; 4]>,
    indices: Vec<usize>,
    /// For each index, which torsion it belongs to.
    draws: Vec<u64>,
    sigma: f64,
    seed: u64,
}

/// A standard normal variate from a hash, by the Box–Muller transform.
fn normal(hash: u64) -> f64 {
    let uniform = |bits: u64| ((bits >> 11) + 1) as f64 / (1_u64 << 53) as f64;
    (-2.0 * uniform(hash).ln()).sqrt() * (TAU * uniform(mix(hash))).cos()
}

impl Sampler {
    /// A sampler whose noise has the standard deviation `sigma`, in radians.
    ///
    /// # Errors
    /// If `sigma` is negative or not finite, or the mask is invalid or frees no such torsion.
    pub fn new(protein: &Protein, mask: &MoveMask, sigma: f64, seed: u64) -> Result<Self> {
        if !(sigma >= 0.0 && sigma.is_finite()) {
            return Err(Error::InvalidInput("sigma must be finite and not negative".into()));
        }
        let free = protein.free_indices(mask)?;
        let (mut torsions, mut draws) = (Vec::new(), HashMap::new());
        for (torsion, &index) in protein.free_torsions(mask, &free)?.into_iter().zip(&free) {
            // Beside the bond that closes a ring, a torsion may have nothing to turn.
            let turns = |it: &_| {
                protein.impossible_bond_of(it).is_none()
                    && protein.forest().reference_child(index / 4).is_some()
            };
            let Some(torsion) = torsion.filter(turns) else {
                continue;
            };
            let residue = protein.chemistry().roles[torsion.residue].first_type;
            // Altlocs share a draw. The high bit keeps a bond's apart from an IUPAC name's.
            let draw = match torsion.name.column() {
                Some(column) => u64::from(residue) << 8 | column as u64,
                None => *draws.entry((residue, torsion.name)).or_insert(1 << 63 | index as u64),
            };
            torsions.push((index, draw));
        }
        if torsions.is_empty() {
            return Err(Error::InvalidInput(
                "the residues chosen have no torsion to sample".into(),
            ));
        }
        let (indices, draws) = torsions.into_iter().unzip();
        let internal = protein.internal();
        Ok(Self { internal, indices, draws, sigma, seed })
    }

    /// The protein's own internal coordinates.
    pub fn internal(&self) -> &[[f64; 4]] {
        &self.internal
    }

    /// The flat indices of the numbers that vary, in rising order.
    pub fn free_indices(&self) -> &[usize] {
        &self.indices
    }

    /// The values at [`free_indices`](Self::free_indices) of the conformer with this number, in radians.
    pub fn conformer(&self, number: u64) -> impl ExactSizeIterator<Item = f64> {
        let stream = mix(mix(self.seed) ^ number);
        self.indices.iter().zip(&self.draws).map(move |(&index, &draw)| {
            wrap(self.internal.as_flattened()[index] + self.sigma * normal(mix(stream ^ mix(draw))))
        })
    }
}
