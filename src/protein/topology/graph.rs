//! Each atom's bonded neighbours, whichever way the tree runs.

use crate::protein::topology::closure::{Closure, ClosureKind};
use crate::protein::topology::tree::Tree;

/// The tree's bonds, and the closures that are part of a residue or a backbone. Links between
/// distant residues are left out, so that a cyclic peptide still has two ends.
#[derive(Clone, Debug)]
pub(in crate::protein) struct Graph {
    starts: Vec<u32>,
    neighbours: Vec<u32>,
}

impl Graph {
    pub fn new(tree: &Tree, closures: &[Closure]) -> Self {
        let count = tree.parents.len();
        let local = |closure: &&Closure| {
            matches!(closure.kind, ClosureKind::Ring | ClosureKind::Altloc | ClosureKind::Cut)
        };
        let bonds = (0..count as u32)
            .filter_map(|atom| Some([tree.bonded_parent(atom)?, atom]))
            .chain(closures.iter().filter(local).map(Closure::ends));
        // Each atom's entry counts down from the end of its list to the start.
        let mut starts = vec![0_u32; count + 1];
        bonds.clone().flatten().for_each(|atom| starts[atom as usize] += 1);
        (1..=count).for_each(|atom| starts[atom] += starts[atom - 1]);
        let mut neighbours = vec![0; starts[count] as usize];
        for [first, second] in bonds {
            for (atom, other) in [(first, second), (second, first)] {
                starts[atom as usize] -= 1;
                neighbours[starts[atom as usize] as usize] = other;
            }
        }
        for list in starts.windows(2) {
            neighbours[list[0] as usize..list[1] as usize].sort_unstable();
        }
        Self { starts, neighbours }
    }

    /// In file order.
    #[inline]
    pub fn neighbours(&self, atom: u32) -> impl Iterator<Item = u32> {
        let (start, end) = (self.starts[atom as usize], self.starts[atom as usize + 1]);
        self.neighbours[start as usize..end as usize].iter().copied()
    }
}
