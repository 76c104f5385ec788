//! Tests on the real files in the folder that `KINSCAN_STRUCTURES` names.

use std::collections::HashSet;
use std::path::PathBuf;

use kinscan::cuda::{Device, Gpu};
use kinscan::kinematics::{Batch, Joint, Plan, Real};
use kinscan::protein::{ClosureKind, Protein, TorsionTable};
use kinscan::structure::{Format, Structure};

use crate::internal_file::assert_file_round_trip;
use crate::support::*;

fn folder() -> PathBuf {
    std::env::var_os("KINSCAN_STRUCTURES").expect("KINSCAN_STRUCTURES is set").into()
}

fn entry(file: &str) -> Protein {
    Protein::read(folder().join(format!("{file}.gz"))).unwrap()
}

/// Every file of the folder, with its name.
fn entries() -> Vec<(String, Protein)> {
    let paths = std::fs::read_dir(folder()).unwrap().map(|entry| entry.unwrap().path());
    let entries: Vec<_> = (paths.filter(|path| Format::of_path(path).is_some()))
        .map(|path| (path.file_name().unwrap().display().to_string(), Protein::read(path).unwrap()))
        .collect();
    assert!(!entries.is_empty());
    entries
}

/// Takes all files through the inverse and forward passes as one batch.
fn assert_batch_round_trip<T: Real>(device: &Device, tolerance: f64) {
    let entries = entries();
    let batch = Batch::new(entries.iter().map(|(_, protein)| protein.forest())).unwrap();
    let listed = entries.iter().flat_map(|(_, protein)| protein.positions());
    let mut positions: Vec<_> = listed.map(|position| position.map(T::from_f64)).collect();
    let mut internal = vec![[T::default(); 4]; batch.forest().row_count()];
    let mut plan = Plan::new(batch.forest(), device).unwrap();
    plan.inverse(&positions, &mut internal).unwrap();
    positions.fill([T::default(); 3]);
    plan.forward(&internal, &mut positions).unwrap();
    let shifts = entries.iter().enumerate().map(|(member, (file, protein))| {
        let rebuilt = positions[batch.nodes(member)].iter().map(|own| own.map(T::to_f64));
        (largest_shift(&rebuilt.collect::<Vec<_>>(), protein.positions()), file)
    });
    let (shift, file) = shifts.max_by(|one, other| one.0.total_cmp(&other.0)).unwrap();
    println!("{device}, {}: {shift:.1e} Å in {file}", std::any::type_name::<T>());
    assert!(shift <= tolerance);
}

#[test]
#[ignore = "needs KINSCAN_STRUCTURES"]
fn every_atom_comes_back_on_the_cpu() {
    assert_batch_round_trip::<f64>(&Device::Cpu, 1e-9);
    assert_batch_round_trip::<f32>(&Device::Cpu, 1e-3);
}

#[test]
#[ignore = "needs KINSCAN_STRUCTURES and a GPU"]
fn every_atom_comes_back_on_cuda() {
    let device = Device::Cuda(Gpu::new(0).unwrap());
    assert_batch_round_trip::<f64>(&device, 1e-9);
    assert_batch_round_trip::<f32>(&device, 1e-3);
}

#[test]
#[ignore = "needs KINSCAN_STRUCTURES"]
fn the_internal_coordinate_file_gives_back_the_same_atoms_and_links() {
    for (file, protein) in entries() {
        println!("{file}");
        let rebuilt = assert_file_round_trip(&protein);
        let [before, after] = [protein.structure(), &rebuilt].map(|structure| {
            let mut text = Vec::new();
            structure.write_to(&mut text, Format::Mmcif).unwrap();
            Structure::from_bytes(&text).unwrap()
        });
        assert!(before.positions() == after.positions() && before.atoms() == after.atoms());
        assert!(before.residues() == after.residues() && before.links() == after.links());
    }
}

