//! Stacks of frames: their torsions, their boxes and their files.

use std::path::PathBuf;
use std::sync::{Mutex, PoisonError};

use kinscan::kinematics::Real;
use kinscan::structure::{Cell, OutputFile, Structure};
use kinscan::trajectory::{self, FrameFormat, FrameWriter, Frames};
use kinscan::{Error, Result};
use numpy::{PyArray1, PyArray2, PyReadonlyArrayDyn};
use pyo3::prelude::*;

use crate::call::{detached, exception, matrix, rows};
use crate::foreign::{Memory, Queue};

type Column<'py, T> = Bound<'py, PyArray1<T>>;

/// Flat positions and boxes, and each frame's time and number.
type FrameColumns<'py> = (Column<'py, f32>, Column<'py, f32>, Column<'py, f64>, Column<'py, i64>);

#[pyclass(frozen, module = "kinscan._native")]
pub struct Dihedrals(pub trajectory::Dihedrals);

#[pymethods]
impl Dihedrals {
    /// Measures on the host, or on the card of `queue`. `arrays` are the positions, boxes and angles.
    /// On the host it may return a warning.
    fn measure(
        &self,
        py: Python<'_>,
        is_double: bool,
        queue: Option<Queue>,
        arrays: [Memory; 3],
    ) -> PyResult<Option<String>> {
        let run = if is_double { measure::<f64> } else { measure::<f32> };
        let lost = detached(py, || run(&self.0, queue, arrays))?;
        Ok(lost.map(|frame| trajectory::Dihedrals::warning(frame as u64)))
    }

    /// For each torsion, the squares of the greatest lengths of its bonds.
    fn limits<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyArray2<f32>>> {
        matrix(py, self.0.square_limits().collect())
    }
}

fn measure<T: Real>(
    list: &trajectory::Dihedrals,
    queue: Option<Queue>,
    [positions, boxes, angles]: [Memory; 3],
) -> Result<Option<usize>> {
    let Some(queue) = queue else {
        let (positions, boxes) = (positions.read_on_host()?, boxes.read_on_host()?);
        return list.measure::<T>(positions, boxes, angles.write_on_host()?);
    };
    let stream = &queue.stream()?;
    let (positions, boxes) = (positions.read(stream)?, boxes.read(stream)?);
    list.queue::<T>(stream, positions, Some(boxes), angles.write(stream)?).map(|()| None)
}

/// The nine numbers of the box of each row of three lengths and three angles.
#[pyfunction]
pub fn box_vectors<'py>(
    py: Python<'py>,
    cells: PyReadonlyArrayDyn<'_, f64>,
) -> PyResult<Bound<'py, PyArray2<f64>>> {
    let vectors = |&[a, b, c, alpha, beta, gamma]: &[f64; 6]| match [a, b, c] == [0.0; 3] {
        true => [0.0; 9],
        false => bytemuck::cast(Cell::new([a, b, c], [alpha, beta, gamma]).vectors()),
    };
    matrix(py, rows(&cells)?.iter().map(vectors).collect())
}

/// One pass through some files.
#[pyclass(frozen, module = "kinscan._native")]
pub struct Trajectory(Mutex<trajectory::Trajectory>);

impl Trajectory {
    fn lock(&self) -> std::sync::MutexGuard<'_, trajectory::Trajectory> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Gives `take` up to `most` frames in all, in batches that suit `angles` torsions a frame.
    fn stream(
        &self,
        py: Python<'_>,
        [mut most, angles]: [usize; 2],
        mut take: impl FnMut(&Frames) -> Result<()> + Send,
    ) -> PyResult<()> {
        let mut frames = Frames::default();
        let mut step = || {
            let trajectory = &mut self.lock();
            let size = most.min(trajectory.batch_size(angles));
            let has_more = trajectory.read(&mut frames, size)?;
            most -= frames.numbers.len();
            take(&frames).map(|()| has_more && most > 0)
        };
        while detached(py, &mut step)? {
            py.check_signals()?;
        }
        Ok(())
    }
}

