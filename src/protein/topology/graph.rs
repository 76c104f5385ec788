//! The bond graph: which atoms are bonded, whichever way a tree runs over them.

use crate::protein::topology::tree::NONE;
use crate::structure::{BondOrder, Structure};
use crate::{Error, Result};

/// The most bonds of one atom, with each altloc of a partner counted. It bounds the cost of adding one.
const MAX_DEGREE: usize = 64;

/// A bond between two atoms of one model.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Bond {
    /// Indices into the structure's atoms.
    pub atoms: [usize; 2],
    /// Its order, if the file, a standard residue's template or the caller gives it.
    pub order: Option<BondOrder>,
    /// What holds the two atoms together.
    pub kind: BondKind,
}

/// The nature of a [`Bond`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum BondKind {
    /// A covalent bond.
    Covalent,
    /// A metal's coordination. The tree never runs along it.
    Metal,
    /// An edge that stands in for chemistry: between the CAs of a trace, or to a water's virtual site.
    Virtual,
}

impl Bond {
    /// A covalent bond of unknown order.
    pub fn new(atoms: [usize; 2]) -> Self {
        Self { atoms, order: None, kind: BondKind::Covalent }
    }
}

/// Each atom's bonds, as a linked list in the order of its partners.
///
/// A bond has two *halves*, `2 * bond` and `2 * bond + 1`, one in the list of each of its atoms. Lists
/// can be read while the graph grows, which is how perception counts an atom's bonds so far.
#[derive(Clone, Debug)]
pub(crate) struct BondGraph {
    /// For each atom, its first half, or `NONE`.
    firsts: Vec<u32>,
    halves: Vec<Half>,
    labels: Vec<(BondKind, Option<BondOrder>)>,
}

#[derive(Clone, Copy, Debug)]
struct Half {
    partner: u32,
    next: u32,
}

impl BondGraph {
    pub(in crate::protein) fn of_single_atoms(count: usize) -> Self {
        let bonds = count + count / 16;
        Self {
            firsts: vec![NONE; count],
            halves: Vec::with_capacity(2 * bonds),
            labels: Vec::with_capacity(bonds),
        }
    }

    /// The graph of a caller's bonds. A bond may be listed twice.
    pub(in crate::protein) fn checked(
        structure: &Structure,
        bonds: impl IntoIterator<Item = Bond>,
    ) -> Result<Self> {
        let count = structure.atoms().len();
        let mut graph = Self::of_single_atoms(count);
        for Bond { atoms: atoms @ [first, second], order, kind } in bonds {
            let fault = if first.max(second) >= count {
                format!("names an atom past the last of {count}")
            } else if first == second {
                "joins an atom to itself".into()
            } else if structure.model_of(first) != structure.model_of(second) {
                "joins two models".into()
            } else if !graph.add(atoms.map(|atom| atom as u32), kind, order) {
                format!("gives an atom more than {MAX_DEGREE} bonds")
            } else {
                continue;
            };
            return Err(Error::InvalidInput(format!("the bond {first}–{second} {fault}")));
        }
        Ok(graph)
    }

    /// Adds a bond or, if it is there, only an order that it lacks. False if an atom has no room.
    #[inline]
    pub(in crate::protein) fn add(
        &mut self,
        [first, second]: [u32; 2],
        kind: BondKind,
        order: Option<BondOrder>,
    ) -> bool {
        // The half after which the partner belongs, the one that is there now, and the list's length.
        let seek = |atom: u32, partner: u32| {
            let (mut previous, mut half, mut length) = (NONE, NONE, 0);
            for (own, other) in self.halves_of(atom) {
                if other < partner {
                    previous = own;
                } else if half == NONE {
                    half = own;
                }
                length += 1;
            }
            (previous, half, length)
        };
        let places = [seek(first, second), seek(second, first)];
        if self.halves.get(places[0].1 as usize).is_some_and(|half| half.partner == second) {
            let known = &mut self.labels[places[0].1 as usize / 2].1;
            *known = known.or(order);
            return true;
        }
        if places[0].2.max(places[1].2) == MAX_DEGREE {
            return false;
        }
        for ((previous, next, _), [atom, partner]) in
            places.into_iter().zip([[first, second], [second, first]])
        {
            let own = self.halves.len() as u32;
            self.halves.push(Half { partner, next });
            match self.halves.get_mut(previous as usize) {
                Some(previous) => previous.next = own,
                None => self.firsts[atom as usize] = own,
            }
        }
        self.labels.push((kind, order));
        true
    }

    /// Each of an atom's halves, with its partner.
    #[inline]
    fn halves_of(&self, atom: u32) -> impl Iterator<Item = (u32, u32)> + Clone {
        let mut own = self.firsts[atom as usize];
        std::iter::from_fn(move || {
            let half = self.halves.get(own as usize)?;
            Some((std::mem::replace(&mut own, half.next), half.partner))
        })
    }

    /// All that an atom is bonded to, in file order, with the kind of each bond.
    #[inline]
    pub fn partners(&self, atom: u32) -> impl Iterator<Item = (u32, BondKind)> + Clone {
        self.halves_of(atom).map(|(half, partner)| (partner, self.labels[half as usize / 2].0))
    }

    /// As `partners`, without a metal's coordination.
    #[inline]
    pub fn neighbours(&self, atom: u32) -> impl Iterator<Item = u32> + Clone {
        self.partners(atom).filter(|partner| partner.1 != BondKind::Metal).map(|partner| partner.0)
    }

    /// `atom` and those that at most `steps` bonds lead to, in rising order.
    pub fn within(&self, atom: u32, steps: usize) -> Vec<u32> {
        let mut found = vec![atom];
        for _ in 0..steps {
            let next: Vec<_> = found.iter().flat_map(|&atom| self.neighbours(atom)).collect();
            found.extend(next);
            found.sort_unstable();
            found.dedup();
        }
        found
    }

    #[inline]
    pub fn has(&self, [first, second]: [u32; 2]) -> bool {
        self.halves_of(first).any(|(_, partner)| partner == second)
    }

    /// The order that was given for a bond.
    pub(in crate::protein) fn order(&self, [first, second]: [u32; 2]) -> Option<BondOrder> {
        let (half, _) = self.halves_of(first).find(|half| half.1 == second)?;
        self.labels[half as usize / 2].1
    }

    /// Every bond's atoms and kind, in no particular order.
    pub(in crate::protein) fn edges(&self) -> impl Iterator<Item = ([u32; 2], BondKind)> {
        let pairs = self.halves.as_chunks().0.iter().zip(&self.labels);
        pairs.map(|([one, other], label)| ([other.partner, one.partner], label.0))
    }

    /// Every bond, ordered by its atoms, the lower first.
    pub(in crate::protein) fn bonds(&self) -> impl Iterator<Item = Bond> {
        (0..self.firsts.len() as u32).flat_map(move |atom| {
            self.halves_of(atom).filter(move |half| half.1 > atom).map(move |(half, partner)| {
                let (kind, order) = self.labels[half as usize / 2];
                Bond { atoms: [atom as usize, partner as usize], order, kind }
            })
        })
    }
}
