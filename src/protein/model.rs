//! `Protein`: a structure, and the topology that it shares with its conformers.

use std::path::Path;
use std::sync::{Arc, OnceLock};

use crate::Result;
use crate::cuda::Device;
use crate::kinematics::{Forest, Plan};
use crate::protein::chemistry::Chemistry;
use crate::protein::geometry::Space;
use crate::protein::topology::Topology;
use crate::protein::topology::graph::BondGraph;
use crate::protein::topology::tree::Tree;
use crate::protein::{Bond, Closure, periodic};
use crate::structure::Structure;

/// A structure with its bonds, and a kinematic forest along them. Node `i` is the structure's atom `i`.
///
/// The bonds are found once, from the positions that it is made with; moving atoms does not change
/// them. Clones share everything but the positions. Its methods compute on the CPU in `f64`. For
/// batches and GPUs, give [`forest`](Self::forest) to a [`Plan`].
#[derive(Clone, Debug)]
pub struct Protein {
    pub(in crate::protein) structure: Structure,
    pub(in crate::protein) topology: Arc<Topology>,
    /// The positions with each molecule in one piece, if the structure's are not. Made on first use.
    whole: OnceLock<Option<Vec<[f64; 3]>>>,
}

impl Protein {
    /// Finds the structure's bonds, and lays the usual tree along them.
    ///
    /// The structure gains a link for each bond between residues that only distance showed, and its
    /// links become [complete](Structure::links_are_complete). So a file that is written from it has
    /// the same bonds, however its atoms have moved.
    pub fn new(mut structure: Structure) -> Self {
        let topology = Topology::perceive(&mut structure);
        Self::assemble(structure, topology)
    }

    /// Lays the usual tree along the caller's bonds, which must be all of them. The structure's links
    /// are made to agree.
    ///
    /// ```
    /// use kinscan::protein::Protein;
    ///
    /// let crambin = Protein::read("data/1crn.cif.gz")?;
    /// let is_sulfur = |&atom: &usize| crambin.structure().atoms()[atom].name == "SG";
    /// let bonds = crambin.bonds().filter(|bond| !bond.atoms.iter().all(is_sulfur));
    /// let reduced = Protein::from_bonds(crambin.structure().clone(), bonds)?;
    /// assert_eq!(reduced.closures().len(), crambin.closures().len() - 3);
    /// # Ok::<(), kinscan::Error>(())
    /// ```
    ///
    /// # Errors
    /// If a bond is not between two atoms of one model, or an atom has more than 64.
    pub fn from_bonds(
        mut structure: Structure,
        bonds: impl IntoIterator<Item = Bond>,
    ) -> Result<Self> {
        let topology = Topology::from_bonds(&structure, bonds)?;
        topology.declare(&mut structure);
        Ok(Self::assemble(structure, topology))
    }

    /// Reads a structure file, gzipped or not.
    ///
    /// # Errors
    /// As [`Structure::read`].
    pub fn read(path: impl AsRef<Path>) -> Result<Self> {
        Structure::read(path).map(Self::new)
    }

    /// The atoms, as a file would list them: a molecule that a periodic box has split stays split here.
    pub fn structure(&self) -> &Structure {
        &self.structure
    }

    /// The structure, without its tree.
    pub fn into_structure(self) -> Structure {
        self.structure
    }

    /// Every bond of every model, ordered by its atoms, the lower first.
    pub fn bonds(&self) -> impl Iterator<Item = Bond> {
        self.topology.bonds(&self.structure)
    }

    /// The tree of every model.
    pub fn forest(&self) -> &Forest {
        &self.topology.forest
    }

    /// The bonds that the forest leaves out, ordered by their atoms. Those of metals are not listed.
    pub fn closures(&self) -> &[Closure] {
        &self.topology.closures
    }

    /// Each atom's position, in ångströms, with every molecule in one piece. These are the
    /// [`structure`](Self::structure)'s, unless a periodic box has split a molecule.
    pub fn positions(&self) -> &[[f64; 3]] {
        let whole = self.whole.get_or_init(|| periodic::whole(&self.structure, &self.topology));
        whole.as_deref().unwrap_or(self.structure.positions())
    }

