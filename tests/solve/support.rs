//! Structures to test on, and checks that do not rely on the code under test.

use kinscan::cuda::Device;
use kinscan::kinematics::{Joint, Real};
use kinscan::protein::{BuildOptions, Freedom, MoveMask, Protein, Sampler};
use kinscan::solve::{FitOptions, FitReport, Target, fit};
use kinscan::structure::{Name, Selection, Superposition};

pub const BACKBONE: &[&str] = &["N", "CA", "C"];

pub fn read(name: &str) -> Protein {
    Protein::read(format!("data/{name}")).unwrap()
}

pub fn ubiquitin() -> Protein {
    read("1ubq.pdb.gz")
}

pub fn chain(protein: &Protein, id: &str) -> Protein {
    let mut selection = Selection::default();
    (selection.chains, selection.waters) = (vec![Name::new(id).unwrap()], false);
    Protein::new(protein.structure().select(&selection).unwrap())
}

pub fn message<T: std::fmt::Debug>(result: kinscan::Result<T>) -> String {
    result.unwrap_err().to_string()
}

pub fn shifted(protein: &Protein, by: f64) -> Protein {
    let mut shifted = protein.clone();
    shifted.positions_mut().as_flattened_mut().iter_mut().for_each(|along| *along += by);
    shifted
}

/// The protein with normal noise on each torsion that is not in a ring.
pub fn shaken(protein: &Protein, sigma: f64) -> Protein {
    let mask = MoveMask::new().free(Freedom::Torsions).fix(Freedom::Rings);
    let sampler = Sampler::new(protein, &mask, sigma, 1).unwrap();
    let mut internal = sampler.internal().to_vec();
    for (&index, value) in sampler.free_indices().iter().zip(sampler.conformer(0)) {
        internal.as_flattened_mut()[index] = value;
    }
    let mut shaken = protein.clone();
    shaken.set_internal(&internal).unwrap();
    shaken
}

/// The crystal's one chain from ideal geometry: with the crystal's torsions, or else extended.
pub fn ideal(crystal: &Protein, own_torsions: bool) -> Protein {
    let (mut sequence, mut options) = (String::new(), BuildOptions::default());
    for (number, residue) in (1..).zip(crystal.monomers()) {
        sequence += &format!("({})", crystal.structure().residues()[residue].name);
        for torsion in crystal.torsions_of(residue).filter(|_| own_torsions) {
            if torsion.name.is_backbone() || !crystal.is_in_ring(&torsion) {
                let id = format!("A:{number}:{}", torsion.name).parse().unwrap();
                options.torsions.push((id, torsion.value));
            }
        }
    }
    Protein::build(&[sequence.parse().unwrap()], &options).unwrap()
}

pub fn only(target: &Target, protein: &Protein, names: &[&str]) -> Target {
    let named = |atom: usize| names.contains(&protein.structure().atoms()[atom].name.as_str());
    target.clone().weighted(|atom| f64::from(named(atom))).unwrap()
}

fn picked(target: &Target, protein: &Protein) -> Vec<[f64; 3]> {
    target.atoms().iter().map(|&atom| protein.positions()[atom]).collect()
}

pub fn rmsd(target: &Target, protein: &Protein) -> f64 {
    kinscan::structure::rmsd(&picked(target, protein), target.positions()).unwrap()
}

pub fn fitted<T: Real>(
    protein: &Protein,
    target: &Target,
    options: &FitOptions,
    device: &Device,
) -> (Protein, FitReport) {
    let mut batch = [protein.clone()];
    let report = fit::<T>(&mut batch, std::slice::from_ref(target), options, device).unwrap()[0];
    let [fitted] = batch;
    (fitted, report)
}

pub fn fitted_plainly(protein: &Protein, target: &Target) -> (Protein, FitReport) {
    fitted::<f64>(protein, target, &FitOptions::default(), &Device::Cpu)
}

/// Each atom's bonded neighbours.
pub fn neighbours(protein: &Protein) -> Vec<Vec<usize>> {
    let mut lists = vec![Vec::new(); protein.positions().len()];
    let mut bonds: Vec<_> = protein.closures().iter().map(|closure| closure.atoms).collect();
    for (atom, joint) in protein.forest().joints().enumerate() {
        if let Joint::Bond(parent) = joint {
            bonds.push([parent, atom]);
        }
    }
    for [one, other] in bonds {
        lists[one].push(other);
        lists[other].push(one);
    }
    lists
}

/// The largest change of a bond's length, and of an angle in degrees, but for those with a bond in
/// `except`.
pub fn distortion(before: &Protein, after: &Protein, except: &[[usize; 2]]) -> (f64, f64) {
    let (mut length, mut angle) = (0.0_f64, 0.0_f64);
    for (corner, mut ends) in neighbours(before).into_iter().enumerate() {
        ends.retain(|&end| !except.contains(&[end.min(corner), end.max(corner)]));
        for (rank, &end) in ends.iter().enumerate() {
            length = length.max((before.length([corner, end]) - after.length([corner, end])).abs());
            // Further altlocs of CA lie off the axes, so only their bonds are kept.
            for atoms in ends[..rank].iter().map(|&other| [end, corner, other]) {
                let altlocs = atoms.map(|atom| before.structure().atoms()[atom].altloc);
                if altlocs.iter().all(|altloc| altloc.is_none_or(|letter| letter == 'A')) {
                    angle = angle.max((before.angle(atoms) - after.angle(atoms)).abs());
                }
            }
        }
    }
    (length, angle.to_degrees())
}

/// Fits the crystal's ideal twin to its N, CA and C, which must bring it from about `start` to at
/// most 0.1 Å CA RMSD with its geometry still ideal.
pub fn check_backbone_fit<T: Real>(crystal: &Protein, start: f64, device: &Device) {
    let built = ideal(crystal, true);
    let all = Target::in_order(&built, crystal).unwrap();
    let (alphas, backbone) = (only(&all, &built, &["CA"]), only(&all, &built, BACKBONE));
    let before = Superposition::new(&picked(&alphas, &built), alphas.positions()).unwrap().rmsd();
    assert!((before / start - 1.0).abs() < 0.25, "it starts at {before} Å");

    let (after, report) = fitted::<T>(&built, &backbone, &FitOptions::default(), device);
    println!("CA RMSD {before:.2} Å to {:.3} Å: {report:?}", rmsd(&alphas, &after));
    assert!(rmsd(&alphas, &after) <= 0.1);
    assert_eq!(report.outcome, kinscan::solve::Outcome::Converged);
    assert!(report.iterations <= 40);
    assert!((report.rmsd_before - rmsd(&backbone, &built)).abs() < 1e-9);
    assert!((report.rmsd_after - rmsd(&backbone, &after)).abs() < 1e-9);

    let rings: Vec<_> = built.closures().iter().map(|closure| closure.atoms).collect();
    let (length, angle) = distortion(&built, &after, &rings);
    let rounding = if size_of::<T>() == 4 { 1e-4 } else { 1e-10 };
    assert!(length < rounding && angle < 100.0 * rounding, "{length} Å, {angle}°");
    let (length, angle) = distortion(&built, &after, &[]);
    assert!(length < 0.01 && angle < 2.0, "rings: {length} Å, {angle}°");
}
