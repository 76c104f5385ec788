//! The V3000 connection table, whose fields are words.

use std::collections::{HashMap, HashSet};

use super::record::{Record, charge};
use crate::structure::text;
use crate::text::MAX_LINE;

const PREFIX: &[u8] = b"M  V30 ";

#[derive(Default)]
pub struct State {
    block: Block,
    /// A line that is continued on the next.
    pending: Vec<u8>,
    /// Each atom's index, by its id.
    indices: HashMap<i32, usize>,
    /// The counts line's numbers of groups and of 3D constraints, which are among the properties.
    other_counts: [i32; 2],
}

#[derive(Clone, Copy, Default, PartialEq)]
enum Block {
    #[default]
    Before,
    Table,
    Atoms,
    Bonds,
    /// R groups and templates follow the table, and have tables of their own.
    After,
}

/// The first `N` words, empty where the text has no more, and what follows them.
fn words<const N: usize>(mut text: &[u8]) -> ([&[u8]; N], &[u8]) {
    let words = std::array::from_fn(|_| {
        text = text.trim_ascii_start();
        // A list of elements may be quoted, and then has a blank in it.
        let from = text.strip_prefix(b"\"").and_then(|it| memchr::memchr(b'"', it)).unwrap_or(0);
        let length = text[from..].iter().take_while(|byte| !byte.is_ascii_whitespace()).count();
        let word;
        (word, text) = text.split_at(from + length);
        word
    });
    (words, text)
}

pub fn line(record: &mut Record, line: &[u8]) -> Result<(), String> {
    let Some(state) = &mut record.v3000 else { return Ok(()) };
    let Some(text) = line.strip_prefix(PREFIX) else {
        let is_harmless = line.trim_ascii().is_empty() || line.starts_with(b"M  ");
        return if is_harmless { Ok(()) } else { Err("a V3000 line starts with `M  V30`".into()) };
    };
    if let Some(start) = text.trim_ascii_end().strip_suffix(b"-") {
        state.pending.extend_from_slice(start);
        let is_short = state.pending.len() <= MAX_LINE;
        return if is_short { Ok(()) } else { Err("the line is continued past the limit".into()) };
    }
    let text = [&std::mem::take(&mut state.pending), text.trim_ascii_end()].concat();
    let upper = text.to_ascii_uppercase();
    match (state.block, words(&upper).0) {
        (Block::Before, [b"BEGIN", b"CTAB"]) => state.block = Block::Table,
        (Block::Before, _) => return Err("a V3000 table starts with BEGIN CTAB".into()),
        (Block::Table, [b"BEGIN", b"ATOM"]) => state.block = Block::Atoms,
        (Block::Table, [b"BEGIN", b"BOND"]) => state.block = Block::Bonds,
        (Block::Atoms, [b"END", b"ATOM"]) | (Block::Bonds, [b"END", b"BOND"]) => {
            state.block = Block::Table
        }
        (Block::Table, [b"COUNTS", _]) => {
            let [_, atoms, bonds, groups, constraints, chiral] = words(&text).0.map(text::integer);
            let count = |count: Option<i32>| usize::try_from(count?).ok();
            let (atoms, bonds) =
                count(atoms).zip(count(bonds)).ok_or("COUNTS lacks its numbers")?;
            state.other_counts = [groups, constraints].map(Option::unwrap_or_default);
            (record.counts, record.is_chiral) = ([atoms, bonds], chiral == Some(1));
        }
        (Block::Atoms, _) => {
            let ([id, symbol, x, y, z], rest) = words(&text);
            let id = text::integer(id)
                .filter(|&id| state.indices.insert(id, record.atoms.len()).is_none());
            let id = id.ok_or("an atom's line starts with a number that no other atom has")?;
            let given =
                upper.split(u8::is_ascii_whitespace).find_map(|it| it.strip_prefix(b"CHG="));
            let charge = given.map_or(Ok(0), |it| charge(text::integer(it)))?;
            record.add_atom(id, symbol, [x, y, z], charge, rest)?;
        }
        (Block::Bonds, _) => {
            let ([id, kind, first, second], rest) = words(&text);
            let id = text::integer(id).ok_or("a bond's line starts with its number")?;
            let atoms = [first, second].map(|id| state.indices.get(&text::integer(id)?).copied());
            record.add_bond(id, atoms, text::integer(kind), rest)?;
        }
        (_, first) => {
            if first == [&b"END"[..], b"CTAB"] {
                state.block = Block::After;
            }
            record.properties.push(text);
        }
    }
    Ok(())
}

/// Drops every property but the stereo groups, and from those the atoms that the record has lost.
pub fn keep_stereo_groups(record: &mut Record) {
    let Some(state) = &mut record.v3000 else { return };
    let ids: HashSet<_> = record.atoms.iter().map(|atom| atom.id).collect();
    let group = |line: &Vec<u8>| {
        let (name, list) = str::from_utf8(line).ok()?.split_once("ATOMS=(")?;
        let listed = list.split(')').next()?.split_whitespace().skip(1);
        let kept = Vec::from_iter(listed.filter(|id| id.parse().is_ok_and(|id| ids.contains(&id))));
        (name.starts_with("MDLV30/STE") && !kept.is_empty())
            .then(|| format!("{name}ATOMS=({} {})", kept.len(), kept.join(" ")).into_bytes())
    };
    let groups = Vec::from_iter(record.properties.iter().filter_map(group));
    record.properties = match groups.is_empty() {
        true => groups,
        false => [vec!["BEGIN COLLECTION".into()], groups, vec!["END COLLECTION".into()]].concat(),
    };
    (state.other_counts, state.block) = ([0; 2], Block::Table);
}

/// A line may have 80 columns, and is continued after a hyphen.
fn push(out: &mut Vec<u8>, text: &[u8]) {
    let pieces = Vec::from_iter(text.chunks(80 - PREFIX.len() - 1).map(|it| [PREFIX, it].concat()));
    out.extend(pieces.join(&b"-\n"[..]));
    out.push(b'\n');
}

pub fn write(record: &Record, state: &State, out: &mut Vec<u8>) {
    out.extend_from_slice(b"  0  0  0  0  0  0  0  0  0  0999 V3000\n");
    let ([groups, constraints], chiral) = (state.other_counts, u8::from(record.is_chiral));
    let (atoms, bonds) = (record.atoms.len(), record.bonds.len());
    push(out, b"BEGIN CTAB");
    push(out, format!("COUNTS {atoms} {bonds} {groups} {constraints} {chiral}").as_bytes());
    push(out, b"BEGIN ATOM");
    for atom in &record.atoms {
        let [x, y, z] = atom.position.map(|value| text::scaled(value, 6) as f64 / 1e6);
        let (id, position) = (format!("{} ", atom.id), format!(" {x:.6} {y:.6} {z:.6}"));
        push(out, &[id.as_bytes(), &atom.symbol, position.as_bytes(), &atom.rest].concat());
    }
    push(out, b"END ATOM");
    if bonds > 0 {
        push(out, b"BEGIN BOND");
        for bond in &record.bonds {
            let [first, second] = bond.atoms.map(|atom| record.atoms[atom].id);
            let start = format!("{} {} {first} {second}", bond.id, bond.kind);
            push(out, &[start.as_bytes(), &bond.rest].concat());
        }
        push(out, b"END BOND");
    }
    record.properties.iter().for_each(|text| push(out, text));
    if state.block != Block::After || record.properties.is_empty() {
        push(out, b"END CTAB");
    }
}
