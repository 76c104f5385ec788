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
#include <kinscan/kinematics/gradient_values.cuh>

namespace kinscan::kinematics {

// STAGED is for the two-launch form, which alone can have several generations.
template <bool STAGED>
class GradientTile {
  static constexpr u32 THREADS = GRADIENT_THREADS, SLOTS = GradientWork::SLOTS, ROUND = GradientWork::ROUND;
  // The first two warps have their look-backs to do, so the next one fetches ahead if there is one.
  static constexpr u32 FETCHING_WARP = THREADS / WARP_SIZE / 2;
  static constexpr int STATES_AHEAD = 160;

 public:
  __device__ __forceinline__ explicit GradientTile(const GradientWork& work) : work(work) {}

  __device__ __forceinline__ Quaternion* entry() const { return work.sweep.entries + work.own.number; }

  // Stores the rotations that the tile starts from and exports.
  __device__ __forceinline__ void orient() {
    __shared__ Quaternion prefix;
    Program program = load<false>();
    program.branch_chunks = 0;
    const RotationCarry carry{work};
    carry.prefetch(STATES_AHEAD);
    place_spine(work, program.spine, rotations, carry);
    place_branches(work, program, rotations, carry, prefix);
    work.prefetch_tile(FETCHING_WARP);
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
    const Program program = load<true>();

    // One copy of the code serves both sums, which keeps the kernel near the size of the instruction cache. With
    // imports to add, that loop would spill registers.
#pragma unroll(STAGED ? 2 : 1)
    for (u32 scan = FORCES; scan <= TORQUES; ++scan) {
      const SumCarry up{work, scan};
      const bool passes_wrenches = work.tile.flags & Tile::PASSES_WRENCHES;
      if constexpr (STAGED) add_imports(scan == FORCES ? &Wrench::force : &Wrench::torque);
      const Chunk last_branches = program.last_branches(), run = mirrored_run(work);
      const JumpMoments jumps{scan == TORQUES && passes_wrenches, work.wrenches()};
      if (jumps.any) {
        sum_branches<true>(program, last_branches, sums, jumps);
      } else {
        sum_branches<false>(program, last_branches, sums, jumps);
      }
      // Each spine's barrier also serves the other walk.
      if (scan == FORCES) {
        place_spine(work, program.spine, rotations, down);
      } else {
        __syncthreads();
      }
      sum_spine(up, run, sums, jumps);
      up.prefetch(STATES_AHEAD);
      if (scan == FORCES) {
        down.prefetch(STATES_AHEAD);
        place_branches(work, program, rotations, down, prefix);
        work.prefetch_tile(FETCHING_WARP);
      }
      await_rest(up, later);
      __syncthreads();
      if (scan == TORQUES) break;
      if (passes_wrenches) anchor_moments(prefix, later);
      bond_moments(prefix, later);
      __syncthreads();
    }

    const Anchor first_anchor = work.first_anchor();
    resolve_bonds(later);
    resolve_anchors(work.with_rows(first_anchor), later);
  }

 private:
  // A node's rotation, between the walk and the moments.
  __device__ __forceinline__ Quaternion placed(Seat seat, const Quaternion& prefix) const {
    const Quaternion own = rotations.load(seat.cell());
    return seat.slot() < work.tile.open ? prefix * own : own;
  }

  // Of the gradient with respect to a node's frame.
  __device__ __forceinline__ Vector column(u32 node, u32 which) const {
    return constant(reinterpret_cast<const StoredRow*>(work.buffers.second)[4 * u64(work.place_of(node)) + which]).vector();
  }

  // Adds the torque that such a gradient puts on the node's own axes.
  __device__ __forceinline__ Row with_own_torque(const Row& sum, u32 slot, const Quaternion& frame) const {
    if (!FRAMES || slot >= work.tile.count) return sum;
    const u32 node = work.node(slot);
    if (!work.holds(node)) return sum;
    const Vector x = frame.x_axis(), y = frame.y_axis();
    return Row::of(add_cross(add_cross(add_cross(sum.vector(), x, column(node, 0)), y, column(node, 1)), cross(x, y), column(node, 2)), sum.w);
  }

  // Fills shared memory with local rotations, heads' frames and, if asked, each node's own force and length.
  template <bool WITH_FORCES>
  __device__ __forceinline__ Program load() {
    const Anchor anchor = work.first_anchor();
    if (WITH_FORCES) marks = work.own.marks()[threadIdx.x];
    seats = work.seats();
    const Program program(work.own, THREADS);
    Seats own_seats = seats;
#pragma unroll 1
    for (u32 first = threadIdx.x; first < TILE; first += ROUND * THREADS, own_seats = own_seats.after(ROUND)) {
      Row rows[ROUND];
      Vector forces[ROUND] = {};
      u32 own[ROUND];
      work.find_nodes(own, first);
#pragma unroll
      for (u32 k = 0; k < ROUND; ++k) {
        if (WITH_FORCES && work.holds(own[k])) forces[k] = FRAMES ? column(own[k], 3) : work.buffers.second_vector(work.place_of(own[k]));
      }
      work.rows().input(own, rows);
#pragma unroll
      for (u32 k = 0, slot = first; WITH_FORCES && k < ROUND; ++k, slot += THREADS) {
        // With no length a root has no moment, and its torque is about itself.
        sums.set_if(work.has_cell(slot, k), own_seats.cell<THREADS>(first, k), Row::of(forces[k], own_seats.is_bond(k) ? rows[k].x : 0));
      }
      work.wrap_angles(rows, own_seats);
      work.next_round(bends);
#pragma unroll
      for (u32 k = 0; k < ROUND; ++k) {
        rotations.rows.set_if(own_seats.is_bond(k), own_seats.cell<THREADS>(first, k), Row::of(bond_rotation(rows[k])));
        bends[SLOTS - ROUND + k] = Bend<>::of(rows[k]);
      }
    }
    work.each_anchor(work.with_rows(anchor), [&](const AnchorRows& anchor) {
      if (anchor.is_jump()) rotations.rows.set(anchor.seat.cell(), Row::of(rotation_from_vector(anchor.turn)));
    });
    __syncthreads();
    if constexpr (STAGED) {
      work.each_import([&](const Anchor& anchor) {
        const u32 cell = anchor.seat.cell();
        rotations.rows.set(cell, Row::of(work.exported()[anchor.import].rotation * rotations.load(cell)));
      });
    }
    return program;
  }

