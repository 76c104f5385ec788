//! Each kind's ideal geometry as rigid groups, derived from the templates that `Protein::build` uses.
//!
//! A *slot* numbers a residue's atoms as atom14 does. A *place* is where an atom stands in a row of
//! either width.

use std::f64::consts::PI;
use std::ops::{Neg, Range};
use std::sync::LazyLock;

use glam::{DAffine3, DVec3};

use super::Width;
use crate::protein::chemistry::names::AMINO_ACIDS;
use crate::protein::chemistry::templates::{TEMPLATES, Template, amino};
use crate::protein::formats::layout::ATOM37;
use crate::structure::Name;

pub(super) const N: usize = amino::N as usize;
pub(super) const CA: usize = amino::CA as usize;
pub(super) const C: usize = amino::C as usize;
pub(super) const O: usize = amino::O as usize;
pub(super) const CB: usize = amino::CB as usize;
pub(super) const SLOTS: usize = 14;
pub(super) const OXT_PLACE: usize = ATOM37.len() - 1;

/// The backbone's bonds, in a row of lengths. A row of angles has the angle at the end of each.
pub(super) const N_CA: usize = 0;
pub(super) const CA_C: usize = 1;
pub(super) const C_N: usize = 2;
pub(super) const BONDS: usize = 3;

pub(super) const CHIS: usize = 4;

/// AlphaFold's rigid groups: the residue's own frame, two that hold no atoms, psi's, and each chi's.
pub(super) const PSI_GROUP: usize = 3;
pub(super) const CHI1_GROUP: usize = 4;
pub(super) const GROUPS: usize = 8;

/// An angle by its sine and cosine.
#[derive(Clone, Copy)]
pub(super) struct Turn {
    pub sine: f64,
    pub cosine: f64,
}

impl Turn {
    pub const NONE: Self = Self { sine: 0.0, cosine: 1.0 };

    pub fn new(angle: f64) -> Self {
        Self { sine: angle.sin(), cosine: angle.cos() }
    }

    /// Half a turn further on.
    pub fn opposite(self) -> Self {
        Self { sine: -self.sine, cosine: -self.cosine }
    }

    /// How far a chain bends where its bond angle is this.
    pub fn supplement(self) -> Self {
        Self { sine: self.sine, cosine: -self.cosine }
    }
}

impl Neg for Turn {
    type Output = Self;

    fn neg(self) -> Self {
        Self { sine: -self.sine, cosine: self.cosine }
    }
}

/// One step along a side chain: a bend, a bond, and then a chi angle about that bond.
#[derive(Clone)]
pub(super) struct Step {
    pub bend: Turn,
    pub length: f64,
    /// The atoms that are rigid in the frame that it leads to. The first step's include CB.
    pub slots: Range<usize>,
}

pub(super) struct Kind {
    /// N–CA, CA–C, and the peptide bond *before* the residue, since proline's differs.
    pub lengths: [f64; BONDS],
    /// The bend at CA, and those at C and N of that peptide bond.
    pub bends: [Turn; BONDS],
    /// O and OXT, in the frame of psi's group.
    pub oxygens: [[f64; 3]; 2],
    /// The turn about N–CA from C to CB.
    pub lean: Turn,
    /// Those that the kind lacks move nothing. Alanine has the first, though it has no chi.
    pub steps: [Step; CHIS],
    pub chi_count: usize,
    pub atom_count: usize,
    /// By slot, each side-chain atom in the frame of its step.
    pub side_atoms: [[f64; 3]; SLOTS],
    /// The slots of N, CA, CB and the last atom of each chi: four in a row make a chi angle.
    pub chi_path: [usize; 3 + CHIS],
    atom37_places: [usize; SLOTS],
}

/// The standard amino acids, and then the unknown one, which is built as alanine.
pub(super) static KINDS: LazyLock<[Kind; 21]> = LazyLock::new(|| {
    std::array::from_fn(|kind| {
        let name = AMINO_ACIDS.get(kind).map_or("ALA", |(_, name, _)| name);
        Kind::new(TEMPLATES.get(Name::literal(name)).expect("every amino acid has a template"))
    })
});

impl Kind {
    /// Any number that is out of range stands for the last of `kinds`.
    #[inline(always)]
    pub fn among(kinds: &[Self; 21], number: i64) -> &Self {
        &kinds[(number as u64).min(20) as usize]
    }

    #[inline(always)]
    pub fn place(&self, slot: usize, width: Width) -> usize {
        match width {
            Width::Atom14 => slot,
            Width::Atom37 => self.atom37_places[slot],
        }
    }

    fn new(template: &Template) -> Self {
        let (oxt, atoms) = template.atoms.split_last().expect("a template ends with OXT");
        let bend = |slot: usize| Turn::new(PI - atoms[slot].angle);
        let oxygen = |length: f64, angle: f64| [-length * angle.cos(), length * angle.sin(), 0.0];

        let mut chi_path = [N, CA, CB, 0, 0, 0, 0];
        let ends: Vec<usize> = template.chis.iter().map(|&slot| slot.into()).collect();
        chi_path[3..][..ends.len()].copy_from_slice(&ends);
        let start =
            |k: usize| if k == 0 { CB } else { ends.get(k).copied().unwrap_or(atoms.len()) };
        let step = |k: usize| {
            let (slots, tip) = (start(k)..start(k + 1), chi_path[2 + k]);
            if slots.is_empty() {
                return Step { bend: Turn::NONE, length: 0.0, slots };
            }
            Step { bend: bend(tip), length: atoms[tip].length, slots }
        };
        let place = |slot: usize| {
            atoms.get(slot).and_then(|atom| ATOM37.iter().position(|&name| atom.name == name))
        };
        Self {
            lengths: [CA, C, N].map(|slot| atoms[slot].length),
            bends: [C, N, CA].map(bend),
            oxygens: [oxygen(atoms[O].length, atoms[O].angle), oxygen(oxt.length, -oxt.angle)],
            lean: atoms.get(CB).map_or(Turn::NONE, |cb| Turn::new(cb.dihedral)),
            steps: std::array::from_fn(step),
            chi_count: ends.len(),
            atom_count: atoms.len(),
            side_atoms: side_atoms(template, atoms.len()),
            chi_path,
            atom37_places: std::array::from_fn(|slot| place(slot).unwrap_or(0)),
        }
    }
}

/// Where the atoms past CB stand, each in the frame of the last chi before it.
fn side_atoms(template: &Template, atom_count: usize) -> [[f64; 3]; SLOTS] {
    // An atom's frame has its x axis along the bond from its parent, and its grandparent toward +y.
    let mut frames = [DAffine3::IDENTITY; SLOTS];
    let (mut twists, mut positions) = ([0.0; SLOTS], [[0.0; 3]; SLOTS]);
    for (slot, atom) in template.atoms[..atom_count].iter().enumerate().skip(CB + 1) {
        let [parent, from] = [atom.parent, atom.from]
            .map(|slot| usize::from(slot.expect("the table places each side-chain atom")));
        if template.chis.contains(&(slot as u8)) {
            // A new group starts at the parent, with this atom in its xy plane.
            frames[parent] = DAffine3::IDENTITY;
        } else {
            let from_sibling = template.atoms[from].parent == atom.parent;
            twists[slot] = atom.dihedral + if from_sibling { twists[from] } else { 0.0 };
        }
        frames[slot] = frames[parent]
            * DAffine3::from_rotation_x(twists[slot])
            * DAffine3::from_rotation_z(PI - atom.angle)
            * DAffine3::from_translation(atom.length * DVec3::X);
        positions[slot] = frames[slot].translation.into();
    }
    positions
}
