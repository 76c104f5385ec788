//! A call's arrays, in memory that NumPy or PyTorch owns.
//!
//! An array comes as its [`Memory`], also on the host, since that is the cheapest way to hand over a tensor.
//! The library checks the sizes. The Python half vouches for the rest: each array is contiguous, of the
//! right type, where the [`Target`] says, and alive until the call returns, and each result is new.

use bytemuck::Pod;
use kinscan::cuda::{Input, Output, Place, Stream};
use kinscan::{Error, Result};
use pyo3::intern;
use pyo3::prelude::*;

use crate::call::{detached, exception, open_device};
use crate::foreign::{Memory, Queue};

/// A device's name, for arrays in host memory. Or a stream, and a function that gives a tensor of so
/// many bytes of scratch for it.
pub type Target<'py> = (Option<String>, Option<(Queue, Bound<'py, PyAny>)>);

/// A call's arrays, to be taken in order, and its stream if they are on a card.
pub struct Arrays<'a> {
    memories: std::vec::IntoIter<Option<Memory>>,
    stream: Option<&'a Stream>,
}

impl<'a> Arrays<'a> {
    pub fn new(memories: Vec<Option<Memory>>, stream: Option<&'a Stream>) -> Self {
        Self { memories: memories.into_iter(), stream }
    }

    pub fn input<V: Pod>(&mut self) -> Result<Option<Input<'a, V>>> {
        let read = |memory: Memory| match self.stream {
            None => memory.read_on_host().map(Input::Host),
            Some(stream) => memory.read(stream).map(Input::Cuda),
        };
        self.memories.next().flatten().map(read).transpose()
    }

    pub fn output<V: Pod>(&mut self) -> Result<Option<Output<'a, V>>> {
        let write = |memory: Memory| match self.stream {
            None => memory.write_on_host().map(Output::Host),
            Some(stream) => memory.write(stream).map(Output::Cuda),
        };
        self.memories.next().flatten().map(write).transpose()
    }

    /// Runs `work` on the remaining arrays without the GIL, at the place that `target` names.
    pub fn run(
        mut self,
        py: Python<'_>,
        (device, queue): Target<'_>,
        scratch_bytes: usize,
        work: impl FnOnce(Place<'_>, &mut Self) -> Result<()> + Send,
    ) -> PyResult<()> {
        let (Some(stream), Some((_, allocate))) = (self.stream, queue) else {
            let name = device.as_deref().unwrap_or("cpu");
            return detached(py, || work((&open_device(name)?).into(), &mut self));
        };
        let scratch = (scratch_bytes > 0).then(|| allocate.call1((scratch_bytes,))).transpose()?;
        let address = |own: &Bound<'_, PyAny>| own.call_method0(intern!(py, "data_ptr"))?.extract();
        let memory = Memory(scratch.as_ref().map_or(Ok(0), address)?, scratch_bytes);
        detached(py, || {
            // SAFETY: the scratch is new from PyTorch's allocator, which gives it out again only for
            // later work on the same stream.
            work(unsafe { Place::with_memory(stream, memory.write(stream)?) }, &mut self)
        })
    }
}

pub fn stream_of((_, queue): &Target<'_>) -> PyResult<Option<Stream>> {
    queue.as_ref().map(|(queue, _)| queue.stream()).transpose().map_err(exception)
}

pub fn needed<A>(array: Result<Option<A>>) -> Result<A> {
    array?.ok_or_else(|| Error::InvalidInput("an array that the call needs is missing".into()))
}
