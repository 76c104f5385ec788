// One block's work: its tile, and its share of the caller's buffers.
#pragma once
#include <kinscan/kinematics/buffers.cuh>
#include <kinscan/kinematics/cells.cuh>
#include <kinscan/kinematics/tile.cuh>
#include <kinscan/kinematics/trigonometry.cuh>
#include <kinscan/kinematics/wrench.cuh>
#include <kinscan/scan/warp_scan.cuh>

namespace kinscan::kinematics {

// One launch, with a block for each tile of one generation.
struct Sweep {
  const Assignment* assignments;
  TileScratch scratch;
  // What passes from launch to launch: the exports' frames, the anchors' wrenches, and the rotation that each tile of a
  // staged gradient starts from.
  void* exported;
  Wrench* wrenches;
  Quaternion* entries;
  // The places in the tile state.
  u32 places;
  // A block fetches into L2 the inputs of the tile whose number is this much higher.
  int lookahead;
  // In an ensemble, a tile's average share of the values, times 2¹⁶.
  u64 values_per_tile;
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
};

template <u32 THREADS>
struct Work {
  // A thread's slots are `threadIdx.x`, `threadIdx.x + THREADS` and so on. It works on a round of them at a time.
  static constexpr u32 SLOTS = (TILE + THREADS - 1) / THREADS, ROUND = 4;
  static_assert(SLOTS % ROUND == 0 && TILE % WARP_SIZE == 0);

  // Whether shared memory has a cell for `slot`, which is number `k` of its round. It has one for most slots past the
  // tile's last node too, so only the last of a round needs a test.
  static __device__ __forceinline__ bool has_cell(u32 slot, u32 k) { return TILE % THREADS == 0 || k < ROUND - 1 || slot < TILE; }

  // Whether slot `k` of a round can be left out, since it holds no bond. The tile ends before the last warp's last slot,
  // so only that number is worth a branch.
  static __device__ __forceinline__ bool skips(Seats seats, u32 k) { return k == ROUND - 1 && !seats.is_bond(k); }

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

  // The part's first export and first wrench.
  template <class Value = Pose>
  __device__ __forceinline__ Value* exported() const { return static_cast<Value*>(sweep.exported) + own.first_export; }
  __device__ __forceinline__ Wrench* wrenches() const { return sweep.wrenches + own.first_wrench; }

  __device__ __forceinline__ u32 rotation_row(const Anchor& anchor) const { return own.first_rotation + anchor.rotation_row; }

  __device__ __forceinline__ Rows rows() const { return {buffers, own.first_row, own.first_value}; }

  __device__ __forceinline__ Seats seats() const { return own.seats()[threadIdx.x]; }

  // The last warp scans the runs' ends, since it has the least of the spine.
  __device__ __forceinline__ bool scans_ends() const { return threadIdx.x >= THREADS - WARP_SIZE; }
  __device__ __forceinline__ Chunk run_ends() const { return scans_ends() ? own.run_ends()[lane_place()] : Chunk{}; }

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

  // Moves the next WIDTH items to the front. That keeps them in registers without unrolling the loop over rounds.
  template <u32 WIDTH = ROUND, class Item>
  static __device__ __forceinline__ void next_round(Item (&items)[SLOTS]) {
#pragma unroll
    for (u32 k = WIDTH; k < SLOTS; ++k) items[k - WIDTH] = items[k];
  }

  // Brings the angles of a round's bonds into [−π, π]. One test serves for them all, since they mostly are.
  static __device__ __forceinline__ void wrap_angles(Row* rows, Seats seats) {
    u32 outside = 0;
    BondAngles<ROUND> round;
#pragma unroll
    for (u32 k = 0; k < ROUND; ++k) {
      if (fmax(fmax(fabs(rows[k].y), fabs(rows[k].z)), fabs(rows[k].w)) > Real(PI)) outside |= Seats::BOND << 4 * k;
      round.of[k] = {rows[k].y, rows[k].z, rows[k].w};
    }
    if ((outside & seats.bits) == 0) return;
    round = detail::out_of_line([round] { return round.all_wrapped(); });
#pragma unroll
    for (u32 k = 0; k < ROUND; ++k) rows[k] = {rows[k].x, round.of[k].angle, round.of[k].torsion, round.of[k].offset};
  }

