// The inverse pass: positions to internal coordinates, a thread a node. The twin of `cpu/inverse.rs`.
#pragma once
#include <kinscan/kinematics/measure.cuh>
#include <kinscan/kinematics/ptx.cuh>
#include <kinscan/kinematics/staging.cuh>

namespace kinscan::kinematics {

// As in `src/kinematics/stencil.rs`. All zero for a node that is listed elsewhere.
struct alignas(4) NearStencil {
  signed char parent, grandparent, sibling, child;
};

// How many entries of each list belong to earlier blocks.
struct alignas(8) Listed {
  u32 far, jumps;
};

struct Stencils {
  const NearStencil* near;
  const Stencil* far;
  const JumpStencil* jumps;
  const Stencil* jump_parents;
  const Listed* listed;
  u32 node_count;
  // A block fetches into L2 the inputs of the block this much later.
  u32 lookahead;
};

// A near stencil reaches this far either way.
constexpr u32 HALO = 128;

// Whether two vectors are over 6° from collinear, given |a × b|² and |a|² |b|².
__device__ __forceinline__ bool well_defined(Real cross_square, Real squares) {
  return cross_square > Real(0.01) * squares + Real(1e-12) & squares < Real(1e12);
}

// A node's row by the textbook formulas. Returns whether they can be trusted: every plane is well defined and no
// product can overflow or vanish.
__device__ __forceinline__ bool measure_regular(const Vector* node, NearStencil steps, Row& row) {
  const Vector parent = node[steps.parent];
  const Vector axis = parent - node[steps.grandparent], own = *node - parent;
  const Vector sibling = node[steps.sibling] - parent, child = node[steps.child] - *node;
  const bool on_axis = steps.grandparent == 0, is_reference = steps.sibling == 0, is_leaf = steps.child == 0;
  const Vector own_plane = cross(axis, own), sibling_plane = cross(axis, sibling), child_plane = cross(own, child);
  const Real axis_square = dot(axis, axis), own_square = dot(own, own), plane_square = dot(own_plane, own_plane);

  const Real length = sqrt(own_square);
  const Real angle = arctangent(rough_root(plane_square), -dot(axis, own));
  const Real torsion = arctangent(length * dot(axis, child_plane), dot(own_plane, child_plane));
  const Real offset = arctangent(rough_root(axis_square) * dot(sibling_plane, own), dot(sibling_plane, own_plane));
  row = {length, on_axis ? 0 : angle, is_leaf ? 0 : on_axis ? Real(PI) : torsion, on_axis | is_reference ? 0 : offset};
  return (on_axis | well_defined(plane_square, axis_square * own_square)) &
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

extern "C" __global__ void __launch_bounds__(INVERSE_THREADS, INVERSE_BLOCKS)
    inverse(const Stencils stencils, const Vector* positions, Row* rows) {
  constexpr u32 ROUNDS = INVERSE_NODES / INVERSE_THREADS, STAGED = 3 * (INVERSE_NODES + 2 * HALO);
  __shared__ __align__(16) Real staged[STAGED + PIECE];
  const u32 first = blockIdx.x * INVERSE_NODES, node_count = stencils.node_count;
  const Listed listed = stencils.listed[blockIdx.x], listed_end = stencils.listed[blockIdx.x + 1];
  NearStencil near[ROUNDS];
#pragma unroll
  for (u32 round = 0; round < ROUNDS; ++round) {
    const u32 node = first + round * INVERSE_THREADS + threadIdx.x;
    near[round] = node < node_count ? stencils.near[node] : NearStencil{};
  }
  const u32 start = first - detail::lesser(first, HALO), end = detail::lesser(first + INVERSE_NODES + HALO, node_count);
  const Real* source = &positions[start].x;
  const u32 misaligned = misalignment(source);
  copy_values<INVERSE_THREADS, STAGED>(source, staged + misaligned, 3 * (end - start), misaligned);
  if (threadIdx.x == 0) prefetch(stencils.jumps + listed.jumps, (listed_end.jumps - listed.jumps) * sizeof(JumpStencil));
  if (const u32 later = first + stencils.lookahead * INVERSE_NODES; threadIdx.x == INVERSE_THREADS - 1 && later < node_count) {
    const u32 count = detail::lesser(INVERSE_NODES, node_count - later);
    prefetch(positions + later, count * sizeof(Vector));
    prefetch(stencils.near + later, count * sizeof(NearStencil));
  }
  __syncthreads();

  const Vector* own = reinterpret_cast<const Vector*>(staged + misaligned) + (first - start) + threadIdx.x;
  u32 irregular = 0;
#pragma unroll
  for (u32 round = 0; round < ROUNDS; ++round) {
    const u32 node = first + round * INVERSE_THREADS + threadIdx.x;
    if (node >= node_count) break;
    // A root's row is its position. Other listed nodes get that too at first: a gap in a warp's store would make L2
    // fetch the sector, which costs a batch of peptides a third more time.
    Row row = Row::of(own[round * INVERSE_THREADS]);
    if (near[round].parent != 0) irregular |= !measure_regular(own + round * INVERSE_THREADS, near[round], row) << round;
    rows[node] = row;
  }
  if (listed.far < listed_end.far || listed.jumps < listed_end.jumps) __syncthreads();

  for (; irregular != 0; irregular &= irregular - 1) {
    const u32 node = first + (__ffs(irregular) - 1) * INVERSE_THREADS + threadIdx.x;
    const auto [parent, grandparent, sibling, child] = stencils.near[node];
    rows[node] = measure_bond(positions, {node, node + parent, node + grandparent, node + sibling, node + child});
  }
  for (u32 entry = listed.far + threadIdx.x; entry < listed_end.far; entry += INVERSE_THREADS) {
    const Stencil stencil = stencils.far[entry];
    rows[stencil.node] = measure_bond(positions, stencil);
  }
  for (u32 entry = listed.jumps + threadIdx.x; entry < listed_end.jumps; entry += INVERSE_THREADS) {
    const JumpStencil jump = stencils.jumps[entry];
    if (Row turn; jump.parent_entry == NONE && measure_regular_root(positions, jump, turn)) {
      rows[node_count + entry] = turn;
    } else {
      measure_jump(positions, jump, stencils.jump_parents, rows + jump.node, rows + node_count + entry);
    }
  }
}

}  // namespace kinscan::kinematics
