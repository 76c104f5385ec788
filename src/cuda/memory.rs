//! Owned memory: on the device, and page-locked on the host.

use std::ops::{Deref, DerefMut, RangeBounds};
use std::ptr::{self, NonNull};
use std::{fmt, slice};

use super::driver::{check, outside_capture};
use super::{Gpu, View, ViewMut, sys};
use crate::{Error, Result};
use bytemuck::Pod;

/// The driver aligns every allocation, on the device or pinned, at least this well.
const ALIGNMENT: usize = 256;

/// Device memory that holds values of `T`: the device's `Box<[T]>`. Made by
/// [`Stream::upload`](super::Stream::upload) and [`Stream::zeros`](super::Stream::zeros).
///
/// It is aligned to 256 bytes and usable on any stream of its card. Dropping it waits for the
/// work queued on the card, so keep buffers for reuse where speed matters.
#[derive(Debug)]
pub struct Buffer<T: Pod> {
    pub(super) whole: View<'static, T>,
    gpu: Gpu,
}

impl<T: Pod> Buffer<T> {
    /// The caller must fill the buffer before handing it out.
    pub(super) fn uninitialised(gpu: &Gpu, len: usize) -> Result<Self> {
        const { assert!(align_of::<T>() <= ALIGNMENT) };
        let address = allocate(gpu, len.saturating_mul(size_of::<T>()))?;
        // SAFETY: the allocation is large enough, and the view is lent out only with `self`.
        Ok(Self { whole: unsafe { View::from_raw(gpu, address, len) }, gpu: gpu.clone() })
    }

    /// The card that holds the memory.
    pub fn gpu(&self) -> &Gpu {
        &self.gpu
    }

    /// The number of values.
    pub fn len(&self) -> usize {
        self.whole.len()
    }

    /// Whether there are no values.
    pub fn is_empty(&self) -> bool {
        self.whole.is_empty()
    }

    /// The device pointer to the first value; null if there is none.
    pub fn address(&self) -> u64 {
        self.whole.address
    }

    /// All the values, to read.
    pub fn view(&self) -> View<'_, T> {
        self.whole
    }

    /// All the values, to write.
    pub fn view_mut(&mut self) -> ViewMut<'_, T> {
        ViewMut(self.whole)
    }

    /// The values in `range`, to read.
    ///
    /// # Errors
    /// [`Error::InvalidInput`] if the range runs backwards or past the end.
    pub fn slice(&self, range: impl RangeBounds<usize>) -> Result<View<'_, T>> {
        self.view().slice(range)
    }

    /// The values in `range`, to write.
    ///
    /// # Errors
    /// [`Error::InvalidInput`] if the range runs backwards or past the end.
    pub fn slice_mut(&mut self, range: impl RangeBounds<usize>) -> Result<ViewMut<'_, T>> {
        self.view_mut().slice(range)
    }
}

impl<T: Pod> Drop for Buffer<T> {
    fn drop(&mut self) {
        free(&self.gpu, self.whole.address);
    }
}

pub(super) fn allocate(gpu: &Gpu, bytes: usize) -> Result<u64> {
    if bytes == 0 {
        return Ok(0);
    }
    let _entered = gpu.enter()?;
    let mut address = 0;
    let status = if bytes > gpu.properties().memory {
        // The driver calls some absurd sizes invalid instead.
        sys::CUresult::CUDA_ERROR_OUT_OF_MEMORY
    } else {
        // SAFETY: the context is current and `address` is writable.
        outside_capture(|| unsafe { sys::cuMemAlloc_v2(&mut address, bytes) })
    };
    check_allocation(gpu, bytes, status).map(|()| address)
}

pub(super) fn check_allocation(gpu: &Gpu, bytes: usize, status: sys::CUresult) -> Result<()> {
    if status == sys::CUresult::CUDA_ERROR_OUT_OF_MEMORY {
        return Err(Error::OutOfDeviceMemory(format!(
            "{} MiB are needed, but the {} has {} MiB free",
            bytes.div_ceil(1 << 20),
            gpu.properties().name,
            gpu.free_memory()? >> 20
        )));
    }
    check(status, "allocating device memory")
}

