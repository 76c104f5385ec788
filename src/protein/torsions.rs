//! Named torsions: which atoms they are measured over, and which number of the tree turns them.

use crate::kinematics::Dof;
use crate::protein::Protein;
use crate::protein::chemistry::templates::{Family, Slot, Template, amino, nucleic};
use crate::protein::select::ids::{self, TorsionId, TorsionName};
use crate::{Error, Result};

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
    /// closure bond. With the usual tree the coordinate equals `value`; otherwise the two differ by a
    /// constant.
    pub index: Option<usize>,
}

/// One of a torsion's four atoms.
#[derive(Clone, Copy)]
enum Part {
    Own(Slot),
    /// In a neighbouring residue. That may be a cap, which has no template, so the name is the guide.
    Other(Slot, &'static str),
}

/// The atoms of a torsion, if residues of this kind have it.
fn parts(template: &Template, name: TorsionName) -> Option<[Part; 4]> {
    use Part::{Other, Own};
    use TorsionName::*;
    use amino::{C, CA, CB, N};
    use nucleic::{BASE, BASE_NEXT, C1, C3, C4, C5, O3, O4, O5, P};
    Some(match (template.family, name) {
        (Family::Amino, Phi) => [Other(C, "C"), Own(N), Own(CA), Own(C)],
        (Family::Amino, Psi) => [Own(N), Own(CA), Own(C), Other(N, "N")],
        (Family::Amino, Omega) => [Own(CA), Own(C), Other(N, "N"), Other(CA, "CA")],
        (Family::Amino, _) => {
            let chi = name.chi_index().filter(|&chi| chi < template.chis.len())?;
            let along =
                |step: usize| *[N, CA, CB].get(step).unwrap_or_else(|| &template.chis[step - 3]);
            std::array::from_fn(|place| Own(along(chi + place)))
        }
        (Family::Nucleic, Alpha) => [Other(O3, "O3'"), Own(P), Own(O5), Own(C5)],
        (Family::Nucleic, Beta) => [P, O5, C5, C4].map(Own),
        (Family::Nucleic, Gamma) => [O5, C5, C4, C3].map(Own),
        (Family::Nucleic, Delta) => [C5, C4, C3, O3].map(Own),
        (Family::Nucleic, Epsilon) => [Own(C4), Own(C3), Own(O3), Other(P, "P")],
        (Family::Nucleic, Zeta) => [Own(C3), Own(O3), Other(P, "P"), Other(O5, "O5'")],
        (Family::Nucleic, Chi) => [O4, C1, BASE, BASE_NEXT].map(Own),
        (Family::Nucleic, _) => return None,
    })
}

impl Protein {
    /// The indices of the residues that can have named torsions, in all models: the amino acids and
    /// nucleotides, with the first residue type only where a position has several.
    pub fn monomers(&self) -> impl Iterator<Item = usize> {
        (0..self.chemistry.roles.len()).filter(|&residue| self.is_monomer(residue))
    }

    pub(super) fn is_monomer(&self, residue: usize) -> bool {
        let role = &self.chemistry.roles[residue];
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
        TorsionName::ALL.iter().filter_map(move |&name| self.conformers(residue, name).next())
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
        self.chemistry.with_alternates(residue).flat_map(move |own| self.conformers(own, name))
    }

    /// Whether a torsion's middle bond is in a ring of its residue, as with proline's phi and chi
    /// angles and a sugar's delta, so that turning it alone distorts the ring.
    pub fn is_in_ring(&self, torsion: &Torsion) -> bool {
        let altloc = torsion.atoms.iter().find_map(|&atom| self.structure.atoms()[atom].altloc);
        self.is_ring_bond([torsion.atoms[1] as u32, torsion.atoms[2] as u32], altloc)
    }

    pub(in crate::protein) fn is_ring_bond(
        &self,
        [start, goal]: [u32; 2],
        altloc: Option<char>,
    ) -> bool {
        const LARGEST_RING: usize = 7;
        let (atoms, residue_of) = (self.structure.atoms(), &self.chemistry.residue_of);
        // Paths that stay in one conformer, lest two altlocs of an atom pass for a ring.
        let mut paths = vec![(goal, start, altloc, 1)];
        while let Some((before, atom, altloc, length)) = paths.pop() {
            for next in self.graph().neighbours(atom).filter(|&next| next != before) {
                if next == goal {
                    return true;
                }
                let own = atoms[next as usize].altloc;
                if length < LARGEST_RING - 1
                    && next != start
                    && residue_of[next as usize] == residue_of[start as usize]
                    && (own.is_none() || altloc.is_none() || own == altloc)
                {
                    paths.push((atom, next, altloc.or(own), length + 1));
                }
            }
        }
        false
    }

