//! Making new coordinates: editing, building and sampling.

pub(super) mod build;
pub(super) mod edit;
mod pose;
pub(super) mod sample;
pub(super) mod strain;
