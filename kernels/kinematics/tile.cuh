// What a part tells a block about its tile. `src/kinematics/gpu/layout.rs` writes these structures.
//
// A tile's nodes sit in shared memory by *slot*, in the caller's order. Each thread follows its own list of
// steps: a run of the spine, and then whole branches.
#pragma once
#include <kinscan/kinematics/geometry.cuh>
#include <kinscan/kinematics/ptx.cuh>
#include <kinscan/scan/ticket.cuh>

namespace kinscan::kinematics {

constexpr u32 NONE = 0xffffffffu;

// One node to place, in 16 bits. The twin of `Step` in `steps.rs`.
struct Step {
  // A BOND or JUMP hangs from the node of the step before. A code between them is a bond from the node `back()` slots
  // earlier. LOAD names a node that is already placed; on the spine, a segment's head.
  static constexpr u32 BOND = 1, JUMP = 30, LOAD = 31;
  u32 word;

  __device__ __forceinline__ u32 slot() const { return word & 1023; }
  // A later step or generation reads this node's frame from shared memory.
  __device__ __forceinline__ bool is_kept() const { return word & 1024; }
  __device__ __forceinline__ u32 code() const { return word >> 11; }
  __device__ __forceinline__ bool is_bond() const { return word < JUMP << 11; }
  __device__ __forceinline__ u32 back() const { return code() - BOND; }
};

// Up to four steps of one thread, and then zeros. A warp's 32 chunks make a line.
//
// No loop that does geometry over steps is unrolled. A multiprocessor's blocks are all at different places in the
// kernel, so its whole path must fit in the instruction cache. On Hopper, unrolling the spine's loops costs 5 to 12%.
struct alignas(8) Chunk {
  static constexpr u32 STEPS = 4;
  u32 low, high;

  __device__ __forceinline__ Step operator[](u32 index) const { return {(index < 2 ? low : high) >> index % 2 * 16 & 0xffff}; }

  template <class Visit>
  __device__ __forceinline__ void descend(Visit visit) const {
#pragma unroll 1
    for (Chunk rest = *this; rest.low != 0; rest = {__funnelshift_r(rest.low, rest.high, 16), rest.high >> 16}) visit(rest[0]);
  }

  template <class Visit>
  __device__ __forceinline__ void ascend(Visit visit) const {
    Chunk rest = high == 0 ? Chunk{0, low} : *this;
    if (rest[3].word == 0) rest = rest.raised();
#pragma unroll 1
    for (; rest.high != 0; rest = rest.raised()) visit(rest[3]);
  }

  __device__ __forceinline__ Chunk raised() const { return {low << 16, __funnelshift_l(low, high, 16)}; }
};

// A node that is not simply bonded to one in its tile or the tile before. Its numbers count from its part's first.
struct alignas(8) Anchor {
  // One word, since parting two fields would make a thread wait for its load at once.
  u32 slot_and_carried;
  // Among the rotation rows. NONE if it is bonded.
  u32 rotation_row;
  // The export that it hangs from, or NONE.
  u32 import;
  // Where it leaves its subtree's wrench for that export, or a jump its moment. NONE at a root.
  u32 link;

  __device__ __forceinline__ u32 slot() const { return slot_and_carried & 0xffff; }
  // As in `Marks`.
  __device__ __forceinline__ bool is_carried() const { return slot_and_carried > 0xffff; }
};

// What the gradient pass must know of one thread's slots, with a bit for each slot in each byte.
struct Marks {
  u32 bytes;

  // The same without the first `count` slots.
  __device__ __forceinline__ Marks after(u32 count) const { return {bytes >> count}; }

  __device__ __forceinline__ bool is_leaf(u32 k) const { return bytes >> k & 1; }
  // On the spine of a segment that goes on in the next tile, so that later tiles hold part of its subtree.
  __device__ __forceinline__ bool is_carried(u32 k) const { return bytes >> 8 + k & 1; }
  __device__ __forceinline__ bool is_root(u32 k) const { return bytes >> 16 + k & 1; }
  // A jump from another node.
  __device__ __forceinline__ bool is_jump(u32 k) const { return bytes >> 24 + k & 1; }
};

// A spine node from which segments of the next generation hang.
struct Export {
  u32 slot, first_link, end_link;
};

// A tile's *data* is a block's worth of marks, its lines, its anchors, its exports and, if it is gathered, its nodes.
// It starts on a multiple of the first unit, and its last three lists on multiples of the second.
constexpr u32 DATA_UNIT = 128, LIST_UNIT = 16;

struct alignas(16) Tile {
  // The last segment of a CONTINUED tile goes on in the next. A LINKED one has an anchor that is not a root.
  static constexpr u32 GATHERED = 1, CONTINUED = 2, LINKED = 4;
  // The first of an unbroken range of nodes or, if GATHERED, the node that the tile's list counts from.
  u32 first;
  u16 count;
  u8 flags;
  // The first warps have one line of spine each. The lines of branches follow, with a byte of count for each of the
  // last four warps, from the last one back: it has the longest branches and the least spine. Those counts add up to
  // less than 256.
  u8 spine_lines;
  u32 branch_lines;
  // Where its data is in its part, in DATA_UNITs.
  u32 data;
  // Its first export's number in its part.
  u32 first_export;
  u16 anchors, exports;
  // The first slots hold the segment that comes from the tile before, if one does.
  u16 open;
  // Where those lists are in its data, in LIST_UNITs.
  u16 anchors_at, exports_at, nodes_at;

