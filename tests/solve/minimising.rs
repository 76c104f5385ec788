//! Minimising a caller's energy.

use glam::DVec3;
use kinscan::cuda::Device;
use kinscan::protein::{BuildOptions, Freedom, MoveMask, Protein};
use kinscan::solve::{MinimiseOptions, Outcome, Target, minimise};
use kinscan::{Error, Result};

use crate::support::*;

/// The sum of the squared distances from each member's target.
pub fn springs(targets: &[Target]) -> impl Fn(usize, &[[f64; 3]], &mut [[f64; 3]]) -> Result<f64> {
    |member, positions, gradient| {
        let mut energy = 0.0;
        for (&atom, &goal) in targets[member].atoms().iter().zip(targets[member].positions()) {
            let miss = DVec3::from(positions[atom]) - DVec3::from(goal);
            (energy, gradient[atom]) = (energy + miss.length_squared(), (2.0 * miss).into());
        }
        Ok(energy)
    }
}

fn shaken_and_target(protein: &Protein, sigma: f64) -> ([Protein; 1], [Target; 1]) {
    ([shaken(protein, sigma)], [Target::by_label(protein, protein.structure()).unwrap()])
}

#[test]
fn each_member_of_a_batch_finds_its_own_minimum() {
    let crystals = [ubiquitin(), read("1hsg.pdb.gz")];
    let targets = crystals.each_ref().map(|it| Target::by_label(it, it.structure()).unwrap());
    let starts = crystals.each_ref().map(|crystal| shaken(crystal, 0.05));
    let (mut batch, options) = (starts.clone(), MinimiseOptions::default());
    let reports = minimise::<f64>(&mut batch, springs(&targets), &options, &Device::Cpu).unwrap();
    for (member, (report, target)) in reports.iter().zip(&targets).enumerate() {
        let energy = |protein| rmsd(target, protein).powi(2) * target.atoms().len() as f64;
        assert!(
            report.outcome == Outcome::Converged && rmsd(target, &batch[member]) < 1e-3,
            "{report:?}"
        );
        assert!((report.energy_before / energy(&starts[member]) - 1.0).abs() < 1e-9);
        assert!((report.energy_after - energy(&batch[member])).abs() < 1e-9);
    }
}

#[test]
fn running_out_of_iterations_is_not_a_stall() {
    let (mut batch, targets) = shaken_and_target(&ubiquitin(), 0.05);
    let mut options = MinimiseOptions::default();
    options.max_iterations = 2;
    let report = minimise::<f64>(&mut batch, springs(&targets), &options, &Device::Cpu).unwrap()[0];
    assert_eq!((report.outcome, report.iterations), (Outcome::IterationLimit, 2));
}

#[test]
fn lever_arms_do_not_slow_it() {
    let sequence = "AGSVKDFLTE".repeat(100).parse().unwrap();
    let built = Protein::build(&[sequence], &BuildOptions::default()).unwrap();
    // From much farther off, the way back can pass a local minimum, and rounding decides where it ends.
    let (mut batch, targets) = shaken_and_target(&built, 0.002);
    assert!(rmsd(&targets[0], &batch[0]) > 50.0);
    let options = MinimiseOptions::default();
    let report = minimise::<f64>(&mut batch, springs(&targets), &options, &Device::Cpu).unwrap()[0];
    assert!(
        report.outcome == Outcome::Converged && rmsd(&targets[0], &batch[0]) < 1e-3,
        "{report:?}"
    );
    assert!(report.iterations < 100, "{report:?}");
}

#[test]
fn the_mask_and_the_closure_bonds_hold() {
    let crambin = read("1crn.cif.gz");
    let targets = [Target::by_label(&crambin, shaken(&crambin, 0.1).structure()).unwrap()];
    let (mut batch, mut options) = ([crambin.clone()], MinimiseOptions::default());
    options.mask = MoveMask::new().free_in(Freedom::Torsions, "A:10-46".parse().unwrap());
    options.closure_weight = 1e4;
    let report = minimise::<f64>(&mut batch, springs(&targets), &options, &Device::Cpu).unwrap()[0];
    assert!(
        report.energy_after < 0.9 * report.energy_before && report.closure_stretch < 0.1,
        "{report:?}"
    );
    let moved = crambin.find_atom("A:10".parse().unwrap(), "C").unwrap();
    assert_eq!(batch[0].positions()[..moved], crambin.positions()[..moved]);
    assert!(distortion(&crambin, &batch[0], &[]).0 < 0.1);
}

#[test]
fn an_infinite_wall_is_not_crossed() {
    let (mut batch, options) = ([chain(&ubiquitin(), "A")], MinimiseOptions::default());
    let wall = batch[0].positions()[1][0] + 3.0;
    let slope = |_, positions: &[[f64; 3]], gradient: &mut [[f64; 3]]| {
        gradient[1][0] = -1.0;
        Ok(if positions[1][0] < wall { -positions[1][0] } else { f64::INFINITY })
    };
    let report = minimise::<f64>(&mut batch, slope, &options, &Device::Cpu).unwrap()[0];
    assert!(
        report.outcome == Outcome::Stalled
            && (wall - 0.01..wall).contains(&batch[0].positions()[1][0])
    );
}

#[test]
fn a_faulty_energy_is_reported_and_moves_nothing() {
    let (start, targets) = shaken_and_target(&ubiquitin(), 0.05);
    let (mut batch, options) = (start.clone(), MinimiseOptions::default());
    let nan = |_, _: &[[f64; 3]], _: &mut [[f64; 3]]| Ok(f64::NAN);
    assert!(
        message(minimise::<f64>(&mut batch, nan, &options, &Device::Cpu)).contains("not finite")
    );
    let failing = |member, positions: &[[f64; 3]], gradient: &mut [[f64; 3]]| {
        let energy = springs(&targets)(member, positions, gradient)?;
        if energy > 100.0 { Ok(energy) } else { Err(Error::InvalidInput("too low".into())) }
    };
    assert_eq!(message(minimise::<f64>(&mut batch, failing, &options, &Device::Cpu)), "too low");
    assert_eq!(batch[0].positions(), start[0].positions());

    let wrong_sign = |member, positions: &[[f64; 3]], gradient: &mut [[f64; 3]]| {
        Ok(-springs(&targets)(member, positions, gradient)?)
    };
    let report = minimise::<f64>(&mut batch, wrong_sign, &options, &Device::Cpu).unwrap()[0];
    assert!(report.outcome == Outcome::Stalled && report.energy_after == report.energy_before);
}

#[test]
fn an_interrupt_ends_the_call_and_moves_nothing() {
    let (mut batch, targets) = shaken_and_target(&ubiquitin(), 0.05);
    let (start, options) = (batch[0].positions().to_vec(), MinimiseOptions::default());
    let energy = |member, positions: &[[f64; 3]], gradient: &mut [[f64; 3]]| {
        options.interrupt.request();
        springs(&targets)(member, positions, gradient)
    };
    let outcome = minimise::<f64>(&mut batch, energy, &options, &Device::Cpu);
    assert!(matches!(outcome, Err(Error::Interrupted)) && batch[0].positions() == start);
}
