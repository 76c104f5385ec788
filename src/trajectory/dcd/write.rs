//! Writing DCD as NAMD does: little-endian, with the cosines of a cell's angles.

use std::io::Write;

use super::{AKMA, control};
use crate::structure::Cell;
use crate::trajectory::BoxVectors;
use crate::{Error, Result};

fn record(file: &mut Vec<u8>, contents: &[u8]) {
    let length = (contents.len() as u32).to_le_bytes();
    [&length[..], contents, &length].iter().for_each(|bytes| file.extend_from_slice(bytes));
}

/// The header of a file with a frame each picosecond. Its length depends on no argument.
pub(in crate::trajectory) fn header(frames: u32, atoms: usize, has_cell: bool) -> Vec<u8> {
    let mut words = [0; 20];
    words[control::FRAMES] = frames;
    words[control::STEPS_PER_FRAME] = 1;
    words[control::STEPS] = frames;
    words[control::TIME_STEP] = (AKMA.recip() as f32).to_bits();
    words[control::HAS_CELL] = has_cell.into();
    words[control::VERSION] = 24;
    let title = format!("{:80}", "REMARKS Written by kinscan");
    let mut file = Vec::new();
    record(&mut file, &[b"CORD", words.map(u32::to_le_bytes).as_flattened()].concat());
    record(&mut file, &[&1_u32.to_le_bytes(), title.as_bytes()].concat());
    record(&mut file, &(atoms as u32).to_le_bytes());
    file
}

/// `vectors` is there if the header says that frames have a cell.
pub(in crate::trajectory) fn write_frame(
    out: &mut dyn Write,
    positions: &[[f32; 3]],
    vectors: Option<BoxVectors<f64>>,
) -> Result<()> {
    let mut frame = Vec::with_capacity(size_of_val(positions) + 80);
    if let Some(vectors) = vectors {
        let Cell { lengths: [a, b, c], angles_in_degrees, .. } = match vectors == [[0.0; 3]; 3] {
            true => Cell::new([0.0; 3], [90.0; 3]),
            false => Cell::from_vectors(vectors)?,
        };
        let [alpha, beta, gamma] = angles_in_degrees.map(|angle| (90.0 - angle).to_radians().sin());
        record(&mut frame, [a, gamma, b, beta, alpha, c].map(f64::to_le_bytes).as_flattened());
    }
    for axis in 0..3 {
        let numbers = Vec::from_iter(positions.iter().map(|position| position[axis].to_le_bytes()));
        record(&mut frame, numbers.as_flattened());
    }
    out.write_all(&frame).map_err(|cause| Error::Io { path: None, cause })
}
