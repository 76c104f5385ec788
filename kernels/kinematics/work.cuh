// One block's work: its tile, and its share of the caller's buffers.
#pragma once
#include <kinscan/kinematics/buffers.cuh>
#include <kinscan/kinematics/staging.cuh>
#include <kinscan/kinematics/tile.cuh>
#include <kinscan/kinematics/trigonometry.cuh>
#include <kinscan/kinematics/wrench.cuh>
#include <kinscan/scan/warp_scan.cuh>

namespace kinscan::kinematics {

// One launch, with a block for each tile of one generation.
struct Sweep {
  const Assignment* assignments;
  TileScratch scratch;
  // What passes from launch to launch: the exports' frames, the links' wrenches, and the rotation that each tile of a
  // staged gradient starts from.
  void* exported;
  Wrench* links;
  Quaternion* entries;
  // The places in the tile state.
  u32 places;
  // A block fetches into L2 the inputs of the tile whose number is this much higher.
  int lookahead;
  // In an ensemble: a group's tiles in this launch, and each one's share of the group's values.
  u32 tiles_per_group, values_per_tile;
};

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
  __device__ __forceinline__ bool holds(u32 node) const { return buffers.holds(place_of(node)); }

  // Where `node` stands in the caller's buffers.
  __device__ __forceinline__ u32 place_of(u32 node) const { return tile.first + node; }

  // The part's first export and first link.
  template <class Frame = Pose>
  __device__ __forceinline__ Frame* exported() const { return static_cast<Frame*>(sweep.exported) + own.first_export; }
  __device__ __forceinline__ Wrench* links() const { return sweep.links + own.first_link; }

  __device__ __forceinline__ u32 rotation_row(const Anchor& anchor) const { return own.first_rotation + anchor.rotation_row; }

  __device__ __forceinline__ Rows rows() const { return {buffers, own.first_row, own.first_value}; }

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
  __device__ __forceinline__ void read_rows(const u32 (&nodes)[COUNT], Row (&found)[COUNT]) const {
    StoredRow fetched[COUNT];
#pragma unroll
    for (u32 k = 0; k < COUNT; ++k) fetched[k] = rows().fetch(nodes[k]);
#pragma unroll
    for (u32 k = 0; k < COUNT; ++k) found[k] = rows().input(nodes[k], fetched[k]);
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

  // Shifts room for a vector a slot, so that it is aligned as the tile's output is.
  __device__ __forceinline__ Real* aligned_as_output(Real* shared) const { return SECOND_ORDER ? shared : shared + misalignment(first_vector()); }

  // All threads together write those vectors.
  template <class T>
  __device__ __forceinline__ void write_vectors(const T* numbers) const {
    if constexpr (!SECOND_ORDER) {
      if (!is_gathered() && holds(tile.count - 1)) return copy_values<THREADS, 3 * TILE>(numbers, first_vector(), 3 * tile.count, misalignment(first_vector()));
    }
#pragma unroll 4
    for (u32 i = threadIdx.x; i < 3 * tile.count; i += THREADS) {
      const u32 own = node(i / 3);
      if (holds(own)) buffers.output[3 * u64(place_of(own)) + i % 3] = result(numbers[i]);
    }
  }

  // Likewise a 4×4 matrix a slot, from `column_of(slot, column, axis)`. The axis is the column's unit vector.
  template <class Column>
  __device__ __forceinline__ void write_columns(Column column_of) const {
    const u32 column = threadIdx.x % 4;
    const Vector axis{Real(column == 0), Real(column == 1), Real(column == 2)};
    for (u32 slot = threadIdx.x / 4; slot < tile.count; slot += THREADS / 4) {
      const u32 own = node(slot);
      if (holds(own)) reinterpret_cast<StoredRow*>(buffers.output)[4 * u64(place_of(own)) + column] = result(column_of(slot, column, axis));
    }
  }

  // This thread's first anchor. It and then its rows each take a trip to memory, so both are asked for early.
  __device__ __forceinline__ Anchor first_anchor() const {
    return threadIdx.x < tile.anchors ? own.anchors()[threadIdx.x] : Anchor{0, NONE};
  }

  __device__ __forceinline__ AnchorRows with_rows(const Anchor& anchor) const {
    if (anchor.rotation_row == NONE) return {anchor};
    return {anchor, rows().input(node(anchor.slot())).vector(), rows().input(rotation_row(anchor)).vector()};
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
    constexpr bool HAS_RATES = DERIVATIVE == Derivative::Tangent;
    const bool has_forces = !HAS_RATES && buffers.second != nullptr;
    if (has_forces && !is_gathered && buffers.holds(first + count - 1)) {
      constexpr u32 WIDTH = FRAMES ? 16 : 3;
      prefetch(buffers.second + WIDTH * u64(first), count * WIDTH * sizeof(Scalar));
    }
    const auto prefetch_rows = [&](const Scalar* array) {
      if constexpr (ENSEMBLE) {
        // The rest is shared by all groups, and so in L2 already.
        const u32 value = ahead.first_value + later % sweep.tiles_per_group * sweep.values_per_tile;
        if (value + sweep.values_per_tile <= buffers.value_count) prefetch(array + value, sweep.values_per_tile * sizeof(Scalar));
      } else if (!is_gathered) {
        prefetch(reinterpret_cast<const StoredRow*>(array) + ahead.first_row, count * sizeof(StoredRow));
      }
    };
    prefetch_rows(buffers.input);
    if (HAS_RATES) prefetch_rows(buffers.second);
    if (SECOND_ORDER) prefetch_rows(buffers.direction);
    if constexpr (!ENSEMBLE) {
      // Only the gradient reads the marks.
      const u32 skipped = has_forces ? 0 : GRADIENT_THREADS * sizeof(Marks);
      prefetch(reinterpret_cast<const u8*>(ahead.data) + skipped, ahead.tile.nodes_at * LIST_UNIT - skipped);
    }
    // A later block's thread then does not wait for memory here.
    if (const u32 next = later + sweep.lookahead / 4; next < gridDim.x) detail::prefetch(sweep.assignments + next);
  }

 private:
  __device__ __forceinline__ Scalar* first_vector() const { return buffers.output + 3 * u64(place_of(0)); }
};

}  // namespace kinscan::kinematics
