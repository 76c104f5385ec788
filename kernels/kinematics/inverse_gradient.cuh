// The inverse pass's gradient: from one with respect to internal coordinates to one with respect to positions.
// `src/kinematics/gpu/transposed.rs` plans it.
//
// Each node gathers what is owed to it, in a fixed order, so nothing needs atomics. A thread works out one corner for a
// node: grandparent, parent, node. Three walks of the lists of children then do the rest:
//
//   1. A reference child's corner takes its parent's torsion, less its siblings' offsets.
//   2. A bond's gradient is its own corner's, plus what its children's corners have for their axis.
//   3. A position's gradient is its own bond's, less its children's.
//
// The rows that this cannot serve are *listed*, and a second launch adds their terms.
#pragma once
#include <kinscan/kinematics/linearised.cuh>
#include <kinscan/kinematics/staging.cuh>

namespace kinscan::kinematics {

// What a node passes to its parent or its siblings in the walk at hand.
struct alignas(SECOND_ORDER ? sizeof(Scalar) : 16) Passed {
  Vector vector;
  Family family;
};

// A block works on its nodes and on those within reach of them, its *window*. What it finds for the latter may lack
// terms, but not those that its own nodes need.
constexpr u32 WINDOW = INVERSE_NODES + 2 * FAMILY_HALO, ROUNDS = WINDOW / FAMILY_THREADS;
static_assert(WINDOW % FAMILY_THREADS == 0);

// The sum over the list that starts `step` slots from `slot`, if that is not zero.
__device__ __forceinline__ Vector sum_list(const Passed* passed, u32 slot, int step) {
  Vector sum{};
#pragma unroll 1
  while (step != 0 && (slot += step) < WINDOW) {
    const Passed own = passed[slot];
    sum = sum + own.vector, step = own.family.next();
  }
  return sum;
}

extern "C" __global__ void __launch_bounds__(FAMILY_THREADS, FAMILY_BLOCKS) near_nodes(const StencilBlocks blocks, const Buffers buffers) {
  const BlockWork work(blocks, buffers);
  if (work.count == 0) return;
  Passed* passed = held(reinterpret_cast<Passed*>(dynamic_shared));
  // It wraps below zero in a part's first block, where those slots have no family.
  const u32 first = work.block.first - FAMILY_HALO, end = work.block.count + 2 * FAMILY_HALO;
  const auto slot = [](u32 round) { return round * FAMILY_THREADS + threadIdx.x; };

  Family families[ROUNDS];
  Row by[ROUNDS];
#pragma unroll
  for (u32 k = 0; k < ROUNDS; ++k) {
    const u32 node = first + slot(k);
    const bool exists = node < work.block.first + work.block.count + work.block.following && slot(k) < end && work.holds(node);
    families[k] = exists ? work.block.families()[slot(k)] : Family{};
    by[k] = exists ? work.rows().second(node) : Row{};
  }
  if (threadIdx.x == FAMILY_THREADS - 1) {
    work.prefetch_later([&](const StencilBlock& ahead) {
      prefetch(ahead.families().pointer(), (ahead.count + 2 * FAMILY_HALO) * sizeof(Family));
      if (!ENSEMBLE) prefetch(buffers.second + 4 * u64(ahead.origin_row + ahead.first), ahead.count * sizeof(StoredRow));
    });
  }
#pragma unroll
  for (u32 k = 0; k < ROUNDS; ++k) {
    if (!families[k].has_row()) by[k] = {};
    if (families[k].is_leaf()) by[k].z = 0;
    if (families[k].is_reference()) by[k].w = 0;
    passed[slot(k)] = {{by[k].z, by[k].w, 0}, families[k]};
  }
  __syncthreads();

  Vector axes[ROUNDS], bonds[ROUNDS];
#pragma unroll
  for (u32 k = 0; k < ROUNDS; ++k) {
    const Family family = families[k];
    axes[k] = bonds[k] = {};
    if (family.parent() == 0) continue;
    const u32 node = first + slot(k);
    const Vector parent = work.position(node + family.parent());
    const Corner corner(parent - work.position(node + family.grandparent()), work.position(node) - parent);
    CornerRates weights{by[k].x, by[k].y, by[k].w, -by[k].z};
    if (const u32 above = slot(k) + family.parent(); family.is_reference() && above < WINDOW) {
      weights.about_axis = passed[above].vector.x - sum_list(passed, slot(k), family.next()).y;
    }
    axes[k] = corner.axis_gradient(weights), bonds[k] = corner.own_gradient(weights);
  }

  // Hands `given` to the parents, and adds `sign` times its children's to each of `bonds`.
  const auto pass_up = [&](const Vector (&given)[ROUNDS], Real sign) {
    __syncthreads();
#pragma unroll
    for (u32 k = 0; k < ROUNDS; ++k) passed[slot(k)] = {given[k], families[k]};
    __syncthreads();
#pragma unroll
    for (u32 k = 0; k < ROUNDS; ++k) bonds[k] = bonds[k] + sum_list(passed, slot(k), families[k].child()) * sign;
  };
  pass_up(axes, 1);
  pass_up(bonds, -1);

  Scalar* output = buffers.output + 3 * u64(work.block.origin + work.block.first);
  const u32 misaligned = misalignment(output);
  Scalar* staged = reinterpret_cast<Scalar*>(passed) + misaligned;
  __syncthreads();
#pragma unroll
  for (u32 k = 0; k < ROUNDS; ++k) {
    const Vector& own = bonds[k];
    if (slot(k) >= FAMILY_HALO) reinterpret_cast<StoredVector*>(staged)[slot(k) - FAMILY_HALO] = {result(own.x), result(own.y), result(own.z)};
  }
  store_values<FAMILY_THREADS>(staged, output, 3 * work.count, misaligned);
}

// The thread that has a node's first term adds up all of them.
extern "C" __global__ void __launch_bounds__(LISTED_THREADS) listed_nodes(const StencilBlocks blocks, const Buffers buffers) {
  const BlockWork work(blocks, buffers);
  const Lists lists = work.block.lists();
  const Constant<Term> terms{work.block.data + lists.terms_at};
  const auto position = [&](u32 node) { return work.position(node); };
  for (u32 first = threadIdx.x; first < lists.term_count; first += LISTED_THREADS) {
    const u32 node = terms[first].node;
    if (first > 0 && terms[first - 1].node == node || !work.holds(node)) continue;
    Vector sum{};
    const auto add = [&](u32 point, const Vector& gradient) {
      if (point == node) sum = sum + gradient;
    };
    for (u32 term = first; term < lists.term_count && terms[term].node == node; ++term) {
      const Listed listed = Constant<Listed>{work.block.data + lists.listed_at}[terms[term].entry];
      const Row by = work.rows().second(listed.own.node);
      if (listed.kind == Listed::BOND) {
        LinearBond(listed.own, position).gradient(by, add);
      } else {
        LinearJump(listed, work.rows(), position).gradient(by, work.rows().second(work.rotation_row(listed)), add);
      }
    }
    Scalar* output = buffers.output + 3 * u64(work.block.origin + node);
    output[0] += result(sum.x), output[1] += result(sum.y), output[2] += result(sum.z);
  }
}

}  // namespace kinscan::kinematics
