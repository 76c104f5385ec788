//! Tests of the protein layer, through its public interface.

#[path = "../common/angles.rs"]
mod angles;

mod bonds;
mod boxes;
mod building;
mod corpus;
mod editing;
mod graph_torsions;
mod internal_file;
mod ligands;
mod perception;
mod properties;
mod sampling;
mod support;
mod tables;
mod torsions;
mod trees;
mod written;
