//! The scan on CUDA: the host side of `kernels/scan/`.

mod launcher;
mod layout;
mod plan;
mod prefetch;
mod search;
mod segments;
mod shape;
mod source;

pub(super) use plan::scratch_bytes;
pub use plan::{CudaPlan, PlanOptions};
pub use search::{CudaFindFirst, CudaForEach};
pub use segments::CudaSegments;
pub use source::Fusion;

use crate::cuda::{Argument, Kernel, Launch, Stream};
use crate::{Error, Result};

/// Launches a kernel whose parameters are one of ours and then the user's, without allocating.
///
/// # Safety
/// As [`Kernel::launch`].
unsafe fn launch_with(
    kernel: &Kernel,
    stream: &Stream,
    launch: Launch,
    ours: &dyn Argument,
    users: &[&dyn Argument],
) -> Result<()> {
    const MOST: usize = 63;
    let mut arguments = [ours; MOST + 1];
    let arguments = arguments.get_mut(..=users.len()).ok_or_else(|| {
        Error::InvalidInput(format!("there are {} arguments, but the limit is {MOST}", users.len()))
    })?;
    arguments[1..].copy_from_slice(users);
    // SAFETY: the caller's promise.
    unsafe { kernel.launch(stream, launch, arguments) }
}
