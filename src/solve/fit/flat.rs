//! Keeping peptides and amides flat where the target does not say how they are twisted.
//!
//! CA atoms alone are fitted as well by many twisted backbones as by a flat one, and a free omega would
//! take up whatever the bond angles cannot.

use std::f64::consts::PI;

use foldhash::HashMap;
use glam::DVec3;

use crate::protein::{Freedom, MoveMask, Protein, TorsionName};

/// CA atoms are 2.9 Å apart across a cis peptide, and 3.8 Å across a trans one. A rough trace, which
/// has any distance, turns a peptide over only within these ranges.
const CIS: std::ops::Range<f64> = 2.6..3.2;
const TRANS: std::ops::Range<f64> = 3.5..4.2;

/// The free torsions that a fit holds all the same.
#[derive(Default)]
pub(super) struct Flat {
    /// The flat indices of those that keep their values, rising.
    pub kept: Vec<usize>,
    /// Those that go from trans to cis or back, each with the turn that takes it there.
    pub flipped: HashMap<usize, f64>,
}

impl Flat {
    pub fn new(protein: &Protein, mask: &MoveMask, free: &[usize], goal: &[Option<DVec3>]) -> Self {
        let is_asked_for = |name| mask.freed_names().any(|own| own.0 == name);
        let monomers = protein.monomers().filter(|_| !is_asked_for(TorsionName::Omega));
        let peptides =
            monomers.flat_map(|residue| protein.torsion_altlocs(residue, TorsionName::Omega));
        let residues = Vec::from_iter(0..protein.structure().residues().len());
        let amides = protein.rotors(&residues, &[Freedom::Amides]);
        let mut flat = Self::default();
        for torsion in peptides.chain(amides.into_iter().filter(|it| !is_asked_for(it.name))) {
            let Some(index) = torsion.index.filter(|index| free.binary_search(index).is_ok())
            else {
                continue;
            };
            let [first, .., last] = torsion.atoms.map(|atom| goal[atom]);
            let middle = torsion.atoms[1..3].iter();
            let plane =
                middle.flat_map(|&it| protein.graph().neighbours(it as u32)).map(|it| it as usize);
            let mut inner = plane.filter(|&it| it != torsion.atoms[0] && it != torsion.atoms[3]);
            if inner.any(|atom| goal[atom].is_some()) {
                continue;
            }
            let span = first.zip(last).filter(|_| torsion.name == TorsionName::Omega);
            match (span.map(|(one, other)| one.distance(other)), torsion.value.cos() > 0.0) {
                (Some(span), false) if CIS.contains(&span) => {
                    _ = flat.flipped.insert(index, -torsion.value)
                }
                (Some(span), true) if TRANS.contains(&span) => {
                    _ = flat.flipped.insert(index, PI - torsion.value)
                }
                _ => flat.kept.push(index),
            }
        }
        flat.kept.sort_unstable();
        flat
    }
}
