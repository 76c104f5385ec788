// What every kernel of this folder is given. The folder is private to `src/residues`.
//
// The source that `src/residues/gpu/source.rs` writes comes first. It defines `Real`, the tables of ideal geometry, and:
//
//   WIDTH      the places in a residue's row of atoms: 14 or 37
//   PAIRS      whether a torsion is a sine and a cosine, rather than radians
//   ALPHAFOLD  whether torsions are in AlphaFold's convention
//   CHAINED    whether residues are joined into chains, rather than placed on given frames
//   GEOMETRY   whether bond lengths or bond angles may be given
//   GROUPS     whether the rigid groups' frames are written, or their gradient is read
//   WARPS      the warps of a block, and BLOCKS, the blocks that a multiprocessor should hold
#pragma once
#include <kinscan/kinematics/trigonometry.cuh>
#include <kinscan/scan/ticket.cuh>

namespace kinscan::residues {

using namespace kinscan::kinematics;

constexpr u32 THREADS = WARPS * WARP_SIZE;

// A row of torsions: its columns, and the numbers that it takes.
constexpr u32 PHI = ALPHAFOLD ? 1 : 0, PSI = PHI + 1, OMEGA = ALPHAFOLD ? 0 : 2, CHI1 = 3, CHIS = 4, TORSIONS = 7;
constexpr u32 TORSION_NUMBERS = PAIRS ? 2 * TORSIONS : TORSIONS;

// A slot numbers an atom as atom14 does. A place is where the atom stands in a row of either width.
constexpr u32 N = 0, CA = 1, C = 2, O = 3, CB = 4, GAMMA = 5, SLOTS = 14;
constexpr u32 OXT_PLACE = 36, ATOM_NUMBERS = 3 * WIDTH;

// AlphaFold's rigid groups: the residue's own frame, two that hold no atoms, psi's, and one for each chi.
constexpr u32 PSI_GROUP = 3, CHI1_GROUP = 4, GROUP_COUNT = 8;

constexpr u32 UNKNOWN_KIND = 20;

// Names one chunk: number `rank` of residues `begin` to `end - 1`, which belong to `chain`. All zeros names none.
struct alignas(16) ChunkEntry {
  u32 chain, begin, end, rank;
};

// One that is not used is null.
struct Arrays {
  Real* torsions;
  Real* positions;
  Real* frames;
  Real* bond_lengths;
  Real* bond_angles;
  Real* groups;
};

struct Arguments {
  // What is read and what is written. A gradient reads the call's inputs and its results' gradients, and writes its
  // inputs' gradients.
  Arrays inputs, outputs;
  const long long* kinds;
  const long long* offsets;
  // A byte for each residue when building, and for each place when measuring.
  const u8* mask;
  u8* defined;

  // The chunk that each warp takes, unless all chains have `length` residues and none is trimmed.
  ChunkEntry* entries;
  // Set if the offsets are malformed.
  u32* fault;
  // For the gradient of chains, the rotation of each residue's frame.
  Row* rotations;

  double longest_peptide_bond;
  u32 residue_count, chain_count, length, warp_count;
  // The rule for where a chain's tile state lies in the scratch.
  u32 slots_per_chain, slot_shift;
  // Whether masked residues at the ends of a chain are left out of it, and the warps that a chain may leave partly idle.
  u32 trims, spare_warps;
};

__device__ __forceinline__ u32 kind_at(const Arguments& arguments, u32 residue) {
  const u64 kind = __ldg(arguments.kinds + residue);
  return kind < UNKNOWN_KIND ? kind : UNKNOWN_KIND;
}

__device__ __forceinline__ u32 place_of(u32 slot, u32 kind) {
  if (WIDTH == SLOTS || slot <= C) return slot;
  // atom37 has CB before O.
  return slot <= CB ? O + CB - slot : PLACES[slot][kind];
}

__device__ __forceinline__ Real not_a_number() { return __int_as_float(0x7fc00000); }

}  // namespace kinscan::residues
