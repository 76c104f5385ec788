//! Writing `_struct_conn` from the structure's links.

use std::collections::{HashMap, HashSet};

use super::components::Components;
use super::document::Document;
use super::labels::Label;
use super::section::{Row, Section, Spelled, bare, spell};
use super::table::Category;
use super::{CONECT_DETAILS, ORDERS};
use crate::structure::links::{LinkRecord, identity};
use crate::structure::source::Changes;
use crate::structure::{BondOrder, Link, LinkKind, Name};

/// Ångströms. A hydrogen bond whose length has changed by more is there no longer.
const BROKEN: f64 = 1.0;

pub fn order<'a>(order: Option<BondOrder>) -> Spelled<'a> {
    bare(ORDERS.iter().find(|it| Some(it.0) == order).map_or("?", |it| it.1))
}

fn optional(value: Option<impl ToString>, absent: char) -> Spelled<'static> {
    value.map_or(bare(absent), spell)
}

/// What tells a row's two atoms from another's, whatever their altlocs.
fn key(section: &Section, row: Row) -> [[Option<Name>; 5]; 2] {
    let mut ends = [1, 2].map(|side| {
        let value = |field: &str| row.name(section.column(&format!("ptnr{side}_{field}")));
        let code = row.name(section.column(&format!("pdbx_ptnr{side}_PDB_ins_code")));
        let symmetry = value("symmetry").filter(|own| *own != "1_555");
        [value("auth_asym_id"), value("auth_seq_id"), code, value("label_atom_id"), symmetry]
    });
    ends.sort();
    ends
}

/// Gives the document a row for each link that differs from those of earlier models. What the file's own
/// row said besides, such as a bond's role, stays with it.
pub fn supply(
    document: &mut Document,
    changes: &Changes,
    labels: &[Label],
    atom_name: impl Fn(usize) -> Name,
) {
    let structure = changes.now;
    let mut components = Components::default();
    document.supply(Category::ChemCompBond.name(), |name| {
        components = Components::new(structure, labels, &atom_name);
        components.section(name)
    });
    let is_tabulated = |link: &Link| {
        link.kind == LinkKind::Unspecified && components.links.contains(&identity(link).0)
    };
    let name = Category::StructConn.name();
    let columns = Category::StructConn.fields().iter().chain(&["pdbx_dist_value", "id"]);
    let (mut made, mut written, mut links) =
        (Section::new(name, columns), HashSet::new(), Vec::new());
    for link in structure.links().iter().filter(|it| !is_broken(it, changes) && !is_tabulated(it)) {
        let record = LinkRecord::of(structure, link);
        if !written.insert(record) {
            continue;
        }
        for (side, partner) in record.partners.iter().enumerate() {
            let label = &labels[structure.residue_of(link.atoms[side])];
            made.push([
                spell(label.asym),
                spell(label.component),
                label.position.map_or(bare('.'), bare),
                spell(atom_name(link.atoms[side])),
                optional(partner.altloc, '?'),
                optional(partner.insertion_code, '?'),
                spell(partner.chain),
                spell(partner.residue),
                bare(partner.number),
                link.symmetry.map_or(bare("1_555"), |operators| spell(operators[side])),
            ]);
        }
        let metal = link.atoms.iter().any(|&atom| structure.atoms()[atom].element.is_metal());
        let kind = match link.kind {
            LinkKind::Disulfide => "disulf",
            LinkKind::Metal => "metalc",
            LinkKind::Unspecified if metal => "metalc",
            LinkKind::Covalent | LinkKind::Unspecified => "covale",
            LinkKind::Noncovalent => "hydrog",
        };
        let details = (link.kind == LinkKind::Unspecified).then_some(CONECT_DETAILS);
        let length =
            (link.symmetry.is_none() && !changes.is_ensemble).then(|| changes.length(link.atoms));
        let length = length.map_or(bare('?'), |length| bare(format!("{length:.3}")));
        made.push([bare(kind), optional(details, '?'), order(link.order), length, bare('?')]);
        links.push(link);
    }
    let is_still =
        |link: &Link| !changes.is_ensemble && link.atoms.iter().all(|&atom| changes.is_still(atom));
    let merged = merge(&made, document.get(name), links.into_iter().map(is_still));
    let mut kinds = Section::new("_struct_conn_type", ["id"]);
    let (column, mut seen) = (merged.column("conn_type_id"), HashSet::new());
    for kind in merged.rows().filter_map(|row| row.name(column)).filter(|&kind| seen.insert(kind)) {
        kinds.push([spell(kind)]);
    }
    let listed = |old: &Section| {
        old.rows().filter_map(|row| row.name(old.column("id"))).collect::<HashSet<_>>()
    };
    for section in [
        Some(merged),
        Some(kinds).filter(|it| document.get(&it.name).is_none_or(|old| listed(old) != seen)),
    ]
    .into_iter()
    .flatten()
    {
        match document.get_mut(&section.name) {
            Some(old) => *old = section,
            None => document.supply(&section.name.clone(), |_| section),
        }
    }
}

