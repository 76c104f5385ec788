//! The scan of arrays on a GPU. The kernels are in `kernels/scan/array`.

mod report;
mod shape;
mod source;

use bytemuck::Pod;

use self::report::Report;
use self::shape::Shape;
use self::source::Variant;
use super::call::{Call, Outputs};
use super::{AnyOffsets, ArrayScan, Element};
use crate::cuda::arrays::{address, download, room_for, upload};
use crate::cuda::{Gpu, Input, Launch, Output, Stream, ViewMut, twin};
use crate::scan::operation::Kind;
use crate::scan::scratch::state_words_for;
use crate::scan::{ScratchArgument, TileScratch};
use crate::{Error, Result};

/// The arrays are prefetched this fraction of the L2 cache ahead. On an H100, half the distance was up
/// to 11% slower, nearly twice up to 27%, and no prefetch up to 20%.
const PREFETCHES_IN_L2: usize = 6;
const MARKING_THREADS: usize = 256;

twin! {
    struct Arguments as "kinscan::array::Arguments" {
        inputs: [u64; 3],
        outputs: [u64; 2],
        totals: u64,
        initial: u64,
        offsets: [u64; 2],
        boundaries: u64,
        owners: u64,
        fault: u64,
        report: u64,
        items: u64,
        channels: u64,
        segments: u64,
        initial_pitch: u64,
        strips: u32,
        bands: u32,
        prefetch_tiles: u32,
        signed_offsets: u32,
    }
}

/// A call's tiles, and what lies where in its scratch: the ticket counter, the tiles' states, the
/// fault, the boundaries and the owners. All but the owners must be zero at first.
struct Layout {
    strips: usize,
    bands: usize,
    state_words: usize,
    fault: usize,
    boundaries: usize,
    owners: usize,
    bytes: usize,
}

impl Layout {
    fn new<T: Element>(call: &Call<'_, T>, shape: &Shape) -> Self {
        let (scan, items) = (&call.scan, call.items);
        let strips = scan.channels.div_ceil(shape.width);
        let bands = items.div_ceil(shape.rows()).max(1);
        let chains = if bands > 1 { strips * shape.width.div_ceil(shape.group()) } else { 0 };
        let state_words = chains * state_words_for(shape.group() * shape.sizes.value_bytes, bands);
        let fault = TileScratch::bytes(state_words);
        let boundaries = fault + 16;
        // A run reads the word after its own too.
        let owners = boundaries + if scan.offsets.is_some() { 4 * (items / 32 + 2) } else { 0 };
        let has_totals =
            scan.kind == Kind::Reduce || (call.states.is_some() && scan.initial.is_some());
        let numbers_segments = scan.offsets.is_some() && (has_totals || call.initial_pitch() > 0);
        let bytes = match (bands, scan.offsets) {
            (1, None) => 0,
            _ => owners + if numbers_segments { 4 * items } else { 0 },
        };
        Self { strips, bands, state_words, fault, boundaries, owners, bytes }
    }
}

pub(super) fn scratch_bytes<T: Element>(gpu: &Gpu, call: &Call<'_, T>) -> usize {
    Layout::new(call, &Variant::of(call, gpu.properties().shared_memory_per_block, 0).shape).bytes
}

fn output_address<V: Pod>(array: Option<&Output<'_, V>>) -> u64 {
    address(array.map(Output::as_input))
}

/// Queues a checked call on arrays in the card's memory, unless an earlier one had bad offsets.
pub(super) fn queue<T: Element>(
    stream: &Stream,
    scratch: ViewMut<'_, u8>,
    call: &Call<'_, T>,
    outputs: Outputs<'_, T>,
) -> Result<()> {
    let report = Report::of(stream.gpu())?;
    report.check()?;
    launch(stream, scratch, report, call, outputs)
}

