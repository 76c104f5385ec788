//! GRO and PQR, and the PDB and mmCIF files that look like something else.

use kinscan::structure::{Element, Format, Structure};

use crate::support::*;

const GRO: &str = "\
a peptide in water, t= 0.0
    4
    1MET      N    1   2.734   2.443   0.261  0.1000 -0.2000  0.3000
    1MET    OC2    2   2.627-102.541   0.284  0.0000  0.0000  0.0000
    2SOL     OW    3   2.691   2.664   0.353  0.0000  0.0000  0.0000
    3NA      NA    4   2.789   2.646   0.426  0.0000  0.0000  0.0000
   5.00000   4.00000   3.00000   0.00000   0.00000   0.00000   0.00000   3.00000   0.00000
";

#[test]
fn gro_is_read_in_angstroms_with_each_frames_box() {
    let second = GRO.replace("5.00000", "6.00000").replace("t= 0", "t= 9");
    let text = format!("{GRO}{second}");
    let structure = read(&text);
    assert_eq!(structure.positions()[..2], [[27.34, 24.43, 2.61], [26.27, -1025.41, 2.84]]);
    assert_eq!(model_sizes(&structure), [(1, 4), (2, 4)]);
    assert_eq!(structure.cell().unwrap().angles_in_degrees, [90.0, 45.0, 90.0]);
    assert_eq!([0, 1].map(|model| structure.model_cell(model).unwrap().lengths[0]), [50.0, 60.0]);
    assert_eq!(structure.atoms()[3].element, "Na".parse::<Element>().unwrap());
    assert!(structure.chains()[0].terminated && structure.residues()[1].is_water());
    assert_eq!(written(&structure, Format::Gro), text);

    let mut moved = structure.clone();
    moved.positions_mut()[0][0] = 0.0;
    assert!(
        written(&moved, Format::Gro).contains("    1MET      N    1   0.000   2.443   0.261\n")
    );
    for variant in [
        GRO.replace('\n', "\r\n") + "\n\n",
        GRO.replace("a peptide in water, t= 0.0", ""),
        GRO.replace("a peptide", "ATOM names"),
    ] {
        assert!(read(variant) == read(GRO));
    }
    let huge =
        read("t\n1\n    1SOL      H    1   0.000   0.000   0.000\n4000.000004000.000004000.00000");
    assert_eq!(huge.cell().unwrap().lengths, [40_000.0; 3]);
    let precise = read("t\n1\n    1MET      N    1   2.73412   2.44300   0.26100\n0 0 0");
    assert_eq!((precise.positions()[0][0], precise.cell()), (27.3412, None));
}

#[test]
fn a_damaged_gro_file_is_refused() {
    assert_has(&refusal(GRO.replace("    4\n", "    5\n")), &["line 7", "count says that 1 more"]);
    assert_has(&refusal(GRO.replace("    4\n", "    3\n")), &["line 6", "not a box"]);
    assert_has(&refusal(&GRO[..GRO.rfind("   5.0").unwrap()]), &["truncated"]);
    assert_has(&refusal(GRO.replace("2.664", "2.6x4")), &["line 5", "y coordinate"]);
    let error = read(CLEAN_PDB).write_to(Vec::new(), Format::Gro).unwrap_err();
    assert_has(&error.to_string(), &["read from GRO"]);
}

const PQR: &str = "\
ATOM      1  N   MET A   1      27.340  24.430   2.614 -0.4157 1.8240
ATOM      2  CA  MET A   1      26.266  25.413  -2.842  0.0221 1.9080
";

#[test]
fn pqr_is_read_in_any_spacing_and_keeps_its_charges() {
    let spaced = "ATOM 1 N MET A 1 27.340 24.430 2.614 -0.4157 1.8240\nATOM 2 CA MET A 1 26.266 25.413-2.842 0.0221 1.9080\n";
    let babel = PQR.replace(" 1.8240", "0000   1.824  N").replace(" 1.9080", "0000   1.908  C");
    for text in [PQR, spaced, &spaced.replace(' ', "\t"), &babel] {
        let structure = read(text);
        assert_eq!(atom_names(&structure), ["A:1:MET:N", "A:1:MET:CA"]);
        assert_eq!((structure.atoms()[0].occupancy, structure.atoms()[0].b_factor), (1.0, 0.0));
        assert!(written(&structure, Format::Pqr).starts_with(PQR), "{text}");
    }
    assert_eq!(atom_names(&read(spaced.replace(" A 1 ", " 12B ")))[0], ":12B:MET:N");
    assert_has(&refusal(PQR.replace(" 1.9080", "")), &["line 2", "a charge and a radius"]);

    let wide = read("ATOM 1 N NMET A 1 27.340 2403.4 2.614 -0.4157 1.8240");
    assert!(read(written(&wide, Format::Pqr)) == wide);

    // With two decimals, only the name tells it from PDB.
    let folder = tempfile::tempdir().unwrap();
    let short = PQR.replace("-0.4157 1.8240", "-0.42  1.82").replace("0.0221 1.9080", "0.02  1.91");
    std::fs::write(folder.path().join("a.pqr"), &short).unwrap();
    assert_eq!(Structure::read(folder.path().join("a.pqr")).unwrap().format(), Some(Format::Pqr));
    assert_eq!(read(short).format(), Some(Format::Pdb));
}

