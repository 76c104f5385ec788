//! The plain data that a structure is made of.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::{Element, Name};

/// What a file says about one atom, apart from its position and its residue.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Atom {
    /// The name, without padding. It need not be unique in its residue.
    pub name: Name,
    /// As given, or else inferred from the name.
    pub element: Element,
    /// The alternate location.
    pub altloc: Option<char>,
    /// 1 where the file gives none.
    pub occupancy: f32,
    /// In square ångströms; 0 where the file gives none.
    pub b_factor: f32,
    /// The formal charge.
    pub charge: i8,
    /// Whether the record is HETATM and not ATOM.
    pub hetero: bool,
}

impl Atom {
    /// A neutral ATOM with no altloc, occupancy 1 and B-factor 0.
    pub fn new(name: Name, element: Element) -> Self {
        Self {
            name,
            element,
            altloc: None,
            occupancy: 1.0,
            b_factor: 0.0,
            charge: 0,
            hetero: false,
        }
    }

    /// Whether the two can be in one conformer: their altlocs are equal, or one has none.
    #[inline]
    pub fn coexists_with(&self, other: &Self) -> bool {
        self.altloc.is_none() || other.altloc.is_none() || self.altloc == other.altloc
    }
}

/// Indices, at half the size of a `Range<usize>`. The limit on atoms keeps them in range.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Span {
    pub start: u32,
    pub end: u32,
}

impl Span {
    pub fn empty_at(index: usize) -> Self {
        Self { start: index as u32, end: index as u32 }
    }

    #[inline]
    pub fn range(self) -> Range<usize> {
        self.start as usize..self.end as usize
    }
}

/// A run of consecutive atoms with one residue name, number and insertion code. It is never empty.
///
/// Two residue types at one position are two residues with the same number. Atoms listed apart from
/// the rest of their residue make a run of their own: see
/// [`Structure::first_runs`](super::Structure::first_runs).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Residue {
    /// The name, as in `ALA`.
    pub name: Name,
    /// The author's number. It need not rise, nor be unique in its chain.
    pub number: i32,
    /// The insertion code.
    pub insertion_code: Option<char>,
    pub(super) atoms: Span,
    pub(super) water: bool,
}

impl Residue {
    /// Indices into the structure's atoms and positions.
    #[inline]
    pub fn atoms(&self) -> Range<usize> {
        self.atoms.range()
    }

    /// Whether it is a water: it has a water's name and no atom that a water lacks, or under any
    /// other name it is one oxygen with two hydrogens.
    #[inline]
    pub fn is_water(&self) -> bool {
        self.water
    }
}

/// A run of consecutive residues with one chain id and segment id, and no TER inside. It is never
/// empty. Several may share an id: a polymer's ligands and waters usually make runs of their own.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Chain {
    /// The author's chain id, which may be empty.
    pub id: Name,
    /// The segment id, usually empty.
    pub segment_id: Name,
    /// Whether a TER record follows or, in mmCIF, a polymer ends here.
    pub terminated: bool,
    pub(super) residues: Span,
    pub(super) atoms: Span,
}

impl Chain {
    /// Indices into the structure's residues.
    #[inline]
    pub fn residues(&self) -> Range<usize> {
        self.residues.range()
    }

    /// Indices into the structure's atoms and positions.
    #[inline]
    pub fn atoms(&self) -> Range<usize> {
        self.atoms.range()
    }
}

/// One model, or one frame of a trajectory. It is never empty. Models may differ in their atoms.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Model {
    /// The file's number for it; where the file has none, one more than the last, from 1.
    pub number: i32,
    pub(super) chains: Span,
    pub(super) residues: Span,
    pub(super) atoms: Span,
    pub(super) links: Span,
}

impl Model {
    /// Indices into the structure's chains.
    pub fn chains(&self) -> Range<usize> {
        self.chains.range()
    }

    /// Indices into the structure's residues.
    pub fn residues(&self) -> Range<usize> {
        self.residues.range()
    }

    /// Indices into the structure's atoms and positions.
    pub fn atoms(&self) -> Range<usize> {
        self.atoms.range()
    }

    /// Indices into the structure's links.
    pub fn links(&self) -> Range<usize> {
        self.links.range()
    }
}

/// A connection that the file declares between two atoms of one model.
///
/// A record gives one link in each model, and for each pair of altlocs, that it applies to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Link {
    /// Indices into the structure's atoms.
    pub atoms: [usize; 2],
    /// What the file says it is.
    pub kind: LinkKind,
    /// Each atom's symmetry operator, as in `1_555`, if they differ. Such a link joins two copies
    /// in the crystal, and is no bond between the atoms at their listed positions.
    pub symmetry: Option<[Name; 2]>,
    /// The bond's order, if the file gives it.
    pub order: Option<BondOrder>,
}

impl Link {
    /// A link of unknown order that crosses no symmetry operator.
    pub fn new(atoms: [usize; 2], kind: LinkKind) -> Self {
        Self { atoms, kind, symmetry: None, order: None }
    }
}

/// The nature of a [`Link`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum LinkKind {
    /// `covale`, or a LINK between non-metals.
    Covalent,
    /// `disulf` or SSBOND.
    Disulfide,
    /// `metalc`, or a LINK to a metal.
    Metal,
    /// A hydrogen bond, base pair or salt bridge. Only mmCIF has these.
    Noncovalent,
    /// A CONECT that repeats no other record: a covalent bond, or a metal's coordination.
    Unspecified,
}

/// The order of a covalent bond.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum BondOrder {
    /// A single bond.
    Single,
    /// A double bond.
    Double,
    /// A triple bond.
    Triple,
    /// A quadruple bond.
    Quadruple,
    /// A bond of an aromatic ring, where the source does not say whether it is single or double.
    Aromatic,
}

/// A bond that every residue of one name has: a row of mmCIF's `_chem_comp_bond`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct ComponentBond {
    /// The residues' name.
    pub residue: Name,
    /// The atoms' names.
    pub atoms: [Name; 2],
    /// The bond's order, if the file gives it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub order: Option<BondOrder>,
    /// Whether the file marks it as part of an aromatic ring.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub aromatic: bool,
}

impl ComponentBond {
    /// A bond that is not marked as aromatic.
    pub fn new(residue: Name, atoms: [Name; 2], order: Option<BondOrder>) -> Self {
        Self { residue, atoms, order, aromatic: false }
    }
}

/// The unit cell, or a simulation's box.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Cell {
    /// a, b and c, in ångströms.
    pub lengths: [f64; 3],
    /// α, β and γ in degrees, as files give them.
    pub angles_in_degrees: [f64; 3],
    /// The Hermann–Mauguin symbol, or empty.
    pub space_group: String,
    /// The number of polymer chains in the cell.
    pub z: Option<u32>,
}

impl Cell {
    /// A cell with no space group.
    pub fn new(lengths: [f64; 3], angles_in_degrees: [f64; 3]) -> Self {
        Self { lengths, angles_in_degrees, space_group: String::new(), z: None }
    }
}
