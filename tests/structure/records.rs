//! The records besides the atoms: kept while they are true, and mended or left out when they are not.

use kinscan::nalgebra::{Isometry3, Matrix3, Point3, Vector3};
use kinscan::structure::{Altlocs, ConformerWriter, Format, Selection, Structure};

use crate::support::*;

const PROTEASE: &str = "data/1hsg.pdb.gz";
const LACTAMASE: &str = "data/5hh6.cif.gz";

fn unpacked(path: &str) -> String {
    std::io::read_to_string(flate2::read::GzDecoder::new(std::fs::File::open(path).unwrap()))
        .unwrap()
}

fn in_own_format(structure: &Structure) -> String {
    written(structure, structure.format().unwrap())
}

fn lines<'a>(text: &'a str, start: &str) -> Vec<&'a str> {
    text.lines().filter(|line| line.starts_with(start)).map(str::trim_end).collect()
}

fn selected(path: &str, choose: impl FnOnce(&mut Selection)) -> String {
    let mut selection = Selection::default();
    choose(&mut selection);
    in_own_format(&Structure::read(path).unwrap().select(&selection).unwrap())
}

fn motion() -> Isometry3<f64> {
    Isometry3::new(Vector3::new(3.0, -2.0, 5.0), Vector3::new(0.4, 0.9, -0.3))
}

/// The structure with the residues of chain A that are numbered in `numbers` moved as one body.
fn moved(structure: &Structure, numbers: std::ops::RangeInclusive<i32>) -> Structure {
    let mut moved = structure.clone();
    for (atom, position) in moved.positions_mut().iter_mut().enumerate() {
        let residue = structure.residues()[structure.residue_of(atom)];
        if structure.chains()[structure.chain_of(atom)].id == "A"
            && numbers.contains(&residue.number)
        {
            *position = (motion() * Point3::from(*position)).into();
        }
    }
    moved
}

#[test]
fn an_untouched_entry_keeps_every_line() {
    for path in SAMPLES {
        let (old, new) = (unpacked(path), in_own_format(&Structure::read(path).unwrap()));
        let words = |line: &str| line.split_whitespace().collect::<Vec<_>>().join(" ");
        let kept: std::collections::HashSet<_> = new.lines().map(words).collect();
        // These are written anew, and have tests of their own.
        let is_remade = |line: &str| {
            let is_tensor =
                line.split_whitespace().count() == 18 && line.starts_with(char::is_numeric);
            is_tensor
                || ["ATOM", "HETATM", "MASTER", "SSBOND", "_atom_site", "disulf", "metalc"]
                    .iter()
                    .any(|it| line.starts_with(it))
        };
        let lost = old.lines().find(|line| !is_remade(line) && !kept.contains(&words(line)));
        assert_eq!(lost, None, "{path}");
        assert_eq!(in_own_format(&read(&new)), new, "{path}");
    }
}

#[test]
fn a_move_leaves_out_only_the_pdb_records_that_it_makes_false() {
    let structure = Structure::read(PROTEASE).unwrap();
    let (old, new) = (in_own_format(&structure), in_own_format(&moved(&structure, 56..=88)));
    for start in
        ["SEQRES", "REMARK   2", "REMARK 350   BIOMT", "HET", "DBREF", "SCALE", "HELIX    2"]
    {
        assert_eq!(lines(&new, start), lines(&old, start));
    }
    for start in ["HELIX    1", "SITE", "REMARK 800 SITE_IDENTIFIER", "REMARK 350 TOTAL BURIED"] {
        assert!(!lines(&old, start).is_empty() && lines(&new, start).is_empty(), "{start}");
    }
    // Strand 52-59 is torn, and 75-78 has left 32-34. The two of sheet C moved together.
    let expected = [
        "SHEET    1   B 3 VAL A  32  GLU A  34  0",
        "SHEET    2   B 3 VAL A  75  GLY A  78  0",
        "SHEET    3   B 3 LYS A  43  GLY A  49  0",
    ];
    assert_eq!(lines(&new, "SHEET")[2..5], expected);
    assert_eq!(lines(&new, "SHEET")[5..], lines(&old, "SHEET")[6..]);
}

