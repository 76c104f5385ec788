//! The fixed columns of an atom record, and what tools do to them.

use crate::structure::Name;
use crate::structure::text::{self, BLANKS};

/// A record, padded with blanks or cut to the format's width.
pub type Record = [u8; 80];

/// The column of the decimal point of x.
const FIRST_POINT: usize = 34;
/// The end of z, and so the shortest atom record.
pub const COORDINATES_END: usize = 54;

#[inline]
pub fn padded(line: &[u8]) -> Record {
    line.first_chunk().copied().unwrap_or_else(|| {
        let mut record = [b' '; 80];
        record[..line.len()].copy_from_slice(line);
        record
    })
}

#[inline(always)]
pub fn field<const WIDTH: usize>(line: &[u8], start: usize) -> [u8; WIDTH] {
    let mut field = [0; WIDTH];
    field.copy_from_slice(&line[start..start + WIDTH]);
    field
}

/// The eight columns from `start` as a word, blank where the line has ended. It has at least eight.
#[inline(always)]
pub fn word(line: &[u8], start: usize) -> u64 {
    match (start + 8).saturating_sub(line.len()) {
        0 => u64::from_le_bytes(field(line, start)),
        missing @ 1..8 => {
            let last = u64::from_le_bytes(field(line, line.len() - 8));
            last >> (8 * missing) | BLANKS << (64 - 8 * missing)
        }
        _ => BLANKS,
    }
}

/// The position, if it is printed just as the format says.
#[inline(always)]
pub fn standard_position(line: &[u8]) -> Option<[f64; 3]> {
    let fields = line.get(..COORDINATES_END)?;
    let coordinate = |start| text::fixed_point(word(fields, start));
    Some([coordinate(30)?, coordinate(38)?, coordinate(46)?])
}

/// The position in any other spelling that keeps to the columns.
pub fn any_position(record: &Record) -> Result<[f64; 3], String> {
    let fields = [30, 38, 46].map(|start| &record[start..start + 8]);
    if record.contains(&b'\t') {
        return Err("the atom record has tabs, but PDB fields are fixed columns of spaces".into());
    }
    if !record[..COORDINATES_END].is_ascii() {
        return Err("the atom record has a character that is not ASCII".into());
    }
    if fields.iter().all(|field| field[7] == b' ' && field[..4].contains(&b'.')) {
        return Err("the atom record is out of line: x, y and z belong in columns 31-54".into());
    }
    let coordinate = |axis: usize| {
        let columns = |cause| format!("{cause} (columns {}-{})", 31 + 8 * axis, 38 + 8 * axis);
        text::coordinate(fields[axis], axis).map_err(columns)
    };
    Ok([coordinate(0)?, coordinate(1)?, coordinate(2)?])
}

/// The occupancy or B-factor in the six columns from `start`.
#[inline(always)]
pub fn measure(line: &[u8], start: usize, what: &str, default: f32) -> Result<f32, String> {
    // With a blank before it and a zero after it, `%6.2f` is `%8.3f`.
    let field = word(line, start) << 16 >> 8 | u64::from(b'0') << 56 | u64::from(b' ');
    const ONE: u64 = u64::from_le_bytes(*b"   1.000");
    const NONE: u64 = u64::from_le_bytes(*b"       0");
    match field {
        ONE => Ok(1.0),
        NONE => Ok(default),
        _ => match text::fixed_point(field) {
            Some(value) => Ok(value as f32),
            None => text::measure(&field.to_le_bytes()[1..7], what, default),
        },
    }
}

/// Puts right a line whose numbers stand a column early, as some Amber tools write them, or late,
/// pushed along by a serial past 99,999 or a residue number past 9,999. Such a serial loses its first
/// digits, and such a number's last goes to the insertion code's column.
pub fn realigned(line: &[u8]) -> Option<Record> {
    let is_digit = |line: &[u8], column: usize| line.get(column).is_some_and(u8::is_ascii_digit);
    let starts_at = |first: &usize| [0, 8, 16].iter().all(|at| line.get(first + at) == Some(&b'.'));
    let first_point = (FIRST_POINT - 1..=FIRST_POINT + 4).find(starts_at)?;
    let mut line = line.to_vec();
    if first_point < FIRST_POINT && is_digit(&line, 25) {
        line.insert(27, b' ');
    }
    for _ in FIRST_POINT..first_point {
        if is_digit(&line, 6) && is_digit(&line, 11) {
            line.remove(6);
        } else if is_digit(&line, 26) && line[27] == b' ' {
            line.remove(27);
        } else {
            return None;
        }
    }
    Some(padded(&line)).filter(|record| standard_position(record).is_some())
}

