//! Reading an SDF or MOL file. Each record becomes a model with one residue.

use super::Carried;
use super::record::{HYDROGEN_BOND, Record};
use crate::structure::limits::MAX_ATOMS;
use crate::structure::source::{Records, Source};
use crate::structure::{Atom, Link, LinkKind, Name, Structure, StructureBuilder};

/// Whether a line is a connection table's first. Old files give no version, and are then known by the
/// number of `lines_before` it in the record.
pub fn is_counts(line: &[u8], lines_before: usize) -> bool {
    let line = line.trim_ascii_end();
    let is_numbers = |text: &[u8]| text.iter().all(|&byte| byte == b' ' || byte.is_ascii_digit());
    match line.split_last_chunk() {
        Some((start, [b'V' | b'v', b'2' | b'3', b'0', b'0', b'0'])) => {
            start.len() >= 6 && is_numbers(start)
        }
        _ => {
            lines_before == 3
                && (6..=33).contains(&line.len())
                && line[2] != b' '
                && is_numbers(line)
        }
    }
}

/// The SDF parser.
#[derive(Default)]
pub struct Reader {
    builder: StructureBuilder,
    carried: Carried,
    /// The lines since the last record, until a table starts.
    header: Vec<Vec<u8>>,
    /// The record in hand, and where it starts in the carried text.
    open: Option<(Record, usize)>,
    /// How many records have ended.
    count: i32,
    /// The last record with atoms, and its residue's number.
    last: Option<(Record, i32)>,
    /// The numbers of the records with no atoms, and of those that are drawings.
    empty: Vec<i32>,
    flat: Vec<i32>,
}

impl Reader {
    pub fn atom_count(&self) -> usize {
        self.builder.atoms().len() + self.open.as_ref().map_or(0, |open| open.0.atoms.len())
    }

    pub fn carried_bytes(&self) -> usize {
        self.carried.text.len()
    }

    pub fn line(&mut self, line: &[u8]) -> Result<(), String> {
        let is_separator = line.trim_ascii() == b"$$$$";
        let Some((record, start)) = &mut self.open else {
            return self.header_line(line, is_separator);
        };
        if is_separator {
            return self.end_record();
        }
        // A data item runs to the next blank line, and may itself hold a table.
        let mut last_item =
            record.data.iter().rev().take_while(|line| !line.trim_ascii().is_empty());
        if record.has_ended && is_counts(line, 0) && !last_item.any(|line| line.starts_with(b">")) {
            // MOL files that were joined have no separators. What passed for data is a header.
            if record.data.iter().any(|line| line.starts_with(b">")) {
                return Err(
                    "a molecule starts among the data of the last: `$$$$` is missing".into()
                );
            }
            let header = std::mem::take(&mut record.data);
            let length: usize = header.iter().map(|line| line.len() + 1).sum();
            self.carried.text.truncate((self.carried.text.len() - length).max(*start));
            self.end_record()?;
            self.header = header;
            return self.header_line(line, false);
        }
        record.line(line)?;
        self.carry(line);
        Ok(())
    }

    fn carry(&mut self, line: &[u8]) {
        self.carried.text.extend_from_slice(line);
        self.carried.text.push(b'\n');
    }

    fn header_line(&mut self, line: &[u8], is_separator: bool) -> Result<(), String> {
        if !is_counts(line, self.header.len()) {
            // Blank lines may stand between records, and at the end.
            let is_extra = self.header.len() == 3;
            if is_separator || (is_extra && !self.header.remove(0).trim_ascii().is_empty()) {
                return Err("a molecule's fourth line must count its atoms and bonds".into());
            }
            self.header.push(line.into());
            return Ok(());
        }
        // A blank title is easily lost from the top.
        let header = [(); 3].map(|()| self.header.pop().unwrap_or_default());
        let ([comment, program, title], start) = (header, self.carried.text.len());
        if self.header.drain(..).any(|line| !line.trim_ascii().is_empty()) {
            return Err("more than three lines come before this molecule's counts".into());
        }
        [&title[..], &program, &comment, line].into_iter().for_each(|line| self.carry(line));
        self.open = Some((Record::begin([title, program, comment], line)?, start));
        Ok(())
    }

    fn end_record(&mut self) -> Result<(), String> {
        let Some((record, start)) = self.open.take() else { return Ok(()) };
        if !record.has_ended {
            record.check_counts()?;
            return Err("the molecule has no `M  END`: the file is truncated".into());
        }
        self.count += 1;
        if record.atoms.is_empty() {
            self.carried.text.truncate(start);
            self.empty.push(self.count);
            return Ok(());
        }
        let first_atom = self.builder.atoms().len();
        if first_atom + record.atoms.len() > MAX_ATOMS {
            return Err(format!("there are more atoms than the limit of {MAX_ATOMS}"));
        }
        self.carried.records.push((first_atom, start));
        self.flat.extend((record.is_flat() && record.atoms.len() > 3).then_some(self.count));
        // The poses of one molecule share a residue number, so that one name means a torsion in all.
        let same = self.last.take().filter(|(last, _)| is_same_molecule(last, &record));
        let number = same.map_or(self.count, |(_, number)| number);
        self.builder.begin_model(self.count);
        self.builder.begin_residue(Name::literal("UNL"), number, None);
        for (number, own) in (1..).zip(&record.atoms) {
            let name = format!("{}{number}", own.element.symbol().to_ascii_uppercase());
            let atom = Atom {
                charge: own.charge,
                hetero: true,
                ..Atom::new(Name::literal(&name), own.element)
            };
            self.builder.add_atom(atom, own.position);
        }
        for bond in &record.bonds {
            let kind = if bond.kind == HYDROGEN_BOND {
                LinkKind::Noncovalent
            } else {
                LinkKind::Unspecified
            };
            let link = Link::new(bond.atoms.map(|atom| first_atom + atom), kind);
            self.builder.add_link(Link { order: bond.order(), ..link });
        }
        self.last = Some((record, number));
        Ok(())
    }

    pub fn end_of_file(&mut self) -> Result<(), String> {
        if self.header.iter().any(|line| !line.trim_ascii().is_empty()) {
            return Err("the file ends in a molecule's header: it is truncated".into());
        }
        self.end_record()
    }

    pub fn finish(mut self) -> Result<Structure, String> {
        self.builder.set_links_complete(true);
        let mut structure = self.builder.build().map_err(|error| error.to_string())?;
        let mut source = Source::new(Records::Sdf(self.carried));
        let notes = [
            (self.empty, "left out for having no atoms"),
            (self.flat, "drawn in two dimensions, so that torsions mean nothing"),
        ];
        for (numbers, note) in notes {
            source.warnings.extend(match numbers[..] {
                [] => None,
                [only] => Some(format!("record {only} is {note}")),
                [first, ..] => {
                    Some(format!("{} records, from record {first}, are {note}", numbers.len()))
                }
            });
        }
        structure.set_source(source);
        Ok(structure)
    }
}

fn is_same_molecule(one: &Record, other: &Record) -> bool {
    let atoms =
        |record: &Record| Vec::from_iter(record.atoms.iter().map(|it| (it.element, it.charge)));
    let bonds = |record: &Record| Vec::from_iter(record.bonds.iter().map(|it| (it.atoms, it.kind)));
    atoms(one) == atoms(other) && bonds(one) == bonds(other)
}
