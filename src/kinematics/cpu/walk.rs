//! The nodes of one tile, arranged so that each SIMD lane has a part of the tree to itself.
//!
//! A tile is cut into *pieces*. A piece is either one root or jump, or a *leg*: a few dozen
//! bonded nodes that hang from one node of an earlier piece. A leg is a path, its *trunk*, with
//! the small subtrees beside it, its *twigs*. In a protein it is about eight residues. Other pieces
//! hang only from the last node of its trunk, which is its *exit*.
//!
//! ```text
//! twigs               CG
//!                     CB   O        CB   O   │        CB   O
//!                     |    |        |    |   │        |    |
//! trunk     (N) ───── CA - C -- N - CA - C ──┼── N - CA - C ── ...
//! pieces    root      └─ leg, in lane 0 ─┘   └─ leg, in lane 1
//! steps               CA CB CG C O N CA CB C O   N CA CB C O
//! ```
//!
//! A *bundle* is up to 16 legs, which are walked side by side, each depth first and in the
//! frame of the node that it hangs from. At each *step* every lane takes one node. A node's parent
//! is the node of the step before, or else one that the lane has saved on a short stack. So no
//! value passes between lanes. Only the pieces are then joined one after another, in `f64`.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::lanes::MOST_LANES;
use crate::kinematics::index::{Node, RotationRow, Slot};

/// A walk's slots hold the origin, the carry, the imports, and then the exit of each piece.
pub(super) const ORIGIN_SLOT: Slot = Slot(0);
pub(super) const CARRY_SLOT: Slot = Slot(1);
pub(super) const FIRST_IMPORT_SLOT: usize = 2;

/// The depth of a lane's stack. Level 0 holds a node of the trunk, and the others hold forks of a
/// twig.
pub(super) const LEVELS: usize = 3;

#[derive(Serialize, Deserialize)]
pub(super) struct Walk {
    /// Each hangs from an earlier one, or from a slot before the walk's own.
    pub pieces: Vec<Piece>,
    pub steps: Vec<Step>,
    pub bundles: Vec<Bundle>,
    /// The export that each import slot holds.
    pub imports: Vec<u32>,
    /// Above every node of `steps`. The passes rely on that to index rows without checks.
    pub node_count: usize,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub(super) struct Piece {
    pub parent: Slot,
    pub kind: Kind,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub(super) enum Kind {
    Jump(Node, RotationRow),
    /// It has this lane of its bundle.
    Leg(u8),
}

/// Up to 16 legs, and the roots and jumps among them.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub(super) struct Bundle {
    pub lanes: u8,
    /// How many levels of the stack its lanes use.
    pub levels: u8,
    pub first_step: u32,
    /// The number of nodes in each lane.
    pub lens: [u8; MOST_LANES],
    /// Where each lane's pieces start, and then where the last lane's end. A lane has its leg
    /// and the jumps just before it. The last lane, or lane 0 if there is no leg, also has
    /// those that follow.
    pub pieces: [u16; MOST_LANES + 1],
}

/// One node for each lane, and how each stands to the nodes of the other steps.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub(super) struct Step {
    /// A lane that has no node left is in no set. It names its leg's first node, or with no
    /// leg, that of the last lane that has one. The passes write the first step last, and its
    /// lanes backwards, so that node's own result is the one that stays.
    pub nodes: [Node; MOST_LANES],
    /// A little-endian bit mask for each [`Set`].
    pub sets: [[u8; 2]; Set::PARENTS.0 + 1],
}

/// Names one of a step's sets of lanes.
#[derive(Clone, Copy)]
pub(super) struct Set(pub usize);

impl Set {
    /// The forest's last node, after which an array by node may end. It comes first since it alone
    /// is never a [mask](super::group::Group::mask), which also reads the set before its own.
    pub const LAST_NODE: Self = Self(0);
    /// The nodes that are the parent of their lane's next node.
    pub const PARENTS: Self = Self(1 + 3 * LEVELS);
    /// The nodes of the trunk, which are all saved.
    pub const TRUNK: Self = Self::saved(0);

