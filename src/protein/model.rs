//! `Protein`: a structure, its tree and its closure bonds.

use std::borrow::Cow;
use std::path::Path;
use std::sync::{Arc, OnceLock};

use glam::DVec3;

use crate::Result;
use crate::cuda::Device;
use crate::kinematics::{Forest, Joint, Plan};
use crate::protein::chemistry::Chemistry;
use crate::protein::chemistry::templates::{LOOSE, Slot};
use crate::protein::geometry::{Lattice, Space};
use crate::protein::topology::bonds;
use crate::protein::topology::graph::Graph;
use crate::protein::topology::tree::{NONE, Tree};
use crate::protein::{Closure, ResidueId};
use crate::structure::Structure;

/// A structure with a kinematic forest along its bonds. Node `i` is the structure's atom `i`.
///
/// The bonds are found once, from the positions that it is made with; moving atoms does not change
/// them. Its methods compute on the CPU in `f64`. For batches and GPUs, give
/// [`forest`](Self::forest) to a [`Plan`].
#[derive(Clone, Debug)]
pub struct Protein {
    pub(in crate::protein) structure: Structure,
    pub(in crate::protein) chemistry: Arc<Chemistry>,
    /// The forest's joints, in the form that this layer works on.
    pub(in crate::protein) tree: Tree,
    pub(in crate::protein) forest: Forest,
    pub(in crate::protein) closures: Vec<Closure>,
    lattice: Option<Lattice>,
    // Made on first use, since a round trip needs neither.
    graph: OnceLock<Graph>,
    pub(in crate::protein) residue_index: OnceLock<Vec<(ResidueId, u32)>>,
}

impl Protein {
    /// Finds the structure's bonds, and lays the usual tree along them.
    pub fn new(structure: Structure) -> Self {
        let lattice = structure.cell().and_then(Lattice::new);
        let (chemistry, tree, closures) = bonds::find(&structure, lattice.as_ref());
        Self::assemble(structure, Arc::new(chemistry), tree, closures)
    }

    /// Reads a PDB or mmCIF file, gzipped or not.
    ///
    /// # Errors
    /// As [`Structure::read`].
    pub fn read(path: impl AsRef<Path>) -> Result<Self> {
        Structure::read(path).map(Self::new)
    }

    /// The atoms, at their present positions.
    pub fn structure(&self) -> &Structure {
        &self.structure
    }

    /// The structure, without its tree.
    pub fn into_structure(self) -> Structure {
        self.structure
    }

    /// The tree of every model.
    pub fn forest(&self) -> &Forest {
        &self.forest
    }

    /// The bonds that the forest leaves out, ordered by their atoms.
    pub fn closures(&self) -> &[Closure] {
        &self.closures
    }

    /// Each atom's position, in ångströms.
    pub fn positions(&self) -> &[[f64; 3]] {
        self.structure.positions()
    }

    /// The positions, to move atoms in place.
    pub fn positions_mut(&mut self) -> &mut [[f64; 3]] {
        self.structure.positions_mut()
    }

    /// The forest's internal coordinates at the present positions.
    pub fn internal(&self) -> Vec<[f64; 4]> {
        self.inverse(self.positions())
    }

    /// Moves every atom to where `internal` puts it.
    ///
    /// # Errors
    /// Unless `internal` has the forest's number of rows.
    pub fn set_internal(&mut self, internal: &[[f64; 4]]) -> Result<()> {
        Plan::new(&self.forest, &Device::Cpu)?.forward(internal, self.structure.positions_mut())
    }

    /// Puts each molecule that lies across the faces of a simulation box back in one piece, about its
    /// root. Measuring, editing and sampling need no such step.
    pub fn make_whole(&mut self) {
        if let Cow::Owned(whole) = self.whole_positions() {
            self.positions_mut().copy_from_slice(&whole);
        }
    }

    /// The distance between two atoms, in ångströms; for neighbours across a box, the short one.
    ///
    /// # Panics
    /// If there is no such atom.
    pub fn length(&self, atoms: [usize; 2]) -> f64 {
        self.space().distance(atoms[0] as u32, atoms[1] as u32)
    }

