//! Loading the driver, its errors, and the per-thread state that calls into it depend on.

use std::error::Error as _;
use std::ffi::CStr;
use std::marker::PhantomData;
use std::ptr;
use std::sync::OnceLock;

use super::{Version, sys};
use crate::{Error, Result};

const INSTALL: &str = "install NVIDIA driver 525 or later (https://www.nvidia.com/drivers); in a container, pass \
     the card in with `--gpus all`";

/// Loads and starts the driver, and returns the CUDA version that it supports.
/// Call this before any other function of the driver.
pub(super) fn start() -> Result<Version> {
    static STARTED: OnceLock<Result<Version, String>> = OnceLock::new();
    STARTED.get_or_init(load).clone().map_err(Error::CudaUnavailable)
}

fn load() -> Result<Version, String> {
    if let Err(error) = &*sys::DRIVER {
        let cause = error.source().unwrap_or(error);
        return Err(format!("the NVIDIA driver was not found ({cause}); {INSTALL}"));
    }
    // SAFETY: the library is there, and 0 is the only valid flag.
    match unsafe { sys::cuInit(0) } {
        sys::CUresult::CUDA_SUCCESS => {}
        sys::CUresult::CUDA_ERROR_NO_DEVICE => {
            return Err("the NVIDIA driver sees no card; check `nvidia-smi` and \
                        CUDA_VISIBLE_DEVICES"
                .into());
        }
        sys::CUresult::CUDA_ERROR_STUB_LIBRARY => {
            return Err(format!(
                "the {} that was found is a CUDA toolkit's stub, not the driver; take its folder \
                 out of LD_LIBRARY_PATH, or {INSTALL}",
                sys::FILE_NAME
            ));
        }
        status => {
            return Err(format!("the NVIDIA driver did not start: {}; {INSTALL}", text(status)));
        }
    }
    let mut number = 0;
    // SAFETY: `number` is writable. If the call fails it stays 0, which is refused below.
    unsafe { sys::cuDriverGetVersion(&mut number) };
    let version = Version { major: number as u32 / 1000, minor: number as u32 % 1000 / 10 };
    if version.major < 12 {
        return Err(format!("the driver supports CUDA {version}, but 12.0 is needed; {INSTALL}"));
    }
    Ok(version)
}

fn text(status: sys::CUresult) -> String {
    let mut message = ptr::null();
    // SAFETY: the driver leaves either null or a static C string in `message`.
    unsafe {
        sys::cuGetErrorString(status, &mut message);
        if message.is_null() {
            return format!("error {}", status as u32);
        }
        format!("{} (error {})", CStr::from_ptr(message).to_string_lossy(), status as u32)
    }
}

/// Turns a driver status into a result. `doing` completes "... while".
#[inline]
pub(super) fn check(status: sys::CUresult, doing: &str) -> Result<()> {
    match status {
        sys::CUresult::CUDA_SUCCESS => Ok(()),
        _ => Err(failure(status, doing)),
    }
}

#[cold]
fn failure(status: sys::CUresult, doing: &str) -> Error {
    match status {
        sys::CUresult::CUDA_ERROR_OUT_OF_MEMORY => {
            Error::OutOfDeviceMemory(format!("no room while {doing}"))
        }
        _ => Error::Driver(format!("{} while {doing}", text(status))),
    }
}

/// A driver handle that may cross threads.
#[derive(Debug)]
pub(super) struct Handle<T>(pub *mut T);

// SAFETY: the driver's API is thread-safe for contexts, streams, events, modules and functions.
// A graph is not, and is kept behind a lock.
unsafe impl<T> Send for Handle<T> {}
// SAFETY: as for `Send`.
unsafe impl<T> Sync for Handle<T> {}

impl<T> Clone for Handle<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for Handle<T> {}

/// Keeps a context current on this thread, then restores the caller's: PyTorch and the CUDA
/// runtime take the current context as the user's choice of device.
pub(super) struct Entered {
    pushed: bool,
    thread_bound: PhantomData<*mut ()>,
}

impl Entered {
    #[inline]
    pub fn new(context: Handle<sys::CUctx_st>) -> Result<Self> {
        let mut current = ptr::null_mut();
        // SAFETY: `current` is writable.
        check(unsafe { sys::cuCtxGetCurrent(&mut current) }, "reading the current context")?;
        let pushed = current != context.0;
        if pushed {
            // SAFETY: contexts are retained for the life of the process.
            check(unsafe { sys::cuCtxPushCurrent_v2(context.0) }, "entering the context")?;
        }
        Ok(Self { pushed, thread_bound: PhantomData })
    }
}

impl Drop for Entered {
    #[inline]
    fn drop(&mut self) {
        if self.pushed {
            // SAFETY: pops what `new` pushed on this thread.
            unsafe { sys::cuCtxPopCurrent_v2(&mut ptr::null_mut()) };
        }
    }
}

/// Runs a call that belongs to no stream, such as an allocation, so that it does not break a
/// graph capture that is under way. A garbage collector may drop a plan at any moment.
pub(super) fn outside_capture(call: impl FnOnce() -> sys::CUresult) -> sys::CUresult {
    let _relaxed = Relaxed::new();
    call()
}

/// While this lives, all of its thread's calls are as in [`outside_capture`].
pub(super) struct Relaxed {
    former: sys::CUstreamCaptureMode,
    thread_bound: PhantomData<*mut ()>,
}

impl Relaxed {
    pub fn new() -> Self {
        let mut mode = sys::CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_RELAXED;
        // SAFETY: `mode` holds a valid mode and receives the thread's former one.
        unsafe { sys::cuThreadExchangeStreamCaptureMode(&mut mode) };
        Self { former: mode, thread_bound: PhantomData }
    }
}

impl Drop for Relaxed {
    fn drop(&mut self) {
        // SAFETY: as in `new`.
        unsafe { sys::cuThreadExchangeStreamCaptureMode(&mut self.former) };
    }
}
