//! The records of an mmCIF file whose atoms have been changed.

use super::carried::{ATOMS, Carried};
use super::section::{Section, spell};
use crate::structure::splice::Spliced;

impl Carried {
    /// The other categories, and the labels. If a sequence has changed, so have the entities: the atoms
    /// then get no labels, and the writer makes new ones and leaves out all that names the old.
    pub(in crate::structure) fn spliced(&self, spliced: &Spliced) -> Self {
        let mut carried = Self::default();
        let (mut document, _) = self.documents();
        carried.push_line(&[b"data_", document.name].concat());
        carried.push_line(document.preface);
        for section in &mut document.sections {
            mend(section, spliced);
            match &*section.name {
                "_atom_site" => carried.text.extend_from_slice(ATOMS),
                _ => section.write(&mut carried.text),
            }
        }
        for (atom, origin) in spliced.origins.iter().enumerate() {
            let offset = origin.and_then(|old| Some((*self.id_offsets.get(old)?)? + old as i64));
            carried.id_offsets.set(atom, offset.map(|id| id - atom as i64));
        }
        let now = spliced.now;
        for chain in now.chains().iter().filter(|_| spliced.keeps_sequences) {
            let residues = &now.residues()[chain.residues()];
            let origin = |index: usize| residues[index].atoms().find_map(|it| spliced.origins[it]);
            let mut known = (0..residues.len()).find_map(|index| Some((index, origin(index)?)));
            for (index, residue) in residues.iter().enumerate() {
                known = origin(index).map(|old| (index, old)).or(known);
                let (Some((from, old)), start) = (known, residue.atoms().start) else { continue };
                let position = self.positions.get(old).copied().flatten();
                carried.positions.set(start, position.map(|it| it + index as i32 - from as i32));
                carried.molecules.set(start, self.molecules.get(old).copied().unwrap_or_default());
            }
        }
        carried
    }
}

/// Renames the changed residues in what speaks of the backbone, and leaves out what speaks of atoms.
fn mend(section: &mut Section, spliced: &Spliced) {
    let is_of_atoms = ["_pdbx_unobs_or_zero_occ_", "_pdbx_validate_", "_pdbx_struct_mod_residue"]
        .iter()
        .any(|start| section.name.starts_with(start));
    let columns: Vec<String> = section.columns.iter().map(|it| it.to_ascii_lowercase()).collect();
    let mut codes = (0..columns.len()).filter(|&column| columns[column].contains("ins_code"));
    for (chain, name) in columns.iter().enumerate().filter(|it| it.1.contains("auth_asym_id")) {
        let beside = |part: &str| section.column(&name.replace("auth_asym_id", part));
        let (number, code) = (beside("auth_seq_id"), codes.next());
        let names = [beside("auth_comp_id"), beside("label_comp_id")];
        let changed = |row: super::section::Row| {
            let site = (row.name(chain).unwrap_or_default(), row.integer(number)?, row.code(code));
            spliced.changed.get(&site).copied()
        };
        if is_of_atoms {
            section.retain(|row| changed(row).is_none());
        }
        let rows =
            section.rows().enumerate().filter_map(|(index, row)| Some((index, changed(row)?)));
        for (row, name) in rows.collect::<Vec<_>>() {
            names.iter().flatten().for_each(|&column| section.set(row, column, spell(name)));
        }
    }
}
