//! Which atoms are bonded, and the tree that runs along those bonds.

pub(super) mod bonds;
pub(super) mod closure;
pub(super) mod fold_tree;
pub(super) mod graph;
pub(super) mod tree;
