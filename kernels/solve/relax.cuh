// Closing a backbone, and moving it downhill while it stays closed. The twin of `relax.rs`, which explains the
// method and these constants.
#pragma once

#include <kinscan/solve/score.cuh>

namespace kinscan::solve {

constexpr u32 ROUGH_STEPS = 40, STEPS = 20, LAST_STEPS = 30, FIRST_CHECK = 4, SECOND_CHECK = 10;
constexpr float FIRST_SLACK = 20.0f, SECOND_SLACK = 5.0f;
constexpr float ROUGHLY = 0.6f, CLOSED = 0.002f, BRIDGED = 0.03f;
constexpr float FIRST_RATE = 0.006f, MOMENTUM = 0.7f, LONGEST = 0.3f;
constexpr float LEVER = 2.0f, DAMPING = 0.7f, LEAST_DAMPING = 1e-4f, BLOCKED = 0.03f;

struct Outcome {
  float score, error;
};

// What a step does besides closing the loop. If `to_zero` is not 0, it goes as far as would take that score to 0.
struct Descent {
  float rate, momentum, to_zero;
};

// The lower triangle of a symmetric 6x6 matrix. Every loop over it unrolls, so it stays in registers.
struct Mobility {
  float at[6][6];

  __device__ void add_square(Spatial screw, float scale) {
    const auto [angular, linear] = screw;
    const float vector[6] = {angular.x, angular.y, angular.z, linear.x, linear.y, linear.z};
#pragma unroll
    for (int row = 0; row < 6; ++row) {
#pragma unroll
      for (int column = 0; column <= row; ++column) at[row][column] += vector[row] * (vector[column] * scale);
    }
  }

  // Factors it in place, unless rounding has left it indefinite. The diagonal then holds reciprocals.
  __device__ bool factor() {
#pragma unroll
    for (int pivot = 0; pivot < 6; ++pivot) {
      if (!(at[pivot][pivot] > 0)) return false;
      at[pivot][pivot] = 1 / at[pivot][pivot];
#pragma unroll
      for (int row = pivot + 1; row < 6; ++row) {
#pragma unroll
        for (int column = pivot + 1; column <= row; ++column) {
          at[row][column] -= at[row][pivot] * at[pivot][pivot] * at[column][pivot];
        }
      }
    }
    return true;
  }

