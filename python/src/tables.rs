//! A protein's atoms, bonds, torsions and padded layouts, as columns.

use kinscan::protein::{Bond, BondKind, PaddedResidue, Protein, TorsionName};
use kinscan::structure::{Atom, BondOrder, Structure};
use numpy::{Element, PyArray1, PyReadonlyArray1};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::PyDict;

use crate::call::{detached, indices};

/// The torsions' names, the monomers' labels, and a flat row a monomer of values and of indices.
pub type Torsions<'py> =
    (Vec<&'static str>, Bound<'py, PyDict>, Column<'py, f64>, Column<'py, i64>);

/// The torsions' names, the monomers' labels, and a flat row a monomer of four atoms a name.
pub type TorsionAtoms<'py> = (Vec<String>, Bound<'py, PyDict>, Column<'py, i64>);

/// A flat row of atom indices for each residue, and each residue's kind.
pub type Padded<'py> = (Column<'py, i64>, Column<'py, i64>);

type Column<'py, T> = Bound<'py, PyArray1<T>>;

fn numbers<T: Element>(py: Python<'_>, values: impl Iterator<Item = T>) -> Column<'_, T> {
    PyArray1::from_iter(py, values)
}

fn texts<T>(values: impl Iterator<Item = T>) -> Vec<T> {
    values.collect()
}

fn code(code: Option<char>) -> String {
    code.map(String::from).unwrap_or_default()
}

/// The labels of each of these atoms' residues. Text columns are lists, and the others arrays.
fn residue_labels<'py>(
    py: Python<'py>,
    structure: &Structure,
    atoms: impl Iterator<Item = usize> + Clone,
) -> PyResult<Bound<'py, PyDict>> {
    let models = atoms.clone().map(|atom| &structure.models()[structure.model_of(atom)]);
    let chains = atoms.clone().map(|atom| &structure.chains()[structure.chain_of(atom)]);
    let runs: Vec<_> =
        atoms.map(|atom| &structure.residues()[structure.residue_of(atom)]).collect();
    let table = PyDict::new(py);
    table.set_item("model", numbers(py, models.map(|model| model.number)))?;
    table.set_item("chain", texts(chains.map(|chain| chain.id.as_str())))?;
    table.set_item("residue_number", numbers(py, runs.iter().map(|run| run.number)))?;
    table.set_item("insertion_code", texts(runs.iter().map(|run| code(run.insertion_code))))?;
    table.set_item("residue_name", texts(runs.iter().map(|run| run.name.as_str())))?;
    Ok(table)
}

pub fn atoms<'py>(py: Python<'py>, structure: &Structure) -> PyResult<Bound<'py, PyDict>> {
    let atoms = || structure.atoms().iter();
    let table = residue_labels(py, structure, 0..atoms().len())?;
    table.set_item("name", texts(atoms().map(|atom| atom.name.as_str())))?;
    table.set_item("altloc", texts(atoms().map(|atom| code(atom.altloc))))?;
    table.set_item("element", texts(atoms().map(|atom| atom.element.symbol())))?;
    table.set_item("occupancy", numbers(py, atoms().map(|atom| atom.occupancy)))?;
    table.set_item("b_factor", numbers(py, atoms().map(|atom| atom.b_factor)))?;
    table.set_item("hetero", numbers(py, atoms().map(|atom| atom.hetero)))?;
    table.set_item("charge", numbers(py, atoms().map(|atom| atom.charge)))?;
    let segment_ids =
        structure.chains().iter().flat_map(|it| it.atoms().map(|_| it.segment_id.as_str()));
    table.set_item("segment_id", texts(segment_ids))?;
    Ok(table)
}

pub fn torsions<'py>(py: Python<'py>, protein: &Protein) -> PyResult<Torsions<'py>> {
    let (mut first_atoms, mut values, mut places) = (Vec::new(), Vec::new(), Vec::new());
    detached(py, || {
        for residue in protein.monomers() {
            first_atoms.push(protein.structure().residues()[residue].atoms().start);
            let mut defined = protein.torsions_of(residue).peekable();
            for &name in TorsionName::ALL {
                let torsion = defined.next_if(|torsion| torsion.name == name);
                values.push(torsion.map_or(f64::NAN, |torsion| torsion.value));
                places.push(torsion.and_then(|torsion| protein.torsion_place(&torsion)));
            }
        }
        Ok(())
    })?;
    let names = TorsionName::ALL.iter().map(|name| name.as_str()).collect();
    let labels = residue_labels(py, protein.structure(), first_atoms.into_iter())?;
    Ok((names, labels, PyArray1::from_vec(py, values), indices(py, places)))
}

