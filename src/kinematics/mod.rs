//! Forests of rigid transforms, and the passes between internal coordinates and positions.
//!
//! A [`Forest`] is topology alone: each node hangs from its parent by a bond or a jump. Its
//! *internal coordinates* are [`Forest::row_count`] rows of four numbers:
//!
//! | Row | Holds |
//! |---|---|
//! | `node`, if bonded | `[length, angle, torsion, offset]` |
//! | `node`, if a root or jump | the translation `[x, y, z, 0]`, in the parent's frame |
//! | after the nodes' rows, one for each root or jump in node order | the rotation vector `[x, y, z, 0]` |
//!
//! A [`Plan`] runs the forward and inverse passes, and [their derivatives](Pass), on either device, for one forest or a
//! [`Batch`] of them. A forest is planned only once, so a plan for a new batch of known forests
//! takes microseconds. An [`Ensemble`] runs many conformers of one forest. [`CudaPlan`] and
//! [`CudaEnsemble`] do the same for data that stays on a GPU.
//!
//! ```
//! use kinscan::cuda::Device;
//! use kinscan::kinematics::{Dof, Forest, Plan};
//!
//! let forest = Forest::from_parents([-1, 0, 1, 2])?;
//! let mut positions = [[0.0, 1.0, 0.0], [0.0, 0.0, 0.0], [1.0, 0.0, 0.0], [1.0, 1.0, 0.0]];
//! let mut internal = vec![[0.0_f64; 4]; forest.row_count()];
//! let mut plan = Plan::new(&forest, &Device::Cpu)?;
//! plan.inverse(&positions, &mut internal)?;
//!
//! // Turn about the bond from node 1 to node 2, from cis to trans.
//! let torsion = forest.index(2, Dof::Torsion).expect("node 2 is bonded");
//! internal.as_flattened_mut()[torsion] = std::f64::consts::PI;
//! plan.forward(&internal, &mut positions)?;
//! assert!((positions[3][1] + 1.0).abs() < 1e-12);
//! # Ok::<(), kinscan::Error>(())
//! ```

pub(crate) mod angles;
mod batch;
pub(crate) mod cpu;
mod encoding;
mod ensemble;
mod forest;
mod frame;
mod gather;
mod gpu;
mod index;
mod parts;
mod pass;
mod passes;
mod plan;
pub(crate) mod real;
mod spanning;
mod topology;

pub use batch::{Batch, Forests};
pub use ensemble::Ensemble;
pub use forest::{Dof, Forest, Joint};
pub use frame::Frame;
pub use gpu::{CudaEnsemble, CudaPlan};
pub use pass::{Function, Pass};
pub use plan::Plan;
pub use real::Real;

/// The passes on flat numbers and stacks of conformers, as the Python package needs them.
#[doc(hidden)]
pub mod flat {
    pub use super::ensemble::Variation;
    pub use super::gather::{Gather, IndexMap, Items, Run};
    pub use super::gpu::CudaPasses;
    pub use super::pass::Subject;
    pub use super::passes::Passes;
}
