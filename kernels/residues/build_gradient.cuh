// The gradient of `build`. The twin of `cpu/build_gradient.rs`.
//
// Each lane takes the forces on its atoms back to its residue's frame. In a chain, a backbone torsion also turns all
// later residues, so their forces and torques are summed by a reversed scan. That scan looks ahead along the chain while
// the frames need a look back, and one launch cannot do both: `find_rotations` runs first. No position is needed, so
// each frame has its origin at zero, and the error does not grow with the distance from the chain's start.
#pragma once
#include <kinscan/residues/residue.cuh>
#include <kinscan/residues/staging.cuh>

namespace kinscan::residues {

__device__ __forceinline__ void find_rotations(const Arguments& arguments, const TileScratch& scratch) {
  __shared__ Ticket shared_ticket;
  const Ticket ticket = draw_block_ticket(scratch, gridDim.x, shared_ticket);
  const Chunk chunk = Chunk::of_ticket<Order::Forward>(arguments, ticket);
  if (chunk.count == 0 || chunk.faulty) return;
  const ChainScan<Quaternion, Order::Forward> chain(arguments, scratch, ticket, chunk);
  const Residue residue(arguments, chunk);
  chunk.prefetch_inputs(arguments, AHEAD);
  const auto product = [](const Quaternion& earlier, const Quaternion& later) { return (earlier * later).renormalised(); };
  const Quaternion rotation = chain.scan(residue.step(arguments).rotation, !residue.follows, product).inclusive;
  if (lane_place() < chunk.count) arguments.rotations[residue.index] = Row::of(rotation);
}

// The force on some residues in a row, its torque about the first one's CA, and the way from there to the CA after them.
struct Wrench {
  Vector force, torque, reach;