fn launch<T: Element>(
    stream: &Stream,
    scratch: ViewMut<'_, u8>,
    report: Report,
    call: &Call<'_, T>,
    outputs: Outputs<'_, T>,
) -> Result<()> {
    let (scan, gpu, card) = (&call.scan, stream.gpu(), stream.gpu().properties());
    let inputs = [Some(scan.values), scan.gates, call.states].map(address);
    let [results, gates] = [Some(&outputs.results), outputs.gates.as_ref()].map(output_address);
    let (outputs, totals) = match scan.kind {
        Kind::Reduce => ([0, 0], results),
        _ => ([results, gates], output_address(outputs.initial.as_ref())),
    };
    let addresses = inputs.iter().chain(&outputs).fold(0, |bits, address| bits | address);
    let variant = Variant::of(call, card.shared_memory_per_block, addresses);
    let (shape, layout) = (variant.shape, Layout::new(call, &variant.shape));
    let base = scratch.address();
    if layout.bytes > 0 && (scratch.len() < layout.bytes || !base.is_multiple_of(16)) {
        return Err(Error::InvalidInput(format!(
            "the scratch has {} bytes at {base:#x}, but {} are needed, aligned to 16",
            scratch.len(),
            layout.bytes
        )));
    }
    let marked = |start: usize| scan.offsets.map_or(0, |_| base + start as u64);
    let arguments = Arguments {
        inputs,
        outputs,
        totals,
        initial: address(scan.initial),
        offsets: scan
            .offsets
            .map_or([0; 2], |own| [address(Some(own.bytes)), own.width as u64 / 8]),
        boundaries: marked(layout.boundaries),
        owners: if layout.bytes > layout.owners { marked(layout.owners) } else { 0 },
        fault: marked(layout.fault),
        report: report.address(),
        items: call.items as u64,
        channels: scan.channels as u64,
        segments: call.segments as u64,
        initial_pitch: call.initial_pitch() as u64,
        strips: layout.strips as u32,
        bands: layout.bands as u32,
        prefetch_tiles: (card.l2_cache / PREFETCHES_IN_L2 / shape.input_bytes()) as u32,
        signed_offsets: scan.offsets.is_some_and(|own| own.signed).into(),
    };
    let (kernels, tiles) = (variant.kernels(gpu)?, ScratchArgument::at(base, layout.state_words));
    if layout.bytes > 0 {
        stream.fill_zero(scratch.slice(..layout.owners)?)?;
    }
    let marking = Launch::new((call.segments + 1).div_ceil(MARKING_THREADS), MARKING_THREADS);
    let scanning = Launch::new(layout.strips * layout.bands, shape.threads);
    // SAFETY: the source checks the arguments' layout. The call's checks have shown that each array is
    // on this card and has all its rows, the first kernel checks the offsets, and the scratch is this
    // call's alone.
    unsafe {
        // With no offsets, the first kernel only has the total of an empty array to store.
        if scan.offsets.is_some() || call.items == 0 {
            kernels.mark_segments.launch(stream, marking, &[&arguments])?;
        }
        let scanning = scanning.with_shared_bytes(shape.staging_bytes());
        kernels.scan.launch(stream, scanning, &[&arguments, &tiles])
    }
}

/// Runs a checked call on arrays in host memory, through copies on the card.
pub(super) fn run<T: Element>(
    gpu: &Gpu,
    call: &Call<'_, T>,
    outputs: Outputs<'_, T>,
) -> Result<()> {
    let (stream, scan) = (&gpu.stream()?, &call.scan);
    let (values, gates) = (upload(stream, Some(scan.values))?, upload(stream, scan.gates)?);
    let (states, initial) = (upload(stream, call.states)?, upload(stream, scan.initial)?);
    let offsets = upload(stream, scan.offsets.map(|own| own.bytes))?;
    let scan = ArrayScan {
        values: values.as_ref().map_or(scan.values, Input::from),
        gates: gates.as_ref().map(Input::from),
        initial: initial.as_ref().map(Input::from),
        offsets: (scan.offsets.zip(offsets.as_ref()))
            .map(|(own, bytes)| AnyOffsets { bytes: bytes.into(), ..own }),
        ..*scan
    };
    let resident = Call::new(&scan, states.as_ref().map(Input::from));

    let mut results = stream.zeros(outputs.results.as_input().len())?;
    let (mut gates, mut initial) =
        (room_for(stream, &outputs.gates)?, room_for(stream, &outputs.initial)?);
    let lent = Outputs {
        results: (&mut results).into(),
        gates: gates.as_mut().map(Output::from),
        initial: initial.as_mut().map(Output::from),
    };
    let mut scratch = stream.zeros(scratch_bytes(gpu, &resident))?;
    launch(stream, scratch.view_mut(), Report::of(gpu)?, &resident, lent)?;
    download(stream, Some(results), Some(outputs.results))?;
    download(stream, gates, outputs.gates)?;
    download(stream, initial, outputs.initial)
}
