// What a part tells a block of the inverse pass. `src/kinematics/gpu/part.rs` writes these structures, and
// `src/kinematics/topology/stencil.rs` explains the stencils. Their nodes count from the part's first.
#pragma once
#include <kinscan/kinematics/buffers.cuh>
#include <kinscan/kinematics/ptx.cuh>
#include <kinscan/scan/ptx.cuh>

namespace kinscan::kinematics {

struct Stencil {
  u32 node, parent, grandparent, sibling, child;
};

// Four signed bytes, which are all zero for a node that is listed elsewhere. They stay one word until they are used: as
// four fields they take four registers, and spill.
struct NearStencil {
  u32 bytes;

  __device__ __forceinline__ int parent() const { return static_cast<signed char>(bytes); }
  __device__ __forceinline__ int grandparent() const { return static_cast<signed char>(bytes >> 8); }
  __device__ __forceinline__ int sibling() const { return static_cast<signed char>(bytes >> 16); }
  __device__ __forceinline__ int child() const { return static_cast<signed char>(bytes >> 24); }

  __device__ __forceinline__ Stencil of(u32 node) const { return {node, node + parent(), node + grandparent(), node + sibling(), node + child()}; }
};

// `parent_entry` is an index into its block's `jump_parents`, or NONE at a root.
struct alignas(16) JumpStencil {
  u32 node, grandparent, sibling, parent_entry;
};

// The next four serve the inverse pass's derivatives, and `src/kinematics/gpu/transposed.rs` explains them.
//
// From the lowest bit up: signed steps of 7, 7, 7 and 8 bits, and three flags.
struct Family {
  u32 bits;

  __device__ __forceinline__ int field(u32 first, u32 width) const { return int(bits << 32 - first - width) >> 32 - width; }
  __device__ __forceinline__ int parent() const { return field(0, 7); }
  __device__ __forceinline__ int grandparent() const { return field(7, 7); }
  __device__ __forceinline__ int child() const { return field(14, 7); }
  __device__ __forceinline__ int next() const { return field(21, 8); }
  __device__ __forceinline__ bool has_row() const { return bits >> 29 & 1; }
  __device__ __forceinline__ bool is_leaf() const { return bits >> 30 & 1; }
  __device__ __forceinline__ bool is_reference() const { return bits >> 31; }
};

struct alignas(16) Listed {
  // The twins of `JumpShape` in `stencil.rs`, and then a bonded node.
  static constexpr u32 ALONE = 0, PAIR = 1, FORK = 2, CHAIN = 3, BOND = 4;
  Stencil own, parent;
  u32 rotation_row, kind;
};

struct alignas(8) Term {
  u32 node, entry;
};

struct alignas(16) Lists {
  u32 listed_at, own_count, terms_at, term_count;
};

constexpr u32 PATTERN_UNIT = 8;

// The `count` nodes from the part's node `first` on. In a part, the first four fields count from the part's own start.
// `join` in members.cuh makes them the launch's.
struct alignas(16) StencilBlock {
  // The address of `pattern_numbers`. The lists below follow one another, from before it on.
  u64 data;
  // The part's first node and first row, and the row of the first jump's rotation.
  u32 origin, origin_row, first_rotation;
  u32 first;
  u16 count, far_count, jump_count;
  // How many of the part's nodes follow the block's, up to the reach of a near stencil.
  u8 following;
  // How many different near stencils, or *patterns*, it has, in PATTERN_UNITs. Each node has its pattern's number.
  u8 pattern_units;

  __device__ __forceinline__ Constant<Family> families() const { return {data - sizeof(Lists) - (count + 2 * FAMILY_HALO) * sizeof(Family)}; }
  __device__ __forceinline__ Lists lists() const { return Constant<Lists>{data - sizeof(Lists)}[0]; }
  __device__ __forceinline__ Constant<u16> pattern_numbers() const { return {data}; }
  __device__ __forceinline__ Constant<NearStencil> patterns() const { return {(pattern_numbers() + (count + 7) / 8 * 8).address}; }
  __device__ __forceinline__ Constant<JumpStencil> jumps() const { return {(patterns() + pattern_units * PATTERN_UNIT).address}; }
  __device__ __forceinline__ Constant<Stencil> far() const { return {(jumps() + jump_count).address}; }
  __device__ __forceinline__ const Stencil* jump_parents() const { return (far() + far_count).pointer(); }

  __device__ __forceinline__ NearStencil near(u32 slot) const { return patterns()[pattern_numbers()[slot]]; }
};

// One launch, with a block of threads for each of these.
struct StencilBlocks {
  Constant<StencilBlock> blocks;
  // A block fetches into L2 the inputs of the block this much later.
  u32 lookahead;
  // In an ensemble, those of one group.
  u32 blocks_per_group, values_per_group, padding;
};

// One block's share of the caller's buffers. Its nodes count from its part's first.
struct BlockWork {
  const StencilBlocks& blocks;
  const Buffers& buffers;
  const StencilBlock block;
  // The block's nodes that the buffers hold.
  u32 count;

  __device__ __forceinline__ BlockWork(const StencilBlocks& blocks, const Buffers& buffers)
      : blocks(blocks), buffers(buffers), block(blocks.blocks[blockIdx.x]), count(held_of(block.count)) {}

  __device__ __forceinline__ bool holds(u32 node) const { return buffers.holds(block.origin + node); }

  // How many they hold of `wanted` nodes from the block's first on.
  __device__ __forceinline__ u32 held_of(u32 wanted) const {
    if (!ENSEMBLE) return wanted;
    return holds(block.first) ? detail::lesser(wanted, buffers.node_count - block.origin - block.first) : 0;
  }

  __device__ __forceinline__ Vector position(u32 node) const { return buffers.position(block.origin + node); }

  __device__ __forceinline__ Rows rows() const {
    return {buffers, block.origin_row, ENSEMBLE ? blockIdx.x / blocks.blocks_per_group * blocks.values_per_group : 0};
  }

  // The row of the rotation of the block's jump with this number.
  __device__ __forceinline__ u32 rotation_row(u32 jump) const { return block.first_rotation - block.origin_row + jump; }
  __device__ __forceinline__ u32 rotation_row(const Listed& listed) const { return rotation_row(listed.rotation_row); }

  // Shares out the block's own listed nodes among its threads.
  template <class Visit>
  __device__ __forceinline__ void each_listed(Visit visit) const {
    const Lists lists = block.lists();
    for (u32 entry = threadIdx.x; entry < lists.own_count; entry += blockDim.x) {
      const Listed listed = Constant<Listed>{block.data + lists.listed_at}[entry];
      if (holds(listed.own.node)) visit(listed);
    }
  }

  // One thread starts to fetch a later block's positions, and calls `more` with that block.
  template <class More>
  __device__ __forceinline__ void prefetch_later(More more) const {
    const u32 later = blockIdx.x + blocks.lookahead;
    if (later >= gridDim.x) return;
    const StencilBlock ahead = blocks.blocks[later];
    const u32 first = ahead.origin + ahead.first;
    if (!buffers.holds(first + ahead.count - 1)) return;
    prefetch(buffers.input + 3 * u64(first), ahead.count * sizeof(StoredVector));
    more(ahead);
    if (later + blocks.lookahead < gridDim.x) detail::prefetch(blocks.blocks.pointer() + later + blocks.lookahead);
  }
};

}  // namespace kinscan::kinematics
