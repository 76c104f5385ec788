//! Finds a structure's bonds.
//!
//! Three kinds of evidence count. What the file *declares* is believed, and so are the *templates* of
//! the standard residues. *Distance* decides the rest, and joins only atoms that those two have left
//! with valence to spare.

mod backbone;
mod contacts;
pub(super) mod declared;
mod neighbours;
mod plausible;
mod residue;
mod shape;

use crate::protein::chemistry::Chemistry;
use crate::protein::chemistry::members::Members;
use crate::protein::geometry::Space;
use crate::protein::periodic::Boxes;
use crate::protein::topology::graph::{BondGraph, BondKind};
use crate::structure::{Atom, Model, Structure};

/// How much longer than the sum of its atoms' covalent radii a bond may be, in ångströms, for the
/// distance alone to show it.
pub(super) const BOND_SLACK: f64 = 0.4;
/// The longest bond to a hydrogen (Se–H is 1.46 Å).
const HYDROGEN_REACH: f64 = 1.6;

/// A structure's bonds, and what its file would have to say for a reader to be sure of them.
pub(super) struct Perception {
    pub graph: BondGraph,
    /// The bonds that only distance showed, and that a structure with complete links must declare.
    pub undeclared: Vec<[u32; 2]>,
    /// Whether a link was too long to believe. Calling the links complete would make it a bond.
    pub doubts_a_link: bool,
}

/// The state of the search. The lists of atoms hold one model's.
struct Search<'a> {
    structure: &'a Structure,
    atoms: &'a [Atom],
    chemistry: &'a Chemistry,
    space: Space<'a>,
    /// Whether the links are taken to be all the bonds between residues.
    complete: bool,
    found: Perception,
    /// For each atom, what the file says of its bonds within its residue.
    listed: Vec<declared::Listed>,
    /// Atoms that no standard template names, and hydrogens that are far from their residue.
    unplaced: Vec<u32>,
    /// Atoms of standard residues that may have a bond to spare: see `Template::capacity`.
    reactive: Vec<u32>,
}

/// Finds the bonds. If the links are `complete`, distance finds none between residues but those from
/// one unit of a backbone to the next.
pub(super) fn perceive(
    structure: &Structure,
    chemistry: &Chemistry,
    boxes: &Boxes,
    complete: bool,
) -> Perception {
    let count = structure.atoms().len();
    let graph = BondGraph::of_single_atoms(count);
    let mut search = Search {
        structure,
        atoms: structure.atoms(),
        chemistry,
        space: Space { positions: structure.positions(), lattice: None },
        complete,
        found: Perception { graph, undeclared: Vec::new(), doubts_a_link: false },
        listed: vec![declared::Listed::Not; count],
        unplaced: Vec::new(),
        reactive: Vec::new(),
    };
    let mut members = Members::default();
    for (index, model) in structure.models().iter().enumerate() {
        search.space.lattice = boxes.of_model(index);
        search.add_model(model, &mut members);
    }
    search.found
}

impl Search<'_> {
    fn add_model(&mut self, model: &Model, members: &mut Members) {
        self.add_links(model);
        for run in model.residues() {
            if self.chemistry.is_first_run(self.structure, run) {
                members.load(self.structure, self.chemistry, run);
                self.add_residue(run, members);
            }
        }
        self.add_contacts(model);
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

    fn in_one_residue(&self, [first, second]: [u32; 2]) -> bool {
        self.chemistry.residue(first) == self.chemistry.residue(second)
    }

    fn is_in_water(&self, atom: u32) -> bool {
        self.structure.residues()[self.chemistry.residue(atom)].is_water()
    }

    /// How much further apart two atoms are than the sum of their covalent radii.
    fn excess(&self, pair: [u32; 2]) -> f64 {
        self.space.excess(self.atoms, pair)
    }

    #[inline]
    fn bond(&mut self, atoms: [u32; 2]) {
        self.found.graph.add(atoms, BondKind::Covalent, None);
    }
}
