//! Cuts a forest into the segments and tiles of a scan.
//!
//! A *segment* is a path that always goes on to the largest subtree: a chain's backbone. Its nodes
//! are the *spine*, and the scan's items. Small subtrees beside the spine are *branches*, walked
//! from their spine node's frame. A subtree too big for that starts a segment of the next
//! *generation*. It is under half the size of its parent's, so generations are logarithmic in
//! number, and an ordinary protein has one. A *tile* is a run of spine nodes with their branches,
//! whatever segments they belong to.

use std::ops::Range;

use super::children::Children;
use super::trees::Trees;
use crate::kinematics::index::{By, Node, Numbered, Rank};

/// A back end's sizes, all in nodes.
pub(in crate::kinematics) struct Limits {
    /// The most nodes in the branches of one spine node. It must be less than `capacity`.
    pub branches: u32,
    /// A segment ends where the largest child's subtree has this many nodes or fewer. That subtree
    /// becomes a branch.
    pub tail: u32,
    /// A tile ends between two segments where its size can be in this range.
    pub preferred: Range<usize>,
    /// The most in one tile.
    pub capacity: usize,
    /// The most on one tile's spine. Well over `branches`.
    pub spine: usize,
    /// The spine is paid for in units of this many nodes. A tile ends a little early to spare one.
    pub spine_unit: usize,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(in crate::kinematics) enum Role {
    Branch,
    Spine,
    /// The first spine node of a segment.
    Head,
}

pub(in crate::kinematics) struct Tile {
    /// The tile's part of [`Partition::order`].
    pub ranks: Range<Rank>,
    /// In a later generation, each head of the tile *imports* the frame of an export.
    pub imports: Range<usize>,
    pub exports: Range<usize>,
}

/// A node from which segments of the next generation hang.
pub(in crate::kinematics) struct Export {
    pub node: Node,
    pub imports: Range<usize>,
}

#[derive(Default)]
pub(in crate::kinematics) struct Partition {
    /// Every node once: each spine node, followed by its branches depth first.
    pub order: By<Rank, Node>,
    /// The role of each entry of `order`.
    pub roles: By<Rank, Role>,
    /// Where each node stands in `order`.
    pub ranks: By<Node, Rank>,
    pub tiles: Vec<Tile>,
    /// The tiles of each generation.
    pub generations: Vec<Range<usize>>,
    pub exports: Vec<Export>,
    /// For each head of a later generation, in order, the export that it hangs from.
    pub imports: Vec<u32>,
}

impl Partition {
    pub fn new(trees: &Trees, limits: &Limits) -> Self {
        let children = Children::new(trees);
        let count = trees.node_count();
        let mut partition = Self {
            order: Vec::with_capacity(count).into(),
            roles: Vec::with_capacity(count).into(),
            ranks: vec![Rank::default(); count].into(),
            ..Self::default()
        };
        let roots = trees.jumps.iter().copied().filter(|&node| trees.is_root(node));
        let mut heads: Vec<_> = roots.collect();
        while !heads.is_empty() {
            let first_rank = partition.order.len();
            let mut deferred = Vec::new();
            for head in heads {
                partition.add_segment(trees, &children, limits, head, &mut deferred);
            }
            for rank in (first_rank..partition.order.len()).map(Rank::new) {
                partition.ranks[partition.order[rank]] = rank;
            }
            partition.add_generation(first_rank, limits);
            heads = deferred;
        }
        partition
    }

    /// The nodes of `tile`, and their roles.
    pub fn nodes_of(&self, tile: usize) -> (&[Node], &[Role]) {
        let ranks = &self.tiles[tile].ranks;
        (self.order.range(ranks), self.roles.range(ranks))
    }

    /// Where `node`, which is in `tile`, stands among [its nodes](Self::nodes_of).
    pub fn place_in(&self, tile: usize, node: Node) -> usize {
        self.ranks[node].index() - self.tiles[tile].ranks.start.index()
    }

    /// Whether `tile` takes up the last segment of the tile before it.
    pub fn continues(&self, tile: usize) -> bool {
        self.tiles.get(tile).is_some_and(|tile| self.roles[tile.ranks.start] != Role::Head)
    }

