//! The gradient of building. The twin of `build_gradient.cuh`.
//!
//! A span is walked to its end, and then back. The way back undoes each move on the frame and on the
//! gradient with respect to it, so no frame is stored.

use fearless_simd::prelude::*;
use fearless_simd::{dispatch, f64x4};
use glam::DMat4;

use super::Job;
use super::build::Carries;
use super::frame::{Frame, Pullback};
use super::residue::{Residue, walk_backbone};
use super::spans::{self, Rows, Span};
use super::turns::Turns;
use crate::kinematics::Real;
use crate::kinematics::cpu::lanes::widen;
use crate::residues::batch::{CHI1, TORSIONS};
use crate::residues::call::Arrays;
use crate::residues::kinds::{
    BONDS, C, C_N, CA, CA_C, CHI1_GROUP, GROUPS, N, N_CA, O, OXT_PLACE, PSI_GROUP,
};
use crate::residues::{Angles, Convention};

pub(super) fn run<T: Real>(job: &Job<'_, T>, spans: &[Span], rows: Rows<'_, T>) {
    let carries = Carries::new(job, spans);
    let pull = |number: usize, beyond: DMat4, turns: &mut Turns, outputs: Arrays<&mut [T]>| {
        let (span, ends) = (&spans[number], [carries.entry(number), beyond]);
        dispatch!(job.level, simd => pull_span(simd, job, span, ends, turns, outputs))
    };
    // In a long chain, each span's own gradient at its entry is summed from the chain's end.
    let own = |number: usize, turns: &mut Turns| pull(number, DMat4::ZERO, turns, Arrays::NONE);
    let own = spans::map_some(spans, |span| span.follows, own);
    let mut beyond = vec![DMat4::ZERO; own.len()];
    for (number, own) in own.into_iter().enumerate().rev() {
        if let Some(own) = own {
            let transform = carries.transforms[number].unwrap_or(DMat4::ZERO);
            beyond[number - 1] = own + beyond[number] * transform.transpose();
        }
    }
    spans::for_each(spans, rows, |number, rows, turns| {
        pull(number, beyond.get(number).copied().unwrap_or(DMat4::ZERO), turns, rows.arrays);
    });
}

/// One residue's rows of the gradient.
#[derive(Default)]
struct Derivatives {
    torsions: [f64; TORSIONS],
    lengths: [f64; BONDS],
    angles: [f64; BONDS],
}

/// Takes the gradient with respect to the next span's entry frame back to this span's.
#[inline(always)]
fn pull_span<S: Simd, T: Real>(
    simd: S,
    job: &Job<'_, T>,
    span: &Span,
    [entry, beyond]: [DMat4; 2],
    turns: &mut Turns,
    mut outputs: Arrays<&mut [T]>,
) -> DMat4 {
    if span.masked {
        outputs.into_list().into_iter().flatten().for_each(|rows| rows.fill(T::default()));
        return DMat4::ZERO;
    }
    turns.load(simd, job, span.with_neighbours());
    let mut chain = Pullback { frame: Frame::new(simd, entry), gradient: Frame::new(simd, beyond) };
    if job.inputs.frames.is_none() {
        chain.frame = walk_backbone(job, turns, span, chain.frame);
    }
    let [phi, psi, omega] = job.convention.columns();
    let omega_is_before = job.convention == Convention::AlphaFold;
    for index in span.residues.clone().rev() {
        let (residue, row) = (Residue::new(job, turns, span, index), index - span.residues.start);
        let mut derivatives = Derivatives::default();
        let Derivatives { torsions, lengths, angles } = &mut derivatives;
        if let Some(frames) = job.inputs.frames {
            chain = Pullback::new(Frame::load(simd, frames, index));
        } else if residue.precedes {
            angles[C_N] = -chain.unbend(residue.bends[C_N]);
            let by_omega = chain.untwist(residue.omega);
            torsions[omega] = if omega_is_before { 0.0 } else { by_omega };
            lengths[C_N] = chain.retreat(residue.lengths[C_N]);
            angles[CA_C] = -chain.unbend(residue.bends[CA_C]);
            torsions[psi] = chain.untwist(residue.psi);
            lengths[CA_C] = chain.retreat(residue.lengths[CA_C]);
        }

        chain.gradient =
            chain.gradient.plus(pull_atoms(job, &residue, chain.frame, &mut derivatives));
        if let Some(frames) = &mut outputs.frames {
            chain.gradient.store(frames, row, 0.0);
        }

        if residue.follows {
            let Derivatives { torsions, lengths, angles } = &mut derivatives;
            angles[N_CA] -= chain.unbend(residue.bends[N_CA]);
            torsions[phi] = chain.untwist(residue.phi);
            lengths[N_CA] += chain.retreat(residue.lengths[N_CA]);
            if omega_is_before {
                // The residue before may be another thread's, so its first two moves are undone here too.
                let mut before = chain;
                before.unbend(match job.inputs.bond_angles {
                    Some(_) => turns.bond_angle(index - 1, C_N).supplement(),
                    None => residue.kind.bends[C_N],
                });
                torsions[omega] = before.untwist(turns.torsion(index, omega));
            }
        }
        write(job, turns, [index, row], &derivatives, &mut outputs);
    }
    chain.gradient.matrix()
}

