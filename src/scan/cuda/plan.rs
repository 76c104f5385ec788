//! A scan made ready for device buffers.

use bytemuck::Zeroable;

use super::launcher::{Launcher, Parameters};
use super::layout::{ALIGNMENT, Layout, tile_count};
use super::prefetch::Prefetch;
use super::source::Variant;
use super::{CudaSegments, Fusion};
use crate::cuda::{Argument, Buffer, Gpu, Stream, Turns, View, ViewMut};
use crate::error::check_length;
use crate::scan::operation::Initial;
use crate::scan::scratch::Memory;
use crate::scan::{Operator, Scan, ScratchArgument, Value};
use crate::{Error, Result};

/// What [`Scan::plan_with`] can add to a plan.
#[derive(Debug, Default)]
#[must_use]
pub struct PlanOptions<'a> {
    fusion: Option<Fusion>,
    scratch: Option<ViewMut<'a, u8>>,
}

impl<'a> PlanOptions<'a> {
    /// Makes a plan for [`CudaPlan::run_fused`].
    pub fn fusion(self, fusion: Fusion) -> Self {
        Self { fusion: Some(fusion), ..self }
    }

    /// Lends the plan its scratch, for as long as it lives: at least [`Scan::scratch_bytes`],
    /// aligned to 256. What it holds does not matter.
    pub fn scratch(self, scratch: ViewMut<'a, u8>) -> Self {
        Self { scratch: Some(scratch), ..self }
    }
}

/// A [`Scan`] compiled for one card, with its segments and its scratch. Made by [`Scan::plan`].
///
/// Its calls queue work on the given stream. They allocate nothing, copy nothing and do not wait,
/// so they can be captured in a graph and replayed. All calls use the same scratch, so on the
/// card each waits for the call before it, even if that was on another stream. To run two scans at
/// once, make two plans.
///
/// ```no_run
/// use kinscan::cuda::Gpu;
/// use kinscan::scan::{CudaSegments, Scan, Segments, Sum};
///
/// let stream = Gpu::new(0)?.stream()?;
/// let segments = CudaSegments::upload(&stream, &Segments::new(&[0u32, 2, 5])?)?;
/// let mut plan = Scan::inclusive(Sum).plan(&stream, &segments)?;
/// let mut values = stream.upload(&[1, 2, 3, 4, 5])?;
/// plan.run_in_place(&stream, values.view_mut())?;
/// assert_eq!(stream.download(values.view())?, [1, 3, 3, 7, 12]);
/// # Ok::<(), kinscan::Error>(())
/// ```
#[derive(Debug)]
pub struct CudaPlan<'a, T: Value> {
    variant: Variant,
    launcher: Launcher,
    /// All but the input and the output.
    parameters: Parameters,
    segments: CudaSegments<'a>,
    initial_values: Option<Buffer<T>>,
    scratch: Memory<'a, u8>,
    turns: Turns,
}

pub(in crate::scan) fn scratch_bytes<T: Value, O: Operator<T>>(
    gpu: &Gpu,
    scan: &Scan<'_, T, O>,
    segments: &CudaSegments<'_>,
    options: &PlanOptions<'_>,
) -> Result<usize> {
    let variant = Variant::of(scan, options.fusion.as_ref())?;
    Ok(Layout::new(&variant, &variant.shape(gpu.properties())?, segments)?.bytes)
}

impl<'a, T: Value> CudaPlan<'a, T> {
    pub(in crate::scan) fn new<O: Operator<T>>(
        stream: &Stream,
        scan: &Scan<'_, T, O>,
        segments: &CudaSegments<'a>,
        options: PlanOptions<'a>,
    ) -> Result<Self> {
        let start = scan.start_value(segments.segment_count())?;
        let variant = Variant::of(scan, options.fusion.as_ref())?;
        let shape = variant.shape(stream.gpu().properties())?;
        let layout = Layout::new(&variant, &shape, segments)?;
        let launcher = Launcher::new(stream.gpu(), &variant, shape, layout)?;
        let scratch = match options.scratch {
            Some(lent) => Memory::borrowed(stream, lent, layout.bytes, ALIGNMENT)?,
            None => Memory::Owned(stream.zeros(layout.bytes)?),
        };
        let initial_values = match scan.initial {
            Initial::PerSegment(values) => Some(stream.upload(values)?),
            _ => None,
        };

        let base = scratch.view().address();
        let mut parameters = Parameters {
            scratch: ScratchArgument::at(base, layout.state_words),
            pyramid: base + layout.pyramid as u64,
            initial_values: initial_values.as_ref().map_or(0, Buffer::address),
            ..Parameters::zeroed()
        };
        if let Some(start) = &start {
            parameters.initial[..size_of::<T>()].copy_from_slice(bytemuck::bytes_of(start));
        }
        let mut plan = Self {
            variant,
            launcher,
            parameters,
            segments: segments.clone(),
            initial_values,
            scratch,
            turns: Turns::after(stream)?,
        };
        plan.set_segments(stream, segments)?;
        // The plan is then ready for any stream.
        stream.synchronize()?;
        Ok(plan)
    }

