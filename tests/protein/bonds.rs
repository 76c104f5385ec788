//! Which bonds are found, and which of them make the tree.

use glam::DVec3;
use kinscan::kinematics::Joint;
use kinscan::protein::{ClosureKind, Protein};
use kinscan::structure::{Link, LinkKind};

use crate::support::*;

#[test]
fn sample_entries_round_trip_and_agree_with_the_textbook() {
    for file in ["1crn.cif", "1hsg.pdb", "1l2y.pdb", "1tii.pdb", "1ubq.pdb", "5hh6.cif"] {
        let protein = read(&format!("{file}.gz"));
        assert_round_trip(&protein);
        assert_textbook(&protein);
        for (atom, joint) in protein.forest().joints().enumerate() {
            if let Joint::Bond(parent) = joint {
                assert!((0.9..2.0).contains(&protein.length([parent, atom])), "{file} {atom}");
            }
        }
    }
}

#[test]
fn chains_waters_ions_and_free_ligands_are_roots() {
    assert_eq!(roots(&ubiquitin()), 1 + 58);
    assert_eq!(roots(&read("1l2y.pdb.gz")), 38);
    assert_eq!(roots(&read("1hsg.pdb.gz")), 2 + 1 + 127);
    let lactamase = read("5hh6.cif.gz");
    let atoms = lactamase.structure().atoms().iter().zip(lactamase.forest().joints());
    let metals: Vec<_> =
        atoms.filter(|(atom, _)| atom.element.is_metal()).map(|(_, own)| own).collect();
    assert_eq!(metals, [Joint::Root]);
}

#[test]
fn rings_and_disulfides_are_closures() {
    let crambin = read("1crn.cif.gz");
    let bridges = ["A:3:CYS:SG A:40:CYS:SG", "A:4:CYS:SG A:32:CYS:SG", "A:16:CYS:SG A:26:CYS:SG"];
    assert_eq!(closures(&crambin, ClosureKind::Disulfide), bridges);
    // With no record of them, and with one cysteine in another chain.
    let mut atoms = records(&crambin);
    atoms.retain(|own| own.number != 35);
    atoms.iter_mut().filter(|own| own.number > 35).for_each(|own| own.chain = name("B"));
    let split = assemble(&atoms);
    assert_eq!(closures(&split, ClosureKind::Disulfide)[0], "A:3:CYS:SG B:40:CYS:SG");
    assert_eq!(roots(&split), 2);
    assert_eq!(closures(&build("PFYHW"), ClosureKind::Ring).len(), 6);
}

#[test]
fn a_gap_is_a_jump_and_a_strained_bond_is_not_a_gap() {
    let mut atoms = records(&build("AAAAAA"));
    let stretch = beyond(&atoms, 3, ["CA", "C"], 1.2) - position(&atoms, 3, "C");
    atoms.iter_mut().filter(|own| own.number > 3).for_each(|own| own.position += stretch);
    assert_eq!(joint(&assemble(&atoms), "A:4:ALA:N"), "bond A:3:ALA:C");
    atoms.retain(|own| own.number != 3);
    assert_eq!(joint(&assemble(&atoms), "A:4:ALA:N"), "jump A:2:ALA:C");
    atoms.retain(|own| !own.is(2, "C") && !own.is(5, "CA"));
    let protein = assemble(&atoms);
    assert_eq!(joint(&protein, "A:4:ALA:N"), "jump A:2:ALA:CA");
    assert_eq!(joint(&protein, "A:5:ALA:CB"), "jump A:5:ALA:N");
    assert_eq!(roots(&protein), 1);
}

#[test]
fn molecules_with_no_chain_id_are_told_apart_by_oxt() {
    let mut atoms = records(&build("AAA"));
    let shifted =
        |&own: &Record| Record { number: own.number + 3, position: own.position + 30.0, ..own };
    atoms.extend(atoms.clone().iter().map(shifted));
    atoms.iter_mut().for_each(|own| own.chain = name(""));
    assert_eq!(roots(&assemble(&atoms)), 2);
}

#[test]
fn clashes_make_no_bonds_between_standard_residues() {
    let clean = build("KDFSKE");
    let mut atoms = records(&clean);
    let targets = [(1, "NZ", position(&atoms, 6, "CD")), (4, "OG", position(&atoms, 2, "CG"))];
    for (number, atom, target) in targets {
        atoms.iter_mut().find(|own| own.is(number, atom)).unwrap().position =
            target + 1.4 * DVec3::X;
    }
    let clashing = assemble(&atoms);
    assert!(clashing.forest().joints().eq(clean.forest().joints()));
    assert_eq!(clashing.closures(), clean.closures());
}

#[test]
fn consecutive_alpha_carbons_are_joined_by_virtual_bonds() {
    let mut atoms = records(&ubiquitin());
    atoms.retain(|own| own.atom.name == "CA" && !(20..25).contains(&own.number));
    let trace = assemble(&atoms);
    assert_eq!(joint(&trace, "A:19:PRO:CA"), "bond A:18:GLU:CA");
    assert_eq!(joint(&trace, "A:25:ASN:CA"), "jump A:19:PRO:CA");
    assert_eq!((roots(&trace), trace.torsions().count()), (1, 0));
}

