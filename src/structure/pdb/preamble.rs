//! All that a PDB file has before its atoms: the records that were carried, and those made anew.

use std::collections::{HashMap, HashSet};

use super::carried::{Place, rank};
use super::columns::{Record, field, padded};
use super::fields::{Misfit, cell_record, link_record};
use super::mend::{Line, mend};
use super::{HYBRID_36, OWN_REMARK, WITH_ORDERS, conect};
use crate::structure::links::identity;
use crate::structure::source::{Changes, Records};
use crate::structure::text::{put_fixed, scaled};
use crate::structure::{ChainSequence, LinkKind, complete};

/// Whether a line is of a kind that docking and simulation programs write for each model.
pub fn is_note(line: &[u8]) -> bool {
    matches!(&field(&padded(line), 0), b"REMARK" | b"TITLE " | b"COMPND" | b"AUTHOR" | b"USER  ")
}

pub fn widened(line: &[u8]) -> Line {
    let line = line.trim_ascii_end();
    if line.len() > 80 { line.into() } else { padded(line).into() }
}

pub fn lines(changes: &Changes) -> Result<Vec<Line>, Misfit> {
    let (structure, mut header, mut made) = (changes.now, Vec::new(), Vec::new());
    match structure.records() {
        Records::Pdb(carried) if structure.has_header() => {
            // A trajectory's first title is its first frame's.
            let is_titled = structure.index_in_file(0) > 0
                && carried.lines(1..=usize::MAX).any(|own| own.1.starts_with(b"TITLE"));
            let lines = carried.lines(0..=0).filter(|&(place, line)| {
                (place == Place::Before || !is_note(line))
                    && !(is_titled && line.starts_with(b"TITLE"))
            });
            header.extend(lines.map(|own| widened(own.1)));
        }
        _ => {
            for sequence in structure.sequences() {
                made.extend(seqres(&sequence)?);
            }
        }
    }
    let is_link = |line: &mut Line| line.starts_with(b"SSBOND") || line.starts_with(b"LINK");
    let old_links: Vec<Line> = header.extract_if(.., is_link).collect();
    if !changes.are_none() {
        mend(&mut header, changes);
    }
    let is_hybrid = structure.residues().iter().any(|residue| residue.number >= 9999);
    let statements =
        complete::statement(structure).into_iter().chain(is_hybrid.then(|| HYBRID_36.into()));
    let with_orders = conect::names_with_hidden_orders(structure).into_iter();
    let statements = statements.chain(with_orders.map(|name| format!("{WITH_ORDERS}{name}")));
    made.extend(statements.map(|text| padded(format!("{OWN_REMARK}{text}").as_bytes())));
    made.extend(links(changes, &old_links)?);
    made.extend(
        structure.cell().filter(|_| !structure.has_several_cells()).map(cell_record).transpose()?,
    );

    // What was carried keeps its order, and each new record goes before the first that outranks it.
    made.sort_by_cached_key(|record| rank(record));
    let mut made = made.into_iter().map(|record| (rank(&record), Line::from(record))).peekable();
    let mut all = Vec::with_capacity(header.len() + made.len());
    for line in header {
        let own = made.peek().and_then(|_| rank(&line));
        all.extend(std::iter::from_fn(|| made.next_if(|new| new.0 < own)).map(|new| new.1));
        all.push(line);
    }
    all.extend(made.map(|new| new.1));
    Ok(all)
}

pub fn seqres(sequence: &ChainSequence) -> Result<Vec<Record>, Misfit> {
    let ChainSequence { chain, residues } = sequence;
    if let Some(name) = residues.iter().find(|name| name.len() > 4) {
        return Err(format!("the residue name {name:?}"));
    }
    if residues.len() > 99_999 {
        return Err(format!("a sequence of {} residues", residues.len()));
    }
    let records = (1..).zip(residues.chunks(13)).map(|(number, names)| {
        let names: String = names.iter().map(|name| format!(" {name:>3.3}")).collect();
        let start = format!("SEQRES{:4} {chain:1}{:5} ", number % 1000, residues.len());
        padded((start + &names).as_bytes())
    });
    Ok(records.collect())
}

/// SSBOND and LINK records, with their lengths as they are now.
fn links(changes: &Changes, old: &[Line]) -> Result<Vec<Record>, Misfit> {
    let structure = changes.now;
    let linked: HashSet<_> = structure.links().iter().map(|link| identity(link).0).collect();
    let partners =
        |line: &[u8]| Vec::from_iter(line[11..57].iter().copied().filter(|&byte| byte != b' '));
    let old: HashMap<_, _> =
        old.iter().map(|line| ((partners(line), field::<13>(line, 59)), line)).collect();
    let (mut written, mut records, mut ssbonds) = (HashSet::new(), Vec::new(), 0);
    for link in structure.links() {
        if matches!(link.kind, LinkKind::Noncovalent | LinkKind::Unspecified) {
            continue;
        }
        let mut record = link_record(structure, link, &linked)?;
        if !written.insert(record) {
            continue;
        }
        let is_still =
            !changes.is_ensemble && link.atoms.iter().all(|&atom| changes.is_still(atom));
        match old.get(&(partners(&record), field(&record, 59))).filter(|_| is_still) {
            Some(line) => record[72..78].copy_from_slice(&line[72..78]),
            None if link.symmetry.is_none() && !changes.is_ensemble => {
                let length = Some(changes.length(link.atoms)).filter(|&length| length < 99.0);
                length.and_then(|length| put_fixed(&mut record[73..78], scaled(length, 2), 2));
            }
            None => {}
        }
        if record[0] == b'S' {
            ssbonds += 1;
            put_fixed(&mut record[7..10], ssbonds % 1000, 0);
        }
        records.push(record);
    }
    Ok(records)
}

/// The counts of the MASTER record that come from the header: those before the atoms', and the last.
pub fn master_counts(header: &[Line]) -> ([usize; 8], usize) {
    let count = |names: &[&str]| {
        header
            .iter()
            .filter(|line| names.iter().any(|name| line.starts_with(name.as_bytes())))
            .count()
    };
    let [remarks, notes, hets, helices, sheets, turns, sites, seqres] =
        ["REMARK", "FTNOTE", "HET   ", "HELIX ", "SHEET ", "TURN  ", "SITE  ", "SEQRES"]
            .map(|name| count(&[name]));
    (
        [remarks, notes, hets, helices, sheets, turns, sites, count(&["ORIGX", "SCALE", "MTRIX"])],
        seqres,
    )
}
