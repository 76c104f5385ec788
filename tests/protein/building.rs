//! Building from a sequence.

use kinscan::protein::{BuildOptions, Protein, Sequence, TorsionTable};
use kinscan::structure::Superposition;

use crate::support::*;

const ALL: &str = "ARNDCQEGHILKMFPSTWYV";
const UBIQUITIN: &str =
    "MQIFVKTLTGKTITLEVEPSDTIENVKAKIQDKEGIPPDQQRLIFAGKQLEDGRTLSDYNIQKESTLHLVLRLRGG";

fn build_with(sequence: &str, torsions: &[(&str, f64)]) -> kinscan::Result<Protein> {
    let mut options = BuildOptions::default();
    options
        .torsions
        .extend(torsions.iter().map(|&(name, degrees)| (id(name), degrees.to_radians())));
    Protein::build(&[sequence.parse()?], &options)
}

fn find<const N: usize>(protein: &Protein, number: usize, names: [&str; N]) -> [usize; N] {
    names.map(|name| protein.find_atom(format!("A:{number}").parse().unwrap(), name).unwrap())
}

#[test]
fn built_residues_have_the_tabulated_geometry() {
    let protein = build(ALL);
    assert_eq!(protein.positions().len(), 168);
    let table = std::fs::read_to_string("data/residues.tsv").unwrap();
    let rows: Vec<Vec<&str>> = table.lines().map(|line| line.split('\t').collect()).collect();
    let parent = |atom| protein.forest().joint(atom).parent();
    let structure = protein.structure();
    for (atom, own) in records(&protein).iter().enumerate().skip(2) {
        let row = rows.iter().find(|row| own.residue == row[0] && own.atom.name == row[1]).unwrap();
        let number = |column: usize| row[column].parse::<f64>().unwrap();
        let [second, third] = [parent(parent(atom).unwrap()).unwrap(), parent(atom).unwrap()];
        assert!((textbook_length(structure, [third, atom]) - number(4)).abs() < 1e-9);
        assert!(
            (textbook_angle(structure, [second, third, atom]).to_degrees() - number(5)).abs()
                < 1e-6
        );
        if row[6] != "." {
            let [first] = find(&protein, own.number as usize, [row[6]]);
            let dihedral = textbook_dihedral(structure, [first, second, third, atom]);
            assert!(apart(dihedral, number(7).to_radians()) < 1e-6, "{row:?}");
        }
    }
    for ring in protein.closures() {
        assert!((1.3..1.48).contains(&protein.length(ring.atoms)), "{ring:?}");
    }
}

#[test]
fn ubiquitin_is_rebuilt_from_its_own_table_with_its_own_handedness() {
    let (crystal, chains) = (ubiquitin(), [UBIQUITIN.parse().unwrap()]);
    // The rows spell the sequence, so that their labels do not matter.
    let text = crate::tables::table("x", &crystal).replace(",A,", ",Q,10");
    let mut options = BuildOptions::default();
    options.torsions = TorsionTable::from_csv(&text).unwrap().torsions_for(&chains).unwrap();
    let built = Protein::build(&chains, &options).unwrap();
    assert_eq!(built.torsions().count(), crystal.torsions().count());
    for (own, real) in built.torsions().zip(crystal.torsions()) {
        assert!(apart(own.value, real.value).to_degrees() <= 0.000_501, "{own:?}");
    }
    // A wrong hand at CA or CB, or swapped twin atoms, would put an atom over 2 Å off. The crystal's own
    // arginines do not all follow the rule for NH1.
    for residue in &built.structure().residues()[..75] {
        let chosen =
            residue.atoms().filter(|&atom| !built.structure().atoms()[atom].name.starts_with("NH"));
        let chosen: Vec<usize> = chosen.collect();
        let [own, real] = [&built, &crystal]
            .map(|own| chosen.iter().map(|&atom| own.positions()[atom]).collect::<Vec<_>>());
        let rmsd = Superposition::new(&own, &real).unwrap().rmsd();
        assert!(rmsd < 0.3, "{residue:?} {rmsd}");
    }
    for number in [19, 37, 38] {
        assert!((built.length(find(&built, number, ["N", "CD"])) - 1.473).abs() < 1e-3);
    }
}

#[test]
fn d_residues_are_mirror_images() {
    let [natural, mirrored] = ["TIPA", "(DTH)[dil](DPR)(DAL)"].map(build);
    assert_eq!(mirrored.structure().residues()[1].name, "DIL");
    let mirror: Vec<_> = mirrored.positions().iter().map(|&[x, y, z]| [x, y, -z]).collect();
    assert!(Superposition::new(&mirror, natural.positions()).unwrap().rmsd() < 1e-6);
    assert_eq!(mirrored.torsions().count(), natural.torsions().count());
}

