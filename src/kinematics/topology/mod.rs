//! What both devices' plans need to know of a forest.

pub(super) mod children;
pub(super) mod partition;
pub(super) mod stencil;
pub(super) mod trees;
