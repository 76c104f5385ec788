//! Where a call runs, and the scratch that it needs on a stream.

use super::pool::Setup;
use super::workspace::Workspace;
use super::{Device, Gpu, Stream, ViewMut};
#[cfg(doc)]
use crate::Error;
use crate::Result;

/// Device memory for the calls on a stream to work in.
///
/// Any stream of its card may use it: calls take turns, and a captured graph gets memory of its own.
pub struct Scratch {
    workspace: Workspace,
    bytes: usize,
    ordinal: usize,
}

impl Scratch {
    /// It serves any call whose `scratch_bytes` are at most `bytes`.
    ///
    /// # Errors
    /// [`Error::OutOfDeviceMemory`] if the card is full.
    pub fn new(gpu: &Gpu, bytes: usize) -> Result<Self> {
        Ok(Self {
            workspace: Workspace::new(Setup::new(gpu)?, (), bytes)?,
            bytes,
            ordinal: gpu.ordinal(),
        })
    }

    /// Lends the memory to `work`, which queues on `stream`.
    pub(crate) fn lend(
        &mut self,
        stream: &Stream,
        work: impl FnOnce(ViewMut<'_, u8>) -> Result<()>,
    ) -> Result<()> {
        stream.gpu().check_same("the scratch", self.ordinal)?;
        self.workspace.queue(stream, |address| {
            // SAFETY: the workspace gives that many bytes, which no other work is using.
            work(unsafe { ViewMut::from_raw(stream.gpu(), address, self.bytes) })
        })
    }
}

/// Where a call runs.
///
/// A `&Device` converts to it, for arrays in host memory. On a GPU those are copied there and back.
pub struct Place<'a>(pub(crate) Destination<'a>);

pub(crate) enum Destination<'a> {
    Device(&'a Device),
    Stream(&'a Stream, &'a mut Scratch),
    WithMemory(&'a Stream, ViewMut<'a, u8>),
}

impl<'a> From<&'a Device> for Place<'a> {
    fn from(device: &'a Device) -> Self {
        Self(Destination::Device(device))
    }
}

impl<'a> Place<'a> {
    /// A stream, for arrays on its card. The call only queues work: it copies nothing, does not wait,
    /// and can be captured in a graph.
    pub fn stream(stream: &'a Stream, scratch: &'a mut Scratch) -> Self {
        Self(Destination::Stream(stream, scratch))
    }

    /// Likewise, with scratch from another allocator. `memory` must have the call's `scratch_bytes`,
    /// aligned to 16. What it holds does not matter.
    ///
    /// # Safety
    /// No other work may use `memory` while the call's kernels run. Earlier and later work on the same
    /// stream may.
    pub unsafe fn with_memory(stream: &'a Stream, memory: ViewMut<'a, u8>) -> Self {
        Self(Destination::WithMemory(stream, memory))
    }
}
