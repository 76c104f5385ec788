//! The passes on a GPU. The kernels are in `kernels/kinematics`.
//!
//! A plan has three kinds of device memory:
//!
//! | | Holds | Made |
//! |---|---|---|
//! | [`Part`] | a forest's tiles and stencils, with indices that count from its own first node | once for a forest and card |
//! | [member table](members) | where each part's tiles, nodes and rows stand in the batch | for each batch |
//! | [`Workspace`](crate::cuda::Workspace) | the scratch | for each batch, and again for each captured graph |

mod cells;
mod ensemble;
mod gather;
mod host;
mod kernels;
mod launch;
mod layout;
mod members;
mod part;
mod passes;
mod pipeline;
mod plan;
mod programs;
mod steps;
mod streaming;
mod transposed;

pub use ensemble::CudaEnsemble;
pub(super) use ensemble::Groups;
pub(super) use gather::CudaGather;
pub(super) use host::HostPasses;
pub(super) use kernels::TileSize;
pub(super) use part::Part;
pub use passes::CudaPasses;
pub use plan::CudaPlan;
