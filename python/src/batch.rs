//! Batches, and their way to other processes.

use kinscan::Error;
use kinscan::kinematics::flat::Run;
use kinscan::kinematics::{self, Forests};
use numpy::{PyArray1, PyReadonlyArray1};
use pyo3::prelude::*;

use crate::call::{detached, exception, indices};
use crate::forest::Forest;
use crate::gather::Gather;

#[pyclass(frozen, module = "kinscan._native")]
pub struct Batch(pub kinematics::Batch);

/// An array's bytes, lent for as long as anything needs them.
struct Lent {
    bytes: *const [u8],
    _array: Py<PyArray1<u8>>,
}

// SAFETY: the bytes are only read, and the array may be dropped on any thread.
unsafe impl Send for Lent {}

impl AsRef<[u8]> for Lent {
    fn as_ref(&self) -> &[u8] {
        // SAFETY: the array is alive. It came out of a pickle, so nothing else has it to change.
        unsafe { &*self.bytes }
    }
}

#[pymethods]
impl Batch {
    #[new]
    fn new(members: Vec<Bound<'_, Forest>>) -> PyResult<Self> {
        kinematics::Batch::new(members.iter().map(|own| &own.get().0)).map(Self).map_err(exception)
    }

    #[staticmethod]
    fn of(forest: &Forest) -> Self {
        Self(forest.0.to_batch())
    }

    #[staticmethod]
    fn decode(py: Python<'_>, forests: &[u8]) -> PyResult<Self> {
        detached(py, || kinematics::Batch::decode(forests)).map(Self)
    }

    fn encode(&self, py: Python<'_>) -> PyResult<Vec<u8>> {
        detached(py, || Ok(self.0.encode()))
    }

    fn send<'py>(&self, py: Python<'py>) -> PyResult<Option<Bound<'py, PyArray1<u8>>>> {
        Ok(detached(py, || Ok(self.0.send()))?.map(|bytes| PyArray1::from_vec(py, bytes)))
    }

    #[staticmethod]
    fn receive(py: Python<'_>, message: PyReadonlyArray1<'_, u8>) -> PyResult<Self> {
        let lent = Lent { bytes: message.as_slice()?, _array: Bound::clone(&message).unbind() };
        // SAFETY: only `multiprocessing` brings such a message, in a pickle that may run any code.
        detached(py, || unsafe { kinematics::Batch::receive(lent) }).map(Self)
    }

    fn prepare(&self, py: Python<'_>, cpu: bool, gpu: bool) -> PyResult<()> {
        detached(py, || {
            self.0.prepare(cpu, gpu);
            Ok(())
        })
    }

    fn is_prepared(&self) -> bool {
        self.0.is_prepared()
    }

    fn digest(&self) -> [u8; 16] {
        self.0.digest().to_le_bytes()
    }

    fn __len__(&self) -> usize {
        self.0.len()
    }

    fn node_count(&self) -> usize {
        self.0.node_count()
    }

    fn row_count(&self) -> usize {
        self.0.row_count()
    }

    fn node_counts(&self) -> Vec<usize> {
        self.0.members().iter().map(kinematics::Forest::node_count).collect()
    }

    fn row_counts(&self) -> Vec<usize> {
        self.0.members().iter().map(kinematics::Forest::row_count).collect()
    }

    fn forest(&self, py: Python<'_>) -> PyResult<Forest> {
        detached(py, || self.0.try_forest().cloned()).map(Forest)
    }

    fn indices<'py>(
        &self,
        py: Python<'py>,
        members: Vec<PyReadonlyArray1<'_, i64>>,
    ) -> PyResult<Bound<'py, PyArray1<i64>>> {
        let members = members.iter().map(|own| own.as_slice()).collect::<Result<Vec<_>, _>>()?;
        let found = detached(py, || {
            let unsigned = |(member, own): (usize, &&[i64])| {
                let negative = |index| format!("member {member} has the negative index {index}");
                let one = |&index| {
                    usize::try_from(index).map_err(|_| Error::InvalidInput(negative(index)))
                };
                own.iter().map(one).collect::<Result<Vec<_>, _>>()
            };
            self.0.indices(members.iter().enumerate().map(unsigned).collect::<Result<Vec<_>, _>>()?)
        })?;
        Ok(indices(py, found))
    }

    /// From the members' rows one after another to the batch's rows, and back.
    fn gather(&self) -> PyResult<Gather> {
        let (batch, run) = (&self.0, |source, len| Run { len, source, map: None });
        let ranges =
            || (0..batch.len()).map(|member| [batch.nodes(member), batch.rotation_rows(member)]);
        // A member's rows come after the nodes' and the rotations' of all earlier members.
        let earlier_rotations =
            |rotations: &std::ops::Range<usize>| rotations.start - batch.node_count();
        let nodes = ranges().map(|[nodes, rotations]| {
            run(nodes.start + earlier_rotations(&rotations), nodes.len())
        });
        let rotations = ranges().map(|[nodes, rotations]| {
            run(nodes.end + earlier_rotations(&rotations), rotations.len())
        });
        let split = ranges().flatten().map(|rows| run(rows.start, rows.len()));
        Gather::new(nodes.chain(rotations).collect(), split.collect())
    }
}
