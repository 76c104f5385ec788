//! Asks for memory before it is needed.
//!
//! A group's lanes read and write up to 16 places at once, which the CPU does not foresee. But the
//! groups move steadily through the arrays, so a pass asks for the lines in order while it
//! computes.

const CACHE_LINE: usize = 64;

/// Which cache a line is to come to.
#[derive(Clone, Copy)]
pub(super) enum Cache {
    /// For lines that are about to be written: the CPU overlaps a store's wait poorly.
    First,
    /// For lines that are needed later, and that would only crowd the first cache.
    Second,
}

/// Asks for the lines of `bytes` bytes from `start` on, which need not exist.
#[inline(always)]
pub(super) fn prefetch<U>(start: *const U, bytes: usize, _cache: Cache) {
    for line in 0..bytes.div_ceil(CACHE_LINE) {
        let _address = start.wrapping_byte_add(CACHE_LINE * line);
        #[cfg(target_arch = "x86_64")]
        // SAFETY: every x86-64 CPU has these hints, which cannot fault at any address.
        unsafe {
            use std::arch::x86_64::{_MM_HINT_T0, _MM_HINT_T1, _mm_prefetch};
            match _cache {
                Cache::First => _mm_prefetch::<_MM_HINT_T0>(_address.cast()),
                Cache::Second => _mm_prefetch::<_MM_HINT_T1>(_address.cast()),
            }
        }
        #[cfg(target_arch = "aarch64")]
        // SAFETY: every AArch64 CPU has these hints, which cannot fault at any address.
        unsafe {
            use std::arch::asm;
            match _cache {
                Cache::First => {
                    asm!("prfm pldl1keep, [{}]", in(reg) _address, options(nostack, readonly, preserves_flags));
                }
                Cache::Second => {
                    asm!("prfm pldl2keep, [{}]", in(reg) _address, options(nostack, readonly, preserves_flags));
                }
            }
        }
    }
}
