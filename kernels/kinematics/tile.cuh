// What a part tells a block about its tile. `src/kinematics/gpu/layout.rs` writes these structures.
//
// A node's *slot* is its number within the tile, in the caller's order. Its *cell* is its place in shared memory: one
// of the eight in its octet of slots, chosen by `cells.rs` so that banks do not conflict. docs/design.md draws a tile's data.
#pragma once
#include <kinscan/kinematics/geometry.cuh>
#include <kinscan/kinematics/ptx.cuh>
#include <kinscan/kinematics/steps.cuh>
#include <kinscan/scan/ticket.cuh>

namespace kinscan::kinematics {

constexpr u32 NONE = 0xffffffffu;

// Where a node is in its tile. It is one word, since parting fields would make a thread wait for their load at once.
struct Seat {
  u32 word;

  __device__ __forceinline__ u32 slot() const { return word & 0x7fff; }
  // As in `Marks`.
  __device__ __forceinline__ bool is_carried() const { return word & 0x8000; }
  __device__ __forceinline__ u32 cell() const { return word >> 16; }
};

// A node that is not simply bonded to one in its tile or the tile before. Its numbers count from its part's first.
struct alignas(8) Anchor {
  Seat seat;
  // Among the rotation rows. NONE if it is bonded.
  u32 rotation_row;
  // The export that it hangs from, or NONE.
  u32 import;
  // Where it leaves its subtree's wrench for that export, or a jump its moment. NONE at a root.
  u32 wrench;

  __device__ __forceinline__ bool is_jump() const { return rotation_row != NONE; }

  // The step that places it from its parent.
  __device__ __forceinline__ Step step() const { return {seat.cell() | (is_jump() ? Step::JUMP : Step::BOND) << 11}; }
};

// Four bits for each of one thread's slots. Three turn the slot into its cell, and the last says that it holds a bond.
struct Seats {
  static constexpr u32 BOND = 8;
  u32 bits;

  // The same without the first `count` slots.
  __device__ __forceinline__ Seats after(u32 count) const { return {bits >> 4 * count}; }

  // False for a root or jump, and for a slot past the last node.
  __device__ __forceinline__ bool is_bond(u32 k) const { return bits & BOND << 4 * k; }

  // The cell of the thread's slot number `k`, which is `first + k * THREADS`.
  template <u32 THREADS>
  __device__ __forceinline__ u32 cell(u32 first, u32 k) const { return (first ^ bits >> 4 * k & 7) + k * THREADS; }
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
  Seat seat;
  u32 first_wrench, end_wrench;
};

// A tile's *data* is a block's worth of marks and of seats, its steps, its anchors, its exports and, if it is gathered,
// its nodes. It starts on a multiple of the first unit, and its last three lists on multiples of the second.
constexpr u32 DATA_UNIT = 128, LIST_UNIT = 16;

struct alignas(16) Tile {
  // The last segment of a CONTINUED tile goes on in the next. One that PASSES_WRENCHES has an anchor that is not a
  // root, and one that IMPORTS has an anchor that hangs from an export.
  static constexpr u32 GATHERED = 1, CONTINUED = 2, PASSES_WRENCHES = 4, IMPORTS = 8;
  // The first of an unbroken range of nodes or, if GATHERED, the node that the tile's list counts from.
  u32 first;
  u16 count;
  u8 flags;
  // Where the spine's lines end, and then each warp's lines of branches. The first warps share out the spine, with one line
  // each. The branches count from the last warp back, since it has the least spine and so takes the longest.
  u8 line_ends[5];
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

  __device__ __forceinline__ u32 spine_threads() const { return line_ends[0] * WARP_SIZE; }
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
  // Where the part's exports and wrenches start in the scratch.
  u32 first_export, first_wrench;
  // The tile's place in the tile state.
  u32 place;
  // In an ensemble, the first of the values that the base's NaNs count from.
  u32 first_value;

  __device__ __forceinline__ Constant<Marks> marks() const { return {data}; }
  __device__ __forceinline__ Constant<Seats> seats() const { return {(marks() + GRADIENT_THREADS).address}; }
  __device__ __forceinline__ Constant<Chunk> run_ends() const { return {(seats() + GRADIENT_THREADS).address}; }
  __device__ __forceinline__ Constant<Chunk> chunks() const { return run_ends() + WARP_SIZE; }
  __device__ __forceinline__ Constant<Anchor> anchors() const { return {data + tile.anchors_at * LIST_UNIT}; }
  __device__ __forceinline__ Constant<Export> exports() const { return {data + tile.exports_at * LIST_UNIT}; }
  __device__ __forceinline__ Constant<u32> nodes() const { return {data + tile.nodes_at * LIST_UNIT}; }
};

// One thread's run of the spine.
struct Run {
  Chunk steps;
  // The last step of the thread before.
  Step before;

  static __device__ __forceinline__ Run of(const Assignment& own) {
    if (threadIdx.x >= own.tile.spine_threads()) return {};
    const Constant<Chunk> chunk = own.chunks() + threadIdx.x;
    return {chunk[0], {Constant<u16>{chunk.address - sizeof(u16)}[0]}};
  }
};

// One thread's chunks of the branches.
struct Branches {
  Constant<Chunk> chunks;
  u32 count;

  __device__ __forceinline__ Branches(const Assignment& own, u32 threads) {
    const u8* const ends = own.tile.line_ends + (threads - 1 - threadIdx.x) / WARP_SIZE;
    chunks = own.chunks() + (ends[0] * WARP_SIZE + threadIdx.x % WARP_SIZE);
    count = ends[1] - ends[0];
  }

  // A walk is given the chunk that it starts with, so that the caller can fetch it early.
  __device__ __forceinline__ Chunk first() const { return count > 0 ? chunks[0] : Chunk{}; }
  __device__ __forceinline__ Chunk last() const { return count > 0 ? chunks[(count - 1) * WARP_SIZE] : Chunk{}; }

  // Visits the steps, parents first.
  template <class Visit>
  __device__ __forceinline__ void descend(Chunk next, Visit visit) const {
#pragma unroll 1
    for (u32 index = 1; index <= count; ++index) {
      const Chunk chunk = next;
      if (index < count) next = chunks[index * WARP_SIZE];
      chunk.descend(visit);
    }
  }

  // Visits them backwards.
  template <class Visit>
  __device__ __forceinline__ void ascend(Chunk next, Visit visit) const {
#pragma unroll 1
    for (u32 left = count; left > 0; --left) {
      const Chunk chunk = next;
      if (left > 1) next = chunks[(left - 2) * WARP_SIZE];
      chunk.ascend(visit);
    }
  }
};

}  // namespace kinscan::kinematics
