//! The passes on CPU threads.
//!
//! A thread takes a few spans of residues and walks each from one end to the other. It computes in
//! `f64` whatever the arrays hold: a frame's axis fills a vector either way, so that costs little.

mod build;
mod build_gradient;
mod frame;
mod measure;
mod residue;
mod spans;
mod turns;

use fearless_simd::Level;

use super::call::{Arrays, Call, Pass, row_lengths};
use super::kinds::{KINDS, Kind};
use super::{Angles, Convention, Width};
use crate::cuda::Output;
use crate::cuda::arrays::{slice, slice_mut};
use crate::kinematics::Real;
use crate::kinematics::real::precompiled;
use spans::{Rows, Span};

/// A checked call, with its inputs as slices.
struct Job<'a, T> {
    level: Level,
    table: &'static [Kind; 21],
    kinds: &'a [i64],
    inputs: Arrays<&'a [T]>,
    mask: Option<&'a [u8]>,
    width: Width,
    convention: Convention,
    angles: Angles,
    longest_peptide_bond: f64,
}

impl<T> Job<'_, T> {
    #[inline(always)]
    fn kind(&self, residue: usize) -> &'static Kind {
        Kind::among(self.table, self.kinds[residue])
    }
}

type Runner<T> = fn(Pass, &Job<'_, T>, &[Span], Rows<'_, T>);

pub(super) fn run<T: Real>(
    call: &Call<'_, T>,
    outputs: Arrays<Output<'_, T>>,
    defined: Option<Output<'_, u8>>,
) {
    let job = Job {
        level: Level::new(),
        table: &KINDS,
        kinds: slice(call.residues.kinds),
        inputs: Arrays::from_list(call.inputs.into_list().map(|array| array.map(slice))),
        mask: call.mask.map(slice),
        width: call.residues.width,
        convention: call.residues.convention,
        angles: call.residues.angles,
        longest_peptide_bond: call.longest_peptide_bond,
    };
    let rows = Rows {
        arrays: Arrays::from_list(outputs.into_list().map(|array| array.map(slice_mut))),
        defined: defined.map(slice_mut),
        lengths: row_lengths(&call.residues),
    };
    precompiled!(run_pass as Runner<T>)(call.pass, &job, &spans::cut(call), rows);
}

fn run_pass<T: Real>(pass: Pass, job: &Job<'_, T>, spans: &[Span], rows: Rows<'_, T>) {
    match pass {
        Pass::Build => build::run(job, spans, rows),
        Pass::BuildGradient => build_gradient::run(job, spans, rows),
        Pass::Measure => measure::run(job, spans, rows),
        Pass::MeasureGradient => measure::gradient(job, spans, rows),
    }
}
