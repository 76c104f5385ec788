//! The internal-coordinate file.

use kinscan::protein::{InternalCoordinates, Protein};
use kinscan::structure::Structure;
use serde_json::{Value, json};

use crate::support::*;

pub fn to_json(protein: &Protein) -> String {
    let mut text = Vec::new();
    InternalCoordinates::new(protein, protein.internal()).unwrap().write_to(&mut text).unwrap();
    String::from_utf8(text).unwrap()
}

/// Checks that the file gives back every number's bits and every label, and returns what it builds.
pub fn assert_file_round_trip(protein: &Protein) -> Structure {
    let file = InternalCoordinates::from_json(&to_json(protein)).unwrap();
    assert!(file.forest() == protein.forest());
    let bits =
        |rows: &[[f64; 4]]| rows.as_flattened().iter().map(|own| own.to_bits()).collect::<Vec<_>>();
    assert!(bits(file.internal()) == bits(&protein.internal()));
    let rebuilt = file.to_structure().unwrap();
    assert!(largest_shift(rebuilt.positions(), protein.positions()) <= 1e-9);
    assert!(
        &file.structure_with_positions(protein.positions().to_vec()).unwrap()
            == protein.structure()
    );
    rebuilt
}

/// The file of a dipeptide, after `change` to its first residue's atoms.
fn edited(change: impl Fn(&mut Value)) -> kinscan::Result<InternalCoordinates> {
    let mut file: Value = serde_json::from_str(&to_json(&build("AG"))).unwrap();
    change(&mut file["models"][0]["chains"][0]["residues"][0]["atoms"]);
    InternalCoordinates::from_json(&file.to_string())
}

#[test]
fn sample_entries_come_back_exactly() {
    for file in
        ["1crn.cif.gz", "1hsg.pdb.gz", "1l2y.pdb.gz", "1tii.pdb.gz", "1ubq.pdb.gz", "5hh6.cif.gz"]
    {
        assert_file_round_trip(&read(file));
    }
}

#[test]
fn reference_children_do_not_depend_on_offsets() {
    // Its last CA has more atoms beyond CB than beyond C, which phi is measured to.
    let protein = build("AK");
    assert_eq!(to_json(&protein).matches("reference").count(), 1);
    for offset in [0.0, 1.0] {
        let rows = vec![[1.5, 2.0, 1.0, offset]; protein.forest().row_count()];
        let mut text = Vec::new();
        InternalCoordinates::new(&protein, rows).unwrap().write_to(&mut text).unwrap();
        let file = InternalCoordinates::from_json(std::str::from_utf8(&text).unwrap()).unwrap();
        assert_eq!(file.forest(), protein.forest());
    }
}

#[test]
fn one_bonded_child_may_be_marked_as_the_reference() {
    let [root, alpha, carbon, beta] = [0, 1, 2, 4];
    let marked = |chosen: &[usize], value: Value| {
        edited(|atoms| chosen.iter().for_each(|&atom| atoms[atom]["reference"] = value.clone()))
    };
    let reference = |value| marked(&[beta], value).unwrap().forest().reference_child(alpha);
    assert_eq!([json!(true), json!(false)].map(reference), [Some(beta), Some(carbon)]);
    assert_fails(marked(&[carbon, beta], json!(true)), &["atom 4 (A:1:ALA:CB)", "sibling 2"]);
    assert_fails(marked(&[root], json!(true)), &["atom 0", "reference", "no bond"]);
    assert_fails(marked(&[beta], json!(2)), &["line 1", "expected a boolean"]);
}

#[test]
fn each_atom_has_a_line_and_only_jumps_have_a_position() {
    let text = to_json(&ubiquitin());
    assert_eq!(text.lines().filter(|line| line.contains("\"element\"")).count(), 660);
    assert_eq!(text.matches("translation").count(), 1 + 58);
}

