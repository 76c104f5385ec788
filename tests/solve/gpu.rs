//! The solvers on a GPU.

use kinscan::cuda::{Device, Gpu};
use kinscan::solve::{CloseOptions, FitOptions, MinimiseOptions, Outcome, Target, fit, minimise};

use crate::closing::{check_errors, check_odd_loops, check_seeds, gap};
use crate::minimising::springs;
use crate::support::*;

fn card() -> Device {
    Device::Cuda(Gpu::new(0).unwrap())
}

#[test]
#[ignore = "needs a GPU"]
fn cuda_closes_loops_of_4_8_and_12_residues() {
    check_closure_rate::<f64>(&ubiquitin(), 7, 1000, &card());
    check_closure_rate::<f32>(&read("5hh6.cif.gz"), 23, 1000, &card());
}

#[test]
#[ignore = "needs a GPU"]
fn cuda_errors_are_true() {
    check_errors::<f64>(&card());
    check_errors::<f32>(&card());
}

#[test]
#[ignore = "needs a GPU"]
fn cuda_closes_odd_loops() {
    check_odd_loops::<f64>(&card());
    check_odd_loops::<f32>(&card());
}

#[test]
#[ignore = "needs a GPU"]
fn cuda_repeats_itself() {
    check_seeds::<f32>(3001, &card());
    check_seeds::<f64>(3001, &card());
}

#[test]
#[ignore = "needs a GPU"]
fn cuda_repeats_itself_across_launches() {
    check_seeds::<f32>(1_100_000, &card());
}

/// Rounding differs, and now and then sends a start another way.
#[test]
#[ignore = "needs a GPU"]
fn cuda_finds_the_loops_that_the_cpu_finds() {
    let hairpin = gap(&ubiquitin(), "A:6-13");
    let [ours, theirs] = [card(), Device::Cpu]
        .map(|device| hairpin.close::<f64>(1000, &CloseOptions::default(), &device).unwrap());
    let same = ours.iter().zip(theirs.iter()).filter(|(ours, theirs)| {
        let near = ours.torsions.iter().zip(theirs.torsions).all(|(a, b)| (a - b).abs() < 1e-6);
        near && (ours.clashes, ours.attempts) == (theirs.clashes, theirs.attempts)
    });
    assert!(same.count() >= 990);
}

#[test]
#[ignore = "needs a GPU"]
fn cuda_fits_and_minimises_a_batch() {
    check_backbone_fit::<f64>(&ubiquitin(), 4.0, &card());
    check_backbone_fit::<f32>(&ubiquitin(), 4.0, &card());

    let crystals = [ubiquitin(), read("1hsg.pdb.gz"), read("5hh6.cif.gz")];
    let targets = crystals.each_ref().map(|it| Target::by_label(it, it.structure()).unwrap());
    let mut batch = crystals.each_ref().map(|crystal| shaken(crystal, 0.05));
    let mut again = batch.clone();
    let reports = fit::<f32>(&mut batch, &targets, &FitOptions::default(), &card()).unwrap();
    assert!(reports.iter().all(|report| report.max_deviation < 0.01), "{reports:?}");
    let options = MinimiseOptions::default();
    let reports = minimise::<f64>(&mut again[..2], springs(&targets), &options, &card()).unwrap();
    assert!(
        reports.iter().all(|it| it.outcome == Outcome::Converged && it.energy_after < 1e-3),
        "{reports:?}"
    );
}

#[test]
#[ignore = "needs NVRTC"]
fn nvrtc_compiles_the_closure_kernel() {
    for real in ["float", "double"] {
        let source = format!("#define KINSCAN_REAL {real}\n#include <kinscan/solve/close.cuh>\n");
        for architecture in [75, 90, 100] {
            assert!(!kinscan::cuda::compile_for(&source, architecture).unwrap().is_empty());
        }
    }
}