#[test]
#[ignore = "needs KINSCAN_STRUCTURES"]
fn bonds_are_short_and_atoms_that_touch_are_bonded() {
    let mut faults = Vec::new();
    for (file, protein) in entries() {
        let (structure, atoms) = (protein.structure(), protein.structure().atoms());
        let mut report = |what: &str, pair: [usize; 2]| {
            let names = pair.map(|atom| structure.describe_atom(atom));
            faults.push(format!("{file}: {names:?} at {:.2} Å {what}", protein.length(pair)));
        };
        let mut bonds: HashSet<_> = protein.closures().iter().map(|own| own.atoms).collect();
        for (atom, joint) in protein.forest().joints().enumerate() {
            if let Joint::Bond(parent) = joint {
                bonds.insert([atom.min(parent), atom.max(parent)]);
            }
        }
        for &pair in &bonds {
            let is_virtual = pair.map(|atom| atoms[atom].name) == ["CA"; 2];
            if protein.length(pair) > if is_virtual { 4.3 } else { 2.3 } {
                report("is a bond", pair);
            }
        }
        let x = |atom: usize| protein.positions()[atom][0];
        let mut heavy: Vec<usize> = structure.models()[0].atoms().collect();
        heavy.retain(|&atom| {
            !(atoms[atom].element.is_hydrogen()
                || atoms[atom].element.is_metal()
                || structure.residues()[structure.residue_of(atom)].is_water())
        });
        heavy.sort_by(|&one, &other| x(one).total_cmp(&x(other)));
        for (place, &one) in heavy.iter().enumerate() {
            for &other in heavy[place + 1..].iter().take_while(|&&other| x(other) - x(one) < 1.7) {
                let pair = [one.min(other), one.max(other)];
                // Residues that are not neighbours may merely clash.
                if structure.residue_of(pair[1]) - structure.residue_of(pair[0]) <= 1
                    && textbook_length(structure, pair) < 1.7
                    && atoms[one].coexists_with(&atoms[other])
                    && !bonds.contains(&pair)
                {
                    report("is no bond", pair);
                }
            }
        }
    }
    // What is wrong in the files themselves: distorted residues, a clash, and a stretched SSBOND.
    let known = [
        ("4hhb", ""),
        ("charmm_parv", "A:108:"),
        ("charmm_parv", "CAY"),
        ("155c", "26:ASP:OD2"),
        ("1igy", "D:240:"),
    ];
    faults.retain(|own| !known.iter().any(|(file, at)| own.starts_with(file) && own.contains(at)));
    assert!(faults.is_empty(), "{faults:#?}");
}

#[test]
#[ignore = "needs KINSCAN_STRUCTURES"]
fn internal_coordinates_are_the_textbook_values_and_the_named_torsions() {
    for (file, protein) in entries() {
        println!("{file}");
        assert_textbook(&protein);
        let internal = protein.internal();
        for torsion in protein.torsions() {
            let Some(place) = protein.torsion_place(&torsion) else {
                let closes = |pair: &[usize]| {
                    protein
                        .closures()
                        .iter()
                        .any(|it| pair.iter().all(|atom| it.atoms.contains(atom)))
                };
                assert!(torsion.atoms.windows(2).any(closes), "{torsion:?}");
                continue;
            };
            let number = internal.as_flattened()[place];
            assert!(apart(number, torsion.value) < 1e-9, "{}", protein.residue_id(torsion.residue));
        }
        if protein.monomers().next().is_some() {
            let table = TorsionTable::from_csv(&crate::tables::table("x", &protein)).unwrap();
            assert_eq!(table.edits(&protein).unwrap(), []);
        }
    }
}

#[test]
#[ignore = "needs KINSCAN_STRUCTURES"]
fn an_entrys_two_formats_give_one_table() {
    for code in ["1ubq", "1a8o", "3o5r", "1igy", "1l2y"] {
        let [pdb, cif] = ["pdb", "cif"].map(|format| entry(&format!("{code}.{format}")));
        assert!(crate::tables::table("x", &pdb) == crate::tables::table("x", &cif), "{code}");
        assert_eq!(
            (roots(&pdb), pdb.closures().len()),
            (roots(&cif), cif.closures().len()),
            "{code}"
        );
    }
}

