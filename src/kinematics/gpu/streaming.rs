//! Copies host memory that will not be read again soon, as a transfer's is.
//!
//! `memcpy` takes a job's megabyte for data worth caching, and so reads the target before it writes
//! it. With all threads copying, the host's memory is the limit, and that read is a third of the
//! traffic.

/// Copies past the caches where the processor can. The slices must have the same length.
pub(super) fn copy(source: &[u8], target: &mut [u8]) {
    #[cfg(target_arch = "x86_64")]
    x86::copy(source, target);
    #[cfg(not(target_arch = "x86_64"))]
    target.copy_from_slice(source);
}

#[cfg(target_arch = "x86_64")]
mod x86 {
    use std::arch::x86_64::{
        __m128i, _MM_HINT_T1, _mm_loadu_si128, _mm_prefetch, _mm_sfence, _mm_stream_si128,
    };

    const LINE: usize = 64;
    const PAGE: usize = 4096;

    /// Pages are taken four abreast, since the processor prefetches only within a page. That
    /// doubles one thread's speed on a Xeon.
    const BLOCK: usize = 4 * PAGE;

    pub fn copy(source: &[u8], target: &mut [u8]) {
        let (head, target) =
            target.split_at_mut(target.as_ptr().align_offset(LINE).min(target.len()));
        head.copy_from_slice(&source[..head.len()]);
        let (sources, source_tail) = source[head.len()..].as_chunks::<BLOCK>();
        let (targets, tail) = target.as_chunks_mut::<BLOCK>();
        tail.copy_from_slice(source_tail);
        assert_eq!(sources.len(), targets.len());

        // SAFETY: every x86-64 has SSE2. Each line lies within its block, and the targets' are
        // aligned. A prefetch cannot fault. The fence comes before anything else touches the target.
        unsafe {
            for (source, target) in sources.iter().zip(targets) {
                for line in (0..PAGE).step_by(LINE) {
                    for page in (0..BLOCK).step_by(PAGE) {
                        let from = source.as_ptr().add(page + line).cast::<__m128i>();
                        let to = target.as_mut_ptr().add(page + line).cast::<__m128i>();
                        _mm_prefetch::<_MM_HINT_T1>(from.wrapping_byte_add(BLOCK).cast());
                        for piece in 0..LINE / size_of::<__m128i>() {
                            _mm_stream_si128(to.add(piece), _mm_loadu_si128(from.add(piece)));
                        }
                    }
                }
            }
            _mm_sfence();
        }
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn any_length_and_alignment_is_copied_and_nothing_else() {
        let source: Vec<u8> = (0..70_000_u32).map(|index| (index % 251 + 1) as u8).collect();
        for len in [0, 1, 63, 16_383, 16_384, 16_450, 65_537] {
            for start in 0..70 {
                let (given, mut target) = (&source[start % 7..][..len], vec![0; len + 140]);
                super::copy(given, &mut target[start..start + len]);
                assert_eq!(&target[start..start + len], given);
                assert!(
                    target[..start].iter().chain(&target[start + len..]).all(|&byte| byte == 0)
                );
            }
        }
    }
}
