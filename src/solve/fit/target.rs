//! Where some of a protein's atoms should go.

use glam::DVec3;

use super::pairing::{PairBy, Pairing, partners};
use crate::protein::{ClosureKind, Protein, Strain};
use crate::solve::{FARTHEST, is_in_range, require_amount};
use crate::structure::Structure;
use crate::{Error, Result};

/// Weighted positions for some of a protein's atoms, at least one.
#[derive(Clone, Debug, PartialEq)]
pub struct Target {
    atoms: Vec<usize>,
    positions: Vec<[f64; 3]>,
    weights: Vec<f64>,
    renamed_residue_count: usize,
    unpaired_ligands: Vec<usize>,
    /// Whether atoms were paired by their names, which symmetric atoms may have either way round.
    pub(super) is_named: bool,
}

impl Target {
    /// A target from each atom's index, position and weight. Only the weights' ratios matter, and
    /// atoms of weight 0 are left out.
    ///
    /// # Errors
    /// If an atom comes twice, a number is not finite, a weight is negative, or no atom is left.
    pub fn new(entries: impl IntoIterator<Item = (usize, [f64; 3], f64)>) -> Result<Self> {
        let refuse = |cause: String| Err(Error::InvalidInput(cause));
        let mut entries: Vec<_> = entries.into_iter().filter(|entry| entry.2 != 0.0).collect();
        entries.sort_by_key(|entry| entry.0);
        for (atom, position, weight) in &entries {
            require_amount("a target's weight", *weight)?;
            if !is_in_range(position) {
                return refuse(format!(
                    "the target of atom {atom} is not within {FARTHEST:e} Å of the origin"
                ));
            }
        }
        if let Some(pair) = entries.windows(2).find(|pair| pair[0].0 == pair[1].0) {
            return refuse(format!("atom {} has two targets", pair[0].0));
        }
        if entries.is_empty() {
            return refuse("the target has no atom with a weight above 0".into());
        }
        let (atoms, positions, weights) = entries.into_iter().collect();
        Ok(Self {
            atoms,
            positions,
            weights,
            renamed_residue_count: 0,
            unpaired_ligands: Vec::new(),
            is_named: false,
        })
    }

    /// The positions in `goal` of the atoms that have the same name there, in the residues that `pairing`
    /// pairs, with equal weights. An altloc takes the same altloc, and failing that the first takes the
    /// first. A goal with one model serves every model; otherwise they pair in order.
    ///
    /// A ligand's heavy atoms pair by their bonds where names would pair them otherwise. So do those of
    /// a ligand that has no partner, if just one of the goal's spare ligands has the same bonds.
    ///
    /// ```
    /// use kinscan::protein::Protein;
    /// use kinscan::solve::{PairBy, Pairing, Target};
    ///
    /// let dimer = Protein::read("data/1hsg.pdb.gz")?;
    /// let mut pairing = Pairing::default();
    /// (pairing.by, pairing.chains) = (PairBy::Sequence, vec![["A".parse()?, "B".parse()?]]);
    /// assert_eq!(Target::paired(&dimer, &dimer, &pairing)?.atoms().len(), 757);
    /// # Ok::<(), kinscan::Error>(())
    /// ```
    ///
    /// # Errors
    /// If no atom matches, a chain is missing or paired twice, chains that must pair differ in length
    /// or in sequence, or `goal` has several models but fewer than the protein.
    pub fn paired(protein: &Protein, goal: &Protein, pairing: &Pairing) -> Result<Self> {
        let (partners, unpaired_ligands) = partners([protein, goal], pairing)?;
        let pairs = || (0..).zip(&partners).filter_map(|(atom, &other)| Some((atom, other?)));
        let (own, other) = (protein.structure(), goal.structure());
        if pairs().next().is_none() {
            if !unpaired_ligands.is_empty()
                && own.atoms().iter().enumerate().all(|it| !protein.is_in_polymer(it.0))
            {
                return Err(Error::InvalidInput(
                    "the target has no single molecule with the same bonds".into(),
                ));
            }
            let [own, goal] = [own, other].map(|it| it.describe_atom(0));
            let what =
                if pairing.by == PairBy::Label { "chain, residue number and name" } else { "name" };
            return Err(Error::InvalidInput(format!(
                "no atom has the same {what} in the target: the first atom is {own}, and the target's \
                 is {goal}"
            )));
        }
        let name =
            |structure: &Structure, atom| structure.residues()[structure.residue_of(atom)].name;
        // Ligands that paired by their bonds are one molecule, whatever they are called.
        let is_named = |atom, partner| {
            protein.is_in_polymer(atom)
                || protein.residue_id(protein.residue_of(atom))
                    == goal.residue_id(goal.residue_of(partner))
        };
        let renamed =
            pairs().filter(|&(atom, it)| name(own, atom) != name(other, it) && is_named(atom, it));
        let mut renamed: Vec<_> = renamed.map(|pair| own.residue_of(pair.0)).collect();
        renamed.dedup();
        let entries = pairs().map(|(atom, other)| (atom, goal.positions()[other], 1.0));
        Ok(Self {
            renamed_residue_count: renamed.len(),
            unpaired_ligands,
            is_named: true,
            ..Self::new(entries)?
        })
    }

