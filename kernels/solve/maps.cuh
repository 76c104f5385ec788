// The Ramachandran distributions of a loop's residues. The twin of `maps.rs`.
#pragma once

#include <kinscan/solve/frame.cuh>

namespace kinscan::solve {

// Phi and psi, or the derivatives by them.
struct Pair {
  float phi, psi;
};

struct Maps {
  static constexpr u32 SIDE = 72, NODES = SIDE * SIDE, DRAWS = 4096;

  const float* surprises;
  const unsigned char* allowed;
  const unsigned short* draws;

  // The node before an angle, and how far on the angle is.
  static __device__ u32 locate(float angle, float& beyond) {
    const float place = angle * (SIDE / TAU) + 16.5f * SIDE;
    beyond = place - float(u32(place));
    return u32(place) % SIDE;
  }

  __device__ bool allows(u32 map, Pair pair) const {
    float unused;
    return __ldg(allowed + map * NODES + locate(pair.phi, unused) * SIDE + locate(pair.psi, unused));
  }

  __device__ float surprise(u32 map, Pair pair, Pair& slopes) const {
    float down, across;
    const u32 row = locate(pair.phi, down), left = locate(pair.psi, across), right = (left + 1) % SIDE;
    const float* upper = surprises + map * NODES + row * SIDE;
    const float* lower = surprises + map * NODES + (row + 1) % SIDE * SIDE;
    const float above = __ldg(upper + right) - __ldg(upper + left), below = __ldg(lower + right) - __ldg(lower + left);
    const float first = __ldg(upper + left) + across * above, second = __ldg(lower + left) + across * below;
    slopes = {(second - first) * (SIDE / TAU), (above + down * (below - above)) * (SIDE / TAU)};
    return first + down * (second - first);
  }

  // Phi and psi, for 32 random bits.
  __device__ Pair draw(u32 map, u32 bits) const {
    const u32 node = __ldg(draws + map * DRAWS + bits % DRAWS);
    const auto angle = [](u32 node, u32 bits) { return (node + ((bits & 1023) + 0.5f) / 1024) * (TAU / SIDE) - PI; };
    return {angle(node / SIDE, bits >> 12), angle(node % SIDE, bits >> 22)};
  }
};

}  // namespace kinscan::solve
