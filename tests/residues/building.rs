//! Atoms from torsions, against `Protein::build` and against what the atoms themselves show.

use std::f64::consts::PI;

use anyhow::Result;
use glam::{DMat3, DMat4, DVec3};
use kinscan::cuda::Device;
use kinscan::protein::{BuildOptions, Protein};
use kinscan::residues::Width;

use crate::support::*;

on_both_devices!(
    chains_are_those_of_protein_build,
    given_lengths_and_angles_are_kept,
    a_chains_own_frames_give_its_atoms,
    groups_follow_their_atoms,
    unknown_kinds_are_built_as_alanine,
    a_masked_residue_ends_a_chain,
    unused_numbers_may_be_nan,
    pairs_may_have_any_length,
    f32_stays_close_to_f64,
);

const PROLINE: i64 = 14;

/// Random torsions, but for proline's chi angles, which are those that close its ring.
fn torsion_rows(kinds: &[i64]) -> Vec<[f64; 7]> {
    let mut rows = numbers(11, 7 * kinds.len(), -9.0..9.0).as_chunks().0.to_vec();
    for (row, _) in rows.iter_mut().zip(kinds).filter(|(_, kind)| **kind == PROLINE) {
        [row[3], row[4]] = [28.0, -35.0].map(f64::to_radians);
    }
    rows
}

/// The atoms that `Protein::build` gives, in the frame of the first residue.
fn expected(kinds: &[i64], rows: &[[f64; 7]], width: Width) -> Result<Vec<f64>> {
    const NAMES: [&str; 7] = ["phi", "psi", "omega", "chi1", "chi2", "chi3", "chi4"];
    let mut options = BuildOptions::default();
    for (index, (&kind, row)) in kinds.iter().zip(rows).enumerate() {
        let chis = if kind == PROLINE { 0 } else { CHI_COUNTS[kind as usize] };
        for (name, &value) in NAMES.iter().zip(&row[..3 + chis]) {
            options.torsions.push((format!("A:{}:{name}", index + 1).parse()?, value));
        }
    }
    let sequence: String = kinds.iter().map(|&kind| char::from(LETTERS[kind as usize])).collect();
    let protein = Protein::build(&[sequence.parse()?], &options)?;
    let places: Vec<Option<usize>> = match width {
        Width::Atom14 => protein.atom14().iter().flat_map(|row| row.atoms).collect(),
        _ => protein.atom37().iter().flat_map(|row| row.atoms).collect(),
    };
    let at = |atom: usize| DVec3::from(protein.positions()[atom]);
    let x = (at(2) - at(1)).normalize();
    let y = (at(0) - at(1)).reject_from(x).normalize();
    let into_first = DMat3::from_cols(x, y, x.cross(y)).transpose();
    let place =
        |atom: Option<usize>| atom.map_or(DVec3::ZERO, |atom| into_first * (at(atom) - at(1)));
    Ok(places.into_iter().flat_map(|atom| place(atom).to_array()).collect())
}

fn chains_are_those_of_protein_build(device: &Device) -> Result<()> {
    // Around the sizes of a warp, of one look back, and of a thread's span.
    let lengths = [1, 2, 31, 0, 32, 33, 200, 1025, 4200];
    for form in FORMS {
        let mut batch =
            Batch::random(form, &lengths[..if form.width == Width::Atom14 { 9 } else { 7 }], 1);
        batch.kinds.iter_mut().for_each(|kind| *kind %= 20);
        let (mut torsions, mut atoms) = (Vec::new(), Vec::new());
        for ends in batch.offsets.windows(2).filter(|ends| ends[0] < ends[1]) {
            let kinds = &batch.kinds[ends[0] as usize..ends[1] as usize];
            let rows = torsion_rows(kinds);
            torsions.extend(form.encode(&rows));
            atoms.extend(expected(kinds, &rows, form.width)?);
        }
        batch.inputs[0] = torsions;
        let error = difference(&batch.build::<f64>(device, false)?.positions, &atoms);
        println!("{form:?}: {error:.1e} Å");
        assert!(error < 1e-9);
    }
    Ok(())
}

