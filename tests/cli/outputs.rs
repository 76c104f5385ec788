//! Where outputs go, and what they must not replace.

use crate::support::Folder;

#[test]
fn an_output_folder_mirrors_the_input_folder() {
    let folder = Folder::new();
    for name in ["set/a/x.pdb.gz", "set/a/x.cif.gz", "set/b/x.pdb.gz"] {
        folder.copy("data/1crn.cif.gz", name);
    }
    folder.run("inverse set -o out/deep");
    assert_eq!(folder.files("out/deep"), ["a/x.cif.json", "a/x.pdb.json", "b/x.pdb.json"]);
}

#[test]
fn two_inputs_never_share_an_output() {
    let folder = Folder::new();
    folder.copy("data/1crn.cif.gz", "a/x.pdb.gz");
    folder.copy("data/1ubq.pdb.gz", "b/x.pdb");
    for resume in ["", "--skip-existing"] {
        let printed = folder.expect(1, &format!("inverse a/x.pdb.gz b/x.pdb -o out {resume}"));
        printed.says("b/x.pdb: out/x.pdb.json is already the output of a/x.pdb.gz; --relative-to");
    }
    folder.run("forward out/x.pdb.json -o first.pdb");
    assert_eq!(folder.structure("first.pdb").atoms().len(), 327);

    folder.run("inverse a/x.pdb.gz ./b/x.pdb -o apart --relative-to .");
    assert_eq!(folder.files("apart"), ["a/x.pdb.json", "b/x.pdb.json"]);
    folder.expect(1, "inverse a/../b/x.pdb -o none --relative-to a").says("not below a");
    folder.run("inverse b/x.pdb ./b/x.pdb -o twice").says("1 done, 1 skipped");
}

#[test]
fn an_input_is_replaced_only_when_asked() {
    let folder = Folder::new();
    folder.run("build GAG -o p.pdb");
    let original = folder.bytes("p.pdb");
    folder.write("list.txt", "p.pdb\n");
    for arguments in [
        "edit p.pdb --set A:2:psi=0 -o data/../p.pdb",
        "sample p.pdb -n 2 --sigma 5 -o p.pdb",
        "roundtrip --files-from list.txt -o list.txt",
    ] {
        folder.expect(2, arguments).says("is an input");
    }
    folder.expect(2, "torsions -o p.pdb data").says("a structure's name");
    folder.expect(2, "torsions p.pdb -o p.xlsx").says("does not write that format");
    folder.run("inverse p.pdb -o .");
    folder.expect(1, "forward p.pdb.json -o .").says("it was made from");
    #[cfg(unix)]
    {
        std::fs::create_dir(folder.path("out")).unwrap();
        std::os::unix::fs::symlink("../p.pdb", folder.path("out/1crn.cif.json")).unwrap();
        folder.expect(1, "inverse data/1crn.cif.gz p.pdb -o out").says("is an input");
    }
    assert_eq!(folder.bytes("p.pdb"), original);
    folder.run("edit p.pdb --set A:2:psi=0 -o p.pdb --overwrite-input");
    assert_ne!(folder.bytes("p.pdb"), original);
}

#[test]
fn skip_existing_does_only_what_is_missing() {
    let folder = Folder::new();
    folder.write("out/1ubq.pdb.json", "kept");
    folder.write("out/1crn.cif.json", "");
    folder.run("inverse data -o out --skip-existing").says("6 files: 5 done, 1 skipped");
    assert_eq!((folder.files("out").len(), &*folder.text("out/1ubq.pdb.json")), (6, "kept"));
    folder.run("inverse data -o out").says("6 files: 6 done");
    assert_ne!(folder.text("out/1ubq.pdb.json"), "kept");
}

#[test]
fn a_failure_leaves_an_earlier_output_as_it_was() {
    let folder = Folder::new();
    folder.write("out/x.pdb", "earlier");
    folder.write("x.csv", "earlier");
    for command in ["torsions", "roundtrip"] {
        folder.expect(1, &format!("{command} absent.pdb -o x.csv"));
        assert_eq!(folder.text("x.csv"), "earlier");
    }
    for arguments in [
        "edit data/1ubq.pdb.gz --set A:500:psi=0",
        "sample data/1ubq.pdb.gz -n 2 --sigma 1 --residues B",
    ] {
        folder.expect(1, &format!("{arguments} -o out/x.pdb"));
    }
    // This strand runs out past what PDB's columns hold, after much has been written.
    folder.expect(1, &format!("build {} -o out/x.pdb", "A".repeat(6000))).says("mmCIF");
    assert_eq!((folder.files("out").len(), &*folder.text("out/x.pdb")), (1, "earlier"));
    folder.expect(1, "build A -o absent/x.pdb").says("absent/x.pdb: ");
}

#[cfg(unix)]
#[test]
fn standard_output_by_name_is_appended_to() {
    let folder = Folder::new();
    for output in ["/dev/stdout >>", "/dev/fd/1 >>", "/dev/stderr 2>>", "/dev/fd/3 3>>"] {
        folder.write("all.pdb", "earlier\n");
        let script = format!(r#""$0" build A -o {output}all.pdb"#);
        assert!(folder.shell(&script).status().unwrap().success());
        let text = folder.text("all.pdb");
        assert!(text.starts_with("earlier\n") && text.contains("\nATOM"), "{output}");
    }
}

#[test]
fn skip_existing_does_again_what_is_older_than_its_input() {
    let folder = Folder::new();
    folder.write("out/1ubq.pdb.json", "stale");
    let output = std::fs::File::options().write(true).open(folder.path("out/1ubq.pdb.json"));
    output.unwrap().set_modified(std::time::UNIX_EPOCH).unwrap();
    folder.run("inverse data/1ubq.pdb.gz -o out --skip-existing");
    assert!(folder.text("out/1ubq.pdb.json").starts_with('{'));
}

#[test]
fn a_read_only_file_is_refused() {
    let folder = Folder::new();
    folder.write("kept.pdb", "earlier");
    let mut permissions = folder.path("kept.pdb").metadata().unwrap().permissions();
    permissions.set_readonly(true);
    std::fs::set_permissions(folder.path("kept.pdb"), permissions).unwrap();
    folder.expect(1, "build A -o kept.pdb").says("kept.pdb: the file is read-only");
    assert_eq!(folder.text("kept.pdb"), "earlier");
}

#[cfg(unix)]
#[test]
fn a_link_is_written_through_even_if_its_file_is_not_there_yet() {
    let folder = Folder::new();
    for (target, name) in [("data/next.pdb", "out.pdb"), ("new.pdb", "data/next.pdb")] {
        std::os::unix::fs::symlink(target, folder.path(name)).unwrap();
    }
    folder.run("build A -o out.pdb");
    assert!(folder.path("out.pdb").is_symlink() && folder.path("data/next.pdb").is_symlink());
    assert_eq!(folder.structure("data/new.pdb").residues().len(), 1);
    std::os::unix::fs::symlink("loop.pdb", folder.path("loop.pdb")).unwrap();
    folder.expect(1, "build A -o loop.pdb").says("symbolic links");
}
