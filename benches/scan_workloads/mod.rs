//! The standard inputs of the scan's benchmarks. `peers/scan_peers.cu` draws the same ones.

#[path = "../../tests/common/random.rs"]
mod random;

use bytemuck::pod_read_unaligned;
use kinscan::scan::Value;
use rayon::prelude::*;

use random::Random;

pub const SHAPES: [&str; 4] = ["proteins", "tiny", "skewed", "single"];

/// Segments that cover `items`; the last is cut to fit.
pub fn offsets(shape: &str, items: usize) -> Vec<u32> {
    let (mut random, mut offsets, mut end) = (Random(1), vec![0], 0);
    while end < items {
        let length = match shape {
            "proteins" => (10.0 * 500f64.powf(random.unit())) as usize,
            "tiny" => 1 + (random.bits() % 8) as usize,
            "skewed" if offsets.len() == 1 => items / 2,
            "skewed" => (random.bits() % 33) as usize,
            _ => items,
        };
        end = items.min(end + length);
        offsets.push(end as u32);
    }
    offsets
}

/// Each is the low bytes of one draw.
pub fn integers<T: Value>(count: usize) -> Vec<T> {
    let draw = |i| Random::after(2, i).bits().to_le_bytes();
    (0..count).into_par_iter().map(|i| pod_read_unaligned(&draw(i)[..size_of::<T>()])).collect()
}

/// Steps of 1.5 along a chain with random torsions and angles.
pub fn matrices(count: usize) -> Vec<[f32; 16]> {
    let step = |i: usize| {
        let mut random = Random::after(2, 2 * i);
        let (sp, cp) = ((std::f64::consts::TAU * random.unit()) as f32).sin_cos();
        let (st, ct) = ((1.0 + 0.4 * random.unit()) as f32).sin_cos();
        bytemuck::cast([
            [ct, cp * st, sp * st, 0.0],
            [-st, cp * ct, sp * ct, 0.0],
            [0.0, -sp, cp, 0.0],
            [1.5 * ct, 1.5 * cp * st, 1.5 * sp * st, 1.0],
        ])
    };
    (0..count).into_par_iter().map(step).collect()
}
