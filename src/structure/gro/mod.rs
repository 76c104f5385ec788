//! The GRO format of GROMACS: frames of a title, a count, atoms in nanometres, and a box.

mod read;
mod write;

pub use read::{Reader, is_recognised};
pub use write::Writer;

/// The columns before an atom's numbers: its residue's number and name, and its own name and serial.
const LABELS: usize = 20;

/// Numbers have five columns, and start over after them.
const WRAP: i32 = 100_000;

/// What a GRO file holds besides its atoms.
#[derive(Default)]
pub struct Carried {
    /// Each frame's first atom, title and box.
    frames: Vec<(usize, Vec<u8>, Vec<u8>)>,
    /// The columns of a coordinate, of which five are not decimals.
    width: usize,
    /// Those of every atom, or fewer if some have none.
    velocities: Vec<[f32; 3]>,
}

impl Carried {
    pub fn has_velocities(&self) -> bool {
        !self.velocities.is_empty()
    }
}
