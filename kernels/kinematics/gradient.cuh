// The gradient pass. The twin of `cpu/gradient.rs`.
//
// A node's derivatives are components of its subtree's force and torque. The force is a sum over the subtree. So is
// the torque about the node's parent: its terms are the *moments*, each node's vector from its parent crossed with its
// subtree's force. Neither needs a position, so nothing depends on the distance from the origin. And the walks only
// add, which leaves the geometry to steps where every thread is busy and no banks conflict:
//
//   1. Orient the tile as the forward pass does, and meanwhile sum the forces.
//   2. Turn each force into a moment.
//   3. Sum the moments.
//   4. Resolve each torque along the axes of the node's degrees of freedom.
//
// With FRAMES the gradient is with respect to whole frames, which adds a torque at each node in step 2.
//
// Rotations flow down a segment and sums up. Where every segment spans few tiles, those are on the card together, and
// `gradient` does it all in one launch. Otherwise `orient` leaves each tile the rotation that it starts from, and
// `oriented_gradient` takes the tiles backwards.
#pragma once
#include <kinscan/kinematics/gradient_cells.cuh>

namespace kinscan::kinematics {

// STAGED is for the two-launch form, which alone can have several generations.
template <bool STAGED>
class GradientTile : GradientCells {
  static constexpr u32 SLOTS = GradientWork::SLOTS, ROUND = GradientWork::ROUND;

 public:
  __device__ __forceinline__ explicit GradientTile(const GradientWork& work) : GradientCells{work} {}

  __device__ __forceinline__ Quaternion* entry() const { return work.sweep.entries + work.own.number; }

  // Stores the rotations that the tile starts from and exports.
  __device__ __forceinline__ void orient() {
    __shared__ Quaternion prefix;
    const Run run = Run::of(work.own);
    load<false>();
    const RotationCarry carry{work};
    place_spine(work, run, rotations, carry);
    await_prefix(work, carry, prefix);
    __syncthreads();
    const Tile& tile = work.tile;
    if (threadIdx.x == 0 && tile.open > 0) *entry() = prefix;
    for (u32 i = threadIdx.x; i < tile.exports; i += THREADS) {
      work.exported()[tile.first_export + i].rotation = placed(work.own.exports()[i].seat, prefix).renormalised();
    }
  }

  template <class Carry>
  __device__ __forceinline__ void differentiate(const Carry& down) {
    __shared__ Quaternion prefix;
    __shared__ Vector later;
    load<true>();

    // One copy of the code serves both sums, which keeps the kernel near the size of the instruction cache. With
    // imports to add, that loop would spill registers.
#pragma unroll(STAGED ? 2 : 1)
    for (u32 scan = FORCES; scan <= TORQUES; ++scan) {
      const SumCarry up{work, scan};
      const bool passes_wrenches = work.tile.flags & Tile::PASSES_WRENCHES;
      const Chunk mirrored = mirrored_run(work);
      Run run;
      Chunk ends;
      if (scan == FORCES) run = Run::of(work.own), ends = work.run_ends();
      __syncthreads();
      if constexpr (STAGED) add_imports(scan == FORCES ? &Wrench::force : &Wrench::torque);
      const JumpMoments jumps{scan == TORQUES && passes_wrenches, work.wrenches()};
      if (jumps.any) {
        detail::out_of_line([jumps, sums = sums, branches = branches()] { sum_branches<true>(branches, branches.last(), sums, jumps); });
      } else {
        sum_branches<false>(branches(), last_branches, sums, jumps);
      }
      // The rotations' stages share the barriers of the forces'.
      if (scan == FORCES) fold_run(run, rotations);
      __syncthreads();
      if (scan == FORCES) {
        if (work.scans_ends()) {
          const Aggregate<Quaternion> turn = scan_ends(ends, rotations);
          if (lane_place() == WARP_SIZE - 1) down.publish(turn.value, turn.has_head);
        }
        down.prefetch();
      }
      up.prefetch();
      sum_spine(up, mirrored, sums, jumps);
      if (scan == FORCES) {
        const Chunk first_branches = branches().first();
        place_run(run, rotations);
        work.prefetch_tile(THREADS / WARP_SIZE - 1);
        __syncthreads();
        place_branches(branches(), first_branches, rotations);
        last_branches = branches().last();
        await_prefix(work, down, prefix);
      }
      marks = work.own.marks()[threadIdx.x];
      await_rest(up, later);
      __syncthreads();
      if (scan == TORQUES) break;
      if (passes_wrenches) anchor_moments(prefix, later);
      bond_moments(prefix, later);
    }

    const Anchor first_anchor = work.first_anchor();
    resolve_bonds(later);
    resolve_anchors<STAGED>(work.with_rows(first_anchor), later);
  }

 private:
  // It is made anew for each walk, so that no register holds it in between.
  __device__ __forceinline__ Branches branches() const { return {work.own, THREADS}; }

