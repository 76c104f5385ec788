//! The library's one error type.

use std::path::{Path, PathBuf};

/// The result of a fallible kinscan call.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a call failed. The message is complete by itself and fit to show to a user.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A file could not be opened, read or written.
    #[error("{}{cause}", place(path.as_deref(), None))]
    #[non_exhaustive]
    Io {
        /// The file, unless the bytes came from or went to a stream.
        path: Option<PathBuf>,
        /// What the operating system said.
        cause: std::io::Error,
    },
    /// A file's contents are malformed, or past a documented limit.
    #[error("{}{cause}", place(path.as_deref(), *line))]
    #[non_exhaustive]
    Parse {
        /// The file, unless the bytes came from memory.
        path: Option<PathBuf>,
        /// The line, counted from 1, where the fault has one.
        line: Option<usize>,
        /// What is wrong there.
        cause: String,
    },
    /// An argument is outside what the call accepts.
    #[error("{0}")]
    InvalidInput(String),
    /// A tree is malformed. Each fault is one entry.
    #[error("invalid tree: {}", .0.join("; "))]
    InvalidTree(Vec<String>),
    /// The output format cannot hold the data.
    #[error("{0}")]
    Unrepresentable(String),
    /// The caller asked a solver to stop.
    #[error("interrupted")]
    Interrupted,
    /// There is no usable driver, NVRTC or card. The message says how to get what is missing.
    #[error("CUDA is unavailable: {0}")]
    CudaUnavailable(String),
    /// NVRTC rejected a kernel. The message is its log.
    #[error("CUDA source did not compile:\n{0}")]
    Compile(String),
    /// The host has too little memory for a job of this size.
    #[error("out of memory: {0}")]
    OutOfMemory(String),
    /// The device has too little free memory.
    #[error("out of device memory: {0}")]
    OutOfDeviceMemory(String),
    /// Any other failure of the CUDA driver.
    #[error("CUDA driver: {0}")]
    Driver(String),
}

fn place(path: Option<&Path>, line: Option<usize>) -> String {
    match (path, line) {
        (Some(path), Some(line)) => format!("{}: line {line}: ", path.display()),
        (Some(path), None) => format!("{}: ", path.display()),
        (None, Some(line)) => format!("line {line}: "),
        (None, None) => String::new(),
    }
}

/// Checks that the buffer called `what` has the length that a plan was made for.
pub(crate) fn check_length(what: &str, found: usize, expected: usize) -> Result<()> {
    if found == expected {
        return Ok(());
    }
    Err(Error::InvalidInput(format!("{what} has length {found}, but {expected} is needed")))
}
