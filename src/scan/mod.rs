//! A load-balanced segmented scan for any value and operator, on CPU threads and on CUDA.
//!
//! Its speed does not depend on the segments' lengths: a million tiny ones, one huge one, or both.
//!
//! ```
//! use kinscan::cuda::Device;
//! use kinscan::scan::{Scan, Segments, Sum};
//!
//! let segments = Segments::new(&[0u32, 3, 3, 5])?;
//! let mut sums = [0; 5];
//! Scan::inclusive(Sum).on(&Device::auto()).run(&segments, &[1, 2, 3, 4, 5], &mut sums)?;
//! assert_eq!(sums, [1, 3, 6, 4, 9]);
//! # Ok::<(), kinscan::Error>(())
//! ```
//!
//! | To | Use |
//! |---|---|
//! | scan or reduce | [`Scan`] over [`Segments`] |
//! | scan the rows of an array in every channel, or run a linear recurrence | [`ArrayScan`] |
//! | keep the data on the GPU | [`CudaPlan`] over [`CudaSegments`] |
//! | combine values | [`Sum`], [`Product`], [`Min`], [`Max`], [`LogSumExp`], [`MatrixProduct`], [`RigidProduct`] |
//! | write an operator | [`Formula`] for arithmetic, [`Operator`] for anything else |
//! | make items and use results on the fly | [`Scan::run_fused`], [`Fusion`] |
//! | find each item's segment | [`Segments::search`], [`Segments::for_each`], [`CudaForEach`] |
//! | stop at the first match | [`find_first`], [`CudaFindFirst`] |
//! | build a kernel from `<kinscan/scan/...>` | [`TileScratch`] |

mod array;
mod builtin;
mod cpu;
mod cuda;
mod number;
mod operation;
mod operator;
mod scalar;
mod scratch;
mod search;
mod segments;
mod strategy;

pub use array::{ArrayOperator, ArrayScan, Element, RecurrenceGradients};
pub use builtin::{LogSumExp, MatrixProduct, Max, Min, Product, RigidProduct, Sum};
pub use cuda::{CudaFindFirst, CudaForEach, CudaPlan, CudaSegments, Fusion, PlanOptions};
pub use number::Number;
pub use operation::Scan;
pub use operator::{CudaOperator, Formula, Numeric, Operator, Value};
pub use scalar::{Float, Integer, Scalar};
pub(crate) use scratch::ScratchArgument;
pub use scratch::TileScratch;
pub use search::find_first;
pub use segments::{Offset, Position, Segments};
pub use strategy::{Carries, Partition, Scheduling, Strategy};
