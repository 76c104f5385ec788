//! Giving a backbone to a *stub*: a residue at the end of a piece of chain of which only the first atom or two
//! were seen.

use std::f64::consts::PI;

use glam::DVec3;

use super::build::place;
use super::missing::Request;
use super::monomer::Monomer;
use crate::Result;
use crate::protein::Protein;
use crate::protein::chemistry::templates::amino;
use crate::structure::{Atom, Splice};

/// The phis that are tried going forwards, and the psis going backwards, in degrees.
const TURNS: [[f64; 3]; 2] = [[-65.0, -90.0, -120.0], [140.0, 120.0, -35.0]];

impl Protein {
    /// The protein with N, CA and C in each stub, and each old atom's index in it, if there is any stub.
    pub(crate) fn with_stubs_mended(
        &self,
        request: &Request,
    ) -> Result<Option<(Self, Vec<Option<usize>>)>> {
        let mut splice = Splice::default();
        for (_, residues) in self.peptides() {
            for (index, &residue) in residues.iter().enumerate() {
                if self.amino(residue).is_none() && request.wants(self.residue_id(residue)) {
                    let beside =
                        [index.wrapping_sub(1), index + 1].map(|it| residues.get(it).copied());
                    let atoms = (0..2).find_map(|side| self.mend_stub(residue, beside, side));
                    splice.added.extend(atoms.map(|atoms| (residue, atoms)));
                }
            }
        }
        if splice.added.is_empty() {
            return Ok(None);
        }
        let (structure, map) = self.structure.spliced(&splice, self.positions())?;
        Ok(Some((Self::new(structure), map)))
    }

    /// The atoms that a residue lacks, if it is a stub that hangs from the one on this `side` of it.
    fn mend_stub(
        &self,
        residue: usize,
        beside: [Option<usize>; 2],
        side: usize,
    ) -> Option<Vec<(Atom, [f64; 3])>> {
        let monomer = Monomer::named(self.structure.residues()[residue].name)?;
        let (whole, number) = (self.amino(beside[side]?)?, self.residue_id(residue).number);
        let [near, far] = if side == 0 { [amino::N, amino::C] } else { [amino::C, amino::N] };
        let (first, link) = (self.atom_in_slot(residue, near)?, whole.backbone[2 - 2 * side]);
        let goes_on =
            beside[1 - side].is_some_and(|it| self.residue_id(it).number.abs_diff(number) <= 1);
        let is_bonded = self.graph().has([first as u32, link as u32]);
        if goes_on || !is_bonded || self.atom_in_slot(residue, far).is_some() {
            return None;
        }
        let [n, ca, c] = [0, 1, 2].map(|slot| &monomer.template.atoms[slot]);
        let ([inner, outer], bend) =
            if side == 0 { ([ca, c], ca.angle) } else { ([c, ca], n.angle) };
        let [before, link, first] = [whole.backbone[1], link, first].map(|atom| self.at(atom));
        let seen = self.atom_in_slot(residue, amino::CA).map(|atom| self.at(atom));
        let alpha = seen.unwrap_or_else(|| place([before, link, first], inner.length, bend, PI));

        let mut others = self.solid_atoms(whole.backbone[1]);
        others.retain(|&atom| ![residue, whole.residue].contains(&self.residue_of(atom)));
        let room = |point: &DVec3| {
            others.iter().map(|&it| self.at(it).distance(*point)).fold(4.0, f64::min)
        };
        let ends = TURNS[side].map(|turn| {
            place([link, first, alpha], outer.length, c.angle, monomer.hand * turn.to_radians())
        });
        let end = ends.into_iter().min_by(|one, other| room(other).total_cmp(&room(one)))?;
        let atoms = [(amino::CA, alpha), (far, end)].into_iter().skip(usize::from(seen.is_some()));
        Some(atoms.map(|(slot, at)| (monomer.atom(slot.into()), at.into())).collect())
    }
}
