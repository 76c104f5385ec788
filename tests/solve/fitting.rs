//! Fitting to target coordinates.

use glam::DVec3;
use kinscan::cuda::Device;
use kinscan::kinematics::{Joint, Plan};
use kinscan::protein::{BuildOptions, ClosureKind, Edit, FoldTree, Freedom, MoveMask, Protein};
use kinscan::solve::{FitOptions, Outcome, Target, fit};

use crate::support::*;

fn with_mask(mask: MoveMask) -> FitOptions {
    let mut options = FitOptions::default();
    options.mask = mask;
    options
}

fn onto(protein: &Protein, goal: &Protein) -> Target {
    Target::by_label(protein, goal.structure()).unwrap()
}

#[test]
fn ideal_ubiquitin_reaches_the_crystal_backbone() {
    check_backbone_fit::<f64>(&ubiquitin(), 4.0, &Device::Cpu);
    check_backbone_fit::<f32>(&ubiquitin(), 4.0, &Device::Cpu);
}

#[test]
fn ideal_ubiquitin_reaches_all_heavy_atoms() {
    let crystal = ubiquitin();
    for own_torsions in [true, false] {
        let built = ideal(&crystal, own_torsions);
        let target = Target::in_order(&built, &crystal).unwrap();
        assert_eq!(target.atoms().len(), 602);
        let (after, report) = fitted_plainly(&built, &target);
        let alphas = rmsd(&only(&target, &built, &["CA"]), &after);
        println!("CA RMSD {alphas:.3} Å: {report:?}");
        assert!(alphas <= 0.25 && report.outcome == Outcome::Converged);
    }
}

#[test]
fn an_extended_chain_folds_onto_a_trace_of_alpha_carbons() {
    let crystal = ubiquitin();
    let built = ideal(&crystal, false);
    let target = only(&Target::in_order(&built, &crystal).unwrap(), &built, &["CA"]);
    let (_, report) = fitted_plainly(&built, &target);
    assert!(report.rmsd_before > 100.0 && report.rmsd_after < 0.1, "{report:?}");
}

#[test]
fn a_chain_of_3000_residues_converges_from_thousands_of_angstroms() {
    let sequence = "AGSVKDPLTE".repeat(300).parse().unwrap();
    let built = Protein::build(&[sequence], &BuildOptions::default()).unwrap();
    let target = only(&onto(&built, &shaken(&built, 0.1)), &built, &["CA", "O"]);
    let (_, report) = fitted_plainly(&built, &target);
    assert!(report.rmsd_before > 1000.0 && report.rmsd_after < 0.1, "{report:?}");
    assert_eq!(report.outcome, Outcome::Converged);
}

#[test]
fn the_last_carboxylate_turns_too() {
    let mut helix = BuildOptions::default();
    (helix.phi, helix.psi) = (Some(-1.2), Some(-0.7));
    let [strand, helix] = [BuildOptions::default(), helix]
        .map(|options| Protein::build(&["AVLKA".parse().unwrap()], &options).unwrap());
    assert!(fitted_plainly(&strand, &onto(&strand, &helix)).1.max_deviation < 1e-6);
}

#[test]
fn shaken_structures_come_back_with_any_tree_and_far_from_the_origin() {
    let middle = FoldTree::new().root("A:40".parse().unwrap());
    let cut = FoldTree::new().cut("A:25".parse().unwrap());
    let cut = cut.jump("A:19".parse().unwrap(), "A:32".parse().unwrap());
    let trees = [middle, cut].map(|tree| ubiquitin().with_tree(&tree).unwrap());
    let files =
        ["1crn.cif.gz", "1hsg.pdb.gz", "1l2y.pdb.gz", "1tii.pdb.gz", "5hh6.cif.gz"].map(read);
    for crystal in files.iter().chain(&trees) {
        let start = shaken(crystal, 0.3);
        let target = onto(&start, &shifted(crystal, 1000.0));
        assert_eq!(target.atoms().len(), start.positions().len());
        let (_, report) = fitted_plainly(&start, &target);
        assert!(report.max_deviation < 1e-6, "{} atoms: {report:?}", target.atoms().len());
        let (_, report) = fitted::<f32>(&start, &target, &FitOptions::default(), &Device::Cpu);
        assert!(report.max_deviation < 0.01 && report.outcome == Outcome::Converged, "{report:?}");
    }
}

