//! What one residue is built from, given or ideal, and the way along its backbone. The twin of
//! `residue.cuh`.
//!
//! Between two residues the walk carries the *entry* frame. Its origin is the later one's N, its x axis
//! points to CA, and the earlier one's C lies in the xy plane.

use fearless_simd::prelude::*;
use glam::DMat4;

use super::Job;
use super::frame::Frame;
use super::spans::Span;
use super::turns::Turns;
use crate::kinematics::Real;
use crate::residues::batch::CHI1;
use crate::residues::kinds::{BONDS, C_N, CA_C, Kind, N_CA, Turn};
use crate::residues::{Convention, Width};

pub(super) struct Residue<'a> {
    pub index: usize,
    pub kind: &'static Kind,
    /// Whether it is bonded to the residue before, and to the next.
    pub follows: bool,
    pub precedes: bool,
    pub has_oxt: bool,
    pub phi: Turn,
    pub psi: Turn,
    /// This, the last length and the last two bends are those of the peptide bond after it.
    pub omega: Turn,
    pub lengths: [f64; BONDS],
    pub bends: [Turn; BONDS],
    turns: &'a Turns,
}

impl<'a> Residue<'a> {
    /// `turns` holds the angles of `span` and of its neighbours.
    #[inline(always)]
    pub fn new<T: Real>(job: &Job<'_, T>, turns: &'a Turns, span: &Span, index: usize) -> Self {
        let chained = job.inputs.frames.is_none();
        let follows = chained && (span.follows || index > span.residues.start);
        let precedes = chained && (span.precedes || index + 1 < span.residues.end);
        let after = index + usize::from(precedes);
        let (kind, next) = (job.kind(index), job.kind(after));
        let [phi, psi, omega] = job.convention.columns();
        let omega_row = if job.convention == Convention::AlphaFold { after } else { index };
        let mut lengths = [kind.lengths[N_CA], kind.lengths[CA_C], next.lengths[C_N]];
        if let Some(given) = job.inputs.bond_lengths {
            lengths = given.as_chunks::<BONDS>().0[index].map(T::to_f64);
        }
        let mut bends = [kind.bends[N_CA], next.bends[CA_C], next.bends[C_N]];
        if job.inputs.bond_angles.is_some() {
            bends = [N_CA, CA_C, C_N].map(|bond| turns.bond_angle(index, bond).supplement());
        }
        Self {
            index,
            kind,
            follows,
            precedes,
            has_oxt: chained && !precedes && job.width == Width::Atom37,
            phi: turns.torsion(index, phi),
            psi: turns.torsion(index, psi),
            omega: turns.torsion(omega_row, omega),
            lengths,
            bends,
            turns,
        }
    }

    /// No turn, whatever was given, for a chi that the kind lacks.
    #[inline(always)]
    pub fn chi(&self, k: usize) -> Turn {
        if k < self.kind.chi_count { self.turns.torsion(self.index, CHI1 + k) } else { Turn::NONE }
    }

    /// Its frame: the given one, the identity at a chain's start, or the one that `entry` leads to.
    #[inline(always)]
    pub fn frame<S: Simd, T: Real>(&self, job: &Job<'_, T>, entry: Frame<S>) -> Frame<S> {
        match job.inputs.frames {
            Some(frames) => Frame::load(entry.x.token(), frames, self.index),
            None if !self.follows => Frame::new(entry.x.token(), DMat4::IDENTITY),
            None => entry.advanced(self.lengths[N_CA]).twisted(self.phi).bent(self.bends[N_CA]),
        }
    }

    /// The next residue's entry frame, from this one's frame.
    #[inline(always)]
    pub fn exit<S: Simd>(&self, frame: Frame<S>) -> Frame<S> {
        let at_c = frame.advanced(self.lengths[CA_C]).twisted(self.psi);
        let at_n = at_c.bent(self.bends[CA_C]).advanced(self.lengths[C_N]).twisted(self.omega);
        at_n.bent(self.bends[C_N])
    }

    /// The frame at CA whose x axis comes from N. The side chain is rigid in it, whatever the angle at CA.
    #[inline(always)]
    pub fn amide<S: Simd>(&self, frame: Frame<S>) -> Frame<S> {
        frame.bent(-self.bends[N_CA])
    }

    /// Psi's group, whose y axis is toward O, opposite the next N.
    #[inline(always)]
    pub fn carbonyl<S: Simd>(&self, frame: Frame<S>) -> Frame<S> {
        frame.advanced(self.lengths[CA_C]).twisted(self.psi.opposite())
    }

    #[inline(always)]
    pub fn side_step<S: Simd>(&self, frame: Frame<S>, k: usize) -> Frame<S> {
        let step = &self.kind.steps[k];
        frame.bent(step.bend).advanced(step.length).twisted(self.chi(k))
    }

    /// The side chain's steps that hold atoms, or all of them if their frames are wanted.
    #[inline(always)]
    pub fn step_count(&self, groups: bool) -> usize {
        if groups { self.kind.steps.len() } else { self.kind.chi_count.max(1) }
    }
}

/// Walks a span's backbone from its entry frame. It gives the next span's entry frame or, at a chain's
/// end, the last residue's frame.
#[inline(always)]
pub(super) fn walk_backbone<S: Simd, T: Real>(
    job: &Job<'_, T>,
    turns: &Turns,
    span: &Span,
    mut carried: Frame<S>,
) -> Frame<S> {
    for index in span.residues.clone() {
        let residue = Residue::new(job, turns, span, index);
        carried = residue.frame(job, carried);
        if residue.precedes {
            carried = residue.exit(carried);
        }
    }
    carried
}
