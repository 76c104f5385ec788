//! The solvers on a GPU.

use kinscan::cuda::{Device, Gpu};
use kinscan::solve::{FitOptions, MinimiseOptions, Outcome, Target, fit, minimise};

use crate::closing::{check_odd_loops, check_ranking, check_rings, check_seeds};
use crate::filling::{check_gaps, check_tails};
use crate::loop_support::{effort, gap};
use crate::minimising::springs;
use crate::support::*;

fn card() -> Device {
    Device::Cuda(Gpu::new(0).unwrap())
}

#[test]
#[ignore = "needs a GPU"]
fn cuda_closes_odd_loops_and_rings() {
    check_odd_loops(&card());
    check_rings(&card());
}

#[test]
#[ignore = "needs a GPU"]
fn cuda_ranks_loops_and_repeats_itself() {
    check_ranking(&card());
    check_seeds(&card());
}

#[test]
#[ignore = "needs a GPU"]
fn cuda_fills_gaps_and_tails() {
    check_gaps(&card());
    check_tails(&card());
}

/// Both devices draw the same arms. Rounding differs, and grows as a backbone relaxes, so that some part ways.
#[test]
#[ignore = "needs a GPU"]
fn cuda_finds_the_loops_that_the_cpu_finds() {
    for (protein, range) in
        [(ubiquitin(), "A:6-13"), (ubiquitin(), "A:33-42"), (read("1crn.cif.gz"), "A:36-42")]
    {
        let (stretch, mut options) = (gap(&protein, range), effort(0.0));
        options.max_attempts = 1;
        let [ours, theirs] = [card(), Device::Cpu]
            .map(|device| stretch.close::<f32>(500, &options, &device).unwrap());
        let same = ours.iter().zip(theirs.iter()).filter(|(ours, theirs)| {
            let backbone = stretch.torsions().iter().take_while(|it| it.name.is_backbone());
            let mut pairs = ours.torsions.iter().zip(theirs.torsions).zip(backbone);
            ours.closed == theirs.closed && pairs.all(|((a, b), _)| (a - b).cos() > 0.02_f64.cos())
        });
        let same = same.count();
        println!("{range}: {same} of 500 agree, and {} closed", ours.closed().count());
        assert!(same >= 400);
    }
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
    for architecture in [75, 90, 100] {
        let source = "#include <kinscan/solve/attempt.cuh>\n";
        assert!(!kinscan::cuda::compile_for(source, architecture).unwrap().is_empty());
    }
}
