//! Move masks: which of a protein's internal coordinates are free to change.

use std::str::FromStr;

use crate::kinematics::{Dof, Joint};
use crate::protein::chemistry::templates::{Family, amino};
use crate::protein::select::ranges::RangeIndex;
use crate::protein::{Protein, ResidueRange, TorsionId, TorsionName};
use crate::{Error, Result};

/// A kind of internal coordinate. Named torsions count in every altloc.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Freedom {
    /// The torsions of one name.
    Torsion(TorsionName),
    /// Phi, psi and omega, and alpha to zeta.
    Backbone,
    /// Chi1 to chi4, and a nucleotide's chi.
    SideChains,
    /// Every named torsion.
    Torsions,
    /// The named torsions about a ring's bond, such as proline's phi and chi angles and delta.
    Rings,
    /// The unnamed torsion that turns the oxygens of an amino acid with no psi: at a chain's end or a gap.
    EndCarbonyls,
    /// Bond lengths.
    Lengths,
    /// Bond angles, and the offsets that set the angles between an atom's branches.
    Angles,
    /// The six numbers of each root, which place a chain, ligand or water as a whole.
    Placement,
    /// The six numbers of each jump from another atom: across a gap, or in a custom tree.
    Jumps,
    /// Every number, also the torsions that have no name.
    Everything,
}

impl FromStr for Freedom {
    type Err = Error;

    /// Reads a torsion's name or a kind's, such as `side_chains` or `side-chains`, in any case.
    fn from_str(text: &str) -> Result<Self> {
        const KINDS: [(&str, Freedom); 10] = [
            ("backbone", Freedom::Backbone),
            ("side_chains", Freedom::SideChains),
            ("torsions", Freedom::Torsions),
            ("rings", Freedom::Rings),
            ("end_carbonyls", Freedom::EndCarbonyls),
            ("lengths", Freedom::Lengths),
            ("angles", Freedom::Angles),
            ("placement", Freedom::Placement),
            ("jumps", Freedom::Jumps),
            ("everything", Freedom::Everything),
        ];
        let word = text.trim().replace('-', "_");
        match KINDS.iter().find(|(name, _)| name.eq_ignore_ascii_case(&word)) {
            Some(&(_, kind)) => Ok(kind),
            None => text.parse().map(Self::Torsion).map_err(|cause| {
                let kinds = KINDS.map(|(name, _)| name).join(", ");
                Error::InvalidInput(format!("{cause}; the other kinds are {kinds}"))
            }),
        }
    }
}

/// Rules that free and fix internal coordinates. At first nothing is free; a later rule overrides an
/// earlier one.
///
/// ```
/// use kinscan::protein::{Freedom, MoveMask, Protein};
///
/// let protein = Protein::read("data/1ubq.pdb.gz")?;
/// let mask = MoveMask::new()
///     .free_in(Freedom::Backbone, "A:10-12".parse()?)
///     .fix_torsion("A:11:omega".parse()?);
/// assert_eq!(protein.free_indices(&mask)?.len(), 8);
/// # Ok::<(), kinscan::Error>(())
/// ```
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct MoveMask {
    rules: Vec<(Target, bool)>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Target {
    Kind(Freedom, Option<ResidueRange>),
    Torsion(TorsionId),
}

impl MoveMask {
    /// A mask that frees nothing.
    pub fn new() -> Self {
        Self::default()
    }

    /// Frees a kind of number everywhere.
    #[must_use]
    pub fn free(self, kind: Freedom) -> Self {
        self.with(Target::Kind(kind, None), true)
    }

    /// Fixes a kind of number everywhere.
    #[must_use]
    pub fn fix(self, kind: Freedom) -> Self {
        self.with(Target::Kind(kind, None), false)
    }

    /// Frees a kind of number in some residues.
    #[must_use]
    pub fn free_in(self, kind: Freedom, residues: ResidueRange) -> Self {
        self.with(Target::Kind(kind, Some(residues)), true)
    }

    /// Fixes a kind of number in some residues.
    #[must_use]
    pub fn fix_in(self, kind: Freedom, residues: ResidueRange) -> Self {
        self.with(Target::Kind(kind, Some(residues)), false)
    }

    /// Frees one torsion.
    #[must_use]
    pub fn free_torsion(self, torsion: TorsionId) -> Self {
        self.with(Target::Torsion(torsion), true)
    }

    /// Fixes one torsion.
    #[must_use]
    pub fn fix_torsion(self, torsion: TorsionId) -> Self {
        self.with(Target::Torsion(torsion), false)
    }

    fn with(mut self, target: Target, free: bool) -> Self {
        self.rules.push((target, free));
        self
    }
}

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
                    self.visit_torsions(kind, &chosen, &mut set);
                    self.visit_atoms(kind, &chosen, &mut set);
                }
            }
        }
        Ok((0..free.len()).filter(|&index| free[index]).collect())
    }

    fn visit_torsions(&self, kind: Freedom, chosen: &[usize], visit: &mut impl FnMut(usize)) {
        let names = TorsionName::ALL.iter().filter(|name| match kind {
            Freedom::Torsion(own) => own == **name,
            Freedom::Backbone => name.is_backbone(),
            Freedom::SideChains => !name.is_backbone(),
            _ => matches!(kind, Freedom::Torsions | Freedom::Rings),
        });
        for &residue in chosen.iter().filter(|&&residue| self.is_monomer(residue)) {
            if kind == Freedom::EndCarbonyls {
                self.visit_end_carbonyl(residue, visit);
            }
            for &name in names.clone() {
                self.conformers(residue, name)
                    .filter(|torsion| kind != Freedom::Rings || self.is_in_ring(torsion))
                    .filter_map(|torsion| torsion.index)
                    .for_each(&mut *visit);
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
