//! Drawing residues anew: growing arms from both sides, and keeping the pair that meets best. The twin of
//! `grow.cuh`.

use std::f32::consts::{PI, TAU};

use glam::Vec3A;

use super::attempt::Attempt;
use super::body::{OMEGA, PHI, PSI};
use super::chain::{CA, CB, O};
use super::frame::{Frame, Random, turn};
use crate::protein::modelling::contacts::Kind;

/// The most arms on each side.
pub(super) const MOST_ARMS: usize = 32;
/// How often a proline is drawn cis.
const CIS_SHARE: f32 = 0.12;
/// A residue is drawn this many times, until its penalties are under `FITS`.
const TRIES: usize = 4;
const FITS: f32 = 3.0;
/// In ångströms: what a residue can usually add to a chain's span, and how near two CAs come.
const STRIDE: f32 = 3.3;
const NEAREST: f32 = 4.2;
/// What counts in choosing a pair: a square ångström between the tips, a squared radian that the middle
/// residue is bent or turned out of its range, its surprise, and the arms' scores.
const GAP_COST: f32 = 1.0;
const BEND_COST: f32 = 8.0;
const SURPRISE_COST: f32 = 0.7;
const ARM_COST: f32 = 0.5;
/// The surprise of a middle residue that is not allowed, and so is drawn.
const OUTLIER: f32 = 16.0;

