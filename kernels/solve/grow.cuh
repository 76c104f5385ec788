// Drawing residues anew. The twin of `grow.rs`, which explains the method and these constants.
#pragma once

#include <kinscan/solve/conformation.cuh>

namespace kinscan::solve {

constexpr u32 MOST_ARMS = 32, TRIES = 4;
constexpr float CIS_SHARE = 0.12f, FITS = 3.0f, STRIDE = 3.3f, NEAREST = 4.2f;
constexpr float GAP_COST = 1.0f, BEND_COST = 8.0f, SURPRISE_COST = 0.7f, ARM_COST = 0.5f, OUTLIER = 16.0f;

// The residues that are drawn, and the one where the arms meet.
struct Window {
  u32 first, middle, last;
};

// Where an arm ends, and its score.
struct Tip {
  Frame frame;
  float score;
};

// `larger - smaller`, or 0.
__device__ inline u32 excess(u32 larger, u32 smaller) { return max(larger, smaller) - smaller; }

// Draws a residue's phi and psi from its map, as far as they are free.
__device__ inline void draw(const Conformation& own, u32 residue, Random& random) {
  const u32 map = own.map(residue);
  const Hinge phi = own.chain.hinges[6 * residue + PHI], psi = own.chain.hinges[6 * residue + PSI];
  const auto stepped = [](Hinge hinge, float value) { return isinf(hinge.limit) ? value + TAU / 72 : hinge.mean; };
  Pair wish = own.phi_psi(residue);
  for (u32 tries = 0; tries < 8 + 72; ++tries) {
    const Pair drawn = tries < 8 ? own.chain.maps.draw(map, u32(random.bits() >> 32))
                                 : Pair{stepped(phi, wish.phi), stepped(psi, wish.psi)};
    if (phi.mobility > 0 && phi.stiffness == 0) wish.phi = drawn.phi;
    if (psi.mobility > 0 && psi.stiffness == 0) wish.psi = drawn.psi;
    if (own.try_phi_psi(residue, wish)) break;
  }
}

// Grows one arm from `frame` up to the middle residue, towards `goal`.
template <bool FORWARD>
__device__ Tip grow(const Conformation& own, Window window, Frame frame, Vector goal, u64 seed, u32 arm) {
  const Chain& chain = own.chain;
  const auto [first, middle, last] = window;
  Random random{seed + (u64(arm) << 32)};
  const u32 len = FORWARD ? excess(middle, first) : excess(last, middle);
  float total = 0;
  // Steps and tries are one loop, so that a thread that tries again does not hold the others back.
  for (u32 step = 0, tries = 1, misfits = 0; step < len; ++tries) {
    const u32 index = FORWARD ? first + step : last - step, next = FORWARD ? index + 1 : index - 1;
    draw(own, index, random);
    Frame alpha, carbonyl, end;
    Vector tip;
    if (FORWARD) {
      alpha = index == 0 ? frame : own.after(frame, 3 * index);
      carbonyl = own.after(alpha, 3 * index + 1);
      end = own.after(carbonyl, 3 * index + 2);
      tip = end.origin + end.x * chain.length(3 * next);
    } else {
      alpha = index + 1 == chain.count ? frame : own.before(frame, 3 * index + 2);
      end = carbonyl = own.before(own.before(alpha, 3 * index + 1), 3 * index);
      tip = own.before(end, 3 * next + 2).origin;
    }
    const Residue &drawn = chain.residues[index], &oxygens = chain.residues[min(index, next)];
    float score = 0, penalty = 0;
    const auto meet = [&](Vector point, u32 kind) {
      Vector unused;
      const float found = chain.field.score(point, kind, unused);
      score += found;
      penalty += fmaxf(found, 0);
    };
    meet(tip, NEUTRAL);
    if (drawn.places(CB)) meet(alpha.point(drawn.points[CB]), drawn.kinds[CB]);
    if (oxygens.places(O)) meet(carbonyl.point(oxygens.points[O]), oxygens.kinds[O]);
    float strain = square(fmaxf(norm(tip - chain.residues[next].tether) - chain.residues[next].slack, 0));
    if (chain.closes()) {
      const u32 left = FORWARD ? excess(last, next) : excess(next, first);
      strain += square(fmaxf(norm(tip - goal) - STRIDE * left - 2, 0));
    }
    const u32 low = FORWARD ? index : first, high = (FORWARD ? last : index) + 1;
#pragma unroll 4
    for (u32 other = 0; other < chain.count; ++other) {
      const bool counts = (other < low || other >= high) && chain.keeps_apart(other, next) &&
                          (chain.residues[other].present >> CA & 1);
      const float near = fmaxf(NEAREST * NEAREST - squared(tip - own.point(other, CA)), 0);
      strain += counts ? near : 0;
    }
    const bool fits = penalty + strain < FITS;
    if (!fits && tries < TRIES) continue;
    frame = end;
    total = total + score + strain;
    if (chain.residues[next].places(CA)) own.points.set(SLOTS * next + CA, tip);
    misfits += !fits;
    if (arm > 0 && misfits > len / 8) return {frame, infinity()};
    ++step;
    tries = 0;
  }
  return {frame, total};
}

// Draws the residues of `window`.
__device__ inline void regrow(Conformation& own, Window window, u32 arms, Random& random) {
  const Chain& chain = own.chain;
  const auto [first, middle, last] = window;
  for (u32 residue = first; residue <= last; ++residue) {
    const auto [trans, cis] = chain.residues[residue].maps;
    const u32 omega = 6 * residue + OMEGA - 6, chi = 6 * chain.count + residue;
    if (trans != cis && chain.hinges[omega].mobility > 0) own.values.set(omega, random.uniform() < CIS_SHARE ? 0 : PI);
    if (chain.hinges[chi].mobility > 0) {
      const u32 well = random.below(4);
      own.values.set(chi, well < 2 ? -1.1f : well == 2 ? PI : 1.1f);
    }
  }
  own.walk();
  own.place();
  const Frame start = own.frames[max(3 * first, 1u)], end = own.frames[min(3 * last + 2, 3 * chain.count - 2)];
  const u64 front_seed = random.bits(), back_seed = random.bits();
  const u32 fronts = first < middle ? min(arms, MOST_ARMS) : 1, backs = middle < last ? min(arms, MOST_ARMS) : 1;
  Tip tips[MOST_ARMS];
  for (u32 arm = 0; arm < fronts; ++arm) tips[arm] = grow<true>(own, window, start, end.origin, front_seed, arm);

  float least = infinity();
  u32 best_front = 0, best_back = 0;
  bool has_pair = false;
  Pair pair{};
  const u32 map = own.map(middle);
  const float length = chain.length(3 * middle), straight = own.turn(6 * middle + 2).cosine;
  for (u32 other = 0; other < backs; ++other) {
    const Tip tip = grow<false>(own, window, end, start.origin, back_seed, other);
    const Frame back = previous_frame(tip.frame, {0, 1}, chain.length(3 * middle + 1), own.turn(6 * middle + 4));
    for (u32 one = 0; one < fronts; ++one) {
      const Frame& front = tips[one].frame;
      float cost = ARM_COST * (tip.score + tips[one].score);
      bool is_allowed = false;
      Pair near{};
      if (chain.closes()) {
        const float gap = squared(front.origin + front.x * length - back.origin);
        cost += GAP_COST * gap + BEND_COST * square(dot(front.x, back.x) - straight);
        if (cost >= least) continue;
        const float phi = atan2f(dot(back.x, front.z), dot(back.x, front.y));
        near = own.nearest_phi_psi(middle, {phi, atan2f(dot(front.x, back.z), -dot(front.x, back.y))});
        is_allowed = chain.maps.allows(map, near);
        Pair unused;
        const float surprise = is_allowed ? chain.maps.surprise(map, near, unused) : OUTLIER;
        cost += SURPRISE_COST * surprise + 2 * BEND_COST * (1 - turn_of(near.phi - phi).cosine);
      }
      if (cost < least) {
        least = cost;
        best_front = one;
        best_back = other;
        has_pair = is_allowed;
        pair = near;
      }
    }
  }
  grow<true>(own, window, start, end.origin, front_seed, best_front);
  grow<false>(own, window, end, start.origin, back_seed, best_back);
  if (!(has_pair && own.try_phi_psi(middle, pair))) draw(own, middle, random);
}

}  // namespace kinscan::solve
