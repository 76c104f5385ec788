// What a part tells a block of the inverse pass. `src/kinematics/gpu/part.rs` writes these structures, and
// `src/kinematics/topology/stencil.rs` explains the stencils. Their nodes count from the part's first.
#pragma once
#include <kinscan/kinematics/ptx.cuh>

namespace kinscan::kinematics {

// Four signed bytes, which are all zero for a node that is listed elsewhere. They stay one word until they are used: as
// four fields they take four registers, and spill.
struct NearStencil {
  u32 bytes;

  __device__ __forceinline__ int parent() const { return static_cast<signed char>(bytes); }
  __device__ __forceinline__ int grandparent() const { return static_cast<signed char>(bytes >> 8); }
  __device__ __forceinline__ int sibling() const { return static_cast<signed char>(bytes >> 16); }
  __device__ __forceinline__ int child() const { return static_cast<signed char>(bytes >> 24); }
};

struct Stencil {
  u32 node, parent, grandparent, sibling, child;
};

// `parent_entry` is an index into its block's `jump_parents`, or NONE at a root.
struct alignas(16) JumpStencil {
  u32 node, grandparent, sibling, parent_entry;
};

// The `count` nodes from the part's node `first` on. In a part, the first four fields count from the part's own start.
// `join` in members.cuh makes them the launch's.
struct alignas(16) StencilBlock {
  // The address of the four lists below, which follow one another.
  u64 data;
  // The part's first node and first row, and the row of the first jump's rotation.
  u32 origin, origin_row, first_rotation;
  u32 first;
  u16 count, far_count, jump_count;
  // How many of the part's nodes follow the block's, up to the reach of a near stencil.
  u16 following;

  __device__ __forceinline__ Constant<NearStencil> near() const { return {data}; }
  __device__ __forceinline__ Constant<JumpStencil> jumps() const { return {(near() + (count + 3) / 4 * 4).address}; }
  __device__ __forceinline__ Constant<Stencil> far() const { return {(jumps() + jump_count).address}; }
  __device__ __forceinline__ const Stencil* jump_parents() const { return (far() + far_count).pointer(); }
};

}  // namespace kinscan::kinematics
