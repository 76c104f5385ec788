//! Device memory for tickets and tile state, for our kernels and for users' own.

use bytemuck::Pod;

use crate::cuda::{Buffer, Stream, View, ViewMut, twin};
use crate::{Error, Result};

/// The counter has a cache line to itself.
const COUNTER_WORDS: usize = 16;
/// States are whole cache lines, so that one after another stays aligned.
const LINE_WORDS: usize = 16;
/// Tiles in a group of `kernels/scan/tile_state.cuh`.
const GROUP: usize = 32;

/// The scratch of a kernel that uses `<kinscan/scan/ticket.cuh>` and the tile states built on it.
///
/// It is zeroed once, here. Launches then follow one another with no reset in between, also in a
/// replayed graph, and may differ in their numbers of tiles. Only one launch may use it at a time.
#[derive(Debug)]
pub struct TileScratch<'a> {
    memory: Memory<'a, u64>,
}

impl<'a> TileScratch<'a> {
    /// The 64-bit words that one `TileState<T>` over `tiles` tiles takes. Add up a kernel's states.
    pub fn state_words<T>(tiles: usize) -> usize {
        state_words_for(size_of::<T>(), tiles)
    }

    /// The 64-bit words that one `PackedTileState` takes.
    pub fn packed_words(tiles: usize, channels: usize) -> usize {
        (tiles * channels).next_multiple_of(LINE_WORDS)
    }

    /// The bytes of device memory for the counter and `words` words of state.
    pub fn bytes(words: usize) -> usize {
        COUNTER_WORDS.saturating_add(words).saturating_mul(size_of::<u64>())
    }

    /// Allocates a counter and `words` words of state.
    ///
    /// # Errors
    /// [`Error::OutOfDeviceMemory`] if the card is full.
    pub fn new(stream: &Stream, words: usize) -> Result<Self> {
        Ok(Self { memory: Memory::Owned(stream.zeros(COUNTER_WORDS.saturating_add(words))?) })
    }

    /// Takes the first [`bytes(words)`](Self::bytes) of the caller's memory, and queues their
    /// zeroing on `stream`.
    ///
    /// # Errors
    /// [`Error::InvalidInput`] if `memory` is too short or not aligned to 16 bytes.
    pub fn borrowed(stream: &Stream, words: usize, memory: ViewMut<'a, u8>) -> Result<Self> {
        Ok(Self { memory: Memory::borrowed(stream, memory, Self::bytes(words), 16)? })
    }

    /// The words of state that it holds.
    pub fn words(&self) -> usize {
        self.memory.view().len() - COUNTER_WORDS
    }

    /// The kernel's `kinscan::TileScratch` parameter. It must not be used once `self` is dropped.
    pub fn argument(&mut self) -> impl Pod + use<> {
        ScratchArgument::at(self.memory.view().address(), self.words())
    }
}

pub(super) fn state_words_for(value_bytes: usize, tiles: usize) -> usize {
    let value_words = value_bytes.div_ceil(4);
    let entry_words = if value_words == 1 { 1 } else { value_words.next_multiple_of(2) };
    (tiles + tiles / GROUP).next_multiple_of(LINE_WORDS) * entry_words
}

twin! {
    pub(crate) struct ScratchArgument as "kinscan::TileScratch" {
        counter: u64,
        words: u64,
        word_count: u64,
    }
}

impl ScratchArgument {
    /// For [`TileScratch::bytes`] of zeroed memory at `address`.
    pub fn at(address: u64, words: usize) -> Self {
        let first_word = address + TileScratch::bytes(0) as u64;
        Self { counter: address, words: first_word, word_count: words as u64 }
    }
}

/// Writable device memory, ours or lent.
#[derive(Debug)]
pub(super) enum Memory<'a, T: Pod> {
    Owned(Buffer<T>),
    Borrowed(ViewMut<'a, T>),
}

impl<'a, T: Pod> Memory<'a, T> {
    /// Takes the first `bytes` of `lent`, and queues their zeroing.
    pub fn borrowed(
        stream: &Stream,
        lent: ViewMut<'a, u8>,
        bytes: usize,
        alignment: usize,
    ) -> Result<Self> {
        if lent.len() < bytes || !lent.address().is_multiple_of(alignment as u64) {
            return Err(Error::InvalidInput(format!(
                "the scratch has {} bytes at {:#x}, but {bytes} are needed, aligned to {alignment}",
                lent.len(),
                lent.address()
            )));
        }
        let mut memory = lent.slice(..bytes)?.cast()?;
        stream.fill_zero(memory.view_mut())?;
        Ok(Self::Borrowed(memory))
    }

    pub fn view(&self) -> View<'_, T> {
        match self {
            Self::Owned(buffer) => buffer.view(),
            Self::Borrowed(view) => view.view(),
        }
    }
}
