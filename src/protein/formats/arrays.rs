//! Proteins from what a program holds in memory: a table of atoms, a padded layout or a file's text.

use super::layout::ATOM37;
use crate::protein::chemistry::names::AMINO_ACIDS;
use crate::protein::chemistry::templates::{TEMPLATES, amino};
use crate::protein::{Bond, Protein, ResidueId};
use crate::structure::{Atom, AtomRow, Cell, Element, Name, Structure};
use crate::{Error, Result};

/// One amino acid of a padded layout, with its atoms' positions.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct PaddedAtoms<const WIDTH: usize> {
    /// Its chain, number and insertion code.
    pub id: ResidueId,
    /// Its place in `ARNDCQEGHILKMFPSTWYV`, or 20 for an unknown one.
    pub kind: u8,
    /// For each place, the position of its atom, if the atom is there.
    pub positions: [Option<[f64; 3]>; WIDTH],
    /// For each place, its atom's B-factor, where predictors put their confidence.
    pub b_factors: [f32; WIDTH],
}

impl<const WIDTH: usize> PaddedAtoms<WIDTH> {
    /// A residue whose B-factors are 0.
    pub fn new(id: ResidueId, kind: u8, positions: [Option<[f64; 3]>; WIDTH]) -> Self {
        Self { id, kind, positions, b_factors: [0.0; WIDTH] }
    }
}

impl Protein {
    /// The protein whose atom `i` is row `i` of `atoms`.
    ///
    /// `bonds` must be all of them. Without any, they are found as for a file. `cell` is the periodic
    /// box, across whose faces molecules may be split.
    ///
    /// # Errors
    /// As [`Structure::from_rows`] and [`from_bonds`](Self::from_bonds).
    pub fn from_arrays(
        atoms: &[AtomRow],
        positions: &[[f64; 3]],
        bonds: Option<&[Bond]>,
        cell: Option<Cell>,
    ) -> Result<Self> {
        let structure = Structure::from_rows(atoms, positions, cell)?;
        match bonds {
            Some(bonds) => Self::from_bonds(structure, bonds.iter().copied()),
            None => Ok(Self::new(structure)),
        }
    }

    /// As [`read`](Self::read), from a file's contents.
    ///
    /// # Errors
    /// As [`Structure::from_bytes`].
    pub fn from_text(text: impl AsRef<[u8]>) -> Result<Self> {
        Structure::from_bytes(text.as_ref()).map(Self::new)
    }

    /// The protein of these rows of the [`atom14`](Self::atom14) layout.
    ///
    /// # Errors
    /// As [`from_atom37`](Self::from_atom37).
    pub fn from_atom14(residues: &[PaddedAtoms<14>]) -> Result<Self> {
        Self::from_padded(residues, |slot, name| (name != "OXT").then_some(slot))
    }

    /// The protein of these rows of the [`atom37`](Self::atom37) layout. A row with no atom is
    /// padding. A residue's atoms come in the wwPDB's order, and bonds are found as for a file.
    ///
    /// An unknown residue is UNK, with at most N, CA, C, O, CB and OXT. The CB that some programs give
    /// a glycine is left out.
    ///
    /// # Errors
    /// If a row has an atom that its kind lacks, as when kinds are numbered in another order; if a kind
    /// is over 20; or as [`Structure::from_rows`].
    pub fn from_atom37(residues: &[PaddedAtoms<37>]) -> Result<Self> {
        Self::from_padded(residues, |_, name| ATOM37.iter().position(|&other| other == name))
    }

    fn from_padded<const WIDTH: usize>(
        residues: &[PaddedAtoms<WIDTH>],
        place: impl Fn(usize, &str) -> Option<usize>,
    ) -> Result<Self> {
        let (mut rows, mut positions) = (Vec::new(), Vec::new());
        for residue in residues.iter().filter(|it| it.positions.iter().any(Option::is_some)) {
            let &PaddedAtoms { id, kind, positions: mut left, b_factors } = residue;
            let (name, like) = match AMINO_ACIDS.get(usize::from(kind)) {
                Some(&(_, name, _)) => (name, name),
                None if usize::from(kind) == AMINO_ACIDS.len() => ("UNK", "ALA"),
                None => {
                    return Err(Error::InvalidInput(format!("{id} has the kind {kind}, past 20")));
                }
            };
            let template = TEMPLATES.get(Name::literal(like)).expect("each kind has a template");
            for (slot, entry) in template.atoms.iter().enumerate() {
                let Some(place) = place(slot, &entry.name) else { continue };
                let Some(position) = left[place].take() else { continue };
                let atom =
                    Atom { b_factor: b_factors[place], ..Atom::new(entry.name, Element::UNKNOWN) };
                let row = AtomRow::new(Name::literal(name), id.number, atom);
                rows.push(AtomRow { chain: id.chain, insertion_code: id.insertion_code, ..row });
                positions.push(position);
            }
            place(amino::CB.into(), "CB").into_iter().for_each(|place| left[place] = None);
            if let Some(place) = left.iter().position(Option::is_some) {
                return Err(Error::InvalidInput(format!(
                    "{id} has an atom at place {place}, where {name} has none; kinds must count \
                     through ARNDCQEGHILKMFPSTWYV, and the mask must leave out empty places"
                )));
            }
        }
        Self::from_arrays(&rows, &positions, None, None)
    }
}