#[inline(always)]
fn force<S: Simd, T: Real>(simd: S, [x, y, z]: [T; 3]) -> f64x4<S> {
    widen(simd, [x, y, z, T::default()])
}

/// The gradient with respect to a residue's frame, of its own atoms and groups. Adds their derivatives.
#[inline(always)]
fn pull_atoms<S: Simd, T: Real>(
    job: &Job<'_, T>,
    residue: &Residue<'_>,
    frame: Frame<S>,
    Derivatives { torsions, lengths, angles }: &mut Derivatives,
) -> Frame<S> {
    let (simd, kind, places) = (frame.x.token(), residue.kind, job.width.places());
    let forces = job.inputs.positions.unwrap_or_default().as_chunks().0;
    let forces = &forces[residue.index * places..][..places];
    let groups = job.inputs.groups.map(|all| &all[residue.index * 16 * GROUPS..]);

    let steps = residue.step_count(groups.is_some());
    let mut side = Pullback::new(residue.amide(frame).twisted(kind.lean));
    for k in 0..steps {
        side.frame = residue.side_step(side.frame, k);
    }
    for (k, step) in kind.steps[..steps].iter().enumerate().rev() {
        for slot in step.slots.clone() {
            side.add(kind.side_atoms[slot], force(simd, forces[kind.place(slot, job.width)]));
        }
        if let Some(groups) = groups {
            side.gradient = side.gradient.plus(Frame::load(simd, groups, CHI1_GROUP + k));
        }
        let by_chi = side.untwist(residue.chi(k));
        torsions[CHI1 + k] = if k < kind.chi_count { by_chi } else { 0.0 };
        side.retreat(step.length);
        side.unbend(step.bend);
    }
    side.untwist(kind.lean);
    side.gradient.origin += force(simd, forces[CA]);
    let mut at_n = Pullback::new(side.frame);
    at_n.gradient.origin = force(simd, forces[N]);
    lengths[N_CA] = -at_n.retreat(-residue.lengths[N_CA]);
    side.gradient = side.gradient.plus(at_n.gradient);
    angles[N_CA] = side.unbend(-residue.bends[N_CA]);

    let mut carbonyl = Pullback::new(residue.carbonyl(frame));
    carbonyl.gradient.origin = force(simd, forces[C]);
    carbonyl.add(kind.oxygens[0], force(simd, forces[kind.place(O, job.width)]));
    if residue.has_oxt {
        carbonyl.add(kind.oxygens[1], force(simd, forces[OXT_PLACE]));
    }
    if let Some(groups) = groups {
        carbonyl.gradient = carbonyl.gradient.plus(Frame::load(simd, groups, PSI_GROUP));
        for group in 0..PSI_GROUP {
            side.gradient = side.gradient.plus(Frame::load(simd, groups, group));
        }
    }
    torsions[job.convention.columns()[1]] += carbonyl.untwist(residue.psi.opposite());
    lengths[CA_C] += carbonyl.retreat(residue.lengths[CA_C]);
    side.gradient.plus(carbonyl.gradient)
}

/// Fills `row` of the outputs, for residue `index`.
#[inline(always)]
fn write<T: Real>(
    job: &Job<'_, T>,
    turns: &Turns,
    [index, row]: [usize; 2],
    derivatives: &Derivatives,
    outputs: &mut Arrays<&mut [T]>,
) {
    match (&mut outputs.torsions, job.angles) {
        (None, _) => {}
        (Some(all), Angles::Radians) => {
            all.as_chunks_mut().0[row] = derivatives.torsions.map(T::from_f64);
        }
        (Some(all), Angles::Pairs) => {
            let pairs = &mut all.as_chunks_mut().0[row * TORSIONS..][..TORSIONS];
            for (column, (pair, derivative)) in
                pairs.iter_mut().zip(derivatives.torsions).enumerate()
            {
                *pair = turns.pair_gradient(index, column, derivative).map(T::from_f64);
            }
        }
    }
    if let Some(all) = &mut outputs.bond_lengths {
        all.as_chunks_mut().0[row] = derivatives.lengths.map(T::from_f64);
    }
    if let Some(all) = &mut outputs.bond_angles {
        all.as_chunks_mut().0[row] = derivatives.angles.map(T::from_f64);
    }
}