#[test]
#[ignore = "needs KINSCAN_STRUCTURES"]
fn edits_carry_modified_residues_glycans_altlocs_and_gaps() {
    for (file, torsion, degrees, pair) in [
        ("1a8o.pdb", "A:170:psi", 30.0, [("A:185", "SE"), ("A:220", "CA")]),
        ("1a8o.cif", "A:170:psi", 30.0, [("A:185", "SE"), ("A:171", "N")]),
        ("1igy.pdb", "B:250:psi", 30.0, [("B:314", "ND2"), ("E:1", "O7")]),
        ("1igy.cif", "B:250:psi", 30.0, [("B:314", "ND2"), ("E:2", "O7")]),
        ("2xhe.cif", "B:10:psi", 30.0, [("B:15", "CA"), ("B:39", "CA")]),
    ] {
        let before = entry(file);
        let pair = pair.map(|(residue, atom)| {
            let atom = before.find_atom(residue.parse().unwrap(), atom).unwrap();
            before.structure().describe_atom(atom)
        });
        assert_moved_together(&before, &turn(&before, torsion, degrees).0, [&pair[0], &pair[1]]);
    }
    for file in ["3o5r.pdb", "3o5r.cif"] {
        let before = entry(file);
        let (after, strains) = turn(&before, "A:20:psi", 60.0);
        for altloc in ["A", "B"] {
            let atoms = ["N", "CA", "C", "O"]
                .map(|name| atom(&before, &format!("A:20:GLU:{name}.{altloc}")));
            assert!(
                apart(after.dihedral(atoms), before.dihedral(atoms) + 60_f64.to_radians()) < 1e-9
            );
        }
        // The two carbons are 0.3 Å apart, so that no turn about one keeps both bonds to the next N.
        assert!(
            strains.iter().all(|own| own.closure.kind == ClosureKind::Altloc && own.after < 1.5)
        );
        // Here the altlocs' axes differ widely. Both still turn as asked, and the cost is reported.
        let (after, strains) = turn(&before, "A:138:phi", 60.0);
        let phi = before.torsion(id("A:138:phi")).unwrap();
        let altlocs: Vec<_> = before.torsion_altlocs(phi.residue, phi.name).collect();
        assert_eq!((altlocs.len(), strains[0].closure.kind), (2, ClosureKind::Altloc));
        for own in altlocs {
            assert!(apart(after.dihedral(own.atoms), own.value + 60_f64.to_radians()) < 1e-9);
        }
    }
}

#[test]
#[ignore = "needs KINSCAN_STRUCTURES"]
fn a_cyclic_peptide_has_its_two_closures_in_each_model() {
    let protein = entry("1jbl.pdb");
    assert_eq!(
        [ClosureKind::Link, ClosureKind::Disulfide].map(|kind| closures(&protein, kind).len()),
        [20; 2]
    );
}

#[test]
#[ignore = "needs KINSCAN_STRUCTURES"]
fn edits_of_entries_with_glycans_and_metals_keep_their_bonds_and_can_be_undone() {
    for file in [
        "1igy.pdb",
        "1igy.cif",
        "4hhb.pdb",
        "5qk8.pdb",
        "3o5r.cif",
        "2src.pdb",
        "7gsa.cif",
        "4p5j.cif",
        "1pfe.cif",
        "155c_multichar.cif",
        "1a8o.cif",
        "2n0n_m1.pdb",
        "1d7t.pdb",
    ] {
        println!("{file}");
        crate::written::check_random_edits(&entry(file), 6);
    }
}

#[test]
#[ignore = "needs KINSCAN_STRUCTURES"]
fn only_the_entry_with_a_broken_residue_is_warned_of() {
    let warnings = entries().into_iter().filter_map(|(_, protein)| protein.warning());
    let [warning] = &Vec::from_iter(warnings)[..] else { panic!() };
    assert!(warning.ends_with("A:108:HSE:CA is 3.07 Å from A:108:HSE:C"), "{warning}");
}
