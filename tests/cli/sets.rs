//! Finding the files of a set, and getting through them.

use std::fs::File;

use crate::support::{Folder, Printed};

#[test]
fn a_bad_file_costs_only_itself() {
    let folder = Folder::new();
    let atom = "ATOM      1  N   GLY A   1       1.000   2.000     nan  1.00  0.00           N";
    folder.write("data/1m00.pdb", format!("REMARK\n{atom}\n"));
    let printed = folder.expect(1, "roundtrip data --json");
    let printed = printed.says("error: data/1m00.pdb: line 2: ").says("7 files: 6 done, 1 failed");
    let rows = printed.json_lines();
    assert!(rows[3]["error"].as_str().unwrap().contains("line 2"));
    assert_eq!(rows.iter().filter(|row| row["atoms"].is_u64()).count(), 6);
    folder.expect(1, "inverse data -o out");
    assert_eq!(folder.files("out").len(), 6);
}

#[test]
fn folders_are_searched_in_the_order_of_their_paths() {
    let folder = Folder::new();
    let found = ["set/a/z.ENT.gz", "set/b.cif.gz", "set/c/d/e.pdb1", "set/c/f.mmcif", "set/g.PDB"];
    let passed_over = ["set/._b.cif.gz", "set/.cache/x.pdb", "set/notes.txt"];
    found.iter().rev().chain(&passed_over).for_each(|name| folder.copy("data/1crn.cif.gz", name));
    assert_eq!(folder.run("roundtrip set --json").files(), found);
    // A file that is named is read whatever it is called.
    folder.run("roundtrip set/notes.txt");
    folder.write("empty/notes.txt", "");
    folder.expect(1, "roundtrip empty").says("empty: no file in this folder ends in .pdb");
}

#[cfg(unix)]
#[test]
fn links_are_followed_and_a_broken_one_is_reported() {
    let folder = Folder::new();
    folder.copy("data/1crn.cif.gz", "set/a.cif.gz");
    let links = [("../data/1ubq.pdb.gz", "b.pdb"), ("gone", "c.pdb"), ("gone", "d"), (".", "loop")];
    for (target, name) in links {
        std::os::unix::fs::symlink(target, folder.path("set").join(name)).unwrap();
    }
    folder.expect(1, "roundtrip set").says("error: set/c.pdb: ").says("3 files: 2 done, 1 failed");
}

#[test]
fn the_output_does_not_depend_on_the_threads() {
    let folder = Folder::new();
    // A slow file first, and more after it than the window holds.
    let paths =
        format!("data/1l2y.pdb.gz {} data", "data/1crn.cif.gz data/1ubq.pdb.gz ".repeat(60));
    for command in ["roundtrip --json", "torsions"] {
        let [one, many] =
            [1, 5].map(|n| folder.run(&format!("{command} {paths} --threads {n}")).out);
        assert!(one.lines().count() >= 127 && one == many, "{command}");
    }
}

#[test]
fn a_list_of_paths_may_be_saved_in_any_usual_way() {
    let folder = Folder::new();
    folder.copy("data/1crn.cif.gz", "my protein é.cif.gz");
    let expected = ["data/1ubq.pdb.gz", "my protein é.cif.gz"];
    for list in [
        "data/1ubq.pdb.gz\nmy protein é.cif.gz\n",
        "\u{feff}data/1ubq.pdb.gz \r\n\r\n\"my protein é.cif.gz\"",
        "# two files\r  data/1ubq.pdb.gz\rmy protein é.cif.gz\t\r",
    ] {
        folder.write("list.txt", list);
        assert_eq!(folder.run("roundtrip --json --files-from list.txt").files(), expected);
        let mut command = folder.command("roundtrip --json --files-from -");
        let output = command.stdin(File::open(folder.path("list.txt")).unwrap()).output().unwrap();
        assert_eq!(Printed::with_status(0, output).files(), expected);
    }
    folder.write("list.txt", b"\xff\xfed\0a\0t\0a\0");
    folder.expect(1, "roundtrip --files-from list.txt").says("list.txt: line 1: there is a zero");
    folder.expect(1, "roundtrip --files-from absent.txt").says("absent.txt: ");
    folder.write("list.txt", b"caf\xe9.pdb");
    folder.expect(1, "roundtrip --files-from list.txt").says("list.txt: line 1: not UTF-8");
}

#[test]
fn an_empty_list_is_an_error_that_replaces_nothing() {
    let folder = Folder::new();
    folder.write("table.csv", "earlier");
    folder.write("list.txt", "# nothing was found\n\n");
    for list in ["list.txt", "-"] {
        for command in ["torsions", "roundtrip --json"] {
            let printed = folder.expect(1, &format!("{command} --files-from {list} -o table.csv"));
            printed.says("the list names no files");
        }
    }
    assert_eq!(folder.text("table.csv"), "earlier");
}