#[test]
fn an_attached_group_hangs_from_its_bond_wherever_it_is_listed() {
    let chain = records(&build("ANA"));
    let [beta, gamma, nitrogen] = ["CB", "CG", "ND2"].map(|atom| position(&chain, 2, atom));
    let carbon = placed([beta, gamma, nitrogen], 1.45, 122.0, 180.0);
    let oxygen = placed([gamma, nitrogen, carbon], 1.43, 109.0, 180.0);
    let sugars = [
        Record::hetero("G", "MAN", 2, "C1", placed([nitrogen, carbon, oxygen], 1.41, 116.0, 180.0)),
        Record::hetero("G", "NAG", 1, "O4", oxygen),
        Record::hetero("G", "NAG", 1, "C1", carbon),
    ];
    for atoms in [[&chain, &sugars[..]].concat(), [&sugars[..], &chain].concat()] {
        let protein = assemble(&atoms);
        assert_eq!(joint(&protein, "G:1:NAG:C1"), "bond A:2:ASN:ND2");
        assert_eq!(joint(&protein, "G:2:MAN:C1"), "bond G:1:NAG:O4");
        let (after, strains) = turn(&protein, "A:2:chi1", 70.0);
        assert_moved_together(&protein, &after, ["A:2:ASN:ND2", "G:2:MAN:C1"]);
        assert!(strains.is_empty());
    }
}

#[test]
fn only_covalent_records_within_one_copy_make_bonds() {
    let mut atoms = records(&build("AKA"));
    let nz = atoms.iter().position(|own| own.is(2, "NZ")).unwrap();
    atoms.push(Record::hetero("A", "LIG", 9, "C1", beyond(&atoms, 2, ["CE", "NZ"], 2.2)));
    let link = |kind| Link::new([nz, atoms.len() - 1], kind);
    let mut mirrored = link(LinkKind::Covalent);
    mirrored.symmetry = Some([name("1_555"), name("2_555")]);
    for (link, expected) in [
        (link(LinkKind::Covalent), "bond A:2:LYS:NZ"),
        (link(LinkKind::Noncovalent), "root"),
        (link(LinkKind::Metal), "root"),
        (mirrored, "root"),
    ] {
        let mut builder = builder(&atoms);
        builder.add_link(link);
        assert_eq!(joint(&Protein::new(builder.build().unwrap()), "A:9:LIG:C1"), expected);
    }
}

#[test]
fn a_free_amino_acid_after_the_chain_does_not_follow_it() {
    let mut atoms = records(&build("AAA"));
    atoms.retain(|own| own.atom.name != "OXT");
    for mut own in records(&build("G")) {
        (own.number, own.atom.hetero, own.position) = (4, true, own.position - 20.0);
        atoms.push(own);
    }
    assert_eq!(joint(&assemble(&atoms), "A:4:GLY:N"), "root");
}

#[test]
fn a_chain_runs_through_caps_and_residues_with_unknown_atom_names() {
    let mut atoms = records(&build("GAFAG"));
    atoms.retain(|own| !own.is(1, "N") && (own.number < 5 || own.is(5, "N")));
    for (index, own) in atoms.iter_mut().enumerate() {
        match own.number {
            1 if own.atom.name == "CA" => (own.residue, own.atom.name) = (name("ACE"), name("CH3")),
            1 => own.residue = name("ACE"),
            3 => (own.residue, own.atom.name) = (name("CRO"), name(&format!("X{index}"))),
            5 => own.residue = name("NH2"),
            _ => {}
        }
    }
    let protein = assemble(&atoms);
    assert_eq!(protein.forest().row_count(), atoms.len() + 1, "one root and no jump");
    assert_eq!(joint(&protein, "A:2:ALA:N"), "bond A:1:ACE:C");
    let (after, _) = turn(&protein, "A:2:phi", 50.0);
    assert_moved_together(&protein, &after, ["A:2:ALA:C", "A:5:NH2:N"]);
    let psi = protein.torsion(id("A:4:psi")).unwrap();
    assert!(apart(protein.internal().as_flattened()[psi.index.unwrap()], psi.value) < 1e-9);
}

#[test]
fn a_head_to_tail_bond_is_a_closure() {
    let mut atoms = records(&build("GGGG"));
    atoms.pop();
    let start = position(&atoms, 1, "N");
    atoms.iter_mut().find(|own| own.is(4, "C")).unwrap().position = start + 1.33 * DVec3::Z;
    assert_eq!(closures(&assemble(&atoms), ClosureKind::Link), ["A:1:GLY:N A:4:GLY:C"]);

    // A tool that ends every chain with OXT puts it where the first N is.
    atoms.push(Record::hetero("A", "GLY", 4, "OXT", start + 0.08 * DVec3::Z));
    assert_eq!(closures(&assemble(&atoms), ClosureKind::Link), ["A:1:GLY:N A:4:GLY:C"]);
}