#[test]
fn a_selection_mends_the_pdb_header() {
    let dry = selected(PROTEASE, |it| it.waters = false);
    assert_eq!(lines(&dry, "SITE")[4], "SITE     5 AC1 17 PRO B  81");
    assert_eq!((lines(&dry, "FORMUL").len(), lines(&dry, "REMARK 350   BIOMT").len()), (1, 3));

    let chain = selected(PROTEASE, |it| it.chains = vec!["A".parse().unwrap()]);
    assert_eq!(lines(&chain, "COMPND")[2], "COMPND   3 CHAIN: A;");
    assert_eq!([lines(&chain, "SEQRES").len(), lines(&chain, "HELIX").len()], [8, 1]);
    // The dimer needs chain B, and the inhibitor and its site belong to that.
    for start in ["REMARK 350", "REMARK 300", "HET", "SITE"] {
        assert!(lines(&chain, start).iter().all(|line| line.starts_with("HETATM")), "{start}");
    }
    let toxin = selected("data/1tii.pdb.gz", |it| it.chains = vec!["A".parse().unwrap()]);
    assert_eq!(read(&toxin).sequences().len(), 1);
    assert_eq!(
        lines(&selected("data/1l2y.pdb.gz", |it| it.models = vec![2, 5]), "NUMMDL"),
        ["NUMMDL    2"]
    );
}

#[test]
fn a_selection_mends_the_mmcif_categories() {
    let whole = in_own_format(&Structure::read(LACTAMASE).unwrap());
    let dry = selected(LACTAMASE, |it| (it.waters, it.altlocs) = (false, Altlocs::First));
    assert_eq!(column(&dry, "_pdbx_struct_assembly_gen.asym_id_list"), ["A,B,C,D,E"]);
    assert_eq!(column(&dry, "_struct_asym.id"), ["A", "B", "C", "D", "E"]);
    assert!(!column(&dry, "_entity.type").contains(&"water".into()));
    for tag in [
        "_pdbx_nonpoly_scheme.mon_id",
        "_struct_site_gen.auth_comp_id",
        "_struct_conn.ptnr2_auth_comp_id",
    ] {
        let expected: Vec<_> =
            column(&whole, tag).into_iter().filter(|name| name != "HOH").collect();
        assert_eq!(column(&dry, tag), expected, "{tag}");
    }
    let counts = column(&dry, "_struct_site.pdbx_num_residues");
    assert_eq!(
        counts.iter().map(|it| it.parse::<usize>().unwrap()).sum::<usize>(),
        column(&dry, "_struct_site_gen.id").len()
    );
    for tag in [
        "_struct_conf.id",
        "_entity_poly_seq.mon_id",
        "_refine.ls_d_res_high",
        "_struct_sheet_order.sense",
    ] {
        assert_eq!(column(&dry, tag), column(&whole, tag), "{tag}");
    }
    let names = |category| column(&dry, &format!("{category}auth_atom_id"));
    let (atoms, ids) = (names("_atom_site."), column(&dry, "_atom_site_anisotrop.id"));
    let named: Vec<_> =
        ids.iter().map(|id| atoms[id.parse::<usize>().unwrap() - 1].clone()).collect();
    assert!(named.len() > 1000 && named == names("_atom_site_anisotrop.pdbx_"));
}

#[test]
fn a_move_leaves_out_only_the_mmcif_rows_that_it_makes_false() {
    let structure = Structure::read("data/1crn.cif.gz").unwrap();
    let (old, new) = (in_own_format(&structure), in_own_format(&moved(&structure, 13..=46)));
    assert_eq!(column(&old, "_struct_conf.beg_auth_seq_id"), ["7", "23"]);
    assert_eq!(column(&new, "_struct_conf.beg_auth_seq_id"), ["23"]);
    assert_eq!(column(&new, "_struct_sheet_range.id").len(), 2);
    assert_eq!([&old, &new].map(|it| column(it, "_struct_sheet_order.sense").len()), [1, 0]);
    // The disulfide 16-26 moved as one, and the two others are torn.
    let lengths = column(&new, "_struct_conn.pdbx_dist_value");
    assert_eq!(lengths[2], column(&old, "_struct_conn.pdbx_dist_value")[2]);
    assert!(lengths[0].parse::<f64>().unwrap() > 5.0);
    assert_eq!(column(&new, "_struct_conn.id"), ["disulf1", "disulf2", "disulf3"]);
}

