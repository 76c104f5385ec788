//! The bytes of one trajectory file, which may be a pipe.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Cursor, ErrorKind, Read, Seek};
use std::path::Path;

/// Why a frame or a header could not be read. The caller knows the file and the frame's number.
#[derive(Debug)]
pub(super) enum Fault {
    /// The file ends within it.
    Cut,
    Damaged(String),
    Io(io::Error),
}

impl From<io::Error> for Fault {
    fn from(cause: io::Error) -> Self {
        if cause.kind() == ErrorKind::UnexpectedEof { Self::Cut } else { Self::Io(cause) }
    }
}

pub(super) fn damaged<T>(cause: impl Into<String>) -> Result<T, Fault> {
    Err(Fault::Damaged(cause.into()))
}

trait Bytes: Read + Seek + Send + Sync {}

impl<T: Read + Seek + Send + Sync> Bytes for T {}

pub(super) struct Source {
    reader: BufReader<Box<dyn Bytes>>,
    /// A pipe has none, and cannot seek.
    length: Option<u64>,
    pub position: u64,
}

impl Source {
    pub fn open(path: &Path) -> io::Result<Self> {
        let file = File::open(path)?;
        let length = Some(file.metadata()?).filter(|it| it.is_file()).map(|it| it.len());
        Ok(Self { reader: BufReader::new(Box::new(file)), length, position: 0 })
    }

    pub fn of_bytes(bytes: Vec<u8>) -> Self {
        let length = Some(bytes.len() as u64);
        Self { reader: BufReader::new(Box::new(Cursor::new(bytes))), length, position: 0 }
    }

    /// A file that a simulation is still writing ends where it did when it was opened.
    pub fn is_at_end(&mut self) -> Result<bool, Fault> {
        match self.length {
            Some(length) => Ok(self.position == length),
            None => Ok(self.reader.fill_buf()?.is_empty()),
        }
    }

    fn advance(&mut self, count: u64) -> Result<(), Fault> {
        let end = self.position.checked_add(count);
        self.position = end.filter(|&end| end <= self.length.unwrap_or(end)).ok_or(Fault::Cut)?;
        Ok(())
    }

    pub fn array<const N: usize>(&mut self) -> Result<[u8; N], Fault> {
        self.advance(N as u64)?;
        let mut bytes = [0; N];
        self.reader.read_exact(&mut bytes)?;
        Ok(bytes)
    }

    /// Appends `count` bytes. A damaged file may give any count, so memory is only taken for bytes
    /// that are really there.
    pub fn append(&mut self, count: u64, bytes: &mut Vec<u8>) -> Result<(), Fault> {
        /// The most bytes that are taken on trust.
        const PIECE: u64 = 1 << 20;
        self.advance(count)?;
        for done in (0..count).step_by(PIECE as usize) {
            let start = bytes.len();
            bytes.resize(start + PIECE.min(count - done) as usize, 0);
            self.reader.read_exact(&mut bytes[start..])?;
        }
        Ok(())
    }

    pub fn skip(&mut self, count: u64) -> Result<(), Fault> {
        self.advance(count)?;
        if self.length.is_some() {
            // `advance` has held the count to the file's length.
            self.reader.seek_relative(count as i64)?;
        } else if io::copy(&mut self.reader.by_ref().take(count), &mut io::sink())? < count {
            return Err(Fault::Cut);
        }
        Ok(())
    }
}
