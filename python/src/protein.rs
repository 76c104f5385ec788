//! Proteins, which never change once made.

use std::path::PathBuf;

use kinscan::Result;
use kinscan::nalgebra::{Isometry3, Matrix3, Rotation3, UnitQuaternion};
use kinscan::protein::{
    self, BuildOptions, Edit, FoldTree, InternalCoordinates, MoveMask, Sequence,
};
use kinscan::structure::{Cell, Name, Selection, Structure};
use numpy::{PyArray1, PyArray2, PyReadonlyArrayDyn};
use pyo3::prelude::*;
use pyo3::types::PyDict;

use crate::call::{detached, exception, indices, matrix, rows};
use crate::foreign::Memory;
use crate::forest::Forest;
use crate::{columns, frames, tables};

/// A rule of a move mask: a kind or a torsion, its residues, and whether it frees them.
pub type Rule = (String, Option<String>, bool);

type Free<'py> = (Bound<'py, PyArray2<f64>>, Bound<'py, PyArray1<i64>>);

#[pyclass(frozen, module = "kinscan._native")]
pub struct Protein(pub protein::Protein);

#[pymethods]
impl Protein {
    #[staticmethod]
    fn read(py: Python<'_>, path: PathBuf) -> PyResult<Self> {
        detached(py, || protein::Protein::read(path).map(Self))
    }

    #[staticmethod]
    fn from_text(py: Python<'_>, text: &[u8]) -> PyResult<Self> {
        detached(py, || protein::Protein::from_text(text).map(Self))
    }

    #[staticmethod]
    fn from_arrays(
        py: Python<'_>,
        atoms: columns::AtomColumns,
        positions: PyReadonlyArrayDyn<'_, f64>,
        bonds: Option<tables::Bonds<'_>>,
        edges: Option<[[f64; 3]; 3]>,
    ) -> PyResult<Self> {
        let positions = rows(&positions)?;
        let structure = detached(py, || {
            Structure::from_rows(
                &atoms.rows()?,
                positions,
                edges.map(Cell::from_vectors).transpose()?,
            )
        })?;
        let bonds = bonds.map(|bonds| bonds.read(structure.atoms())).transpose()?;
        detached(py, || match bonds {
            Some(bonds) => protein::Protein::from_bonds(structure, bonds).map(Self),
            None => Ok(Self(protein::Protein::new(structure))),
        })
    }

    #[staticmethod]
    fn from_padded(
        py: Python<'_>,
        atom37: bool,
        labels: columns::PaddedLabels,
        places: PyReadonlyArrayDyn<'_, f64>,
    ) -> PyResult<Self> {
        let places = rows(&places)?;
        detached(py, || match atom37 {
            true => protein::Protein::from_atom37(&columns::padded(&labels, places)?).map(Self),
            false => protein::Protein::from_atom14(&columns::padded(&labels, places)?).map(Self),
        })
    }

    /// The protein, and a description of each ring that was strained.
    #[staticmethod]
    fn build(
        py: Python<'_>,
        sequence: &str,
        phi: Option<f64>,
        psi: Option<f64>,
        torsions: Vec<(String, f64)>,
    ) -> PyResult<(Self, Vec<String>)> {
        detached(py, || {
            let mut options = BuildOptions::default();
            (options.phi, options.psi) = (phi, psi);
            for (id, value) in torsions {
                options.torsions.push((id.parse()?, value));
            }
            let built = protein::Protein::build(&Sequence::from_fasta(sequence)?, &options)?;
            let strains = built.describe_strains(&options.strains(&built)?);
            Ok((Self(built), strains))
        })
    }

    /// The labels as an internal-coordinate file, which is the one format that loses none of them.
    fn labels(&self, py: Python<'_>) -> PyResult<Vec<u8>> {
        detached(py, || {
            let (rows, mut json) = (vec![[0.0; 4]; self.0.forest().row_count()], Vec::new());
            InternalCoordinates::new(&self.0, rows)?.write_to(&mut json)?;
            Ok(json)
        })
    }

    /// The structure in the format that it was read from, which has its file's other records. There is
    /// none if it was not read, or has moved past what that format holds.
    fn records(&self, py: Python<'_>) -> PyResult<Option<Vec<u8>>> {
        detached(py, || {
            let (structure, mut text) = (self.0.structure(), Vec::new());
            Ok(structure
                .format()
                .and_then(|it| structure.write_to(&mut text, it).ok())
                .map(|()| text))
        })
    }

    /// The protein of a pickle. One of version 1 has no bonds.
    #[staticmethod]
    fn restore(
        py: Python<'_>,
        labels: &str,
        positions: PyReadonlyArrayDyn<'_, f64>,
        bonds: Option<tables::Bonds<'_>>,
        records: Option<&[u8]>,
    ) -> PyResult<Self> {
        let positions = rows(&positions)?;
        let bonds = bonds.map(|bonds| bonds.read(&[])).transpose()?;
        detached(py, || {
            let mut file = InternalCoordinates::from_json(labels)?;
            if let Some(text) = records {
                file.adopt_records(&Structure::from_bytes(text)?)?;
            }
            file.to_protein(positions.to_vec(), bonds.as_deref()).map(Self)
        })
    }

