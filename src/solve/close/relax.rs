//! Closing a backbone, and moving it downhill while it stays closed. The twin of `relax.cuh`.
//!
//! Closure is six equations, so the shortest step that meets them is W Jᵀ(J W Jᵀ + damping)⁻¹ error, where W
//! holds the mobilities: a 6×6 system whatever the loop's length. The same system takes out of a downhill
//! step the part that would open the loop. No step takes a residue out of its allowed region.

use std::ops::Range;

use glam::{Mat3A, Vec3A};
use nalgebra::{Matrix6, Vector6};

use super::attempt::{Attempt, Outcome};
use super::body::{PHI, PSI};

/// The arms are first drawn to within this many ångströms, in at most so many steps.
const ROUGHLY: f32 = 0.6;
const ROUGH_STEPS: usize = 40;
/// The downhill steps, and the steps after which a poor attempt is given up, each with how far above its
/// cutoff it may then be.
const STEPS: usize = 20;
const CHECKS: [(usize, f32); 2] = [(4, 20.0), (10, 5.0)];
/// The last steps close the loop, and each disulfide, to within these many ångströms.
const LAST_STEPS: usize = 30;
pub(super) const CLOSED: f32 = 0.002;
const BRIDGED: f32 = 0.03;
/// The first downhill step is the slope times this. The rate grows while steps gain, and falls when one loses.
const FIRST_RATE: f32 = 0.006;
const MOMENTUM: f32 = 0.7;
/// The longest downhill step, in radians.
const LONGEST: f32 = 0.3;
/// The length, in ångströms, at which a turn of one radian weighs as much as a shift.
const LEVER: f32 = 2.0;
/// The damping for each ångström of error, and at closure.
const DAMPING: f32 = 0.7;
const LEAST_DAMPING: f32 = 1e-4;
/// The share of its mobility that a hinge has after it has met a limit. It doubles with each step.
const BLOCKED: f32 = 0.03;

/// What a step does besides closing the loop.
#[derive(Clone, Copy, PartialEq)]
enum Descent {
    None,
    AtRate(f32),
    /// As far as would take this score to 0, were it a square.
    ToZero(f32),
}

