//! From a file's atom records to models, chains and residues: the rules that all readers share.

mod finish;
mod namesakes;

use std::collections::{HashMap, HashSet};

use super::complete::Tally;
use super::limits::{MAX_ATOMS, MAX_LINK_RECORDS, too_many_links};
use super::links::{Entry, LinkRecord};
use super::{Atom, Cell, ComponentBond, Element, Name, StructureBuilder, text};

/// Gathers atoms in file order.
#[derive(Default)]
pub struct Assembler {
    builder: StructureBuilder,
    model_numbers: HashSet<i32>,
    highest_model: Option<i32>,
    /// Whether a model's atoms came in more than one piece.
    scattered: bool,
    chain: Option<(Name, Name)>,
    residue: OpenResidue,
    entries: Vec<Entry>,
    link_records: usize,
    /// Each cell, after the number of atoms that come before it.
    cells: Vec<(usize, Cell)>,
    /// The bonds of each residue name, or `None` if two entries disagree about them.
    components: HashMap<Name, Option<Vec<ComponentBond>>>,
    tally: Option<Tally>,
    /// How many atoms were left out for having no position, and the first of them.
    unplaced: (usize, String),
    /// Whether the file has given a two-letter chain id that may be the end of a residue's name.
    pub has_doubtful_chains: bool,
    second_entry: Option<usize>,
}

#[derive(Default)]
struct OpenResidue {
    name: Name,
    number: i32,
    /// False where the file has `****` or nothing for a number, and we count on from the last.
    numbered: bool,
    insertion_code: Option<char>,
    first_atom: usize,
}

impl Assembler {
    pub fn with_capacity(atoms: usize) -> Self {
        let mut assembler = Self::default();
        assembler.builder.reserve(atoms.min(MAX_ATOMS));
        assembler
    }

    pub fn atom_count(&self) -> usize {
        self.builder.atoms().len()
    }

    pub fn model_start(&self) -> usize {
        self.builder.model_start()
    }

    /// Takes note that a header of another entry starts here.
    pub fn begin_header(&mut self) {
        if self.atom_count() > 0 {
            self.second_entry.get_or_insert(self.atom_count());
        }
    }

    /// Takes note of an atom that has no position, which is how some tools list one that they did not
    /// model. Returns whether it is such an atom: its occupancy is 0, and no coordinate is a number.
    #[cold]
    pub fn leave_out(&mut self, fields: [&[u8]; 3], occupancy: &[u8], label: &[&[u8]]) -> bool {
        let is_absent = |field: &&[u8]| {
            field.trim_ascii().is_empty() || text::decimal(field).is_some_and(f64::is_nan)
        };
        let is_unplaced = fields.iter().all(is_absent) && text::decimal(occupancy) == Some(0.0);
        if is_unplaced && self.unplaced.0 == 0 {
            let parts =
                label.iter().map(|part| String::from_utf8_lossy(&part[..part.len().min(16)]));
            self.unplaced.1 = Vec::from_iter(parts.map(|part| part.trim().to_owned())).join(":");
        }
        self.unplaced.0 += usize::from(is_unplaced);
        is_unplaced
    }

    /// Starts one of several entries in a file. Link records hold only within theirs.
    pub fn begin_entry(&mut self) {
        let first_atom = self.atom_count();
        self.entries.pop_if(|entry| entry.first_atom == first_atom);
        self.entries.push(Entry { first_atom, records: Vec::new() });
    }

    /// Starts a model, and returns its number: `number` unless that is missing or taken.
    pub fn begin_model(&mut self, number: Option<i32>) -> i32 {
        let next = self.highest_model.map_or(1, |highest| highest.wrapping_add(1));
        let mut number =
            number.filter(|number| !self.model_numbers.contains(number)).unwrap_or(next);
        while !self.model_numbers.insert(number) {
            number = number.wrapping_add(1);
        }
        self.highest_model =
            Some(if number == next { next } else { number.max(next.wrapping_sub(1)) });
        self.builder.begin_model(number);
        self.chain = None;
        number
    }

