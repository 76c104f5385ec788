//! Keeping an mmCIF file's other categories true: each row stays, is mended, or is left out.
//!
//! The dictionary names its columns by rule, so no category needs to be known to find what its rows refer
//! to. Only those that describe a conformation, and those that hang together, are listed here.

use std::collections::{HashMap, HashSet};

use nalgebra::Matrix3x4;

use super::carried::Carried;
use super::document::Document;
use super::references::{Judge, References, items};
use super::section::{Row, Section, bare};
use crate::structure::Name;
use crate::structure::source::{Changes, Claim};

fn claim(category: &str) -> Claim {
    match category {
        "_struct_conf" | "_struct_sheet_range" => Claim::Fold,
        "_pdbx_struct_sheet_hbond" | "_struct_sheet_hbond" => Claim::Contact,
        "_struct_mon_prot_cis" => Claim::Peptide,
        "_pdbx_struct_special_symmetry" | "_pdbx_validate_symm_contact" => Claim::Place,
        "_pdbx_struct_assembly_prop" | "_pdbx_distant_solvent_atoms" => Claim::Whole,
        _ if [
            "_pdbx_validate_",
            "_pdbx_struct_conn_angle",
            "_ndb_struct_na_",
            "_struct_mon_",
            "_geom_",
        ]
        .iter()
        .any(|start| category.starts_with(start)) =>
        {
            Claim::Measurement
        }
        _ if category.starts_with("_dssp_") => Claim::Whole,
        _ => Claim::Presence,
    }
}

/// A category, a column in which it counts its parts, and the category of those with its column for the
/// whole's id. A whole that loses all its parts goes, and a part goes with its whole.
#[rustfmt::skip]
const WHOLES: [(&str, &str, &str, &str); 7] = [
    ("_entity", "pdbx_number_of_molecules", "_struct_asym", "entity_id"),
    ("_struct_site", "pdbx_num_residues", "_struct_site_gen", "site_id"),
    ("_struct_sheet", "number_strands", "_struct_sheet_range", "sheet_id"),
    ("_struct_conf_type", "", "_struct_conf", "conf_type_id"),
    ("_pdbx_struct_assembly", "", "_pdbx_struct_assembly_gen", "assembly_id"),
    ("_pdbx_refine_tls", "", "_pdbx_refine_tls_group", "refine_tls_id"),
    ("_struct_ref", "", "_struct_ref_seq", "ref_id"),
];

/// A category, and another with its column for the first's id, which says more about it.
const DETAILS: [(&str, &str, &str); 3] = [
    ("_struct_site", "_struct_site_keywords", "site_id"),
    ("_pdbx_struct_assembly", "_pdbx_struct_assembly_prop", "biol_id"),
    ("_pdbx_struct_assembly", "_pdbx_struct_assembly_auth_evidence", "assembly_id"),
];

pub fn mend(document: &mut Document, changes: &Changes, carried: &Carried) {
    let judge = Judge::new(changes, carried);
    let parts_before = WHOLES.map(|(_, _, parts, column)| counts(document, parts, column));
    let ids_before: HashMap<_, _> =
        WHOLES.iter().map(|own| (own.0, counts(document, own.0, "id"))).collect();
    mend_assemblies(document, &judge);
    mend_sites(document, &judge);
    for section in &mut document.sections {
        let claim = claim(&section.name);
        if changes.is_selection || claim != Claim::Presence {
            let references = References::of(section);
            if claim == Claim::Whole || !references.is_empty() {
                references.mend_lists(section, &judge);
                section.retain(|row| {
                    references.residues(row, &judge).is_some_and(|it| changes.holds(claim, &it))
                });
            }
        }
    }
    mend_sheet_order(document, &judge);
    for ((whole, count_column, parts, column), before) in WHOLES.into_iter().zip(parts_before) {
        let now = counts(document, parts, column);
        let Some(section) = document.get_mut(whole) else { continue };
        let (id, count_column) = (section.column("id"), section.column(count_column));
        let tally = |row: Row| {
            [&before, &now].map(|it| row.name(id).and_then(|id| it.get(&id)).copied().unwrap_or(0))
        };
        section.retain(|row| !matches!(tally(row), [(1..), 0]));
        let tallies: Vec<_> =
            section.rows().map(|row| (tally(row), row.integer(count_column))).collect();
        for (row, ([before, now], stated)) in tallies.into_iter().enumerate() {
            // All waters are one part, and their entity counts them singly.
            if let Some(column) = count_column.filter(|_| before != now) {
                section.set(
                    row,
                    column,
                    if stated == Some(before) { bare(now) } else { bare('?') },
                );
            }
        }
    }
    for (whole, parts, column) in WHOLES.map(|own| (own.0, own.2, own.3)).into_iter().chain(DETAILS)
    {
        let (before, now) = (&ids_before[whole], counts(document, whole, "id"));
        if let Some(section) = document.get_mut(parts).filter(|_| before.len() > now.len()) {
            let column = section.column(column);
            section.retain(|row| {
                row.name(column).is_none_or(|id| now.contains_key(&id) || !before.contains_key(&id))
            });
        }
    }
    if changes.frame.is_some() {
        reframe(document, changes);
    }
}

