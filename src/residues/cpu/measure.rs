//! Torsions from atoms, and their gradient. The twin of `measure.cuh`.

use std::ops::Range;

use fearless_simd::dispatch;
use fearless_simd::prelude::*;
use glam::DVec3;

use super::Job;
use super::spans::{self, Rows, Span};
use super::turns::TurnList;
use crate::kinematics::Real;
use crate::kinematics::angles::dihedral_direction;
use crate::residues::batch::{CHI1, TORSIONS};
use crate::residues::kinds::{C, CA, N, O};
use crate::residues::measure::{LEAST_SQUARE_BOND, LEAST_SQUARE_SINE, MOST_SQUARE_BOND};
use crate::residues::{Angles, Convention};

/// A torsion that is defined.
struct Dihedral {
    /// Indices among all places of the batch.
    atoms: [usize; 4],
    bonds: [DVec3; 3],
    normals: [DVec3; 2],
    /// −1 for AlphaFold's psi, which is half a turn from the dihedral to O.
    sign: f64,
}

impl Dihedral {
    #[inline(always)]
    fn new<T: Real>(job: &Job<'_, T>, atoms: [usize; 4], sign: f64) -> Option<Self> {
        if job.mask.is_some_and(|mask| atoms.iter().any(|&atom| mask[atom] == 0)) {
            return None;
        }
        let [a, b, c, d] = atoms.map(|atom| position(job, atom));
        let bonds @ [first, middle, last] = [b - a, c - b, d - c];
        let normals = [first.cross(middle), middle.cross(last)];
        let squares = bonds.map(DVec3::length_squared);
        let is_bond = |&square: &f64| square > LEAST_SQUARE_BOND && square < MOST_SQUARE_BOND;
        let is_bent = |at: usize| {
            normals[at].length_squared() > LEAST_SQUARE_SINE * squares[at] * squares[at + 1]
        };
        let defined = squares.iter().all(is_bond) && is_bent(0) && is_bent(1);
        defined.then_some(Self { atoms, bonds, normals, sign })
    }

    /// Its sine and cosine, times the lengths of both normals.
    #[inline(always)]
    fn pair(&self) -> [f64; 2] {
        let [sine, cosine] = dihedral_direction(self.bonds, self.normals);
        [self.sign * sine, self.sign * cosine]
    }

    /// The angle's gradient with respect to each atom, times `rate`.
    #[inline(always)]
    fn gradient(&self, rate: f64) -> [DVec3; 4] {
        let ([first, middle, last], [before, after]) = (self.bonds, self.normals);
        let (square, scale) = (middle.length_squared(), rate * middle.length());
        let on_first = before * (-scale / before.length_squared());
        let on_last = after * (scale / after.length_squared());
        let shared = (on_first * first.dot(middle) - on_last * last.dot(middle)) * square.recip();
        [on_first, -on_first - shared, shared - on_last, on_last]
    }
}

#[inline(always)]
fn position<T: Real>(job: &Job<'_, T>, atom: usize) -> DVec3 {
    job.inputs.positions.unwrap_or_default().as_chunks::<3>().0[atom].map(T::to_f64).into()
}

/// Calls `visit` with the column of each torsion that `residue` has. Its neighbours count only if they
/// are in `chain`.
#[inline(always)]
fn for_each_torsion<T: Real>(
    job: &Job<'_, T>,
    chain: &Range<usize>,
    residue: usize,
    mut visit: impl FnMut(usize, &Dihedral),
) {
    let (kind, places) = (job.kind(residue), job.width.places());
    let own = residue * places;
    // Both take the first place of the earlier residue.
    let is_bonded = |first: usize| {
        let bond = position(job, first + places + N) - position(job, first + C);
        bond.length_squared() <= job.longest_peptide_bond * job.longest_peptide_bond
    };
    let peptide = |first: usize| [first + CA, first + C, first + places + N, first + places + CA];
    let follows = residue > chain.start && is_bonded(own - places);
    let precedes = residue + 1 < chain.end && is_bonded(own);

    let [phi, psi, omega] = job.convention.columns();
    let mut torsions = [None; TORSIONS];
    torsions[phi] = follows.then(|| [own - places + C, own + N, own + CA, own + C]);
    let psi_sign = if job.convention == Convention::AlphaFold {
        torsions[psi] = Some([own + N, own + CA, own + C, own + kind.place(O, job.width)]);
        torsions[omega] = follows.then(|| peptide(own - places));
        -1.0
    } else {
        torsions[psi] = precedes.then_some([own + N, own + CA, own + C, own + places + N]);
        torsions[omega] = precedes.then(|| peptide(own));
        1.0
    };
    let path = kind.chi_path.map(|slot| own + kind.place(slot, job.width));
    for k in 0..kind.chi_count {
        torsions[CHI1 + k] = path[k..].first_chunk().copied();
    }
    for (column, atoms) in torsions[..CHI1 + kind.chi_count].iter().enumerate() {
        let sign = if column == psi { psi_sign } else { 1.0 };
        if let Some(dihedral) = atoms.and_then(|atoms| Dihedral::new(job, atoms, sign)) {
            visit(column, &dihedral);
        }
    }
}

