// A loop as the search sees it. The twin of `chain.rs`, which says what the fields mean.
#pragma once

#include <kinscan/solve/field.cuh>
#include <kinscan/solve/maps.cuh>

namespace kinscan::solve {

// The places of a residue's values among its six.
constexpr u32 PHI = 1, PSI = 3, OMEGA = 5;
// A residue's slots.
constexpr u32 CA = 1, O = 3, CB = 4, SG = 5, SOCKET = 6, SLOTS = 7;
constexpr u32 NONE = ~0u;

// Which of its residue's backbone atoms a slot rides on.
__device__ inline u32 carrier(u32 slot) { return slot == 0 || slot == SOCKET ? 0 : slot == 2 || slot == O ? 2 : 1; }

struct Hinge {
  float mean, stiffness, limit, mobility;

  __device__ float confine(float value) const {
    const float off = value - mean;
    return mean + fminf(fmaxf(kinematics::wrapped(off), -limit), limit);
  }

  __device__ float deviation(float value) const { return value - mean - PI * rintf((value - mean) * (1 / PI)); }
};

struct Residue {
  Vector points[SLOTS];
  Vector swing[2];
  float lengths[3];
  Vector tether;
  float slack;
  u32 kinds[SLOTS];
  u32 placed, present;
  u32 maps[2];
  u32 first_probe, probe_count;
  u32 pose;

  __device__ bool places(u32 slot) const { return placed >> slot & 1; }
};

struct Point {
  Vector position;
  u32 residue, label;
};

struct Restraint {
  Point ends[2];
  float shortest, longest;
};

// As `Tables` in `cuda.rs`.
struct Chain {
  const Residue* __restrict__ residues;
  const Hinge* __restrict__ hinges;
  const Point* __restrict__ probes;
  const Restraint* __restrict__ restraints;
  const Point* __restrict__ sentinels;
  Maps maps;
  Field field;
  Frame ends[2];
  u32 has_ends[2];
  float contacts[KINDS][KINDS];
  // Of residues, the anchors included.
  u32 count;
  u32 period;
  u32 restraint_count, sentinel_count;

  __device__ bool closes() const { return has_ends[0] && has_ends[1]; }
  __device__ float length(u32 atom) const { return residues[atom / 3].lengths[atom % 3]; }

  __device__ bool keeps_apart(u32 one, u32 other) const {
    const u32 apart = max(one, other) - min(one, other);
    return apart > 1 && max(apart, period) - min(apart, period) > 1;
  }
};

}  // namespace kinscan::solve
