//! Protein kinematics and a load-balanced segmented scan, on CPU threads and CUDA.
//!
//! | Module | Its job | Feature |
//! |---|---|---|
//! | [`solve`] | fitting to coordinates, minimising an energy, closing and filling loops | `protein` |
//! | [`protein`] | a structure as a forest: named torsions, editing, building, sampling | `protein` |
//! | [`trajectory`] | many frames of one topology: XTC and DCD files, and their torsions | `protein` |
//! | [`residues`] | tensors of residue kinds and torsions to atom14 or atom37, and back | `protein` |
//! | [`structure`] | PDB, mmCIF, GRO, PQR, SDF and MOL files | `structure` |
//! | [`kinematics`] | any forest, and its forward, inverse and gradient passes | `kinematics` |
//! | [`scan`] | the segmented scan, for any value and operator | |
//! | [`cuda`] | devices, their memory and their kernels | |
//!
//! The feature `pdbtbx` adds conversions between a structure and a `pdbtbx::PDB`. All features are
//! on by default. Lengths are in ångströms and angles in radians.
//!
//! The crates whose types stand in signatures are re-exported, at the versions that kinscan uses.

#[cfg(feature = "cli")]
#[doc(hidden)]
pub mod cli;
pub mod cuda;
mod error;
#[cfg(feature = "kinematics")]
pub mod kinematics;
mod memory;
#[cfg(feature = "protein")]
mod plot;
#[cfg(feature = "protein")]
pub mod protein;
#[cfg(feature = "protein")]
pub mod residues;
pub mod scan;
#[cfg(feature = "protein")]
pub mod solve;
#[cfg(feature = "protein")]
mod splitmix;
#[cfg(feature = "structure")]
pub mod structure;
#[cfg(feature = "structure")]
#[doc(hidden)]
pub mod text;
#[cfg(feature = "protein")]
pub mod trajectory;

pub use bytemuck;
pub use error::{Error, Result};
#[cfg(feature = "kinematics")]
pub use glam;
pub use half;
#[doc(hidden)]
pub use memory::check_memory;
#[cfg(any(feature = "kinematics", feature = "structure"))]
pub use nalgebra;
#[cfg(feature = "pdbtbx")]
pub use pdbtbx;

#[cfg(all(doctest, feature = "pdbtbx"))]
#[doc = include_str!("../docs/files.md")]
struct FilesPage;

#[cfg(doctest)]
#[doc = include_str!("../docs/gpu.md")]
struct GpuPage;

#[cfg(all(doctest, feature = "protein"))]
#[doc = include_str!("../docs/bonds.md")]
struct BondsPage;

#[cfg(all(doctest, feature = "protein"))]
#[doc = include_str!("../docs/torsions.md")]
struct TorsionsPage;

#[cfg(all(doctest, feature = "protein"))]
#[doc = include_str!("../docs/ligands.md")]
struct LigandsPage;

#[cfg(all(doctest, feature = "protein"))]
#[doc = include_str!("../docs/internal-coordinates.md")]
struct InternalCoordinatesPage;

#[cfg(all(doctest, feature = "protein"))]
#[doc = include_str!("../docs/residues.md")]
struct ResiduesPage;

#[cfg(all(doctest, feature = "protein"))]
#[doc = include_str!("../docs/arrays.md")]
struct ArraysPage;

#[cfg(all(doctest, feature = "protein"))]
#[doc = include_str!("../docs/trajectories.md")]
struct TrajectoriesPage;

#[cfg(doctest)]
#[doc = include_str!("../docs/scan.md")]
struct ScanPage;

#[cfg(doctest)]
#[doc = include_str!("../docs/cuda-blocks.md")]
struct CudaBlocksPage;

#[cfg(all(doctest, feature = "protein"))]
#[doc = include_str!("../docs/solvers.md")]
struct SolversPage;

#[cfg(all(doctest, feature = "protein"))]
#[doc = include_str!("../docs/loops.md")]
struct LoopsPage;

#[cfg(all(doctest, feature = "kinematics"))]
#[doc = include_str!("../docs/conventions.md")]
struct ConventionsPage;

#[cfg(all(doctest, feature = "kinematics"))]
#[doc = include_str!("../docs/derivatives.md")]
struct DerivativesPage;

#[cfg(all(doctest, feature = "protein"))]
#[doc = include_str!("../README.md")]
struct Readme;
