//! Choosing conformations that differ: no two within some RMSD of each other.

use glam::{Vec3A, Vec4};

/// How many pieces of a backbone are summed up by their centroids.
const PIECES: usize = 4;

/// A backbone's N, CA, C and O, scaled so that the distance between two shapes is their RMSD.
#[derive(Clone, Debug, Default)]
pub(super) struct Shape {
    /// The shape's projection on the centroids. Two are never further apart than their shapes.
    sketch: [Vec4; 3],
    numbers: Vec<Vec4>,
}

impl Shape {
    /// `residues` each start with the four atoms.
    pub fn new<const N: usize>(residues: &[[Vec3A; N]]) -> Self {
        let scale = (4.0 * residues.len() as f32).sqrt().recip();
        let mut sketch = [Vec4::ZERO; 3];
        for (piece, residues) in residues.chunks(residues.len().div_ceil(PIECES)).enumerate() {
            let sum: Vec3A = residues.iter().flat_map(|atoms| &atoms[..4]).sum();
            let sum = sum * scale / (4.0 * residues.len() as f32).sqrt();
            (0..3).for_each(|axis| sketch[axis][piece] = sum[axis]);
        }
        let axes = |atoms: &[Vec3A; N]| {
            [0, 1, 2].map(|axis| Vec4::from_array([0, 1, 2, 3].map(|it| atoms[it][axis])) * scale)
        };
        Self { sketch, numbers: residues.iter().flat_map(axes).collect() }
    }
}

fn squared_distance(one: &[Vec4], other: &[Vec4]) -> f32 {
    one.iter().zip(other).map(|(a, b)| (a - b) * (a - b)).sum::<Vec4>().element_sum()
}

/// The shapes that have been chosen.
#[derive(Default)]
pub(super) struct Chosen {
    sketches: Vec<[Vec4; 3]>,
    numbers: Vec<Vec<Vec4>>,
}

impl Chosen {
    pub fn len(&self) -> usize {
        self.sketches.len()
    }

    /// Whether `shape` is at least `spacing` from each that was chosen after the first `skipped`.
    pub fn admits(&self, shape: &Shape, spacing: f32, skipped: usize) -> bool {
        let mut chosen = self.sketches[skipped..].iter().zip(&self.numbers[skipped..]);
        chosen.all(|(sketch, numbers)| {
            squared_distance(sketch, &shape.sketch) >= spacing * spacing
                || squared_distance(numbers, &shape.numbers) > spacing * spacing
        })
    }

    pub fn add(&mut self, shape: Shape) {
        self.sketches.push(shape.sketch);
        self.numbers.push(shape.numbers);
    }
}
