//! Chemistry in finding bonds: valence, declared bonds, and labels that do not cut them.

use glam::DVec3;
use kinscan::kinematics::Joint;
use kinscan::protein::{Bond, BondKind, ClosureKind, Edit, Protein};
use kinscan::structure::{BondOrder, ComponentBond, Format, Link, LinkKind, Selection};

use crate::support::*;

/// A zigzag of `names` that goes on from three points, with a first bond of `length`.
fn tail(residue: &str, names: &[&str], mut from: [DVec3; 3], length: f64) -> Vec<Record> {
    let grow = |(index, atom): (usize, &&str)| {
        from =
            [from[1], from[2], placed(from, if index == 0 { length } else { 1.5 }, 112.0, 180.0)];
        Record::hetero("L", residue, 900, atom, from[2])
    };
    names.iter().enumerate().map(grow).collect()
}

fn points(atoms: &[Record], number: i32, names: [&str; 3]) -> [DVec3; 3] {
    names.map(|atom| position(atoms, number, atom))
}

#[test]
fn a_ligand_that_touches_an_atom_with_no_valence_to_spare_only_clashes() {
    let chain = records(&build("AKSA"));
    // A carbonyl carbon, a peptide nitrogen, a methylene and a carbonyl oxygen.
    for from in [["N", "CA", "C"], ["C", "CA", "N"], ["CB", "CG", "CD"], ["CA", "C", "O"]] {
        for dihedral in [-90.0, 30.0, 90.0] {
            let [_, second, third] = points(&chain, 2, from);
            let start = placed(points(&chain, 2, from), 1.5, 100.0, dihedral);
            let mut atoms = chain.clone();
            atoms.push(Record::hetero("L", "LIG", 900, "C0", start));
            atoms.extend(tail("LIG", &["C1", "C2"], [second, third, start], 1.5));
            let (before, first) = (assemble(&atoms), "L:900:LIG:C0");
            assert_eq!(joint(&before, first), "root", "{from:?} {dihedral}");
            assert!(!moved(&before, &turn(&before, "A:1:psi", 60.0).0, first));
        }
    }
}

#[test]
fn a_ligand_bonds_to_a_side_chain_only_if_it_has_valence_to_spare_itself() {
    let chain = records(&build("ASA"));
    let ligand = tail("LIG", &["C1", "C2"], points(&chain, 2, ["CA", "CB", "OG"]), 1.43);
    let hangs = |more: &[Record]| {
        joint(&assemble(&[&chain, &ligand, more].concat()), "L:900:LIG:C1") != "root"
    };
    assert!(hangs(&[]));
    let axis = [position(&chain, 2, "OG"), ligand[1].position, ligand[0].position];
    let at = |atom, length, angle, dihedral| {
        Record::hetero("L", "LIG", 900, atom, placed(axis, length, angle, dihedral))
    };
    let methyl =
        [at("H1", 1.09, 109.0, 60.0), at("H2", 1.09, 109.0, -60.0), at("H3", 1.09, 109.0, 180.0)];
    assert!(hangs(&methyl[..2]) && !hangs(&methyl));
    assert!(!hangs(&[at("O1", 1.25, 120.0, 90.0), at("O2", 1.25, 120.0, -90.0)]));
    // An oxygen that is too near to another is a bad hydrogen bond.
    let alcohol = tail("LIG", &["O1", "C2"], points(&chain, 2, ["CA", "CB", "OG"]), 1.5);
    assert_eq!(joint(&assemble(&[chain, alcohol].concat()), "L:900:LIG:O1"), "root");
}

