//! Residue tensors, against `Protein` and against finite differences, on both devices.

#[macro_use]
#[path = "../common/devices.rs"]
mod devices;
#[path = "../common/angles.rs"]
mod angles;

mod batches;
mod building;
mod gradients;
mod measuring;
mod refusals;
mod resident;
mod support;
