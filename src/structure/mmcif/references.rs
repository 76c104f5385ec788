//! What the rows of any category refer to, by the names of its columns, and whether that is still there.

use std::cell::OnceCell;
use std::collections::{HashMap, HashSet};

use super::carried::Carried;
use super::section::{Row, Section, spell};
use crate::structure::Name;
use crate::structure::source::Changes;

/// The ids in a list such as `A,B,C`.
pub fn items(list: Option<&[u8]>) -> impl Iterator<Item = Name> + Clone {
    let words = list.unwrap_or_default().split(|byte| b", \n".contains(byte));
    words.filter(|word| !word.is_empty()).filter_map(Name::from_bytes)
}

/// The changes, in the terms of the file's labels.
pub struct Judge<'a> {
    pub changes: &'a Changes<'a>,
    carried: &'a Carried,
    /// The molecules that were left out, and whether each is a polymer.
    lost_molecules: HashMap<Name, bool>,
    lost_entities: HashSet<Name>,
    /// Each polymer residue's first appearance, by its molecule and position.
    positions: OnceCell<HashMap<(Name, i32), usize>>,
}

impl<'a> Judge<'a> {
    pub fn new(changes: &'a Changes<'a>, carried: &'a Carried) -> Self {
        let (mut lost_molecules, mut lost_entities) = (HashMap::new(), HashSet::new());
        if changes.is_selection {
            for atom in changes.was.residues().iter().map(|residue| residue.atoms().start) {
                if let Some(&[asym, entity]) = carried.molecules.get(atom) {
                    lost_molecules
                        .insert(asym, carried.positions.get(atom).is_some_and(Option::is_some));
                    lost_entities.insert(entity);
                }
            }
            for residue in changes.now.residues() {
                if let Some([asym, entity]) =
                    carried.molecules.get(changes.old_index(residue.atoms().start))
                {
                    lost_molecules.remove(asym);
                    lost_entities.remove(entity);
                }
            }
        }
        Self { changes, carried, lost_molecules, lost_entities, positions: OnceCell::new() }
    }

    pub fn lacks_polymer(&self, asym: Name) -> bool {
        self.lost_molecules.get(&asym) == Some(&true)
    }

    fn lacks(&self, target: Target, id: Name) -> bool {
        match target {
            Target::Molecule => self.lost_molecules.contains_key(&id),
            Target::Entity => self.lost_entities.contains(&id),
            Target::Chain => self.changes.lacks_chain(id),
            Target::Model => id.parse().is_ok_and(|number| self.changes.lacks_model(number)),
        }
    }

