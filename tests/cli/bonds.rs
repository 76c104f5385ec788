//! What the commands say when a bond is torn, or cannot be one.

use crate::support::{Folder, assert_angle, degrees, farthest};

#[test]
fn an_edit_that_clashes_with_a_ligand_is_undone_by_the_opposite_edit() {
    let folder = Folder::new();
    for format in ["pdb", "cif"] {
        folder.run(&format!("edit data/1hsg.pdb.gz --turn A:9:psi=60 --strict -o there.{format}"));
        folder.run(&format!("edit there.{format} --turn A:9:psi=-60 --strict -o back.{format}"));
        let both = ["data/1hsg.pdb.gz", &format!("back.{format}")].map(|it| folder.structure(it));
        assert!(farthest(both[0].positions(), both[1].positions()) < 0.05);
    }
}

#[test]
fn a_torn_metal_bond_is_warned_of_or_refused() {
    let (folder, edit) = (Folder::new(), "edit data/5hh6.cif.gz --turn A:116:chi1=120 -o out.cif");
    folder.run(edit).says("the metal bond A:116:HIS:NE2 to A:401:ZN:ZN goes from");
    folder.expect(1, &format!("{edit} --strict")).says("metal bond");
}

#[test]
fn sample_reports_the_strain_of_all_its_conformers() {
    let folder = Folder::new();
    let arguments = "-n 200 --sigma 10 --vary psi --residues A:20 --seed 8 -o out.pdb";
    let printed = folder.run(&format!("sample data/1crn.cif.gz {arguments}"));
    let (crambin, written) = (folder.protein("data/1crn.cif.gz"), folder.structure("out.pdb"));
    let conformers = written.positions().chunks(crambin.positions().len());
    let strained = conformers.filter(|own| !crambin.strains(own).unwrap().is_empty()).count();
    assert!(strained > 150);
    printed.says(&format!("{strained} of 200 conformers")).says("disulfide");
}

#[test]
fn a_wrapped_file_with_no_box_gets_one_warning() {
    let folder = Folder::new();
    let mut frames = folder.structure("data/1l2y.pdb.gz");
    frames.positions_mut().iter_mut().for_each(|own| own[0] = own[0].rem_euclid(40.0));
    frames.write(folder.path("frames.pdb")).unwrap();
    assert_eq!(folder.run("torsions frames.pdb").says("seems wrapped").messages.lines().count(), 1);
}

#[test]
fn build_judges_a_prolines_phi_only_if_it_is_named() {
    let folder = Folder::new();
    assert_eq!(folder.run("build AAPAA --phi 60 --strict -o out.pdb").messages, "");
    assert_angle(degrees(&folder.protein("out.pdb"), "A:3:phi"), -65.0);
    folder.write("phi.csv", "residue_number,phi\n3,60\n");
    folder.run("build AAPAA --torsions phi.csv -o out.pdb").says("the ring bond A:3:PRO:N");
    folder.expect(1, "build AAPAA --torsions phi.csv --strict -o out.pdb").says("ring bond");
}
