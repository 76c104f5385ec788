//! Reading a file of any format.

use std::collections::VecDeque;
use std::io::Read;
use std::path::Path;

use super::limits::{MAX_TEXT_WITHOUT_ATOMS, line_budget, record_budget};
use super::{Format, Structure, gro, mmcif, pdb, sdf, text};
use crate::Result;
use crate::text::{GZIP_MAGIC, LineParser, fault, parse_lines, with_file};

/// Room for a few lines above a molecule's header, and too little for a whole record.
pub(super) const MOST_TOP_LINES: usize = 8;

impl Structure {
    /// Reads a PDB, mmCIF, GRO, PQR, SDF or MOL file, gzipped or not. The contents decide which. Only a PQR file
    /// that could pass for PDB needs its name.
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
        let is_pqr = Format::of_path(path) == Some(Format::Pqr);
        with_file(path, |mut file, size| {
            parse(&mut file, expected_atoms(size as usize, gzipped), is_pqr)
        })
    }

    /// As [`read`](Self::read), from a file's bytes.
    ///
    /// # Errors
    /// As for [`read`](Self::read).
    pub fn from_bytes(mut bytes: &[u8]) -> Result<Self> {
        let atoms = expected_atoms(bytes.len(), bytes.starts_with(&GZIP_MAGIC));
        parse(&mut bytes, atoms, false)
    }

    /// As [`read`](Self::read), from a stream. It needs no buffering.
    ///
    /// # Errors
    /// As for [`read`](Self::read).
    pub fn from_reader(mut reader: impl Read) -> Result<Self> {
        parse(&mut reader, 0, false)
    }
}

/// A guess that saves regrowing the arrays: a line has 80 bytes, which gzip makes about 18.
fn expected_atoms(size: usize, gzipped: bool) -> usize {
    (size / if gzipped { 18 } else { 78 }).min(1 << 20)
}

fn parse(source: &mut dyn Read, expected_atoms: usize, is_pqr: bool) -> Result<Structure> {
    let reader = Reader::Pdb(pdb::Reader::new(expected_atoms, is_pqr));
    let mut parser = AnyFormat { reader, expected_atoms, opening: Vec::new(), last_atom: (0, 0) };
    let mut top = Top {
        parser: &mut parser,
        held: VecDeque::new(),
        passed: 0,
        is_over: false,
        refusal: None,
    };
    let lines = parse_lines(source, &mut top);
    if let Some(cause) = top.refusal.take().or_else(|| top.release(0).err()) {
        return Err(fault(Some(top.passed), cause));
    }
    let lines = lines?;
    let ended = match &mut parser.reader {
        Reader::Mmcif(mmcif) => mmcif.end_of_file(),
        Reader::Sdf(sdf) => sdf.end_of_file(),
        _ => Ok(()),
    };
    ended.map_err(|cause| fault(Some(lines), cause))?;
    let structure = match (parser.atom_count(), parser.reader) {
        (0, _) if lines == 0 => Err("the file is empty".into()),
        (0, Reader::Mmcif(_)) => Err("no atoms: the mmCIF file has no _atom_site rows".into()),
        (0, Reader::Sdf(_)) => Err("no atoms: every molecule is empty".into()),
        (0, _) => {
            Err("no atoms: there is no ATOM or HETATM record, mmCIF block, GRO frame or MOL table"
                .into())
        }
        (_, Reader::Pdb(pdb)) => pdb.finish(),
        (_, Reader::Mmcif(mmcif)) => mmcif.finish(),
        (_, Reader::Gro(gro)) => gro.finish(),
        (_, Reader::Sdf(sdf)) => sdf.finish(),
    };
    structure.map_err(|cause| fault(None, cause))
}

#[expect(clippy::large_enum_variant, reason = "there is one for a file, on the stack")]
enum Reader {
    Pdb(pdb::Reader),
    Mmcif(mmcif::Reader),
    Gro(gro::Reader),
    Sdf(sdf::Reader),
}

/// Looks for a molecule at the top of a file. Its header may hold any text, so the other readers see a line
/// only once it is known to be no part of one.
struct Top<'a> {
    parser: &'a mut AnyFormat,
    /// The last lines, each with whether it is complete.
    held: VecDeque<(Vec<u8>, bool)>,
    /// How many lines have been held and passed on.
    passed: usize,
    is_over: bool,
    /// Why the last of those was refused.
    refusal: Option<String>,
}

