//! The flavours of DCD, put together here record by record.

use anyhow::Result;
use kinscan::trajectory::{Frames, Trajectory};

use crate::support::*;

/// A file of five atoms and three frames.
#[derive(Clone, Copy, Default)]
struct Flavour {
    big_endian: bool,
    wide_markers: bool,
    /// 0 for X-PLOR.
    version: u32,
    cell: Option<[f64; 6]>,
    /// Atoms 0, 2 and 4 never move.
    fixed: bool,
    fourth_axis: bool,
}

impl Flavour {
    fn position(self, frame: usize, atom: usize) -> [f64; 3] {
        let frame = if self.fixed && atom.is_multiple_of(2) { 0 } else { frame };
        [0, 1, 2].map(|axis| (100 * frame + 10 * atom + axis) as f64)
    }

    fn ordered<const N: usize>(self, mut little_endian: [u8; N]) -> Vec<u8> {
        if self.big_endian {
            little_endian.reverse();
        }
        little_endian.into()
    }

    fn words(self, words: impl IntoIterator<Item = u32>) -> Vec<u8> {
        words.into_iter().flat_map(|word| self.ordered(word.to_le_bytes())).collect()
    }

    fn file(self) -> Vec<u8> {
        let mut control = self.words([4, 1000, 500, 0, 0, 0, 0, 0, 3 * u32::from(self.fixed)]);
        control.extend(match self.version {
            0 => self.ordered(0.040_909_654_f64.to_le_bytes()),
            _ => self.words([0.040_909_654_f32.to_bits(), self.cell.is_some().into()]),
        });
        control.extend(self.words([self.fourth_axis.into(), 0, 0, 0, 0, 0, 0, 0, self.version]));
        let title = [self.words([3]), vec![b'*'; 240]].concat();
        let mut records = vec![[b"CORD".to_vec(), control].concat(), title, self.words([5])];
        records.extend(self.fixed.then(|| self.words([2, 4])));
        for frame in 0..3 {
            let numbers = self.cell.iter().flatten().flat_map(|it| self.ordered(it.to_le_bytes()));
            records.extend(self.cell.map(|_| numbers.collect()));
            for axis in (0..3).chain(self.fourth_axis.then_some(0)) {
                let atoms = (0..5).filter(|atom| !self.fixed || frame == 0 || atom % 2 == 1);
                let along = atoms.map(|atom| self.position(frame, atom)[axis] as f32);
                records.push(self.words(along.map(f32::to_bits)));
            }
        }
        let marked = |record: Vec<u8>| {
            let marker = match self.wide_markers {
                true => self.ordered((record.len() as u64).to_le_bytes()),
                false => self.words([record.len() as u32]),
            };
            [marker.clone(), record, marker].concat()
        };
        records.into_iter().flat_map(marked).collect()
    }
}

#[test]
fn every_layout_gives_the_same_frames() -> Result<()> {
    for choice in 0..32 {
        let [big_endian, wide_markers, fixed, fourth_axis, is_charmm] =
            [0, 1, 2, 3, 4].map(|bit| choice >> bit & 1 == 1);
        let cell = is_charmm.then_some([30.0, 0.0, 40.0, 0.0, 0.0, 50.0]);
        let (version, fourth_axis) = (36 * u32::from(is_charmm), fourth_axis && is_charmm);
        let flavour = Flavour { big_endian, wide_markers, version, cell, fixed, fourth_axis };
        let expected = Vec::from_iter((0..15).map(|at| flavour.position(at / 5, at % 5)));
        let frames = read(&flavour.file())?;
        assert_eq!(farthest(&frames.positions, &expected), 0.0);
        assert_eq!(frames.boxes[2][1], [0.0, if is_charmm { 40.0 } else { 0.0 }, 0.0]);
        // Step 2,000, of 2 fs.
        assert!((frames.times[2] - 4.0).abs() < 1e-6);

        // Fixed atoms come from the first frame, even if that is passed over.
        let mut last = Trajectory::from_bytes(flavour.file())?.with_frames(2.., 1)?;
        let mut frames = Frames::default();
        last.keep_first_atoms(3);
        last.read(&mut frames, 9)?;
        assert_eq!(farthest(&frames.positions, &expected[10..13]), 0.0);
        assert_eq!(
            last.take_warnings(),
            ["the header gives 4 frames, but the file ends after 3 of them"]
        );
    }
    Ok(())
}

#[test]
fn a_cell_is_cosines_or_degrees_or_charmms_matrix() -> Result<()> {
    let sixty = [[30.0, 0.0, 0.0], [20.0, 1200_f64.sqrt(), 0.0], [0.0, 0.0, 50.0]];
    let matrix = |ab: f64, ac: f64| [[30.0, ab, ac], [ab, 40.0, 0.5], [ac, 0.5, 50.0]];
    for (version, cell, expected) in [
        (24, [30.0, 0.5, 40.0, 0.0, 0.0, 50.0], sixty),
        (24, [30.0, 60.0, 40.0, 90.0, 90.0, 50.0], sixty),
        (35, [30.0, 60.0, 40.0, 90.0, 90.0, 50.0], sixty),
        (24, [30.0, -7.0, 40.0, 3.0, 0.5, 50.0], matrix(-7.0, 3.0)),
        // Only the version tells this nearly rectangular box from cosines.
        (36, [30.0, 0.25, 40.0, -0.5, 0.5, 50.0], matrix(0.25, -0.5)),
        (24, [0.0; 6], [[0.0; 3]; 3]),
        (24, [30.0, 1.0, 40.0, 1.0, 1.0, 50.0], [[0.0; 3]; 3]),
    ] {
        let frames = read(&Flavour { version, cell: Some(cell), ..Flavour::default() }.file())?;
        assert!(farthest(&frames.boxes[0], &expected) < 4e-6, "{cell:?}");
    }
    Ok(())
}
