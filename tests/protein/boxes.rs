//! Molecules that a periodic box has split.

use glam::{DMat3, DVec3};
use kinscan::cuda::Device;
use kinscan::kinematics::Plan;
use kinscan::protein::{Edit, InternalCoordinates, MoveMask, Protein};
use kinscan::structure::{Cell, Format, StructureBuilder};

use crate::internal_file::to_json;
use crate::support::*;

#[test]
fn a_molecule_split_across_a_box_behaves_as_the_whole_one() {
    for file in ["1l2y.pdb.gz", "1hsg.pdb.gz"] {
        let mut atoms = records(&read(file));
        let mut whole = assemble(&atoms);
        let edge = 70.0;
        let centre = atoms[atoms.len() / 2].position.lerp(atoms[atoms.len() / 8].position, 0.5);
        for own in &mut atoms {
            own.position -= edge * ((own.position - centre) / edge).floor();
        }
        let mut builder = builder(&atoms);
        builder.set_cell(Cell::new([edge; 3], [90.0; 3]));
        let mut split = Protein::new(builder.build().unwrap());
        assert_eq!(
            (roots(&split), split.closures().len()),
            (roots(&whole), whole.closures().len())
        );
        assert_same_torsions(&split, &whole);
        assert_round_trip(&split);
        let edit = [Edit::TurnTorsion(id("A:5:psi"), 0.3)];
        assert_eq!(split.edit(&edit).unwrap(), whole.edit(&edit).unwrap());
        assert_same_torsions(&split, &whole);
        split.make_whole();
        let ends = [0, 290];
        assert!((textbook_length(split.structure(), ends) - whole.length(ends)).abs() < 1e-9);
    }
}

/// One model for each edge, wrapped into a box with the angles 90°, 90° and 60° whose faces go through
/// the middle of the atoms.
fn wrapped(atoms: &[Record], edges: &[f64]) -> Protein {
    let centre = atoms.iter().map(|own| own.position).sum::<DVec3>() / atoms.len() as f64;
    let mut builder = StructureBuilder::new();
    for (number, &edge) in (1..).zip(edges) {
        let cell =
            edge * DMat3::from_cols(DVec3::X, DVec3::new(0.5, 0.75_f64.sqrt(), 0.0), DVec3::Z);
        let wrap = |own: &Record| {
            let steps = (cell.inverse() * (own.position - centre)).floor();
            Record { position: own.position - cell * steps, ..*own }
        };
        builder.begin_model(number);
        builder.set_cell(Cell::new([edge; 3], [90.0, 90.0, 60.0]));
        add_records(&mut builder, &Vec::from_iter(atoms.iter().map(wrap)));
    }
    Protein::new(builder.build().unwrap())
}

fn assert_no_stretched_bond(protein: &Protein, positions: &[[f64; 3]]) {
    let length = |[a, b]: [usize; 2]| DVec3::from(positions[a]).distance(positions[b].into());
    assert!(pairs(protein).into_iter().all(|pair| length(pair) < 2.2));
}

#[test]
fn every_route_gives_the_whole_molecules_torsions_in_each_models_own_box() {
    let atoms = stretch(1..=76);
    let (whole, split) = (assemble(&atoms), wrapped(&atoms, &[70.0, 76.0, 64.0]));
    assert!(largest_shift(split.positions(), split.structure().positions()) > 60.0);
    assert_eq!((split.warning(), roots(&split)), (None, 3));
    assert_no_stretched_bond(&split, split.positions());

    let mut inverse = vec![[0.0; 4]; split.forest().row_count()];
    Plan::new(split.forest(), &Device::Cpu)
        .unwrap()
        .inverse(split.positions(), &mut inverse)
        .unwrap();
    assert_eq!(inverse, split.internal());
    let expected = whole.torsions().collect::<Vec<_>>().repeat(3);
    assert_eq!(split.torsions().count(), expected.len());
    for (own, expected) in split.torsions().zip(expected) {
        let number = inverse.as_flattened()[split.torsion_place(&own).unwrap()];
        assert!(apart(own.value, expected.value) < 1e-9 && apart(number, expected.value) < 1e-9);
    }

    let free = split.free_coordinates(&MoveMask::new().free_torsion(id("A:30:psi"))).unwrap();
    let mut positions = split.positions().to_vec();
    free.ensemble(&Device::Cpu).unwrap().forward(&[1.0, 2.0, 3.0], &mut positions).unwrap();
    assert_no_stretched_bond(&split, &positions);
}

#[test]
fn files_keep_the_wrapping_that_they_came_with() {
    let mut split = wrapped(&stretch(1..=76), &[70.0, 76.0]);
    let listed = split.structure().positions().to_vec();
    let rebuilt = InternalCoordinates::from_json(&to_json(&split)).unwrap().to_structure().unwrap();
    assert!(largest_shift(rebuilt.positions(), &listed) < 1e-9);
    assert_eq!(rebuilt.model_cell(1), split.structure().model_cell(1));

    split.edit(&[Edit::TurnTorsion(id("A:30:psi"), 1.0)]).unwrap();
    let still = split.find_atom("A:30".parse().unwrap(), "C").unwrap();
    assert_eq!(split.structure().positions()[..=still], listed[..=still]);
    for format in [Format::Pdb, Format::Mmcif] {
        let read = reread(&split, format);
        assert_eq!(pairs(&read), pairs(&split));
        assert!(largest_shift(read.positions(), split.positions()) < 2e-3);
    }
}

#[test]
fn a_wrapped_frame_may_be_put_in_the_place_of_the_positions() {
    let mut protein = wrapped(&stretch(1..=76), &[70.0]);
    let (frame, internal) = (protein.structure().positions().to_vec(), protein.internal());
    protein.make_whole();
    protein.positions_mut().copy_from_slice(&frame);
    assert_eq!((protein.structure().positions(), protein.internal()), (&*frame, internal));
}

#[test]
fn ligands_and_disulfides_are_found_across_faces_and_their_chains_come_together() {
    for file in ["1tii.pdb.gz", "5hh6.cif.gz"] {
        let atoms = records(&read(file));
        let (whole, split) = (assemble(&atoms), wrapped(&atoms, &[150.0]));
        assert_eq!(pairs(&split), pairs(&whole));
        assert_eq!(split.forest(), whole.forest());
        assert_no_stretched_bond(&split, split.positions());
    }
}
