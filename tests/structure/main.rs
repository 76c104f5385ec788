//! Reading, writing, selecting and superposing structures.

#[path = "../common/random.rs"]
mod random;

mod bad_input;
mod components;
mod corpus;
#[cfg(feature = "pdbtbx")]
mod interop;
mod links;
mod mmcif_dialects;
mod molecules;
mod other_formats;
mod pdb_dialects;
mod properties;
mod recognition;
mod records;
mod selection;
mod sequences;
mod superposition;
mod support;
mod writing;
