//! Residue tensors, on memory that NumPy or PyTorch owns.
//!
//! An array comes as its [`Memory`], also on the host, since that is the cheapest way to hand over a tensor.
//! The library checks the sizes. The Python half vouches for the rest: each array is contiguous, of the
//! right type, where the [`Target`] says, and alive until the call returns, and each result is new.

use bytemuck::Pod;
use kinscan::cuda::Stream;
use kinscan::kinematics::Real;
use kinscan::residues::{
    Angles, AtomsFromTorsions, Chains, Convention, Gradients, Input, Output, Place, Residues,
    TorsionsFromAtoms, Width,
};
use kinscan::{Error, Result};
use pyo3::intern;
use pyo3::prelude::*;

use crate::call::{detached, exception, open_device};
use crate::foreign::{Memory, Queue};

/// `_residues.Layout`: the length of a padded chain; whether the batch is in atom37, in AlphaFold's
/// convention, in pairs and in `f64`; and the longest peptide bond, if one is given.
type Layout = (usize, bool, bool, bool, bool, Option<f64>);

/// A device's name, for arrays in host memory. Or a stream, and a function that gives a tensor of so
/// many bytes of scratch for it.
type Target<'py> = (Option<String>, Option<(Queue, Bound<'py, PyAny>)>);

/// A call's arrays, to be taken in order, and its stream if they are on a card.
struct Arrays<'a> {
    memories: std::vec::IntoIter<Option<Memory>>,
    stream: Option<&'a Stream>,
}

impl<'a> Arrays<'a> {
    fn input<V: Pod>(&mut self) -> Result<Option<Input<'a, V>>> {
        let read = |memory: Memory| match self.stream {
            None => memory.read_on_host().map(Input::Host),
            Some(stream) => memory.read(stream).map(Input::Cuda),
        };
        self.memories.next().flatten().map(read).transpose()
    }

    fn output<V: Pod>(&mut self) -> Result<Option<Output<'a, V>>> {
        let write = |memory: Memory| match self.stream {
            None => memory.write_on_host().map(Output::Host),
            Some(stream) => memory.write(stream).map(Output::Cuda),
        };
        self.memories.next().flatten().map(write).transpose()
    }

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

    /// Runs `work` on the remaining arrays without the GIL, at the place that `target` names.
    fn run(
        mut self,
        py: Python<'_>,
        (device, queue): Target<'_>,
        scratch_bytes: usize,
        work: impl FnOnce(Place<'_>, &mut Self) -> Result<()> + Send,
    ) -> PyResult<()> {
        let (Some(stream), Some((_, allocate))) = (self.stream, queue) else {
            let name = device.as_deref().unwrap_or("cpu");
            return detached(py, || work((&open_device(name)?).into(), &mut self));
        };
        let scratch = (scratch_bytes > 0).then(|| allocate.call1((scratch_bytes,))).transpose()?;
        let address = |own: &Bound<'_, PyAny>| own.call_method0(intern!(py, "data_ptr"))?.extract();
        let memory = Memory(scratch.as_ref().map_or(Ok(0), address)?, scratch_bytes);
        detached(py, || {
            // SAFETY: the scratch is new from PyTorch's allocator, which gives it out again only for
            // later work on the same stream.
            work(unsafe { Place::with_memory(stream, memory.write(stream)?) }, &mut self)
        })
    }
}

fn stream_of((_, queue): &Target<'_>) -> PyResult<Option<Stream>> {
    queue.as_ref().map(|(queue, _)| queue.stream()).transpose().map_err(exception)
}

fn needed<A>(array: Result<Option<A>>) -> Result<A> {
    array?.ok_or_else(|| Error::InvalidInput("an array that the call needs is missing".into()))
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
    let arrays = Arrays { memories: arrays.into_iter(), stream: stream.as_ref() };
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
    let arrays = Arrays { memories: arrays.into_iter(), stream: stream.as_ref() };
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
