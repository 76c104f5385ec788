// One block's work: its tile, and its share of the caller's buffers.
#pragma once
#include <kinscan/kinematics/tile.cuh>
#include <kinscan/kinematics/trigonometry.cuh>
#include <kinscan/kinematics/wrench.cuh>
#include <kinscan/scan/warp_scan.cuh>

namespace kinscan::kinematics {

// The caller's buffers, from the launch's first conformer on.
struct Buffers {
  // Rows, an ensemble's free values, or the inverse pass's positions.
  const Real* input;
  // In an ensemble, one group's rows. A NaN stands for a free number, and holds its index in the group's values.
  const Row* base;
  const Real* forces;
  Real* output;
  // What they hold of an ensemble, whose last group may not be full.
  u32 node_count, value_count;
};

// One launch, with a block for each tile of one generation.
struct Sweep {
  const Assignment* assignments;
  TileScratch scratch;
  // What passes from launch to launch: the exports' poses, the links' wrenches, and the rotation that each tile of a
  // staged gradient starts from.
  Pose* exported;
  Wrench* links;
  Quaternion* entries;
  // The places in the tile state.
  u32 places;
  // A block fetches into L2 the inputs of the tile whose number is this much higher.
  int lookahead;
  // In an ensemble: a group's tiles in this launch, and each one's share of the group's values.
  u32 tiles_per_group, values_per_tile;
};

// The index that a number of an ensemble's rows holds, or a negative one if it is fixed.
__device__ __forceinline__ int free_index(float number) {
  return number != number ? __float_as_int(number) & 0x7fffff ^ 0x7fffff : -1;
}

__device__ __forceinline__ int free_index(double number) {
  return number != number ? int(__double_as_longlong(number)) : -1;
}

// The tile that a block has drawn. It lives in shared memory, where it costs no registers.
struct Drawn : Assignment {
  Ticket ticket;
  // It counts the launch's tiles along the chain.
  u32 number;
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

  const Sweep& sweep;
  const Buffers& buffers;
  const Drawn& own;
  const Tile& tile;

  // All threads call this, once. Tiles are taken in `ORDER` as blocks start.
  template <Order ORDER = Order::Forward>
  static __device__ __forceinline__ Work draw(const Sweep& sweep, const Buffers& buffers) {
    __shared__ Drawn drawn;
    if (threadIdx.x == 0) {
      const Ticket ticket = draw_ticket(sweep.scratch, gridDim.x);
      const u32 number = ORDER == Order::Forward ? ticket.number : gridDim.x - 1 - ticket.number;
      // In whole pieces, which the compiler would split at the fields.
      const uint4* source = reinterpret_cast<const uint4*>(sweep.assignments + number);
#pragma unroll
      for (u32 i = 0; i < sizeof(Assignment) / sizeof(uint4); ++i) reinterpret_cast<uint4*>(&drawn)[i] = __ldg(source + i);
      drawn.ticket = ticket;
      drawn.number = number;
    }
    __syncthreads();
    const Drawn& own = *held(&drawn);
    return {sweep, buffers, own, own.tile};
  }

  __device__ __forceinline__ bool is_gathered() const { return tile.flags & Tile::GATHERED; }

  __device__ __forceinline__ u32 node(u32 slot) const { return is_gathered() ? own.nodes()[slot] : slot; }

  // Whether the caller's buffers hold `node`.
  __device__ __forceinline__ bool holds(u32 node) const { return !ENSEMBLE || place_of(node) < buffers.node_count; }

  // Where `node` stands in the caller's buffers.
  __device__ __forceinline__ u32 place_of(u32 node) const { return tile.first + node; }

  // The part's first export and first link.
  __device__ __forceinline__ Pose* exported() const { return sweep.exported + own.first_export; }
  __device__ __forceinline__ Wrench* links() const { return sweep.links + own.first_link; }

  __device__ __forceinline__ u32 rotation_row(const Anchor& anchor) const { return own.first_rotation + anchor.rotation_row; }

  __device__ __forceinline__ Row row(u32 index) const { return with_values(stored_row(index)); }

  // The nodes in this thread's slots, from `first` on. Slots past the tile's end repeat its last node, which is cheaper
  // than a branch for each.
  template <u32 COUNT>
  __device__ __forceinline__ void find_nodes(u32 (&nodes)[COUNT], u32 first = threadIdx.x) const {
#pragma unroll
    for (u32 k = 0; k < COUNT; ++k) nodes[k] = detail::lesser(first + k * THREADS, tile.count - 1u);
    if (!is_gathered()) return;
    // A loop of one turn stays a branch. The compiler would predicate a plain `if`, and every tile would issue its loads.
#pragma unroll 1
    for (u32 turn = 0; turn < (tile.flags & Tile::GATHERED); ++turn) {
#pragma unroll
      for (u32 k = 0; k < COUNT; ++k) nodes[k] = own.nodes()[nodes[k]];
    }
  }

