//! Positions to internal coordinates.

use fearless_simd::dispatch;
use fearless_simd::prelude::*;

use super::lanes::{Block, Lanes, Mask, cross, dot, splat, vectors};
use super::measure::{measure_bond, measure_jump};
use super::transpose::{gather, store_columns};
use super::trigonometry::{atan2, dihedral};
use super::{BLOCK, Part, RowsOut, map_indices};
use crate::kinematics::Real;
use crate::kinematics::angles::wrap;
use crate::kinematics::index::{Node, Numbered};
use crate::kinematics::topology::stencil::{NearStencil, REACH, Stencil};

/// Nodes that one thread takes at a time.
pub(super) const CHUNK: usize = 2048;

/// The coordinates of all points that a block's near stencils can reach. The size is fixed, so that
/// indexing it needs no bounds checks.
pub(super) type Window<T> = [T; 3 * (BLOCK + 2 * REACH)];

impl Part {
    /// `shifts` are an ensemble's, or none.
    pub(super) fn find_internal<T: Real>(
        &self,
        positions: &[[T; 3]],
        shifts: &[[T; 4]],
        [internal, rotations]: RowsOut<T>,
    ) {
        let (stencils, count) = (&self.stencils, self.node_count);
        map_indices(count.div_ceil(CHUNK), |chunk| {
            let (start, end) = (chunk * CHUNK, count.min((chunk + 1) * CHUNK));
            // SAFETY: each node belongs to one chunk.
            let rows = unsafe { internal.slice(start..end) };
            dispatch!(self.level, simd => measure_near(simd, self, positions, start, rows));
            let [[far_start, jump_start], [far_end, jump_end]] =
                [start, end].map(|node| stencils.listed_before(Node::new(node)));
            for &stencil in &stencils.far[far_start..far_end] {
                rows[stencil.node.index() - start] = measure_bond(positions, stencil);
            }
            for (row, shift) in rows.iter_mut().zip(shifts.iter().skip(start)) {
                for column in 2..4 {
                    row[column] = wrap(row[column] + shift[column]);
                }
            }
            for (entry, &jump) in (jump_start..).zip(&stencils.jumps[jump_start..jump_end]) {
                let [translation, rotation] =
                    measure_jump(positions, jump, &stencils.jump_parents, shifts);
                rows[jump.node.index() - start] = translation;
                // SAFETY: each jump belongs to one chunk.
                unsafe { rotations.write(entry, rotation) };
            }
        });
    }
}

/// Three bit masks, with a bit for each node of a block. They mark the nodes whose stencil has the
/// node itself as its grandparent, its sibling and its child: those on their parent's axis, the
/// reference children, and the leaves.
pub(super) fn coincidences(block: &[NearStencil]) -> [u64; 3] {
    [1, 2, 3].map(|point| {
        block.iter().rev().fold(0, |bits, steps| bits << 1 | u64::from(steps[point] == 0))
    })
}

/// Fills the rows of the nodes from `start` on, from their near stencils. A jump, or a node with a
/// far stencil, gets a meaningless row, which the caller writes over.
#[inline(always)]
fn measure_near<S: Simd, T: Real>(
    simd: S,
    plan: &Part,
    positions: &[[T; 3]],
    start: usize,
    output: &mut [[T; 4]],
) {
    let mut padded = [T::default(); _];
    let mut last_rows = Block::<[T; 4]>::default();
    for (first, output) in (start..).step_by(BLOCK).zip(output.chunks_mut(BLOCK)) {
        let count = output.len();
        let rows = output.first_chunk_mut().unwrap_or(&mut *last_rows);
        let near = &plan.stencils.near[first..][..BLOCK];
        let window = window(positions, first, &mut padded);
        let flags = plan.coincidences[first / BLOCK];
        let mut irregular = 0_u64;
        for i in vectors::<S, T>(count) {
            let lanes = Lanes::<S, T>::LEN;
            let (near, window) = (&near[i..][..lanes], &window[3 * i..][..3 * (lanes + 2 * REACH)]);
            let point = |lane: usize, step: i8| near_point(window, lane, step);
            let node = gather(simd, |lane| point(lane, 0));
            let parent = gather(simd, |lane| point(lane, near[lane][0]));
            let bonds = [
                difference(parent, gather(simd, |lane| point(lane, near[lane][1]))),
                difference(node, parent),
                difference(gather(simd, |lane| point(lane, near[lane][2])), parent),
                difference(gather(simd, |lane| point(lane, near[lane][3])), node),
            ];
            let (row, regular) = measure_regular::<S, T>(bonds, masks::<S, T>(simd, flags, i));
            store_columns(row, &mut rows[i..]);
            irregular |= (!regular).to_bitmask() << i;
        }
        while irregular != 0 {
            let i = irregular.trailing_zeros() as usize;
            irregular &= irregular - 1;
            if let Some(stencil) =
                near.get(i).and_then(|&own| Stencil::near(Node::new(first + i), own))
            {
                rows[i] = measure_bond(positions, stencil);
            }
        }
        if count < BLOCK {
            output.copy_from_slice(&last_rows[..count]);
        }
    }
}

