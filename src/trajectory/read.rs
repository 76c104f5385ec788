//! Streaming the chosen frames of one or more files.

use std::ops::{Bound, Range, RangeBounds};
use std::path::{Path, PathBuf};

use rayon::prelude::*;

use super::BoxVectors;
use super::format::{RawFrame, Reader, other_count};
use super::source::{Fault, Source};
use crate::{Error, Result, check_memory};

/// Frames that were read together. Each list has an entry for each frame, but for the positions.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Frames {
    /// The atoms of one frame after those of another, in ångströms.
    pub positions: Vec<[f32; 3]>,
    /// All zeros where the file gives no box.
    pub boxes: Vec<BoxVectors<f32>>,
    /// In picoseconds.
    pub times: Vec<f64>,
    /// They count from 0, and on through all the files.
    pub numbers: Vec<u64>,
    /// The index of the file that they all come from.
    pub file: usize,
}

/// The frames of XTC and DCD files, one file after another. The contents decide the format.
///
/// It holds only the frames that are asked for, and decodes no others. A file may be a pipe.
pub struct Trajectory {
    /// Empty for bytes in memory.
    paths: Vec<PathBuf>,
    sizes: Vec<u64>,
    atom_count: usize,
    kept_atoms: usize,
    range: Range<u64>,
    stride: u64,
    /// `None` after the last file, or an error.
    open: Option<OpenFile>,
    /// The next frame's number.
    number: u64,
    /// The frames that are about to be decoded, as the file holds them.
    bytes: Vec<u8>,
    warnings: Vec<String>,
}

struct OpenFile {
    index: usize,
    /// The number of its first frame.
    first: u64,
    source: Source,
    reader: Reader,
    has_ended: bool,
}

impl Trajectory {
    /// Opens the first of the files, and checks that the others are there.
    ///
    /// # Errors
    /// If there is no path, a file is missing, or the first is neither XTC nor DCD.
    pub fn open(paths: impl IntoIterator<Item = impl AsRef<Path>>) -> Result<Self> {
        let paths: Vec<PathBuf> = paths.into_iter().map(|path| path.as_ref().into()).collect();
        let size = |path: &PathBuf| path.metadata().map(|it| it.len()).map_err(io_error(path));
        let sizes = paths.iter().map(size).collect::<Result<_>>()?;
        let first = paths.first();
        let first = first.ok_or_else(|| Error::InvalidInput("a trajectory needs a file".into()))?;
        let source = Source::open(first).map_err(io_error(first))?;
        Self::start(paths, sizes, source)
    }

    /// As [`open`](Self::open), from one file's bytes.
    ///
    /// # Errors
    /// If they are neither XTC nor DCD.
    pub fn from_bytes(bytes: Vec<u8>) -> Result<Self> {
        Self::start(Vec::new(), vec![bytes.len() as u64], Source::of_bytes(bytes))
    }

    fn start(paths: Vec<PathBuf>, sizes: Vec<u64>, source: Source) -> Result<Self> {
        let mut trajectory = Self {
            paths,
            sizes,
            atom_count: 0,
            kept_atoms: 0,
            range: 0..u64::MAX,
            stride: 1,
            open: None,
            number: 0,
            bytes: Vec::new(),
            warnings: Vec::new(),
        };
        let file = trajectory.begin(0, source)?;
        trajectory.atom_count = file.reader.atom_count();
        trajectory.kept_atoms = trajectory.atom_count;
        trajectory.open = Some(file);
        Ok(trajectory)
    }

    /// Reads only every `stride`th frame of `range`. Frames count from 0, and on through the files.
    ///
    /// # Errors
    /// If `stride` is 0.
    pub fn with_frames(mut self, range: impl RangeBounds<u64>, stride: u64) -> Result<Self> {
        if stride == 0 {
            return Err(Error::InvalidInput("the stride must be at least 1".into()));
        }
        let start = match range.start_bound() {
            Bound::Included(&start) => start,
            Bound::Excluded(before) => before.saturating_add(1),
            Bound::Unbounded => 0,
        };
        let end = match range.end_bound() {
            Bound::Included(last) => last.saturating_add(1),
            Bound::Excluded(&end) => end,
            Bound::Unbounded => u64::MAX,
        };
        (self.range, self.stride) = (start..end, stride);
        Ok(self)
    }

    /// Reads only the first `count` atoms of each frame from now on, or all if there are no more.
    /// The solvent after a protein then costs next to nothing.
    pub fn keep_first_atoms(&mut self, count: usize) {
        self.kept_atoms = count.clamp(1, self.atom_count);
    }

    /// The number of atoms that each frame of the files has.
    pub fn atom_count(&self) -> usize {
        self.atom_count
    }

    /// Checks that the frames have as many atoms as a topology.
    ///
    /// # Errors
    /// If they do not, with the file and both numbers.
    pub fn check_atom_count(&self, expected: usize) -> Result<()> {
        let found = self.atom_count;
        if found == expected {
            return Ok(());
        }
        let cause = format!("frame 0 has {found} atoms, but the topology has {expected}");
        Err(Error::Parse { path: self.paths.first().cloned(), line: None, cause })
    }

    /// How many frames have been read or passed over.
    #[doc(hidden)]
    pub fn frames_seen(&self) -> u64 {
        self.number
    }

    /// The bytes that have been read or passed over, and those of all files. A pipe counts as empty.
    #[doc(hidden)]
    pub fn progress(&self) -> (u64, u64) {
        let total = self.sizes.iter().sum();
        let done = self.open.as_ref().map_or(total, |file| {
            let before: u64 = self.sizes[..file.index].iter().sum();
            before + file.source.position.min(self.sizes[file.index])
        });
        (done, total)
    }

