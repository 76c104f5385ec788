//! `edit`, `build` and `sample`.

use kinscan::protein::TorsionName;

use crate::support::{Folder, assert_angle, degrees, farthest};

#[test]
fn edit_sets_and_turns_and_moves_nothing_before() {
    let folder = Folder::new();
    let arguments = "--set A:30:psi=−120° --turn A:45:chi2=+60 --turn A:50:PHI=-30 -o out.cif";
    assert_eq!(folder.run(&format!("edit data/1ubq.pdb.gz {arguments}")).messages, "");
    let [before, after] = ["data/1ubq.pdb.gz", "out.cif"].map(|name| folder.protein(name));
    assert_angle(degrees(&after, "A:30:psi"), -120.0);
    assert_angle(degrees(&after, "A:45:chi2"), degrees(&before, "A:45:chi2") + 60.0);
    assert_angle(degrees(&after, "A:50:phi"), degrees(&before, "A:50:phi") - 30.0);
    let first_moved = before.find_atom("A:30".parse().unwrap(), "O").unwrap();
    assert_eq!(after.positions()[..first_moved], before.positions()[..first_moved]);
}

#[test]
fn edit_warns_of_strained_bonds_or_refuses() {
    let folder = Folder::new();
    let edit = "edit data/1crn.cif.gz --turn A:20:psi=60 -o out.pdb";
    folder.expect(1, &format!("{edit} --strict")).says("3 bonds").says("A:16:CYS:SG");
    assert!(!folder.path("out.pdb").exists());
    assert_eq!(folder.run(edit).messages.matches("warning: the disulfide").count(), 3);
    folder.run("edit data/1ubq.pdb.gz --turn A:19:chi1=60 -o out.pdb").says("A:19:PRO");
    folder.expect(1, "edit data/1ubq.pdb.gz --set A:10:chi1=0 -o out.pdb").says("phi, psi, omega");
}

#[test]
fn edit_takes_the_table_that_torsions_writes() {
    let folder = Folder::new();
    let table = folder.run("torsions data").out;
    folder.write("same.csv", &table);
    folder.run("edit data/1ubq.pdb.gz --torsions same.csv -o same.pdb").says("nothing moves");
    let original = folder.structure("data/1ubq.pdb.gz");
    assert_eq!(folder.structure("same.pdb").positions(), original.positions());

    let changed = table.replace("MET,,149.629", "MET,,100.5");
    folder.write(
        "saved.csv",
        changed.replace(',', ";").replace("100.5", "100,5").replace('\n', "\r\n"),
    );
    folder.run("edit data/1ubq.pdb.gz --torsions saved.csv --turn A:1:psi=10 -o out.pdb");
    assert_angle(degrees(&folder.protein("out.pdb"), "A:1:psi"), 110.5);
}

#[test]
fn build_takes_a_sequence_a_fasta_file_and_a_table() {
    let folder = Folder::new();
    folder.run("build MQIF:ag(DAL) --phi -57 --psi -47 -o typed.pdb");
    folder.write("two.fasta", ">one\r\nMQ\r\nIF\r\n>two\r\nAG(DAL)*\r\n");
    folder.run("build two.fasta --phi=-57 --psi=-47 -o read.pdb");
    assert_eq!(folder.text("typed.pdb"), folder.text("read.pdb"));
    assert_angle(degrees(&folder.protein("typed.pdb"), "B:2:phi"), -57.0);

    folder.write("table.csv", "residue_number,omega,chi1\n2,0,65\n");
    folder.run("build ASPA --torsions table.csv -o cis.cif");
    assert_angle(degrees(&folder.protein("cis.cif"), "A:2:omega"), 0.0);
    assert_angle(degrees(&folder.protein("cis.cif"), "A:2:chi1"), 65.0);

    folder.expect(1, "build AAXA -o out.pdb").says("\"X\" at position 3");
    folder.expect(1, "build absent.fasta -o out.pdb").says("absent.fasta: ");
}

/// The header and the positions of a `.npy` file of doubles.
pub fn read_array(bytes: &[u8]) -> (String, Vec<[f64; 3]>) {
    assert!(bytes.starts_with(b"\x93NUMPY\x01\x00"));
    let end = 10 + usize::from(u16::from_le_bytes([bytes[8], bytes[9]]));
    assert_eq!((end % 64, bytes[end - 1]), (0, b'\n'));
    (String::from_utf8_lossy(&bytes[10..end]).into(), bytemuck::pod_collect_to_vec(&bytes[end..]))
}

#[test]
fn sample_repeats_for_a_seed_in_every_format() {
    let folder = Folder::new();
    let sample =
        |arguments: &str| folder.run(&format!("sample data/1ubq.pdb.gz --sigma 3 {arguments}"));
    // More than one batch.
    sample("-n 1000 --seed 7 -o a.npy --threads 1");
    sample("-n 1000 --seed 7 -o b.npy --threads 3");
    assert!(folder.bytes("a.npy") == folder.bytes("b.npy"));
    let (header, positions) = read_array(&folder.bytes("a.npy"));
    assert!(header.contains("'<f8'") && header.contains("(1000, 660, 3)"), "{header}");
    let mut ends: Vec<_> = positions.chunks(660).map(|it| it[601][0].to_bits()).collect();
    ends.sort_unstable();
    ends.dedup();
    assert_eq!(ends.len(), 1000);

    for name in ["a.pdb", "a.cif.gz"] {
        sample(&format!("-n 3 --seed 7 -o {name}"));
        let structure = folder.structure(name);
        assert_eq!(structure.models().len(), 3);
        assert!(farthest(structure.positions(), &positions[..3 * 660]) < 5.01e-4);
    }
    sample("-n 3 --seed 8 -o b.pdb");
    assert_ne!(folder.text("a.pdb"), folder.text("b.pdb"));
    sample("-n 3 --precision f32 -o single.npy");
    assert_eq!(folder.bytes("single.npy").len(), 128 + 3 * 660 * 12);
}

