//! The solvers on a folder of real structures.

use std::path::PathBuf;

use kinscan::cuda::Device;
use kinscan::protein::{Freedom, MoveMask, Protein, ResidueRange, TorsionName};
use kinscan::solve::{FillOptions, FitOptions, Loop, Outcome, Target, fill};
use kinscan::structure::Format;

use crate::loop_support::*;
use crate::support::*;

fn folder() -> PathBuf {
    std::env::var_os("KINSCAN_STRUCTURES").expect("KINSCAN_STRUCTURES names a folder").into()
}

fn proteins() -> impl Iterator<Item = Protein> {
    let paths = std::fs::read_dir(folder()).unwrap().map(|entry| entry.unwrap().path());
    let mut paths: Vec<_> = paths.filter(|path| Format::of_path(path).is_some()).collect();
    assert!(!paths.is_empty());
    paths.sort();
    paths.into_iter().map(|path| {
        println!("{}", path.display());
        let mut protein = Protein::read(path).unwrap();
        protein.make_whole();
        protein
    })
}

#[test]
#[ignore = "needs 1igy.pdb.gz in KINSCAN_STRUCTURES"]
fn an_ideal_antibody_chain_reaches_the_crystal_backbone() {
    let heavy = chain(&Protein::read(folder().join("1igy.pdb.gz")).unwrap(), "B");
    assert_eq!(heavy.monomers().count(), 434);
    check_backbone_fit::<f64>(&heavy, 19.0, &Device::Cpu);
    check_backbone_fit::<f32>(&heavy, 19.0, &Device::Cpu);
}

#[test]
#[ignore = "needs KINSCAN_STRUCTURES"]
fn every_structure_comes_back_from_shaking() {
    for protein in proteins() {
        let has_torsions =
            !protein.free_indices(&MoveMask::new().free(Freedom::Torsions)).unwrap().is_empty();
        let start =
            shifted(&if has_torsions { shaken(&protein, 0.1) } else { protein.clone() }, 10.0);
        let target = Target::by_label(&start, protein.structure()).unwrap();
        assert_eq!(target.positions(), protein.positions());
        assert_eq!(fitted_plainly(&start, &target).1.outcome, Outcome::Converged);
        // The restraints would keep it from a target whose own closure bonds are faulty.
        let mut loose = FitOptions::default();
        loose.closure_weight = 0.0;
        assert!(fitted::<f64>(&start, &target, &loose, &Device::Cpu).1.max_deviation < 1e-6);
        assert!(fitted_plainly(&protein, &target).1.max_deviation < 1e-6);
    }
}

#[test]
#[ignore = "needs KINSCAN_STRUCTURES"]
fn loops_of_every_structure_close() {
    let (mut closed, mut tried) = (0, 0);
    for protein in proteins().filter(|protein| protein.positions().len() < 10_000) {
        let stride = protein.monomers().count() / protein.structure().models().len() / 2 + 1;
        for stretch in [4, 8].into_iter().flat_map(|length| loops(&protein, length, stride)) {
            closed += check_loop(&protein, &stretch, 2, &effort(0.02), &Device::Cpu);
            tried += 2;
        }
    }
    println!("{closed} of {tried} closed");
    assert!(tried > 0 && closed as f64 >= 0.95 * tried as f64);
}

#[test]
#[ignore = "needs 1pfe.cif.gz in KINSCAN_STRUCTURES"]
fn a_loop_across_a_side_chains_ester_is_refused() {
    let echinomycin = Protein::read(folder().join("1pfe.cif.gz")).unwrap();
    let error = Loop::new(&echinomycin, "B:3-6".parse::<ResidueRange>().unwrap()).unwrap_err();
    assert!(error.to_string().contains("B:5:DSN:OG, and not by a peptide bond"), "{error}");
}

#[test]
#[ignore = "needs 2xhe.cif.gz and 5qk8.pdb.gz in KINSCAN_STRUCTURES"]
fn the_inner_gaps_of_real_entries_are_filled() {
    for (file, chains) in [("2xhe.cif.gz", 2), ("5qk8.pdb.gz", 4)] {
        let (protein, mut options) =
            (Protein::read(folder().join(file)).unwrap(), FillOptions::default());
        options.search.effort = 0.1;
        let filled = fill(&protein, &options, &Device::Cpu).unwrap();
        // Two of 5QK8's gaps are too cramped for a sound residue.
        let strained = filled.warnings.iter().filter(|it| it.contains("twisted peptides")).count();
        assert_eq!(strained, chains - 2, "{file}");
        if strained == 0 {
            check_rebuilt(&protein, &filled);
        }
        let new = &filled.protein;
        let has_psi =
            |&residue: &usize| new.torsions_of(residue).any(|it| it.name == TorsionName::Psi);
        assert_eq!(new.monomers().filter(|it| !has_psi(it)).count(), chains, "{file}");
    }
}
