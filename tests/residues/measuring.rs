//! Torsions from atoms, against `Protein::torsions`.

use std::collections::HashMap;
use std::f64::consts::PI;
use std::path::Path;

use anyhow::Result;
use glam::DVec3;
use kinscan::cuda::{Device, Gpu};
use kinscan::protein::{PaddedResidue, Protein};
use kinscan::residues::Convention;
use kinscan::structure::Format;

use crate::support::*;

on_both_devices!(
    torsions_are_those_of_protein,
    building_and_measuring_undo_each_other,
    alphafolds_psi_is_measured_to_o,
    what_is_missing_or_degenerate_is_undefined,
);

/// Compares all of a file's amino acids, as one chain with gaps for each model. Returns how many torsions
/// agree, and names those that `Protein` alone has, as it takes an atom from outside the rows or out of
/// their order.
fn compare<const WIDTH: usize>(
    device: &Device,
    protein: &Protein,
    rows: &[PaddedResidue<WIDTH>],
    form: Form,
) -> Result<(usize, Vec<String>)> {
    let mut batch = Batch::random(form, &[rows.len()], 0);
    batch.kinds = rows.iter().map(|row| row.kind.into()).collect();
    let chains = protein.structure().chains();
    let starts =
        chains.iter().map(|chain| rows.partition_point(|row| row.residue < chain.residues().start));
    batch.offsets = starts.chain([rows.len()]).map(|start| start as i64).collect();
    let places: Vec<Option<usize>> = rows.iter().flat_map(|row| row.atoms).collect();
    let position =
        |atom: &Option<usize>| atom.map_or([f64::NAN; 3], |atom| protein.positions()[atom]);
    let positions: Vec<f64> = places.iter().flat_map(position).collect();
    let mask: Vec<u8> = places.iter().map(|atom| atom.is_some().into()).collect();
    let (torsions, defined) = batch.measure::<f64>(device, &positions, &mask)?;
    let torsions = form.radians(&torsions);

    let place_of: HashMap<usize, usize> =
        places.iter().enumerate().filter_map(|(place, atom)| Some(((*atom)?, place))).collect();
    let (mut agreed, mut others) = (0, Vec::new());
    for (index, row) in rows.iter().enumerate() {
        let mut expected = [None; 7];
        protein
            .torsions_of(row.residue)
            .for_each(|torsion| expected[torsion.name.column().unwrap()] = Some(torsion));
        for (at, expected) in (7 * index..).zip(expected) {
            let name = format!("residue {}, column {}", row.residue, at % 7);
            let Some(expected) = expected else {
                // `Protein` also gives no torsion over a bond of impossible length, and then warns.
                let is_broken = defined[at] == 1 && protein.warning().is_some();
                assert!(is_broken || (defined[at], torsions[at]) == (0, 0.0), "{name}");
                continue;
            };
            // From a neighbouring row, only a peptide bond's atoms count: not an ester's, say.
            let is_near = |atom: &usize| {
                place_of.get(atom).is_some_and(|&place| {
                    place / WIDTH == index
                        || ((place / WIDTH).abs_diff(index) == 1 && place % WIDTH < 3)
                })
            };
            if expected.atoms.iter().all(is_near) {
                assert!(
                    defined[at] == 1 && angle_between(torsions[at], expected.value) < 1e-11,
                    "{name}"
                );
                agreed += 1;
            } else {
                others.push(name);
            }
        }
    }
    Ok((agreed, others))
}

fn compare_folder(device: &Device, folder: &Path) -> Result<()> {
    let (mut agreed, mut others) = (0, 0);
    for entry in std::fs::read_dir(folder)? {
        let path = entry?.path();
        if Format::of_path(&path).is_some() {
            let protein = Protein::read(&path)?;
            println!("{}", path.display());
            let (own, outside) = compare(device, &protein, &protein.atom14(), PLAIN)?;
            compare(device, &protein, &protein.atom37(), FORMS[1])?;
            println!("  {own} agree; outside the rows: {outside:?}");
            (agreed, others) = (agreed + own, others + outside.len());
        }
    }
    println!("{agreed} torsions agree, and {others} take atoms from outside the rows");
    assert!(agreed > 9_000 && others * 500 < agreed);
    Ok(())
}

fn torsions_are_those_of_protein(device: &Device) -> Result<()> {
    compare_folder(device, Path::new("data"))
}

#[test]
#[ignore = "needs KINSCAN_STRUCTURES"]
fn corpus_torsions_are_those_of_protein() -> Result<()> {
    compare_folder(&Device::Cpu, std::env::var("KINSCAN_STRUCTURES")?.as_ref())
}

#[test]
#[ignore = "needs KINSCAN_STRUCTURES and a GPU"]
fn corpus_torsions_are_those_of_protein_on_cuda() -> Result<()> {
    compare_folder(&Device::Cuda(Gpu::new(0)?), std::env::var("KINSCAN_STRUCTURES")?.as_ref())
}

