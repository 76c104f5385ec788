// Joins planned parts into a batch. `src/kinematics/gpu/members.rs` writes the table.
//
// The batch is *repeated* for conformers that follow one another in the caller's buffers. In an ensemble a repeat is a
// group of conformers, planned as one forest.
#pragma once
#include <kinscan/kinematics/stencils.cuh>
#include <kinscan/kinematics/tile.cuh>
#include <kinscan/scan/partition.cuh>

namespace kinscan::kinematics {

// One generation of one part. A last entry holds only the totals.
struct Member {
  // The part's address, and how many bytes into it are this generation's `Tile`s and the part's `StencilBlock`s.
  u64 part;
  u32 tiles_at, blocks_at;
  // Where its tiles and blocks start among the table's. Only a first generation has blocks.
  u32 first_tile, first_block;
  // Where the part's own start in the batch. `first_rotation` is a row, after those of all nodes.
  u32 first_node, first_rotation, first_export, first_wrench;
  // Its first tile's place in the tile state of its launch.
  u32 first_place;
  // Its launch's first tile, tiles and places, in one repeat.
  u32 launch_start, launch_tiles, launch_places;
};

// The assignments are in the order of launch, repeat and tile, so that a launch can take only its first repeats.
struct Table {
  const Member* members;
  Assignment* assignments;
  StencilBlock* blocks;
  u32 member_count, repeats;
  // In one repeat. An ensemble has values, but no rows of its own.
  u32 tiles, block_count, nodes, rows, values, exports, wrenches, padding;
};

template <u32 Member::*FIRST>
struct MemberStarts {
  const Member* members;

  __device__ __forceinline__ u32 operator[](u64 member) const { return members[member].*FIRST; }
};

// The member that has tile or block `number`, of `count` in all.
template <u32 Member::*FIRST>
__device__ __forceinline__ Member find_member(const Table& table, u32 number, u32 count) {
  const Segments<MemberStarts<FIRST>> members{{table.members}, table.member_count, count};
  return table.members[find_split<Partition::EqualItems>(members, number, 1).segment];
}

// A thread writes one assignment and one block.
extern "C" __global__ void join(const Table table) {
  const u32 thread = blockIdx.x * blockDim.x + threadIdx.x;
  if (const u32 repeat = thread / table.tiles, number = thread % table.tiles; repeat < table.repeats) {
    const Member member = find_member<&Member::first_tile>(table, number, table.tiles);
    const u32 own = number - member.first_tile;
    Assignment found{Constant<Tile>{member.part + member.tiles_at}[own]};
    const u32 first = member.first_node + found.tile.first;
    found.tile.first = repeat * table.nodes + first;
    found.data = member.part + u64(found.tile.data) * DATA_UNIT;
    found.first_row = repeat * table.rows + first;
    found.first_rotation = member.first_rotation - first;
    found.first_export = repeat * table.exports + member.first_export;
    found.first_wrench = repeat * table.wrenches + member.first_wrench;
    found.place = repeat * member.launch_places + member.first_place + own;
    found.first_value = repeat * table.values;
    table.assignments[table.repeats * member.launch_start + repeat * member.launch_tiles + (number - member.launch_start)] = found;
  }
  if (const u32 repeat = thread / table.block_count, number = thread % table.block_count; repeat < table.repeats) {
    const Member member = find_member<&Member::first_block>(table, number, table.block_count);
    StencilBlock block = Constant<StencilBlock>{member.part + member.blocks_at}[number - member.first_block];
    block.data += member.part;
    block.origin = repeat * table.nodes + member.first_node;
    block.origin_row = repeat * table.rows + member.first_node;
    block.first_rotation += repeat * table.rows + member.first_rotation;
    table.blocks[thread] = block;
  }
}

}  // namespace kinscan::kinematics
