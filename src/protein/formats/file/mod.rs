//! The internal-coordinate file: a structure in JSON, with no Cartesian position but the jumps'.

mod read;
mod schema;
mod write;

use crate::cuda::Device;
use crate::error::check_length;
use crate::kinematics::{Forest, Plan};
use crate::protein::Protein;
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
}

impl InternalCoordinates {
    /// The protein's labels and forest, with `internal` from an inverse pass on any device.
    ///
    /// # Errors
    /// Unless `internal` has the forest's number of rows, all finite.
    pub fn new(protein: &Protein, internal: Vec<[f64; 4]>) -> Result<Self> {
        check_length("internal", internal.len(), protein.forest().row_count())?;
        if let Some(index) = internal.as_flattened().iter().position(|number| !number.is_finite()) {
            return Err(Error::InvalidInput(format!("row {} is not finite", index / 4)));
        }
        Ok(Self { labels: protein.structure().clone(), forest: protein.forest().clone(), internal })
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

    /// The structure, with `positions` from a forward pass on any device.
    ///
    /// # Errors
    /// Unless there is one finite position for each atom.
    pub fn structure_with_positions(&self, positions: Vec<[f64; 3]>) -> Result<Structure> {
        let structure = self.labels.with_positions(positions)?;
        match structure.positions().as_flattened().iter().position(|number| !number.is_finite()) {
            None => Ok(structure),
            Some(index) => Err(Error::InvalidInput(format!(
                "the internal coordinates are so large that {} has no finite position",
                structure.describe_atom(index / 3)
            ))),
        }
    }
}
