//! Writing and streaming both formats, whole and damaged.

use std::io::Cursor;

use anyhow::Result;
use kinscan::protein::{BuildOptions, Protein};
use kinscan::trajectory::{FrameFormat, FrameWriter, Frames, Trajectory};

use crate::support::*;

const BOTH: [FrameFormat; 2] = [FrameFormat::Xtc, FrameFormat::Dcd];

fn peptide(sequence: &str) -> Result<Protein> {
    Ok(Protein::build(&[sequence.parse()?], &BuildOptions::default())?)
}

#[test]
fn frames_and_boxes_come_back() -> Result<()> {
    // XTC packs no frame of under ten atoms.
    for protein in [peptide("GG")?, peptide("GA")?, Protein::read("data/1ubq.pdb.gz")?] {
        let boxes = growing_boxes(5);
        let positions = wrapped(&conformers(&protein, 5)?, &boxes);
        for (format, error) in BOTH.into_iter().zip([0.005_01, 4e-6]) {
            let frames = read(&written(protein.structure(), format, &positions, &boxes)?)?;
            assert!(farthest(&frames.positions, &positions) < error);
            assert!(farthest(frames.boxes.as_flattened(), boxes.as_flattened()) < 4e-6);
            assert_eq!(frames.numbers, [0, 1, 2, 3, 4]);
            assert!((frames.times[4] - 4.0).abs() < 1e-6);
        }
    }
    Ok(())
}

#[test]
fn a_range_and_stride_run_on_through_files_of_both_formats() -> Result<()> {
    let (protein, folder) = (peptide("AKW")?, tempfile::tempdir()?);
    let (atoms, positions) = (protein.positions().len(), conformers(&protein, 12)?);
    let paths = ["a", "b", "c"].map(|name| folder.path().join(name));
    for ((path, own), format) in
        paths.iter().zip(positions.chunks(4 * atoms)).zip(BOTH.iter().cycle())
    {
        std::fs::write(path, written(protein.structure(), *format, own, &[])?)?;
    }
    for kept in [1, 7, 11, atoms] {
        let mut trajectory = Trajectory::open(&paths)?.with_frames(1..11, 3)?;
        trajectory.keep_first_atoms(kept);
        let (mut frames, mut found) = (Frames::default(), Vec::new());
        while trajectory.read(&mut frames, 100)? {
            for (own, &number) in frames.positions.chunks(kept).zip(&frames.numbers) {
                assert!(farthest(own, &positions[number as usize * atoms..][..kept]) < 0.005_01);
                found.push((frames.file, number));
            }
        }
        assert_eq!(found, [(0, 1), (1, 4), (1, 7), (2, 10)]);
    }

    let other = peptide("AK")?;
    std::fs::write(&paths[1], written(other.structure(), BOTH[1], other.positions(), &[])?)?;
    let (mut trajectory, frames) = (Trajectory::open(&paths)?, &mut Frames::default());
    assert!(trajectory.read(frames, 100)?);
    let words = "b: frame 4 (this file's frame 0) has 15 atoms, but those before it have 29";
    assert_refused(trajectory.read(frames, 100), words);
    assert!(!trajectory.read(frames, 100)?);
    assert_refused(
        trajectory.check_atom_count(30),
        "a: frame 0 has 29 atoms, but the topology has 30",
    );
    Ok(())
}

#[test]
fn a_cut_at_any_byte_names_its_frame() -> Result<()> {
    let protein = peptide("AKW")?;
    let (atoms, positions) = (protein.positions().len(), conformers(&protein, 3)?);
    for format in BOTH {
        let file = |count: usize| {
            written(protein.structure(), format, &positions[..count * atoms], &growing_boxes(1))
        };
        let (whole, ends) = (file(3)?, [file(1)?.len(), file(2)?.len()]);
        for length in 1..whole.len() {
            let frame = ends.iter().filter(|&&end| end <= length).count();
            match read(&whole[..length]) {
                // A DCD file may end with its header.
                Ok(frames) if frames.numbers.is_empty() => assert_eq!(length, 196),
                Ok(frames) => assert_eq!(ends[frames.numbers.len() - 1], length),
                Err(error) => {
                    let message = error.to_string();
                    assert!(
                        message.contains("cut short")
                            && message.contains(&format!("frame {frame}"))
                    );
                }
            }
        }
        // The frames before a cut can still be had.
        let cut = Trajectory::from_bytes(whole[..whole.len() - 5].to_vec())?;
        assert!(cut.with_frames(..2, 1)?.read(&mut Frames::default(), 9)?);
    }
    Ok(())
}

