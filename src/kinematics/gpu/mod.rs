//! The passes on a GPU. The kernels are in `kernels/kinematics`.

mod ensemble;
mod host;
mod inverse;
mod kernels;
mod layout;
mod pipeline;
mod plan;
mod steps;
mod streaming;
mod sweeps;

pub use ensemble::CudaEnsemble;
pub(super) use host::{HostEnsemble, HostPlan};
pub use plan::CudaPlan;
