//! Device memory that is allocated, filled and freed without waiting for the card's other work.
//!
//! A card has two streams for this. The *set-up* stream allocates and fills, and never waits for
//! another, so a copy from ordinary memory returns promptly. The *release* stream waits for the last
//! work of each plan that is dropped, and then frees.

use std::sync::{Arc, PoisonError};
use std::{mem, process, ptr};

use super::driver::{Entered, Handle, Relaxed, check, outside_capture};
use super::{Event, Gpu, Stream, ViewMut, capture, memory, sys};
use crate::Result;
use bytemuck::Pod;

/// The pool keeps this much freed memory for reuse, and gives the rest back to the driver.
const KEPT_BYTES: u64 = 64 << 20;

pub(super) struct Pool {
    /// A card without the driver's pools gets plain allocations, whose freeing waits.
    handle: Option<Handle<sys::CUmemPoolHandle_st>>,
    setup: Stream,
    release: Stream,
    /// A forked child inherits all of this, but must not touch it.
    process: u32,
}

impl Pool {
    fn new(gpu: &Gpu) -> Result<Self> {
        use sys::CUmemPool_attribute::*;
        const DOING: &str = "making a memory pool";
        // SAFETY: zeros are valid in every field. A location is two `int`s, its type and its card,
        // which cudarc names differently for each version of CUDA.
        let properties = unsafe {
            let mut properties: sys::CUmemPoolProps = mem::zeroed();
            properties.allocType = sys::CUmemAllocationType::CU_MEM_ALLOCATION_TYPE_PINNED;
            let on_card = sys::CUmemLocationType::CU_MEM_LOCATION_TYPE_DEVICE as i32;
            (&raw mut properties.location)
                .cast::<[i32; 2]>()
                .write([on_card, gpu.ordinal() as i32]);
            properties
        };
        // Reusing memory whose release is still to come would make the set-up stream wait.
        let (mut handle, mut kept, mut reuses_early) = (ptr::null_mut(), KEPT_BYTES, 0_i32);
        // SAFETY: the context is current, `handle` is writable, and each value has its attribute's type.
        let handle = unsafe {
            match sys::cuMemPoolCreate(&mut handle, &properties) {
                sys::CUresult::CUDA_ERROR_NOT_SUPPORTED => None,
                status => {
                    check(status, DOING)?;
                    let set =
                        |name, value| check(sys::cuMemPoolSetAttribute(handle, name, value), DOING);
                    set(CU_MEMPOOL_ATTR_RELEASE_THRESHOLD, (&raw mut kept).cast())?;
                    set(
                        CU_MEMPOOL_ATTR_REUSE_ALLOW_INTERNAL_DEPENDENCIES,
                        (&raw mut reuses_early).cast(),
                    )?;
                    Some(Handle(handle))
                }
            }
        };
        Ok(Self { handle, setup: gpu.stream()?, release: gpu.stream()?, process: process::id() })
    }

    /// Holds back all later freeing until `event` has passed.
    pub fn release_after(&self, event: &Event) {
        if self.process == process::id() {
            let _relaxed = Relaxed::new();
            // If this fails the context is broken, and nothing runs that could use the memory.
            self.release.wait(event).ok();
        }
    }
}

/// Memory from a card's pool. Whoever queues work on it must call [`Pool::release_after`] before
/// dropping it, as a [`Workspace`](super::Workspace) does.
pub(crate) struct Pooled {
    pub(super) pool: &'static Pool,
    address: u64,
}

impl Pooled {
    pub fn address(&self) -> u64 {
        self.address
    }
}

impl Drop for Pooled {
    fn drop(&mut self) {
        let Pool { handle, release, process, .. } = self.pool;
        if *process != process::id() {
            return;
        }
        if handle.is_none() {
            memory::free(release.gpu(), self.address);
        } else if let Ok(_entered) = release.gpu().enter() {
            // SAFETY: the address came from the pool and is freed once, after all work that uses it.
            outside_capture(|| unsafe { sys::cuMemFreeAsync(self.address, release.handle.0) });
        }
    }
}

/// Queues allocations and copies on a card's set-up stream, even while another is being captured.
pub(crate) struct Setup {
    pub(super) pool: &'static Pool,
    /// What has been allocated, and is not yet a workspace's to look after.
    pub(super) pending: Vec<Arc<Pooled>>,
    _relaxed: Relaxed,
    _entered: Entered,
}

impl Setup {
    pub fn new(gpu: &Gpu) -> Result<Self> {
        let (entered, relaxed) = (gpu.enter()?, Relaxed::new());
        capture::drop_released();
        let mut slot = gpu.context.pool.lock().unwrap_or_else(PoisonError::into_inner);
        // Like its context, a pool lasts as long as the process.
        let pool = match *slot {
            Some(pool) => pool,
            None => *slot.insert(Box::leak(Box::new(Pool::new(gpu)?))),
        };
        Ok(Self { pool, pending: Vec::new(), _relaxed: relaxed, _entered: entered })
    }

    pub fn stream(&self) -> &Stream {
        &self.pool.setup
    }

    /// `bytes` bytes, aligned to 256, that start with `values`. The rest is not initialised.
    pub fn allocate<T: Pod>(&mut self, bytes: usize, values: &[T]) -> Result<Arc<Pooled>> {
        let (stream, bytes) = (&self.pool.setup, bytes.max(size_of_val(values)).max(1));
        let mut address = 0;
        match self.pool.handle {
            None => address = memory::allocate(stream.gpu(), bytes)?,
            Some(pool) => {
                // SAFETY: the context is current, the handles are live, and `address` is writable.
                let status = unsafe {
                    sys::cuMemAllocFromPoolAsync(&mut address, bytes, pool.0, stream.handle.0)
                };
                memory::check_allocation(stream.gpu(), bytes, status)?;
            }
        }
        let memory = Arc::new(Pooled { pool: self.pool, address });
        self.pending.push(memory.clone());
        // SAFETY: the allocation is new and large enough. Our values are never page-locked, so the
        // driver has taken its own copy by the time that it returns.
        unsafe {
            let target = ViewMut::from_raw(stream.gpu(), address, values.len());
            stream.queue_copy_to_device(values, target)?;
        }
        Ok(memory)
    }
}

impl Drop for Setup {
    fn drop(&mut self) {
        if !self.pending.is_empty() {
            // After an error, copies may be under way into memory that is about to be freed.
            self.pool.setup.synchronize().ok();
        }
    }
}
