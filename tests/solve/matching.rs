//! What a fit does with atoms that have no target, or whose names could go either way.

use glam::DVec3;
use kinscan::cuda::Device;
use kinscan::protein::{BondKind, Edit, Freedom, MoveMask, Protein};
use kinscan::solve::{FitOptions, Loop, Target};
use kinscan::structure::{Format, Structure};

use crate::support::*;

fn farthest(one: &Protein, other: &Protein) -> f64 {
    let pairs = one.positions().iter().zip(other.positions());
    pairs.map(|(&a, &b)| DVec3::from(a).distance(b.into())).fold(0.0, f64::max)
}

fn on_alpha_carbons(protein: &Protein, goal: &Protein) -> Target {
    only(&Target::by_label(protein, goal.structure()).unwrap(), protein, &["CA"])
}

#[test]
fn ligands_ions_and_waters_with_no_target_ride_with_the_protein() {
    let lactamase = read("5hh6.cif.gz");
    let mut goal = lactamase.clone();
    goal.positions_mut().iter_mut().for_each(|own| *own = [own[1] + 30.0, own[2], own[0]]);
    let target = on_alpha_carbons(&lactamase, &goal);
    let (after, _) = fitted_plainly(&lactamase, &target);
    assert!(farthest(&after, &goal) < 1e-3);
    assert_eq!(target.strained_links(&lactamase, &after).unwrap(), []);

    // Where its placement is not free the zinc stays, and its torn bonds are reported.
    let mut options = FitOptions::default();
    options.mask = MoveMask::new().free_in(Freedom::Placement, "A:20-100".parse().unwrap());
    let (after, _) = fitted::<f64>(&lactamase, &target, &options, &Device::Cpu);
    let zinc = lactamase.bonds().find(|bond| bond.kind == BondKind::Metal).unwrap().atoms;
    assert_eq!(after.positions()[zinc[1]], lactamase.positions()[zinc[1]]);
    assert!(
        target
            .strained_links(&lactamase, &after)
            .unwrap()
            .iter()
            .any(|own| own.closure.atoms == zinc)
    );
}

#[test]
fn a_water_rides_with_its_own_side_of_a_hinge() {
    let start = ubiquitin();
    let mut goal = start.clone();
    goal.edit(&[Edit::TurnTorsion("A:73:psi".parse().unwrap(), 2.0)]).unwrap();
    // CA atoms alone would not say which bond is the hinge.
    let backbone = only(&Target::by_label(&start, goal.structure()).unwrap(), &start, BACKBONE);
    let (after, _) = fitted_plainly(&start, &backbone);
    let tail = start.find_atom("A:72".parse().unwrap(), "N").unwrap()..602;
    let far =
        (602..660).filter(|&water| tail.clone().all(|atom| start.length([water, atom]) > 12.0));
    let shifts =
        far.map(|it| DVec3::from(start.positions()[it]).distance(after.positions()[it].into()));
    assert!(shifts.fold(0.0, f64::max) < 0.1);
}

#[test]
fn symmetric_atoms_are_matched_the_better_way_round() {
    let protease = read("1hsg.pdb.gz");
    let (structure, mut goal) = (protease.structure(), protease.clone());
    for residue in structure.residues() {
        let swapped = match residue.name.as_str() {
            "ARG" => "NH1 NH2",
            "ASP" => "OD1 OD2",
            "GLU" => "OE1 OE2",
            "VAL" => "CG1 CG2",
            "LEU" => "CD1 CD2",
            "PHE" | "TYR" => "CD1 CD2 CE1 CE2",
            // Two methyls of its tert-butyl group, and the sides of its phenyl ring.
            "MK1" => "C5 C6 C16 C20 C17 C19",
            _ => continue,
        };
        let find = |name| residue.atoms().find(|&own| structure.atoms()[own].name == name).unwrap();
        for pair in Vec::from_iter(swapped.split(' ').map(find)).chunks(2) {
            goal.positions_mut().swap(pair[0], pair[1]);
        }
    }
    let goal = shifted(&goal, 3.0);
    let (after, report) =
        fitted_plainly(&protease, &Target::by_label(&protease, goal.structure()).unwrap());
    assert!(report.rmsd_after < 0.005 && report.max_deviation < 0.05, "{report:?}");
    assert!(distortion(&protease, &after, &[]).0 < 0.01);

    // Atoms that are given by index are taken at their word.
    let by_index =
        Target::new(goal.positions().iter().enumerate().map(|(atom, &own)| (atom, own, 1.0)));
    assert!(fitted_plainly(&protease, &by_index.unwrap()).1.max_deviation > 1.0);
}

#[test]
fn a_target_that_a_box_has_split_is_taken_whole() {
    let peptide = ideal(&read("1crn.cif.gz"), true);
    let mut text = Vec::new();
    let mut wrapped = peptide.structure().clone();
    wrapped.positions_mut().iter_mut().flatten().for_each(|along| *along = along.rem_euclid(60.0));
    wrapped.write_to(&mut text, Format::Pdb).unwrap();
    let cell = b"CRYST1   60.000   60.000   60.000  90.00  90.00  90.00 P 1\n";
    let goal = Structure::from_bytes(&[&cell[..], &text].concat()).unwrap();
    assert!(
        fitted_plainly(&peptide, &Target::by_label(&peptide, &goal).unwrap()).1.rmsd_after < 1e-3
    );
    assert!(Loop::new(&Protein::new(goal), "A:2-20".parse().unwrap()).is_ok());
}

#[test]
fn a_loop_lists_the_metal_bonds_that_it_breaks() {
    let lactamase = read("5hh6.cif.gz");
    let zinc = lactamase.bonds().find(|bond| bond.kind == BondKind::Metal).unwrap().atoms;
    let holder = lactamase.residue_id(lactamase.structure().residue_of(zinc[0])).number;
    let stretch =
        Loop::new(&lactamase, format!("A:{}-{}", holder - 2, holder + 3).parse().unwrap());
    assert!(stretch.unwrap().broken_bonds().contains(&zinc));
}
