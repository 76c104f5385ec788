//! The records of a PDB file whose atoms have been changed.

use std::collections::HashMap;

use super::carried::{Carried, Place, rank};
use super::mend::{Line, site_after};
use super::preamble::{seqres, widened};
use crate::structure::Name;
use crate::structure::splice::Spliced;

impl Carried {
    /// The header, with the new sequences, and the displacements of the atoms that stay. There is none if
    /// the format cannot hold a sequence.
    pub(in crate::structure) fn spliced(&self, spliced: &Spliced) -> Option<Self> {
        let mut header: Vec<Line> = self.lines(0..=0).map(|own| widened(own.1)).collect();
        header.retain_mut(|line| !line.starts_with(b"SEQRES") && renames(line, spliced));
        let later = header.iter().position(|line| rank(line) > rank(b"SEQRES"));
        let later = header.split_off(later.unwrap_or(header.len()));
        for sequence in spliced.sequences {
            header.extend(seqres(sequence).ok()?.into_iter().map(Line::from));
        }
        let mut carried = Self::default();
        carried.has_master = self.has_master;
        header.iter().chain(&later).for_each(|line| carried.push(0, Place::Before, line));
        let tensors: HashMap<u32, _> = self.anisou.iter().copied().collect();
        for (atom, origin) in (0..).zip(&spliced.origins) {
            let tensor = origin.and_then(|origin| tensors.get(&(origin as u32)));
            carried.anisou.extend(tensor.map(|&tensor| (atom, tensor)));
        }
        Some(carried)
    }
}

/// Gives the changed residues that a line names their new names, and says whether it still holds.
fn renames(line: &mut Line, spliced: &Spliced) -> bool {
    let is_of_backbone = [b"HELIX ", b"SHEET ", b"TURN  ", b"CISPEP", b"SITE  "]
        .iter()
        .any(|it| line.starts_with(*it));
    let is_of_atoms = [b"MODRES", b"HET   ", b"SEQADV"].iter().any(|it| line.starts_with(*it))
        || rank(line).is_some_and(|(_, remark)| (465..=620).contains(&remark));
    for at in (7..line.len() - 10).filter(|_| is_of_backbone || is_of_atoms) {
        let is_name = line[at..at + 3].iter().all(u8::is_ascii_uppercase) && line[at + 3] == b' ';
        // HET has one more blank before the chain than the other records.
        let after = at + 4 + usize::from(line.starts_with(b"HET   "));
        let site = site_after(&line[after..]).filter(|_| is_name);
        match site.and_then(|site| spliced.changed.get(&site)).map(Name::as_str) {
            Some(name) if is_of_backbone && name.len() == 3 => {
                line[at..at + 3].copy_from_slice(name.as_bytes());
            }
            Some(_) => return false,
            None => {}
        }
    }
    true
}
