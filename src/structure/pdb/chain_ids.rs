//! Chain ids that do not fit their one column, and residue names that only look like one.

use super::columns::{Record, padded, standard_position};
use crate::structure::links::LinkRecord;
use crate::structure::model::Labels;
use crate::structure::{Chain, Name, Residue, text};

/// Stands in a record for an id that was taken out of it. No line of text has this byte.
pub const WIDE: u8 = 0;

/// The id of a chain that pushes the rest of its line along, as Boltz writes it, and the line put right.
pub fn pushing(line: &[u8]) -> Option<(Name, Record)> {
    (1..=8).find_map(|extra| {
        let (id, number) = (line.get(21..22 + extra)?, line.get(22 + extra..26 + extra)?);
        // Otherwise it is a residue number of five digits that pushes.
        let is_id = number[0] == b' ' || id[1..].iter().any(u8::is_ascii_alphabetic);
        if !(is_id && id.iter().all(u8::is_ascii_graphic) && text::integer(number).is_some()) {
            return None;
        }
        let record = padded(&[&line[..21], &[WIDE], &line[22 + extra..]].concat());
        standard_position(&record).and(Some((Name::from_bytes(id)?, record)))
    })
}

/// The most residues in a row that are taken for modified ones, and not for a chain of their own.
const MOST_MODIFIED: usize = 3;

/// Whether `next` is numbered as the residue after `last`.
pub fn follows(last: &Residue, next: &Residue) -> bool {
    i64::from(next.number) - i64::from(last.number) == 1
}

/// Puts right the chains that were read where there is none. `CYSPA 198` is CYS in chain PA, or CYSP in
/// chain A: the second if it carries on the numbers of a neighbour in chain A, with no TER between.
/// The spans of `labels` must be closed.
pub fn rejoin<'a>(labels: &mut Labels, links: impl Iterator<Item = &'a mut LinkRecord>) {
    let mut renamed = std::collections::HashSet::new();
    let Labels { models, chains, residues, .. } = labels;
    let mut joined: Vec<Chain> = Vec::with_capacity(chains.len());
    for model in models {
        let own = &mut chains[model.chains()];
        let mut joins_last = vec![false; own.len()];
        for index in 0..own.len() {
            let (id, runs) = (own[index].id, own[index].residues());
            let is_short = runs.len() <= MOST_MODIFIED
                && residues[runs.clone()].iter().all(|it| it.name.len() == 3 && !it.is_water());
            let Some((letter, rest)) = id.split_at_checked(1).filter(|_| id.len() == 2 && is_short)
            else {
                continue;
            };
            let carries_on = |first: usize, neighbour: usize| {
                let (one, other) = (own.get(first)?, own.get(first + 1)?);
                let next = other.residues().start;
                let is_joined = !one.terminated
                    && one.segment_id == other.segment_id
                    && own[neighbour].id == rest;
                (is_joined && follows(&residues[next - 1], &residues[next])).then_some(first + 1)
            };
            let joints = [
                index.checked_sub(1).and_then(|it| carries_on(it, it)),
                carries_on(index, index + 1),
            ];
            if joints != [None; 2] {
                joints.into_iter().flatten().for_each(|joint| joins_last[joint] = true);
                own[index].id = Name::literal(rest);
                for residue in &mut residues[runs] {
                    residue.name = Name::literal(&format!("{}{letter}", residue.name));
                    renamed.insert((id, residue.number));
                }
            }
        }
        model.chains.start = joined.len() as u32;
        for (&chain, joins_last) in own.iter().zip(joins_last) {
            match joined.last_mut().filter(|_| joins_last) {
                None => joined.push(chain),
                Some(last) => {
                    (last.atoms.end, last.residues.end) = (chain.atoms.end, chain.residues.end);
                    last.terminated = chain.terminated;
                }
            }
        }
        model.chains.end = joined.len() as u32;
    }
    *chains = joined;
    for partner in links.flat_map(|link| &mut link.partners) {
        if renamed.contains(&(partner.chain, partner.number)) {
            (partner.chain, partner.residue) =
                (Name::literal(&partner.chain[1..]), Name::default());
        }
    }
}
