//! The atoms of one residue, by their slots.

use crate::protein::chemistry::Chemistry;
use crate::protein::chemistry::templates::{HYDROGEN, LOOSE, MAX_SLOTS, Slot};
use crate::protein::topology::tree::NONE;
use crate::structure::Structure;

/// Scratch for one residue at a time, kept to save allocations.
#[derive(Default)]
pub(in crate::protein) struct Members {
    pub heavy: Vec<u32>,
    pub hydrogens: Vec<u32>,
    /// For each slot, where in `heavy` its first altloc is.
    first: [u32; MAX_SLOTS],
    /// For each of `heavy`, where the next altloc of its slot is.
    next: Vec<u32>,
}

impl Members {
    /// Takes the atoms of the residue whose first run is `residue`.
    #[inline]
    pub fn load(&mut self, structure: &Structure, chemistry: &Chemistry, residue: usize) {
        self.heavy.clear();
        self.hydrogens.clear();
        chemistry.atoms_of(structure, residue).for_each(|atom| match chemistry.slot(atom) {
            HYDROGEN => self.hydrogens.push(atom),
            _ => self.heavy.push(atom),
        });
        self.first = [NONE; MAX_SLOTS];
        self.next.resize(self.heavy.len(), NONE);
        for (place, &atom) in self.heavy.iter().enumerate().rev() {
            if let slot @ ..LOOSE = chemistry.slot(atom) {
                self.next[place] =
                    std::mem::replace(&mut self.first[usize::from(slot)], place as u32);
            }
        }
    }

    /// The atoms in a slot, in file order.
    #[inline]
    pub fn in_slot(&self, slot: Slot) -> impl Iterator<Item = u32> {
        let mut place = self.first[usize::from(slot)];
        std::iter::from_fn(move || {
            let atom = *self.heavy.get(place as usize)?;
            place = self.next[place as usize];
            Some(atom)
        })
    }

    #[inline]
    pub fn first_in_slot(&self, slot: Slot) -> Option<u32> {
        self.in_slot(slot).next()
    }
}
