//! Finding the CUDA driver and NVRTC, compiling and caching kernels, device memory and launches.
//!
//! Both libraries are loaded at run time, so a build needs no CUDA toolkit and a machine without
//! them gets [`Error::CudaUnavailable`](crate::Error::CudaUnavailable), never a panic. Every type
//! here can be used from any thread, and no call changes the thread's current CUDA context.
//!
//! ```no_run
//! use kinscan::cuda::{Gpu, Launch};
//!
//! let gpu = Gpu::new(0)?;
//! let stream = gpu.stream()?;
//! let source = r#"extern "C" __global__ void scale(float* values, float factor) {
//!     values[threadIdx.x] *= factor;
//! }"#;
//! let scale = gpu.compile(source)?.kernel("scale")?;
//! let mut values = stream.upload(&[1.0f32, 2.0, 3.0])?;
//! let launch = Launch::new(1, values.len());
//! // SAFETY: the arguments match the kernel's, and there is one thread a value.
//! unsafe { scale.launch(&stream, launch, &[&values.view_mut(), &2.0f32])? };
//! assert_eq!(stream.download(values.view())?, [2.0, 4.0, 6.0]);
//! # Ok::<(), kinscan::Error>(())
//! ```

pub(crate) mod arrays;
mod cache;
mod capture;
mod driver;
mod gpu;
mod graph;
mod headers;
mod kernel;
mod locate;
mod memo;
mod memory;
#[cfg(feature = "kinematics")]
mod mirror;
mod nvrtc;
mod place;
mod pool;
mod stream;
mod survey;
mod sys;
mod transfer;
mod turns;
mod twin;
mod view;
mod workspace;

pub use arrays::{Input, Output};
pub use gpu::{Device, Gpu, Properties};
pub use graph::Graph;
pub use headers::write_headers;
pub use kernel::{Argument, Kernel, Launch, Module};
pub use locate::add_nvrtc_path;
pub(crate) use memo::Memo;
pub use memory::{Buffer, PinnedBuffer};
pub use nvrtc::{Nvrtc, compile_for};
pub(crate) use place::Destination;
pub use place::{Place, Scratch};
pub use stream::{Event, Stream};
pub use survey::{Card, Survey, Version, survey};
pub(crate) use turns::Turns;
pub(crate) use twin::{twin, twin_checks};
pub use view::{View, ViewMut};
#[cfg(feature = "kinematics")]
pub(crate) use {mirror::Mirror, pool::Setup, workspace::Workspace};
