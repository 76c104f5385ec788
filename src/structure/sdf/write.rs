//! Writing an SDF or MOL file, a record for each model.

use super::record::{END, Record};
use super::{molecule, v2000, v3000};
use crate::structure::kekule::kekulise;
use crate::structure::source::Records;
use crate::structure::write::{Sink, check_position, push_title};
use crate::structure::{Link, Model, Structure};
use crate::{Error, Result};

/// The SDF writer.
pub struct Writer<'a> {
    structure: &'a Structure,
    /// Every bond of a structure that was not read from SDF, model by model.
    bonds: Vec<Link>,
    /// Whether the file is MOL, which is one record with no data items.
    is_single: bool,
    has_started: bool,
}

fn refuse(cause: &str) -> Error {
    Error::Unrepresentable(cause.into())
}

impl<'a> Writer<'a> {
    pub fn start(structure: &'a Structure, is_single: bool) -> Result<Self> {
        if let Records::Sdf(_) = structure.records() {
            return Ok(Self { structure, bonds: Vec::new(), is_single, has_started: false });
        }
        let mut altlocs = structure.atoms().iter().enumerate().filter(|own| own.1.altloc.is_some());
        let site = |atom: usize| {
            (
                structure.residues()[structure.residue_of(atom)].number,
                structure.chain_of(atom),
                structure.atoms()[atom].name,
            )
        };
        let mut seen = std::collections::HashSet::new();
        if altlocs.any(|(atom, _)| !seen.insert(site(atom))) {
            return Err(refuse("SDF cannot hold alternate locations; select one of them"));
        }
        let mut bonds = structure.all_bonds().ok_or_else(|| {
            refuse("SDF needs every bond; make a Protein of the structure, which finds them")
        })?;
        kekulise(structure, &mut bonds);
        Ok(Self { structure, bonds, is_single, has_started: false })
    }

    pub fn model(&mut self, sink: &mut Sink, model: &Model, positions: &[[f64; 3]]) -> Result<()> {
        if std::mem::replace(&mut self.has_started, true) && self.is_single {
            return Err(refuse(
                "a MOL file holds one molecule; write SDF (.sdf), or select one model",
            ));
        }
        model.atoms().try_for_each(|atom| check_position(self.structure, atom, positions[atom]))?;
        let mut record = self.record(model, positions)?;
        record
            .atoms
            .iter_mut()
            .zip(&positions[model.atoms()])
            .for_each(|(own, &new)| own.position = new);
        let out = &mut *sink.text;
        // Readers take stereochemistry from the positions only if this says so.
        if record.atoms.iter().any(|atom| atom.position[2] != 0.0) {
            let line = &mut record.header[1];
            if !line.is_ascii() || !matches!(line.get(20..22), None | Some(b"2D" | b"3D" | b"  ")) {
                line.clear();
            }
            line.resize(line.len().max(22), b' ');
            line[20..22].copy_from_slice(b"3D");
        }
        record.header.iter().for_each(|line| push_title(out, line));
        match &record.v3000 {
            Some(state) => v3000::write(&record, state, out),
            None if v2000::holds(&record) => v2000::write(&record, out),
            None => {
                return Err(refuse(
                    "the molecule has outgrown the columns of V2000; write mmCIF (.cif)",
                ));
            }
        }
        out.extend([END, b"\n"].concat());
        if !self.is_single {
            // A data item ends at a blank line, which a file's last may have lacked.
            if record.data.last().is_some_and(|line| !line.is_empty()) {
                record.data.push(Vec::new());
            }
            record.data.iter().for_each(|line| out.extend([line, &b"\n"[..]].concat()));
            out.extend_from_slice(b"$$$$\n");
        }
        sink.spill()
    }

    fn record(&self, model: &Model, positions: &[[f64; 3]]) -> Result<Record> {
        if let Records::Sdf(carried) = self.structure.records() {
            return molecule::carried(self.structure, model, carried)
                .map_err(Error::Unrepresentable);
        }
        let before = |atom: usize| self.bonds.partition_point(|link| link.atoms[0] < atom);
        let bonds = &self.bonds[before(model.atoms().start)..before(model.atoms().end)];
        Ok(molecule::made(self.structure, model, bonds, positions))
    }
}
