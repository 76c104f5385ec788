//! Loop closure. The checks that take a device serve the GPU's tests too.

use std::f64::consts::PI;
use std::sync::{Arc, Mutex};

use kinscan::Error;
use kinscan::cuda::Device;
use kinscan::protein::{BuildOptions, FoldTree, Protein, Ramachandran, TorsionName};
use kinscan::solve::{CloseOptions, Loop, Progress};

use crate::loop_support::*;
use crate::support::*;

/// Hydrogens, several models, a disulfide that leaves the loop and one within it, and 1 to 40 residues.
pub fn check_odd_loops(device: &Device) {
    let cases = [
        ("1ubq.pdb.gz", "A:10"),
        ("1ubq.pdb.gz", "A:9-11"),
        ("1ubq.pdb.gz", "A:36-75"),
        ("1ubq.pdb.gz", "A:37-44"),
        ("1l2y.pdb.gz", "A:10-17"),
        ("1crn.cif.gz", "A:36-42"),
        ("1crn.cif.gz", "A:14-27"),
    ];
    for (file, range) in cases {
        let protein = shifted(&read(file), 1000.0);
        let stretch = (range.parse().unwrap(), gap(&protein, range));
        assert!(stretch.1.broken_bonds().is_empty());
        assert_eq!(check_loop(&protein, &stretch, 5, &effort(0.05), device), 5, "{file} {range}");
    }
}

pub fn check_ranking(device: &Device) {
    let protein = ubiquitin();
    let turn = gap(&protein, "A:51-58");
    let found = turn.close::<f32>(30, &effort(0.3), device).unwrap();
    assert!(found.iter().all(|it| it.closed && it.clashes == 0) && found.len() == 30);
    assert!(found.scores().is_sorted());
    let backbones: Vec<_> =
        found.iter().map(|it| backbone(&placed(&protein, &turn, it), "A:51-58")).collect();
    let apart = |one: &[[f64; 3]], other| kinscan::structure::rmsd(one, other).unwrap();
    for (rank, one) in backbones.iter().enumerate() {
        assert!(backbones[..rank].iter().all(|other| apart(one, other) > 0.5));
    }
    let crystal = backbone(&protein, "A:51-58");
    assert!(backbones.iter().any(|own| apart(own, &crystal) < 1.0));
}

pub fn check_seeds(device: &Device) {
    let hairpin = gap(&ubiquitin(), "A:6-13");
    let draw = |share, seed, first, count| {
        let mut options = effort(share);
        (options.seed, options.first) = (seed, first);
        hairpin.close::<f32>(count, &options, device).unwrap()
    };
    let best = draw(0.02, 7, 0, 10);
    assert!(best == draw(0.02, 7, 0, 10));
    assert!(
        [draw(0.02, 8, 0, 10), draw(0.02, 7, 10, 10)]
            .iter()
            .all(|it| it.torsions() != best.torsions())
    );
    assert!(draw(1.0, 7, 0, 0).is_empty());

    // With no effort, a conformation depends only on the seed and its number.
    let all = draw(0.0, 7, 0, 50);
    assert!(all.iter().all(|it| it.closed && it.clashes == 0) && all.len() == 50);
    assert!(all.attempts().iter().any(|&attempts| attempts > 1));
    assert!(all.iter().skip(43).eq(draw(0.0, 7, 43, 7).iter()));
}

pub fn check_rings(device: &Device) {
    let strained = ring();
    let whole = gap(&strained, "A:1-9");
    let best = whole.close::<f32>(1, &effort(0.1), device).unwrap();
    let ring = placed(&strained, &whole, best.closed().next().unwrap());
    for range in ["A:1-9", "A:7-3", "A:2-9"] {
        let stretch = gap(&ring, range);
        let found = stretch.close::<f32>(5, &effort(0.05), device).unwrap();
        assert_eq!(found.closed().filter(|it| it.clashes == 0).count(), 5, "{range}");
        for after in found.iter().map(|it| placed(&ring, &stretch, it)) {
            let (length, angle) = distortion(&ring, &after, &[]);
            assert!(length < 1e-3 && angle < 0.1, "{range}: {length} Å, {angle}°");
            assert_eq!(clashes_by_brute_force(&after, stretch.atoms(), 2.5), 0);
            assert_allowed(&after, stretch.atoms());
        }
        let residues: std::collections::HashSet<_> =
            stretch.atoms().iter().map(|&it| ring.structure().residue_of(it)).collect();
        assert_eq!(
            residues.len(),
            [("A:1-9", 9), ("A:7-3", 6), ("A:2-9", 8)].iter().find(|it| it.0 == range).unwrap().1
        );
    }
}

