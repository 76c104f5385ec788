//! A thread takes some frames, and a SIMD lane a torsion. The twin of `dihedrals.cuh`.

use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch};
use rayon::prelude::*;

use super::{Dihedrals, REACH, SHORTEST_BOND};
use crate::kinematics::Real;
use crate::kinematics::cpu::lanes::{Lanes, MOST_LANES, cross, dot, load, splat, store};
use crate::kinematics::cpu::transpose::gather;
use crate::kinematics::cpu::trigonometry::dihedral;
use crate::kinematics::real::precompiled;
use crate::trajectory::{BoxVectors, box_of, inverse};

/// About how many torsions are worth a thread's turn.
const TASK: usize = 1 << 14;

type Vector<S, T> = [Lanes<S, T>; 3];

/// The torsions that have atoms. The last one is repeated to fill the widest vector.
struct Table<T> {
    /// Where each atom's x stands among a frame's numbers.
    starts: Vec<[u32; 4]>,
    limits: [Vec<T>; 3],
    /// Each one's place in the output, without the repeats.
    places: Vec<usize>,
    /// An atom is read with the number after it, so that it moves as one vector. This many numbers
    /// are read in all, which may be one more than a frame has.
    extent: usize,
}

impl<T: Real> Table<T> {
    fn new(dihedrals: &Dihedrals) -> Self {
        let list = &dihedrals.list;
        let places = Vec::from_iter((0..list.len()).filter(|&place| list[place].is_defined != 0));
        let padded = (0..places.len().next_multiple_of(MOST_LANES))
            .map(|index| &list[places[index.min(places.len() - 1)]]);
        let limit = |bond: usize| padded.clone().map(move |it| T::from_f64(it.limits[bond].into()));
        Self {
            limits: [0, 1, 2].map(|bond| limit(bond).collect()),
            starts: padded.map(|it| it.atoms.map(|atom| 3 * atom)).collect(),
            extent: 3 * dihedrals.atoms_needed() + 1,
            places,
        }
    }
}

type Runner<T> = fn(&Dihedrals, &[[T; 3]], &[BoxVectors<T>], &mut [T]) -> Option<usize>;

/// The lengths have been checked, and there is at least one angle.
pub(super) fn measure<T: Real>(
    dihedrals: &Dihedrals,
    positions: &[[T; 3]],
    boxes: &[BoxVectors<T>],
    angles: &mut [T],
) -> Option<usize> {
    precompiled!(run as Runner<T>)(dihedrals, positions, boxes, angles)
}

fn run<T: Real>(
    dihedrals: &Dihedrals,
    positions: &[[T; 3]],
    boxes: &[BoxVectors<T>],
    angles: &mut [T],
) -> Option<usize> {
    let (table, level, count) = (Table::new(dihedrals), Level::new(), dihedrals.len());
    let frames_per_task = TASK.div_ceil(count.max(MOST_LANES));
    let task = |(task, angles): (usize, &mut [T])| {
        let (mut packed, mut first_lost) = (vec![T::default(); table.starts.len()], None);
        for (frame, angles) in (task * frames_per_task..).zip(angles.chunks_mut(count)) {
            let mut numbers = positions[frame * dihedrals.atom_count..].as_flattened();
            let copy;
            if numbers.len() < table.extent {
                copy = [numbers, &[T::default()]].concat();
                numbers = &copy;
            }
            let vectors = box_of(boxes, frame);
            if !dispatch!(level, simd => measure_frame(simd, &table, numbers, &vectors, &mut packed))
            {
                first_lost.get_or_insert(frame);
            }
            angles.fill(T::from_f64(f64::NAN));
            table.places.iter().zip(&packed).for_each(|(&place, &angle)| angles[place] = angle);
        }
        first_lost
    };
    match angles.len() <= frames_per_task * count {
        true => task((0, angles)),
        false => angles.par_chunks_mut(frames_per_task * count).enumerate().filter_map(task).min(),
    }
}

