//! Finds a structure's bonds, and chooses which of them make its tree.
//!
//! Where a template or the backbone says what an atom hangs from, its parent is set at once. That
//! leaves the structure in pieces. Everything less certain is a candidate edge: taken in order of
//! trust, one that joins two pieces becomes part of the tree, and any other a closure bond.

mod backbone;
mod contacts;
mod neighbours;
mod residue;
mod spanning;

use crate::protein::chemistry::templates::LOOSE;
use crate::protein::chemistry::{Chemistry, Role};
use crate::protein::geometry::{Lattice, Space};
use crate::protein::topology::closure::{Closure, ClosureKind};
use crate::protein::topology::tree::{NONE, Tree};
use crate::structure::{Atom, Model, Structure};

/// How much longer than the sum of its atoms' covalent radii a bond may be, in ångströms.
const BOND_SLACK: f64 = 0.4;

/// Why two atoms might be joined, from the most trusted reason to the least.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Evidence {
    /// A template or the backbone has this bond.
    Template,
    /// They touch, in one residue.
    Contact,
    /// They touch, and continue a chain through a residue or an order that templates do not cover.
    Sequence,
    /// The atoms between them in a chain are missing.
    Gap,
    /// They touch or are declared bonded, in any other two residues.
    Link,
    /// One is a metal, and the other is the nearest atom of its residue.
    Coordination,
    /// They belong to one residue.
    Membership,
}

/// A candidate edge of the tree.
#[derive(Clone, Copy, Debug)]
struct Edge {
    atoms: [u32; 2],
    evidence: Evidence,
    /// What it is if the tree does not need it. `None` marks a jump, which is then dropped.
    closure: Option<ClosureKind>,
}

/// The state of the search. The lists of atoms hold one model's.
struct Search<'a> {
    structure: &'a Structure,
    atoms: &'a [Atom],
    space: Space<'a>,
    chemistry: Chemistry,
    tree: Tree,
    edges: Vec<Edge>,
    /// For each run, the count of residue positions before it, to tell which follow each other.
    ordinals: Vec<u32>,
    /// For each run, its chain.
    chain_of: Vec<u32>,
    /// Atoms whose bonds only distances can tell.
    unplaced: Vec<u32>,
    /// Cysteine sulfurs and free backbone ends: all that standard residues bond to each other by.
    reactive: Vec<u32>,
    units: Vec<backbone::Unit>,
    /// Scratch for one residue at a time, kept to save allocations.
    exits: Vec<u32>,
    members: residue::Members,
}

/// The structure's atoms classified, its default tree, and its closure bonds in order.
pub(in crate::protein) fn find(
    structure: &Structure,
    lattice: Option<&Lattice>,
) -> (Chemistry, Tree, Vec<Closure>) {
    let (atoms, runs) = (structure.atoms().len(), structure.residues().len());
    let mut search = Search {
        structure,
        atoms: structure.atoms(),
        space: Space { positions: structure.positions(), lattice },
        chemistry: Chemistry {
            slots: vec![LOOSE; atoms],
            residue_of: vec![NONE; atoms],
            roles: vec![Role::default(); runs],
            next_runs: residue::next_runs(structure),
        },
        tree: Tree::of_single_atoms(atoms),
        edges: Vec::new(),
        ordinals: vec![0; runs],
        chain_of: vec![0; runs],
        unplaced: Vec::new(),
        reactive: Vec::new(),
        units: Vec::new(),
        exits: Vec::new(),
        members: residue::Members::default(),
    };
    for model in structure.models() {
        search.add_model(model);
    }
    let closures = search.span();
    (search.chemistry, search.tree, closures)
}

impl Search<'_> {
    fn add_model(&mut self, model: &Model) {
        let residues = self.structure.residues();
        let position = |run: usize| (residues[run].number, residues[run].insertion_code);
        let mut ordinal = 0;
        for chain in model.chains() {
            for run in self.structure.chains()[chain].residues() {
                ordinal += u32::from(run > 0 && position(run - 1) != position(run));
                (self.ordinals[run], self.chain_of[run]) = (ordinal, chain as u32);
                // A later run of a residue has been added with its first.
                if self.chemistry.residue_of[residues[run].atoms().start] == NONE {
                    self.add_residue(run);
                }
            }
        }
        self.add_gaps();
        self.add_reactive_pairs();
        self.add_contacts(model);
        self.add_declared_links(model);
        self.units.clear();
        self.unplaced.clear();
        self.reactive.clear();
    }

    #[inline]
    fn atom(&self, atom: u32) -> &Atom {
        &self.atoms[atom as usize]
    }

    #[inline]
    fn coexist(&self, first: u32, second: u32) -> bool {
        self.atom(first).coexists_with(self.atom(second))
    }

    /// Whether two atoms are no further apart than their covalent radii and `slack`.
    fn touch(&self, first: u32, second: u32, slack: f64) -> bool {
        let radius = |atom| self.atom(atom).element.covalent_radius();
        self.space.distance_squared(first, second)
            <= (radius(first) + radius(second) + slack).powi(2)
    }

    /// Whether two runs have one chain id and segment id.
    fn same_chain(&self, first: usize, second: usize) -> bool {
        let [first, second] =
            [first, second].map(|run| &self.structure.chains()[self.chain_of[run] as usize]);
        (first.id, first.segment_id) == (second.id, second.segment_id)
    }

    /// Hangs `atom` from `parent`, unless it already hangs from another altloc of that.
    #[inline]
    fn attach(&mut self, atom: u32, parent: u32) {
        if self.tree.parents[atom as usize] == NONE {
            self.tree.parents[atom as usize] = parent;
        } else {
            self.propose_bond([parent, atom], Evidence::Template, ClosureKind::Altloc);
        }
    }

    fn propose_bond(&mut self, atoms: [u32; 2], evidence: Evidence, closure: ClosureKind) {
        self.edges.push(Edge { atoms, evidence, closure: Some(closure) });
    }

    fn propose_jump(&mut self, atoms: [u32; 2], evidence: Evidence) {
        self.edges.push(Edge { atoms, evidence, closure: None });
    }
}