fn given_lengths_and_angles_are_kept(device: &Device) -> Result<()> {
    let batch = Batch::random(PLAIN, &[70], 2).with_geometry();
    let positions = batch.build::<f64>(device, false)?.positions;
    let backbone: Vec<DVec3> =
        (0..3 * 70).map(|atom| point(&positions, atom / 3 * 14 + atom % 3)).collect();
    for (bond, atoms) in backbone.windows(3).enumerate() {
        assert!((atoms[0].distance(atoms[1]) - batch.inputs[2][bond]).abs() < 1e-11);
        let angle = (atoms[0] - atoms[1]).angle_between(atoms[2] - atoms[1]);
        assert!((angle - batch.inputs[3][bond]).abs() < 1e-11);
    }
    let (torsions, defined) = batch.measure::<f64>(device, &positions, &[])?;
    let mut checked = (0..7 * 70).filter(|&at| defined[at] == 1);
    assert!(checked.clone().count() > 3 * 70);
    assert!(checked.all(|at| angle_between(torsions[at], batch.inputs[0][at]) < 1e-11));
    Ok(())
}

fn a_chains_own_frames_give_its_atoms(device: &Device) -> Result<()> {
    let mut batch = Batch::random(PLAIN, &[40, 300], 3).with_geometry();
    let chained = batch.build::<f64>(device, true)?;
    assert_eq!(matrix(&chained.groups, 8 * 40), DMat4::IDENTITY);
    batch.inputs[1] = chained.groups.chunks(128).flat_map(|groups| groups[..16].to_vec()).collect();
    let placed = batch.build::<f64>(device, true)?;
    assert!(difference(&placed.positions, &chained.positions) < 1e-12);
    assert!(difference(&placed.groups, &chained.groups) < 1e-12);
    Ok(())
}

fn groups_follow_their_atoms(device: &Device) -> Result<()> {
    let mut batch = Batch::random(PLAIN, &[21], 4).with_frames();
    batch.kinds = (0..21).collect();
    let Built { positions, groups } = batch.build::<f64>(device, true)?;
    for (residue, chis) in CHI_COUNTS.into_iter().enumerate() {
        let local = |group: usize, slot: usize| {
            let frame = matrix(&groups, 8 * residue + group);
            assert!((frame.determinant() - 1.0).abs() < 1e-6);
            frame.inverse().transform_point3(point(&positions, 14 * residue + slot))
        };
        // A group has one atom at its origin, one on its x axis, and one in its xy plane at positive y.
        let check = |group: usize, [origin, on_axis, in_plane]: [usize; 3], forward: bool| {
            let (axis, plane) = (local(group, on_axis), local(group, in_plane));
            assert!(local(group, origin).length() < 1e-9 && axis.y.hypot(axis.z) < 1e-9);
            assert!((axis.x > 0.0) == forward && plane.y > 0.5 && plane.z.abs() < 1e-9);
        };
        check(0, [1, 2, 0], true);
        check(3, [2, 1, 3], false);
        // Isoleucine's CG2 comes before its CD1.
        let path = [1, 4, 5, if residue == 9 { 7 } else { 6 }, 7, 8];
        for k in 0..chis {
            check(4 + k, [path[k + 1], path[k], path[k + 2]], false);
        }
    }
    Ok(())
}

fn unknown_kinds_are_built_as_alanine(device: &Device) -> Result<()> {
    for form in [PLAIN, OPPOSITE] {
        let mut batch = Batch::random(form, &[8], 5);
        batch.kinds = vec![0; 8];
        let alanines = batch.build::<f32>(device, false)?;
        batch.kinds = vec![20, 21, 32, -1, 255, 1 << 32, i64::MAX, i64::MIN];
        assert_eq!(batch.build::<f32>(device, false)?, alanines);
        let (_, defined) = batch.measure::<f32>(device, &alanines.positions, &[])?;
        assert_eq!(defined[7..14], [1, 1, 1, 0, 0, 0, 0]);
    }
    Ok(())
}