/// Fills `packed` with the table's angles. Returns whether all are numbers.
#[inline(always)]
fn measure_frame<S: Simd, T: Real>(
    simd: S,
    table: &Table<T>,
    numbers: &[T],
    vectors: &Option<BoxVectors<f64>>,
    packed: &mut [T],
) -> bool {
    assert!(numbers.len() >= table.extent);
    let (lanes, mut lattice, mut lost) = (Lanes::<S, T>::LEN, None, 0);
    for first in (0..table.places.len()).step_by(lanes) {
        let starts = &table.starts[first..][..lanes];
        let point = |lane: usize, which: usize| -> &[T; 4] {
            // SAFETY: every start is at least four numbers before the table's extent.
            unsafe { &*numbers.as_ptr().add(starts[lane][which] as usize).cast() }
        };
        let [a, b] = [gather(simd, |lane| point(lane, 0)), gather(simd, |lane| point(lane, 1))];
        let [c, d] = [gather(simd, |lane| point(lane, 2)), gather(simd, |lane| point(lane, 3))];
        let mut bonds = [step::<S, T>(a, b), step::<S, T>(b, c), step::<S, T>(c, d)];
        let mut squares = squares_of::<S, T>(bonds);
        let longest = squares[0].max(squares[1]).max(squares[2]);
        if !longest.simd_le(splat::<S, T>(simd, REACH * REACH)).all_true()
            && let Some(lattice) =
                lattice.get_or_insert_with(|| Lattice::<T>::new(vectors.as_ref()?))
        {
            let [first, middle, last] = bonds;
            bonds = [
                lattice.nearest_image::<S>(first),
                lattice.nearest_image::<S>(middle),
                lattice.nearest_image::<S>(last),
            ];
            squares = squares_of::<S, T>(bonds);
        }

        let shortest = squares[0].min(squares[1]).min(squares[2]);
        let is_possible = shortest.simd_ge(splat::<S, T>(simd, SHORTEST_BOND * SHORTEST_BOND))
            & squares[0].simd_lt(load::<S, T>(simd, &table.limits[0][first..]))
            & squares[1].simd_lt(load::<S, T>(simd, &table.limits[1][first..]))
            & squares[2].simd_lt(load::<S, T>(simd, &table.limits[2][first..]));
        let (before, after) = (cross(bonds[0], bonds[1]), cross(bonds[1], bonds[2]));
        let angle = dihedral::<S, T>(bonds[0], squares[1].sqrt(), [before, after]);
        let angle = is_possible.select(angle, splat::<S, T>(simd, f64::NAN));
        lost |= (!angle.simd_eq(angle)).to_bitmask();
        store::<S, T>(angle, &mut packed[first..]);
    }
    lost == 0
}

#[inline(always)]
fn step<S: Simd, T: Real>(from: [Lanes<S, T>; 4], to: [Lanes<S, T>; 4]) -> Vector<S, T> {
    [to[0] - from[0], to[1] - from[1], to[2] - from[2]]
}

#[inline(always)]
fn squares_of<S: Simd, T: Real>([first, middle, last]: [Vector<S, T>; 3]) -> [Lanes<S, T>; 3] {
    [dot(first, first), dot(middle, middle), dot(last, last)]
}

/// A box, as the rows of two matrices: from a vector to fractions of the edges, and back.
struct Lattice<T>([[[T; 3]; 3]; 2]);

impl<T: Real> Lattice<T> {
    fn new(vectors: &BoxVectors<f64>) -> Option<Self> {
        let matrices = [inverse(vectors)?, glam::DMat3::from_cols_array_2d(vectors)];
        let rows = matrices.map(|matrix| matrix.transpose().to_cols_array_2d());
        Some(Self(rows.map(|rows| rows.map(|row| row.map(T::from_f64)))))
    }

    /// That is exact for an image under half the box's least width, as every bond is.
    #[inline(always)]
    fn nearest_image<S: Simd>(&self, vector: Vector<S, T>) -> Vector<S, T> {
        let [a, b, c] = times::<S, T>(&self.0[0], vector);
        let steps = [a.round_ties_even(), b.round_ties_even(), c.round_ties_even()];
        let shift = times::<S, T>(&self.0[1], steps);
        [vector[0] - shift[0], vector[1] - shift[1], vector[2] - shift[2]]
    }
}

#[inline(always)]
fn times<S: Simd, T: Real>([a, b, c]: &[[T; 3]; 3], [x, y, z]: Vector<S, T>) -> Vector<S, T> {
    [x * a[0] + y * a[1] + z * a[2], x * b[0] + y * b[1] + z * b[2], x * c[0] + y * c[1] + z * c[2]]
}
