//! The internal-coordinate file: a structure in JSON, with no Cartesian position but the jumps'.

mod read;
mod schema;
mod write;

use glam::{DVec3, IVec3};

use crate::cuda::Device;
use crate::error::check_length;
use crate::kinematics::{Forest, Joint, Plan};
use crate::protein::periodic::Boxes;
use crate::protein::topology::Topology;
use crate::protein::{Bond, Protein};
use crate::structure::Structure;
use crate::{Error, Result};

/// What an internal-coordinate file holds: a structure's labels, a forest, and the forest's numbers.
///
/// ```
/// use kinscan::protein::{InternalCoordinates, Protein};
///
/// let protein = Protein::read("data/1ubq.pdb.gz")?;
/// let mut json = Vec::new();
/// InternalCoordinates::new(&protein, protein.internal())?.write_to(&mut json)?;
///
/// let rebuilt = InternalCoordinates::from_json(std::str::from_utf8(&json)?)?.to_structure()?;
/// assert!(kinscan::structure::rmsd(rebuilt.positions(), protein.positions())? < 1e-9);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug)]
pub struct InternalCoordinates {
    /// Its positions mean nothing.
    labels: Structure,
    forest: Forest,
    internal: Vec<[f64; 4]>,
    /// For each atom, by how many edges of its model's box it is listed away from where the internal
    /// coordinates put it. Empty if the box splits no molecule.
    images: Vec<[i32; 3]>,
}

impl InternalCoordinates {
    /// The protein's labels and forest, with `internal` from an inverse pass over its
    /// [`positions`](Protein::positions) on any device.
    ///
    /// # Errors
    /// Unless `internal` has the forest's number of rows, all finite.
    pub fn new(protein: &Protein, internal: Vec<[f64; 4]>) -> Result<Self> {
        check_length("internal", internal.len(), protein.forest().row_count())?;
        if let Some(index) = internal.as_flattened().iter().position(|number| !number.is_finite()) {
            return Err(Error::InvalidInput(format!("row {} is not finite", index / 4)));
        }
        let (labels, mut images) = (protein.structure().clone(), Vec::new());
        if protein.positions() != labels.positions() {
            images.extend((0..).zip(labels.positions()).map(|(atom, &listed)| {
                let space = protein.space(atom);
                let steps = space.lattice.map(|it| it.steps(DVec3::from(listed) - space.at(atom)));
                steps.unwrap_or_default().as_ivec3().to_array()
            }));
        }
        Ok(Self { labels, forest: protein.forest().clone(), internal, images })
    }

    /// The forest, whose node `i` is the structure's atom `i`.
    pub fn forest(&self) -> &Forest {
        &self.forest
    }

    /// The forest's internal coordinates.
    pub fn internal(&self) -> &[[f64; 4]] {
        &self.internal
    }

    /// The structure, by a forward pass on the CPU.
    ///
    /// # Errors
    /// As [`structure_with_positions`](Self::structure_with_positions).
    pub fn to_structure(&self) -> Result<Structure> {
        let mut positions = vec![[0.0; 3]; self.forest.node_count()];
        Plan::new(&self.forest, &Device::Cpu)?.forward(&self.internal, &mut positions)?;
        self.structure_with_positions(positions)
    }

    /// The structure, with `positions` from a forward pass on any device. A molecule that a periodic box
    /// had split is split again.
    ///
    /// # Errors
    /// Unless there is one finite position for each atom.
    pub fn structure_with_positions(&self, positions: Vec<[f64; 3]>) -> Result<Structure> {
        let mut structure = self.labels.with_positions(positions)?;
        let boxes = Boxes::new(&self.labels);
        for (atom, (position, &image)) in
            structure.positions_mut().iter_mut().zip(&self.images).enumerate()
        {
            if let Some(lattice) = boxes.of_model(self.labels.model_of(atom)) {
                *position = (DVec3::from(*position)
                    + lattice.translation(IVec3::from(image).into()))
                .into();
            }
        }
        match structure.positions().as_flattened().iter().position(|number| !number.is_finite()) {
            None => Ok(structure),
            Some(index) => Err(Error::InvalidInput(format!(
                "the internal coordinates are so large that {} has no finite position",
                structure.describe_atom(index / 3)
            ))),
        }
    }

    /// Gives the structures that are made from here on the records of another, which this file has no
    /// place for: see [`Structure::adopt_records`].
    ///
    /// # Errors
    /// If the numbers of atoms differ.
    #[doc(hidden)]
    pub fn adopt_records(&mut self, other: &Structure) -> Result<()> {
        self.labels.adopt_records(other)
    }

    /// The protein that was stored as this file, its structure's `positions` and its `bonds`. The
    /// file's numbers are not used.
    ///
    /// Without `bonds` they are found again. The stored forest is then kept unless it is wrong: unless
    /// it runs along a bond that is not there, or leaves out one that would join two of its pieces.
    ///
    /// # Errors
    /// Unless there is one position for each atom, or if `bonds` are invalid or lack one of the forest's.
    #[doc(hidden)]
    pub fn to_protein(&self, positions: Vec<[f64; 3]>, bonds: Option<&[Bond]>) -> Result<Protein> {
        let mut structure = self.labels.with_positions(positions)?;
        let topology = if let Some(bonds) = bonds {
            let usual = Topology::from_bonds(&structure, bonds.iter().copied())?;
            usual.with_forest(&structure, self.forest.clone())?
        } else {
            let found = Topology::perceive(&mut structure);
            let bonds =
                |forest: &Forest| forest.joints().filter(|it| matches!(it, Joint::Bond(_))).count();
            let stored = found.with_forest(&structure, self.forest.clone()).ok();
            stored.filter(|stored| bonds(&stored.forest) >= bonds(&found.forest)).unwrap_or(found)
        };
        Ok(Protein::assemble(structure, topology))
    }
}
