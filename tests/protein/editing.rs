//! Setting and turning torsions, lengths, angles and jumps.

use kinscan::protein::{BondKind, ClosureKind, Edit, Protein};
use kinscan::structure::{Link, LinkKind};
use nalgebra::{Isometry3, Vector3};

use crate::support::*;

#[test]
fn what_is_beyond_the_bond_follows_and_nothing_else_moves() {
    let before = ubiquitin();
    let (after, strains) = turn(&before, "A:30:psi", 60.0);
    assert!(strains.is_empty());
    for (old, new) in records(&before).iter().zip(records(&after)) {
        let beyond = old.is(30, "O") || (31..=76).contains(&old.number);
        assert_eq!(old.position != new.position, beyond, "{} {}", old.number, old.atom.name);
    }
    let (after, strains) = turn(&before, "A:45:chi2", 60.0);
    assert!(strains.is_empty() && !moved(&before, &after, "A:45:PHE:CG"));
    assert_moved_together(&before, &after, ["A:45:PHE:CD1", "A:45:PHE:CD2"]);
}

#[test]
fn strained_closures_are_reported_with_both_lengths() {
    let (_, strains) = turn(&ubiquitin(), "A:19:chi1", 60.0);
    let [ring] = &strains[..] else { panic!("{strains:?}") };
    let lengths = format!("from {:.2} Å to {:.2} Å", ring.before, ring.after);
    assert_eq!(ring.to_string(), format!("the ring bond A:19:PRO:N to A:19:PRO:CD goes {lengths}"));
    // Proline's phi turns about an axis through that bond's end, and only bends it.
    assert!(turn(&ubiquitin(), "A:19:phi", 60.0).1[0].to_string().ends_with("°"));
    let (_, strains) = turn(&read("1crn.cif.gz"), "A:20:psi", 60.0);
    assert_eq!(
        strains.iter().map(|own| own.closure.kind).collect::<Vec<_>>(),
        [ClosureKind::Disulfide; 3]
    );
}

#[test]
fn a_refused_edit_changes_nothing() {
    let mut protein = read("1crn.cif.gz");
    let before = protein.positions().to_vec();
    let good = Edit::TurnTorsion(id("A:44:psi"), 1.0);
    let tearing = Edit::TurnTorsion(id("A:20:psi"), 1.0);
    assert_fails(protein.edit_strictly(&[good, tearing]), &["A:3:CYS:SG to A:40:CYS:SG"]);
    assert_fails(protein.edit(&[good, Edit::SetTorsion(id("A:20:psi"), f64::NAN)]), &["finite"]);
    assert_fails(protein.edit(&[good, Edit::SetLength([0, 9], 1.0)]), &["not a bond"]);
    assert_fails(protein.edit(&[good, Edit::SetLength([0, 999], 1.0)]), &["no atom 999"]);
    assert_fails(
        protein.edit(&[good, Edit::SetJump(1, Isometry3::identity())]),
        &["no root or jump"],
    );
    assert_eq!(protein.positions(), before);
    protein.edit_strictly(&[good]).unwrap();
    assert_ne!(protein.positions(), before);
}

#[test]
fn edits_apply_in_order_to_every_model_with_their_hydrogens() {
    let mut protein = read("1l2y.pdb.gz");
    let before = protein.clone();
    let psi = id("A:10:psi");
    let edits =
        [Edit::TurnTorsion(psi, 2.0), Edit::SetTorsion(psi, 1.0), Edit::TurnTorsion(psi, 0.5)];
    assert!(protein.edit(&edits).unwrap().is_empty());
    assert_same_bonds_and_angles(&before, &protein);
    let residues = protein.find_residue(psi.residue).unwrap();
    assert_eq!(residues.len(), 38);
    for residue in residues {
        assert!(
            apart(protein.torsion_altlocs(residue, psi.name).next().unwrap().value, 1.5) < 1e-9
        );
    }
}

#[test]
fn the_chain_past_a_gap_follows_every_earlier_torsion() {
    let mut atoms = records(&ubiquitin());
    atoms.retain(|own| !(21..30).contains(&own.number));
    let before = assemble(&atoms);
    for torsion in ["A:10:psi", "A:19:omega", "A:20:phi"] {
        let (after, _) = turn(&before, torsion, 30.0);
        assert_moved_together(&before, &after, ["A:20:SER:O", "A:50:LEU:CD1"]);
    }
    assert!(!moved(&before, &turn(&before, "A:20:chi1", 30.0).0, "A:50:LEU:CD1"));
}

#[test]
fn every_altloc_turns_and_stays_attached() {
    let atoms = records(&ubiquitin());
    let patterns: [fn(&Record) -> bool; 4] = [
        |own| own.number == 20,
        |own| (18..=23).contains(&own.number),
        |own| own.number == 20 && ["CA", "CB", "OG"].contains(&&*own.atom.name),
        |own| own.number <= 20,
    ];
    for pattern in patterns {
        let before = assemble(&with_altlocs(&atoms, pattern));
        for torsion in ["A:5:psi", "A:19:omega", "A:20:phi", "A:20:psi", "A:20:omega", "A:20:chi1"]
        {
            let (after, strains) = turn(&before, torsion, 60.0);
            assert!(strains.is_empty(), "{torsion}: {strains:?}");
            let twins = ["A:20:SER:OG.A", "A:20:SER:OG.B"].map(|own| atom(&before, own));
            assert!(after.length(twins) < 0.2, "{torsion}");
        }
    }
}

