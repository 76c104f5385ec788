//! Many conformers of one forest, on host slices.

use std::sync::Arc;

use super::gpu::Groups;
use super::pass::{Pass, Sizes, Subject};
use super::passes::Passes;
use super::{Forest, Real};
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
        let count = self.0.sizes().conformers(positions.len())?;
        self.0.run(Pass::Forward, count, [values, &[]], positions.as_flattened_mut())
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
        let count = self.0.sizes().conformers(position_gradient.len())?;
        self.0.run(
            Pass::Gradient,
            count,
            [values, position_gradient.as_flattened()],
            value_gradient,
        )
    }
}

/// What an ensemble's conformers share, and which of their numbers vary.
pub struct Variation<T: Real> {
    pub(super) forest: Forest,
    pub(super) base: Vec<[T; 4]>,
    pub(super) free: Vec<usize>,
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
        let (forest, base, free) = (forest.clone(), base.to_vec(), free.to_vec());
        Ok(Arc::new(Self { forest, base, free, groups: Groups::default() }))
    }

    pub(super) fn sizes(&self) -> Sizes {
        Sizes {
            nodes: self.forest.node_count(),
            rows: self.base.len(),
            values: Some(self.free.len()),
        }
    }
}
