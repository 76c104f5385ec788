//! Where some of a protein's atoms should go, and matching atoms between two structures.

use std::collections::HashMap;
use std::hash::Hash;
use std::ops::Range;

use glam::DVec3;

use crate::protein::{ClosureKind, Protein, Strain};
use crate::solve::{FARTHEST, is_in_range, require_amount};
use crate::structure::{Model, Name, Structure};
use crate::{Error, Result};

/// Weighted positions for some of a protein's atoms, at least one.
#[derive(Clone, Debug, PartialEq)]
pub struct Target {
    atoms: Vec<usize>,
    positions: Vec<[f64; 3]>,
    weights: Vec<f64>,
    renamed_residue_count: usize,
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
        Ok(Self { atoms, positions, weights, renamed_residue_count: 0, is_named: false })
    }

    /// The positions in `goal` of the atoms that have the same chain, residue number, insertion code
    /// and name there, with equal weights. An altloc takes the same altloc, and failing that the
    /// first takes the first. A goal with one model serves every model; otherwise they pair in order.
    ///
    /// # Errors
    /// If no atom matches, or `goal` has several models but fewer than the protein.
    pub fn by_label(protein: &Protein, goal: &Structure) -> Result<Self> {
        let own = protein.structure();
        let label = |structure: &Structure, run: usize| {
            let residue = &structure.residues()[run];
            let chain = structure.chains()[structure.chain_of(residue.atoms().start)].id;
            Some((chain, residue.number, residue.insertion_code, residue.is_water()))
        };
        let pairs = pair_atoms([own, goal], |side, _, run| label([own, goal][side], run))?;
        if pairs.is_empty() {
            let [own, goal] = [own, goal].map(|it| it.describe_atom(0));
            return Err(Error::InvalidInput(format!(
                "no atom has the same chain, residue number and name in the target: the first atom \
                 is {own}, and the target's is {goal}"
            )));
        }
        // Only the goal's own bonds can tell where its box has split it.
        let in_box = goal.cell().map(|_| Protein::new(goal.clone()));
        Self::paired(
            [own, goal],
            in_box.as_ref().map_or(goal.positions(), Protein::positions),
            &pairs,
        )
    }

    /// As [`by_label`](Self::by_label), but the amino acids and nucleotides pair in their order,
    /// whatever their chains and numbers. This suits a protein built from the goal's sequence.
    ///
    /// # Errors
    /// As `by_label`, or if two models differ in their number of such residues.
    pub fn in_order(protein: &Protein, goal: &Protein) -> Result<Self> {
        let structures = [protein, goal].map(Protein::structure);
        let monomers = [protein, goal].map(|it| it.monomers().collect::<Vec<_>>());
        let among = |side: usize, runs: Range<usize>| {
            let before = |end| monomers[side].partition_point(|&run| run < end);
            &monomers[side][before(runs.start)..before(runs.end)]
        };
        for models in pair_models(structures)? {
            let [own, other] = [0, 1].map(|side| among(side, models[side].residues()).len());
            if own != other {
                return Err(Error::InvalidInput(format!(
                    "{own} residues cannot be paired in order with the target's {other}"
                )));
            }
        }
        let first_runs = structures.map(Structure::first_runs);
        let pairs = pair_atoms(structures, |side, model, run| {
            among(side, model.residues()).binary_search(&first_runs[side][run]).ok()
        })?;
        Self::paired(structures, goal.positions(), &pairs)
    }

    /// Multiplies each weight by `factor` of the atom's index. An atom given 0 is left out.
    ///
    /// # Errors
    /// As [`new`](Self::new).
    pub fn weighted(self, mut factor: impl FnMut(usize) -> f64) -> Result<Self> {
        let entries = self.atoms.iter().zip(self.positions).zip(self.weights);
        let weighted =
            entries.map(|((&atom, position), weight)| (atom, position, weight * factor(atom)));
        let Self { renamed_residue_count, is_named, .. } = self;
        Ok(Self { renamed_residue_count, is_named, ..Self::new(weighted)? })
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

    fn paired(
        [own, goal]: [&Structure; 2],
        positions: &[[f64; 3]],
        pairs: &[[usize; 2]],
    ) -> Result<Self> {
        let name =
            |structure: &Structure, atom| structure.residues()[structure.residue_of(atom)].name;
        let renamed = pairs.iter().filter(|&&[atom, other]| name(own, atom) != name(goal, other));
        let mut renamed: Vec<_> = renamed.map(|pair| own.residue_of(pair[0])).collect();
        renamed.dedup();
        let entries = pairs.iter().map(|&[atom, other]| (atom, positions[other], 1.0));
        Ok(Self { renamed_residue_count: renamed.len(), is_named: true, ..Self::new(entries)? })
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

fn pair_models([own, goal]: [&Structure; 2]) -> Result<Vec<[Model; 2]>> {
    let (needed, given) = (own.models().len(), goal.models().len());
    if given > 1 && given < needed {
        return Err(Error::InvalidInput(format!(
            "the target has {given} models, but must have one, or one for each of {needed}"
        )));
    }
    Ok(own.models().iter().zip(goal.models().iter().cycle()).map(|(&a, &b)| [a, b]).collect())
}

/// Atoms of the two structures that have one name, in residues with the same `key` of the side,
/// the model and the run. Namesakes, as where residue numbers wrap, pair in their order.
fn pair_atoms<K: Copy + Eq + Hash>(
    structures: [&Structure; 2],
    key: impl Fn(usize, &Model, usize) -> Option<K>,
) -> Result<Vec<[usize; 2]>> {
    let mut pairs = Vec::new();
    for models in pair_models(structures)? {
        let mut namesakes: HashMap<(K, Name), [Vec<usize>; 2]> = HashMap::new();
        for (side, (structure, model)) in structures.into_iter().zip(models).enumerate() {
            for run in model.residues() {
                let Some(key) = key(side, &model, run) else { continue };
                for atom in structure.residues()[run].atoms() {
                    namesakes.entry((key, structure.atoms()[atom].name)).or_default()[side]
                        .push(atom);
                }
            }
        }
        for [own, mut others] in namesakes.into_values() {
            let altloc = |side: usize, atom: usize| structures[side].atoms()[atom].altloc;
            let first_other = others.first().copied();
            for (rank, atom) in own.into_iter().enumerate() {
                let same = others.iter().position(|&other| altloc(1, other) == altloc(0, atom));
                let other =
                    same.map(|place| others.remove(place)).or(first_other.filter(|_| rank == 0));
                pairs.extend(other.map(|other| [atom, other]));
            }
        }
    }
    pairs.sort_unstable();
    Ok(pairs)
}
