//! Writing an XTC frame.

use std::io::Write;

use molly::XTCWriter;

use super::packing::WIDEST_IN_PRODUCT;
use super::{ANGSTROMS_PER_NANOMETRE, MOST_PLAIN_ATOMS};
use crate::trajectory::BoxVectors;
use crate::{Error, Result};

/// Integers to a nanometre, as GROMACS has by default. Positions are kept to 0.01 Å.
const PRECISION: f32 = 1000.0;

/// Nanometres. Beyond this an `f32` no longer holds every integer.
const FARTHEST: f32 = 8000.0;

/// Nanometres. If no atom is this near to the one before it, a small step takes over 64 bits.
const LONGEST_STEP: f32 = 400.0;

/// Writes frame `number`, at as many picoseconds. It leaves `positions` in nanometres.
pub(in crate::trajectory) fn write_frame(
    out: &mut dyn Write,
    number: u32,
    positions: &mut [[f32; 3]],
    vectors: BoxVectors<f32>,
) -> Result<()> {
    positions.as_flattened_mut().iter_mut().for_each(|along| *along /= ANGSTROMS_PER_NANOMETRE);
    if positions.len() > MOST_PLAIN_ATOMS && !can_be_packed(positions) {
        return Err(Error::Unrepresentable(format!(
            "the atoms of frame {number} are too far out or too far apart for XTC; write DCD"
        )));
    }
    let vectors = bytemuck::cast::<_, [f32; 9]>(vectors).map(|it| it / ANGSTROMS_PER_NANOMETRE);
    XTCWriter::new(out)
        .write_frame_parts(number, number as f32, vectors, positions.iter(), PRECISION)
        .map_err(|cause| Error::Io { path: None, cause })
}

/// molly 0.7 packs three integers in the wrong order if together they take more than 64 bits.
fn can_be_packed(positions: &[[f32; 3]]) -> bool {
    let (mut least, mut greatest) = ([f32::MAX; 3], [f32::MIN; 3]);
    for position in positions {
        least = [0, 1, 2].map(|axis| least[axis].min(position[axis]));
        greatest = [0, 1, 2].map(|axis| greatest[axis].max(position[axis]));
    }
    let sizes = [0, 1, 2].map(|axis| (greatest[axis] - least[axis]) * PRECISION + 2.0);
    let step = |pair: &[[f32; 3]]| (0..3).map(|at| (pair[1][at] - pair[0][at]).abs()).sum::<f32>();
    const { assert!(2.0 * FARTHEST * PRECISION < WIDEST_IN_PRODUCT as f32) };
    least.iter().chain(&greatest).all(|along| along.abs() < FARTHEST)
        && sizes.iter().product::<f32>() < 2_f32.powi(63)
        && positions.windows(2).any(|pair| step(pair) < LONGEST_STEP)
}
