//! Small inputs, and views of a structure that are easy to compare.

use std::io::Write;

use kinscan::structure::{Format, Link, Structure};

pub use crate::random::Random;

pub const SAMPLES: [&str; 6] = [
    "data/1crn.cif.gz",
    "data/1hsg.pdb.gz",
    "data/1l2y.pdb.gz",
    "data/1tii.pdb.gz",
    "data/1ubq.pdb.gz",
    "data/5hh6.cif.gz",
];

pub const CLEAN_PDB: &str = "\
SSBOND   1 CYS A    1    CYS A    2A                         1555   1555
CRYST1   10.000   20.000   30.000  90.00  95.50  90.00 P 1 21 1      2
ATOM      1  N   CYS A   1      -1.250   2.000 100.125  1.00 10.00           N1+
ATOM      2  CA  CYS A   1       0.000-102.500   3.000  1.00100.50           C
ATOM      3  SG  CYS A   1       1.000   2.000   3.000  1.00 12.00           S
ATOM      4  SG ACYS A   2A      3.000   2.000   3.000  0.60 13.00           S
ATOM      5  SG BCYS A   2A      1.000   4.000   3.000  0.40 14.00           S
TER       6      CYS A   2A
HETATM    7 CA    CA A 101       7.000   8.000   9.000  1.00 15.00          CA2+
HETATM    8  O   HOH A 201       4.000   5.000   6.000  1.00 16.00           O
END
";

/// The same structure as `CLEAN_PDB`.
pub const CLEAN_MMCIF: &str = "\
data_test
_cell.length_a 10
_cell.length_b 20.0
_cell.length_c 30.000(5)
_cell.angle_alpha 90 _cell.angle_beta 95.5
_cell.angle_gamma
90
_cell.Z_PDB 2
_symmetry.space_group_name_H-M 'P 1 21 1'
_struct_conn.conn_type_id disulf
_struct_conn.ptnr1_label_asym_id X
_struct_conn.ptnr1_label_comp_id CYS
_struct_conn.ptnr1_label_seq_id 1
_struct_conn.ptnr1_label_atom_id SG
_struct_conn.ptnr2_label_asym_id X
_struct_conn.ptnr2_label_comp_id CYS
_struct_conn.ptnr2_label_seq_id 2
_struct_conn.ptnr2_label_atom_id SG
_struct_conn.pdbx_ptnr2_PDB_ins_code A
loop_
_atom_site.group_PDB
_atom_site.type_symbol
_atom_site.label_atom_id
_atom_site.label_alt_id
_atom_site.label_comp_id
_atom_site.label_asym_id
_atom_site.label_seq_id
_atom_site.pdbx_PDB_ins_code
_atom_site.Cartn_x
_atom_site.Cartn_y
_atom_site.Cartn_z
_atom_site.occupancy
_atom_site.B_iso_or_equiv
_atom_site.pdbx_formal_charge
_atom_site.auth_seq_id
_atom_site.auth_asym_id
ATOM N N . CYS X 1 ? -1.25 2 100.125 1.00 10.00 1 1 A
ATOM C CA . CYS X 1 ? 0.000 -1.025e2 3.0 1.00 100.50 ? 1 A
ATOM S SG . CYS X 1 ? 1.000 2.000 3.000 1.00 12.00 ? 1 A
ATOM S SG A CYS X 2 A 3.000 2.000 3.000 0.60 13.00 ? 2 A
ATOM S SG B CYS X 2 A 1.000 4.000 3.000 0.40 14.00 ? 2 A
HETATM CA CA . CA Y . ? 7.000 8.000 9.000 1.00 15.00 2 101 A
HETATM O O . HOH Z . ? 4.000 5.000 6.000 1.00 16.00 ? 201 A
";

#[track_caller]
pub fn read(text: impl AsRef<[u8]>) -> Structure {
    Structure::from_bytes(text.as_ref()).unwrap()
}

/// The message with which `text` is refused.
#[track_caller]
pub fn refusal(text: impl AsRef<[u8]>) -> String {
    Structure::from_bytes(text.as_ref()).unwrap_err().to_string()
}

#[track_caller]
pub fn assert_has(message: &str, parts: &[&str]) {
    assert!(parts.iter().all(|part| message.contains(part)), "{message:?} lacks one of {parts:?}");
}

#[track_caller]
pub fn written(structure: &Structure, format: Format) -> String {
    let mut text = Vec::new();
    structure.write_to(&mut text, format).unwrap();
    String::from_utf8(text).unwrap()
}

pub fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

/// A PDB file from columns 13-27 of its atom records, with serials from 1 and atoms 1.5 Å apart.
/// A line that starts with `!` is any other record.
pub fn pdb(lines: &[&str]) -> String {
    let mut serial = 0;
    let line = |label: &&str| match label.strip_prefix('!') {
        Some(record) => format!("{record}\n"),
        None => {
            serial += 1;
            let x = 1.5 * f64::from(serial);
            format!("ATOM  {serial:5} {label:15}   {x:8.3}   0.000   0.000\n")
        }
    };
    lines.iter().map(line).collect()
}

