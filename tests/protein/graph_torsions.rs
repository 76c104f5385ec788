//! Torsions follow the bond graph, mean nothing over an impossible bond, and keep their values in any tree.

use glam::DVec3;
use kinscan::cuda::Device;
use kinscan::protein::{BuildOptions, Edit, FoldTree, Freedom, MoveMask, Protein};
use kinscan::solve::{FitOptions, Target, fit};

use crate::support::*;

fn measured(protein: &Protein, descriptions: [&str; 4]) -> f64 {
    textbook_dihedral(protein.structure(), descriptions.map(|own| atom(protein, own)))
}

fn assert_can_be_set(protein: &Protein, torsion: &str) {
    let mut protein = protein.clone();
    protein.edit_strictly(&[Edit::SetTorsion(id(torsion), -1.0)]).unwrap();
    assert!(apart(value(&protein, torsion), -1.0) < 1e-9);
    let place = protein.torsion_place(&protein.torsion(id(torsion)).unwrap()).expect(torsion);
    assert!(apart(protein.internal().as_flattened()[place], -1.0) < 1e-9);
}

/// Octaglycine, closed head to tail: a ninth residue is fitted onto the first, and taken away.
fn ring(seed: f64) -> Protein {
    let mut options = BuildOptions::default();
    (options.phi, options.psi) = (Some(-1.6), Some(seed));
    let mut chain = [Protein::build(&["GGGGGGGGG".parse().unwrap()], &options).unwrap()];
    let goals =
        (0..3).flat_map(|own| [own, own + 32].map(|atom| (atom, chain[0].positions()[own], 1.0)));
    let target = Target::new(goals).unwrap();
    assert!(
        fit::<f64>(&mut chain, &[target], &FitOptions::default(), &Device::Cpu).unwrap()[0]
            .rmsd_after
            < 1e-3
    );
    assemble(&records(&chain[0])[..32])
}

#[test]
fn torsions_run_across_a_head_to_tail_bond() {
    let mut protein = ring(0.5);
    for (torsion, atoms) in [
        ("A:1:phi", ["A:8:GLY:C", "A:1:GLY:N", "A:1:GLY:CA", "A:1:GLY:C"]),
        ("A:8:psi", ["A:8:GLY:N", "A:8:GLY:CA", "A:8:GLY:C", "A:1:GLY:N"]),
        ("A:8:omega", ["A:8:GLY:CA", "A:8:GLY:C", "A:1:GLY:N", "A:1:GLY:CA"]),
    ] {
        assert!(apart(value(&protein, torsion), measured(&protein, atoms)) < 1e-6);
        assert_eq!(protein.torsion_place(&protein.torsion(id(torsion)).unwrap()), None);
        // Turning that bond alone would leave the value as it is.
        assert_fails(protein.edit(&[Edit::TurnTorsion(id(torsion), 0.1)]), &["A:1:GLY:N", "cut"]);
    }
    // All the torsions of another closed ring together do give that ring's.
    let other = ring(-0.3);
    let edits = other.torsions().filter(|own| own.index.is_some());
    protein
        .edit(&Vec::from_iter(
            edits.map(|own| Edit::SetResidueTorsion(own.residue, own.name, own.value)),
        ))
        .unwrap();
    assert!(protein.torsions().zip(other.torsions()).all(|(a, b)| apart(a.value, b.value) < 0.02));
}

#[test]
fn torsions_run_into_caps_that_are_residues_or_patches() {
    let whole = assemble(&stretch(22..=24));
    for (residue, patched) in [("ILE", true), ("NILE", true), ("ILE", false)] {
        let mut atoms = Vec::new();
        for own in stretch(22..=24) {
            let (cap, atom) = match (own.number, own.atom.name.as_str()) {
                (23, _) => ("", [&*own.atom.name; 2]),
                (22, "CA") => ("ACE", ["CH3", "CAY"]),
                (22, "C") => ("ACE", ["C", "CY"]),
                (22, "O") => ("ACE", ["O", "OY"]),
                (24, "N") => ("NME", ["N", "NT"]),
                (24, "CA") => ("NME", ["CH3", "CAT"]),
                _ => continue,
            };
            let (residue, number) =
                if patched || cap.is_empty() { (residue, 23) } else { (cap, own.number) };
            atoms.push(Record::hetero(
                "A",
                residue,
                number,
                atom[usize::from(patched)],
                own.position,
            ));
        }
        let protein = assemble(&atoms);
        for torsion in ["A:23:phi", "A:23:psi", "A:23:omega", "A:23:chi2"] {
            assert!(apart(value(&protein, torsion), value(&whole, torsion)) < 1e-9, "{torsion}");
            assert_can_be_set(&protein, torsion);
        }
    }
}

