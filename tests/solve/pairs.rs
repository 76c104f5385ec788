//! Fitting one real structure to another: chains, homologues, ligands, traces and many disulfides.

use kinscan::protein::{
    Bond, BuildOptions, Edit, Freedom, MoveMask, Protein, Sampler, TorsionName,
};
use kinscan::solve::{FitOptions, Outcome, PairBy, Pairing, Target};
use kinscan::structure::{Format, Selection, Structure};

use crate::support::*;

const UBIQUITIN: &str =
    "MQIFVKTLTGKTITLEVEPSDTIENVKAKIQDKEGIPPDQQRLIFAGKQLEDGRTLSDYNIQKESTLHLVLRLRGG";

fn built(sequence: &str) -> Protein {
    Protein::build(&[sequence.parse().unwrap()], &BuildOptions::default()).unwrap()
}

fn pairing(by: PairBy, chains: &[[&str; 2]]) -> Pairing {
    let mut pairing = Pairing::default();
    pairing.by = by;
    pairing.chains.extend(chains.iter().map(|pair| pair.map(|id| id.parse().unwrap())));
    pairing
}

fn sampled(protein: &Protein, kind: Freedom, sigma: f64) -> Protein {
    let sampler = Sampler::new(protein, &MoveMask::new().free(kind), sigma, 3).unwrap();
    let (mut moved, mut internal) = (protein.clone(), protein.internal());
    let values = sampler.free_indices().iter().zip(sampler.conformer(0));
    values.for_each(|(&index, value)| internal.as_flattened_mut()[index] = value);
    moved.set_internal(&internal).unwrap();
    moved
}

#[test]
fn chains_pair_as_they_are_listed() {
    let dimer = read("1hsg.pdb.gz");
    let [a, b] =
        ["A", "B"].map(|id| dimer.find_atom(format!("{id}:50").parse().unwrap(), "CA").unwrap());
    for by in [PairBy::Label, PairBy::Order, PairBy::Sequence] {
        let target =
            Target::paired(&dimer, &dimer, &pairing(by, &[["A", "B"], ["B", "A"]])).unwrap();
        let goal = |atom| target.positions()[target.atoms().binary_search(&atom).unwrap()];
        assert_eq!([goal(a), goal(b)], [b, a].map(|atom| dimer.positions()[atom]), "{by:?}");
        let unlisted = Target::paired(&dimer, &dimer, &pairing(by, &[])).unwrap();
        assert_eq!(rmsd(&unlisted, &dimer), 0.0);
    }
    let lone = Target::by_label(&chain(&dimer, "A"), chain(&dimer, "B").structure()).unwrap();
    assert_eq!(lone.atoms().len(), 757);
    let refusal = |chains| message(Target::paired(&dimer, &dimer, &pairing(PairBy::Label, chains)));
    assert!(
        refusal(&[["A", "C"]]).contains("no chain \"C\"")
            && refusal(&[["A", "B"], ["B", "B"]]).contains("twice")
    );
}

#[test]
fn homologues_pair_by_their_alignment() {
    // NEDD8, with a tag before it, three residues inserted after 36, and 60 to 62 deleted.
    let homologue =
        built("GSHMLIKVKTLTGKEIEIDIEPTDKVERIKERVEEKEGIWWWPPQQQRLIYSGKQMNDEKTAADYGGSVLHLVLALRGG");
    let crystal = ubiquitin();
    let target = Target::paired(&homologue, &crystal, &pairing(PairBy::Sequence, &[])).unwrap();
    let partner = |number: i32, name: &str| {
        let atom = homologue.find_atom(format!("A:{number}").parse().unwrap(), name).unwrap();
        let goal = target.positions()[target.atoms().binary_search(&atom).ok()?];
        let other = crystal.positions().iter().position(|&it| it == goal)?;
        Some(crystal.residue_id(crystal.structure().residue_of(other)).number)
    };
    assert_eq!(
        [1, 4, 30, 41, 50, 75].map(|it| partner(it, "CA")),
        [None, Some(1), Some(27), None, Some(44), Some(72)]
    );
    // Leucine 5 stands for glutamine 2, and both have a CG.
    assert_eq!([partner(5, "CB"), partner(5, "CG"), partner(11, "CG")], [Some(2), None, Some(8)]);
    assert!(fitted_plainly(&homologue, &target).1.rmsd_after < 1.0);
    let unrelated = Target::paired(
        &chain(&read("1hsg.pdb.gz"), "A"),
        &crystal,
        &pairing(PairBy::Sequence, &[]),
    );
    assert!(message(unrelated).contains("no chain's sequence"));
}

#[test]
fn a_ligand_is_fitted_by_its_rotatable_bonds_whatever_its_atoms_are_called() {
    let complex = read("1hsg.pdb.gz");
    let bent = sampled(&complex, Freedom::Rotatable, 2.0);
    let report = fitted_plainly(&bent, &Target::by_label(&bent, complex.structure()).unwrap()).1;
    assert!(report.rmsd_before > 0.5 && report.rmsd_after < 1e-6, "{report:?}");

    let (mut selection, mut text) = (Selection::default(), Vec::new());
    selection.residue_names = vec!["MK1".parse().unwrap()];
    let alone = Protein::new(bent.structure().select(&selection).unwrap());
    alone.structure().write_to(&mut text, Format::Sdf).unwrap();
    let molecule = Protein::new(Structure::from_bytes(&text).unwrap());
    let target = Target::by_label(&molecule, complex.structure()).unwrap();
    let report = fitted_plainly(&molecule, &target).1;
    assert!(target.atoms().len() == 45 && report.rmsd_after < 0.01, "{report:?}");
}

