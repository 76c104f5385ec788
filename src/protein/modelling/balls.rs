//! The score of one atom among many, which is most of the packer's time.

use std::sync::LazyLock;

use glam::{Vec3A, Vec4};

use super::contacts::{CLASH_DISTANCE, KINDS, Kind, LAST_STEP, SCORES, STEPS, Scores, squared_at};

/// What a clash adds to the score. It outweighs all that a side chain can gain.
pub(super) const CLASH: f32 = 50.0;
/// Room for the steps of every kind. As a power of two, it lets a mask stand in for a bounds check.
const ROW: usize = (KINDS * (LAST_STEP + 1)).next_power_of_two();
/// Added to a small number, this leaves the nearest whole one in the lowest bits.
const ROUNDER: f32 = (1 << 23) as f32;

/// For an atom of each kind, its score with each kind in turn at each step.
pub(crate) struct Rows(Vec<[f32; ROW]>);

static ROWS: LazyLock<Rows> = LazyLock::new(|| Rows::new(&SCORES, CLASH));

impl Rows {
    /// A clash adds `clash`.
    pub fn new(scores: &Scores, clash: f32) -> Self {
        let entry = |kind: Kind, index: usize| {
            let other = *Kind::ALL.get(index / (LAST_STEP + 1))?;
            let squared = squared_at(index % (LAST_STEP + 1));
            let clashes =
                other != Kind::Socket && f64::from(squared) < CLASH_DISTANCE * CLASH_DISTANCE;
            Some(scores.with(other, squared)[kind as usize] + if clashes { clash } else { 0.0 })
        };
        Self(
            Kind::ALL
                .iter()
                .map(|&kind| std::array::from_fn(|it| entry(kind, it).unwrap_or(0.0)))
                .collect(),
        )
    }
}

/// An atom that the packer must heed, but does not move.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Ball {
    pub position: Vec3A,
    pub kind: Kind,
    pub owner: u32,
}

/// Atoms in fours: their x, y and z, and where their kinds start in a row, with the rounder added.
#[derive(Default)]
pub(crate) struct Balls {
    fours: Vec<[Vec4; 4]>,
    len: usize,
}

impl Balls {
    pub fn clear(&mut self) {
        self.fours.clear();
        self.len = 0;
    }

    #[inline]
    pub fn push(&mut self, position: Vec3A, kind: Kind) {
        if self.len == 4 * self.fours.len() {
            // A place that stays empty is out of all range.
            self.fours.push([1e15, 0.0, 0.0, ROUNDER].map(Vec4::splat));
        }
        let start = ROUNDER + (kind as usize * (LAST_STEP + 1)) as f32;
        for (lanes, value) in
            self.fours[self.len / 4].iter_mut().zip(position.extend(start).to_array())
        {
            lanes[self.len % 4] = value;
        }
        self.len += 1;
    }

    /// The score of an atom with all of them.
    #[inline]
    pub fn score(&self, point: Vec3A, kind: Kind) -> f32 {
        self.score_by(&ROWS, point, kind)
    }

    #[inline]
    pub fn score_by(&self, rows: &Rows, point: Vec3A, kind: Kind) -> f32 {
        let (row, mut sums) = (&rows.0[kind as usize], [0.0; 4]);
        for &[xs, ys, zs, starts] in &self.fours {
            let (x, y, z) = (xs - point.x, ys - point.y, zs - point.z);
            let steps = (x * x + y * y + z * z) * STEPS - 0.5;
            let places = steps.max(Vec4::ZERO).min(Vec4::splat(LAST_STEP as f32)) + starts;
            for (sum, place) in sums.iter_mut().zip(places.to_array()) {
                *sum += row[place.to_bits() as usize % ROW];
            }
        }
        sums.iter().sum()
    }
}