  // The same about a point from which the first CA lies at `lever`.
  __device__ __forceinline__ Vector torque_at(const Vector& lever) const { return add_cross(torque, lever, force); }
};

// One residue's rows of the gradient.
struct Derivatives {
  Real torsions[TORSIONS], lengths[BONDS], angles[BONDS];
};

// The gradient with respect to the residue's frame, and the derivatives that its own atoms and groups account for.
// `force_at(place)` reads an atom's gradient. What stands at an empty place is never used, as it may be NaN.
template <class ForceAt, class GroupGradient>
__device__ __forceinline__ Frame pull_back(const Residue& residue, const Frame& frame, ForceAt force_at,
                                           GroupGradient group_gradient, Derivatives& derivatives) {
  const auto force_on = [&](u32 slot) { return residue.has_atom(slot) ? force_at(place_of(slot, residue.kind)) : Vector{}; };
  Pullback side{frame.bent(residue.to_amide()).twisted(residue.lean())};
#pragma unroll
  for (u32 k = 0; k < CHIS; ++k) side.frame = residue.side_step(side.frame, k);
#pragma unroll
  for (u32 slot = GAMMA + CHIS; slot < SLOTS; ++slot) side.add(residue.side_atom(slot), force_on(slot));
#pragma unroll
  for (int k = CHIS - 1; k >= 0; --k) {
    if (GROUPS) side.gradient = side.gradient + group_gradient(CHI1_GROUP + k);
    if (k != 1) side.add(residue.side_atom(GAMMA + k), force_on(GAMMA + k));
    if (k <= 1 && residue.has_two_gammas() == (k == 0)) side.add(residue.side_atom(GAMMA + 1), force_on(GAMMA + 1));
    if (k == 0) side.gradient.origin = side.gradient.origin + force_on(CB);
    const Real by_chi = side.untwist(residue.chi[k].turn());
    derivatives.torsions[CHI1 + k] = residue.has_chi(k) ? by_chi : 0;
    side.retreat(residue.side_length(k));
    side.unbend(residue.side_bend(k));
  }
  side.untwist(residue.lean());
  const Vector on_n = force_on(N);
  side.gradient.x = side.gradient.x - on_n * residue.n_ca;
  side.gradient.origin = side.gradient.origin + on_n + force_on(CA);
  derivatives.lengths[N_CA] = -dot(on_n, side.frame.x);
  derivatives.angles[N_CA] = side.unbend(residue.to_amide());

  Pullback carbonyl{frame.twisted(residue.to_carbonyl()), {{}, {}, {}, force_on(C)}};
  if (GROUPS) carbonyl.gradient = carbonyl.gradient + group_gradient(PSI_GROUP);
  carbonyl.add(residue.oxygen(0), force_on(O));
  if (residue.has_oxt()) carbonyl.add(residue.oxygen(1), force_at(OXT_PLACE));
  derivatives.torsions[PSI] = carbonyl.untwist(residue.to_carbonyl());
  derivatives.lengths[CA_C] = carbonyl.retreat(residue.ca_c);

  Frame gradient = side.gradient + carbonyl.gradient;
#pragma unroll
  for (u32 group = 0; GROUPS && group < PSI_GROUP; ++group) gradient = gradient + group_gradient(group);
  return gradient;
}

// Adds the derivatives of the backbone's joints. Those before the residue's frame move it and all later residues, and
// those after it move only the later ones. All lanes call it.
__device__ __forceinline__ void pull_chain(const Arguments& arguments, const ChainScan<Wrench, Order::Reversed>& chain,
                                           const Residue& residue, const Frame& frame, const Frame& gradient,
                                           Derivatives& derivatives) {
  const Peptide peptide(arguments, residue.index, residue.after);
  const Frame at_c = frame.advanced(peptide.ca_c).twisted(peptide.psi.turn());
  const Frame at_n = at_c.bent(doubled(peptide.half_bend_at_c)).advanced(peptide.c_n).twisted(peptide.omega.turn());
  const Vector next_ca = at_n.bent(doubled(peptide.half_bend_at_n)).advanced(peptide.n_ca).origin;
  const Vector torque = add_cross(add_cross(cross(frame.x, gradient.x), frame.y, gradient.y), frame.z, gradient.z);
  const auto join = [](const Wrench& beyond, const Wrench& own) {
    return Wrench{own.force + beyond.force, own.torque + beyond.torque_at(own.reach), own.reach + beyond.reach};
  };
  const auto sums = chain.scan({gradient.origin, torque, next_ca}, !residue.precedes, join);

  if (residue.follows) {
    const Wrench& moved = sums.inclusive;
    const Frame amide = frame.bent(residue.to_amide());
    derivatives.torsions[PHI] = dot(amide.x, moved.torque);
    derivatives.lengths[N_CA] += dot(amide.x, moved.force);
    derivatives.angles[N_CA] -= dot(frame.z, moved.torque);
    if (ALPHAFOLD) {
      const Turn bend_at_n = doubled(half_bend_at(arguments, residue.before, C_N, residue.kind));
      const Vector from_c = amide.twisted(reversed(residue.phi.turn())).bent(reversed(bend_at_n)).x;
      derivatives.torsions[OMEGA] = dot(from_c, moved.torque_at(amide.x * residue.n_ca));
    }
  }
  if (residue.precedes) {
    const Wrench& moved = sums.exclusive;
    const Vector about_c = moved.torque_at(next_ca - at_c.origin);
    derivatives.torsions[PSI] += dot(at_c.x, about_c);
    if (!ALPHAFOLD) derivatives.torsions[OMEGA] = dot(at_n.x, about_c);
    derivatives.lengths[CA_C] += dot(at_c.x, moved.force);
    derivatives.lengths[C_N] = dot(at_n.x, moved.force);
    derivatives.angles[CA_C] = -dot(at_c.z, about_c);
    derivatives.angles[C_N] = -dot(at_n.z, moved.torque_at(next_ca - at_n.origin));
  }
}

__device__ __forceinline__ void build_gradient(const Arguments& arguments, const TileScratch& scratch) {
  __shared__ Ticket shared_ticket;
  __shared__ Staging<Real, WARP_SIZE * ATOM_NUMBERS> stagings[WARPS];
  const Ticket ticket = CHAINED ? draw_block_ticket(scratch, gridDim.x, shared_ticket) : Ticket{blockIdx.x};
  const Chunk chunk = Chunk::of_ticket<CHAINED ? Order::Reversed : Order::Forward>(arguments, ticket);
  if (chunk.count == 0) return;
  if (CHAINED && chunk.faulty) {
    chunk.fill(arguments.outputs.torsions, TORSION_NUMBERS, not_a_number());
    chunk.fill(arguments.outputs.bond_lengths, BONDS, not_a_number());
    chunk.fill(arguments.outputs.bond_angles, BONDS, not_a_number());
    return;
  }

  auto& staging = stagings[warp_in_block()];
  const Real* const forces = staging.start_loading(arguments.inputs.positions, u64(arguments.residue_count) * ATOM_NUMBERS,
                                                   u64(chunk.first) * ATOM_NUMBERS, chunk.count * ATOM_NUMBERS);
  const Residue residue(arguments, chunk);
  const Frame frame = CHAINED ? Frame::of(arguments.rotations[residue.index].quaternion(), {})
                              : load_frame(arguments.inputs.frames, residue.index);
  const ChainScan<Wrench, Order::Reversed> chain(arguments, scratch, ticket, chunk);
  if (CHAINED) {
    chunk.prefetch_inputs(arguments, -AHEAD);
    chunk.prefetch<1>(arguments, arguments.rotations, -AHEAD);
    chunk.prefetch<ATOM_NUMBERS>(arguments, arguments.inputs.positions, -FORCES_AHEAD);
  }

  staging.await();
  Derivatives derivatives{};
  const auto force_at = [&](u32 place) { return atom_at(forces + lane_place() * ATOM_NUMBERS, place); };
  const auto group_gradient = [&](u32 group) { return load_frame(arguments.inputs.groups, u64(residue.index) * GROUP_COUNT + group); };
  Frame gradient = pull_back(residue, frame, force_at, group_gradient, derivatives);
  if (!residue.present) gradient = {}, derivatives = {};
  if (CHAINED) pull_chain(arguments, chain, residue, frame, gradient, derivatives);

  if (lane_place() < chunk.count) {
    if (!CHAINED && arguments.outputs.frames) store_frame(gradient, arguments.outputs.frames, residue.index, 0);
#pragma unroll
    for (u32 bond = 0; GEOMETRY && bond < BONDS; ++bond) {
      const u64 at = u64(residue.index) * BONDS + bond;
      if (arguments.outputs.bond_lengths) arguments.outputs.bond_lengths[at] = derivatives.lengths[bond];
      if (arguments.outputs.bond_angles) arguments.outputs.bond_angles[at] = derivatives.angles[bond];
    }
  }
  Real* const target = arguments.outputs.torsions + u64(chunk.first) * TORSION_NUMBERS;
  Real* const row = staging.room_for(target) + lane_place() * TORSION_NUMBERS;
  const Real* const given = arguments.inputs.torsions + u64(residue.index) * TORSION_NUMBERS;
#pragma unroll
  for (u32 column = 0; column < TORSIONS; ++column) Torsion::put_gradient(given, row, column, derivatives.torsions[column]);
  staging.store(target, chunk.count * TORSION_NUMBERS);
}

}  // namespace kinscan::residues
