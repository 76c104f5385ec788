//! Named torsions: which atoms they are measured over, and which number of the tree turns them.

mod by_atoms;
mod definition;
mod free;
mod impossible;
mod rotors;
mod stack;

use crate::kinematics::Joint;
use crate::protein::Protein;
use crate::protein::select::ids::{self, TorsionId, TorsionName};
use crate::structure::Name;
use crate::{Error, Result};
pub use free::FreeCoordinates;

/// One conformer's value of a named torsion.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Torsion {
    /// An index into the structure's residues.
    pub residue: usize,
    /// Which of the residue's torsions it is.
    pub name: TorsionName,
    /// Indices into the structure's atoms.
    pub atoms: [usize; 4],
    /// In radians, in (−π, π].
    pub value: f64,
    /// The flat index of the internal coordinate that turns about the middle bond, unless that is a
    /// closure bond. The coordinate may differ from `value` by a constant: see [`Protein::torsion_place`].
    pub index: Option<usize>,
}

impl Protein {
    /// The indices of the residues that can have named torsions, in all models: the amino acids and
    /// nucleotides, with the first residue type only where a position has several.
    pub fn monomers(&self) -> impl Iterator<Item = usize> {
        (0..self.chemistry().roles.len()).filter(|&residue| self.is_monomer(residue))
    }

    /// The standard residue that a monomer counts as. It is empty for a modified one.
    pub(crate) fn template_name(&self, residue: usize) -> Option<Name> {
        self.chemistry().roles[residue].template.map(|template| template.name)
    }

    pub(crate) fn is_monomer(&self, residue: usize) -> bool {
        let role = &self.chemistry().roles[residue];
        role.template.is_some_and(|template| role.polymer || !template.generic) && !role.alternate
    }

    /// Every defined torsion of every one of the [`monomers`](Self::monomers), at its first altloc.
    pub fn torsions(&self) -> impl Iterator<Item = Torsion> {
        self.monomers().flat_map(|residue| self.torsions_of(residue))
    }

    /// The defined torsions of one of the structure's residues, at their first altloc.
    ///
    /// # Panics
    /// If there is no such residue.
    pub fn torsions_of(&self, residue: usize) -> impl Iterator<Item = Torsion> {
        TorsionName::ALL.iter().filter_map(move |&name| {
            self.conformers_of_type(residue, name).find(|it| self.impossible_bond_of(it).is_none())
        })
    }

    /// A torsion in the first model that has its residue, at its first altloc.
    ///
    /// # Errors
    /// If there is no such residue, or the torsion is undefined. The message says what there is.
    pub fn torsion(&self, id: TorsionId) -> Result<Torsion> {
        self.first_conformer(self.find_residue(id.residue)?[0], id.name)
    }

    /// A residue's torsion once for each altloc of its middle bond, the first altloc first, also in any
    /// further residue type at its position. To keep conformers together, turn all by one amount.
    ///
    /// # Panics
    /// If there is no such residue.
    pub fn torsion_altlocs(
        &self,
        residue: usize,
        name: TorsionName,
    ) -> impl Iterator<Item = Torsion> {
        self.conformers(residue, name).filter(|torsion| self.impossible_bond_of(torsion).is_none())
    }

    /// Whether a torsion's middle bond is in a ring of any size, as with proline's phi and chi
    /// angles and a sugar's delta, so that turning it alone distorts the ring.
    pub fn is_in_ring(&self, torsion: &Torsion) -> bool {
        self.is_ring_bond([torsion.atoms[1] as u32, torsion.atoms[2] as u32])
    }

    /// The flat index of the internal coordinate that equals the torsion's value, if there is one.
    ///
    /// In the usual tree that is [`index`](Torsion::index), but for a torsion that is measured across a
    /// closure bond. Where a tree runs backwards, CB's coordinate is measured from C, and so is not chi1.
    /// [`free_coordinates`](Self::free_coordinates) works with named values in any tree.
    pub fn torsion_place(&self, torsion: &Torsion) -> Option<usize> {
        let (index, forest) = (torsion.index?, self.forest());
        let mut atoms = torsion.atoms;
        if index / 4 == atoms[1] {
            atoms.reverse();
        }
        // A root's reference child stands in for its parent.
        let before = match forest.joint(atoms[1]) {
            Joint::Bond(parent) => Some(parent),
            _ => forest.reference_child(atoms[1]),
        };
        ([before, forest.reference_child(atoms[2])] == [atoms[0], atoms[3]].map(Some))
            .then_some(index)
    }

    /// The first of a residue's conformers, or an error that says why there is none.
    pub(in crate::protein) fn first_conformer(
        &self,
        residue: usize,
        name: TorsionName,
    ) -> Result<Torsion> {
        self.torsion_altlocs(residue, name).next().ok_or_else(|| self.no_torsion(residue, name))
    }

    /// The error for a torsion that is undefined, which says what the residue has instead.
    pub(in crate::protein) fn no_torsion(&self, residue: usize, name: TorsionName) -> Error {
        let template = self.chemistry().roles[residue].template;
        let expected = template.is_some_and(|template| {
            definition::parts(template, name).is_some() && (!template.generic || name.is_backbone())
        });
        let impossible = self.conformers(residue, name).find_map(|it| self.impossible_bond_of(&it));
        if let (TorsionName::Atoms(names), None) = (name, impossible) {
            let (reason, residue) =
                (self.why_no_path(residue, names), self.describe_residue(residue));
            return Error::InvalidInput(format!("{residue} has no torsion {name}: {reason}"));
        }
        let reason = match (impossible, expected, name.is_backbone()) {
            (Some(bond), ..) => &format!(", as {}", self.describe_impossible(bond)),
            (None, false, _) => "",
            (None, true, false) => ", as an atom is missing",
            (None, true, true) => ", as it is at a chain's end or a gap, or an atom is missing",
        };
        let has = match ids::list(self.torsions_of(residue).map(|torsion| torsion.name)) {
            names if names.is_empty() => "no named torsion".into(),
            names => names,
        };
        let residue = self.describe_residue(residue);
        Error::InvalidInput(format!("{residue} has no {name}{reason}; it has {has}"))
    }
}
