//! The nodes of one tile, in the order that the forward and gradient passes visit them.

use std::ops::Range;

use fearless_simd::prelude::*;
use serde::{Deserialize, Serialize};

use super::BLOCK;
use super::lanes::{Lanes, MOST_LANES};
use super::scratch::{Pose, Scratch};
use super::transpose::gather;
use crate::kinematics::Real;
use crate::kinematics::index::{Node, Numbered, RotationRow, Slot};
use crate::kinematics::topology::partition::Role;
use crate::kinematics::topology::trees::Trees;

/// A walk's frames are numbered by slot: the origin, the carry, the imports, then its own nodes.
const ORIGIN_SLOT: Slot = Slot(0);
pub(super) const CARRY_SLOT: Slot = Slot(1);
pub(super) const FIRST_IMPORT_SLOT: usize = 2;

/// A branch node with more than this many in its subtree is taken with the trunk. That bounds
/// the rounds that follow the trunk's end, which fill their vectors poorly.
const LARGEST_TWIG: u32 = 32;

/// Nodes in *rounds*, which take turns. One is a block of the *trunk*, whose nodes hang from one
/// another. The next is all the *twig* nodes whose parents are then done, which can be taken a
/// vector at a time. Twigs follow their trunk closely, so their rows are still in the L1 cache.
#[derive(Serialize, Deserialize)]
pub(super) struct Walk {
    /// Padded, like `parents`, so that a whole vector can start at any node.
    nodes: Vec<Node>,
    /// The slot of each node's parent.
    parents: Vec<Slot>,
    /// The index in `nodes` and the rotation row of each root and jump, ascending.
    jumps: Vec<(u16, RotationRow)>,
    /// Where each run starts, and then where the last ends.
    starts: Vec<Start>,
    /// The export that each import slot holds.
    imports: Vec<u32>,
    /// Above every entry of `nodes`.
    node_count: usize,
}

/// A run's first index in a walk's `nodes` and `jumps`.
#[derive(Clone, Copy, Serialize, Deserialize)]
struct Start {
    node: u16,
    jump: u16,
    kind: Kind,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(super) enum Kind {
    /// Nodes of the trunk.
    Trunk,
    /// A whole block of the trunk, all bonded, in which each node is the parent of the next.
    Chain,
    /// No node hangs from another of the run.
    Twigs,
}

/// Up to a block of the nodes of one round.
#[derive(Clone, Copy)]
pub(super) struct Run<'a> {
    pub kind: Kind,
    pub len: usize,
    first_slot: Slot,
    start: u16,
    /// Longer than `len` by a vector, like `parents`.
    nodes: &'a [Node],
    parents: &'a [Slot],
    jumps: &'a [(u16, RotationRow)],
    node_count: usize,
}

/// One node of a walk.
#[derive(Clone, Copy)]
pub(super) struct Visit {
    pub node: Node,
    pub parent: Slot,
    /// Present at a root or jump.
    pub rotation_row: Option<RotationRow>,
}

