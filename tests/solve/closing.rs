//! Loop closure. The checks that take a device serve the GPU's tests too.

use std::f64::consts::PI;

use kinscan::cuda::Device;
use kinscan::kinematics::Real;
use kinscan::protein::{FoldTree, Protein, TorsionName};
use kinscan::solve::{CloseOptions, Loop};

use crate::support::*;

pub fn gap(protein: &Protein, range: &str) -> Loop {
    Loop::new(protein, range.parse().unwrap()).unwrap()
}

/// Also with one attempt at a taut loop, so that some do not close.
pub fn check_errors<T: Real>(device: &Device) {
    let protein = shifted(&ubiquitin(), 1000.0);
    let (strand, mut options) = (gap(&protein, "A:68-71"), CloseOptions::default());
    options.max_attempts = 1;
    let once = strand.close::<T>(40, &options, device).unwrap();
    assert!((1..40).contains(&once.closed().count()));
    for conformation in once.iter() {
        let error = error_by_editing(&protein, &strand, conformation);
        assert!((error - conformation.closure_error).abs() < 1e-9, "{error}, {conformation:?}");
        assert_eq!((conformation.closed, conformation.attempts), (error <= 0.01, 1));
        assert!(conformation.torsions.iter().all(|&value| value > -PI && value <= PI));
    }
    options.max_attempts = 2;
    let twice = strand.close::<T>(40, &options, device).unwrap();
    assert!(
        twice.closure_errors().iter().zip(once.closure_errors()).all(|(twice, once)| twice <= once)
    );
    assert!(twice.closed().count() > once.closed().count());
}

pub fn check_seeds<T: Real>(count: usize, device: &Device) {
    let hairpin = gap(&ubiquitin(), "A:6-13");
    let draw = |seed, first, count| {
        let mut options = CloseOptions::default();
        (options.seed, options.first) = (seed, first);
        hairpin.close::<T>(count, &options, device).unwrap()
    };
    let all = draw(7, 0, count);
    assert!(all == draw(7, 0, count));
    assert!(all.iter().skip(count - 30).eq(draw(7, count as u64 - 30, 30).iter()));
    assert!(draw(7, 0, 0).is_empty());

    // No two are alike, within a seed or across two.
    let other = draw(8, 0, 100);
    let sample: Vec<_> = all.iter().take(100).chain(other.iter()).collect();
    for (rank, one) in sample.iter().enumerate() {
        for other in &sample[..rank] {
            assert!(one.torsions.iter().zip(other.torsions).any(|(a, b)| (a - b).cos() < 0.9));
        }
    }
}

/// One to 131 residues, with hydrogens, several models and disulfides.
pub fn check_odd_loops<T: Real>(device: &Device) {
    let cases = [
        ("1ubq.pdb.gz", "A:10"),
        ("1ubq.pdb.gz", "A:9-11"),
        ("1ubq.pdb.gz", "A:2-75"),
        ("1ubq.pdb.gz", "A:37-44"),
        ("1tii.pdb.gz", "A:50-180"),
        ("1l2y.pdb.gz", "A:10-17"),
        ("1crn.cif.gz", "A:14-27"),
    ];
    for (file, range) in cases {
        let protein = read(file);
        let stretch = (range.parse().unwrap(), gap(&protein, range));
        assert_eq!(check_loop::<T>(&protein, &stretch, 10, device), 10, "{file} {range}");
    }
}

#[test]
fn loops_of_4_8_and_12_residues_close() {
    check_closure_rate::<f64>(&ubiquitin(), 7, 100, &Device::Cpu);
    check_closure_rate::<f32>(&read("5hh6.cif.gz"), 23, 100, &Device::Cpu);
}

#[test]
fn errors_are_true_and_open_loops_are_not_called_closed() {
    check_errors::<f64>(&Device::Cpu);
    check_errors::<f32>(&Device::Cpu);
}

#[test]
fn a_seed_gives_the_same_different_conformations_in_any_pieces() {
    check_seeds::<f32>(150, &Device::Cpu);
    let hairpin = gap(&ubiquitin(), "A:6-13");
    let [one, three] = [1, 3].map(|threads| {
        let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
        pool.install(|| hairpin.close::<f64>(100, &CloseOptions::default(), &Device::Cpu).unwrap())
    });
    assert!(one == three);
}

#[test]
fn odd_loops_close() {
    check_odd_loops::<f64>(&Device::Cpu);
    check_odd_loops::<f32>(&Device::Cpu);
}

