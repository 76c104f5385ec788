//! The inverse pass's tangent and gradient. The twin of `inverse_tangent.cuh` and `inverse_gradient.cuh`.
//!
//! To first order, the nodes that have near stencils are taken a vector at a time. All others, and
//! all nodes to second order, are taken one by one.

use std::ops::Range;

use bytemuck::cast_slice;
use fearless_simd::dispatch;
use fearless_simd::prelude::*;

use super::call::{Call, NODES, ROTATIONS};
use super::inverse::{CHUNK, masks, near_point, window};
use super::lanes::{Block, Lanes, splat, vectors};
use super::linearised::{LinearBond, LinearJump, Points};
use super::number::{Scalar, Vector, Wide};
use super::scratch::Scratch;
use super::transpose::{gather, load_columns, store_columns};
use super::{BLOCK, Part, map_indices};
use crate::kinematics::Real;
use crate::kinematics::index::{Node, Numbered};
use crate::kinematics::topology::stencil::{NearStencil, REACH, Stencil};

/// How many nodes a thread sums the gradient for. Rows just outside that range also have terms for
/// its nodes, so the thread works those rows out too.
const SUMMED: usize = 2 * CHUNK;

impl Part {
    pub(super) fn inverse_tangent<T: Real, N: Scalar>(&self, call: &Call<T>) {
        let (position, velocity) =
            (|node| call.position::<N>(node), |node| call.second_vector(node));
        map_indices(self.node_count.div_ceil(CHUNK), |chunk| {
            let nodes = chunk * CHUNK..self.node_count.min((chunk + 1) * CHUNK);
            if call.direction[NODES].is_empty() {
                self.near_tangent(call, nodes.clone());
            }
            for stencil in self.one_by_one(call, nodes.clone()) {
                let bond = LinearBond::new::<T>(stencil.points().map(position));
                let rates = row_rates(stencil, bond.rates(stencil.points().map(velocity)));
                // SAFETY: each node belongs to one chunk.
                unsafe { call.write(NODES, stencil.node.index(), rates) };
            }
            let [first, end] = [nodes.start, nodes.end].map(Node::new);
            for entry in self.stencils.listed_before(first)[1]..self.stencils.listed_before(end)[1]
            {
                let stencils = self.stencils.of_jump(entry);
                let rates = LinearJump::new::<T>(stencils, call.shifts, position).rates(velocity);
                // SAFETY: each jump belongs to one chunk.
                unsafe {
                    call.write(NODES, stencils[0].node.index(), rates[0].row());
                    call.write(ROTATIONS, entry, rates[1].row());
                }
            }
        });
    }

    pub(super) fn inverse_gradient<T: Real, N: Scalar>(&self, call: &Call<T>) {
        if call.direction[NODES].is_empty() {
            self.near_gradient(call);
        }
        // SAFETY: the threads are done, and this one alone has the forest's output.
        let output = unsafe { call.items::<[T; 3]>()[NODES].slice(0..self.node_count) };
        if !call.direction[NODES].is_empty() {
            output.fill(Default::default());
        }
        let position = |node| call.position::<N>(node);
        let mut add = |node: Node, Vector(x, y, z): Vector<N>| {
            for (sum, term) in output[node.index()].iter_mut().zip([x, y, z]) {
                *sum = T::from_f64(sum.to_f64() + term.result());
            }
        };
        for stencil in self.one_by_one(call, 0..self.node_count) {
            let by = bond_weights(stencil, call.second(NODES, stencil.node.index()));
            let terms = LinearBond::new::<T>(stencil.points().map(position)).gradient(by);
            stencil.points().into_iter().zip(terms).for_each(|(node, term)| add(node, term));
        }
        for entry in 0..self.stencils.jumps.len() {
            let stencils = self.stencils.of_jump(entry);
            let by = [call.second(NODES, stencils[0].node.index()), call.second(ROTATIONS, entry)];
            LinearJump::new::<T>(stencils, call.shifts, position)
                .gradient(by.map(Vector::of_row), &mut add);
        }
    }