  // Fills shared memory with local rotations, heads' frames and, if asked, each node's own force and length.
  template <bool WITH_FORCES>
  __device__ __forceinline__ void load() {
    AnchorRows anchor;
#pragma unroll 1
    for (u32 first = threadIdx.x; first < TILE; first += ROUND * THREADS) {
      Row rows[ROUND];
      Vector forces[ROUND] = {};
      u32 own[ROUND];
      work.find_nodes(own, first);
#pragma unroll
      for (u32 k = 0; k < ROUND; ++k) {
        if (WITH_FORCES && work.holds(own[k])) forces[k] = FRAMES ? column(own[k], 3) : work.buffers.second_vector(work.place_of(own[k]));
      }
      work.rows().input(own, rows);
      if (first < THREADS) {
        seats = work.seats(), anchor = {work.first_anchor()};
        if (WITH_FORCES) last_branches = branches().last();
      }
      if (first + ROUND * THREADS >= TILE) anchor = work.with_rows(anchor);
      const Seats own_seats = seats.after(first / THREADS);
#pragma unroll
      for (u32 k = 0, slot = first; WITH_FORCES && k < ROUND; ++k, slot += THREADS) {
        // With no length a root has no moment, and its torque is about itself.
        sums.set_if(work.has_cell(slot, k), own_seats.cell<THREADS>(first, k), Row::of(forces[k], own_seats.is_bond(k) ? rows[k].x : 0));
      }
      work.wrap_angles(rows, own_seats);
      work.next_round(bends);
#pragma unroll
      for (u32 k = 0; k < ROUND; ++k) {
        bends[SLOTS - ROUND + k] = Bend<>::of(rows[k]);
        if (work.skips(own_seats, k)) break;
        rotations.rows.set_if(own_seats.is_bond(k), own_seats.cell<THREADS>(first, k), Row::of(bond_rotation(rows[k])));
      }
    }
    work.each_anchor(anchor, [&](const AnchorRows& anchor) {
      if (anchor.is_jump()) rotations.rows.set(anchor.seat.cell(), Row::of(rotation_from_vector(anchor.turn)));
    });
    if constexpr (STAGED) {
      work.each_import([work = work, rotations = rotations](const Anchor& anchor) {
        const u32 cell = anchor.seat.cell();
        rotations.rows.set(cell, Row::of(work.exported()[anchor.import].rotation * rotations.load(cell)));
      });
    }
  }

  // Puts the prefix before the open rotations, and turns each force and length into a moment and a pull. A root's force
  // is its row of the gradient, and waits in its rotation's place.
  __device__ __forceinline__ void bond_moments(const Quaternion prefix, const Vector later) const {
    const u32 open = work.tile.open, count = work.tile.count;
    Marks own = marks;
    Seats own_seats = seats;
#pragma unroll 1
    for (u32 slot = threadIdx.x; slot < count; slot += THREADS, own = own.after(1), own_seats = own_seats.after(1)) {
      if (own.is_jump(0)) continue;
      const u32 cell = own_seats.cell<THREADS>(slot, 0);
      const Row sum = sums[cell];
      Quaternion frame = rotations.load(cell);
      if (slot < open) rotations.rows.set(cell, Row::of(frame = prefix * frame));
      const Vector force = total(sum, own.is_carried(0), later), axis = frame.x_axis();
      const Row moment = with_own_torque(Row::of(cross(axis * sum.w, force), dot(axis, force)), slot, frame);
      sums.set(cell, moment);
      rotations.rows.set_if(own.is_root(0), cell, Row::of(force));
    }
  }

  // Writes the rows of bonds, and roots' translations with them.
  __device__ __forceinline__ void resolve_bonds(const Vector later) {
    // More at once only makes the code longer.
    constexpr u32 AT_ONCE = 2;
    const u32 count = work.tile.count;
#pragma unroll 1
    for (u32 first = threadIdx.x; first < count; first += AT_ONCE * THREADS, marks = marks.after(AT_ONCE), seats = seats.after(AT_ONCE)) {
      u32 own[AT_ONCE];
      Row gradients[AT_ONCE];
      work.find_nodes(own, first);
#pragma unroll
      for (u32 k = 0, slot = first; k < AT_ONCE; ++k, slot += THREADS) {
        // Any cell will do for a slot past the end, since nothing writes them now.
        const u32 cell = k == 0 || slot < count ? seats.cell<THREADS>(first, k) : 0;
        const Row sum = sums[cell], frame = rotations.rows[cell];
        Vector torque = frame.quaternion().inverse().rotate(total(sum, marks.is_carried(k), later));
        // A leaf's torsion moves no position, and an optimiser that scales its steps would follow mere rounding.
        if (!FRAMES && marks.is_leaf(k)) torque.x = 0;
        const Row bond = bond_gradient(bends[k].angle(), bends[k].torsion(), sum.w, torque);
        gradients[k] = marks.is_root(k) ? frame : bond;
      }
#pragma unroll
      for (u32 k = 0, slot = first; k < AT_ONCE; ++k, slot += THREADS) {
        if (slot < count && !marks.is_jump(k)) work.rows().write(own[k], gradients[k]);
      }
      work.template next_round<AT_ONCE>(bends);
    }
  }

  Bend<> bends[SLOTS] = {};
  Marks marks;
  Seats seats;
  Chunk last_branches;
};

// Its blocks wait for later tiles. `launch.rs` sees to it that those always have room to start.
extern "C" __global__ void __launch_bounds__(GRADIENT_THREADS, GRADIENT_BLOCKS)
    gradient(const __grid_constant__ Sweep sweep, const __grid_constant__ Buffers buffers) {
  const auto work = GradientWork::draw(sweep, buffers);
  GradientTile<false>(work).differentiate(RotationCarry{work});
}

extern "C" __global__ void __launch_bounds__(GRADIENT_THREADS, GRADIENT_BLOCKS)
    orient(const __grid_constant__ Sweep sweep, const __grid_constant__ Buffers buffers) {
  GradientTile<true>(GradientWork::draw(sweep, buffers)).orient();
}

extern "C" __global__ void __launch_bounds__(GRADIENT_THREADS, GRADIENT_BLOCKS)
    oriented_gradient(const __grid_constant__ Sweep sweep, const __grid_constant__ Buffers buffers) {
  const auto work = GradientWork::draw<Order::Reversed>(sweep, buffers);
  GradientTile<true> tile(work);
  if (threadIdx.x == 0) detail::prefetch(tile.entry());
  tile.differentiate(KnownRotation{tile.entry()});
}

}  // namespace kinscan::kinematics
