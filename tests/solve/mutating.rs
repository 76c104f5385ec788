//! Mutations, and the listing of rotamers.

use kinscan::protein::{Edit, Mutation, Protein, Rebuilt};
use kinscan::structure::{Format, Link, Structure};

use crate::loop_support::*;
use crate::support::*;

fn mutant(protein: &Protein, mutations: &[&str]) -> Rebuilt {
    let mutant =
        protein.mutate(&Vec::from_iter(mutations.iter().map(|it| it.parse().unwrap()))).unwrap();
    check_rebuilt(protein, &mutant);
    mutant
}

fn atoms_of(protein: &Protein, id: &str) -> Vec<String> {
    let residue =
        protein.structure().residues()[protein.find_residue(id.parse().unwrap()).unwrap()[0]];
    protein.structure().atoms()[residue.atoms()].iter().map(|atom| atom.name.to_string()).collect()
}

#[test]
fn any_residue_becomes_any_other() {
    let protein = chain(&ubiquitin(), "A");
    // A glycine, a proline, and a helical alanine.
    for id in ["A:10", "A:19", "A:28"] {
        for code in "ACDEFGHIKLMNPQRSTVWY".chars().filter(|&code| (id, code) != ("A:10", 'P')) {
            let found = mutant(&protein, &[&format!("{id}={code}")]);
            let built = Protein::build(&[format!("{code}G").parse().unwrap()], &Default::default())
                .unwrap();
            assert_eq!(atoms_of(&found.protein, id), atoms_of(&built, "A:1"));
            let number: usize = id[2..].parse().unwrap();
            assert_eq!(
                found.protein.structure().sequences()[0].residues[number - 1],
                built.structure().residues()[0].name
            );
            assert!(found.protein.torsion(format!("{id}:psi").parse().unwrap()).is_ok());
        }
    }
    mutant(&protein, &["A:10=DPR", "A:28=dth", "A:1=MSE"]);
    assert!(
        protein.mutate(&["A:10=P".parse().unwrap()]).unwrap().warnings[0]
            .contains("A:10 has a phi of 77°")
    );
}

#[test]
fn the_rotamer_is_the_first_that_is_listed_unless_one_is_named() {
    let protein = chain(&ubiquitin(), "A");
    for (id, name) in [("A:30", "TRP"), ("A:6", "ARG"), ("A:43", "LEU"), ("A:26", "PHE")] {
        let found = mutant(&protein, &[&format!("{id}={name}")]);
        let listed = found.protein.rotamers(id.parse().unwrap()).unwrap();
        assert!(listed.is_sorted_by_key(|it| it.clashes) && listed[0].clashes == found.clashes[0]);
        assert!((0.95..=1.0).contains(&listed.iter().map(|it| it.share).sum::<f64>()));
        let last = &listed[listed.len() - 1];
        let named = mutant(&protein, &[&format!("{id}={name}/{}", last.name)]);
        for (own, rotamer) in [(&found, &listed[0]), (&named, last)] {
            let chi = own.protein.torsion(format!("{id}:chi1").parse().unwrap()).unwrap().value;
            assert!(
                (chi - rotamer.chis[0]).abs() < 1e-6 && own.clashes[0] == rotamer.clashes,
                "{id}"
            );
        }
    }
    assert!(protein.rotamers("A:10".parse().unwrap()).unwrap().is_empty());
}

#[test]
fn every_model_is_mutated_and_keeps_the_hydrogens_that_still_fit() {
    let cage = read("1l2y.pdb.gz");
    let found = mutant(&cage, &["A:3=S", "A:13=P"]).protein;
    assert_eq!(atoms_of(&found, "A:3"), ["N", "CA", "C", "O", "CB", "OG", "H", "HA"]);
    assert_eq!(atoms_of(&found, "A:13"), ["N", "CA", "C", "O", "CB", "CG", "CD", "HA"]);
    assert!(found.structure().models().iter().all(|model| model.atoms().len() == 304 - 13 - 3));
}

#[test]
fn files_state_the_new_residue_and_not_its_lost_disulfide() {
    for (file, format, mutation) in
        [("1crn.cif.gz", Format::Mmcif, "A:16=S"), ("1tii.pdb.gz", Format::Pdb, "D:10=S")]
    {
        let (protein, mut text) = (read(file), Vec::new());
        let found = mutant(&protein, &[mutation]);
        assert!(found.warnings[0].contains(":SG is gone"));
        found.protein.structure().write_to(&mut text, format).unwrap();
        let has = |category: &str| String::from_utf8_lossy(&text).contains(category);
        assert_eq!(has("_struct_ref."), has("_struct_ref_seq."));
        assert_eq!(has("_pdbx_struct_assembly."), has("_pdbx_struct_assembly_gen."));
        let back = Structure::from_bytes(&text).unwrap();
        let stays = |link: &&Link| link.atoms.iter().all(|&atom| found.map[atom].is_some());
        let links = protein.structure().links().iter().filter(stays).count();
        assert!(links < protein.structure().links().len());
        assert_eq!((back.links().len(), back.cell()), (links, protein.structure().cell()));
        assert!(
            back.sequences() == found.protein.structure().sequences()
                && back.sequences() != protein.structure().sequences()
        );
    }
}

#[test]
fn what_is_no_mutation_is_refused_with_the_reason() {
    let protein = ubiquitin();
    let refusal = |texts: &[&str]| {
        message(
            texts
                .iter()
                .map(|it| it.parse())
                .collect::<Result<Vec<Mutation>, _>>()
                .and_then(|it| protein.mutate(&it)),
        )
    };
    assert!(refusal(&["A:30"]).contains("as in A:30=TRP"));
    assert!(refusal(&["A:30=XYZ"]).contains("not an amino acid that can be built"));
    assert!(refusal(&["A:30=S/mt"]).contains("it has p, m, t"));
    assert!(refusal(&["A:30=S", "A:30=T"]).contains("twice"));
    assert!(refusal(&["A:80=S"]).contains("A:80 (HOH) is not an amino acid"));
    assert!(refusal(&["A:300=S"]).contains("no residue A:300"));
}

#[test]
fn a_backbone_that_does_not_suit_its_new_residue_is_named() {
    let has = |protein: &Protein, mutation: &str, words: &str| {
        protein
            .mutate(&[mutation.parse().unwrap()])
            .unwrap()
            .warnings
            .iter()
            .any(|it| it.contains(words))
    };
    let mut protein = chain(&ubiquitin(), "A");
    assert!(has(&protein, "A:10=V", "A:10 (VAL) is a Ramachandran outlier"));
    assert!(has(&protein, "A:10=P", "A:9 (THR) is a Ramachandran outlier"));
    assert!(!has(&protein, "A:28=V", "outlier") && !has(&protein, "A:19=A", "cis"));
    protein.edit(&[Edit::SetTorsion("A:18:omega".parse().unwrap(), 0.0)]).unwrap();
    assert!(has(&protein, "A:19=A", "the peptide before A:19 (ALA) stays cis"));
    assert!(!has(&protein, "A:19=P", "cis"));
}