/// Whether a ligand is bonded to the last of three atoms of a residue. Its carbon is at a length and
/// an angle from them, and its other atoms at a length, an angle and a dihedral from that contact.
fn binds(
    (residue, from): (&str, [&str; 3]),
    [length, angle]: [f64; 2],
    others: &[(&str, [f64; 3])],
) -> bool {
    let mut atoms = records(&build(&format!("A{residue}A")));
    let from = points(&atoms, 2, from);
    let carbon = placed(from, length, angle, 180.0);
    atoms.push(Record::hetero("L", "LIG", 900, "C1", carbon));
    for &(atom, [length, angle, dihedral]) in others {
        let place = placed([from[1], from[2], carbon], length, angle, dihedral);
        atoms.push(Record::hetero("L", "LIG", 900, atom, place));
    }
    joint(&assemble(&atoms), "L:900:LIG:C1") != "root"
}

#[test]
fn a_contact_is_a_bond_only_with_the_length_and_angles_of_one() {
    let (lysine, aspartate) = (("K", ["CD", "CE", "NZ"]), ("D", ["CB", "CG", "OD2"]));
    let (asparagine, cysteine) = (("N", ["CB", "CG", "ND2"]), ("C", ["CA", "CB", "SG"]));
    let alkyl = |angle| [("C2", [1.52, angle, 180.0])];
    assert!(binds(lysine, [1.48, 113.0], &alkyl(111.0)));
    assert!(!binds(lysine, [1.48, 150.0], &alkyl(111.0)));
    assert!(!binds(lysine, [1.48, 113.0], &alkyl(170.0)));
    assert!(binds(aspartate, [1.45, 117.0], &alkyl(109.0)));
    assert!(!binds(aspartate, [1.52, 117.0], &alkyl(109.0)));
    // A sugar may be badly refined, but an amide is seldom alkylated.
    let sugar = [("C2", [1.52, 110.0, 120.0]), ("O5", [1.43, 108.0, -120.0])];
    assert!(binds(asparagine, [1.56, 138.0], &sugar));
    assert!(!binds(asparagine, [1.56, 122.0], &alkyl(110.0)));
    assert!(!binds(asparagine, [1.75, 122.0], &sugar));
    // A ring is substituted in its plane, and not on its face.
    let ring = |angle, turn: f64| [("C2", [1.39, angle, turn]), ("C6", [1.39, angle, -turn])];
    assert!(binds(cysteine, [1.77, 103.0], &ring(120.0, 90.0)));
    assert!(!binds(cysteine, [1.77, 103.0], &ring(103.0, 117.0)));
    assert!(binds(cysteine, [1.7, 103.0], &[("C2", [1.2, 178.0, 180.0])]));
    // The oxygen is 1.9 Å from CE where it is cis.
    let acyl = |dihedral| [("O1", [1.23, 105.0, dihedral])];
    assert!(binds(lysine, [1.4, 95.0], &acyl(180.0)) && !binds(lysine, [1.4, 95.0], &acyl(0.0)));
}

#[test]
fn old_names_of_hydrogens_outrank_a_wrong_element_column() {
    let mut atoms = records(&build("APA"));
    let from = points(&atoms, 2, ["CA", "CB", "CG"]);
    let place = atoms.iter().position(|own| own.is(2, "CG")).unwrap();
    for (atom, dihedral) in [("2HG", 90.0), ("3HG", -150.0)] {
        let mut own = Record { position: placed(from, 1.09, 110.0, dihedral), ..atoms[place] };
        (own.atom.name, own.atom.element) = (name(atom), "HG".parse().unwrap());
        atoms.insert(place + 1, own);
    }
    // The residue's only name that starts with H.
    let mut alpha = Record { position: beyond(&atoms, 2, ["CG", "CA"], 1.09), ..atoms[place] };
    (alpha.atom.name, alpha.atom.element) = (name("HA"), "H".parse().unwrap());
    atoms.insert(place + 1, alpha);
    let protein = assemble(&atoms);
    assert!(protein.structure().atoms().iter().all(|own| !own.element.is_metal()));
    assert!(is_bonded(&protein, ["A:2:PRO:CG", "A:2:PRO:2HG"]));
}

