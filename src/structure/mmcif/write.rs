//! Writing an mmCIF file.

use std::collections::HashSet;

use super::labels::{self, Entity, Label, push_asym_id};
use super::syntax::push_text;
use super::table::Category;
use super::{CONECT_DETAILS, ORDERS, SEGMENT_COLUMN};
use crate::Result;
use crate::structure::links::LinkRecord;
use crate::structure::text::{put_fixed, scaled};
use crate::structure::write::{Sink, check_position};
use crate::structure::{BondOrder, Cell, LinkKind, Model, Structure, complete};

#[rustfmt::skip]
const ATOM_COLUMNS: [&str; 19] = [
    "group_PDB", "id", "type_symbol", "label_atom_id", "label_alt_id", "label_comp_id",
    "label_asym_id", "label_entity_id", "label_seq_id", "pdbx_PDB_ins_code", "Cartn_x", "Cartn_y",
    "Cartn_z", "occupancy", "B_iso_or_equiv", "pdbx_formal_charge", "auth_seq_id", "auth_asym_id",
    "pdbx_PDB_model_num",
];

/// The mmCIF writer.
pub struct Writer<'a> {
    structure: &'a Structure,
    labels: Vec<Label>,
    has_segments: bool,
    atoms_written: i64,
}

impl<'a> Writer<'a> {
    /// Writes everything up to the first atom.
    pub fn start(structure: &'a Structure, out: &mut Vec<u8>) -> Self {
        let (labels, entities) = labels::assign(structure);
        let has_segments = structure.chains().iter().any(|chain| !chain.segment_id.is_empty());
        let writer = Self { structure, labels, has_segments, atoms_written: 0 };
        out.extend_from_slice(b"data_structure\n#\n_entry.id structure\n");
        if let Some(statement) = complete::statement(structure) {
            out.extend_from_slice(format!("# {statement}\n").as_bytes());
        }
        if let Some(cell) = structure.cell() {
            push_cell(out, cell);
        }
        push_model_cells(out, structure);
        push_loop(out, "_entity", ["id", "type"].iter());
        for (index, entity) in entities.iter().enumerate() {
            push_fixed(out, index as i64 + 1, 0);
            out.extend_from_slice(match entity {
                Entity::Polymer { .. } => b"polymer\n",
                Entity::Ligand(_) => b"non-polymer\n",
                Entity::Water => b"water\n",
            });
        }
        push_component_bonds(out, structure);
        writer.links(out);
        push_loop(
            out,
            "_atom_site",
            ATOM_COLUMNS.iter().chain(has_segments.then_some(&SEGMENT_COLUMN)),
        );
        writer
    }

    pub fn model(
        &mut self,
        sink: &mut Sink,
        model: &Model,
        number: i32,
        positions: &[[f64; 3]],
    ) -> Result<()> {
        let structure = self.structure;
        // The columns that a residue's atoms share, before and after the numbers.
        let (mut middle, mut end) = (Vec::new(), Vec::new());
        for chain in &structure.chains()[model.chains()] {
            for (residue, label) in
                structure.residues()[chain.residues()].iter().zip(&self.labels[chain.residues()])
            {
                middle.clear();
                push_text(&mut middle, &residue.name);
                push_asym_id(&mut middle, label.asym);
                push_fixed(&mut middle, label.entity as i64, 0);
                push_position_in_polymer(&mut middle, label);
                push_code(&mut middle, residue.insertion_code, b"? ");
                end.clear();
                push_fixed(&mut end, residue.number.into(), 0);
                push_text(&mut end, &chain.id);
                push_fixed(&mut end, number.into(), 0);
                if self.has_segments {
                    push_text(&mut end, &chain.segment_id);
                }
                end_row(&mut end);
                for index in residue.atoms() {
                    check_position(structure, index, positions[index])?;
                    let (atom, out) = (&structure.atoms()[index], &mut *sink.text);
                    out.extend_from_slice(if atom.hetero { b"HETATM " } else { b"ATOM " });
                    self.atoms_written += 1;
                    push_fixed(out, self.atoms_written, 0);
                    out.extend(atom.element.symbol().bytes().map(|it| it.to_ascii_uppercase()));
                    out.push(b' ');
                    push_text(out, &atom.name);
                    push_code(out, atom.altloc, b". ");
                    out.extend_from_slice(&middle);
                    positions[index]
                        .into_iter()
                        .for_each(|value| push_fixed(out, scaled(value, 3), 3));
                    push_measure(out, atom.occupancy);
                    push_measure(out, atom.b_factor);
                    match atom.charge {
                        0 => out.extend_from_slice(b"? "),
                        charge => push_fixed(out, charge.into(), 0),
                    }
                    out.extend_from_slice(&end);
                    sink.spill()?;
                }
            }
        }
        Ok(())
    }