    fn residue_at(&self, asym: Name, position: i32) -> Option<usize> {
        let positions = self.positions.get_or_init(|| {
            let starts = self.changes.was.residues().iter().map(|residue| residue.atoms().start);
            let label = |atom| {
                Some((self.carried.molecules.get(atom)?[0], (*self.carried.positions.get(atom)?)?))
            };
            // Of the models that are written, the first comes last and so stays.
            let kept =
                starts.enumerate().rev().filter(|&(run, _)| !self.changes.lacks(run, None, None));
            kept.filter_map(|(run, atom)| Some((label(atom)?, run))).collect()
        });
        positions.get(&(asym, position)).copied()
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Target {
    Molecule,
    Entity,
    Chain,
    Model,
}

/// The columns that name one residue, and perhaps one of its atoms.
struct ResidueColumns {
    is_authors: bool,
    chain: usize,
    number: usize,
    code: Option<usize>,
    name: Option<usize>,
    atom: Option<usize>,
    altloc: Option<usize>,
}

pub struct References {
    /// The columns that hold an id or a list of them.
    ids: Vec<(usize, Target)>,
    residues: Vec<ResidueColumns>,
}

impl References {
    pub fn of(section: &Section) -> Self {
        let names: Vec<String> =
            section.columns.iter().map(|column| column.to_ascii_lowercase()).collect();
        // A template's chains are another structure's.
        let with = |part: &'static str| {
            names
                .iter()
                .enumerate()
                .filter(move |(_, name)| name.contains(part) && !name.contains("template"))
        };
        let target = |name: &str| match name {
            _ if name.contains("template") => None,
            "id" if section.name == "_struct_asym" => Some(Target::Molecule),
            "id" if section.name == "_entity" => Some(Target::Entity),
            // A scheme's `auth_` ids are those of the deposition, which the atoms may not have.
            _ if name.contains("auth_asym_id") && section.name.ends_with("_scheme") => None,
            _ if name.contains("auth_asym_id")
                || name.contains("strand_id")
                || name == "pdb_asym_id" =>
            {
                Some(Target::Chain)
            }
            _ if name.contains("asym_id") => Some(Target::Molecule),
            _ if name.contains("entity_id") => Some(Target::Entity),
            _ if name.contains("model_num") || name == "conformer_id" => Some(Target::Model),
            _ => None,
        };
        let ids = names
            .iter()
            .enumerate()
            .filter_map(|(column, name)| Some((column, target(name)?)))
            .collect();
        let groups = |prefix: &'static str, chain_part: &'static str| {
            let (mut codes, mut altlocs) = (with("ins_code"), with("alt_id"));
            let groups = with(chain_part).filter_map(|(chain, name)| {
                let beside = |part: &str| {
                    section.column(&name.replace(chain_part, &format!("{prefix}_{part}")))
                };
                Some(ResidueColumns {
                    is_authors: prefix == "auth",
                    chain,
                    number: beside("seq_id")?,
                    // These two are named by no rule, but come in the residues' order.
                    code: codes.next().map(|own| own.0),
                    altloc: altlocs.next().map(|own| own.0),
                    name: beside("comp_id"),
                    atom: beside("atom_id"),
                })
            });
            groups.collect::<Vec<_>>()
        };
        let mut residues = groups("auth", "auth_asym_id");
        // A table of labels alone, such as a confidence for each pair of residues, can be very long.
        if residues.is_empty() && section.name.contains("struct_") {
            residues = groups("label", "label_asym_id");
        }
        Self { ids, residues }
    }

    pub fn is_empty(&self) -> bool {
        self.ids.is_empty() && self.residues.is_empty()
    }

    /// Takes what is gone out of each list of ids, unless that is all of it.
    pub fn mend_lists(&self, section: &mut Section, judge: &Judge) {
        let mut mended = Vec::new();
        for (index, row) in section.rows().enumerate().filter(|_| judge.changes.is_selection) {
            for &(column, target) in self.ids.iter().filter(|own| row.0[own.0].contains(&b',')) {
                let all = items(row.text(column));
                let kept: Vec<_> = all
                    .clone()
                    .filter(|&id| !judge.lacks(target, id))
                    .map(|id| id.to_string())
                    .collect();
                if (1..all.count()).contains(&kept.len()) {
                    mended.push((index, column, spell(kept.join(","))));
                }
            }
        }
        mended.into_iter().for_each(|(row, column, value)| section.set(row, column, value));
    }

    /// The residues that a row names, or `None` if anything that it names was left out.
    pub fn residues(&self, row: Row, judge: &Judge) -> Option<Vec<usize>> {
        if self
            .ids
            .iter()
            .any(|&(column, target)| items(row.text(column)).any(|id| judge.lacks(target, id)))
        {
            return None;
        }
        let model =
            self.ids.iter().find(|own| own.1 == Target::Model).and_then(|own| row.integer(own.0));
        let mut residues = Vec::new();
        for columns in &self.residues {
            let (chain, number) =
                (row.name(columns.chain).unwrap_or_default(), row.integer(columns.number));
            let found = number.and_then(|number| match columns.is_authors {
                true => judge.changes.residue(
                    model,
                    (chain, number, row.code(columns.code)),
                    row.name(columns.name),
                ),
                false => judge.residue_at(chain, number),
            });
            if found.is_some_and(|it| {
                judge.changes.lacks(it, row.name(columns.atom), row.code(columns.altloc))
            }) {
                return None;
            }
            residues.extend(found);
        }
        Some(residues)
    }
}
