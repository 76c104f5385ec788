//! What every call into the library shares: releasing the GIL, threads, errors, devices and arrays.

use std::process;
use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Mutex, PoisonError};

use bytemuck::Pod;
use kinscan::Error;
use kinscan::cuda::{Device, Gpu};
use numpy::{Element, PyArray1, PyArray2, PyArrayMethods, PyReadonlyArrayDyn};
use pyo3::exceptions::{PyMemoryError, PyOSError, PyRuntimeError, PyValueError};
use pyo3::prelude::*;
use rayon::{ThreadPool, ThreadPoolBuilder};

static IMPORTING_PROCESS: AtomicU32 = AtomicU32::new(0);

pub fn note_importing_process() {
    IMPORTING_PROCESS.store(process::id(), Ordering::Relaxed);
}

/// Runs `work` with the GIL released, and turns its error into an exception.
pub fn detached<T: Send>(
    py: Python<'_>,
    work: impl FnOnce() -> kinscan::Result<T> + Send,
) -> PyResult<T> {
    match pool_after_fork(py)? {
        None => py.detach(work),
        Some(pool) => py.detach(|| pool.install(work)),
    }
    .map_err(exception)
}

/// A forked child, such as a `DataLoader` worker, inherits rayon's global pool without its threads
/// and would wait on it for ever. So it gets a pool of its own.
///
/// The lock is only taken under the GIL, which a fork holds too, so no child inherits it locked.
fn pool_after_fork(_gil: Python<'_>) -> PyResult<Option<&'static ThreadPool>> {
    static POOL: Mutex<Option<(u32, &'static ThreadPool)>> = Mutex::new(None);
    let process = process::id();
    if !is_forked() {
        return Ok(None);
    }
    let mut slot = POOL.lock().unwrap_or_else(PoisonError::into_inner);
    if slot.is_none_or(|(owner, _)| owner != process) {
        *slot = Some((process, Box::leak(Box::new(new_pool()?))));
    }
    Ok(slot.map(|(_, pool)| pool))
}

pub fn is_forked() -> bool {
    process::id() != IMPORTING_PROCESS.load(Ordering::Relaxed)
}

pub fn new_pool() -> PyResult<ThreadPool> {
    ThreadPoolBuilder::new().build().map_err(|cause| PyRuntimeError::new_err(cause.to_string()))
}

pub fn exception(error: Error) -> PyErr {
    let message = error.to_string();
    match error {
        // Given a number, `OSError` makes the right subclass, such as `FileNotFoundError`.
        Error::Io { path, cause, .. } => match cause.raw_os_error() {
            Some(number) if cfg!(unix) => {
                let reason = cause.to_string().replace(&format!(" (os error {number})"), "");
                PyOSError::new_err((number, reason, path.map(|path| path.into_os_string())))
            }
            _ => std::io::Error::new(cause.kind(), message).into(),
        },
        Error::Parse { .. }
        | Error::InvalidInput(_)
        | Error::InvalidTree(_)
        | Error::Unrepresentable(_) => PyValueError::new_err(message),
        Error::OutOfMemory(_) | Error::OutOfDeviceMemory(_) => PyMemoryError::new_err(message),
        _ => PyRuntimeError::new_err(message),
    }
}

/// Opens the device called `cpu`, `auto`, `cuda` or `cuda:N`.
pub fn open_device(name: &str) -> kinscan::Result<Device> {
    match (name, name.strip_prefix("cuda:").map(str::parse)) {
        ("cpu", _) => Ok(Device::Cpu),
        ("auto", _) => Ok(Device::auto()),
        ("cuda", _) => Gpu::new(0).map(Device::Cuda),
        (_, Some(Ok(ordinal))) => Gpu::new(ordinal).map(Device::Cuda),
        _ => Err(Error::InvalidInput(format!(
            "{name:?} is not a device: those are \"cpu\", \"cuda\", \"cuda:N\" and \"auto\""
        ))),
    }
}

/// A C-contiguous array as rows of `N` numbers.
pub fn rows<'a, T: Element, const N: usize>(
    array: &'a PyReadonlyArrayDyn<'_, T>,
) -> PyResult<&'a [[T; N]]> {
    Ok(array.as_slice()?.as_chunks().0)
}

/// Hands rows of `N` numbers to NumPy.
pub fn matrix<T: Element + Pod, const N: usize>(
    py: Python<'_>,
    rows: Vec<[T; N]>,
) -> PyResult<Bound<'_, PyArray2<T>>> {
    let count = rows.len();
    PyArray1::from_vec(py, rows.into_flattened()).reshape([count, N])
}

/// Hands indices to NumPy, with −1 for none.
pub fn indices(
    py: Python<'_>,
    indices: impl IntoIterator<Item = impl Into<Option<usize>>>,
) -> Bound<'_, PyArray1<i64>> {
    let signed = indices.into_iter().map(|index| index.into().map_or(-1, |index| index as i64));
    PyArray1::from_iter(py, signed)
}
