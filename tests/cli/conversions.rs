//! `roundtrip`, `inverse` and `forward`.

use kinscan::structure::Structure;

use crate::support::{Folder, Printed, farthest, number};

#[test]
fn roundtrip_prints_a_row_for_each_sample_entry() {
    let printed = Folder::new().run("roundtrip data").says("6 files: 6 done");
    let rows: Vec<Vec<_>> = printed.out.lines().map(|it| it.split_whitespace().collect()).collect();
    assert_eq!(rows.len(), 7);
    assert_eq!(rows[0][..4], ["file", "models", "atoms", "segments"]);
    assert_eq!(rows[3][..4], ["data/1l2y.pdb.gz", "38", "11552", "38"]);
    // One chain and 58 waters.
    assert_eq!(rows[5][..4], ["data/1ubq.pdb.gz", "1", "660", "59"]);
}

pub fn check_roundtrip(folder: &Folder, path: &str, device: &str) {
    for (precision, least, most) in [("f64", 0.0, 1e-9), ("f32", 1e-8, 1e-3)] {
        let arguments =
            format!("roundtrip {path} --json --device {device} --precision {precision}");
        let rows = folder.run(&arguments).json_lines();
        assert!(rows.len() >= 6);
        for row in rows {
            let (largest, rmsd) = (number(&row, "max_deviation"), number(&row, "rmsd"));
            assert!(least <= rmsd && rmsd <= largest && largest <= most, "{row}");
            assert_eq!(row["device"], device);
        }
    }
}

#[test]
fn roundtrip_is_as_exact_as_its_precision() {
    check_roundtrip(&Folder::new(), "data", "cpu");
}

#[test]
fn json_lines_have_the_documented_fields() {
    let folder = Folder::new();
    let rows = folder.expect(1, "roundtrip data/1crn.cif.gz absent.pdb --json").json_lines();
    let fields = |row: usize| Vec::from_iter(rows[row].as_object().unwrap().keys().cloned());
    assert_eq!(
        fields(0),
        ["atoms", "device", "file", "max_deviation", "models", "rmsd", "segments"]
    );
    assert_eq!(fields(1), ["error", "file"]);
    assert_eq!(rows[0]["device"], "cpu");
}

pub fn check_inverse_then_forward(folder: &Folder, path: &str, device: &str) {
    folder.run(&format!("inverse {path} -o internal --device {device}"));
    folder.run(&format!("forward internal -o rebuilt --device {device}"));
    let names = folder.files("rebuilt");
    assert!(names.len() >= 6);
    for name in names {
        let plain = folder.path(&format!("{path}/{name}"));
        let source = if plain.exists() { plain } else { folder.path(&format!("{path}/{name}.gz")) };
        let original = Structure::read(source).unwrap();
        let rebuilt = folder.structure(&format!("rebuilt/{name}"));
        assert_eq!(rebuilt.atoms(), original.atoms(), "{name}");
        // A file with more than three decimals is rounded.
        let has_three = |it: &f64| (it * 1e3 - (it * 1e3).round()).abs() < 1e-6;
        let most =
            if original.positions().as_flattened().iter().all(has_three) { 0.0 } else { 5.01e-4 };
        assert!(farthest(rebuilt.positions(), original.positions()) <= most, "{name}");
    }
}

#[test]
fn inverse_then_forward_gives_back_every_atom() {
    let folder = Folder::new();
    check_inverse_then_forward(&folder, "data", "cpu");
    assert_eq!(folder.files("internal")[..2], ["1crn.cif.json", "1hsg.pdb.json"]);
    assert_eq!(folder.files("rebuilt")[..2], ["1crn.cif", "1hsg.pdb"]);
}

#[cfg(unix)]
pub fn with_corpus() -> Folder {
    let corpus = std::env::var_os("KINSCAN_STRUCTURES").expect("KINSCAN_STRUCTURES names a folder");
    let folder = Folder::new();
    std::os::unix::fs::symlink(std::path::absolute(corpus).unwrap(), folder.path("corpus"))
        .unwrap();
    folder
}

#[cfg(unix)]
#[test]
#[ignore = "needs KINSCAN_STRUCTURES"]
fn corpus_comes_back_through_the_commands() {
    let folder = with_corpus();
    check_roundtrip(&folder, "corpus", "cpu");
    check_inverse_then_forward(&folder, "corpus", "cpu");
}

#[test]
fn an_outputs_format_follows_its_name_or_the_option() {
    let folder = Folder::new();
    folder.run("inverse data/1ubq.pdb.gz -o u.json.gz");
    folder.run("forward u.json.gz -o u.CIF");
    assert!(folder.text("u.CIF").starts_with("data_"));
    folder.run("forward u.json.gz -o out/");
    folder.run("forward u.json.gz -o out --format pdb --gzip");
    assert_eq!(folder.files("out"), ["u.cif", "u.pdb.gz"]);
    assert!(folder.bytes("out/u.pdb.gz").starts_with(&[0x1f, 0x8b]));
    assert_eq!(folder.structure("out/u.pdb.gz").atoms().len(), 660);
    folder.expect(2, "forward u.json.gz -o u.xyz").says("must end in .pdb");
    folder.expect(2, "forward u.json.gz -o u.pdb --format cif").says("--format");
    folder.expect(2, "inverse data -o all.json").says("names a folder");
}

