//! Giving an mmCIF file's polymers new sequences. A molecule keeps its label, and with it its place in the
//! assemblies. It becomes an entity of its own if its copies have not changed alike.

use std::collections::{HashMap, HashSet};

use super::OBSERVED;
use super::document::Document;
use super::required::letter_codes;
use super::section::{Row, Section, Spelled, bare, spell};
use crate::structure::Name;

/// A molecule of a polymer entity.
pub struct Polymer {
    pub asym: Name,
    pub chain: Name,
    pub entity: Name,
    /// Its entity's sequence, and its own as it is now.
    pub old: Vec<Name>,
    pub new: Vec<Name>,
    /// Whether that is more than what its atoms show.
    pub is_stated: bool,
    /// The new position of each old one that has atoms, unless all are as they were.
    pub moves: Option<HashMap<i32, i32>>,
}

impl Polymer {
    fn has_changed(&self) -> bool {
        self.old != self.new || self.moves.is_some()
    }

    /// Where an old position now is, and the name that it has if that is another.
    fn follow(&self, old: i32) -> Option<(i32, Option<Name>)> {
        let new = self.moves.as_ref().map_or(Some(old), |moves| moves.get(&old).copied())?;
        let name = |names: &[Name], at: i32| names.get((at as usize).wrapping_sub(1)).copied();
        Some((new, name(&self.new, new).filter(|&it| Some(it) != name(&self.old, old))))
    }
}

/// Mends all that speaks of the polymers that have changed, and gives each its entity.
pub fn resequence(document: &mut Document, polymers: &mut [Polymer]) {
    let listed = document
        .get("_entity")
        .into_iter()
        .flat_map(|section| section.rows().filter_map(|row| row.name(section.column("id"))));
    let mut taken: HashSet<Name> = listed.chain(polymers.iter().map(|it| it.entity)).collect();
    let mut entities = HashMap::new();
    for polymer in polymers.iter().filter(|it| !it.has_changed()) {
        entities.insert((polymer.entity, polymer.new.clone()), polymer.entity);
    }
    for polymer in polymers.iter_mut().filter(|it| it.has_changed()) {
        let (old, key) = (polymer.entity, (polymer.entity, polymer.new.clone()));
        let is_first = !entities.contains_key(&key);
        if is_first {
            let is_shared = !old.is_empty() && entities.keys().any(|other| other.0 == old);
            let mut ids = (1..).map(|number| Name::literal(&number.to_string()));
            let id = ids.find(|&id| !is_shared || taken.insert(id)).filter(|_| is_shared);
            id.into_iter().for_each(|id| copy_entity(document, old, id));
            entities.insert(key.clone(), id.unwrap_or(old));
        }
        polymer.entity = entities[&key];
        if is_first && !old.is_empty() {
            state_sequence(document, polymer);
        }
        document.sections.iter_mut().for_each(|section| follow_positions(section, polymer));
        mend_alignments(document, polymer, old);
    }
    if polymers.iter().any(Polymer::has_changed) {
        count_molecules(document, polymers);
    }
}

