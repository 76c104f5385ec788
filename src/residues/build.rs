//! Atoms from torsions: the public call.

use super::Residues;
use super::call::{Arrays, Call, Pass};
use super::gpu::Layout;
#[cfg(doc)]
use crate::Error;
use crate::Result;
use crate::cuda::{Input, Output, Place};
use crate::kinematics::Real;

/// Builds each residue's heavy atoms from its torsions, with the ideal geometry of
/// [`Protein::build`](crate::protein::Protein::build).
///
/// A residue's *frame* is AlphaFold's: its origin is CA, its x axis points to C, and N lies in the
/// xy plane at positive y. Frames are 4×4 matrices, stored row by row.
///
/// Numbers that move no atom are never used, and may be NaN: those of masked residues, the chi angles
/// that a kind lacks, and a chain's first phi and last omega.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct AtomsFromTorsions<'a, T: Real> {
    /// The batch.
    pub residues: Residues<'a>,
    /// Seven for each residue.
    pub torsions: Input<'a, T>,
    /// A frame to place each residue on, by itself. Phi and omega are then not used.
    ///
    /// With none, each chain is built from its first residue, whose frame is the identity. In atom37
    /// its last residue gets OXT.
    pub frames: Option<Input<'a, T>>,
    /// A byte for each residue. One that is zero has no atoms, and the next starts a new chain.
    pub mask: Option<Input<'a, u8>>,
    /// Three for each residue, in place of the ideal ones: N–CA, CA–C, and C to the next N.
    pub bond_lengths: Option<Input<'a, T>>,
    /// Likewise, in radians, the angle at the end of each of those bonds: at CA, at C and at the next N.
    pub bond_angles: Option<Input<'a, T>>,
}

/// Where [`AtomsFromTorsions::gradient`] writes. Each array is laid out as its input is.
#[derive(Debug)]
#[non_exhaustive]
pub struct Gradients<'a, T: Real> {
    /// The gradient with respect to the torsions.
    pub torsions: Output<'a, T>,
    /// With respect to each number of the frames, if frames were given.
    pub frames: Option<Output<'a, T>>,
    /// With respect to the bond lengths, if they were given.
    pub bond_lengths: Option<Output<'a, T>>,
    /// With respect to the bond angles, if they were given.
    pub bond_angles: Option<Output<'a, T>>,
}

impl<'a, T: Real> Gradients<'a, T> {
    /// Asks only for the torsions' gradient.
    pub fn new(torsions: impl Into<Output<'a, T>>) -> Self {
        Self { torsions: torsions.into(), frames: None, bond_lengths: None, bond_angles: None }
    }
}

impl<'a, T: Real> AtomsFromTorsions<'a, T> {
    /// Whole chains with ideal geometry, and no mask.
    pub fn new(residues: Residues<'a>, torsions: impl Into<Input<'a, T>>) -> Self {
        let (frames, mask, bond_lengths, bond_angles) = Default::default();
        Self { residues, torsions: torsions.into(), frames, mask, bond_lengths, bond_angles }
    }

    /// The scratch that [`run`](Self::run) or [`gradient`](Self::gradient) needs on a stream.
    pub fn scratch_bytes(&self) -> usize {
        Layout::new(&self.call(Pass::BuildGradient)).bytes()
    }

    /// Fills `positions`, and `groups` with eight frames for each residue.
    ///
    /// Those are AlphaFold's rigid groups: the residue's frame three times, the frame that psi turns,
    /// and one for each chi. A group that a residue lacks has a rigid frame with no meaning, and a
    /// masked residue's are the identity.
    ///
    /// # Errors
    /// [`Error::InvalidInput`] if an array has the wrong length or is not in the memory of `place`,
    /// offsets in host memory are malformed, or frames written on a card are not aligned to 16 bytes. On a GPU,
    /// also its own errors.
    pub fn run<'b>(
        &self,
        place: impl Into<Place<'b>>,
        positions: impl Into<Output<'b, T>>,
        groups: Option<Output<'b, T>>,
    ) -> Result<()> {
        let outputs = Arrays { positions: Some(positions.into()), groups, ..Arrays::NONE };
        self.call(Pass::Build).run(place.into(), outputs, None)
    }

    /// Takes a function's gradient with respect to the positions, and to the groups if it depends on
    /// them, back to the inputs. What the gradient holds for empty places is never used.
    ///
    /// # Errors
    /// As for [`run`](Self::run), and if `gradients` asks for an input that was not given.
    pub fn gradient<'b>(
        &self,
        place: impl Into<Place<'b>>,
        position_gradient: impl Into<Input<'b, T>>,
        group_gradient: Option<Input<'b, T>>,
        gradients: Gradients<'b, T>,
    ) -> Result<()> {
        let mut call = self.call(Pass::BuildGradient);
        call.inputs.positions = Some(position_gradient.into());
        call.inputs.groups = group_gradient;
        let Gradients { torsions, frames, bond_lengths, bond_angles } = gradients;
        let torsions = Some(torsions);
        let outputs = Arrays { torsions, frames, bond_lengths, bond_angles, ..Arrays::NONE };
        call.run(place.into(), outputs, None)
    }

    fn call(&self, pass: Pass) -> Call<'a, T> {
        let Self { residues, torsions, frames, mask, bond_lengths, bond_angles } = *self;
        let torsions = Some(torsions);
        let inputs = Arrays { torsions, frames, bond_lengths, bond_angles, ..Arrays::NONE };
        Call { pass, residues, inputs, mask, longest_peptide_bond: f64::INFINITY }
    }
}
