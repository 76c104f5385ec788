//! Seeded inputs, the passes as functions of `f64` data, and measures of difference.

use std::f64::consts::PI;

use anyhow::Result;
use glam::DVec3;
use kinscan::cuda::Device;
use kinscan::kinematics::{Forest, Joint, Plan, Real};

pub use crate::random::Random;
use crate::reference;

impl Random {
    /// A number that `f32` holds exactly, so that both precisions get the same input.
    pub fn between(&mut self, low: f64, high: f64) -> f64 {
        f64::from((low + (high - low) * (self.bits() as f64 / u64::MAX as f64)) as f32)
    }

    pub fn vectors(&mut self, count: usize, size: f64) -> Vec<[f64; 3]> {
        (0..count).map(|_| [(); 3].map(|()| self.between(-size, size))).collect()
    }

    /// Internal coordinates with lengths and angles like a molecule's.
    pub fn internal(&mut self, forest: &Forest) -> Vec<[f64; 4]> {
        let mut row = |row| {
            let bounds = match (row < forest.node_count()).then(|| forest.joint(row)) {
                Some(Joint::Bond(_)) => [(1.0, 2.0), (1.0, 2.8), (-PI, PI), (-PI, PI)],
                Some(_) => [(-9.0, 9.0), (-9.0, 9.0), (-9.0, 9.0), (0.0, 0.0)],
                None => [(-2.0, 2.0), (-2.0, 2.0), (-2.0, 2.0), (0.0, 0.0)],
            };
            bounds.map(|(low, high)| self.between(low, high))
        };
        (0..forest.row_count()).map(&mut row).collect()
    }
}

pub fn narrow<T: Real, const N: usize>(values: &[[f64; N]]) -> Vec<[T; N]> {
    values.iter().map(|value| value.map(T::from_f64)).collect()
}

pub fn widen<T: Real, const N: usize>(values: &[[T; N]]) -> Vec<[f64; N]> {
    values.iter().map(|value| value.map(T::to_f64)).collect()
}

/// An output in which whatever is not written shows.
pub fn unwritten<T: Real, const N: usize>(count: usize) -> Vec<[T; N]> {
    vec![[T::from_f64(f64::NAN); N]; count]
}

pub struct Passes<T: Real> {
    plan: Plan<T>,
    nodes: usize,
    rows: usize,
}

impl<T: Real> Passes<T> {
    pub fn new(forest: &Forest, device: &Device) -> Result<Self> {
        Ok(Self {
            plan: Plan::new(forest, device)?,
            nodes: forest.node_count(),
            rows: forest.row_count(),
        })
    }

    pub fn forward(&mut self, internal: &[[f64; 4]]) -> Result<Vec<[f64; 3]>> {
        let mut positions = unwritten(self.nodes);
        self.plan.forward(&narrow(internal), &mut positions)?;
        Ok(widen(&positions))
    }

    pub fn inverse(&mut self, positions: &[[f64; 3]]) -> Result<Vec<[f64; 4]>> {
        let mut internal = unwritten(self.rows);
        self.plan.inverse(&narrow(positions), &mut internal)?;
        Ok(widen(&internal))
    }

    pub fn gradient(
        &mut self,
        internal: &[[f64; 4]],
        forces: &[[f64; 3]],
    ) -> Result<Vec<[f64; 4]>> {
        let mut gradient = unwritten(self.rows);
        self.plan.gradient(&narrow(internal), &narrow(forces), &mut gradient)?;
        Ok(widen(&gradient))
    }

    /// How far the inverse and then the forward pass move any point.
    #[cfg(feature = "protein")]
    pub fn round_trip(&mut self, positions: &[[f64; 3]]) -> Result<f64> {
        let internal = self.inverse(positions)?;
        Ok(deviation(&self.forward(&internal)?, positions))
    }
}

/// The largest distance between corresponding points; infinite if one is NaN.
pub fn deviation(found: &[[f64; 3]], expected: &[[f64; 3]]) -> f64 {
    assert_eq!(found.len(), expected.len());
    let distances = found.iter().zip(expected).map(|(&a, &b)| DVec3::from(a).distance(b.into()));
    distances
        .map(|distance| if distance.is_nan() { f64::INFINITY } else { distance })
        .fold(0.0, f64::max)
}

/// |found − expected| / |expected|.
pub fn relative_error(found: &[f64], expected: &[f64]) -> f64 {
    assert_eq!(found.len(), expected.len());
    let error: f64 = found.iter().zip(expected).map(|(a, b)| (a - b).powi(2)).sum();
    if error == 0.0 { 0.0 } else { (error / expected.iter().map(|b| b * b).sum::<f64>()).sqrt() }
}

/// The relative error that rounding may leave in a product or a sum over `steps` nodes. The errors
/// add up as a random walk does.
pub fn rounding<T: Real>(steps: usize) -> f64 {
    let epsilon = if size_of::<T>() == 4 { f32::EPSILON.into() } else { f64::EPSILON };
    16.0 * epsilon * (steps as f64).sqrt()
}

/// For each node, the number of nodes on its path from the root, and the distance from the origin of
/// the farthest of them, or 1 if that is more. No other node has a part in its rounding error.
pub fn paths(forest: &Forest, positions: &[[f64; 3]]) -> Vec<(usize, f64)> {
    let mut paths = vec![(0, 0.0); forest.node_count()];
    for node in reference::parents_first(forest) {
        let (steps, reach) = forest.joint(node).parent().map_or((0, 1.0), |parent| paths[parent]);
        paths[node] = (steps + 1, DVec3::from(positions[node]).length().max(reach));
    }
    paths
}

/// Holds each position to what rounding along its own path allows.
pub fn assert_positions<T: Real>(
    name: &str,
    forest: &Forest,
    found: &[[f64; 3]],
    expected: &[[f64; 3]],
) {
    for (node, (steps, reach)) in paths(forest, expected).into_iter().enumerate() {
        let (error, limit) =
            (deviation(&found[node..=node], &expected[node..=node]), rounding::<T>(steps) * reach);
        assert!(error <= limit, "{name}: node {node} is off by {error:e}, more than {limit:e}");
    }
}
