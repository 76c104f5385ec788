//! Alternating single and double bonds for aromatic ones, which PDB cannot hold and SDF should not.

use std::collections::{HashMap, HashSet};

use super::{BondOrder, Element, Link, LinkKind, Structure};

/// How much an aromatic atom needs a double bond, from the least.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Need {
    None,
    /// A nitrogen with three neighbours, which it would make a cation.
    AtACharge,
    /// A nitrogen with two, which may have a hydrogen that the file leaves out.
    Optional,
    Certain,
}

/// The most atoms on the way from one that lacks a double bond to another. It bounds the recursion.
const LONGEST_PATH: usize = 200;

/// Gives each aromatic bond the order one or two, except in a ring system that has no such form.
pub fn kekulise(structure: &Structure, links: &mut [Link]) {
    let is_aromatic = |link: &Link| link.order == Some(BondOrder::Aromatic);
    let mut matching = Matching::default();
    for [one, other] in links.iter().filter(|link| is_aromatic(link)).map(|link| link.atoms) {
        matching.neighbours.entry(one).or_default().push(other);
        matching.neighbours.entry(other).or_default().push(one);
    }
    if matching.neighbours.is_empty() {
        return;
    }
    // Each atom's number of bonds, and whether one is double already.
    let mut bonds = HashMap::<usize, (usize, bool)>::new();
    for link in links.iter().filter(|link| link.kind != LinkKind::Metal) {
        for atom in link.atoms.into_iter().filter(|atom| matching.neighbours.contains_key(atom)) {
            let (count, has_double) = bonds.entry(atom).or_default();
            (*count, *has_double) =
                (*count + 1, *has_double || link.order == Some(BondOrder::Double));
        }
    }
    for (&atom, &(count, has_double)) in &bonds {
        let own = structure.atoms()[atom];
        let need = match (own.element, own.charge) {
            _ if has_double => Need::None,
            (Element::C, 0) | (Element::N | Element::O | Element::S, 1) => Need::Certain,
            (Element::N | Element::P, 0) if count == 2 => Need::Optional,
            (Element::N, 0) => Need::AtACharge,
            _ => Need::None,
        };
        matching.needs.insert(atom, need);
    }
    let mut atoms = Vec::from_iter(bonds.into_keys());
    atoms.sort_unstable();
    let rounds = [
        (Need::Certain, Need::Optional),
        (Need::Certain, Need::AtACharge),
        (Need::Optional, Need::Optional),
    ];
    for (need, least) in rounds {
        for &atom in &atoms {
            if matching.needs[&atom] == need && !matching.partners.contains_key(&atom) {
                matching.augment(atom, [need, least], &mut HashSet::from([atom]), 0);
            }
        }
    }
    atoms.retain(|atom| {
        matching.needs[atom] == Need::Certain && !matching.partners.contains_key(atom)
    });
    let mut failed: HashSet<usize> = atoms.iter().copied().collect();
    while let Some(atom) = atoms.pop() {
        atoms.extend(matching.neighbours[&atom].iter().filter(|&&next| failed.insert(next)));
    }
    for link in
        links.iter_mut().filter(|link| is_aromatic(link) && !failed.contains(&link.atoms[0]))
    {
        let is_double = matching.partners.get(&link.atoms[0]) == Some(&link.atoms[1]);
        link.order = Some(if is_double { BondOrder::Double } else { BondOrder::Single });
    }
}

#[derive(Default)]
struct Matching {
    /// By aromatic bonds.
    neighbours: HashMap<usize, Vec<usize>>,
    needs: HashMap<usize, Need>,
    /// The other end of each atom's double bond.
    partners: HashMap<usize, usize>,
}

impl Matching {
    /// Finds `atom` a partner of at `least` that need, moving other double bonds along. An atom that
    /// has less `need` than the one that the search is for may lose its own.
    fn augment(
        &mut self,
        atom: usize,
        bounds @ [need, least]: [Need; 2],
        seen: &mut HashSet<usize>,
        depth: usize,
    ) -> bool {
        let mut choices = self.neighbours[&atom].clone();
        choices.retain(|next| self.needs.get(next).is_some_and(|&own| own >= least));
        choices.sort_by_key(|next| self.partners.contains_key(next));
        for next in choices {
            if !seen.insert(next) {
                continue;
            }
            let gives_way = match self.partners.get(&next).copied() {
                None => true,
                Some(rival) if depth == LONGEST_PATH || !seen.insert(rival) => false,
                Some(rival) => {
                    self.augment(rival, bounds, seen, depth + 1)
                        || (self.needs[&rival] < need && self.partners.remove(&rival).is_some())
                }
            };
            if gives_way {
                self.partners.extend([(atom, next), (next, atom)]);
                return true;
            }
        }
        false
    }
}
