//! NumPy's format, written a few frames at a time.

use std::io::{Seek, Write};
use std::marker::PhantomData;

use super::write::{io_error, replace_header};
use crate::kinematics::Real;
use crate::{Error, Result};

/// Writes an array of shape `(frames, rows, columns)` as a `.npy` file, and holds none of it.
pub struct NpyWriter<W, T> {
    out: W,
    shape: [usize; 2],
    promised: u64,
    numbers: u64,
    precision: PhantomData<T>,
}

impl<W: Write + Seek, T: Real> NpyWriter<W, T> {
    /// Starts a file of `frames` frames, each of this `shape`. If another number of them is written,
    /// `finish` seeks back to correct the header; nothing else seeks.
    ///
    /// # Errors
    /// If the shape has a zero, or `out` fails.
    pub fn new(mut out: W, frames: u64, shape: [usize; 2]) -> Result<Self> {
        if shape.contains(&0) {
            return Err(Error::InvalidInput(format!("a frame of shape {shape:?} is empty")));
        }
        out.write_all(&header::<T>(frames, shape)).map_err(io_error)?;
        Ok(Self { out, shape, promised: frames, numbers: 0, precision: PhantomData })
    }

    /// Adds any number of frames.
    ///
    /// # Errors
    /// Unless `values` is whole frames, or if the output fails.
    pub fn write(&mut self, values: &[T]) -> Result<()> {
        super::frame_count("values", values.len(), self.shape[0] * self.shape[1])?;
        self.numbers += values.len() as u64;
        self.out.write_all(bytemuck::cast_slice(values)).map_err(io_error)
    }

    /// Ends the file, and returns the output.
    ///
    /// # Errors
    /// If the output fails, or cannot seek when it must.
    pub fn finish(mut self) -> Result<W> {
        let frames = self.numbers / (self.shape[0] * self.shape[1]) as u64;
        if frames != self.promised {
            replace_header(&mut self.out, &header::<T>(frames, self.shape))?;
        }
        self.out.flush().map_err(io_error)?;
        Ok(self.out)
    }
}

/// The header of version 1.0 of the format. It is padded to 128 bytes, which any shape fits.
fn header<T>(frames: u64, [rows, columns]: [usize; 2]) -> Vec<u8> {
    const LENGTH: usize = 128 - 10;
    let (order, size) = (if cfg!(target_endian = "big") { '>' } else { '<' }, size_of::<T>());
    let fields = format!(
        "{{'descr': '{order}f{size}', 'fortran_order': False, 'shape': ({frames}, {rows}, {columns})}}"
    );
    let text = format!("{fields:width$}\n", width = LENGTH - 1);
    [&b"\x93NUMPY\x01\x00"[..], &(LENGTH as u16).to_le_bytes(), text.as_bytes()].concat()
}