/// The gradient pass is an independent judge of whether every kind of number has found its best value.
#[test]
fn each_kind_of_freedom_ends_where_its_gradient_vanishes() {
    let tree = FoldTree::new().cut("A:25".parse().unwrap());
    let tree = tree.jump("A:19".parse().unwrap(), "A:32".parse().unwrap());
    let start = chain(&ubiquitin(), "A").with_tree(&tree).unwrap();
    let target = only(&onto(&start, &shaken(&start, 0.002)), &start, &["CA", "CB", "O"]);
    let target = target.weighted(|atom| 1.0 + (atom % 3) as f64).unwrap();
    use Freedom::*;
    for kind in [Backbone, Lengths, Angles, Placement, Jumps, Everything] {
        let mut options = with_mask(MoveMask::new().free(kind));
        (options.tolerance, options.closure_weight, options.max_iterations) = (1e-12, 0.0, 2000);
        let free = start.free_indices(&options.mask).unwrap();
        let steepness = |protein: &Protein| {
            let mut pulls = vec![[0.0; 3]; protein.positions().len()];
            for ((&atom, &goal), weight) in
                target.atoms().iter().zip(target.positions()).zip(target.weights())
            {
                pulls[atom] =
                    ((DVec3::from(protein.positions()[atom]) - DVec3::from(goal)) * *weight).into();
            }
            let (internal, mut gradient) = (protein.internal(), protein.internal());
            let mut plan = Plan::new(protein.forest(), &Device::Cpu).unwrap();
            plan.gradient(&internal, &pulls, &mut gradient).unwrap();
            free.iter().map(|&index| gradient.as_flattened()[index].abs()).fold(0.0, f64::max)
        };
        let (after, report) = fitted::<f64>(&start, &target, &options, &Device::Cpu);
        assert!(steepness(&after) < 1e-5 * steepness(&start), "{kind:?}: {report:?}");

        // A root's or jump's frame is measured from its branches, so their rows are left out.
        let (old, new, forest) = (start.internal(), after.internal(), start.forest());
        for (node, joint) in forest.joints().enumerate() {
            if matches!(joint, Joint::Bond(parent) if matches!(forest.joint(parent), Joint::Bond(_)))
            {
                let kept = |column: usize| {
                    ((new[node][column] - old[node][column]) / 2.0).sin().abs() < 1e-8
                };
                assert!(
                    (0..4).all(|it| kept(it) || free.contains(&(4 * node + it))),
                    "{kind:?} changed node {node}"
                );
            }
        }
    }
}

#[test]
fn what_is_not_free_or_has_no_target_keeps_its_exact_place() {
    let start = ubiquitin();
    let mut goal = start.clone();
    goal.edit(&[Edit::TurnTorsion("A:72:psi".parse().unwrap(), 1.0)]).unwrap();
    let tail = with_mask(MoveMask::new().free_in(Freedom::Backbone, "A:70-76".parse().unwrap()));
    let target = only(&onto(&start, &goal), &start, &["CA"]);
    let (after, report) = fitted::<f32>(&start, &target, &tail, &Device::Cpu);
    let moved = start.find_atom("A:70".parse().unwrap(), "C").unwrap();
    assert!(report.rmsd_after < 1e-3);
    assert_eq!(after.positions()[..moved], start.positions()[..moved]);

    let dimer = read("1hsg.pdb.gz");
    let (after, report) = fitted_plainly(&dimer, &onto(&dimer, &shifted(&chain(&dimer, "A"), 5.0)));
    let rest = dimer.structure().chains()[1].atoms();
    assert!(report.rmsd_after < 1e-6);
    assert_eq!(after.positions()[rest.clone()], dimer.positions()[rest]);

    let (after, report) = fitted::<f64>(&start, &target, &with_mask(MoveMask::new()), &Device::Cpu);
    assert_eq!((after.positions(), report.rmsd_after), (start.positions(), report.rmsd_before));
}

#[test]
fn side_chains_with_no_target_keep_their_torsions() {
    let start = ubiquitin();
    let (after, _) =
        fitted_plainly(&start, &only(&onto(&start, &shaken(&start, 0.2)), &start, &["CA"]));
    for (old, new) in start.torsions().zip(after.torsions()) {
        assert!(
            old.name.is_backbone()
                || start.is_in_ring(&old)
                || (old.value - new.value).abs() < 1e-9
        );
    }
}

