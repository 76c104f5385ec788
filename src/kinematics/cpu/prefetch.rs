//! Asks for memory before it is needed.
//!
//! A walk reads and writes its rows in an order too uneven for the CPU to foresee, though it
//! moves steadily through them. So each run of the trunk asks for a line for each of its nodes.

use super::walk::Run;
use crate::kinematics::index::Numbered;

pub(super) const CACHE_LINE: usize = 64;

/// How many nodes ahead to ask: past those that a block of a protein's trunk spans.
const LEAD: usize = 384;

/// The cache lines of an array by node that the next runs of the trunk are likely to need.
#[derive(Clone, Copy)]
pub(super) struct Upcoming(*const u8);

impl Upcoming {
    #[inline(always)]
    pub fn new<U>(array: *const U, run: &Run) -> Self {
        Self(array.wrapping_add(run.nodes()[0].index() + LEAD).cast())
    }

    #[inline(always)]
    pub fn prefetch(self, line: usize) {
        let _address = self.0.wrapping_add(CACHE_LINE * line);
        #[cfg(target_arch = "x86_64")]
        // SAFETY: every x86-64 CPU has this hint, which cannot fault at any address.
        unsafe {
            use std::arch::x86_64::{_MM_HINT_T0, _mm_prefetch};
            _mm_prefetch::<_MM_HINT_T0>(_address.cast());
        }
        #[cfg(target_arch = "aarch64")]
        // SAFETY: every AArch64 CPU has this hint, which cannot fault at any address.
        unsafe {
            std::arch::asm!(
                "prfm pldl1keep, [{}]",
                in(reg) _address,
                options(nostack, readonly, preserves_flags),
            );
        }
    }
}
