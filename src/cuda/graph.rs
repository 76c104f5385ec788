//! Capturing a stream's work once and replaying it with one call.

use std::sync::{Mutex, PoisonError};
use std::{mem, ptr};

use super::driver::{Handle, check, outside_capture};
use super::{Gpu, Stream, sys};
#[cfg(doc)]
use crate::Error;
use crate::Result;

/// Recorded work, from [`Stream::capture`]. Its arguments and addresses are frozen; the contents
/// of its buffers are read afresh at each launch.
#[derive(Debug)]
pub struct Graph {
    gpu: Gpu,
    /// The driver does not synchronise access to graphs.
    executable: Mutex<Handle<sys::CUgraphExec_st>>,
}

impl Stream {
    /// Records what `work` queues on this stream, without running it.
    ///
    /// # Errors
    /// Those of `work`, in which a call that waits for the stream or allocates is an
    /// [`Error::InvalidInput`]. [`Error::Driver`] on the legacy default stream, which cannot be
    /// captured. The stream stays usable after an error.
    pub fn capture(&self, work: impl FnOnce() -> Result<()>) -> Result<Graph> {
        let _entered = self.gpu().enter()?;
        self.refuse_capture("another capture")?;
        // Other threads stay free to allocate and synchronise meanwhile.
        let mode = sys::CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_THREAD_LOCAL;
        // SAFETY: the stream is live.
        check(unsafe { sys::cuStreamBeginCapture_v2(self.handle.0, mode) }, "starting a capture")?;
        let abandon = Abandon(self);
        work()?;
        mem::forget(abandon);

        let (mut graph, mut executable) = (ptr::null_mut(), ptr::null_mut());
        // SAFETY: both are writable. The executable does not refer to the graph that it is from.
        unsafe {
            check(sys::cuStreamEndCapture(self.handle.0, &mut graph), "ending a capture")?;
            let status = sys::cuGraphInstantiateWithFlags(&mut executable, graph, 0);
            sys::cuGraphDestroy(graph);
            check(status, "instantiating a graph")?;
        }
        Ok(Graph { gpu: self.gpu().clone(), executable: Mutex::new(Handle(executable)) })
    }
}

/// Ends a capture whose work failed or panicked.
struct Abandon<'a>(&'a Stream);

impl Drop for Abandon<'_> {
    fn drop(&mut self) {
        let mut graph = ptr::null_mut();
        // SAFETY: the stream is live, and a graph that comes back is ours.
        unsafe {
            sys::cuStreamEndCapture(self.0.handle.0, &mut graph);
            if !graph.is_null() {
                sys::cuGraphDestroy(graph);
            }
        }
    }
}

impl Graph {
    /// Queues the recorded work on any stream of the same card.
    ///
    /// # Safety
    /// Every buffer and plan that the work used must still be alive: a graph holds only addresses.
    /// Nothing else may use those that it writes, a scan's plan among them, while it runs.
    ///
    /// # Errors
    /// [`Error::InvalidInput`] for a stream of another card.
    pub unsafe fn launch(&self, stream: &Stream) -> Result<()> {
        stream.gpu().check_same("a graph", self.gpu.ordinal())?;
        let _entered = self.gpu.enter()?;
        let executable = self.executable.lock().unwrap_or_else(PoisonError::into_inner);
        // SAFETY: both handles are live, and the caller vouches for the memory.
        check(unsafe { sys::cuGraphLaunch(executable.0, stream.handle.0) }, "launching a graph")
    }
}

impl Drop for Graph {
    fn drop(&mut self) {
        if let Ok(_entered) = self.gpu.enter() {
            let executable = self.executable.get_mut().unwrap_or_else(PoisonError::into_inner);
            // SAFETY: the graph is ours. The driver lets launches in flight finish.
            outside_capture(|| unsafe { sys::cuGraphExecDestroy(executable.0) });
        }
    }
}
