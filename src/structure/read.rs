//! Reading a file of either format.

use std::io::Read;
use std::path::Path;

use super::limits::{MAX_TEXT_WITHOUT_ATOMS, line_budget};
use super::{Structure, mmcif, pdb};
use crate::Result;
use crate::text::{GZIP_MAGIC, LineParser, fault, parse_lines, with_file};

impl Structure {
    /// Reads a PDB or mmCIF file, gzipped or not. The contents decide which, not the name.
    ///
    /// ```
    /// let structure = kinscan::structure::Structure::read("data/1l2y.pdb.gz")?;
    /// assert_eq!((structure.models().len(), structure.atoms().len()), (38, 38 * 304));
    /// # Ok::<(), kinscan::Error>(())
    /// ```
    ///
    /// # Errors
    /// [`Io`](crate::Error::Io) if the file cannot be read. [`Parse`](crate::Error::Parse), with the
    /// line and cause, if it is malformed or truncated, has no atoms, or is past a limit.
    pub fn read(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        let gzipped = path.extension().is_some_and(|extension| extension == "gz");
        with_file(path, |mut file, size| parse(&mut file, expected_atoms(size as usize, gzipped)))
    }

    /// As [`read`](Self::read), from a file's bytes.
    ///
    /// # Errors
    /// As for [`read`](Self::read).
    pub fn from_bytes(mut bytes: &[u8]) -> Result<Self> {
        let atoms = expected_atoms(bytes.len(), bytes.starts_with(&GZIP_MAGIC));
        parse(&mut bytes, atoms)
    }

    /// As [`read`](Self::read), from a stream. It needs no buffering.
    ///
    /// # Errors
    /// As for [`read`](Self::read).
    pub fn from_reader(mut reader: impl Read) -> Result<Self> {
        parse(&mut reader, 0)
    }
}

/// A guess that saves regrowing the arrays: a line has 80 bytes, which gzip makes about 18.
fn expected_atoms(size: usize, gzipped: bool) -> usize {
    (size / if gzipped { 18 } else { 78 }).min(1 << 20)
}

fn parse(source: &mut dyn Read, expected_atoms: usize) -> Result<Structure> {
    let mut parser = EitherFormat {
        pdb: pdb::Reader::new(expected_atoms),
        mmcif: None,
        expected_atoms,
        last_atom: (0, 0),
    };
    let lines = parse_lines(source, &mut parser)?;
    if let Some(mmcif) = &mut parser.mmcif {
        mmcif.end_of_file().map_err(|cause| fault(Some(lines), cause))?;
    }
    let structure = match (parser.atom_count(), parser.mmcif) {
        (0, _) if lines == 0 => Err("the file is empty".into()),
        (0, Some(_)) => Err("no atoms: the mmCIF file has no _atom_site rows".into()),
        (0, None) => Err("no atoms: there is no ATOM or HETATM record, nor an mmCIF block".into()),
        (_, Some(mmcif)) => mmcif.finish(),
        (_, None) => parser.pdb.finish(),
    };
    structure.map_err(|cause| fault(None, cause))
}

/// A file is PDB unless a line that only mmCIF can have comes before the first atom, so that either
/// may start with a title.
struct EitherFormat {
    pdb: pdb::Reader,
    mmcif: Option<mmcif::Reader>,
    expected_atoms: usize,
    /// The numbers of atoms and of bytes, as of the last bufferful that had an atom.
    last_atom: (usize, u64),
}

impl LineParser for EitherFormat {
    #[inline]
    fn line(&mut self, line: &[u8], complete: bool) -> Result<(), String> {
        if self.mmcif.is_none() && self.pdb.atom_count() == 0 && mmcif::is_recognised(line) {
            self.pdb = pdb::Reader::new(0);
            self.mmcif = Some(mmcif::Reader::new(self.expected_atoms));
        }
        match &mut self.mmcif {
            Some(mmcif) => mmcif.line(line),
            None => self.pdb.line(line, complete),
        }
    }

    fn check_progress(&mut self, lines: usize, bytes: u64) -> Result<(), String> {
        let atoms = self.atom_count();
        if atoms > self.last_atom.0 {
            self.last_atom = (atoms, bytes);
        }
        if lines > line_budget(atoms) {
            Err("there are more lines than the limit of 10 million and 32 an atom".into())
        } else if bytes - self.last_atom.1 > MAX_TEXT_WITHOUT_ATOMS {
            Err(format!(
                "there is no atom within the limit of {} MiB",
                MAX_TEXT_WITHOUT_ATOMS >> 20
            ))
        } else {
            Ok(())
        }
    }
}

impl EitherFormat {
    fn atom_count(&self) -> usize {
        self.mmcif.as_ref().map_or(self.pdb.atom_count(), mmcif::Reader::atom_count)
    }
}