pub(super) fn run<T: Real>(job: &Job<'_, T>, spans: &[Span], rows: Rows<'_, T>) {
    spans::for_each(spans, rows, |number, rows, turns| {
        dispatch!(job.level, simd => measure_span(simd, job, &spans[number], &mut turns.torsions, rows));
    });
}

#[inline(always)]
fn measure_span<S: Simd, T: Real>(
    simd: S,
    job: &Job<'_, T>,
    span: &Span,
    turns: &mut TurnList,
    rows: Rows<'_, T>,
) {
    let (torsions, defined) =
        (rows.arrays.torsions.unwrap_or_default(), rows.defined.unwrap_or_default());
    let vectors = turns.resize::<S>(defined.len());
    turns.sines[..defined.len()].fill(0.0);
    turns.cosines[..defined.len()].fill(1.0);
    defined.fill(0);
    for (row, residue) in span.residues.clone().enumerate() {
        for_each_torsion(
            job,
            &span.with_neighbours(),
            residue,
            #[inline(always)]
            |column, dihedral| {
                let at = row * TORSIONS + column;
                [turns.sines[at], turns.cosines[at]] = dihedral.pair();
                defined[at] = 1;
            },
        );
    }
    if job.angles == Angles::Pairs {
        for at in vectors {
            turns.normalise(simd, at);
        }
        let pairs = turns.sines.iter().zip(&turns.cosines);
        for (pair, (&sine, &cosine)) in torsions.as_chunks_mut().0.iter_mut().zip(pairs) {
            *pair = [sine, cosine].map(T::from_f64);
        }
        return;
    }
    for at in vectors {
        turns.find_angles(simd, at);
    }
    let half_turn = T::from_f64(std::f64::consts::PI);
    for (torsion, &angle) in torsions.iter_mut().zip(&turns.sines) {
        // Rounding to `f32` can reach −π, which is outside the range.
        *torsion = if T::from_f64(-angle) == half_turn { half_turn } else { T::from_f64(angle) };
    }
}

/// A span works out every torsion that its atoms take part in, its neighbours' too, so that no two
/// threads add to one atom.
pub(super) fn gradient<T: Real>(job: &Job<'_, T>, spans: &[Span], rows: Rows<'_, T>) {
    let given = job.inputs.torsions.unwrap_or_default();
    spans::for_each(spans, rows, |number, rows, _| {
        let (span, forces) = (&spans[number], rows.arrays.positions.unwrap_or_default());
        forces.fill(T::default());
        let (forces, first) =
            (forces.as_chunks_mut::<3>().0, span.residues.start * job.width.places());
        // A torsion spans two residues at most, so those that reach further have none of these atoms.
        let chain = span.with_neighbours();
        for residue in chain.clone() {
            for_each_torsion(job, &chain, residue, |column, dihedral| {
                let at = residue * TORSIONS + column;
                let rate = match job.angles {
                    Angles::Radians => given[at].to_f64(),
                    Angles::Pairs => {
                        let [sine, cosine] = dihedral.pair();
                        let along =
                            given[2 * at].to_f64() * cosine - given[2 * at + 1].to_f64() * sine;
                        along / (sine * sine + cosine * cosine).sqrt()
                    }
                };
                for (atom, force) in dihedral.atoms.into_iter().zip(dihedral.gradient(rate)) {
                    if let Some(sum) = forces.get_mut(atom.wrapping_sub(first)) {
                        *sum =
                            (DVec3::from(sum.map(T::to_f64)) + force).to_array().map(T::from_f64);
                    }
                }
            });
        }
    });
}
