//! Plans and ensembles: on NumPy arrays, and on another library's device memory and streams.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, PoisonError};

use kinscan::Result;
use kinscan::kinematics::flat::{self, CudaPasses, Subject, Variation};
use kinscan::kinematics::{self, Function, Real};
use numpy::{Element, PyReadonlyArray1, PyReadonlyArrayDyn, PyReadwriteArrayDyn};
use once_cell::race::OnceBox;
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

use crate::batch::Batch;
use crate::call::{detached, open_device, rows};
use crate::foreign::{Memory, Queue};

/// Each stream has its own scratch, so that streams overlap. A module that has met this many streams
/// and sizes of stack starts afresh.
const MOST_RESIDENTS: usize = 64;

/// A pass, by the names of its function and of its constructor in Rust.
#[pyclass(frozen, from_py_object, module = "kinscan._native")]
#[derive(Clone, Copy)]
pub struct Pass(kinematics::Pass);

#[pymethods]
impl Pass {
    #[new]
    fn new(function: &str, derivative: &str) -> PyResult<Self> {
        let unknown = |name| Err(PyValueError::new_err(format!("kinscan has no pass {name:?}")));
        let function = match function {
            "forward" => Function::Forward,
            "frames" => Function::Frames,
            "inverse" => Function::Inverse,
            "log_det" => Function::LogDet,
            other => return unknown(other),
        };
        Ok(Self(match derivative {
            "value" => kinematics::Pass::value(function),
            "tangent" => kinematics::Pass::tangent(function),
            "gradient" => kinematics::Pass::gradient(function),
            "second_tangent" => kinematics::Pass::second_tangent(function),
            "hessian_product" => kinematics::Pass::hessian_product(function),
            other => return unknown(other),
        }))
    }
}

/// What has been planned in one precision.
///
/// The CPU's passes take no lock. A forked child would inherit one that another thread held, and a
/// thread of the pool that held one could be given a second call that needs it.
#[derive(Default)]
struct Planned<T: Real> {
    subject: OnceBox<Subject<T>>,
    host: OnceBox<flat::Passes<T>>,
    /// By stream, and by the number of conformers that they have scratch for.
    resident: Mutex<HashMap<(Queue, usize), Resident<T>>>,
}

type Resident<T> = Arc<Mutex<CudaPasses<T>>>;

/// A plan or, with a base and free indices, an ensemble. Each precision and device is planned on
/// first use. Threads may share it.
#[pyclass(frozen, module = "kinscan._native")]
pub struct Passes {
    batch: kinematics::Batch,
    variation: Option<(Vec<[f64; 4]>, Vec<usize>)>,
    /// Where arrays in host memory are computed.
    device: String,
    single: Planned<f32>,
    double: Planned<f64>,
}

#[pymethods]
impl Passes {
    #[new]
    fn new(
        py: Python<'_>,
        batch: &Batch,
        variation: Option<(PyReadonlyArrayDyn<'_, f64>, PyReadonlyArray1<'_, usize>)>,
        device: String,
    ) -> PyResult<Self> {
        let variation = match variation {
            None => None,
            Some((base, free)) => Some((rows(&base)?.to_vec(), free.as_slice()?.to_vec())),
        };
        let (single, double) = Default::default();
        let passes = Self { batch: batch.0.clone(), variation, device, single, double };
        if passes.variation.is_some() {
            // This reports its faults now.
            detached(py, || passes.subject(&passes.double).map(drop))?;
        }
        Ok(passes)
    }

    /// Runs a pass over `count` conformers in contiguous arrays.
    fn run(
        &self,
        which: Pass,
        double: bool,
        count: usize,
        inputs: Vec<Bound<'_, PyAny>>,
        output: &Bound<'_, PyAny>,
    ) -> PyResult<()> {
        if double {
            self.run_in(&self.double, which.0, count, inputs, output)
        } else {
            self.run_in(&self.single, which.0, count, inputs, output)
        }
    }

    /// Queues a pass over `count` conformers. `buffers` are its inputs and its output.
    fn queue(
        &self,
        py: Python<'_>,
        which: Pass,
        double: bool,
        count: usize,
        queue: Queue,
        buffers: (Vec<Memory>, Memory),
    ) -> PyResult<()> {
        detached(py, || {
            if double {
                self.queue_in(&self.double, which.0, count, queue, buffers)
            } else {
                self.queue_in(&self.single, which.0, count, queue, buffers)
            }
        })
    }
}

impl Passes {
    fn subject<'a, T: Real>(&self, planned: &'a Planned<T>) -> Result<&'a Subject<T>> {
        planned.subject.get_or_try_init(|| {
            let Some((base, free)) = &self.variation else {
                return Ok(Box::new(Subject::Batch(self.batch.clone())));
            };
            let base: Vec<_> = base.iter().map(|row| row.map(T::from_f64)).collect();
            Ok(Box::new(Subject::Ensemble(Variation::new(self.batch.try_forest()?, &base, free)?)))
        })
    }

    fn run_in<T: Real + Element>(
        &self,
        planned: &Planned<T>,
        pass: kinematics::Pass,
        count: usize,
        inputs: Vec<Bound<'_, PyAny>>,
        output: &Bound<'_, PyAny>,
    ) -> PyResult<()> {
        let py = output.py();
        let arrays = inputs.iter().map(|own| own.extract());
        let arrays = arrays.collect::<PyResult<Vec<PyReadonlyArrayDyn<'_, T>>>>()?;
        let inputs = arrays.iter().map(|own| own.as_slice()).collect::<Result<Vec<_>, _>>()?;
        let mut output: PyReadwriteArrayDyn<'_, T> = output.extract()?;
        let output = output.as_slice_mut()?;
        detached(py, || {
            let passes = planned.host.get_or_try_init(|| {
                let subject = self.subject(planned)?.clone();
                flat::Passes::new(subject, &open_device(&self.device)?).map(Box::new)
            })?;
            passes.run(pass, Some(count), &inputs, output)
        })
    }

    fn queue_in<T: Real>(
        &self,
        planned: &Planned<T>,
        pass: kinematics::Pass,
        count: usize,
        queue: Queue,
        (inputs, output): (Vec<Memory>, Memory),
    ) -> Result<()> {
        let (stream, key) = (queue.stream()?, (queue, count.min(1 << 30).next_power_of_two()));
        let all = || planned.resident.lock().unwrap_or_else(PoisonError::into_inner);
        let known = all().get(&key).cloned();
        let passes = known.map_or_else(
            || {
                let passes = CudaPasses::new(self.subject(planned)?, stream.gpu(), key.1)?;
                let mut all = all();
                if all.len() >= MOST_RESIDENTS {
                    all.clear();
                }
                Result::Ok(all.entry(key).or_insert(Arc::new(passes.into())).clone())
            },
            Ok,
        )?;
        let inputs = inputs.iter().map(|own| own.read(&stream)).collect::<Result<Vec<_>>>()?;
        let output = output.write(&stream)?;
        passes.lock().unwrap_or_else(PoisonError::into_inner).queue(
            &stream,
            pass,
            Some(count),
            &inputs,
            output,
        )
    }
}
