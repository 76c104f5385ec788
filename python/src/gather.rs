//! Rearranging tensors in one step, and the maps of the padded layouts.

use std::sync::Arc;

use kinscan::kinematics::flat::{self, IndexMap, Items, Run};
use numpy::{PyArray1, PyReadonlyArray1, PyReadwriteArray1};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use twox_hash::XxHash3_128;

use crate::call::{detached, exception};
use crate::foreign::{Memory, Queue};

/// The kind of a modified residue, and of padding. The standard ones come before it.
const UNKNOWN_KIND: i32 = 20;

#[pyclass(frozen, module = "kinscan._native")]
pub struct Gather(flat::Gather);

impl Gather {
    pub fn new(there: Vec<Run>, back: Vec<Run>) -> PyResult<Self> {
        flat::Gather::new([there, back]).map(Self).map_err(exception)
    }
}

#[pymethods]
impl Gather {
    fn lengths(&self, back: bool) -> (usize, usize) {
        self.0.lengths(back).into()
    }

    /// `items` is whether to go back, the number of whole inputs, and the bytes of an item.
    fn run(
        &self,
        py: Python<'_>,
        items: (bool, usize, usize),
        input: PyReadonlyArray1<'_, u8>,
        mut output: PyReadwriteArray1<'_, u8>,
    ) -> PyResult<()> {
        let ((back, count, item_bytes), input, output) =
            (items, input.as_slice()?, output.as_slice_mut()?);
        detached(py, || self.0.run(Items { back, count, item_bytes }, input, output))
    }

    fn queue(
        &self,
        py: Python<'_>,
        items: (bool, usize, usize),
        queue: Queue,
        input: Memory,
        output: Memory,
    ) -> PyResult<()> {
        let (back, count, item_bytes) = items;
        detached(py, || {
            let (stream, items) = (&queue.stream()?, Items { back, count, item_bytes });
            self.0.queue(stream, items, input.read(stream)?, output.write(stream)?)
        })
    }
}

/// One protein's share of a padded layout.
#[pyclass(frozen, module = "kinscan._native")]
pub struct Places {
    /// Each place's atom.
    atoms: Arc<IndexMap>,
    /// Each atom's place.
    places: Arc<IndexMap>,
    /// Each residue's kind, with none for the unknown kind.
    kinds: Arc<IndexMap>,
    #[pyo3(get)]
    digest: [u8; 16],
}

#[pymethods]
impl Places {
    /// `atoms` has each place's atom, or a negative number, and `kinds` each residue's kind.
    #[new]
    fn new(
        atoms: PyReadonlyArray1<'_, i32>,
        kinds: PyReadonlyArray1<'_, i32>,
        atom_count: usize,
    ) -> PyResult<Self> {
        kinscan::check_memory("a padded layout", (atom_count as u64).saturating_mul(8))
            .map_err(exception)?;
        let (atoms, mut places) = (atoms.as_slice()?, vec![-1; atom_count]);
        for (place, atom) in (0..).zip(atoms).filter(|(_, atom)| **atom >= 0) {
            match places.get_mut(*atom as usize) {
                Some(own @ -1) => *own = place,
                _ => {
                    return Err(PyValueError::new_err(format!(
                        "atom {atom} cannot have place {place}"
                    )));
                }
            }
        }
        let known = |&kind: &i32| if kind < UNKNOWN_KIND { kind } else { -1 };
        let kinds: Vec<_> = kinds.as_slice()?.iter().map(known).collect();
        let hashes = [atoms, &kinds].map(|own| XxHash3_128::oneshot(bytemuck::cast_slice(own)));
        let digest = (hashes[0] ^ hashes[1].rotate_left(1) ^ atom_count as u128).to_le_bytes();
        let [atoms, places, kinds] =
            [atoms, &places, &kinds].map(|map| Arc::new(IndexMap::new(map)));
        Ok(Self { atoms, places, kinds, digest })
    }

    /// Its atom count, and its `atoms` and `kinds` as they were given.
    fn contents<'py>(
        &self,
        py: Python<'py>,
    ) -> (usize, Bound<'py, PyArray1<i32>>, Bound<'py, PyArray1<i32>>) {
        let kinds = self.kinds.entries().map(|kind| if kind < 0 { UNKNOWN_KIND } else { kind });
        (
            self.places.entries().len(),
            PyArray1::from_iter(py, self.atoms.entries()),
            PyArray1::from_iter(py, kinds),
        )
    }
}

/// Several proteins' places, each padded to the most residues that any has.
#[pyclass(frozen, module = "kinscan._native")]
pub struct Padding {
    members: Vec<Py<Places>>,
    width: usize,
    #[pyo3(get)]
    residues: usize,
    #[pyo3(get)]
    atom_count: usize,
}

#[pymethods]
impl Padding {
    #[new]
    fn new(members: Vec<Py<Places>>, width: usize) -> PyResult<Self> {
        let all = || members.iter().map(Py::get);
        if all()
            .any(|own| own.atoms.entries().len() != own.kinds.entries().len().saturating_mul(width))
        {
            return Err(PyValueError::new_err(format!("a residue does not have {width} places")));
        }
        let residues = all().map(|own| own.kinds.entries().len()).max().unwrap_or(0);
        let atom_count = all().map(|own| own.places.entries().len()).sum();
        Ok(Self { members, width, residues, atom_count })
    }

    /// The members' digests, one after another.
    fn digests(&self) -> Vec<u8> {
        self.members.iter().flat_map(|own| own.get().digest).collect()
    }

    /// From atoms to places, and back.
    fn gather(&self) -> PyResult<Gather> {
        let (per_member, mut first_atom) = (self.residues * self.width, 0);
        let (mut pad, mut unpad) = (Vec::new(), Vec::new());
        for (member, own) in self.members.iter().map(Py::get).enumerate() {
            let atom_count = own.places.entries().len();
            pad.push(Run { len: per_member, source: first_atom, map: Some(own.atoms.clone()) });
            unpad.push(Run {
                len: atom_count,
                source: member * per_member,
                map: Some(own.places.clone()),
            });
            first_atom += atom_count;
        }
        Gather::new(pad, unpad)
    }

    /// From the standard kinds to residues. Nothing goes back.
    fn kinds(&self) -> PyResult<Gather> {
        let run = |own: &Py<Places>| Run {
            len: self.residues,
            source: 0,
            map: Some(own.get().kinds.clone()),
        };
        let nothing =
            Run { len: UNKNOWN_KIND as usize, source: 0, map: Some(IndexMap::new(&[]).into()) };
        Gather::new(self.members.iter().map(run).collect(), vec![nothing])
    }
}
