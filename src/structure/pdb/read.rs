//! Reading a PDB file, record by record.

use std::collections::HashSet;

use super::columns::{self, COORDINATES_END, Record, field};
use super::conect::Conects;
use super::numbering::{ResidueNumbers, has_fifth_column};
use super::{header, overflow};
use crate::structure::assemble::Assembler;
use crate::structure::{Atom, Element, Name, Structure, text};

/// The PDB parser.
pub struct Reader {
    assembler: Assembler,
    conects: Conects,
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
    pub fn new(expected_atoms: usize) -> Self {
        Self {
            assembler: Assembler::with_capacity(expected_atoms),
            conects: Conects::with_capacity(expected_atoms),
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

    #[inline]
    pub fn line(&mut self, line: &[u8], complete: bool) -> Result<(), String> {
        match line.first_chunk() {
            Some(b"ATOM  " | b"HETATM") if complete && self.is_one_atom(line) => self.atom(line),
            Some(b"REMARK") if complete => {
                if let Some(text) = line.strip_prefix(super::OWN_REMARK.as_bytes()) {
                    self.assembler.remark(text);
                }
                Ok(())
            }
            Some(b"ANISOU") if complete && self.is_one_atom(line) => Ok(()),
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

    /// Whether a line that starts as an atom's record can be neither a title nor two records.
    #[inline(always)]
    fn is_one_atom(&self, line: &[u8]) -> bool {
        line.len() < 2 * COORDINATES_END && self.last_width > 0
    }

    pub fn finish(self) -> Result<Structure, String> {
        if let Some(start) = self.model_start
            && self.atom_count() - start < self.closed_model_atoms
        {
            return Err("the file is truncated: its last model is short and has no ENDMDL".into());
        }
        self.assembler.finish(|structure| self.conects.apply(structure))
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
        if is_word(b"ATOM") || is_damaged_atom || record.starts_with(b"HETATM") {
            // Overflow can push fields past the record's end.
            return self.atom(
                &[&record[..line.len().min(80)], line.get(80..).unwrap_or_default()].concat(),
            );
        } else if is_word(b"TER") {
            self.assembler.terminate_chain();
            self.residue = None;
        } else if is_word(b"MODEL") {
            let number = record[5..].trim_ascii_start().split(u8::is_ascii_whitespace).next();
            self.next_model = number.and_then(text::integer);
            self.model_start = None;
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
            let link = match record[0] {
                b'S' => header::ssbond(&record),
                b'L' => header::link(&record),
                _ => None,
            };
            link.map_or(Ok(()), |link| self.assembler.add_link(link))?;
        } else if !record[0].is_ascii_graphic() && columns::mentions_atom(line) {
            return Err("an invisible character or colour code comes before the atom record".into());
        }
        Ok(())
    }

    /// Whether a last line without an ending is only the start of a record about an atom.
    fn is_cut_short(&self, record: &Record, length: usize) -> bool {
        let starts_as = |name: &[u8; 6]| record[..length.min(6)] == name[..length.min(6)];
        // The end of the element, B-factor or occupancy, as far as the atom before goes.
        let fields_end = [78, 66, 60].into_iter().find(|&end| end <= self.last_width);
        let needed = if starts_as(b"ATOM  ") || starts_as(b"HETATM") {
            fields_end.unwrap_or(COORDINATES_END)
        } else if starts_as(b"ANISOU") {
            70
        } else {
            0
        };
        (1..needed).contains(&length)
    }

    #[inline]
    fn atom(&mut self, line: &[u8]) -> Result<(), String> {
        match columns::standard_position(line) {
            Some(position) if !overflow::is_suspected(line) => {
                self.placed_atom(line, position, None)
            }
            _ => self.unusual_atom(line),
        }
    }

    #[cold]
    fn unusual_atom(&mut self, line: &[u8]) -> Result<(), String> {
        if let Some(found) = overflow::read(line) {
            self.placed_atom(&found.record, found.position, found.occupancy_and_b_factor)?;
            // The blanked record understates how far a whole one goes.
            self.last_width = line.trim_ascii_end().len();
            return Ok(());
        }
        let realigned = columns::realigned(line);
        if realigned.is_none() && line.len() < COORDINATES_END && !line.contains(&b'\t') {
            return Err(format!(
                "the atom record is truncated or out of line: it has {} columns, and x, y and z \
                 belong in columns 31-54",
                line.len()
            ));
        }
        let record = realigned.unwrap_or_else(|| columns::padded(line));
        self.placed_atom(&record, columns::any_position(&record)?, None)
    }

    /// The rest of an atom record. It is read in place: a padded copy would cost a third more.
    #[inline(always)]
    fn placed_atom(
        &mut self,
        line: &[u8],
        position: [f64; 3],
        occupancy_and_b_factor: Option<[f32; 2]>,
    ) -> Result<(), String> {
        let (head, tail) = (&line[..COORDINATES_END], columns::tail(line));
        // A segment id is the first thing that a stray remark at the end of a line lands on.
        let segment_id = Some(field(&tail, 0)).filter(|id| id.is_ascii()).unwrap_or([b' '; 4]);
        let residue = Some((field(head, 17), field(head, 25), segment_id));
        if self.residue != residue || self.model_start.is_none() {
            self.residue = residue;
            self.begin_residue(head, segment_id)?;
        }
        let name = name(field(head, 12))?;
        let element = match field(&tail, 4) {
            [b' ', letter] | [letter, b' '] => Element::from_symbol(&[letter]),
            letters => Element::from_symbol(&letters),
        };
        let [occupancy, b_factor] = match occupancy_and_b_factor {
            Some(known) => known,
            None => [
                columns::measure(line, 54, "occupancy", 1.0)?,
                columns::measure(line, 60, "B-factor", 0.0)?,
            ],
        };
        let atom = Atom {
            name,
            element: element
                .unwrap_or_else(|| self.assembler.infer_element(name, head[12] != b' ')),
            altloc: text::code(&head[16..17], "altloc")?,
            occupancy,
            b_factor,
            charge: match field(&tail, 6) {
                signed @ ([_, b'+' | b'-'] | [b'+' | b'-', _]) => text::charge(&signed),
                _ => 0,
            },
            hetero: head[0] == b'H',
        };
        self.last_width = line.trim_ascii_end().len();
        self.conects.add_atom(head);
        self.assembler.add_atom(atom, position)
    }

    #[inline(never)]
    fn begin_residue(&mut self, record: &[u8], segment_id: [u8; 4]) -> Result<(), String> {
        if self.model_start.is_none() {
            self.assembler.begin_model(self.next_model.take());
            (self.model_start, self.ended) = (Some(self.atom_count()), false);
        }
        let (mut residue, mut chain) = (field(record, 17), [b' ', b' ', b' ', record[21]]);
        if record[20] != b' ' {
            let id = field(record, 20);
            if columns::implies_long_chain_id(field(record, 17)) {
                self.long_chain_ids.insert(id);
            }
            if self.long_chain_ids.contains(&id) {
                std::mem::swap(&mut residue[3], &mut chain[2]);
            }
        }
        let segment_id = Name::from_field(segment_id).unwrap_or_default();
        self.assembler.enter_chain(name(chain)?, segment_id);
        let (number, code) = if has_fifth_column(&record[22..27]) {
            (text::integer(&record[22..27]), None)
        } else {
            (self.numbers.next(field(record, 22))?, text::code(&record[26..27], "insertion code")?)
        };
        let code = code.filter(|&code| number.is_some() || code != '*');
        self.assembler.begin_residue(name(residue)?, number, code);
        Ok(())
    }
}

#[inline(always)]
fn name(field: [u8; 4]) -> Result<Name, String> {
    Name::from_field(field).ok_or_else(|| Name::refusal(&field))
}
