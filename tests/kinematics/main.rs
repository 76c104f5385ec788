//! The forward, inverse and gradient passes, against plain serial loops, on both devices.

#[macro_use]
#[path = "../common/devices.rs"]
mod devices;
#[path = "../common/angles.rs"]
mod angles;
#[path = "../common/random.rs"]
mod random;

mod batches;
mod derivatives;
mod ensembles;
mod forests;
mod forward;
mod gradient;
mod inverse;
mod reference;
mod resident;
mod streams;
#[cfg(feature = "protein")]
mod structures;
mod support;
mod topology;
