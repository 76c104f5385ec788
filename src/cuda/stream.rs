//! Streams, and the events that order and time them.

use std::ffi::c_void;
use std::ptr;
use std::time::Duration;

use super::driver::{Handle, check, outside_capture};
use super::{Gpu, sys};
use crate::{Error, Result};

/// A queue of work on one card. Work runs in the order queued, while the host goes on.
#[derive(Debug)]
pub struct Stream {
    gpu: Gpu,
    pub(super) handle: Handle<sys::CUstream_st>,
    owned: bool,
}

impl Gpu {
    /// Makes a stream that is independent of all others, the default stream included.
    ///
    /// # Errors
    /// [`Error::Driver`] if the driver refuses.
    pub fn stream(&self) -> Result<Stream> {
        let _entered = self.enter()?;
        let mut handle = ptr::null_mut();
        let flags = sys::CUstream_flags::CU_STREAM_NON_BLOCKING as u32;
        // SAFETY: the context is current and `handle` is writable.
        check(unsafe { sys::cuStreamCreate(&mut handle, flags) }, "making a stream")?;
        Ok(Stream { gpu: self.clone(), handle: Handle(handle), owned: true })
    }
}

impl Stream {
    /// Borrows another library's `CUstream` or `cudaStream_t`. Null is the legacy default stream.
    /// It makes no driver call, so it can be done for each piece of work.
    ///
    /// # Safety
    /// `handle` must be null, or a stream of `gpu`'s primary context that outlives the result.
    pub unsafe fn from_raw(gpu: &Gpu, handle: *mut c_void) -> Self {
        Self { gpu: gpu.clone(), handle: Handle(handle.cast()), owned: false }
    }

    /// The `CUstream`, which is also a `cudaStream_t`.
    pub fn raw(&self) -> *mut c_void {
        self.handle.0.cast()
    }

    /// The card that the stream feeds.
    pub fn gpu(&self) -> &Gpu {
        &self.gpu
    }

    /// Waits until all queued work has finished.
    ///
    /// # Errors
    /// [`Error::Driver`] if a kernel faulted, and [`Error::InvalidInput`] during a capture.
    pub fn synchronize(&self) -> Result<()> {
        let _entered = self.gpu.enter()?;
        self.refuse_capture("waiting for a stream")?;
        // SAFETY: the stream is live.
        check(unsafe { sys::cuStreamSynchronize(self.handle.0) }, "waiting for a stream")
    }

    /// Marks the point after all work queued so far.
    ///
    /// # Errors
    /// [`Error::Driver`] if the driver refuses.
    pub fn record(&self) -> Result<Event> {
        let event = Event::new(&self.gpu)?;
        event.record(self)?;
        Ok(event)
    }

    /// Holds back later work on this stream until `event` has passed. The host does not wait.
    ///
    /// # Errors
    /// [`Error::Driver`] if the driver refuses.
    pub fn wait(&self, event: &Event) -> Result<()> {
        let _entered = self.gpu.enter()?;
        // SAFETY: the stream and the event are live.
        let status = unsafe { sys::cuStreamWaitEvent(self.handle.0, event.handle.0, 0) };
        check(status, "queueing a wait for an event")
    }

    /// How long the card takes over what `work` queues on this stream. Waits for it to finish.
    ///
    /// # Errors
    /// Those of `work` and of [`Stream::synchronize`].
    pub fn time(&self, work: impl FnOnce() -> Result<()>) -> Result<Duration> {
        let (start, end) = (Event::new(&self.gpu)?, Event::new(&self.gpu)?);
        start.record(self)?;
        work()?;
        end.record(self)?;
        self.synchronize()?;
        end.duration_since(&start)
    }

    /// Needs the context.
    pub(super) fn is_capturing(&self, doing: &str) -> Result<bool> {
        let mut status = sys::CUstreamCaptureStatus::CU_STREAM_CAPTURE_STATUS_NONE;
        // SAFETY: the stream is live and `status` is writable.
        check(unsafe { sys::cuStreamIsCapturing(self.handle.0, &mut status) }, doing)?;
        Ok(status != sys::CUstreamCaptureStatus::CU_STREAM_CAPTURE_STATUS_NONE)
    }

