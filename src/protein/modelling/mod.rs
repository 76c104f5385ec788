//! Making new coordinates and new atoms: editing, building, sampling, mutating and packing.

pub(crate) mod balls;
pub(super) mod build;
pub(crate) mod clashes;
pub(crate) mod contacts;
pub(crate) mod disulfides;
mod draft;
pub(super) mod edit;
pub(crate) mod missing;
mod monomer;
pub(super) mod mutate;
mod numbering;
pub(crate) mod pack;
mod pose;
pub(crate) mod rebuilt;
pub(crate) mod residue;
pub(crate) mod sample;
pub(crate) mod side_chain;
pub(super) mod strain;
mod stubs;
