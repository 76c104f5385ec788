//! Bad files get a message with the place and the cause.

use std::io::{self, Read};

use kinscan::Error;
use kinscan::structure::{Atom, Element, Link, LinkKind, Name, Structure, StructureBuilder};

use crate::support::*;

#[test]
fn errors_name_the_file_and_line() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("bad.pdb");
    let missing = Structure::read(&path).unwrap_err();
    assert!(matches!(missing, Error::Io { path: Some(named), .. } if named == path));
    std::fs::write(&path, CLEAN_PDB.replace("-102.500", "-1o2.500")).unwrap();
    let message = Structure::read(&path).unwrap_err().to_string();
    assert_has(&message, &["bad.pdb: line 4: the y coordinate \"-1o2.500\" is not a number"]);
}

#[test]
fn a_file_without_atoms_is_an_error() {
    assert_has(&refusal(""), &["empty"]);
    assert_has(&refusal(gzip(b"")), &["empty"]);
    assert_has(&refusal("<html>404</html>\n"), &["no atoms"]);
    assert_has(&refusal("data_x\n_cell.length_a 1\n"), &["no atoms", "_atom_site"]);
    let utf16: Vec<u8> = CLEAN_PDB.encode_utf16().flat_map(u16::to_le_bytes).collect();
    assert_has(&refusal(utf16), &["line 1:", "UTF-16"]);
}

#[test]
fn coordinates_must_be_finite() {
    for (value, cause) in
        [("    nan", "not finite"), ("   -inf", "not finite"), ("  1e300", "limit")]
    {
        assert_has(&refusal(CLEAN_PDB.replace("100.125", value)), &["line 3:", "z", cause]);
        assert_has(&refusal(CLEAN_MMCIF.replace("100.125", value)), &["line 37:", "z", cause]);
    }
    assert_has(&refusal(CLEAN_MMCIF.replace("100.125", "?")), &["line 37:", "z coordinate"]);
}

#[test]
fn damaged_records_are_refused_and_never_misread() {
    let cases = [
        ("  N   CYS A   1      -1.250", "\tN\tCYS\tA\t1\t-1.250", "tabs"),
        ("  N   CYS A   1  ", " N   CYS A   1  ", "out of line"),
        ("  N   CYS A   1 ", "  N   CYS A  1x ", "residue number"),
        ("  N   CYS", "  N\u{a0} CYS", "ASCII"),
        ("ATOM      1", "ATOM\u{a0}     1", "ASCII"),
        (" 10.00   ", " 1o.00   ", "B-factor"),
        ("ATOM      1", "\x1b[31mATOM      1", "colour code"),
    ];
    for (good, bad, cause) in cases {
        assert_has(&refusal(CLEAN_PDB.replacen(good, bad, 1)), &["line 3:", cause]);
    }
    assert_has(&refusal(CLEAN_PDB.replace("95.50", "beta ")), &["line 2:", "CRYST1"]);
    let cases = [
        ("CA . CYS", "CA CYS", "line 39:"),
        ("CA . CYS", "\"CA . CYS", "not closed"),
        ("CA . CYS", "CA AB CYS", "altloc"),
        ("HOH", "SEVENTEEN_LETTERS", "limit of 16"),
        ("Cartn_y", "fract_y", "no column Cartn_y"),
    ];
    for (good, bad, cause) in cases {
        assert_has(&refusal(CLEAN_MMCIF.replace(good, bad)), &[cause]);
    }
}

#[test]
fn truncation_is_noticed() {
    for clean in [CLEAN_PDB, CLEAN_MMCIF] {
        let start = clean.rfind("HETATM").unwrap();
        let end = start + clean[start..].find('\n').unwrap();
        for cut in start + 1..end {
            assert_has(&refusal(&clean[..cut]), &["truncated"]);
        }
        let zipped = gzip(clean.as_bytes());
        for cut in 2..zipped.len() {
            assert_has(&refusal(&zipped[..cut]), &["gzip", "truncated"]);
        }
    }
    let (n, ca) = (" N   ALA A   1", " CA  ALA A   1");
    assert_has(&refusal(pdb(&["!MODEL 1", n, ca, "!ENDMDL", "!MODEL 2", n])), &["truncated"]);
    assert_has(&refusal(format!("{CLEAN_MMCIF}_a.b\n;text\n")), &["truncated"]);
}

#[test]
fn endless_input_meets_a_limit() {
    struct Cycle(Vec<u8>, usize);
    impl Read for Cycle {
        fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
            let count = (&self.0[self.1..]).read(buffer)?;
            self.1 = (self.1 + count) % self.0.len();
            Ok(count)
        }
    }
    let endless = |head: &str, body: String| {
        let source = head.as_bytes().chain(Cycle(body.into(), 0));
        Structure::from_reader(source).unwrap_err().to_string()
    };
    assert_has(&endless("", "x".repeat(1000)), &["line 1:", "limit of 1 MiB"]);
    assert_has(&endless("", format!("{:50000}\n", "REMARK")), &["limit of 256 MiB"]);
    assert_has(&endless("", format!("{:50000}\n", "no record")), &["limit of 512 MiB"]);
    assert_has(&endless("loop_\n", "\n".repeat(1000)), &["lines", "limit"]);
    assert_has(&endless("loop_\n", "_atom_site.x\n".into()), &["columns", "limit"]);
    assert_has(&endless("data_x\n_cell.x\n;", "text\n".into()), &["row", "limit"]);
    assert_has(&endless("", "CONECT    1    2    3\n".into()), &["links", "limit"]);
}

#[test]
fn the_builder_checks_what_the_readers_guarantee() {
    let atom = Atom::new(Name::literal("CA"), Element::C);
    let refused = |change: &dyn Fn(&mut StructureBuilder)| {
        let mut builder = StructureBuilder::new();
        builder.add_atom(atom, [0.0; 3]);
        change(&mut builder);
        builder.build().unwrap_err().to_string()
    };
    assert_has(&refused(&|it| _ = it.add_atom(atom, [f64::NAN; 3])), &["A:1:UNK:CA", "finite"]);
    assert_has(&refused(&|it| it.add_link(Link::new([0, 1], LinkKind::Covalent))), &["link"]);
    let accented = |builder: &mut StructureBuilder| {
        builder.begin_residue(Name::literal("ALA"), 1, Some('é'));
        builder.add_atom(atom, [0.0; 3]);
    };
    assert_has(&refused(&accented), &["insertion code"]);
    assert!(StructureBuilder::new().build().is_err());
    assert!(Name::new("a\nb").is_err() && "Zz".parse::<Element>().is_err());
}
