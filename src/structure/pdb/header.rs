//! Reading CRYST1, SSBOND and LINK.

use super::columns::{Record, field};
use super::numbering::Scheme;
use crate::structure::links::{LinkRecord, Partner, crossing};
use crate::structure::{Cell, LinkKind, Name, text};

/// The cell, unless the record is blank, or has the `nan` or asterisks of a run without a box.
pub fn cell(record: &Record) -> Result<Option<Cell>, String> {
    let numbers = record[6..54].trim_ascii();
    let has_nan = numbers.windows(3).any(|word| word.eq_ignore_ascii_case(b"nan"));
    if numbers.is_empty() || numbers.contains(&b'*') || has_nan {
        return Ok(None);
    }
    let finite = |field: &[u8]| text::decimal(field).filter(|value| value.is_finite());
    let in_columns = [6..15, 15..24, 24..33, 33..40, 40..47, 47..54].map(|it| finite(&record[it]));
    let in_columns: Option<Vec<f64>> = in_columns.into_iter().collect();
    let mut words = record[6..].split(|&byte| byte == b' ').filter(|word| !word.is_empty());
    let aligned = in_columns.is_some();
    let Some(numbers) = in_columns.or_else(|| (0..6).map(|_| finite(words.next()?)).collect())
    else {
        return Err("CRYST1 does not hold three lengths and three angles".into());
    };
    let mut cell = Cell::new([0, 1, 2].map(|i| numbers[i]), [3, 4, 5].map(|i| numbers[i]));
    if aligned {
        cell.space_group = Name::from_bytes(&record[55..66]).unwrap_or_default().to_string();
        cell.z = text::integer(&record[66..70]).and_then(|z| z.try_into().ok());
    }
    Ok(Some(cell))
}

/// `None` if the record is malformed, and so names no atoms.
pub fn ssbond(record: &Record) -> Option<LinkRecord> {
    let partner = |start: usize| {
        Some(Partner {
            chain: Name::from_bytes(&record[start..start + 2])?,
            number: Scheme::Hybrid36.decode(field(record, start + 3))?,
            insertion_code: text::code(&record[start + 7..start + 8], "").ok()?,
            atom: Name::literal("SG"),
            // Any residue name: force fields rename CYS and leave this record alone.
            ..Partner::default()
        })
    };
    let partners = [partner(14)?, partner(28)?];
    Some(LinkRecord {
        partners,
        kind: Some(LinkKind::Disulfide),
        symmetry: symmetry(record),
        order: None,
    })
}

/// `None` if the record is malformed, and so names no atoms.
pub fn link(record: &Record) -> Option<LinkRecord> {
    let partner = |start: usize| {
        let names = field(record, start + 5);
        let split = if super::columns::implies_long_chain_id(names) { 3 } else { 4 };
        Some(Partner {
            atom: Name::from_bytes(&record[start..start + 4])?,
            altloc: text::code(&record[start + 4..start + 5], "").ok()?,
            residue: Name::from_bytes(&names[..split])?,
            chain: Name::from_bytes(&names[split..])?,
            number: Scheme::Hybrid36.decode(field(record, start + 10))?,
            insertion_code: text::code(&record[start + 14..start + 15], "").ok()?,
        })
    };
    Some(LinkRecord {
        partners: [partner(12)?, partner(42)?],
        kind: None,
        symmetry: symmetry(record),
        order: None,
    })
}

fn symmetry(record: &Record) -> Option<[Name; 2]> {
    crossing([59, 66].map(|start| match text::integer(&record[start..start + 6]) {
        Some(code @ 1000..) => {
            Name::new(&format!("{}_{:03}", code / 1000, code % 1000)).unwrap_or_default()
        }
        _ => Name::default(),
    }))
}
