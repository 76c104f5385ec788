//! Gives each node of a tile its *cell*: its place in shared memory.
//!
//! Shared memory serves eight lanes' 16-byte accesses at once, if their cells differ modulo eight.
//! A node is accessed together with two such sets of nodes. One is its *octet* of consecutive slots,
//! when rows are read and results written. The other is its *party*: the nodes that eight
//! neighbouring lanes place in the same step of a walk.
//!
//! So a node is an edge between an octet and a party, and its bank is the edge's colour. Neither end
//! has more than eight edges. By König's theorem, eight colours then always keep them apart.

use crate::kinematics::index::{By, Numbered, Slot};

/// The lanes that shared memory serves at once, and the slots of an octet.
pub(super) const BANKS: usize = 8;

/// Each slot's cell, which is one of the eight places of its octet.
pub(super) struct Cells(By<Slot, u16>);

impl Cells {
    /// `parties` has a number for each slot, which at most [`BANKS`] slots share.
    pub fn new(parties: &By<Slot, u16>) -> Self {
        let party_count = parties.iter().max().map_or(0, |&last| usize::from(last) + 1);
        let mut graph = Graph {
            parties,
            at_octets: vec![Vertex::EMPTY; parties.len().div_ceil(BANKS)],
            at_parties: vec![Vertex::EMPTY; party_count],
        };
        (0..parties.len()).for_each(|slot| graph.colour(Slot::new(slot)));
        // Threads also write the slots past the tile's end, so those need the cells that are left.
        if let Some(last) = graph.at_octets.last_mut() {
            for slot in parties.len()..parties.len().next_multiple_of(BANKS) {
                last.insert(last.free.trailing_zeros() as usize, Slot::new(slot));
            }
        }
        let mut cells = By::from(vec![0; graph.at_octets.len() * BANKS]);
        for (cell, &slot) in graph.at_octets.iter().flat_map(|octet| &octet.edges).enumerate() {
            cells[slot] = cell as u16;
        }
        Self(cells)
    }

    pub fn of(&self, slot: Slot) -> u16 {
        self.0[slot]
    }

    /// Those of all slots, to the end of the last octet.
    pub fn all(&self) -> impl Iterator<Item = u16> {
        self.0.iter().copied()
    }
}

/// An octet or a party.
#[derive(Clone, Copy)]
struct Vertex {
    /// Its edge of each colour that is not free.
    edges: [Slot; BANKS],
    /// A bit for each colour.
    free: u8,
}

impl Vertex {
    const EMPTY: Self = Self { edges: [Slot(0); BANKS], free: u8::MAX };

    fn insert(&mut self, colour: usize, edge: Slot) {
        self.edges[colour] = edge;
        self.free &= !(1 << colour);
    }

    /// Exchanges two colours, and returns the edge that had the first.
    fn exchange(&mut self, first: usize, second: usize) -> Option<Slot> {
        let edge = (self.free >> first & 1 == 0).then_some(self.edges[first]);
        let differ = (self.free >> first ^ self.free >> second) & 1;
        self.free ^= differ << first | differ << second;
        self.edges.swap(first, second);
        edge
    }
}

struct Graph<'a> {
    parties: &'a By<Slot, u16>,
    at_octets: Vec<Vertex>,
    at_parties: Vec<Vertex>,
}

impl Graph<'_> {
    fn octet(&mut self, edge: Slot) -> &mut Vertex {
        &mut self.at_octets[edge.index() / BANKS]
    }

    fn party(&mut self, edge: Slot) -> &mut Vertex {
        &mut self.at_parties[usize::from(self.parties[edge])]
    }

    fn colour(&mut self, edge: Slot) {
        let (at_octet, at_party) = (self.octet(edge).free, self.party(edge).free);
        let is_shared = at_octet & at_party != 0;
        let colour =
            if is_shared { at_octet & at_party } else { at_octet }.trailing_zeros() as usize;
        if !is_shared {
            // Frees the colour at the party, by exchanging it with a free one along the path that
            // has the two in turn. That path enters octets by this colour, so it misses the edge's own.
            let other = at_party.trailing_zeros() as usize;
            let mut along = edge;
            while let Some(entering) = self.party(along).exchange(colour, other)
                && let Some(leaving) = self.octet(entering).exchange(other, colour)
            {
                along = leaving;
            }
        }
        self.octet(edge).insert(colour, edge);
        self.party(edge).insert(colour, edge);
    }
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use super::*;

    #[test]
    fn no_octet_or_party_has_two_nodes_in_one_bank() {
        for (count, stride) in [(1, 1), (7, 3), (64, 9), (509, 37), (1001, 12), (1024, 333)] {
            // The stride has no factor in common with the count, so the parties are full.
            let parties: By<Slot, u16> =
                (0..count).map(|slot| (slot * stride % count / BANKS) as u16).collect();
            let cells = Cells::new(&parties);
            let (mut taken, mut banks) = (HashSet::new(), HashSet::new());
            for slot in (0..count.next_multiple_of(BANKS)).map(Slot::new) {
                let cell = usize::from(cells.of(slot));
                assert!(cell / BANKS == slot.index() / BANKS && taken.insert(cell));
                assert!(slot.index() >= count || banks.insert((parties[slot], cell % BANKS)));
            }
        }
    }
}
