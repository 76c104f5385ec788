//! Fitting to coordinates.

use kinscan::cuda::Device;
use kinscan::solve::{self, FitOptions, Target};
use numpy::PyReadonlyArrayDyn;
use pyo3::prelude::*;

use crate::call::rows;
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
