//! Closing loops, and changing atoms.

use std::sync::Arc;

use kinscan::protein::{self, Sequence};
use kinscan::solve::{self, CloseOptions, FillOptions, Interrupt, Loop};
use kinscan::structure::Selection;
use numpy::{PyArray1, PyArray2, PyReadonlyArrayDyn};
use pyo3::prelude::*;

use crate::call::{detached, indices, matrix, open_device};
use crate::interruptible::interruptible;
use crate::protein::Protein;

/// `None` stands for the library's default.
#[derive(FromPyObject)]
#[pyo3(from_item_all)]
pub struct SearchArguments {
    seed: u64,
    effort: f64,
    tolerance: Option<f64>,
    max_attempts: Option<u32>,
    clash_distance: Option<f64>,
    device: String,
}

impl SearchArguments {
    fn options(&self, interrupt: &Interrupt) -> CloseOptions {
        let mut options = CloseOptions::default();
        (options.seed, options.effort, options.interrupt) =
            (self.seed, self.effort, interrupt.clone());
        options.tolerance = self.tolerance.unwrap_or(options.tolerance);
        options.max_attempts = self.max_attempts.unwrap_or(options.max_attempts);
        options.clash_distance = self.clash_distance.unwrap_or(options.clash_distance);
        options
    }
}

#[derive(IntoPyObject)]
pub struct Conformations<'py> {
    torsions: Bound<'py, PyArray1<f64>>,
    closure_errors: Bound<'py, PyArray1<f64>>,
    scores: Bound<'py, PyArray1<f64>>,
    clashes: Bound<'py, PyArray1<i64>>,
    closed: Bound<'py, PyArray1<bool>>,
}

#[pyclass(frozen, module = "kinscan._native", name = "Loop")]
pub struct OpenLoop(Arc<Loop>);

#[pymethods]
impl OpenLoop {
    #[new]
    fn new(py: Python<'_>, protein: &Protein, residues: &str) -> PyResult<Self> {
        detached(py, || Loop::new(&protein.0, residues.parse()?).map(|own| Self(Arc::new(own))))
    }

    fn atoms<'py>(&self, py: Python<'py>) -> Bound<'py, PyArray1<i64>> {
        indices(py, self.0.atoms().iter().copied())
    }

    /// Each torsion's name, and its value in the structure.
    fn torsions(&self, protein: &Protein) -> Vec<(String, f64)> {
        let name =
            |own: &protein::Torsion| format!("{}:{}", protein.0.residue_id(own.residue), own.name);
        self.0.torsions().iter().map(|own| (name(own), own.value)).collect()
    }

    fn broken_bonds(&self, protein: &Protein) -> Vec<[String; 2]> {
        let describe = |atom| protein.0.structure().describe_atom(atom);
        self.0.broken_bonds().iter().map(|bond| bond.map(describe)).collect()
    }

    fn has_backbone_altlocs(&self) -> bool {
        self.0.has_backbone_altlocs()
    }

    fn close<'py>(
        &self,
        py: Python<'py>,
        count: usize,
        arguments: SearchArguments,
    ) -> PyResult<Conformations<'py>> {
        let open = self.0.clone();
        let found = interruptible(py, move |caller| {
            open.close::<f32>(
                count,
                &arguments.options(&caller.interrupt),
                &open_device(&arguments.device)?,
            )
        })?;
        Ok(Conformations {
            torsions: PyArray1::from_slice(py, found.torsions()),
            closure_errors: PyArray1::from_slice(py, found.closure_errors()),
            scores: PyArray1::from_slice(py, found.scores()),
            clashes: PyArray1::from_iter(py, found.clashes().iter().map(|&count| count.into())),
            closed: PyArray1::from_iter(py, found.iter().map(|conformation| conformation.closed)),
        })
    }

    /// The positions of the loop's atoms, one conformation after another.
    fn positions<'py>(
        &self,
        py: Python<'py>,
        torsions: PyReadonlyArrayDyn<'_, f64>,
    ) -> PyResult<Bound<'py, PyArray2<f64>>> {
        let torsions = torsions.as_slice()?;
        matrix(py, detached(py, || self.0.positions(torsions))?)
    }
}

#[derive(IntoPyObject)]
pub struct Rebuilt<'py> {
    protein: Protein,
    map: Bound<'py, PyArray1<i64>>,
    new_atoms: Bound<'py, PyArray1<i64>>,
    new_positions: Bound<'py, PyArray2<f64>>,
    scores: Bound<'py, PyArray1<f64>>,
    clashes: Bound<'py, PyArray1<i64>>,
    warnings: Vec<String>,
}

fn rebuilt(py: Python<'_>, own: protein::Rebuilt) -> PyResult<Rebuilt<'_>> {
    Ok(Rebuilt {
        protein: Protein(own.protein),
        map: indices(py, own.map),
        new_atoms: indices(py, own.new_atoms),
        new_positions: matrix(py, own.positions)?,
        scores: PyArray1::from_vec(py, own.scores),
        clashes: PyArray1::from_iter(py, own.clashes.into_iter().map(i64::from)),
        warnings: own.warnings,
    })
}

#[pyfunction]
pub fn fill<'py>(
    py: Python<'py>,
    protein: &Protein,
    request: (Vec<String>, Option<String>, [bool; 2], usize),
    arguments: SearchArguments,
) -> PyResult<Rebuilt<'py>> {
    let (protein, (residues, fasta, [tails, termini], count)) = (protein.0.clone(), request);
    let filled = interruptible(py, move |caller| {
        let mut options = FillOptions::default();
        options.residues = residues.iter().map(|range| range.parse()).collect::<Result<_, _>>()?;
        options.sequences =
            fasta.as_deref().map(Sequence::from_fasta).transpose()?.unwrap_or_default();
        options.termini = termini;
        (options.tails, options.count, options.search) =
            (tails, count, arguments.options(&caller.interrupt));
        solve::fill(&protein, &options, &open_device(&arguments.device)?)
    })?;
    rebuilt(py, filled)
}

#[pyfunction]
pub fn mutate<'py>(
    py: Python<'py>,
    protein: &Protein,
    mutations: Vec<String>,
) -> PyResult<Rebuilt<'py>> {
    let mutant = detached(py, || {
        protein.0.mutate(&mutations.iter().map(|it| it.parse()).collect::<Result<Vec<_>, _>>()?)
    })?;
    rebuilt(py, mutant)
}

/// A rotamer's name, share, chis, clashes and score.
type Rotamer = (String, f64, Vec<f64>, u32, f64);

#[pyfunction]
pub fn rotamers(py: Python<'_>, protein: &Protein, residue: &str) -> PyResult<Vec<Rotamer>> {
    let found = detached(py, || protein.0.rotamers(residue.parse()?))?.into_iter();
    Ok(found.map(|it| (it.name.to_string(), it.share, it.chis, it.clashes, it.score)).collect())
}

/// The protein of some of another's atoms.
#[pyfunction]
pub fn select_atoms(py: Python<'_>, protein: &Protein, atoms: Vec<usize>) -> PyResult<Protein> {
    let mut selection = Selection::default();
    selection.atoms = Some(atoms);
    detached(py, || Ok(Protein(protein::Protein::new(protein.0.structure().select(&selection)?))))
}