    /// Takes the warnings about the files that have been read to their end. A DCD file gives one if
    /// it has fewer frames than its header says.
    pub fn take_warnings(&mut self) -> Vec<String> {
        std::mem::take(&mut self.warnings)
    }

    /// How many frames to read at a time, if each gives `results` numbers: enough to share among the
    /// threads, and few enough to stay in their caches.
    #[doc(hidden)]
    pub fn batch_size(&self, results: usize) -> usize {
        const NUMBERS_PER_THREAD: usize = 1 << 18;
        const NUMBERS_BESIDE_A_FRAME: usize = 16;
        let each = 3 * self.kept_atoms + results + NUMBERS_BESIDE_A_FRAME;
        rayon::current_num_threads() * NUMBERS_PER_THREAD.div_ceil(each)
    }

    /// Replaces `frames` with up to `most` further frames of one file, which all threads decode.
    /// Returns whether there were any.
    ///
    /// # Errors
    /// [`Error::Parse`], with the file and the frame's number, if a frame is cut short, is damaged
    /// or has another number of atoms. There are no frames after an error.
    pub fn read(&mut self, frames: &mut Frames, most: usize) -> Result<bool> {
        frames.boxes.clear();
        frames.times.clear();
        frames.numbers.clear();
        while let Some(mut file) = self.open.take() {
            // The next file is opened only now, so that its faults cost none of the frames before.
            if file.has_ended {
                self.open = self.after(file)?;
                continue;
            }
            self.read_from(&mut file, frames, most)?;
            self.open = (self.number < self.range.end).then_some(file);
            if !frames.numbers.is_empty() || most == 0 {
                break;
            }
        }
        frames.positions.truncate(frames.numbers.len() * self.kept_atoms);
        Ok(!frames.numbers.is_empty())
    }

    fn read_from(&mut self, file: &mut OpenFile, frames: &mut Frames, most: usize) -> Result<()> {
        let mut ends = vec![0];
        self.bytes.clear();
        while frames.numbers.len() < most && self.number < self.range.end {
            let since = self.number.checked_sub(self.range.start);
            let is_chosen = since.is_some_and(|since| since % self.stride == 0);
            let atoms = if is_chosen { self.kept_atoms } else { 0 };
            let frame = file.reader.next(&mut file.source, atoms, &mut self.bytes);
            let frame = frame.map_err(|fault| self.frame_error(file, self.number, fault))?;
            let Some(RawFrame { vectors, time }) = frame else {
                let path = self.paths.get(file.index).map(|path| format!("{}: ", path.display()));
                self.warnings
                    .extend(file.reader.warning().map(|it| path.unwrap_or_default() + &it));
                file.has_ended = true;
                break;
            };
            if is_chosen {
                ends.push(self.bytes.len());
                frames.boxes.push(vectors);
                frames.times.push(time);
                frames.numbers.push(self.number);
            }
            self.number += 1;
        }

        let count = frames.numbers.len().saturating_mul(self.kept_atoms);
        if count > frames.positions.capacity() {
            check_memory("so many frames", (count as u64).saturating_mul(12))?;
        }
        frames.positions.resize(count, [0.0; 3]);
        frames.file = file.index;
        let each = frames.positions.par_chunks_mut(self.kept_atoms).zip(ends.par_windows(2));
        let fault = each.zip(&frames.numbers).find_map_first(|((positions, ends), &number)| {
            Some((number, file.reader.decode(&self.bytes[ends[0]..ends[1]], positions).err()?))
        });
        fault.map_or(Ok(()), |(number, fault)| Err(self.frame_error(file, number, fault)))
    }

    /// Opens the file after one that has ended.
    fn after(&self, ended: OpenFile) -> Result<Option<OpenFile>> {
        let Some(path) = self.paths.get(ended.index + 1) else { return Ok(None) };
        let file = self.begin(ended.index + 1, Source::open(path).map_err(io_error(path))?)?;
        match file.reader.atom_count() {
            count if count == self.atom_count => Ok(Some(file)),
            count => Err(self.frame_error(&file, file.first, other_count(count, self.atom_count))),
        }
    }

    fn begin(&self, index: usize, mut source: Source) -> Result<OpenFile> {
        let reader = Reader::new(&mut source).map_err(|fault| {
            self.error(index, fault, "the file is cut short before the end of frame 0".into(), "")
        })?;
        Ok(OpenFile { index, first: self.number, source, reader, has_ended: false })
    }

    fn frame_error(&self, file: &OpenFile, number: u64, fault: Fault) -> Error {
        let frame = match file.first {
            0 => format!("frame {number}"),
            first => format!("frame {number} (this file's frame {})", number - first),
        };
        self.error(file.index, fault, format!("{frame} is cut short"), &format!("{frame} "))
    }

    fn error(&self, file: usize, fault: Fault, cut: String, subject: &str) -> Error {
        let path = self.paths.get(file).cloned();
        match fault {
            Fault::Io(cause) => Error::Io { path, cause },
            Fault::Cut => Error::Parse { path, line: None, cause: cut },
            Fault::Damaged(it) => {
                Error::Parse { path, line: None, cause: format!("{subject}{it}") }
            }
        }
    }
}

fn io_error(path: &Path) -> impl FnOnce(std::io::Error) -> Error {
    move |cause| Error::Io { path: Some(path.into()), cause }
}
