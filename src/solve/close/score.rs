//! The score of a backbone, and its derivative by each value. The twin of `score.cuh`.

use glam::{Mat4, Vec3A, Vec4};

use super::attempt::Attempt;
use super::body::{PHI, PSI};
use super::chain::{CA, CARRIERS, CB, NONE, O, Point, SG, SLOTS, SOCKET};
use super::frame::turn;
use crate::protein::modelling::contacts::{overlap, socket};

/// Residues whose CAs are further apart than this, in ångströms, neither touch nor make a hydrogen bond.
const APART: f32 = 7.5;
/// No two slots touch from further away.
const TOUCH: f32 = 3.7;
/// The score of a restraint for each square ångström that it misses by.
const SPRING: f32 = 8.0;
/// Half the score of an eclipsed chi1 in a disulfide.
const ECLIPSE: f32 = 1.5;
/// How much a parent's side chains count while its backbone moves. Less than fully, since they are packed
/// again afterwards.
const RIDING: f32 = 0.6;

impl Attempt<'_> {
    /// Sets the slopes. Returns the backbone's score, and that of the side chains that ride on it.
    pub fn score(&mut self) -> [f32; 2] {
        let (chain, count) = (self.chain, self.points.len());
        self.clear();
        let (mut score, mut riding) = (0.0, 0.0);
        for (value, hinge) in chain.hinges.iter().enumerate() {
            let deviation = hinge.deviation(self.values[value]);
            self.slopes[value] = hinge.stiffness * deviation;
            score += 0.5 * hinge.stiffness * deviation * deviation;
        }
        for (index, residue) in chain.residues.iter().enumerate() {
            let (surprise, slopes) = chain.maps.surprise(self.map(index), self.phi_psi(index));
            score += surprise;
            self.slopes[6 * index + PHI] += slopes[0];
            self.slopes[6 * index + PSI] += slopes[1];
            if residue.placed >> SG & 1 != 0 {
                let [cosine, sine] = turn(3.0 * self.values[6 * count + index]);
                score += ECLIPSE * (1.0 + cosine);
                self.slopes[6 * count + index] -= 3.0 * ECLIPSE * sine;
            }
            for slot in (0..SLOTS).filter(|slot| residue.placed >> slot & 1 != 0) {
                let (own, slope) =
                    self.field.score_and_slope(self.points[index][slot], residue.kinds[slot]);
                score += own;
                self.push(index, slot, slope);
            }
            let [start, len] = residue.probes.map(|it| it as usize);
            if self.poses[index] != NONE {
                for probe in &chain.probes[start + self.poses[index] as usize * len..][..len] {
                    let point = self.frames[3 * index + 1].point(probe.position);
                    let (own, slope) = self.field.score_and_slope(point, probe.label);
                    riding += RIDING * own;
                    self.push_at(3 * index + 1, point, slope * RIDING);
                }
            }
        }
        score += self.pairs() + self.sentinels() + self.restrain().0;
        self.reduce();
        [score, riding]
    }

    /// Sets the slopes from the restraints alone. Returns their score, and the most that one misses by.
    pub fn score_restraints(&mut self) -> (f32, f32) {
        self.clear();
        self.slopes.fill(0.0);
        let found = self.restrain();
        self.reduce();
        found
    }

    fn clear(&mut self) {
        self.place();
        self.wrenches.fill([Vec3A::ZERO; 2]);
    }

    #[inline(always)]
    fn push_at(&mut self, frame: usize, point: Vec3A, slope: Vec3A) {
        let [force, moment] = &mut self.wrenches[frame];
        *force += slope;
        *moment += point.cross(slope);
    }

    /// Adds to the gradient of a slot, if it moves.
    #[inline(always)]
    fn push(&mut self, index: usize, slot: usize, slope: Vec3A) {
        let residue = &self.chain.residues[index];
        if residue.placed >> slot & 1 != 0 {
            self.push_at(3 * index + CARRIERS[slot], self.points[index][slot], slope);
        }
        if slot == SG {
            let (value, frame) = (6 * self.points.len() + index, &self.frames[3 * index + 1]);
            let [cosine, sine] = self.turns[value];
            let along =
                frame.vector(residue.swing[1]) * cosine - frame.vector(residue.swing[0]) * sine;
            self.slopes[value] += along.dot(slope);
        }
    }

    /// Scores two slots by a function of their squared distance.
    #[inline(always)]
    fn meet(&mut self, [one, other]: [(usize, usize); 2], term: impl Fn(f32) -> (f32, f32)) -> f32 {
        let present =
            |(index, slot): (usize, usize)| self.chain.residues[index].present >> slot & 1;
        let between = self.points[one.0][one.1] - self.points[other.0][other.1];
        let (score, slope) = term(between.length_squared());
        if slope == 0.0 || present(one) & present(other) == 0 {
            return 0.0;
        }
        self.push(one.0, one.1, between * (2.0 * slope));
        self.push(other.0, other.1, between * (-2.0 * slope));
        score
    }

    /// The overlaps and hydrogen bonds among the chain's residues.
    fn pairs(&mut self) -> f32 {
        let (chain, count, mut score) = (self.chain, self.points.len(), 0.0);
        let centre = |attempt: &Self, index: usize| attempt.frames[3 * index + CA].origin;
        for one in 2..count {
            let [n, ca, c, o, ..] = self.points[one].map(|point| point.extend(0.0));
            let Mat4 { x_axis: xs, y_axis: ys, z_axis: zs, .. } =
                Mat4::from_cols(n, ca, c, o).transpose();
            // The two anchors do not move.
            for other in usize::from(one + 1 == count)..one - 1 {
                if centre(self, one).distance_squared(centre(self, other)) > APART * APART
                    || !chain.keeps_apart(one, other)
                {
                    continue;
                }
                for slot in 0..=CB {
                    let point = self.points[other][slot];
                    let [x, y, z] = [xs - point.x, ys - point.y, zs - point.z];
                    let mut near =
                        (x * x + y * y + z * z).cmplt(Vec4::splat(TOUCH * TOUCH)).bitmask();
                    near |= u32::from(point.distance_squared(self.points[one][CB]) < TOUCH * TOUCH)
                        << CB;
                    while near != 0 {
                        let own = near.trailing_zeros() as usize;
                        near &= near - 1;
                        let kinds =
                            [chain.residues[one].kinds[own], chain.residues[other].kinds[slot]];
                        let contact = chain.contacts[kinds[0] as usize][kinds[1] as usize];
                        score += self
                            .meet([(one, own), (other, slot)], |squared| overlap(contact, squared));
                    }
                }
                score += self.meet([(one, SOCKET), (other, O)], socket);
                score += self.meet([(other, SOCKET), (one, O)], socket);
            }
        }
        score
    }

    fn sentinels(&mut self) -> f32 {
        let (chain, mut score) = (self.chain, 0.0);
        for sentinel in &chain.sentinels {
            for (index, residue) in chain.residues.iter().enumerate() {
                let placed = if index == sentinel.residue as usize { 0 } else { residue.placed };
                for slot in (0..=CB).filter(|slot| placed >> slot & 1 != 0) {
                    let between = self.points[index][slot] - Vec3A::from(sentinel.position);
                    if between.length_squared() < TOUCH * TOUCH {
                        let contact =
                            chain.contacts[residue.kinds[slot] as usize][sentinel.label as usize];
                        let (own, slope) = overlap(contact, between.length_squared());
                        score += own;
                        self.push(index, slot, between * (2.0 * slope));
                    }
                }
            }
        }
        score
    }

    fn restrain(&mut self) -> (f32, f32) {
        let (mut score, mut worst) = (0.0, 0.0_f32);
        for restraint in &self.chain.restraints {
            let at = |end: &Point| match end.residue {
                NONE => Vec3A::from(end.position),
                index => self.points[index as usize][end.label as usize],
            };
            let between = at(&restraint.ends[0]) - at(&restraint.ends[1]);
            let distance = between.length().max(0.01);
            let miss = distance - distance.clamp(restraint.range[0], restraint.range[1]);
            (score, worst) = (score + SPRING * miss * miss, worst.max(miss.abs()));
            for (end, sign) in
                restraint.ends.iter().zip([2.0, -2.0]).filter(|it| it.0.residue != NONE)
            {
                self.push(
                    end.residue as usize,
                    end.label as usize,
                    between * (sign * SPRING * miss / distance),
                );
            }
        }
        (score, worst)
    }

    /// Adds to each hinge's slope the torque of all that it carries, which is what lies towards the joint.
    fn reduce(&mut self) {
        let torque = |origin: Vec3A, [force, moment]: [Vec3A; 2]| moment - origin.cross(force);
        let add = |sum: [Vec3A; 2], own: [Vec3A; 2]| [sum[0] + own[0], sum[1] + own[1]];
        let mut sum = [Vec3A::ZERO; 2];
        for atom in (1..=self.joint).rev() {
            let frame = &self.frames[atom];
            self.slopes[2 * atom + 1] += frame.x.dot(torque(frame.origin, sum));
            sum = add(sum, self.wrenches[atom]);
            self.slopes[2 * atom] += frame.z.dot(torque(frame.origin, sum));
        }
        sum = [Vec3A::ZERO; 2];
        for atom in self.joint + 1..self.frames.len() - 1 {
            let frame = &self.frames[atom];
            self.slopes[2 * atom] -= frame.z.dot(torque(frame.origin, sum));
            sum = add(sum, self.wrenches[atom]);
            self.slopes[2 * atom + 1] -= frame.x.dot(torque(frame.origin, sum));
        }
    }
}
