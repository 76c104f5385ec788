//! Taking the gzip off a stream that has it.

use std::io::{self, BufRead, BufReader, Read};

use flate2::bufread::GzDecoder;

use super::{BUFFER, fault};
use crate::{Error, Result};

pub const GZIP_MAGIC: [u8; 2] = [0x1f, 0x8b];

/// Gives `read` the text of `source`.
pub fn decoded<T>(
    source: &mut dyn Read,
    read: impl FnOnce(&mut dyn Read) -> Result<T>,
) -> Result<T> {
    let mut head = Vec::new();
    source.take(2).read_to_end(&mut head).map_err(|cause| Error::Io { path: None, cause })?;
    let mut source = head.as_slice().chain(source);
    if head != GZIP_MAGIC {
        return read(&mut source);
    }
    let mut members = Members(Some(GzDecoder::new(BufReader::with_capacity(BUFFER / 2, source))));
    read(&mut members).map_err(|error| match error {
        Error::Io { cause, .. } if cause.raw_os_error().is_none() => {
            fault(None, format!("the gzip stream is truncated or damaged ({cause})"))
        }
        other => other,
    })
}

/// One gzip member after another. Tapes and some transfer tools pad a file with zeros, which `gzip`
/// passes over and flate2's `MultiGzDecoder` takes for a damaged member.
struct Members<R>(Option<GzDecoder<R>>);

impl<R: BufRead> Read for Members<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while let Some(member) = &mut self.0 {
            let count = member.read(buffer)?;
            if count > 0 || buffer.is_empty() {
                return Ok(count);
            }
            let has_more = skip_zeros(member.get_mut())?;
            self.0 = self.0.take().filter(|_| has_more).map(|it| GzDecoder::new(it.into_inner()));
        }
        Ok(0)
    }
}

/// Returns whether anything follows the zeros.
fn skip_zeros(source: &mut impl BufRead) -> io::Result<bool> {
    loop {
        let bytes = source.fill_buf()?;
        let (length, other) = (bytes.len(), bytes.iter().position(|&byte| byte != 0));
        source.consume(other.unwrap_or(length));
        if other.is_some() || length == 0 {
            return Ok(other.is_some());
        }
    }
}