fn building_and_measuring_undo_each_other(device: &Device) -> Result<()> {
    for form in FORMS {
        let batch = Batch::random(form, &[1, 32, 33, 600], 1);
        let positions = batch.build::<f64>(device, false)?.positions;
        let given = form.radians(&batch.inputs[0]);
        let single = batch.measure::<f32>(device, &positions, &[])?;
        for ((torsions, defined), tolerance) in
            [(batch.measure::<f64>(device, &positions, &[])?, 1e-11), (single, 1e-4)]
        {
            for (at, torsion) in form.radians(&torsions).into_iter().enumerate() {
                let (residue, column) = (at / 7, at % 7);
                let [first, last] =
                    [residue, residue + 1].map(|end| batch.offsets.contains(&(end as i64)));
                let expected = match (column, form.convention) {
                    (3.., _) => column - 3 < CHI_COUNTS[batch.kinds[residue] as usize],
                    (0, _) | (1, Convention::AlphaFold) => !first,
                    (_, convention) => convention == Convention::AlphaFold || !last,
                };
                assert_eq!(defined[at], u8::from(expected), "{form:?}, {residue}, {column}");
                assert!(angle_between(torsion, if expected { given[at] } else { 0.0 }) < tolerance);
            }
        }
    }
    Ok(())
}

fn alphafolds_psi_is_measured_to_o(device: &Device) -> Result<()> {
    let mut batch = Batch::random(PLAIN, &[2], 2);
    let mut positions = batch.build::<f64>(device, false)?.positions;
    // The first CA is at the origin, and its C on the x axis.
    let turned = point(&positions, 3).rotate_x(0.1);
    turned.write_to_slice(&mut positions[9..]);
    let iupac = batch.measure::<f64>(device, &positions, &[])?.0;
    batch.form = FORMS[2];
    let pairs = batch.measure::<f64>(device, &positions, &[])?.0;
    assert!(pairs.chunks(2).all(|pair| (pair[0].hypot(pair[1]) - 1.0).abs() < 1e-14));
    assert!(angle_between(batch.form.radians(&pairs)[2], iupac[1] + 0.1) < 1e-12);
    Ok(())
}

fn what_is_missing_or_degenerate_is_undefined(device: &Device) -> Result<()> {
    let mut batch = Batch::random(PLAIN, &[3], 3);
    batch.kinds = vec![11; 3];
    let whole = batch.build::<f32>(device, false)?.positions;
    let middle_row = |positions: &[f64], mask: &[u8]| -> Result<Vec<u8>> {
        let (torsions, defined) = batch.measure::<f32>(device, positions, mask)?;
        assert!(torsions.iter().all(|torsion| torsion.abs() <= PI + 1e-6));
        // What the gradient holds for an undefined torsion must not matter.
        let pull: Vec<f64> =
            defined.iter().map(|&own| if own == 1 { 1.0 } else { f64::NAN }).collect();
        let gradient = batch.measure_gradient::<f32>(device, positions, mask, &pull)?;
        assert!(gradient.iter().all(|force| force.is_finite()));
        Ok(defined[7..14].to_vec())
    };
    let with = |place: usize, position: DVec3| {
        let mut positions = whole.clone();
        position.write_to_slice(&mut positions[3 * place..]);
        positions
    };
    let (c_before, cb, cg, cd) = (2, 14 + 4, 14 + 5, 14 + 6);
    assert_eq!(middle_row(&whole, &[])?, [1; 7]);
    let mask: Vec<u8> = (0..42).map(|place| u8::from(place != cd)).collect();
    assert_eq!(middle_row(&whole, &mask)?, [1, 1, 1, 1, 0, 0, 0]);
    for bad in [f64::NAN, f64::INFINITY, 1e30] {
        assert_eq!(middle_row(&with(cd, DVec3::new(0.0, bad, 0.0)), &[])?, [1, 1, 1, 1, 0, 0, 0]);
    }
    assert_eq!(middle_row(&with(cd, point(&whole, cg)), &[])?, [1, 1, 1, 1, 0, 0, 0]);
    let in_line = 2.0 * point(&whole, cg) - point(&whole, cb);
    assert_eq!(middle_row(&with(cd, in_line), &[])?, [1, 1, 1, 1, 0, 0, 1]);
    for (distance, phi) in [(2.7, 1), (2.9, 0)] {
        let n = point(&whole, 14);
        let moved = with(c_before, n + distance * (point(&whole, c_before) - n).normalize());
        assert_eq!(middle_row(&moved, &[])?, [phi, 1, 1, 1, 1, 1, 1]);
    }
    assert_eq!(middle_row(&[0.0; 126], &[])?, [0; 7]);
    Ok(())
}
