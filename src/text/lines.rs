//! Text as numbered lines, of which only a bufferful is in memory.

use std::io::{self, ErrorKind, Read};

use super::{BINARY, BUFFER, check_size, fault, gzip};
use crate::{Error, Result};

/// Bytes in a line.
pub const MAX_LINE: usize = 1 << 20;

/// Takes a file line by line. A fault is its cause; the caller adds the place.
pub trait LineParser {
    /// Takes a line without its ending. Only a file's last line can be not `complete`.
    fn line(&mut self, line: &[u8], complete: bool) -> Result<(), String>;

    /// Called after each bufferful with the lines and bytes so far, for limits of the parser's own.
    fn check_progress(&mut self, _lines: usize, _bytes: u64) -> Result<(), String> {
        Ok(())
    }
}

/// Gives `visit` each line of `source`, without its ending (LF, CRLF or CR) or a byte-order mark.
///
/// ```
/// let mut lengths = Vec::new();
/// kinscan::text::read_lines(&b"one\r\nthree"[..], |line| Ok(lengths.push(line.len())))?;
/// assert_eq!(lengths, [3, 5]);
/// # Ok::<(), kinscan::Error>(())
/// ```
///
/// # Errors
/// [`Error::Io`] if `source` fails. [`Error::Parse`], with the line, for the cause that `visit`
/// returns, for binary data or damaged gzip, and for a line over 1 MiB or a text over 4 GiB.
pub fn read_lines(
    mut source: impl Read,
    visit: impl FnMut(&[u8]) -> Result<(), String>,
) -> Result<()> {
    struct Visitor<F>(F);
    impl<F: FnMut(&[u8]) -> Result<(), String>> LineParser for Visitor<F> {
        fn line(&mut self, line: &[u8], _: bool) -> Result<(), String> {
            self.0(line)
        }
    }
    parse_lines(&mut source, &mut Visitor(visit)).map(drop)
}

/// Gives every line of `source` to `parser`, and returns their number.
pub fn parse_lines(source: &mut dyn Read, parser: &mut impl LineParser) -> Result<usize> {
    gzip::decoded(source, |text| split(text, parser))
}

fn split(source: &mut dyn Read, parser: &mut impl LineParser) -> Result<usize> {
    let mut buffer = vec![0; BUFFER];
    let (mut held, mut lines, mut total) = (0, 0, 0);
    let mut after_carriage_return = false;
    loop {
        let added = fill(source, &mut buffer[held..]);
        let added = added.map_err(|cause| Error::Io { path: None, cause })?;
        let filled = held + added;
        let mut start = 0;
        for end in memchr::memchr3_iter(b'\n', b'\r', 0, &buffer[..filled]) {
            let (line, ending) = (&buffer[start..end], buffer[end]);
            start = end + 1;
            let completes_crlf = after_carriage_return && ending == b'\n' && line.is_empty();
            after_carriage_return = ending == b'\r';
            if completes_crlf {
                continue;
            }
            lines += 1;
            if ending == 0 {
                return Err(fault(Some(lines), BINARY));
            }
            parser.line(unmarked(line), true).map_err(|cause| fault(Some(lines), cause))?;
        }
        if filled < buffer.len() {
            if start < filled {
                lines += 1;
                let last = unmarked(&buffer[start..filled]);
                parser.line(last, false).map_err(|cause| fault(Some(lines), cause))?;
            }
            return Ok(lines);
        }
        total += added as u64;
        held = filled - start;
        if held > MAX_LINE {
            let cause = format!("the line is longer than the limit of {} MiB", MAX_LINE >> 20);
            return Err(fault(Some(lines + 1), cause));
        }
        let checked = check_size(total).and_then(|()| parser.check_progress(lines, total));
        checked.map_err(|cause| fault(Some(lines + 1), cause))?;
        buffer.copy_within(start..filled, 0);
        if held > buffer.len() / 2 {
            buffer.resize((2 * buffer.len()).min(MAX_LINE + 1), 0);
        }
    }
}

/// Joined files have a byte-order mark in the middle too.
#[inline(always)]
fn unmarked(line: &[u8]) -> &[u8] {
    line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(line)
}

/// Reads until `buffer` is full or the source ends.
fn fill(source: &mut dyn Read, buffer: &mut [u8]) -> io::Result<usize> {
    let mut filled = 0;
    while filled < buffer.len() {
        match source.read(&mut buffer[filled..]) {
            Ok(0) => break,
            Ok(count) => filled += count,
            Err(error) if error.kind() == ErrorKind::Interrupted => {}
            Err(error) => return Err(error),
        }
    }
    Ok(filled)
}