    /// The stencils of the bonded `nodes` that the vector code does not handle in this call.
    fn one_by_one<T>(&self, call: &Call<T>, nodes: Range<usize>) -> impl Iterator<Item = Stencil> {
        let [first, end] =
            [nodes.start, nodes.end].map(|it| self.stencils.listed_before(Node::new(it)));
        let near = if call.direction[NODES].is_empty() { 0..0 } else { nodes };
        let near = near.filter_map(|node| Stencil::near(Node::new(node), self.stencils.near[node]));
        near.chain(self.stencils.far[first[0]..end[0]].iter().copied())
    }

    fn near_tangent<T: Real>(&self, call: &Call<T>, nodes: Range<usize>) {
        // SAFETY: each node belongs to one chunk.
        let output = unsafe { call.items()[NODES].slice(nodes.clone()) };
        dispatch!(self.level, simd => find_rates(simd, self, call, nodes.start, output));
    }

    /// Each thread adds up its own nodes' terms in the order of the nodes that they come from.
    fn near_gradient<T: Real>(&self, call: &Call<T>) {
        map_indices(self.node_count.div_ceil(SUMMED), |chunk| {
            let nodes = chunk * SUMMED..self.node_count.min((chunk + 1) * SUMMED);
            let sources = nodes.start.saturating_sub(REACH)..self.node_count.min(nodes.end + REACH);
            // SAFETY: each node belongs to one chunk.
            let output = unsafe { call.items::<[T; 3]>()[NODES].slice(nodes.clone()) };
            Scratch::with(|scratch| {
                let sums = scratch.records.values::<[T; 4]>(sources.len() + BLOCK + 2 * REACH);
                sums.fill(Default::default());
                dispatch!(self.level, simd => add_terms(simd, self, call, sources.clone(), sums));
                let own = &sums[REACH + nodes.start - sources.start..];
                output.iter_mut().zip(own).for_each(|(target, &[x, y, z, _])| *target = [x, y, z]);
            });
        });
    }
}

/// A row's rates from those of a [`LinearBond`], with zero where the tree fixes a number.
fn row_rates<N: Scalar>(stencil: Stencil, [length, angle, torsion, offset]: [N; 4]) -> [N; 4] {
    let kept = |number, is_kept| if is_kept { number } else { N::default() };
    let torsion = kept(torsion - kept(offset, stencil.is_on_axis()), stencil.has_torsion());
    [length, angle, torsion, kept(offset, !stencil.is_on_axis() && stencil.sibling != stencil.node)]
}

/// The transpose of [`row_rates`]: the weights of a [`LinearBond`]'s numbers, from those of the
/// row.
fn bond_weights<N: Scalar>(stencil: Stencil, [length, angle, torsion, offset]: [N; 4]) -> [N; 4] {
    let kept = |number, is_kept| if is_kept { number } else { N::default() };
    let torsion = kept(torsion, stencil.has_torsion());
    let offset =
        if stencil.is_on_axis() { -torsion } else { kept(offset, stencil.sibling != stencil.node) };
    [length, angle, torsion, offset]
}

/// [`row_rates`] or [`bond_weights`] for a vector of nodes, from `first` on in a block with these
/// coincidences. For near stencils the two are the same, since both only clear numbers.
#[inline(always)]
fn masked_lanes<S: Simd, T: Real>(
    [length, angle, torsion, offset]: [Lanes<S, T>; 4],
    coincidences: [u64; 3],
    first: usize,
) -> [Lanes<S, T>; 4] {
    let simd = length.token();
    let [on_axis, is_reference, is_leaf] = masks::<S, T>(simd, coincidences, first);
    let zero = splat::<S, T>(simd, 0.0);
    let offset = (on_axis | is_reference).select(zero, offset);
    [length, angle, (on_axis | is_leaf).select(zero, torsion), offset]
}