/// As [`torsions`], with each torsion's four atoms, or −1, in place of its value and its index.
pub fn torsion_atoms<'py>(py: Python<'py>, protein: &Protein) -> PyResult<TorsionAtoms<'py>> {
    let of_residue =
        |residue| TorsionName::ALL.iter().map(move |&it| protein.torsion_atoms(residue, it));
    let atoms: Vec<_> = detached(py, || Ok(protein.monomers().flat_map(of_residue).collect()))?;
    let atoms = atoms.into_iter().flat_map(|atoms| atoms.map_or([None; 4], |it| it.map(Some)));
    let names = TorsionName::ALL.iter().map(TorsionName::to_string).collect();
    let (structure, monomers) = (protein.structure(), Vec::from_iter(protein.monomers()));
    let first_atoms = monomers.iter().map(|&it| structure.residues()[it].atoms().start);
    Ok((names, residue_labels(py, structure, first_atoms)?, indices(py, atoms)))
}

pub fn rotatable<'py>(py: Python<'py>, protein: &Protein) -> PyResult<Bound<'py, PyDict>> {
    let torsions = detached(py, || Ok(Vec::from_iter(protein.rotatable_torsions())))?;
    let table = residue_labels(py, protein.structure(), torsions.iter().map(|it| it.atoms[1]))?;
    table
        .set_item("torsion", texts(torsions.iter().map(|it| protein.torsion_id(it).to_string())))?;
    table.set_item("value", numbers(py, torsions.iter().map(|it| it.value)))?;
    for (place, name) in ["first", "second", "third", "fourth"].into_iter().enumerate() {
        table.set_item(name, indices(py, torsions.iter().map(|it| it.atoms[place])))?;
    }
    Ok(table)
}

pub fn padded<'py, const WIDTH: usize>(
    py: Python<'py>,
    residues: &[PaddedResidue<WIDTH>],
) -> Padded<'py> {
    let atoms = indices(py, residues.iter().flat_map(|residue| residue.atoms));
    (atoms, indices(py, residues.iter().map(|residue| usize::from(residue.kind))))
}

/// The kinds of bond, by the numbers that Python has for them. Pickles hold those numbers.
const KINDS: [BondKind; 3] = [BondKind::Covalent, BondKind::Metal, BondKind::Virtual];

const ORDERS: [(BondOrder, f64); 5] = [
    (BondOrder::Single, 1.0),
    (BondOrder::Aromatic, 1.5),
    (BondOrder::Double, 2.0),
    (BondOrder::Triple, 3.0),
    (BondOrder::Quadruple, 4.0),
];

/// Each bond's first atom, second atom, order (NaN where unknown) and kind.
pub type BondColumns<'py> =
    (Column<'py, i64>, Column<'py, i64>, Column<'py, f64>, Column<'py, i64>);

/// [`BondColumns`] that come from Python.
#[derive(FromPyObject)]
pub struct Bonds<'py>(
    PyReadonlyArray1<'py, i64>,
    PyReadonlyArray1<'py, i64>,
    PyReadonlyArray1<'py, f64>,
    PyReadonlyArray1<'py, i64>,
);

pub fn bonds<'py>(py: Python<'py>, bonds: &[Bond]) -> BondColumns<'py> {
    let order =
        |bond: &Bond| ORDERS.iter().find(|it| Some(it.0) == bond.order).map_or(f64::NAN, |it| it.1);
    let ends = |side: usize| indices(py, bonds.iter().map(|bond| bond.atoms[side]));
    let kinds = bonds.iter().map(|bond| KINDS.iter().position(|&kind| kind == bond.kind));
    (ends(0), ends(1), numbers(py, bonds.iter().map(order)), indices(py, kinds))
}

impl Bonds<'_> {
    /// A bond whose kind is negative is a metal's if either of its `atoms` is a metal.
    pub fn read(&self, atoms: &[Atom]) -> PyResult<Vec<Bond>> {
        let ends = self.0.as_slice()?.iter().zip(self.1.as_slice()?);
        let rows = ends.zip(self.2.as_slice()?).zip(self.3.as_slice()?);
        rows.map(|(((&first, &second), &order), &kind)| {
            let refuse =
                |fault: &str| PyValueError::new_err(format!("the bond {first}–{second} {fault}"));
            let [Ok(first), Ok(second)] = [first, second].map(usize::try_from) else {
                return Err(refuse("has a negative index"));
            };
            let mut bond = Bond::new([first, second]);
            let is_metal = |&atom: &usize| atoms.get(atom).is_some_and(|it| it.element.is_metal());
            let kind = if kind < 0 { bond.atoms.iter().any(is_metal).into() } else { kind };
            bond.kind = *KINDS.get(kind as usize).ok_or_else(|| refuse("is of no known kind"))?;
            bond.order = ORDERS.iter().find(|it| it.1 == order).map(|it| it.0);
            match bond.order.is_some() || order.is_nan() {
                true => Ok(bond),
                false => {
                    Err(refuse(&format!("has the order {order}, and not 1, 1.5, 2, 3, 4 or NaN")))
                }
            }
        })
        .collect()
    }
}
