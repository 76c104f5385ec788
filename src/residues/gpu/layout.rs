//! How a call's residues are shared out among warps, and where its scratch holds what.

use super::source::CHUNK;
use crate::kinematics::Real;
use crate::residues::Chains;
use crate::residues::call::{Call, Pass};
use crate::scan::TileScratch;

/// The bytes of a `ChunkEntry`. The fault flag is given as many, to keep what follows aligned.
const ENTRY_BYTES: usize = 16;

/// The values that are scanned.
type Pose<T> = [T; 7];
type Wrench<T> = [T; 9];

/// Where each chain's tile state lies, with no sum over the chains: it comes after `per_chain` slots for
/// each earlier chain, and 33 for every 32 runs of `1 << shift` earlier residues.
#[derive(Clone, Copy)]
pub(super) struct SlotRule {
    pub per_chain: usize,
    pub shift: u32,
}

impl SlotRule {
    /// A chain of one chunk needs no state. Any other needs 33 slots for 32 chunks, rounded up to 16. Both
    /// rules leave room for that. The first takes less for long chains, and the second for short ones.
    const BOTH: [Self; 2] = [Self { per_chain: 17, shift: 5 }, Self { per_chain: 0, shift: 1 }];

    /// The twin of `ChainScan::first_word`.
    fn slots_before(self, chains: usize, residues: usize) -> usize {
        let runs = residues >> self.shift;
        self.per_chain * chains + runs + runs / 32
    }
}

/// The scratch holds, in this order: the ticket counter, the chains' tile states, the fault flag, the
/// entries and the rotations. All but the rotations start as zeros.
pub(in crate::residues) struct Layout {
    /// The residues of every chain, unless there are offsets.
    pub length: usize,
    pub chains: usize,
    pub warps: usize,
    pub trims: bool,
    pub spare_warps: usize,
    pub(super) rule: SlotRule,
    /// Whether `cut_chains` runs, and whether a scan does.
    pub cuts: bool,
    pub scans: bool,
    state_words: usize,
    rotation_bytes: usize,
}

impl Layout {
    pub fn new<T: Real>(call: &Call<'_, T>) -> Self {
        let (count, scans) = (call.residues.count(), call.is_chained());
        let (chains, length, packed) = match call.residues.chains {
            // On given frames, chains do not matter.
            _ if call.pass.builds() && !scans => (1, count, false),
            Chains::Padded(length) => (call.residues.chain_count(), length, false),
            Chains::Packed(_) => (call.residues.chain_count(), 0, true),
        };
        // Trimmed, a chain is three runs: padding, its residues, and padding again.
        let trims = scans && call.mask.is_some();
        let (cuts, spare_warps) = (packed || trims, if trims { 3 } else { 1 });
        let warps = match cuts {
            true => count / CHUNK + chains * spare_warps,
            false => chains * length.div_ceil(CHUNK),
        };
        let [long, short] = SlotRule::BOTH;
        let rule = std::cmp::min_by_key(long, short, |rule| rule.slots_before(chains, count));
        // The state of a single tile has 16 slots.
        let (slot_words, rotation_bytes) = match call.pass {
            _ if !scans => (0, 0),
            Pass::Build => (TileScratch::state_words::<Pose<T>>(1) / 16, 0),
            _ => (TileScratch::state_words::<Wrench<T>>(1) / 16, count * size_of::<[T; 4]>()),
        };
        let state_words = rule.slots_before(chains, count) * slot_words;
        Self {
            length,
            chains,
            warps,
            trims,
            spare_warps,
            rule,
            cuts,
            scans,
            state_words,
            rotation_bytes,
        }
    }

    /// The words after the ticket counter that start as zeros.
    pub fn zeroed_words(&self) -> usize {
        let entries = if self.cuts { 1 + self.warps } else { 0 };
        self.state_words + entries * ENTRY_BYTES / size_of::<u64>()
    }

    /// Where the fault flag, the entries and the rotations start, in bytes.
    pub fn starts(&self) -> [usize; 3] {
        let fault = TileScratch::bytes(self.state_words);
        [fault, fault + ENTRY_BYTES, TileScratch::bytes(self.zeroed_words())]
    }

    pub fn bytes(&self) -> usize {
        if self.cuts || self.scans { self.starts()[2] + self.rotation_bytes } else { 0 }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn both_rules_keep_the_states_of_chains_apart() {
        for rule in SlotRule::BOTH {
            for (start, length) in
                (0..1100).flat_map(|start| (CHUNK + 1..2200).map(move |own| (start, own)))
            {
                let room = rule.slots_before(1, start + length) - rule.slots_before(0, start);
                assert!(TileScratch::state_words::<u32>(length.div_ceil(CHUNK)) <= room);
            }
        }
    }
}
