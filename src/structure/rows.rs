//! A structure from a table with a row for each atom, as other libraries hold one.

use super::assemble::Assembler;
use super::source::Records;
use super::{Atom, Cell, Element, Name, Structure, builder};
use crate::error::check_length;
use crate::{Error, Result};

/// An atom with the labels of its residue, chain and model.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct AtomRow {
    /// The model's number.
    pub model: i32,
    /// The chain id, which may be empty.
    pub chain: Name,
    /// The segment id, which may be empty.
    pub segment_id: Name,
    /// The residue's name.
    pub residue_name: Name,
    /// The residue's number.
    pub residue_number: i32,
    /// The residue's insertion code.
    pub insertion_code: Option<char>,
    /// The atom. If its element is unknown, its name decides.
    pub atom: Atom,
}

impl AtomRow {
    /// An atom of chain `A` in model 1.
    pub fn new(residue_name: Name, residue_number: i32, atom: Atom) -> Self {
        let (chain, segment_id) = (Name::literal("A"), Name::default());
        Self {
            model: 1,
            chain,
            segment_id,
            residue_name,
            residue_number,
            insertion_code: None,
            atom,
        }
    }
}

impl Structure {
    /// The structure whose atom `i` is row `i`. Rows make up residues and chains as a file's records
    /// do. All models get the `cell`.
    ///
    /// # Errors
    /// Unless there is a position for each row and each model's rows follow one another, and as for
    /// [`StructureBuilder::build`](super::StructureBuilder::build).
    pub fn from_rows(rows: &[AtomRow], positions: &[[f64; 3]], cell: Option<Cell>) -> Result<Self> {
        check_length("positions", positions.len(), rows.len())?;
        if rows.is_empty() {
            return Err(Error::InvalidInput("a structure needs at least one atom".into()));
        }
        assemble(rows, positions, cell).map_err(Error::InvalidInput)
    }
}

fn assemble(
    rows: &[AtomRow],
    positions: &[[f64; 3]],
    cell: Option<Cell>,
) -> Result<Structure, String> {
    let mut assembler = Assembler::with_capacity(rows.len());
    cell.into_iter().for_each(|cell| assembler.set_cell(0, cell));
    let (mut model, mut residue) = (None, None);
    for (row, &position) in rows.iter().zip(positions) {
        let AtomRow { chain, segment_id, residue_name, residue_number, insertion_code, .. } = *row;
        if model.replace(row.model) != model && assembler.begin_model(model) != row.model {
            return Err(format!("the atoms of model {} do not follow one another", row.model));
        }
        assembler.enter_chain(chain, segment_id);
        let labels = (row.model, chain, segment_id, residue_name, residue_number, insertion_code);
        if residue.replace(labels) != residue {
            assembler.begin_residue(residue_name, Some(residue_number), insertion_code);
        }
        let mut atom = row.atom;
        if atom.element == Element::UNKNOWN {
            atom.element = assembler.infer_element(atom.name, false);
        }
        assembler.add_atom(atom, position)?;
    }
    let structure = assembler.finish(Records::None, |_| Ok(()))?;
    builder::check(&structure, &[]).map(|()| structure)
}