  __device__ __forceinline__ bool is_continued() const { return flags & CONTINUED; }

  __device__ __forceinline__ u32 branch_lines_of(u32 warp) const { return u64(branch_lines) >> 8 * warp & 255; }

  // `warp` is at most 4. The product puts in each byte the sum of the counts up to its own, since no sum carries. Moved
  // up a byte, each holds the sum of those before it.
  __device__ __forceinline__ u32 lines_before(u32 warp) const {
    return spine_lines + (u64(branch_lines * 0x01010101u) << 8 >> 8 * warp & 255);
  }

  __device__ __forceinline__ u32 spine_threads() const { return spine_lines * WARP_SIZE; }
};

// A tile as it stands in one launch. `join` in members.cuh writes these.
//
// A block counts its nodes and rows from the tile's `first`, which is here a node of the caller's buffers.
struct alignas(16) Assignment {
  Tile tile;
  // The address of the tile's data.
  u64 data;
  // That node's row in the caller's buffers, or in an ensemble's base. The part's rotation rows start this much later.
  u32 first_row, first_rotation;
  // Where the part's exports and links start in the scratch.
  u32 first_export, first_link;
  // The tile's place in the tile state.
  u32 place;
  // In an ensemble, the first of the values that the base's NaNs count from.
  u32 first_value;

  __device__ __forceinline__ Constant<Marks> marks() const { return {data}; }
  __device__ __forceinline__ Constant<Chunk> chunks() const { return {data + GRADIENT_THREADS * sizeof(Marks)}; }
  __device__ __forceinline__ Constant<Anchor> anchors() const { return {data + tile.anchors_at * LIST_UNIT}; }
  __device__ __forceinline__ Constant<Export> exports() const { return {data + tile.exports_at * LIST_UNIT}; }
  __device__ __forceinline__ Constant<u32> nodes() const { return {data + tile.nodes_at * LIST_UNIT}; }
};

// One thread's steps. The first are fetched at once, so that they arrive with the rows.
struct Program {
  Chunk spine{}, first_branches{};
  Constant<Chunk> branches;
  u32 branch_chunks = 0;

  Program() = default;

  __device__ __forceinline__ Program(const Assignment& own, u32 threads) {
    const Tile& tile = own.tile;
    const u32 warp = threadIdx.x / WARP_SIZE, from_last = threads / WARP_SIZE - 1 - warp;
    branches = own.chunks() + (tile.lines_before(from_last) * WARP_SIZE + threadIdx.x % WARP_SIZE);
    branch_chunks = tile.branch_lines_of(from_last);
    if (warp < tile.spine_lines) spine = own.chunks()[threadIdx.x];
    if (branch_chunks > 0) first_branches = branches[0];
  }

  // Visits the steps of this thread's branches, parents first.
  template <class Visit>
  __device__ __forceinline__ void descend(Visit visit) const {
    Chunk next = first_branches;
#pragma unroll 1
    for (u32 index = 1; index <= branch_chunks; ++index) {
      const Chunk chunk = next;
      if (index < branch_chunks) next = branches[index * WARP_SIZE];
      chunk.descend(visit);
    }
  }

  __device__ __forceinline__ Chunk last_branches() const {
    return branch_chunks > 0 ? branches[(branch_chunks - 1) * WARP_SIZE] : Chunk{};
  }

  // Visits them backwards, from the last chunk.
  template <class Visit>
  __device__ __forceinline__ void ascend(Chunk next, Visit visit) const {
#pragma unroll 1
    for (u32 left = branch_chunks; left > 0; --left) {
      const Chunk chunk = next;
      if (left > 1) next = branches[(left - 2) * WARP_SIZE];
      chunk.ascend(visit);
    }
  }
};

}  // namespace kinscan::kinematics
