//! One forest's share of a pass's buffers, and how the scalar passes read and write it.

use bytemuck::{Pod, cast_slice};

use super::Rows;
use super::number::{Scalar, Vector};
use super::scatter::Scatter;
use crate::kinematics::Real;
use crate::kinematics::index::{Node, Numbered};

/// A buffer's numbers for the nodes, and then for the rotation rows if it has rows.
pub(super) type Pieces<P> = [P; 2];
pub(super) const NODES: usize = 0;
pub(super) const ROTATIONS: usize = 1;

/// `Pass` says what each buffer holds.
pub(super) struct Call<'a, T> {
    pub input: Pieces<&'a [T]>,
    pub second: Pieces<&'a [T]>,
    pub direction: Pieces<&'a [T]>,
    pub output: Pieces<Scatter<'a, T>>,
    /// An ensemble's `shifts`, if it has any.
    pub shifts: &'a [[T; 4]],
}

impl<'a, T: Real> Call<'a, T> {
    pub fn rows(pieces: Pieces<&'a [T]>) -> Rows<'a, T> {
        Rows { nodes: cast_slice(pieces[NODES]), rotations: cast_slice(pieces[ROTATIONS]) }
    }

    /// The output, as items of several numbers.
    pub fn items<V: Pod>(&self) -> Pieces<Scatter<'a, V>> {
        self.output.map(Scatter::cast)
    }

    /// The input's item number `index`, of `WIDTH` numbers.
    #[inline(always)]
    pub fn input<N: Scalar, const WIDTH: usize>(&self, piece: usize, index: usize) -> [N; WIDTH] {
        let values = &self.input[piece][WIDTH * index..][..WIDTH];
        std::array::from_fn(|at| {
            N::moving(values[at].to_f64(), || self.direction[piece][WIDTH * index + at].to_f64())
        })
    }

    /// Likewise of the second input, which does not move with the direction.
    #[inline(always)]
    pub fn second<N: Scalar, const WIDTH: usize>(&self, piece: usize, index: usize) -> [N; WIDTH] {
        let values = &self.second[piece][WIDTH * index..][..WIDTH];
        std::array::from_fn(|at| N::new(values[at].to_f64()))
    }

    #[inline(always)]
    pub fn position<N: Scalar>(&self, node: Node) -> Vector<N> {
        self.input(NODES, node.index()).into()
    }

    /// A node's velocity or force.
    #[inline(always)]
    pub fn second_vector<N: Scalar>(&self, node: Node) -> Vector<N> {
        self.second(NODES, node.index()).into()
    }

    /// # Safety
    ///
    /// No other thread may use the same item of the output during the call.
    #[inline(always)]
    pub unsafe fn write<N: Scalar, const WIDTH: usize>(
        &self,
        piece: usize,
        index: usize,
        item: [N; WIDTH],
    ) {
        // SAFETY: the item is this thread's, and the slice ends here.
        let target = unsafe { self.output[piece].slice(WIDTH * index..WIDTH * (index + 1)) };
        target.copy_from_slice(&item.map(|number| T::from_f64(number.result())));
    }
}