#[test]
fn a_few_atoms_reach_what_they_can_and_report_what_they_cannot() {
    let start = ubiquitin();
    let ends = ["A:1", "A:76"].map(|id| start.find_atom(id.parse().unwrap(), "CA").unwrap());
    let apart = |x| Target::new([(ends[0], [0.0; 3], 1.0), (ends[1], [x, 0.0, 0.0], 1.0)]).unwrap();
    let (_, report) = fitted_plainly(&start, &apart(100.0));
    assert!(report.outcome == Outcome::Converged && report.rmsd_after < 1e-3, "{report:?}");

    // 75 peptides span at most 285 Å.
    let (after, report) = fitted_plainly(&start, &apart(500.0));
    assert_eq!(report.outcome, Outcome::Unreachable);
    assert!((250.0..285.0).contains(&after.length(ends)), "{report:?}");

    let mut hurried = FitOptions::default();
    hurried.max_iterations = 2;
    let (_, report) = fitted::<f64>(&start, &apart(100.0), &hurried, &Device::Cpu);
    assert_eq!((report.outcome, report.iterations), (Outcome::IterationLimit, 2));
    assert!(report.rmsd_after < report.rmsd_before);
}

#[test]
fn a_goal_that_is_far_away_is_not_mistaken_for_unreachable() {
    let start = ubiquitin();
    let far = Target::new([(1, [3000.0, 0.0, 0.0], 1.0)]).unwrap();
    let lengths = with_mask(MoveMask::new().free_in(Freedom::Lengths, "A:1".parse().unwrap()));
    let along = DVec3::from(start.positions()[1]).lerp(start.positions()[0].into(), -2000.0);
    let in_line = Target::new([(1, along.into(), 1.0)]).unwrap();
    for (target, options) in [(far, FitOptions::default()), (in_line, lengths)] {
        assert!(fitted::<f64>(&start, &target, &options, &Device::Cpu).1.rmsd_after < 1e-3);
    }
}

#[test]
fn weights_share_out_a_conflict() {
    let start = ubiquitin();
    let length = start.length([0, 1]);
    for scale in [1e-200, 1.0, 1e200] {
        let target =
            Target::new([(0, [0.0; 3], 3.0 * scale), (1, [length + 0.4, 0.0, 0.0], scale)]);
        let (after, report) = fitted_plainly(&start, &target.unwrap());
        assert!(DVec3::from(after.positions()[0]).distance(DVec3::X * 0.1) < 1e-3, "{report:?}");
        assert!((report.rmsd_after - 0.03_f64.sqrt()).abs() < 1e-4);
        assert!((report.max_deviation - 0.3).abs() < 1e-3);
    }
}

#[test]
fn closure_bonds_hold_against_a_target_that_tears_them() {
    let crambin = read("1crn.cif.gz");
    let target = onto(&crambin, &shaken(&crambin, 0.1));
    let stretch = |after: &Protein| {
        let bonds = crambin.closures().iter().filter(|it| it.kind == ClosureKind::Disulfide);
        bonds
            .map(|it| (after.length(it.atoms) - crambin.length(it.atoms)).abs())
            .fold(0.0, f64::max)
    };
    let (held, report) = fitted_plainly(&crambin, &target);
    assert!(
        stretch(&held) <= report.closure_stretch && report.closure_stretch < 0.05,
        "{report:?}"
    );
    assert!(crambin.strains(held.positions()).unwrap().is_empty());

    let mut loose = FitOptions::default();
    loose.closure_weight = 0.0;
    let (torn, report) = fitted::<f64>(&crambin, &target, &loose, &Device::Cpu);
    assert!(stretch(&torn) > 5.0 && report.closure_stretch > 5.0 && report.rmsd_after < 1e-6);

    // A target that has no sulphur still mends them.
    let mut torn = crambin.clone();
    assert_eq!(torn.edit(&[Edit::TurnTorsion("A:20:psi".parse().unwrap(), 1.0)]).unwrap().len(), 3);
    let (mended, _) = fitted_plainly(&torn, &only(&onto(&torn, &crambin), &torn, BACKBONE));
    assert!(stretch(&mended) < 0.2);
}

