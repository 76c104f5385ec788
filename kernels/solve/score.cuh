// The score of a backbone, and its derivative by each value. The twin of `score.rs`, and of the functions of
// `contacts.rs` that it calls. Those explain the constants.
#pragma once

#include <kinscan/solve/conformation.cuh>

namespace kinscan::solve {

constexpr float SOFT = 12.0f, WALL = 50.0f, WALL_SQUARED = 2.8f * 2.8f;
constexpr float SOCKET_SQUARED = 1.7f * 1.7f, SOCKET_DEPTH = 1.5f;
constexpr float APART = 7.5f, TOUCH = 3.7f, SPRING = 8.0f, ECLIPSE = 1.5f, RIDING = 0.6f;

// A score, and its derivative by a squared distance.
struct Term {
  float score, slope;
};

__device__ inline Term bump(float height, float radius_squared, float squared) {
  const float inverse = __frcp_rn(radius_squared), left = fmaxf(1 - squared * inverse, 0);
  return {height * left * left, -2 * height * left * inverse};
}

__device__ inline Term overlap(float contact_squared, float squared) {
  const Term soft = bump(SOFT, contact_squared, squared), wall = bump(WALL, WALL_SQUARED, squared);
  return {soft.score + wall.score, soft.slope + wall.slope};
}

// A gradient at a point, as a moment about the origin and a force.
__device__ inline Spatial wrench(Vector point, Vector slope) { return {cross(point, slope), slope}; }

// Adds to the gradient of a slot, if it moves.
__device__ inline void push(const Conformation& own, u32 index, u32 slot, Vector slope) {
  const Residue& residue = own.chain.residues[index];
  if (residue.places(slot)) own.wrenches.add(3 * index + carrier(slot), wrench(own.point(index, slot), slope));
  if (slot == SG) {
    const u32 value = 6 * own.chain.count + index;
    const auto [sine, cosine] = own.turn(value);
    own.slopes.add(value, dot(own.frames[3 * index + 1].vector(residue.swing[1] * cosine - residue.swing[0] * sine), slope));
  }
}

// The overlaps and hydrogen bonds among the chain's residues.
__device__ inline float score_pairs(const Conformation& own) {
  const Chain& chain = own.chain;
  float score = 0;
  for (u32 one = 2; one < chain.count; ++one) {
    const Vector centre = own.frames[3 * one + CA].origin;
    const Residue& first = chain.residues[one];
    Vector points[SLOTS];
#pragma unroll
    for (u32 slot = 0; slot < SLOTS; ++slot) points[slot] = own.point(one, slot);
    for (u32 other = one + 1 == chain.count; other + 1 < one; ++other) {
      if (squared(centre - own.frames[3 * other + CA].origin) > APART * APART || !chain.keeps_apart(one, other)) continue;
      const Residue& second = chain.residues[other];
      // The bit `8 * slot + other's slot` is set for each two slots that meet.
      u64 near = 0;
#pragma unroll
      for (u32 slot = 0; slot < SLOTS; ++slot) {
        if (slot == SG || !(second.present >> slot & 1)) continue;
        const Vector point = own.point(other, slot);
        const auto mark = [&](u32 mine, float limit) {
          near |= u64(squared(points[mine] - point) < limit && (first.present >> mine & 1)) << (8 * mine + slot);
        };
#pragma unroll
        for (u32 mine = 0; mine <= CB; ++mine) {
          if (slot != SOCKET) mark(mine, TOUCH * TOUCH);
        }
        if (slot == O || slot == SOCKET) mark(O + SOCKET - slot, SOCKET_SQUARED);
      }
      for (; near != 0; near &= near - 1) {
        const u32 bit = __ffsll(near) - 1, mine = bit / 8, slot = bit % 8;
        const Vector between = own.point(one, mine) - own.point(other, slot);
        const Term term = mine == SOCKET || slot == SOCKET
                              ? bump(-SOCKET_DEPTH, SOCKET_SQUARED, squared(between))
                              : overlap(chain.contacts[first.kinds[mine]][second.kinds[slot]], squared(between));
        if (term.slope == 0) continue;
        score += term.score;
        push(own, one, mine, between * (2 * term.slope));
        push(own, other, slot, between * (-2 * term.slope));
      }
    }
  }
  return score;
}

__device__ inline float score_sentinels(const Conformation& own) {
  const Chain& chain = own.chain;
  float score = 0;
  for (u32 rank = 0; rank < chain.sentinel_count; ++rank) {
    const Point sentinel = chain.sentinels[rank];
    for (u32 index = 0; index < chain.count; ++index) {
      for (u32 slot = 0; slot <= CB && index != sentinel.residue; ++slot) {
        const Vector between = own.point(index, slot) - sentinel.position;
        if (!chain.residues[index].places(slot) || squared(between) >= TOUCH * TOUCH) continue;
        const Term term = overlap(chain.contacts[chain.residues[index].kinds[slot]][sentinel.label], squared(between));
        score += term.score;
        push(own, index, slot, between * (2 * term.slope));
      }
    }
  }
  return score;
}

// The restraints' score. `worst` gets the most that one misses by.
__device__ inline float restrain(const Conformation& own, float& worst) {
  float score = worst = 0;
  for (u32 rank = 0; rank < own.chain.restraint_count; ++rank) {
    const Restraint& restraint = own.chain.restraints[rank];
    const auto at = [&](const Point& end) { return end.residue == NONE ? end.position : own.point(end.residue, end.label); };
    const Vector between = at(restraint.ends[0]) - at(restraint.ends[1]);
    const float distance = fmaxf(norm(between), 0.01f);
    const float miss = distance - fminf(fmaxf(distance, restraint.shortest), restraint.longest);
    score += SPRING * miss * miss;
    worst = fmaxf(worst, fabsf(miss));
    for (u32 side = 0; side < 2; ++side) {
      const Point& end = restraint.ends[side];
      if (end.residue != NONE) push(own, end.residue, end.label, between * ((side ? -2 : 2) * SPRING * miss / distance));
    }
  }
  return score;
}

// Adds to each hinge's slope the torque of all that it carries, which is what lies towards the joint.
__device__ inline void reduce(const Conformation& own) {
  Spatial sum{};
  for (u32 step = 1; step <= 3 * own.chain.count - 2; ++step) {
    const bool is_first = step <= own.joint;
    const u32 atom = is_first ? own.joint + 1 - step : step;
    if (step == own.joint + 1) sum = {};
    const Frame frame = own.frames[atom];
    const Vector without = sum.angular - cross(frame.origin, sum.linear);
    sum = sum + own.wrenches[atom];
    const Vector with = sum.angular - cross(frame.origin, sum.linear);
    own.slopes.add(2 * atom, is_first ? dot(frame.z, with) : -dot(frame.z, without));
    own.slopes.add(2 * atom + 1, is_first ? dot(frame.x, without) : -dot(frame.x, with));
  }
}

// Sets the slopes. Returns the backbone's score, and gives `riding` that of the side chains on it.
__device__ inline float score(const Conformation& own, float& riding) {
  const Chain& chain = own.chain;
  own.place();
  float score = riding = 0;
#pragma unroll 7
  for (u32 value = 0; value < 7 * chain.count; ++value) {
    const Hinge hinge = chain.hinges[value];
    const float deviation = hinge.deviation(own.values[value]);
    own.slopes.set(value, hinge.stiffness * deviation);
    score += 0.5f * hinge.stiffness * deviation * deviation;
  }
  for (u32 index = 0; index < chain.count; ++index) {
    const Residue& residue = chain.residues[index];
    Pair slopes;
    score += chain.maps.surprise(own.map(index), own.phi_psi(index), slopes);
    // Gathered in registers, so that the field's loads need not wait for each other.
    Spatial sums[3] = {};
    Vector slope;
#pragma unroll
    for (u32 slot = 0; slot < SLOTS; ++slot) {
      if (slot == SG || !residue.places(slot)) continue;
      const Vector point = own.point(index, slot);
      score += chain.field.score(point, residue.kinds[slot], slope);
      sums[carrier(slot)] = sums[carrier(slot)] + wrench(point, slope);
    }
    const u32 pose = own.poses[index];
    const Frame frame = own.frames[3 * index + 1];
    for (u32 rank = 0; rank < residue.probe_count && pose != NONE; ++rank) {
      const Point probe = chain.probes[residue.first_probe + pose * residue.probe_count + rank];
      const Vector point = frame.point(probe.position);
      riding += RIDING * chain.field.score(point, probe.label, slope);
      sums[1] = sums[1] + wrench(point, slope * RIDING);
    }
#pragma unroll
    for (u32 atom = 0; atom < 3; ++atom) own.wrenches.set(3 * index + atom, sums[atom]);
    own.slopes.add(6 * index + PHI, slopes.phi);
    own.slopes.add(6 * index + PSI, slopes.psi);
    if (residue.places(SG)) {
      const auto [sine, cosine] = turn_of(3 * own.values[6 * chain.count + index]);
      score += ECLIPSE * (1 + cosine) + chain.field.score(own.point(index, SG), residue.kinds[SG], slope);
      own.slopes.add(6 * chain.count + index, -3 * ECLIPSE * sine);
      push(own, index, SG, slope);
    }
  }
  float unused;
  score += score_pairs(own) + score_sentinels(own) + restrain(own, unused);
  reduce(own);
  return score;
}

// Sets the slopes from the restraints alone, and returns as `restrain` does.
__device__ inline float score_restraints(const Conformation& own, float& worst) {
  worst = 0;
  if (own.chain.restraint_count == 0) return 0;
  own.place();
  for (u32 atom = 0; atom < 3 * own.chain.count; ++atom) own.wrenches.set(atom, {});
  for (u32 value = 0; value < 7 * own.chain.count; ++value) own.slopes.set(value, 0);
  const float score = restrain(own, worst);
  reduce(own);
  return score;
}

}  // namespace kinscan::solve
