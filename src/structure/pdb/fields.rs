//! Putting labels and numbers into the columns of PDB's records.

use std::collections::HashSet;

use super::columns::{self, Record};
use super::numbering::{has_fifth_column, put_hybrid36};
use crate::structure::links::{LinkRecord, Partner};
use crate::structure::source::Tensor;
use crate::structure::text::{put_fixed, scaled};
use crate::structure::{Atom, Cell, Element, Link, LinkKind, Name, Structure};

/// What does not fit, as a noun phrase.
pub type Misfit = String;

#[inline]
pub fn put_left(field: &mut [u8], text: &str) -> Option<()> {
    field.get_mut(..text.len())?.copy_from_slice(text.as_bytes());
    Some(())
}

#[inline]
fn put_right(field: &mut [u8], text: &str) -> Option<()> {
    let start = field.len().checked_sub(text.len())?;
    put_left(&mut field[start..], text)
}

fn code_byte(code: Option<char>) -> u8 {
    code.map_or(b' ', |code| code as u8)
}

/// Fills the ten columns of a residue. A fourth letter of its name goes where force fields put it.
pub fn put_residue(
    field: &mut [u8],
    chain: Name,
    name: Name,
    number: i32,
    code: Option<char>,
) -> Result<(), Misfit> {
    field.fill(b' ');
    put_left(&mut field[4..5], &chain).ok_or_else(|| format!("the chain id {chain:?}"))?;
    put_right(&mut field[..name.len().clamp(3, 4)], &name)
        .ok_or_else(|| format!("the residue name {name:?}"))?;
    put_hybrid36(&mut field[5..9], number.into())
        .ok_or_else(|| format!("the residue number {number}"))?;
    field[9] = code_byte(code);
    if has_fifth_column(&field[5..]) {
        return Err(format!("a digit as the insertion code of residue {number}"));
    }
    Ok(())
}

/// Fills the five columns of a name and altloc. A one-letter element's symbol goes in the second.
#[inline]
fn put_atom_name(field: &mut [u8], atom: &Atom) -> Result<(), Misfit> {
    let leftmost = atom.name.len() >= 4
        || atom.element.symbol().len() == 2
        || atom.name.starts_with(|first: char| first.is_ascii_digit());
    field[4] = code_byte(atom.altloc);
    put_left(&mut field[usize::from(!leftmost)..4], &atom.name)
        .ok_or_else(|| format!("the name {:?}", atom.name))
}

#[inline]
pub fn put_atom(
    record: &mut Record,
    serial: i64,
    atom: &Atom,
    position: [f64; 3],
) -> Result<(), Misfit> {
    record[..6].copy_from_slice(if atom.hetero { b"HETATM" } else { b"ATOM  " });
    put_hybrid36(&mut record[6..11], serial).ok_or("the serial")?;
    put_atom_name(&mut record[12..17], atom)?;
    for (field, value) in record[30..54].chunks_exact_mut(8).zip(position) {
        put_fixed(field, scaled(value, 3), 3)
            .ok_or_else(|| format!("the coordinate {value:.3}"))?;
    }
    put_measure(&mut record[54..60], atom.occupancy)
        .ok_or_else(|| format!("the occupancy {}", atom.occupancy))?;
    put_measure(&mut record[60..66], atom.b_factor)
        .ok_or_else(|| format!("the B-factor {}", atom.b_factor))?;
    put_right(&mut record[76..78], atom.element.symbol());
    record[77].make_ascii_uppercase();
    if atom.charge != 0 {
        let magnitude = atom.charge.unsigned_abs().into();
        put_fixed(&mut record[78..79], magnitude, 0)
            .ok_or_else(|| format!("the charge {}", atom.charge))?;
        record[79] = if atom.charge > 0 { b'+' } else { b'-' };
    }
    Ok(())
}

/// Two decimals or, if the value is too wide, fewer where only zeros are lost.
#[inline]
fn put_measure(field: &mut [u8], value: f32) -> Option<usize> {
    let hundredths = scaled(value.into(), 2);
    put_fixed(field, hundredths, 2).or_else(|| {
        [(10, 1), (100, 0)].into_iter().filter(|it| hundredths % it.0 == 0).find_map(
            |(unit, decimals)| {
                field.fill(b' ');
                put_fixed(field, hundredths / unit, decimals)
            },
        )
    })
}

