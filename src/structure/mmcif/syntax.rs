//! CIF's tokens and quoting.

use wide::u8x16;

use crate::structure::text::starts_with_any_case;

/// Whether no PDB file would have this line. A block's name does not count: `data_1` may be a title.
pub fn is_recognised(line: &[u8]) -> bool {
    let mut words = line.split(u8::is_ascii_whitespace).filter(|word| !word.is_empty());
    match words.find(|word| !starts_with_any_case(word, b"data_")).unwrap_or_default() {
        word @ [b'_', letter, ..] => letter.is_ascii_alphabetic() && word.contains(&b'.'),
        word => word.eq_ignore_ascii_case(b"loop_"),
    }
}

/// A token of one line.
pub enum Token<'a> {
    /// A value; `None` for an unquoted `?` or `.`.
    Value(Option<&'a [u8]>),
    Tag(&'a [u8]),
    Loop,
    Block,
    /// A word that CIF reserves, and mmCIF files do not use.
    Reserved,
}

/// Splits the first token off `rest`, or returns `None` at its end or at a comment.
#[inline]
pub fn next_token<'a>(rest: &mut &'a [u8]) -> Option<Result<Token<'a>, String>> {
    let text = &rest[find::<false>(rest)?..];
    if let quote @ (b'"' | b'\'') = text[0] {
        // A quote closes only before a blank, so that `'O5''` is `O5'`.
        let closes =
            |&at: &usize| text[at] == quote && text.get(at + 1).is_none_or(|&it| it <= b' ');
        let Some(end) = (1..text.len()).find(closes) else {
            *rest = &[];
            return Some(Err("a quoted value is not closed on its line".into()));
        };
        *rest = &text[end + 1..];
        return Some(Ok(Token::Value(Some(&text[1..end]))));
    }
    let word;
    (word, *rest) = text.split_at(find::<true>(text).unwrap_or(text.len()));
    Some(Ok(match word {
        [b'?' | b'.'] => Token::Value(None),
        [b'#', ..] => return None,
        [b'_', ..] => Token::Tag(word),
        [_, _, _, _, b'_', ..] => keyword(word),
        _ => Token::Value(Some(word)),
    }))
}

/// The place of the first byte that is a blank, or that is none. Tags are long, and so is their padding.
#[inline(always)]
fn find<const BLANK: bool>(text: &[u8]) -> Option<usize> {
    let (words, rest) = text.as_chunks::<8>();
    for (index, word) in words.iter().enumerate() {
        let found = non_blanks(u64::from_le_bytes(*word)) ^ if BLANK { 0xff } else { 0 };
        if found != 0 {
            return Some(8 * index + found.trailing_zeros() as usize);
        }
    }
    Some(8 * words.len() + rest.iter().position(|&byte| (byte <= b' ') == BLANK)?)
}

/// The most edges that `word_edges` finds, and the room that it needs past them.
pub const MAX_EDGES: usize = 128;
pub type Edges = [u32; MAX_EDGES + 64];

/// Finds where each word of a line starts and ends, with no regard to quotes, and returns the number
/// of edges. Taking 64 bytes at a time avoids a mispredicted branch at every edge.
#[inline]
pub fn word_edges(line: &[u8], edges: &mut Edges) -> Option<usize> {
    let non_blanks = |bytes: &[u8; 16]| {
        u64::from(!u8x16::new(*bytes).simd_le(u8x16::splat(b' ')).to_bitmask() as u16)
    };
    let (chunks, rest) = line.as_chunks::<16>();
    let last = non_blanks(line.last_chunk()?) >> (16 - rest.len());
    let (mut count, mut carry) = (0, 0);
    for first in (0..=chunks.len()).step_by(4) {
        let group = &chunks[first..chunks.len().min(first + 4)];
        let mut mask = if group.len() < 4 { last << (16 * group.len()) } else { 0 };
        for (index, chunk) in group.iter().enumerate() {
            mask |= non_blanks(chunk) << (16 * index);
        }
        let mut changes = mask ^ (mask << 1 | carry);
        carry = mask >> 63;
        for edge in edges.get_mut(count..count + 64)? {
            if changes == 0 {
                break;
            }
            *edge = 16 * first as u32 + changes.trailing_zeros();
            changes &= changes - 1;
            count += 1;
        }
    }
    Some(count)
}

/// A bit for each byte of `word` that is above the blank.
#[inline]
fn non_blanks(word: u64) -> u64 {
    const EACH: u64 = 0x0101_0101_0101_0101;
    let high_bits = (((word & (0x7f * EACH)) + 0x5f * EACH) | word) & (0x80 * EACH);
    (high_bits >> 7).wrapping_mul(0x0102_0408_1020_4080) >> 56
}

/// The value that a word is, unless it may be something else or part of a longer value.
#[inline(always)]
pub fn plain_value(word: &[u8]) -> Option<Option<&[u8]>> {
    // One look-up passes the words that start with none of the signs below.
    const IS_SIGN: [bool; 256] = {
        let (mut table, mut signs) = ([false; 256], b"?.\"'#_".as_slice());
        while let [sign, rest @ ..] = signs {
            (table[*sign as usize], signs) = (true, rest);
        }
        table
    };
    if !IS_SIGN[usize::from(*word.first()?)] {
        return Some(Some(word));
    }
    match word {
        [b'?' | b'.'] => Some(None),
        [b'"', inner @ .., b'"'] | [b'\'', inner @ .., b'\''] => Some(Some(inner)),
        [b'"' | b'\'' | b'#' | b'_', ..] => None,
        _ => Some(Some(word)),
    }
}

fn keyword(word: &[u8]) -> Token<'_> {
    if word.eq_ignore_ascii_case(b"loop_") {
        Token::Loop
    } else if starts_with_any_case(word, b"data_") {
        Token::Block
    } else if starts_with_any_case(word, b"save_") || word.eq_ignore_ascii_case(b"stop_") {
        Token::Reserved
    } else {
        Token::Value(Some(word))
    }
}

/// Appends `value` and a blank, quoted if it could be taken for anything but that text.
#[inline]
pub fn push_text(out: &mut Vec<u8>, value: &str) {
    let bare = value.bytes().next().is_some_and(|first| first.is_ascii_alphanumeric())
        && !value.bytes().any(|byte| matches!(byte, 0..=b' ' | b'"' | b'\'' | b'#' | b'_'));
    if bare {
        out.extend_from_slice(value.as_bytes());
        out.push(b' ');
        return;
    }
    let (open, close) = match (value.contains('"'), value.contains('\'')) {
        (false, true) => ("\"", "\" "),
        (_, false) => ("'", "' "),
        (true, true) => ("\n;", "\n;\n"),
    };
    for piece in [open, value, close] {
        out.extend_from_slice(piece.as_bytes());
    }
}