    fn bonds<'py>(&self, py: Python<'py>) -> PyResult<tables::BondColumns<'py>> {
        Ok(tables::bonds(py, &detached(py, || Ok(Vec::from_iter(self.0.bonds())))?))
    }

    fn with_bonds(&self, py: Python<'_>, bonds: tables::Bonds<'_>) -> PyResult<Self> {
        let bonds = bonds.read(self.0.structure().atoms())?;
        detached(py, || protein::Protein::from_bonds(self.0.structure().clone(), bonds).map(Self))
    }

    /// What the reader left out.
    fn file_warnings(&self) -> Vec<String> {
        self.0.structure().warnings().to_vec()
    }

    fn warning(&self, py: Python<'_>) -> PyResult<Option<String>> {
        detached(py, || Ok(self.0.warning()))
    }

    fn select(
        &self,
        py: Python<'_>,
        parts: (Vec<i32>, Vec<String>, Vec<String>),
        altlocs: &str,
        waters: bool,
        hydrogens: bool,
    ) -> PyResult<Self> {
        detached(py, || {
            let mut selection = Selection::default();
            let (models, chains, residue_names) = parts;
            selection.models = models;
            selection.chains = chains.iter().map(|id| Name::new(id)).collect::<Result<_>>()?;
            selection.residue_names =
                residue_names.iter().map(|it| Name::new(it)).collect::<Result<_>>()?;
            selection.altlocs = altlocs.parse()?;
            (selection.waters, selection.hydrogens) = (waters, hydrogens);
            Ok(Self(protein::Protein::new(self.0.structure().select(&selection)?)))
        })
    }

    /// Writes the structure, or else the positions and boxes of a stack, in `f64` or not.
    fn write(
        &self,
        py: Python<'_>,
        path: PathBuf,
        stack: Option<(bool, [Memory; 2])>,
    ) -> PyResult<()> {
        let structure = self.0.structure();
        detached(py, || match stack {
            None => structure.write(path),
            Some((true, arrays)) => frames::write::<f64>(structure, path, arrays),
            Some((false, arrays)) => frames::write::<f32>(structure, path, arrays),
        })
    }

    fn forest(&self) -> Forest {
        Forest(self.0.forest().clone())
    }

    fn atom_count(&self) -> usize {
        self.0.positions().len()
    }

    fn positions<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyArray2<f64>>> {
        matrix(py, self.0.positions().to_vec())
    }

    /// The positions as a file would list them, where a box may split a molecule.
    fn listed_positions<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyArray2<f64>>> {
        matrix(py, self.0.structure().positions().to_vec())
    }

    fn internal<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyArray2<f64>>> {
        matrix(py, detached(py, || Ok(self.0.internal()))?)
    }

    fn with_positions(
        &self,
        py: Python<'_>,
        positions: PyReadonlyArrayDyn<'_, f64>,
    ) -> PyResult<Self> {
        let positions = rows(&positions)?;
        detached(py, || {
            let mut moved = self.0.clone();
            moved.positions_mut().copy_from_slice(positions);
            Ok(Self(moved))
        })
    }

    fn with_tree(
        &self,
        py: Python<'_>,
        roots: Vec<String>,
        cuts: Vec<String>,
        jumps: Vec<(String, String)>,
    ) -> PyResult<Self> {
        detached(py, || {
            let mut tree = FoldTree::new();
            for residue in roots {
                tree = tree.root(residue.parse()?);
            }
            for residue in cuts {
                tree = tree.cut(residue.parse()?);
            }
            for (from, to) in jumps {
                tree = tree.jump(from.parse()?, to.parse()?);
            }
            self.0.with_tree(&tree).map(Self)
        })
    }

    /// The edited protein, and a description of each closure bond that was strained.
    fn edit(
        &self,
        py: Python<'_>,
        set: Vec<(String, f64)>,
        turn: Vec<(String, f64)>,
        poses: Vec<(String, [[f64; 4]; 4])>,
    ) -> PyResult<(Self, Vec<String>)> {
        detached(py, || {
            let set = set.iter().map(|(id, value)| Ok(Edit::SetTorsion(id.parse()?, *value)));
            let turn = turn.iter().map(|(id, value)| Ok(Edit::TurnTorsion(id.parse()?, *value)));
            let poses = poses.iter().map(|(id, rows)| Ok(Edit::Pose(id.parse()?, rigid(rows)?)));
            let mut edited = self.0.clone();
            let strains =
                edited.edit(&set.chain(turn).chain(poses).collect::<Result<Vec<_>>>()?)?;
            let warnings = edited.describe_strains(&strains);
            Ok((Self(edited), warnings))
        })
    }

    fn centroid(&self, residue: &str) -> PyResult<[f64; 3]> {
        residue.parse().and_then(|id| self.0.centroid(id)).map_err(exception)
    }

    fn rotatable<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyDict>> {
        tables::rotatable(py, &self.0)
    }

    fn torsion(&self, id: &str) -> PyResult<f64> {
        Ok(id.parse().and_then(|id| self.0.torsion(id)).map_err(exception)?.value)
    }

    fn free_indices<'py>(
        &self,
        py: Python<'py>,
        rules: Vec<Rule>,
    ) -> PyResult<Bound<'py, PyArray1<i64>>> {
        Ok(indices(py, detached(py, || self.0.free_indices(&move_mask(&rules)?))?))
    }

    /// The base and the indices of an ensemble that takes named values.
    fn free_coordinates<'py>(&self, py: Python<'py>, rules: Vec<Rule>) -> PyResult<Free<'py>> {
        let free = detached(py, || self.0.free_coordinates(&move_mask(&rules)?))?;
        Ok((matrix(py, free.base().to_vec())?, indices(py, free.indices().iter().copied())))
    }

    fn free_names(&self, py: Python<'_>, rules: Vec<Rule>) -> PyResult<Vec<String>> {
        detached(py, || Ok(self.0.free_coordinates(&move_mask(&rules)?)?.names()))
    }

    fn atoms<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyDict>> {
        tables::atoms(py, self.0.structure())
    }

    fn torsions<'py>(&self, py: Python<'py>) -> PyResult<tables::Torsions<'py>> {
        tables::torsions(py, &self.0)
    }

    fn torsion_atoms<'py>(&self, py: Python<'py>) -> PyResult<tables::TorsionAtoms<'py>> {
        tables::torsion_atoms(py, &self.0)
    }

    /// The four atoms of each of these torsions.
    fn atoms_of(&self, py: Python<'_>, ids: Vec<String>) -> PyResult<Vec<[usize; 4]>> {
        detached(py, || ids.iter().map(|id| Ok(self.0.torsion(id.parse()?)?.atoms)).collect())
    }

    /// A row of `atoms` that is all negative has no torsion.
    fn dihedrals(
        &self,
        py: Python<'_>,
        atoms: PyReadonlyArrayDyn<'_, i64>,
    ) -> PyResult<frames::Dihedrals> {
        let atoms = rows(&atoms)?.iter().map(|row: &[i64; 4]| {
            row.iter().any(|&atom| atom >= 0).then(|| row.map(|atom| atom as usize))
        });
        detached(py, || self.0.dihedrals(atoms).map(frames::Dihedrals))
    }

    /// For each row of a padded layout, its row among the monomers.
    fn padded_rows<'py>(&self, py: Python<'py>) -> Bound<'py, PyArray1<i64>> {
        let monomers = Vec::from_iter(self.0.monomers());
        indices(py, self.0.atom14().iter().map(|row| monomers.binary_search(&row.residue).ok()))
    }

    fn padded<'py>(&self, py: Python<'py>, atom37: bool) -> PyResult<tables::Padded<'py>> {
        if atom37 {
            Ok(tables::padded(py, &detached(py, || Ok(self.0.atom37()))?))
        } else {
            Ok(tables::padded(py, &detached(py, || Ok(self.0.atom14()))?))
        }
    }
}

