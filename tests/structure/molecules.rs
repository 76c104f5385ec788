//! SDF and MOL.

use kinscan::structure::{BondOrder, ConformerWriter, Format, Selection, Structure};

use crate::support::*;

/// Acetate with one carbon-13 and one of its hydrogens, which comes first.
const ACETATE: &str = "\
acetate
  program           3D

  5  4  0  0  1  0  0  0  0  0999 V2000
   -1.1000    1.0000    0.2000 H   0  0  0  0  0  0  0  0  0  0  0  0
   -0.7500    0.0000    0.0000 C   0  0  0  0  0  0  0  0  0  0  0  0
    0.7500    0.0000    0.0000 C   0  0  0  0  0  0  0  0  0  0  0  0
    1.4000    1.1000    0.0000 O   0  0  0  0  0  0  0  0  0  0  0  0
    1.4000   -1.1000    0.0000 O   0  0  0  0  0  0  0  0  0  0  0  0
  2  1  1  1
  2  3  1  0
  3  4  2  0
  3  5  1  0
M  CHG  1   5  -1
M  ISO  1   2  13
M  END
> <score>
-7.5

$$$$
";

const CYANIDE: &str = "\
cyanide
  program           3D

  0  0  0  0  0  0  0  0  0  0999 V3000
M  V30 BEGIN CTAB
M  V30 COUNTS 2 1 0 0 0
M  V30 BEGIN ATOM
M  V30 7 C 0.000000 0.000000 0.000000 0 CHG=-1
M  V30 9 N 0.000000 0.000000 1.150000 0 MASS=15
M  V30 END ATOM
M  V30 BEGIN BOND
M  V30 1 3 7 9
M  V30 END BOND
M  V30 END CTAB
M  END
$$$$
";

fn charges(structure: &Structure) -> Vec<i8> {
    structure.atoms().iter().map(|atom| atom.charge).collect()
}

#[test]
fn each_record_is_a_model_and_comes_back_as_it_was() {
    let text = [ACETATE, ACETATE, CYANIDE].concat();
    let structure = read(&text);
    assert_eq!(model_sizes(&structure), [(1, 5), (2, 5), (3, 2)]);
    assert_eq!(residue_numbers(&structure), [1, 1, 3]);
    assert_eq!(atom_names(&structure)[9..11], ["A:1:UNL:O5 of model 2", "A:3:UNL:C1 of model 3"]);
    assert_eq!(charges(&structure)[8..], [0, -1, -1, 0]);
    let orders =
        Vec::from_iter(structure.links()[6..].iter().map(|it| (it.atoms, it.order.unwrap())));
    assert_eq!(
        orders,
        [([7, 8], BondOrder::Double), ([7, 9], BondOrder::Single), ([10, 11], BondOrder::Triple)]
    );
    assert_eq!(written(&structure, Format::Sdf), text);
    for format in [Format::Pdb, Format::Mmcif] {
        let again = through(&structure, format);
        let bonds = |it: &Structure| {
            Vec::from_iter(it.links().iter().map(|it| it.order))
                .into_iter()
                .collect::<std::collections::BTreeSet<_>>()
        };
        assert_eq!(
            (again.links().len(), bonds(&again), charges(&again)),
            (9, bonds(&structure), charges(&structure))
        );
    }
}

#[test]
fn files_as_people_save_them_are_the_clean_file() {
    let mol = &ACETATE[..ACETATE.find("> <").unwrap()];
    let old = mol.replace("999 V2000", "").replace("M  CHG  1   5  -1\n", "").replacen(
        "-1.1000    0.0000 O   0  0",
        "-1.1000    0.0000 O   0  5",
        1,
    );
    for text in [
        &ACETATE.replace('\n', "\r\n"),
        ACETATE.trim_end(),
        &ACETATE[8..],
        &format!("From the web\n\n{ACETATE}\n\n\n\n\n"),
        mol,
        mol.trim_end(),
        &old,
    ] {
        assert_eq!(read(text), read(ACETATE), "{text}");
    }
    assert_eq!(written(&read(mol.repeat(2)), Format::Sdf), format!("{mol}$$$$\n").repeat(2));
    assert_eq!(written(&read(ACETATE), Format::Mol), mol);
    assert_eq!(read(CYANIDE.replace("0 CHG", "0 CH-\nM  V30 G")), read(CYANIDE));
    assert_eq!(
        ["a.SDF.gz", "a.mol", "a.mol2"].map(Format::of_path),
        [Some(Format::Sdf), Some(Format::Mol), None]
    );
}

#[test]
fn empty_and_flat_records_are_warned_of() {
    let empty = "\n\n\n  0  0  0  0  0  0  0  0  0  0999 V2000\nM  END\n$$$$\n";
    let flat = ACETATE.replace("0.2000", "0.0000").replace("3D", "2D");
    let structure = read([empty, &flat, &flat].concat());
    assert_eq!(model_sizes(&structure), [(2, 5), (3, 5)]);
    assert_has(
        &structure.warnings().join("\n"),
        &["record 1 is left out", "2 records, from record 2, are drawn"],
    );
    let lifted = read(&flat).with_positions(read(ACETATE).positions().to_vec()).unwrap();
    assert_eq!(written(&lifted, Format::Sdf), ACETATE);
}

