//! Tensors of residue kinds and torsions to atom14 or atom37 positions, and back.
//!
//! For the standard amino acids the tree follows from the kinds, so nothing is planned, and every
//! call may bring other sequences and other chains. [`Residues`] says what a batch holds.
//! [`AtomsFromTorsions`] builds its atoms and [`TorsionsFromAtoms`] measures them, each with its
//! gradient. Arrays are flat, with one row after another, as a contiguous tensor is.
//!
//! ```
//! use kinscan::cuda::Device;
//! use kinscan::residues::{AtomsFromTorsions, Residues, TorsionsFromAtoms};
//!
//! // A helix of ten alanines: phi, psi, omega and four chi angles for each.
//! let kinds = [0; 10];
//! let torsions = [-1.0, -0.8, 3.1, 0.0, 0.0, 0.0, 0.0_f64].repeat(10);
//! let residues = Residues::new(&kinds);
//! let mut positions = vec![0.0; 10 * 14 * 3];
//! AtomsFromTorsions::new(residues, &torsions).run(&Device::Cpu, &mut positions, None)?;
//!
//! let (mut measured, mut defined) = (vec![0.0; 10 * 7], vec![0; 10 * 7]);
//! TorsionsFromAtoms::new(residues, &positions).run(&Device::Cpu, &mut measured, &mut defined)?;
//! assert_eq!(defined[..7], [0, 1, 1, 0, 0, 0, 0]);
//! assert!((measured[1] - torsions[1]).abs() < 1e-12);
//! # Ok::<(), kinscan::Error>(())
//! ```

mod batch;
mod build;
mod call;
mod cpu;
mod gpu;
mod kinds;
mod measure;
mod table;

pub use batch::{Angles, Chains, Convention, Residues, Width};
pub use build::{AtomsFromTorsions, Gradients};
pub use measure::TorsionsFromAtoms;
pub use table::geometry_table;
