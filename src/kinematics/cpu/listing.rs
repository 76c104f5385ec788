//! Tells a tile's trunk from its twigs.

use super::walk::LEVELS;
use crate::kinematics::index::Node;
use crate::kinematics::topology::partition::Role;
use crate::kinematics::topology::trees::Trees;

/// A twig of this many nodes holds any side chain or nucleotide base, with its hydrogens.
const LARGEST_TWIG: usize = 32;

/// A tile's nodes, as the partition lists them: each spine node, and then its branches depth first.
pub(super) struct Listing<'a> {
    pub trees: &'a Trees,
    pub nodes: &'a [Node],
    pub roles: &'a [Role],
}

impl Listing<'_> {
    /// Which nodes are on a trunk, and how many of all are bonded. A twig is a small branch with no
    /// jump.
    pub fn trunk(&self, parent_index: impl Fn(usize) -> usize) -> (Vec<bool>, usize) {
        let is_trunk = |index| {
            let (size, on_spine) = (self.size(index), self.roles[index] != Role::Branch);
            // Each level that a twig needs at least doubles its size, so few need to be looked into.
            let may_not_fit = !on_spine & (size >= (2 << LEVELS) - 1);
            on_spine | (may_not_fit && (size > LARGEST_TWIG || self.levels(index) >= LEVELS))
        };
        let mut on_trunk: Vec<_> = (0..self.nodes.len()).map(is_trunk).collect();
        let mut bonded = self.nodes.len();
        for mut index in (0..bonded).filter(|&index| !self.trees.bonded[self.nodes[index]]) {
            bonded -= 1;
            while !std::mem::replace(&mut on_trunk[index], true) {
                index = parent_index(index);
            }
        }
        (on_trunk, bonded)
    }

    /// How many levels of the stack a branch's forks need. The last child takes over its parent's
    /// level.
    fn levels(&self, index: usize) -> usize {
        let last = self.last_child(index);
        let levels =
            self.branches(index).map(|child| self.levels(child) + usize::from(Some(child) != last));
        levels.max().unwrap_or(0)
    }

    /// The child that is walked after its siblings: the largest, so that few levels are needed.
    pub fn last_child(&self, index: usize) -> Option<usize> {
        self.branches(index).max_by_key(|&child| self.size(child))
    }

    pub fn size(&self, index: usize) -> usize {
        self.trees.sizes[self.nodes[index]] as usize
    }

    /// The indices of a node's children that are not on the spine.
    pub fn branches(&self, index: usize) -> impl Iterator<Item = usize> {
        let (mut next, end) = (index + 1, self.nodes.len().min(index + self.size(index)));
        std::iter::from_fn(move || {
            let child = next;
            (child < end && self.roles[child] == Role::Branch).then(|| {
                next += self.size(child);
                child
            })
        })
    }
}
