//! Any list of four-atom torsions, measured in every frame of a stack.

mod cpu;
mod gpu;

use std::fmt;
use std::sync::{Mutex, PoisonError};

use super::{BoxVectors, check_boxes, frame_count};
use crate::cuda::{Stream, View, ViewMut, twin};
use crate::error::check_length;
use crate::kinematics::Real;
use crate::structure::Cell;
use crate::{Error, Result};

/// Atoms nearer than this, in ångströms, are in one place, and their bond has no direction.
pub(crate) const SHORTEST_BOND: f64 = 0.1;

/// Ångströms. A shorter vector is its own nearest image in any box.
const REACH: f64 = Cell::LEAST_BOX_WIDTH / 2.0;

twin! {
    /// One torsion. A place of the output that has none has atom 0 four times, and no length fits it.
    struct Quadruple as "kinscan::trajectory::Quadruple" {
        atoms: [u32; 4],
        // The square of the greatest length of each of its three bonds.
        limits: [f32; 3],
        is_defined: u32,
    }
}

/// A list of torsions, each over four atoms, to measure in many frames on the CPU or a GPU.
///
/// Angles are in radians, in (−π, π]. Each of a torsion's three steps goes to the nearest image in
/// its frame's box, so frames may be wrapped. A torsion is NaN in a frame where two of its atoms
/// coincide, three lie exactly on a line, or a position is not finite. In a list that
/// [`Protein::dihedrals`](crate::protein::Protein::dihedrals) made, it is also NaN over a bond of
/// impossible length.
///
/// ```
/// use kinscan::trajectory::Dihedrals;
///
/// let cis = [[0.0, 1.0, 0.0], [0.0, 0.0, 0.0], [1.0, 0.0, 0.0], [1.0, 1.0, 0.0]];
/// let wrapped = [[0.0, 1.0, 0.0], [0.0, 0.0, 0.0], [1.0, 0.0, 0.0], [1.0, 0.0, -19.0]];
/// let cube = [[20.0, 0.0, 0.0], [0.0, 20.0, 0.0], [0.0, 0.0, 20.0]];
/// let mut angles = [f64::NAN; 2];
/// Dihedrals::new(4, [[0, 1, 2, 3]])?.measure(&[cis, wrapped].concat(), &[cube], &mut angles)?;
/// assert_eq!(angles.map(|angle| angle.to_degrees().round()), [0.0, 90.0]);
/// # Ok::<(), kinscan::Error>(())
/// ```
pub struct Dihedrals {
    /// Not 0, and above every atom of `list`. Three times as many still fit in 32 bits.
    atom_count: usize,
    list: Vec<Quadruple>,
    on_cards: Mutex<Vec<gpu::OnCard>>,
}

impl Dihedrals {
    /// The torsions over these atoms, in frames of `atom_count` atoms. An entry may be `None`, for a
    /// place of the output that is always NaN.
    ///
    /// # Errors
    /// If there is no such atom, or `atom_count` is 0 or over 2³⁰.
    pub fn new(
        atom_count: usize,
        atoms: impl IntoIterator<Item = impl Into<Option<[usize; 4]>>>,
    ) -> Result<Self> {
        Self::with_limits(atom_count, atoms, |_| f64::INFINITY)
    }

    /// `longest` gives the greatest distance between two atoms that leaves a torsion defined.
    pub(crate) fn with_limits(
        atom_count: usize,
        atoms: impl IntoIterator<Item = impl Into<Option<[usize; 4]>>>,
        longest: impl Fn([u32; 2]) -> f64,
    ) -> Result<Self> {
        let quadruple = |atoms: Option<[usize; 4]>| {
            let Some(atoms) = atoms else { return Ok(bytemuck::Zeroable::zeroed()) };
            let atoms = checked(atoms, atom_count)?;
            let limits = [0, 1, 2].map(|bond| longest([atoms[bond], atoms[bond + 1]]).powi(2));
            Ok(Quadruple { atoms, limits: limits.map(|limit| limit as f32), is_defined: 1 })
        };
        Self::of_list(atom_count, atoms.into_iter().map(Into::into).map(quadruple))
    }

    fn of_list(atom_count: usize, list: impl Iterator<Item = Result<Quadruple>>) -> Result<Self> {
        if !(1..=1 << 30).contains(&atom_count) {
            return Err(Error::InvalidInput(format!("a frame cannot have {atom_count} atoms")));
        }
        Ok(Self { atom_count, list: list.collect::<Result<_>>()?, on_cards: Mutex::default() })
    }

