//! Writing the torsion table, and reading it back.

use kinscan::protein::{Edit, Protein, TorsionTable};

use crate::support::*;

pub fn table(file: &str, protein: &Protein) -> String {
    let mut text = Vec::new();
    TorsionTable::write_header(&mut text).unwrap();
    TorsionTable::write_rows(&mut text, file, protein).unwrap();
    String::from_utf8(text).unwrap()
}

fn edits(text: &str, protein: &Protein) -> kinscan::Result<Vec<Edit>> {
    TorsionTable::from_csv(text)?.edits(protein)
}

#[test]
fn the_table_has_its_documented_form() {
    let expected = "\
file,model,chain,residue_number,insertion_code,residue_name,phi,psi,omega,chi1,chi2,chi3,chi4,\
alpha,beta,gamma,delta,epsilon,zeta,chi
a.pdb,1,A,1,,SER,,130.000,180.000,62.000,,,,,,,,,,
a.pdb,1,A,2,,GLY,-120.000,,,,,,,,,,,,,
";
    assert_eq!(table("a.pdb", &build("SG")), expected);
}

#[test]
fn names_stay_text() {
    let mut atoms = records(&build("AAA"));
    atoms.iter_mut().for_each(|own| own.chain = name("@"));
    let protein = assemble(&atoms);
    let text = table("=cmd(\"a,b\")", &protein).replace("130.000", "10");
    assert!(text.contains("\n\"'=cmd(\"\"a,b\"\")\",1,'@,1,"), "{text}");
    assert_eq!(edits(&text, &protein).unwrap().len(), 2);
}

#[test]
fn an_untouched_table_changes_nothing() {
    for protein in [read("1l2y.pdb.gz"), read("5hh6.cif.gz")] {
        assert_eq!(edits(&table("x", &protein), &protein).unwrap(), []);
    }
}

#[test]
fn a_table_carries_one_conformation_to_another() {
    let (target, mut protein) = (ubiquitin(), ubiquitin());
    let turns = ["A:3:psi", "A:30:phi", "A:48:chi3"].map(|own| Edit::TurnTorsion(id(own), 1.0));
    protein.edit(&turns).unwrap();
    protein.edit(&edits(&table("x", &target), &protein).unwrap()).unwrap();
    assert!(largest_shift(protein.positions(), target.positions()) < 1e-3);
}

#[test]
fn tables_read_the_same_after_a_spreadsheet_or_a_person() {
    let protein = build("SGK");
    let clean = table("a.pdb", &protein).replace("130.000", "-41.5");
    let expected = edits(&clean, &protein).unwrap();
    assert_eq!(expected.len(), 2);
    let quoted =
        |line: &str| format!("\"{}\"\n", line.replace(',', "\",\"").replace("41.5", "41,5"));
    let reversed = |line: &str| line.rsplit(',').collect::<Vec<_>>().join(",") + "\n";
    for variant in [
        format!("\u{feff}{}", clean.replace('\n', "\r\n")),
        clean.replace('\n', "\r"),
        format!("sep=;\n{}", clean.replace(',', ";").replace('.', ",")),
        clean.replace(',', "\t"),
        clean.replace(',', ", ").to_uppercase(),
        format!("My torsions,,,\n\n{clean},,,,\n\n"),
        clean.replace('-', "−").replace(",1,A,2,", ",1.0,A,2.0,"),
        clean.replace(",,,,", ",,NA,NaN,"),
        clean.replacen("chi\n", "chi\n,,,,,,deg,deg,°\n", 1).replace(",,,,\n", ",-,-,-,-\n"),
        clean.lines().map(quoted).collect(),
        clean.lines().map(reversed).collect(),
        "Residue number,Psi,note\n1,-41.5°,turn\n2,-41.5\n".into(),
    ] {
        assert_eq!(edits(&variant, &protein).unwrap(), expected, "{variant}");
    }
}