pub(super) fn free(gpu: &Gpu, address: u64) {
    if address != 0
        && let Ok(_entered) = gpu.enter()
    {
        // SAFETY: the address came from `cuMemAlloc` and is freed once. Such memory, unlike a
        // stream-ordered pool's, is released only after the work queued on the card has finished.
        outside_capture(|| unsafe { sys::cuMemFree_v2(address) });
    }
}

impl Gpu {
    /// Whether `bytes` lie in one allocation of page-locked memory, which the card can copy directly.
    #[cfg(feature = "kinematics")]
    pub(crate) fn is_pinned(&self, bytes: &[u8]) -> Result<bool> {
        use sys::CUpointer_attribute::*;
        let _entered = self.enter()?;
        let mut names = [CU_POINTER_ATTRIBUTE_RANGE_START_ADDR, CU_POINTER_ATTRIBUTE_RANGE_SIZE];
        // Memory that the driver does not know leaves these zero.
        let (mut start, mut size, address) = (0_u64, 0_u64, bytes.as_ptr() as u64);
        let mut places = [&raw mut start, &raw mut size].map(<*mut u64>::cast);
        // SAFETY: each of the two attributes is 64 bits, and has its place. Any address may be asked about.
        let status = unsafe {
            sys::cuPointerGetAttributes(2, names.as_mut_ptr(), places.as_mut_ptr(), address)
        };
        check(status, "asking whether host memory is locked")?;
        Ok(start <= address && address + bytes.len() as u64 <= start + size)
    }
}

/// Page-locked host memory, which the card reads and writes at the full speed of its bus.
/// It dereferences to a slice, so every copy of a [`Stream`](super::Stream) takes it.
pub struct PinnedBuffer<T: Pod> {
    values: NonNull<T>,
    len: usize,
    gpu: Gpu,
}

// SAFETY: it owns its plain-data values as a `Box<[T]>` does.
unsafe impl<T: Pod + Send> Send for PinnedBuffer<T> {}
// SAFETY: as for `Send`.
unsafe impl<T: Pod + Sync> Sync for PinnedBuffer<T> {}

impl<T: Pod> PinnedBuffer<T> {
    /// Allocates `len` values with all bytes zero. Locking pages is slow: reuse the buffer.
    ///
    /// # Errors
    /// [`Error::OutOfDeviceMemory`] if the host cannot lock that much memory.
    pub fn zeros(gpu: &Gpu, len: usize) -> Result<Self> {
        const { assert!(align_of::<T>() <= ALIGNMENT) };
        // At least one byte, so that there is always a real pointer to free.
        let bytes = len.saturating_mul(size_of::<T>()).max(1);
        let _entered = gpu.enter()?;
        let mut pointer = ptr::null_mut();
        let status = outside_capture(|| {
            // SAFETY: the context is current and `pointer` is writable.
            unsafe { sys::cuMemHostAlloc(&mut pointer, bytes, sys::CU_MEMHOSTALLOC_PORTABLE) }
        });
        let doing = format!("locking {bytes} bytes of host memory");
        check(status, &doing)?;
        let values = NonNull::new(pointer).ok_or(Error::OutOfDeviceMemory(doing))?;
        // SAFETY: the allocation has `bytes` bytes, and zeros are a valid `T`.
        unsafe { values.cast::<u8>().write_bytes(0, bytes) };
        Ok(Self { values: values.cast(), len, gpu: gpu.clone() })
    }
}

impl<T: Pod> Deref for PinnedBuffer<T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        // SAFETY: `self` owns `len` aligned, initialised values.
        unsafe { slice::from_raw_parts(self.values.as_ptr(), self.len) }
    }
}

impl<T: Pod> DerefMut for PinnedBuffer<T> {
    fn deref_mut(&mut self) -> &mut [T] {
        // SAFETY: `self` owns `len` aligned, initialised values, and is borrowed uniquely.
        unsafe { slice::from_raw_parts_mut(self.values.as_ptr(), self.len) }
    }
}

impl<T: Pod> fmt::Debug for PinnedBuffer<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("PinnedBuffer").field("len", &self.len).finish_non_exhaustive()
    }
}

impl<T: Pod> Drop for PinnedBuffer<T> {
    fn drop(&mut self) {
        if let Ok(_entered) = self.gpu.enter() {
            // SAFETY: the pointer came from `cuMemHostAlloc` and is freed once.
            outside_capture(|| unsafe { sys::cuMemFreeHost(self.values.as_ptr().cast()) });
        }
    }
}
