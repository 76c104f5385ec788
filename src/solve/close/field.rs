//! The score of an atom with all that stays put, on a grid. The twin of `field.cuh`.

use glam::{UVec3, Vec3A, Vec4};
use rayon::prelude::*;

use crate::protein::modelling::contacts::{KINDS, Kind, RANGE, Scores};

/// In ångströms. A larger box gets wider spacing, so as not to pass `MOST_NODES`.
const SPACING: f32 = 0.5;
const MOST_NODES: f32 = 4e6;

#[derive(Clone, Debug)]
pub(super) struct Field {
    pub low: Vec3A,
    pub per_length: f32,
    pub shape: UVec3,
    /// For each layer of z, for each kind of atom, the rows of x.
    pub scores: Vec<f32>,
}

impl Field {
    /// The field of `obstacles`, within the box between two corners.
    pub fn new(obstacles: &[(Vec3A, Kind)], [low, high]: [Vec3A; 2], table: &Scores) -> Self {
        let points = || obstacles.iter().map(|obstacle| obstacle.0);
        let low = low.max(points().fold(high, Vec3A::min) - RANGE);
        let extent = (high.min(points().fold(low, Vec3A::max) + RANGE) - low).max(Vec3A::ZERO);
        let spacing = SPACING.max((extent.element_product() / MOST_NODES).cbrt());
        let shape = (extent / spacing).as_uvec3() + 2;
        let (width, area) = (shape.x as usize, (shape.x * shape.y) as usize);
        let mut scores = vec![0.0; area * KINDS * shape.z as usize];
        let fill = |sums: &mut Vec<[Vec4; 2]>, (z, layer): (usize, &mut [f32])| {
            sums.fill([Vec4::ZERO; 2]);
            for &(position, kind) in obstacles {
                let (at, range) = (position - low, if kind == Kind::Socket { 2.0 } else { RANGE });
                // The nodes along an axis that are in range, given the square that the other axes add.
                let within = |centre: f32, used: f32, count: u32| {
                    let reach = (range * range - used).max(0.0).sqrt();
                    ((centre - reach) / spacing + 1.0) as usize
                        ..(((centre + reach) / spacing + 1.0) as usize).min(count as usize)
                };
                let height = (z as f32 * spacing - at.z).powi(2);
                for y in within(at.y, height, shape.y) {
                    let used = height + (y as f32 * spacing - at.y).powi(2);
                    for x in within(at.x, used, shape.x) {
                        let own = table.with(kind, used + (x as f32 * spacing - at.x).powi(2));
                        let sum = &mut sums[y * width + x];
                        *sum =
                            [sum[0] + Vec4::from_slice(own), sum[1] + Vec4::from_slice(&own[4..])];
                    }
                }
            }
            for (kind, plane) in layer.chunks_mut(area).enumerate() {
                plane
                    .iter_mut()
                    .zip(&*sums)
                    .for_each(|(score, sum)| *score = sum[kind / 4][kind % 4]);
            }
        };
        let layers = scores.par_chunks_mut(area * KINDS).enumerate();
        layers.for_each_init(|| vec![[Vec4::ZERO; 2]; area], fill);
        Self { low, per_length: spacing.recip(), shape, scores }
    }

    /// The scores at the corners of a point's cell, at its lower x and its higher, and its place there.
    #[inline(always)]
    fn corners(&self, point: Vec3A, kind: u32) -> Option<([Vec4; 2], Vec3A)> {
        let place = (point - self.low) * self.per_length;
        if !(place.cmpge(Vec3A::ZERO) & place.cmplt((self.shape - 1).as_vec3a())).all() {
            return None;
        }
        let cell = place.as_ivec3();
        let (width, area) = (self.shape.x as usize, (self.shape.x * self.shape.y) as usize);
        let start = (cell.z as usize * KINDS + kind as usize) * area
            + cell.y as usize * width
            + cell.x as usize;
        let layer = KINDS * area;
        let scores = &self.scores[start..][..layer + width + 2];
        let face = |x: usize| {
            Vec4::new(scores[x], scores[x + width], scores[x + layer], scores[x + layer + width])
        };
        Some(([face(0), face(1)], place - cell.as_vec3a()))
    }

    /// The score of an atom of this kind.
    #[inline(always)]
    pub fn score(&self, point: Vec3A, kind: u32) -> f32 {
        self.score_and_slope(point, kind).0
    }

    #[inline(always)]
    pub fn score_and_slope(&self, point: Vec3A, kind: u32) -> (f32, Vec3A) {
        let Some(([near, far], at)) = self.corners(point, kind) else { return (0.0, Vec3A::ZERO) };
        let (face, rest) = (near + (far - near) * at.x, 1.0 - at);
        let by_y = Vec4::new(rest.y, at.y, rest.y, at.y);
        let by_z = Vec4::new(rest.z, rest.z, at.z, at.z);
        let slope = Vec3A::new(
            (far - near).dot(by_y * by_z),
            face.dot(by_z * Vec4::new(-1.0, 1.0, -1.0, 1.0)),
            face.dot(by_y * Vec4::new(-1.0, -1.0, 1.0, 1.0)),
        );
        (face.dot(by_y * by_z), slope * self.per_length)
    }
}
