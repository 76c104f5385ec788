//! How many bonds an atom can have, and the orders of the templates' bonds.

use crate::protein::chemistry::templates::{Family, Slot, Template, amino};
use crate::structure::{BondOrder, Element, standard_order};

/// The most atoms that an element is bonded to in the molecules that structures hold.
pub(in crate::protein) fn most_neighbours(element: Element) -> usize {
    match element.atomic_number() {
        1 | 9 => 1,
        8 => 2,
        6 | 7 => 4,
        5 => 7,
        _ => 6,
    }
}

pub(in crate::protein) fn is_halogen(element: Element) -> bool {
    matches!(element.atomic_number(), 9 | 17 | 35 | 53)
}

/// Sulfur, or selenium, which makes the same bridges.
pub(in crate::protein) fn is_sulfur_like(element: Element) -> bool {
    matches!(element.atomic_number(), 16 | 34)
}

/// Nitrogen or oxygen. Two such atoms of different residues make a hydrogen bond and no other.
pub(in crate::protein) fn is_polar(element: Element) -> bool {
    matches!(element.atomic_number(), 7 | 8)
}

impl Template {
    /// How many heavy atoms the atom in `slot` can be bonded to, those of other residues among them.
    ///
    /// A carbon or phosphorus takes a link only in the place of an end atom that is missing, as a
    /// peptide bond takes that of OXT. Other atoms take one in the place of a hydrogen.
    pub(in crate::protein) fn capacity(&self, slot: Slot) -> usize {
        let own = &self.atoms[usize::from(slot)];
        let is_amino = self.family == Family::Amino;
        match own.name.as_bytes()[0] {
            b'C' | b'P' if self.leaving.iter().any(|&(_, parent)| parent == slot) => own.degree,
            b'C' | b'P' => 0,
            b'O' if is_amino && (slot == amino::O || self.name == "ASN" || self.name == "GLN") => 1,
            b'N' if is_amino && slot == amino::N => own.degree + 1,
            b'N' if own.name == "NZ" => 4,
            b'N' => 3,
            _ => 2,
        }
    }

    /// The order of the bond between two slots, in the Kekulé form of the wwPDB's dictionary.
    pub(in crate::protein) fn order(&self, slots: [Slot; 2]) -> BondOrder {
        standard_order(self.name, slots.map(|slot| self.atoms[usize::from(slot)].name))
    }
}
