//! The scan of arrays, on memory that NumPy or PyTorch owns.

use kinscan::cuda::{Gpu, Input};
use kinscan::half::{bf16, f16};
use kinscan::scan::{ArrayOperator, ArrayScan, Element, RecurrenceGradients};
use kinscan::{Error, Result};
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedStr;

use crate::arrays::{Arrays, Target, needed, stream_of};
use crate::call::exception;
use crate::foreign::Memory;

/// `_scan.Layout`: the operator, the kind of scan, whether it is reversed, the channels, the values'
/// type, and the bytes of an offset.
#[derive(FromPyObject)]
pub struct Layout(PyBackedStr, PyBackedStr, bool, usize, PyBackedStr, usize);

/// The arrays are the values, gates, offsets and initial values, and then the results.
///
/// The kind "gradient" is that of an inclusive recurrence. Its values are the states' gradient, and
/// the initial values are followed by the states and the gradients of the values, gates and initial
/// values.
#[pyfunction]
pub fn scan(
    py: Python<'_>,
    layout: Layout,
    target: Target<'_>,
    arrays: Vec<Option<Memory>>,
) -> PyResult<()> {
    let run = match &*layout.4 {
        "float32" => run::<f32>,
        "float64" => run::<f64>,
        "float16" => run::<f16>,
        "bfloat16" => run::<bf16>,
        "int32" => run::<i32>,
        "int64" => run::<i64>,
        "uint32" => run::<u32>,
        "uint64" => run::<u64>,
        other => return Err(exception(unknown("type", other))),
    };
    let stream = stream_of(&target)?;
    let gpu = stream.as_ref().map(|stream| stream.gpu());
    run(py, &layout, target, gpu, Arrays::new(arrays, stream.as_ref()))
}

fn run<T: Element>(
    py: Python<'_>,
    layout: &Layout,
    target: Target<'_>,
    gpu: Option<&Gpu>,
    mut arrays: Arrays<'_>,
) -> PyResult<()> {
    let scan = prepare::<T>(layout, &mut arrays).map_err(exception)?;
    let is_gradient = layout.1 == "gradient";
    let scratch_bytes = gpu.map_or(0, |gpu| scan.0.scratch_bytes(gpu));
    arrays.run(py, target, scratch_bytes, |place, arrays| {
        let (scan, values) = scan;
        if !is_gradient {
            return scan.run(place, needed(arrays.output())?);
        }
        let states = needed(arrays.input())?;
        let gradients = RecurrenceGradients {
            values: needed(arrays.output())?,
            gates: needed(arrays.output())?,
            initial: arrays.output()?,
        };
        scan.gradient(place, states, values, gradients)
    })
}

/// Returns the values too.
fn prepare<'a, T: Element>(
    Layout(operator, kind, reverse, channels, _, offset_bytes): &Layout,
    arrays: &mut Arrays<'a>,
) -> Result<(ArrayScan<'a, T>, Input<'a, T>)> {
    let operator = match &**operator {
        "sum" => ArrayOperator::Sum,
        "product" => ArrayOperator::Product,
        "min" => ArrayOperator::Min,
        "max" => ArrayOperator::Max,
        "logsumexp" => ArrayOperator::LogSumExp,
        "matrix_product" => ArrayOperator::MatrixProduct,
        "rigid_product" => ArrayOperator::RigidProduct,
        "recurrence" => ArrayOperator::Recurrence,
        "matrix_recurrence" => ArrayOperator::MatrixRecurrence,
        other => return Err(unknown("operator", other)),
    };
    let values = needed(arrays.input())?;
    let mut scan = match &**kind {
        "inclusive" | "gradient" => ArrayScan::inclusive(operator, values),
        "exclusive" => ArrayScan::exclusive(operator, values),
        "reduce" => ArrayScan::reduce(operator, values),
        other => return Err(unknown("kind", other)),
    };
    scan = if *reverse { scan.reversed() } else { scan }.channels(*channels);
    scan = arrays.input()?.map_or(scan, |gates| scan.gates(gates));
    scan = match offset_bytes {
        4 => arrays.input::<i32>()?.map_or(scan, |offsets| scan.offsets(offsets)),
        _ => arrays.input::<i64>()?.map_or(scan, |offsets| scan.offsets(offsets)),
    };
    Ok((arrays.input()?.map_or(scan, |initial| scan.initial(initial)), values))
}

fn unknown(what: &str, name: &str) -> Error {
    Error::InvalidInput(format!("kinscan's scan has no {what} {name:?}"))
}
