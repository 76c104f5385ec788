//! Load-balancing search and `find_first` on the device, around the user's own code.

use super::source::{after_comma, named};
use super::{CudaSegments, launch_with};
use crate::Result;
use crate::cuda::{Argument, Gpu, Kernel, Launch, Stream, ViewMut};
use crate::error::check_length;

const THREADS: usize = 128;
/// Items and segment ends in a tile. Each takes 4 bytes of shared memory.
const SLOTS: usize = 16 * THREADS;

/// Load-balancing search on the device: runs CUDA statements once for each item, spread evenly
/// over the card whatever the segments' lengths.
///
/// ```no_run
/// # use kinscan::{cuda::Gpu, scan::{CudaForEach, CudaSegments, Segments}};
/// # let gpu = Gpu::new(0)?;
/// # let stream = gpu.stream()?;
/// // Expands runs, each counting up from its own start.
/// let expand = CudaForEach::new(
///     &gpu,
///     "const int* starts, int* output",
///     "output[index] = starts[segment] + rank;",
/// )?;
/// let segments = CudaSegments::upload(&stream, &Segments::new(&[0u32, 2, 2, 5])?)?;
/// let (starts, mut output) = (stream.upload(&[10, 20, 30])?, stream.zeros::<i32>(5)?);
/// // SAFETY: the arguments match, with one start a segment and one output an item.
/// unsafe { expand.run(&stream, &segments, &[&starts, &output.view_mut()])? };
/// assert_eq!(stream.download(output.view())?, [10, 11, 30, 31, 32]);
/// # Ok::<(), kinscan::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct CudaForEach {
    kernel: Kernel,
}

impl CudaForEach {
    /// Compiles `body`: statements that see `index`, `segment`, `rank` and `parameters`, a CUDA
    /// parameter list.
    ///
    /// # Errors
    /// [`Error::Compile`](crate::Error::Compile) with the compiler's log.
    pub fn new(gpu: &Gpu, parameters: &str, body: &str) -> Result<Self> {
        let module = gpu.compile(&for_each_source(parameters, body))?;
        Ok(Self { kernel: module.kernel("kinscan_for_each")? })
    }

    /// Queues the work. It allocates nothing and does not wait.
    ///
    /// # Safety
    /// `arguments` must match the parameters, and the body must stay within them.
    ///
    /// # Errors
    /// [`Error::InvalidInput`](crate::Error::InvalidInput) if anything is on another card.
    pub unsafe fn run(
        &self,
        stream: &Stream,
        segments: &CudaSegments<'_>,
        arguments: &[&dyn Argument],
    ) -> Result<()> {
        let blocks = segments.item_count().saturating_add(segments.segment_count()).div_ceil(SLOTS);
        let launch = Launch::new(blocks, THREADS);
        // SAFETY: the offsets are checked, and the caller vouches for the rest.
        unsafe { launch_with(&self.kernel, stream, launch, &segments.argument(stream)?, arguments) }
    }
}

/// Finds the lowest index that passes a test written in CUDA. The card goes through the indices in
/// rising order and stops at a match, so the time depends on the answer and not on the count.
#[derive(Clone, Debug)]
pub struct CudaFindFirst {
    start: Kernel,
    search: Kernel,
    resident_blocks: usize,
}

impl CudaFindFirst {
    /// Compiles `test`: statements that see `index` and `parameters`, a CUDA parameter list, and
    /// return a `bool`. It may also be called for some indices past the answer.
    ///
    /// # Errors
    /// [`Error::Compile`](crate::Error::Compile) with the compiler's log.
    pub fn new(gpu: &Gpu, parameters: &str, test: &str) -> Result<Self> {
        let module = gpu.compile(&find_first_source(parameters, test))?;
        let search = module.kernel("kinscan_find_first")?;
        // Launch no more blocks than the card holds at once. If a block had to wait for its turn, the
        // others would search far past a match that it holds.
        let resident_blocks =
            search.blocks_per_multiprocessor(THREADS, 0)? * gpu.properties().multiprocessors;
        Ok(Self { start: module.kernel("kinscan_start")?, search, resident_blocks })
    }

    /// Queues the search of indices `0..count`. It sets the one value of `found` to the answer, or
    /// to `count` if no index passes. It allocates nothing and does not wait.
    ///
    /// # Safety
    /// `arguments` must match the parameters, and the test must stay within them.
    ///
    /// # Errors
    /// [`Error::InvalidInput`](crate::Error::InvalidInput) if `found` is not one value, or anything
    /// is on another card.
    pub unsafe fn run(
        &self,
        stream: &Stream,
        count: usize,
        found: ViewMut<'_, u64>,
        arguments: &[&dyn Argument],
    ) -> Result<()> {
        check_length("the output", found.len(), 1)?;
        stream.gpu().check_same("the output", found.ordinal())?;
        let search = [count as u64, found.address()];
        let blocks = count.div_ceil(THREADS).min(self.resident_blocks);
        // SAFETY: our argument matches and `found` is writable; the caller vouches for the rest.
        unsafe {
            self.start.launch(stream, Launch::new(1, 1), &[&search])?;
            let launch = Launch::new(blocks, THREADS);
            launch_with(&self.search, stream, launch, &search, arguments)
        }
    }
}

fn for_each_source(parameters: &str, body: &str) -> String {
    let (parameters, body) = (after_comma(parameters), named("body", body));
    format!(
        r#"#include <kinscan/scan/device_search.cuh>
extern "C" __global__ void __launch_bounds__({THREADS})
kinscan_for_each(const kinscan::Segments<kinscan::detail::AnyOffsets> kinscan_segments{parameters}) {{
  kinscan::detail::for_each_item<{THREADS}, {SLOTS}>(
      kinscan_segments, [&](kinscan::u64 index, kinscan::u32 segment, kinscan::u64 rank) {{{body}}});
}}
"#
    )
}

fn find_first_source(parameters: &str, test: &str) -> String {
    let (parameters, test) = (after_comma(parameters), named("test", test));
    format!(
        r#"#include <kinscan/scan/device_search.cuh>
struct KinscanSearch {{ kinscan::u64 count, *found; }};
extern "C" __global__ void kinscan_start(KinscanSearch search) {{ *search.found = search.count; }}
extern "C" __global__ void __launch_bounds__({THREADS}) kinscan_find_first(KinscanSearch kinscan_search{parameters}) {{
  kinscan::detail::find_first(kinscan_search.count, kinscan_search.found, [&](kinscan::u64 index) -> bool {{{test}}});
}}
"#
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    #[ignore = "needs NVRTC"]
    fn nvrtc_compiles_the_searches() -> Result<()> {
        for architecture in [75, 90, 100] {
            for source in [
                for_each_source("unsigned* out", "out[index] = segment + rank; // both"),
                find_first_source("", "return index > 3;"),
            ] {
                assert!(!crate::cuda::compile_for(&source, architecture)?.is_empty());
            }
        }
        Ok(())
    }
}
