//! Atoms from torsions. The twin of `build.cuh`.
//!
//! A chain of several spans is scanned: each span is reduced to one transform, those are multiplied in
//! order, and each span is then walked from its own entry frame.

use fearless_simd::prelude::*;
use fearless_simd::{dispatch, f64x4};
use glam::DMat4;

use super::Job;
use super::frame::Frame;
use super::residue::{Residue, walk_backbone};
use super::spans::{self, Rows, Span};
use super::turns::Turns;
use crate::kinematics::Real;
use crate::kinematics::cpu::lanes::narrow_vector;
use crate::residues::call::Arrays;
use crate::residues::kinds::{C, CA, CHI1_GROUP, GROUPS, N, N_CA, O, OXT_PLACE, PSI_GROUP};

/// What the spans of long chains hand to one another. Both lists are empty if no chain is long.
pub(super) struct Carries {
    /// For a span whose chain goes on, the next entry frame in its own.
    pub transforms: Vec<Option<DMat4>>,
    entries: Vec<DMat4>,
}

impl Carries {
    pub fn new<T: Real>(job: &Job<'_, T>, spans: &[Span]) -> Self {
        let reduce = |number: usize, turns: &mut Turns| {
            let span = &spans[number];
            dispatch!(job.level, simd => {
                turns.load(simd, job, span.with_neighbours());
                walk_backbone(job, turns, span, Frame::new(simd, DMat4::IDENTITY)).matrix()
            })
        };
        let transforms = spans::map_some(spans, |span| span.precedes, reduce);
        let entries = transforms.iter().scan(DMat4::IDENTITY, |entry, transform| {
            let next = transform.map_or(DMat4::IDENTITY, |transform| *entry * transform);
            Some(std::mem::replace(entry, next))
        });
        Self { entries: entries.collect(), transforms }
    }

    pub fn entry(&self, span: usize) -> DMat4 {
        self.entries.get(span).copied().unwrap_or(DMat4::IDENTITY)
    }
}

pub(super) fn run<T: Real>(job: &Job<'_, T>, spans: &[Span], rows: Rows<'_, T>) {
    let carries = Carries::new(job, spans);
    spans::for_each(spans, rows, |number, rows, turns| {
        let (span, entry) = (&spans[number], carries.entry(number));
        dispatch!(job.level, simd => build_span(simd, job, span, entry, turns, rows.arrays));
    });
}

#[inline(always)]
fn build_span<S: Simd, T: Real>(
    simd: S,
    job: &Job<'_, T>,
    span: &Span,
    entry: DMat4,
    turns: &mut Turns,
    outputs: Arrays<&mut [T]>,
) {
    let (positions, mut groups) = (outputs.positions.unwrap_or_default(), outputs.groups);
    let mut entry = Frame::new(simd, entry);
    if span.masked {
        positions.fill(T::default());
        for matrix in groups.unwrap_or_default().chunks_mut(16) {
            Frame::new(simd, DMat4::IDENTITY).store(matrix, 0, 1.0);
        }
        return;
    }
    turns.load(simd, job, span.with_neighbours());
    // Rows are cleared a few at a time: one call each is slow, and all at once would overflow L1.
    const CLEARED: usize = 16;
    let places = job.width.places();
    let blocks = positions.as_chunks_mut().0.chunks_mut(CLEARED * places);
    for (first, block) in span.residues.clone().step_by(CLEARED).zip(blocks) {
        block.fill([T::default(); 3]);
        for (index, atoms) in (first..).zip(block.chunks_exact_mut(places)) {
            let residue = Residue::new(job, turns, span, index);
            let frame = residue.frame(job, entry);
            if residue.precedes {
                entry = residue.exit(frame);
            }
            let own_groups = groups.as_mut().and_then(|all| all.split_off_mut(..16 * GROUPS));
            place_atoms(job, &residue, frame, atoms, own_groups);
        }
    }
}

#[inline(always)]
fn put<S: Simd, T: Real>(atom: &mut [T; 3], position: f64x4<S>) {
    atom.copy_from_slice(&narrow_vector::<S, T>(position)[..3]);
}

#[inline(always)]
fn place_atoms<S: Simd, T: Real>(
    job: &Job<'_, T>,
    residue: &Residue<'_>,
    frame: Frame<S>,
    atoms: &mut [[T; 3]],
    mut groups: Option<&mut [T]>,
) {
    let kind = residue.kind;
    let (amide, carbonyl) = (residue.amide(frame), residue.carbonyl(frame));
    put(&mut atoms[N], amide.advanced(-residue.lengths[N_CA]).origin);
    put(&mut atoms[CA], frame.origin);
    put(&mut atoms[C], carbonyl.origin);
    put(&mut atoms[kind.place(O, job.width)], carbonyl.point(kind.oxygens[0]));
    if residue.has_oxt {
        put(&mut atoms[OXT_PLACE], carbonyl.point(kind.oxygens[1]));
    }
    if let Some(groups) = &mut groups {
        for group in 0..=PSI_GROUP {
            if group == PSI_GROUP { carbonyl } else { frame }.store(groups, group, 1.0);
        }
    }
    let mut side = amide.twisted(kind.lean);
    for k in 0..residue.step_count(groups.is_some()) {
        side = residue.side_step(side, k);
        for slot in kind.steps[k].slots.clone() {
            put(&mut atoms[kind.place(slot, job.width)], side.point(kind.side_atoms[slot]));
        }
        if let Some(groups) = &mut groups {
            side.store(groups, CHI1_GROUP + k, 1.0);
        }
    }
}