#[pymethods]
impl Trajectory {
    #[new]
    fn new(py: Python<'_>, paths: Vec<PathBuf>, frames: (u64, Option<u64>, u64)) -> PyResult<Self> {
        let (start, stop, stride) = frames;
        let range = start..stop.unwrap_or(u64::MAX);
        let open = || trajectory::Trajectory::open(paths)?.with_frames(range, stride);
        Ok(Self(Mutex::new(detached(py, open)?)))
    }

    fn atom_count(&self) -> usize {
        self.lock().atom_count()
    }

    fn take_warnings(&self) -> Vec<String> {
        self.lock().take_warnings()
    }

    /// The next frames: `most` of them, or all that are left.
    fn read<'py>(&self, py: Python<'py>, most: Option<usize>) -> PyResult<FrameColumns<'py>> {
        let (mut positions, mut boxes) = (Vec::new(), Vec::new());
        let (mut times, mut numbers) = (Vec::new(), Vec::new());
        self.stream(py, [most.unwrap_or(usize::MAX), 0], |frames| {
            grow(&mut positions, 3 * frames.positions.len())?;
            positions.extend_from_slice(frames.positions.as_flattened());
            boxes.extend_from_slice(frames.boxes.as_flattened().as_flattened());
            times.extend_from_slice(&frames.times);
            numbers.extend(frames.numbers.iter().map(|&number| number as i64));
            Ok(())
        })?;
        let [positions, boxes] = [positions, boxes].map(|own| PyArray1::from_vec(py, own));
        Ok((positions, boxes, PyArray1::from_vec(py, times), PyArray1::from_vec(py, numbers)))
    }

    /// The number of frames that are left, their angles, and perhaps a warning.
    fn measure<'py>(
        &self,
        py: Python<'py>,
        dihedrals: &Dihedrals,
    ) -> PyResult<(usize, Column<'py, f32>, Option<String>)> {
        self.lock().check_atom_count(dihedrals.0.atom_count()).map_err(exception)?;
        let kept = dihedrals.0.atoms_needed();
        self.lock().keep_first_atoms(kept);
        let list = dihedrals.0.renumbered(kept, |atom| atom).map_err(exception)?;
        let (mut count, mut angles, mut first_lost) = (0, Vec::new(), None);
        self.stream(py, [usize::MAX, list.len()], |frames| {
            let done = count * list.len();
            count += frames.numbers.len();
            grow(&mut angles, count * list.len() - done)?;
            angles.resize(count * list.len(), 0.0);
            let lost = list.measure(&frames.positions, &frames.boxes, &mut angles[done..])?;
            first_lost = first_lost.or(lost.map(|frame| frames.numbers[frame]));
            Ok(())
        })?;
        Ok((count, PyArray1::from_vec(py, angles), first_lost.map(trajectory::Dihedrals::warning)))
    }
}

/// Makes room for `more` numbers, or says that there is none. A failed allocation would abort.
fn grow(numbers: &mut Vec<f32>, more: usize) -> Result<()> {
    if numbers.len() + more > numbers.capacity() {
        let capacity = (numbers.len() + more).max(numbers.len() + numbers.len() / 2);
        kinscan::check_memory("so many frames at once", 4 * capacity as u64)?;
        numbers.reserve_exact(capacity - numbers.len());
    }
    Ok(())
}

/// Writes a stack of `structure`'s atoms. `arrays` are its positions and boxes, on the host.
pub fn write<T: Real>(structure: &Structure, path: PathBuf, arrays: [Memory; 2]) -> Result<()> {
    let format = FrameFormat::of_path(&path).ok_or_else(|| {
        let endings = ".xtc, .dcd or .npy, or in .pdb or .cif, then .gz if wanted";
        Error::InvalidInput(format!("{}: the name must end in {endings}", path.display()))
    })?;
    let (positions, boxes) = (arrays[0].read_on_host::<[T; 3]>()?, arrays[1].read_on_host()?);
    let count = (positions.len() / structure.atoms().len()).try_into().unwrap_or(u32::MAX);
    let mut writer = FrameWriter::new(structure, OutputFile::create(path)?, format, count)?;
    writer.write(positions, boxes)?;
    writer.finish()?.commit()
}
