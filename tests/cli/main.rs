//! The `kinscan` command, run as a user runs it.

#[path = "../common/angles.rs"]
mod angles;

mod bench;
mod bonds;
mod conversions;
mod devices;
#[cfg(unix)]
mod interruptions;
mod ligands;
mod modelling;
mod outputs;
mod sets;
#[cfg(target_os = "linux")]
mod sizes;
mod solvers;
mod support;
mod torsions;
mod trajectories;