#[cfg(unix)]
#[test]
fn commands_chain_through_a_pipe() {
    let folder = Folder::new();
    let script = r#""$0" inverse data/1crn.cif.gz -o - | "$0" forward /dev/stdin -o -"#;
    let printed = Printed::with_status(0, folder.shell(script).output().unwrap());
    let rebuilt = Structure::from_bytes(printed.out.as_bytes()).unwrap();
    assert_eq!(rebuilt.positions(), folder.structure("data/1crn.cif.gz").positions());
}

#[test]
fn a_damaged_internal_coordinate_file_is_named_and_writes_nothing() {
    let folder = Folder::new();
    folder.run("inverse data/1crn.cif.gz -o good.json");
    let good = folder.text("good.json");
    folder.write("cut.json", &good[..good.len() / 2]);
    folder.expect(1, "forward cut.json -o out.pdb").says("cut.json: line ");
    folder.expect(1, "forward data/1ubq.pdb.gz -o out.pdb").says("data/1ubq.pdb.gz: ");
    assert!(!folder.path("out.pdb").exists());
}

#[test]
fn atoms_can_be_chosen() {
    let folder = Folder::new();
    let count = |arguments: &str| {
        number(&folder.run(&format!("roundtrip --json {arguments}")).json_lines()[0], "atoms")
    };
    assert_eq!(count("data/1ubq.pdb.gz --no-waters"), 602.0);
    assert_eq!(count("data/1l2y.pdb.gz --model 2,5"), 608.0);
    assert_eq!(count("data/1l2y.pdb.gz --model 1 --no-hydrogens"), 154.0);
    assert_eq!(count("data/1hsg.pdb.gz --chain A --no-waters"), 757.0);
    let structure = folder.structure("data/5hh6.cif.gz");
    let firsts = structure.atoms().iter().filter(|atom| matches!(atom.altloc, None | Some('A')));
    assert!(count("data/5hh6.cif.gz") > firsts.clone().count() as f64);
    assert_eq!(count("data/5hh6.cif.gz --altloc first"), firsts.count() as f64);
    folder.expect(1, "roundtrip data/1ubq.pdb.gz --chain Q").says("1ubq.pdb.gz: there is no chain");
}

#[test]
fn convert_writes_the_chosen_atoms_in_the_chosen_format() {
    let folder = Folder::new();
    folder.run("convert data/1hsg.pdb.gz --chain B --no-waters -o b.cif");
    let chain = folder.structure("b.cif");
    assert!(folder.text("b.cif").starts_with("data_"));
    assert_eq!((chain.residues().len(), chain.chains()[0].id.as_str()), (100, "B"));

    folder.run("convert data -o same").says("6 files: 6 done");
    assert_eq!(folder.files("same")[..2], ["1crn.cif", "1hsg.pdb"]);
    folder.run("convert same -o same --format pdb --skip-existing").says("2 done, 4 skipped");
    let [new, old] = ["same/1crn.pdb", "data/1crn.cif.gz"].map(|name| folder.structure(name));
    assert!(new.atoms() == old.atoms() && new.positions() == old.positions());
    folder.expect(1, "convert same/1crn.cif -o same/1crn.cif").says("is an input");
    assert!(folder.run("convert b.cif -o - --format cif").out.starts_with("data_"));
}

#[test]
fn gzip_with_zeros_after_it_is_whole() {
    let folder = Folder::new();
    folder.run("inverse data/1crn.cif.gz -o a.json.gz");
    for (name, command) in [("data/1crn.cif.gz", "convert"), ("a.json.gz", "forward")] {
        let run = || folder.run(&format!("{command} {name} -o -")).out;
        let (expected, bytes) = (run(), folder.bytes(name));
        folder.write(name, [&bytes[..], &[0; 70_000]].concat());
        assert_eq!(run(), expected);
        folder.write(name, [&bytes[..], b"\0\0and more than a header"].concat());
        folder.expect(1, &format!("{command} {name} -o -")).says("damaged");
    }
}

#[test]
fn many_models_give_one_warning() {
    let folder = Folder::new();
    folder.run("sample data/1crn.cif.gz -n 20 --sigma 0 -o many.pdb");
    let printed = folder.run("edit many.pdb --turn A:20:psi=90 -o a.pdb").says("in 20 models");
    let count = |words| printed.messages.matches(words).count();
    assert_eq!((count("warning:"), count("the disulfide")), (1, 3));
}

#[test]
fn gro_and_pqr_are_found_edited_and_rebuilt() {
    let folder = Folder::new();
    for name in ["gro/peptide.gro", "pqr/columns.pqr"] {
        folder.write(&format!("set/{name}"), std::fs::read(format!(".fuzz/seeds/{name}")).unwrap());
    }
    folder.run("inverse set -o internal").says("2 done");
    folder.run("forward internal -o rebuilt");
    assert_eq!(folder.files("rebuilt"), ["gro/peptide.gro.cif", "pqr/columns.pqr.cif"]);
    folder.run("edit set/pqr/columns.pqr --turn A:1:psi=90 -o a.pqr");
    assert_eq!(folder.text("a.pqr").matches(" -0.4157 1.8240\n").count(), 8);
    folder.expect(1, "convert a.pqr -o a.gro").says("read from GRO");
}

#[test]
fn an_atom_that_is_left_out_is_warned_of() {
    let folder = Folder::new();
    let atom = "ATOM      1  N   GLY A   1       1.000   2.000   3.000  1.00";
    let unplaced = "ATOM      2  CA  GLY A   1         nan     nan     nan  0.00";
    folder.write("a.pdb", format!("{atom}\n{unplaced}\n"));
    folder.run("torsions a.pdb").says("warning: a.pdb: left out 1 atom");
}
