//! The records of a PDB file whose atoms have been changed.

use std::collections::HashMap;

use super::carried::{Carried, Place, rank};
use super::columns::padded;
use super::header::ssbond;
use super::mend::{Line, site_after};
use super::preamble::{seqres, widened};
use crate::structure::splice::{Spliced, Stated};
use crate::structure::{Name, text};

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

    pub(in crate::structure) fn stated(&self) -> Stated {
        let (mut stated, sequences) = (Stated::default(), self.sequences());
        for record in self.lines(0..=0).map(|own| padded(own.1)) {
            // Of REMARK 465, only the rows of its table are blank after a name and a residue's label.
            if record.starts_with(b"REMARK 465") && record[27..72].trim_ascii().is_empty() {
                stated.residues.extend(site_after(&record[19..]));
            } else if record.starts_with(b"SEQRES") {
                let chain = Name::from_bytes(&record[10..12]);
                let own = sequences.iter().filter(|it| Some(it.chain) == chain);
                let listed = own.map(|it| it.residues.len() as i32).sum();
                stated
                    .damaged
                    .extend(chain.filter(|_| text::integer(&record[13..17]) > Some(listed)));
            } else if record.starts_with(b"SSBOND") {
                let link = ssbond(&record).filter(|link| link.symmetry.is_none());
                let sites =
                    link.map(|it| it.partners.map(|it| (it.chain, it.number, it.insertion_code)));
                stated.disulfides.extend(sites);
            }
        }
        stated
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
