//! Fitting to coordinates, and closing loops.

use std::sync::Arc;

use kinscan::cuda::Device;
use kinscan::solve::{self, CloseOptions, FitOptions, Loop, Target};
use numpy::{PyArray1, PyArray2, PyReadonlyArrayDyn};
use pyo3::prelude::*;

use crate::call::{detached, indices, matrix, open_device, rows};
use crate::interruptible::interruptible;
use crate::protein::{Protein, Rule, move_mask};

#[derive(FromPyObject)]
pub enum Goal<'py> {
    Protein(Py<Protein>),
    Positions(PyReadonlyArrayDyn<'py, f64>),
}

/// `None` stands for the library's default.
#[derive(FromPyObject)]
#[pyo3(from_item_all)]
pub struct FitArguments {
    pair_by: String,
    chains: Vec<[String; 2]>,
    mask: Option<Vec<Rule>>,
    max_iterations: Option<usize>,
    tolerance: Option<f64>,
    reach: Option<f64>,
    closure_weight: Option<f64>,
}

#[derive(IntoPyObject)]
pub struct FitReport {
    rmsd_before: f64,
    rmsd_after: f64,
    max_deviation: f64,
    closure_stretch: f64,
    iterations: usize,
    outcome: &'static str,
}

/// How many matched residues have different names, and which ligands found no partner.
type Doubts = (usize, Option<String>);

/// The fitted protein, the report, the doubts about the pairing, and a description of each strained link.
#[pyfunction]
pub fn fit(
    py: Python<'_>,
    protein: &Protein,
    goal: Goal<'_>,
    weights: PyReadonlyArrayDyn<'_, f64>,
    arguments: FitArguments,
) -> PyResult<(Protein, FitReport, Doubts, Vec<String>)> {
    let (other, positions) = match &goal {
        Goal::Protein(other) => (Some(other.get().0.clone()), Vec::new()),
        Goal::Positions(positions) => (None, rows(positions)?.to_vec()),
    };
    let (protein, weights) = (Protein(protein.0.clone()), weights.as_slice()?.to_vec());
    interruptible(py, move |caller| {
        let mut pairing = solve::Pairing::default();
        pairing.by = arguments.pair_by.parse()?;
        for [own, other] in &arguments.chains {
            pairing.chains.push([own.parse()?, other.parse()?]);
        }
        let target = match &other {
            Some(other) => Target::paired(&protein.0, other, &pairing)?,
            None => {
                let given = (0..positions.len()).filter(|&atom| !positions[atom][0].is_nan());
                Target::new(given.map(|atom| (atom, positions[atom], 1.0)))?
            }
        };
        // Homologues are expected to differ.
        let unpaired = target.describe_unpaired_ligands(&protein.0);
        let renamed =
            if pairing.by == solve::PairBy::Sequence { 0 } else { target.renamed_residue_count() };
        let mut options = FitOptions::default();
        if let Some(rules) = &arguments.mask {
            options.mask = move_mask(rules)?;
        }
        options.max_iterations = arguments.max_iterations.unwrap_or(options.max_iterations);
        options.tolerance = arguments.tolerance.unwrap_or(options.tolerance);
        options.reach = arguments.reach.unwrap_or(options.reach);
        options.closure_weight = arguments.closure_weight.unwrap_or(options.closure_weight);
        options.interrupt = caller.interrupt.clone();

        let (mut moving, targets) = ([protein.0.clone()], [target.weighted(|atom| weights[atom])?]);
        let found = solve::fit::<f64>(&mut moving, &targets, &options, &Device::Cpu)?[0];
        let report = FitReport {
            rmsd_before: found.rmsd_before,
            rmsd_after: found.rmsd_after,
            max_deviation: found.max_deviation,
            closure_stretch: found.closure_stretch,
            iterations: found.iterations,
            outcome: found.outcome.as_str(),
        };
        let [fitted] = moving;
        let strains = fitted.describe_strains(&targets[0].strained_links(&protein.0, &fitted)?);
        Ok((Protein(fitted), report, (renamed, unpaired), strains))
    })
}

/// `None` stands for the library's default.
#[derive(FromPyObject)]
#[pyo3(from_item_all)]
pub struct CloseArguments {
    seed: u64,
    tolerance: Option<f64>,
    max_attempts: Option<u32>,
    clash_distance: Option<f64>,
    device: String,
}

#[derive(IntoPyObject)]
pub struct Conformations<'py> {
    torsions: Bound<'py, PyArray1<f64>>,
    closure_errors: Bound<'py, PyArray1<f64>>,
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

    fn torsion_names(&self, protein: &Protein) -> Vec<String> {
        let torsions = self.0.torsions().iter();
        torsions.map(|own| format!("{}:{}", protein.0.residue_id(own.residue), own.name)).collect()
    }

    fn broken_bonds(&self, protein: &Protein) -> Vec<[String; 2]> {
        let describe = |atom| protein.0.structure().describe_atom(atom);
        self.0.broken_bonds().iter().map(|bond| bond.map(describe)).collect()
    }

    fn close<'py>(
        &self,
        py: Python<'py>,
        count: usize,
        arguments: CloseArguments,
    ) -> PyResult<Conformations<'py>> {
        let open = self.0.clone();
        let found = interruptible(py, move |caller| {
            let mut options = CloseOptions::default();
            options.interrupt = caller.interrupt.clone();
            options.seed = arguments.seed;
            options.tolerance = arguments.tolerance.unwrap_or(options.tolerance);
            options.max_attempts = arguments.max_attempts.unwrap_or(options.max_attempts);
            options.clash_distance = arguments.clash_distance.unwrap_or(options.clash_distance);
            open.close::<f64>(count, &options, &open_device(&arguments.device)?)
        })?;
        Ok(Conformations {
            torsions: PyArray1::from_slice(py, found.torsions()),
            closure_errors: PyArray1::from_slice(py, found.closure_errors()),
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