fn a_masked_residue_ends_a_chain(device: &Device) -> Result<()> {
    for form in [PLAIN, OPPOSITE] {
        let mut masked = Batch::random(form, &[100, 0, 50], 6);
        let holes = [0, 31, 32, 64, 99, 140];
        masked.mask = (0..150).map(|residue| u8::from(!holes.contains(&residue))).collect();
        let mut cut = Batch::random(form, &[150], 6);
        cut.offsets = vec![0, 1, 31, 33, 64, 65, 99, 100, 140, 141, 150];
        let mut expected = cut.build::<f64>(device, true)?;
        for hole in holes {
            expected.positions[3 * form.places() * hole..][..3 * form.places()].fill(0.0);
            expected.groups[128 * hole..][..128]
                .copy_from_slice(&DMat4::IDENTITY.to_cols_array().repeat(8));
        }
        let built = masked.build::<f64>(device, true)?;
        assert!(difference(&built.positions, &expected.positions) < 1e-11);
        assert!(difference(&built.groups, &expected.groups) < 1e-11);
    }
    Ok(())
}

fn unused_numbers_may_be_nan(device: &Device) -> Result<()> {
    for (form, frames) in [(PLAIN, false), (OPPOSITE, false), (OPPOSITE, true)] {
        let clean = Batch::random(form, &[90], 7).with_geometry().with_holes();
        let clean = if frames { clean.with_frames() } else { clean };
        let (built, pull) = (clean.build::<f32>(device, true)?, clean.pull(true));
        let gradient = clean.gradient::<f32>(device, &pull)?;

        // With random forces, only a number that moves nothing has a derivative of zero.
        let (mut dirty, mut dirty_pull) = (clean.clone(), pull);
        for (numbers, derivatives) in dirty.inputs.iter_mut().zip(&gradient) {
            let unused =
                numbers.iter_mut().zip(derivatives).filter(|(_, derivative)| **derivative == 0.0);
            unused.for_each(|(number, _)| *number = f64::NAN);
        }
        for (place, force) in dirty_pull.positions.chunks_mut(3).enumerate() {
            let is_ca = place % form.places() == 1 && clean.mask[place / form.places()] != 0;
            if point(&built.positions, place) == DVec3::ZERO && !is_ca {
                force.fill(f64::NAN);
            }
        }
        assert!(dirty.inputs[0].iter().filter(|number| number.is_nan()).count() > 150);
        assert_eq!(dirty.build::<f32>(device, true)?, built);
        assert_eq!(dirty.gradient::<f32>(device, &dirty_pull)?, gradient);
    }
    Ok(())
}

fn pairs_may_have_any_length(device: &Device) -> Result<()> {
    let mut batch = Batch::random(OPPOSITE, &[6], 8);
    let (unit, pull) = (batch.build::<f32>(device, false)?, batch.pull(false));
    let gradient = &batch.gradient::<f32>(device, &pull)?[0];
    for scale in [2f64.powi(-90), 2f64.powi(90)] {
        let mut scaled = batch.clone();
        scaled.inputs[0].iter_mut().for_each(|number| *number *= scale);
        assert!(difference(&scaled.build::<f32>(device, false)?.positions, &unit.positions) < 1e-5);
        let own: Vec<f64> =
            scaled.gradient::<f32>(device, &pull)?[0].iter().map(|own| own * scale).collect();
        assert!(difference(&own, gradient) < 1e-3);
    }

    batch.inputs[0] = [0.0, 1.0].repeat(7 * 6);
    let straight = batch.build::<f32>(device, false)?;
    batch.inputs[0].fill(0.0);
    assert_eq!(batch.build::<f32>(device, false)?, straight);
    assert!(batch.gradient::<f32>(device, &pull)?[0].iter().all(|&derivative| derivative == 0.0));

    // The sine of the first psi.
    batch.inputs[0][4] = f64::NAN;
    assert!(point(&batch.build::<f32>(device, false)?.positions, 37).is_nan());
    Ok(())
}

fn f32_stays_close_to_f64(device: &Device) -> Result<()> {
    for form in [PLAIN, OPPOSITE] {
        let mut batch = Batch::random(form, &[300, 7], 9);
        if form.torsion_numbers() == 7 {
            batch.inputs[0][8] = f64::from((5.0 * PI) as f32);
        }
        let [single, double] =
            [batch.build::<f32>(device, false)?, batch.build::<f64>(device, false)?];
        let error = difference(&single.positions, &double.positions);
        println!("{form:?}: {error:.1e} Å");
        assert!(error < 5e-4);
    }
    Ok(())
}
