//! Writing the internal-coordinate file, an atom to a line.

use std::io::{self, BufWriter, Write};
use std::path::Path;

use serde::Serialize;

use super::InternalCoordinates;
use super::schema::{
    AtomRecord, CellRecord, ChainRecord, FORMAT, FileRecord, LinkRecord, ModelRecord,
    ResidueRecord, VERSION,
};
use crate::kinematics::{Dof, Forest};
use crate::structure::{Chain, Link, OutputFile, Residue};
use crate::{Error, Result};

/// Starts a line for each object that is in an array, and for each of the file's own keys.
#[derive(Default)]
struct LineFormatter {
    depth: usize,
    in_array: bool,
}

impl serde_json::ser::Formatter for LineFormatter {
    fn begin_array_value<W: ?Sized + Write>(&mut self, to: &mut W, first: bool) -> io::Result<()> {
        self.in_array = true;
        to.write_all(if first { b"" } else { b"," })
    }

    fn begin_object<W: ?Sized + Write>(&mut self, to: &mut W) -> io::Result<()> {
        self.depth += 1;
        if self.in_array {
            to.write_all(&b"\n     "[..=self.depth])?;
        }
        to.write_all(b"{")
    }

    fn begin_object_key<W: ?Sized + Write>(&mut self, to: &mut W, first: bool) -> io::Result<()> {
        self.in_array = false;
        to.write_all(match (self.depth, first) {
            (1, true) => b"\n ",
            (1, false) => b",\n ",
            (_, true) => b"",
            (_, false) => b", ",
        })
    }

    fn begin_object_value<W: ?Sized + Write>(&mut self, to: &mut W) -> io::Result<()> {
        to.write_all(b": ")
    }

    fn end_object<W: ?Sized + Write>(&mut self, to: &mut W) -> io::Result<()> {
        self.depth -= 1;
        to.write_all(if self.depth == 0 { b"\n}\n" } else { b"}" })
    }
}

impl InternalCoordinates {
    /// Writes the file, whole or not at all, and gzipped if its name ends in `.gz`.
    ///
    /// # Errors
    /// If it cannot be written.
    pub fn write(&self, path: impl AsRef<Path>) -> Result<()> {
        let path = path.as_ref();
        let mut file = OutputFile::create(path)?;
        self.serialize(&mut file).map_err(|cause| Error::Io { path: Some(path.into()), cause })?;
        file.commit()
    }

    /// Writes the file's text.
    ///
    /// # Errors
    /// If `output` fails.
    pub fn write_to(&self, mut output: impl Write) -> Result<()> {
        self.serialize(&mut output).map_err(|cause| Error::Io { path: None, cause })
    }

    fn serialize(&self, output: &mut dyn Write) -> io::Result<()> {
        let labels = &self.labels;
        let unmarked = Forest::new(self.forest.joints()).expect("the joints are a forest's");
        let record = FileRecord {
            format: FORMAT.into(),
            version: VERSION.into(),
            cell: labels.cell().map(CellRecord::from),
            models: (0..labels.models().len())
                .map(|model| self.model_record(model, &unmarked))
                .collect(),
            links: labels
                .links()
                .iter()
                .map(|&Link { atoms, kind, symmetry, order }| LinkRecord {
                    atoms,
                    kind,
                    symmetry,
                    order,
                })
                .collect(),
            links_complete_for: labels.links_are_complete().then_some(labels.atoms().len()),
            component_bonds: labels.component_bonds().to_vec(),
            sequences: labels.sequences(),
        };
        let mut output = BufWriter::with_capacity(1 << 16, output);
        let formatter = LineFormatter::default();
        record.serialize(&mut serde_json::Serializer::with_formatter(&mut output, formatter))?;
        output.flush()
    }

    fn model_record(&self, index: usize, unmarked: &Forest) -> ModelRecord {
        let model = &self.labels.models()[index];
        let residue_record = |residue: &Residue| ResidueRecord {
            name: residue.name,
            number: residue.number,
            insertion_code: residue.insertion_code,
            atoms: residue.atoms().map(|atom| self.atom_record(atom, unmarked)).collect(),
        };
        let chain_record = |chain: &Chain| ChainRecord {
            id: chain.id,
            segment_id: chain.segment_id,
            terminated: chain.terminated,
            residues: self.labels.residues()[chain.residues()].iter().map(residue_record).collect(),
        };
        let chains = self.labels.chains()[model.chains()].iter().map(chain_record).collect();
        let cell = self.labels.model_cell(index).filter(|&own| Some(own) != self.labels.cell());
        ModelRecord { number: model.number, cell: cell.map(CellRecord::from), chains }
    }

    /// `unmarked` is the forest that a reader would make if no reference child were marked.
    fn atom_record(&self, id: usize, unmarked: &Forest) -> AtomRecord {
        let atom = &self.labels.atoms()[id];
        let numbers = self.internal.as_flattened();
        let number = |dof| self.forest.index(id, dof).map(|index| numbers[index]);
        let vector =
            |x| self.forest.index(id, x).map(|index| [0, 1, 2].map(|axis| numbers[index + axis]));
        let parent = self.forest.joint(id).parent();
        let is_reference =
            |forest: &Forest| parent.and_then(|parent| forest.reference_child(parent)) == Some(id);
        AtomRecord {
            id,
            name: atom.name,
            altloc: atom.altloc,
            parent,
            length: number(Dof::Length),
            angle: number(Dof::Angle),
            torsion: number(Dof::Torsion),
            offset: number(Dof::Offset),
            reference: is_reference(&self.forest) && !is_reference(unmarked),
            translation: vector(Dof::TranslationX),
            rotation: vector(Dof::RotationX),
            image: self.images.get(id).copied().unwrap_or_default(),
            element: atom.element,
            occupancy: atom.occupancy,
            b_factor: atom.b_factor,
            charge: atom.charge,
            hetero: atom.hetero,
        }
    }
}