/// Leaves out these categories, and with them those that would be orphans, which other readers refuse.
pub fn leave_out(document: &mut Document, mut names: Vec<String>) {
    let has = |names: &[String], name: &str| names.iter().any(|own| own == name);
    for (whole, _, parts, _) in WHOLES {
        if has(&names, whole) || has(&names, parts) {
            names.extend([whole, parts].map(String::from));
        }
    }
    let orders =
        [("_struct_sheet", "_struct_sheet_order", ""), ("_struct_ref", "_struct_ref_seq_dif", "")];
    for (whole, details, _) in DETAILS.into_iter().chain(orders) {
        names.extend(has(&names, whole).then(|| details.into()));
    }
    document.sections.retain(|section| !has(&names, &section.name));
}

/// How many rows have each value in a column.
fn counts(document: &Document, category: &str, column: &str) -> HashMap<Name, i32> {
    let mut counts = HashMap::new();
    if let Some(section) = document.get(category) {
        let column = section.column(column);
        section
            .rows()
            .filter_map(|row| row.name(column))
            .for_each(|id| *counts.entry(id).or_default() += 1);
    }
    counts
}

/// An assembly may lose its waters and ligands, but is another one without any of its polymers.
fn mend_assemblies(document: &mut Document, judge: &Judge) {
    let Some(section) = document.get_mut("_pdbx_struct_assembly_gen") else { return };
    let (id, list) = (section.column("assembly_id"), section.column("asym_id_list"));
    let is_broken = |row: &Row| items(row.text(list)).any(|asym| judge.lacks_polymer(asym));
    let broken: HashSet<_> = section.rows().filter(is_broken).map(|row| row.name(id)).collect();
    section.retain(|row| !broken.contains(&row.name(id)));
}

/// A site goes if its residues and its ligand no longer lie together.
fn mend_sites(document: &mut Document, judge: &Judge) {
    let mut sites = HashMap::<_, Vec<usize>>::new();
    for (category, column) in [("_struct_site", "id"), ("_struct_site_gen", "site_id")] {
        let Some(section) = document.get(category) else { return };
        let (references, id) = (References::of(section), section.column(column));
        for row in section.rows() {
            sites
                .entry(row.name(id))
                .or_default()
                .extend(references.residues(row, judge).unwrap_or_default());
        }
    }
    sites.retain(|_, residues| !judge.changes.holds(Claim::Contact, residues));
    if let Some(section) = document.get_mut("_struct_site_gen") {
        let id = section.column("site_id");
        section.retain(|row| !sites.contains_key(&row.name(id)));
    }
}

/// Two strands stay paired while both are there and lie as they did.
fn mend_sheet_order(document: &mut Document, judge: &Judge) {
    let Some(ranges) = document.get("_struct_sheet_range") else { return };
    let (references, [sheet, id]) =
        (References::of(ranges), ["sheet_id", "id"].map(|it| ranges.column(it)));
    let ends = |row: Row| {
        ((row.name(sheet), row.name(id)), references.residues(row, judge).unwrap_or_default())
    };
    let strands: HashMap<_, _> = ranges.rows().map(ends).collect();
    for category in ["_struct_sheet_order", "_pdbx_struct_sheet_hbond", "_struct_sheet_hbond"] {
        let Some(section) = document.get_mut(category) else { continue };
        let [sheet, first, second] =
            ["sheet_id", "range_id_1", "range_id_2"].map(|it| section.column(it));
        section.retain(|row| {
            let [one, other] =
                [first, second].map(|id| strands.get(&(row.name(sheet), row.name(id))));
            one.zip(other).is_some_and(|(one, other)| {
                judge.changes.holds(Claim::Fold, &[&one[..], other].concat())
            })
        });
    }
}

/// Moves the operators along with a structure that has moved, and leaves out what ties it to the crystal.
fn reframe(document: &mut Document, changes: &Changes) {
    for category in
        ["_atom_sites", "_database_pdb_matrix", "_pdbx_refine_tls", "_pdbx_refine_tls_group"]
    {
        document.remove(category);
    }
    let has_operators = |section: &&mut Section| {
        matches!(&*section.name, "_pdbx_struct_oper_list" | "_struct_ncs_oper")
    };
    for section in document.sections.iter_mut().filter(has_operators) {
        let column = |(row, column)| match column {
            4 => section.column(&format!("vector[{row}]")),
            _ => section.column(&format!("matrix[{row}][{column}]")),
        };
        let places = (1..=3).flat_map(|row| (1..=4).map(move |column| (row, column)));
        let Some(columns) = places.map(column).collect::<Option<Vec<usize>>>() else { continue };
        let numbers = |row: Row| {
            columns.iter().map(|&column| row.decimal(column)).collect::<Option<Vec<f64>>>()
        };
        let operators: Vec<_> = section.rows().map(numbers).collect();
        for (row, numbers) in operators.iter().enumerate() {
            let Some(numbers) = numbers else { continue };
            let moved = changes.reframe(Matrix3x4::from_row_slice(numbers)).transpose();
            for (&column, value) in columns.iter().zip(&moved) {
                section.set(
                    row,
                    column,
                    bare(format!("{:.10}", (value * 1e10).round() / 1e10 + 0.0)),
                );
            }
        }
    }
}
