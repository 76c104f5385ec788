//! Writing an mmCIF file.

use super::carried::{Carried, TENSOR_PLACES};
use super::document::Document;
use super::labels::{Label, Labelling, names_a_label};
use super::section::{Section, bare, spell};
use super::syntax::push_text;
use super::{SEGMENT_COLUMN, connections, mend, required};
use crate::Result;
use crate::structure::source::{Changes, Records};
use crate::structure::text::{put_fixed, scaled};
use crate::structure::write::{Sink, check_position};
use crate::structure::{Model, Name, Structure, complete};

#[rustfmt::skip]
const ATOM_COLUMNS: [&str; 21] = [
    "group_PDB", "id", "type_symbol", "label_atom_id", "label_alt_id", "label_comp_id",
    "label_asym_id", "label_entity_id", "label_seq_id", "pdbx_PDB_ins_code", "Cartn_x", "Cartn_y",
    "Cartn_z", "occupancy", "B_iso_or_equiv", "pdbx_formal_charge", "auth_seq_id", "auth_comp_id",
    "auth_asym_id", "auth_atom_id", "pdbx_PDB_model_num",
];

/// The mmCIF writer.
pub struct Writer<'a> {
    structure: &'a Structure,
    carried: Option<&'a Carried>,
    labels: Vec<Label>,
    has_segments: bool,
    atoms_written: i64,
    /// All that comes after the atoms.
    rest: Vec<u8>,
}

impl<'a> Writer<'a> {
    /// Writes everything up to the first atom.
    pub fn start(changes: &Changes, structure: &'a Structure, out: &mut Vec<u8>) -> Self {
        let carried = match structure.records() {
            Records::Mmcif(carried) if structure.has_header() => Some(carried),
            _ => None,
        };
        let (mut document, others) = carried.map(Carried::documents).unwrap_or_default();
        let labelling = Labelling::new(structure, carried, &document);
        if !labelling.is_given {
            let is_stale = |it: &Section| {
                it.name == "_entity" || it.columns.iter().any(|it| names_a_label(it))
            };
            let stale =
                document.sections.iter().filter(|it| it.name != "_struct_conn" && is_stale(it));
            let names = Vec::from_iter(stale.map(|section| section.name.to_string()));
            super::mend::leave_out(&mut document, names);
        }
        document.remove("_atom_site_anisotrop");
        if let Some(carried) = carried.filter(|_| !changes.are_none()) {
            mend::mend(&mut document, changes, carried);
        }
        required::supply_entry(&mut document, structure);
        required::supply_chemistry(&mut document, structure, &labelling);
        let has_segments = structure.chains().iter().any(|chain| !chain.segment_id.is_empty());
        let mut writer = Self {
            structure,
            carried,
            labels: labelling.residues,
            has_segments,
            atoms_written: 0,
            rest: Vec::new(),
        };
        connections::supply(&mut document, changes, &writer.labels, |atom| writer.atom_name(atom));

        let lines = document.preface.split(|&byte| byte == b'\n').map(<[u8]>::trim_ascii_end);
        let comments = lines.filter(|line| {
            line.starts_with(b"#") && line.len() > 1 && !line.starts_with(b"# KINSCAN:")
        });
        push_block_name(out, &document);
        comments.for_each(|line| out.extend([line, b"\n"].concat()));
        out.extend(
            complete::statement(structure)
                .into_iter()
                .flat_map(|it| format!("# {it}\n").into_bytes()),
        );
        for text in &document.malformed {
            out.extend_from_slice(
                b"#\n# The input had this category, which is malformed or repeated:\n",
            );
            text.split(|&byte| byte == b'\n')
                .for_each(|line| out.extend([b"# | ", line, b"\n"].concat()));
        }
        let mut parts = document.sections.splitn(2, |section| section.name == "_atom_site");
        parts.next().into_iter().flatten().for_each(|section| section.write(out));
        out.extend_from_slice(b"#\nloop_\n");
        let other_columns =
            carried.iter().flat_map(|carried| &carried.other_columns).map(String::as_str);
        for column in ATOM_COLUMNS
            .into_iter()
            .chain(has_segments.then_some(SEGMENT_COLUMN))
            .chain(other_columns)
        {
            out.extend_from_slice(format!("_atom_site.{column}\n").as_bytes());
        }
        let mut rest = Vec::new();
        writer.anisotropy(changes).write(&mut rest);
        parts.flatten().for_each(|section| section.write(&mut rest));
        for other in
            others.iter().filter(|other| !other.name.is_empty() && other.name != document.name)
        {
            push_block_name(&mut rest, other);
            other.sections.iter().for_each(|section| section.write(&mut rest));
        }
        writer.rest = rest;
        writer
    }

    /// An atom's `label_atom_id`.
    #[inline]
    fn atom_name(&self, atom: usize) -> Name {
        let own =
            self.carried.and_then(|carried| carried.atom_name(self.structure.index_in_file(atom)));
        own.unwrap_or(self.structure.atoms()[atom].name)
    }

