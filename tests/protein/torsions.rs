//! Measuring named torsions, naming them, and masking them.

use glam::DVec3;
use kinscan::kinematics::Dof;
use kinscan::protein::{
    Freedom, MoveMask, Protein, ResidueId, ResidueRange, TorsionId, TorsionName,
};

use crate::support::*;

fn names(protein: &Protein, residue: usize) -> String {
    protein.torsions_of(residue).map(|own| own.name.as_str()).collect::<Vec<_>>().join(" ")
}

fn atom_names(protein: &Protein, torsion: &str) -> String {
    let atoms = protein.torsion(id(torsion)).unwrap().atoms;
    atoms.map(|atom| protein.structure().atoms()[atom].name.to_string()).join(" ")
}

#[test]
fn each_named_torsion_is_one_number_of_the_usual_tree() {
    for protein in [ubiquitin(), read("5hh6.cif.gz"), read("1l2y.pdb.gz"), nucleotides()] {
        let internal = protein.internal();
        let numbers = internal.as_flattened();
        for torsion in protein.torsions() {
            assert!(
                apart(torsion.value, textbook_dihedral(protein.structure(), torsion.atoms)) < 1e-6
            );
            assert!(apart(torsion.value, numbers[torsion.index.unwrap()]) < 1e-9, "{torsion:?}");
            let offset = protein.forest().index(torsion.atoms[3], Dof::Offset).unwrap();
            assert!(numbers[offset].abs() < 1e-12, "{torsion:?}");
        }
    }
}

#[test]
fn torsions_have_their_iupac_atoms() {
    let protein = build("VITLRDM");
    for (torsion, atoms) in [
        ("A:1:chi1", "N CA CB CG1"),
        ("A:2:chi2", "CA CB CG1 CD1"),
        ("A:3:chi1", "N CA CB OG1"),
        ("A:4:chi2", "CA CB CG CD1"),
        ("A:5:chi4", "CG CD NE CZ"),
        ("A:6:chi2", "CA CB CG OD1"),
        ("A:7:chi3", "CB CG SD CE"),
    ] {
        assert_eq!(atom_names(&protein, torsion), atoms);
    }
    let omega = protein.torsion(id("A:2:omega")).unwrap();
    assert_eq!(omega.atoms[3], atom(&protein, "A:3:THR:CA"));
}

#[test]
fn torsions_are_undefined_at_ends_and_gaps_and_with_atoms_missing() {
    let mut atoms = records(&build("AAAAKA"));
    atoms.retain(|own| own.number != 3 && !own.is(5, "CD"));
    let protein = assemble(&atoms);
    let found: Vec<String> = protein.monomers().map(|residue| names(&protein, residue)).collect();
    assert_eq!(found, ["psi omega", "phi", "psi omega", "phi psi omega chi1", "phi"]);
    assert_fails(protein.torsion(id("A:2:psi")), &["A:2 (ALA) has no psi", "gap", "it has phi"]);
    assert_fails(protein.torsion(id("A:4:chi1")), &["has no chi1; it has psi, omega"]);
    assert_fails(protein.torsion(id("A:3:psi")), &["no residue A:3", "A:1 to A:6"]);
    assert_fails(protein.torsion(id("B:1:psi")), &["no chain \"B\"", "\"A\""]);
}

#[test]
fn modified_residues_have_the_chi_angles_of_their_unbranched_atoms() {
    let clean = build("AMYKPA");
    let mut atoms = records(&clean);
    for own in &mut atoms {
        own.residue = name(["ALA", "MSE", "PTR", "MLY", "HYP", "ALA"][own.number as usize - 1]);
        own.atom.hetero = own.residue != "ALA";
        if own.is(2, "SD") {
            (own.atom.name, own.atom.element) = (name("SE"), "Se".parse().unwrap());
        }
    }
    let modified = assemble(&atoms);
    assert_same_torsions(&clean, &modified);
    assert_eq!(modified.closures().len(), clean.closures().len());
}

/// Two nucleotides with their atoms strewn on a small sphere, since only names say how they bond.
fn nucleotides() -> Protein {
    let sugar = "C4' O4' C1' C2' C5' C3' O5' O3*";
    let residues = [("DG", "N9 C8 N7 C5 C6 O6 N1 C2 N2 N3 C4"), ("CYT", "N1 C6 C5 C4 N4 N3 C2 O2")];
    let mut atoms = Vec::new();
    for (number, (residue, base)) in (1..).zip(residues) {
        for atom in format!("P O1P O2P {base} {sugar}").split(' ') {
            let step = atoms.len() as f64;
            // The golden angle spreads them evenly, and no two are too far apart for a bond.
            let (turn, height) = (2.4 * step, step / 21.0 - 0.97);
            let radius = (1.0 - height * height).sqrt();
            let position = 1.35 * DVec3::new(radius * turn.cos(), radius * turn.sin(), height);
            atoms.push(Record::hetero("A", residue, number, atom, position));
        }
    }
    assemble(&atoms)
}

