//! What is known from atoms and not from labels, and the cell of each model.

use kinscan::structure::{Altlocs, Format, Selection, Structure};

use crate::support::*;

#[test]
fn a_water_is_known_by_its_atoms_as_well_as_its_name() {
    let structure = read(pdb(&[
        " O1  SOL A   1",
        " C1  SOL A   1",
        " OW  SOL A   2",
        " O   OPC A   3",
        " H1  OPC A   3",
        " H2  OPC A   3",
        " EPW OPC A   3",
        " O    OH A   4",
        " H    OH A   4",
    ]));
    let waters: Vec<_> = structure.residues().iter().map(|residue| residue.is_water()).collect();
    assert_eq!(waters, [false, true, true, false]);
}

#[test]
fn the_names_of_an_amino_acid_outrank_its_element_column() {
    let elements = |residue: &str, atoms: &[(&str, &str)]| {
        let line = |(index, (name, element)): (usize, &(&str, &str))| {
            let x = index as f64;
            format!(
                "ATOM      1 {name:4} {residue} A   1    {x:8.3}   0.000   0.000{element:>24}\n"
            )
        };
        let structure = read(String::from_iter(atoms.iter().enumerate().map(line)));
        Vec::from_iter(structure.atoms().iter().map(|atom| atom.element.symbol())).join(" ")
    };
    let backbone = [("N", "N"), ("CA", "CA"), ("C", "C")];
    let with = |more: &[(&'static str, &'static str)]| [&backbone, more].concat();
    let tyrosine = with(&[("CD1", "CD"), ("OH", "C"), ("HE1", "HE"), ("HG", "HG"), ("HH", "D")]);
    assert_eq!(elements("TYR", &tyrosine), "N C C C O H H D");
    assert_eq!(elements("HSD", &with(&[("ND1", "ND"), ("NE2", "NE")])), "N C C N N");
    assert_eq!(elements("CMH", &with(&[("HG", "HG"), ("CL", "CL")])), "N C C Hg Cl");
    assert_eq!(elements("MET", &with(&[("SE", "SE")])), "N C C Se");
    assert_eq!(elements(" CA", &[("CA", "CA")]), "Ca");
}

#[test]
fn a_residue_in_pieces_is_one_residue() {
    let blocks = [" CA ASER A   1", " CA ASER A   2", "!TER", " CA BSER A   1", " CA BSER A   2"];
    let structure = read(pdb(&blocks));
    assert_eq!(structure.first_runs(), [0, 1, 0, 1]);
    let mut selection = Selection::default();
    selection.altlocs = Altlocs::Prefer('B');
    assert_eq!(structure.select(&selection).unwrap().positions(), &structure.positions()[2..]);

    let atom = |name: &str, segment: &str| {
        format!("ATOM      1  {name:3} SER A   1       0.000   0.000   0.000{segment:>22}\n")
    };
    let text = atom("N", "P1") + &atom("CA", "P2") + &atom("C", "P3") + &atom("N", "P4");
    assert_eq!(read(text).first_runs(), [0, 0, 0, 3]);
}

#[test]
fn each_model_has_its_own_cell() {
    let frame = |edge: f64| {
        let cell = format!("CRYST1{edge:9.3}{edge:9.3}{edge:9.3}  90.00  90.00  90.00 P 1\n");
        cell + &pdb(&["!MODEL", " CA  SER A   1", "!ENDMDL"])
    };
    let edges = |structure: &Structure| -> Vec<f64> {
        let models = 0..structure.models().len();
        models.map(|model| structure.model_cell(model).unwrap().lengths[0]).collect()
    };
    let structure = read([30.0, 31.5, 31.5, 29.0].map(frame).concat());
    assert_eq!(edges(&structure), [30.0, 31.5, 31.5, 29.0]);
    for format in [Format::Pdb, Format::Mmcif] {
        assert_eq!(edges(&read(written(&structure, format))), edges(&structure));
    }
    let mut selection = Selection::default();
    selection.models = vec![3, 4];
    assert_eq!(edges(&structure.select(&selection).unwrap()), [31.5, 29.0]);
}
