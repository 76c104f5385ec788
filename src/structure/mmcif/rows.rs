//! What single values mean, and the rows that need no other: links, component bonds and cells.

use super::table::Row;
use super::{CONECT_DETAILS, ORDERS};
use crate::structure::links::{LinkRecord, Partner, crossing};
use crate::structure::{BondOrder, ComponentBond, LinkKind, Name, text};

pub type Value<'a> = Option<&'a [u8]>;

/// A residue as the `label_` columns give it: `asym_id`, `seq_id` and `comp_id`.
pub type Label = (Name, Option<i32>, Name);

#[inline(always)]
pub fn name(value: Value) -> Result<Name, String> {
    Name::parse(value.unwrap_or_default())
}

#[inline(always)]
pub fn code(value: Value, what: &str) -> Result<Option<char>, String> {
    text::code(value.unwrap_or_default(), what)
}

/// An atom's `id`, if it is a plain number.
#[inline(always)]
pub fn serial(digits: &[u8]) -> Option<i64> {
    let add =
        |value: i64, byte: &u8| byte.is_ascii_digit().then(|| 10 * value + i64::from(byte - b'0'));
    digits.iter().take(10).try_fold(0, add)
}

/// A residue number, and the insertion code that old files append to it.
pub fn number(value: Value) -> Result<(Option<i32>, Option<char>), String> {
    let Some(value @ [digits @ .., last]) = value else { return Ok((None, None)) };
    let whole = |value: &f64| value.fract() == 0.0 && value.abs() <= f64::from(i32::MAX);
    if let Some(number) = text::integer(value) {
        Ok((Some(number), None))
    } else if let Some(number) = text::integer(digits).filter(|_| last.is_ascii_alphabetic()) {
        Ok((Some(number), Some(char::from(*last))))
    } else {
        // Tables that have passed through a data frame have `12.0` and `nan`.
        match text::decimal(value) {
            Some(number) if whole(&number) => Ok((Some(number as i32), None)),
            Some(number) if number.is_nan() => Ok((None, None)),
            _ => {
                Err(format!("the residue or model number {} is not an integer", text::shown(value)))
            }
        }
    }
}

pub fn link(row: &Row) -> Result<(LinkRecord, [Option<Label>; 2]), String> {
    let partner = |start: usize| -> Result<_, String> {
        let [
            label_chain,
            label_residue,
            label_number,
            atom,
            altloc,
            insertion,
            chain,
            residue,
            author_number,
            symmetry,
        ] = std::array::from_fn(|index| row[start + index]);
        let (author_number, appended) = number(author_number)?;
        let partner = Partner {
            chain: name(chain)?,
            number: author_number.unwrap_or_default(),
            insertion_code: code(insertion, "")?.or(appended),
            residue: name(residue.or(label_residue))?,
            atom: name(atom)?,
            altloc: code(altloc, "")?,
        };
        let label = match chain.and(author_number) {
            Some(_) => None,
            None => Some((
                name(label_chain)?,
                number(label_number)?.0,
                name(label_residue.or(residue))?,
            )),
        };
        Ok((partner, label, name(symmetry)?))
    };
    let (first, second) = (partner(0)?, partner(10)?);
    let kind = match row[20].unwrap_or_default().to_ascii_lowercase().as_slice() {
        _ if row[21] == Some(CONECT_DETAILS.as_bytes()) => Some(LinkKind::Unspecified),
        b"disulf" => Some(LinkKind::Disulfide),
        b"metalc" => Some(LinkKind::Metal),
        b"hydrog" | b"saltbr" | b"mismat" => Some(LinkKind::Noncovalent),
        kind if kind.starts_with(b"covale") => Some(LinkKind::Covalent),
        _ => None,
    };
    let symmetry = crossing([first.2, second.2]);
    let (partners, order) = ([first.0, second.0], order(row[22]));
    Ok((LinkRecord { partners, kind, symmetry, order }, [first.1, second.1]))
}

fn order(value: Value) -> Option<BondOrder> {
    let spelled =
        |it: &&(_, &str)| value.is_some_and(|own| text::starts_with_any_case(own, it.1.as_bytes()));
    ORDERS.iter().find(spelled).map(|it| it.0)
}

/// `None` if the row is malformed, and so names no atoms.
pub fn component_bond(row: &Row) -> Option<ComponentBond> {
    let name = |index: usize| Name::from_bytes(row[index]?);
    let (order, aromatic) = (order(row[3]), matches!(row[4], Some(b"Y" | b"y")));
    Some(ComponentBond { residue: name(0)?, atoms: [name(1)?, name(2)?], order, aromatic })
}

pub fn model_cell(row: &Row) -> Option<(i32, [f64; 6])> {
    let mut numbers = [0.0; 6];
    for (number, &value) in numbers.iter_mut().zip(&row[1..]) {
        *number = text::decimal(value?).filter(|it| it.is_finite())?;
    }
    Some((text::integer(row[0]?)?, numbers))
}

/// The values that identify the last atom's residue. They are short, and compared for every atom.
#[derive(Default)]
pub struct Identity {
    /// The first eight bytes of each.
    starts: Option<[u64; 9]>,
    /// All of them, on a line each, as of the last time that one filled its eight.
    long: Vec<u8>,
}

impl Identity {
    /// Takes the next atom's values, and returns whether they differ.
    #[inline(always)]
    pub fn replace(&mut self, values: &[Value]) -> bool {
        let (mut differs, mut lengths) = (self.starts.is_none(), 0);
        for (known, value) in self.starts.get_or_insert_default().iter_mut().zip(values) {
            let value = value.unwrap_or_default();
            lengths |= value.len();
            differs |= std::mem::replace(known, start(value)) != *known;
        }
        if lengths >= 8 {
            let long = Vec::from_iter(values.iter().map(|it| it.unwrap_or_default())).join(&b'\n');
            differs |= std::mem::replace(&mut self.long, long) != self.long;
        }
        differs
    }
}

/// Up to eight bytes as a number. Text has no zeros, so shorter texts give other numbers.
#[inline(always)]
fn start(text: &[u8]) -> u64 {
    let byte = |at: usize| u64::from(text[at]) << (8 * at);
    match text.len() {
        0 => 0,
        1 => byte(0),
        length @ 2..4 => byte(0) | byte(1) | byte(length - 1),
        _ => text.iter().take(8).rev().fold(0, |word, &byte| word << 8 | u64::from(byte)),
    }
}
