//! DCD, the format of CHARMM, NAMD and OpenMM: Fortran records in the writing machine's byte order.
//!
//! The header is a record of 20 control words, a title, the number of atoms and, if some atoms are
//! fixed, the list of those that are not. A frame is perhaps a cell, and then a record for each axis.

mod records;
mod write;

use super::BoxVectors;
use super::format::RawFrame;
use super::source::{Fault, Source, damaged};
use crate::structure::Cell;
pub(super) use records::Markers;
pub(super) use write::{header, write_frame};

/// CHARMM's unit of time, in picoseconds.
const AKMA: f64 = 0.048_888_21;

/// The places of the control words.
mod control {
    pub const FRAMES: usize = 0;
    pub const FIRST_STEP: usize = 1;
    pub const STEPS_PER_FRAME: usize = 2;
    pub const STEPS: usize = 3;
    pub const FIXED_ATOMS: usize = 8;
    /// An `f32`, or in X-PLOR's files an `f64` that takes up the next word too.
    pub const TIME_STEP: usize = 9;
    pub const HAS_CELL: usize = 10;
    pub const HAS_FOURTH_AXIS: usize = 11;
    pub const HAS_CHARGES: usize = 12;
    /// 0 for X-PLOR. Programs other than CHARMM give 24.
    pub const VERSION: usize = 19;
}

/// The bytes of the first record: `CORD` and the control words.
const CONTROL_BYTES: u64 = 84;

pub(super) struct Reader {
    pub atom_count: usize,
    markers: Markers,
    words: [u32; 20],
    /// In picoseconds.
    time_step: f64,
    fixed: Option<Fixed>,
    frames_read: u64,
}

/// Only the first frame of a file with fixed atoms has them all.
struct Fixed {
    /// The others, which each later frame has.
    free: Vec<u32>,
    /// The first frame's three records.
    first: Vec<u8>,
}

impl Reader {
    pub fn new(markers: Markers, start: [u8; 8], source: &mut Source) -> Result<Self, Fault> {
        let kind = if markers.is_wide { source.array()? } else { start.as_chunks().0[1] };
        match &kind {
            b"CORD" => Self::with_header(markers, source).map_err(|fault| match fault {
                Fault::Damaged(cause) => Fault::Damaged(format!("the header {cause}")),
                other => other,
            }),
            b"VELD" => damaged("this DCD file holds velocities, and not positions"),
            _ => damaged("this is neither an XTC nor a DCD file"),
        }
    }

    fn with_header(markers: Markers, source: &mut Source) -> Result<Self, Fault> {
        let control: [[u8; 4]; 20] = bytemuck::cast(source.array::<80>()?);
        let mut words = control.map(|bytes| markers.word(bytes));
        let mut time_step = f32::from_bits(words[control::TIME_STEP]).into();
        if words[control::VERSION] == 0 {
            let halves = [control[control::TIME_STEP], control[control::TIME_STEP + 1]];
            time_step = f64::from_bits(markers.wide_word(bytemuck::cast(halves)));
            words[control::HAS_CELL..].fill(0);
        }
        markers.expect(source, CONTROL_BYTES)?;
        markers.skip_title(source)?;
        markers.expect(source, 4)?;
        let atom_count = markers.word(source.array()?);
        markers.expect(source, 4)?;
        let fixed_count = words[control::FIXED_ATOMS];
        if !(1..1 << 29).contains(&atom_count) || fixed_count > atom_count {
            return damaged(format!(
                "is damaged: it gives {atom_count} atoms, {fixed_count} fixed"
            ));
        }

        let mut fixed = None;
        if fixed_count > 0 {
            let mut list = Vec::new();
            markers.record(source, [4 * u64::from(atom_count - fixed_count); 2], &mut list)?;
            // Fortran counts from 1.
            let atoms = list.as_chunks().0.iter().map(|&it| markers.word(it).wrapping_sub(1));
            let free: Vec<u32> = atoms.collect();
            if free.iter().any(|&atom| atom >= atom_count) {
                return damaged("is damaged: it lists a free atom that is not there");
            }
            fixed = Some(Fixed { free, first: Vec::new() });
        }
        let (atom_count, time_step) = (atom_count as usize, AKMA * time_step);
        Ok(Self { atom_count, markers, words, time_step, fixed, frames_read: 0 })
    }

