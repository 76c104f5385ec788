//! Stacks against the torsions of one protein at a time, on both devices.

use anyhow::Result;
use kinscan::cuda::Device;
use kinscan::kinematics::Real;
use kinscan::protein::{Protein, TorsionName};
use kinscan::trajectory::{BoxVectors, Dihedrals};

use crate::support::*;

on_both_devices!(
    wrapped_frames_give_the_torsions_of_whole_ones,
    impossible_bonds_are_undefined_frame_by_frame,
    any_atoms_and_any_number_of_frames,
);

fn measure<T: Real>(
    device: &Device,
    list: &Dihedrals,
    positions: &[[f64; 3]],
    boxes: &[BoxVectors<f64>],
) -> Result<Vec<f64>> {
    let positions = Vec::from_iter(positions.iter().map(|it| it.map(T::from_f64)));
    let boxes = Vec::from_iter(boxes.iter().map(|it| it.map(|edge| edge.map(T::from_f64))));
    let mut angles = vec![T::from_f64(9.0); positions.len() / list.atom_count() * list.len()];
    if let Some(gpu) = device.gpu() {
        let stream = gpu.stream()?;
        let (positions, boxes) = (stream.upload(&positions)?, stream.upload(&boxes)?);
        let mut output = stream.upload(&angles)?;
        list.queue(&stream, positions.view(), Some(boxes.view()), output.view_mut())?;
        angles = stream.download(output.view())?;
    } else {
        list.measure(&positions, &boxes, &mut angles)?;
    }
    Ok(angles.into_iter().map(T::to_f64).collect())
}

#[track_caller]
fn check(
    device: &Device,
    list: &Dihedrals,
    stack: (&[[f64; 3]], &[BoxVectors<f64>]),
    expected: &[f64],
) -> Result<()> {
    let singles = measure::<f32>(device, list, stack.0, stack.1)?;
    for (found, error) in
        [(singles, 1e-4), (measure::<f64>(device, list, stack.0, stack.1)?, 1e-12)]
    {
        assert_eq!(found.len(), expected.len());
        for (place, (found, expected)) in found.iter().zip(expected).enumerate() {
            let is_near = crate::angles::difference(*found, *expected).abs() < error;
            let agrees =
                if expected.is_nan() { found.is_nan() } else { is_near && found.abs() < 3.15 };
            assert!(agrees, "angle {place} is {found}, and not {expected}");
        }
    }
    Ok(())
}

fn all_named(protein: &Protein) -> Result<Dihedrals> {
    let of = |residue| TorsionName::ALL.iter().map(move |&it| protein.torsion_atoms(residue, it));
    Ok(protein.dihedrals(protein.monomers().flat_map(of))?)
}

fn one_by_one(protein: &Protein, positions: &[[f64; 3]]) -> Vec<f64> {
    let (mut moved, mut angles) = (protein.clone(), Vec::new());
    for frame in positions.chunks(protein.positions().len()) {
        moved.positions_mut().copy_from_slice(frame);
        for residue in moved.monomers() {
            let value =
                |&name| moved.torsions_of(residue).find(|it| it.name == name).map(|it| it.value);
            angles.extend(TorsionName::ALL.iter().map(|name| value(name).unwrap_or(f64::NAN)));
        }
    }
    angles
}

fn wrapped_frames_give_the_torsions_of_whole_ones(device: &Device) -> Result<()> {
    for (file, count) in
        [("data/1ubq.pdb.gz", 37), ("data/1hsg.pdb.gz", 3), ("data/1crn.cif.gz", 1)]
    {
        let protein = Protein::read(file)?;
        let (list, positions) = (all_named(&protein)?, conformers(&protein, count)?);
        let expected = one_by_one(&protein, &positions);
        check(device, &list, (&positions, &[]), &expected)?;
        for boxes in [growing_boxes(count as usize), growing_boxes(1)] {
            check(device, &list, (&wrapped(&positions, &boxes), &boxes), &expected)?;
        }
    }
    Ok(())
}