#[test]
fn a_methyl_on_the_first_nitrogen_gives_no_phi() {
    let mut atoms = stretch(23..=24);
    atoms.insert(0, Record::hetero("A", "ILE", 23, "CN", position(&stretch(22..=22), 22, "C")));
    assert_fails(assemble(&atoms).torsion(id("A:23:phi")), &["has no phi"]);
}

#[test]
fn torsions_run_into_a_link_of_the_chain_that_is_no_amino_acid() {
    let whole = assemble(&stretch(22..=28));
    for is_last in [false, true] {
        let mut atoms = stretch(22..=28);
        for own in atoms.iter_mut().filter(|own| (24..=26).contains(&own.number)) {
            let atom = format!("{}{}", own.atom.name, own.number - 23);
            *own = Record::hetero("A", "CRO", 25, &atom, own.position);
        }
        atoms.sort_by_key(|own| is_last && own.number == 25);
        let protein = assemble(&atoms);
        for torsion in ["A:23:psi", "A:23:omega", "A:27:phi"] {
            assert!(apart(value(&protein, torsion), value(&whole, torsion)) < 1e-9, "{torsion}");
            assert_can_be_set(&protein, torsion);
        }
    }
}

#[test]
fn a_wrapped_frame_with_no_box_has_no_torsions_over_its_long_bonds() {
    let (whole, mut atoms) = (assemble(&stretch(1..=76)), stretch(1..=76));
    atoms.iter_mut().for_each(|own| own.position.y = (own.position.y - 30.0).rem_euclid(50.0));
    let mut protein = assemble(&atoms);
    assert!(protein.warning().unwrap().contains("seems wrapped"));
    assert!((200..370).contains(&protein.torsions().count()));
    for own in protein.torsions() {
        assert!(apart(own.value, whole.dihedral(own.atoms)) < 1e-9);
    }
    assert_fails(
        protein.edit(&[Edit::SetTorsion(id("A:3:phi"), 1.0)]),
        &["has no phi, as", "Å from"],
    );
    assert_eq!(whole.warning(), None);
}

#[test]
fn a_frame_that_was_wrapped_a_residue_at_a_time_is_warned_of() {
    let shifted = |numbers: std::ops::Range<i32>| {
        let mut atoms = stretch(1..=30);
        atoms
            .iter_mut()
            .filter(|own| numbers.contains(&own.number))
            .for_each(|own| own.position.x += 50.0);
        assemble(&atoms).warning()
    };
    assert!(shifted(10..14).unwrap().contains("seems wrapped"));
    // This may as well be two chains that are numbered as one.
    assert_eq!(shifted(10..31), None);
}

#[test]
fn placeholders_at_the_origin_have_no_torsions() {
    // The second time, the origin is just where the first of them belongs.
    for shift in [DVec3::ZERO, position(&stretch(2..=2), 2, "CG")] {
        let mut atoms = stretch(1..=3);
        for own in &mut atoms {
            let is_absent = ["CG", "CD", "OE1", "NE2"].iter().any(|atom| own.is(2, atom));
            own.position = if is_absent { DVec3::ZERO } else { own.position - shift };
        }
        let protein = assemble(&atoms);
        assert!(protein.torsions_of(1).map(|own| own.name.as_str()).eq(["phi", "psi", "omega"]));
        assert!(protein.warning().unwrap().contains("placeholders at the origin"));
    }
    // One atom may well lie there.
    let (mut atoms, origin) = (stretch(1..=3), position(&stretch(2..=2), 2, "CA"));
    atoms.iter_mut().for_each(|own| own.position -= origin);
    assert_eq!(assemble(&atoms).warning(), None);
}

#[test]
fn placeholders_far_away_are_not_taken_for_a_wrapped_frame() {
    for place in [DVec3::splat(9999.999), DVec3::splat(-999.0), DVec3::new(500.0, 0.0, 0.0)] {
        let mut atoms = stretch(1..=3);
        let is_absent = |own: &&mut Record| ["CD", "OE1", "NE2"].iter().any(|it| own.is(2, it));
        atoms.iter_mut().filter(is_absent).for_each(|own| own.position = place);
        assert!(assemble(&atoms).warning().unwrap().starts_with("some atoms are placeholders"));
    }
}