    pub fn next(
        &mut self,
        source: &mut Source,
        atoms: usize,
        bytes: &mut Vec<u8>,
    ) -> Result<Option<RawFrame>, Fault> {
        if source.is_at_end()? {
            return Ok(None);
        }
        let (markers, words) = (self.markers, self.words);
        let mut vectors = [[0.0; 3]; 3];
        if words[control::HAS_CELL] != 0 {
            markers.expect(source, 48)?;
            let cell: [[u8; 8]; 6] = bytemuck::cast(source.array::<48>()?);
            let cell = cell.map(|bytes| f64::from_bits(markers.wide_word(bytes)));
            vectors = box_vectors(cell, words[control::VERSION]);
            markers.expect(source, 48)?;
        }
        // `decode` takes an empty frame of a file with fixed atoms for the first.
        let (count, kept, bytes) = match &mut self.fixed {
            None => (self.atom_count, atoms, bytes),
            Some(Fixed { first, .. }) if self.frames_read == 0 => {
                (self.atom_count, self.atom_count, first)
            }
            Some(Fixed { free, .. }) => (free.len(), if atoms > 0 { free.len() } else { 0 }, bytes),
        };
        for _axis in 0..3 {
            markers.record(source, [count, kept].map(|atoms| 4 * atoms as u64), bytes)?;
        }
        for extra in [control::HAS_FOURTH_AXIS, control::HAS_CHARGES] {
            if words[extra] == 1 {
                markers.skip_record(source)?;
            }
        }
        let [first, each] =
            [control::FIRST_STEP, control::STEPS_PER_FRAME].map(|at| f64::from(words[at] as i32));
        let time = (first + each * self.frames_read as f64) * self.time_step;
        self.frames_read += 1;
        Ok(Some(RawFrame { vectors, time }))
    }

    pub fn decode(&self, bytes: &[u8], positions: &mut [[f32; 3]]) {
        let all = self.fixed.as_ref().map_or(bytes, |fixed| &fixed.first);
        positions.iter_mut().zip(self.points(all)).for_each(|(position, own)| *position = own);
        for (&atom, own) in self.fixed.iter().flat_map(|it| &it.free).zip(self.points(bytes)) {
            if let Some(position) = positions.get_mut(atom as usize) {
                *position = own;
            }
        }
    }

    /// The points of three records that follow one another.
    #[inline(always)]
    fn points(&self, records: &[u8]) -> impl Iterator<Item = [f32; 3]> {
        let (markers, numbers) = (self.markers, records.as_chunks().0);
        let (x, rest) = numbers.split_at(numbers.len() / 3);
        let (y, z) = rest.split_at(x.len());
        let number = move |bytes| f32::from_bits(markers.word(bytes));
        x.iter().zip(y).zip(z).map(move |((&x, &y), &z)| [number(x), number(y), number(z)])
    }

    /// For a file that has ended. CHARMM's header has the frames that the run was meant to make, and
    /// some programs never fill it in, so another count is no error.
    pub fn warning(&self) -> Option<String> {
        let (promised, found) = (self.words[control::FRAMES], self.frames_read);
        (found < promised.into()).then(|| {
            format!("the header gives {promised} frames, but the file ends after {found} of them")
        })
    }
}

/// The box of a cell's record, which has three meanings.
fn box_vectors([a, ab, b, ac, bc, c]: [f64; 6], version: u32) -> BoxVectors<f32> {
    /// Later versions of CHARMM store the lower triangle of a symmetric matrix of edges.
    const LAST_WITH_ANGLES: u32 = 25;
    let angles = [bc, ac, ab];
    let matrix = [[a, ab, ac], [ab, b, bc], [ac, bc, c]];
    let vectors = if version > LAST_WITH_ANGLES && !angles.contains(&90.0) {
        matrix
    } else if angles.iter().all(|cosine| cosine.abs() <= 1.0) {
        Cell::new([a, b, c], angles.map(|cosine| 90.0 - cosine.asin().to_degrees())).vectors()
    } else if angles.iter().all(|degrees| (1.0..180.0).contains(degrees)) {
        Cell::new([a, b, c], angles).vectors()
    } else {
        matrix
    };
    let vectors = vectors.map(|edge| edge.map(|along| along as f32));
    if vectors.as_flattened().iter().all(|it| it.is_finite()) { vectors } else { [[0.0; 3]; 3] }
}