#[test]
fn no_label_cuts_a_peptide_bond() {
    let clean = stretch(20..=30);
    let relabellings: [fn(&mut Record); 5] = [
        |own| own.segment = name(if own.number < 25 { "P1" } else { "P2" }),
        |own| own.segment = name(&own.number.to_string()),
        |own| own.segment = own.atom.name,
        |own| own.chain = name(if own.number < 25 { "A" } else { "B" }),
        |own| {
            (own.chain, own.segment) =
                (name(if own.number % 2 == 0 { "A" } else { "" }), own.residue)
        },
    ];
    for relabel in relabellings {
        let mut atoms = clean.clone();
        atoms.iter_mut().for_each(relabel);
        let protein = assemble(&atoms);
        assert_eq!(protein.forest(), assemble(&clean).forest());
        assert_same_torsions(&protein, &assemble(&clean));
        assert_eq!(protein.structure().links(), []);
    }
    // The second half is listed first, as a chain of its own.
    let mut atoms = clean.clone();
    atoms.iter_mut().filter(|own| own.number >= 25).for_each(|own| own.chain = name("B"));
    atoms.sort_by_key(|own| own.number < 25);
    let protein = assemble(&atoms);
    assert!(is_bonded(&protein, ["A:24:GLU:C", "B:25:ASN:N"]) && roots(&protein) == 1);
    assert!(apart(value(&protein, "B:25:phi"), value(&assemble(&clean), "A:25:phi")) < 1e-9);
}

#[test]
fn a_chain_whose_segment_id_keeps_changing_is_carried_across_its_gaps() {
    let mut atoms = stretch(20..=30);
    atoms.retain(|own| own.number != 25);
    atoms.iter_mut().for_each(|own| own.segment = name(&own.number.to_string()));
    assert_eq!(joint(&assemble(&atoms), "A:26:VAL:N"), "jump A:24:GLU:C");
}

#[test]
fn a_side_chain_amide_with_no_record_is_a_bond() {
    for (acid, lost, carbon) in
        [("AEAAK", "OE2", ["CB", "CG", "CD"]), ("ANAAK", "ND2", ["CA", "CB", "CG"])]
    {
        let mut atoms = records(&build(acid));
        // The lysine's last two atoms are put where a refined lactam has them.
        let nitrogen = beyond(&atoms, 2, [carbon[2], lost], 0.08);
        let [_, second, third] = points(&atoms, 2, carbon);
        for (atom, place) in
            [("NZ", nitrogen), ("CE", placed([second, third, nitrogen], 1.46, 122.0, 180.0))]
        {
            atoms.iter_mut().find(|own| own.is(5, atom)).unwrap().position = place;
        }
        atoms.retain(|own| !own.is(2, lost));
        let mut protein = assemble(&atoms);
        assert_eq!(closures(&protein, ClosureKind::Link).len(), 1);
        assert_fails(
            protein.edit_strictly(&[Edit::TurnTorsion(id("A:3:psi"), 1.0)]),
            &["A:5:LYS:NZ"],
        );
        assert_eq!(protein.structure().links()[0].kind, LinkKind::Covalent);
    }
}

#[test]
fn atom_names_outrank_a_wrong_element_column() {
    let clean = assemble(&records(&read("1l2y.pdb.gz")));
    let mut atoms = records(&clean);
    for own in &mut atoms {
        let misread = own.atom.name.get(..2).and_then(|start| start.parse().ok());
        own.atom.element = misread.unwrap_or(own.atom.element);
    }
    assert!(atoms.iter().filter(|own| own.atom.element.is_metal()).count() > 20);
    let protein = assemble(&atoms);
    assert_eq!((protein.forest(), pairs(&protein)), (clean.forest(), pairs(&clean)));
    assert_moved_together(
        &protein,
        &turn(&protein, "A:3:chi1", 120.0).0,
        ["A:3:TYR:CZ", "A:3:TYR:HE1"],
    );
}

