//! Frames to write, wrap and measure.

use std::io::Cursor;

use anyhow::Result;
use kinscan::glam::{DMat3, DVec3};
use kinscan::protein::{Freedom, MoveMask, Protein, Sampler};
use kinscan::structure::{Cell, Structure};
use kinscan::trajectory::{BoxVectors, FrameFormat, FrameWriter, Frames, Trajectory};

/// Conformers of a protein, one after another, with every torsion outside rings changed.
pub fn conformers(protein: &Protein, count: u64) -> Result<Vec<[f64; 3]>> {
    let mask = MoveMask::new().free(Freedom::Torsions).fix(Freedom::Rings);
    let sampler = Sampler::new(protein, &mask, 1.0, 7)?;
    let (mut moved, mut internal) = (protein.clone(), sampler.internal().to_vec());
    let mut positions = Vec::new();
    for number in 0..count {
        for (&index, value) in sampler.free_indices().iter().zip(sampler.conformer(number)) {
            internal.as_flattened_mut()[index] = value;
        }
        moved.set_internal(&internal)?;
        positions.extend(moved.positions());
    }
    Ok(positions)
}

/// A triclinic box for each frame, each a little larger than the one before.
pub fn growing_boxes(count: usize) -> Vec<BoxVectors<f64>> {
    let lengths = |frame: usize| [21.0, 24.0, 27.0].map(|length| length + 0.37 * frame as f64);
    (0..count).map(|frame| Cell::new(lengths(frame), [70.0, 100.0, 62.0]).vectors()).collect()
}

/// Each atom moved into its frame's box.
pub fn wrapped(positions: &[[f64; 3]], boxes: &[BoxVectors<f64>]) -> Vec<[f64; 3]> {
    let frames = positions.chunks(positions.len() / boxes.len()).zip(boxes);
    let wrap = |(frame, vectors): (&[[f64; 3]], _)| {
        let edges = DMat3::from_cols_array_2d(vectors);
        let points = frame.iter().map(|&point| edges.inverse() * DVec3::from(point));
        Vec::from_iter(points.map(|point| (edges * (point - point.floor())).to_array()))
    };
    frames.flat_map(wrap).collect()
}

pub fn written(
    structure: &Structure,
    format: FrameFormat,
    positions: &[[f64; 3]],
    boxes: &[BoxVectors<f64>],
) -> kinscan::Result<Vec<u8>> {
    let count = (positions.len() / structure.atoms().len()) as u32;
    let mut writer = FrameWriter::new(structure, Cursor::new(Vec::new()), format, count)?;
    writer.write(positions, boxes)?;
    Ok(writer.finish()?.into_inner())
}

/// All the frames of one file.
pub fn read(bytes: &[u8]) -> kinscan::Result<Frames> {
    let mut frames = Frames::default();
    Trajectory::from_bytes(bytes.to_vec())?.read(&mut frames, usize::MAX)?;
    Ok(frames)
}

/// The greatest difference of any coordinate.
pub fn farthest(found: &[[f32; 3]], expected: &[[f64; 3]]) -> f64 {
    assert_eq!(found.len(), expected.len());
    let pairs = found.iter().flatten().zip(expected.iter().flatten());
    pairs
        .map(|(&found, expected)| (f64::from(found) - expected).abs())
        .max_by(f64::total_cmp)
        .unwrap()
}

#[track_caller]
pub fn assert_refused<T>(outcome: kinscan::Result<T>, words: &str) {
    let message = outcome.err().map_or("no error".into(), |error| error.to_string());
    assert!(message.contains(words), "{words:?} is not in {message:?}");
}