    /// As [`paired`](Self::paired), by chain, residue number and insertion code.
    ///
    /// # Errors
    /// As `paired`.
    pub fn by_label(protein: &Protein, goal: &Structure) -> Result<Self> {
        Self::paired(protein, &Protein::new(goal.clone()), &Pairing::default())
    }

    /// As [`paired`](Self::paired), with the amino acids and nucleotides in their order, whatever their
    /// chains and numbers. This suits a protein built from the goal's sequence.
    ///
    /// # Errors
    /// As `paired`.
    pub fn in_order(protein: &Protein, goal: &Protein) -> Result<Self> {
        Self::paired(protein, goal, &Pairing { by: PairBy::Order, ..Pairing::default() })
    }

    /// Multiplies each weight by `factor` of the atom's index. An atom given 0 is left out.
    ///
    /// # Errors
    /// As [`new`](Self::new).
    pub fn weighted(self, mut factor: impl FnMut(usize) -> f64) -> Result<Self> {
        let entries = self.atoms.iter().zip(self.positions).zip(self.weights);
        let weighted =
            entries.map(|((&atom, position), weight)| (atom, position, weight * factor(atom)));
        let Self { renamed_residue_count, is_named, ref unpaired_ligands, .. } = self;
        Ok(Self {
            renamed_residue_count,
            is_named,
            unpaired_ligands: unpaired_ligands.clone(),
            ..Self::new(weighted)?
        })
    }

    /// Rising indices into the protein's atoms.
    pub fn atoms(&self) -> &[usize] {
        &self.atoms
    }

    /// Where each of those should be, in ångströms.
    pub fn positions(&self) -> &[[f64; 3]] {
        &self.positions
    }

    /// Their weights.
    pub fn weights(&self) -> &[f64] {
        &self.weights
    }

    /// How many residues were matched to one of another name. A few are mutations; many mean that
    /// the two structures are numbered differently.
    pub fn renamed_residue_count(&self) -> usize {
        self.renamed_residue_count
    }

    /// A warning, if some of `protein`'s ligands got no target though the goal has ligands to spare.
    #[doc(hidden)]
    pub fn describe_unpaired_ligands(&self, protein: &Protein) -> Option<String> {
        let (structure, count) = (protein.structure(), self.unpaired_ligands.len());
        let first = structure.residues().get(*self.unpaired_ligands.first()?)?.atoms().start;
        let others =
            if count > 1 { format!(", nor for {} more", count - 1) } else { String::new() };
        Some(format!(
            "the target has no single ligand with the same bonds as that of {}{others}",
            structure.describe_atom(first)
        ))
    }

    /// The metal bonds and other declared links that a fit to this target has strained, in moving the
    /// protein from `before` to `after`. A fit does not hold these. It leaves out those that the target
    /// itself has so.
    ///
    /// # Errors
    /// If the two proteins differ in their number of atoms.
    pub fn strained_links(&self, before: &Protein, after: &Protein) -> Result<Vec<Strain>> {
        /// How near to the target's length, in ångströms, a link comes in a good fit.
        const NEAR: f64 = 0.5;
        let goal = |atom| Some(DVec3::from(self.positions[self.atoms.binary_search(&atom).ok()?]));
        let mut strains = before.strains(after.positions())?;
        strains.retain(|&Strain { closure, after, .. }| {
            let wanted =
                goal(closure.atoms[0]).zip(goal(closure.atoms[1])).map(|(a, b)| a.distance(b));
            matches!(closure.kind, ClosureKind::Metal | ClosureKind::Contact)
                && wanted.is_none_or(|wanted| (after - wanted).abs() > NEAR)
        });
        Ok(strains)
    }

    /// The goal, if it has one, of each of a protein's `count` atoms.
    pub(super) fn by_atom(&self, count: usize) -> Result<Vec<Option<DVec3>>> {
        let mut goal = vec![None; count];
        for (&atom, &position) in self.atoms.iter().zip(&self.positions) {
            *goal.get_mut(atom).ok_or_else(|| {
                Error::InvalidInput(format!(
                    "the target has atom {atom}, but there are {count} atoms"
                ))
            })? = Some(position.into());
        }
        Ok(goal)
    }

    /// The same atoms and weights with other goals, given for each of a protein's atoms.
    pub(super) fn set_goals(&mut self, goal: &[Option<DVec3>]) {
        for (&atom, position) in self.atoms.iter().zip(&mut self.positions) {
            *position = goal[atom].map_or(*position, Into::into);
        }
    }

    /// Each atom, its weight relative to the mean, and the vector to it from its goal.
    pub(super) fn misses(
        &self,
        positions: &[[f64; 3]],
    ) -> impl Iterator<Item = (usize, f64, DVec3)> {
        let largest = self.weights.iter().copied().fold(0.0, f64::max);
        let mean =
            self.weights.iter().map(|it| it / largest).sum::<f64>() / self.atoms.len() as f64;
        self.atoms.iter().zip(&self.positions).zip(&self.weights).map(
            move |((&atom, &goal), weight)| {
                (atom, weight / largest / mean, DVec3::from(positions[atom]) - DVec3::from(goal))
            },
        )
    }

    pub(super) fn rmsd(&self, positions: &[[f64; 3]]) -> f64 {
        let squares =
            self.misses(positions).map(|(_, weight, miss)| weight * miss.length_squared());
        (squares.sum::<f64>() / self.atoms.len() as f64).sqrt()
    }
}
