// One thread's conformation. With `attempt.cuh`, the twin of `attempt.rs`.
#pragma once

#include <kinscan/solve/chain.cuh>

namespace kinscan::solve {

// As `THREADS` in `cuda.rs`.
constexpr u32 THREADS = 32;

// One thread's array in global memory. A block's threads interleave theirs word by word, so that accesses
// coalesce.
template <class T>
struct Interleaved {
  static constexpr u32 WORDS = sizeof(T) / sizeof(float);

  float* __restrict__ first;

  // Takes room for `count` items from the thread's scratch.
  __device__ Interleaved(float*& scratch, u32 count) : first(scratch) { scratch += count * WORDS * THREADS; }

  __device__ T operator[](u32 index) const {
    float words[WORDS];
#pragma unroll
    for (u32 word = 0; word < WORDS; ++word) words[word] = first[(index * WORDS + word) * THREADS];
    T item;
    memcpy(&item, words, sizeof(T));
    return item;
  }

  __device__ void set(u32 index, T item) const {
    float words[WORDS];
    memcpy(words, &item, sizeof(T));
#pragma unroll
    for (u32 word = 0; word < WORDS; ++word) first[(index * WORDS + word) * THREADS] = words[word];
  }

  __device__ void add(u32 index, T item) const { set(index, (*this)[index] + item); }
};

struct Conformation {
  const Chain& chain;
  // These take `SCRATCH` of `cuda.rs` for each residue.
  Interleaved<float> values, slopes, velocities, eases;
  Interleaved<u32> poses;
  Interleaved<Frame> frames;
  Interleaved<Vector> points;
  // Moments about the origin, and forces.
  Interleaved<Spatial> wrenches;
  u32 joint;
  Frame tip;

  __device__ Conformation(const Chain& chain, float* scratch)
      : chain(chain),
        values(scratch, 7 * chain.count),
        slopes(scratch, 7 * chain.count),
        velocities(scratch, 7 * chain.count),
        eases(scratch, 7 * chain.count),
        poses(scratch, chain.count),
        frames(scratch, 3 * chain.count),
        points(scratch, SLOTS * chain.count),
        wrenches(scratch, 3 * chain.count) {}

  __device__ Turn turn(u32 value) const { return turn_of(values[value]); }
  __device__ Vector point(u32 residue, u32 slot) const { return points[SLOTS * residue + slot]; }

  __device__ Frame after(const Frame& frame, u32 atom) const {
    return next_frame(frame, turn(2 * atom + 1), chain.length(atom), turn(2 * atom + 2));
  }

  __device__ Frame before(const Frame& frame, u32 atom) const {
    return previous_frame(frame, turn(2 * atom - 1), chain.length(atom - 1), turn(2 * atom));
  }

  // Sets the frames from the values.
  __device__ void walk() {
    // One loop serves both arms, so that threads with different joints stay in step.
    const u32 last = 3 * chain.count - 2;
    Frame frame = chain.ends[0];
    for (u32 step = 1; step <= last; ++step) {
      const bool is_first = step <= joint;
      const u32 atom = is_first ? step : last + joint + 1 - step;
      if (step == joint + 1) frame = chain.ends[1];
      frames.set(atom, frame);
      if (step == joint) continue;
      const u32 bond = is_first ? atom : atom - 1;
      const Turn torsion = turn(2 * bond + 1), bend = turn(2 * bond + 2);
      frame = is_first ? next_frame(frame, torsion, chain.length(bond), bend) : previous_frame(frame, torsion, chain.length(bond), bend);
    }
    tip = frame;
  }

  // Sets the points from the frames.
  __device__ void place() const {
    for (u32 index = 0; index < chain.count; ++index) {
      const Residue& residue = chain.residues[index];
      const Frame own[3] = {frames[3 * index], frames[3 * index + 1], frames[3 * index + 2]};
#pragma unroll
      for (u32 slot = 0; slot < SLOTS; ++slot) {
        if (!residue.places(slot)) continue;
        Vector local = residue.points[slot];
        if (slot == SG) {
          const auto [sine, cosine] = turn(6 * chain.count + index);
          local = local + residue.swing[0] * cosine + residue.swing[1] * sine;
        }
        points.set(SLOTS * index + slot, own[carrier(slot)].point(local));
      }
    }
  }

  __device__ Pair phi_psi(u32 residue) const { return {values[6 * residue + PHI], values[6 * residue + PSI]}; }

  __device__ u32 map(u32 residue) const {
    const auto [trans, cis] = chain.residues[residue].maps;
    return trans != cis && turn(6 * residue - 6 + OMEGA).cosine > 0 ? cis : trans;
  }

  __device__ Pair nearest_phi_psi(u32 residue, Pair wish) const {
    return {chain.hinges[6 * residue + PHI].confine(wish.phi), chain.hinges[6 * residue + PSI].confine(wish.psi)};
  }

  __device__ bool try_phi_psi(u32 residue, Pair wish) const {
    const Pair pair = nearest_phi_psi(residue, wish);
    if (!chain.maps.allows(map(residue), pair)) return false;
    values.set(6 * residue + PHI, pair.phi);
    values.set(6 * residue + PSI, pair.psi);
    return true;
  }
};

}  // namespace kinscan::solve
