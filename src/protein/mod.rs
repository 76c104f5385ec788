//! Structures as kinematic forests: bonds, named torsions, editing, custom trees, building and sampling.
//!
//! A [`Protein`] is a [`Structure`](crate::structure::Structure) with a tree along its real bonds. It
//! may hold anything that a file does: nucleic acids, ligands, waters and several models.
//!
//! ```
//! use kinscan::protein::{Edit, Protein};
//!
//! let mut protein = Protein::read("data/1ubq.pdb.gz")?;
//! let psi = "A:30:psi".parse()?;
//! protein.edit(&[Edit::SetTorsion(psi, 2.0)])?;
//! assert!((protein.torsion(psi)?.value - 2.0).abs() < 1e-9);
//! # Ok::<(), kinscan::Error>(())
//! ```

pub(crate) mod chemistry;
pub(crate) mod formats;
pub(crate) mod geometry;
mod model;
pub(crate) mod modelling;
mod periodic;
mod select;
pub(crate) mod topology;
mod torsions;

pub use crate::plot::Ramachandran;
pub use formats::arrays::PaddedAtoms;
pub use formats::file::InternalCoordinates;
pub use formats::layout::PaddedResidue;
pub use formats::sequence::Sequence;
pub use formats::table::{FrameTable, TorsionTable};
pub use model::Protein;
pub use modelling::build::BuildOptions;
pub use modelling::edit::Edit;
pub use modelling::mutate::{Mutation, Rotamer};
pub use modelling::rebuilt::Rebuilt;
pub use modelling::sample::Sampler;
pub use modelling::strain::{Strain, StrainTally};
pub use select::ids::{ResidueId, ResidueRange, TorsionId, TorsionName};
pub use select::mask::{Freedom, MoveMask};
pub use topology::closure::{Closure, ClosureKind};
pub use topology::fold_tree::FoldTree;
pub use topology::graph::{Bond, BondKind};
pub use torsions::{FreeCoordinates, Torsion};
