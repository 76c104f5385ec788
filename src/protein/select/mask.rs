//! Move masks: which of a protein's internal coordinates are free to change.

use std::str::FromStr;

use crate::protein::{ResidueRange, TorsionId, TorsionName};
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
    /// Every torsion with an IUPAC name.
    Torsions,
    /// The torsions about a ring's bond: proline's phi and chi angles, delta, and those of ligands.
    Rings,
    /// The torsions of the [rotatable bonds](crate::protein::Protein::rotatable_torsions) of ligands, glycans and
    /// modified residues.
    Rotatable,
    /// The torsions about the amide bonds of those, which are flat as omega is.
    Amides,
    /// The torsions that turn only hydrogens: those of hydroxyl, thiol, methyl and amino groups.
    Hydrogens,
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
        const KINDS: [(&str, Freedom); 13] = [
            ("backbone", Freedom::Backbone),
            ("side_chains", Freedom::SideChains),
            ("torsions", Freedom::Torsions),
            ("rings", Freedom::Rings),
            ("rotatable", Freedom::Rotatable),
            ("amides", Freedom::Amides),
            ("hydrogens", Freedom::Hydrogens),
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
    pub(super) rules: Vec<(Target, bool)>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Target {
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

    /// The names of the torsions that a rule frees by name, each with the residue if it names one.
    pub(crate) fn freed_names(&self) -> impl Iterator<Item = (TorsionName, Option<ResidueRange>)> {
        self.rules.iter().filter(|rule| rule.1).filter_map(|rule| match rule.0 {
            Target::Kind(Freedom::Torsion(name), range) => Some((name, range)),
            Target::Torsion(id) => Some((id.name, Some(id.residue.into()))),
            Target::Kind(..) => None,
        })
    }

    fn with(mut self, target: Target, free: bool) -> Self {
        self.rules.push((target, free));
        self
    }
}
