//! PyTorch's streams and device memory, as `kinscan.torch` describes them.

use bytemuck::Pod;
use kinscan::cuda::{Gpu, Stream, View, ViewMut};
use kinscan::{Error, Result};
use pyo3::prelude::*;

/// A card's number, and PyTorch's current stream on it.
#[derive(Clone, Copy, PartialEq, Eq, Hash, FromPyObject)]
pub struct Queue(usize, usize);

impl Queue {
    pub fn stream(self) -> Result<Stream> {
        // SAFETY: PyTorch's streams are in the primary context, and the current one outlives a call.
        Ok(unsafe { Stream::from_raw(&Gpu::new(self.0)?, self.1 as *mut _) })
    }
}

/// The address and the size in bytes of a contiguous tensor, on the call's card or on the host.
#[derive(Clone, Copy, FromPyObject)]
pub struct Memory(pub u64, pub usize);

impl Memory {
    pub fn read<T: Pod>(self, stream: &Stream) -> Result<View<'_, T>> {
        // SAFETY: PyTorch reuses a tensor's memory only after the work queued on its stream.
        unsafe { View::<u8>::from_raw(stream.gpu(), self.address()?, self.1) }.cast()
    }

    pub fn write<T: Pod>(self, stream: &Stream) -> Result<ViewMut<'_, T>> {
        // SAFETY: as in `read`, and an output is a new tensor that nothing else refers to.
        unsafe { ViewMut::<u8>::from_raw(stream.gpu(), self.address()?, self.1) }.cast()
    }

    pub fn read_on_host<'a, T: Pod>(self) -> Result<&'a [T]> {
        let (start, count) = self.on_host::<T>()?;
        // SAFETY: the pointer is aligned and not null, and the caller keeps the array during the call.
        Ok(unsafe { std::slice::from_raw_parts(start, count) })
    }

    pub fn write_on_host<'a, T: Pod>(self) -> Result<&'a mut [T]> {
        let (start, count) = self.on_host::<T>()?;
        // SAFETY: as in `read_on_host`, and an output is a new array that nothing else refers to.
        Ok(unsafe { std::slice::from_raw_parts_mut(start, count) })
    }

    fn on_host<T>(self) -> Result<(*mut T, usize)> {
        match (self.address()? as *mut T, self.1 / size_of::<T>()) {
            (_, 0) => Ok((std::ptr::dangling_mut(), 0)),
            (start, count) if start.is_aligned() => Ok((start, count)),
            _ => Err(Error::InvalidInput("kinscan was given a tensor that is not aligned".into())),
        }
    }

    fn address(self) -> Result<u64> {
        if self.0 == 0 && self.1 > 0 {
            return Err(Error::InvalidInput(
                "kinscan was given a tensor that has no memory".into(),
            ));
        }
        Ok(self.0)
    }
}
