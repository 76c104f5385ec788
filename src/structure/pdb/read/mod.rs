//! Reading a PDB file, record by record.

mod atoms;

use std::borrow::Cow;
use std::collections::{HashMap, HashSet};

use super::carried::{Carried, Place, rank};
use super::columns::{self, COORDINATES_END, Record, field};
use super::conect::Conects;
use super::numbering::ResidueNumbers;
use super::{HYBRID_36, OWN_REMARK, WITH_ORDERS, header, pqr};
use crate::structure::assemble::Assembler;
use crate::structure::source::Records;
use crate::structure::{Name, Structure, text};

/// The PDB parser.
pub struct Reader {
    assembler: Assembler,
    conects: Conects,
    carried: Carried,
    /// The ANISOU records that do not follow their atom.
    stray_anisou: Vec<Record>,
    /// Whether the name or the first atom says that the file is PQR.
    is_pqr: bool,
    /// The last chain id that was too wide for its column.
    wide_chain: Name,
    /// Whether a MODEL record has come, and none of its atoms yet.
    is_opening: bool,
    numbers: ResidueNumbers,
    /// Columns 18-27 and the segment id of the last atom: while they stay, so does the residue.
    residue: Option<([u8; 8], [u8; 2], [u8; 4])>,
    long_chain_ids: HashSet<[u8; 2]>,
    /// The first atom of the model that the next atom joins, if it has one yet.
    model_start: Option<usize>,
    /// The number on the MODEL record that no atom has followed yet.
    next_model: Option<i32>,
    /// The size of the last model that ENDMDL closed.
    closed_model_atoms: usize,
    /// Whether END has come since the last atom, so that a header starts another entry.
    ended: bool,
    /// The width of the last atom record, which shows what fields a whole one has.
    last_width: usize,
}

impl Reader {
    pub fn new(expected_atoms: usize, is_pqr: bool) -> Self {
        Self {
            assembler: Assembler::with_capacity(expected_atoms),
            conects: Conects::with_capacity(expected_atoms),
            carried: Carried::with_capacity(expected_atoms),
            stray_anisou: Vec::new(),
            is_pqr,
            wide_chain: Name::default(),
            is_opening: false,
            numbers: ResidueNumbers::default(),
            residue: None,
            long_chain_ids: HashSet::new(),
            model_start: None,
            next_model: None,
            closed_model_atoms: 0,
            ended: false,
            last_width: 0,
        }
    }

    pub fn atom_count(&self) -> usize {
        self.assembler.atom_count()
    }

    pub fn carried_bytes(&self) -> usize {
        self.carried.size() + size_of_val(&*self.stray_anisou)
    }

    #[inline]
    pub fn line(&mut self, line: &[u8], complete: bool) -> Result<(), String> {
        match line.first_chunk() {
            Some(b"ATOM  " | b"HETATM") if complete && self.is_one_atom(line) => self.atom(line),
            Some(b"REMARK") if complete => {
                self.remark(line);
                Ok(())
            }
            Some(b"ANISOU") if complete && self.is_one_atom(line) => {
                self.anisou(line);
                Ok(())
            }
            Some(b"HELIX " | b"SHEET " | b"SEQRES" | b"JRNL  " | b"COMPND" | b"SOURCE")
                if complete =>
            {
                self.header_record(line);
                Ok(())
            }
            _ => match columns::split_joined(line.trim_ascii_start()) {
                (only, []) => self.other_record(only, complete),
                (first, second) => {
                    self.other_record(first, true)?;
                    if columns::split_joined(second).1.is_empty() {
                        return self.other_record(second, complete);
                    }
                    Err("several records are on one line: its line breaks are lost".into())
                }
            },
        }
    }

    #[inline]
    fn remark(&mut self, line: &[u8]) {
        match line.strip_prefix(OWN_REMARK.as_bytes()).filter(|text| text.starts_with(b"KINSCAN:"))
        {
            None => self.carry(line),
            // The writer makes these anew.
            Some(text) => {
                self.numbers.is_hybrid36 |= text.trim_ascii() == HYBRID_36.as_bytes();
                let name = text.strip_prefix(WITH_ORDERS.as_bytes()).and_then(Name::from_bytes);
                self.conects.with_orders.extend(name);
                self.assembler.remark(text);
            }
        }
    }

    #[inline]
    fn carry(&mut self, line: &[u8]) {
        let place = match self.model_start {
            Some(_) => Place::Within,
            None if self.is_opening => Place::Opening,
            None => Place::Before,
        };
        self.carried.push(self.assembler.atom_count(), place, line);
    }

    #[inline]
    fn anisou(&mut self, line: &[u8]) {
        match self.conects.serials().last() {
            Some(serial) if line.get(6..11) == Some(serial) => {
                self.carried.push_anisou(self.atom_count() - 1, line)
            }
            _ => self.stray_anisou.push(columns::padded(line)),
        }
    }

    /// Whether a line that starts as an atom's record can be neither a title nor two records.
    #[inline(always)]
    fn is_one_atom(&self, line: &[u8]) -> bool {
        line.len() < 2 * COORDINATES_END && self.last_width > 0
    }