  template <u32 COUNT>
  __device__ __forceinline__ void read_rows(const u32 (&nodes)[COUNT], Row (&rows)[COUNT]) const {
#pragma unroll
    for (u32 k = 0; k < COUNT; ++k) rows[k] = stored_row(nodes[k]);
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
      const Row row = stored_row(index);
      const auto write = [&](Real number, Real derivative) {
        const u32 value = free_index(number);
        if (value < value_limit()) buffers.output[own.first_value + value] = derivative;
      };
      write(row.x, gradient.x), write(row.y, gradient.y), write(row.z, gradient.z), write(row.w, gradient.w);
    } else {
      reinterpret_cast<Row*>(buffers.output)[own.first_row + index] = gradient;
    }
  }

  // This thread's first anchor. It and then its rows each take a trip to memory, so both are asked for early.
  __device__ __forceinline__ Anchor first_anchor() const {
    return threadIdx.x < tile.anchors ? own.anchors()[threadIdx.x] : Anchor{0, NONE};
  }

  __device__ __forceinline__ AnchorRows with_rows(const Anchor& anchor) const {
    if (anchor.rotation_row == NONE) return {anchor};
    return {anchor, row(node(anchor.slot())).vector(), row(rotation_row(anchor)).vector()};
  }

  // Calls `visit(anchor)` for this thread's share of the tile's anchors, which starts with `first`.
  template <class Visit>
  __device__ __forceinline__ void each_anchor(AnchorRows first, Visit visit) const {
#pragma unroll 1
    for (u32 i = threadIdx.x; i < tile.anchors;) {
      visit(first);
      if ((i += THREADS) < tile.anchors) first = with_rows(own.anchors()[i]);
    }
  }

  // One thread starts to fetch the inputs of the launch's tile `later`. A block spends most of its life on shared
  // memory, so its own loads alone would leave the bus idle.
  __device__ __forceinline__ void prefetch_tile(u32 later) const {
    if (later >= gridDim.x) return;
    const Assignment ahead = sweep.assignments[later];
    const u32 first = ahead.tile.first, count = ahead.tile.count;
    const bool is_gathered = ahead.tile.flags & Tile::GATHERED;
    if (buffers.forces != nullptr && !is_gathered && (!ENSEMBLE || first + count <= buffers.node_count)) {
      prefetch(reinterpret_cast<const Vector*>(buffers.forces) + first, count * sizeof(Vector));
    }
    if constexpr (ENSEMBLE) {
      // The rest is shared by all groups, and so in L2 already.
      const u32 value = ahead.first_value + later % sweep.tiles_per_group * sweep.values_per_tile;
      if (value + sweep.values_per_tile <= buffers.value_count) prefetch(buffers.input + value, sweep.values_per_tile * sizeof(Real));
    } else {
      if (!is_gathered) prefetch(reinterpret_cast<const Row*>(buffers.input) + ahead.first_row, count * sizeof(Row));
      // Only the gradient reads the marks.
      const u32 skipped = buffers.forces != nullptr ? 0 : THREADS * sizeof(Marks);
      prefetch(reinterpret_cast<const u8*>(ahead.data) + skipped, ahead.tile.nodes_at * LIST_UNIT - skipped);
    }
    // A later block's thread then does not wait for memory here.
    if (const u32 next = later + sweep.lookahead / 4; next < gridDim.x) detail::prefetch(sweep.assignments + next);
  }

 private:
  // The values that the buffers hold from this group's first on.
  __device__ __forceinline__ u32 value_limit() const { return buffers.value_count - own.first_value; }

  __device__ __forceinline__ const Row& stored_row(u32 index) const {
    return (ENSEMBLE ? buffers.base : reinterpret_cast<const Row*>(buffers.input))[own.first_row + index];
  }

  // The conformers that a last group lacks are computed from zeros, and not stored.
  __device__ __forceinline__ Row with_values(const Row& row) const {
    if constexpr (!ENSEMBLE) return row;
    const Real* values = buffers.input + own.first_value;
    const auto value_of = [&](Real number) {
      if (number == number) return number;
      const u32 value = free_index(number);
      return value < value_limit() ? values[value] : Real(0);
    };
    return {value_of(row.x), value_of(row.y), value_of(row.z), value_of(row.w)};
  }
};

}  // namespace kinscan::kinematics
