//! Residue tensors, against `Protein` and against finite differences, on both devices.

#[macro_use]
#[path = "../common/devices.rs"]
mod devices;

mod batches;
mod building;
mod gradients;
mod measuring;
mod refusals;
mod resident;
mod support;