#[test]
fn damage_is_an_error_with_its_line() {
    let cases: [(String, &[&str]); 9] = [
        (ACETATE.replace("  5  4", "  6  4"), &["line 10", "atom 6 of 6"]),
        (ACETATE.replace("  5  4", "  5  3"), &["line 13", "more bonds"]),
        (ACETATE.replace("  3  5  1", "  3  6  1"), &["line 13", "5 atoms"]),
        (ACETATE.replace("   -0.7500", "  -0.7500"), &["line 6", "columns 1-30"]),
        (ACETATE[..ACETATE.find("  3  5").unwrap()].into(), &["3 of its 4 bonds", "truncated"]),
        (ACETATE[..ACETATE.find("M  CHG").unwrap()].into(), &["M  END", "truncated"]),
        (ACETATE.replace("$$$$\n", "") + ACETATE, &["`$$$$` is missing"]),
        (format!("{ACETATE}{}", ACETATE.replace("  5  4", "five")), &["line 24", "fourth line"]),
        (CYANIDE.replace("7 9", "7 8"), &["line 12", "2 atoms"]),
    ];
    cases.iter().for_each(|(text, parts)| assert_has(&refusal(text), parts));
}

#[test]
fn a_selection_keeps_charges_and_isotopes_on_their_atoms() {
    let mut selection = Selection::default();
    selection.hydrogens = false;
    let text = written(&read(ACETATE).select(&selection).unwrap(), Format::Sdf);
    assert_has(
        &text,
        &["  4  3  0  0  1", "  2  3  2  0\n", "M  CHG  1   4  -1\nM  ISO  1   1  13\n", "-7.5"],
    );
}

#[test]
fn conformers_are_records_and_a_mol_file_holds_one() {
    let structure = read(ACETATE);
    let write_two = |format| {
        let mut writer = ConformerWriter::new(&structure, Vec::new(), format)?;
        (0..2).try_for_each(|_| writer.write(structure.positions()))?;
        writer.finish()
    };
    assert_eq!(write_two(Format::Sdf).unwrap(), ACETATE.repeat(2).as_bytes());
    assert_has(&write_two(Format::Mol).unwrap_err().to_string(), &["one molecule"]);
    let refused = read(CLEAN_PDB).write_to(Vec::new(), Format::Sdf).unwrap_err();
    assert_has(&refused.to_string(), &["SDF"]);
}

#[test]
fn a_title_or_a_data_item_may_look_like_a_record() {
    let table = &ACETATE[ACETATE.find("  5  4").unwrap()..ACETATE.find("> <score>").unwrap()];
    for text in [ACETATE.replace("acetate", "ATOM 3"), ACETATE.replace("-7.5\n", table)] {
        assert_eq!(written(&read(&text), Format::Sdf), text);
    }
    assert_has(&refusal("ATOM 3\nREMARK\nREMARK\nREMARK\n"), &["line 1", "truncated"]);
}

#[test]
fn no_text_in_a_header_is_taken_for_another_format() {
    let table = &ACETATE[ACETATE.find("  5  4").unwrap()..];
    let atom = "ATOM      1  N   MET A   1      27.340  24.430   2.614  1.00  9.67           N";
    let gro = "    1MET      N    1   2.734   2.443   0.261";
    let texts = [atom, "CRYST1 7", "MODEL x", "data_a", "loop_", "_a.b c", "1", gro, "M  END", ""];
    for title in texts {
        for program in texts {
            for comment in texts {
                let molecule = read(format!("{title}\n{program}\n{comment}\n{table}"));
                assert_eq!(molecule.atoms(), read(ACETATE).atoms());
                assert_eq!(read(written(&molecule, Format::Sdf)).atoms(), molecule.atoms());
            }
        }
        assert_eq!(read(format!("\n\n{title}\n\n\n{table}")).atoms().len(), 5);
    }
    assert_has(&refusal("REMARK\nCRYST1 7\n"), &["line 2", "CRYST1"]);
    let zipped = read([b"\n\x1f\x8b\n\n\n", table.as_bytes()].concat());
    let mut bytes = Vec::new();
    zipped.write_to(&mut bytes, Format::Sdf).unwrap();
    assert_eq!(read(bytes).atoms(), zipped.atoms());
    // Nor may a note after the atoms of a very short PDB file make a header of them.
    let noted = read(format!("{atom}\n{}{table}", "\n".repeat(8)));
    assert_eq!(read(written(&noted, Format::Pdb)).atoms(), noted.atoms());
}

#[test]
fn a_selection_keeps_stereo_groups() {
    let groups =
        "M  V30 BEGIN COLLECTION\nM  V30 MDLV30/STEREL1 ATOMS=(2 7 9)\nM  V30 END COLLECTION\n";
    let text = CYANIDE
        .replace(" N ", " H ")
        .replace("M  V30 END CTAB", &format!("{groups}M  V30 END CTAB"));
    let mut selection = Selection::default();
    selection.hydrogens = false;
    let text = written(&read(text).select(&selection).unwrap(), Format::Sdf);
    assert_has(&text, &["STEREL1 ATOMS=(1 7)\nM  V30 END COLLECTION\nM  V30 END CTAB\nM  END"]);
}
