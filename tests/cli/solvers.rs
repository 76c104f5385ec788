//! `fit` and `close`.

use crate::support::{Folder, farthest, number};

const UBIQUITIN: &str =
    "MQIFVKTLTGKTITLEVEPSDTIENVKAKIQDKEGIPPDQQRLIFAGKQLEDGRTLSDYNIQKESTLHLVLRLRGG";

fn check_fit(folder: &Folder, device: &str) {
    folder.run("torsions data/1ubq.pdb.gz -o table.csv");
    folder.run(&format!("build {UBIQUITIN} --torsions table.csv -o ideal.cif"));
    let fit = "fit ideal.cif --to data/1ubq.pdb.gz --atom-names N,CA,C --json -o fitted.cif";
    let report = &folder.run(&format!("{fit} --device {device}")).json_lines()[0];
    assert_eq!((&report["outcome"], &report["atoms"]), (&"converged".into(), &228.into()));
    assert!(number(report, "rmsd_before") > 4.0 && number(report, "rmsd_after") < 0.1, "{report}");

    let [fitted, crystal] = ["fitted.cif", "data/1ubq.pdb.gz"].map(|name| {
        let structure = folder.structure(name);
        let atoms = structure.atoms().iter().zip(structure.positions());
        Vec::from_iter(atoms.filter(|(atom, _)| atom.name == "CA").map(|(_, &position)| position))
    });
    assert!(kinscan::structure::rmsd(&fitted, &crystal).unwrap() < 0.1);
}

#[test]
fn fit_brings_ideal_ubiquitin_onto_the_crystal_structure() {
    check_fit(&Folder::new(), "cpu");
}

#[test]
fn fit_pairs_residues_in_order_when_told() {
    let folder = Folder::new();
    folder.run("build GG:AVLKA --phi -70 -o target.pdb");
    folder.run("build AVLKA -o strand.pdb");
    let fit = "fit strand.pdb --to target.pdb -o out.pdb";
    folder.run(fit).says("another name for 2 residues");
    assert!(folder.run(&format!("{fit} --to-chain B")).out.contains("converged"));
    folder
        .expect(1, "fit strand.pdb --to data/1hsg.pdb.gz --pair-by order -o out.pdb")
        .says("by sequence");
    let printed = folder.run(&format!("{fit} --to-chain B --pair-by order"));
    assert!(printed.out.contains("converged") && printed.messages.is_empty());
    let [fitted, target] = ["out.pdb", "target.pdb"].map(|name| folder.structure(name));
    assert!(farthest(fitted.positions(), &target.positions()[target.chains()[1].atoms()]) < 0.01);
    folder.expect(1, &format!("{fit} --atom-names CA,ZZ")).says("no atom called ZZ");
    folder.expect(2, "fit strand.pdb --to target.pdb -o target.pdb").says("is an input");
}

#[test]
fn fit_spells_the_iteration_limit_for_people_and_for_programs() {
    let folder = Folder::new();
    folder.run("build AVLKA --phi -70 -o target.pdb");
    folder.run("build AVLKA -o strand.pdb");
    let fit = "fit strand.pdb --to target.pdb --atom-names CA --max-iterations 1 -o out.pdb";
    assert!(folder.run(fit).says("--max-iterations").out.contains("iteration limit"));
    assert_eq!(folder.run(&format!("{fit} --json")).json_lines()[0]["outcome"], "iteration_limit");
}

#[test]
fn fit_reports_an_unreachable_target() {
    let folder = Folder::new();
    folder.run("build GGGGG -o short.pdb");
    let mut stretched = folder.structure("short.pdb");
    stretched.positions_mut().as_flattened_mut().iter_mut().for_each(|along| *along *= 2.0);
    stretched.write(folder.path("long.pdb")).unwrap();
    let printed = folder.run("fit short.pdb --to long.pdb --json -o out.pdb").says("unreachable");
    assert_eq!(printed.json_lines()[0]["outcome"], "unreachable");
}

fn check_close(folder: &Folder, device: &str) {
    let close =
        format!("close data/1ubq.pdb.gz --loop A:20-27 -n 120 --effort 0.02 --device {device}");
    let table = folder.run(&format!("{close} --seed 1 -o a.cif")).out;
    assert_eq!(table.lines().next(), Some("model,closure_error,clashes"));
    let errors = table.lines().skip(1).map(|row| row.split(',').nth(1).unwrap().parse::<f64>());
    assert_eq!(errors.filter(|error| *error.as_ref().unwrap() <= 0.01).count(), 120);

    let (original, models) = (folder.protein("data/1ubq.pdb.gz"), folder.structure("a.cif"));
    let atom = |residue: &str, name| original.find_atom(residue.parse().unwrap(), name).unwrap();
    let (start, end, joint) = (atom("A:20", "N"), atom("A:28", "N"), atom("A:27", "C"));
    let (mut moved, mut middles) = (original.clone(), Vec::new());
    for positions in models.positions().chunks(660) {
        assert_eq!(positions[..start], original.positions()[..start]);
        assert_eq!(positions[end..], original.positions()[end..]);
        moved.positions_mut().copy_from_slice(positions);
        assert!((moved.length([joint, end]) - original.length([joint, end])).abs() < 0.03);
        middles.push(positions[atom("A:24", "CA")].map(f64::to_bits));
    }
    middles.sort_unstable();
    middles.dedup();
    assert_eq!(middles.len(), 120);

    folder.run(&format!("{close} --seed 1 -o b.cif --threads 1"));
    assert!(folder.bytes("a.cif") == folder.bytes("b.cif"));
    assert_ne!(folder.run(&format!("{close} --seed 2 -o b.cif")).out, table);
}

