//! Link records become links between the right atoms.

use kinscan::structure::{BondOrder, ComponentBond, Format, LinkKind, Name, Structure};

use crate::support::*;

const SSBOND: &str = "!SSBOND   1 CYS A    1    CYS A    2";
const SULFURS: [&str; 2] = [" SG  CYS A   1", " SG  CYS A   2"];

#[test]
fn a_record_links_each_pair_of_altlocs_that_coexist() {
    assert_eq!(link_atoms(&read(CLEAN_PDB)), [[2, 3], [2, 4]]);
    let lines = [SSBOND, " SG ACYX A   1", " SG BCYX A   1", " SG ACYX A   2", " SG BCYX A   2"];
    assert_eq!(link_atoms(&read(pdb(&lines))), [[0, 2], [1, 3]]);
}

#[test]
fn kinds_and_symmetry_are_kept() {
    let structure = read(pdb(&[
        "!LINK         ND2 ASN A   1                 C1  NAG A   2     1555   1555  1.44",
        "!LINK         ND2 ASN A   1                ZN    ZN A   3     1555  12654  2.10",
        "!LINK         ND2 ASN A   1                 C1  NAG A   9     1555   1555  1.44",
        " ND2 ASN A   1",
        " C1  NAG A   2",
        " C2  NAG A   2",
        "ZN    ZN A   3",
        "!CONECT    1    2",
        "!CONECT    2    1    3    3   77",
    ]));
    let links: Vec<_> =
        structure.links().iter().map(|it| (it.atoms, it.kind, it.symmetry)).collect();
    let operators = Some(["1_555", "12_654"].map(Name::literal));
    let expected = [
        ([0, 1], LinkKind::Covalent, None),
        ([0, 3], LinkKind::Metal, operators),
        ([1, 2], LinkKind::Unspecified, None),
    ];
    assert_eq!(links, expected);
    for format in [Format::Pdb, Format::Mmcif] {
        assert_eq!(through(&structure, format).links(), structure.links());
    }
}

#[test]
fn records_apply_to_every_model_but_not_to_the_next_entry() {
    let model = pdb(&["!MODEL", SULFURS[0], SULFURS[1], " CB  CYS A   2", "!ENDMDL"]);
    let structure = read(pdb(&[SSBOND]) + &model.repeat(2) + "CONECT    2    3\n");
    assert_eq!(link_atoms(&structure), [[0, 1], [1, 2], [3, 4], [4, 5]]);
    assert_eq!(structure.models()[1].links(), 2..4);
    let joined = pdb(&[SSBOND]) + &model + "END\nHEADER\n" + &model;
    assert_eq!(link_atoms(&read(joined)), [[0, 1]]);
}

#[test]
fn each_model_may_have_its_own_conect_records() {
    let model = |conect| pdb(&["!MODEL", " C1  LIG", " C2  LIG", " C3  LIG", conect, "!ENDMDL"]);
    let structure = read(model("!CONECT    1    2") + &model("!CONECT    1    3"));
    assert_eq!(link_atoms(&structure), [[0, 1], [3, 5]]);
    assert_eq!(read(written(&structure, Format::Pdb)), structure);
    assert_eq!(link_atoms(&read(model("!") + &model("!CONECT    1    3"))), [[3, 5]]);
}

#[test]
fn repeated_labels_are_told_apart_by_distance() {
    let chain = [SULFURS[0], SULFURS[1], " H   CYS A   2", "!TER"];
    let structure = read(pdb(&[&[SSBOND], &chain.repeat(40)[..]].concat()));
    assert_eq!(link_atoms(&structure), Vec::from_iter((0..40).map(|it| [3 * it, 3 * it + 1])));
}

#[test]
fn a_serial_that_wraps_names_no_atom() {
    let structure = read(pdb(&SULFURS).repeat(2) + "CONECT    1    2\n");
    assert_eq!(structure.links(), []);
}

#[test]
fn crambin_has_three_disulfides() {
    let crambin = Structure::read("data/1crn.cif.gz").unwrap();
    let number = |atom| crambin.residues()[crambin.residue_of(atom)].number;
    let pairs: Vec<_> = crambin.links().iter().map(|it| (it.kind, it.atoms.map(number))).collect();
    assert_eq!(pairs, [[3, 40], [4, 32], [16, 26]].map(|pair| (LinkKind::Disulfide, pair)));
}

fn orders(structure: &Structure) -> Vec<Option<BondOrder>> {
    structure.links().iter().map(|link| link.order).collect()
}

#[test]
fn repeated_conect_partners_are_bond_orders() {
    let ligand = |conects: &[&str]| {
        read(pdb(&[&[" C1  LIG", " C2  LIG", " C3  LIG", " N4  LIG"], conects].concat()))
    };
    let nitrile = ligand(&["!CONECT    1    2    2", "!CONECT    3    2    4    4    4"]);
    assert_eq!(
        orders(&nitrile),
        [BondOrder::Double, BondOrder::Single, BondOrder::Triple].map(Some)
    );
    for format in [Format::Pdb, Format::Mmcif] {
        assert_eq!(through(&nitrile, format).links(), nitrile.links());
    }
    let plain = ["!CONECT    2    1    3", "!CONECT    3    2    4"];
    assert_eq!(orders(&ligand(&plain)), [None; 3]);
    assert_eq!(orders(&ligand(&plain.repeat(2))), [None; 3]);
}

#[test]
fn component_bonds_are_kept_unless_two_entries_disagree() {
    let entry = |order: &str| {
        format!(
            "{CLEAN_MMCIF}loop_\n_chem_comp_bond.comp_id\n_chem_comp_bond.atom_id_1\n\
             _chem_comp_bond.atom_id_2\n_chem_comp_bond.value_order\nCYS N CA {order}\n"
        )
    };
    let [residue, n, ca] = ["CYS", "N", "CA"].map(Name::literal);
    let expected = [ComponentBond::new(residue, [n, ca], Some(BondOrder::Single))];
    let structure = read(entry("SING").repeat(2));
    assert_eq!(structure.component_bonds(), expected);
    assert_eq!(read(written(&structure, Format::Mmcif)).component_bonds(), expected);
    assert_eq!(read(entry("sing") + &entry("doub")).component_bonds(), []);
}

#[test]
fn a_disulfide_of_one_altloc_is_written_for_that_one() {
    let link = "!LINK         SG ACYS A   1                 SG  CYS A   2";
    let linked = read(pdb(&[link, " SG ACYS A   1", " SG BCYS A   1", SULFURS[1]]));
    let text = String::from_utf8(written(&linked, Format::Mmcif).into()).unwrap();
    let bridged = read(text.replace("covale", "disulf"));
    assert_eq!(link_atoms(&read(written(&bridged, Format::Pdb))), [[0, 2]]);
}

#[test]
fn a_file_that_was_changed_no_longer_has_complete_links() {
    let text =
        format!("REMARK  99 KINSCAN: NO OTHER LINKS THAN THESE 2 AMONG 6 ATOMS\n{CLEAN_PDB}");
    let without = |word: &str| {
        let lines = text.split_inclusive('\n').filter(|line| !line.contains(word));
        read(String::from_iter(lines)).links_are_complete()
    };
    assert_eq!(
        ["nothing", "HOH", "SSBOND", "CA2+", "REMARK"].map(without),
        [true, true, false, false, false]
    );
    for format in [Format::Pdb, Format::Mmcif] {
        assert_eq!(read(written(&read(&text), format)), read(&text));
    }
}