#[test]
fn a_displacement_turns_with_its_atom_in_either_format() {
    let tensors = |structure: &Structure| -> Vec<Matrix3<f64>> {
        let text = written(structure, Format::Mmcif);
        let place = |row: usize, at: usize| {
            format!("_atom_site_anisotrop.U[{}][{}]", row.min(at) + 1, row.max(at) + 1)
        };
        let all: Vec<_> = (0..9).map(|index| column(&text, &place(index / 3, index % 3))).collect();
        (0..all[0].len())
            .map(|atom| Matrix3::from_fn(|row, at| all[3 * row + at][atom].parse().unwrap()))
            .collect()
    };
    let original = Structure::read(LACTAMASE).unwrap();
    let (old, turn) = (tensors(&original), motion().rotation.to_rotation_matrix());
    let ids = column(&in_own_format(&original), "_atom_site_anisotrop.pdbx_auth_seq_id");
    for structure in [read(written(&original, Format::Pdb)), original] {
        let changed = read(in_own_format(&moved(&structure, 100..=200)));
        for ((old, new), number) in old.iter().zip(tensors(&changed)).zip(&ids) {
            let expected = if (100..=200).contains(&number.parse().unwrap()) {
                turn * old * turn.transpose()
            } else {
                *old
            };
            assert!((new - expected).amax() < 1e-4, "{number}");
        }
    }
}

#[test]
fn operators_follow_a_structure_that_moves_as_a_whole() {
    let header = "\
REMARK 350   BIOMT1   2  0.000000 -1.000000  0.000000       10.00000
REMARK 350   BIOMT2   2  1.000000  0.000000  0.000000        0.00000
REMARK 350   BIOMT3   2  0.000000  0.000000  1.000000        0.00000
SCALE1      0.100000  0.000000  0.000000        0.00000
MTRIX1   1 -1.000000  0.000000  0.000000        0.00000    1
MTRIX2   1  0.000000 -1.000000  0.000000        0.00000    1
MTRIX3   1  0.000000  0.000000  1.000000        0.00000    1
";
    let shifted = |mut structure: Structure| {
        structure.positions_mut().iter_mut().for_each(|position| position[0] += 1.0);
        in_own_format(&structure)
    };
    let text = shifted(read(format!("{header}{CLEAN_PDB}")));
    assert_eq!(
        lines(&text, "REMARK 350")[0],
        "REMARK 350   BIOMT1   2  0.000000 -1.000000  0.000000       11.00000"
    );
    assert!(
        lines(&text, "REMARK 350")[1].ends_with(" -1.00000") && lines(&text, "SCALE").is_empty()
    );
    assert_eq!(
        lines(&text, "MTRIX1"),
        ["MTRIX1   1 -1.000000  0.000000  0.000000        2.00000    1"]
    );

    let number = |text: &str, tag| {
        column(text, &format!("_pdbx_struct_oper_list.{tag}"))[1].parse::<f64>().unwrap()
    };
    let (old, new) = (unpacked(LACTAMASE), shifted(Structure::read(LACTAMASE).unwrap()));
    let expected = number(&old, "vector[1]") + 1.0 - number(&old, "matrix[1][1]");
    assert!((number(&new, "vector[1]") - expected).abs() < 1e-8);
}

#[test]
fn conformers_keep_the_records_of_what_the_first_leaves_alone() {
    let structure = Structure::read(PROTEASE).unwrap();
    let mut writer = ConformerWriter::new(&structure, Vec::new(), Format::Pdb).unwrap();
    writer.write(moved(&structure, 89..=99).positions()).unwrap();
    let text = String::from_utf8(writer.finish().unwrap()).unwrap();
    assert_eq!([lines(&text, "HELIX").len(), lines(&text, "SEQRES").len()], [1, 16]);
}

#[test]
fn each_model_keeps_its_own_remarks_and_scores_stay_while_true() {
    let atom = " C1  LIG A   1";
    let text = pdb(&[
        "!A title",
        "!REMARK for all",
        "!MODEL 1",
        "!REMARK score -9",
        atom,
        "!ENDMDL",
        "!MODEL 2",
        "!REMARK score -8",
        atom,
        "!REMARK last",
        "!ENDMDL",
        "!total -17",
    ]);
    let structure = read(text);
    let whole = in_own_format(&structure);
    let starts: Vec<_> = whole.lines().map(|line| line[..line.len().min(15)].trim_end()).collect();
    assert_eq!(starts[..3], ["REMARK for all", "MODEL        1", "REMARK score -9"]);
    assert_eq!(
        starts[6..],
        ["REMARK score -8", "ATOM      1  C1", "REMARK last", "ENDMDL", "END", "total -17"]
    );
    let mut selection = Selection::default();
    selection.models = vec![2];
    let second = in_own_format(&structure.select(&selection).unwrap());
    assert_eq!(lines(&second, "REMARK"), ["REMARK for all", "REMARK score -8", "REMARK last"]);
    assert!(!second.contains("total"));
}