    pub fn model(
        &mut self,
        sink: &mut Sink,
        model: &Model,
        number: i32,
        positions: &[[f64; 3]],
    ) -> Result<()> {
        let structure = self.structure;
        // The columns that a residue's atoms share, between those of their own.
        let [mut labels, mut authors, mut end] = [(); 3].map(|()| Vec::new());
        for chain in &structure.chains()[model.chains()] {
            end.clear();
            push_fixed(&mut end, number.into(), 0);
            if self.has_segments {
                push_text(&mut end, &chain.segment_id);
            }
            for (residue, label) in
                structure.residues()[chain.residues()].iter().zip(&self.labels[chain.residues()])
            {
                labels.clear();
                [label.component, label.asym, label.entity]
                    .iter()
                    .for_each(|name| push_text(&mut labels, name));
                match label.position {
                    Some(position) => push_fixed(&mut labels, position.into(), 0),
                    None => labels.extend_from_slice(b". "),
                }
                push_code(&mut labels, residue.insertion_code, b"? ");
                authors.clear();
                push_fixed(&mut authors, residue.number.into(), 0);
                [residue.name, chain.id].iter().for_each(|name| push_text(&mut authors, name));
                for index in residue.atoms() {
                    check_position(structure, index, positions[index])?;
                    let (atom, out) = (&structure.atoms()[index], &mut *sink.text);
                    out.extend_from_slice(if atom.hetero { b"HETATM " } else { b"ATOM " });
                    self.atoms_written += 1;
                    push_fixed(out, self.atoms_written, 0);
                    out.extend(atom.element.symbol().bytes().map(|it| it.to_ascii_uppercase()));
                    out.push(b' ');
                    push_text(out, &self.atom_name(index));
                    push_code(out, atom.altloc, b". ");
                    out.extend_from_slice(&labels);
                    positions[index]
                        .into_iter()
                        .for_each(|value| push_fixed(out, scaled(value, 3), 3));
                    push_measure(out, atom.occupancy);
                    push_measure(out, atom.b_factor);
                    match atom.charge {
                        0 => out.extend_from_slice(b"? "),
                        charge => push_fixed(out, charge.into(), 0),
                    }
                    out.extend_from_slice(&authors);
                    push_text(out, &atom.name);
                    out.extend_from_slice(&end);
                    if let Some(carried) = self.carried.filter(|it| !it.other_columns.is_empty()) {
                        carried.push_others(out, structure.index_in_file(index));
                    }
                    out.pop();
                    out.push(b'\n');
                    sink.spill()?;
                }
            }
        }
        Ok(())
    }

    pub fn finish(self, out: &mut Vec<u8>) {
        out.extend(self.rest);
        out.extend_from_slice(b"#\n");
    }

    fn anisotropy(&self, changes: &Changes) -> Section<'static> {
        #[rustfmt::skip]
        const COLUMNS: [&str; 12] = [
            "id", "type_symbol", "pdbx_label_atom_id", "pdbx_label_alt_id", "pdbx_label_comp_id",
            "pdbx_label_asym_id", "pdbx_label_seq_id", "pdbx_PDB_ins_code", "pdbx_auth_seq_id",
            "pdbx_auth_comp_id", "pdbx_auth_asym_id", "pdbx_auth_atom_id",
        ];
        let columns =
            COLUMNS.map(String::from).into_iter().chain(TENSOR_PLACES.map(|it| format!("U{it}")));
        let (mut section, structure) =
            (Section::new("_atom_site_anisotrop", columns), self.structure);
        for (index, tensor) in changes.tensors() {
            let (atom, run) = (&structure.atoms()[index], structure.residue_of(index));
            let (residue, label) = (&structure.residues()[run], &self.labels[run]);
            section.push([
                bare(index + 1),
                bare(atom.element.symbol().to_uppercase()),
                spell(self.atom_name(index)),
                atom.altloc.map_or(bare('.'), spell),
                spell(label.component),
                spell(label.asym),
                label.position.map_or(bare('.'), bare),
                residue.insertion_code.map_or(bare('?'), spell),
                bare(residue.number),
                spell(residue.name),
                spell(structure.chains()[structure.chain_of(index)].id),
                spell(atom.name),
            ]);
            // Four decimals, as the wwPDB writes, unless the file had more.
            let decimals = |value: f64| if scaled(value, 6) % 100 == 0 { 4 } else { 6 };
            section.push(tensor.map(|value| bare(format!("{:.*}", decimals(value), value + 0.0))));
        }
        section
    }
}

fn push_block_name(out: &mut Vec<u8>, document: &Document) {
    let name = if document.name.is_empty() { b"structure" } else { document.name };
    out.extend([b"data_", name, b"\n"].concat());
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

#[inline]
fn push_code(out: &mut Vec<u8>, code: Option<char>, absent: &[u8; 2]) {
    match code {
        Some(code) => push_text(out, code.encode_utf8(&mut [0; 4])),
        None => out.extend_from_slice(absent),
    }
}
