//! Reading a PDB file, record by record.

use std::borrow::Cow;
use std::collections::{HashMap, HashSet};

use super::carried::{Carried, Place, rank};
use super::columns::{self, COORDINATES_END, Record, field};
use super::conect::Conects;
use super::numbering::{ResidueNumbers, has_fifth_column};
use super::{HYBRID_36, OWN_REMARK, chain_ids, header, overflow, pqr};
use crate::structure::assemble::Assembler;
use crate::structure::source::Records;
use crate::structure::{Atom, Element, Name, Structure, text};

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

    #[inline]
    fn atom(&mut self, line: &[u8]) -> Result<(), String> {
        match columns::standard_position(line) {
            Some(position) if !overflow::is_suspected(line) && !self.is_pqr => {
                self.placed_atom(line, position, None)
            }
            _ => self.unusual_atom(line),
        }
    }

    #[cold]
    fn unusual_atom(&mut self, line: &[u8]) -> Result<(), String> {
        if self.is_pqr {
            let cause =
                "a PQR atom has its labels, then x, y, z, a charge and a radius, and this has not";
            let atom = pqr::read(line).ok_or(cause)?;
            self.carried.charges.push(atom.charge_and_radius);
            return self.placed_atom(&atom.record, atom.position, Some([1.0, 0.0]));
        }
        if let Some((id, record)) = chain_ids::pushing(line) {
            if std::mem::replace(&mut self.wide_chain, id) != id {
                self.residue = None;
            }
            return self.placed_atom(&record, columns::any_position(&record)?, None);
        }
        let record = columns::padded(line);
        let label = [21..22, 22..27, 17..21, 12..16].map(|columns| &record[columns]);
        if self.assembler.leave_out(
            [30, 38, 46].map(|at| &record[at..at + 8]),
            &record[54..60],
            &label,
        ) {
            return Ok(());
        }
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
        let record = realigned.unwrap_or(record);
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
            self.is_opening = false;
        }
        let (mut residue, mut chain) = (field(record, 17), [b' ', b' ', b' ', record[21]]);
        if record[20] != b' ' && record[21] != chain_ids::WIDE {
            let id = field(record, 20);
            if columns::implies_long_chain_id(field(record, 17)) {
                self.long_chain_ids.insert(id);
            }
            if self.long_chain_ids.contains(&id) {
                std::mem::swap(&mut residue[3], &mut chain[2]);
            }
        }
        let segment_id = Name::from_field(segment_id).unwrap_or_default();
        let chain = if record[21] == chain_ids::WIDE { self.wide_chain } else { name(chain)? };
        self.assembler.enter_chain(chain, segment_id);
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