#[test]
fn a_wrapped_frame_is_told_why_its_cell_is_of_no_use() {
    let mut atoms = stretch(1..=76);
    atoms.iter_mut().for_each(|own| own.position.y = (own.position.y - 30.0).rem_euclid(50.0));
    let mut text = Vec::new();
    assemble(&atoms).structure().write_to(&mut text, kinscan::structure::Format::Pdb).unwrap();
    let text = String::from_utf8(text).unwrap();
    let lines = Vec::from_iter(text.lines().filter(|it| it.starts_with("ATOM"))).join("\n");
    for (edge, group, cause) in [(50.0, "P 21 21 21", "not a P1"), (80.0, "P 1", "does not fit")] {
        let cell = format!("CRYST1{edge:9.3}{edge:9.3}{edge:9.3}  90.00  90.00  90.00 {group}");
        let file = format!("{cell}\n{lines}\n");
        let structure = kinscan::structure::Structure::from_bytes(file.as_bytes()).unwrap();
        let warning = Protein::new(structure).warning().unwrap();
        assert!(warning.contains(cause), "{warning}");
    }
}

/// Ubiquitin with a gap and altlocs, in trees that run both ways and have jumps on turning atoms.
fn trees() -> [Protein; 3] {
    let mut atoms = with_altlocs(&stretch(1..=76), |own| {
        own.number == 11 && own.atom.name.len() > 1 && own.atom.name != "CA"
    });
    atoms.retain(|own| !(15..17).contains(&own.number) && !own.is(27, "CD") && !own.is(6, "O"));
    let (usual, at) = (assemble(&atoms), |text: &str| text.parse().unwrap());
    let folded = FoldTree::new().root(at("A:30")).cut(at("A:46")).jump(at("A:20"), at("A:70"));
    [FoldTree::new(), FoldTree::new().root(at("A:40")), folded]
        .map(|it| usual.with_tree(&it).unwrap())
}

#[test]
fn a_torsions_place_never_holds_another_number() {
    for protein in trees() {
        let (internal, mut placed) = (protein.internal(), 0);
        for own in protein.torsions() {
            let number = |index: usize| internal.as_flattened()[index];
            let holds_it = own.index.is_some_and(|index| apart(number(index), own.value) < 1e-9);
            assert_eq!(protein.torsion_place(&own), own.index.filter(|_| holds_it), "{own:?}");
            placed += usize::from(holds_it);
        }
        assert!(placed > 280);
    }
}

#[test]
fn an_ensemble_from_a_mask_takes_and_gives_named_values_in_any_tree() {
    for protein in trees() {
        let mask = MoveMask::new()
            .free(Freedom::Torsions)
            .fix(Freedom::Rings)
            .free_in(Freedom::Lengths, "A:3".parse().unwrap());
        let mask =
            ["A:46:psi", "A:47:phi"].iter().fold(mask, |mask, own| mask.fix_torsion(id(own)));
        let free = protein.free_coordinates(&mask).unwrap();
        let (mut ensemble, mut moved) = (free.ensemble(&Device::Cpu).unwrap(), protein.clone());
        ensemble.forward(&free.values(), moved.positions_mut()).unwrap();
        assert!(largest_shift(moved.positions(), protein.positions()) < 1e-9);

        let mut random = Random(5);
        let values: Vec<f64> =
            free.values().iter().map(|own| own + 0.3 * random.vector().x).collect();
        ensemble.forward(&values, moved.positions_mut()).unwrap();
        for ((torsion, name), (own, value)) in
            free.torsions().iter().zip(free.names()).zip(free.values().iter().zip(values))
        {
            let Some(torsion) = torsion else {
                assert!(name.starts_with("A:3:ILE:") && name.ends_with(":length"), "{name}");
                continue;
            };
            assert!(apart(*own, torsion.value) < 1e-9, "{name}");
            assert!(apart(moved.dihedral(torsion.atoms), value) < 1e-9, "{name}");
        }
        let names = free.names();
        assert!(["A:11:chi2", "A:11:chi2.B"].iter().all(|&own| names.iter().any(|it| it == own)));
    }
}
