//! Matching symmetric atoms with the target's the better way round.
//!
//! Which oxygen of a carboxylate is OD1, or which side of a phenyl ring has CD1, is a convention that
//! programs do not share. Such atoms are found from the bond graph, and so in ligands too.

use std::hash::BuildHasher;

use foldhash::HashMap;
use foldhash::fast::FixedState;
use glam::DVec3;

use super::start::is_free;
use crate::kinematics::{Dof, Joint};
use crate::protein::Protein;
use crate::protein::geometry::dihedral;
use crate::structure::Atom;

/// How many bonds away a difference between two branches is seen, before they are compared in full.
const DEPTH: usize = 8;
/// The most atoms in a branch that is swapped.
const LARGEST_BRANCH: usize = 64;
/// Three unit bond vectors that span less than this volume count as flat. A tetrahedron's span 0.77.
const FLAT: f64 = 0.35;

/// Two like branches of one atom. Exchanging them leaves the bond graph as it is.
struct Swap {
    centre: usize,
    /// The atoms that change places. The first two are bonded to the centre.
    pairs: Vec<[usize; 2]>,
}

/// The swaps among atoms that have goals, the larger first, since they hold the smaller.
#[derive(Default)]
pub(super) struct Symmetries(Vec<Swap>);

fn neighbours(protein: &Protein, atom: usize) -> impl Iterator<Item = usize> + Clone {
    protein.graph().neighbours(atom as u32).map(|other| other as usize)
}

/// For each atom, a hash of its surroundings in its residue. Symmetric atoms have the same.
fn colours(protein: &Protein) -> Vec<u64> {
    let (structure, hasher) = (protein.structure(), FixedState::default());
    let residues: Vec<usize> =
        (0..structure.atoms().len()).map(|it| protein.residue_of(it)).collect();
    let own = |(index, atom): (usize, &Atom)| {
        // An atom that is bonded to another residue is like no other.
        let is_linked = neighbours(protein, index).any(|other| residues[other] != residues[index]);
        hasher.hash_one((atom.element, atom.altloc, is_linked.then_some(index)))
    };
    let mut colours: Vec<u64> = structure.atoms().iter().enumerate().map(own).collect();
    for _ in 0..DEPTH {
        let around =
            |atom| neighbours(protein, atom).map(|it| colours[it]).fold(0, u64::wrapping_add);
        colours =
            (0..colours.len()).map(|atom| hasher.hash_one((colours[atom], around(atom)))).collect();
    }
    colours
}

impl Swap {
    /// The swap that takes one neighbour of `centre` to another, if there is one.
    fn grow(
        protein: &Protein,
        colours: &[u64],
        centre: usize,
        first @ [one, other]: [usize; 2],
    ) -> Option<Self> {
        let bonded = |a: usize, b: usize| protein.graph().has([a as u32, b as u32]);
        let mut images = HashMap::from_iter([(centre, centre), (one, other), (other, one)]);
        let (mut pairs, mut done) = (vec![first], 0);
        while let Some(&[one, other]) = pairs.get(done).filter(|_| done < LARGEST_BRANCH) {
            done += 1;
            for next in neighbours(protein, one) {
                // An atom that both branches are bonded to, where a ring closes, stays.
                if !images.contains_key(&next) && !bonded(next, other) {
                    let is_twin = |&it: &usize| {
                        colours[it] == colours[next]
                            && !images.contains_key(&it)
                            && !bonded(it, one)
                    };
                    let twin = neighbours(protein, other).find(is_twin)?;
                    images.extend([(next, twin), (twin, next)]);
                    pairs.push([next, twin]);
                }
            }
        }
        let image = |atom: usize| images.get(&atom).copied().unwrap_or(atom);
        let keeps_bonds =
            |&atom: &usize| neighbours(protein, atom).all(|it| bonded(image(atom), image(it)));
        pairs.as_flattened().iter().all(keeps_bonds).then_some(Self { centre, pairs })
    }

    fn apply(&self, goal: &mut [Option<DVec3>]) {
        self.pairs.iter().for_each(|&[one, other]| goal.swap(one, other));
    }

