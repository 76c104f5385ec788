//! Torsions that are named by their atoms, rotors, rings and poses.

use glam::DVec3;
use kinscan::cuda::Device;
use kinscan::nalgebra::{Isometry3, Point3, Vector3};
use kinscan::protein::{Edit, FoldTree, Freedom, MoveMask, Protein, Sampler, TorsionTable};
use kinscan::structure::{BondOrder, Format, Selection, Structure};

use crate::support::*;

fn protease() -> Protein {
    read("1hsg.pdb.gz")
}

fn names(protein: &Protein, kind: Freedom, residues: &str) -> Vec<String> {
    let mask = MoveMask::new().free_in(kind, residues.parse().unwrap());
    protein.free_coordinates(&mask).unwrap().names()
}

/// The protein with half a radian added to each number that `mask` frees.
fn twisted(protein: &Protein, mask: &MoveMask) -> Protein {
    let (mut moved, mut internal) = (protein.clone(), protein.internal());
    protein
        .free_indices(mask)
        .unwrap()
        .iter()
        .for_each(|&it| internal.as_flattened_mut()[it] += 0.5);
    moved.set_internal(&internal).unwrap();
    moved
}

#[test]
fn four_atoms_name_the_same_torsions_as_iupac_does() {
    let protein = ubiquitin();
    for (iupac, atoms) in [("phi", "C-N-CA-C"), ("omega", "ca-c-n-ca"), ("chi1", "N-CA-CB-CG1")] {
        let [one, other] =
            [iupac, atoms].map(|it| protein.torsion(id(&format!("A:30:{it}"))).unwrap());
        assert_eq!((one.atoms, one.value, one.index), (other.atoms, other.value, other.index));
        assert_eq!(
            protein
                .torsion(protein.torsion_id(&protein.torsion_over(one.atoms).unwrap()))
                .unwrap()
                .atoms,
            one.atoms
        );
    }
    assert_fails(
        protein.torsion(id("A:30:N-CA-CG1-CD1")),
        &["CA is bonded to N, C, CB, and not to CG1"],
    );
    assert_fails(protein.torsion(id("A:30:N-CX-C-O")), &["second atom", "CG2"]);
    assert_fails(protein.torsion_over([0, 1, 2, 40]), &["bonded in a row"]);
}

#[test]
fn indinavir_has_its_rotatable_bonds_and_each_can_be_set_in_any_tree() {
    let usual = protease();
    let torsions = Vec::from_iter(usual.rotatable_torsions());
    assert_eq!((torsions.len(), names(&usual, Freedom::Amides, "B").len()), (12, 2));
    let riding = usual
        .with_tree(&FoldTree::new().jump("A:25".parse().unwrap(), "B:902".parse().unwrap()))
        .unwrap();
    for (protein, torsion) in torsions.iter().flat_map(|it| [(&usual, it), (&riding, it)]) {
        let mut edited = protein.clone();
        assert_eq!(edited.edit(&[Edit::SetTorsion(protein.torsion_id(torsion), 1.0)]).unwrap(), []);
        assert!(apart(textbook_dihedral(edited.structure(), torsion.atoms), 1.0) < 1e-9);
        assert_same_bonds_and_angles(protein, &edited);
    }
    let free = usual.free_coordinates(&MoveMask::new().free(Freedom::Rotatable)).unwrap();
    let mut moved = usual.clone();
    free.ensemble::<f64>(&Device::Cpu)
        .unwrap()
        .forward(&[-2.0; 12], moved.positions_mut())
        .unwrap();
    assert!(
        free.names().iter().all(|name| apart(moved.torsion(id(name)).unwrap().value, -2.0) < 1e-9)
    );
}

#[test]
fn a_torsion_that_the_tree_cannot_set_is_refused() {
    let mut crambin = read("1crn.cif.gz");
    assert!(crambin.torsion(id("A:3:CA-CB-SG-SG")).is_ok());
    assert_fails(
        crambin.edit(&[Edit::SetTorsion(id("A:3:CA-CB-SG-SG"), 0.0)]),
        &["where the tree is cut"],
    );
}

#[test]
fn a_ligands_rings_stay_closed_when_rings_are_fixed() {
    let protein = protease();
    let kinds = [Freedom::Lengths, Freedom::Angles];
    let mask = kinds.into_iter().fold(MoveMask::new().free(Freedom::Everything), MoveMask::fix);
    assert!(!protein.strains(twisted(&protein, &mask).positions()).unwrap().is_empty());
    assert_same_bonds_and_angles(&protein, &twisted(&protein, &mask.fix(Freedom::Rings)));
}

