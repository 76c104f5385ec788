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
    let [residue, first, second] = [0, 1, 2].map(|index| Name::from_bytes(row[index]?));
    let (order, aromatic) = (order(row[3]), matches!(row[4], Some(b"Y" | b"y")));
    Some(ComponentBond { residue: residue?, atoms: [first?, second?], order, aromatic })
}

pub fn model_cell(row: &Row) -> Option<(i32, [f64; 6])> {
    let mut numbers = [0.0; 6];
    for (number, &value) in numbers.iter_mut().zip(&row[1..]) {
        *number = text::decimal(value?).filter(|it| it.is_finite())?;
    }
    Some((text::integer(row[0]?)?, numbers))
}
