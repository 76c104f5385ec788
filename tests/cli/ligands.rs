//! Ligands and small molecules, and `fit` for real pairs.

use crate::support::{Folder, assert_angle, degrees, farthest, number};

const COMPLEX: &str = "data/1hsg.pdb.gz";
const TORSION: &str = "B:902:C1-N1-C31-C32";

#[test]
fn a_ligands_torsions_are_listed_edited_and_read_back() {
    let folder = Folder::new();
    folder.run(&format!("edit {COMPLEX} --set {TORSION}=60 -o edited.pdb"));
    assert_angle(degrees(&folder.protein("edited.pdb"), TORSION), 60.0);
    folder.run("torsions edited.pdb --rotatable -o rotatable.csv");
    assert_eq!(folder.text("rotatable.csv").lines().count(), 13);
    folder.run(&format!("edit {COMPLEX} --torsions rotatable.csv -o again.pdb"));
    let [edited, again] = ["edited.pdb", "again.pdb"].map(|name| folder.structure(name));
    assert!(farthest(edited.positions(), again.positions()) < 0.02);
    let listed = folder.run(&format!("torsions {COMPLEX} --torsion A:30:psi,{TORSION}")).out;
    assert!(listed.lines().nth(2).unwrap().contains(&format!(",MK1,{TORSION},")), "{listed}");
}

#[test]
fn a_ligand_goes_to_sdf_and_is_sampled_and_fitted_back() {
    let folder = Folder::new();
    folder
        .run(&format!("convert {COMPLEX} --residue-name MK1 -o ligand.sdf"))
        .says("no order for 49 bonds");
    folder.run("sample ligand.sdf -n 3 --sigma 60 -o conformers.sdf");
    assert_eq!(folder.text("conformers.sdf").matches("$$$$").count(), 3);
    let fit = format!("fit conformers.sdf --to {COMPLEX} --json -o fitted.sdf");
    let [free, rigid] = ["", "--fix rotatable"]
        .map(|mask| folder.run(&format!("{fit} {mask}")).json_lines().remove(0));
    assert!(
        number(&free, "rmsd_after") < 0.01 && number(&rigid, "rmsd_after") > 1.0,
        "{free} {rigid}"
    );
    folder.expect(1, "convert conformers.sdf -o one.mol").says("one molecule");
}

#[test]
fn rotatable_torsions_are_measured_along_a_trajectory() {
    let folder = Folder::new();
    folder.run(&format!("sample {COMPLEX} -n 2 --sigma 0 --vary rotatable -o frames.dcd"));
    let table = folder.run(&format!("torsions {COMPLEX} --trajectory frames.dcd --rotatable")).out;
    let rows = Vec::from_iter(table.lines().map(|line| Vec::from_iter(line.split(','))));
    let column = rows[0].iter().position(|&name| name == TORSION).unwrap();
    assert_eq!((rows.len(), rows[0].len() - column), (3, 12));
    assert_angle(rows[2][column].parse().unwrap(), degrees(&folder.protein(COMPLEX), TORSION));
}

#[test]
fn a_pose_shifts_the_centroid() {
    let folder = Folder::new();
    folder.run(&format!("edit {COMPLEX} --pose B:902=1,0,-2,0,90,0 -o posed.cif"));
    let [[x, y, z], after] = [COMPLEX, "posed.cif"]
        .map(|name| folder.protein(name).centroid("B:902".parse().unwrap()).unwrap());
    assert!(farthest(&[[x + 1.0, y, z - 2.0]], &[after]) < 1e-3);
    folder.expect(2, &format!("edit {COMPLEX} --pose B:902=1,0 -o posed.cif")).says("three or six");
}

#[test]
fn fit_maps_chains_and_takes_a_mask() {
    let folder = Folder::new();
    let fit = format!(
        "fit {COMPLEX} --chain A --to {COMPLEX} --to-chain B --atom-names N,CA,C --json -o out.pdb"
    );
    let rmsd = |options: &str| {
        number(&folder.run(&format!("{fit} {options}")).json_lines()[0], "rmsd_after")
    };
    let [all, rigid, part] = [
        "--pair-by sequence",
        "--fix everything --free placement",
        "--fix torsions --free A:40-60:backbone",
    ]
    .map(rmsd);
    assert!(all < 0.1 && all < part && part < rigid && rigid < 0.6, "{all} {part} {rigid}");
    assert_eq!(rmsd("--free A:40-60:backbone --fix torsions,end-carbonyls"), rigid);
    folder.expect(2, &format!("{fit} --free A:10-20")).says("is not a torsion's name");
}
