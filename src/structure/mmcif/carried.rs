//! What an mmCIF file holds besides the structure: its other categories as text, and those columns of
//! `_atom_site` that a structure has no place for.

use std::collections::{HashMap, HashSet};
use std::f64::consts::PI;

use super::OBSERVED;
use super::document::Document;
use super::syntax::push_text;
use crate::structure::source::Tensor;
use crate::structure::{ChainSequence, Name, Structure, text};

/// Stands in the text where the atoms were.
pub const ATOMS: &[u8] = b"\n_atom_site.id ?\n";

/// The places of a tensor's numbers, as mmCIF names them.
pub const TENSOR_PLACES: [&str; 6] = ["[1][1]", "[2][2]", "[3][3]", "[1][2]", "[1][3]", "[2][3]"];

/// A value for each atom of the file, stored where it changes.
pub struct Runs<T>(Vec<(u32, T)>);

impl<T> Default for Runs<T> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

impl<T: PartialEq> Runs<T> {
    #[inline]
    pub fn set(&mut self, atom: usize, value: T) {
        if self.0.last().is_none_or(|last| last.1 != value) {
            self.0.push((atom as u32, value));
        }
    }

    pub fn get(&self, atom: usize) -> Option<&T> {
        self.0[..self.0.partition_point(|run| run.0 as usize <= atom)].last().map(|run| &run.1)
    }
}

#[derive(Default)]
pub struct Carried {
    /// Lines, each with its line break.
    pub text: Vec<u8>,
    /// `label_asym_id` and `label_entity_id`.
    pub molecules: Runs<[Name; 2]>,
    /// `label_seq_id`.
    pub positions: Runs<Option<i32>>,
    /// `label_comp_id` and `label_atom_id`, where they are not the author's.
    pub components: Runs<Option<Name>>,
    pub atom_names: Vec<(u32, Name)>,
    /// How far `id` is ahead of the atom's index.
    pub id_offsets: Runs<Option<i64>>,
    /// The columns that kinscan does not know, and where their values are in `other_values`.
    pub other_columns: Vec<String>,
    others: Runs<std::ops::Range<usize>>,
    other_values: Vec<u8>,
}

impl Carried {
    /// Makes room for a usual header.
    pub fn with_capacity(expected_atoms: usize) -> Self {
        Self { text: Vec::with_capacity((80 * expected_atoms).min(100 << 10)), ..Self::default() }
    }

    pub fn size(&self) -> usize {
        self.text.len() + self.other_values.len()
    }

    #[inline]
    pub fn push_line(&mut self, line: &[u8]) {
        self.text.extend_from_slice(line);
        self.text.push(b'\n');
    }

