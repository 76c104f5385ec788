//! Which atoms are bonded, and the tree that runs along those bonds.
//!
//! ```text
//! Structure ──perceive──> BondGraph ──span──> Forest + closures
//!                caller's bonds ──┘
//! ```

pub(super) mod closure;
pub(super) mod fold_tree;
pub(crate) mod graph;
mod orders;
mod perceive;
pub(super) mod rings;
mod span;
mod statement;
pub(crate) mod tree;

use std::sync::{Arc, OnceLock};

use crate::kinematics::{Forest, Joint};
use crate::protein::ResidueId;
use crate::protein::chemistry::Chemistry;
use crate::protein::chemistry::templates::{Family, LOOSE, Slot, amino};
use crate::protein::periodic::Boxes;
use crate::structure::{Element, Structure};
use crate::{Error, Result};
use closure::{Closure, ClosureKind};
use graph::{Bond, BondGraph};
use tree::{NONE, Tree};

/// All that a protein knows apart from its labels and positions. It never changes, and its clones and
/// conformers share it.
#[derive(Debug)]
pub(in crate::protein) struct Topology {
    pub chemistry: Arc<Chemistry>,
    pub graph: Arc<BondGraph>,
    pub boxes: Boxes,
    /// The tree that follows from the graph alone. Molecules are made whole along it.
    pub usual_tree: Arc<Tree>,
    /// The forest's joints, in the form that this layer works on.
    pub tree: Arc<Tree>,
    pub forest: Forest,
    pub closures: Vec<Closure>,
    /// Made on first use, since a round trip does not need it.
    pub residue_index: OnceLock<Vec<(ResidueId, u32)>>,
}

impl Topology {
    /// Finds the structure's bonds, and has the structure declare them.
    pub fn perceive(structure: &mut Structure) -> Self {
        let boxes = Boxes::new(structure);
        let chemistry = Chemistry::new(structure, |first, second| {
            let space = boxes.space(structure, structure.positions(), first);
            space.excess(structure.atoms(), [first, second]) <= perceive::BOND_SLACK
        });
        let found =
            perceive::perceive(structure, &chemistry, &boxes, structure.links_are_complete());
        let topology = Self::span(structure, chemistry, found.graph, boxes);
        topology.declare_found(structure, found.undeclared, !found.doubts_a_link);
        topology
    }

    /// Takes the caller's bonds.
    pub fn from_bonds(
        structure: &Structure,
        bonds: impl IntoIterator<Item = Bond>,
    ) -> Result<Self> {
        let graph = BondGraph::checked(structure, bonds)?;
        let chemistry = Chemistry::new(structure, |first, second| graph.has([first, second]));
        Ok(Self::span(structure, chemistry, graph, Boxes::new(structure)))
    }

    fn span(
        structure: &Structure,
        mut chemistry: Chemistry,
        graph: BondGraph,
        boxes: Boxes,
    ) -> Self {
        let (tree, closures) = span::span(structure, &mut chemistry, &graph, &boxes);
        let (forest, tree) = (forest(structure, &chemistry, &graph, &tree), Arc::new(tree));
        Self {
            chemistry: Arc::new(chemistry),
            graph: Arc::new(graph),
            boxes,
            usual_tree: Arc::clone(&tree),
            tree,
            forest,
            closures,
            residue_index: OnceLock::new(),
        }
    }

    /// The same bonds under another tree, whose bonds are all among them.
    pub fn with_tree(&self, structure: &Structure, tree: Tree) -> Self {
        self.with(forest(structure, &self.chemistry, &self.graph, &tree), tree)
    }

    /// The same bonds under the caller's forest.
    pub fn with_forest(&self, structure: &Structure, forest: Forest) -> Result<Self> {
        crate::error::check_length(
            "the forest's nodes",
            forest.node_count(),
            structure.atoms().len(),
        )?;
        let mut tree = Tree::of_single_atoms(forest.node_count());
        for (atom, joint) in forest.joints().enumerate() {
            let Some(parent) = joint.parent() else { continue };
            let is_jump = matches!(joint, Joint::Jump(_));
            if !is_jump && !self.graph.neighbours(atom as u32).any(|other| other as usize == parent)
            {
                let [atom, parent] = [atom, parent].map(|atom| structure.describe_atom(atom));
                return Err(Error::InvalidTree(vec![format!(
                    "{atom} hangs from {parent} by a bond that is not there"
                )]));
            }
            (tree.parents[atom], tree.jumps[atom]) = (parent as u32, is_jump);
        }
        Ok(self.with(forest, tree))
    }