    /// Goes back to an earlier model.
    pub fn resume_model(&mut self, number: i32) {
        self.scattered = true;
        self.builder.begin_model(number);
        self.chain = None;
    }

    /// Starts a chain, unless it is the current one.
    pub fn enter_chain(&mut self, id: Name, segment_id: Name) {
        if self.chain != Some((id, segment_id)) {
            self.chain = Some((id, segment_id));
            self.residue.number = 0;
            self.builder.begin_chain(id, segment_id);
        }
    }

    /// Makes the next chain a new one, whatever its id.
    pub fn leave_chain(&mut self) {
        self.chain = None;
    }

    pub fn terminate_chain(&mut self) {
        self.builder.terminate_chain();
    }

    /// Starts a residue, and returns its number.
    pub fn begin_residue(&mut self, name: Name, number: Option<i32>, code: Option<char>) -> i32 {
        let standard = name.has_lower_case() && name.upper_case().is_standard_residue();
        self.residue = OpenResidue {
            name: if standard { name.upper_case() } else { name },
            number: number.unwrap_or(self.residue.number.wrapping_add(1)),
            numbered: number.is_some(),
            insertion_code: code,
            first_atom: self.atom_count(),
        };
        self.builder.begin_residue(self.residue.name, self.residue.number, code);
        self.residue.number
    }

    /// The element implied by the name of an atom of the current residue.
    pub fn infer_element(&self, atom: Name, leftmost: bool) -> Element {
        Element::infer(atom, self.residue.name, leftmost)
    }

    #[inline(always)]
    pub fn add_atom(&mut self, mut atom: Atom, position: [f64; 3]) -> Result<(), String> {
        if self.atom_count() == MAX_ATOMS {
            return Err(format!("there are more atoms than the limit of {MAX_ATOMS}"));
        }
        if atom.name.has_lower_case() && self.residue.name.is_standard_residue() {
            atom.name = atom.name.upper_case();
        }
        let so_far = &self.builder.atoms()[self.residue.first_atom..];
        let repeats = |early: &Atom| early.name == atom.name && early.altloc == atom.altloc;
        if so_far.first().is_some_and(repeats) || so_far.get(1).is_some_and(repeats) {
            self.split_namesakes(atom.name, atom.altloc, atom.element, position);
        }
        self.builder.add_atom(atom, position);
        Ok(())
    }

    pub fn add_link(&mut self, record: LinkRecord) -> Result<(), String> {
        self.link_records += 1;
        if self.link_records > MAX_LINK_RECORDS {
            return Err(too_many_links());
        }
        if self.entries.is_empty() {
            self.entries.push(Entry { first_atom: 0, records: Vec::new() });
        }
        if let Some(entry) = self.entries.last_mut() {
            entry.records.push(record);
        }
        Ok(())
    }

    /// Adds one entry's bonds within residues.
    pub fn add_components(&mut self, mut bonds: Vec<ComponentBond>) -> Result<(), String> {
        self.link_records += bonds.len();
        if self.link_records > MAX_LINK_RECORDS {
            return Err(too_many_links());
        }
        bonds.sort_by_key(|bond| bond.residue);
        for own in bonds.chunk_by(|a, b| a.residue == b.residue) {
            let known = self.components.entry(own[0].residue).or_insert_with(|| Some(own.to_vec()));
            known.take_if(|known| known != own);
        }
        Ok(())
    }

    /// Sets the cell of the models that start at or after `first_atom`. The first cell of a file is
    /// also that of the models before it.
    pub fn set_cell(&mut self, first_atom: usize, cell: Cell) {
        if self.cells.last().is_none_or(|last| last.0 < first_atom) {
            self.cells.push((first_atom, cell));
        }
    }

    /// Takes note of a remark or comment, if it says that the links are complete.
    #[inline]
    pub fn remark(&mut self, text: &[u8]) {
        self.tally = Tally::parse(text).or(self.tally);
    }
}
