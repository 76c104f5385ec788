// The tangent pass: the rates of internal coordinates to velocities, or to the rates of frames. The twin of
// `cpu/tangent.rs`.
//
// It is the forward pass with a third kind of frame, which carries its twist along with it.
#pragma once
#include <kinscan/kinematics/descent.cuh>
#include <kinscan/kinematics/output.cuh>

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

  SharedRows rotations = SharedRows::first();
  // The position, and then the spin's x. Its y and z are in `spins`.
  SharedRows places = rotations.next();
  Pair* spins = places.next().as<Pair>();
  Vector* velocities = reinterpret_cast<Vector*>(spins + TILE);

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

  __device__ __forceinline__ Motion load(u32 cell) const {
    const Row place = places[cell];
    const Pair spin = spins[cell];
    return {rotations[cell].quaternion(), place.vector(), {place.w, spin.y, spin.z}, velocities[cell]};
  }

  __device__ __forceinline__ void store(u32 cell, const Motion& own, bool whole = true) const {
    if (whole) rotations.set(cell, Row::of(own.rotation)), spins[cell] = {own.spin.y, own.spin.z};
    places.set(cell, Row::of(own.position, own.spin.x));
    velocities[cell] = own.velocity;
  }

  __device__ __forceinline__ void store(Step step, const Motion& own) const { store(step.cell(), own, FRAMES || step.is_kept()); }

  __device__ __forceinline__ Bond bond_at(u32 cell) const {
    const Row place = places[cell];
    return {rotations[cell].quaternion(), place.vector(), place.w, velocities[cell].x};
  }

  static __device__ __forceinline__ Motion bond(const Motion& parent, const Bond& bond) {
    const Quaternion rotation = parent.rotation * bond.rotation;
    const Vector axis = rotation.x_axis(), step = axis * bond.length, spin = parent.spin + rotation.rotate(bond.spin);
    return {rotation, parent.position + step, spin, add_cross(parent.velocity + axis * bond.stretch, spin, step)};
  }

  __device__ __forceinline__ Motion advance(const Motion& before, Step step, const Bond& own) const {
    if (step.is_bond()) return bond(before, own);
    const Motion stored = load(step.cell());
    return step.code() == Step::JUMP ? combine(before, stored) : stored;
  }
};

using TangentWork = Work<TANGENT_THREADS>;

// Fills shared memory with what each bonded node holds until it is placed, and with the motions of the anchors.
__device__ __forceinline__ Run load_joints(const TangentWork& work, Seats seats, const Motions& motions) {
  constexpr u32 THREADS = TANGENT_THREADS, ROUND = TangentWork::ROUND;
  const Anchor first_anchor = work.first_anchor();
  Run run;
#pragma unroll 1
  for (u32 first = threadIdx.x; first < TILE; first += ROUND * THREADS, seats = seats.after(ROUND)) {
    u32 nodes[ROUND];
    Row rows[ROUND], rates[ROUND];
    work.find_nodes(nodes, first);
    work.rows().input(nodes, rows);
#pragma unroll
    for (u32 k = 0; k < ROUND; ++k) rates[k] = work.rows().second(nodes[k]);
    if (first < THREADS) run = Run::of(work.own);
    work.wrap_angles(rows, seats);
#pragma unroll
    for (u32 k = 0; k < ROUND; ++k) {
      if (!seats.is_bond(k)) continue;
      const u32 cell = seats.cell<THREADS>(first, k);
      motions.rotations.set(cell, Row::of(bond_rotation(rows[k])));
      motions.places.set(cell, Row::of(bond_spin(rows[k], rates[k]), rows[k].x));
      motions.velocities[cell].x = rates[k].x;
    }
  }
  work.each_anchor(work.with_rows(first_anchor), [&](const AnchorRows& anchor) {
    if (!anchor.is_jump()) return;
    const Vector turn_rate = work.rows().second(work.rotation_row(anchor)).vector();
    // The left Jacobian of a rotation vector is the transpose of its right one.
    motions.store(anchor.seat.cell(), {rotation_from_vector(anchor.turn), anchor.translation, turn_gradient(anchor.turn, turn_rate),
                                        work.rows().second(work.node(anchor.seat.slot())).vector()});
  });
  work.each_import([=](const Anchor& anchor) {
    const Step step = anchor.step();
    motions.store(step.cell(), motions.advance(work.exported<Motion>()[anchor.import], step, motions.bond_at(step.cell())));
  });
  return run;
}

extern "C" __global__ void __launch_bounds__(TANGENT_THREADS, TANGENT_BLOCKS)
    tangent(const __grid_constant__ Sweep sweep, const __grid_constant__ Buffers buffers) {
  const auto work = TangentWork::draw(sweep, buffers);
  const Tile& tile = work.tile;
  const Seats seats = work.seats();
  const Motions motions;
  const Carry<TANGENT_THREADS, Motion, CombineFrames<Motions>> carry{work};

  __shared__ Motion prefix;
  const Run run = load_joints(work, seats, motions);
  const Branches branches(work.own, TANGENT_THREADS);
  const Chunk first_branches = branches.first();
  place_spine(work, run, motions, carry);
  place_branches(branches, first_branches, motions);
  await_prefix(work, carry, prefix);
  __syncthreads();

  const auto placed = [&](Seat seat) {
    const Motion own = motions.load(seat.cell());
    return seat.slot() < tile.open ? Motions::combine(prefix, own) : Motions::renormalised(own);
  };
#pragma unroll 1
  for (u32 i = threadIdx.x; i < tile.exports; i += TANGENT_THREADS) {
    work.exported<Motion>()[tile.first_export + i] = placed(work.own.exports()[i].seat);
  }
  if constexpr (FRAMES) {
    write_columns(work, [&](Seat seat, u32 column, const Vector& axis) {
      const Motion own = placed(seat);
      return Row::of(column == 3 ? own.velocity : cross(own.spin, own.rotation.rotate(axis)));
    });
  } else {
    if (tile.exports > 0) __syncthreads();
    // Only the velocities need the prefix.
    const Vector x = prefix.rotation.x_axis(), y = prefix.rotation.y_axis(), z = cross(x, y), drift = prefix.velocity;
    const Vector by_x = cross(prefix.spin, x), by_y = cross(prefix.spin, y), by_z = cross(prefix.spin, z);
    const auto moved = [&](u32 cell, const Vector& own) {
      const Row place = motions.places[cell];
      return drift + x * own.x + y * own.y + z * own.z + by_x * place.x + by_y * place.y + by_z * place.z;
    };
    write_vectors(work, seats, motions.rotations, moved, [&](u32 cell) { return motions.velocities[cell]; });
  }
}

}  // namespace kinscan::kinematics
