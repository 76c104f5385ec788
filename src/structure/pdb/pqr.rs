//! PQR: PDB's atom records, with a partial charge and a radius after the position, in no fixed columns.

use super::columns::{self, COORDINATES_END, Record, padded};
use crate::structure::text;

/// Where x starts in PDB.
const LABELS_END: usize = 30;

/// A PQR atom.
pub struct Charged {
    /// The labels in PDB's columns, and blanks for the numbers.
    pub record: Record,
    pub position: [f64; 3],
    pub charge_and_radius: [f32; 2],
}

/// The words of `text`, where a minus sign also starts one: wide numbers run into each other.
fn words(text: &[u8]) -> Vec<&[u8]> {
    let is_one = |before: &u8, next: &u8| !(*next == b'-' && before.is_ascii_digit());
    text.split(u8::is_ascii_whitespace).flat_map(|word| word.chunk_by(is_one)).collect()
}

/// Whether an atom record is PQR's, in a file whose name does not say so. PDB's occupancy and B-factor
/// would be numbers in their own columns.
pub fn is_recognised(line: &[u8]) -> bool {
    let record = padded(line);
    let is_number = |start: usize| text::measure(&record[start..start + 6], "", 0.0).is_ok();
    // Open Babel's eight decimals fill the B-factor's columns with digits, and its radius starts
    // in columns that PDB leaves blank.
    let runs_on =
        record[59..66].iter().all(u8::is_ascii_digit) && !record[66..72].trim_ascii().is_empty();
    let is_pdb =
        !runs_on && columns::standard_position(line).is_some() && is_number(54) && is_number(60);
    // PQR's programs give a charge four decimals, and none gives it two.
    let precise =
        words(line).iter().rev().filter(|word| word.contains(&b'.')).take(2).all(|word| {
            word.iter().rev().position(|&byte| byte == b'.').is_some_and(|decimals| decimals > 2)
        });
    let is_likely = |atom: Charged| atom.charge_and_radius.iter().all(|value| value.abs() < 10.0);
    !is_pdb && precise && read(line).is_some_and(is_likely)
}

pub fn read(line: &[u8]) -> Option<Charged> {
    let number = |word: &&[u8]| {
        text::decimal(word).filter(|value| value.abs() < 1e9 && word.contains(&b'.'))
    };
    // Labels may touch each other where they keep to their columns.
    let head = line.get(..LABELS_END).filter(|head| {
        head.ends_with(b"   ") && head[25].is_ascii_alphanumeric() && !head[22..26].contains(&b'.')
    });
    let standard = head.and(columns::standard_position(line));
    let start = standard.map_or(head.map_or(0, <[u8]>::len), |_| COORDINATES_END);
    let mut rest = words(&line[start..]);
    // Open Babel and Amber add the element.
    let element = rest.pop_if(|word| word.len() <= 2 && word.iter().all(u8::is_ascii_alphabetic));
    let mut take = || rest.pop().as_ref().and_then(number);
    let (radius, charge) = (take()?, take()?);
    let position = standard.or_else(|| {
        let (z, y, x) = (take()?, take()?, take()?);
        Some([x, y, z])
    })?;
    let in_columns = head.filter(|head| {
        rest.is_empty() && head[11] == b' ' && !head[22..26].trim_ascii().contains(&b' ')
    });
    let mut record = match in_columns {
        Some(head) => padded(head),
        None => labels(&[words(&line[..start.min(LABELS_END)]), rest].concat())?,
    };
    let element = element.unwrap_or_default();
    record[78 - element.len()..78].copy_from_slice(element);
    let charge_and_radius = [charge as f32, radius as f32];
    (radius >= 0.0).then_some(Charged { record, position, charge_and_radius })
}

/// Puts labels that are parted by blanks into their columns. The chain may be missing, or touch the number.
fn labels(words: &[&[u8]]) -> Option<Record> {
    let words: Vec<&str> =
        words.iter().map(|word| str::from_utf8(word).ok()).collect::<Option<_>>()?;
    let (kind, words) = match words.split_first()? {
        (first, rest) if first.len() > 6 && first.starts_with("HETATM") => ("HETATM", rest),
        (first, rest) => (*first, rest.get(1..)?),
    };
    let (name, residue, chain, place) = match *words {
        [name, residue, chain, place] => (name, residue, chain, place),
        [name, residue, place] => {
            let (chain, place) =
                place.split_at_checked(place.find(|it: char| !it.is_ascii_alphabetic())?)?;
            (name, residue, chain, place)
        }
        _ => return None,
    };
    let number = place.trim_end_matches(|last: char| last.is_ascii_alphabetic());
    let place = format!("{number:>4}{}", &place[number.len()..]);
    let name = if name.len() < 4 { format!(" {name}") } else { name.into() };
    let text = format!("{kind:6}      {name:4} {:4}{chain:1}{place:5}", format!("{residue:>3}"));
    (text.len() == 27).then(|| padded(text.as_bytes()))
}
