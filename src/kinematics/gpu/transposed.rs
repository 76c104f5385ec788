//! The stencils the other way round, so that the inverse pass's gradient needs no atomics.
//!
//! In `inverse_gradient.cuh` a thread works out one *corner* for a node: its grandparent, its parent
//! and itself. The results then pass from children to parents through shared memory, along the lists
//! that each node's [`Family`] describes. That serves a row whose corners all lie within reach of one
//! another. Any other row is *listed* with its stencil, and has a [`Term`] for each of its points.

use std::ops::Range;

use bytemuck::Zeroable;

use crate::cuda::twin;
use crate::kinematics::index::{By, Node, Numbered};
use crate::kinematics::topology::stencil::{Stencil, Stencils};
use crate::kinematics::topology::trees::Trees;

/// The nodes on either side of its own that a block works on. A corner's points are nearer together.
pub(super) const FAMILY_HALO: usize = 64;

/// The `kind` of a listed bond. That of a root or jump is its `JumpShape`.
const BOND: u32 = 4;

twin! {
    pub(super) struct Listed as "kinscan::kinematics::Listed" {
        own: Stencil,
        /// For a root or jump, as `Stencils::of_jump` gives it.
        parent: Stencil,
        /// Counted from that of the block's first jump, and wrapping below it.
        rotation_row: u32,
        kind: u32,
    }

    /// Says that a listed row adds to the gradient of `node`. A block's terms are in order of node.
    pub(super) struct Term as "kinscan::kinematics::Term" {
        node: Node,
        entry: u32,
    }

    /// Where a block's two lists are, in bytes from its `data`. Its own rows are listed first.
    pub(super) struct Lists as "kinscan::kinematics::Lists" {
        pub listed_at: u32,
        pub own_count: u32,
        pub terms_at: u32,
        pub term_count: u32,
    }
}

/// Steps from one node to others, with zero for none. `Family` in `stencils.cuh` unpacks it.
#[derive(Clone, Copy, Default)]
struct Family {
    /// Only a node whose corner a thread works out has these two.
    parent: i8,
    grandparent: i8,
    /// The first of its list of children, and the next in its parent's list.
    child: i8,
    next: i8,
    /// Whether the row is not listed.
    has_row: bool,
    is_leaf: bool,
    is_reference: bool,
}

impl Family {
    fn packed(self) -> u32 {
        let steps = [self.parent, self.grandparent, self.child].map(|step| step as u32 & 0x7f);
        let flags = [self.has_row, self.is_leaf, self.is_reference].map(u32::from);
        steps[0]
            | steps[1] << 7
            | steps[2] << 14
            | u32::from(self.next as u8) << 21
            | flags[0] << 29
            | flags[1] << 30
            | flags[2] << 31
    }
}

pub(super) struct Transposed {
    /// Packed, with a halo of empty ones at either end.
    families: Vec<u32>,
    /// In order of node. Their rotation rows count from the forest's first.
    listed: Vec<Listed>,
    terms: Vec<Term>,
}

impl Transposed {
    pub fn new(trees: &Trees, stencils: &Stencils) -> Self {
        let families = families(trees);
        let (mut far, mut jumps) = (stencils.far.iter(), 0..);
        let list = |node: Node| {
            if trees.bonded[node] {
                let own = Stencil::near(node, stencils.near[node.index()])
                    .or_else(|| far.next().copied());
                let own = own.expect("a bond is near or far");
                return Listed { own, parent: own, kind: BOND, ..Listed::zeroed() };
            }
            let entry = jumps.next().expect("the range is open");
            let [own, parent] = stencils.of_jump(entry);
            Listed { own, parent, rotation_row: entry as u32, kind: stencils.shapes[entry] as u32 }
        };
        let listed: Vec<_> =
            trees.nodes().filter(|&node| !families[node].has_row).map(list).collect();
        let mut terms = Vec::new();
        for (entry, Listed { own, parent, .. }) in (0..).zip(&listed) {
            let points = [own.points(), parent.points()];
            let points = points.as_flattened();
            let is_new = |&(at, node): &(usize, &Node)| !points[..at].contains(node);
            terms.extend(
                points.iter().enumerate().filter(is_new).map(|(_, &node)| Term { node, entry }),
            );
        }
        terms.sort_by_key(|term| term.node);
        let packed = families.iter().map(|own| own.packed());
        let families = [0; FAMILY_HALO].into_iter().chain(packed).chain([0; FAMILY_HALO]).collect();
        Self { families, listed, terms }
    }