    /// The nodes that are saved at `level` for their children.
    pub const fn saved(level: usize) -> Self {
        Self(1 + level)
    }

    /// The nodes that come after a sibling, and whose parent is saved at `level`.
    pub const fn follows(level: usize) -> Self {
        Self(1 + LEVELS + level)
    }

    /// The nodes that come before a sibling, and whose parent is saved at `level`.
    pub const fn precedes(level: usize) -> Self {
        Self(1 + 2 * LEVELS + level)
    }
}

impl Step {
    #[inline(always)]
    pub fn lanes(&self, set: Set) -> u16 {
        u16::from_le_bytes(self.sets[set.0])
    }

    pub fn insert(&mut self, set: Set, lane: usize) {
        self.sets[set.0] = (self.lanes(set) | 1 << lane).to_le_bytes();
    }

    fn contains(&self, set: Set, lane: usize) -> bool {
        self.lanes(set) >> lane & 1 == 1
    }
}

/// One node of a walk, for the passes that take a node at a time.
#[derive(Clone, Copy)]
pub(super) struct Visit {
    pub node: Node,
    /// The slot of its piece if it is the exit, and otherwise one after all the pieces' slots.
    pub slot: Slot,
    pub parent: Slot,
    /// Present at a root or jump.
    pub rotation_row: Option<RotationRow>,
}

impl Walk {
    /// The slots of the walk's pieces.
    #[inline(always)]
    pub fn own_slots(&self) -> Range<usize> {
        let first = FIRST_IMPORT_SLOT + self.imports.len();
        first..first + self.pieces.len()
    }

    /// The pieces at `indices`, each after its slot.
    #[inline(always)]
    pub fn slotted(&self, indices: Range<u16>) -> impl DoubleEndedIterator<Item = (usize, Piece)> {
        let (first, indices) = (self.own_slots().start, indices.start.into()..indices.end.into());
        (first + indices.start..first + indices.end).zip(self.pieces[indices].iter().copied())
    }

    /// What the walk hangs from, for each slot before its own.
    pub fn entries<S: Copy + Default>(&self, carry: S, exports: &[S]) -> impl Iterator<Item = S> {
        let imports = self.imports.iter().map(|&export| exports[export as usize]);
        [S::default(), carry].into_iter().chain(imports)
    }

    /// Every node, with parents before their children, and the number of slots that they need.
    pub fn visits(&self) -> (Vec<Visit>, usize) {
        let (mut visits, mut slot_count) = (Vec::new(), self.own_slots().end);
        for bundle in &self.bundles {
            for (exit, Piece { parent, kind }) in
                self.slotted(bundle.pieces[0]..bundle.pieces[MOST_LANES])
            {
                let exit = Slot::new(exit);
                let lane = match kind {
                    Kind::Jump(node, row) => {
                        visits.push(Visit { node, slot: exit, parent, rotation_row: Some(row) });
                        continue;
                    }
                    Kind::Leg(lane) => usize::from(lane),
                };
                let steps = &self.steps[bundle.first_step as usize..][..bundle.lens[lane].into()];
                let exit_step = steps.iter().rposition(|step| step.contains(Set::TRUNK, lane));
                let (mut before, mut stack) = (parent, [parent; LEVELS]);
                for (index, step) in steps.iter().enumerate() {
                    let slot = if exit_step == Some(index) { exit } else { Slot::new(slot_count) };
                    slot_count += usize::from(slot != exit);
                    let level = |set: fn(usize) -> Set| {
                        (0..LEVELS).find(|&it| step.contains(set(it), lane))
                    };
                    let parent = level(Set::follows).map_or(before, |level| stack[level]);
                    visits.push(Visit { node: step.nodes[lane], slot, parent, rotation_row: None });
                    level(Set::saved).into_iter().for_each(|level| stack[level] = slot);
                    before = slot;
                }
            }
        }
        (visits, slot_count)
    }
}
