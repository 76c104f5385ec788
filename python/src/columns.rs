//! The columns that Python gives to make a protein.

use kinscan::protein::{PaddedAtoms, ResidueId};
use kinscan::structure::{Atom, AtomRow, Element, Name};
use kinscan::{Error, Result};

/// The columns of a table of atoms. Python has checked that they are equally long.
#[derive(pyo3::FromPyObject)]
#[pyo3(from_item_all)]
pub struct AtomColumns {
    model: Vec<i32>,
    chain: Vec<String>,
    segment_id: Vec<String>,
    residue_number: Vec<i32>,
    insertion_code: Vec<String>,
    residue_name: Vec<String>,
    name: Vec<String>,
    altloc: Vec<String>,
    element: Vec<String>,
    occupancy: Vec<f32>,
    b_factor: Vec<f32>,
    charge: Vec<i8>,
    hetero: Vec<bool>,
}

/// An altloc or insertion code. mmCIF's readers pass on its two marks for none.
fn code(text: &str) -> Result<Option<char>> {
    match text.trim() {
        "" | "." | "?" => Ok(None),
        code => code.parse().map(Some).map_err(|_| {
            Error::InvalidInput(format!("the altloc or insertion code {code:?} is not one letter"))
        }),
    }
}

fn element(symbol: &str) -> Result<Element> {
    match symbol.trim() {
        // mdtraj and MDAnalysis call virtual sites so.
        "" | "VS" | "DUMMY" => Ok(Element::UNKNOWN),
        symbol => symbol.parse(),
    }
}

impl AtomColumns {
    pub fn rows(&self) -> Result<Vec<AtomRow>> {
        let row = |at: usize| {
            let mut atom = Atom::new(Name::new(&self.name[at])?, element(&self.element[at])?);
            (atom.altloc, atom.occupancy) = (code(&self.altloc[at])?, self.occupancy[at]);
            (atom.b_factor, atom.charge) = (self.b_factor[at], self.charge[at]);
            atom.hetero = self.hetero[at];
            let residue = Name::new(&self.residue_name[at])?;
            let mut row = AtomRow::new(residue, self.residue_number[at], atom);
            (row.model, row.insertion_code) = (self.model[at], code(&self.insertion_code[at])?);
            (row.chain, row.segment_id) =
                (Name::new(&self.chain[at])?, Name::new(&self.segment_id[at])?);
            Ok(row)
        };
        let placed = |at: usize, error: Error| Error::InvalidInput(format!("atom {at}: {error}"));
        (0..self.name.len()).map(|at| row(at).map_err(|error| placed(at, error))).collect()
    }
}

/// For each residue of a padded layout: its kind, chain and number.
pub type PaddedLabels = Vec<(u8, String, i32)>;

/// `places` has each place's position, B-factor, and 1 if it has an atom.
pub fn padded<const WIDTH: usize>(
    labels: &PaddedLabels,
    places: &[[f64; 5]],
) -> Result<Vec<PaddedAtoms<WIDTH>>> {
    let residue = |((kind, chain, number), places): (&(u8, String, i32), &[[f64; 5]; WIDTH])| {
        let positions = places.map(|[x, y, z, _, mask]| (mask != 0.0).then_some([x, y, z]));
        let id = ResidueId::new(Name::new(chain)?, *number, None);
        let mut residue = PaddedAtoms::new(id, *kind, positions);
        residue.b_factors = places.map(|place| place[3] as f32);
        Ok(residue)
    };
    labels.iter().zip(places.as_chunks().0).map(residue).collect()
}