/// The position of the node that comes `step` after the node of `lane`. The window starts `REACH`
/// nodes before that of lane 0. The result has the next point's x as a fourth number, so that it
/// can be loaded as one vector.
#[inline(always)]
pub(super) fn near_point<T>(window: &[T], lane: usize, step: i8) -> &[T; 4] {
    let start = 3 * (lane as isize + REACH as isize + isize::from(step));
    window[start as usize..][..4].try_into().expect("the length is 4")
}

/// The window of the block that starts at `first`. Near either end of `positions` the window would
/// stick out, so the points are copied into `padded`. No stencil refers to the padding.
#[inline(always)]
pub(super) fn window<'a, T: Real>(
    positions: &'a [[T; 3]],
    first: usize,
    padded: &'a mut Window<T>,
) -> &'a Window<T> {
    let numbers = positions[first.saturating_sub(REACH)..].as_flattened();
    if let Some(window) = numbers.first_chunk().filter(|_| first >= REACH) {
        return window;
    }
    let inside = &mut padded[3 * REACH.saturating_sub(first)..];
    let count = inside.len().min(numbers.len());
    inside[..count].copy_from_slice(&numbers[..count]);
    padded
}

/// The lanes whose bit is set in each of `flags`, counting from bit `first`.
#[inline(always)]
pub(super) fn masks<S: Simd, T: Real>(simd: S, flags: [u64; 3], first: usize) -> [Mask<S, T>; 3] {
    [
        Mask::<S, T>::from_bitmask(simd, flags[0] >> first),
        Mask::<S, T>::from_bitmask(simd, flags[1] >> first),
        Mask::<S, T>::from_bitmask(simd, flags[2] >> first),
    ]
}

/// Rows by the textbook formulas, and which can be trusted: every plane is well defined and no
/// product can overflow or vanish. The twin of `measure_regular` in `inverse.cuh`.
#[inline(always)]
fn measure_regular<S: Simd, T: Real>(
    [axis, own, sibling, child]: [[Lanes<S, T>; 3]; 4],
    [on_axis, is_reference, is_leaf]: [Mask<S, T>; 3],
) -> ([Lanes<S, T>; 4], Mask<S, T>) {
    let simd = axis[0].token();
    let (own_plane, sibling_plane, child_plane) =
        (cross(axis, own), cross(axis, sibling), cross(own, child));
    let (axis_square, own_square, plane_square) =
        (dot(axis, axis), dot(own, own), dot(own_plane, own_plane));
    let own_defined = well_defined::<S, T>(own_plane, axis_square * own_square);
    let sibling_defined = well_defined::<S, T>(sibling_plane, axis_square * dot(sibling, sibling));
    let child_defined = well_defined::<S, T>(child_plane, own_square * dot(child, child));
    let regular = (on_axis | own_defined) & sibling_defined & (is_leaf | child_defined);

    let length = own_square.sqrt();
    let angle = atan2::<S, T>(plane_square.sqrt(), -dot(axis, own));
    let torsion = dihedral::<S, T>(axis, length, [own_plane, child_plane]);
    let offset = dihedral::<S, T>(own, axis_square.sqrt(), [own_plane, sibling_plane]);
    let zero = splat::<S, T>(simd, 0.0);
    let torsion = on_axis.select(splat::<S, T>(simd, std::f64::consts::PI), torsion);
    let offset = (on_axis | is_reference).select(zero, offset);
    ([length, angle, is_leaf.select(zero, torsion), offset], regular)
}

/// Whether two vectors are over 6° from collinear, given a × b and |a|² |b|².
#[inline(always)]
fn well_defined<S: Simd, T: Real>(plane: [Lanes<S, T>; 3], squares: Lanes<S, T>) -> Mask<S, T> {
    let simd = squares.token();
    let least = squares.mul_add(splat::<S, T>(simd, 0.01), splat::<S, T>(simd, 1e-12));
    dot(plane, plane).simd_gt(least) & squares.simd_lt(splat::<S, T>(simd, 1e12))
}

#[inline(always)]
fn difference<S: Simd, V: SimdFloat<S>>(to: [V; 4], from: [V; 4]) -> [V; 3] {
    [to[0] - from[0], to[1] - from[1], to[2] - from[2]]
}