/// The motion that a matrix stands for, given by its rows. It may have been rounded to `f32`.
fn rigid(rows: &[[f64; 4]; 4]) -> Result<Isometry3<f64>> {
    let linear = Matrix3::from_fn(|row, column| rows[row][column]);
    let is_rotation = (linear * linear.transpose()).is_identity(1e-5) && linear.determinant() > 0.0;
    if !is_rotation || rows[3] != [0.0, 0.0, 0.0, 1.0] {
        let cause =
            "a pose must be rigid: a rotation, a shift in the last column, and 0, 0, 0, 1 below";
        return Err(kinscan::Error::InvalidInput(cause.into()));
    }
    let rotation = UnitQuaternion::from_rotation_matrix(&Rotation3::from_matrix_unchecked(linear));
    let shift = [0, 1, 2].map(|row| rows[row][3]);
    Ok(Isometry3::from_parts(shift.into(), UnitQuaternion::new_normalize(*rotation)))
}

pub fn move_mask(rules: &[Rule]) -> Result<MoveMask> {
    rules.iter().try_fold(MoveMask::new(), |mask, (what, residues, free)| {
        if what.contains(':') && residues.is_none() {
            let id = what.parse()?;
            return Ok(if *free { mask.free_torsion(id) } else { mask.fix_torsion(id) });
        }
        let kind = what.parse()?;
        Ok(match (residues, free) {
            (None, true) => mask.free(kind),
            (None, false) => mask.fix(kind),
            (Some(residues), true) => mask.free_in(kind, residues.parse()?),
            (Some(residues), false) => mask.fix_in(kind, residues.parse()?),
        })
    })
}
