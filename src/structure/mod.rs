//! Atoms as a file gives them: PDB, mmCIF, GRO, PQR and SDF in and out, selection and superposition.

mod assemble;
mod builder;
mod complete;
mod dictionary;
mod element;
mod gro;
#[cfg(feature = "pdbtbx")]
mod interop;
mod kekule;
mod limits;
mod links;
mod mmcif;
mod model;
mod name;
mod output;
mod parts;
mod pdb;
mod read;
mod recognise;
mod rows;
mod sdf;
mod select;
mod sequence;
mod source;
#[cfg(feature = "protein")]
mod splice;
mod superpose;
mod text;
mod write;

pub use builder::StructureBuilder;
#[cfg(feature = "protein")]
pub(crate) use dictionary::standard_order;
pub use element::Element;
#[cfg(feature = "protein")]
pub(crate) use limits::MAX_ATOMS;
pub use model::Structure;
pub use name::Name;
pub use output::OutputFile;
pub use parts::{Atom, BondOrder, Cell, Chain, ComponentBond, Link, LinkKind, Model, Residue};
pub use rows::AtomRow;
pub use select::{Altlocs, Selection};
pub use sequence::ChainSequence;
#[cfg(feature = "protein")]
pub(crate) use source::BondFinder;
#[cfg(feature = "protein")]
pub(crate) use splice::{NewResidue, Splice};
pub use superpose::{Superposition, rmsd};
pub use write::{ConformerWriter, Format};