#[test]
fn each_altloc_of_a_covalent_ligand_hangs_from_its_own_partner() {
    // Primed names make a ligand look like a nucleotide.
    for (names, disordered) in [
        (["C1", "C3'", "C4'", "O4'"], 4),
        (["C1", "C2", "C3", "O4"], 4),
        (["C1", "C2", "C3", "O4"], 2),
    ] {
        let mut atoms = records(&build("ACA"));
        atoms.extend(tail("LIG", &names, points(&atoms, 2, ["CA", "CB", "SG"]), 1.8));
        let is_disordered = |own: &Record| match own.number {
            900 => names[..disordered].contains(&&*own.atom.name),
            _ => own.is(2, "CB") || own.is(2, "SG"),
        };
        let protein = assemble(&with_altlocs(&atoms, is_disordered));
        for altloc in ["A", "B"] {
            let hangs = joint(&protein, &format!("L:900:LIG:C1.{altloc}"));
            assert_eq!(hangs, format!("bond A:2:CYS:SG.{altloc}"));
        }
        assert!(disordered < 4 || turn(&protein, "A:2:chi1", 120.0).1.is_empty());
    }
}

#[test]
fn altlocs_may_be_listed_in_blocks() {
    let clean = stretch(20..=27);
    let mixed = with_altlocs(&clean, |own| (23..=24).contains(&own.number));
    let orders: [fn(&Record) -> i32; 2] = [
        |own| {
            if own.atom.altloc == Some('B') {
                24
            } else {
                own.number.min(25) - i32::from(own.number == 24)
            }
        },
        |own| i32::from(own.atom.altloc == Some('B')),
    ];
    for (order, residue) in orders.into_iter().flat_map(|order| [(order, "GLU"), (order, "PFF")]) {
        let mut atoms = mixed.clone();
        // The second block may have another residue type.
        let is_second = |own: &&mut Record| own.number == 24 && own.atom.altloc == Some('B');
        atoms.iter_mut().filter(is_second).for_each(|own| own.residue = name(residue));
        atoms.sort_by_key(order);
        let protein = assemble(&atoms);
        assert_same_torsions(&protein, &assemble(&clean));
        assert_eq!(pairs(&protein).len(), pairs(&assemble(&mixed)).len());
        let (after, strains) = turn(&protein, "A:23:psi", 60.0);
        assert!(strains.is_empty() && moved(&protein, &after, &format!("A:24:{residue}:CB.B")));
    }
}

#[test]
fn a_ligand_with_a_waters_name_is_a_ligand() {
    let mut atoms = records(&read("1hsg.pdb.gz"));
    atoms.iter_mut().filter(|own| own.residue == "MK1").for_each(|own| own.residue = name("SOL"));
    let mut selection = Selection::default();
    selection.waters = false;
    let dry = Protein::new(assemble(&atoms).structure().select(&selection).unwrap());
    assert_eq!((dry.positions().len(), roots(&dry)), (1514 + 45, 3));
}

#[test]
fn declared_bonds_come_first_and_give_their_orders() {
    // C1 and C3 are within a bond's reach, and C3 and O4 are not.
    let places = [("C1", [0.0, 0.0]), ("C2", [1.3, 0.7]), ("C3", [1.4, -0.7]), ("O4", [3.8, -0.7])];
    let atoms =
        places.map(|(atom, [x, y])| Record::hetero("A", "LIG", 1, atom, DVec3::new(x, y, 1.0)));
    assert_eq!(pairs(&assemble(&atoms)), [[0, 1], [0, 2], [1, 2]]);
    let declared =
        [([0, 1], BondOrder::Double), ([1, 2], BondOrder::Single), ([2, 3], BondOrder::Single)];
    let mut with_table = builder(&atoms);
    for (pair, order) in declared {
        with_table.add_component_bond(ComponentBond::new(
            name("LIG"),
            pair.map(|it| atoms[it].atom.name),
            Some(order),
        ));
    }
    let protein = Protein::new(with_table.build().unwrap());
    for protein in [&protein, &reread(&protein, Format::Mmcif)] {
        assert!(protein.bonds().map(|bond| (bond.atoms, bond.order.unwrap())).eq(declared));
    }
}

