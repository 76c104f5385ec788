//! One record: its header, its connection table and its data items.

use super::{v2000, v3000};
use crate::structure::limits::{MAX_ATOMS, link_budget, too_many_links};
use crate::structure::{BondOrder, Element, text};

/// The line that ends a connection table.
pub const END: &[u8] = b"M  END";

/// MDL's numbers for the kinds of bond. Those between aromatic and `ANY` are queries too.
const ORDERS: [(BondOrder, u8); 4] = [
    (BondOrder::Single, 1),
    (BondOrder::Double, 2),
    (BondOrder::Triple, 3),
    (BondOrder::Aromatic, 4),
];
pub const ANY: u8 = 8;
pub const DATIVE: u8 = 9;
pub const HYDROGEN_BOND: u8 = 10;

pub struct TableAtom {
    /// The number that bonds call it by.
    pub id: i32,
    pub element: Element,
    pub position: [f64; 3],
    pub charge: i8,
    /// As the file spells it, which may be a query or an R group.
    pub symbol: Vec<u8>,
    /// The rest of its line: parity, isotope, valence and so on.
    pub rest: Vec<u8>,
}

#[derive(Clone)]
pub struct TableBond {
    pub id: i32,
    /// Indices into the record's atoms. A wedge or a dative bond points from the first.
    pub atoms: [usize; 2],
    pub kind: u8,
    /// The rest of its line, which starts with its stereochemistry.
    pub rest: Vec<u8>,
}

impl TableBond {
    pub fn order(&self) -> Option<BondOrder> {
        ORDERS.iter().find(|own| own.1 == self.kind).map(|own| own.0)
    }

    pub fn kind_of(order: Option<BondOrder>) -> u8 {
        ORDERS.iter().find(|own| Some(own.0) == order).map_or(ANY, |own| own.1)
    }
}

#[derive(Default)]
pub struct Record {
    /// The title, the program's line and the comment.
    pub header: [Vec<u8>; 3],
    /// Which part of a V3000 table is being read. `None` for V2000.
    pub v3000: Option<v3000::State>,
    /// How many atoms and bonds the table says that it has.
    pub counts: [usize; 2],
    pub is_chiral: bool,
    pub atoms: Vec<TableAtom>,
    pub bonds: Vec<TableBond>,
    /// The table's other lines, which may name atoms and bonds by their numbers.
    pub properties: Vec<Vec<u8>>,
    /// Whether a V2000 property has replaced the charges on the atoms' lines.
    pub has_charge_list: bool,
    pub has_ended: bool,
    pub data: Vec<Vec<u8>>,
}

impl Record {
    pub fn begin(header: [Vec<u8>; 3], counts: &[u8]) -> Result<Self, String> {
        let mut record = Self { header, ..Self::default() };
        if counts.trim_ascii_end().to_ascii_uppercase().ends_with(b"V3000") {
            record.v3000 = Some(v3000::State::default());
        } else {
            v2000::counts(&mut record, counts)?;
        }
        Ok(record)
    }

    /// Parses lines that the reader has accepted.
    pub fn parse<'a>(mut lines: impl Iterator<Item = &'a [u8]>) -> Result<Self, String> {
        let header = [(); 3].map(|()| lines.next().unwrap_or_default().to_vec());
        let mut record = Self::begin(header, lines.next().unwrap_or_default())?;
        lines.try_for_each(|line| record.line(line))?;
        Ok(record)
    }

    /// Takes a line after the counts.
    pub fn line(&mut self, line: &[u8]) -> Result<(), String> {
        let mut words = line.split(u8::is_ascii_whitespace).filter(|word| !word.is_empty());
        let mut is_next =
            |word: &[u8]| words.next().is_some_and(|it| it.eq_ignore_ascii_case(word));
        if self.has_ended {
            self.data.push(line.into());
        } else if is_next(b"M") && is_next(b"END") {
            self.check_counts()?;
            self.has_ended = true;
        } else if self.v3000.is_some() {
            v3000::line(self, line)?;
        } else {
            v2000::line(self, line)?;
        }
        Ok(())
    }

    pub fn check_counts(&self) -> Result<(), String> {
        let (found @ [atoms, bonds], [all_atoms, all_bonds]) =
            ([self.atoms.len(), self.bonds.len()], self.counts);
        if found == self.counts {
            return Ok(());
        }
        Err(format!(
            "the molecule has {atoms} of its {all_atoms} atoms and {bonds} of its {all_bonds} bonds: \
             the file is truncated, or a line is missing or extra"
        ))
    }

    pub fn add_atom(
        &mut self,
        id: i32,
        symbol: &[u8],
        position: [&[u8]; 3],
        charge: i8,
        rest: &[u8],
    ) -> Result<(), String> {
        if self.atoms.len() == MAX_ATOMS {
            return Err(format!("there are more atoms than the limit of {MAX_ATOMS}"));
        }
        let [x, y, z] = [0, 1, 2].map(|axis| text::coordinate(position[axis], axis));
        let element = match symbol {
            b"T" => Element::H,
            _ => Element::from_symbol(symbol).unwrap_or_default(),
        };
        let (position, symbol, rest) = ([x?, y?, z?], symbol.into(), rest.into());
        self.atoms.push(TableAtom { id, element, position, charge, symbol, rest });
        Ok(())
    }

    /// `atoms` are `None` where the line names no atom of the table.
    pub fn add_bond(
        &mut self,
        id: i32,
        atoms: [Option<usize>; 2],
        kind: Option<i32>,
        rest: &[u8],
    ) -> Result<(), String> {
        let count = self.atoms.len();
        let Some((first, second)) = atoms[0].zip(atoms[1]).filter(|(one, other)| one != other)
        else {
            return Err(format!("the bond is not between two of the molecule's {count} atoms"));
        };
        let kind = kind.and_then(|it| u8::try_from(it).ok()).filter(|&it| it <= HYDROGEN_BOND);
        let kind = kind.ok_or("the bond's type is not a number from 0 to 10")?;
        if self.bonds.len() > link_budget(count) {
            return Err(too_many_links());
        }
        self.bonds.push(TableBond { id, atoms: [first, second], kind, rest: rest.into() });
        Ok(())
    }

    /// Whether it is a drawing: all in the plane z = 0, and not marked as three-dimensional.
    pub fn is_flat(&self) -> bool {
        self.atoms.iter().all(|atom| atom.position[2] == 0.0)
            && self.header[1].get(20..22) != Some(b"3D")
    }
}

pub fn charge(number: Option<i32>) -> Result<i8, String> {
    let charge = number.filter(|number| (-15..=15).contains(number)).map(|number| number as i8);
    charge.ok_or_else(|| "the charge is not a number from -15 to 15".into())
}