    /// The angle at the second of three atoms, in radians.
    ///
    /// # Panics
    /// If there is no such atom.
    pub fn angle(&self, atoms: [usize; 3]) -> f64 {
        self.space().angle(atoms.map(|atom| atom as u32))
    }

    /// The dihedral of four atoms, in radians, in (−π, π].
    ///
    /// # Panics
    /// If there is no such atom.
    pub fn dihedral(&self, atoms: [usize; 4]) -> f64 {
        self.space().dihedral(atoms.map(|atom| atom as u32))
    }

    pub(in crate::protein) fn assemble(
        structure: Structure,
        chemistry: Arc<Chemistry>,
        tree: Tree,
        closures: Vec<Closure>,
    ) -> Self {
        let joints = tree.parents.iter().zip(&tree.jumps).map(|(&parent, &jump)| match parent {
            NONE => Joint::Root,
            _ if jump => Joint::Jump(parent as usize),
            _ => Joint::Bond(parent as usize),
        });
        let forest = Forest::new(joints)
            .and_then(|forest| {
                forest.with_reference_children(reference_children(&chemistry, &tree))
            })
            .expect("the tree has no cycle, and a structure no more atoms than a forest holds");
        Self {
            lattice: structure.cell().and_then(Lattice::new),
            structure,
            chemistry,
            tree,
            forest,
            closures,
            graph: OnceLock::new(),
            residue_index: OnceLock::new(),
        }
    }

    pub(in crate::protein) fn graph(&self) -> &Graph {
        self.graph.get_or_init(|| Graph::new(&self.tree, &self.closures))
    }

    pub(in crate::protein) fn space(&self) -> Space<'_> {
        Space { positions: self.positions(), lattice: self.lattice.as_ref() }
    }

    /// The positions with no bond of the tree across a face of the box.
    pub(in crate::protein) fn whole_positions(&self) -> Cow<'_, [[f64; 3]]> {
        if self.lattice.is_none() {
            return self.positions().into();
        }
        let space = self.space();
        let shifts = self.tree.inherit(|atom, above: Option<DVec3>| {
            let own = self
                .tree
                .bonded_parent(atom)
                .map(|parent| space.vector(parent, atom) - (space.at(atom) - space.at(parent)));
            above.unwrap_or_default() + own.unwrap_or_default()
        });
        (0..).zip(shifts).map(|(atom, shift)| (space.at(atom) + shift).into()).collect()
    }

    /// The internal coordinates of one position for each atom.
    pub(in crate::protein) fn inverse(&self, positions: &[[f64; 3]]) -> Vec<[f64; 4]> {
        let mut internal = vec![[0.0; 4]; self.forest.row_count()];
        Plan::new(&self.forest, &Device::Cpu)
            .and_then(|mut plan| plan.inverse(positions, &mut internal))
            .expect("on the CPU only a wrong length fails");
        internal
    }
}

/// The children that named torsions are measured to. The forest chooses for atoms that have none.
fn reference_children(chemistry: &Chemistry, tree: &Tree) -> impl Iterator<Item = usize> {
    let mut best: Vec<(Slot, u32)> = vec![(LOOSE, NONE); tree.parents.len()];
    for (atom, &slot) in (0..).zip(&chemistry.slots) {
        let Some(parent) = tree.bonded_parent(atom) else { continue };
        // A cap stands where the next residue would.
        let is_cap = slot == LOOSE
            && chemistry.residue_of[atom as usize] != chemistry.residue_of[parent as usize]
            && (chemistry.role_of(parent).template)
                .is_some_and(|template| chemistry.slots[parent as usize] == template.family.exit());
        let rank = if is_cap { 0 } else { slot };
        if rank < best[parent as usize].0 {
            best[parent as usize] = (rank, atom);
        }
    }
    best.into_iter().filter(|&(_, child)| child != NONE).map(|(_, child)| child as usize)
}
