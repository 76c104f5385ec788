//! Writing many frames of one structure, in any format that can hold them.

use std::io::{self, Seek, Write};
use std::path::Path;

use super::{BoxVectors, NpyWriter, box_of, check_boxes, dcd, frame_count, xtc};
use crate::kinematics::Real;
use crate::structure::{Cell, ConformerWriter, Format, Structure};
use crate::{Error, Result};

/// A format for many frames of one structure.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum FrameFormat {
    /// A structure file with a model for each frame.
    Models(Format),
    /// A NumPy array of shape `(frames, atoms, 3)`.
    Npy,
    /// The compressed format of GROMACS, which keeps positions to 0.01 Å.
    Xtc,
    /// The format of CHARMM, NAMD and OpenMM, in `f32`.
    Dcd,
}

impl FrameFormat {
    /// The format that a file's name implies: `.npy`, `.xtc` or `.dcd` in any case, or else as
    /// [`Format::of_path`] has it.
    pub fn of_path(path: impl AsRef<Path>) -> Option<Self> {
        match path.as_ref().extension()?.to_ascii_lowercase().to_str()? {
            "npy" => Some(Self::Npy),
            "xtc" => Some(Self::Xtc),
            "dcd" => Some(Self::Dcd),
            _ => Format::of_path(path).map(Self::Models),
        }
    }
}

/// Writes frames of a one-model structure, and holds none of them.
///
/// XTC and DCD frames are a picosecond apart, from time 0.
pub struct FrameWriter<'a, W, T> {
    structure: &'a Structure,
    writer: Writer<'a, W, T>,
    promised: u32,
    written: u32,
}

enum Writer<'a, W, T> {
    Models(Box<ConformerWriter<'a, W>>),
    Npy(NpyWriter<W, T>),
    Xtc(W),
    /// The header waits for the first frame, which decides whether the file has cells.
    Dcd {
        out: W,
        has_cell: bool,
    },
}

impl<'a, W: Write + Seek, T: Real> FrameWriter<'a, W, T> {
    /// Starts a file of `frames` frames. If another number of them is written, `finish` seeks back to
    /// correct the header of a NumPy or DCD file; nothing else seeks. For a file on disk, pass an
    /// [`OutputFile`](crate::structure::OutputFile) and commit what `finish` returns.
    ///
    /// # Errors
    /// If `structure` has several models, or `out` fails.
    pub fn new(structure: &'a Structure, out: W, format: FrameFormat, frames: u32) -> Result<Self> {
        if let count @ 2.. = structure.models().len() {
            let cause = format!("frames are written of one model, but the structure has {count}");
            return Err(Error::InvalidInput(cause));
        }
        let writer = match format {
            FrameFormat::Models(format) => {
                Writer::Models(Box::new(ConformerWriter::new(structure, out, format)?))
            }
            FrameFormat::Npy => {
                Writer::Npy(NpyWriter::new(out, frames.into(), [structure.atoms().len(), 3])?)
            }
            FrameFormat::Xtc => Writer::Xtc(out),
            FrameFormat::Dcd => Writer::Dcd { out, has_cell: false },
        };
        Ok(Self { structure, writer, promised: frames, written: 0 })
    }

    /// Adds any number of frames. XTC and DCD also take one box for them all, or one for each. With
    /// no `boxes`, they get the structure's periodic box if it has one.
    ///
    /// # Errors
    /// Unless `positions` is whole frames; if the format cannot hold a position or the boxes; or if
    /// the output fails.
    pub fn write(&mut self, positions: &[[T; 3]], boxes: &[BoxVectors<T>]) -> Result<()> {
        let atoms = self.structure.atoms().len();
        check_boxes(boxes.len(), frame_count("positions", positions.len(), atoms)?)?;
        if !boxes.is_empty() && matches!(self.writer, Writer::Models(_) | Writer::Npy(_)) {
            return Err(Error::Unrepresentable("only XTC and DCD take a box for frames".into()));
        }
        let own_box = self.structure.cell().and_then(Cell::periodic_box);
        for (index, frame) in positions.chunks(atoms).enumerate() {
            let (number, vectors) = (self.written, box_of(boxes, index).or(own_box));
            self.written = (number.checked_add(1).filter(|&count| count <= i32::MAX as u32))
                .ok_or_else(|| Error::Unrepresentable("too many frames".into()))?;
            let singles = || singles(self.structure, frame, number);
            match &mut self.writer {
                Writer::Models(writer) => {
                    writer.write(&Vec::from_iter(frame.iter().map(|it| it.map(T::to_f64))))?;
                }
                Writer::Npy(writer) => writer.write(frame.as_flattened())?,
                Writer::Xtc(out) => {
                    let vectors = vectors.unwrap_or_default().map(|it| it.map(f32::from_f64));
                    xtc::write_frame(out, number, &mut singles()?, vectors)?;
                }
                Writer::Dcd { out, has_cell } => {
                    let vectors = vectors.filter(|&vectors| vectors != [[0.0; 3]; 3]);
                    if number == 0 {
                        *has_cell = vectors.is_some();
                        let header = dcd::header(self.promised, atoms, *has_cell);
                        out.write_all(&header).map_err(io_error)?;
                    } else if vectors.is_some() && !*has_cell {
                        return Err(Error::Unrepresentable(format!(
                            "frame {number} has a box and frame 0 has none, which DCD cannot hold"
                        )));
                    }
                    let vectors = has_cell.then(|| vectors.unwrap_or_default());
                    dcd::write_frame(out, &singles()?, vectors)?;
                }
            }
        }
        Ok(())
    }

    /// Ends the file, and returns the output.
    ///
    /// # Errors
    /// If no frame was written, or the output fails or cannot seek when it must.
    pub fn finish(self) -> Result<W> {
        if self.written == 0 {
            return Err(Error::InvalidInput("there is no conformer to write".into()));
        }
        let mut out = match self.writer {
            Writer::Models(writer) => return writer.finish(),
            Writer::Npy(writer) => return writer.finish(),
            Writer::Dcd { mut out, has_cell } if self.written != self.promised => {
                let atoms = self.structure.atoms().len();
                replace_header(&mut out, &dcd::header(self.written, atoms, has_cell))?;
                out
            }
            Writer::Xtc(out) | Writer::Dcd { out, .. } => out,
        };
        out.flush().map_err(io_error)?;
        Ok(out)
    }
}

/// A frame in `f32`, if it is all finite there.
fn singles<T: Real>(structure: &Structure, frame: &[[T; 3]], number: u32) -> Result<Vec<[f32; 3]>> {
    let singles = Vec::from_iter(frame.iter().map(|it| it.map(|along| along.to_f64() as f32)));
    match singles.iter().position(|position| !position.iter().all(|along| along.is_finite())) {
        None => Ok(singles),
        Some(atom) => Err(Error::Unrepresentable(format!(
            "in frame {number}, atom {} is at {:?}, which is not finite or too far out",
            structure.describe_atom(atom),
            frame[atom]
        ))),
    }
}

pub(super) fn io_error(cause: io::Error) -> Error {
    Error::Io { path: None, cause }
}

/// Writes a header over the one of the same length that starts the file.
pub(super) fn replace_header(out: &mut (impl Write + Seek), header: &[u8]) -> Result<()> {
    out.rewind().and_then(|()| out.write_all(header)).map_err(|cause| {
        let message = format!("the header's number of frames cannot be corrected: {cause}");
        io_error(io::Error::new(cause.kind(), message))
    })
}
