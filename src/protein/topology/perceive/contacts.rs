//! The bonds that only distance shows.

use foldhash::HashSet;

use super::declared::Listed;
use super::neighbours::Grid;
use super::plausible::SAME_PLACE;
use super::shape::{LOOSE, PLAIN};
use super::{BOND_SLACK, HYDROGEN_REACH, Search};
use crate::protein::chemistry::valence::is_sulfur_like;
use crate::structure::{Element, Model};

/// Heavy atoms nearer than this, in ångströms, overlap and are not bonded (C≡O is 1.13 Å).
const OVERLAP: f64 = 0.9;
/// The most contacts of one atom that are looked at; with altlocs it has each partner several times.
const MAX_CONTACTS: usize = 16;

/// Two atoms that are near enough for a bond.
struct Contact {
    atoms: [u32; 2],
    /// The shorter of two rival contacts is the bond.
    excess: f64,
}

impl Search<'_> {
    pub(super) fn add_contacts(&mut self, model: &Model) {
        let mut contacts = self.find_contacts(model);
        contacts.sort_by(|one, other| one.excess.total_cmp(&other.excess));
        let mut between = Vec::new();
        for Contact { atoms: pair @ [heavy, other], excess } in contacts {
            let is_inside = self.in_one_residue(pair);
            if self.chemistry.is_hydrogen(other) {
                if self.found.graph.neighbours(other).next().is_none() {
                    self.add_contact([heavy, other], !is_inside);
                }
            } else if !is_inside {
                between.push(pair);
            } else if !self.overlap(pair) && self.may_bond_inside(pair, excess) {
                // Complete links leave no room for a bond between two atoms that they list.
                let is_listed = pair.iter().all(|&it| self.listed[it as usize] != Listed::Not);
                self.add_contact(pair, is_listed);
            }
        }
        self.join_residues(&between);
    }

    fn add_contact(&mut self, pair: [u32; 2], must_be_declared: bool) {
        self.bond(pair);
        self.found.undeclared.extend(must_be_declared.then_some(pair));
    }

    fn overlap(&self, [first, second]: [u32; 2]) -> bool {
        self.space.distance_squared(first, second) < OVERLAP * OVERLAP
    }

    /// The contacts of unplaced and reactive atoms that are not bonds yet. A hydrogen comes second.
    fn find_contacts(&mut self, model: &Model) -> Vec<Contact> {
        let mut seeds = std::mem::take(&mut self.reactive);
        seeds.retain(|&atom| self.is_open(atom));
        seeds.extend(
            self.unplaced.iter().filter(|&&atom| !(self.complete && self.is_settled(atom))),
        );
        seeds.sort_unstable();
        seeds.dedup();
        let mut contacts = Vec::new();
        if seeds.is_empty() {
            return contacts;
        }
        let grid = Grid::new(self.space, &seeds);
        // Of two standard atoms that are bonded, one is reactive and the other is not carbon.
        let skips_carbon = self.unplaced.is_empty();
        let mut later_seeds = seeds.iter().copied().peekable();
        for atom in model.atoms().map(|atom| atom as u32) {
            let is_seed = later_seeds.next_if_eq(&atom).is_some();
            let element = self.atom(atom).element;
            if self.chemistry.is_hydrogen(atom)
                || (skips_carbon && element == Element::C && !is_seed)
            {
                continue;
            }
            let near = grid.near(self.space, atom).filter(|&(seed, squared)| {
                if self.chemistry.is_hydrogen(seed) {
                    squared <= HYDROGEN_REACH * HYDROGEN_REACH && self.may_hold(atom, seed)
                } else {
                    // Two seeds find each other, and count once.
                    !(is_seed && seed < atom) && self.is_contact([atom, seed], squared)
                }
            });
            for (seed, _) in near.take(MAX_CONTACTS) {
                contacts.push(Contact { atoms: [atom, seed], excess: self.excess([atom, seed]) });
            }
        }
        contacts
    }

    /// Whether a reactive atom still lacks a partner in another residue. Most are carbonyl carbons.
    fn is_open(&self, atom: u32) -> bool {
        let mut neighbours = self.found.graph.neighbours(atom);
        self.atom(atom).altloc.is_some()
            || !neighbours.any(|other| {
                !self.in_one_residue([atom, other]) && self.atom(other).altloc.is_none()
            })
    }

    /// Whether two heavy non-metals of one conformer touch, and the file leaves open if they are bonded.
    #[inline]
    fn is_contact(&self, pair @ [first, second]: [u32; 2], squared: f64) -> bool {
        let elements = pair.map(|atom| self.atom(atom).element);
        let reach = elements[0].covalent_radius() + elements[1].covalent_radius() + BOND_SLACK;
        squared <= reach * reach
            && self.coexist(first, second)
            && !(elements[0].is_metal() || self.is_in_water(first) || self.found.graph.has(pair))
            && match self.in_one_residue(pair) {
                true => !pair.iter().all(|&it| {
                    self.is_settled(it) || self.chemistry.standard_template(it).is_some()
                }),
                false => !self.complete,
            }
    }

    /// Whether a hydrogen that is far from its residue's atoms belongs to a heavy atom that it touches.
    /// In a standard residue it is just badly placed.
    fn may_hold(&self, heavy: u32, hydrogen: u32) -> bool {
        let is_stray = !self.complete && self.chemistry.role_of(hydrogen).template.is_none();
        self.coexist(heavy, hydrogen) && (self.in_one_residue([heavy, hydrogen]) || is_stray)
    }

    /// Sorts the contacts between residues into bonds and clashes.
    ///
    /// Among many clashes one may look like a bond by chance. So each sign that a residue merely lies in
    /// the way raises the doubt about its contacts: with one sign the geometry must be plain, and with
    /// two it does not count.
    fn join_residues(&mut self, contacts: &[[u32; 2]]) {
        let (likely, clashes): (Vec<_>, Vec<_>) =
            contacts.iter().partition(|&&pair| self.may_link(pair, 0));
        // An atom in the very place of its rival is a leaving atom that some tool has left in.
        let clashes =
            clashes.into_iter().filter(|&[a, b]: &[u32; 2]| self.space.distance(a, b) > SAME_PLACE);
        let clashing: HashSet<u32> = clashes.flatten().collect();
        let crowded: HashSet<usize> =
            clashing.iter().map(|&atom| self.chemistry.residue(atom)).collect();
        for pair in likely {
            let doubt_about = |atom: u32| {
                let mut nearby = self.found.graph.neighbours(atom).chain([atom]);
                usize::from(self.listed[atom as usize] == Listed::InLinks)
                    + usize::from(crowded.contains(&self.chemistry.residue(atom)))
                    + usize::from(nearby.any(|other| clashing.contains(&other)))
            };
            if self.may_link(pair, doubt_about(pair[0]).max(doubt_about(pair[1]))) {
                self.add_contact(pair, true);
            }
        }
    }

    /// Whether atoms of two residues can be bonded, given how many signs speak against it.
    fn may_link(&self, pair @ [first, second]: [u32; 2], doubt: usize) -> bool {
        let chemistry = self.chemistry;
        let is_bridge = pair.iter().all(|&atom| is_sulfur_like(self.atom(atom).element));
        let is_backbone = chemistry.is_backbone_bond(pair);
        let in_chain = is_backbone || chemistry.leads_into_link(pair);
        let are_standard = pair.iter().all(|&atom| chemistry.standard_template(atom).is_some());
        // Tools that add hydrogens overlook the links between standard residues, and caps.
        let counts_hydrogens = !(are_standard || in_chain);
        if self.overlap(pair)
            || !self.elements_link(pair, are_standard && !is_bridge)
            || !self.has_room(first, second, counts_hydrogens)
            || !self.has_room(second, first, counts_hydrogens)
        {
            return false;
        }
        let is_image = self.space.is_across_box(first, second);
        let shares_labels = chemistry.share_labels(self.structure, pair);
        if (is_bridge && are_standard) || (in_chain && shares_labels) {
            // Predictors place these badly, and nothing else is likely to bring such atoms together.
            return !is_image || self.excess(pair).abs() <= BOND_SLACK;
        }
        let tolerance = match doubt + usize::from(is_image || is_backbone) {
            0 if in_chain || !(self.is_at_unreactive_carbon(pair) || self.is_cramped(pair)) => {
                LOOSE
            }
            2.. if !in_chain => return false,
            _ => PLAIN,
        };
        self.is_shaped_as_bond(pair, tolerance)
            && (in_chain || !self.is_long_for_its_group(pair, tolerance))
    }
}
