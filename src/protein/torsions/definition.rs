//! Which atoms a named torsion is measured over. That depends on the bond graph alone.

use crate::protein::chemistry::templates::{Family, Slot, Template, amino, nucleic};
use crate::protein::topology::extends_backbone;
use crate::protein::topology::rings::Rings;
use crate::protein::{Protein, Torsion, TorsionName};

/// One of a torsion's four atoms.
#[derive(Clone, Copy)]
pub(super) enum Part {
    Own(Slot),
    /// What an end of the backbone is bonded to. In a standard neighbour it has this slot, but it may
    /// be any atom of a cap, a chromophore or another residue's side chain.
    Linked(Slot),
    /// What that is bonded to in turn. Where there is a choice, its name starts so.
    Beyond(Slot, &'static str),
}

/// The atoms of a torsion, if residues of this kind have it.
pub(super) fn parts(template: &Template, name: TorsionName) -> Option<[Part; 4]> {
    use Part::{Beyond, Linked, Own};
    use TorsionName::*;
    use amino::{C, CA, CB, N};
    use nucleic::{BASE, BASE_NEXT, C1, C3, C4, C5, O3, O4, O5, P};
    Some(match (template.family, name) {
        (Family::Amino, Phi) => [Linked(C), Own(N), Own(CA), Own(C)],
        (Family::Amino, Psi) => [Own(N), Own(CA), Own(C), Linked(N)],
        (Family::Amino, Omega) => [Own(CA), Own(C), Linked(N), Beyond(CA, "CA")],
        (Family::Amino, _) => {
            let chi = name.chi_index().filter(|&chi| chi < template.chis.len())?;
            let along =
                |step: usize| *[N, CA, CB].get(step).unwrap_or_else(|| &template.chis[step - 3]);
            std::array::from_fn(|place| Own(along(chi + place)))
        }
        (Family::Nucleic, Alpha) => [Linked(O3), Own(P), Own(O5), Own(C5)],
        (Family::Nucleic, Beta) => [P, O5, C5, C4].map(Own),
        (Family::Nucleic, Gamma) => [O5, C5, C4, C3].map(Own),
        (Family::Nucleic, Delta) => [C5, C4, C3, O3].map(Own),
        (Family::Nucleic, Epsilon) => [Own(C4), Own(C3), Own(O3), Linked(P)],
        (Family::Nucleic, Zeta) => [Own(C3), Own(O3), Linked(P), Beyond(O5, "O5")],
        (Family::Nucleic, Chi) => [O4, C1, BASE, BASE_NEXT].map(Own),
        (Family::Nucleic, _) => return None,
    })
}

impl Protein {
    /// The torsion about each altloc of its middle bond, in each residue type at the position, even
    /// where its atoms are too far apart for it to be defined.
    pub(in crate::protein) fn conformers(
        &self,
        residue: usize,
        name: TorsionName,
    ) -> impl Iterator<Item = Torsion> {
        self.chemistry().with_alternates(residue).flat_map(move |own| {
            let by_atoms = match name {
                TorsionName::Atoms(names) => self.conformers_by_atoms(own, names),
                _ => Vec::new(),
            };
            self.conformers_of_type(own, name).chain(by_atoms)
        })
    }

    pub(super) fn conformers_of_type(
        &self,
        residue: usize,
        name: TorsionName,
    ) -> impl Iterator<Item = Torsion> {
        let (chemistry, role) = (self.chemistry(), &self.chemistry().roles[residue]);
        let definition =
            role.template.and_then(|template| Some((template, parts(template, name)?)));
        definition.into_iter().flat_map(move |(template, parts)| {
            let inside = move |atom: u32| chemistry.residue(atom) == residue;
            let first_type = role.alternate.then_some(role.first_type as usize);
            (first_type.into_iter().chain([residue]))
                .flat_map(|own| chemistry.atoms_of(&self.structure, own))
                .filter(move |&second| self.misfit(residue, parts[1], [second; 2]).is_some())
                .flat_map(move |second| {
                    let misfit = move |third| self.misfit(residue, parts[2], [second, third]);
                    let least = self.graph().neighbours(second).filter_map(misfit).min();
                    let thirds = self.graph().neighbours(second);
                    thirds
                        .filter(move |&third| least.is_some() && misfit(third) == least)
                        .map(move |third| [second, third])
                })
                .filter(move |&[second, third]| inside(second) || inside(third))
                .filter_map(move |middle| self.complete(residue, parts, middle))
                .map(move |atoms| self.measured(residue, name, atoms))
                // A modified side chain's names go on into its aromatic ring, and its torsions do not.
                .filter(move |torsion| {
                    !(template.generic && name.chi_index() >= Some(2) && self.is_in_ring(torsion))
                })
        })
    }

    /// How badly `atom`, which is bonded to the torsion's atom `inner`, plays a part; if it can at all.
    #[inline]
    fn misfit(&self, residue: usize, part: Part, pair @ [inner, atom]: [u32; 2]) -> Option<u8> {
        let (chemistry, role) = (self.chemistry(), &self.chemistry().roles[residue]);
        let has_slot =
            |atom, slot| role.template.is_some_and(|it| chemistry.has_slot(atom, it.family, slot));
        match part {
            // A further residue type may share the first one's backbone.
            Part::Own(slot) => {
                let is_own =
                    || [residue, role.first_type as usize].contains(&chemistry.residue(atom));
                (chemistry.slot(atom) == slot && is_own()).then_some(0)
            }
            Part::Linked(slot) => extends_backbone(&self.structure, chemistry, self.graph(), pair)
                .then(|| u8::from(!has_slot(atom, slot))),
            Part::Beyond(..) if chemistry.is_hydrogen(atom) => None,
            Part::Beyond(slot, _) if has_slot(atom, slot) => Some(0),
            // Proline's CD is no stand-in for a CA that is missing.
            Part::Beyond(..)
                if has_slot(inner, Family::ENTRY)
                    && chemistry.standard_template(inner).is_some() =>
            {
                None
            }
            Part::Beyond(_, name)
                if self.structure.atoms()[atom as usize].name.starts_with(name) =>
            {
                Some(1)
            }
            Part::Beyond(..) => role.template.filter(|it| it.family == Family::Amino).map(|_| 2),
        }
    }

    /// The best pair of outer atoms that makes one conformer with the middle bond, and of equals the first.
    fn complete(
        &self,
        residue: usize,
        parts: [Part; 4],
        [second, third]: [u32; 2],
    ) -> Option<[u32; 4]> {
        let atom = |index: u32| &self.structure.atoms()[index as usize];
        let coexist = |one, other| atom(one).coexists_with(atom(other));
        let outer = |part: Part, inner: u32, across: u32| {
            let candidates = self
                .graph()
                .neighbours(inner)
                .filter(move |&it| it != across && coexist(it, across));
            candidates.filter_map(move |it| Some((self.misfit(residue, part, [inner, it])?, it)))
        };
        let pairs = outer(parts[0], second, third).filter_map(|(misfit, first)| {
            let lasts = outer(parts[3], third, second);
            let (_, last) =
                lasts.filter(|&(_, last)| last != first && coexist(last, first)).min()?;
            Some((misfit, [first, second, third, last]))
        });
        pairs.min().map(|(_, atoms)| atoms)
    }

    pub(in crate::protein) fn is_ring_bond(&self, bond: [u32; 2]) -> bool {
        Rings::new(self, [self.chemistry().residue(bond[0])]).has(bond)
    }
}