/// An SSBOND without its serial, or a LINK. Neither has its length yet.
pub fn link_record(
    structure: &Structure,
    link: &Link,
    linked: &HashSet<[usize; 2]>,
) -> Result<Record, Misfit> {
    let LinkRecord { partners, symmetry, .. } = LinkRecord::of(structure, link);
    // SSBOND has no altloc or atom name, and so means both SG atoms in every conformer.
    let atoms = link.atoms.map(|atom| &structure.atoms()[atom]);
    let namesakes = |end: usize| {
        let residue = structure.residues()[structure.residue_of(end)].atoms();
        let is_twin = move |&other: &usize| {
            let [own, twin] = [end, other].map(|atom| &structure.atoms()[atom]);
            other == end || (own.name == twin.name && own.altloc != twin.altloc)
        };
        residue.filter(is_twin)
    };
    let in_every_conformer = || {
        let [first, second] = link.atoms;
        namesakes(first).all(|a| {
            let coexists = |&b: &usize| structure.atoms()[a].coexists_with(&structure.atoms()[b]);
            namesakes(second).filter(coexists).all(|b| linked.contains(&[a.min(b), a.max(b)]))
        })
    };
    let ssbond = link.kind == LinkKind::Disulfide
        && atoms[0].coexists_with(atoms[1])
        && partners.iter().all(|it| it.atom == "SG" && it.residue.len() <= 3)
        && atoms.iter().all(|atom| atom.element == Element::S)
        && in_every_conformer();
    let mut record = columns::padded(if ssbond { b"SSBOND" } else { b"LINK" });
    for (side, Partner { chain, residue, number, insertion_code, .. }) in
        partners.into_iter().enumerate()
    {
        let mut field = [b' '; 10];
        put_residue(&mut field, chain, residue, number, insertion_code)?;
        if ssbond {
            let start = 11 + 14 * side;
            record[start..start + 5].copy_from_slice(&field[..5]);
            record[start + 6..start + 11].copy_from_slice(&field[5..]);
        } else {
            let start = 12 + 30 * side;
            put_atom_name(&mut record[start..start + 5], atoms[side])?;
            record[start + 5..start + 15].copy_from_slice(&field);
        }
        let operator = symmetry.map_or("1555".into(), |operators| operators[side].replace('_', ""));
        put_right(&mut record[59 + 7 * side..][..6], &operator)
            .filter(|()| operator.len() >= 4 && operator.bytes().all(|byte| byte.is_ascii_digit()))
            .ok_or_else(|| format!("the symmetry operator {operator:?}"))?;
    }
    Ok(record)
}

pub fn cell_record(cell: &Cell) -> Result<Record, Misfit> {
    let mut record = columns::padded(b"CRYST1");
    let put = |record: &mut Record| {
        for axis in 0..3 {
            put_fixed(&mut record[6 + 9 * axis..][..9], scaled(cell.lengths[axis], 3), 3)?;
            put_fixed(
                &mut record[33 + 7 * axis..][..7],
                scaled(cell.angles_in_degrees[axis], 2),
                2,
            )?;
        }
        put_left(&mut record[55..66], &cell.space_group)?;
        cell.z.map_or(Some(0), |z| put_fixed(&mut record[66..70], z.into(), 0))
    };
    put(&mut record)
        .ok_or_else(|| format!("the cell {:?} in {:?}", cell.lengths, cell.space_group))?;
    Ok(record)
}

/// The ANISOU record that goes with an atom's.
pub fn anisou_record(atom: &Record, tensor: Tensor) -> Result<Record, Misfit> {
    let mut record = *atom;
    record[..6].copy_from_slice(b"ANISOU");
    record[27..72].fill(b' ');
    for (field, value) in record[28..70].chunks_mut(7).zip(tensor) {
        put_fixed(field, scaled(value, 4), 0).ok_or_else(|| format!("the displacement {value}"))?;
    }
    Ok(record)
}

/// An atom's record as PQR, with a blank before each number, since that is how its readers part them.
pub fn pqr_record(atom: &Record, position: [f64; 3], [charge, radius]: [f32; 2]) -> Vec<u8> {
    let [x, y, z] = position;
    let numbers = format!(" {x:7.3} {y:7.3} {z:7.3} {charge:7.4} {radius:6.4}\n");
    [&atom[..30], numbers.as_bytes()].concat()
}