impl Walk {
    /// Takes nodes with parents before children, and returns the slot of each too.
    /// `parent_index` gives the index in `nodes` of a parent, from its child's index and its own id.
    pub fn new(
        trees: &Trees,
        nodes: &[Node],
        roles: &[Role],
        imports: &[u32],
        parent_index: impl Fn(usize, Node) -> usize,
    ) -> (Self, Vec<Slot>) {
        let parent_of = |index: usize| parent_index(index, trees.parents[nodes[index]]);
        let mut rounds = vec![0_u16; nodes.len()];
        let mut trunk_count = 0;
        for (index, (&node, &role)) in nodes.iter().zip(roles).enumerate() {
            // The trunk has the even rounds, and twigs have the odd ones.
            rounds[index] = if role != Role::Branch || trees.sizes[node] > LARGEST_TWIG {
                trunk_count += 1;
                2 * ((trunk_count - 1) / BLOCK) as u16
            } else {
                (rounds[parent_of(index)] + 1) | 1
            };
        }
        let bounds = round_starts(&rounds);
        let mut free = bounds.clone();

        let mut walk = Self {
            nodes: vec![nodes[0]; nodes.len() + MOST_LANES],
            parents: vec![ORIGIN_SLOT; nodes.len() + MOST_LANES],
            jumps: Vec::new(),
            starts: Vec::new(),
            imports: imports.to_vec(),
            node_count: trees.node_count(),
        };
        let (mut slots, mut import_slot) = (vec![ORIGIN_SLOT; nodes.len()], FIRST_IMPORT_SLOT);
        for (index, (&node, &round)) in nodes.iter().zip(&rounds).enumerate() {
            let place = free[usize::from(round)];
            free[usize::from(round)] += 1;
            slots[index] = Slot::new(walk.own_slots().start + usize::from(place));
            walk.nodes[usize::from(place)] = node;
            walk.parents[usize::from(place)] = match roles[index] {
                _ if trees.is_root(node) => ORIGIN_SLOT,
                Role::Head => {
                    import_slot += 1;
                    Slot::new(import_slot - 1)
                }
                _ if index == 0 => CARRY_SLOT,
                _ => slots[parent_of(index)],
            };
            if !trees.bonded[node] {
                walk.jumps.push((place, trees.rotation_row(node)));
            }
        }
        walk.jumps.sort_unstable();
        walk.starts = walk.cut_into_runs(&bounds);
        (walk, slots)
    }

    /// `bounds` holds where each round starts, and then where the last ends.
    fn cut_into_runs(&self, bounds: &[u16]) -> Vec<Start> {
        let jumps_before = |node| self.jumps.partition_point(|jump| jump.0 < node) as u16;
        let mut starts = Vec::with_capacity(bounds.len());
        for (round, bounds) in bounds.windows(2).enumerate() {
            for node in (bounds[0]..bounds[1]).step_by(BLOCK) {
                let (jump, first_slot) = (jumps_before(node), self.own_slots().start as u16 + node);
                let parents = self.parents[usize::from(node) + 1..bounds[1].into()].iter().copied();
                let kind = if round % 2 == 1 {
                    Kind::Twigs
                } else if jump == jumps_before(bounds[1])
                    && parents.eq((first_slot..).take(BLOCK - 1).map(Slot))
                {
                    Kind::Chain
                } else {
                    Kind::Trunk
                };
                starts.push(Start { node, jump, kind });
            }
        }
        let (node, jump) = (bounds[bounds.len() - 1], self.jumps.len() as u16);
        starts.push(Start { node, jump, kind: Kind::Twigs });
        starts
    }

    /// The slots of the walk's own nodes.
    #[inline(always)]
    pub fn own_slots(&self) -> Range<usize> {
        let first = FIRST_IMPORT_SLOT + self.imports.len();
        first..first + self.nodes.len() - MOST_LANES
    }

