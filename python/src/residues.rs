//! Residue tensors, on memory that NumPy or PyTorch owns.

use kinscan::Result;
use kinscan::cuda::Input;
use kinscan::kinematics::Real;
use kinscan::residues::{
    Angles, AtomsFromTorsions, Chains, Convention, Gradients, Residues, TorsionsFromAtoms, Width,
};
use pyo3::prelude::*;

use crate::arrays::{Arrays, Target, needed, stream_of};
use crate::call::exception;
use crate::foreign::Memory;

/// `_residues.Layout`: the length of a padded chain; whether the batch is in atom37, in AlphaFold's
/// convention, in pairs and in `f64`; and the longest peptide bond, if one is given.
type Layout = (usize, bool, bool, bool, bool, Option<f64>);

impl<'a> Arrays<'a> {
    /// Takes the kinds, the offsets and the mask, with which every call starts.
    fn batch(&mut self, layout: Layout) -> Result<(Residues<'a>, Option<Input<'a, u8>>)> {
        let (length, atom37, alphafold, pairs, ..) = layout;
        let mut residues = Residues::new(needed(self.input())?);
        residues.chains = self.input()?.map_or(Chains::Padded(length), Chains::Packed);
        residues.width = if atom37 { Width::Atom37 } else { Width::Atom14 };
        residues.convention = if alphafold { Convention::AlphaFold } else { Convention::Iupac };
        residues.angles = if pairs { Angles::Pairs } else { Angles::Radians };
        Ok((residues, self.input()?))
    }
}

/// The arrays are the kinds, offsets, mask, torsions, frames, bond lengths and bond angles, and then the
/// positions and groups. For a `gradient` those two hold gradients, and one more follows for each
/// array of numbers that was given.
#[pyfunction]
pub fn build_residues(
    py: Python<'_>,
    gradient: bool,
    layout: Layout,
    target: Target<'_>,
    arrays: Vec<Option<Memory>>,
) -> PyResult<()> {
    let (.., double, _) = layout;
    let stream = stream_of(&target)?;
    let arrays = Arrays::new(arrays, stream.as_ref());
    (if double { build::<f64> } else { build::<f32> })(py, gradient, layout, target, arrays)
}

fn build<T: Real>(
    py: Python<'_>,
    gradient: bool,
    layout: Layout,
    target: Target<'_>,
    mut arrays: Arrays<'_>,
) -> PyResult<()> {
    let mut prepare = || {
        let (residues, mask) = arrays.batch(layout)?;
        let mut call = AtomsFromTorsions::<T>::new(residues, needed(arrays.input())?);
        (call.mask, call.frames) = (mask, arrays.input()?);
        (call.bond_lengths, call.bond_angles) = (arrays.input()?, arrays.input()?);
        Ok(call)
    };
    let call = prepare().map_err(exception)?;
    arrays.run(py, target, call.scratch_bytes(), |place, arrays| {
        if !gradient {
            return call.run(place, needed(arrays.output())?, arrays.output()?);
        }
        let (positions, groups) = (needed(arrays.input())?, arrays.input()?);
        let mut gradients = Gradients::new(needed(arrays.output())?);
        let mut wanted = |input: Option<_>| input.map_or(Ok(None), |_| arrays.output());
        gradients.frames = wanted(call.frames)?;
        gradients.bond_lengths = wanted(call.bond_lengths)?;
        gradients.bond_angles = wanted(call.bond_angles)?;
        call.gradient(place, positions, groups, gradients)
    })
}

/// The arrays are the kinds, offsets, mask and positions, and then the torsions and which are defined.
/// For a `gradient` the last two are the torsions' gradient and the positions'.
#[pyfunction]
pub fn measure_residues(
    py: Python<'_>,
    gradient: bool,
    layout: Layout,
    target: Target<'_>,
    arrays: Vec<Option<Memory>>,
) -> PyResult<()> {
    let (.., double, _) = layout;
    let stream = stream_of(&target)?;
    let arrays = Arrays::new(arrays, stream.as_ref());
    (if double { measure::<f64> } else { measure::<f32> })(py, gradient, layout, target, arrays)
}

fn measure<T: Real>(
    py: Python<'_>,
    gradient: bool,
    layout @ (.., longest_peptide_bond): Layout,
    target: Target<'_>,
    mut arrays: Arrays<'_>,
) -> PyResult<()> {
    let mut prepare = || {
        let (residues, mask) = arrays.batch(layout)?;
        let mut call = TorsionsFromAtoms::<T>::new(residues, needed(arrays.input())?);
        call.mask = mask;
        call.longest_peptide_bond = longest_peptide_bond.unwrap_or(call.longest_peptide_bond);
        Ok(call)
    };
    let call = prepare().map_err(exception)?;
    arrays.run(py, target, call.scratch_bytes(), |place, arrays| match gradient {
        true => call.gradient(place, needed(arrays.input())?, needed(arrays.output())?),
        false => call.run(place, needed(arrays.output())?, needed(arrays.output())?),
    })
}

/// The kinds' geometry, by the names of its fields.
#[pyfunction]
pub fn residue_geometry(atom37: bool) -> Vec<(&'static str, Vec<f64>)> {
    kinscan::residues::geometry_table(if atom37 { Width::Atom37 } else { Width::Atom14 })
}