    /// Whether the goal's shape about the centre is more like the protein's with the branches swapped.
    fn suits_shape(
        &self,
        protein: &Protein,
        free: &[usize],
        goal: &[Option<DVec3>],
    ) -> Option<bool> {
        let (centre, [one, other]) = (self.centre, self.pairs[0]);
        let own = |atom: usize| Some(DVec3::from(protein.positions()[atom]));
        let wanted = |atom: usize| goal[atom];
        // The stem is the centre's neighbour that has the most bonds of its own.
        let stems = neighbours(protein, centre)
            .filter(|&it| it != one && it != other && goal[it].is_some());
        let stem = stems.min_by_key(|&it| std::cmp::Reverse(neighbours(protein, it).count()))?;
        let volume = |at: &dyn Fn(usize) -> Option<DVec3>| {
            let [a, b, c] =
                [one, other, stem].map(|it| Some((at(it)? - at(centre)?).normalize_or_zero()));
            Some(a?.dot(b?.cross(c?)))
        };
        let volumes = [volume(&own)?, volume(&wanted)?];
        if volumes.iter().all(|volume| volume.abs() > FLAT) {
            // No turn of a bond makes up for the other hand.
            return Some(volumes[0] * volumes[1] < 0.0);
        }
        let child = if protein.forest().joint(centre) == Joint::Bond(stem) { centre } else { stem };
        if is_free(protein, free, child, Dof::Torsion) {
            // A half turn reaches the names as they are, so they stand unless the lengths and angles
            // plainly belong the other way.
            let misfit = |swapped: usize| {
                let ends = self
                    .pairs
                    .iter()
                    .flat_map(|pair| [0, 1].map(|it| (pair[it], pair[it ^ swapped])));
                let spans = ends.flat_map(|(atom, image)| {
                    [centre, stem].map(|fixed| {
                        Some(
                            (own(atom)?.distance(own(fixed)?)
                                - wanted(image)?.distance(wanted(fixed)?))
                            .powi(2),
                        )
                    })
                });
                spans.flatten().sum::<f64>()
            };
            return Some(4.0 * misfit(1) + 1e-5 < misfit(0));
        }
        let base = neighbours(protein, stem).find(|&it| it != centre && goal[it].is_some())?;
        let twist = |at: &dyn Fn(usize) -> Option<DVec3>| {
            Some(dihedral([at(stem)? - at(base)?, at(centre)? - at(stem)?, at(one)? - at(centre)?]))
        };
        Some((twist(&own)? - twist(&wanted)?).cos() < 0.0)
    }
}

impl Symmetries {
    pub fn new(protein: &Protein, goal: &[Option<DVec3>]) -> Self {
        let (colours, mut swaps) = (colours(protein), Vec::new());
        for centre in 0..goal.len() {
            let branches = neighbours(protein, centre).filter(|&atom| goal[atom].is_some());
            for one in branches.clone() {
                let twins =
                    branches.clone().filter(|&other| other > one && colours[other] == colours[one]);
                swaps.extend(
                    twins.filter_map(|other| Swap::grow(protein, &colours, centre, [one, other])),
                );
            }
        }
        swaps
            .retain(|swap| swap.pairs.iter().all(|&[a, b]| goal[a].is_some() == goal[b].is_some()));
        swaps.sort_by_key(|swap| std::cmp::Reverse(swap.pairs.len()));
        Self(swaps)
    }

    /// Swaps goals by the shape of each group alone, which needs no superposition.
    pub fn match_by_shape(&self, protein: &Protein, free: &[usize], goal: &mut [Option<DVec3>]) {
        for swap in &self.0 {
            if swap.suits_shape(protein, free, goal) == Some(true) {
                swap.apply(goal);
            }
        }
    }

    /// Swaps goals wherever that brings them nearer to `positions`, and says whether it did.
    pub fn match_by_distance(&self, positions: &[[f64; 3]], goal: &mut [Option<DVec3>]) -> bool {
        let mut changed = false;
        // Turning a methyl group by a third takes two swaps.
        for swap in self.0.iter().chain(&self.0) {
            let miss = |atom: usize, image: usize| {
                goal[image].map_or(0.0, |it| it.distance_squared(positions[atom].into()))
            };
            let gain = |&[a, b]: &[usize; 2]| miss(a, a) + miss(b, b) - miss(a, b) - miss(b, a);
            if swap.pairs.iter().map(gain).sum::<f64>() > 1e-6 {
                swap.apply(goal);
                changed = true;
            }
        }
        changed
    }
}
