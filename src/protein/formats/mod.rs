//! Proteins as text and as arrays: the JSON file, torsion tables, sequences and padded layouts.

pub(super) mod arrays;
pub(super) mod file;
pub(crate) mod layout;
pub(super) mod sequence;
pub(super) mod table;
