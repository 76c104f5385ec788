//! Many conformers of one forest, on host slices.

use std::sync::Arc;

use super::gpu::Groups;
use super::pass::{Function, Pass, Sizes, Subject};
use super::passes::Passes;
use super::{Forest, Joint, Real};
use crate::cuda::Device;
use crate::error::check_length;
use crate::{Error, Result};

/// Many conformers of one forest that differ only in chosen internal coordinates.
///
/// The topology and the fixed geometry are stored once. A conformer is one value for each free
/// index, in the order given. Conformers follow one another in every slice, and a call takes as
/// many as its slices hold.
///
/// ```
/// use kinscan::cuda::Device;
/// use kinscan::kinematics::{Dof, Ensemble, Forest};
///
/// let forest = Forest::from_parents([-1, 0, 1, 2])?;
/// let base = vec![[1.5_f32, 2.0, 0.0, 0.0]; forest.row_count()];
/// let free = [forest.index(2, Dof::Torsion).expect("node 2 is bonded")];
/// let mut ensemble = Ensemble::new(&forest, &base, &free, &Device::Cpu)?;
///
/// let torsions = [0.0, 1.0, 3.0];
/// let mut positions = vec![[0.0; 3]; torsions.len() * forest.node_count()];
/// ensemble.forward(&torsions, &mut positions)?;
/// assert_ne!(positions[3], positions[4 + 3]);
/// # Ok::<(), kinscan::Error>(())
/// ```
pub struct Ensemble<T: Real>(Passes<T>);

impl<T: Real> Ensemble<T> {
    /// Plans conformers of `forest` that have the internal coordinates `base`, but for those at
    /// the indices `free` (see [`Forest::index`]).
    ///
    /// # Errors
    ///
    /// If `base` has the wrong length or a number that is not finite, or an index is out of range
    /// or given twice. On a GPU, as [`CudaEnsemble::new`](super::CudaEnsemble::new).
    pub fn new(forest: &Forest, base: &[[T; 4]], free: &[usize], device: &Device) -> Result<Self> {
        let variation = Variation::new(forest, base, free)?;
        Passes::new(Subject::Ensemble(variation), device).map(Self)
    }

    /// Computes the positions of every conformer.
    ///
    /// # Errors
    ///
    /// If the slices do not hold the same whole number of conformers, or the GPU fails.
    pub fn forward(&mut self, values: &[T], positions: &mut [[T; 3]]) -> Result<()> {
        self.run(Pass::value(Function::Forward), &[values], positions.as_flattened_mut())
    }

    /// Turns a function's gradient with respect to the conformers' positions into its gradient
    /// with respect to `values`.
    ///
    /// # Errors
    ///
    /// If the slices do not hold the same whole number of conformers, or the GPU fails.
    pub fn gradient(
        &mut self,
        values: &[T],
        position_gradient: &[[T; 3]],
        value_gradient: &mut [T],
    ) -> Result<()> {
        let inputs = [values, position_gradient.as_flattened()];
        self.run(Pass::gradient(Function::Forward), &inputs, value_gradient)
    }

    /// Measures the free numbers of every conformer, and so undoes [`Ensemble::forward`].
    ///
    /// A root's or jump's own frame is that of [`Plan::inverse`](super::Plan::inverse). So its
    /// rotation comes back as it was given only if `base` is from there, or from a protein.
    ///
    /// # Errors
    ///
    /// As [`Ensemble::forward`].
    pub fn inverse(&mut self, positions: &[[T; 3]], values: &mut [T]) -> Result<()> {
        self.run(Pass::value(Function::Inverse), &[positions.as_flattened()], values)
    }

    /// As [`Plan::run`](super::Plan::run), with the conformers' free values in place of rows.
    ///
    /// # Errors
    ///
    /// If there are too many or too few inputs. Otherwise as [`Ensemble::forward`].
    pub fn run(&mut self, pass: Pass, inputs: &[&[T]], output: &mut [T]) -> Result<()> {
        self.0.run(pass, None, inputs, output)
    }
}

/// What an ensemble's conformers share, and which of their numbers vary.
pub struct Variation<T: Real> {
    pub(super) forest: Forest,
    pub(super) base: Vec<[T; 4]>,
    pub(super) free: Vec<usize>,
    /// What the inverse pass adds to the rows that it measures: see [`shifts`].
    pub(super) shifts: Vec<[T; 4]>,
    pub(super) groups: Groups,
}

impl<T: Real> Variation<T> {
    /// Checks the arguments that an ensemble is made from.
    ///
    /// # Errors
    ///
    /// As [`Ensemble::new`] on the CPU.
    pub fn new(forest: &Forest, base: &[[T; 4]], free: &[usize]) -> Result<Arc<Self>> {
        check_length("base", base.len(), forest.row_count())?;
        let numbers = base.as_flattened();
        if let Some(index) = numbers.iter().position(|value| !value.to_f64().is_finite()) {
            return Err(Error::InvalidInput(format!("row {} of base is not finite", index / 4)));
        }
        let mut taken = vec![false; numbers.len()];
        for &index in free {
            let fault = match taken.get_mut(index).map(|taken| std::mem::replace(taken, true)) {
                Some(false) => continue,
                Some(true) => "is given twice",
                None => "is past the last internal coordinate",
            };
            return Err(Error::InvalidInput(format!("free index {index} {fault}")));
        }
        let shifts = shifts(forest, numbers, &taken);
        let (forest, base, free) = (forest.clone(), base.to_vec(), free.to_vec());
        Ok(Arc::new(Self { forest, base, free, shifts, groups: Groups::default() }))
    }

    pub(super) fn sizes(&self) -> Sizes {
        Sizes {
            nodes: self.forest.node_count(),
            rows: self.base.len(),
            values: Some(self.free.len()),
        }
    }
}

/// The inverse pass measures a node's frame to its reference child, or gives a leaf no torsion. A base
/// may hold that frame turned about its bond, so that a torsion is measured to another child. These
/// rows make up for that in torsions and offsets. The last number of a jump's row is the turn from
/// the base's frame of its parent to the measured one. There are none if no frame is turned.
fn shifts<T: Real>(forest: &Forest, base: &[T], is_free: &[bool]) -> Vec<[T; 4]> {
    let fixed = |index: usize| if is_free[index] { 0.0 } else { base[index].to_f64() };
    let turn = |node: usize| match (forest.joint(node), forest.reference_child(node)) {
        (Joint::Bond(_), Some(child)) => fixed(4 * child + 3),
        (Joint::Bond(_), None) => -fixed(4 * node + 2),
        _ => 0.0,
    };
    if (0..forest.node_count()).all(|node| turn(node) == 0.0) {
        return Vec::new();
    }
    let row = |node| [0.0, 0.0, -turn(node), forest.joint(node).parent().map_or(0.0, turn)];
    let rows = (0..forest.node_count()).map(|node| row(node).map(T::from_f64));
    rows.chain(std::iter::repeat(Default::default())).take(forest.row_count()).collect()
}
