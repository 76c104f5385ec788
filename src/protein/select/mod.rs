//! How users name residues and torsions, and choose which of them may move.

mod freed;
pub(super) mod ids;
pub(super) mod lookup;
pub(super) mod mask;
mod ranges;
