//! What must hold for any trajectory.

use std::io::Cursor;

use kinscan::structure::{Atom, Element, Name, StructureBuilder};
use kinscan::trajectory::{Dihedrals, FrameFormat, FrameWriter, Frames, Trajectory};
use kinscan::{Error, Result};

const MOST_FRAMES: usize = 8;

fn first_frames(mut trajectory: Trajectory) -> Result<Frames> {
    let mut frames = Frames::default();
    trajectory.read(&mut frames, MOST_FRAMES).map(|_| frames)
}

/// Reading never panics, a choice of frames and atoms gives a part of the whole, and what is read
/// comes back from `format` if that can hold it.
pub fn check_trajectory(bytes: &[u8], format: FrameFormat) {
    let open = || Trajectory::from_bytes(bytes.to_vec());
    let Ok(whole) = open() else { return };
    let atoms = whole.atom_count();
    let kept = 1 + bytes.len() % atoms;
    let mut part = open().unwrap().with_frames(1..MOST_FRAMES as u64, 2).unwrap();
    part.keep_first_atoms(kept);
    let part = first_frames(part);
    let Some(whole) = first_frames(whole).ok().filter(|it| !it.numbers.is_empty()) else { return };
    let expected = whole.positions.chunks(atoms).skip(1).step_by(2).flat_map(|it| &it[..kept]);
    let bits = |point: &[f32; 3]| point.map(f32::to_bits);
    assert!(part.unwrap().positions.iter().map(bits).eq(expected.map(bits)));

    let mut angles = vec![0.0; whole.numbers.len()];
    let list = Dihedrals::new(atoms, [[0, atoms / 3, atoms / 2, atoms - 1]]).unwrap();
    list.measure(&whole.positions, &whole.boxes, &mut angles).unwrap();
    assert!(angles.iter().all(|angle| angle.is_nan() || angle.abs() <= std::f32::consts::PI));

    let mut builder = StructureBuilder::new();
    for _ in 0..atoms {
        builder.add_atom(Atom::new(Name::literal("C"), Element::C), [0.0; 3]);
    }
    let structure = builder.build().unwrap();
    let mut writer = FrameWriter::new(&structure, Cursor::new(Vec::new()), format, 1).unwrap();
    match writer.write(&whole.positions, &whole.boxes) {
        Err(Error::Unrepresentable(_)) => return,
        written => written.unwrap(),
    }
    let again = Trajectory::from_bytes(writer.finish().unwrap().into_inner()).unwrap();
    let again = first_frames(again).unwrap();
    assert_eq!(again.numbers, whole.numbers);
    for (new, old) in again.positions.iter().flatten().zip(whole.positions.iter().flatten()) {
        let error = if format == FrameFormat::Xtc { 0.005_01 + 4e-7 * old.abs() } else { 0.0 };
        assert!((new - old).abs() <= error, "{old} came back as {new}");
    }
}
