// The inverse pass's tangent: velocities to the rates of internal coordinates. The twin of `cpu/inverse_derivatives.rs`.
#pragma once
#include <kinscan/kinematics/linearised.cuh>

namespace kinscan::kinematics {

// A thread takes a node at a time. Its neighbours are other threads' too, so they come from L1.
extern "C" __global__ void __launch_bounds__(INVERSE_THREADS) near_nodes(const StencilBlocks blocks, const Buffers buffers) {
  const BlockWork work(blocks, buffers);
  const auto position = [&](u32 node) { return work.position(node); };
  const auto velocity = [&](u32 node) { return buffers.second_vector(work.block.origin + node); };
  for (u32 slot = threadIdx.x; slot < work.count; slot += INVERSE_THREADS) {
    const u32 node = work.block.first + slot;
    work.rows().write(node, LinearBond(work.block.near(slot).of(node), position).rates(velocity));
  }
}

extern "C" __global__ void __launch_bounds__(LISTED_THREADS) listed_nodes(const StencilBlocks blocks, const Buffers buffers) {
  const BlockWork work(blocks, buffers);
  const auto position = [&](u32 node) { return work.position(node); };
  const auto velocity = [&](u32 node) { return buffers.second_vector(work.block.origin + node); };
  work.each_listed([&](const Listed& listed) {
    if (listed.kind == Listed::BOND) return work.rows().write(listed.own.node, LinearBond(listed.own, position).rates(velocity));
    Row translation, rotation;
    LinearJump(listed, work.rows(), position).rates(velocity, translation, rotation);
    work.rows().write(listed.own.node, translation);
    work.rows().write(work.rotation_row(listed), rotation);
  });
}

}  // namespace kinscan::kinematics