    /// Stops a call that would wait on the host from spoiling a capture. Needs the context.
    pub(super) fn refuse_capture(&self, doing: &str) -> Result<()> {
        if !self.is_capturing(doing)? {
            return Ok(());
        }
        Err(Error::InvalidInput(format!(
            "{doing} cannot be part of a CUDA graph; do it before or after the capture"
        )))
    }
}

impl Drop for Stream {
    fn drop(&mut self) {
        if self.owned
            && let Ok(_entered) = self.gpu.enter()
        {
            // SAFETY: the stream is ours. The driver lets its queued work finish.
            outside_capture(|| unsafe { sys::cuStreamDestroy_v2(self.handle.0) });
        }
    }
}

/// A point in a stream's work, from [`Stream::record`].
#[derive(Debug)]
pub struct Event {
    gpu: Gpu,
    pub(super) handle: Handle<sys::CUevent_st>,
}

impl Event {
    fn new(gpu: &Gpu) -> Result<Self> {
        Self::with_flags(gpu, sys::CUevent_flags::CU_EVENT_DEFAULT)
    }

    /// One that only orders work, which costs the card less.
    pub(super) fn untimed(gpu: &Gpu) -> Result<Self> {
        Self::with_flags(gpu, sys::CUevent_flags::CU_EVENT_DISABLE_TIMING)
    }

    pub(super) fn gpu(&self) -> &Gpu {
        &self.gpu
    }

    fn with_flags(gpu: &Gpu, flags: sys::CUevent_flags) -> Result<Self> {
        let _entered = gpu.enter()?;
        let mut handle = ptr::null_mut();
        // SAFETY: the context is current and `handle` is writable.
        check(unsafe { sys::cuEventCreate(&mut handle, flags as u32) }, "making an event")?;
        Ok(Self { gpu: gpu.clone(), handle: Handle(handle) })
    }

    pub(super) fn record(&self, stream: &Stream) -> Result<()> {
        let _entered = self.gpu.enter()?;
        // SAFETY: the event and the stream are live.
        check(unsafe { sys::cuEventRecord(self.handle.0, stream.handle.0) }, "recording an event")
    }

    /// Waits until the work before the event has finished.
    ///
    /// # Errors
    /// [`Error::Driver`] if a kernel faulted.
    pub fn synchronize(&self) -> Result<()> {
        let _entered = self.gpu.enter()?;
        // SAFETY: the event is live.
        check(unsafe { sys::cuEventSynchronize(self.handle.0) }, "waiting for an event")
    }

    /// The card's time from `earlier` to this event, or zero if this came first. Waits for both.
    ///
    /// # Errors
    /// [`Error::InvalidInput`] for events of two cards, and [`Error::Driver`] if a kernel faulted.
    pub fn duration_since(&self, earlier: &Event) -> Result<Duration> {
        self.gpu.check_same("an event", earlier.gpu.ordinal())?;
        earlier.synchronize()?;
        self.synchronize()?;
        let _entered = self.gpu.enter()?;
        let mut milliseconds = 0.0;
        // SAFETY: both events are live, and `milliseconds` is writable.
        let status =
            unsafe { sys::cuEventElapsedTime(&mut milliseconds, earlier.handle.0, self.handle.0) };
        check(status, "timing events")?;
        Ok(Duration::try_from_secs_f64(f64::from(milliseconds) / 1e3).unwrap_or_default())
    }
}

impl Drop for Event {
    fn drop(&mut self) {
        if let Ok(_entered) = self.gpu.enter() {
            // SAFETY: the event is ours. The driver keeps it until it has passed.
            outside_capture(|| unsafe { sys::cuEventDestroy_v2(self.handle.0) });
        }
    }
}
