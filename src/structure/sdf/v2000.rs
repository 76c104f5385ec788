//! The V2000 connection table, whose fields are fixed columns.

use super::record::{Record, charge};
use crate::structure::text::{self, put_fixed, scaled};

/// The most atoms, and the most bonds.
const MOST: usize = 999;

/// The columns `start..end`, as far as the line has them.
fn columns(line: &[u8], start: usize, end: usize) -> &[u8] {
    &line[start.min(line.len())..end.min(line.len())]
}

fn field(line: &[u8], start: usize) -> Option<i32> {
    text::integer(columns(line, start, start + 3))
}

/// The entries of a property that gives some atoms a number each: `M  CHG`, `M  RAD` or `M  ISO`.
pub fn entries(line: &[u8]) -> Option<Vec<[i32; 2]>> {
    let words = line[6..].split(u8::is_ascii_whitespace).filter(|word| !word.is_empty());
    let numbers: Vec<i32> = words.map(text::integer).collect::<Option<_>>()?;
    let (&count, rest) = numbers.split_first()?;
    let (pairs, odd) = rest.as_chunks();
    (odd.is_empty() && pairs.len() == count as usize).then(|| pairs.to_vec())
}

pub fn is_list(line: &[u8]) -> bool {
    matches!(line.first_chunk(), Some(b"M  CHG" | b"M  RAD" | b"M  ISO"))
}

pub fn counts(record: &mut Record, line: &[u8]) -> Result<(), String> {
    let count = |start| usize::try_from(field(line, start)?).ok();
    let (atoms, bonds) =
        count(0).zip(count(3)).ok_or("the numbers of atoms and bonds belong in columns 1-6")?;
    (record.counts, record.is_chiral) = ([atoms, bonds], field(line, 12) == Some(1));
    Ok(())
}

pub fn line(record: &mut Record, line: &[u8]) -> Result<(), String> {
    let count = record.atoms.len();
    let index = |id: i32| usize::try_from(id).ok()?.checked_sub(1).filter(|&index| index < count);
    if count < record.counts[0] {
        return atom(record, line);
    } else if record.bonds.len() < record.counts[1] {
        let (id, atoms) = (record.bonds.len() as i32 + 1, [0, 3].map(|it| index(field(line, it)?)));
        return record.add_bond(id, atoms, field(line, 6), columns(line, 9, usize::MAX));
    } else if is_list(line) {
        let entries =
            entries(line).ok_or("the line must have a count, and as many pairs of numbers")?;
        // Either list replaces all that the atoms' own lines say of charges.
        if !line.starts_with(b"M  ISO") && !std::mem::replace(&mut record.has_charge_list, true) {
            record.atoms.iter_mut().for_each(|atom| atom.charge = 0);
        }
        for [id, value] in entries {
            let atom = index(id).ok_or_else(|| format!("the molecule has no atom {id}"))?;
            if line.starts_with(b"M  CHG") {
                record.atoms[atom].charge = charge(Some(value))?;
            }
        }
    } else if record.properties.is_empty() && [0, 3, 6].iter().all(|&it| field(line, it).is_some())
    {
        return Err(format!(
            "there are more bonds than the {} that were counted",
            record.counts[1]
        ));
    }
    if !(line.trim_ascii().is_empty() && record.properties.is_empty()) {
        record.properties.push(line.into());
    }
    Ok(())
}

fn atom(record: &mut Record, line: &[u8]) -> Result<(), String> {
    let symbol = columns(line, 31, 34).trim_ascii();
    let is_symbol =
        symbol.first().is_some_and(|&first| first.is_ascii_alphabetic() || first == b'*');
    if !is_symbol || line[30] != b' ' {
        return Err(format!(
            "this must be atom {} of {}, with x, y and z in columns 1-30 and its symbol from column 32",
            record.atoms.len() + 1,
            record.counts[0]
        ));
    }
    // The codes 1 to 7 stand for +3 to -3, and 4 for a radical.
    let charge = field(line, 36).filter(|code| (1..=7).contains(code)).map_or(0, |it| 4 - it as i8);
    let position = [0, 10, 20].map(|start| &line[start..start + 10]);
    let id = record.atoms.len() as i32 + 1;
    record.add_atom(id, symbol, position, charge, columns(line, 34, usize::MAX))
}

/// Whether the columns can hold these counts and positions.
pub fn holds(record: &Record) -> bool {
    let fits = |&value: &f64| put_fixed(&mut [0; 10], scaled(value, 4), 4).is_some();
    record.atoms.len().max(record.bonds.len()) <= MOST
        && record.atoms.iter().all(|atom| atom.position.iter().all(fits))
}

/// The lines of one property, eight entries to a line.
pub fn list(name: &[u8], entries: &[[i32; 2]]) -> Vec<Vec<u8>> {
    let line = |entries: &[[i32; 2]]| {
        let numbers = String::from_iter(entries.as_flattened().iter().map(|it| format!(" {it:3}")));
        [name, format!("{:3}{numbers}", entries.len()).as_bytes()].concat()
    };
    entries.chunks(8).map(line).collect()
}

pub fn write(record: &Record, out: &mut Vec<u8>) {
    let (atoms, bonds, chiral) =
        (record.atoms.len(), record.bonds.len(), u8::from(record.is_chiral));
    out.extend(format!("{atoms:3}{bonds:3}  0  0{chiral:3}  0  0  0  0  0999 V2000\n").bytes());
    for atom in &record.atoms {
        let mut start = [b' '; 34];
        for (field, value) in start.chunks_mut(10).zip(atom.position) {
            put_fixed(field, scaled(value, 4), 4);
        }
        start[31..31 + atom.symbol.len()].copy_from_slice(&atom.symbol);
        out.extend([&start[..], &atom.rest, b"\n"].concat());
    }
    for bond in &record.bonds {
        let [first, second] = bond.atoms.map(|atom| atom + 1);
        out.extend(
            [format!("{first:3}{second:3}{:3}", bond.kind).as_bytes(), &bond.rest, b"\n"].concat(),
        );
    }
    record.properties.iter().for_each(|line| out.extend([line, &b"\n"[..]].concat()));
}
