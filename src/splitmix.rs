//! SplitMix64 (Steele, Lea and Flood, 2014), which gives every seeded draw.
//!
//! The tests and benchmarks include this file too, so it uses nothing else of the crate.

/// What each draw adds to the state.
pub const STEP: u64 = 0x9E37_79B9_7F4A_7C15;

/// The draw that `state` gives. It also serves as a hash.
#[inline(always)]
pub fn mix(state: u64) -> u64 {
    let state = state.wrapping_add(STEP);
    let state = (state ^ state >> 30).wrapping_mul(0xBF58_476D_1CE4_E5B9);
    let state = (state ^ state >> 27).wrapping_mul(0x94D0_49BB_1331_11EB);
    state ^ state >> 31
}

/// Draws 64 bits, and moves `state` on.
#[inline(always)]
pub fn next(state: &mut u64) -> u64 {
    mix(std::mem::replace(state, state.wrapping_add(STEP)))
}