#[test]
fn a_carboxylate_that_clashes_with_the_first_residue_makes_no_bond() {
    let mut options = kinscan::protein::BuildOptions::default();
    options.psi = Some(-40_f64.to_radians());
    let curled = Protein::build(&["AVLKA".parse().unwrap()], &options).unwrap();
    assert!(curled.length(["A:1:ALA:N", "A:5:ALA:C"].map(|it| atom(&curled, it))) < 1.87);
    assert_eq!(curled.closures(), []);
}

#[test]
fn hydrogens_are_found_under_any_name_and_in_any_place() {
    let clean = assemble(&records(&read("1l2y.pdb.gz")));
    let mut atoms = records(&clean);
    for (index, own) in
        atoms.iter_mut().enumerate().filter(|(_, own)| own.atom.element.is_hydrogen())
    {
        own.atom.name = name(&format!("{index}H"));
    }
    let in_place = assemble(&atoms);
    assert!(in_place.forest().joints().eq(clean.forest().joints()));
    let mut order: Vec<usize> = (0..atoms.len()).collect();
    order.sort_by_key(|&index| atoms[index].atom.element.is_hydrogen());
    let apart = assemble(&order.iter().map(|&index| atoms[index]).collect::<Vec<_>>());
    for (joint, &original) in apart.forest().joints().zip(&order) {
        assert_eq!(
            joint.parent().map(|parent| order[parent]),
            clean.forest().joint(original).parent()
        );
    }
    assert_same_torsions(&clean, &apart);
}

#[test]
fn force_field_names_and_atom_order_do_not_matter() {
    let clean = build("AHICHDK");
    let mut atoms = records(&clean);
    for own in &mut atoms {
        own.residue =
            name(["NALA", "HSD", "ILE", "CYX", "HISE", "ASH", "CLYS"][own.number as usize - 1]);
        for (number, standard, other) in [(3, "CD1", "CD"), (7, "O", "OT1"), (7, "OXT", "OT2")] {
            if own.is(number, standard) {
                own.atom.name = name(other);
            }
        }
    }
    let renamed = assemble(&atoms);
    assert_eq!(renamed.forest(), clean.forest());
    assert_same_torsions(&clean, &renamed);
    atoms.reverse();
    atoms.sort_by_key(|own| own.number);
    assert_same_torsions(&clean, &assemble(&atoms));
    // Side chains listed after the whole backbone.
    atoms.sort_by_key(|own| !["N", "CA", "C", "O"].contains(&&*own.atom.name));
    assert_same_torsions(&clean, &assemble(&atoms));
}

#[test]
fn atoms_with_one_name_are_all_kept_and_all_follow() {
    let mut atoms = records(&build("ASA"));
    let place = atoms.iter().position(|own| own.is(2, "OG")).unwrap();
    let twin = Record { position: beyond(&atoms, 2, ["CB", "OG"], 1.4), ..atoms[place] };
    atoms.insert(place + 1, twin);
    let protein = assemble(&atoms);
    assert_eq!(protein.forest().joint(place + 1), Joint::Bond(place));
    assert_round_trip(&protein);
}

#[test]
fn the_chain_runs_through_the_first_altloc() {
    let protein =
        assemble(&with_altlocs(&records(&build("ASSA")), |own| matches!(own.number, 2 | 3)));
    assert_eq!(joint(&protein, "A:2:SER:N.B"), "bond A:1:ALA:C");
    assert_eq!(joint(&protein, "A:3:SER:N.B"), "bond A:2:SER:C.B");
    assert_eq!(joint(&protein, "A:4:ALA:N"), "bond A:3:SER:C.A");
    assert_eq!(closures(&protein, ClosureKind::Altloc), ["A:3:SER:C.B A:4:ALA:N"]);
}

#[test]
fn two_residue_types_at_one_position_are_both_in_the_chain() {
    let [mut atoms, other] = ["ASA", "AVA"].map(|sequence| records(&build(sequence)));
    atoms.iter_mut().filter(|own| own.number == 2).for_each(|own| own.atom.altloc = Some('A'));
    let mut valine: Vec<Record> = other.into_iter().filter(|own| own.number == 2).collect();
    valine.iter_mut().for_each(|own| own.atom.altloc = Some('B'));
    let place = atoms.iter().position(|own| own.number == 3).unwrap();
    atoms.splice(place..place, valine);
    let protein = assemble(&atoms);
    assert_eq!(joint(&protein, "A:2:VAL:N.B"), "bond A:1:ALA:C");
    assert_eq!(joint(&protein, "A:3:ALA:N"), "bond A:2:SER:C.A");
    assert_same_torsions(&protein, &build("ASA"));
    let (after, strains) = turn(&protein, "A:2:phi", 80.0);
    assert!(moved(&protein, &after, "A:2:VAL:CG1.B") && strains.is_empty());
}