    /// The bytes of device memory that the plan works in, its own or lent.
    pub fn scratch_bytes(&self) -> usize {
        self.launcher.layout.bytes
    }

    /// The plan's copy of the [initial values](Scan::initial_per_segment), if it has one a segment,
    /// to be changed on the device between runs.
    pub fn initial_values_mut(&mut self) -> Option<ViewMut<'_, T>> {
        self.initial_values.as_mut().map(Buffer::view_mut)
    }

    /// Queues the cutting of other segments into tiles, for the runs that follow. There is always
    /// room for them if they have no more items and no more segments than the plan was made with.
    ///
    /// # Errors
    /// [`Error::InvalidInput`] if there is no room, or the plan has an initial value a segment and
    /// the number of segments differs. The plan then keeps the segments that it had.
    pub fn set_segments(&mut self, stream: &Stream, segments: &CudaSegments<'a>) -> Result<()> {
        if let Some(values) = &self.initial_values {
            check_length("the list of initial values", values.len(), segments.segment_count())?;
        }
        let tiles = tile_count(&self.variant, &self.launcher.shape, segments)?;
        if tiles > self.launcher.layout.tiles {
            return Err(Error::InvalidInput(format!(
                "the plan has no room for {} items in {} segments; make one for the largest input",
                segments.item_count(),
                segments.segment_count()
            )));
        }
        let splits = self.scratch.view().address() + self.launcher.layout.splits as u64;
        let l2_cache = stream.gpu().properties().l2_cache;
        let prefetch = Prefetch::new(l2_cache, &self.launcher.shape, segments);
        let parameters = Parameters {
            segments: segments.argument(stream)?,
            splits: if self.launcher.partitions_first(tiles) { splits } else { 0 },
            tiles: tiles as u32,
            prefetch_tiles: prefetch.tiles as u32,
            prefetch_bytes: prefetch.bytes as u64,
            ..self.parameters
        };
        // SAFETY: the segments are checked, and the scratch has room for their tiles.
        self.turns.take(stream, |_| unsafe { self.launcher.partition(stream, &parameters) })?;
        (self.parameters, self.segments) = (parameters, segments.clone());
        Ok(())
    }

    /// Queues the filling of `output`, which has one value an item, or for a reduction one a
    /// segment. Buffers that start on a multiple of 16 bytes are the fastest.
    ///
    /// # Errors
    /// [`Error::InvalidInput`] if a length does not fit the segments, anything is on another card,
    /// or the plan is fused.
    pub fn run(
        &mut self,
        stream: &Stream,
        input: View<'_, T>,
        output: ViewMut<'_, T>,
    ) -> Result<()> {
        self.run_on_buffers(stream, input, output.view())
    }

    /// Queues the replacing of each item by its result.
    ///
    /// # Errors
    /// As [`run`](Self::run), and for a reduction.
    pub fn run_in_place(&mut self, stream: &Stream, values: ViewMut<'_, T>) -> Result<()> {
        self.variant.kind.check_in_place()?;
        self.run_on_buffers(stream, values.view(), values.view())
    }

    /// Queues a scan whose items and results pass through the plan's [`Fusion`].
    ///
    /// # Safety
    /// `arguments` must match the fusion's parameters, and its code must stay within them.
    ///
    /// # Errors
    /// [`Error::InvalidInput`] if the plan has no fusion, or anything is on another card.
    pub unsafe fn run_fused(&mut self, stream: &Stream, arguments: &[&dyn Argument]) -> Result<()> {
        if self.variant.fusion.is_none() {
            return Err(Error::InvalidInput("the plan has no fusion: call `run`".into()));
        }
        // SAFETY: `set_segments` has seen to the parameters, and the caller vouches for the rest.
        self.turns
            .take(stream, |_| unsafe { self.launcher.scan(stream, &self.parameters, arguments) })
    }

    /// `output` comes from a `ViewMut`.
    fn run_on_buffers(
        &mut self,
        stream: &Stream,
        input: View<'_, T>,
        output: View<'_, T>,
    ) -> Result<()> {
        if self.variant.fusion.is_some() {
            return Err(Error::InvalidInput("the plan is fused: call `run_fused`".into()));
        }
        let (items, count) = (self.segments.item_count(), self.segments.segment_count());
        check_length("the input", input.len(), items)?;
        check_length("the output", output.len(), self.variant.kind.outputs(items, count))?;
        stream.gpu().check_same("the input", input.ordinal())?;
        stream.gpu().check_same("the output", output.ordinal())?;
        let parameters =
            Parameters { input: input.address(), output: output.address(), ..self.parameters };
        // SAFETY: `set_segments` has seen to the parameters, and the buffers fit the segments.
        self.turns.take(stream, |_| unsafe { self.launcher.scan(stream, &parameters, &[]) })
    }
}
