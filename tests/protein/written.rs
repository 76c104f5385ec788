//! A file that is written after an edit has the protein's bonds, however the atoms now clash.

use kinscan::protein::{ClosureKind, Edit, FoldTree, Protein, TorsionId};
use kinscan::structure::{Format, StructureBuilder};

use crate::support::*;

/// Makes `count` sets of random turns. After each, both formats must read back with the same bonds and
/// tree, and the opposite turns must give the positions back.
pub fn check_random_edits(protein: &Protein, count: u64) {
    let is_unique = |residue| protein.find_residue(protein.residue_id(residue)).is_ok();
    let torsions: Vec<_> = protein
        .torsions()
        .filter(|it| protein.torsion_place(it).is_some() && is_unique(it.residue))
        .collect();
    let linked: Vec<usize> = protein
        .structure()
        .links()
        .iter()
        .flat_map(|link| link.atoms)
        .map(|it| protein.structure().residue_of(it))
        .collect();
    let near_links: Vec<_> =
        torsions.iter().copied().filter(|it| linked.contains(&it.residue)).collect();
    for seed in 0..count {
        let mut random = Random(seed);
        let turns = Vec::from_iter((0..=seed % 3).map(|turn| {
            let torsion = random.pick(if turn == 1 && !near_links.is_empty() {
                &near_links
            } else {
                &torsions
            });
            (
                TorsionId::new(protein.residue_id(torsion.residue), torsion.name),
                3.1 * random.vector().x,
            )
        }));
        println!("seed {seed}: {turns:?}");
        let edits =
            |sign: f64| Vec::from_iter(turns.iter().map(|it| Edit::TurnTorsion(it.0, sign * it.1)));
        let mut edited = protein.clone();
        edited.edit(&edits(1.0)).unwrap();
        let fits_pdb = protein.structure().chains().iter().all(|it| it.id.len() < 2)
            && protein.structure().residues().iter().all(|it| it.name.len() < 4);
        for format in [Format::Mmcif, Format::Pdb].into_iter().take(1 + usize::from(fits_pdb)) {
            let mut read = reread(&edited, format);
            assert!(
                pairs(&read) == pairs(protein) && read.forest() == protein.forest(),
                "{format:?}"
            );
            read.edit(&edits(-1.0)).unwrap();
            // Three decimals tilt each axis by up to 0.001 radians, and atoms lie 100 Å from it.
            assert!(
                largest_shift(read.positions(), protein.positions()) < 0.2 * turns.len() as f64
            );
        }
        edited.edit(&edits(-1.0)).unwrap();
        assert!(largest_shift(edited.positions(), protein.positions()) < 1e-8);
    }
}

#[test]
fn edits_of_entries_with_ligands_and_metals_keep_their_bonds_and_can_be_undone() {
    for file in ["1hsg.pdb.gz", "5hh6.cif.gz", "1crn.cif.gz"] {
        check_random_edits(&read(file), 30);
        // With no records, the links that distance showed must be written.
        check_random_edits(&assemble(&records(&read(file))), 15);
    }
}

#[test]
fn clashes_are_told_from_bonds_also_in_a_file_that_another_program_has_edited() {
    let protease = read("1hsg.pdb.gz");
    for number in 1..99 {
        let (after, _) = turn(&protease, &format!("A:{number}:psi"), 60.0);
        let mut builder = builder(&records(&after));
        protease.structure().links().iter().for_each(|&link| builder.add_link(link));
        // Two cysteines that have met by chance cannot be told from a badly predicted disulfide.
        let mut found = pairs(&Protein::new(builder.build().unwrap()));
        found.retain(|pair| pair.iter().any(|&own| protease.structure().atoms()[own].name != "SG"));
        assert!(found == pairs(&protease), "{number}");
    }
}

#[test]
fn a_bond_that_only_an_edit_has_made_doubtful_is_written() {
    let mut atoms = records(&build("AAPAA"));
    atoms.iter_mut().filter(|own| own.number == 3).for_each(|own| own.residue = name("HYP"));
    let usual = assemble(&atoms);
    let cut = usual.with_tree(&FoldTree::new().cut("A:4".parse().unwrap())).unwrap();
    let peptide = ["A:1:ALA:C", "A:2:ALA:N"].map(|own| atom(&usual, own));
    for (protein, edit) in [
        (&usual, Edit::TurnTorsion(id("A:3:chi1"), 2.0)),
        (&usual, Edit::SetLength(peptide, 6.0)),
        (&cut, Edit::TurnTorsion(id("A:2:psi"), 3.0)),
    ] {
        let mut edited = protein.clone();
        edited.edit(&[edit]).unwrap();
        assert_ne!(pairs(&assemble(&records(&edited))), pairs(protein));
        for format in [Format::Pdb, Format::Mmcif] {
            assert_eq!(pairs(&reread(&edited, format)), pairs(protein), "{edit:?}");
        }
    }
}

#[test]
fn a_disulfide_that_only_one_model_has_is_not_written_for_the_others() {
    let crambin = read("1crn.cif.gz");
    let mut builder = StructureBuilder::new();
    for (number, model) in (1..).zip([&crambin, &turn(&crambin, "A:35:psi", 120.0).0]) {
        builder.begin_model(number);
        add_records(&mut builder, &records(model));
    }
    let protein = Protein::new(builder.build().unwrap());
    assert_eq!(closures(&protein, ClosureKind::Disulfide).len(), 3 + 2);
    for format in [Format::Pdb, Format::Mmcif] {
        assert!(pairs(&reread(&protein, format)) == pairs(&protein), "{format:?}");
    }
}