/// A head-to-tail peptide with a D-residue. A fit gives it its shape.
fn ring() -> Protein {
    let open =
        Protein::build(&["GAS(DAL)PGKVG".parse().unwrap()], &BuildOptions::default()).unwrap();
    let open = without(&open, |atom, _| atom.ends_with("OXT"));
    let at = |id: &str, name| open.find_atom(id.parse().unwrap(), name).unwrap();
    let [first, last] = [
        ["N", "CA"].map(|name| at("A:1", name)),
        ["C", "CA", "O"].map(|name| at("A:9", name))[..2].try_into().unwrap(),
    ];
    let oxygen = at("A:9", "O");
    let springs = [
        (last[0], first[0], 1.33),
        (last[1], first[0], 2.43),
        (last[0], first[1], 2.43),
        (oxygen, first[0], 2.25),
        (last[1], first[1], 3.8),
    ];
    let energy = |_, positions: &[[f64; 3]], gradient: &mut [[f64; 3]]| {
        let mut total = 0.0;
        for (one, other, length) in springs {
            let between = glam::DVec3::from(positions[one]) - glam::DVec3::from(positions[other]);
            let (stretch, along) = (between.length() - length, between.normalize());
            total += stretch * stretch;
            for axis in 0..3 {
                gradient[one][axis] += 2.0 * stretch * along[axis];
                gradient[other][axis] -= 2.0 * stretch * along[axis];
            }
        }
        Ok(total)
    };
    let mut options = kinscan::solve::MinimiseOptions::default();
    let free = |name: &str| kinscan::protein::Freedom::Torsion(name.parse().unwrap());
    options.mask = kinscan::protein::MoveMask::new()
        .free(free("phi"))
        .free(free("psi"))
        .fix(kinscan::protein::Freedom::Rings);
    let mut batch = [open.clone()];
    kinscan::solve::minimise::<f64>(&mut batch, energy, &options, &Device::Cpu).unwrap();
    let bonds = open.bonds().chain([kinscan::protein::Bond::new([first[0], last[0]])]);
    Protein::from_bonds(batch[0].structure().clone(), bonds).unwrap()
}

#[test]
fn odd_loops_close() {
    check_odd_loops(&Device::Cpu);
}

#[test]
fn the_best_come_first_differ_and_include_the_crystals() {
    check_ranking(&Device::Cpu);
}

#[test]
fn a_seed_gives_the_same_conformations_on_any_threads() {
    check_seeds(&Device::Cpu);
    let hairpin = gap(&ubiquitin(), "A:6-13");
    let [one, three] = [1, 3].map(|threads| {
        let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
        pool.install(|| hairpin.close::<f64>(20, &effort(0.02), &Device::Cpu).unwrap())
    });
    assert!(one == three);
}

#[test]
fn rings_close_whole_and_across_the_junction() {
    check_rings(&Device::Cpu);
}

#[test]
fn errors_are_true_and_open_loops_are_not_called_closed() {
    let protein = shifted(&ubiquitin(), 1000.0);
    let (strand, mut options) = (gap(&protein, "A:2-7"), effort(0.0));
    options.max_attempts = 1;
    let once = strand.close::<f32>(60, &options, &Device::Cpu).unwrap();
    assert!((1..60).contains(&once.closed().count()));
    for conformation in once.iter() {
        let error = error_by_editing(&protein, &strand, conformation);
        assert_eq!(
            (conformation.closed, conformation.attempts),
            (conformation.closure_error <= 0.01, 1)
        );
        assert!(conformation.closure_error > error - 1e-9, "{error}, {conformation:?}");
        assert!(!conformation.closed || conformation.closure_error < error + 1e-9);
        assert!(conformation.torsions.iter().all(|&value| value > -PI && value <= PI));
    }
}

#[test]
fn only_the_listed_torsions_change_and_prolines_are_sometimes_cis() {
    let protein = ubiquitin();
    let (turn, mut options) = (gap(&protein, "A:33-42"), effort(0.0));
    options.tolerance = 1e-9;
    let found = turn.close::<f64>(40, &options, &Device::Cpu).unwrap();
    let after = placed(&protein, &turn, found.closed().next().unwrap());
    for (old, new) in protein.torsions().zip(after.torsions()) {
        let residue = protein.structure().residues()[old.residue];
        let is_held =
            residue.name == "PRO" && ![TorsionName::Psi, TorsionName::Omega].contains(&old.name);
        let first = if old.name == TorsionName::Omega { 32 } else { 33 };
        let is_free = !is_held && (first..=42).contains(&residue.number);
        assert_eq!(turn.torsions().contains(&old), is_free, "{old:?}");
        assert_eq!((old.value - new.value).abs() > 1e-8, is_free, "{old:?}");
    }
    let mut cis = std::collections::BTreeSet::new();
    for conformation in found.closed() {
        for (torsion, value) in turn.torsions().iter().zip(conformation.torsions) {
            if torsion.name == TorsionName::Omega {
                assert!(value.sin().abs() < 19_f64.to_radians().sin());
                cis.extend(
                    (value.cos() > 0.0).then(|| protein.residue_id(torsion.residue).number + 1),
                );
            }
        }
    }
    assert!(!cis.is_empty() && cis.is_subset(&[37, 38].into()), "{cis:?}");
}