    pub fn finish(mut self) -> Result<Structure, String> {
        if let Some(start) = self.model_start
            && self.atom_count() - start < self.closed_model_atoms
        {
            return Err("the file is truncated: its last model is short and has no ENDMDL".into());
        }
        if !self.stray_anisou.is_empty() {
            let mut owners = HashMap::new();
            for (atom, serial) in self.conects.serials().iter().enumerate() {
                owners.entry(*serial).and_modify(|owner| *owner = None).or_insert(Some(atom));
            }
            for record in &self.stray_anisou {
                if let Some(&Some(atom)) = owners.get(&field(record, 6)) {
                    self.carried.push_anisou(atom, record);
                }
            }
        }
        self.assembler.has_doubtful_chains = !self.long_chain_ids.is_empty();
        self.assembler.finish(Records::Pdb(self.carried), |structure| self.conects.apply(structure))
    }

    fn other_record(&mut self, line: &[u8], complete: bool) -> Result<(), String> {
        let mut record = columns::padded(line);
        // Where all is lower case, case has no meaning. Elsewhere chains `a` and `A` differ.
        let lower_case = !record.iter().any(u8::is_ascii_uppercase);
        record[..if lower_case { 80 } else { 6 }].make_ascii_uppercase();
        if !complete && self.is_cut_short(&record, line.len()) {
            return Err("the file is truncated in the middle of this record".into());
        }
        if self.atom_count() == 0 && columns::is_title(line) {
            return Ok(());
        }
        let is_word = |word: &[u8]| {
            record.starts_with(word) && matches!(record[word.len()], b' ' | b'\t' | b'0'..=b'9')
        };
        // A no-break space after the name must not pass the atom off as an unknown record.
        let is_damaged_atom = record.starts_with(b"ATOM") && !record[4].is_ascii();
        // Overflow can push fields past the record's end.
        let whole = || match &record[..line.len().min(80)] {
            start if line.starts_with(start) => Cow::Borrowed(line),
            start => Cow::Owned([start, &line[start.len()..]].concat()),
        };
        if is_word(b"ATOM") || is_damaged_atom || record.starts_with(b"HETATM") {
            let line = whole();
            if self.atom_count() == 0 {
                self.is_pqr = if self.is_pqr {
                    pqr::read(&line).is_some()
                } else {
                    pqr::is_recognised(&line)
                };
            }
            return self.atom(&line);
        } else if is_word(b"TER") {
            self.assembler.terminate_chain();
            self.residue = None;
        } else if is_word(b"MODEL") {
            let number = record[5..].trim_ascii_start().split(u8::is_ascii_whitespace).next();
            self.next_model = number.and_then(text::integer);
            (self.model_start, self.is_opening) = (None, true);
        } else if record.starts_with(b"ENDMDL") {
            if let Some(start) = self.model_start.take() {
                self.closed_model_atoms = self.atom_count() - start;
            }
        } else if is_word(b"END") {
            (self.model_start, self.closed_model_atoms, self.ended) = (None, 0, true);
        } else if record.starts_with(b"CONECT") {
            let in_later_model = self.model_start.is_some() && self.closed_model_atoms > 0;
            self.conects.add_record(&record, in_later_model)?;
        } else if record.starts_with(b"CRYST1") {
            if let Some(cell) = header::cell(&record)? {
                self.assembler.set_cell(self.atom_count(), cell);
            }
        } else if matches!(&record[..6], b"HEADER" | b"SSBOND" | b"LINK  " | b"LINKR ") {
            if std::mem::take(&mut self.ended) {
                self.assembler.begin_entry();
            }
            self.header_record(&whole());
            let link = match record[0] {
                b'S' => header::ssbond(&record),
                b'L' => header::link(&record),
                _ => None,
            };
            link.map_or(Ok(()), |link| self.assembler.add_link(link))?;
        } else if !record[0].is_ascii_graphic() && columns::mentions_atom(line) {
            return Err("an invisible character or colour code comes before the atom record".into());
        } else if record.starts_with(b"ANISOU") {
            self.anisou(&record);
        } else if record.starts_with(b"REMARK") {
            self.remark(&whole());
        } else if record.starts_with(b"MASTER") {
            self.carried.has_master = true;
        } else if rank(&record).is_some() {
            self.header_record(&whole());
        } else if self.atom_count() > 0
            && !record.starts_with(b"SIG")
            && record[0].is_ascii_graphic()
            && !line.contains(&b'\x0c')
        {
            // A table of scores, perhaps. Before the atoms, such a line is a title. One with a form
            // feed could turn into a record when the writer trims it.
            self.carry(line);
        }
        Ok(())
    }

    fn header_record(&mut self, line: &[u8]) {
        // Some programs repeat the first line for each frame.
        let is_first = || self.carried.lines(0..=0).next().is_some_and(|first| first.1 == line);
        if self.model_start.is_none()
            && (line.starts_with(b"SEQRES") || (line.starts_with(b"HEADER") && !is_first()))
        {
            self.assembler.begin_header();
        }
        self.carry(line);
    }

    /// Whether a last line without an ending is only the start of a record about an atom.
    fn is_cut_short(&self, record: &Record, length: usize) -> bool {
        let starts_as = |name: &[u8; 6]| record[..length.min(6)] == name[..length.min(6)];
        // The end of the element, B-factor or occupancy, as far as the atom before goes.
        let fields_end = [78, 66, 60].into_iter().find(|&end| end <= self.last_width);
        let fields_end = fields_end.filter(|_| !self.is_pqr);
        let needed = if starts_as(b"ATOM  ") || starts_as(b"HETATM") {
            fields_end.unwrap_or(COORDINATES_END)
        } else if starts_as(b"ANISOU") {
            70
        } else {
            0
        };
        (1..needed).contains(&length)
    }
}
