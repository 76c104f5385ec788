// One block's work: its tile, and its group's part of the caller's buffers.
#pragma once
#include <kinscan/kinematics/ptx.cuh>
#include <kinscan/kinematics/tile.cuh>
#include <kinscan/kinematics/trigonometry.cuh>
#include <kinscan/scan/warp_scan.cuh>

namespace kinscan::kinematics {

// The caller's buffers, from the launch's first group on.
struct Buffers {
  // In an ensemble, one group's rows. A NaN stands for a free number, and holds its index in the group's values.
  const Row* rows;
  const Real* values;
  const Real* forces;
  Real* output;
  // The last group of an ensemble may not be full.
  u32 nodes_per_group, values_per_group, last_group, last_nodes, last_values;
};

// The index that a number of an ensemble's rows holds, or a negative one if it is fixed.
__device__ __forceinline__ int free_index(float number) {
  return number != number ? __float_as_int(number) & 0x7fffff ^ 0x7fffff : -1;
}

__device__ __forceinline__ int free_index(double number) {
  return number != number ? int(__double_as_longlong(number)) : -1;
}

// Which tile of which group a block takes. It lives in shared memory, where it costs no registers.
struct Assignment {
  Tile tile;
  Ticket ticket;
  // `number` counts the launch's tiles along the chain, and `index` the plan's.
  u32 number, group, index, node_limit, value_limit;

  __device__ __forceinline__ void find(const Tiles& plan, const Buffers& buffers, u32 tile_number) {
    number = tile_number;
    group = ENSEMBLE ? number / plan.tiles_per_generation : 0;
    index = plan.first_tile + number - group * plan.tiles_per_generation;
    tile = plan.tiles[index];
    node_limit = group == buffers.last_group ? buffers.last_nodes : buffers.nodes_per_group;
    value_limit = group == buffers.last_group ? buffers.last_values : buffers.values_per_group;
  }
};

// An anchor with its rows, if it is a root or jump.
struct AnchorRows : Anchor {
  Vector translation, turn;

  __device__ __forceinline__ bool is_jump() const { return rotation_row != NONE; }
};

template <u32 THREADS>
struct Work {
  // A thread's slots are `threadIdx.x`, `threadIdx.x + THREADS` and so on. It works on a round of them at a time.
  static constexpr u32 SLOTS = TILE / THREADS, ROUND = 4;
  static_assert(TILE % (ROUND * THREADS) == 0, "every slot of a round is in shared memory");

  const Tiles& plan;
  const Buffers& buffers;
  const Assignment& own;
  const Tile& tile;

  // All threads call this, once. Tiles are taken in `ORDER` as blocks start.
  template <Order ORDER = Order::Forward>
  static __device__ __forceinline__ Work draw(const Tiles& plan, const Buffers& buffers) {
    __shared__ Assignment drawn;
    if (threadIdx.x == 0) {
      const Ticket ticket = draw_ticket(plan.scratch, gridDim.x);
      drawn.ticket = ticket;
      drawn.find(plan, buffers, ORDER == Order::Forward ? ticket.number : gridDim.x - 1 - ticket.number);
    }
    __syncthreads();
    const Assignment& own = *held(&drawn);
    return {plan, buffers, own, own.tile};
  }

  __device__ __forceinline__ u64 group() const { return ENSEMBLE ? own.group : 0; }

  __device__ __forceinline__ bool is_gathered() const { return tile.flags & Tile::GATHERED; }

  __device__ __forceinline__ u32 node(u32 slot) const {
    return is_gathered() ? plan.nodes[tile.first + slot] : tile.first + slot;
  }

  // Whether the caller's buffers hold `node`.
  __device__ __forceinline__ bool holds(u32 node) const { return !ENSEMBLE || node < own.node_limit; }

  // Where `node` stands among all groups' nodes.
  __device__ __forceinline__ u64 place_of(u32 node) const { return group() * buffers.nodes_per_group + node; }

  __device__ __forceinline__ Row row(u32 index) const { return with_values(buffers.rows[index]); }

  // The nodes in this thread's slots, from `first` on. Slots past the tile's end repeat its last node, which is cheaper
  // than a branch for each.
  template <u32 COUNT>
  __device__ __forceinline__ void find_nodes(u32 (&nodes)[COUNT], u32 first = threadIdx.x) const {
#pragma unroll
    for (u32 k = 0; k < COUNT; ++k) nodes[k] = tile.first + detail::lesser(first + k * THREADS, tile.count - 1u);
    if (is_gathered()) {
#pragma unroll
      for (u32 k = 0; k < COUNT; ++k) nodes[k] = plan.nodes[nodes[k]];
    }
  }

  template <u32 COUNT>
  __device__ __forceinline__ void read_rows(const u32 (&nodes)[COUNT], Row (&rows)[COUNT]) const {
#pragma unroll
    for (u32 k = 0; k < COUNT; ++k) rows[k] = buffers.rows[nodes[k]];
#pragma unroll
    for (u32 k = 0; k < COUNT; ++k) rows[k] = with_values(rows[k]);
  }