#[test]
fn a_mirror_image_gets_mirrored_torsions() {
    let mut mirrored = ubiquitin();
    mirrored.positions_mut().iter_mut().for_each(|position| position[0] = -position[0]);
    let stretch = gap(&mirrored, "A:54-61");
    for conformation in stretch.close::<f32>(5, &effort(0.03), &Device::Cpu).unwrap().iter() {
        let mut back = placed(&mirrored, &stretch, conformation);
        back.positions_mut().iter_mut().for_each(|position| position[0] = -position[0]);
        let mut plot = Ramachandran::new();
        plot.add(&back);
        assert_eq!((plot.outlier_count(), conformation.closed), (0, true));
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
    let [usual, custom] = loops.map(|it| it.close::<f64>(5, &effort(0.01), &Device::Cpu));
    assert!(usual.unwrap() == custom.unwrap());
}

#[test]
fn backbone_altlocs_follow_the_first_and_a_metals_bond_is_listed() {
    let protein = read("5hh6.cif.gz");
    let stretch = gap(&protein, "A:219-225");
    assert!(stretch.has_backbone_altlocs() && !gap(&protein, "A:70-75").has_backbone_altlocs());
    let found = stretch.close::<f32>(1, &effort(0.05), &Device::Cpu).unwrap();
    let after = placed(&protein, &stretch, found.closed().next().unwrap());
    let serine =
        after.structure().residues()[after.find_residue("A:221".parse().unwrap()).unwrap()[0]];
    for pair in after.positions()[serine.atoms()].chunks(2) {
        assert_eq!(pair[0], pair[1]);
    }
    let ligands = gap(&protein, "A:114-119");
    let names = ligands.broken_bonds().iter().map(|bond| protein.structure().atoms()[bond[1]].name);
    assert_eq!(Vec::from_iter(names), ["ZN", "ZN"]);
}

#[test]
fn the_clash_distance_is_the_callers_and_those_that_clash_come_last() {
    let protein = read("1hsg.pdb.gz");
    let (flap, mut options) = (gap(&protein, "A:46-55"), effort(0.01));
    for distance in [0.0, 1.0, 2.8, 4.0, 100.0] {
        options.clash_distance = distance;
        let found = flap.close::<f64>(3, &options, &Device::Cpu).unwrap();
        assert!(found.clashes().is_sorted() && found.closed().count() == 3);
        for conformation in found.iter() {
            let after = placed(&protein, &flap, conformation);
            assert_eq!(
                conformation.clashes,
                clashes_by_brute_force(&after, flap.atoms(), distance)
            );
        }
    }
}

#[test]
fn a_search_reports_its_progress_and_can_be_stopped() {
    let (hairpin, mut options) = (gap(&ubiquitin(), "A:6-13"), effort(0.01));
    let shares = Arc::new(Mutex::new(Vec::new()));
    let own = Arc::clone(&shares);
    options.progress = Some(Progress::new(move |share| own.lock().unwrap().push(share)));
    hairpin.close::<f32>(1, &options, &Device::Cpu).unwrap();
    let shares = shares.lock().unwrap();
    assert!(shares.is_sorted() && shares.len() > 5 && shares.last() == Some(&1.0));

    let interrupt = options.interrupt.clone();
    options.progress = Some(Progress::new(move |_| interrupt.request()));
    assert!(matches!(hairpin.close::<f32>(1, &options, &Device::Cpu), Err(Error::Interrupted)));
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
    assert!(refusal(&protein, "A:30-20").contains("backwards"));
    assert!(refusal(&read("1tii.pdb.gz"), "A:42-52").contains("has no psi"));

    let hairpin = gap(&protein, "A:6-13");
    let with = |change: fn(&mut CloseOptions), count| {
        let mut options = CloseOptions::default();
        change(&mut options);
        message(hairpin.close::<f32>(count, &options, &Device::Cpu))
    };
    assert!(with(|it| it.tolerance = f64::NAN, 1).contains("tolerance"));
    assert!(with(|it| it.effort = -1.0, 1).contains("effort"));
    assert!(with(|it| it.max_attempts = 0, 1).contains("max_attempts"));
    assert!(with(|it| it.clash_distance = -1.0, 1).contains("clash_distance"));
    assert!(with(|_| (), usize::MAX / 4).contains("out of memory"));
    let count = hairpin.torsions().len();
    assert!(message(hairpin.positions(&vec![0.0; count + 1])).contains("not whole conformations"));
    assert!(message(hairpin.positions(&vec![f64::NAN; count])).contains("not finite"));
    assert!(message(hairpin.place(&vec![0.0; count], &mut [[0.0; 3]; 5])).contains("positions"));
}
