//! Compiled modules, their kernels, and launching them.

use std::collections::HashMap;
use std::ffi::{CString, c_void};
use std::ptr;
use std::sync::{Arc, Mutex, PoisonError};

use super::driver::{Handle, check, outside_capture};
use super::{Buffer, Gpu, Stream, View, ViewMut, sys};
use crate::{Error, Result};
use bytemuck::Pod;

/// The most arguments of one launch; their pointers are gathered on the stack.
const MAX_ARGUMENTS: usize = 64;

/// A context's modules by source. Each has its own lock, so that threads compile different
/// sources at once and the same source only once.
pub(super) type Modules = Mutex<HashMap<String, Arc<Mutex<Option<Handle<sys::CUmod_st>>>>>>;

impl Gpu {
    /// Compiles CUDA C++17 for this card. The source can include `<kinscan/scan/...>`, but no
    /// standard or toolkit header. The result is cached on disk, and stays loaded until the
    /// process ends.
    ///
    /// # Errors
    /// [`Error::Compile`] with the compiler's log if the source is wrong.
    pub fn compile(&self, source: &str) -> Result<Module> {
        let mut modules = self.context.modules.lock().unwrap_or_else(PoisonError::into_inner);
        let slot = modules.entry(source.into()).or_default().clone();
        drop(modules);
        let mut slot = slot.lock().unwrap_or_else(PoisonError::into_inner);
        let handle = match *slot {
            Some(handle) => handle,
            None => *slot.insert(self.load(source)?),
        };
        Ok(Module { gpu: self.clone(), handle })
    }

    fn load(&self, source: &str) -> Result<Handle<sys::CUmod_st>> {
        let cubin = self.context.nvrtc.compile(source, self.properties().architecture())?;
        let _entered = self.enter()?;
        let mut module = ptr::null_mut();
        // SAFETY: the context is current, and the image is NVRTC's, whole. The driver copies it.
        let status = outside_capture(|| unsafe {
            sys::cuModuleLoadData(&mut module, cubin.as_ptr().cast())
        });
        check(status, "loading compiled kernels")?;
        Ok(Handle(module))
    }
}

/// The kernels of one source, loaded on one card.
#[derive(Clone, Debug)]
pub struct Module {
    gpu: Gpu,
    handle: Handle<sys::CUmod_st>,
}

impl Module {
    /// The `extern "C" __global__` function called `name`, allowed all the shared memory that
    /// the card has for a block.
    ///
    /// # Errors
    /// [`Error::InvalidInput`] if the module has no such kernel.
    pub fn kernel(&self, name: &str) -> Result<Kernel> {
        use sys::CUfunction_attribute::*;
        let missing = || {
            Error::InvalidInput(format!("the source has no extern \"C\" kernel called {name:?}"))
        };
        let c_name = CString::new(name).map_err(|_| missing())?;
        let _entered = self.gpu.enter()?;
        let mut function = ptr::null_mut();
        // SAFETY: modules are never unloaded, and `function` is writable.
        let status = outside_capture(|| unsafe {
            sys::cuModuleGetFunction(&mut function, self.handle.0, c_name.as_ptr())
        });
        if status == sys::CUresult::CUDA_ERROR_NOT_FOUND {
            return Err(missing());
        }
        let doing = format!("launching the kernel {name}");
        check(status, &doing)?;

        // The function is shared with every other `Gpu` of this card, so the card's real limit
        // is set here and a lowered one is enforced at launch.
        let limit = self.gpu.context.properties.shared_memory_per_block as i32;
        let mut fixed = 0;
        // SAFETY: the function is live and `fixed` is writable.
        unsafe {
            let (read, set) = (
                CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES,
                CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES,
            );
            check(sys::cuFuncGetAttribute(&mut fixed, read, function), &doing)?;
            check(sys::cuFuncSetAttribute(function, set, limit - fixed), &doing)?;
        }
        Ok(Kernel {
            gpu: self.gpu.clone(),
            handle: Handle(function),
            static_shared_bytes: fixed as usize,
            doing: doing.into(),
        })
    }
}

/// The shape of a one-dimensional launch.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Launch {
    /// Blocks in the grid. With none, nothing is launched.
    pub blocks: usize,
    /// Threads in a block.
    pub threads: usize,
    /// Bytes of dynamic shared memory for each block.
    pub shared_bytes: usize,
    /// Whether the driver must have all blocks on the card together, whatever else is running.
    pub(crate) cooperative: bool,
}

impl Launch {
    /// `blocks` blocks of `threads` threads each, with no dynamic shared memory.
    pub fn new(blocks: usize, threads: usize) -> Self {
        Self { blocks, threads, shared_bytes: 0, cooperative: false }
    }

    /// The same shape, with this much dynamic shared memory for each block.
    #[must_use]
    pub fn with_shared_bytes(self, shared_bytes: usize) -> Self {
        Self { shared_bytes, ..self }
    }
}

/// A kernel, ready to launch on any stream of its card.
#[derive(Clone, Debug)]
pub struct Kernel {
    gpu: Gpu,
    handle: Handle<sys::CUfunc_st>,
    static_shared_bytes: usize,
    /// Names the kernel in errors.
    doing: Arc<str>,
}

