//! Many conformers of one forest, on host slices.

use std::sync::Arc;

use super::gpu::Groups;
use super::index::{By, Node, Numbered};
use super::pass::{Function, Pass, Sizes, Subject};
use super::passes::Passes;
use super::topology::trees::Trees;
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
    /// `base` must come from [`Plan::inverse`](super::Plan::inverse) or from a protein. No free
    /// number may move the positions in a way that the others can also bring about. A mask's
    /// torsions meet that condition.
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
        let forest = with_planes(forest, &taken);
        let shifts = shifts(forest.trees(), numbers, &taken);
        let (base, free) = (base.to_vec(), free.to_vec());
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

/// The forest that an ensemble's inverse pass measures on.
///
/// The pass usually puts a root's or jump's grandchild in its xy plane, so the torsion of the child
/// between them always comes out the same. If that torsion is free, it could then not be measured.
/// In the forest that is returned, a second child of the root or jump fixes the plane instead.
fn with_planes(forest: &Forest, is_free: &[bool]) -> Forest {
    let trees = forest.trees();
    let fixes_plane = |&node: &Node| {
        let parent = trees.parents[node];
        trees.bonded[node] && !trees.bonded[parent] && !is_free[4 * node.index() + 3] && {
            let on_axis = trees.references[parent];
            on_axis != node && is_free[4 * on_axis.index() + 2]
        }
    };
    let in_plane: Vec<_> = trees.nodes().filter(fixes_plane).collect();
    if in_plane.is_empty() {
        forest.clone()
    } else {
        Forest::from_trees(Trees { in_plane, ..trees.clone() })
    }
}

/// What to add to the rows that the inverse pass measures, so that they agree with `base`.
///
/// The pass gives each reference child an offset of zero, and each leaf a torsion of zero. `base`
/// may have other values there, for instance because its torsion is measured to another child. The
/// node's frame is then turned about its x axis, which changes its own torsion and its children's
/// offsets. These rows hold those changes.
///
/// For a root or jump, the last two numbers are the turns about x to make after and before its
/// measured rotation. The list is empty if no frame is turned.
fn shifts<T: Real>(trees: &Trees, base: &[T], is_free: &[bool]) -> Vec<[T; 4]> {
    let fixed = |node: Node, column: usize| {
        let index = 4 * node.index() + column;
        if is_free[index] { 0.0 } else { base[index].to_f64() }
    };
    let turn = |node: Node| match trees.references[node].some() {
        _ if !trees.bonded[node] => 0.0,
        Some(child) => fixed(child, 3),
        None => -fixed(node, 2),
    };
    let mut turns: By<Node, f64> = trees.nodes().map(turn).collect();
    trees.in_plane.iter().for_each(|&node| turns[trees.parents[node]] = fixed(node, 3));
    if turns.iter().all(|&turn| turn == 0.0) {
        return Vec::new();
    }
    let row = |node: Node| match trees.parents[node].some() {
        None => [0.0, 0.0, -turns[node], 0.0],
        // This child lies on its parent's x axis, so the parent's turn changes its torsion, and in
        // the opposite sense.
        Some(parent) if !trees.bonded[parent] && trees.references[parent] == node => {
            [0.0, 0.0, -turns[node] - turns[parent], 0.0]
        }
        Some(parent) => [0.0, 0.0, -turns[node], turns[parent]],
    };
    let rows = trees.nodes().map(|node| row(node).map(T::from_f64));
    rows.chain(std::iter::repeat(Default::default())).take(base.len() / 4).collect()
}