impl Attempt<'_> {
    /// `window` are the values that draw the arms together at first.
    pub fn relax(&mut self, window: Range<usize>, cutoff: f32) -> Outcome {
        let all = 0..self.values.len();
        let given_up = |error| Outcome { score: f32::INFINITY, error };
        self.walk();
        let mut earlier = f32::INFINITY;
        for step in 0..ROUGH_STEPS {
            let error = self.miss().1;
            if error < ROUGHLY
                || (step % 4 == 0 && error > 0.8 * std::mem::replace(&mut earlier, error))
            {
                break;
            }
            self.step(if step < 4 { window.clone() } else { all.clone() }, Descent::None);
        }
        if self.miss().1 > 2.0 * ROUGHLY {
            return given_up(self.miss().1);
        }

        self.velocities.fill(0.0);
        let (mut rate, mut last) = (FIRST_RATE, f32::INFINITY);
        for step in 0..STEPS {
            let [score, riding] = self.score();
            if CHECKS.iter().any(|&(at, slack)| step == at && score > cutoff + slack) {
                return given_up(self.miss().1.max(self.score_restraints().1));
            }
            if score + riding > std::mem::replace(&mut last, score + riding) {
                rate *= 0.6;
                self.velocities.fill(0.0);
            } else {
                rate *= 1.1;
            }
            self.step(all.clone(), Descent::AtRate(rate));
        }

        let mut error = f32::INFINITY;
        for _ in 0..LAST_STEPS {
            let (score, stretch) =
                if self.chain.restraints.is_empty() { (0.0, 0.0) } else { self.score_restraints() };
            let is_bridged = stretch < BRIDGED;
            error = self.miss().1.max(if is_bridged { 0.0 } else { stretch });
            if error < CLOSED {
                return Outcome { score: self.score()[0], error };
            }
            self.step(all.clone(), if is_bridged { Descent::None } else { Descent::ToZero(score) });
        }
        given_up(error)
    }

    /// The turn and the shift that would take the first arm's tip onto the second's, and their size.
    fn miss(&self) -> ([Vec3A; 2], f32) {
        if self.joint == 0 {
            return ([Vec3A::ZERO; 2], 0.0);
        }
        let (own, tip) = (&self.frames[self.joint], &self.tip);
        let trace = own.x.dot(tip.x) + own.y.dot(tip.y) + own.z.dot(tip.z);
        let axis = own.x.cross(tip.x) + own.y.cross(tip.y) + own.z.cross(tip.z);
        let (turn, shift) = (axis / (1.0 + trace).max(1e-4).sqrt(), tip.origin - own.origin);
        // Near half a turn the axis vanishes, and only the trace shows the error.
        let squared = turn.length_squared().max(-trace);
        ([turn, shift], (shift.length_squared() + LEVER * LEVER * squared).sqrt())
    }

    /// Changes the values in `free`, and walks again.
    fn step(&mut self, free: Range<usize>, descent: Descent) {
        let (chain, backbone) = (self.chain, 2 * self.frames.len());
        let closes = chain.ends.iter().all(Option::is_some);
        let (twist, error) = self.miss();
        let (rate, momentum) = match descent {
            Descent::None => (0.0, 0.0),
            Descent::AtRate(rate) => (rate, MOMENTUM),
            Descent::ToZero(_) => (1.0, 0.0),
        };
        // The blocks of J W Jᵀ, and how the downhill step would open the loop.
        let ([mut turns, mut mixed, mut shifts], mut opening) =
            ([Mat3A::ZERO; 3], [Vec3A::ZERO; 2]);
        let outer = |a: Vec3A, b: Vec3A| Mat3A::from_cols(a * b.x, a * b.y, a * b.z);
        self.screws.clear();
        for value in free.filter(|&value| chain.hinges[value].mobility > 0.0) {
            let mobility = chain.hinges[value].mobility * self.eases[value];
            let mut screw = [Vec3A::ZERO; 2];
            if value < backbone && closes {
                let frame =
                    if value == 2 * self.joint + 1 { &self.tip } else { &self.frames[value / 2] };
                let axis = if value % 2 == 0 { frame.z } else { frame.x };
                screw = [axis, axis.cross(self.frames[self.joint].origin - frame.origin)];
            }
            turns += outer(screw[0] * mobility, screw[0]);
            mixed += outer(screw[1] * mobility, screw[0]);
            shifts += outer(screw[1] * mobility, screw[1]);
            let velocity = &mut self.velocities[value];
            *velocity = momentum * *velocity - rate * mobility * self.slopes[value];
            opening = [opening[0] + screw[0] * *velocity, opening[1] + screw[1] * *velocity];
            self.screws.push((value, mobility, screw));
        }
        let damping = DAMPING * error + LEAST_DAMPING;
        turns += Mat3A::IDENTITY * (damping / (LEVER * LEVER));
        shifts += Mat3A::IDENTITY * damping;
        let blocks = [[turns, mixed], [mixed.transpose(), shifts]];
        let matrix =
            Matrix6::from_fn(|row, column| blocks[column / 3][row / 3].col(column % 3)[row % 3]);
        let Some(factors) = matrix.cholesky() else { return };
        let [undo, pull] = [opening, twist].map(|[a, b]| {
            let solved = factors.solve(&Vector6::new(a.x, a.y, a.z, b.x, b.y, b.z));
            [0, 3].map(|start| Vec3A::from_slice(&solved.as_slice()[start..]))
        });
        let along = |screw: &[Vec3A; 2], wrench: [Vec3A; 2]| {
            (screw[0] * wrench[0] + screw[1] * wrench[1]).element_sum()
        };

        let mut squared = 1e-12;
        for (value, mobility, screw) in &self.screws {
            self.velocities[*value] -= mobility * along(screw, undo);
            squared += self.velocities[*value].powi(2) / mobility;
        }
        let wanted = if let Descent::ToZero(score) = descent { 2.0 * score / squared } else { 1.0 };
        let scale = wanted.min(LONGEST / squared.sqrt());
        // The slopes have served, and now hold the values that the step leads to.
        self.slopes.copy_from_slice(&self.values);
        for &(value, mobility, ref screw) in &self.screws {
            self.velocities[value] *= scale;
            self.slopes[value] += self.velocities[value] + mobility * along(screw, pull);
            self.eases[value] = (2.0 * self.eases[value]).min(1.0);
            let hinge = &chain.hinges[value];
            if hinge.limit.is_finite() {
                let deviation =
                    hinge.deviation(self.values[value]) + self.slopes[value] - self.values[value];
                if deviation.abs() > hinge.limit {
                    self.slopes[value] -= deviation - hinge.limit.copysign(deviation);
                    self.eases[value] = BLOCKED;
                }
            }
            if value >= backbone || ![PHI, PSI].contains(&(value % 6)) {
                self.values[value] = self.slopes[value];
            }
        }
        for residue in 0..self.points.len() {
            let values = [6 * residue + PHI, 6 * residue + PSI];
            if !self.try_phi_psi(residue, values.map(|value| self.slopes[value])) {
                values.into_iter().for_each(|value| self.eases[value] = BLOCKED);
            }
        }
        self.walk();
    }
}
