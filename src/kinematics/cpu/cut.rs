//! Cuts a tile into the pieces of a [`Walk`].

use std::ops::Range;

use super::lanes::MOST_LANES;
use super::listing::Listing;
use super::walk::{
    Bundle, CARRY_SLOT, FIRST_IMPORT_SLOT, Kind, ORIGIN_SLOT, Piece, Set, Step, Walk,
};
use crate::kinematics::index::{Node, Slot};
use crate::kinematics::topology::partition::Role;

/// How many nodes a leg is planned to have. Longer ones need fewer joins, but they round more
/// often in the pass's own precision, and a group's records should stay in the L1 cache.
const LENGTHS: Range<usize> = 8..64;

/// A leg can end only between twigs, which leaves about this many of its steps unused.
const SLACK: usize = 2;

impl Listing<'_> {
    /// `parent_index` gives the index of the parent of the node at an index. The nodes at the indices
    /// `exits`, which ascend, must be on the spine. They and the spine's last node become exits, and
    /// their slots are in the list that is returned, by index.
    pub fn cut(
        &self,
        imports: &[u32],
        exits: impl Iterator<Item = usize>,
        parent_index: impl Fn(usize) -> usize,
    ) -> (Walk, Vec<Slot>) {
        let Self { trees, nodes, roles } = *self;
        let (on_trunk, bonded) = self.trunk(&parent_index);
        let mut cutter = Cutter::new(self, imports, bonded);
        let (mut exits, mut import_slots) =
            (exits.peekable(), (FIRST_IMPORT_SLOT..).map(Slot::new));
        let mut index = 0;
        while index < nodes.len() {
            if !on_trunk[index] {
                index += self.size(index);
                continue;
            }
            let node = nodes[index];
            let outside = match roles[index] {
                _ if trees.is_root(node) => Some(ORIGIN_SLOT),
                Role::Head => import_slots.next(),
                _ => (index == 0).then_some(CARRY_SLOT),
            };
            if outside.is_some() || cutter.current != parent_index(index) {
                cutter.end_leg();
                cutter.entry = outside.unwrap_or_else(|| cutter.slots[parent_index(index)]);
            }
            cutter.add_trunk_node(index);

            // The leg can go on only into a node's one child on the trunk.
            let mut onward = usize::from(roles[index] != Role::Branch);
            for child in self.branches(index) {
                if on_trunk[child] { onward += 1 } else { cutter.add_twig(child) }
            }
            if exits.next_if_eq(&index).is_some() || onward > 1 {
                cutter.end_leg();
            }
            index += 1;
        }
        cutter.finish()
    }
}

/// Fills the lanes of one bundle after another.
struct Cutter<'a> {
    listing: &'a Listing<'a>,
    walk: Walk,
    /// By index, the slot of each node that has become an exit.
    slots: Vec<Slot>,
    bundle: Bundle,
    /// The bonded nodes that no leg has yet, and the lanes that are planned for them.
    nodes_left: usize,
    lanes_left: usize,
    /// The slot that the open leg hangs from, how many nodes it has, and how many it may have.
    entry: Slot,
    len: usize,
    room: usize,
    /// The index of the latest node of a trunk, and whether that is in the open leg.
    current: usize,
    has_trunk: bool,
    /// The step of that node's latest child in the open leg.
    sibling: Option<usize>,
}

impl<'a> Cutter<'a> {
    fn new(listing: &'a Listing<'a>, imports: &[u32], bonded: usize) -> Self {
        let walk = Walk {
            pieces: Vec::with_capacity(2 * bonded / LENGTHS.end + 1),
            steps: Vec::with_capacity(bonded / (MOST_LANES - 2) + LENGTHS.start),
            bundles: Vec::new(),
            imports: imports.to_vec(),
            node_count: listing.trees.node_count(),
        };
        Self {
            listing,
            walk,
            slots: vec![ORIGIN_SLOT; listing.nodes.len()],
            bundle: Bundle::default(),
            nodes_left: bonded,
            lanes_left: 0,
            entry: ORIGIN_SLOT,
            len: 0,
            room: 0,
            current: 0,
            has_trunk: false,
            sibling: None,
        }
    }

    fn add_trunk_node(&mut self, index: usize) {
        let (trees, node) = (self.listing.trees, self.listing.nodes[index]);
        if trees.bonded[node] {
            let step = self.make_room(1);
            self.put(step, index);
            self.mark(step, Set::TRUNK);
            (self.has_trunk, self.sibling) = (true, None);
        } else {
            self.end_leg();
            self.entry = self.add_piece(Kind::Jump(node, trees.rotation_row(node)));
            self.slots[index] = self.entry;
        }
        self.current = index;
    }

    /// Adds the twig at `index`, which hangs from the current node of the trunk.
    fn add_twig(&mut self, index: usize) {
        let step = self.make_room(self.listing.size(index));
        self.sibling = Some(step);
        self.put_subtree(step, index, 1);
    }