#[test]
fn peptides_can_be_cis_and_proline_stays_closed() {
    for chis in
        [&[("A:2:chi1", -25.0)][..], &[("A:2:chi2", 38.0)], &[("A:2:chi1", 0.0), ("A:2:chi2", 0.0)]]
    {
        let torsions = [&[("A:1:omega", 0.0), ("A:2:phi", -80.0)], chis].concat();
        let protein = build_with("APA", &torsions).unwrap();
        for (name, degrees) in torsions {
            assert!(
                apart(protein.torsion(id(name)).unwrap().value, f64::to_radians(degrees)) < 1e-9
            );
        }
        assert!((protein.length(find(&protein, 2, ["N", "CD"])) - 1.473).abs() < 1e-3);
        assert!(protein.length([1, find(&protein, 2, ["CA"])[0]]) < 3.0);
    }
    assert_fails(build_with("APA", &[("A:2:chi1", 180.0)]), &["proline A:2"]);
}

#[test]
fn a_single_residue_has_both_oxygens() {
    let glycine = build("g");
    let names: Vec<_> = glycine.structure().atoms().iter().map(|atom| atom.name).collect();
    assert_eq!(names, ["N", "CA", "C", "O", "OXT"]);
    assert!((glycine.length([3, 4]) - 2.17).abs() < 0.02);
}

#[test]
fn sequences_are_read_in_either_case_and_never_guessed() {
    let sequence = |text: &str| text.parse::<Sequence>();
    assert_eq!(sequence(" mk (ALA) v* ").unwrap(), sequence("MKAV").unwrap());
    assert_fails(sequence("MKXV"), &["\"X\" at position 3"]);
    for names in ["Ala Gly Ser", "AlaGlySer", "Met"] {
        assert_fails(sequence(names), &["three-letter names"]);
    }
    assert_eq!(sequence("ALAGLY").unwrap(), sequence("alagly").unwrap());
    assert_fails(sequence("MK(MSE)"), &["MSE"]);
    assert_fails(sequence("MK(DAL"), &["bracket"]);
    assert_fails(sequence(" "), &["empty"]);
    assert_fails(build_with("AG", &[("A:2:chi1", 0.0)]), &["A:2 (GLY) has no chi1"]);
    assert_fails(build_with("AG", &[("A:3:phi", 0.0)]), &["no residue A:3"]);
}

#[test]
fn fasta_records_become_chains_that_do_not_touch() {
    let chains =
        Sequence::from_fasta("\u{feff}>one\r\nMKC\r\n; remark\r\nwv*\r\n\r\n>two\r\nMKCWV:GG")
            .unwrap();
    assert_eq!(chains, ["MKCWV", "MKCWV", "GG"].map(|text| text.parse().unwrap()));
    let protein = Protein::build(&chains, &BuildOptions::default()).unwrap();
    assert_eq!(roots(&protein), 3);
    assert!(protein.length(["A:3:CYS:SG", "B:3:CYS:SG"].map(|own| atom(&protein, own))) >= 10.0);
    assert_fails(Sequence::from_fasta(">one\nMK\nAB"), &["line 3", "\"B\" at position 4"]);
    assert_fails(Sequence::from_fasta("Title\n>one\nMK"), &["line 1", "before the first `>`"]);
    assert_fails(Sequence::from_fasta(">one\n>two\nMK"), &["line 1", "empty"]);
}

#[test]
fn prolines_phi_is_left_alone_unless_it_is_named_and_is_then_judged() {
    let chains = ["AAPA(DPR)A".parse().unwrap()];
    let mut options = BuildOptions::default();
    (options.phi, options.strict) = (Some(60_f64.to_radians()), true);
    let built = Protein::build(&chains, &options).unwrap();
    let phis =
        [2, 3, 5].map(|number| value(&built, &format!("A:{number}:phi")).to_degrees().round());
    assert_eq!(phis, [60.0, -65.0, 65.0]);

    for (degrees, strains) in [(-80_f64, 0), (60.0, 1)] {
        let phi = (id("A:3:phi"), degrees.to_radians());
        (options.torsions, options.strict) = (vec![phi], false);
        let judged = options.strains(&Protein::build(&chains, &options).unwrap()).unwrap();
        let edited =
            built.clone().edit(&[kinscan::protein::Edit::SetTorsion(phi.0, phi.1)]).unwrap();
        assert_eq!(judged.len(), strains);
        assert!(judged.iter().map(ToString::to_string).eq(edited.iter().map(ToString::to_string)));
        options.strict = true;
        assert_eq!(Protein::build(&chains, &options).is_err(), strains > 0);
    }
}