#[test]
fn side_chains_alone_come_back_with_their_rings_and_disulfides() {
    let (crystal, mut options) = (read("1tii.pdb.gz"), FitOptions::default());
    options.mask = MoveMask::new().free(Freedom::SideChains);
    let (mut start, mut internal) = (crystal.clone(), crystal.internal());
    for index in crystal.free_indices(&options.mask).unwrap() {
        internal.as_flattened_mut()[index] += 0.2;
    }
    start.set_internal(&internal).unwrap();
    // With no CB in the target, the start cannot take chi1 or chi2 from it.
    let beyond = |atom: usize| f64::from(crystal.structure().atoms()[atom].name != "CB");
    let target = onto(&start, &crystal).weighted(beyond).unwrap();
    let (after, report) = fitted::<f64>(&start, &target, &options, &Device::Cpu);
    assert!(report.rmsd_after < 0.01 && report.iterations <= 20, "{report:?}");
    // A bond's angles are the start's own where the target has no CB, so only lengths come back.
    for closure in crystal.closures() {
        assert!((after.length(closure.atoms) - crystal.length(closure.atoms)).abs() < 0.05);
    }
}

#[test]
fn a_batch_gives_what_its_members_give_alone_on_any_number_of_threads() {
    let crystals = ["1ubq.pdb.gz", "1crn.cif.gz", "1hsg.pdb.gz"].map(read);
    let starts = crystals.each_ref().map(|crystal| shaken(crystal, 0.1));
    let targets =
        [0, 1, 2].map(|k| only(&onto(&starts[k], &crystals[k]), &starts[k], &["CA", "O"]));
    let runs = [1, 3].map(|threads| {
        let (mut batch, options) = (starts.clone(), FitOptions::default());
        let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
        let reports = pool.install(|| fit::<f64>(&mut batch, &targets, &options, &Device::Cpu));
        (batch.map(Protein::into_structure), reports.unwrap())
    });
    assert!(runs[0] == runs[1]);
    for (member, report) in runs[0].1.iter().enumerate() {
        let (_, alone) = fitted_plainly(&starts[member], &targets[member]);
        assert!((report.rmsd_after - alone.rmsd_after).abs() < 1e-6);
        assert_eq!(report.iterations, alone.iterations);
    }
    assert!(fit::<f64>(&mut [], &[], &FitOptions::default(), &Device::Cpu).unwrap().is_empty());
}

#[test]
fn a_rough_or_degenerate_target_never_leaves_it_worse() {
    let start = ubiquitin();
    let noise = |atom: usize, axis: usize| 0.3 * ((atom * 3 + axis) as f64).powi(2).sin();
    let goals: [&dyn Fn(usize) -> [f64; 3]; 4] = [
        &|atom| [0, 1, 2].map(|axis| start.positions()[atom][axis] + noise(atom, axis)),
        &|atom| start.positions()[atom].map(|along| -along),
        &|_| [0.0; 3],
        &|atom| [atom as f64 * 1e6, 0.0, 0.0],
    ];
    for goal in goals {
        let target = Target::new((0..602).map(|atom| (atom, goal(atom), 1.0))).unwrap();
        let (after, report) = fitted_plainly(&start, &target);
        assert!(report.rmsd_after < report.rmsd_before, "{report:?}");
        assert!(after.positions().as_flattened().iter().all(|along| along.is_finite()));
    }
}

#[test]
fn bad_arguments_are_named_and_move_nothing() {
    let (small, large) = (read("1crn.cif.gz"), ubiquitin());
    let target = onto(&large, &shifted(&large, 1.0));
    let mut batch = [large.clone(), small];
    let mut refusal = |targets: &[Target], options: &FitOptions| {
        message(fit::<f64>(&mut batch, targets, options, &Device::Cpu))
    };
    let (plain, both) = (FitOptions::default(), [target.clone(), target]);
    assert!(refusal(&both[..1], &plain).contains("targets has length 1"));
    assert!(refusal(&both, &plain).contains("protein 1: the target has atom 327"));
    let absent = with_mask(MoveMask::new().free_in(Freedom::Backbone, "Z:1-5".parse().unwrap()));
    assert!(refusal(&both, &absent).contains("no chain \"Z\""));
    let mut wrong = FitOptions::default();
    wrong.tolerance = f64::NAN;
    assert!(refusal(&both, &wrong).contains("tolerance must be finite"));
    assert_eq!(batch[0].positions(), large.positions());

    batch[0].positions_mut()[1][0] = f64::NAN;
    assert!(message(fit::<f64>(&mut batch, &both, &plain, &Device::Cpu)).contains("A:1:MET:CA"));
}