/// Sets those of the columns that a section has, in each row whose `key` column holds `id`.
fn set_where<'a>(
    section: &mut Section<'a>,
    (key, id): (&str, Name),
    values: &[(&str, Spelled<'a>)],
) {
    let key = section.column(key);
    let rows = section.rows().enumerate().filter(|(_, row)| row.name(key) == Some(id));
    for row in Vec::from_iter(rows.map(|it| it.0)) {
        for (name, value) in values {
            section.column(name).into_iter().for_each(|it| section.set(row, it, value.clone()));
        }
    }
}

/// Adds a row with these values, and `?` in the other columns.
pub fn add_row<'a>(section: &mut Section<'a>, values: &[(&str, Spelled<'a>)]) {
    let value = |column: &String| values.iter().find(|it| column.eq_ignore_ascii_case(it.0));
    let row = section.columns.iter().map(|it| value(it).map_or(bare('?'), |it| it.1.clone()));
    section.push(Vec::from_iter(row));
}

/// The id of the copy of a reference to a database, for a new entity.
fn copied_reference(id: Name, entity: Name) -> Spelled<'static> {
    spell(format!("{id}-{entity}"))
}

/// Gives a new entity the old one's description, source and sequence.
fn copy_entity(document: &mut Document, old: Name, new: Name) {
    const OTHERS: [&str; 3] = ["_struct_ref", "_ma_target_entity", OBSERVED];
    for section in &mut document.sections {
        let name = section.name.as_str();
        let is_own = name.starts_with("_entity") || name.starts_with("_pdbx_entity_src");
        let key = section.column(if name == "_entity" { "id" } else { "entity_id" });
        let Some(key) = key.filter(|_| is_own || OTHERS.contains(&name)) else { continue };
        let id = section.column("id").filter(|_| name == "_struct_ref");
        let copies = section.rows().filter(|row| row.name(key) == Some(old)).flat_map(|row| {
            let mut copy = row.0.to_vec();
            copy[key] = spell(new);
            id.zip(row.name(id))
                .into_iter()
                .for_each(|it| copy[it.0] = copied_reference(it.1, new));
            copy
        });
        section.push(Vec::from_iter(copies));
    }
}

fn state_sequence(document: &mut Document, polymer: &Polymer) {
    let id = polymer.entity;
    let mut parents = HashMap::new();
    if let Some(section) = document.get("_pdbx_struct_mod_residue") {
        let [own, parent] = ["label_comp_id", "parent_comp_id"].map(|it| section.column(it));
        parents.extend(section.rows().filter_map(|row| row.name(own).zip(row.name(parent))));
    }
    if let Some(section) = document.get_mut("_entity") {
        let unknown = ["formula_weight", "pdbx_mutation"].map(|it| (it, bare('?')));
        set_where(section, ("id", id), &unknown);
    }
    if let Some(section) = document.get_mut("_entity_poly") {
        let [whole, canonical] = letter_codes(&polymer.new, &parents);
        let is_standard = polymer.new.iter().all(|name| name.is_standard_residue());
        let values = [
            ("pdbx_seq_one_letter_code", whole),
            ("pdbx_seq_one_letter_code_can", canonical),
            ("nstd_monomer", bare(if is_standard { "no" } else { "yes" })),
        ];
        set_where(section, ("entity_id", id), &values);
    }
    if let Some(section) = document.get_mut(OBSERVED).filter(|_| polymer.is_stated) {
        let entity = section.column("entity_id");
        section.retain(|row| row.name(entity) != Some(id));
    }
    document.supply("_entity_poly_seq", |name| Section::new(name, ["entity_id", "num", "mon_id"]));
    let Some(section) = document.get_mut("_entity_poly_seq") else { return };
    let [entity, number, name] = ["entity_id", "num", "mon_id"].map(|it| section.column(it));
    // A position that has not changed keeps all its residue types.
    let mut kept = HashMap::<i32, Vec<Name>>::new();
    for row in section.rows().filter(|row| row.name(entity) == Some(id)) {
        if let Some((position, None)) = row.integer(number).and_then(|it| polymer.follow(it)) {
            kept.entry(position).or_default().extend(row.name(name));
        }
    }
    section.retain(|row| row.name(entity) != Some(id));
    for (position, &own) in (1..).zip(&polymer.new) {
        let names = kept.remove(&position).filter(|it| it.first() == Some(&own));
        let names = names.unwrap_or(vec![own]);
        let hetero = ("hetero", bare(if names.len() > 1 { 'y' } else { 'n' }));
        for name in names {
            let [id, name] = [("entity_id", spell(id)), ("mon_id", spell(name))];
            add_row(section, &[id, name, ("num", bare(position)), hetero.clone()]);
        }
    }
}

/// Gives the polymer's residues their new positions, names and entity, wherever a row names them by labels.
fn follow_positions(section: &mut Section, polymer: &Polymer) {
    let is_scheme = section.name == "_pdbx_poly_seq_scheme";
    let own = if section.name == "_struct_asym" { "id" } else { "asym_id" };
    set_where(section, (own, polymer.asym), &[("entity_id", spell(polymer.entity))]);
    let columns = Vec::from_iter(section.columns.iter().map(|it| it.to_ascii_lowercase()));
    let part = if is_scheme { "asym_id" } else { "label_asym_id" };
    for (asym, column) in columns.iter().enumerate().filter(|it| it.1.contains(part)) {
        let beside = |other: &str| section.column(&column.replace("asym_id", other));
        let Some(number) = beside("seq_id") else { continue };
        let names = match is_scheme {
            true => ["mon_id", "pdb_mon_id", "auth_mon_id"].map(beside),
            false => [beside("comp_id"), None, None],
        };
        let position =
            |row: Row| row.integer(number).filter(|_| row.name(asym) == Some(polymer.asym));
        // A scheme lists every position, and so cannot follow an insertion.
        let stays = |old| polymer.follow(old).is_some() && !(is_scheme && polymer.moves.is_some());
        section.retain(|row| position(row).is_none_or(stays));
        let found = section.rows().map(|row| polymer.follow(position(row)?));
        let found = found.enumerate().filter_map(|(row, it)| Some((row, it?)));
        for (row, (position, name)) in Vec::from_iter(found) {
            section.set(row, number, bare(position));
            for (column, name) in names.iter().filter_map(|it| it.zip(name)) {
                section.set(row, column, spell(name));
            }
        }
    }
}

/// The chain's alignments with a database hold while its positions do, but for what they say of a changed one.
fn mend_alignments(document: &mut Document, polymer: &Polymer, old_entity: Name) {
    if let Some(section) = document.get_mut("_struct_ref_seq") {
        let [chain, reference] = ["pdbx_strand_id", "ref_id"].map(|it| section.column(it));
        let is_own = |row: Row| row.name(chain) == Some(polymer.chain);
        section.retain(|row| polymer.moves.is_none() || !is_own(row));
        let own =
            section.rows().enumerate().filter(|it| is_own(it.1) && polymer.entity != old_entity);
        let own = own.filter_map(|(index, row)| Some((index, reference?, row.name(reference)?)));
        for (row, column, id) in Vec::from_iter(own) {
            section.set(row, column, copied_reference(id, polymer.entity));
        }
    }
    if let Some(section) = document.get_mut("_struct_ref_seq_dif") {
        let [chain, number] = ["pdbx_pdb_strand_id", "seq_num"].map(|it| section.column(it));
        let is_same = |old| polymer.follow(old).is_some_and(|it| it.1.is_none());
        section.retain(|row| {
            row.name(chain) != Some(polymer.chain)
                || (polymer.moves.is_none() && row.integer(number).is_none_or(is_same))
        });
    }
}

/// Tells each entity how many molecules it has, and in which chains.
fn count_molecules(document: &mut Document, polymers: &[Polymer]) {
    let mut chains = HashMap::<Name, Vec<&str>>::new();
    polymers.iter().for_each(|it| chains.entry(it.entity).or_default().push(&it.chain));
    for (entity, mut chains) in chains {
        if let Some(section) = document.get_mut("_entity") {
            set_where(section, ("id", entity), &[("pdbx_number_of_molecules", bare(chains.len()))]);
        }
        chains.dedup();
        if let Some(section) = document.get_mut("_entity_poly").filter(|_| chains != [""]) {
            set_where(
                section,
                ("entity_id", entity),
                &[("pdbx_strand_id", spell(chains.join(",")))],
            );
        }
    }
}
