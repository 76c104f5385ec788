// Each node's share of the log-determinant, and its derivatives. The twin of `cpu/log_det.rs`, which explains the terms.
//
// The first launch takes every node for an ordinary bond. The second writes over those that fix a root's or jump's frame.
#pragma once
#include <kinscan/kinematics/stencils.cuh>
#include <kinscan/kinematics/trigonometry.cuh>

namespace kinscan::kinematics {

// The rotation vector, and then the angle and offset of the reference child and of a second child.
constexpr u32 JUMP_NUMBERS = 7;

template <class T>
__device__ __forceinline__ T jump_share(u32 kind, const T (&given)[JUMP_NUMBERS]) {
  const Vector3<T> turn{given[0], given[1], given[2]};
  const T square = dot(turn, turn);
  const auto [scale, cosine] = half_sinc_cos(square);
  const auto bend = exact_sin_cos(given[3]), twist = exact_sin_cos(given[4]);
  if (kind == Listed::PAIR) {
    const Vector3<T> bond{-bend.cosine, bend.sine * twist.cosine, bend.sine * twist.sine}, back = turn * T(-1);
    return log(fabs(dot(bond, cross(turn_gradient(back, Vector3<T>{0, 1, 0}), turn_gradient(back, Vector3<T>{0, 0, 1})))));
  }
  T volume = T(4) * scale * scale;
  if (kind == Listed::FORK) {
    const auto second = exact_sin_cos(given[5]);
    volume = volume * (bend.cosine * second.sine - bend.sine * second.cosine * exact_sin_cos(given[6] - given[4]).cosine);
  }
  return log(fabs(volume));
}

// A node's share has these derivatives. `extra` is what its row gains from a jump's share.
__device__ __forceinline__ void write_share(const BlockWork& work, u32 node, Real share, const Row& slopes, const Row& extra = {}) {
  const u32 place = work.block.origin + node;
  if constexpr (DERIVATIVE == Derivative::Gradient) {
    const Real by = work.buffers.second[place];
    work.rows().write(node, {slopes.x * by + extra.x, slopes.y * by + extra.y, extra.z, extra.w});
  } else {
    if constexpr (DERIVATIVE == Derivative::Tangent) {
      const Row rates = work.rows().second(node);
      share = slopes.x * rates.x + slopes.y * rates.y;
    }
    work.buffers.output[place] = result(share);
  }
}

extern "C" __global__ void __launch_bounds__(INVERSE_THREADS) near_nodes(const StencilBlocks blocks, const Buffers buffers) {
  const BlockWork work(blocks, buffers);
#pragma unroll 4
  for (u32 slot = threadIdx.x; slot < work.count; slot += INVERSE_THREADS) {
    const Row row = work.rows().input(work.block.first + slot);
    const auto [sine, cosine] = exact_sin_cos(row.y);
    write_share(work, work.block.first + slot, log(fabs(row.x * row.x * sine)), {Real(2) / row.x, cosine / sine, 0, 0});
  }
}

extern "C" __global__ void __launch_bounds__(LISTED_THREADS) listed_nodes(const StencilBlocks blocks, const Buffers buffers) {
  const BlockWork work(blocks, buffers);
  work.each_listed([&](const Listed& listed) {
    if (listed.kind == Listed::BOND) return;
    const Rows rows = work.rows();
    const u32 node = listed.own.node, place = work.block.origin + node, turn = work.rotation_row(listed);
    const u32 children[2] = {listed.own.grandparent, listed.kind == Listed::FORK ? listed.own.sibling : listed.own.grandparent};
    const auto numbers = [&](bool of_input, Real (&own)[JUMP_NUMBERS]) {
      const auto read = [&](u32 index) { return of_input ? rows.input(index) : rows.second(index); };
      const Row vector = read(turn), first = read(children[0]), second = read(children[1]);
      own[0] = vector.x, own[1] = vector.y, own[2] = vector.z, own[3] = first.y, own[4] = first.w, own[5] = second.y, own[6] = second.w;
    };
    Real given[JUMP_NUMBERS], rates[JUMP_NUMBERS], slopes[JUMP_NUMBERS] = {};
    numbers(true, given);
    const auto along_rates = [&] {
      Dual<Real> moved[JUMP_NUMBERS];
      for (u32 i = 0; i < JUMP_NUMBERS; ++i) moved[i] = {given[i], rates[i]};
      return listed.kind == Listed::ALONE ? Real(0) : jump_share(listed.kind, moved).rate;
    };
    if constexpr (DERIVATIVE == Derivative::Gradient) {
#pragma unroll 1
      for (u32 i = 0; i < JUMP_NUMBERS; ++i) {
        for (u32 own = 0; own < JUMP_NUMBERS; ++own) rates[own] = own == i ? buffers.second[place] : 0;
        slopes[i] = along_rates();
      }
      rows.write(node, {});
      rows.write(turn, {slopes[0], slopes[1], slopes[2], 0});
    } else if constexpr (DERIVATIVE == Derivative::Tangent) {
      numbers(false, rates);
      buffers.output[place] = result(along_rates());
    } else {
      buffers.output[place] = result(listed.kind == Listed::ALONE ? Real(0) : jump_share(listed.kind, given));
    }
    for (u32 k = 0; k < (listed.kind != Listed::ALONE) + (listed.kind == Listed::FORK); ++k) {
      const Real length = rows.input(children[k]).x;
      write_share(work, children[k], log(length * length), {Real(2) / length, 0, 0, 0}, {0, slopes[3 + 2 * k], 0, slopes[4 + 2 * k]});
    }
  });
}

}  // namespace kinscan::kinematics