#[test]
fn hydrogen_rotors_move_only_hydrogens() {
    let mut selection = Selection::default();
    selection.models = vec![1];
    let cage = Protein::new(read("1l2y.pdb.gz").structure().select(&selection).unwrap());
    let rotors = |residue| names(&cage, Freedom::Hydrogens, residue);
    assert_eq!(
        [rotors("A:3"), rotors("A:8"), rotors("A:13")],
        [["A:3:CE1-CZ-OH-HH"], ["A:8:CD-CE-NZ-HZ1"], ["A:13:CA-CB-OG-HG"]]
    );
    // An amide's and arginine's hydrogens stay flat, and the first nitrogen is the root.
    assert_eq!(["A:1", "A:5", "A:16", "A:2"].map(|it| rotors(it).len()), [0, 0, 0, 2]);
    let moved = twisted(&cage, &MoveMask::new().free(Freedom::Hydrogens));
    let shifts = cage
        .positions()
        .iter()
        .zip(moved.positions())
        .map(|(&a, &b)| DVec3::from(a).distance(b.into()));
    let shifted =
        Vec::from_iter(cage.structure().atoms().iter().zip(shifts).filter(|it| it.1 > 1e-9));
    assert!(
        shifted.len() == 25 && shifted.iter().all(|it| it.0.element.is_hydrogen()),
        "{}",
        shifted.len()
    );
}

/// The inhibitor alone, as its records are changed.
fn inhibitor(change: impl Fn(Vec<Record>) -> Vec<Record>) -> Protein {
    assemble(&change(records(&protease()).into_iter().filter(|it| it.number == 902).collect()))
}

#[test]
fn atoms_that_share_a_name_are_told_apart_by_rank() {
    let plain = inhibitor(|mut own| {
        own.iter_mut().for_each(|it| it.atom.name = name(it.atom.element.symbol()));
        own
    });
    let torsions = Vec::from_iter(plain.rotatable_torsions());
    assert_eq!(torsions[0].name.to_string(), "C#1-N#1-C#31-C#32");
    for torsion in torsions {
        assert_eq!(plain.torsion(id(&plain.torsion_id(&torsion).to_string())).unwrap(), torsion);
    }
}

#[test]
fn a_ligands_altlocs_are_no_ring_and_are_sampled_together() {
    let split = inhibitor(|own| with_altlocs(&own, |it| ["C8", "C9"].contains(&&*it.atom.name)));
    assert_eq!(split.rotatable_torsions().count(), 12);
    let sampler = Sampler::new(&split, &MoveMask::new().free(Freedom::Rotatable), 1.0, 0).unwrap();
    assert_eq!(sampler.free_indices().len(), 12);
    let split = inhibitor(|own| {
        with_altlocs(&own, |it| ["C4", "C5", "C6", "C7"].contains(&&*it.atom.name))
    });
    let sampler = Sampler::new(&split, &MoveMask::new().free(Freedom::Rotatable), 1.0, 0).unwrap();
    let own = sampler.free_indices().iter().map(|&it| sampler.internal().as_flattened()[it]);
    let turns = Vec::from_iter(sampler.conformer(0).zip(own).map(|(new, old)| new - old));
    let twins =
        (0..turns.len()).filter(|&at| turns[..at].iter().any(|&it| apart(it, turns[at]) < 1e-9));
    assert_eq!((split.rotatable_torsions().count(), turns.len(), twins.count()), (12, 13, 1));
}

#[test]
fn a_pose_turns_about_the_centroid_and_moves_nothing_else() {
    let (usual, ligand) = (protease(), "B:902".parse().unwrap());
    let riding = usual.with_tree(&FoldTree::new().jump("A:25".parse().unwrap(), ligand)).unwrap();
    let atoms = usual.structure().residues()[usual.find_residue(ligand).unwrap()[0]].atoms();
    let sum: Vector3<f64> =
        usual.positions()[atoms.clone()].iter().map(|&it| Vector3::from(it)).sum();
    let (centroid, motion) =
        (sum / 45.0, Isometry3::new(Vector3::new(1.0, -2.0, 0.5), Vector3::new(0.3, 2.0, -1.0)));
    assert!((Vector3::from(usual.centroid(ligand).unwrap()) - centroid).norm() < 1e-9);
    let mut expected = usual.positions().to_vec();
    expected[atoms.clone()]
        .iter_mut()
        .for_each(|it| *it = (motion * (Point3::from(*it) - centroid) + centroid).into());
    for mut protein in [usual.clone(), riding] {
        protein.edit(&[Edit::Pose(ligand, motion)]).unwrap();
        assert!(largest_shift(protein.positions(), &expected) < 1e-9);
        assert_eq!(protein.positions()[..atoms.start], usual.positions()[..atoms.start]);
    }
}

