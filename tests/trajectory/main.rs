//! Trajectory files, the torsions of stacks, and proteins from memory. The Python tests hold the same
//! code to files that other programs write and read.

#[macro_use]
#[path = "../common/devices.rs"]
mod devices;

mod arrays;
mod dcd;
mod dihedrals;
mod files;
mod support;