#[test]
fn faults_name_their_line() {
    let protein = build("SGK");
    let rows =
        |rows: &str| edits(&format!("model,chain,residue_number,psi,chi1\n{rows}"), &protein);
    assert_fails(rows("1,A,1,10\n\n1,A,2,ten"), &["line 4", "psi \"ten\""]);
    assert_fails(rows("1,A,1,120123"), &["line 2", "-360 to 360"]);
    assert_fails(rows("1,A,1,10\nTotal,,,10"), &["line 3", "no residue_number"]);
    assert_fails(rows(",,,rad,rad\n1,A,1,1.2"), &["line 2", "radians"]);
    assert_fails(rows("1,A,1,10\n1,A,A2,12O"), &["line 3", "residue_number \"A2\""]);
    assert_fails(rows("1,A,1,10,5,7"), &["line 2", "more cells"]);
    assert_fails(rows("1,A,2,,10"), &["line 2", "A:2 (GLY) has no chi1"]);
    assert_fails(rows("1,A,9,10"), &["line 2", "no residue A:9"]);
    assert_fails(rows("1,A,1,10\n1,A,1,20"), &["line 3", "also on line 2"]);
    assert_fails(rows("1,A,1,10\n2,A,1,20"), &["line 3", "no model 2"]);
    assert_fails(edits("phi,psi\n1,2", &protein), &["residue_number"]);
    assert_fails(edits("residue_number,psy\n1,2", &protein), &["line 1", "torsion's name"]);
}

#[test]
fn a_table_of_several_files_gives_each_its_own_rows() {
    let protein = build("SGK");
    let text = table("x/a.pdb", &protein) + &table("x/b.pdb", &protein).replace("130.000", "10");
    let count =
        |file| TorsionTable::from_csv(&text)?.for_file(file)?.edits(&protein).map(|own| own.len());
    assert_eq!((count("x/a.pdb").unwrap(), count("elsewhere/b.pdb").unwrap()), (0, 2));
    let namesakes =
        table("/x/a.pdb", &protein) + &table("/y/a.pdb", &protein).replace("130.000", "10");
    let chosen = TorsionTable::from_csv(&namesakes).unwrap().for_file("y/a.pdb").unwrap();
    assert_eq!(chosen.edits(&protein).unwrap().len(), 2);
    assert_fails(count("c.pdb"), &["none of the table's files"]);
    assert_fails(edits(&text, &protein), &["2 files"]);
}

#[test]
fn residues_that_share_labels_are_matched_in_order() {
    let mut atoms = records(&build("AAA"));
    atoms.extend(atoms.clone().iter().map(|&own| Record { position: own.position + 30.0, ..own }));
    let protein = assemble(&atoms);
    let text = table("x", &protein);
    let (start, end) = text.rsplit_once("130.000").unwrap();
    let expected = Edit::SetResidueTorsion(4, "psi".parse().unwrap(), 0.0);
    assert_eq!(edits(&format!("{start}0{end}"), &protein).unwrap(), [expected]);
    assert_fails(edits("residue_number,psi\n2,0", &protein), &["2 residues are called A:2"]);
}

#[test]
fn a_column_is_understood_or_named() {
    let protein = build("SGK");
    let own = "model,chain,residue_number,insertion_code,chi1\n";
    let other = "model_number,Chain ID,residue_number,icode,Chi 1 (degrees)\n";
    for row in ["1,A,1,,10", "1,B,1,,10", "1,A,1,A,10", "1,A,1,,10\n2,A,3,,10"] {
        let [own, other] =
            [own, other].map(|header| edits(&format!("{header}{row}"), &protein).ok());
        assert_eq!(own, other);
    }
    let warnings = |text: &str| TorsionTable::from_csv(text).unwrap().warnings().join("\n");
    assert_eq!(warnings(&table("x", &protein)), "");
    assert!(warnings("residue_number,phi,psy\n2,10,20").ends_with(": \"psy\""));
    assert!(warnings("residue_number,phi,psi\n2,-1.0,2.1").contains("radians"));
}

