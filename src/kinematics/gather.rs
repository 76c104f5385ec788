//! Rearranges the items of a batch in one step: joining members' rows, and padding their atoms.
//!
//! A [`Gather`] is made anew for each batch, from one small [`Run`] for each member. The lists that
//! have an entry for each atom are [`IndexMap`]s, which are made once and shared between batches.

use std::sync::{Arc, Mutex, PoisonError};

use rayon::prelude::*;

use super::gpu::CudaGather;
use crate::cuda::{Mirror, Stream, View, ViewMut};
use crate::error::check_length;
use crate::{Error, Result};

/// A thread takes at least this many bytes of output.
const LEAST_BYTES: usize = 1 << 18;

/// For each place, the index of the item that goes there, or a negative one for none.
pub struct IndexMap {
    pub(super) mirror: Mirror,
    /// One more than the largest entry.
    end: usize,
}

impl IndexMap {
    /// Takes the entries.
    pub fn new(entries: &[i32]) -> Self {
        let end = entries.iter().filter_map(|&entry| usize::try_from(entry).ok()).max();
        let mirror = Mirror::new(bytemuck::cast_slice(entries).to_vec());
        Self { mirror, end: end.map_or(0, |last| last + 1) }
    }

    /// The entries.
    pub fn entries(&self) -> impl ExactSizeIterator<Item = i32> {
        self.mirror.bytes().as_chunks().0.iter().map(|&entry| i32::from_ne_bytes(entry))
    }
}

/// The next `len` items of the output.
pub struct Run {
    /// The number of items.
    pub len: usize,
    /// The input item that the run's indices count from.
    pub source: usize,
    /// Without a map, the items are copied in order. Places past a map's end have no item.
    pub map: Option<Arc<IndexMap>>,
}

/// What one call of a [`Gather`] moves.
#[derive(Clone, Copy)]
pub struct Items {
    /// Whether it goes the way back.
    pub back: bool,
    /// How many whole inputs follow one another.
    pub count: usize,
    /// The size of one item.
    pub item_bytes: usize,
}

/// Copies items of any size between two arrangements, either way. A place with no item gets zeros.
///
/// Going back is the transpose of going there, and so gives its gradient. One table on a card
/// serves both directions.
pub struct Gather {
    /// The runs of the way there, and of the way back.
    runs: [Vec<Run>; 2],
    /// The number of items that each of those writes.
    lengths: [usize; 2],
    on_cards: Mutex<Vec<CudaGather>>,
}

impl Gather {
    /// Takes the runs of the way there, and those of the way back. Each direction writes its runs
    /// one after another. Its input is as long as the other direction's output.
    ///
    /// # Errors
    ///
    /// If a run reads past its input, or either way has 2³² items or more.
    pub fn new(mut runs: [Vec<Run>; 2]) -> Result<Self> {
        runs.iter_mut().for_each(|way| way.retain(|run| run.len > 0));
        let lengths =
            runs.each_ref().map(|way| way.iter().fold(0, |sum, run| run.len.saturating_add(sum)));
        let end =
            |run: &Run| run.source.saturating_add(run.map.as_ref().map_or(run.len, |map| map.end));
        for (way, items) in runs.iter().zip(lengths.into_iter().rev()) {
            if items >= u32::MAX as usize {
                return Err(Error::InvalidInput(format!(
                    "{items} places are too many for one layout"
                )));
            }
            if way.iter().any(|run| end(run) > items) {
                return Err(Error::InvalidInput(format!(
                    "a layout names more than its {items} items"
                )));
            }
        }
        Ok(Self { runs, lengths, on_cards: Mutex::default() })
    }

    /// The numbers of items in the input and in the output of the way there, or `back`.
    pub fn lengths(&self, back: bool) -> [usize; 2] {
        [!back, back].map(|way| self.lengths[usize::from(way)])
    }

    fn check(&self, Items { back, count, item_bytes }: Items, found: [usize; 2]) -> Result<()> {
        let bytes =
            self.lengths(back).map(|items| items.saturating_mul(count).saturating_mul(item_bytes));
        check_length("the input", found[0], bytes[0])?;
        check_length("the output", found[1], bytes[1])
    }

    /// Rearranges items in host memory.
    ///
    /// # Errors
    ///
    /// If a slice has the wrong length.
    pub fn run(&self, items: Items, input: &[u8], output: &mut [u8]) -> Result<()> {
        self.check(items, [input.len(), output.len()])?;
        let (Items { back, count, item_bytes }, runs) =
            (items, &self.runs[usize::from(items.back)]);
        let least = LEAST_BYTES * count * runs.len() / output.len().max(1);
        let (mut pieces, mut rest) = (Vec::new(), output);
        for first in (0..count).map(|copy| copy * self.lengths(back)[0]) {
            for run in runs {
                let target = rest.split_off_mut(..run.len * item_bytes).expect("it was checked");
                pieces.push((run, &input[(first + run.source) * item_bytes..], target));
            }
        }
        // With the size known, the copy of an item is a few moves and not a call.
        let copy = |(run, source, target): (&Run, &[u8], &mut [u8])| match item_bytes {
            0 => {}
            12 => run.copy(12, source, target),
            24 => run.copy(24, source, target),
            _ => run.copy(item_bytes, source, target),
        };
        if pieces.len() < 2 * least.max(1) {
            pieces.into_iter().for_each(copy);
        } else {
            pieces.into_par_iter().with_min_len(least).for_each(copy);
        }
        Ok(())
    }

    /// Queues the same on a card, as one launch.
    ///
    /// # Errors
    ///
    /// If a buffer has the wrong length or is on another card, or the GPU fails.
    pub fn queue(
        &self,
        stream: &Stream,
        items: Items,
        input: View<u8>,
        output: ViewMut<u8>,
    ) -> Result<()> {
        self.check(items, [input.len(), output.len()])?;
        if output.is_empty() {
            return Ok(());
        }
        let mut on_cards = self.on_cards.lock().unwrap_or_else(PoisonError::into_inner);
        let known = on_cards.iter().position(|own| own.ordinal == stream.gpu().ordinal());
        let place = known.unwrap_or(on_cards.len());
        if known.is_none() {
            on_cards.push(CudaGather::new(stream.gpu(), &self.runs, self.lengths)?);
        }
        // SAFETY: the buffers were just checked.
        unsafe { on_cards[place].queue(stream, items, input, output) }
    }
}

impl Run {
    #[inline(always)]
    fn copy(&self, item_bytes: usize, source: &[u8], target: &mut [u8]) {
        let Some(map) = &self.map else { return target.copy_from_slice(&source[..target.len()]) };
        target.fill(0);
        for (place, entry) in target.chunks_exact_mut(item_bytes).zip(map.entries()) {
            if let Ok(index) = usize::try_from(entry) {
                place.copy_from_slice(&source[index * item_bytes..][..item_bytes]);
            }
        }
    }
}