impl Kernel {
    /// How many blocks of this shape one multiprocessor holds at once; 0 if one is too large.
    ///
    /// # Errors
    /// [`Error::Driver`] if the driver refuses the shape.
    pub fn blocks_per_multiprocessor(&self, threads: usize, shared_bytes: usize) -> Result<usize> {
        let properties = self.gpu.properties();
        let shared = shared_bytes.saturating_add(self.static_shared_bytes);
        if shared > properties.shared_memory_per_block || threads > 1024 {
            return Ok(0);
        }
        let _entered = self.gpu.enter()?;
        let mut blocks = 0;
        // SAFETY: the function is live and `blocks` is writable.
        let status = unsafe {
            sys::cuOccupancyMaxActiveBlocksPerMultiprocessor(
                &mut blocks,
                self.handle.0,
                threads as i32,
                shared_bytes,
            )
        };
        check(status, "computing a kernel's occupancy")?;
        Ok((blocks as usize).min(properties.shared_memory_per_multiprocessor / shared.max(1)))
    }

    /// Queues the kernel on `stream`. It allocates nothing and does not wait.
    ///
    /// # Safety
    /// `arguments` must match the kernel's parameters in number, order and layout. The kernel
    /// must stay within its buffers, and write only to those that the caller may write to.
    ///
    /// # Errors
    /// [`Error::InvalidInput`] if the stream or a buffer is on another card, the shape is past
    /// the card's limits, or there are over 64 arguments. A fault while the kernel runs is
    /// reported by the next call that waits.
    pub unsafe fn launch(
        &self,
        stream: &Stream,
        launch: Launch,
        arguments: &[&dyn Argument],
    ) -> Result<()> {
        let gpu = stream.gpu();
        gpu.check_same("a kernel", self.gpu.ordinal())?;
        self.check_shape(gpu, launch, arguments.len())?;
        let mut pointers = [ptr::null_mut::<c_void>(); MAX_ARGUMENTS];
        for (pointer, argument) in pointers.iter_mut().zip(arguments) {
            *pointer = argument.value(gpu)?.cast_mut();
        }
        if launch.blocks == 0 {
            return Ok(());
        }
        let _entered = gpu.enter()?;
        let (function, stream, arguments) = (self.handle.0, stream.handle.0, pointers.as_mut_ptr());
        let [blocks, threads, shared] =
            [launch.blocks, launch.threads, launch.shared_bytes].map(|count| count as u32);
        // SAFETY: the handles are live, and the driver copies the arguments before it returns.
        // The caller vouches for what the kernel does with them.
        let status = unsafe {
            if launch.cooperative {
                sys::cuLaunchCooperativeKernel(
                    function, blocks, 1, 1, threads, 1, 1, shared, stream, arguments,
                )
            } else {
                let extra = ptr::null_mut();
                sys::cuLaunchKernel(
                    function, blocks, 1, 1, threads, 1, 1, shared, stream, arguments, extra,
                )
            }
        };
        check(status, &self.doing)
    }

    fn check_shape(&self, gpu: &Gpu, launch: Launch, arguments: usize) -> Result<()> {
        let shared = launch.shared_bytes.saturating_add(self.static_shared_bytes);
        let shared_limit = (gpu.properties().shared_memory_per_block)
            .min(self.gpu.properties().shared_memory_per_block);
        let limits = [
            ("blocks", launch.blocks, i32::MAX as usize),
            ("threads a block", launch.threads, 1024),
            ("bytes of shared memory a block", shared, shared_limit),
            ("arguments", arguments, MAX_ARGUMENTS),
        ];
        match limits.into_iter().find(|(_, asked, limit)| asked > limit) {
            None => Ok(()),
            Some((what, asked, limit)) => Err(Error::InvalidInput(format!(
                "{} needs {asked} {what}, but the limit is {limit}",
                self.doing
            ))),
        }
    }
}

/// What a kernel can be given: any [`Pod`] by value, or device memory as a pointer to its first
/// value. A null pointer is `0u64`.
pub trait Argument: sealed::Value {}

impl<T: sealed::Value> Argument for T {}

mod sealed {
    pub trait Value {
        /// Points to the argument's bytes, if it can be used on `gpu`.
        fn value(&self, gpu: &super::Gpu) -> crate::Result<*const std::ffi::c_void>;
    }
}

impl<T: Pod> sealed::Value for T {
    fn value(&self, _: &Gpu) -> Result<*const c_void> {
        Ok(ptr::from_ref(self).cast())
    }
}

impl<T: Pod> sealed::Value for View<'_, T> {
    fn value(&self, gpu: &Gpu) -> Result<*const c_void> {
        gpu.check_same("a buffer", self.ordinal())?;
        self.address.value(gpu)
    }
}

impl<T: Pod> sealed::Value for ViewMut<'_, T> {
    fn value(&self, gpu: &Gpu) -> Result<*const c_void> {
        self.0.value(gpu)
    }
}

impl<T: Pod> sealed::Value for Buffer<T> {
    fn value(&self, gpu: &Gpu) -> Result<*const c_void> {
        self.whole.value(gpu)
    }
}