#[test]
fn a_header_does_not_speak_for_a_second_entry() {
    for paths in [["data/1ubq.pdb.gz", PROTEASE], ["data/1crn.cif.gz", LACTAMASE]] {
        let joined = read(paths.map(unpacked).concat());
        assert!(joined.sequences().is_empty() && !in_own_format(&joined).contains("JRNL"));
        let mut selection = Selection::default();
        selection.models = vec![1];
        assert_eq!(
            joined.select(&selection).unwrap().sequences(),
            Structure::read(paths[0]).unwrap().sequences()
        );
    }
}

#[test]
fn unknown_categories_columns_and_blocks_are_carried_and_broken_ones_become_comments() {
    let text = "# Terms of use\ndata_x\n_broken.a 1 _broken.b\nloop_ _ma_qa_metric_local.label_asym_id \
        _ma_qa_metric_local.metric_value A 91.5 B 40.1\n_note.text\n;two\n_lines.here\n;\nloop_\n\
        _atom_site.label_asym_id _atom_site.label_atom_id _atom_site.own _atom_site.Cartn_x \
        _atom_site.Cartn_y _atom_site.Cartn_z\nA O 'a b' 0 0 0\nB O -1.5 9 0 0 _after.x y\n\
        data_comp_LIG\n_chem_comp.id LIG\n";
    let new = in_own_format(&read(text));
    assert_has(
        &new,
        &[
            "data_x\n# Terms of use\n",
            ";two\n_lines.here\n;",
            "_after.x y",
            " 'a b'\n",
            " -1.5\n",
            "data_comp_LIG",
        ],
    );
    assert_eq!(lines(&new, "# | "), ["# | _broken.a 1 _broken.b"]);
    let mut selection = Selection::default();
    selection.chains = vec!["B".parse().unwrap()];
    let chain = in_own_format(&read(text).select(&selection).unwrap());
    assert_eq!(column(&chain, "_ma_qa_metric_local.metric_value"), ["40.1"]);
}

#[test]
fn a_carried_value_with_a_tab_or_another_control_character_stays_one_value() {
    for value in ["'a\tb'", "'a\x1cb'"] {
        let text = mmcif("label_atom_id own", &[&format!("O {value}"), "N c"]);
        let new = in_own_format(&read(text));
        assert_has(&new, &[value]);
        assert_eq!(read(new).atoms().len(), 2);
    }
}

#[test]
fn records_can_be_taken_over() {
    let original = Structure::read("data/1ubq.pdb.gz").unwrap();
    let mut bare = read(written(&original, Format::Mmcif));
    bare.adopt_records(&original).unwrap();
    assert_eq!(lines(&in_own_format(&bare), "HELIX").len(), 2);
    assert!(bare.adopt_records(&read(CLEAN_PDB)).is_err());
}

#[test]
fn a_stray_line_after_the_atoms_never_becomes_a_record() {
    let structure = read(format!("{CLEAN_PDB}ATOM\x0c\x0c\n"));
    assert!(read(in_own_format(&structure)) == structure);
}

#[test]
fn a_tables_heading_goes_with_its_last_row() {
    let text = pdb(&[
        "!REMARK 500",
        "!REMARK 500 GEOMETRY AND STEREOCHEMISTRY",
        "!REMARK 500 SUBTOPIC: TORSION ANGLES",
        "!REMARK 500    GLY B   1      -70.00   -170.00",
        "!REMARK 500",
        "!REMARK 500 GEOMETRY AND STEREOCHEMISTRY",
        "!REMARK 500 SUBTOPIC: PLANAR GROUPS",
        "!REMARK 500    GLY A   1         0.10    MAIN CHAIN",
        "!REMARK 610 MISSING HETEROATOM",
        "!REMARK 610     PO4 B  147",
        "!REMARK 800 SITE",
        "!REMARK 800 SITE_IDENTIFIER: AC1",
        "!SITE     1 AC1  1 GLY B   1",
        " CA  GLY A   1",
        " CA  GLY B   1",
        " P   PO4 B 147",
    ]);
    let remarks = |chain: &str| {
        let mut selection = Selection::default();
        selection.chains = vec![chain.parse().unwrap()];
        let text = in_own_format(&read(&text).select(&selection).unwrap());
        ["REMARK 500", "REMARK 610", "REMARK 800"].map(|start| lines(&text, start).len())
    };
    assert_eq!([remarks("A"), remarks("B")], [[4, 0, 0], [4, 2, 2]]);
}