    /// The same torsions in frames of `atom_count` atoms, where each atom has the index that `place`
    /// gives. That serves frames with more atoms than a selection, or with only the
    /// [first ones](Self::atoms_needed).
    ///
    /// # Errors
    /// As [`new`](Self::new).
    pub fn renumbered(&self, atom_count: usize, place: impl Fn(usize) -> usize) -> Result<Self> {
        let renumber = |&old: &Quadruple| match old.is_defined {
            0 => Ok(old),
            _ => checked(old.atoms.map(|atom| place(atom as usize)), atom_count)
                .map(|atoms| Quadruple { atoms, ..old }),
        };
        Self::of_list(atom_count, self.list.iter().map(renumber))
    }

    /// The number of angles for each frame.
    pub fn len(&self) -> usize {
        self.list.len()
    }

    /// Whether there is no angle to measure.
    pub fn is_empty(&self) -> bool {
        self.list.is_empty()
    }

    /// The number of atoms in each frame.
    pub fn atom_count(&self) -> usize {
        self.atom_count
    }

    /// How many of a frame's first atoms hold all that are read. It is at least 1.
    pub fn atoms_needed(&self) -> usize {
        self.list.iter().flat_map(|it| it.atoms).max().unwrap_or(0) as usize + 1
    }

    /// For each torsion, the squares of the lengths from which its three bonds are impossible.
    #[doc(hidden)]
    pub fn square_limits(&self) -> impl Iterator<Item = [f32; 3]> {
        self.list.iter().map(|it| it.limits)
    }

    /// Fills `angles` with [`len`](Self::len) angles for each frame of `positions`, on all threads.
    /// There may be no box, one for all frames, or one for each. A box under 10 Å wide is none.
    ///
    /// It returns the first frame, if any, in which a torsion that has atoms came out NaN.
    ///
    /// # Errors
    /// If the lengths do not agree.
    pub fn measure<T: Real>(
        &self,
        positions: &[[T; 3]],
        boxes: &[BoxVectors<T>],
        angles: &mut [T],
    ) -> Result<Option<usize>> {
        self.check([positions.len(), boxes.len(), angles.len()])?;
        Ok(if angles.is_empty() { None } else { cpu::measure(self, positions, boxes, angles) })
    }

    /// Queues the same on a GPU, as one launch. The first call for a card and precision compiles
    /// the kernel and uploads the list; later ones neither allocate nor wait, and can be captured.
    ///
    /// # Errors
    /// If the lengths do not agree, a buffer is on another card, or the GPU fails.
    pub fn queue<T: Real>(
        &self,
        stream: &Stream,
        positions: View<'_, [T; 3]>,
        boxes: Option<View<'_, BoxVectors<T>>>,
        angles: ViewMut<'_, T>,
    ) -> Result<()> {
        let boxes = boxes.filter(|boxes| !boxes.is_empty());
        self.check([positions.len(), boxes.map_or(0, |it| it.len()), angles.len()])?;
        if angles.is_empty() {
            return Ok(());
        }
        let mut on_cards = self.on_cards.lock().unwrap_or_else(PoisonError::into_inner);
        let known = on_cards.iter().position(|own| own.ordinal == stream.gpu().ordinal());
        let place = known.unwrap_or(on_cards.len());
        if known.is_none() {
            on_cards.push(gpu::OnCard::new(stream.gpu(), self)?);
        }
        // SAFETY: the lengths were just checked.
        unsafe { on_cards[place].queue(stream, positions, boxes, angles) }
    }

    /// What to tell a user about the frame that [`measure`](Self::measure) returned.
    #[doc(hidden)]
    pub fn warning(frame: u64) -> String {
        format!(
            "some torsions are undefined, first in frame {frame}, since their bonds are impossible: \
             the frames may be wrapped into a box that is not given, be in another unit than \
             ångströms, or have their atoms in another order than the topology"
        )
    }

    fn check(&self, [positions, boxes, angles]: [usize; 3]) -> Result<()> {
        let frames = frame_count("positions", positions, self.atom_count)?;
        check_boxes(boxes, frames)?;
        check_length("angles", angles, frames.saturating_mul(self.len()))
    }
}

fn checked(atoms: [usize; 4], count: usize) -> Result<[u32; 4]> {
    match atoms.iter().all(|&atom| atom < count) {
        true => Ok(atoms.map(|atom| atom as u32)),
        false => Err(Error::InvalidInput(format!(
            "the torsion over {atoms:?} names an atom past the last of {count}"
        ))),
    }
}

impl fmt::Debug for Dihedrals {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "Dihedrals({} over {} atoms)", self.len(), self.atom_count)
    }
}