#[test]
fn only_phi_and_psi_change_and_not_the_phi_of_proline() {
    let protein = ubiquitin();
    let (turn, mut options) = (gap(&protein, "A:35-42"), CloseOptions::default());
    options.tolerance = 1e-9;
    assert_eq!(turn.torsions().len(), 14);
    let found = turn.close::<f64>(1, &options, &Device::Cpu).unwrap();
    let after = placed(&protein, &turn, found.closed().next().unwrap());
    for (old, new) in protein.torsions().zip(after.torsions()) {
        let residue = protein.structure().residues()[old.residue];
        let free =
            old.name == TorsionName::Psi || (old.name == TorsionName::Phi && residue.name != "PRO");
        let changed = (old.value - new.value).abs() > 1e-8;
        assert_eq!(changed, free && (35..=42).contains(&residue.number), "{old:?}");
    }
}

#[test]
fn its_own_torsions_give_the_structure_back_and_the_tree_plays_no_part() {
    let protein = ubiquitin();
    let turn = gap(&protein, "A:20-31");
    let own: Vec<f64> = turn.torsions().iter().map(|torsion| torsion.value).collect();
    let twice = turn.positions(&own.repeat(2)).unwrap();
    let expected: Vec<_> = turn.atoms().iter().map(|&atom| protein.positions()[atom]).collect();
    assert!(kinscan::structure::rmsd(&twice, &expected.repeat(2)).unwrap() < 1e-10);

    let tree = FoldTree::new().cut("A:25".parse().unwrap()).root("A:60".parse().unwrap());
    let loops = [turn, gap(&protein.with_tree(&tree).unwrap(), "A:20-31")];
    let [usual, custom] =
        loops.map(|it| it.close::<f64>(5, &CloseOptions::default(), &Device::Cpu));
    assert!(usual.unwrap() == custom.unwrap());
}

#[test]
fn bonds_that_are_not_kept_are_listed() {
    let crambin = read("1crn.cif.gz");
    let sulphur = |id: &str| crambin.find_atom(id.parse().unwrap(), "SG").unwrap();
    for range in ["A:14-20", "A:14-27", "A:22-28"] {
        assert_eq!(gap(&crambin, range).broken_bonds(), [[sulphur("A:16"), sulphur("A:26")]]);
    }
    assert!(gap(&crambin, "A:17-25").broken_bonds().is_empty());
}

#[test]
fn the_clash_distance_is_the_callers() {
    let protein = read("1hsg.pdb.gz");
    let (flap, mut options) = (gap(&protein, "A:46-55"), CloseOptions::default());
    for distance in [0.0, 1.0, 4.0, 100.0] {
        options.clash_distance = distance;
        for conformation in flap.close::<f64>(3, &options, &Device::Cpu).unwrap().iter() {
            let after = placed(&protein, &flap, conformation);
            assert_eq!(
                conformation.clashes,
                clashes_by_brute_force(&after, flap.atoms(), distance)
            );
        }
    }
}

#[test]
fn what_is_no_loop_is_refused_with_the_reason() {
    let refusal =
        |protein: &Protein, range: &str| message(Loop::new(protein, range.parse().unwrap()));
    let protein = ubiquitin();
    assert!(refusal(&protein, "A:1-8").contains("A:1 (MET) has no phi"));
    assert!(refusal(&protein, "A:70-76").contains("A:76 (GLY) has no psi"));
    assert!(refusal(&protein, "A:80-90").contains("no amino acid"));
    assert!(refusal(&protein, "B:5-9").contains("no chain \"B\""));
    assert!(refusal(&read("1tii.pdb.gz"), "A:42-52").contains("has no psi"));

    let hairpin = gap(&protein, "A:6-13");
    let with = |change: fn(&mut CloseOptions), count| {
        let mut options = CloseOptions::default();
        change(&mut options);
        message(hairpin.close::<f32>(count, &options, &Device::Cpu))
    };
    assert!(with(|it| it.tolerance = 1e-6, 1).contains("in this precision"));
    assert!(with(|it| it.tolerance = f64::NAN, 1).contains("tolerance"));
    assert!(with(|it| it.max_attempts = 0, 1).contains("max_attempts"));
    assert!(with(|it| it.clash_distance = -1.0, 1).contains("clash_distance"));
    assert!(with(|_| (), usize::MAX / 4).contains("do not fit in memory"));
    assert!(message(hairpin.positions(&[0.0; 17])).contains("not whole conformations"));
    assert!(message(hairpin.positions(&[f64::NAN; 16])).contains("not finite"));
    assert!(message(hairpin.place(&[0.0; 16], &mut [[0.0; 3]; 5])).contains("positions"));
}