    /// Takes `count` steps for a child of the current node and its twig, and returns the first.
    fn make_room(&mut self, count: usize) -> usize {
        if self.len + count > self.room {
            self.end_leg();
        }
        if self.len == 0 {
            self.begin_leg();
        }
        let step = self.first_step() + self.len;
        if self.walk.steps.len() < step + count {
            self.walk.steps.resize(step + count, Step::default());
        }
        if let Some(sibling) = self.sibling {
            self.mark(sibling, Set::precedes(0));
            self.mark(step, Set::follows(0));
        } else if self.len > 0 {
            self.mark(step - 1, Set::PARENTS);
        }
        self.len += count;
        step
    }

    fn lane(&self) -> usize {
        usize::from(self.bundle.lanes) % MOST_LANES
    }

    fn first_step(&self) -> usize {
        self.bundle.first_step as usize
    }

    fn put(&mut self, step: usize, index: usize) {
        let lane = self.lane();
        self.walk.steps[step].nodes[lane] = self.listing.nodes[index];
    }

    fn mark(&mut self, step: usize, set: Set) {
        let lane = self.lane();
        self.walk.steps[step].insert(set, lane);
    }

    /// Puts the subtree at `index` into the steps from `step` on, with its forks at `level` and
    /// above.
    fn put_subtree(&mut self, mut step: usize, mut index: usize, level: usize) {
        let listing = self.listing;
        self.put(step, index);
        while listing.size(index) > 1 {
            self.mark(step, Set::PARENTS);
            let (fork, mut last) = (step, index + 1);
            step += 1;
            if listing.size(last) + 1 < listing.size(index) {
                self.bundle.levels = self.bundle.levels.max(level as u8 + 1);
                self.mark(fork, Set::saved(level));
                last = listing.last_child(index).unwrap_or(last);
                for child in listing.branches(index).filter(|&child| child != last) {
                    self.put_subtree(step, child, level + 1);
                    self.mark(step, Set::precedes(level));
                    step += listing.size(child);
                    self.mark(step, Set::follows(level));
                }
            }
            index = last;
            self.put(step, index);
        }
    }

    /// Shares the nodes that are left evenly among the lanes of as few bundles as can hold them.
    fn begin_leg(&mut self) {
        if usize::from(self.bundle.lanes) == MOST_LANES {
            self.end_bundle();
        }
        if self.lane() == 0 {
            self.lanes_left = self.nodes_left.div_ceil(LENGTHS.end).next_multiple_of(MOST_LANES);
        }
        let share = self.nodes_left.div_ceil(self.lanes_left).min(LENGTHS.end) + SLACK;
        self.room = share.max(LENGTHS.start).max(self.walk.steps.len() - self.first_step());
    }

    /// Ends the open leg, if there is one. Whatever is added next hangs from the current node.
    fn end_leg(&mut self) {
        if self.len == 0 {
            return;
        }
        let (lane, slot) = (self.lane(), self.add_piece(Kind::Leg(self.bundle.lanes)));
        (self.bundle.lens[lane], self.bundle.pieces[lane + 1]) =
            (self.len as u8, self.walk.pieces.len() as u16);
        if self.has_trunk {
            (self.entry, self.slots[self.current]) = (slot, slot);
        }
        self.bundle.lanes += 1;
        self.lanes_left -= 1;
        self.nodes_left -= self.len;
        (self.len, self.has_trunk, self.sibling) = (0, false, None);
    }

    fn add_piece(&mut self, kind: Kind) -> Slot {
        self.walk.pieces.push(Piece { parent: self.entry, kind });
        Slot::new(self.walk.own_slots().end - 1)
    }

    fn end_bundle(&mut self) {
        let Self { walk, bundle, .. } = self;
        let (lanes, end) = (usize::from(bundle.lanes), walk.pieces.len() as u16);
        bundle.pieces[lanes.max(1)..].fill(end);
        let steps = &mut walk.steps[bundle.first_step as usize..];
        for (lane, &len) in bundle.lens.iter().enumerate().filter(|_| lanes > 0) {
            let idle = steps[0].nodes[lane.min(lanes - 1)];
            steps[len.into()..].iter_mut().for_each(|step| step.nodes[lane] = idle);
        }
        let last = Node::new(walk.node_count - 1);
        for step in steps.iter_mut().filter(|step| step.nodes.contains(&last)) {
            let nodes = step.nodes;
            (0..MOST_LANES)
                .filter(|&lane| nodes[lane] == last)
                .for_each(|lane| step.insert(Set::LAST_NODE, lane));
        }
        let next =
            Bundle { first_step: walk.steps.len() as u32, pieces: [end; _], ..Bundle::default() };
        walk.bundles.push(std::mem::replace(bundle, next));
    }

    fn finish(mut self) -> (Walk, Vec<Slot>) {
        self.end_leg();
        self.end_bundle();
        (self.walk, self.slots)
    }
}
