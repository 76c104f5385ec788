//! Checked segment offsets on the device.

use std::sync::Arc;

use bytemuck::{Pod, Zeroable};

use super::{CudaFindFirst, CudaForEach};
use crate::Result;
use crate::cuda::{Buffer, Stream, View, ViewMut};
use crate::error::check_length;
use crate::scan::segments::{Offsets, is_signed, item_count, segment_count, unsorted};
use crate::scan::{Offset, Segments};

/// [`Segments`] whose offsets are in device memory, owned or borrowed. Cloning is cheap.
#[derive(Clone, Debug)]
pub struct CudaSegments<'a> {
    bytes: View<'a, u8>,
    /// Keeps `bytes` alive, if they were uploaded.
    _owner: Option<Arc<Buffer<u8>>>,
    wide: bool,
    count: usize,
    items: usize,
}

/// `Segments<AnyOffsets>` of `kernels/scan/parameters.cuh`.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub(super) struct SegmentsArgument {
    address: u64,
    wide: u64,
    count: u32,
    padding: u32,
    items: u64,
}

impl CudaSegments<'static> {
    /// Copies the offsets to the device, and waits for that.
    ///
    /// # Errors
    /// [`Error::OutOfDeviceMemory`](crate::Error::OutOfDeviceMemory) if the card is full.
    pub fn upload(stream: &Stream, segments: &Segments<'_>) -> Result<Self> {
        let single = [0, segments.item_count() as u64];
        let (bytes, wide): (&[u8], _) = match segments.offsets {
            Offsets::Narrow(offsets) => (bytemuck::cast_slice(offsets), false),
            Offsets::Wide(offsets) => (bytemuck::cast_slice(offsets), true),
            Offsets::Single => (bytemuck::cast_slice(&single), true),
        };
        let owner = Arc::new(stream.upload(bytes)?);
        // SAFETY: the buffer is never written again, and the view is kept only beside its owner.
        let bytes = unsafe { View::from_raw(stream.gpu(), owner.address(), owner.len()) };
        Ok(Self {
            bytes,
            _owner: Some(owner),
            wide,
            count: segments.segment_count(),
            items: segments.item_count(),
        })
    }
}

impl<'a> CudaSegments<'a> {
    /// Borrows offsets that are on the device already. It checks them there, and waits for the
    /// answer.
    ///
    /// # Errors
    /// As [`Segments::new`].
    pub fn new<O: Offset>(stream: &Stream, offsets: View<'a, O>) -> Result<Self> {
        let count = segment_count(offsets.len())?;
        let offset = |i: usize| -> Result<O> { Ok(stream.download(offsets.slice(i..=i)?)?[0]) };
        let items = item_count(offset(0)?, offset(count)?)?;

        let sign = if is_signed::<O>() { "signed" } else { "unsigned" };
        let width = if size_of::<O>() == size_of::<u32>() { "int" } else { "long long" };
        let falls = CudaFindFirst::new(
            stream.gpu(),
            &format!("const {sign} {width}* offsets"),
            "return offsets[index] > offsets[index + 1];",
        )?;
        let mut first = stream.zeros(1)?;
        // SAFETY: the argument matches, and there are `count + 1` offsets.
        unsafe { falls.run(stream, count, first.view_mut(), &[&offsets])? };
        let at = stream.download(first.view())?[0] as usize;
        if at < count {
            return Err(unsorted(at, offset(at)?, offset(at + 1)?));
        }
        // SAFETY: just checked.
        unsafe { Self::new_unchecked(offsets, items) }
    }

    /// Borrows offsets without reading them or waiting, as when an earlier kernel on the same
    /// stream has yet to write them.
    ///
    /// # Safety
    /// Whenever a kernel reads them, they must be sorted, start at 0 and end at `items`. If they
    /// change, a plan must be given them again with [`set_segments`](super::CudaPlan::set_segments).
    ///
    /// # Errors
    /// [`Error::InvalidInput`](crate::Error::InvalidInput) if there are none, or over 2³².
    pub unsafe fn new_unchecked<O: Offset>(offsets: View<'a, O>, items: usize) -> Result<Self> {
        let count = segment_count(offsets.len())?;
        let wide = size_of::<O>() == size_of::<u64>();
        Ok(Self { bytes: offsets.cast()?, _owner: None, wide, count, items })
    }

    /// The number of segments.
    pub fn segment_count(&self) -> usize {
        self.count
    }

    /// The number of items in all segments together.
    pub fn item_count(&self) -> usize {
        self.items
    }

    /// Queues a load-balancing search, which sets `owners[index]` to the number of the segment of
    /// each item. [`CudaForEach`] hands segments and ranks to your own code instead.
    ///
    /// # Errors
    /// [`Error::InvalidInput`](crate::Error::InvalidInput) if `owners` does not have one value an
    /// item, or is on another card.
    pub fn search(&self, stream: &Stream, owners: ViewMut<'_, u32>) -> Result<()> {
        check_length("the output", owners.len(), self.items)?;
        let search =
            CudaForEach::new(stream.gpu(), "unsigned* owners", "owners[index] = segment;")?;
        // SAFETY: the argument matches, and has one value an item.
        unsafe { search.run(stream, self, &[&owners]) }
    }

    pub(super) fn offset_bytes(&self) -> usize {
        self.bytes.len()
    }

    pub(super) fn argument(&self, stream: &Stream) -> Result<SegmentsArgument> {
        stream.gpu().check_same("the list of offsets", self.bytes.ordinal())?;
        Ok(SegmentsArgument {
            address: self.bytes.address(),
            wide: self.wide.into(),
            count: self.count as u32,
            padding: 0,
            items: self.items as u64,
        })
    }
}
