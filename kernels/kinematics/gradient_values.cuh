// What the gradient pass gives the descent and the ascent to work with, and what its threads keep between steps.
#pragma once
#include <kinscan/kinematics/ascent.cuh>

namespace kinscan::kinematics {

// The `Frames` of the gradient pass.
struct Rotations {
  using Value = Quaternion;
  using Bond = Quaternion;

  SharedRows rows = SharedRows::first();

  static __device__ __forceinline__ Quaternion identity() { return {0, 0, 0, 1}; }
  static __device__ __forceinline__ Quaternion renormalised(const Quaternion& q) { return q.renormalised(); }

  static __device__ __forceinline__ Quaternion combine(const Quaternion& earlier, const Quaternion& later) {
    return (earlier * later).renormalised();
  }

  __device__ __forceinline__ Quaternion load(u32 cell) const { return rows[cell].quaternion(); }
  __device__ __forceinline__ void store(Step step, const Quaternion& q) const { rows.set(step.cell(), Row::of(q)); }
  __device__ __forceinline__ Bond bond_at(u32 cell) const { return load(cell); }

  static __device__ __forceinline__ Quaternion advance(const Quaternion& before, Step step, const Bond& own) {
    const Quaternion turned = before * own;
    return step.is_load() ? own : turned;
  }
};

// The scans of one launch.
enum Scan : u32 { ROTATIONS, FORCES, TORQUES };

using RotationCarry = Carry<GRADIENT_THREADS, Quaternion, CombineFrames<Rotations>>;

// In place of a look-back, the prefix that an earlier launch found.
struct KnownRotation {
  const Quaternion* entry;

  __device__ __forceinline__ void prefetch() const {}
  __device__ __forceinline__ void publish(const Quaternion&, bool) const {}
  __device__ __forceinline__ Quaternion prefix() const { return *entry; }
};

// A jump's moment joins the sum only on the way to its parent, since a long one would drown the jump's own torque. It
// waits in the jump's wrench, whose number takes the place of a length.
struct JumpMoments {
  bool any;
  const Wrench* wrenches;

  static __device__ __forceinline__ Row holding(u32 wrench) {
    Row row{};
    memcpy(&row.w, &wrench, sizeof wrench);
    return row;
  }

  __device__ __forceinline__ Vector gain(Row row) const {
    u32 wrench;
    memcpy(&wrench, &row.w, sizeof wrench);
    return wrenches[wrench].torque;
  }
};

// What a thread keeps of a bond's row for the last step. In f32 a sine and cosine are quickly made again, so it keeps the
// two angles, and saves registers. So it does to second order, where it has none to spare.
template <bool KEEPS_SINES = sizeof(Scalar) == 8 && !SECOND_ORDER>
struct Bend {
  Real angles[2];

  static __device__ __forceinline__ Bend of(const Row& row) { return {{row.y, row.z}}; }
  __device__ __forceinline__ SineCosine angle() const { return sin_cos(angles[0]); }
  __device__ __forceinline__ SineCosine torsion() const { return sin_cos(angles[1]); }
};

template <>
struct Bend<true> {
  SineCosine sines[2];

  static __device__ __forceinline__ Bend of(const Row& row) { return {{sin_cos(row.y), sin_cos(row.z)}}; }
  __device__ __forceinline__ SineCosine angle() const { return sines[0]; }
  __device__ __forceinline__ SineCosine torsion() const { return sines[1]; }
};

}  // namespace kinscan::kinematics
