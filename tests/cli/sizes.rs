//! Inputs that are too large, or not text, under a cap on memory.

use crate::support::{Folder, Printed};

#[track_caller]
fn capped(folder: &Folder, arguments: &str) -> Printed {
    let script = format!(r#"ulimit -v 1200000; "$0" --threads 1 {arguments}"#);
    Printed::with_status(1, folder.shell(&script).output().unwrap())
}

#[test]
fn binary_data_is_refused_at_once() {
    let folder = Folder::new();
    for arguments in [
        "forward /dev/zero -o a.pdb",
        "build /dev/zero -o a.pdb",
        "build AAA --torsions /dev/zero -o a.pdb",
        "torsions /dev/zero",
        "torsions --files-from /dev/zero",
    ] {
        capped(&folder, arguments).says("there is a zero byte");
    }
}

#[test]
fn a_size_is_checked_before_the_memory_is_taken() {
    let folder = Folder::new();
    folder.write("many.fasta", ">a\nMQIFVKTLTGKTITLEVEPSDTIENVKAKI\n".repeat(50_000));
    capped(&folder, "build many.fasta -o a.cif").says("out of memory: building 50000 chains");
    folder.write("long.fasta", "W".repeat(2_000_000));
    capped(&folder, "build long.fasta -o a.cif").says("passes the limit of 25000000 atoms");

    folder.write("large.json", " ".repeat(100_000));
    let file = std::fs::File::options().write(true).open(folder.path("large.json")).unwrap();
    file.set_len(1 << 30).unwrap();
    capped(&folder, "forward large.json -o a.cif").says("large.json: reading it would take");
}