  // Moves the next round's items to the front. That keeps them in registers without unrolling the loop over rounds.
  template <class Item>
  static __device__ __forceinline__ void next_round(Item (&items)[SLOTS]) {
#pragma unroll
    for (u32 k = ROUND; k < SLOTS; ++k) items[k - ROUND] = items[k];
  }

  // Brings the angles of `rows`, taken as bonds, into [−π, π]. One test serves for all, since they mostly are.
  template <u32 COUNT>
  static __device__ __forceinline__ void wrap_angles(Row (&rows)[COUNT]) {
    Real widest = 0;
#pragma unroll
    for (u32 k = 0; k < COUNT; ++k) widest = fmax(fmax(widest, fabs(rows[k].y)), fmax(fabs(rows[k].z), fabs(rows[k].w)));
    if (widest > Real(PI)) {
#pragma unroll
      for (u32 k = 0; k < COUNT; ++k) rows[k] = {rows[k].x, wrapped(rows[k].y), wrapped(rows[k].z), wrapped(rows[k].w)};
    }
  }

  // Writes a row of the gradient. An ensemble takes only its free numbers.
  __device__ __forceinline__ void write_gradient(u32 index, const Row& gradient) const {
    if constexpr (ENSEMBLE) {
      const Row row = buffers.rows[index];
      const auto write = [&](Real number, Real derivative) {
        const u32 value = free_index(number);
        if (value < own.value_limit) buffers.output[first_value() + value] = derivative;
      };
      write(row.x, gradient.x), write(row.y, gradient.y), write(row.z, gradient.z), write(row.w, gradient.w);
    } else {
      reinterpret_cast<Row*>(buffers.output)[index] = gradient;
    }
  }

  // This thread's first anchor. It and then its rows each take a trip to memory, so both are asked for early.
  __device__ __forceinline__ Anchor first_anchor() const {
    return threadIdx.x < tile.anchors ? plan.anchors[tile.first_anchor + threadIdx.x] : Anchor{0, false, NONE};
  }

  __device__ __forceinline__ AnchorRows with_rows(const Anchor& anchor) const {
    if (anchor.rotation_row == NONE) return {anchor};
    return {anchor, row(node(anchor.slot)).vector(), row(anchor.rotation_row).vector()};
  }

  // Calls `visit(anchor)` for this thread's share of the tile's anchors, which starts with `first`.
  template <class Visit>
  __device__ __forceinline__ void each_anchor(AnchorRows first, Visit visit) const {
#pragma unroll 1
    for (u32 i = threadIdx.x; i < tile.anchors;) {
      visit(first);
      if ((i += THREADS) < tile.anchors) first = with_rows(plan.anchors[tile.first_anchor + i]);
    }
  }

  // One thread starts to fetch the inputs of the launch's tile `later`. A block spends most of its life on shared
  // memory, so its own loads alone would leave the bus idle.
  __device__ __forceinline__ void prefetch_tile(u32 later) const {
    if (later >= gridDim.x) return;
    Assignment found;
    found.find(plan, buffers, later);
    const Work work{plan, buffers, found, found.tile};
    const Tile& ahead = work.tile;
    if (buffers.forces != nullptr && !work.is_gathered() && work.holds(ahead.first + ahead.count - 1)) {
      prefetch(buffers.forces + 3 * work.place_of(ahead.first), ahead.count * sizeof(Vector));
    }
    if constexpr (ENSEMBLE) {
      // The rest is shared by all groups, and so in L2 already.
      const u32 share = found.value_limit / plan.tiles_per_generation;
      prefetch(buffers.values + work.first_value() + (found.index - plan.first_tile) * share, share * sizeof(Real));
    } else {
      if (!work.is_gathered()) prefetch(buffers.rows + ahead.first, ahead.count * sizeof(Row));
      if (buffers.forces != nullptr) prefetch(plan.marks + u64(found.index) * THREADS, THREADS * sizeof(Marks));
      prefetch(plan.anchors + ahead.first_anchor, ahead.anchors * sizeof(Anchor));
      prefetch(plan.chunks(ahead), ahead.lines_before(4) * WARP_SIZE * sizeof(Chunk));
    }
  }

 private:
  __device__ __forceinline__ u64 first_value() const { return group() * buffers.values_per_group; }

  // The conformers that a last group lacks are computed from zeros, and not stored.
  __device__ __forceinline__ Row with_values(const Row& row) const {
    if constexpr (!ENSEMBLE) return row;
    const Real* values = buffers.values + first_value();
    const auto value_of = [&](Real number) {
      if (number == number) return number;
      const u32 value = free_index(number);
      return value < own.value_limit ? values[value] : Real(0);
    };
    return {value_of(row.x), value_of(row.y), value_of(row.z), value_of(row.w)};
  }
};

}  // namespace kinscan::kinematics
