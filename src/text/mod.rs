//! The one reader of text, for structures, tables, sequences and lists of paths.
//!
//! It takes a file plain or gzipped, and refuses binary data as soon as it meets a zero byte.

mod gzip;
mod lines;

use std::fs::File;
use std::path::Path;

pub(crate) use gzip::GZIP_MAGIC;
pub use lines::read_lines;
pub(crate) use lines::{LineParser, MAX_LINE, parse_lines};

use crate::{Error, Result};

/// Bytes that are read at a time: few enough to stay in cache.
const BUFFER: usize = 64 << 10;

/// Bytes of text, after decompression.
const MAX_TEXT: u64 = 4 << 30;

const BINARY: &str = "there is a zero byte: the file is binary, an archive or UTF-16, and must be \
                      ASCII or UTF-8 text, plain or gzipped once";

/// An error in text whose file is not known here.
pub(crate) fn fault(line: Option<usize>, cause: impl Into<String>) -> Error {
    Error::Parse { path: None, line, cause: cause.into() }
}

/// Gives `read` the open file and its size in bytes, and names the file in any error.
pub(crate) fn with_file<T>(path: &Path, read: impl FnOnce(File, u64) -> Result<T>) -> Result<T> {
    let opened = File::open(path).map_err(|cause| Error::Io { path: None, cause });
    let outcome = opened.and_then(|file| {
        let size = file.metadata().map_or(0, |metadata| metadata.len());
        read(file, size)
    });
    outcome.map_err(|error| in_file(error, path))
}

/// Names the file in an error that has a place for it.
pub(crate) fn in_file(mut error: Error, file: &Path) -> Error {
    match &mut error {
        Error::Io { path, .. } | Error::Parse { path, .. } => *path = Some(file.to_owned()),
        Error::OutOfMemory(cause) => *cause = format!("{}: {cause}", file.display()),
        _ => {}
    }
    error
}

/// Parses the whole text of the file at `path`.
#[cfg(feature = "protein")]
pub(crate) fn parse_file<T>(path: &Path, parse: impl FnOnce(&str) -> Result<T>) -> Result<T> {
    use std::io::Read;

    /// The memory that the text and what is parsed from it take, for each byte of it.
    const BYTES_IN_MEMORY: u64 = 5;

    with_file(path, |mut file, size| {
        let (mut bytes, mut allowed) = (Vec::new(), 0);
        gzip::decoded(&mut file, |source| {
            loop {
                let start = bytes.len();
                let read = source.take(BUFFER as u64).read_to_end(&mut bytes);
                if read.map_err(|cause| Error::Io { path: None, cause })? == 0 {
                    return Ok(());
                }
                if memchr::memchr(0, &bytes[start..]).is_some() {
                    return Err(fault(None, BINARY));
                }
                let length = size.max(bytes.len() as u64);
                check_size(length).map_err(|cause| fault(None, cause))?;
                if length > allowed {
                    allowed = length + length / 8;
                    crate::check_memory("reading it", BYTES_IN_MEMORY * length)?;
                }
            }
        })?;
        parse(&String::from_utf8_lossy(&bytes))
    })
}

fn check_size(bytes: u64) -> Result<(), String> {
    match bytes > MAX_TEXT {
        true => Err(format!("the text is larger than the limit of {} GiB", MAX_TEXT >> 30)),
        false => Ok(()),
    }
}
