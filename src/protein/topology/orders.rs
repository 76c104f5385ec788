//! The orders of bonds: those that were given, and those that standard residues imply.

use std::sync::Arc;

use super::Topology;
use super::graph::{Bond, BondGraph, BondKind};
use crate::protein::chemistry::Chemistry;
use crate::structure::{BondFinder, BondOrder, Link, LinkKind, Structure};

/// The order that chemistry implies for a covalent bond.
fn implied(
    structure: &Structure,
    chemistry: &Chemistry,
    pair @ [first, second]: [u32; 2],
) -> Option<BondOrder> {
    let template = chemistry
        .standard_template(first)
        .filter(|_| chemistry.standard_template(second).is_some());
    let is_inside = chemistry.residue(first) == chemistry.residue(second);
    match template {
        Some(template) if is_inside => Some(template.order(pair.map(|it| chemistry.slot(it)))),
        Some(_) => Some(BondOrder::Single),
        None => {
            let has_hydrogen =
                pair.iter().any(|&it| structure.atoms()[it as usize].element.is_hydrogen());
            (has_hydrogen || (!is_inside && chemistry.is_backbone_bond(pair)))
                .then_some(BondOrder::Single)
        }
    }
}

fn bonds(
    structure: &Structure,
    chemistry: &Chemistry,
    graph: &BondGraph,
) -> impl Iterator<Item = Bond> {
    graph.bonds().map(|bond| match bond {
        Bond { order: None, kind: BondKind::Covalent, atoms } => {
            Bond { order: implied(structure, chemistry, atoms.map(|it| it as u32)), ..bond }
        }
        _ => bond,
    })
}

impl Topology {
    /// Every bond, with the order that chemistry implies where none was given.
    pub fn bonds(&self, structure: &Structure) -> impl Iterator<Item = Bond> {
        bonds(structure, &self.chemistry, &self.graph)
    }

    /// The order of one covalent bond, as `bonds` gives it.
    pub fn order(&self, structure: &Structure, pair: [u32; 2]) -> Option<BondOrder> {
        self.graph.order(pair).or_else(|| implied(structure, &self.chemistry, pair))
    }

    /// Lets the structure's writers list the real bonds.
    pub fn bond_finder(&self) -> BondFinder {
        let (chemistry, graph) = (Arc::clone(&self.chemistry), Arc::clone(&self.graph));
        Arc::new(move |structure| {
            let link = |Bond { atoms, order, kind }| {
                let kind =
                    if kind == BondKind::Metal { LinkKind::Metal } else { LinkKind::Covalent };
                Link { order, ..Link::new(atoms, kind) }
            };
            let real =
                bonds(structure, &chemistry, &graph).filter(|it| it.kind != BondKind::Virtual);
            real.map(link).collect()
        })
    }
}