    /// The first of a residue's conformers, or an error that says what the residue has instead.
    pub(in crate::protein) fn first_conformer(
        &self,
        residue: usize,
        name: TorsionName,
    ) -> Result<Torsion> {
        self.torsion_altlocs(residue, name).next().ok_or_else(|| {
            let template = self.chemistry.roles[residue].template;
            let expected = template.is_some_and(|template| {
                parts(template, name).is_some() && (!template.generic || name.is_backbone())
            });
            let reason = match (expected, name.is_backbone()) {
                (false, _) => "",
                (true, false) => ", as an atom is missing",
                (true, true) => ", as it is at a chain's end or a gap, or an atom is missing",
            };
            let has = match ids::list(self.torsions_of(residue).map(|torsion| torsion.name)) {
                names if names.is_empty() => "no named torsion".into(),
                names => names,
            };
            let residue = self.describe_residue(residue);
            Error::InvalidInput(format!("{residue} has no {name}{reason}; it has {has}"))
        })
    }

    /// The torsion about each altloc of its middle bond, in this one residue type.
    fn conformers(&self, residue: usize, name: TorsionName) -> impl Iterator<Item = Torsion> {
        let template = self.chemistry.roles[residue].template;
        let definition = template.and_then(|template| Some((template, parts(template, name)?)));
        definition.into_iter().flat_map(move |(template, parts)| {
            let fits =
                move |place: usize, atom: u32| self.fits(residue, template, parts[place], atom);
            let inside =
                move |atom: u32| self.chemistry.residue_of[atom as usize] as usize == residue;
            (residue - usize::from(self.chemistry.roles[residue].alternate)..=residue)
                .flat_map(|own| self.chemistry.atoms_of(&self.structure, own))
                .filter(move |&second| fits(1, second))
                .flat_map(move |second| {
                    self.graph().neighbours(second).map(move |third| [second, third])
                })
                .filter(move |&[second, third]| fits(2, third) && (inside(second) || inside(third)))
                .filter_map(move |middle| self.complete(middle, fits))
                .map(move |atoms| Torsion {
                    residue,
                    name,
                    atoms: atoms.map(|atom| atom as usize),
                    value: self.space().dihedral(atoms),
                    index: (self.tree.child_of_bond(atoms[1], atoms[2]))
                        .and_then(|node| self.forest.index(node as usize, Dof::Torsion)),
                })
                // A modified side chain's names go on into its aromatic ring, and its torsions do not.
                .filter(move |torsion| {
                    !(template.generic && name.chi_index() >= Some(2) && self.is_in_ring(torsion))
                })
        })
    }

    #[inline]
    fn fits(&self, residue: usize, template: &Template, part: Part, atom: u32) -> bool {
        let inside = self.chemistry.residue_of[atom as usize] as usize == residue;
        let own_slot = self.chemistry.slots[atom as usize];
        match part {
            Part::Own(slot) if inside => own_slot == slot,
            // A further residue type may share the first one's backbone.
            Part::Own(slot) => {
                self.chemistry.roles[residue].alternate
                    && own_slot == slot
                    && self.chemistry.residue_of[atom as usize] as usize == residue - 1
            }
            Part::Other(..) if inside => false,
            Part::Other(slot, name) => match self.chemistry.role_of(atom).template {
                Some(other) => other.family == template.family && own_slot == slot,
                None => {
                    self.structure.atoms()[atom as usize].name == name
                        && residue.abs_diff(self.chemistry.residue_of[atom as usize] as usize) == 1
                }
            },
        }
    }

    /// The first pair of outer atoms that makes one conformer with the middle bond.
    fn complete(
        &self,
        [second, third]: [u32; 2],
        fits: impl Fn(usize, u32) -> bool,
    ) -> Option<[u32; 4]> {
        let atom = |index: u32| &self.structure.atoms()[index as usize];
        let coexist = |one, other| atom(one).coexists_with(atom(other));
        let mut firsts = self.graph().neighbours(second).filter(|&first| fits(0, first));
        firsts.find_map(|first| {
            let last = self.graph().neighbours(third).find(|&last| {
                fits(3, last)
                    && coexist(last, second)
                    && coexist(last, first)
                    && coexist(first, third)
            })?;
            Some([first, second, third, last])
        })
    }
}
