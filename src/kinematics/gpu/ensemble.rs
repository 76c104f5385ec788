//! Many conformers of one forest, on buffers that stay on a GPU.
//!
//! The tiles are planned for a *group* of conformers, large enough to fill them well, and a launch
//! repeats them for many groups.

use std::sync::Arc;

use once_cell::race::OnceBox;

use super::{CudaPasses, TileSize};
use crate::cuda::{Gpu, Mirror, Stream, View, ViewMut};
use crate::kinematics::ensemble::Variation;
use crate::kinematics::pass::{Function, Pass, Sizes, Subject};
use crate::kinematics::{Batch, Forest, Real};
use crate::{Error, Result};

/// A group has about this many tiles, so that the one left part empty matters little.
const TILES_PER_GROUP: usize = 32;

/// An index of a free number must fit in the payload of an `f32` NaN. The twin is in `buffers.cuh`.
const MAX_VALUES: usize = (1 << 23) - 1;

/// The passes of an [`Ensemble`](crate::kinematics::Ensemble), for data that stays on a GPU.
///
/// Calls behave as those of a [`CudaPlan`](super::CudaPlan) do. The memory that it holds does not
/// depend on the number of conformers.
pub struct CudaEnsemble<T: Real>(CudaPasses<T>);

impl<T: Real> CudaEnsemble<T> {
    /// Plans conformers of `forest` that have the internal coordinates `base`, but for those at
    /// the indices `free` (see [`Forest::index`]).
    ///
    /// # Errors
    ///
    /// If `base` has the wrong length or a number that is not finite, an index is out of range or
    /// given twice, or there are 2²³ indices or more. Otherwise as
    /// [`CudaPlan::new`](super::CudaPlan::new).
    pub fn new(forest: &Forest, base: &[[T; 4]], free: &[usize], gpu: &Gpu) -> Result<Self> {
        let subject = Subject::Ensemble(Variation::new(forest, base, free)?);
        CudaPasses::new(&subject, gpu, usize::MAX).map(Self)
    }

    /// The device memory that the ensemble holds, in bytes.
    pub fn device_bytes(&self) -> usize {
        self.0.device_bytes()
    }

    /// Queues the computation of every conformer's positions.
    ///
    /// # Errors
    ///
    /// If the buffers do not hold the same whole number of conformers, a buffer or the stream is
    /// on another card, or a launch fails.
    pub fn forward(
        &mut self,
        stream: &Stream,
        values: View<T>,
        positions: ViewMut<[T; 3]>,
    ) -> Result<()> {
        self.run(stream, Pass::value(Function::Forward), &[values], positions.cast()?)
    }

    /// Queues turning a function's gradient with respect to the conformers' positions into its
    /// gradient with respect to `values`.
    ///
    /// # Errors
    ///
    /// As [`CudaEnsemble::forward`].
    pub fn gradient(
        &mut self,
        stream: &Stream,
        values: View<T>,
        position_gradient: View<[T; 3]>,
        value_gradient: ViewMut<T>,
    ) -> Result<()> {
        let inputs = [values, position_gradient.cast()?];
        self.run(stream, Pass::gradient(Function::Forward), &inputs, value_gradient)
    }

    /// Queues measuring the free numbers of every conformer.
    ///
    /// # Errors
    ///
    /// As [`CudaEnsemble::run`].
    pub fn inverse(
        &mut self,
        stream: &Stream,
        positions: View<[T; 3]>,
        values: ViewMut<T>,
    ) -> Result<()> {
        self.run(stream, Pass::value(Function::Inverse), &[positions.cast()?], values)
    }

    /// As [`CudaPlan::run`](super::CudaPlan::run), with the conformers' free values in place of rows.
    /// A new ensemble has the kernels of `forward` and `gradient`.
    ///
    /// # Errors
    ///
    /// If there are too many or too few inputs, or the kernels cannot be compiled. Otherwise as
    /// [`CudaEnsemble::forward`].
    pub fn run(
        &mut self,
        stream: &Stream,
        pass: Pass,
        inputs: &[View<T>],
        output: ViewMut<T>,
    ) -> Result<()> {
        self.0.queue(stream, pass, None, inputs, output)
    }
}

/// Several conformers as one forest.
pub(super) struct Group {
    pub forest: Forest,
    pub conformers: usize,
    pub conformer: Sizes,
    /// The forest's rows, in which each free number is a NaN that holds its index among the
    /// group's values. If the ensemble has `shifts`, those of the forest's rows follow.
    pub rows: Mirror,
    /// A bit for each of a row's four numbers that is free in any row.
    pub free_columns: u32,
}

/// An ensemble's group for each size of tile.
#[derive(Default)]
pub(in crate::kinematics) struct Groups([OnceBox<Arc<Group>>; TileSize::ALL.len()]);

impl<T: Real> Variation<T> {
    pub(super) fn group(&self, tile: TileSize) -> Result<Arc<Group>> {
        let Self { forest, base, free, shifts, groups } = self;
        if free.len() > MAX_VALUES {
            return Err(Error::InvalidInput(format!(
                "an ensemble on a GPU has at most {MAX_VALUES} free numbers, not {}",
                free.len()
            )));
        }
        let plan = || {
            let conformers = (TILES_PER_GROUP * tile.nodes() / forest.node_count().max(1)).max(1);
            let batch = Batch::new(std::iter::repeat_n(forest, conformers))?;
            let mut rows = batch.join((0..conformers).map(|conformer| {
                let mut rows = base.clone();
                for (value, &index) in (conformer * free.len()..).zip(free) {
                    rows.as_flattened_mut()[index] = T::nan_holding(value as u32);
                }
                rows
            }))?;
            if !shifts.is_empty() {
                rows.append(&mut batch.join(std::iter::repeat_n(shifts, conformers))?);
            }
            let (forest, rows) =
                (batch.forest().clone(), Mirror::new(bytemuck::cast_slice(&rows).to_vec()));
            let free_columns = free.iter().fold(0, |bits, index| bits | 1 << (index % 4));
            Ok(Box::new(Arc::new(Group {
                forest,
                conformers,
                conformer: self.sizes(),
                rows,
                free_columns,
            })))
        };
        groups.0[tile as usize].get_or_try_init(plan).cloned()
    }
}