fn impossible_bonds_are_undefined_frame_by_frame(device: &Device) -> Result<()> {
    let protein = Protein::read("data/1ubq.pdb.gz")?;
    let (atoms, list) = (protein.positions().len(), all_named(&protein)?);
    let mut positions = protein.positions().repeat(5);
    let [n, ca] = ["N", "CA"].map(|name| protein.find_atom("A:30".parse().unwrap(), name).unwrap());
    positions[2 * atoms + ca][0] += 4.0;
    positions[3 * atoms + ca] = positions[n];
    let mut expected = one_by_one(&protein, &positions);
    positions[4 * atoms + ca][1] = f64::NAN;
    expected.copy_within(3 * list.len()..4 * list.len(), 4 * list.len());
    // In the frame before, the atom was still near enough to one neighbour for some of these.
    let lost = protein.torsions().filter(|it| it.atoms.contains(&ca));
    for torsion in lost {
        let column = TorsionName::ALL.iter().position(|&it| it == torsion.name).unwrap();
        expected[4 * list.len() + torsion.residue * TorsionName::ALL.len() + column] = f64::NAN;
    }
    // Neither a placeholder nor a box with no volume is a box.
    let unit = [[1.0, 0.0, 0.0], [0.0, 1.0, 0.0], [0.0, 0.0, 1.0]];
    for boxes in [&[][..], &[unit], &[[[0.0; 3]; 3]], &[[[f64::NAN; 3]; 3]]] {
        check(device, &list, (&positions, boxes), &expected)?;
    }
    assert_eq!(list.measure(&positions, &[], &mut expected)?, Some(2));

    // A torsion that the topology's own positions spoil is still measured in other frames.
    let mut spoilt = protein.clone();
    spoilt.positions_mut()[ca][0] += 4.0;
    let expected = one_by_one(&protein, protein.positions());
    check(device, &all_named(&spoilt)?, (protein.positions(), &[]), &expected)
}

fn any_atoms_and_any_number_of_frames(device: &Device) -> Result<()> {
    let protein = Protein::read("data/1ubq.pdb.gz")?;
    let count = protein.positions().len();
    // The first torsion ends with the stack's very last atom.
    let atoms = |at: usize| [3 * at, 3 * at + 170, 3 * at + 390, count - 1 - at];
    for (torsions, frames) in [(1, 1100), (17, 6), (33, 1), (0, 2), (3, 0)] {
        let list = protein.dihedrals((0..torsions).map(atoms))?;
        let expected = Vec::from_iter((0..torsions).map(|at| protein.dihedral(atoms(at))));
        check(device, &list, (&protein.positions().repeat(frames), &[]), &expected.repeat(frames))?;
    }
    let line = [0.0, 1.0, 2.0, 4.0].map(|x| [x, 0.0, 0.0]);
    check(device, &Dihedrals::new(4, [Some([0, 1, 2, 3]), None])?, (&line, &[]), &[f64::NAN; 2])?;
    check(device, &Dihedrals::new(4, [None])?, (&line, &[]), &[f64::NAN])
}

#[test]
fn wrong_atoms_and_lengths_are_refused() -> Result<()> {
    assert_refused(Dihedrals::new(4, [[0, 1, 2, 4]]), "past the last of 4");
    assert_refused(Dihedrals::new(0, [None]), "cannot have 0 atoms");
    let (list, points) = (Dihedrals::new(4, [[0, 1, 2, 3]])?, [[0.0; 3]; 12]);
    assert_refused(list.renumbered(6, |atom| 2 * atom), "past the last of 6");
    assert_refused(list.measure(&points[1..], &[], &mut [0.0; 3]), "not a number of frames of 4");
    assert_refused(list.measure(&points, &growing_boxes(2), &mut [0.0; 3]), "2 boxes for 3 frames");
    assert_refused(list.measure(&points, &[], &mut [0.0; 2]), "but 3 is needed");
    Ok(())
}