#[test]
fn sample_varies_only_what_is_chosen_and_by_sigma() {
    use TorsionName::{Chi1, Chi2, Omega, Phi, Psi};
    let folder = Folder::new();
    let original = folder.protein("data/1ubq.pdb.gz");
    // Each torsion that changes, with the root mean square of its change in degrees.
    let varied = |choice: &str| {
        folder.run(&format!("sample data/1ubq.pdb.gz -n 400 --sigma 5 {choice} -o out.npy"));
        let mut moved = original.clone();
        let mut squares = vec![0.0; original.torsions().count()];
        for positions in read_array(&folder.bytes("out.npy")).1.chunks(660) {
            moved.positions_mut().copy_from_slice(positions);
            for (sum, (old, new)) in
                squares.iter_mut().zip(original.torsions().zip(moved.torsions()))
            {
                *sum += (new.value - old.value).sin().asin().to_degrees().powi(2) / 400.0;
            }
        }
        let changed = original.torsions().zip(squares).filter(|&(_, square)| square > 1e-9);
        let changed = changed.inspect(|(_, square)| assert!((square.sqrt() - 5.0).abs() < 0.8));
        Vec::from_iter(changed.map(|(it, _)| (original.residue_id(it.residue).number, it.name)))
    };
    // Residue 19 is a proline, whose ring stays whole, and 20 a serine.
    assert_eq!(varied("--residues A:19-20"), [(19, Psi), (20, Phi), (20, Psi), (20, Chi1)]);
    assert_eq!(
        varied("--residues A:3,A:10 --vary omega,side-chains"),
        [(3, Omega), (3, Chi1), (3, Chi2), (10, Omega)]
    );
}

#[test]
fn sample_says_which_model_it_takes_and_what_it_breaks() {
    let folder = Folder::new();
    folder.run("sample data/1l2y.pdb.gz -n 2 --sigma 0 -o out.pdb").says("using model 1");
    assert_eq!(
        folder.run("sample data/1l2y.pdb.gz --model 3 -n 1 --sigma 0 -o out.pdb").messages,
        ""
    );
    let all = folder.structure("data/1l2y.pdb.gz");
    assert_eq!(folder.structure("out.pdb").positions(), &all.positions()[all.models()[2].atoms()]);
    folder.run("sample data/1crn.cif.gz -n 2 --sigma 10 -o out.pdb").says("the disulfide");
}

#[test]
fn edit_names_what_looks_wrong_in_a_table_or_a_torsion() {
    let folder = Folder::new();
    let edit = |options: &str| format!("edit data/1ubq.pdb.gz {options} -o a.pdb");
    folder.write("t.csv", "residue_number,residue_name,psi,psy\n30,TRP,120,1\n31,gln,120\n");
    folder.run(&edit("--torsions t.csv")).says("another name for 1 residue;").says("\"psy\"");
    folder.expect(1, &edit("--set A:3:psi=1,A:4:psi=2")).says("looks like a list");
    folder.expect(1, "close data/1ubq.pdb.gz --loop A:31-20 -n 1 -o a.pdb").says("backwards");
}

#[test]
fn sample_refuses_kinds_that_it_cannot_vary() {
    let sample = "sample data/1ubq.pdb.gz -n 1 --sigma 5 --vary phi,lengths -o out.pdb";
    Folder::new().expect(2, sample).says("write backbone, side-chains");
}

#[test]
fn sample_says_that_a_bond_is_in_a_ring() {
    let folder = Folder::new();
    let sample = |options: &str| format!("sample {options} -n 1 --sigma 5 -o out.pdb");
    for vary in [
        "N1-C1-C2-N3",
        "rotatable,C1-C2-N3-C8",
        "C2-N3-C8-C9",
        "N3-C8-C9-N1",
        "C8-C9-N1-C1",
        "C9-N1-C1-C2",
    ] {
        folder
            .expect(1, &sample(&format!("data/1hsg.pdb.gz --vary {vary}")))
            .says("a bond in a ring");
    }
    folder
        .expect(1, &sample("data/1ubq.pdb.gz --residues A:19 --vary phi"))
        .says("phi turns about");
    folder.run(&sample("data/1ubq.pdb.gz --residues A:19 --vary phi,psi"));
}

#[test]
fn fill_says_when_it_builds_nothing() {
    let folder = Folder::new();
    let printed = folder.run("fill data/1ubq.pdb.gz -o out.pdb").says("nothing is missing");
    assert_eq!(printed.out, "model,clashes,score\n1,0,0.00\n");
    folder.expect(1, "fill data/1ubq.pdb.gz --loop-only -o new.pdb").says("no atoms to write");
    let text = folder.text("out.pdb");
    let trace = text.lines().filter(|line| line.starts_with("ATOM") && &line[12..16] == " CA ");
    folder.write("trace.pdb", String::from_iter(trace.flat_map(|line| [line, "\n"])));
    folder.run("fill trace.pdb -o new.pdb").says("lacks N, CA or C").says("nothing was built");
}
