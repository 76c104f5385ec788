// The tangent pass: the rates of internal coordinates to velocities, or to the rates of frames. The twin of
// `cpu/tangent.rs`.
//
// It is the forward pass with a third kind of frame, which carries its twist along with it.
#pragma once
#include <kinscan/kinematics/descent.cuh>

namespace kinscan::kinematics {

// A pose, with its angular velocity and the velocity of its origin. Both are along the axes that the pose is given in.
struct Motion {
  Quaternion rotation;
  Vector position, spin, velocity;
};

// Until a bonded node is placed, `places` has its joint's spin in its own frame and then its length, and the first number
// of its velocity is that length's rate.
struct Motions {
  using Value = Motion;

  struct Bond {
    Quaternion rotation;
    Vector spin;
    Real length, stretch;
  };

  struct alignas(2 * sizeof(Scalar)) Pair {
    Real y, z;
  };

  Row* rotations;
  // The position, and then the spin's x. Its y and z are in `spins`.
  Row* places;
  Pair* spins;
  Vector* velocities;

  static __device__ __forceinline__ Motion identity() { return {{0, 0, 0, 1}, {0, 0, 0}, {0, 0, 0}, {0, 0, 0}}; }

  static __device__ __forceinline__ Motion renormalised(const Motion& own) {
    return {own.rotation.renormalised(), own.position, own.spin, own.velocity};
  }

  static __device__ __forceinline__ Motion combine(const Motion& earlier, const Motion& later) {
    const Quaternion& turn = earlier.rotation;
    const Vector x = turn.x_axis(), y = turn.y_axis(), z = cross(x, y);
    const auto added = [&](const Vector& sum, const Vector& local) { return sum + x * local.x + y * local.y + z * local.z; };
    const Vector step = x * later.position.x + y * later.position.y + z * later.position.z;
    return {(turn * later.rotation).renormalised(), earlier.position + step, added(earlier.spin, later.spin),
            add_cross(added(earlier.velocity, later.velocity), earlier.spin, step)};
  }

  __device__ __forceinline__ Motion load(u32 slot) const {
    const Row place = places[slot];
    const Pair spin = spins[slot];
    return {rotations[slot].quaternion(), place.vector(), {place.w, spin.y, spin.z}, velocities[slot]};
  }

  __device__ __forceinline__ void store(u32 slot, const Motion& own, bool whole = true) const {
    if (whole) rotations[slot] = Row::of(own.rotation), spins[slot] = {own.spin.y, own.spin.z};
    places[slot] = Row::of(own.position, own.spin.x);
    velocities[slot] = own.velocity;
  }

  __device__ __forceinline__ void store(Step step, const Motion& own) const { store(step.slot(), own, FRAMES || step.is_kept()); }

  __device__ __forceinline__ Bond bond_at(u32 slot) const {
    const Row place = places[slot];
    return {rotations[slot].quaternion(), place.vector(), place.w, velocities[slot].x};
  }

  static __device__ __forceinline__ Motion bond(const Motion& parent, const Bond& bond) {
    const Quaternion rotation = parent.rotation * bond.rotation;
    const Vector axis = rotation.x_axis(), step = axis * bond.length, spin = parent.spin + rotation.rotate(bond.spin);
    return {rotation, parent.position + step, spin, add_cross(parent.velocity + axis * bond.stretch, spin, step)};
  }

  __device__ __forceinline__ Motion advance(const Motion& before, Step step, const Bond& own) const {
    if (step.is_bond()) return bond(before, own);
    const Motion stored = load(step.slot());
    return step.code() == Step::JUMP ? combine(before, stored) : stored;
  }