    fn with(&self, forest: Forest, tree: Tree) -> Self {
        let is_left_out = |[first, second]: [u32; 2]| tree.child_of_bond(first, second).is_none();
        let kept = self.closures.iter().copied().filter(|closure| is_left_out(closure.ends()));
        let bonds = (0..tree.parents.len() as u32)
            .filter_map(|atom| Some([self.tree.bonded_parent(atom)?, atom]));
        let cut = bonds.filter(|&bond| is_left_out(bond)).map(|bond| {
            let is_inside = self.chemistry.residue(bond[0]) == self.chemistry.residue(bond[1]);
            Closure::new(bond, if is_inside { ClosureKind::Ring } else { ClosureKind::Cut })
        });
        let mut closures: Vec<Closure> = kept.chain(cut).collect();
        closures.sort_unstable();
        Self {
            chemistry: Arc::clone(&self.chemistry),
            graph: Arc::clone(&self.graph),
            boxes: self.boxes.clone(),
            usual_tree: Arc::clone(&self.usual_tree),
            tree: Arc::new(tree),
            forest,
            closures,
            residue_index: self.residue_index.clone(),
        }
    }
}

/// Whether `atom` stands where the backbone of a neighbouring residue would, beside the backbone's
/// `end`. It is then in another residue, or in a cap that a force field lists with this one: an
/// amide's nitrogen, or an acyl group's carbon.
pub(in crate::protein) fn extends_backbone(
    structure: &Structure,
    chemistry: &Chemistry,
    graph: &BondGraph,
    [end, atom]: [u32; 2],
) -> bool {
    let Some(family) = chemistry.role_of(end).template.map(|template| template.family) else {
        return false;
    };
    let element = |atom: u32| structure.atoms()[atom as usize].element;
    let is_exit = chemistry.slot(end) == family.exit();
    if chemistry.is_hydrogen(atom) || !(is_exit || chemistry.slot(end) == Family::ENTRY) {
        return false;
    }
    let is_outside = chemistry.role_of(atom).first_type != chemistry.role_of(end).first_type;
    match family {
        Family::Nucleic => {
            is_outside && element(atom) == if is_exit { Element::P } else { Element::O }
        }
        Family::Amino if is_outside || chemistry.slot(atom) != LOOSE => is_outside,
        Family::Amino if is_exit => element(atom) == Element::N,
        Family::Amino => {
            let is_end = |oxygen: u32| {
                graph.neighbours(oxygen).all(|it| it == atom || element(it) != Element::C)
            };
            element(atom) == Element::C
                && graph.neighbours(atom).any(|it| element(it) == Element::O && is_end(it))
        }
    }
}

/// The tree as a forest whose reference children are those that named torsions are measured to. The
/// forest chooses for atoms that have none.
fn forest(structure: &Structure, chemistry: &Chemistry, graph: &BondGraph, tree: &Tree) -> Forest {
    let mut best: Vec<(Slot, u32)> = vec![(LOOSE, NONE); tree.parents.len()];
    for (atom, &slot) in (0..).zip(&chemistry.slots) {
        let Some(parent) = tree.bonded_parent(atom) else { continue };
        // A cap comes where the next residue would. At a root it stands in for the residue before.
        let is_foreign = slot == LOOSE || chemistry.residue(atom) != chemistry.residue(parent);
        let is_cap = is_foreign
            && extends_backbone(structure, chemistry, graph, [parent, atom])
            && (chemistry.slot(parent) != amino::N || tree.bonded_parent(parent).is_none());
        let rank = if is_cap { 0 } else { slot };
        if rank < best[parent as usize].0 {
            best[parent as usize] = (rank, atom);
        }
    }
    let references = best.into_iter().filter(|it| it.1 != NONE).map(|(_, child)| child as usize);
    let joints = tree.parents.iter().zip(&tree.jumps).map(|(&parent, &jump)| match parent {
        NONE => Joint::Root,
        _ if jump => Joint::Jump(parent as usize),
        _ => Joint::Bond(parent as usize),
    });
    Forest::new(joints)
        .and_then(|forest| forest.with_reference_children(references))
        .expect("the tree has no cycle, and a structure no more atoms than a forest holds")
}