impl Top<'_> {
    /// Passes on all but the last `kept` lines.
    fn release(&mut self, kept: usize) -> Result<(), String> {
        for (line, complete) in self.held.drain(..self.held.len().saturating_sub(kept)) {
            self.passed += 1;
            self.is_over |= line.starts_with(b"M  END");
            self.parser.line(&line, complete)?;
        }
        Ok(())
    }

    fn hold(&mut self, line: &[u8], complete: bool) -> Result<(), String> {
        const HEADER: usize = 3;
        let before = self.passed + self.held.len();
        self.held.push_back((line.into(), complete));
        if sdf::is_counts(line, before) {
            (self.parser.reader, self.is_over) = (Reader::Sdf(sdf::Reader::default()), true);
        } else {
            self.release(HEADER)?;
            self.is_over |= before + 1 == MOST_TOP_LINES || !self.parser.is_undecided();
        }
        self.release(if self.is_over { 0 } else { HEADER })
    }
}

impl LineParser for Top<'_> {
    #[inline]
    fn line(&mut self, line: &[u8], complete: bool) -> Result<(), String> {
        if self.is_over {
            return self.parser.line(line, complete);
        }
        self.hold(line, complete).inspect_err(|cause| self.refusal = Some(cause.clone()))
    }

    fn check_progress(&mut self, lines: usize, bytes: u64) -> Result<(), String> {
        self.parser.check_progress(lines, bytes)
    }
}

/// A file is PDB unless a line that only another format can have comes before the first atom, so that
/// any may start with a title.
struct AnyFormat {
    reader: Reader,
    expected_atoms: usize,
    /// The first lines that are not PDB's records, for another format's reader to start with.
    opening: Vec<Vec<u8>>,
    /// The numbers of atoms and of bytes, as of the last bufferful that had an atom.
    last_atom: (usize, u64),
}

impl LineParser for AnyFormat {
    #[inline]
    fn line(&mut self, line: &[u8], complete: bool) -> Result<(), String> {
        if self.is_undecided() {
            self.recognise(line)?;
        }
        match &mut self.reader {
            Reader::Pdb(pdb) => pdb.line(line, complete),
            Reader::Mmcif(mmcif) => mmcif.line(line),
            Reader::Gro(gro) => gro.line(line),
            Reader::Sdf(sdf) => sdf.line(line),
        }
    }

    fn check_progress(&mut self, lines: usize, bytes: u64) -> Result<(), String> {
        let atoms = self.atom_count();
        if atoms > self.last_atom.0 {
            self.last_atom = (atoms, bytes);
        }
        if lines > line_budget(atoms) {
            Err("there are more lines than the limit of 10 million and 32 an atom".into())
        } else if self.carried_bytes() > record_budget(atoms) {
            Err("the records other than atoms pass the limit of 256 MiB and 256 bytes an atom"
                .into())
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

impl AnyFormat {
    #[inline]
    fn is_undecided(&self) -> bool {
        matches!(&self.reader, Reader::Pdb(pdb) if pdb.atom_count() == 0)
    }

    /// Hands the file to another reader, if this line shows that it is not PDB.
    fn recognise(&mut self, line: &[u8]) -> Result<(), String> {
        /// Room for the terms of use that predictors put at the top.
        const MOST_OPENING_LINES: usize = 40;
        if matches!(line.first_chunk(), Some(b"REMARK" | b"SEQRES" | b"HELIX " | b"SHEET ")) {
            return Ok(());
        }
        if mmcif::is_recognised(line) {
            let mut reader = mmcif::Reader::new(self.expected_atoms);
            let is_cif = |line: &&Vec<u8>| {
                line.starts_with(b"#") || text::starts_with_any_case(line.trim_ascii(), b"data_")
            };
            self.opening.iter().filter(is_cif).try_for_each(|line| reader.line(line))?;
            self.reader = Reader::Mmcif(reader);
        } else if let Some((count, before)) = self.opening.split_last()
            && gro::is_recognised(count, line)
        {
            let mut reader = gro::Reader::new(self.expected_atoms);
            reader.line(before.last().map_or(&[], Vec::as_slice))?;
            reader.line(count)?;
            self.reader = Reader::Gro(reader);
        } else if self.opening.len() < MOST_OPENING_LINES
            && (self.opening.is_empty() || !line.first().is_some_and(u8::is_ascii_uppercase))
            && !line.trim_ascii().is_empty()
        {
            self.opening.push(line.into());
        }
        Ok(())
    }

    fn atom_count(&self) -> usize {
        match &self.reader {
            Reader::Pdb(pdb) => pdb.atom_count(),
            Reader::Mmcif(mmcif) => mmcif.atom_count(),
            Reader::Gro(gro) => gro.atom_count(),
            Reader::Sdf(sdf) => sdf.atom_count(),
        }
    }

    fn carried_bytes(&self) -> usize {
        match &self.reader {
            Reader::Pdb(pdb) => pdb.carried_bytes(),
            Reader::Mmcif(mmcif) => mmcif.carried_bytes(),
            Reader::Gro(gro) => gro.carried_bytes(),
            Reader::Sdf(sdf) => sdf.carried_bytes(),
        }
    }
}
