//! Filling and copying device memory on a stream.
//!
//! The safe calls that touch host memory wait for the stream, so no copy outlives its borrow.

use super::driver::{Entered, check};
use super::{Buffer, Stream, View, ViewMut, sys};
#[cfg(doc)]
use crate::Error;
use crate::Result;
use crate::error::check_length;
use bytemuck::Pod;

impl Stream {
    /// Allocates a copy of `values` on the card, and waits until it is ready for any stream.
    ///
    /// # Errors
    /// [`Error::OutOfDeviceMemory`] if it does not fit, and those of [`Stream::synchronize`].
    pub fn upload<T: Pod>(&self, values: &[T]) -> Result<Buffer<T>> {
        let mut buffer = Buffer::uninitialised(self.gpu(), values.len())?;
        self.copy_to_device(values, buffer.view_mut())?;
        Ok(buffer)
    }

    /// Allocates `len` values with all bytes zero, and waits until they are ready for any stream.
    ///
    /// # Errors
    /// [`Error::OutOfDeviceMemory`] if they do not fit, and those of [`Stream::synchronize`].
    pub fn zeros<T: Pod>(&self, len: usize) -> Result<Buffer<T>> {
        let mut buffer = Buffer::uninitialised(self.gpu(), len)?;
        self.wait_for("allocating device memory", || self.fill_zero(buffer.view_mut()))?;
        Ok(buffer)
    }

    /// Waits for the queued work and returns a copy of `source`.
    ///
    /// # Errors
    /// Those of [`Stream::copy_to_host`].
    pub fn download<T: Pod>(&self, source: View<'_, T>) -> Result<Vec<T>> {
        let mut values = bytemuck::zeroed_vec(source.len());
        self.copy_to_host(source, &mut values)?;
        Ok(values)
    }

    /// Copies from the host after the queued work, and waits until that is done.
    ///
    /// # Errors
    /// [`Error::InvalidInput`] if the lengths differ or the view is on another card, and those of
    /// [`Stream::synchronize`].
    pub fn copy_to_device<T: Pod>(&self, source: &[T], target: ViewMut<'_, T>) -> Result<()> {
        // SAFETY: the copy ends before the borrow of `source` does.
        self.wait_for("copying from the host", || unsafe {
            self.queue_copy_to_device(source, target)
        })
    }

    /// Copies to the host after the queued work, and waits until that is done.
    ///
    /// # Errors
    /// [`Error::InvalidInput`] if the lengths differ or the view is on another card, and those of
    /// [`Stream::synchronize`].
    pub fn copy_to_host<T: Pod>(&self, source: View<'_, T>, target: &mut [T]) -> Result<()> {
        // SAFETY: the copy ends before the borrow of `target` does.
        self.wait_for("copying to the host", || unsafe { self.queue_copy_to_host(source, target) })
    }

    /// Queues a copy from the host. From a [`PinnedBuffer`](super::PinnedBuffer) it overlaps
    /// with the host's and other streams' work.
    ///
    /// # Safety
    /// `source` must stay allocated and unchanged until the stream has done the copy.
    ///
    /// # Errors
    /// [`Error::InvalidInput`] if the lengths differ or the view is on another card.
    pub unsafe fn queue_copy_to_device<T: Pod>(
        &self,
        source: &[T],
        target: ViewMut<'_, T>,
    ) -> Result<()> {
        let Some(_entered) = self.prepare(target.view(), source.len())? else { return Ok(()) };
        let (from, bytes) = (source.as_ptr().cast(), size_of_val(source));
        // SAFETY: both sides have `bytes` bytes, and the caller keeps the host's alive.
        let status =
            unsafe { sys::cuMemcpyHtoDAsync_v2(target.address(), from, bytes, self.handle.0) };
        check(status, "copying to the device")
    }

    /// Queues a copy to the host. Into a [`PinnedBuffer`](super::PinnedBuffer) it overlaps with
    /// the host's and other streams' work.
    ///
    /// # Safety
    /// `target` must stay allocated and unused until the stream has done the copy.
    ///
    /// # Errors
    /// [`Error::InvalidInput`] if the lengths differ or the view is on another card.
    pub unsafe fn queue_copy_to_host<T: Pod>(
        &self,
        source: View<'_, T>,
        target: &mut [T],
    ) -> Result<()> {
        let Some(_entered) = self.prepare(source, target.len())? else { return Ok(()) };
        let (to, bytes) = (target.as_mut_ptr().cast(), source.bytes());
        // SAFETY: both sides have `bytes` bytes, any bytes are a valid `T`, and the caller keeps
        // the host's alive.
        let status =
            unsafe { sys::cuMemcpyDtoHAsync_v2(to, source.address(), bytes, self.handle.0) };
        check(status, "copying to the host")
    }

    /// Queues a copy within the card.
    ///
    /// # Errors
    /// [`Error::InvalidInput`] if the lengths differ or a view is on another card.
    pub fn copy<T: Pod>(&self, source: View<'_, T>, target: ViewMut<'_, T>) -> Result<()> {
        self.gpu().check_same("a buffer", target.ordinal())?;
        let Some(_entered) = self.prepare(source, target.len())? else { return Ok(()) };
        let (from, to) = (source.address(), target.address());
        // SAFETY: both views have that many bytes, and a buffer is freed only after queued work.
        let status = unsafe { sys::cuMemcpyDtoDAsync_v2(to, from, source.bytes(), self.handle.0) };
        check(status, "copying within the device")
    }

    /// Queues setting every byte of `target` to zero.
    ///
    /// # Errors
    /// [`Error::InvalidInput`] if the view is on another card.
    pub fn fill_zero<T: Pod>(&self, target: ViewMut<'_, T>) -> Result<()> {
        let target = target.view();
        let Some(_entered) = self.prepare(target, target.len())? else { return Ok(()) };
        // SAFETY: the view has that many bytes, and a buffer is freed only after queued work.
        let status =
            unsafe { sys::cuMemsetD8Async(target.address(), 0, target.bytes(), self.handle.0) };
        check(status, "clearing device memory")
    }

    /// Checks a transfer between `view` and `len` values elsewhere, and enters the context
    /// unless there is nothing to move.
    fn prepare<T: Pod>(&self, view: View<'_, T>, len: usize) -> Result<Option<Entered>> {
        self.gpu().check_same("a buffer", view.ordinal())?;
        check_length("the other side of a copy with device memory", len, view.len())?;
        (view.bytes() > 0).then(|| self.gpu().enter()).transpose()
    }

    fn wait_for(&self, doing: &str, work: impl FnOnce() -> Result<()>) -> Result<()> {
        let _entered = self.gpu().enter()?;
        self.refuse_capture(doing)?;
        work()?;
        self.synchronize()
    }
}