  // A warp adds up the segments that hang from an export, in a fixed order.
  __device__ __forceinline__ void add_imports(Vector Wrench::*part) const {
    if (work.tile.exports == 0) return;
#pragma unroll 1
    for (u32 i = threadIdx.x / WARP_SIZE; i < work.tile.exports; i += THREADS / WARP_SIZE) {
      const Export node = work.own.exports()[i];
      Vector sum{};
      for (u32 own = node.first_wrench + lane_place(); own < node.end_wrench; own += WARP_SIZE) sum = sum + work.wrenches()[own].*part;
      sum = warp_segmented_scan(sum, 0, AddVectors{});
      if (lane_place() == WARP_SIZE - 1) sums.set(node.seat.cell(), added(sums[node.seat.cell()], sum));
    }
    __syncthreads();
  }

  // Gives each anchor's wrench its force. A jump's force also gives its translation's derivative, and its moment.
  __device__ __forceinline__ void anchor_moments(const Quaternion& prefix, const Vector& later) const {
    work.each_anchor(work.with_rows(work.first_anchor()), [&](const AnchorRows& anchor) {
      if (anchor.wrench == NONE) return;
      const Seat seat = anchor.seat;
      Wrench wrench{total(sums[seat.cell()], seat.is_carried(), later)};
      if (anchor.is_jump()) {
        const Quaternion own = placed(seat, prefix), parent = own * rotation_from_vector(anchor.turn).inverse();
        work.rows().write(work.node(seat.slot()), Row::of(parent.inverse().rotate(wrench.force)));
        wrench.torque = cross(parent.rotate(anchor.translation), wrench.force);
        rotations.rows.set(seat.cell(), Row::of(own));
        sums.set(seat.cell(), with_own_torque(JumpMoments::holding(anchor.wrench), seat.slot(), own));
      }
      work.wrenches()[anchor.wrench] = wrench;
    });
    __syncthreads();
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

  // Completes each import's wrench, and writes the rotation rows.
  __device__ __forceinline__ void resolve_anchors(const AnchorRows& first, const Vector& later) const {
    work.each_anchor(first, [&](const AnchorRows& anchor) {
      Vector torque = total(sums[anchor.seat.cell()], anchor.seat.is_carried(), later);
      if (STAGED && anchor.import != NONE) work.wrenches()[anchor.wrench].torque = work.wrenches()[anchor.wrench].torque + torque;
      if (!anchor.is_jump()) return;
      // A root's torque is along the axes that it turns from, and from there the turn is the opposite one.
      const bool is_root = anchor.wrench == NONE;
      if (!is_root) torque = rotations.load(anchor.seat.cell()).inverse().rotate(torque);
      work.rows().write(work.rotation_row(anchor), Row::of(turn_gradient(anchor.turn * Real(is_root ? -1 : 1), torque)));
    });
  }

  // A subtree's sum, from its part in this tile and its part in later ones.
  static __device__ __forceinline__ Vector total(const Row& sum, bool is_carried, const Vector& later) {
    return is_carried ? sum.vector() + later : sum.vector();
  }

  const GradientWork& work;
  const Rotations rotations;
  // A force and a length, and later a moment and a pull. The vectors become subtrees' sums.
  const SharedRows sums = rotations.rows.next();
  Bend<> bends[SLOTS] = {};
  Marks marks;
  Seats seats;
};

// Its blocks wait for later tiles. `launch.rs` sees to it that those always have room to start.
extern "C" __global__ void __launch_bounds__(GRADIENT_THREADS, GRADIENT_BLOCKS) gradient(const Sweep sweep, const Buffers buffers) {
  const auto work = GradientWork::draw(sweep, buffers);
  GradientTile<false>(work).differentiate(RotationCarry{work});
}

extern "C" __global__ void __launch_bounds__(GRADIENT_THREADS, GRADIENT_BLOCKS) orient(const Sweep sweep, const Buffers buffers) {
  GradientTile<true>(GradientWork::draw(sweep, buffers)).orient();
}

extern "C" __global__ void __launch_bounds__(GRADIENT_THREADS, GRADIENT_BLOCKS)
    oriented_gradient(const Sweep sweep, const Buffers buffers) {
  const auto work = GradientWork::draw<Order::Reversed>(sweep, buffers);
  GradientTile<true> tile(work);
  if (threadIdx.x == 0) detail::prefetch(tile.entry());
  tile.differentiate(KnownRotation{tile.entry()});
}

}  // namespace kinscan::kinematics