  // All threads together put `prefix` before the first `count` velocities, and leave the rest of those motions be.
  __device__ __forceinline__ void prepend(const Motion prefix, u32 count) const {
    const Vector x = prefix.rotation.x_axis(), y = prefix.rotation.y_axis(), z = cross(x, y);
    const Vector by_x = cross(prefix.spin, x), by_y = cross(prefix.spin, y), by_z = cross(prefix.spin, z);
#pragma unroll 2
    for (u32 slot = threadIdx.x; slot < count; slot += TANGENT_THREADS) {
      const Row place = places[slot];
      const Vector own = velocities[slot];
      velocities[slot] = prefix.velocity + x * own.x + y * own.y + z * own.z + by_x * place.x + by_y * place.y + by_z * place.z;
    }
  }
};

using TangentWork = Work<TANGENT_THREADS>;

// Fills shared memory with what each bonded node holds until it is placed, and with the motions of the anchors.
__device__ __forceinline__ Program load_joints(const TangentWork& work, const Motions& motions) {
  constexpr u32 THREADS = TANGENT_THREADS, ROUND = TangentWork::ROUND;
  const Anchor first_anchor = work.first_anchor();
  Program program;
#pragma unroll 1
  for (u32 first = threadIdx.x; first < TILE; first += ROUND * THREADS) {
    u32 nodes[ROUND];
    Row rows[ROUND], rates[ROUND];
    work.find_nodes(nodes, first);
    work.read_rows(nodes, rows);
#pragma unroll
    for (u32 k = 0; k < ROUND; ++k) rates[k] = work.rows().second(nodes[k]);
    if (first < THREADS) program = Program(work.own, THREADS);
    work.wrap_angles(rows);
#pragma unroll
    for (u32 k = 0, slot = first; k < ROUND; ++k, slot += THREADS) {
      motions.rotations[slot] = Row::of(bond_rotation(rows[k]));
      motions.places[slot] = Row::of(bond_spin(rows[k], rates[k]), rows[k].x);
      motions.velocities[slot].x = rates[k].x;
    }
  }
  __syncthreads();
  if (work.tile.anchors == 0) return program;
#pragma unroll 1
  for (u32 i = threadIdx.x; i < work.tile.anchors; i += THREADS) {
    const AnchorRows anchor = work.with_rows(i < THREADS ? first_anchor : work.own.anchors()[i]);
    const Motion parent = anchor.import == NONE ? Motions::identity() : work.exported<Motion>()[anchor.import];
    if (anchor.is_jump()) {
      const Vector turn_rate = work.rows().second(work.rotation_row(anchor)).vector();
      // The left Jacobian of a rotation vector is the transpose of its right one.
      const Motion own{rotation_from_vector(anchor.turn), anchor.translation, turn_gradient(anchor.turn, turn_rate),
                       work.rows().second(work.node(anchor.slot())).vector()};
      motions.store(anchor.slot(), anchor.import == NONE ? own : Motions::combine(parent, own));
    } else {
      motions.store(anchor.slot(), Motions::bond(parent, motions.bond_at(anchor.slot())));
    }
  }
  __syncthreads();
  return program;
}

extern "C" __global__ void __launch_bounds__(TANGENT_THREADS, TANGENT_BLOCKS) tangent(const Sweep sweep, const Buffers buffers) {
  const auto work = TangentWork::draw(sweep, buffers);
  const Tile& tile = work.tile;
  Row* rotations = held(reinterpret_cast<Row*>(dynamic_shared));
  const auto spins = reinterpret_cast<Motions::Pair*>(rotations + 2 * TILE);
  Real* velocities = held(work.aligned_as_output(reinterpret_cast<Real*>(spins + TILE)));
  const Motions motions{rotations, rotations + TILE, spins, reinterpret_cast<Vector*>(velocities)};
  const Carry<TANGENT_THREADS, Motion, CombineFrames<Motions>> carry{work};

  __shared__ Motion prefix;
  carry.prefetch();
  const Program program = load_joints(work, motions);
  place_spine(work, program.spine, motions, carry);
  __syncthreads();
  place_branches(work, program, motions, carry, prefix);
  __syncthreads();

  const auto placed = [&](u32 slot) {
    const Motion own = motions.load(slot);
    return slot < tile.open ? Motions::combine(prefix, own) : Motions::renormalised(own);
  };
#pragma unroll 1
  for (u32 i = threadIdx.x; i < tile.exports; i += TANGENT_THREADS) {
    work.exported<Motion>()[tile.first_export + i] = placed(work.own.exports()[i].slot);
  }
  if constexpr (FRAMES) {
    work.write_columns([&](u32 slot, u32 column, const Vector& axis) {
      const Motion own = placed(slot);
      return Row::of(column == 3 ? own.velocity : cross(own.spin, own.rotation.rotate(axis)));
    });
  } else {
    if (tile.open > 0) {
      if (tile.exports > 0) __syncthreads();
      motions.prepend(prefix, tile.open);
      __syncthreads();
    }
    work.write_vectors(velocities);
  }
}

}  // namespace kinscan::kinematics
