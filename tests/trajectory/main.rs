//! Trajectory files, the torsions of stacks, and proteins from memory. The Python tests hold the same
//! code to files that other programs write and read.

#[macro_use]
#[path = "../common/devices.rs"]
mod devices;
#[path = "../common/angles.rs"]
mod angles;

mod arrays;
mod dcd;
mod dihedrals;
mod files;
mod support;