/// Columns 73-80, which are the segment id, element and charge. They are blank here if they hold
/// the old layout's entry id and line number, or the end of a partial charge and an atom type.
#[inline(always)]
pub fn tail(line: &[u8]) -> [u8; 8] {
    let tail @ [first, .., sign, last] = word(line, 72).to_le_bytes();
    let numbered = first.is_ascii_digit() && last.is_ascii_digit() && !matches!(sign, b'+' | b'-');
    if numbered || (first == b'.' && line[71].is_ascii_digit()) { [b' '; 8] } else { tail }
}

/// Parts a file's last record from the next file's first, where `cat` found no line break between
/// them. The second part is empty for any other line.
pub fn split_joined(line: &[u8]) -> (&[u8], &[u8]) {
    const LAST: [&[u8]; 7] = [b"ATOM", b"HETATM", b"ANISOU", b"TER", b"CONECT", b"MASTER", b"END"];
    const FIRST: [&[u8]; 6] = [b"HEADER", b"TITLE", b"COMPND", b"REMARK", b"CRYST1", b"MODEL"];
    if !LAST.iter().any(|name| line.starts_with(name)) {
        return (line, &[]);
    }
    let starts_file = |&at: &usize| match &line[at..] {
        rest if rest.starts_with(b"ATOM  ") || rest.starts_with(b"HETATM") => {
            standard_position(rest).is_some()
        }
        rest => line.starts_with(b"END") && FIRST.iter().any(|name| rest.starts_with(name)),
    };
    // After any other record, only a whole atom's can follow.
    let end = if line.starts_with(b"END") {
        line.len()
    } else {
        (line.len() + 1).saturating_sub(COORDINATES_END)
    };
    line.split_at((3..end).find(starts_file).unwrap_or(line.len()))
}

/// Whether a line is prose, even if its first word names a record: `Model 3 of my protein`.
pub fn is_title(line: &[u8]) -> bool {
    let mut words = line.split(u8::is_ascii_whitespace).filter(|word| !word.is_empty());
    let is_plain = |word: &[u8]| word.first().is_some_and(u8::is_ascii_alphabetic);
    let name = words.next().unwrap_or_default();
    let has_position = line.iter().filter(|&&byte| byte == b'.').count() >= 3;
    match name.to_ascii_uppercase().as_slice() {
        b"ATOM" | b"HETATM" | b"CRYST1" => !has_position && words.next().is_some_and(is_plain),
        b"MODEL" => name != b"MODEL" && words.any(is_plain),
        _ => false,
    }
}

pub fn mentions_atom(line: &[u8]) -> bool {
    line.windows(6).take(16).any(|word| matches!(word, b"ATOM  " | b"ATOM\x1b[" | b"HETATM"))
}

/// Whether columns 18-22 are a three-letter name and a two-letter chain id, as cctbx and gemmi
/// write, and not a force field's four-letter name and a one-letter id.
pub fn implies_long_chain_id(field: [u8; 5]) -> bool {
    let protonation_state =
        matches!(
            &field[..4],
            b"ARGN" | b"ASPH" | b"ASPP" | b"CYSH" | b"CYS2" | b"GLUH" | b"GLUP" | b"LYSH" | b"LYSN"
        ) || matches!(field, [b'H', b'I', b'S', b'A' | b'B' | b'D' | b'E' | b'H' | b'P' | b'1', _]);
    let standard = Name::from_bytes(&field[..3]).is_some_and(|name| name.is_standard_residue());
    field[3] != b' ' && field[4] != b' ' && standard && !protonation_state
}
