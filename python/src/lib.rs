//! `kinscan._native`: the library's calls on flat arrays.
//!
//! Shapes, types, defaults and documentation belong to the Python half, in `python/kinscan`.

mod arrays;
mod batch;
mod call;
mod columns;
mod foreign;
mod forest;
mod frames;
mod gather;
mod interruptible;
mod loops;
mod minimise;
mod passes;
mod protein;
mod residues;
mod scan;
mod solve;
mod tables;

#[pyo3::pymodule]
mod _native {
    use std::ffi::OsString;
    use std::path::PathBuf;

    use pyo3::prelude::*;

    #[pymodule_export]
    use crate::{
        batch::Batch,
        forest::Forest,
        frames::{Dihedrals, Trajectory, box_vectors},
        gather::{Gather, Padding, Places},
        loops::{OpenLoop, fill, mutate, rotamers, select_atoms},
        minimise::minimise,
        passes::{Pass, Passes},
        protein::Protein,
        residues::{build_residues, measure_residues, residue_geometry},
        scan::scan,
        solve::fit,
    };

    #[pyfunction]
    fn add_nvrtc_path(path: PathBuf) {
        kinscan::cuda::add_nvrtc_path(path);
    }

    /// Raises unless the device can be used.
    #[pyfunction]
    fn check_device(py: Python<'_>, name: &str) -> PyResult<()> {
        crate::call::detached(py, || crate::call::open_device(name).map(drop))
    }

    /// Runs the `kinscan` command, and returns its exit status.
    #[pyfunction]
    fn run_command(py: Python<'_>, arguments: Vec<OsString>) -> u8 {
        py.detach(|| kinscan::cli::run(arguments))
    }

    /// The NVRTC that would be used. For tests.
    #[pyfunction]
    fn find_nvrtc(py: Python<'_>) -> PyResult<PathBuf> {
        crate::call::detached(py, || Ok(kinscan::cuda::survey().nvrtc?.path().into()))
    }

    #[pymodule_init]
    fn init(module: &Bound<'_, PyModule>) -> PyResult<()> {
        crate::call::note_importing_process();
        module.add("VERSION", env!("CARGO_PKG_VERSION"))
    }
}