#[test]
fn files_are_read_gzipped_or_as_an_editor_saves_them() {
    let (protein, folder) = (build("AG"), tempfile::tempdir().unwrap());
    let [gzipped, saved] = ["a.json.gz", "b.json"].map(|name| folder.path().join(name));
    InternalCoordinates::new(&protein, protein.internal()).unwrap().write(&gzipped).unwrap();
    std::fs::write(&saved, format!("\u{feff}{}", to_json(&protein).replace('\n', "\r\n"))).unwrap();
    for path in [&gzipped, &saved] {
        assert_eq!(InternalCoordinates::read(path).unwrap().internal(), protein.internal());
    }
    std::fs::write(&saved, &to_json(&protein)[..300]).unwrap();
    assert_fails(InternalCoordinates::read(&saved), &["b.json: line"]);
    let wide: Vec<u8> = to_json(&protein).encode_utf16().flat_map(u16::to_le_bytes).collect();
    std::fs::write(&saved, wide).unwrap();
    assert_fails(InternalCoordinates::read(&saved), &["b.json", "UTF-16"]);
}

#[test]
fn numbers_can_be_edited_and_atoms_deleted() {
    let file = edited(|atoms| {
        atoms[2]["length"] = json!(2);
        atoms.as_array_mut().unwrap().remove(3);
    });
    let structure = file.unwrap().to_structure().unwrap();
    assert!((textbook_length(&structure, [1, 2]) - 2.0).abs() < 1e-12);
    assert_eq!(structure.describe_atom(3), "A:1:ALA:CB");
    assert!((textbook_length(&structure, [2, 4]) - 1.329).abs() < 1e-12);
}

#[test]
fn faults_are_named() {
    assert_fails(
        edited(|atoms| atoms[2]["parent"] = json!(77)),
        &["atom 2 (A:1:ALA:C)", "missing parent 77"],
    );
    assert_fails(edited(|atoms| atoms[1]["parent"] = json!(2)), &["atom 1 (A:1:ALA:CA)", "cycle"]);
    assert_fails(edited(|atoms| atoms[2]["angle"] = Value::Null), &["atom 2", "no finite angle"]);
    assert_fails(edited(|atoms| atoms[2]["id"] = json!(1)), &["two atoms have the id 1"]);
    assert_fails(edited(|atoms| atoms[2]["lenght"] = json!(1)), &["lenght"]);
    assert_fails(edited(|atoms| atoms[0]["length"] = json!(1)), &["atom 0", "either"]);
    let text = to_json(&build("AG"));
    let changed = |from, to: &str| InternalCoordinates::from_json(&text.replacen(from, to, 1));
    assert_fails(changed("\"version\": 2", "\"version\": 3, \"new\": 0"), &["unknown version 3"]);
    assert_fails(
        InternalCoordinates::from_json("{\"a\": 1}"),
        &["not an internal-coordinate file"],
    );
    for number in ["NaN", "Infinity", "-Infinity", "nan", "1e999"] {
        assert_fails(
            changed("\"length\": ", &format!("\"length\": {number}, \"x\": ")),
            &["line 9", "not finite"],
        );
    }
}

#[test]
fn the_sequence_and_the_ligands_bonds_pass_through_the_file() {
    let protein = read("5hh6.cif.gz");
    let mut json = Vec::new();
    InternalCoordinates::new(&protein, protein.internal()).unwrap().write_to(&mut json).unwrap();
    let file = InternalCoordinates::from_json(str::from_utf8(&json).unwrap()).unwrap();
    let (old, new) = (protein.structure(), file.to_structure().unwrap());
    assert!(old.sequences()[0].residues.len() > protein.monomers().count());
    assert_eq!((new.sequences(), new.component_bonds()), (old.sequences(), old.component_bonds()));
}

#[test]
fn a_file_of_version_1_opens_whole() {
    // The first release wrote both files from one structure.
    let stored = InternalCoordinates::read("tests/protein/stored/version1.json").unwrap();
    let structure =
        kinscan::structure::Structure::read("tests/protein/stored/version1.pdb").unwrap();
    let rebuilt = stored.to_structure().unwrap();
    assert!(largest_shift(rebuilt.positions(), structure.positions()) < 1e-9);
    assert_eq!(rebuilt, structure.with_positions(rebuilt.positions().to_vec()).unwrap());
    assert_eq!(stored.forest(), Protein::new(structure).forest());
}
