//! The bonds that the file declares: link records, CONECT and `_chem_comp_bond`.

use foldhash::HashMap;

use super::{BOND_SLACK, HYDROGEN_REACH, Search};
use crate::protein::chemistry::Chemistry;
use crate::protein::chemistry::members::Members;
use crate::protein::chemistry::valence::{is_halogen, is_polar};
use crate::protein::geometry::{LONGEST_LINK, Space};
use crate::protein::topology::graph::BondKind;
use crate::structure::{Link, LinkKind, Model, Name, Structure};

/// What the file says of an atom's bonds to the heavy atoms of its own residue.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Listed {
    Not,
    /// Links give some, and all if the links are complete.
    InLinks,
    /// Its component gives all.
    InComponent,
}

/// What a link says about its atoms.
#[derive(Clone, Copy, PartialEq)]
pub(in crate::protein::topology) enum Claim {
    /// No bond: it is a hydrogen bond, say, or leads to another copy in the crystal.
    Nothing,
    Bond(BondKind),
    /// A bond, but the atoms are too far apart for one. Only complete links are then believed, since
    /// other files keep records that renumbering or docking has made false.
    TornBond(BondKind),
}

pub(in crate::protein::topology) fn claim(
    structure: &Structure,
    chemistry: &Chemistry,
    space: Space<'_>,
    link: &Link,
) -> Claim {
    let pair = link.atoms.map(|atom| atom as u32);
    let [one, other] = link.atoms.map(|atom| &structure.atoms()[atom]);
    let residues = pair.map(|atom| chemistry.residue(atom));
    let elements = [one.element, other.element];
    if link.kind == LinkKind::Noncovalent || link.symmetry.is_some() {
        return Claim::Nothing;
    }
    let is_metal = link.kind == LinkKind::Metal || elements.iter().any(|it| it.is_metal());
    let hydrogens = pair.iter().filter(|&&atom| chemistry.is_hydrogen(atom)).count();
    // Old files have LINK records for hydrogen bonds, and a rigid water has a CONECT from H to H.
    let holds = if hydrogens > 0 {
        hydrogens == 1
            && elements.iter().any(|it| it.is_hydrogen())
            && space.distance(pair[0], pair[1]) <= HYDROGEN_REACH
    } else if !is_metal && residues.iter().any(|&it| structure.residues()[it].is_water()) {
        false
    } else {
        let are_polar = elements.iter().all(|&it| is_polar(it) || is_halogen(it));
        let is_unlikely = !one.coexists_with(other) || (are_polar && residues[0] != residues[1]);
        !is_unlikely || space.excess(structure.atoms(), pair) <= BOND_SLACK
    };
    let kind = if is_metal && hydrogens == 0 { BondKind::Metal } else { BondKind::Covalent };
    // These two kinds of record are made from chemistry, and not from distances.
    let is_certain = link.kind == LinkKind::Disulfide
        || (link.kind == LinkKind::Metal && space.distance(pair[0], pair[1]) <= LONGEST_LINK);
    match holds {
        false => Claim::Nothing,
        true if is_certain || !space.is_too_long(structure.atoms(), pair) => Claim::Bond(kind),
        true => Claim::TornBond(kind),
    }
}

impl Search<'_> {
    pub(super) fn add_links(&mut self, model: &Model) {
        let links = &self.structure.links()[model.links()];
        let claims: Vec<Claim> = links
            .iter()
            .map(|link| claim(self.structure, self.chemistry, self.space, link))
            .collect();
        let is_doubted = |claim| matches!(claim, Claim::TornBond(_)) && !self.complete;
        self.found.doubts_a_link |= claims.iter().any(|&claim| is_doubted(claim));
        // CONECT names atoms by serial, so one record that is far out shows that all may be.
        let mut claimed = links.iter().zip(&claims);
        let stale =
            claimed.any(|(link, &claim)| link.kind == LinkKind::Unspecified && is_doubted(claim));
        for (link, claim) in links.iter().zip(claims) {
            let pair = link.atoms.map(|atom| atom as u32);
            let is_stale =
                stale && link.kind == LinkKind::Unspecified && self.excess(pair) > BOND_SLACK;
            let kind = match claim {
                Claim::Bond(kind) if !is_stale => kind,
                Claim::TornBond(kind) if self.complete => kind,
                _ => continue,
            };
            self.found.graph.add(pair, kind, link.order);
            let is_heavy = pair.iter().all(|&atom| !self.chemistry.is_hydrogen(atom));
            if kind == BondKind::Covalent && is_heavy && self.in_one_residue(pair) {
                link.atoms.iter().for_each(|&atom| self.listed[atom] = Listed::InLinks);
            }
        }
    }

    /// Makes the bonds that the file gives to every residue of this one's name.
    pub(super) fn add_component(&mut self, run: usize, members: &Members) {
        let (all, name) = (self.structure.component_bonds(), self.structure.residues()[run].name);
        let bonds = &all[all.partition_point(|bond| bond.residue < name)..];
        let bonds = &bonds[..bonds.partition_point(|bond| bond.residue == name)];
        let atoms = || members.heavy.iter().chain(&members.hydrogens).copied();
        // A table far larger than the residue would cost too much.
        if bonds.is_empty() || bonds.len() > 512 + 8 * members.heavy.len() {
            return;
        }
        let mut named = HashMap::<Name, Vec<u32>>::default();
        for atom in atoms() {
            let namesakes = named.entry(self.atom(atom).name).or_default();
            if namesakes.iter().any(|&other| self.atom(other).altloc == self.atom(atom).altloc) {
                return; // Names that repeat say nothing about which atom is meant.
            }
            namesakes.push(atom);
        }
        let (mut listed, mut fits) = (Vec::new(), true);
        for bond in bonds {
            let [firsts, seconds] =
                bond.atoms.map(|name| named.get(&name).map_or(&[][..], Vec::as_slice));
            for pair in
                firsts.iter().flat_map(|&one| seconds.iter().map(move |&other| [one, other]))
            {
                if pair[0] == pair[1] || !self.coexist(pair[0], pair[1]) {
                    continue;
                }
                let link = Link::new(pair.map(|atom| atom as usize), LinkKind::Covalent);
                match claim(self.structure, self.chemistry, self.space, &link) {
                    Claim::Bond(kind) => {
                        self.found.graph.add(pair, kind, bond.order);
                        listed.extend(pair);
                    }
                    Claim::TornBond(_) => fits = false,
                    Claim::Nothing => {}
                }
            }
        }
        for atom in listed.into_iter().filter(|_| fits) {
            if self.listed[atom as usize] == Listed::Not {
                self.listed[atom as usize] = Listed::InComponent;
            }
        }
    }

    /// Whether the file gives all of an atom's bonds within its residue.
    pub(super) fn is_settled(&self, atom: u32) -> bool {
        match self.listed[atom as usize] {
            Listed::Not => false,
            Listed::InLinks => self.complete,
            Listed::InComponent => true,
        }
    }
}