    /// Parents come before their children.
    #[inline(always)]
    pub fn runs(&self) -> impl Iterator<Item = Run<'_>> {
        self.starts.windows(2).map(
            #[inline(always)]
            |bounds| {
                let (start, end) = (usize::from(bounds[0].node), usize::from(bounds[1].node));
                Run {
                    kind: bounds[0].kind,
                    len: BLOCK.min(end - start),
                    first_slot: Slot::new(self.own_slots().start + start),
                    start: bounds[0].node,
                    nodes: &self.nodes[start..end + MOST_LANES],
                    parents: &self.parents[start..end + MOST_LANES],
                    jumps: &self.jumps[bounds[0].jump.into()..bounds[1].jump.into()],
                    node_count: self.node_count,
                }
            },
        )
    }

    /// The slot of each node's parent.
    #[inline(always)]
    pub fn parents(&self) -> &[Slot] {
        &self.parents[..self.own_slots().len()]
    }

    /// The walk's own nodes one by one, in the order of their slots.
    pub fn visits(&self) -> impl Iterator<Item = Visit> {
        let mut jumps = self.jumps.iter().peekable();
        (0..).zip(&self.nodes).zip(self.parents()).map(move |((index, &node), &parent)| {
            let rotation_row = jumps.next_if(|jump| jump.0 == index).map(|jump| jump.1);
            Visit { node, parent, rotation_row }
        })
    }

    /// What the walk hangs from, for each slot before its own.
    pub fn entries<S: Copy + Default>(&self, carry: S, exports: &[S]) -> impl Iterator<Item = S> {
        let imports = self.imports.iter().map(|&export| exports[export as usize]);
        [S::default(), carry].into_iter().chain(imports)
    }

    /// Fills those slots.
    pub fn enter<T: Real>(&self, carry: Pose, exports: &[Pose], scratch: &mut Scratch<T>) {
        for (slot, pose) in self.entries(carry, exports).enumerate() {
            scratch.rotations[slot] = pose.rotation.to_array().map(T::from_f64);
            scratch.positions[slot] = pose.position.extend(0.0).to_array();
        }
    }
}

/// Where each round starts once the nodes are sorted by round, and then where the last ends.
fn round_starts(rounds: &[u16]) -> Vec<u16> {
    let mut starts = vec![0; usize::from(rounds.iter().copied().max().unwrap_or(0)) + 2];
    rounds.iter().for_each(|&round| starts[usize::from(round) + 1] += 1);
    for round in 1..starts.len() {
        starts[round] += starts[round - 1];
    }
    starts
}

impl<'a> Run<'a> {
    #[inline(always)]
    pub fn slot(&self, index: usize) -> usize {
        self.first_slot.index() + index
    }

    #[inline(always)]
    pub fn slots(&self) -> Range<usize> {
        self.slot(0)..self.slot(self.len)
    }

    #[inline(always)]
    pub fn nodes(&self) -> &'a [Node] {
        &self.nodes[..self.len]
    }

    /// The slot of each node's parent.
    #[inline(always)]
    pub fn parents(&self) -> &'a [Slot] {
        &self.parents[..self.len]
    }

    /// The index and rotation row of each root and jump.
    #[inline(always)]
    pub fn jumps(&self) -> impl Iterator<Item = (usize, RotationRow)> + use<'a> {
        let start = self.start;
        self.jumps.iter().map(move |&(index, row)| ((index - start).into(), row))
    }

    /// A bit for each bonded node.
    #[inline(always)]
    pub fn bond_bits(&self) -> u64 {
        self.jumps().fold(u64::MAX >> (64 - self.len), |bits, (index, _)| bits ^ 1 << index)
    }

    /// The columns of the rows of a vector of nodes: every `stride`th from index `first`.
    #[inline(always)]
    pub fn gather_by_node<S: Simd, T: Real>(
        &self,
        simd: S,
        first: usize,
        stride: usize,
        rows: &[[T; 4]],
    ) -> [Lanes<S, T>; 4] {
        assert!(self.node_count <= rows.len());
        let nodes = &self.nodes[first..][..=stride * (Lanes::<S, T>::LEN - 1)];
        // SAFETY: every node is within `rows`, as asserted.
        gather(simd, |lane| unsafe { rows.get_unchecked(nodes[stride * lane].index()) })
    }

    /// The columns of the rows, by slot, of the parents of the vector of nodes from index `first`.
    #[inline(always)]
    pub fn gather_by_parent<S: Simd, T: Real>(
        &self,
        simd: S,
        first: usize,
        rows: &[[T; 4]],
    ) -> [Lanes<S, T>; 4] {
        let parents = &self.parents[first..][..Lanes::<S, T>::LEN];
        gather(simd, |lane| &rows[parents[lane].index()])
    }
}