  // Anchors are shared out from the last thread back, since the last warp has the fewest nodes.
  static __device__ __forceinline__ u32 anchor_place() { return THREADS - 1 - threadIdx.x; }

  // This thread's first anchor. It and then its rows each take a trip to memory, so both are asked for early.
  __device__ __forceinline__ Anchor first_anchor() const {
    return anchor_place() < tile.anchors ? own.anchors()[anchor_place()] : Anchor{{0}, NONE};
  }

  __device__ __forceinline__ AnchorRows with_rows(const Anchor& anchor) const {
    if (!anchor.is_jump()) return {anchor};
    return {anchor, rows().input(node(anchor.seat.slot())).vector(), rows().input(rotation_row(anchor)).vector()};
  }

  // Calls `visit(anchor)` for this thread's share of the tile's anchors, which starts with `first`.
  template <class Visit>
  __device__ __forceinline__ void each_anchor(AnchorRows first, Visit visit) const {
#pragma unroll 1
    for (u32 i = anchor_place(); i < tile.anchors;) {
      visit(first);
      if ((i += THREADS) < tile.anchors) first = detail::out_of_line([i, *this] { return with_rows(own.anchors()[i]); });
    }
  }

  // Holds a barrier, and then calls `visit(anchor)` for this thread's share of those that hang from an export. All
  // threads call this, and see what the others have stored on return.
  template <class Visit>
  __device__ __forceinline__ void each_import(Visit visit) const {
    const bool imports = tile.flags & Tile::IMPORTS;
    __syncthreads();
    if (!imports) return;
    detail::out_of_line([=, *this] {
#pragma unroll 1
      for (u32 i = threadIdx.x; i < tile.anchors; i += THREADS) {
        if (const Anchor anchor = own.anchors()[i]; anchor.import != NONE) visit(anchor);
      }
    });
    __syncthreads();
  }

  // The warp with this number starts to fetch the inputs of a later tile. A block spends most of its life on shared memory, so its own
  // loads alone would leave the bus idle. Each of the first lanes takes one array, which keeps the code short.
  __device__ __forceinline__ void prefetch_tile(u32 warp) const {
    enum Lane : u32 { PLAN, INPUT, SECOND, DIRECTION };
    if (threadIdx.x / WARP_SIZE != warp) return;
    const u32 later = own.number + sweep.lookahead, lane = lane_place();
    if (later >= gridDim.x || lane > (SECOND_ORDER ? DIRECTION : SECOND)) return;
    const Assignment ahead = Constant<Assignment>{reinterpret_cast<u64>(sweep.assignments)}[later];
    const Scalar* array = lane == INPUT ? buffers.input : lane == SECOND ? buffers.second : buffers.direction;
    const bool is_forces = lane == SECOND && DERIVATIVE != Derivative::Tangent;
    const u32 width = !is_forces ? 4 : FRAMES ? 16 : 3;
    u64 first = u64(is_forces ? ahead.tile.first : ahead.first_row) * width;
    u32 count = ahead.tile.count * width;
    bool is_wanted = !(ahead.tile.flags & Tile::GATHERED) && buffers.holds(ahead.tile.first + ahead.tile.count - 1);
    if (ENSEMBLE && !is_forces) {
      first = later * sweep.values_per_tile >> 16, count = sweep.values_per_tile >> 16;
      is_wanted = first + count <= buffers.value_count;
    }
    // An ensemble's plan is shared by all groups, and so in L2 already. Only the gradient reads the marks.
    const u32 skipped = buffers.second != nullptr ? 0 : GRADIENT_THREADS * sizeof(Marks);
    const u64 start = lane == PLAN ? ahead.data + skipped : reinterpret_cast<u64>(array + first);
    const u32 bytes = lane == PLAN ? ahead.tile.nodes_at * LIST_UNIT - skipped : count * sizeof(Scalar);
    if (lane == PLAN ? !ENSEMBLE : is_wanted && array != nullptr) prefetch(reinterpret_cast<const void*>(start), bytes);
    // A later block then does not wait for memory here.
    if (const u32 next = later + sweep.lookahead / 4; lane == PLAN && next < gridDim.x) detail::prefetch(sweep.assignments + next);
  }
};

}  // namespace kinscan::kinematics