#[test]
fn a_list_of_torsions_reads_back_as_edits() {
    let (mut protein, mut text) = (protease(), Vec::new());
    let goal = twisted(&protein, &MoveMask::new().free(Freedom::Rotatable));
    TorsionTable::write_list_header(&mut text).unwrap();
    TorsionTable::write_list(&mut text, "a.pdb", &goal, goal.rotatable_torsions()).unwrap();
    let text = String::from_utf8(text).unwrap();
    assert!(text.lines().nth(1).unwrap().starts_with("a.pdb,1,B,902,,MK1,B:902:C1-N1-C31-C32,"));
    protein.edit(&TorsionTable::from_csv(&text).unwrap().edits(&protein).unwrap()).unwrap();
    assert!(largest_shift(protein.positions(), goal.positions()) < 1e-3);
    assert_fails(
        TorsionTable::from_csv(&text.replacen(",902,", ",903,", 1)),
        &["line 2", "not of the row's residue"],
    );
    assert_fails(TorsionTable::from_csv(&text.repeat(2)), &["line 15", "earlier line"]);
}

#[test]
fn the_callers_orders_are_written() {
    let plain = inhibitor(|own| own);
    let is_carbonyl = |atoms: [usize; 2]| plain.length(atoms) < 1.26;
    let bonds = plain.bonds().map(|mut bond| {
        bond.order =
            Some(if is_carbonyl(bond.atoms) { BondOrder::Double } else { BondOrder::Single });
        bond
    });
    let given = Protein::from_bonds(plain.structure().clone(), bonds).unwrap();
    for format in [Format::Pdb, Format::Mmcif, Format::Sdf] {
        assert!(reread(&given, format).bonds().eq(given.bonds()), "{format:?}");
    }
}

#[test]
fn a_protein_is_written_as_sdf_with_its_bonds() {
    let (protein, mut text) = (ubiquitin(), Vec::new());
    protein.structure().write_to(&mut text, Format::Sdf).unwrap();
    assert_eq!(pairs(&Protein::new(Structure::from_bytes(&text).unwrap())), pairs(&protein));
    let again = reread(&protease(), Format::Sdf);
    assert_eq!((again.positions(), pairs(&again)), (protease().positions(), pairs(&protease())));
    assert!(again.bonds().all(|bond| bond.order != Some(BondOrder::Aromatic)));
}

#[test]
fn a_short_bond_of_unknown_order_is_double_only_where_it_can_be() {
    // C1 and C2 are 1.37 Å apart, and C3 and C4 hang from C2 in a row. C1 has the atoms of `group`.
    let is_rotatable = |twist: f64, group: &[(&str, f64, f64)]| {
        let far = DVec3::new(2.12, 1.3 * twist.cos(), 1.3 * twist.sin());
        let chain = [
            ("C1", DVec3::ZERO),
            ("C2", 1.37 * DVec3::X),
            ("C3", far),
            ("C4", far + 1.5 * DVec3::X),
        ];
        let atoms = chain
            .into_iter()
            .chain(group.iter().map(|&(name, x, y)| (name, DVec3::new(x, y, 0.0))));
        let ligand = assemble(&Vec::from_iter(
            atoms.map(|(name, at)| Record::hetero("A", "LIG", 1, name, at)),
        ));
        ligand.rotatable_torsions().any(|it| it.atoms[1..3] == [0, 1])
    };
    let methyl = ("C5", -0.75, -1.3);
    assert!(!is_rotatable(0.1, &[methyl]) && is_rotatable(1.0, &[methyl]));
    assert!(is_rotatable(0.1, &[methyl, ("O1", -0.61, 1.06)]));
    assert!(!is_rotatable(0.1, &[methyl, ("O1", -0.68, 1.18)]));
    let ring = |side: f64| {
        let corners = [
            ("C5", 0.5, 1.0),
            ("C6", 1.5, 1.0),
            ("C7", 2.0, 0.0),
            ("C8", 1.5, -1.0),
            ("C9", 0.5, -1.0),
        ];
        corners.map(|(name, x, y)| (name, -side * x, 0.866 * side * y))
    };
    assert!(is_rotatable(0.1, &ring(1.39)) && !is_rotatable(0.1, &ring(1.52)));
}