    /// Those of `nodes`, and of the halo around them.
    pub fn families(&self, nodes: &Range<usize>) -> &[u32] {
        &self.families[nodes.start..nodes.end + 2 * FAMILY_HALO]
    }

    /// The listed rows that `nodes` need, how many of those are their own, and their terms.
    pub fn lists(
        &self,
        nodes: &Range<usize>,
        first_jump: usize,
    ) -> (Vec<Listed>, usize, Vec<Term>) {
        let ends = [nodes.start, nodes.end].map(Node::new);
        let [first, end] = ends.map(|node| self.listed.partition_point(|it| it.own.node < node));
        let [first_term, end_term] =
            ends.map(|node| self.terms.partition_point(|it| it.node < node));
        let mut listed = self.listed[first..end].to_vec();
        let mut terms = self.terms[first_term..end_term].to_vec();
        for Term { entry, .. } in &mut terms {
            if (first..end).contains(&(*entry as usize)) {
                *entry -= first as u32;
            } else {
                listed.push(self.listed[*entry as usize]);
                *entry = listed.len() as u32 - 1;
            }
        }
        listed
            .iter_mut()
            .for_each(|it| it.rotation_row = it.rotation_row.wrapping_sub(first_jump as u32));
        (listed, end - first, terms)
    }
}

fn families(trees: &Trees) -> By<Node, Family> {
    let step = |from: Node, to: Node| to.0.wrapping_sub(from.0) as i8;
    let is_near = |one: Node, other: Node| (one.0.abs_diff(other.0) as usize) < FAMILY_HALO;
    let mut families = By::from(vec![Family::default(); trees.node_count()]);
    // Whether a node has something to pass up: a corner of its own, or one of a child's.
    let mut passes = By::from(vec![false; trees.node_count()]);
    for node in
        trees.nodes().filter(|&node| trees.bonded[node] && trees.bonded[trees.parents[node]])
    {
        let parent = trees.parents[node];
        let (grandparent, reference) = (trees.parents[parent], trees.references[parent]);
        if [parent, grandparent, reference].iter().all(|&other| is_near(node, other))
            && is_near(parent, grandparent)
        {
            families[node] = Family {
                parent: step(node, parent),
                grandparent: step(node, grandparent),
                is_leaf: trees.references[node] == Node::NONE,
                is_reference: node == reference,
                ..Family::default()
            };
            (passes[node], passes[parent]) = (true, true);
        }
    }
    // A list starts with the reference child, and ends with the children that have no corner. Those may
    // lie outside a block's window, and must not cut off the others.
    let mut references = Vec::with_capacity(trees.node_count());
    let prepend = |families: &mut By<Node, Family>, node: Node| {
        let parent = trees.parents[node];
        let first = std::mem::replace(&mut families[parent].child, step(parent, node));
        families[node].next = if first == 0 { 0 } else { first - step(parent, node) };
    };
    for node in trees.nodes().filter(|&node| passes[node]) {
        if families[node].parent == 0 {
            prepend(&mut families, node);
        }
    }
    for node in trees.nodes() {
        let own = families[node];
        if own.parent != 0 {
            let has_corner = |other: Node| families[other].parent != 0;
            let has_row = has_corner(trees.references[trees.parents[node]])
                && (own.is_leaf || has_corner(trees.references[node]));
            families[node].has_row = has_row;
            if own.is_reference { references.push(node) } else { prepend(&mut families, node) }
        }
    }
    references.into_iter().for_each(|node| prepend(&mut families, node));
    families
}
