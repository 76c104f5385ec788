//! Many frames of one topology: XTC and DCD files, and the torsions of a stack of frames.
//!
//! A [`Trajectory`] streams frames from files, a [`FrameWriter`] writes them, and [`Dihedrals`]
//! measures them. Lengths are in ångströms, whatever the file's own unit is.

mod cell;
mod dcd;
mod dihedrals;
mod format;
mod npy;
mod read;
mod source;
mod write;
mod xtc;

pub use cell::BoxVectors;
pub use dihedrals::Dihedrals;
pub(crate) use dihedrals::SHORTEST_BOND;
#[doc(hidden)]
pub use npy::NpyWriter;
pub use read::{Frames, Trajectory};
pub use write::{FrameFormat, FrameWriter};

use crate::kinematics::Real;
use crate::{Error, Result};
pub(crate) use cell::inverse;

/// How many frames of `each` items, which is not 0, the buffer called `what` holds.
fn frame_count(what: &str, length: usize, each: usize) -> Result<usize> {
    match length % each {
        0 => Ok(length / each),
        _ => Err(Error::InvalidInput(format!(
            "{what} has length {length}, which is not a number of frames of {each}"
        ))),
    }
}

/// A stack has no box, one for all its frames, or one for each.
fn check_boxes(boxes: usize, frames: usize) -> Result<()> {
    match boxes <= 1 || boxes == frames {
        true => Ok(()),
        false => Err(Error::InvalidInput(format!("there are {boxes} boxes for {frames} frames"))),
    }
}

fn box_of<T: Real>(boxes: &[BoxVectors<T>], frame: usize) -> Option<BoxVectors<f64>> {
    boxes.get(frame).or(boxes.first()).map(|edges| edges.map(|edge| edge.map(T::to_f64)))
}
