//! Which of a protein's internal coordinates a move mask frees.

use super::mask::Target;
use super::ranges::RangeIndex;
use crate::kinematics::{Dof, Joint};
use crate::protein::chemistry::templates::{Family, amino};
use crate::protein::topology::rings::Rings;
use crate::protein::{Freedom, MoveMask, Protein, Torsion, TorsionName};
use crate::{Error, Result};

impl Protein {
    /// The flat indices of the internal coordinates that `mask` frees, in rising order.
    ///
    /// # Errors
    /// If a rule names residues that are not there, or a torsion that is undefined or lies about a
    /// closure bond.
    pub fn free_indices(&self, mask: &MoveMask) -> Result<Vec<usize>> {
        let mut free = vec![false; 4 * self.forest().row_count()];
        let mut ranges = RangeIndex::new(self);
        for &(target, state) in &mask.rules {
            let mut set = |index: usize| free[index] = state;
            match target {
                Target::Torsion(id) => {
                    for residue in self.find_residue(id.residue)? {
                        let first = self.conformers(residue, id.name).next();
                        self.turning_index(
                            &first.ok_or_else(|| self.no_torsion(residue, id.name))?,
                        )?;
                        let altlocs = self.conformers(residue, id.name);
                        altlocs.filter_map(|torsion| torsion.index).for_each(&mut set);
                    }
                }
                Target::Kind(kind, range) => {
                    let chosen = match range {
                        Some(range) => ranges.find(range)?,
                        None => (0..self.structure.residues().len()).collect(),
                    };
                    let mut count = 0;
                    self.visit_torsions(kind, &chosen, &mut |torsion| {
                        count += 1;
                        torsion.index.into_iter().for_each(&mut set);
                    });
                    match kind {
                        Freedom::Rings => self.visit_rings(&chosen, &mut set),
                        Freedom::EndCarbonyls => {
                            let monomers = chosen.iter().filter(|&&it| self.is_monomer(it));
                            monomers.for_each(|&it| self.visit_end_carbonyl(it, &mut set));
                        }
                        Freedom::Torsion(name @ TorsionName::Atoms(_)) if count == 0 => {
                            return Err(Error::InvalidInput(format!(
                                "no residue that is chosen has the torsion {name}"
                            )));
                        }
                        _ => {}
                    }
                    self.visit_atoms(kind, &chosen, &mut set);
                }
            }
        }
        Ok((0..free.len()).filter(|&index| free[index]).collect())
    }

    /// The torsion, if any, that each of the rising indices `free` of `mask` turns.
    /// Where a bond has several, the one that the mask names by its atoms is taken, then IUPAC's.
    pub(crate) fn free_torsions(
        &self,
        mask: &MoveMask,
        free: &[usize],
    ) -> Result<Vec<Option<Torsion>>> {
        let mut torsions = vec![None; free.len()];
        let offer = |torsions: &mut [Option<Torsion>], torsion: Torsion| {
            if let Some(Ok(place)) = torsion.index.map(|index| free.binary_search(&index)) {
                torsions[place].get_or_insert(torsion);
            }
        };
        let (mut ranges, all) =
            (RangeIndex::new(self), Vec::from_iter(0..self.structure.residues().len()));
        for (name, range) in mask.freed_names().filter(|own| own.0.column().is_none()) {
            let chosen = range.map(|range| ranges.find(range)).transpose()?;
            self.visit_torsions(
                Freedom::Torsion(name),
                chosen.as_ref().unwrap_or(&all),
                &mut |it| offer(&mut torsions, it),
            );
        }
        self.visit_torsions(Freedom::Torsions, &all, &mut |it| offer(&mut torsions, it));
        let is_unnamed = |(torsion, &index): (&Option<Torsion>, &usize)| {
            torsion.is_none()
                && index / 4 < self.forest().node_count()
                && self.forest().index(index / 4, Dof::Torsion) == Some(index)
        };
        if torsions.iter().zip(free).any(is_unnamed) {
            for torsion in
                self.rotors(&all, &[Freedom::Rotatable, Freedom::Amides, Freedom::Hydrogens])
            {
                offer(&mut torsions, torsion);
            }
        }
        Ok(torsions)
    }

