//! Takes any state down a forest's tiles, with a thread for each run of tiles that continue one another.

use std::ops::Range;

use super::{Part, Tile, map_indices};
use crate::kinematics::index::Slot;

impl Part {
    /// The runs of tiles in `generation` that need nothing from one another.
    pub(super) fn chains(&self, generation: &Range<usize>) -> Vec<Range<usize>> {
        let starts = generation.clone().filter(|&tile| !self.tiles[tile].continues);
        let bounds: Vec<_> = starts.chain([generation.end]).collect();
        bounds.windows(2).map(|pair| pair[0]..pair[1]).collect()
    }

    /// `place` takes a tile, the states of the slots before its own, and some slots of its own, whose
    /// states it returns. This returns the first of those lists for every tile.
    pub(super) fn descend<S: Copy + Default + Send + Sync>(
        &self,
        place: impl Fn(&Tile, &[S], &[Slot]) -> Vec<S> + Sync,
    ) -> Vec<Vec<S>> {
        let (mut entries, mut exports) = (Vec::new(), Vec::new());
        for generation in &self.generations {
            let chains = self.chains(generation);
            let found = map_indices(chains.len(), |chain| {
                let mut carry = S::default();
                let step = |tile: &Tile| {
                    let entries = Vec::from_iter(tile.walk.entries(carry, &exports));
                    let wanted = tile.export_slots.iter().map(|export| export.0);
                    let wanted = wanted.chain(tile.exit.as_ref().map(|exit| exit.slot));
                    let mut states = place(tile, &entries, &Vec::from_iter(wanted));
                    carry = tile.exit.as_ref().and_then(|_| states.pop()).unwrap_or_default();
                    (entries, states)
                };
                self.tiles[chains[chain].clone()].iter().map(step).collect::<Vec<_>>()
            });
            for (own, mut exported) in found.into_iter().flatten() {
                entries.push(own);
                exports.append(&mut exported);
            }
        }
        entries
    }
}
