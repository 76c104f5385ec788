//! Minimising an energy that is written in Python.

use std::sync::Arc;

use kinscan::cuda::Device;
use kinscan::solve::{self, MinimiseOptions};
use numpy::PyReadonlyArrayDyn;
use pyo3::prelude::*;

use crate::call::{matrix, rows};
use crate::interruptible::interruptible;
use crate::protein::{Protein, Rule, move_mask};

/// `None` stands for the library's default.
#[derive(FromPyObject)]
#[pyo3(from_item_all)]
pub struct Arguments {
    mask: Option<Vec<Rule>>,
    max_iterations: Option<usize>,
    tolerance: Option<f64>,
    closure_weight: Option<f64>,
}

#[derive(IntoPyObject)]
pub struct Report {
    energy_before: f64,
    energy_after: f64,
    closure_stretch: f64,
    iterations: usize,
    outcome: &'static str,
}

/// `energy` returns a number and a contiguous gradient, whose shape it has checked.
#[pyfunction]
pub fn minimise(
    py: Python<'_>,
    protein: &Protein,
    energy: Py<PyAny>,
    arguments: Arguments,
) -> PyResult<(Protein, Report)> {
    let (mut moving, energy) = ([protein.0.clone()], Arc::new(energy));
    interruptible(py, move |caller| {
        let mut options = MinimiseOptions::default();
        if let Some(rules) = &arguments.mask {
            options.mask = move_mask(rules)?;
        }
        options.max_iterations = arguments.max_iterations.unwrap_or(options.max_iterations);
        options.tolerance = arguments.tolerance.unwrap_or(options.tolerance);
        options.closure_weight = arguments.closure_weight.unwrap_or(options.closure_weight);
        options.interrupt = caller.interrupt.clone();
        let evaluate = |_, positions: &[[f64; 3]], gradient: &mut [[f64; 3]]| {
            let (energy, positions) = (energy.clone(), positions.to_vec());
            let (value, found) = caller.run(move |py| {
                let returned = energy.bind(py).call1((matrix(py, positions)?,))?;
                let (value, found): (f64, PyReadonlyArrayDyn<'_, f64>) = returned.extract()?;
                Ok((value, rows(&found)?.to_vec()))
            })?;
            gradient.copy_from_slice(&found);
            Ok(value)
        };
        let found = solve::minimise::<f64>(&mut moving, evaluate, &options, &Device::Cpu)?[0];
        let report = Report {
            energy_before: found.energy_before,
            energy_after: found.energy_after,
            closure_stretch: found.closure_stretch,
            iterations: found.iterations,
            outcome: found.outcome.as_str(),
        };
        let [relaxed] = moving;
        Ok((Protein(relaxed), report))
    })
}
