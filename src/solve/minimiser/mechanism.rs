//! A protein as rigid bodies, with a hinge or a slide for each free internal coordinate.

use glam::{DMat4, DQuat, DVec3};

use super::Restraint;
use crate::kinematics::{Dof, Forest, Frame, Joint, Real};
use crate::protein::Protein;
use crate::protein::geometry::{rotation_vector, wrap};

/// The body of all that nothing moves.
pub(super) const GROUND: usize = 0;

/// The order in which a bonded node's numbers act.
const BOND_ORDER: [Dof; 4] = [Dof::Offset, Dof::Angle, Dof::Length, Dof::Torsion];

/// A restraint stretched by less than this, in ångströms, is no reason to move.
const SLACK: f64 = 1e-6;

/// What one free number moves, less what later numbers move too.
#[derive(Clone, Copy)]
pub(super) struct Body {
    pub parent: usize,
    node: usize,
    dof: Dof,
    /// The number's flat index.
    index: usize,
    pub axis: DVec3,
    /// A point on the axis. The body's velocity and inertia are taken about it.
    pub origin: DVec3,
    /// Whether it keeps the value that it starts with, which need not be the protein's.
    pub is_held: bool,
}

impl Body {
    pub fn slides(&self) -> bool {
        self.dof == Dof::Length || Dof::JUMP[..3].contains(&self.dof)
    }
}

pub(in crate::solve) struct Mechanism {
    /// The ground, then the others depth first.
    pub(super) bodies: Vec<Body>,
    pub(super) body_of: Vec<usize>,
    /// Those that join different bodies.
    pub restraints: Vec<Restraint>,
    /// For each restraint, the body that brings its last end to its parent, and its index. Sorted.
    pub(super) meetings: Vec<(usize, usize)>,
}

impl Mechanism {
    /// Takes those of the rising indices `free` that move an atom that `matters`, or that a
    /// restraint needs in order to give way to them.
    pub fn new(
        protein: &Protein,
        free: &[usize],
        mut matters: Vec<bool>,
        restraints: Vec<Restraint>,
    ) -> Self {
        let (forest, order) = (protein.forest(), protein.forest().depth_first());
        let first = Self::moving(forest, &order, free, &matters);
        for restraint in &restraints {
            if first.separates(restraint) || restraint.stretch(protein.positions()).0.abs() > SLACK
            {
                restraint.atoms.iter().for_each(|&atom| matters[atom] = true);
            }
        }
        let mut mechanism = Self::moving(forest, &order, free, &matters);
        mechanism.restraints =
            restraints.into_iter().filter(|it| mechanism.separates(it)).collect();
        mechanism.meetings = mechanism.find_meetings();
        mechanism
    }

    /// Keeps the numbers whose flat indices are chosen at the values that the descent starts with.
    pub fn hold(&mut self, is_held: impl Fn(usize) -> bool) {
        self.bodies[1..].iter_mut().for_each(|body| body.is_held = is_held(body.index));
    }

    /// Bodies are taken from the last, so two ends meet when the branch with the earlier one joins the
    /// body that both hang from; or, if that body has the earlier end itself, when the other's branch does.
    fn find_meetings(&self) -> Vec<(usize, usize)> {
        let ends = Vec::from_iter(self.restraints.iter().map(|own| {
            let [one, other] = own.atoms.map(|atom| self.body_of[atom]);
            [one.min(other), one.max(other)]
        }));
        let (mut forks, mut meetings) = (vec![GROUND; ends.len()], Vec::new());
        for side in [1, 0] {
            let mut order = Vec::from_iter(0..ends.len());
            order.sort_by_key(|&spring| ends[spring][side]);
            // The bodies from the ground to the one in hand, whose indices rise.
            let (mut path, mut reached) = (vec![GROUND], GROUND);
            for spring in order {
                while reached < ends[spring][side] {
                    reached += 1;
                    path.truncate(path.partition_point(|&it| it <= self.bodies[reached].parent));
                    path.push(reached);
                }
                let bound = if side == 1 { ends[spring][0] } else { forks[spring] };
                let branch = path.partition_point(|&body| body <= bound);
                forks[spring] = path[branch - 1];
                if (forks[spring] == ends[spring][0]) == (side == 1) {
                    meetings.push((path[branch], spring));
                }
            }
        }
        meetings.sort_unstable();
        meetings
    }

