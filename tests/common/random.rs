//! Seeded draws for the tests and benchmarks, so that a seed names a case for good.

#![allow(dead_code, reason = "each program that includes this file uses a part of it")]

#[path = "../../src/splitmix.rs"]
mod splitmix;

pub struct Random(pub u64);

impl Random {
    /// The generator of `seed` as it is after `draws` draws.
    pub fn after(seed: u64, draws: usize) -> Self {
        Self(seed.wrapping_add(splitmix::STEP.wrapping_mul(draws as u64)))
    }

    pub fn bits(&mut self) -> u64 {
        splitmix::next(&mut self.0)
    }

    /// From 0 up to `end`.
    pub fn below(&mut self, end: usize) -> usize {
        (self.bits() % end as u64) as usize
    }

    /// From 0 up to 1.
    pub fn unit(&mut self) -> f64 {
        (self.bits() >> 11) as f64 / (1_u64 << 53) as f64
    }
}