    fn add_segment(
        &mut self,
        trees: &Trees,
        children: &Children,
        limits: &Limits,
        head: Node,
        deferred: &mut Vec<Node>,
    ) {
        let (mut node, mut role) = (head, Role::Head);
        while node != Node::NONE {
            self.order.push(node);
            self.roles.push(role);
            let (mut next, mut largest) = (Node::NONE, limits.tail);
            for child in children.of(node) {
                if trees.sizes[child] > largest {
                    (next, largest) = (child, trees.sizes[child]);
                }
            }
            let (mut room, first_import) = (limits.branches, self.imports.len());
            for child in children.of(node).filter(|&child| child != next) {
                if let Some(left) = room.checked_sub(trees.sizes[child]) {
                    room = left;
                    children.visit_subtree(child, |node| {
                        self.order.push(node);
                        self.roles.push(Role::Branch);
                    });
                } else {
                    deferred.push(child);
                    self.imports.push(self.exports.len() as u32);
                }
            }
            if self.imports.len() > first_import {
                self.exports.push(Export { node, imports: first_import..self.imports.len() });
            }
            (node, role) = (next, Role::Spine);
        }
    }

    fn add_generation(&mut self, first_rank: usize, limits: &Limits) {
        let first_tile = self.tiles.len();
        let (mut import, mut export) =
            self.tiles.last().map_or((0, 0), |tile| (tile.imports.end, tile.exports.end));
        let mut start = first_rank;
        while start < self.order.len() {
            let end = start + self.tile_size(start, limits);
            let ranks = Rank::new(start)..Rank::new(end);
            let (first_import, first_export) = (import, export);
            if first_rank > 0 {
                import +=
                    self.roles.range(&ranks).iter().filter(|&&role| role == Role::Head).count();
            }
            let inside = |export: &&Export| self.ranks[export.node] < ranks.end;
            export += self.exports[export..].iter().take_while(inside).count();
            let (imports, exports) = (first_import..import, first_export..export);
            self.tiles.push(Tile { ranks, imports, exports });
            start = end;
        }
        self.generations.push(first_tile..self.tiles.len());
    }

    /// Chooses where the tile that begins at `start` ends. Between segments is best, since no
    /// carry then passes. Next best is where the tile's nodes are one unbroken range, since its
    /// rows can then be read with no list of indices.
    fn tile_size(&self, start: usize, limits: &Limits) -> usize {
        let (order, roles) = (&self.order.as_slice()[start..], &self.roles.as_slice()[start..]);
        let (mut preferred, mut capacity) = (limits.preferred.clone(), limits.capacity);
        if limits.spine < capacity {
            let mut spine = (0..capacity.min(roles.len())).filter(|&i| roles[i] != Role::Branch);
            let count = spine.clone().count();
            let whole = count - count % limits.spine_unit;
            let spares_unit = order.len() > capacity && count <= whole + whole / 10;
            let most = if spares_unit { whole.min(limits.spine) } else { limits.spine };
            if let Some(full) = spine.nth(most) {
                preferred = preferred.start * full / capacity..preferred.end * full / capacity;
                capacity = full;
            }
        }
        if order.len() <= preferred.end {
            return order.len();
        }
        let mut sizes = (preferred.start..=preferred.end).rev().chain(preferred.end..=capacity);
        if let Some(size) =
            sizes.find(|&size| roles.get(size).is_none_or(|&role| role == Role::Head))
        {
            return size;
        }

        let least = capacity - (capacity / 16).max(limits.branches as usize);
        let mut highest = order[..least].iter().copied().max();
        let (mut any, mut clean) = (least, None);
        for size in least..=capacity {
            if roles[size] != Role::Branch {
                any = size;
                let ahead = &order[size..order.len().min(size + limits.branches as usize)];
                if ahead.iter().all(|&node| Some(node) > highest) {
                    clean = Some(size);
                }
            }
            highest = highest.max(Some(order[size]));
        }
        clean.unwrap_or(any)
    }
}
