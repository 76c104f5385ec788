//! Structures to test on, and checks that do not rely on the code under test.

use std::collections::{BTreeSet, HashSet};

use glam::DVec3;
use kinscan::cuda::Device;
use kinscan::kinematics::{Joint, Real};
use kinscan::protein::{BuildOptions, Edit, Freedom, MoveMask, Protein, ResidueRange, Sampler};
use kinscan::solve::{CloseOptions, Conformation, FitOptions, FitReport, Loop, Target, fit};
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

/// Every `stride`-th stretch of `length` residues in the first model that makes a loop.
pub fn loops(protein: &Protein, length: usize, stride: usize) -> Vec<(ResidueRange, Loop)> {
    let first_model = protein.structure().models()[0].residues();
    let residues: Vec<_> = protein.monomers().filter(|it| first_model.contains(it)).collect();
    let stretches = residues.windows(length).skip(1).step_by(stride).filter_map(|stretch| {
        let [first, last] = [0, length - 1].map(|end| protein.residue_id(stretch[end]));
        let range = ResidueRange::new(first, last).ok()?;
        Some((range, Loop::new(protein, range).ok()?))
    });
    stretches.collect()
}

pub fn placed(protein: &Protein, gap: &Loop, conformation: Conformation<'_>) -> Protein {
    let mut placed = protein.clone();
    gap.place(conformation.torsions, placed.positions_mut()).unwrap();
    placed
}

/// The closure error by another way: set the torsions in the whole tree, and see where the anchor goes.
pub fn error_by_editing(protein: &Protein, gap: &Loop, conformation: Conformation<'_>) -> f64 {
    let edits = (gap.torsions().iter().zip(conformation.torsions))
        .map(|(torsion, &value)| Edit::SetResidueTorsion(torsion.residue, torsion.name, value));
    let mut edited = protein.clone();
    edited.edit(&edits.collect::<Vec<_>>()).unwrap();
    let next = protein.structure().residue_of(gap.torsions().last().unwrap().atoms[3]);
    let anchor =
        BACKBONE.iter().map(|name| protein.find_atom(protein.residue_id(next), name).unwrap());
    let target = Target::new(anchor.map(|atom| (atom, protein.positions()[atom], 1.0))).unwrap();
    rmsd(&target, &edited)
}

/// The clashes of the atoms in `moving`, by trying every pair.
pub fn clashes_by_brute_force(protein: &Protein, moving: &[usize], distance: f64) -> u32 {
    let (structure, neighbours) = (protein.structure(), neighbours(protein));
    let solid = |atom: usize| {
        let residue = &structure.residues()[structure.residue_of(atom)];
        let runs = &structure.residues()[structure.chains()[structure.chain_of(atom)].residues()];
        let site = runs.iter().filter(|it| {
            (it.number, it.insertion_code) == (residue.number, residue.insertion_code)
        });
        let first =
            site.flat_map(|run| &structure.atoms()[run.atoms()]).find_map(|atom| atom.altloc);
        let own = structure.atoms()[atom];
        !residue.is_water()
            && !own.element.is_hydrogen()
            && (own.altloc.is_none() || own.altloc == first)
    };
    let at = |atom: usize| DVec3::from(protein.positions()[atom]);
    let mut pairs = BTreeSet::new();
    for &atom in moving.iter().filter(|&&atom| solid(atom)) {
        let mut bonded = HashSet::from([atom]);
        for _ in 0..3 {
            bonded.extend(bonded.clone().into_iter().flat_map(|atom| &neighbours[atom]));
        }
        let near = structure.models()[0].atoms().filter(|&it| at(it).distance(at(atom)) < distance);
        let clashing = near.filter(|&other| solid(other) && !bonded.contains(&other));
        pairs.extend(clashing.map(|other| [atom.min(other), atom.max(other)]));
    }
    pairs.len() as u32
}

/// Closes `count` conformations, checks the first closed one in every way, and says how many closed.
pub fn check_loop<T: Real>(
    protein: &Protein,
    (range, gap): &(ResidueRange, Loop),
    count: usize,
    device: &Device,
) -> usize {
    let found = gap.close::<T>(count, &CloseOptions::default(), device).unwrap();
    assert!(found.iter().all(|it| it.closed == (it.closure_error <= 0.01)));
    let Some(conformation) = found.closed().next() else { return 0 };
    let after = placed(protein, gap, conformation);

    let inside: HashSet<_> = protein.find_range(*range).unwrap().into_iter().collect();
    let runs = protein.structure().first_runs();
    for (atom, (old, new)) in protein.positions().iter().zip(after.positions()).enumerate() {
        assert!(
            old == new || inside.contains(&runs[protein.structure().residue_of(atom)]),
            "{range}"
        );
    }
    // What is left of the closure error is all in the bond to the anchor.
    let (length, angle) = distortion(protein, &after, gap.broken_bonds());
    let allowed = 2.0 * conformation.closure_error + 1e-10;
    assert!(length <= allowed && angle <= 100.0 * allowed, "{range}: {length} Å, {angle}°");
    for (torsion, &value) in gap.torsions().iter().zip(conformation.torsions) {
        let miss = ((after.dihedral(torsion.atoms) - value) / 2.0).sin().abs();
        assert!(miss <= allowed, "{range}: {torsion:?} is not {value}");
    }
    // Rounding may put a pair on either side of the distance.
    let [fewest, most] = [2.499, 2.501].map(|it| clashes_by_brute_force(&after, gap.atoms(), it));
    assert!((fewest..=most).contains(&conformation.clashes), "{range}: {fewest}, {conformation:?}");
    found.closed().count()
}

/// At least 99.8% of `count` conformations of each of many loops must close.
pub fn check_closure_rate<T: Real>(
    protein: &Protein,
    stride: usize,
    count: usize,
    device: &Device,
) {
    for length in [4, 8, 12] {
        let loops = loops(protein, length, stride);
        assert!(!loops.is_empty());
        for stretch in &loops {
            let closed = check_loop::<T>(protein, stretch, count, device);
            assert!(closed as f64 >= 0.998 * count as f64, "{}: {closed} of {count}", stretch.0);
        }
    }
}
