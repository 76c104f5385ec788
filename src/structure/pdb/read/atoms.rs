//! Reading one ATOM or HETATM record.

use super::Reader;
use crate::structure::pdb::columns::{self, COORDINATES_END, field};
use crate::structure::pdb::numbering::has_fifth_column;
use crate::structure::pdb::{chain_ids, overflow, pqr};
use crate::structure::{Atom, Element, Name, text};

impl Reader {
    #[inline]
    pub(super) fn atom(&mut self, line: &[u8]) -> Result<(), String> {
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
