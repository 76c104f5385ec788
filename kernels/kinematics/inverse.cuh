// The inverse pass: positions to internal coordinates, a thread a node. The twin of `cpu/inverse.rs`.
#pragma once
#include <kinscan/kinematics/measure.cuh>
#include <kinscan/kinematics/staging.cuh>

namespace kinscan::kinematics {

// A near stencil reaches this far either way. The twin of `REACH` in `stencil.rs`.
constexpr u32 HALO = 128;

// Whether two vectors are over 6° from collinear, given |a × b|² and |a|² |b|².
__device__ __forceinline__ bool well_defined(Real cross_square, Real squares) {
  return cross_square > Real(0.01) * squares + Real(1e-12) & squares < Real(1e12);
}

// A node's row by the textbook formulas. Returns whether they can be trusted: every plane is well defined and no
// product can overflow or vanish.
__device__ __forceinline__ bool measure_regular(const Vector* node, NearStencil steps, Row& row) {
  const Vector parent = node[steps.parent()];
  const Vector axis = parent - node[steps.grandparent()], own = *node - parent;
  const Vector sibling = node[steps.sibling()] - parent, child = node[steps.child()] - *node;
  const bool on_axis = steps.grandparent() == 0, is_reference = steps.sibling() == 0, is_leaf = steps.child() == 0;
  const Vector own_plane = cross(axis, own), sibling_plane = cross(axis, sibling), child_plane = cross(own, child);
  const Real axis_square = dot(axis, axis), own_square = dot(own, own), plane_square = dot(own_plane, own_plane);

  const Real length = sqrt(own_square);
  const Real angle = arctangent(rough_root(plane_square), -dot(axis, own));
  const Real torsion = arctangent(dihedral(axis, own, child, length));
  const Real offset = arctangent(rough_root(axis_square) * dot(sibling_plane, own), dot(sibling_plane, own_plane));
  row = {length, on_axis ? 0 : angle, is_leaf ? 0 : on_axis ? Real(PI) : torsion, on_axis | is_reference ? 0 : offset};
  return axis_square > Real(1e-30) & (on_axis | well_defined(plane_square, axis_square * own_square)) &
         well_defined(dot(sibling_plane, sibling_plane), axis_square * dot(sibling, sibling)) &
         (is_leaf | well_defined(dot(child_plane, child_plane), own_square * dot(child, child)));
}

// Likewise a root's rotation row. A batch of peptides has many roots, and most cards are slow in f64.
__device__ __forceinline__ bool measure_regular_root(const Vector* positions, JumpStencil root, Row& row) {
  const Vector own = positions[root.node], axis = own - positions[root.grandparent], sibling = positions[root.sibling] - own;
  const Vector plane = cross(axis, sibling);
  const Real axis_square = dot(axis, axis), plane_square = dot(plane, plane);
  row = {};
  if (root.grandparent == root.node) return true;
  row = turn_row(rotation_of(axis * rsqrt(axis_square), plane * rsqrt(plane_square)));
  return well_defined(plane_square, axis_square * dot(sibling, sibling));
}

__device__ __forceinline__ void write_bond(const Rows& rows, u32 node, const Row& row) {
  const Row shift = rows.shift(node);
  rows.write(node, ENSEMBLE ? Row{row.x, row.y, wrapped(row.z + shift.z), wrapped(row.w + shift.w)} : row);
}

// The nodes that `irregular` has a bit for, of this thread's rounds, and its share of the block's lists. As a function of
// its own, it keeps no register from the main loop.
__device__ __noinline__ void measure_rest(StencilBlocks blocks, Buffers buffers, u32 irregular) {
  const BlockWork work(blocks, buffers);
  const StencilBlock& block = work.block;
  const Vector* positions = reinterpret_cast<const Vector*>(buffers.input) + block.origin;
  const Rows rows = work.rows();
  for (; irregular != 0; irregular &= irregular - 1) {
    const u32 slot = (__ffs(irregular) - 1) * INVERSE_THREADS + threadIdx.x, node = block.first + slot;
    write_bond(rows, node, measure_bond(positions, block.near(slot).of(node)));
  }
  for (u32 entry = threadIdx.x; entry < block.far_count; entry += INVERSE_THREADS) {
    const Stencil stencil = block.far()[entry];
    if (work.holds(stencil.node)) write_bond(rows, stencil.node, measure_bond(positions, stencil));
  }
  for (u32 entry = threadIdx.x; entry < block.jump_count; entry += INVERSE_THREADS) {
    const JumpStencil jump = block.jumps()[entry];
    if (!work.holds(jump.node)) continue;
    const Row shift = rows.shift(jump.node);
    if (Row turn; jump.parent_entry == NONE && shift.z == 0 && measure_regular_root(positions, jump, turn)) {
      rows.write(work.rotation_row(entry), turn);
    } else {
      const JumpRows found = measure_jump(positions, jump, block.jump_parents(), shift);
      rows.write(jump.node, found.translation), rows.write(work.rotation_row(entry), found.rotation);
    }
  }
}

extern "C" __global__ void __launch_bounds__(INVERSE_THREADS, INVERSE_BLOCKS)
    inverse(const StencilBlocks blocks, const Buffers buffers) {
  constexpr u32 ROUNDS = INVERSE_NODES / INVERSE_THREADS, STAGED = 3 * (INVERSE_NODES + 2 * HALO);
  __shared__ __align__(16) Real staged[STAGED + PIECE];
  const BlockWork work(blocks, buffers);
  const StencilBlock& block = work.block;
  // These count from the part's first node, as its stencils do.
  const Vector* positions = reinterpret_cast<const Vector*>(buffers.input) + block.origin;
  const u32 first = block.first, count = work.count;
  const u32 listed = detail::greater(block.far_count, block.jump_count);
  if (ENSEMBLE && count == 0) return;

  u32 numbers[ROUNDS];
#pragma unroll
  for (u32 round = 0; round < ROUNDS; ++round) {
    numbers[round] = block.pattern_numbers()[detail::lesser(round * INVERSE_THREADS + threadIdx.x, count - 1)];
  }
  const u32 start = first - detail::lesser(first, HALO), end = first + work.held_of(block.count + block.following);
  const Real* source = &positions[start].x;
  const u32 misaligned = misalignment(source);
  Real* coordinates = held(staged + misaligned);
  load_values<INVERSE_THREADS>(source, coordinates, 3 * (end - start), misaligned);
  // Their numbers have had time to arrive.
  NearStencil near[ROUNDS];
#pragma unroll
  for (u32 round = 0; round < ROUNDS; ++round) near[round] = block.patterns()[numbers[round]];
  // The last warp has the least to copy.
  if (threadIdx.x == INVERSE_THREADS - 1) {
    work.prefetch_later([](const StencilBlock& ahead) {
      prefetch(ahead.pattern_numbers().pointer(), ahead.far().address - ahead.data);
    });
  }
  detail::finish_copies();
  __syncthreads();

  const Vector* own = reinterpret_cast<const Vector*>(coordinates) + (first - start) + threadIdx.x;
  u32 irregular = 0;
#pragma unroll
  for (u32 round = 0; round < ROUNDS; ++round) {
    const u32 slot = round * INVERSE_THREADS + threadIdx.x;
    if (slot >= count) break;
    // A root's row is its position. Other listed nodes get that too at first: a gap in a warp's store would make L2
    // fetch the sector, which costs a batch of peptides a third more time.
    Row row = Row::of(own[round * INVERSE_THREADS]);
    if (near[round].bytes != 0) irregular |= !measure_regular(own + round * INVERSE_THREADS, near[round], row) << round;
    if (ENSEMBLE && near[round].bytes != 0) write_bond(work.rows(), first + slot, row);
    else work.rows().write(first + slot, row);
  }
  if (listed > 0) __syncthreads();
  if (irregular != 0 || threadIdx.x < listed) measure_rest(blocks, buffers, irregular);
}

}  // namespace kinscan::kinematics
