//! Reading a whole text file, gzipped or not.

use std::io::Read;
use std::path::Path;

use flate2::bufread::MultiGzDecoder;

use crate::{Error, Result};

/// The most text in a file, in bytes: the internal coordinates of about 20 million atoms.
const MAX_BYTES: u64 = 4 << 30;

/// Parses the file at `path`, and names it in any error.
pub(in crate::protein) fn parse_file<T>(
    path: &Path,
    parse: impl FnOnce(&str) -> Result<T>,
) -> Result<T> {
    let bytes = read(path).map_err(|cause| Error::Io { path: Some(path.into()), cause })?;
    let parsed = if bytes.contains(&0) {
        Err(fault(None, "there is a zero byte: the file is binary or UTF-16, and must be UTF-8"))
    } else {
        parse(&String::from_utf8_lossy(&bytes))
    };
    parsed.map_err(|error| match error {
        Error::Parse { line, cause, .. } => Error::Parse { path: Some(path.into()), line, cause },
        other => other,
    })
}

fn read(path: &Path) -> std::io::Result<Vec<u8>> {
    let read_all = |source: &mut dyn Read| {
        let mut bytes = Vec::new();
        if source.take(MAX_BYTES + 1).read_to_end(&mut bytes)? as u64 > MAX_BYTES {
            return Err(std::io::Error::other(format!(
                "over the limit of {} GiB",
                MAX_BYTES >> 30
            )));
        }
        Ok(bytes)
    };
    let bytes = read_all(&mut std::fs::File::open(path)?)?;
    if bytes.starts_with(&[0x1f, 0x8b]) {
        read_all(&mut MultiGzDecoder::new(&*bytes))
    } else {
        Ok(bytes)
    }
}

/// An error in text whose file is not known here.
pub(in crate::protein) fn fault(line: Option<usize>, cause: impl Into<String>) -> Error {
    Error::Parse { path: None, line, cause: cause.into() }
}
