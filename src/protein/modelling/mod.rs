//! Making new coordinates: editing, building and sampling.

pub(super) mod build;
pub(super) mod edit;
pub(super) mod rejoin;
pub(super) mod sample;
