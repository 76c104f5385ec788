//! The scan against a serial loop, on the CPU and on a GPU.

#[macro_use]
#[path = "../common/devices.rs"]
mod devices;
#[path = "../common/random.rs"]
mod random;

mod arrays;
mod cases;
mod cpu;
mod cuda;
mod cuda_large;
mod cuda_plans;
mod operators;
