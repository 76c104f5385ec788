//! `kinscan torsions --trajectory`, and the trajectories that `sample` and `close` write.

use kinscan::trajectory::{Frames, Trajectory};

use crate::support::Folder;

const SAMPLE: &str = "sample data/1ubq.pdb.gz -n 6 --sigma 20";
const TORSIONS: &str = "torsions data/1ubq.pdb.gz --trajectory";

fn with_samples() -> Folder {
    let folder = Folder::new();
    for name in ["a.xtc", "a.dcd"] {
        folder.run(&format!("{SAMPLE} -o {name}"));
    }
    folder
}

fn rows(table: &str) -> Vec<Vec<&str>> {
    table.lines().skip(1).map(|line| line.split(',').collect()).collect()
}

#[test]
fn a_trajectory_has_the_torsions_of_the_same_conformers_as_models() {
    let folder = with_samples();
    folder.run(&format!("{SAMPLE} -o a.cif"));
    let (models, frames) =
        (folder.run("torsions a.cif").out, folder.run(&format!("{TORSIONS} a.dcd")).out);
    let header =
        |table: &str, labels| table.lines().next().unwrap().strip_prefix(labels).map(String::from);
    assert_eq!(
        header(&frames, "file,frame,time,").unwrap(),
        header(&models, "file,model,").unwrap()
    );
    assert_eq!(rows(&frames).len(), 6 * 76);
    for (frame, model) in rows(&frames).iter().zip(rows(&models)) {
        let number = model[1].parse::<u32>().unwrap() - 1;
        assert_eq!(frame[..3].join(","), format!("a.dcd,{number},{number}.000"));
        assert_eq!(frame[3..7], model[2..6]);
        for (found, expected) in frame[7..].iter().zip(&model[6..]) {
            assert_eq!(found.is_empty(), expected.is_empty());
            // The models' positions are rounded to 0.001 Å.
            let [found, expected] = [found, expected].map(|cell| cell.parse().unwrap_or(0.0_f64));
            let apart = crate::angles::difference(found.to_radians(), expected.to_radians());
            assert!(apart.to_degrees().abs() < 0.25);
        }
    }
}

#[test]
fn frames_and_torsions_can_be_chosen_for_a_table_an_array_and_a_plot() {
    let folder = with_samples();
    let chosen = format!("{TORSIONS} a.xtc a.dcd --frames 3:11 --stride 3");
    let table = folder.run(&format!("{chosen} --only psi,chi1")).out;
    let series = folder.run(&format!("{chosen} --torsion A:30:psi,A:1:chi1 --plot plot.svg")).out;
    let cell =
        |frame: usize, residue: usize, column: usize| rows(&table)[76 * frame + residue][column];
    let line = |frame, start| format!("{start},{},{}", cell(frame, 29, 7), cell(frame, 0, 8));
    let lines = [line(0, "a.xtc,3,3.000"), line(1, "a.dcd,6,0.000"), line(2, "a.dcd,9,3.000")];
    assert_eq!(series, format!("file,frame,time,A:30:psi,A:1:chi1\n{}\n", lines.join("\n")));
    // Three frames of three prolines.
    assert!(folder.text("plot.svg").contains("Proline (9)"));

    folder.run(&format!("{chosen} --only psi,chi1 -o angles.npy"));
    let bytes = folder.bytes("angles.npy");
    assert!(
        String::from_utf8_lossy(&bytes[..128])
            .contains("'<f4', 'fortran_order': False, 'shape': (3, 76, 2)")
    );
    let cells: Vec<_> = rows(&table).iter().flat_map(|row| row[7..].to_vec()).collect();
    assert_eq!(bytes.len(), 128 + 4 * cells.len());
    for (&number, cell) in bytes[128..].as_chunks().0.iter().zip(cells) {
        let number = f32::from_le_bytes(number);
        assert!(cell.parse().map_or(number.is_nan(), |cell: f32| (cell - number).abs() < 6e-4));
    }
}

#[test]
fn a_selection_takes_frames_of_all_atoms_or_of_its_own() {
    let folder = Folder::new();
    folder.run("sample data/1l2y.pdb.gz --model 2 -n 2 --sigma 0 -o all.dcd");
    folder.run("sample data/1l2y.pdb.gz --model 2 -n 2 --sigma 0 --no-hydrogens -o heavy.dcd");
    let measure = |file: &str, choice: &str| {
        let arguments = format!("torsions data/1l2y.pdb.gz --model 3 {choice} --trajectory {file}");
        folder.run(&arguments).out.replace(file, "")
    };
    assert_eq!(measure("all.dcd", "--no-hydrogens"), measure("all.dcd", ""));
    assert_eq!(measure("heavy.dcd", "--no-hydrogens"), measure("all.dcd", ""));
}

#[test]
fn faults_name_the_frame_and_leave_no_output() {
    let folder = with_samples();
    for name in ["a.xtc", "a.dcd"] {
        let whole = folder.bytes(name);
        folder.write("cut", &whole[..whole.len() - 100]);
        let before = folder.files("");
        folder
            .expect(1, &format!("{TORSIONS} cut -o out.npy --plot out.svg"))
            .says("cut: frame 5 is cut short");
        let words = format!("{name}: frame 0 has 660 atoms, but the topology has 327");
        folder
            .expect(1, &format!("torsions data/1crn.cif.gz --trajectory {name} -o out.csv"))
            .says(&words);
        assert_eq!(folder.files(""), before);
        assert_eq!(rows(&folder.run(&format!("{TORSIONS} cut --frames :5")).out).len(), 5 * 76);
    }
    folder.expect(1, &format!("{TORSIONS} a.xtc --frames 6:")).says("the trajectory has 6 frames");
    folder.expect(1, &format!("{TORSIONS} a.xtc gone.xtc")).says("gone.xtc");
    folder.expect(1, "torsions a.psf --trajectory a.dcd").says("give a PDB");
    folder.expect(1, "torsions a.xtc").says("--trajectory FILE");
    folder.expect(2, &format!("{TORSIONS} a.xtc --frames 1:5:2")).says("--stride");
    folder.expect(2, &format!("{TORSIONS} a.xtc -o a.dcd")).says("this output is a table");
    folder.expect(2, &format!("{TORSIONS} cut -o cut")).says("is an input");
    folder.expect(2, "torsions data --trajectory a.xtc").says("takes one structure");
    folder.expect(2, "torsions data/1ubq.pdb.gz -o out.npy").says("--trajectory");
}

#[cfg(unix)]
#[test]
fn frames_pass_through_a_pipe() {
    let folder = with_samples();
    for format in ["xtc", "dcd"] {
        let script = format!(
            "\"$0\" {SAMPLE} -o - --format {format} | \"$0\" {TORSIONS} /dev/stdin --stride 2"
        );
        let piped =
            crate::support::Printed::with_status(0, folder.shell(&script).output().unwrap());
        let from_file = folder.run(&format!("{TORSIONS} a.{format} --stride 2")).out;
        assert_eq!(piped.out.replace("/dev/stdin", &format!("a.{format}")), from_file);
    }
}

#[test]
fn close_writes_trajectories() {
    let folder = Folder::new();
    for name in ["loops.xtc", "loops.dcd"] {
        folder.run(&format!("close data/1ubq.pdb.gz --loop A:7-14 -n 3 -o {name}"));
        let mut frames = Frames::default();
        Trajectory::open([folder.path(name)]).unwrap().read(&mut frames, 9).unwrap();
        assert_eq!(frames.positions.len(), 3 * 660);
    }
}