    fn moving(forest: &Forest, order: &[usize], free: &[usize], matters: &[bool]) -> Self {
        let mut matters_beyond = vec![false; order.len()];
        for &node in order.iter().rev() {
            if let Some(parent) = forest.joint(node).parent() {
                matters_beyond[parent] |= matters[node] || matters_beyond[node];
            }
        }
        let (axis, origin) = (DVec3::X, DVec3::ZERO);
        let mut bodies = vec![Body {
            parent: GROUND,
            node: 0,
            dof: Dof::Length,
            index: 0,
            axis,
            origin,
            is_held: false,
        }];
        // A torsion leaves its own atom be, so an atom's children may be on a later body than it is.
        let (mut body_of, mut body_beyond) = (vec![GROUND; order.len()], vec![GROUND; order.len()]);
        for &node in order {
            let joint = forest.joint(node);
            let mut body = joint.parent().map_or(GROUND, |parent| body_beyond[parent]);
            let dofs = if matches!(joint, Joint::Bond(_)) { &BOND_ORDER[..] } else { &Dof::JUMP };
            for &dof in dofs {
                let useful = matters_beyond[node] || (matters[node] && dof != Dof::Torsion);
                let index = forest.index(node, dof).filter(|_| useful);
                if let Some(index) = index.filter(|index| free.binary_search(index).is_ok()) {
                    bodies.push(Body {
                        parent: body,
                        node,
                        dof,
                        index,
                        axis,
                        origin,
                        is_held: false,
                    });
                    body = bodies.len() - 1;
                }
                if dof != Dof::Torsion {
                    body_of[node] = body;
                }
            }
            body_beyond[node] = body;
        }
        Self { bodies, body_of, restraints: Vec::new(), meetings: Vec::new() }
    }

    fn separates(&self, restraint: &Restraint) -> bool {
        self.body_of[restraint.atoms[0]] != self.body_of[restraint.atoms[1]]
    }

    pub fn moves(&self, atom: usize) -> bool {
        self.body_of[atom] != GROUND
    }

    /// The sum of the squares of the restraints' stretches.
    pub fn strain(&self, positions: &[[f64; 3]]) -> f64 {
        self.restraints.iter().map(|restraint| restraint.stretch(positions).0.powi(2)).sum()
    }

    /// How far the worst closure bond is from its length.
    pub fn closure_stretch(&self, positions: &[[f64; 3]]) -> f64 {
        let bonds = self.restraints.iter().filter(|restraint| restraint.is_bond);
        bonds.map(|bond| bond.stretch(positions).0.abs()).fold(0.0, f64::max)
    }

    /// Puts every axis where the `frames` of `internal` have it.
    pub(super) fn locate<T: Real>(
        &mut self,
        forest: &Forest,
        internal: &[[f64; 4]],
        frames: &[Frame<T>],
    ) {
        let frame = |node: usize| {
            DMat4::from_cols_array_2d(&frames[node].columns.map(|column| column.map(T::to_f64)))
        };
        for body in &mut self.bodies[1..] {
            let own = frame(body.node);
            let parent = || forest.joint(body.node).parent().map_or(DMat4::IDENTITY, frame);
            let (axis, origin) = match body.dof {
                Dof::Length | Dof::Torsion => (own.x_axis, own.w_axis),
                Dof::Offset => (parent().x_axis, parent().w_axis),
                Dof::Angle => {
                    let (parent, (sine, cosine)) = (parent(), internal[body.node][3].sin_cos());
                    (parent.y_axis * sine - parent.z_axis * cosine, parent.w_axis)
                }
                _ => (parent().col(body.index % 4), own.w_axis),
            };
            (body.axis, body.origin) = (axis.truncate().normalize(), origin.truncate());
        }
    }

    /// Moves each body by its entry of `steps`.
    pub(super) fn advance(&self, steps: &[f64], internal: &mut [[f64; 4]]) {
        // A jump's three hinges are about its parent's axes, so the last one acts first.
        for (body, &step) in self.bodies.iter().zip(steps).skip(1).rev() {
            let (row, column) = (&mut internal[body.index / 4], body.index % 4);
            match body.dof {
                _ if body.slides() || body.dof == Dof::Angle => row[column] += step,
                Dof::Torsion | Dof::Offset => row[column] = wrap(row[column] + step),
                _ => {
                    let turn = DQuat::from_axis_angle(DVec3::AXES[column], step);
                    let rotation = turn * DQuat::from_scaled_axis(DVec3::from_slice(row));
                    rotation_vector(rotation).write_to_slice(row);
                }
            }
        }
    }
}