impl Attempt<'_> {
    /// Draws the residues from `first` to `last`.
    pub fn regrow(&mut self, [first, middle, last]: [usize; 3], arms: usize, random: &mut Random) {
        let (chain, count) = (self.chain, self.chain.residues.len());
        for residue in first..=last {
            let ([trans, cis], omega) =
                (chain.residues[residue].maps, (6 * residue + OMEGA).wrapping_sub(6));
            if trans != cis && chain.hinges[omega].mobility > 0.0 {
                self.values[omega] = if random.uniform() < CIS_SHARE { 0.0 } else { PI };
            }
            if chain.hinges[6 * count + residue].mobility > 0.0 {
                self.values[6 * count + residue] = [-1.1, -1.1, PI, 1.1][random.below(4)];
            }
        }
        self.walk();
        self.place();
        let bases =
            [self.frames[(3 * first).max(1)], self.frames[(3 * last + 2).min(3 * count - 2)]];
        let span = [first, middle, last];
        let seeds = [random.bits(), random.bits()];
        let arms =
            [first < middle, middle < last].map(|has| if has { arms.min(MOST_ARMS) } else { 1 });
        let mut tips = [(Frame::default(), 0.0); MOST_ARMS];
        for (arm, tip) in tips[..arms[0]].iter_mut().enumerate() {
            *tip = self.grow::<true>(span, &bases, seeds[0], arm);
        }
        let closes = chain.ends.iter().all(Option::is_some);
        let (mut least, mut best, mut pair) = (f32::INFINITY, [0, 0], None);
        for other in 0..arms[1] {
            let (back, cost) = self.grow::<false>(span, &bases, seeds[1], other);
            // The frame at CA that the second arm would give with a psi of 0.
            let back =
                back.previous([1.0, 0.0], self.length(3 * middle + 1), self.turns[6 * middle + 4]);
            for (one, (front, own)) in tips[..arms[0]].iter().enumerate() {
                let (mut cost, mut found) = (ARM_COST * (cost + own), None);
                if closes {
                    let alpha = front.origin + front.x * self.length(3 * middle);
                    let bend = front.x.dot(back.x) - self.turns[6 * middle + 2][0];
                    cost +=
                        GAP_COST * alpha.distance_squared(back.origin) + BEND_COST * bend * bend;
                    if cost >= least {
                        continue;
                    }
                    let phi = back.x.dot(front.z).atan2(back.x.dot(front.y));
                    let psi = front.x.dot(back.z).atan2(-front.x.dot(back.y));
                    let (near, map) = (self.nearest_phi_psi(middle, [phi, psi]), self.map(middle));
                    found = chain.maps.allows(map, near).then_some(near);
                    let surprise = found.map_or(OUTLIER, |near| chain.maps.surprise(map, near).0);
                    cost +=
                        SURPRISE_COST * surprise + 2.0 * BEND_COST * (1.0 - turn(near[0] - phi)[0]);
                }
                if cost < least {
                    (least, best, pair) = (cost, [one, other], found);
                }
            }
        }
        self.grow::<true>(span, &bases, seeds[0], best[0]);
        self.grow::<false>(span, &bases, seeds[1], best[1]);
        if !pair.is_some_and(|pair| self.try_phi_psi(middle, pair)) {
            self.draw(middle, random);
        }
    }

    /// Grows one arm up to the middle residue. Returns the frame at that one's N or C, and the arm's score,
    /// which is infinite if it got stuck. The first arm never does.
    fn grow<const FORWARD: bool>(
        &mut self,
        [first, middle, last]: [usize; 3],
        bases: &[Frame; 2],
        seed: u64,
        arm: usize,
    ) -> (Frame, f32) {
        let (chain, count) = (self.chain, self.chain.residues.len());
        let mut random = Random(seed.wrapping_add((arm as u64) << 32));
        let (mut frame, goal) = (bases[usize::from(!FORWARD)], bases[usize::from(FORWARD)].origin);
        let len = if FORWARD { middle.saturating_sub(first) } else { last.saturating_sub(middle) };
        let (mut total, mut misfits) = (0.0, 0);
        for step in 0..len {
            let index = if FORWARD { first + step } else { last - step };
            let next = if FORWARD { index + 1 } else { index - 1 };
            for tries in 1..=TRIES {
                self.draw(index, &mut random);
                let (alpha, carbonyl, end, tip);
                if FORWARD {
                    alpha = if index == 0 { frame } else { self.after(&frame, 3 * index) };
                    carbonyl = self.after(&alpha, 3 * index + 1);
                    end = self.after(&carbonyl, 3 * index + 2);
                    tip = end.origin + end.x * self.length(3 * next);
                } else {
                    alpha =
                        if index + 1 == count { frame } else { self.before(&frame, 3 * index + 2) };
                    carbonyl = self.before(&self.before(&alpha, 3 * index + 1), 3 * index);
                    end = carbonyl;
                    tip = self.before(&end, 3 * next + 2).origin;
                }
                let (own, oxygens) = (&chain.residues[index], &chain.residues[index.min(next)]);
                let (mut score, mut penalty) = (0.0, 0.0);
                let mut meet = |point: Vec3A, kind: u32| {
                    let own = self.field.score(point, kind);
                    (score, penalty) = (score + own, penalty + own.max(0.0));
                };
                meet(tip, Kind::Neutral as u32);
                if own.placed >> CB & 1 != 0 {
                    meet(alpha.point(own.points[CB]), own.kinds[CB]);
                }
                if oxygens.placed >> O & 1 != 0 {
                    meet(carbonyl.point(oxygens.points[O]), oxygens.kinds[O]);
                }
                let [x, y, z, slack] = chain.residues[next].tether;
                let mut strain = (tip.distance(Vec3A::new(x, y, z)) - slack).max(0.0).powi(2);
                if chain.ends.iter().all(Option::is_some) {
                    let left = if FORWARD {
                        last.saturating_sub(next)
                    } else {
                        next.saturating_sub(first)
                    };
                    strain += (tip.distance(goal) - STRIDE * left as f32 - 2.0).max(0.0).powi(2);
                }
                let [low, high] = if FORWARD { [index, last + 1] } else { [first, index + 1] };
                for other in (0..low).chain(high..count).filter(|&it| chain.keeps_apart(it, next)) {
                    let near = NEAREST * NEAREST - tip.distance_squared(self.points[other][CA]);
                    strain += near.max(0.0) * (chain.residues[other].present >> CA & 1) as f32;
                }
                let fits = penalty + strain < FITS;
                if fits || tries == TRIES {
                    misfits += usize::from(!fits);
                    (frame, total) = (end, total + score + strain);
                    if chain.residues[next].placed >> CA & 1 != 0 {
                        self.points[next][CA] = tip;
                    }
                    break;
                }
            }
            if arm > 0 && misfits > len / 8 {
                return (frame, f32::INFINITY);
            }
        }
        (frame, total)
    }

    /// Draws a residue's phi and psi from its map, as far as they are free.
    #[inline(always)]
    fn draw(&mut self, residue: usize, random: &mut Random) {
        let (map, old) = (self.map(residue), self.phi_psi(residue));
        let hinges = &self.chain.hinges[6 * residue..][..6];
        let is_drawn =
            [PHI, PSI].map(|it| hinges[it].mobility > 0.0 && hinges[it].stiffness == 0.0);
        let mut wish = old;
        // Where one of the two is held, few draws may suit it. The other then goes round the circle.
        for tries in 0..8 + 72 {
            let drawn = match tries {
                ..8 => self.chain.maps.draw(map, (random.bits() >> 32) as u32),
                _ => [PHI, PSI].map(|it| {
                    if hinges[it].limit.is_infinite() {
                        wish[it / 2] + TAU / 72.0
                    } else {
                        hinges[it].mean
                    }
                }),
            };
            wish = [0, 1].map(|it| if is_drawn[it] { drawn[it] } else { old[it] });
            if self.try_phi_psi(residue, wish) {
                break;
            }
        }
        for value in [6 * residue + PHI, 6 * residue + PSI] {
            self.turns[value] = turn(self.values[value]);
        }
    }
}