#[test]
fn no_row_is_lost_in_silence() {
    let protein = build("SGKA");
    let rows = |rows: &str| edits(&format!("file,residue_number,psi,note\n{rows}"), &protein);
    assert_fails(rows("a,1,10,\"turn\na,2,20\na,3,30\n"), &["line 2", "quote"]);
    assert_fails(rows("a,1,10,\"turn\na,2,20\na,3,30,5\" long\n"), &["line 2", "quote"]);
    assert_fails(rows("a,1,10\na,2,\"20,5"), &["line 3", "quote"]);
    for pasted in ["a;2;20", "a\t2\t20,5", "a 2 20", "a|2|20", "2 20", "a;2;20,1,1"] {
        assert_fails(rows(&format!("a,1,10\n{pasted}\n")), &["line 3", "looks like a row"]);
    }
    assert_fails(
        edits("1,10\nresidue_number,psi\n2,20", &protein),
        &["line 1", "above the header"],
    );
    let kept = rows("a,1,10,\"two\nlines\"\n# 2 of 3\nin all 2 rows\na,2,20").unwrap();
    assert_eq!(kept.len(), 2);

    let of_a = |rows: &str| {
        let table = TorsionTable::from_csv(&format!("file,residue_number,psi\n{rows}"))?;
        table.for_file("a.pdb")?.edits(&protein)
    };
    assert_fails(of_a("a.pdb,1,10\n,2,20\nb.pdb,1,30"), &["line 3", "names none"]);
    assert_eq!(of_a("a.pdb,1,10\n,2,20").unwrap().len(), 2);
    assert_eq!(of_a("a.pdb,1,10\n./a.pdb,2,20\nb.pdb,1,30").unwrap().len(), 2);
}

#[test]
fn residue_names_catch_a_table_that_is_numbered_otherwise() {
    let read = |sequence| TorsionTable::from_csv(&table("x", &build(sequence))).unwrap();
    let chains = |sequence: &str| [sequence.parse().unwrap()];
    let own = read("MQIFVKTLTG");
    assert_fails(own.torsions_for(&chains("GSMQIFVKTLTG")), &["line 2", "with +2 added"]);
    assert_fails(own.edits(&build("GSMQIFVKTLTG")), &["A:1 is GLY, not MET", "with +2 added"]);
    assert_fails(own.edits(&build("AAAAAAAAAA")), &["10 of the table's 10"]);
    // Most of these names agree under the shift too.
    assert_fails(read("AAAAKAAAAAAK").edits(&build("AAAAAAKAAAAAAK")), &["with +2 added"]);

    let mutant = chains("MQLFVKTLTG");
    assert_eq!(
        own.torsions_for(&mutant).unwrap(),
        own.torsions_for(&chains("MQIFVKTLTG")).unwrap()
    );
    assert_eq!(own.renamed_residue_count_for(&mutant), 1);

    let renumbered = "residue_number,residue_name,psi\n2,SER,1\n3,GLY,2\n4,LYS,3\n5,ALA,\n";
    let renumbered = TorsionTable::from_csv(renumbered).unwrap();
    let first =
        |table: &TorsionTable, sequence| table.torsions_for(&chains(sequence)).map(|it| it[0].0);
    assert_eq!(first(&renumbered, "SGRA").unwrap(), id("A:1:psi"));
    assert_fails(first(&renumbered, "WWWW"), &["--allow-other-residues"]);
    assert_eq!(first(&renumbered.allow_other_residues(), "WWWW").unwrap(), id("A:1:psi"));
}

#[test]
fn only_proteins_are_taken_from_a_sequence_file() {
    use kinscan::protein::Sequence;
    let read = |text: &str| Sequence::from_fasta(text);
    let expected = read("MQIFV").unwrap();
    for text in [
        ">P1;ubq\nSHEEP\nMQI\nFV*\n",
        ">P1;ubq\n\nMQIFV*",
        ">A|protein|empty\nMQIFV",
        ">dna ligase\nMQIFV",
    ] {
        assert_eq!(read(text).unwrap(), expected, "{text}");
    }
    assert_fails(
        read(">P1;ubq\nMQI\nFV*".replace("MQI\n", "MQI").as_str()),
        &["line 2", "title line"],
    );
    for header in ["B|smiles", "B|CCD", "ligand|name=x", "B|dna", "1bna_A mol:na length:3", "DL;x"]
    {
        assert_fails(
            read(&format!(">A|protein\nMQ\n>{header}\nCCC")),
            &["line 3", "only proteins"],
        );
    }
    assert_fails(read(">1BNA\nCGCGAATTCGCG"), &["line 1", "DNA"]);
    assert!(read(">x|protein\nCGCGAATTCGCG").is_ok());
}

#[test]
fn a_residue_name_may_be_any_text() {
    assert_fails(edits("residue_number,residue_name,psi\n1,1€,10", &build("SG")), &["not 1€"]);
}