    /// One `_struct_conn` row for each link that differs from those of earlier models.
    fn links(&self, out: &mut Vec<u8>) {
        let structure = self.structure;
        if structure.links().is_empty() {
            return;
        }
        push_loop(out, "_struct_conn", ["id"].iter().chain(Category::StructConn.fields()));
        let mut written = HashSet::new();
        for link in structure.links() {
            let record = LinkRecord::of(structure, link);
            if !written.insert(record) {
                continue;
            }
            let metal = link.atoms.iter().any(|&atom| structure.atoms()[atom].element.is_metal());
            let kind = match link.kind {
                LinkKind::Disulfide => "disulf",
                LinkKind::Metal => "metalc",
                LinkKind::Unspecified if metal => "metalc",
                LinkKind::Covalent | LinkKind::Unspecified => "covale",
                LinkKind::Noncovalent => "hydrog",
            };
            out.extend_from_slice(kind.as_bytes());
            push_fixed(out, written.len() as i64, 0);
            for (side, partner) in record.partners.iter().enumerate() {
                let label = &self.labels[structure.residue_of(link.atoms[side])];
                push_asym_id(out, label.asym);
                push_text(out, &partner.residue);
                push_position_in_polymer(out, label);
                push_text(out, &partner.atom);
                push_code(out, partner.altloc, b"? ");
                push_code(out, partner.insertion_code, b"? ");
                push_text(out, &partner.chain);
                push_text(out, &partner.residue);
                push_fixed(out, partner.number.into(), 0);
                push_text(
                    out,
                    link.symmetry.as_ref().map_or("1_555", |operators| &operators[side]),
                );
            }
            let details = if link.kind == LinkKind::Unspecified { CONECT_DETAILS } else { "?" };
            out.extend_from_slice(format!("{kind} {details} {}\n", spelled(link.order)).as_bytes());
        }
    }
}

fn push_loop<'a>(out: &mut Vec<u8>, category: &str, columns: impl Iterator<Item = &'a &'a str>) {
    out.extend_from_slice(b"#\nloop_\n");
    columns.for_each(|column| out.extend_from_slice(format!("{category}.{column}\n").as_bytes()));
}

fn push_cell(out: &mut Vec<u8>, cell: &Cell) {
    out.extend_from_slice(b"#\n_cell.entry_id structure\n");
    let values =
        cell.lengths.into_iter().chain(cell.angles_in_degrees).chain(cell.z.map(f64::from));
    for (field, value) in Category::Cell.fields().iter().zip(values) {
        out.extend_from_slice(format!("_cell.{field} {value}\n").as_bytes());
    }
    if !cell.space_group.is_empty() {
        out.extend_from_slice(b"#\n_symmetry.entry_id structure\n_symmetry.space_group_name_H-M ");
        push_text(out, &cell.space_group);
        end_row(out);
    }
}

fn push_model_cells(out: &mut Vec<u8>, structure: &Structure) {
    if !structure.has_several_cells() {
        return;
    }
    push_loop(out, Category::ModelCell.name(), Category::ModelCell.fields().iter());
    for (index, model) in structure.models().iter().enumerate() {
        push_fixed(out, model.number.into(), 0);
        let cell = structure.model_cell(index).into_iter();
        for value in cell.flat_map(|cell| [cell.lengths, cell.angles_in_degrees]).flatten() {
            out.extend_from_slice(format!("{value} ").as_bytes());
        }
        end_row(out);
    }
}

fn push_component_bonds(out: &mut Vec<u8>, structure: &Structure) {
    if structure.component_bonds().is_empty() {
        return;
    }
    push_loop(out, Category::ChemCompBond.name(), Category::ChemCompBond.fields().iter());
    for bond in structure.component_bonds() {
        [bond.residue, bond.atoms[0], bond.atoms[1]].iter().for_each(|name| push_text(out, name));
        let flag = if bond.aromatic { 'Y' } else { 'N' };
        out.extend_from_slice(format!("{} {flag}\n", spelled(bond.order)).as_bytes());
    }
}

fn spelled(order: Option<BondOrder>) -> &'static str {
    ORDERS.iter().find(|it| Some(it.0) == order).map_or("?", |it| it.1)
}

fn end_row(out: &mut Vec<u8>) {
    out.pop();
    out.push(b'\n');
}

#[inline]
fn push_fixed(out: &mut Vec<u8>, scaled: i64, decimals: u32) {
    // Room for any `i64`, its point and the blank after it.
    let mut field = [b' '; 24];
    let start = put_fixed(&mut field[..23], scaled, decimals).unwrap_or_default();
    out.extend_from_slice(&field[start..]);
}

/// Two decimals, or as many as it takes to read the same value back.
#[inline]
fn push_measure(out: &mut Vec<u8>, value: f32) {
    let hundredths = scaled(value.into(), 2);
    if (hundredths as f64 / 100.0) as f32 == value {
        push_fixed(out, hundredths, 2);
    } else {
        out.extend_from_slice(format!("{value} ").as_bytes());
    }
}

fn push_position_in_polymer(out: &mut Vec<u8>, label: &Label) {
    match label.position {
        Some(position) => push_fixed(out, position as i64, 0),
        None => out.extend_from_slice(b". "),
    }
}

#[inline]
fn push_code(out: &mut Vec<u8>, code: Option<char>, absent: &[u8; 2]) {
    match code {
        Some(code) => push_text(out, code.encode_utf8(&mut [0; 4])),
        None => out.extend_from_slice(absent),
    }
}