#[test]
fn close_writes_different_closed_loops_and_moves_nothing_else() {
    check_close(&Folder::new(), "cpu");
}

#[test]
fn close_explains_what_it_cannot_do() {
    let folder = Folder::new();
    folder.expect(1, "close data/1ubq.pdb.gz --loop A:70-76 -n 1 -o out.pdb").says("A:76");
    assert!(!folder.path("out.pdb").exists());
    let close =
        |arguments: &str| folder.run(&format!("close {arguments} -n 2 --effort 0.05 -o out.pdb"));
    close("data/5hh6.cif.gz --loop A:114-119").says("do not keep the bond A:116:HIS:NE2");
    close("data/5hh6.cif.gz --loop A:219-224")
        .says("keeping only the first of each of its residues");
    close("data/1ubq.pdb.gz --loop A:8-10").says("will repeat");
    // A tryptophan has no room here, whatever the three residues do.
    folder.run("edit data/1ubq.pdb.gz --mutate A:26=W -o tight.pdb").says("clash");
    close("tight.pdb --loop A:25-27").says("only 0 of the 2 conformations have no clash");
    folder.run("build AAAAAA --phi 0 --psi 180 -o odd.pdb");
    folder
        .expect(1, "close odd.pdb --loop A:3 -n 1 -o none.pdb")
        .says("no conformation of A:3 closed");
}

#[test]
fn close_writes_the_loop_alone_or_an_array() {
    let folder = Folder::new();
    let close = "close data/1ubq.pdb.gz --loop A:7-11 -n 4 --effort 0.05";
    assert!(
        folder
            .run(&format!("{close} --scores -o all.pdb"))
            .out
            .starts_with("model,closure_error,clashes,score\n")
    );
    folder.run(&format!("{close} --loop-only -o loop.pdb"));
    folder.run(&format!("{close} --loop-only -o loop.npy"));
    let (all, alone) = (folder.structure("all.pdb"), folder.structure("loop.pdb"));
    let start = folder.protein("data/1ubq.pdb.gz").find_atom("A:7".parse().unwrap(), "N").unwrap();
    assert!(
        all.positions()
            .chunks(660)
            .map(|model| &model[start..start + 35])
            .eq(alone.positions().chunks(35))
    );
    assert!(String::from_utf8_lossy(&folder.bytes("loop.npy")).contains("4, 35, 3)"));
}

#[test]
fn fill_builds_a_gap_and_a_mutation_takes_a_listed_rotamer() {
    let folder = Folder::new();
    folder.run("convert data/1ubq.pdb.gz --no-waters -o whole.pdb");
    let text = folder.text("whole.pdb");
    let stays = |line: &&str| {
        line.starts_with("ATOM") && !(8..=11).contains(&line[22..26].trim().parse().unwrap())
    };
    folder.write("open.pdb", Vec::from_iter(text.lines().filter(stays)).join("\n"));
    folder.write("loop.fasta", ">loop\nLTGK\n");
    folder.run("fill open.pdb -o same.pdb").says("stays open");
    for sequence in ["loop.fasta", "LTGK"] {
        let printed = folder.run(&format!(
            "fill open.pdb --residues A:8-11 --sequence {sequence} -n 3 --effort 0.2 -o filled.cif"
        ));
        assert_eq!(printed.says("built 28 atoms in 4 residues").out.lines().count(), 4);
        let filled = folder.structure("filled.cif");
        assert_eq!(
            (filled.atoms().len(), filled.atoms().iter().filter(|it| it.occupancy == 0.0).count()),
            (3 * 602, 3 * 28)
        );
    }
    folder.expect(1, "fill open.pdb --sequence absent.fasta -o none.pdb").says("absent.fasta");

    let listed = folder.run("rotamers whole.pdb A:6=TRP").out;
    let row: Vec<&str> = listed.lines().nth(2).unwrap().split(',').collect();
    folder
        .run(&format!("edit whole.pdb --mutate A:6=W/{} --set A:6:chi2=10 -o mutant.pdb", row[0]));
    let chi = |name: &str| {
        folder.protein("mutant.pdb").torsion(name.parse().unwrap()).unwrap().value.to_degrees()
    };
    assert!(
        (chi("A:6:chi1") - row[2].parse::<f64>().unwrap()).abs() < 0.3
            && (chi("A:6:chi2") - 10.0).abs() < 0.3
    );
    folder.expect(2, "edit whole.pdb --mutate A:6=XYZ -o none.pdb").says("XYZ");
}

#[test]
#[ignore = "needs a GPU"]
fn cuda_fits_and_closes() {
    let folder = Folder::new();
    check_fit(&folder, "cuda");
    check_close(&folder, "cuda");
}

#[test]
fn fit_says_which_model_of_the_target_it_takes() {
    let folder = Folder::new();
    let fit = "fit data/1l2y.pdb.gz --model 5 --to data/1l2y.pdb.gz --json -o f.pdb";
    let before = |printed: crate::support::Printed| number(&printed.json_lines()[0], "rmsd_before");
    assert!(before(folder.run(fit).says("using model 1 (--to-model")) > 1.0);
    assert!(before(folder.run(&format!("{fit} --to-model 5"))) < 1e-9);
}