fn omegas(protein: &Protein) -> Vec<f64> {
    let omegas = protein.torsions().filter(|torsion| torsion.name == TorsionName::Omega);
    omegas.map(|torsion| torsion.value.to_degrees().abs()).collect()
}

#[test]
fn peptides_stay_flat_on_a_trace() {
    let (strand, mut crystal) = (built(UBIQUITIN), ubiquitin());
    crystal.edit(&[Edit::SetTorsion("A:18:omega".parse().unwrap(), 0.0)]).unwrap();
    let trace = only(&Target::in_order(&strand, &crystal).unwrap(), &strand, &["CA"]);
    let (flat, report) = fitted_plainly(&strand, &trace);
    assert!(report.outcome == Outcome::Converged && report.rmsd_after < 0.2, "{report:?}");
    for (number, omega) in (1..).zip(omegas(&flat)) {
        assert!((omega - if number == 18 { 0.0 } else { 180.0 }).abs() < 1e-6, "{number}: {omega}");
    }
    let mut options = FitOptions::default();
    options.mask = options.mask.free(Freedom::Torsion(TorsionName::Omega));
    let twisted = fitted::<f64>(&strand, &trace, &options, &kinscan::cuda::Device::Cpu).0;
    assert!(omegas(&twisted).iter().any(|omega| (10.0..175.0).contains(omega)));
}

/// A coil of cysteines and glycines, with a disulfide for each of `rungs`.
/// None is whole, so a fit draws each to its usual length.
fn ladder(rungs: &[[usize; 2]]) -> Protein {
    let chain = sampled(&built(&"CGGG".repeat(2 * rungs.len())), Freedom::Backbone, 0.7);
    let atoms = chain.structure().atoms();
    let sulfurs = Vec::from_iter((0..atoms.len()).filter(|&atom| atoms[atom].name == "SG"));
    let bridges = rungs.iter().map(|rung| Bond::new(rung.map(|end| sulfurs[end])));
    Protein::from_bonds(chain.structure().clone(), chain.bonds().chain(bridges)).unwrap()
}

#[test]
fn many_disulfides_close_in_any_order() {
    const RUNGS: usize = 24;
    let orders: [fn(usize) -> [usize; 2]; 3] =
        [|it| [it, 2 * RUNGS - 1 - it], |it| [it, RUNGS + it], |it| [it, RUNGS + it * 7 % RUNGS]];
    for rung in orders {
        let open = ladder(&Vec::from_iter((0..RUNGS).map(rung)));
        let target = Target::new([(0, open.positions()[0], 1.0)]).unwrap();
        let report = fitted_plainly(&open, &target).1;
        assert!(report.closure_stretch < 1e-3 && report.iterations < 200, "{report:?}");
    }
}

/// A molecule from SDF, with its atoms along a helix and these bonds among them.
fn molecule(elements: &[&str], bonds: &[[usize; 2]]) -> Protein {
    let mut text =
        format!("\n\n\n{:3}{:3}  0  0  0  0  0  0  0  0999 V2000\n", elements.len(), bonds.len());
    for (atom, element) in (0..).map(f64::from).zip(elements) {
        text += &format!("{:10.4}{:10.4}{atom:10.4} {element:3} 0  0\n", atom.sin(), atom.cos());
    }
    bonds.iter().for_each(|[first, second]| text += &format!("{first:3}{second:3}  1  0\n"));
    Protein::new(Structure::from_bytes((text + "M  END\n").as_bytes()).unwrap())
}

#[test]
fn numbers_in_place_of_names_pair_no_hydrogen_and_no_other_molecule() {
    let one = molecule(&["C", "C", "O", "H", "H"], &[[1, 2], [2, 3], [3, 4], [1, 5]]);
    let reordered = molecule(&["C", "C", "O", "H", "H"], &[[1, 2], [2, 3], [3, 5], [1, 4]]);
    assert_eq!(Target::paired(&one, &reordered, &Pairing::default()).unwrap().atoms(), [0, 1, 2]);
    let other = molecule(&["C", "C", "N"], &[[1, 2], [2, 3]]);
    let refusal = Target::paired(&one, &other, &Pairing::default()).unwrap_err().to_string();
    assert!(refusal.contains("no single molecule with the same bonds"), "{refusal}");
}

#[test]
fn a_ligand_that_comes_twice_pairs_within_its_chain() {
    let text = |chain: char| {
        let atoms = [
            ("ALA", 1, "N", 0.0),
            ("ALA", 1, "CA", 1.4),
            ("ALA", 1, "C", 2.8),
            ("MOH", 9, "C", 9.0),
            ("MOH", 9, "O", 10.4),
        ];
        let y = if chain == 'A' { 0.0 } else { 20.0 };
        let line = |(residue, number, name, x): (&str, i32, &str, f64)| {
            let record = if number == 1 { "ATOM  " } else { "HETATM" };
            format!(
                "{record}    1  {name:3} {residue} {chain}{number:4}    {x:8.3}{y:8.3}{:8.3}\n",
                x.sin()
            )
        };
        atoms.map(line).concat()
    };
    let dimer = Protein::new(Structure::from_bytes((text('A') + &text('B')).as_bytes()).unwrap());
    let target =
        Target::paired(&dimer, &dimer, &pairing(PairBy::Order, &[["A", "B"], ["B", "A"]])).unwrap();
    assert_eq!(target.positions(), [&dimer.positions()[5..], &dimer.positions()[..5]].concat());
    assert_eq!(target.describe_unpaired_ligands(&dimer), None);
}