fn is_broken(link: &Link, changes: &Changes) -> bool {
    let [one, other] = link.atoms.map(|atom| nalgebra::Vector3::from(changes.old_position(atom)));
    let limit = if changes.is_ensemble { 0.01 } else { BROKEN };
    link.kind == LinkKind::Noncovalent
        && ((other - one).norm() - changes.length(link.atoms)).abs() > limit
}

/// The rows of `made`, each with an id, and with the other values of the old row for the same atoms.
fn merge<'a>(
    made: &Section<'static>,
    old: Option<&Section<'a>>,
    are_still: impl Iterator<Item = bool>,
) -> Section<'a> {
    let none = Section::new("", ["id"]);
    let old = old.unwrap_or(&none);
    let mut old_rows = HashMap::<_, std::collections::VecDeque<_>>::new();
    old.rows().for_each(|row| old_rows.entry(key(old, row)).or_default().push_back(row));
    let mut columns = old.columns.clone();
    columns.extend(made.columns.iter().filter(|column| old.column(column).is_none()).cloned());
    let sources: Vec<_> = columns
        .iter()
        .map(|it| (it.to_ascii_lowercase(), made.column(it), old.column(it)))
        .collect();
    let mut ids: HashSet<Vec<u8>> =
        old.rows().filter_map(|row| Some(row.text(old.column("id"))?.into())).collect();
    let (mut merged, mut used, mut count) = (Section::new(&made.name, columns), HashSet::new(), 0);
    for (row, is_still) in made.rows().zip(are_still) {
        // One old row may have stood for several altlocs.
        let twin = old_rows
            .get_mut(&key(made, row))
            .and_then(|rows| if rows.len() > 1 { rows.pop_front() } else { rows.front().copied() });
        let kind = row.name(made.column("conn_type_id")).unwrap_or_default();
        merged.push(sources.iter().map(|(name, new, own)| {
            let kept = twin
                .zip(*own)
                .filter(|&(twin, own)| twin.text(own).is_some())
                .map(|(twin, own)| twin.0[own].clone());
            let new = new.map_or(bare('?'), |new| row.0[new].clone());
            match name.as_str() {
                "id" => kept.filter(|id| used.insert(id.clone())).unwrap_or_else(|| {
                    loop {
                        count += 1;
                        if ids.insert(format!("{kind}{count}").into()) {
                            break bare(format!("{kind}{count}"));
                        }
                    }
                }),
                "pdbx_dist_value" => kept.filter(|_| is_still).unwrap_or(new),
                "conn_type_id" => kept.unwrap_or(new),
                _ if *new == *b"?" && !name.contains("_label_alt_id") => kept.unwrap_or(new),
                _ => new,
            }
        }));
    }
    merged
}
