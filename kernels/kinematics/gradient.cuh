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
#include <kinscan/kinematics/ascent.cuh>

namespace kinscan::kinematics {

// The `Frames` of the gradient pass.
struct Rotations {
  using Value = Quaternion;
  using Bond = Quaternion;

  Row* rows;

  static __device__ __forceinline__ Quaternion identity() { return {0, 0, 0, 1}; }
  static __device__ __forceinline__ Quaternion renormalised(const Quaternion& q) { return q.renormalised(); }

  static __device__ __forceinline__ Quaternion combine(const Quaternion& earlier, const Quaternion& later) {
    return (earlier * later).renormalised();
  }

  __device__ __forceinline__ Quaternion load(u32 slot) const { return rows[slot].quaternion(); }
  __device__ __forceinline__ void store(Step step, const Quaternion& q) const { rows[step.slot()] = Row::of(q); }
  __device__ __forceinline__ Bond bond_at(u32 slot) const { return load(slot); }

  static __device__ __forceinline__ Quaternion advance(const Quaternion& before, Step step, const Bond& own) {
    const Quaternion turned = before * own;
    return step.code() == Step::LOAD ? own : turned;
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
// waits in the jump's link, whose number takes the place of a length.
struct JumpMoments {
  bool any;
  const Wrench* links;

  static __device__ __forceinline__ Row holding(u32 link) {
    Row row{};
    memcpy(&row.w, &link, sizeof link);
    return row;
  }

  __device__ __forceinline__ Vector gain(Row row) const {
    u32 link;
    memcpy(&link, &row.w, sizeof link);
    return links[link].torque;
  }
};

// STAGED is for the two-launch form, which alone can have several generations.
template <bool STAGED>
class GradientTile {
  static constexpr u32 THREADS = GRADIENT_THREADS, SLOTS = GradientWork::SLOTS, ROUND = GradientWork::ROUND;

 public:
  __device__ __forceinline__ explicit GradientTile(const GradientWork& work) : work(work) {}

  __device__ __forceinline__ Quaternion* entry() const { return work.sweep.entries + work.own.number; }

  // Stores the rotations that the tile starts from and exports.
  __device__ __forceinline__ void orient() {
    __shared__ Quaternion prefix;
    Program program = load<false>();
    program.branch_chunks = 0;
    const RotationCarry carry{work};
    carry.prefetch();
    place_spine(work, program.spine, rotations, carry);
    place_branches(work, program, rotations, carry, prefix);
    __syncthreads();
    const Tile& tile = work.tile;
    if (threadIdx.x == 0 && tile.open > 0) *entry() = prefix;
    for (u32 i = threadIdx.x; i < tile.exports; i += THREADS) {
      work.exported()[tile.first_export + i].rotation = placed(work.own.exports()[i].slot, prefix).renormalised();
    }
  }

  template <class Carry>
  __device__ __forceinline__ void differentiate(const Carry& down) {
    __shared__ Quaternion prefix;
    __shared__ Vector later;
    const Program program = load<true>();

    // One copy of the code serves both sums, which keeps the kernel near the size of the instruction cache. With
    // links to add, that loop would spill registers.
#pragma unroll(STAGED ? 2 : 1)
    for (u32 scan = FORCES; scan <= TORQUES; ++scan) {
      const SumCarry up{work, scan};
      const bool is_linked = work.tile.flags & Tile::LINKED;
      if constexpr (STAGED) add_links(scan == FORCES ? &Wrench::force : &Wrench::torque);
      const Chunk run = mirrored_run(work);
      const JumpMoments jumps{scan == TORQUES && is_linked, work.links()};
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
      up.prefetch();
      if (scan == FORCES) {
        down.prefetch();
        place_branches(work, program, rotations, down, prefix);
      }
      await_rest(up, later);
      __syncthreads();
      if (scan == TORQUES) break;
      if (is_linked) link_moments(prefix, later);
      bond_moments(prefix, later);
      __syncthreads();
    }

    const Anchor first_anchor = work.first_anchor();
    resolve_bonds(later);
    resolve_anchors(work.with_rows(first_anchor), later);
  }

 private:
  // A node's rotation, between the walk and the moments.
  __device__ __forceinline__ Quaternion placed(u32 slot, const Quaternion& prefix) const {
    return slot < work.tile.open ? prefix * rotations.load(slot) : rotations.load(slot);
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
    Program program;
    AnchorRows first_anchor;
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
      work.read_rows(own, rows);
      // Only now, so that the rows do not wait for these.
      if (first < THREADS) program = Program(work.own, THREADS);
      if (first < THREADS && WITH_FORCES) last_branches = program.last_branches();
#pragma unroll
      for (u32 k = 0; k < ROUND; ++k) {
        if (WITH_FORCES) sums[first + k * THREADS] = Row::of(forces[k], rows[k].x);
        // A root's translation is no angle, and would cost its warp the wrapping.
        if (WITH_FORCES && marks.after(first / THREADS).is_root(k)) rows[k].y = rows[k].z = 0;
      }
      if (first < THREADS) first_anchor = work.with_rows(anchor);
      work.wrap_angles(rows);
      work.next_round(bends);
#pragma unroll
      for (u32 k = 0; k < ROUND; ++k) {
        rotations.rows[first + k * THREADS] = Row::of(bond_rotation(rows[k]));
        bends[SLOTS - ROUND + k] = {rows[k].y, rows[k].z};
      }
    }
    __syncthreads();
    if (work.tile.anchors == 0) return program;
    work.each_anchor(first_anchor, [&](const AnchorRows& anchor) {
      Quaternion rotation = anchor.is_jump() ? rotation_from_vector(anchor.turn) : rotations.load(anchor.slot());
      if (STAGED && anchor.import != NONE) rotation = work.exported()[anchor.import].rotation * rotation;
      rotations.rows[anchor.slot()] = Row::of(rotation);
      // So a root has no moment, and its torque is about itself.
      if (WITH_FORCES && anchor.link == NONE) sums[anchor.slot()].w = 0;
    });
    __syncthreads();
    return program;
  }

  // A warp adds up the segments that hang from an export, in a fixed order.
  __device__ __forceinline__ void add_links(Vector Wrench::*part) const {
    if (work.tile.exports == 0) return;
#pragma unroll 1
    for (u32 i = threadIdx.x / WARP_SIZE; i < work.tile.exports; i += THREADS / WARP_SIZE) {
      const Export node = work.own.exports()[i];
      Vector sum{};
      for (u32 link = node.first_link + lane_place(); link < node.end_link; link += WARP_SIZE) sum = sum + work.links()[link].*part;
      sum = warp_segmented_scan(sum, 0, AddVectors{});
      if (lane_place() == WARP_SIZE - 1) add_to(sums[node.slot], sum);
    }
    __syncthreads();
  }

  // Gives each link its force. A jump's force also gives its translation's derivative, and its moment.
  __device__ __forceinline__ void link_moments(const Quaternion& prefix, const Vector& later) const {
    work.each_anchor(work.with_rows(work.first_anchor()), [&](const AnchorRows& anchor) {
      if (anchor.link == NONE) return;
      Wrench wrench{total(sums[anchor.slot()], anchor.is_carried(), later)};
      if (anchor.is_jump()) {
        const Quaternion own = placed(anchor.slot(), prefix), parent = own * rotation_from_vector(anchor.turn).inverse();
        work.rows().write(work.node(anchor.slot()), Row::of(parent.inverse().rotate(wrench.force)));
        wrench.torque = cross(parent.rotate(anchor.translation), wrench.force);
        rotations.rows[anchor.slot()] = Row::of(own);
        sums[anchor.slot()] = with_own_torque(JumpMoments::holding(anchor.link), anchor.slot(), own);
      }
      work.links()[anchor.link] = wrench;
    });
    __syncthreads();
  }

  // Puts the prefix before the open rotations, and turns each force and length into a moment and a pull. A root's force
  // is its row of the gradient, and waits in its rotation's place.
  __device__ __forceinline__ void bond_moments(const Quaternion prefix, const Vector later) const {
    const u32 open = work.tile.open, count = work.tile.count;
    // More at once only makes the code longer.
    constexpr u32 AT_ONCE = 2;
    Marks own = marks;
#pragma unroll 1
    for (u32 first = threadIdx.x; first < count; first += AT_ONCE * THREADS, own = own.after(AT_ONCE)) {
      Quaternion frames[AT_ONCE];
#pragma unroll
      for (u32 k = 0; k < AT_ONCE; ++k) frames[k] = rotations.load(first + k * THREADS);
      if (first < open) {
#pragma unroll
        for (u32 k = 0, slot = first; k < AT_ONCE; ++k, slot += THREADS) {
          const Quaternion turned = prefix * frames[k];
          if (slot < open && !own.is_jump(k)) rotations.rows[slot] = Row::of(frames[k] = turned);
        }
      }
#pragma unroll
      for (u32 k = 0, slot = first; k < AT_ONCE; ++k, slot += THREADS) {
        const Row sum = sums[slot];
        const Vector force = total(sum, own.is_carried(k), later), axis = frames[k].x_axis();
        const Row moment = Row::of(cross(axis * sum.w, force), dot(axis, force));
        if (!own.is_jump(k)) sums[slot] = with_own_torque(moment, slot, frames[k]);
        if (own.is_root(k)) rotations.rows[slot] = Row::of(force);
      }
    }
  }

  // Writes the rows of bonds, and roots' translations with them.
  __device__ __forceinline__ void resolve_bonds(const Vector later) {
    const u32 count = work.tile.count;
#pragma unroll 1
    for (u32 first = threadIdx.x; first < count; first += ROUND * THREADS, marks = marks.after(ROUND)) {
      u32 own[ROUND];
      Row gradients[ROUND];
      work.find_nodes(own, first);
#pragma unroll
      for (u32 k = 0, slot = first; k < ROUND; ++k, slot += THREADS) {
        const Row sum = sums[slot], frame = rotations.rows[slot];
        Vector torque = frame.quaternion().inverse().rotate(total(sum, marks.is_carried(k), later));
        // A leaf's torsion moves no position, and an optimiser that scales its steps would follow mere rounding.
        if (!FRAMES && marks.is_leaf(k)) torque.x = 0;
        const Row bond = bond_gradient(bends[k].angle, bends[k].torsion, sum.w, torque);
        gradients[k] = marks.is_root(k) ? frame : bond;
      }
#pragma unroll
      for (u32 k = 0, slot = first; k < ROUND; ++k, slot += THREADS) {
        if (slot < count && !marks.is_jump(k)) work.rows().write(own[k], gradients[k]);
      }
      work.next_round(bends);
    }
  }

  // Completes each import's link, and writes the rotation rows.
  __device__ __forceinline__ void resolve_anchors(const AnchorRows& first, const Vector& later) const {
    work.each_anchor(first, [&](const AnchorRows& anchor) {
      const Vector torque = total(sums[anchor.slot()], anchor.is_carried(), later);
      if (STAGED && anchor.import != NONE) work.links()[anchor.link].torque = work.links()[anchor.link].torque + torque;
      if (!anchor.is_jump()) return;
      const Quaternion frame = anchor.link == NONE ? rotation_from_vector(anchor.turn) : rotations.load(anchor.slot());
      work.rows().write(work.rotation_row(anchor), Row::of(turn_gradient(anchor.turn, frame.inverse().rotate(torque))));
    });
  }

  // A subtree's sum, from its part in this tile and its part in later ones.
  static __device__ __forceinline__ Vector total(const Row& sum, bool is_carried, const Vector& later) {
    return is_carried ? sum.vector() + later : sum.vector();
  }

  struct Bend {
    Real angle, torsion;
  };

  const GradientWork& work;
  const Rotations rotations{held(reinterpret_cast<Row*>(dynamic_shared))};
  // A force and a length, and later a moment and a pull. The vectors become subtrees' sums.
  Row* const sums = rotations.rows + TILE;
  Bend bends[SLOTS] = {};
  Chunk last_branches;
  Marks marks;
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