/// molly alone panics on hundreds of these.
#[test]
fn no_damaged_byte_causes_a_panic() -> Result<()> {
    let protein = peptide("AKW")?;
    for format in BOTH {
        let whole =
            written(protein.structure(), format, &conformers(&protein, 2)?, &growing_boxes(1))?;
        let mut refused = 0;
        for (place, change) in
            (0..whole.len()).flat_map(|at| [1, 8, 0x40, 0x80, 0xff].map(|it| (at, it)))
        {
            let mut damaged = whole.clone();
            damaged[place] ^= change;
            refused += usize::from(read(&damaged).is_err());
        }
        assert!(refused > 200, "{refused}");
    }
    Ok(())
}

#[test]
fn other_files_are_named_for_what_they_are() {
    assert_refused(read(b""), "the file is empty");
    assert_refused(read(b"ATOM      1  N   MET"), "neither an XTC nor a DCD");
    assert_refused(read(b"\x1f\x8b\x08\0\0\0\0\0\0"), "gzipped");
    assert_refused(read(b"\0\0\x07\xc9\0\0\0\x0d"), "TRR");
    assert_refused(read(b"CDF\x02\0\0\0\x05"), "NetCDF");
    assert_refused(read(b"T\0\0\0VELD\0\0"), "velocities");
}

#[test]
fn the_header_has_the_frames_that_were_really_written() -> Result<()> {
    let protein = peptide("AK")?;
    let positions = conformers(&protein, 2)?;
    for format in [FrameFormat::Dcd, FrameFormat::Npy] {
        let mut writer =
            FrameWriter::new(protein.structure(), Cursor::new(Vec::new()), format, 500)?;
        writer.write(&positions, &[])?;
        assert_eq!(
            writer.finish()?.into_inner(),
            written(protein.structure(), format, &positions, &[])?
        );
    }
    Ok(())
}

#[test]
fn what_a_format_cannot_hold_is_refused() -> Result<()> {
    let protein = peptide("AK")?;
    let moved = |format, place: &dyn Fn(usize) -> [f64; 3]| {
        written(protein.structure(), format, &Vec::from_iter((0..15).map(place)), &[])
    };
    for format in BOTH {
        assert_refused(moved(format, &|_| [0.0, f64::NAN, 0.0]), "atom A:1:ALA:N");
        assert_refused(moved(format, &|_| [1e39; 3]), "too far out");
    }
    // molly would write these three as other numbers.
    assert_refused(moved(BOTH[0], &|_| [3e7; 3]), "write DCD");
    assert_refused(moved(BOTH[0], &|atom| [if atom > 0 { 4e4 } else { 0.0 }; 3]), "write DCD");
    assert_refused(moved(BOTH[0], &|atom| [2e4 * (atom % 2) as f64, 0.0, 0.0]), "write DCD");

    let turned = [[[0.0, 30.0, 0.0], [-30.0, 0.0, 0.0], [0.0, 0.0, 30.0]]];
    let with_box = |format| written(protein.structure(), format, protein.positions(), &turned);
    assert_eq!(farthest(&read(&with_box(BOTH[0])?)?.boxes[0], &turned[0]), 0.0);
    assert_refused(with_box(BOTH[1]), "lengths and angles");
    assert_refused(with_box(FrameFormat::Npy), "only XTC and DCD");
    Ok(())
}