/// An mmCIF file whose rows have the given `_atom_site` columns, and then the origin as a position.
pub fn mmcif(columns: &str, rows: &[&str]) -> String {
    let columns = columns.split(' ').chain(["Cartn_x", "Cartn_y", "Cartn_z"]);
    let tags: String = columns.map(|column| format!("_atom_site.{column}\n")).collect();
    format!("data_test\nloop_\n{tags}{} 0 0 0\n", rows.join(" 0 0 0\n"))
}

pub fn atom_names(structure: &Structure) -> Vec<String> {
    (0..structure.atoms().len()).map(|atom| structure.describe_atom(atom)).collect()
}

pub fn residue_numbers(structure: &Structure) -> Vec<i32> {
    structure.residues().iter().map(|residue| residue.number).collect()
}

pub fn residue_sizes(structure: &Structure) -> Vec<usize> {
    structure.residues().iter().map(|residue| residue.atoms().len()).collect()
}

pub fn model_sizes(structure: &Structure) -> Vec<(i32, usize)> {
    structure.models().iter().map(|model| (model.number, model.atoms().len())).collect()
}

pub fn link_atoms(structure: &Structure) -> Vec<[usize; 2]> {
    structure.links().iter().map(|link| link.atoms).collect()
}

/// Asserts that all is the same but where chains are divided into runs, which the formats mark
/// differently.
#[track_caller]
pub fn assert_same_but_for_runs(found: &Structure, expected: &Structure) {
    let ids = |structure: &Structure| -> Vec<_> {
        let chains = structure.chains().iter();
        chains.flat_map(|chain| chain.residues().map(|_| (chain.id, chain.segment_id))).collect()
    };
    assert_eq!(found.atoms(), expected.atoms());
    assert_eq!(found.positions(), expected.positions());
    assert_eq!(found.residues(), expected.residues());
    assert_eq!(ids(found), ids(expected));
    assert_eq!(model_sizes(found), model_sizes(expected));
    let is_tabulated = |link: &Link| {
        let residue = found.residues()[found.residue_of(link.atoms[0])].name;
        let mut names = link.atoms.map(|atom| found.atoms()[atom].name);
        names.sort();
        let mut bonds = found.component_bonds().iter();
        !found.links().contains(link)
            && bonds.any(|it| (it.residue, it.atoms, it.order) == (residue, names, link.order))
    };
    let links = Vec::from_iter(expected.links().iter().copied().filter(|it| !is_tabulated(it)));
    assert_eq!(links_as_in(expected, found), links);
    assert_eq!(found.cell(), expected.cell());
}

impl Random {
    pub fn between(&mut self, low: i32, high: i32) -> i32 {
        low + self.below((high - low + 1) as usize) as i32
    }

    pub fn one_of<T: Copy>(&mut self, items: &[T]) -> T {
        items[self.below(items.len())]
    }
}

/// The structure after a trip through a format and then through PDB, where every bond is a link.
pub fn through(structure: &Structure, format: Format) -> Structure {
    read(written(&read(written(structure, format)), Format::Pdb))
}

/// The links of `found`, less the CONECT records that stand for the component bonds of `original`.
pub fn links_as_in(original: &Structure, found: &Structure) -> Vec<Link> {
    let is_component = |atoms: [usize; 2]| {
        let [one, other] = atoms.map(|atom| found.residue_of(atom));
        one == other
            && original.component_bonds().iter().any(|it| it.residue == found.residues()[one].name)
    };
    let links = found.links().iter().copied();
    links.filter(|link| original.links().contains(link) || !is_component(link.atoms)).collect()
}

/// The values of one tag in mmCIF text, without their quotes.
pub fn column(text: &str, tag: &str) -> Vec<String> {
    let mut words = Vec::new();
    for (index, part) in text.split("\n;").enumerate() {
        if index % 2 == 1 {
            words.push(part.replace('\n', ""));
            continue;
        }
        for line in part.lines().filter(|line| !line.starts_with('#')) {
            let mut rest = format!("{} ", line.trim());
            while !rest.trim().is_empty() {
                let quote = &rest[..usize::from(rest.starts_with(['"', '\'']))];
                let (word, after) = rest[quote.len()..].split_once(&format!("{quote} ")).unwrap();
                words.push(word.to_owned());
                rest = after.trim_start().to_owned();
            }
        }
    }
    let Some(at) = words.iter().position(|word| word == tag) else { return Vec::new() };
    let is_tag = |word: &&String| word.starts_with('_');
    let before = words[..at].iter().rev().take_while(is_tag).count();
    if words[at - before - 1] != "loop_" {
        return vec![words[at + 1].clone()];
    }
    let after = words[at..].iter().take_while(is_tag).count();
    let values = words[at + after..].iter().take_while(|word| !is_tag(word) && *word != "loop_");
    values.skip(before).step_by(before + after).cloned().collect()
}