#[test]
fn an_altloc_that_misses_the_chain_is_reported_and_keeps_its_other_torsions() {
    let mut atoms = with_altlocs(&records(&ubiquitin()), |own| (40..=46).contains(&own.number));
    // Tilts the second altloc's axis by some 15°, which leaves its far end ångströms from the chain.
    let is_tilted = |own: &&mut Record| own.is(40, "CA") && own.atom.altloc == Some('B');
    atoms.iter_mut().find(is_tilted).unwrap().position += 0.25;
    let before = assemble(&atoms);
    let (after, strains) = turn(&before, "A:40:psi", 90.0);
    assert_eq!(Vec::from_iter(strains.iter().map(|own| own.closure.kind)), [ClosureKind::Altloc]);
    let (back, _) = turn(&after, "A:40:psi", -90.0);
    assert!(largest_shift(before.positions(), back.positions()) < 1e-9);
}

#[test]
fn a_metal_bond_or_declared_contact_is_strained_as_a_closure_bond_is() {
    let mut lactamase = read("5hh6.cif.gz");
    let zinc = lactamase.bonds().find(|bond| bond.kind == BondKind::Metal).unwrap();
    let holder = lactamase.residue_id(lactamase.structure().residue_of(zinc.atoms[0]));
    let edit = [Edit::TurnTorsion(id(&format!("{holder}:chi1")), 2.0)];
    assert_fails(lactamase.edit_strictly(&edit), &["the metal bond", "ZN"]);
    assert!(lactamase.edit(&edit).unwrap().iter().any(|own| own.closure.atoms == zinc.atoms));

    let helix = ubiquitin();
    let mut builder = builder(&records(&helix));
    let pair = ["A:25:ASN:O", "A:29:LYS:N"].map(|own| atom(&helix, own));
    builder.add_link(Link::new(pair, LinkKind::Noncovalent));
    let helix = Protein::new(builder.build().unwrap());
    assert_eq!(turn(&helix, "A:27:psi", 40.0).1[0].closure.kind, ClosureKind::Contact);
    assert_eq!(turn(&helix, "A:30:psi", 40.0).1, []);
}

#[test]
fn setting_a_torsion_keeps_its_altlocs_distinct() {
    let mut protein = read("5hh6.cif.gz");
    let chi1 = "chi1".parse().unwrap();
    let residue =
        protein.monomers().find(|&own| protein.torsion_altlocs(own, chi1).count() == 2).unwrap();
    let old: Vec<_> = protein.torsion_altlocs(residue, chi1).collect();
    protein.edit(&[Edit::SetResidueTorsion(residue, chi1, 1.0)]).unwrap();
    let new: Vec<_> = protein.torsion_altlocs(residue, chi1).collect();
    assert!(apart(new[0].value, 1.0) < 1e-9);
    assert!(apart(new[1].value - 1.0, old[1].value - old[0].value) < 1e-9);
}

#[test]
fn any_length_angle_and_jump_can_be_set() {
    let mut protein = ubiquitin();
    let find = |number: i32, name| {
        protein.find_atom(format!("A:{number}").parse().unwrap(), name).unwrap()
    };
    let [n, ca, c, cb] = ["N", "CA", "C", "CB"].map(|name| find(30, name));
    protein.edit(&[Edit::SetLength([c, ca], 1.7)]).unwrap();
    for atoms in [[n, ca, c], [cb, ca, n], [c, ca, cb], [cb, ca, c]] {
        let angle = protein.angle(atoms) + 0.1;
        protein.edit(&[Edit::SetAngle(atoms, angle)]).unwrap();
        assert!((textbook_angle(protein.structure(), atoms) - angle).abs() < 1e-9);
    }
    assert!((textbook_length(protein.structure(), [ca, c]) - 1.7).abs() < 1e-9);
    assert_fails(protein.edit(&[Edit::SetAngle([c, ca, cb], 3.1)]), &["reachable"]);

    let before = protein.clone();
    let motion = Isometry3::new(Vector3::new(1.0, 2.0, 3.0), Vector3::new(0.3, -0.2, 1.0));
    protein.edit(&[Edit::SetJump(0, motion * before.jump(0).unwrap())]).unwrap();
    let expected = motion * nalgebra::Point3::from(before.positions()[cb]);
    assert!(largest_shift(&[expected.into()], &[protein.positions()[cb]]) < 1e-9);
    assert!(!moved(&before, &protein, "A:77:HOH:O"));
}

#[test]
fn angles_at_a_root_can_be_set() {
    let mut protein = read("1l2y.pdb.gz");
    let [n, ca, h1, h2] = ["N", "CA", "H1", "H2"]
        .map(|name| protein.find_atom("A:1".parse().unwrap(), name).unwrap());
    for atoms in [[h1, n, ca], [h1, n, h2]] {
        protein.edit(&[Edit::SetAngle(atoms, 2.0)]).unwrap();
        assert!((protein.angle(atoms) - 2.0).abs() < 1e-9);
    }
}
