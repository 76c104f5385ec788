//! The sines and cosines of a span's angles, worked out a vector at a time.

use std::ops::Range;

use fearless_simd::prelude::*;

use super::Job;
use crate::kinematics::Real;
use crate::kinematics::angles::wrap;
use crate::kinematics::cpu::lanes::{Lanes, MOST_LANES, load, splat, store};
use crate::kinematics::cpu::trigonometry::{atan2, sin_cos};
use crate::residues::Angles;
use crate::residues::batch::TORSIONS;
use crate::residues::kinds::{BONDS, Turn};

/// A thread's room, which it keeps from span to span.
#[derive(Default)]
pub(super) struct Turns {
    pub torsions: TurnList,
    bond_angles: TurnList,
    /// The residue whose angles come first.
    first: usize,
}

impl Turns {
    #[inline(always)]
    pub fn load<S: Simd, T: Real>(&mut self, simd: S, job: &Job<'_, T>, residues: Range<usize>) {
        self.first = residues.start;
        let rows = |length: usize| residues.start * length..residues.end * length;
        let torsions = job.inputs.torsions.unwrap_or_default();
        match job.angles {
            Angles::Radians => self.torsions.load_radians(simd, &torsions[rows(TORSIONS)]),
            Angles::Pairs => self.torsions.load_pairs(simd, &torsions[rows(2 * TORSIONS)]),
        }
        if let Some(angles) = job.inputs.bond_angles {
            self.bond_angles.load_radians(simd, &angles[rows(BONDS)]);
        }
    }

    #[inline(always)]
    pub fn torsion(&self, residue: usize, column: usize) -> Turn {
        self.torsions.get((residue - self.first) * TORSIONS + column)
    }

    /// The gradient with respect to the pair that a torsion was given as, from that for its angle.
    #[inline(always)]
    pub fn pair_gradient(&self, residue: usize, column: usize, derivative: f64) -> [f64; 2] {
        let at = (residue - self.first) * TORSIONS + column;
        let (turn, rate) = (self.torsions.get(at), derivative * self.torsions.inverse_lengths[at]);
        // A pair that was not used may be NaN.
        if derivative == 0.0 { [0.0; 2] } else { [rate * turn.cosine, -rate * turn.sine] }
    }

    #[inline(always)]
    pub fn bond_angle(&self, residue: usize, bond: usize) -> Turn {
        self.bond_angles.get((residue - self.first) * BONDS + bond)
    }
}

/// Each list is padded to whole vectors.
#[derive(Default)]
pub(super) struct TurnList {
    pub sines: Vec<f64>,
    pub cosines: Vec<f64>,
    /// After `normalise`, one over the length that each pair had, or 0 if it had none.
    inverse_lengths: Vec<f64>,
}

impl TurnList {
    #[inline(always)]
    fn get(&self, at: usize) -> Turn {
        Turn { sine: self.sines[at], cosine: self.cosines[at] }
    }

    /// Makes room for `count` turns, and gives the start of each vector of them.
    #[inline(always)]
    pub fn resize<S: Simd>(&mut self, count: usize) -> impl Iterator<Item = usize> + use<S> {
        for list in [&mut self.sines, &mut self.cosines, &mut self.inverse_lengths] {
            list.resize(list.len().max(count.next_multiple_of(MOST_LANES)), 0.0);
        }
        (0..count).step_by(Lanes::<S, f64>::LEN)
    }

    #[inline(always)]
    fn load_radians<S: Simd, T: Real>(&mut self, simd: S, angles: &[T]) {
        let vectors = self.resize::<S>(angles.len());
        for (own, angle) in self.sines.iter_mut().zip(angles) {
            *own = wrap(angle.to_f64());
        }
        for at in vectors {
            let [sine, cosine] = sin_cos::<S, f64>(load(simd, &self.sines[at..]));
            store::<S, f64>(sine, &mut self.sines[at..]);
            store::<S, f64>(cosine, &mut self.cosines[at..]);
        }
    }

    #[inline(always)]
    fn load_pairs<S: Simd, T: Real>(&mut self, simd: S, numbers: &[T]) {
        let pairs = numbers.as_chunks::<2>().0;
        let vectors = self.resize::<S>(pairs.len());
        for ((sine, cosine), pair) in self.sines.iter_mut().zip(&mut self.cosines).zip(pairs) {
            (*sine, *cosine) = (pair[0].to_f64(), pair[1].to_f64());
        }
        for at in vectors {
            self.normalise(simd, at);
        }
    }

    /// Scales the vector of pairs at `at` to length 1. A pair of zeros becomes the angle 0.
    #[inline(always)]
    pub fn normalise<S: Simd>(&mut self, simd: S, at: usize) {
        let (zero, one) = (splat::<S, f64>(simd, 0.0), splat::<S, f64>(simd, 1.0));
        let (sine, cosine) = (load(simd, &self.sines[at..]), load(simd, &self.cosines[at..]));
        // Scaling first keeps the squares from overflowing or vanishing.
        let (size, large, small) = (sine.abs() + cosine.abs(), one * 1e150, one * 1e-150);
        let scale = size
            .simd_gt(large)
            .select(small * 1e-50, size.simd_lt(small).select(large * 1e50, one));
        let (scaled_sine, scaled_cosine) = (sine * scale, cosine * scale);
        let inverse = one / scaled_sine.mul_add(scaled_sine, scaled_cosine * scaled_cosine).sqrt();
        let empty = size.simd_eq(zero);
        store::<S, f64>(empty.select(zero, scaled_sine * inverse), &mut self.sines[at..]);
        store::<S, f64>(empty.select(one, scaled_cosine * inverse), &mut self.cosines[at..]);
        store::<S, f64>(empty.select(zero, scale * inverse), &mut self.inverse_lengths[at..]);
    }

    /// Replaces the vector of sines at `at` with the pairs' angles.
    #[inline(always)]
    pub fn find_angles<S: Simd>(&mut self, simd: S, at: usize) {
        let angles =
            atan2::<S, f64>(load(simd, &self.sines[at..]), load(simd, &self.cosines[at..]));
        store::<S, f64>(angles, &mut self.sines[at..]);
    }
}