  __device__ Spatial solve(Spatial given) const {
    const auto [angular, linear] = given;
    float vector[6] = {angular.x, angular.y, angular.z, linear.x, linear.y, linear.z};
#pragma unroll
    for (int pivot = 0; pivot < 6; ++pivot) {
#pragma unroll
      for (int row = pivot + 1; row < 6; ++row) vector[row] -= at[row][pivot] * at[pivot][pivot] * vector[pivot];
    }
#pragma unroll
    for (int pivot = 5; pivot >= 0; --pivot) {
#pragma unroll
      for (int row = pivot + 1; row < 6; ++row) vector[pivot] -= at[row][pivot] * vector[row];
      vector[pivot] *= at[pivot][pivot];
    }
    return {{vector[0], vector[1], vector[2]}, {vector[3], vector[4], vector[5]}};
  }
};

// How far the arms are from meeting. `twist` gets what would take the first one's tip onto the second's.
__device__ inline float miss(const Conformation& own, Spatial& twist) {
  twist = {};
  if (!own.chain.closes()) return 0;
  const Frame first = own.frames[own.joint], &tip = own.tip;
  const float trace = dot(first.x, tip.x) + dot(first.y, tip.y) + dot(first.z, tip.z);
  const Vector axis = cross(first.x, tip.x) + cross(first.y, tip.y) + cross(first.z, tip.z);
  twist = {axis * rsqrtf(fmaxf(1 + trace, 1e-4f)), tip.origin - first.origin};
  return sqrtf(squared(twist.linear) + LEVER * LEVER * fmaxf(squared(twist.angular), -trace));
}

// Changes the values of the residues from `first` up to `end`, and walks again.
__device__ __noinline__ void step(Conformation& shared, u32 first, u32 end, Descent descent) {
  Conformation own = shared;
  const Chain& chain = own.chain;
  const u32 backbone = 6 * chain.count;
  Spatial twist;
  const float error = miss(own, twist);
  const Vector centre = own.frames[own.joint].origin;
  // Calls `visit` with each free value, its mobility and its screw.
  const auto each = [&](auto visit) {
    for (u32 residue = 0; residue < chain.count; ++residue) {
      if (residue < first || residue >= end) continue;
      const Frame frames[3] = {own.frames[3 * residue], own.frames[3 * residue + 1], own.frames[3 * residue + 2]};
#pragma unroll
      for (u32 place = 0; place < 7; ++place) {
        const u32 value = place < 6 ? 6 * residue + place : backbone + residue;
        if (chain.hinges[value].mobility == 0) continue;
        Spatial screw{};
        if (place < 6 && chain.closes()) {
          const bool is_tip = place == PSI && value == 2 * own.joint + 1;
          const Frame& frame = frames[place < 6 ? place / 2 : 0];
          const Vector axis = is_tip ? own.tip.x : place % 2 == 0 ? frame.z : frame.x;
          screw = {axis, cross(axis, centre - (is_tip ? own.tip.origin : frame.origin))};
        }
        visit(value, chain.hinges[value].mobility * own.eases[value], screw);
      }
    }
  };

  Mobility matrix{};
  Spatial opening{};
  each([&](u32 value, float mobility, Spatial screw) {
    matrix.add_square(screw, mobility);
    const float velocity = descent.rate == 0 ? 0 : descent.momentum * own.velocities[value] - descent.rate * mobility * own.slopes[value];
    own.velocities.set(value, velocity);
    opening = opening + screw * velocity;
  });
  const float damping = DAMPING * error + LEAST_DAMPING;
#pragma unroll
  for (int axis = 0; axis < 6; ++axis) matrix.at[axis][axis] += axis < 3 ? damping / (LEVER * LEVER) : damping;
  if (!matrix.factor()) return;
  const Spatial undo = matrix.solve(opening), pull = matrix.solve(twist);

  float squared = 1e-12f;
  if (descent.rate != 0) {
    each([&](u32 value, float mobility, Spatial screw) {
      const float velocity = own.velocities[value] - mobility * dot(screw, undo);
      own.velocities.set(value, velocity);
      squared += __fdividef(velocity * velocity, mobility);
    });
  }
  const float scale = fminf(descent.to_zero != 0 ? 2 * descent.to_zero / squared : 1, LONGEST * rsqrtf(squared));
  // The slopes have served, and now hold the values that the step leads to.
  for (u32 value = 1; value < backbone; value += 2) own.slopes.set(value, own.values[value]);
  each([&](u32 value, float mobility, Spatial screw) {
    const float velocity = own.velocities[value] * scale, old = own.values[value];
    const Hinge hinge = chain.hinges[value];
    float change = velocity + mobility * dot(screw, pull), ease = fminf(2 * own.eases[value], 1);
    const float deviation = hinge.deviation(old) + change;
    if (fabsf(deviation) > hinge.limit) {
      change -= deviation - copysignf(hinge.limit, deviation);
      ease = BLOCKED;
    }
    own.velocities.set(value, velocity);
    own.eases.set(value, ease);
    const bool waits = value < backbone && (value % 6 == PHI || value % 6 == PSI);
    (waits ? own.slopes : own.values).set(value, old + change);
  });
  for (u32 residue = 0; residue < chain.count; ++residue) {
    if (own.try_phi_psi(residue, {own.slopes[6 * residue + PHI], own.slopes[6 * residue + PSI]})) continue;
    own.eases.set(6 * residue + PHI, BLOCKED);
    own.eases.set(6 * residue + PSI, BLOCKED);
  }
  own.walk();
  shared.tip = own.tip;
}

// The residues from `first` up to `end` draw the arms together at first.
__device__ inline Outcome relax(Conformation& own, u32 first, u32 end, float cutoff) {
  const u32 count = own.chain.count;
  Spatial unused;
  float earlier = infinity(), stretch, riding;
  own.walk();
  for (u32 steps = 0; steps < ROUGH_STEPS; ++steps) {
    const float error = miss(own, unused);
    if (error < ROUGHLY || (steps % 4 == 0 && error > 0.8f * earlier)) break;
    if (steps % 4 == 0) earlier = error;
    step(own, steps < 4 ? first : 0, steps < 4 ? end : count, {});
  }
  if (miss(own, unused) > 2 * ROUGHLY) return {infinity(), miss(own, unused)};

  for (u32 value = 0; value < 7 * count; ++value) own.velocities.set(value, 0);
  float rate = FIRST_RATE, last = infinity();
  for (u32 steps = 0; steps < STEPS; ++steps) {
    const float backbone = score(own, riding);
    if ((steps == FIRST_CHECK && backbone > cutoff + FIRST_SLACK) || (steps == SECOND_CHECK && backbone > cutoff + SECOND_SLACK)) {
      score_restraints(own, stretch);
      return {infinity(), fmaxf(miss(own, unused), stretch)};
    }
    const bool has_lost = backbone + riding > last;
    last = backbone + riding;
    rate *= has_lost ? 0.6f : 1.1f;
    step(own, 0, count, {rate, has_lost ? 0 : MOMENTUM, 0});
  }

  float error = infinity();
  for (u32 steps = 0; steps < LAST_STEPS; ++steps) {
    const float strain = score_restraints(own, stretch);
    error = fmaxf(miss(own, unused), stretch < BRIDGED ? 0 : stretch);
    if (error < CLOSED) break;
    step(own, 0, count, stretch < BRIDGED ? Descent{} : Descent{1, 0, strain});
  }
  return {error < CLOSED ? score(own, riding) : infinity(), error};
}

}  // namespace kinscan::solve
