//! Sequences, mmCIF's labels, and what passes from one format to the other.

use kinscan::structure::{BondOrder, Format, Structure};

use crate::support::*;

/// A CA trace whose residues are `NAME number x`.
fn trace(seqres: &str, residues: &[(&str, i32, f64)]) -> String {
    let atom = |&(name, number, x): &(&str, i32, f64)| {
        format!("ATOM      1  CA  {name} A{number:4}    {x:8.3}   0.000   0.000\n")
    };
    let header =
        if seqres.is_empty() { String::new() } else { format!("SEQRES   1 A    9  {seqres}\n") };
    written(&read(header + &residues.iter().map(atom).collect::<String>()), Format::Mmcif)
}

fn positions(text: &str) -> String {
    column(text, "_atom_site.label_seq_id").join(" ")
}

#[test]
fn label_numbers_skip_where_the_chain_is_broken() {
    let gapped = [("GLY", 2, 0.0), ("SER", 3, 3.8), ("SER", 6, 15.0), ("LYS", 7, 18.8)];
    assert_eq!(positions(&trace("MET GLY SER SER ALA SER LYS LYS", &gapped)), "2 3 6 7");
    // The numbers say nothing here, so the bonds must.
    let renumbered = [("GLY", 1, 0.0), ("SER", 2, 3.8), ("SER", 3, 15.0), ("LYS", 4, 18.8)];
    assert_eq!(positions(&trace("GLY SER SER SER SER LYS", &renumbered)), "1 2 5 6");

    let unknown = trace("", &gapped);
    assert_eq!(positions(&unknown), "1 2 5 6");
    assert_eq!(positions(&trace("", &renumbered)), "1 2 4 5");
    // Numbering schemes skip numbers where nothing is missing.
    assert_eq!(positions(&trace("", &[("GLY", 1, 0.0), ("SER", 9, 3.8)])), "1 2");
}

#[test]
fn a_sequence_that_no_file_stated_is_not_invented() {
    let gapped = trace("", &[("GLY", 2, 0.0), ("SER", 3, 3.8), ("LYS", 6, 15.0)]);
    assert!(!gapped.contains("UNK") && !gapped.contains("_entity_poly_seq"));
    assert_eq!(column(&gapped, "_entity_poly.pdbx_seq_one_letter_code_can"), ["?"]);
    let unbroken = trace("", &[("GLY", 2, 0.0), ("UNK", 3, 3.8)]);
    assert_eq!(column(&unbroken, "_entity_poly_seq.mon_id"), ["GLY", "UNK"]);
    for text in [gapped, unbroken] {
        let again = written(&read(&text), Format::Mmcif);
        assert_eq!(positions(&again), positions(&text));
        assert_eq!([read(&text).sequences(), read(&again).sequences()], [[], []]);
        assert!(!written(&read(again), Format::Pdb).contains("SEQRES"));
    }
}

#[test]
fn a_sequence_is_mended_where_the_atoms_disagree() {
    let names = ["ACE", "GLY", "TRP", "LYS", "VAL", "LEU", "ILE"];
    let residues: Vec<_> = (0..7).map(|at| (names[at], at as i32, 3.8 * at as f64)).collect();
    let text = trace("GLY SER LYS VAL LEU ILE PRO", &residues);
    assert_eq!(
        column(&text, "_entity_poly_seq.mon_id").join(" "),
        "ACE GLY TRP LYS VAL LEU ILE PRO"
    );
}

#[test]
fn written_mmcif_has_what_its_atoms_refer_to() {
    for path in SAMPLES {
        let structure = read(written(&Structure::read(path).unwrap(), Format::Pdb));
        let text = written(&structure, Format::Mmcif);
        let rows = |category: &str, tags: &[&str]| {
            let columns: Vec<_> =
                tags.iter().map(|tag| column(&text, &format!("{category}.{tag}"))).collect();
            let row = |row: usize| columns.iter().map(|own| own[row].clone()).collect::<Vec<_>>();
            (0..columns[0].len())
                .map(row)
                .filter(|row| !row.contains(&".".into()))
                .collect::<std::collections::HashSet<_>>()
        };
        let keys: [(_, &[_], _, &[_]); 7] = [
            (
                "_atom_site",
                &["label_asym_id", "label_entity_id"],
                "_struct_asym",
                &["id", "entity_id"],
            ),
            (
                "_atom_site",
                &["label_entity_id", "label_seq_id", "label_comp_id"],
                "_entity_poly_seq",
                &["entity_id", "num", "mon_id"],
            ),
            ("_atom_site", &["auth_comp_id"], "_chem_comp", &["id"]),
            ("_atom_site", &["type_symbol"], "_atom_type", &["symbol"]),
            ("_struct_asym", &["entity_id"], "_entity", &["id"]),
            ("_entity_poly_seq", &["entity_id"], "_entity_poly", &["entity_id"]),
            ("_struct_conn", &["conn_type_id"], "_struct_conn_type", &["id"]),
        ];
        for (child, own, parent, keys) in keys {
            assert!(rows(child, own).is_subset(&rows(parent, keys)), "{path}: {parent}");
        }
        assert_eq!(column(&text, "_atom_site.auth_atom_id").len(), structure.atoms().len());
        assert_eq!(read(text).sequences(), Structure::read(path).unwrap().sequences(), "{path}");
    }
}

