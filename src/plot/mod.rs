//! Pictures of proteins, as SVG.

mod ramachandran;

pub use ramachandran::Ramachandran;