    /// Takes an atom's values in `other_columns`. They are mostly those of the atom before.
    pub fn set_others<'v>(&mut self, atom: usize, values: impl Iterator<Item = Option<&'v [u8]>>) {
        let start = self.other_values.len();
        for value in values {
            self.other_values.extend_from_slice(value.unwrap_or(b"\0"));
            self.other_values.push(b'\n');
        }
        let last = self.others.0.last().map(|last| &self.other_values[last.1.clone()]);
        if last == Some(&self.other_values[start..]) {
            self.other_values.truncate(start);
        } else {
            self.others.set(atom, start..self.other_values.len());
        }
    }

    /// Appends an atom's values in `other_columns`.
    pub fn push_others(&self, out: &mut Vec<u8>, atom: usize) {
        let known =
            self.others.get(atom).map_or(&[][..], |range| &self.other_values[range.clone()]);
        let mut values = known.split(|&byte| byte == b'\n');
        for _ in &self.other_columns {
            match values.next().filter(|value| !value.is_empty() && *value != b"\0") {
                None => out.extend_from_slice(b"? "),
                Some(number)
                    if text::decimal(number).is_some()
                        && number.iter().all(u8::is_ascii_graphic) =>
                {
                    out.extend([number, b" "].concat())
                }
                Some(other) => push_text(out, &String::from_utf8_lossy(other)),
            }
        }
    }

    pub fn atom_name(&self, atom: usize) -> Option<Name> {
        let found = self.atom_names.binary_search_by_key(&(atom as u32), |own| own.0).ok()?;
        Some(self.atom_names[found].1)
    }

    /// The block that had the first atoms, and the blocks that had none, such as a ligand's restraints.
    pub fn documents(&self) -> (Document<'_>, Vec<Document<'_>>) {
        let mut blocks = Document::parse(&self.text);
        let has_atoms = |block: &Document| block.get("_atom_site").is_some();
        let main = blocks.iter().position(has_atoms).map(|place| blocks.remove(place));
        blocks.retain(|block| !has_atoms(block));
        (main.unwrap_or_default(), blocks)
    }

    pub fn sequences(&self, structure: &Structure) -> Vec<ChainSequence> {
        let document = self.documents().0;
        let (mut by_entity, mut seen) = (entity_sequences(&document), HashSet::new());
        if let Some(observed) = document.get(OBSERVED) {
            let entities = observed.rows().filter_map(|row| row.name(observed.column("entity_id")));
            entities.for_each(|entity| _ = by_entity.remove(&entity));
        }
        by_entity.retain(|_, residues| !residues.is_empty());
        let mut sequences: Vec<ChainSequence> = Vec::new();
        for chain in &structure.chains()[structure.models()[0].chains()] {
            for residue in &structure.residues()[chain.residues()] {
                let molecule = self.molecules.get(structure.index_in_file(residue.atoms().start));
                if let Some(&[asym, entity]) = molecule
                    && let Some(residues) = by_entity.get(&entity).filter(|_| seen.insert(asym))
                {
                    sequences.push(ChainSequence::new(chain.id, residues.clone()));
                }
            }
        }
        sequences
    }

    /// By the atoms' indices in the file. A row that is malformed gives none.
    pub fn tensors(&self, atom_count: usize) -> Vec<(usize, Tensor)> {
        if memchr::memmem::find(&self.text, b"_atom_site_anisotrop.").is_none() {
            return Vec::new();
        }
        let document = self.documents().0;
        let Some(section) = document.get("_atom_site_anisotrop") else { return Vec::new() };
        let mut atoms = HashMap::with_capacity(atom_count);
        for atom in 0..atom_count {
            if let Some(Some(offset)) = self.id_offsets.get(atom) {
                atoms.entry(atom as i64 + offset).or_insert(atom);
            }
        }
        let (letter, scale) =
            if section.column("U[1][1]").is_some() { ('U', 1.0) } else { ('B', 8.0 * PI * PI) };
        let (id, columns) = (
            section.column("id"),
            TENSOR_PLACES.map(|it| section.column(&format!("{letter}{it}"))),
        );
        let tensors = section.rows().filter_map(|row| {
            let mut tensor = Tensor::default();
            for (value, column) in tensor.iter_mut().zip(columns) {
                *value = row.decimal(column).filter(|value| value.abs() < 1e9)? / scale;
            }
            Some((*atoms.get(&row.integer(id)?.into())?, tensor))
        });
        tensors.collect()
    }
}

/// The sequence of each entity. Where a position has several names, it takes the first.
pub fn entity_sequences(document: &Document) -> HashMap<Name, Vec<Name>> {
    let mut sequences = HashMap::<Name, Vec<Name>>::new();
    let Some(section) = document.get("_entity_poly_seq") else { return sequences };
    let [entity, number, name] =
        ["entity_id", "num", "mon_id"].map(|column| section.column(column));
    let mut last = None;
    for row in section.rows() {
        let place = (row.name(entity).unwrap_or_default(), row.text(number));
        if last.replace(place) != Some(place) || place.1.is_none() {
            sequences.entry(place.0).or_default().extend(row.name(name));
        }
    }
    sequences
}