#[test]
fn conect_records_that_renumbering_has_spoiled_make_no_bonds() {
    let clean = build("AKAAEA");
    let mut builder = builder(&records(&clean));
    [[0, 2], [1, 30]]
        .into_iter()
        .for_each(|pair| builder.add_link(Link::new(pair, LinkKind::Unspecified)));
    let protein = Protein::new(builder.build().unwrap());
    assert_eq!(pairs(&protein), pairs(&clean));
    assert_eq!(pairs(&reread(&protein, Format::Pdb)), pairs(&clean));
    assert_eq!(protein.structure().links().len(), 2);
}

#[test]
fn standard_residues_have_their_bond_orders() {
    let protein = build("FDG");
    let name = |atom: usize| protein.structure().atoms()[atom].name;
    let doubles = protein.bonds().filter(|bond| bond.order.unwrap() == BondOrder::Double);
    let doubles = doubles.map(|bond| format!("{}={}", name(bond.atoms[0]), name(bond.atoms[1])));
    assert_eq!(Vec::from_iter(doubles).join(" "), "C=O CG=CD1 CD2=CE2 CE1=CZ C=O CG=OD1 C=O");
}

#[test]
fn a_callers_own_graph_gives_the_same_tree_in_any_order() {
    for file in ["1hsg.pdb.gz", "5hh6.cif.gz", "1tii.pdb.gz"] {
        let protein = read(file);
        let mut bonds: Vec<Bond> = protein.bonds().collect();
        bonds.reverse();
        bonds.iter_mut().step_by(2).for_each(|bond| bond.atoms.reverse());
        let same = Protein::from_bonds(protein.structure().clone(), bonds).unwrap();
        assert_eq!((same.forest(), same.closures()), (protein.forest(), protein.closures()));
        assert!(same.bonds().eq(protein.bonds()) && same.structure() == protein.structure());
    }
}

#[test]
fn a_callers_graph_is_followed_and_written() {
    let protein = read("1hsg.pdb.gz");
    let tether = ["A:25:ASP:OD1", "B:902:MK1:C11"].map(|own| atom(&protein, own));
    let from = |bonds: &[Bond]| {
        Protein::from_bonds(protein.structure().clone(), protein.bonds().chain(bonds.to_vec()))
    };
    let bound = from(&[Bond::new(tether)]).unwrap();
    assert_eq!(bound.forest().joint(tether[1]), Joint::Bond(tether[0]));
    assert_eq!(reread(&bound, Format::Pdb).forest(), bound.forest());
    let mut coordination = Bond::new(tether);
    coordination.kind = BondKind::Metal;
    assert_eq!(from(&[coordination]).unwrap().forest(), protein.forest());

    let crambin = read("1crn.cif.gz");
    let is_bridge =
        |bond: &Bond| bond.atoms.iter().all(|&own| crambin.structure().atoms()[own].name == "SG");
    let reduced = Protein::from_bonds(
        crambin.structure().clone(),
        crambin.bonds().filter(|it| !is_bridge(it)),
    )
    .unwrap();
    assert_eq!(pairs(&reread(&reduced, Format::Mmcif)), pairs(&reduced));

    assert_fails(from(&[Bond::new([3, 3])]), &["3–3", "itself"]);
    assert_fails(from(&[Bond::new([3, 9999])]), &["3–9999", "past the last"]);
    assert_fails(
        from(&Vec::from_iter((1..99).map(|other| Bond::new([0, other])))),
        &["more than 64"],
    );
    assert_fails(
        Protein::from_bonds(read("1l2y.pdb.gz").into_structure(), [Bond::new([0, 400])]),
        &["two models"],
    );
}