#[test]
fn a_fourth_letter_within_a_chain_belongs_to_the_residue() {
    let link = "!LINK         SG  CYSPA   2                 N   LYS A   3";
    for (labels, name) in [
        ([link, " CA  ASP A   1", " SG  CYSPA   2", " N   LYS A   3"], "A:2:CYSP:SG"),
        ([link, "!REMARK", " SG  CYSPA   2", " N   LYS A   3"], "A:2:CYSP:SG"),
    ] {
        let structure = read(pdb(&labels));
        assert!(atom_names(&structure).contains(&name.into()));
        assert_eq!((structure.chains().len(), structure.links().len()), (1, 1));
        assert!(read(written(&structure, Format::Pdb)) == structure);
    }
    let apart = read(pdb(&[" CA  ASP A   1", "!TER", " CA  CYSPA   2"]));
    assert_eq!(atom_names(&apart)[1], "PA:2:CYS:CA");
}

#[test]
fn a_chain_id_that_pushes_its_line_along_is_read_whole() {
    let text =
        pdb(&[" C1  LIG B1   1 ", " C1  LIG B2   1 ", " C1  LIG B   1", " C1  LIG LIG11234 "]);
    assert_eq!(
        atom_names(&read(text)),
        ["B1:1:LIG:C1", "B2:1:LIG:C1", "B:1:LIG:C1", "LIG1:1234:LIG:C1"]
    );
}

#[test]
fn hybrid_36_is_not_taken_for_hexadecimal() {
    assert_eq!(residue_numbers(&read(pdb(&[" O   HOH AA00F", " O   HOH AA010"]))), [10015, 10036]);
    for numbers in [(9999..=10015).chain([10036]).collect(), vec![9999, 2710]] {
        let rows: Vec<String> = numbers.iter().map(|number| format!("A HOH O {number}")).collect();
        let text = mmcif(
            "auth_asym_id auth_comp_id auth_atom_id auth_seq_id",
            &Vec::from_iter(rows.iter().map(String::as_str)),
        );
        assert_eq!(residue_numbers(&read(written(&read(text), Format::Pdb))), numbers);
    }
}

#[test]
fn an_atom_with_no_occupancy_and_no_position_is_left_out_with_a_warning() {
    let as_pdb =
        CLEAN_PDB.replace("   0.000-102.500   3.000  1.00", "     nan     nan     nan  0.00");
    let as_mmcif = CLEAN_MMCIF.replace("0.000 -1.025e2 3.0 1.00", "nan ? NaN 0");
    for text in [&as_pdb, &as_mmcif] {
        let structure = read(text);
        assert_eq!(structure.atoms().len(), 6);
        assert_has(&structure.warnings()[0], &["1 atom", "A:1:CYS:CA"]);
    }
    assert_has(&refusal(as_pdb.replace("nan  0.00", "nan  0.50")), &["not finite"]);
    assert_has(&refusal(as_mmcif.replace("nan ? NaN", "nan 1 2")), &["not finite"]);
}

#[test]
fn a_pqr_name_with_a_point_reads_back() {
    let structure = read("ATOM 2 CA .DOH A 1 26.266 25.413 2.842 -0.4157 1.8240\n");
    assert_eq!(atom_names(&read(written(&structure, Format::Pqr))), ["A:1:.DOH:CA"]);
}

#[test]
fn an_insertion_code_that_is_a_point_does_not_make_pdb_into_pqr() {
    let record = "HETATM    1 4    2d 27-102.      0.284   0.000   0.000  0.53200000           X\n";
    assert_eq!(atom_names(&read(record)), ["7:-102.:2d 2:4"]);
}

#[test]
fn a_segment_id_that_is_a_number_does_not_make_pdb_into_pqr() {
    let record = "ATOM      1  CA  GLY A   1       1.000   4.000   0.000  1.00973471      .541 C\n";
    assert_eq!(read(record).atoms()[0].b_factor, 973_471.0);
}
