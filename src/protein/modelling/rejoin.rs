//! Keeping an alternate conformer attached after an edit.
//!
//! A further altloc is a branch that leaves the chain and rejoins it by a closure bond. It turns about
//! its own bond, which is not quite the first altloc's, so that its far end can miss the chain. Its
//! later torsions then take up the difference.

use glam::{DQuat, DVec3};
use nalgebra::{DMatrix, DVector};

use crate::protein::chemistry::templates::{Family, amino};
use crate::protein::geometry::Space;
use crate::protein::{ClosureKind, Protein};

/// The weight of a distance across a bond angle, beside 1 for the bond itself.
const ANGLE_WEIGHT: f64 = 0.15;
/// Keeps steps short where the torsions have little hold on a distance, in square ångströms.
const DAMPING: f64 = 0.1;
const STEPS: usize = 60;
/// The most atoms of a branch that are adjusted, counted from its far end.
const MAX_PATH: usize = 64;
/// The far end's place in a path.
const END: usize = 1;

/// A distance to restore, from an atom of the path to a fixed point.
struct Restraint {
    place: usize,
    fixed: DVec3,
    length: f64,
    weight: f64,
}

impl Protein {
    /// The turns, by atom, that bring each altloc bond off by over `tolerance` back toward its length
    /// in `before`. Only torsions that `is_free` allows are used.
    pub(in crate::protein) fn rejoin_altlocs(
        &self,
        [before, after]: [Space<'_>; 2],
        tolerance: f64,
        is_free: impl Fn(u32) -> bool,
    ) -> Vec<(u32, f64)> {
        let altloc = |atom: u32| self.structure.atoms()[atom as usize].altloc;
        let mut torn_ends: Vec<u32> = (self.closures.iter())
            .filter(|closure| closure.kind == ClosureKind::Altloc)
            .map(|closure| closure.ends())
            .filter(|&[a, b]| (after.distance(a, b) - before.distance(a, b)).abs() > tolerance)
            .filter_map(|ends| ends.into_iter().find(|&end| altloc(end).is_some()))
            .collect();
        if torn_ends.is_empty() {
            return Vec::new();
        }
        torn_ends.sort_unstable();
        torn_ends.dedup();
        // Turning an atom that shared atoms hang from would move the rest of the chain.
        let mut taken = vec![false; self.tree.parents.len()];
        for shared in (0..taken.len() as u32).filter(|&atom| altloc(atom).is_none()) {
            let mut atom = self.tree.parents[shared as usize];
            while taken.get(atom as usize) == Some(&false) && altloc(atom).is_some() {
                taken[atom as usize] = true;
                atom = self.tree.parents[atom as usize];
            }
        }
        let mut turns = Vec::new();
        for end in torn_ends {
            // From the far end up the branch, and one atom more for the last axis. A child of the end,
            // such as a carbonyl oxygen, comes first; failing that the end stands in for it.
            let child = self.forest.reference_child(end as usize).map_or(end, |child| child as u32);
            let up = |&atom: &u32| self.tree.bonded_parent(atom).filter(|_| altloc(atom).is_some());
            let branch = std::iter::successors(Some(end), up).take(MAX_PATH);
            let path: Vec<u32> = std::iter::once(child).chain(branch).collect();
            let hinges: Vec<usize> = (END..path.len() - 1)
                .filter(|&place| {
                    let bond = [path[place + 1], path[place]];
                    is_free(bond[1]) && !taken[bond[1] as usize] && self.can_twist(bond)
                })
                .collect();
            if hinges.iter().all(|&place| place == END) {
                continue;
            }
            let restraints = self.restraints(&path, [before, after]);
            let points = path.iter().map(|&atom| after.at(atom)).collect();
            for (&place, turn) in hinges.iter().zip(settle(points, &hinges, &restraints)) {
                taken[path[place] as usize] = true;
                turns.push((path[place], turn));
            }
        }
        turns
    }

    /// Whether the bond to an atom from its parent is neither a peptide nor in a ring.
    fn can_twist(&self, bond @ [_, atom]: [u32; 2]) -> bool {
        let family = self.chemistry.role_of(atom).template.map(|template| template.family);
        (family, self.chemistry.slots[atom as usize]) != (Some(Family::Amino), amino::N)
            && !self.is_ring_bond(bond, self.structure.atoms()[atom as usize].altloc)
    }

    /// The bonds from the path's far end to shared atoms, and the angles at both of their ends.
    fn restraints(&self, path: &[u32], [before, after]: [Space<'_>; 2]) -> Vec<Restraint> {
        let is_shared = |atom: &u32| self.structure.atoms()[*atom as usize].altloc.is_none();
        let mut restraints = Vec::new();
        let mut add = |place: usize, other: u32, weight| {
            let length = before.distance(path[place], other);
            restraints.push(Restraint { place, fixed: after.at(other), length, weight });
        };
        let rejoins = |&other: &u32| self.tree.child_of_bond(path[END], other).is_none();
        for shared in self.graph().neighbours(path[END]).filter(is_shared).filter(rejoins) {
            add(END, shared, 1.0);
            add(END - 1, shared, ANGLE_WEIGHT);
            add(END + 1, shared, ANGLE_WEIGHT);
            let beyond = self.graph().neighbours(shared).filter(is_shared);
            beyond.for_each(|other| add(END, other, ANGLE_WEIGHT));
        }
        restraints
    }
}

/// The turn of each hinge that best meets the restraints, by damped least squares. The hinge at a place
/// turns the points before it about the bond from the next point.
fn settle(mut points: Vec<DVec3>, hinges: &[usize], restraints: &[Restraint]) -> Vec<f64> {
    let axis =
        |points: &[DVec3], hinge: usize| (points[hinge] - points[hinge + 1]).normalize_or_zero();
    let mut turns = vec![0.0; hinges.len()];
    let mut best = (f64::INFINITY, turns.clone());
    for _ in 0..STEPS {
        let errors = DVector::from_fn(restraints.len(), |row, _| {
            let own = &restraints[row];
            own.weight * (own.length - points[own.place].distance(own.fixed))
        });
        if errors.norm_squared() < best.0 {
            best = (errors.norm_squared(), turns.clone());
        }
        let slopes = DMatrix::from_fn(restraints.len(), hinges.len(), |row, column| {
            let (own, hinge) = (&restraints[row], hinges[column]);
            let velocity = axis(&points, hinge).cross(points[own.place] - points[hinge]);
            own.weight * velocity.dot((points[own.place] - own.fixed).normalize_or_zero())
        });
        let damping = DMatrix::identity(errors.len(), errors.len()) * (DAMPING + errors.norm());
        let Some(normal) = (&slopes * slopes.transpose() + damping).cholesky() else { break };
        let steps = slopes.transpose() * normal.solve(&errors);
        for ((&hinge, turn), &step) in hinges.iter().zip(&mut turns).zip(&steps) {
            let (rotation, pivot) =
                (DQuat::from_scaled_axis(step * axis(&points, hinge)), points[hinge]);
            points[..hinge]
                .iter_mut()
                .for_each(|point| *point = pivot + rotation * (*point - pivot));
            *turn += step;
        }
    }
    best.1
}
