//! Mending the records of a PDB header that list chains, count molecules or hold operators.

use nalgebra::Matrix3x4;

use super::columns::padded;
use super::mend::Line;
use crate::structure::source::Changes;
use crate::structure::{Name, text};

pub fn has(line: &[u8], words: &[u8]) -> bool {
    memchr::memmem::find(line, words).is_some()
}

/// What follows `key` in a line.
fn after<'a>(line: &'a [u8], key: &[u8]) -> Option<&'a [u8]> {
    Some(line[memchr::memmem::find(line, key)? + key.len()..].trim_ascii())
}

fn items(list: &[u8]) -> impl Iterator<Item = Name> + Clone {
    let words = list.split(|byte| b", ;".contains(byte)).filter(|word| !word.is_empty());
    words.filter_map(Name::from_bytes)
}

/// Lines that start with `start`, and hold as many of the items as fit.
fn listed(start: &str, items: &[Name], end: &str) -> Vec<Line> {
    let text = Vec::from_iter(items.iter().map(Name::as_str)).join(", ") + end;
    let mut lines = vec![start.to_owned()];
    for word in text.split(' ') {
        if lines[lines.len() - 1].len() + word.len() >= 80 {
            lines.push(start[..10].to_owned());
        }
        let last = lines.len() - 1;
        lines[last] += &format!(" {word}");
    }
    lines.iter().map(|line| padded(line.as_bytes()).into()).collect()
}

/// Gives FORMUL the new count of its molecules, as in `3(C2 H6 O2)`. Returns whether any are left.
pub fn mend_formula([before, now]: [usize; 2], line: &mut Line) -> bool {
    if let Some(bracket) =
        line.iter().position(|&byte| byte == b'(').filter(|&at| at > 19 && now != before)
    {
        line.splice(19..bracket, now.to_string().into_bytes());
        line.resize(80, b' ');
    }
    now > 0 || before == 0
}

/// Takes the chains that are gone out of COMPND, and the molecules that have none left out of COMPND and
/// SOURCE.
pub fn mend_compounds(header: &mut Vec<Line>, changes: &Changes) {
    let mut gone = Vec::new();
    for name in [b"COMPND", b"SOURCE"] {
        let Some(start) = header.iter().position(|line| line.starts_with(name)) else { continue };
        let end = start + header[start..].iter().take_while(|line| line.starts_with(name)).count();
        let mut mended = Vec::new();
        for molecule in header[start..end].chunk_by(|_, line| !has(line, b"MOL_ID:")) {
            let (id, mut lines) = (
                after(&molecule[0], b"MOL_ID:").and_then(|it| items(it).next()),
                molecule.to_vec(),
            );
            if let Some(first) =
                lines.iter().position(|line| line[10..].trim_ascii().starts_with(b"CHAIN:"))
            {
                let more = lines[first..]
                    .iter()
                    .take_while(|line| line.trim_ascii_end().ends_with(b","))
                    .count();
                let range = first..(first + more + 1).min(lines.len());
                let list: Vec<u8> =
                    lines[range.clone()].iter().flat_map(|line| &line[10..]).copied().collect();
                let chains = items(after(&list, b"CHAIN:").unwrap_or_default());
                let kept: Vec<Name> =
                    chains.clone().filter(|&id| !changes.lacks_chain(id)).collect();
                if kept.len() < chains.count() {
                    gone.extend(kept.is_empty().then_some(id));
                    lines.splice(range, listed("COMPND     CHAIN:", &kept, ";"));
                }
            }
            mended.extend(lines.into_iter().filter(|_| !gone.contains(&id)));
        }
        if mended != header[start..end] {
            for (number, line) in (1..).zip(&mut mended) {
                // The first line has no number, and its text starts a column earlier.
                let start =
                    if number == 1 { "    ".into() } else { format!("{:4} ", number % 1000) };
                *line =
                    padded(&[&name[..], start.as_bytes(), line[10..].trim_ascii()].concat()).into();
            }
            header.splice(start..end, mended);
        }
    }
}

/// Leaves out the assemblies that need a chain which is gone.
pub fn mend_assemblies(header: &mut Vec<Line>, changes: &Changes) {
    const START: &[u8] = b"REMARK 350 BIOMOLECULE:";
    let (mut mended, mut kept, mut has_lost) =
        (Vec::with_capacity(header.len()), Vec::new(), false);
    let continues =
        |before: &Line, line: &Line| before[..10] == line[..10] && !line.starts_with(START);
    for lines in header.chunk_by(continues) {
        if let Some(id) = lines[0].strip_prefix(START) {
            let mut chains =
                lines.iter().filter_map(|line| after(line, b"CHAINS:")).flat_map(items);
            if chains.any(|id| changes.lacks_chain(id)) {
                has_lost = true;
                continue;
            }
            kept.extend(items(id).next());
        }
        mended.extend_from_slice(lines);
    }
    if has_lost {
        // The rest of this remark is prose about the assemblies that there were.
        let is_summary = |line: &Line| line.starts_with(b"REMARK 300");
        let place = mended.iter().position(is_summary).filter(|_| !kept.is_empty());
        mended.retain(|line| {
            !(is_summary(line) || kept.is_empty() && line.starts_with(b"REMARK 350"))
        });
        if let Some(place) = place {
            let blank = padded(b"REMARK 300").into();
            mended.splice(
                place..place,
                [vec![blank], listed("REMARK 300 BIOMOLECULE:", &kept, "")].concat(),
            );
        }
        *header = mended;
    }
}

/// Moves the operators of assemblies, of the crystal and of MTRIX along with a structure that has moved.
pub fn reframe(header: &mut [Line], changes: &Changes) {
    // The column of a row's number, and the start of its four numbers.
    let layout = |line: &Line| match line {
        _ if line.starts_with(b"MTRIX") => Some((5, 10)),
        _ if line.starts_with(b"REMARK") && matches!(&line[13..18], b"BIOMT" | b"SMTRY") => {
            Some((18, 23))
        }
        _ => None,
    };
    for first in 0..header.len().saturating_sub(2) {
        let (rows, mut numbers) = (&mut header[first..first + 3], Vec::new());
        let Some((digit, start)) = layout(&rows[0]) else { continue };
        for (row, _) in rows.iter().zip(b"123").filter(|(row, number)| row[digit] == **number) {
            let fields = [0..10, 10..20, 20..30, 30..45].map(|field| &row[start..][field]);
            numbers.extend(fields.into_iter().filter_map(text::decimal));
        }
        if numbers.len() == 12 {
            let operator = changes.reframe(Matrix3x4::from_row_slice(&numbers));
            for (row, new) in rows.iter_mut().zip(operator.row_iter()) {
                let [x, y, z, shift] = [0, 1, 2, 3].map(|at| (new[at] * 1e6).round() / 1e6 + 0.0);
                row.splice(
                    start..start + 45,
                    format!("{x:10.6}{y:10.6}{z:10.6}{shift:15.5}").into_bytes(),
                );
            }
        }
    }
}