#[test]
fn labels_made_from_seqres_are_the_archives() {
    let original = Structure::read("data/5hh6.cif.gz").unwrap();
    let [own, made] = [original.clone(), read(written(&original, Format::Pdb))]
        .map(|it| written(&it, Format::Mmcif));
    assert_eq!(positions(&own), positions(&made));
    assert_ne!(column(&own, "_atom_site.label_seq_id")[0], "1");
}

#[test]
fn labels_that_run_through_a_gap_are_made_anew() {
    let columns = "label_asym_id label_seq_id auth_seq_id label_comp_id label_atom_id";
    let text = mmcif(columns, &["Q 1 1 GLY CA", "Q 2 4 GLY CA"]).replacen("CA 0", "CA 20", 1);
    let new = written(&read(text), Format::Mmcif);
    assert_eq!(
        (positions(&new), column(&new, "_struct_asym.id")),
        ("1 4".into(), vec!["Q".into()])
    );
}

const RENAMED: &str = "\
data_x
loop_ _chem_comp_bond.comp_id _chem_comp_bond.atom_id_1 _chem_comp_bond.atom_id_2 _chem_comp_bond.value_order
ACE C O doub ACE C CH3 sing
_struct_conn.conn_type_id covale
_struct_conn.ptnr1_label_asym_id A _struct_conn.ptnr1_label_comp_id CYS _struct_conn.ptnr1_label_seq_id 1
_struct_conn.ptnr2_label_asym_id B _struct_conn.ptnr2_label_comp_id ACE
_struct_conn.ptnr1_label_atom_id SG _struct_conn.ptnr2_label_atom_id C
loop_ _atom_site.label_asym_id _atom_site.label_seq_id _atom_site.label_comp_id _atom_site.label_atom_id
_atom_site.auth_seq_id _atom_site.auth_comp_id _atom_site.auth_atom_id _atom_site.Cartn_x _atom_site.Cartn_y
_atom_site.Cartn_z
A 1 CYS SG  5 CYX S1 0.0 0 0
B . ACE C   9 LIG C1 1.8 0 0
B . ACE O   9 LIG O1 2.4 1 0
B . ACE CH3 9 LIG C2 2.5 -1 0
";

#[test]
fn bonds_survive_where_the_authors_names_are_not_the_labels() {
    let structure = read(RENAMED);
    assert_eq!(link_atoms(&structure), [[0, 1]]);
    let text = written(&structure, Format::Mmcif);
    assert_eq!(column(&text, "_atom_site.label_atom_id"), ["SG", "C", "O", "CH3"]);
    assert_eq!(column(&text, "_atom_site.auth_comp_id")[..2], ["CYX", "LIG"]);
    assert_eq!(column(&text, "_struct_conn.ptnr1_label_atom_id"), ["SG"]);
    assert_eq!(link_atoms(&read(text)), [[0, 1]]);

    let as_pdb = read(written(&structure, Format::Pdb));
    for again in [through(&as_pdb, Format::Mmcif), as_pdb] {
        let bonds: Vec<_> = again.links().iter().map(|link| (link.atoms, link.order)).collect();
        assert_eq!(
            bonds[1..],
            [([1, 2], Some(BondOrder::Double)), ([1, 3], Some(BondOrder::Single))]
        );
    }
}

#[test]
fn labels_and_bonds_are_where_openmm_looks_for_them() {
    let chains = written(&read(pdb(&[" CA  CYS H   1", "!TER", " CA  CYS L   1"])), Format::Mmcif);
    assert_eq!(column(&chains, "_struct_asym.id"), ["H", "L"]);
    let ligand = pdb(&[" C1  UNL     1", " O1  UNL     1", "!CONECT    1    2    2"]);
    let text = written(&read(ligand), Format::Mmcif);
    assert_eq!(column(&text, "_chem_comp_bond.value_order"), ["doub"]);
}
