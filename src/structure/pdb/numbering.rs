//! Numbers too large for their columns.

use crate::structure::text;

/// Writes `value` in decimal if it fits, and else in hybrid-36: base 36 from `A000` on, then from
/// `a000` on. `None` if that does not fit either.
#[inline]
pub fn put_hybrid36(field: &mut [u8], value: i64) -> Option<()> {
    let width = field.len() as u32;
    if value < 10i64.pow(width) {
        return text::put_fixed(field, value, 0).map(drop);
    }
    let (beyond, unit) = (value - 10i64.pow(width), 36i64.pow(width - 1));
    let letter_a = *b"Aa".get((beyond / (26 * unit)) as usize)?;
    let mut rest = beyond % (26 * unit) + 10 * unit;
    for column in field.iter_mut().rev() {
        let digit = (rest % 36) as u8;
        *column = if digit < 10 { b'0' + digit } else { letter_a + digit - 10 };
        rest /= 36;
    }
    Some(())
}

/// Whether the five columns of a residue number and insertion code are all one number.
pub fn has_fifth_column(field: &[u8]) -> bool {
    field.strip_prefix(b"-").unwrap_or(field).iter().all(u8::is_ascii_digit)
}

fn in_radix(field: [u8; 4], radix: u32) -> Option<i32> {
    let digit = |byte: u8| char::from(byte).to_digit(radix);
    field.iter().try_fold(0, |value, &byte| Some(value * radix as i32 + digit(byte)? as i32))
}

/// How a file goes on after residue 9999.
#[derive(Clone, Copy, Default, PartialEq)]
pub enum Scheme {
    #[default]
    Hybrid36,
    /// `2710` is 10,000, as VMD writes.
    Hexadecimal,
    /// `A000` is 10,000 and `A010` is 10,016, as OpenMM writes.
    OffsetHexadecimal,
}

impl Scheme {
    pub fn decode(self, field: [u8; 4]) -> Option<i32> {
        const UNIT: i32 = 36 * 36 * 36;
        match (self, field[0]) {
            (Self::Hexadecimal, _) => in_radix(field, 16),
            (Self::OffsetHexadecimal, b'A'..=b'F') => Some(in_radix(field, 16)? - 0xa000 + 10_000),
            (_, b'A'..=b'Z') => Some(in_radix(field, 36)? - 10 * UNIT + 10_000),
            (_, b'a'..=b'z') => Some(in_radix(field, 36)? + 16 * UNIT + 10_000),
            _ => text::integer(&field),
        }
    }
}

/// Reads a file's residue numbers in order. The schemes share spellings, so that only the step from
/// one number to the next tells them apart.
#[derive(Default)]
pub struct ResidueNumbers {
    scheme: Scheme,
    last: i32,
    /// Whether the file has shown that it is hybrid-36.
    pub is_hybrid36: bool,
}

impl ResidueNumbers {
    /// The number in `field`, or `None` if it is blank or overflowed to asterisks.
    pub fn next(&mut self, field: [u8; 4]) -> Result<Option<i32>, String> {
        use Scheme::*;
        if self.last < 9999
            && let Some(number) = text::integer(&field)
        {
            self.last = number;
            return Ok(Some(number));
        }
        let follows = |scheme: &Scheme| {
            scheme.decode(field).is_some_and(|number| matches!(number - self.last, 0 | 1))
        };
        // OpenMM counts through every number, so letters that skip some are not its.
        let skips = field[0].is_ascii_alphabetic()
            && ![Hybrid36, Hexadecimal, OffsetHexadecimal].iter().any(follows);
        self.is_hybrid36 |= self.scheme == Hybrid36 && skips;
        if self.last >= 9999 && !self.is_hybrid36 {
            let found =
                [self.scheme, Hybrid36, Hexadecimal, OffsetHexadecimal].into_iter().find(follows);
            let restarts = text::integer(&field).is_some();
            self.scheme = found.unwrap_or(if restarts { Hybrid36 } else { self.scheme });
        }
        let mut number = self.scheme.decode(field);
        if number.is_none() {
            self.scheme = if field[0].is_ascii_digit() { Hexadecimal } else { Hybrid36 };
            // A small number is never hexadecimal: `001a` is damage.
            number = self.scheme.decode(field).filter(|&number| number > 9999);
        }
        if number.is_none() && !field.iter().all(|byte| matches!(byte, b' ' | b'*' | b'?')) {
            let shown = text::shown(&field);
            return Err(format!("the residue number {shown} is not a number (columns 23-26)"));
        }
        self.last = number.unwrap_or(self.last);
        Ok(number)
    }
}