#[cfg(unix)]
#[test]
fn folders_that_link_to_each_other_give_each_file_once() {
    let folder = Folder::new();
    let link = |to: &str, name: &str| std::os::unix::fs::symlink(to, folder.path(name)).unwrap();
    for own in 0..6 {
        folder.write(&format!("set/{own}/notes.txt"), "");
        (0..6).for_each(|other| link(&format!("../{other}"), &format!("set/{own}/to{other}")));
    }
    folder.copy("data/1crn.cif.gz", "set/5/a.cif.gz");
    folder.copy("data/1crn.cif.gz", "set/.store/b.cif.gz");
    link("../.store", "set/2/store");
    link("..", "set/4/up");
    let files = |paths: &str| folder.run(&format!("roundtrip --json {paths}")).files();
    assert_eq!(files("set"), ["set/2/store/b.cif.gz", "set/5/a.cif.gz"]);
    assert_eq!(files("set/0"), ["set/0/to2/store/b.cif.gz", "set/0/to5/a.cif.gz"]);
    assert_eq!(files("set/0 set/5"), ["set/0/to2/store/b.cif.gz", "set/5/a.cif.gz"]);
}

#[cfg(unix)]
#[test]
fn awkward_file_names_stay_text() {
    let folder = Folder::new();
    let names = ["set/\u{1b}[2J.pdb.gz", "set/a,\"b\".pdb.gz"];
    names.iter().for_each(|name| folder.copy("data/1ubq.pdb.gz", name));
    assert_eq!(folder.run("roundtrip set --json").files(), names);
    assert!(!folder.run("roundtrip set").out.contains('\u{1b}'));
    let table = folder.run("torsions set").out;
    let last = csv::Reader::from_reader(table.as_bytes()).records().last().unwrap().unwrap();
    assert_eq!(&last[0], names[1]);
}

/// The most memory that a run took, in kibibytes.
#[cfg(target_os = "linux")]
fn peak_memory(folder: &Folder, arguments: &str) -> f64 {
    let mut child = folder.command(&format!("{arguments} -o table --threads 2")).spawn().unwrap();
    // What `wait4` reports would count this process's own memory.
    let mut peak = f64::NAN;
    while child.try_wait().unwrap().is_none() {
        let status = std::fs::read_to_string(format!("/proc/{}/status", child.id())).unwrap();
        if let Some(size) = status.lines().find_map(|line| line.strip_prefix("VmHWM:")) {
            peak = size.trim_end_matches("kB").trim().parse().unwrap();
        }
        std::thread::sleep(std::time::Duration::from_millis(1));
    }
    Printed::with_status(0, child.wait_with_output().unwrap());
    peak
}

#[cfg(target_os = "linux")]
#[test]
fn ten_times_the_files_take_little_more_memory() {
    let folder = Folder::new();
    for (set, count) in [("few", 200), ("many", 2000)] {
        std::fs::create_dir(folder.path(set)).unwrap();
        for index in 0..count {
            let link = folder.path(&format!("{set}/{index}.pdb.gz"));
            std::fs::hard_link(folder.path("data/1ubq.pdb.gz"), link).unwrap();
        }
    }
    for command in ["roundtrip", "torsions"] {
        let [few, many] =
            ["few", "many"].map(|set| peak_memory(&folder, &format!("{command} {set}")));
        assert!(many <= 1.3 * few, "{command}: {few} KiB, then {many} KiB");
    }
}

#[test]
fn wrong_usage_is_status_2() {
    let folder = Folder::new();
    for arguments in [
        "",
        "roundtrip",
        "roundtrip -",
        "roundtrip data --device tpu",
        "roundtrip data --precision f16",
        "roundtrip data --threads 0",
        "inverse data",
        "torsions data --plot plot.png",
        "torsions data --plot plot.svg -o ./plot.svg",
        "edit data/1ubq.pdb.gz -o out.pdb",
        "edit data/1ubq.pdb.gz --set A:30:psi -o out.pdb",
        "edit data/1ubq.pdb.gz --set A:30:psi=nan -o out.pdb",
        "edit data/1ubq.pdb.gz --set 30:psi=1 -o out.pdb",
        "build AAA -o out.txt",
        "close data/1ubq.pdb.gz --loop A -n 1 -o out.pdb",
        "sample data/1ubq.pdb.gz -n 1 --sigma 1 --residues 10-20 -o out.pdb",
        "sample data/1ubq.pdb.gz -n 0 --sigma 1 -o out.pdb",
        "sample data/1ubq.pdb.gz -n 1 --sigma -1 -o out.pdb",
    ] {
        assert!(folder.expect(2, arguments).out.is_empty(), "{arguments}");
    }
    assert!(folder.files("").iter().all(|name| name.starts_with("data")));
}
