//! The bonds within residues, from one format to the other.

use kinscan::structure::{BondOrder, Format, Structure};

use crate::support::*;

/// Ubiquitin, and a ligand whose atoms follow each other in a line, with these CONECT records.
fn complex(name: &str, conects: &[&str]) -> Structure {
    let protein = written(&Structure::read("data/1ubq.pdb.gz").unwrap(), Format::Pdb);
    let mut lines = ["C1", "C2", "O3"].map(|atom| format!(" {atom}  {name} B   1")).to_vec();
    lines.extend(conects.iter().map(|serials| format!("!CONECT{serials}")));
    let atoms = protein.lines().filter(|line| line.starts_with("ATOM"));
    let atoms = atoms.map(|line| format!("ATOM   9999{}\n", &line[11..]));
    read(String::from_iter(atoms) + &pdb(&Vec::from_iter(lines.iter().map(String::as_str))))
}

/// The rows of `_chem_comp_bond` for one residue.
fn rows(text: &str, residue: &str) -> Vec<String> {
    let tags = ["comp_id", "atom_id_1", "atom_id_2", "value_order", "pdbx_aromatic_flag"];
    let [names, columns @ ..] = tags.map(|tag| column(text, &format!("_chem_comp_bond.{tag}")));
    let row = |row: usize| Vec::from_iter(columns.iter().filter_map(|it| it.get(row).cloned()));
    (0..names.len()).filter(|&it| names[it] == residue).map(|it| row(it).join(" ")).collect()
}

fn orders(structure: &Structure) -> Vec<Option<BondOrder>> {
    structure.links().iter().map(|link| link.order).collect()
}

#[test]
fn a_ligands_orders_come_with_the_bonds_of_every_residue() {
    let text = written(&complex("UNL", &["    2    1    3    3"]), Format::Mmcif);
    assert!(!text.contains("_struct_conn."));
    assert_eq!(rows(&text, "UNL"), ["C1 C2 sing N", "C2 O3 doub N"]);
    let glycine = ["C CA sing N", "C O doub N", "C OXT sing N", "CA N sing N"];
    assert_eq!(rows(&text, "GLY"), glycine);
    let ring = rows(&text, "PHE").into_iter().filter(|row| row.ends_with('Y'));
    assert_eq!(ring.filter(|row| row.contains("doub")).count(), 3);
    let again = read(written(&read(text), Format::Pdb));
    assert_eq!(orders(&again), [BondOrder::Single, BondOrder::Double].map(Some));
}

#[test]
fn bonds_of_unknown_order_do_not_override_a_dictionary() {
    let text = written(&complex("EOH", &["    2    1    3"]), Format::Mmcif);
    assert!(!text.contains("_struct_conn.") && !text.contains("value_order"));
    assert_eq!(
        (rows(&text, "EOH"), rows(&text, "GLY").len()),
        (vec!["C1 C2".into(), "C2 O3".into()], 0)
    );
    assert_eq!(orders(&read(written(&read(text), Format::Pdb))), [None; 2]);

    // No dictionary knows this ligand.
    let text = written(&complex("UNL", &["    2    1    3"]), Format::Mmcif);
    assert_eq!(rows(&text, "UNL"), ["C1 C2 ? N", "C2 O3 ? N"]);
    assert!(rows(&text, "GLY").contains(&"C O doub N".into()));
}

#[test]
fn two_molecules_of_one_name_keep_a_row_for_each_bond() {
    let atoms = [" C1  UNL A   1", " O2  UNL A   1", " C1  UNL A   2", " O2  UNL A   2"];
    let both = read(pdb(
        &[&atoms[..], &["!CONECT    1    2    2", "!CONECT    3    4    4    4"]].concat()
    ));
    let again = read(written(&both, Format::Mmcif));
    assert_eq!((again.links(), again.component_bonds()), (both.links(), &[][..]));
}

#[test]
fn single_bonds_keep_their_orders_through_pdb() {
    let with_orders = |[first, second]: [&str; 2]| {
        let atoms = mmcif("label_comp_id label_atom_id", &["EOH C1", "EOH C2", "EOH O"]);
        let tags = ["comp_id", "atom_id_1", "atom_id_2", "value_order"];
        let tags = String::from_iter(tags.map(|tag| format!("_chem_comp_bond.{tag}\n")));
        let text = format!("{atoms}loop_\n{tags}EOH C1 C2 {first}\nEOH C2 O {second}\n");
        let once = read(written(&read(text), Format::Pdb));
        assert_eq!(read(written(&once, Format::Pdb)), once);
        orders(&once)
    };
    assert_eq!(with_orders(["sing"; 2]), [Some(BondOrder::Single); 2]);
    assert_eq!(with_orders(["doub"; 2]), [Some(BondOrder::Double); 2]);
    // Beside a repeated partner, the other bond would pass for a single one.
    assert_eq!(with_orders(["arom", "doub"]), [None; 2]);
}