/// The five points of each stencil, read from `window`, for the vector of nodes from `first` on in
/// its block.
#[inline(always)]
fn points<S: Simd, T: Real>(
    simd: S,
    window: &[T],
    near: &[NearStencil],
    first: usize,
) -> Points<Wide<S, T>> {
    let lanes = Lanes::<S, T>::LEN;
    let (near, window) = (&near[first..][..lanes], &window[3 * first..][..3 * (lanes + 2 * REACH)]);
    [
        wide(gather(simd, |lane| near_point(window, lane, 0))),
        wide(gather(simd, |lane| near_point(window, lane, near[lane][0]))),
        wide(gather(simd, |lane| near_point(window, lane, near[lane][1]))),
        wide(gather(simd, |lane| near_point(window, lane, near[lane][2]))),
        wide(gather(simd, |lane| near_point(window, lane, near[lane][3]))),
    ]
}

#[inline(always)]
fn wide<S: Simd, T: Real>([x, y, z, _]: [Lanes<S, T>; 4]) -> Vector<Wide<S, T>> {
    Vector(Wide(x), Wide(y), Wide(z))
}

#[inline(always)]
fn find_rates<S: Simd, T: Real>(
    simd: S,
    part: &Part,
    call: &Call<T>,
    start: usize,
    output: &mut [[T; 4]],
) {
    let (mut padded, mut padded_velocities) = ([T::default(); _], [T::default(); _]);
    let mut rows = Block::<[T; 4]>::default();
    for (first, output) in (start..).step_by(BLOCK).zip(output.chunks_mut(BLOCK)) {
        let near = &part.stencils.near[first..][..BLOCK];
        let positions = window(cast_slice(call.input[NODES]), first, &mut padded);
        let velocities = window(cast_slice(call.second[NODES]), first, &mut padded_velocities);
        for i in vectors::<S, T>(output.len()) {
            let bond = LinearBond::new::<T>(points(simd, positions, near, i));
            let [a, b, c, d] = bond.rates(points(simd, velocities, near, i));
            let flags = part.coincidences[first / BLOCK];
            store_columns(masked_lanes::<S, T>([a.0, b.0, c.0, d.0], flags, i), &mut rows[i..]);
        }
        output.copy_from_slice(&rows[..output.len()]);
    }
}

/// `sums` starts `REACH` before the first of `sources`.
#[inline(always)]
fn add_terms<S: Simd, T: Real>(
    simd: S,
    part: &Part,
    call: &Call<T>,
    sources: Range<usize>,
    sums: &mut [[T; 4]],
) {
    let (mut padded, given) = ([T::default(); _], Call::rows(call.second).nodes);
    let (mut last_rows, mut terms) = (Block::<[T; 4]>::default(), [Block::<[T; 4]>::default(); 5]);
    for first in sources.clone().step_by(BLOCK) {
        let (near, count) = (&part.stencils.near[first..][..BLOCK], BLOCK.min(sources.end - first));
        let positions = window(cast_slice(call.input[NODES]), first, &mut padded);
        if count < BLOCK {
            last_rows[..count].copy_from_slice(&given[first..][..count]);
        }
        let rows = given[first..].first_chunk().unwrap_or(&*last_rows);
        for i in vectors::<S, T>(count) {
            let flags = part.coincidences[first / BLOCK];
            let [a, b, c, d] = masked_lanes::<S, T>(load_columns(simd, &rows[i..]), flags, i);
            let bond = LinearBond::new::<T>(points(simd, positions, near, i));
            let found = bond.gradient([Wide(a), Wide(b), Wide(c), Wide(d)]);
            for (Vector(x, y, z), terms) in found.into_iter().zip(&mut terms) {
                store_columns([x.0, y.0, z.0, splat::<S, T>(simd, 0.0)], &mut terms[i..]);
            }
        }
        // The loop over the stencil's points is the outer one. Consecutive additions then seldom go
        // to the same sum, and so need not wait for one another.
        let sums: &mut [_; BLOCK + 2 * REACH] =
            sums[first - sources.start..].first_chunk_mut().expect("there is room for a block");
        for (point, terms) in terms.iter().enumerate() {
            for (i, (steps, term)) in near.iter().zip(&terms[..count]).enumerate() {
                let step = if point == 0 { 0 } else { steps[point - 1] };
                let sum = &mut sums[(i as isize + REACH as isize + isize::from(step)) as usize];
                *sum = [sum[0] + term[0], sum[1] + term[1], sum[2] + term[2], sum[3] + term[3]];
            }
        }
    }
}
