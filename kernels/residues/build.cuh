// Atoms from torsions. The twin of `cpu/build.rs`.
//
// A warp scans its residues' steps, looks back along its chain, and places each residue's atoms on the frame that it
// has found. Each input is read once and each position written once.
#pragma once
#include <kinscan/residues/residue.cuh>
#include <kinscan/residues/staging.cuh>

namespace kinscan::residues {

// Calls `put(place, position)` for each atom that the residue has, and `put_group(number, frame)` for each group.
template <class Put, class PutGroup>
__device__ __forceinline__ void place_atoms(const Residue& residue, const Frame& frame, Put put, PutGroup put_group) {
  const auto put_slot = [&](u32 slot, const Vector& position) {
    // A row of 14 has one place a slot, so it needs no clearing beforehand.
    if (WIDTH == SLOTS) return put(slot, residue.has_atom(slot) ? position : Vector{});
    if (residue.has_atom(slot)) put(place_of(slot, residue.kind), position);
  };
  const Frame amide = frame.bent(residue.to_amide());
  const Frame carbonyl = frame.advanced(residue.ca_c).twisted(residue.to_carbonyl());
  put_slot(N, amide.advanced(-residue.n_ca).origin);
  put_slot(CA, frame.origin);
  put_slot(C, carbonyl.origin);
  put_slot(O, carbonyl.point(residue.oxygen(0)));
  if (residue.has_oxt()) put(OXT_PLACE, carbonyl.point(residue.oxygen(1)));
#pragma unroll
  for (u32 group = 0; group <= PSI_GROUP; ++group) put_group(group, group == PSI_GROUP ? carbonyl : frame);

  Frame side = amide.twisted(residue.lean());
#pragma unroll
  for (u32 k = 0; k < CHIS; ++k) {
    const Frame earlier = side;
    side = residue.side_step(side, k);
    put_group(CHI1_GROUP + k, side);
    if (k == 0) put_slot(CB, side.origin);
    const Vector local = residue.side_atom(GAMMA + k);
    put_slot(GAMMA + k, k == 1 && residue.has_two_gammas() ? earlier.point(local) : side.point(local));
  }
#pragma unroll
  for (u32 slot = GAMMA + CHIS; slot < SLOTS; ++slot) put_slot(slot, side.point(residue.side_atom(slot)));
}

__device__ __forceinline__ void build(const Arguments& arguments, const TileScratch& scratch) {
  __shared__ Ticket shared_ticket;
  __shared__ Staging<Real, WARP_SIZE * ATOM_NUMBERS> stagings[WARPS];
  const Ticket ticket = CHAINED ? draw_block_ticket(scratch, gridDim.x, shared_ticket) : Ticket{blockIdx.x};
  const Chunk chunk = Chunk::of_ticket<Order::Forward>(arguments, ticket);
  if (chunk.count == 0) return;
  if (CHAINED && chunk.faulty) {
    chunk.fill(arguments.outputs.positions, ATOM_NUMBERS, not_a_number());
    chunk.fill(arguments.outputs.groups, 16 * GROUP_COUNT, not_a_number());
    return;
  }

  const ChainScan<Pose, Order::Forward> chain(arguments, scratch, ticket, chunk);
  const Residue residue(arguments, chunk);
  Frame frame;
  if constexpr (CHAINED) {
    chunk.prefetch_inputs(arguments, AHEAD);
    const auto compose = [](const Pose& earlier, const Pose& later) {
      return Pose{(earlier.rotation * later.rotation).renormalised(), earlier.position + earlier.rotation.rotate(later.position)};
    };
    const Pose pose = chain.scan(residue.step(arguments), !residue.follows, compose).inclusive;
    frame = Frame::of(pose.rotation, pose.position);
  } else {
    frame = load_frame(arguments.inputs.frames, residue.index);
  }

  auto& staging = stagings[warp_in_block()];
  Real* const target = arguments.outputs.positions + u64(chunk.first) * ATOM_NUMBERS;
  Real* const row = (WIDTH == SLOTS ? staging.room_for(target) : staging.zeroed_room_for(target)) + lane_place() * ATOM_NUMBERS;
  const auto put_group = [&](u32 group, const Frame& own) {
    if (!GROUPS || lane_place() >= chunk.count) return;
    const Frame identity{{1, 0, 0}, {0, 1, 0}, {0, 0, 1}, {}};
    store_frame(residue.present ? own : identity, arguments.outputs.groups, u64(residue.index) * GROUP_COUNT + group, 1);
  };
  place_atoms(residue, frame, [&](u32 place, const Vector& position) { set_atom(row, place, position); }, put_group);
  staging.store(target, chunk.count * ATOM_NUMBERS);
}

}  // namespace kinscan::residues