    /// The [`positions`](Self::positions), to move atoms in place. They become the structure's. A frame
    /// that is put here may be wrapped into the box.
    pub fn positions_mut(&mut self) -> &mut [[f64; 3]] {
        self.positions();
        if let Some(Some(whole)) = self.whole.take() {
            self.structure.positions_mut().copy_from_slice(&whole);
        }
        self.structure.positions_mut()
    }

    /// The forest's internal coordinates at the present positions.
    pub fn internal(&self) -> Vec<[f64; 4]> {
        let mut internal = vec![[0.0; 4]; self.forest().row_count()];
        Plan::new(self.forest(), &Device::Cpu)
            .and_then(|mut plan| plan.inverse(self.positions(), &mut internal))
            .expect("on the CPU only a wrong length fails");
        internal
    }

    /// Moves every atom to where `internal` puts it.
    ///
    /// # Errors
    /// Unless `internal` has the forest's number of rows.
    pub fn set_internal(&mut self, internal: &[[f64; 4]]) -> Result<()> {
        Plan::new(self.forest(), &Device::Cpu)?.forward(internal, self.listed_mut())
    }

    /// Puts each molecule of the structure that lies across the faces of a periodic box back in one
    /// piece, so that it is written so. Nothing else needs this step.
    pub fn make_whole(&mut self) {
        self.positions_mut();
    }

    /// The distance between two atoms, in ångströms; for neighbours across a box, the short one.
    ///
    /// # Panics
    /// If there is no such atom.
    pub fn length(&self, [first, second]: [usize; 2]) -> f64 {
        self.space(first as u32).distance(first as u32, second as u32)
    }

    /// The angle at the second of three atoms, in radians.
    ///
    /// # Panics
    /// If there is no such atom.
    pub fn angle(&self, atoms: [usize; 3]) -> f64 {
        self.space(atoms[0] as u32).angle(atoms.map(|atom| atom as u32))
    }

    /// The dihedral of four atoms, in radians, in (−π, π].
    ///
    /// # Panics
    /// If there is no such atom.
    pub fn dihedral(&self, atoms: [usize; 4]) -> f64 {
        self.space(atoms[0] as u32).dihedral(atoms.map(|atom| atom as u32))
    }

    pub(in crate::protein) fn assemble(mut structure: Structure, topology: Topology) -> Self {
        structure.set_bond_finder(topology.bond_finder());
        Self { structure, topology: Arc::new(topology), whole: OnceLock::new() }
    }

    /// The structure's own positions, which a box may split.
    pub(in crate::protein) fn listed_mut(&mut self) -> &mut [[f64; 3]] {
        self.whole.take();
        self.structure.positions_mut()
    }

    /// Lets a file that is written from this protein gain bonds. That is right once it has been moved
    /// to a real conformation, where cysteines may have met.
    pub(crate) fn reopen_links(&mut self) {
        self.structure.declare_links(None, false);
    }

    pub(crate) fn graph(&self) -> &BondGraph {
        &self.topology.graph
    }

    pub(in crate::protein) fn chemistry(&self) -> &Chemistry {
        &self.topology.chemistry
    }

    pub(in crate::protein) fn tree(&self) -> &Tree {
        &self.topology.tree
    }

    /// The index of an atom's residue: of its first run, if the file lists it in pieces.
    pub(crate) fn residue_of(&self, atom: usize) -> usize {
        self.chemistry().residue(atom as u32)
    }

    /// Whether an atom is part of a chain, and not of a ligand, ion or water.
    pub(crate) fn is_in_polymer(&self, atom: usize) -> bool {
        self.chemistry().role_of(atom as u32).polymer
    }

    /// The atoms of a residue, and of any further residue types at its position.
    pub(crate) fn atoms_at(&self, residue: usize) -> impl Iterator<Item = usize> {
        let types = self.chemistry().with_alternates(residue);
        types.flat_map(|own| self.chemistry().atoms_of(&self.structure, own)).map(|it| it as usize)
    }

    /// The positions, in the box of the model that has `atom`.
    #[inline]
    pub(in crate::protein) fn space(&self, atom: u32) -> Space<'_> {
        self.topology.boxes.space(&self.structure, self.positions(), atom)
    }
}