#[test]
fn nucleotides_have_their_own_torsions() {
    let protein = nucleotides();
    assert_eq!(names(&protein, 0), "beta gamma delta epsilon zeta chi");
    assert_eq!(names(&protein, 1), "alpha beta gamma delta chi");
    assert_eq!(atom_names(&protein, "A:1:chi"), "O4' C1' N9 C4");
    assert_eq!(atom_names(&protein, "A:2:chi"), "O4' C1' N1 C2");
    assert_eq!(atom_names(&protein, "A:1:zeta"), "C3' O3* P O5'");
    assert!(turn(&protein, "A:1:gamma", 40.0).1.is_empty());
    assert_eq!(turn(&protein, "A:1:delta", 60.0).1.len(), 1);
}

#[test]
fn labels_parse_and_print() {
    for text in ["A:30:psi", "H:52A:chi1", "A:-2:phi", ":12:phi", "1.A:3:chi"] {
        assert_eq!(id(text).to_string(), text);
    }
    assert_eq!(id(" A : 30 : PSI "), id("A:30:psi"));
    for text in ["A:10-20", "A:-5--2", "H:52A-52C", ":7", "B:"] {
        assert_eq!(text.parse::<ResidueRange>().unwrap().to_string(), text);
    }
    assert_fails("30:psi".parse::<TorsionId>(), &["A:30:psi"]);
    assert_fails("A:30:psy".parse::<TorsionId>(), &["psy", "phi, psi"]);
    assert_fails("A:1-".parse::<ResidueRange>(), &["A:10-20"]);
}

#[test]
fn ids_are_made_from_their_parts() {
    let residue = ResidueId::new(name("H"), 52, Some('A'));
    assert_eq!(TorsionId::new(residue, TorsionName::Chi1), id("H:52A:chi1"));
}

#[test]
fn a_label_that_two_residues_share_is_refused() {
    let mut atoms = records(&build("AAA"));
    atoms.extend(atoms.clone().iter().map(|&own| Record { position: own.position + 30.0, ..own }));
    assert_fails(assemble(&atoms).torsion(id("A:2:psi")), &["2 residues are called A:2"]);
}

#[test]
fn masks_free_by_kind_range_and_torsion() {
    let protein = build("APKG");
    let count = |mask: MoveMask| protein.free_indices(&mask).unwrap().len();
    let free = |kind| MoveMask::new().free(kind);
    let atoms = protein.positions().len();
    assert_eq!(count(MoveMask::new()), 0);
    assert_eq!(count(free(Freedom::Backbone)), 9);
    assert_eq!(count(free(Freedom::SideChains)), 6);
    assert_eq!(count(free(Freedom::Torsions).fix(Freedom::Rings)), 12);
    assert_eq!(count(free(Freedom::Lengths)), atoms - 1);
    assert_eq!((count(free(Freedom::Placement)), count(free(Freedom::Jumps))), (6, 0));
    assert_eq!(
        count(free(Freedom::Torsions).fix_in(Freedom::Torsions, "A:2-9".parse().unwrap())),
        2
    );
    let psi = MoveMask::new().free_in(Freedom::Torsion(TorsionName::Psi), "A:3".parse().unwrap());
    let expected = [protein.torsion(id("A:3:psi")).unwrap().index.unwrap()];
    assert_eq!(protein.free_indices(&psi).unwrap(), expected);
    assert_eq!(
        protein.free_indices(&MoveMask::new().free_torsion(id("A:3:psi"))).unwrap(),
        expected
    );
    assert_fails(protein.free_indices(&psi.clone().fix_torsion(id("A:4:chi1"))), &["no chi1"]);
    assert_fails(
        protein.free_indices(&psi.fix_in(Freedom::Angles, "A:7-9".parse().unwrap())),
        &["A:7-9"],
    );
}

#[test]
fn kinds_are_read_in_any_case_with_either_dash() {
    let kinds = ["side_chains", " Side-Chains", "END-CARBONYLS", "Chi1"].map(|it| it.parse().ok());
    let chi1 = Freedom::Torsion(TorsionName::Chi1);
    assert_eq!(
        kinds,
        [Freedom::SideChains, Freedom::SideChains, Freedom::EndCarbonyls, chi1].map(Some)
    );
    assert_fails("loops".parse::<Freedom>(), &["\"loops\"", "phi", "backbone"]);
}

#[test]
fn padded_layouts_put_each_atom_in_its_place() {
    let protein = build("GWI");
    let spell = |atoms: &[Option<usize>]| {
        let name = |atom: usize| protein.structure().atoms()[atom].name.to_string();
        atoms.iter().map(|atom| atom.map_or("-".into(), name)).collect::<Vec<_>>().join(" ")
    };
    let (short, long) = (protein.atom14(), protein.atom37());
    assert_eq!(short.iter().map(|row| row.kind).collect::<Vec<_>>(), [7, 17, 9]);
    assert_eq!(spell(&short[1].atoms), "N CA C O CB CG CD1 CD2 NE1 CE2 CE3 CZ2 CZ3 CH2");
    assert_eq!(spell(&short[2].atoms), "N CA C O CB CG1 CG2 CD1 - - - - - -");
    assert_eq!(spell(&long[0].atoms[..6]), "N CA C - O -");
    assert_eq!(long.iter().flat_map(|row| row.atoms).flatten().count(), protein.positions().len());
}