    fn visit_torsions(&self, kind: Freedom, chosen: &[usize], visit: &mut impl FnMut(Torsion)) {
        let names = TorsionName::ALL.iter().filter(|name| match kind {
            Freedom::Torsion(own) => own == **name,
            Freedom::Backbone => name.is_backbone(),
            Freedom::SideChains => !name.is_backbone(),
            _ => kind == Freedom::Torsions,
        });
        match kind {
            Freedom::Rotatable | Freedom::Amides | Freedom::Hydrogens => {
                self.rotors(chosen, &[kind]).into_iter().for_each(visit);
            }
            Freedom::Torsion(name @ TorsionName::Atoms(_)) => {
                let residues = chosen.iter().filter(|&&residue| self.is_first_run(residue));
                residues.flat_map(|&residue| self.conformers(residue, name)).for_each(visit);
            }
            _ => {
                for &residue in chosen.iter().filter(|&&residue| self.is_monomer(residue)) {
                    names
                        .clone()
                        .flat_map(|&name| self.conformers(residue, name))
                        .for_each(&mut *visit);
                }
            }
        }
    }

    fn visit_rings(&self, chosen: &[usize], visit: &mut impl FnMut(usize)) {
        let residues = chosen.iter().copied().filter(|&residue| self.is_first_run(residue));
        let rings = Rings::new(self, residues.clone());
        for atom in residues.flat_map(|residue| self.chemistry().atoms_of(&self.structure, residue))
        {
            let is_in_ring =
                self.tree().bonded_parent(atom).is_some_and(|parent| rings.has([parent, atom]));
            if is_in_ring
                && self
                    .graph()
                    .neighbours(atom)
                    .any(|it| self.tree().bonded_parent(it) == Some(atom))
            {
                self.forest().index(atom as usize, Dof::Torsion).into_iter().for_each(&mut *visit);
            }
        }
    }

    fn visit_end_carbonyl(&self, residue: usize, visit: &mut impl FnMut(usize)) {
        let template = self.chemistry().roles[residue].template;
        let is_amino = template.is_some_and(|template| template.family == Family::Amino);
        if is_amino && self.conformers(residue, TorsionName::Psi).next().is_none() {
            let carbons = self.chemistry().atoms_in_slot(&self.structure, residue, amino::C);
            carbons
                .filter_map(|atom| self.forest().index(atom as usize, Dof::Torsion))
                .for_each(visit);
        }
    }

    fn visit_atoms(&self, kind: Freedom, chosen: &[usize], visit: &mut impl FnMut(usize)) {
        let residues = chosen.iter().filter(|&&residue| self.is_first_run(residue));
        let atoms =
            residues.flat_map(|&residue| self.chemistry().atoms_of(&self.structure, residue));
        for node in atoms.map(|atom| atom as usize) {
            let mut offer = |own: Freedom, dofs: &[Dof]| {
                if kind == own || kind == Freedom::Everything {
                    dofs.iter()
                        .filter_map(|&dof| self.forest().index(node, dof))
                        .for_each(&mut *visit);
                }
            };
            match self.forest().joint(node) {
                Joint::Root => offer(Freedom::Placement, &Dof::JUMP),
                Joint::Jump(_) => offer(Freedom::Jumps, &Dof::JUMP),
                Joint::Bond(parent) => {
                    offer(Freedom::Lengths, &[Dof::Length]);
                    offer(Freedom::Angles, &[Dof::Angle]);
                    // The reference child's offset would turn its branch as the parent's torsion does.
                    if self.forest().reference_child(parent) != Some(node) {
                        offer(Freedom::Angles, &[Dof::Offset]);
                    }
                    if self.forest().reference_child(node).is_some() {
                        offer(Freedom::Everything, &[Dof::Torsion]);
                    }
                }
            }
        }
    }
}
