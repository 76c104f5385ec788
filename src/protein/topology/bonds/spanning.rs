//! Chooses the tree's edges among the candidates.

use super::{Evidence, Search};
use crate::protein::chemistry::templates::LOOSE;
use crate::protein::topology::closure::Closure;
use crate::protein::topology::tree::{Graft, Sets};

impl Search<'_> {
    /// Completes the tree, and returns the bonds left over, in order.
    pub(super) fn span(&mut self) -> Vec<Closure> {
        let mut edges = std::mem::take(&mut self.edges);
        if edges.is_empty() {
            return Vec::new();
        }
        // Among equals the first altloc goes first, so that the others are branches.
        edges.sort_by_cached_key(|edge| {
            (edge.evidence, self.atom(edge.atoms[0]).altloc.max(self.atom(edge.atoms[1]).altloc))
        });
        let pieces = self.tree.pieces();
        // A set is named by the atom that will be its root.
        let mut sets = Sets::new(&pieces);
        let mut holds_chain = vec![false; pieces.len()];
        let (mut grafts, mut closures) = (Vec::new(), Vec::new());
        for edge in edges {
            let [first, second] = edge.atoms.map(|atom| sets.find(atom));
            let [low, high] = [first.min(second), first.max(second)];
            let [low_is_chain, high_is_chain] = [low, high].map(|root| {
                holds_chain[root as usize]
                    || (self.chemistry.role_of(root).polymer
                        && self.chemistry.slots[root as usize] < LOOSE)
            });
            // A link hangs a ligand from a chain, but never one chain from another.
            let attaches = edge.evidence >= Evidence::Link;
            if low == high || (attaches && low_is_chain && high_is_chain) {
                closures.extend(edge.closure.map(|kind| Closure::new(edge.atoms, kind)));
                continue;
            }
            let prefers_chain = edge.evidence != Evidence::Sequence;
            let (kept, absorbed) = if prefers_chain && high_is_chain && !low_is_chain {
                (high, low)
            } else {
                (low, high)
            };
            sets.merge(kept, absorbed);
            holds_chain[kept as usize] = low_is_chain || high_is_chain;
            grafts.push(Graft { atoms: edge.atoms, jump: edge.closure.is_none() });
        }
        if !grafts.is_empty() {
            let roots = grafts.iter().map(|graft| sets.find(graft.atoms[0]));
            self.tree.graft(&grafts, &pieces, roots);
        }
        // A template, a distance and a record may all have proposed one bond.
        closures.retain(|closure| {
            let [first, second] = closure.ends();
            self.tree.child_of_bond(first, second).is_none()
        });
        closures.sort();
        closures.dedup_by_key(|closure| closure.atoms);
        closures
    }
}
