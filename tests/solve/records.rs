//! What an mmCIF file keeps when its sequences change.

use kinscan::protein::Protein;
use kinscan::structure::{Format, Structure};

use crate::filling::{bare, filled, gapped, written};
use crate::support::*;

fn parse(text: &str) -> Protein {
    Protein::new(Structure::from_bytes(text.as_bytes()).unwrap())
}

fn mutated(protein: &Protein, mutations: &[&str]) -> String {
    let mutations = Vec::from_iter(mutations.iter().map(|it| it.parse().unwrap()));
    written(&protein.mutate(&mutations).unwrap().protein, Format::Mmcif)
}

/// The words of a category, whatever its layout, without its tags.
fn words<'a>(text: &'a str, category: &str) -> Vec<&'a str> {
    let section = text.split("\n#").find(|it| it.contains(&format!("\n{category}."))).unwrap_or("");
    section.split_whitespace().filter(|it| !it.starts_with('_') && *it != "loop_").collect()
}

fn has(text: &str, category: &str, phrase: &str) -> bool {
    words(text, category).join(" ").contains(phrase)
}

#[test]
fn a_mutant_keeps_its_assemblies_and_secondary_structure() {
    let crambin = read("1crn.cif.gz");
    let (old, new) = (written(&crambin, Format::Mmcif), mutated(&crambin, &["A:7=W"]));
    for category in
        ["_pdbx_struct_assembly_gen", "_struct_sheet_range", "_struct_ref_seq", "_entity_src_gen"]
    {
        assert!(
            !words(&old, category).is_empty() && words(&new, category) == words(&old, category),
            "{category}"
        );
    }
    assert!(has(&new, "_struct_conf", "TRP A 7 ? PRO A 19"));
    assert!(has(&new, "_entity_poly", "TTCCPSWVAR") && has(&new, "_entity_poly_seq", "1 7 TRP n"));
    assert!(
        has(&new, "_pdbx_poly_seq_scheme", "A 1 7 TRP 7 7 7 TRP") && has(&new, "_chem_comp", "TRP")
    );
    // A sequence that only repeats the atoms follows them.
    let plain = parse(&written(&bare(&crambin), Format::Mmcif));
    assert!(has(&mutated(&plain, &["A:7=W"]), "_entity_poly_seq", "1 7 TRP n"));
}

#[test]
fn a_copy_that_changes_alone_becomes_an_entity_of_its_own() {
    let assembly =
        "_pdbx_struct_assembly_gen.assembly_id 1\n_pdbx_struct_assembly_gen.asym_id_list A,B\n";
    let dimer = parse(&(written(&read("1hsg.pdb.gz"), Format::Mmcif) + assembly));
    assert!(has(&mutated(&dimer, &["A:10=F", "B:10=F"]), "_struct_asym", "A 1 B 1"));
    let text = mutated(&dimer, &["A:10=F"]);
    assert!(
        has(&text, "_struct_asym", "A 4 B 1") && has(&text, "_pdbx_struct_assembly_gen", "A,B")
    );
    assert!(has(&text, "_entity", "4 polymer") && has(&text, "_atom_site", "CZ . PHE A 4 10"));
    let tenth =
        parse(&text).structure().sequences().into_iter().map(|it| it.residues[9].to_string());
    assert_eq!(Vec::from_iter(tenth), ["PHE", "LEU"]);
}

#[test]
fn positions_follow_an_insertion() {
    let longer = "TTCCPSIVARSNFNVCRLPGGSGTPEAICATYTGCIIIPGATCPGDYAN";
    let found = filled(&gapped(&read("1crn.cif.gz"), 20..=21), |it| {
        it.sequences = vec![longer.parse().unwrap()]
    });
    let text = written(&found.protein, Format::Mmcif);
    assert!(has(&text, "_struct_conf", "GLU A 26 ? THR A 33 ? GLU A 23 THR A 30"));
    assert!(has(&text, "_atom_site", "CD . GLU A 1 26") && has(&text, "_entity_poly", longer));
    assert!(
        !words(&text, "_pdbx_struct_assembly_gen").is_empty()
            && words(&text, "_struct_ref_seq").is_empty()
    );
    assert_eq!(parse(&text).structure().sequences(), found.protein.structure().sequences());
}
