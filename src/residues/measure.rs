//! Torsions from atoms: the public call.

use super::Residues;
use super::call::{Arrays, Call, Pass};
use super::gpu::Layout;
#[cfg(doc)]
use crate::Error;
use crate::Result;
use crate::cuda::{Input, Output, Place};
use crate::kinematics::Real;

/// A dihedral is defined if the squares of its three bonds lie between these, in Å², and those of the
/// sines of its two angles are above the last. So nothing overflows in `f32`, nor in its gradient.
pub(super) const LEAST_SQUARE_BOND: f64 = 1e-8;
pub(super) const MOST_SQUARE_BOND: f64 = 1e8;
pub(super) const LEAST_SQUARE_SINE: f64 = 1e-10;

/// Measures each residue's seven torsions.
///
/// A torsion is undefined if the kind lacks it, if it reaches past a chain's end or across a gap, or if
/// its atoms are masked, not finite, coincident or collinear. It is then given as the angle 0, and
/// adds nothing to the gradient.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct TorsionsFromAtoms<'a, T: Real> {
    /// The batch.
    pub residues: Residues<'a>,
    /// Three numbers for each place of each residue.
    pub positions: Input<'a, T>,
    /// A byte for each place, zero where its atom is missing. With none, every atom is there.
    pub mask: Option<Input<'a, u8>>,
    /// A longer distance from C to the next N is a gap. It starts as 2.8 Å: predictors strain real bonds
    /// that far, and where one residue of a helix is missing the ends are 3 Å apart.
    pub longest_peptide_bond: f64,
}

impl<'a, T: Real> TorsionsFromAtoms<'a, T> {
    /// With no atom missing.
    pub fn new(residues: Residues<'a>, positions: impl Into<Input<'a, T>>) -> Self {
        Self { residues, positions: positions.into(), mask: None, longest_peptide_bond: 2.8 }
    }

    /// The scratch that [`run`](Self::run) or [`gradient`](Self::gradient) needs on a stream.
    pub fn scratch_bytes(&self) -> usize {
        Layout::new(&self.call(Pass::Measure)).bytes()
    }

    /// Fills `torsions`, and `defined` with seven bytes for each residue: 1 where the torsion is
    /// defined, or else 0. Radians are in (−π, π], and pairs have length 1.
    ///
    /// # Errors
    /// [`Error::InvalidInput`] if an array has the wrong length or is not in the memory of `place`,
    /// offsets in host memory are malformed, or the longest peptide bond is not positive. On a GPU,
    /// also its own errors.
    pub fn run<'b>(
        &self,
        place: impl Into<Place<'b>>,
        torsions: impl Into<Output<'b, T>>,
        defined: impl Into<Output<'b, u8>>,
    ) -> Result<()> {
        let outputs = Arrays { torsions: Some(torsions.into()), ..Arrays::NONE };
        self.call(Pass::Measure).run(place.into(), outputs, Some(defined.into()))
    }

    /// Takes a function's gradient with respect to the torsions back to the positions. What the
    /// gradient holds for undefined torsions is never used.
    ///
    /// # Errors
    /// As for [`run`](Self::run).
    pub fn gradient<'b>(
        &self,
        place: impl Into<Place<'b>>,
        torsion_gradient: impl Into<Input<'b, T>>,
        position_gradient: impl Into<Output<'b, T>>,
    ) -> Result<()> {
        let mut call = self.call(Pass::MeasureGradient);
        call.inputs.torsions = Some(torsion_gradient.into());
        let outputs = Arrays { positions: Some(position_gradient.into()), ..Arrays::NONE };
        call.run(place.into(), outputs, None)
    }

    fn call(&self, pass: Pass) -> Call<'a, T> {
        let Self { residues, positions, mask, longest_peptide_bond } = *self;
        let inputs = Arrays { positions: Some(positions), ..Arrays::NONE };
        Call { pass, residues, inputs, mask, longest_peptide_bond }
    }
}
