//! Short names, stored inline.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::{Error, Result};

/// The name of an atom, residue, chain or segment: up to 16 printable ASCII characters.
///
/// It is `Copy`, compares as one integer, and dereferences to `str`. The default is empty.
///
/// ```
/// use kinscan::structure::Name;
///
/// const CA: Name = Name::literal("CA");
/// assert_eq!(Name::new("CA")?, CA);
/// assert!(CA == "CA" && CA.starts_with('C'));
/// # Ok::<(), kinscan::Error>(())
/// ```
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct Name([u64; 2]); // In memory: printable ASCII, then zeros. Words stay in registers.

impl Name {
    const CAPACITY: usize = 16;

    /// The name spelled `text`, without blanks at its ends.
    ///
    /// # Errors
    /// If `text` is too long, or is not printable ASCII.
    pub fn new(text: &str) -> Result<Self> {
        Self::parse(text.as_bytes()).map_err(Error::InvalidInput)
    }

    /// As [`Name::new`], for constants.
    ///
    /// # Panics
    /// Where [`Name::new`] fails; in a constant, that is at compile time.
    pub const fn literal(text: &str) -> Self {
        Self::from_bytes(text.as_bytes()).expect("a name is up to 16 printable ASCII characters")
    }

    /// The name as text.
    #[inline]
    pub fn as_str(&self) -> &str {
        let length = Self::CAPACITY - self.bits().leading_zeros() as usize / 8;
        // SAFETY: every constructor admits ASCII only.
        unsafe { std::str::from_utf8_unchecked(&bytemuck::bytes_of(&self.0)[..length]) }
    }

    #[inline(always)]
    pub(super) const fn from_bytes(text: &[u8]) -> Option<Self> {
        let text = text.trim_ascii();
        if text.len() > Self::CAPACITY {
            return None;
        }
        let (mut bits, mut rest) = (0, text);
        while let [before @ .., last] = rest {
            if !matches!(*last, b' '..=b'~') {
                return None;
            }
            (bits, rest) = (bits << 8 | *last as u128, before);
        }
        Some(Self::from_bits(bits))
    }

    /// As `from_bytes`, without a loop: a PDB file has one such field an atom.
    #[inline(always)]
    pub(super) fn from_field(field: [u8; 4]) -> Option<Self> {
        const EACH: u32 = 0x0101_0101;
        let word = u32::from_le_bytes(field);
        let unprintable = word | word.wrapping_sub(0x20 * EACH) | word.wrapping_add(EACH);
        let letters = word ^ (0x20 * EACH);
        if unprintable & (0x80 * EACH) != 0 || letters == 0 {
            return (letters == 0).then(Self::default);
        }
        let (before, after) = (letters.trailing_zeros() & !7, letters.leading_zeros() & !7);
        Some(Self::from_bits(((word << after) >> after >> before).into()))
    }

    /// The first character, or 0 for the empty name.
    #[inline]
    pub(super) fn initial(&self) -> u8 {
        self.bits() as u8
    }

    #[inline]
    pub(super) fn has_lower_case(&self) -> bool {
        self.lower_case_bits() != 0
    }

    pub(super) fn upper_case(self) -> Self {
        Self::from_bits(self.bits() ^ self.lower_case_bits())
    }

    /// The case bit of each lower-case letter. No sum carries, since every byte is ASCII.
    #[inline]
    fn lower_case_bits(&self) -> u128 {
        const EACH: u128 = u128::MAX / 0xff;
        let from = |letter: u8| self.bits() + u128::from(0x80 - letter) * EACH;
        (from(b'a') & !from(b'z' + 1) & (0x80 * EACH)) >> 2
    }

    /// Whether this names one of the 20 amino acids, a nucleotide or water, as the wwPDB spells them.
    #[inline]
    pub(super) fn is_standard_residue(&self) -> bool {
        #[rustfmt::skip]
        return matches!(
            &(self.bits() as u32).to_le_bytes(),
            b"ALA\0" | b"ARG\0" | b"ASN\0" | b"ASP\0" | b"CYS\0" | b"GLN\0" | b"GLU\0" | b"GLY\0"
            | b"HIS\0" | b"ILE\0" | b"LEU\0" | b"LYS\0" | b"MET\0" | b"PHE\0" | b"PRO\0" | b"SER\0"
            | b"THR\0" | b"TRP\0" | b"TYR\0" | b"VAL\0" | b"HOH\0"
            | [b'A' | b'C' | b'G' | b'U', 0, ..] | [b'D', b'A' | b'C' | b'G' | b'T', 0, _]
        );
    }

    /// As `from_bytes`, with the cause of a refusal.
    #[inline(always)]
    pub(super) fn parse(text: &[u8]) -> Result<Self, String> {
        Self::from_bytes(text).ok_or_else(|| Self::refusal(text))
    }

    #[cold]
    pub(super) fn refusal(text: &[u8]) -> String {
        let shown = String::from_utf8_lossy(&text[..text.len().min(40)]);
        if text.len() > Self::CAPACITY {
            format!("the name {shown:?} is longer than the limit of {} characters", Self::CAPACITY)
        } else {
            format!("the name {shown:?} has a character that is not printable ASCII")
        }
    }

    #[inline]
    fn bits(&self) -> u128 {
        u128::from(u64::from_le(self.0[1])) << 64 | u128::from(u64::from_le(self.0[0]))
    }

    /// The first character is the lowest byte of `bits`.
    #[inline]
    const fn from_bits(bits: u128) -> Self {
        Self([(bits as u64).to_le(), ((bits >> 64) as u64).to_le()])
    }
}

impl Ord for Name {
    /// The order of the text.
    #[inline]
    fn cmp(&self, other: &Self) -> std::cmp::Ordering {
        self.bits().swap_bytes().cmp(&other.bits().swap_bytes())
    }
}

impl PartialOrd for Name {
    #[inline]
    fn partial_cmp(&self, other: &Self) -> Option<std::cmp::Ordering> {
        Some(self.cmp(other))
    }
}

impl std::hash::Hash for Name {
    fn hash<H: std::hash::Hasher>(&self, state: &mut H) {
        state.write_u128(self.bits());
    }
}

impl std::ops::Deref for Name {
    type Target = str;

    #[inline]
    fn deref(&self) -> &str {
        self.as_str()
    }
}

impl PartialEq<&str> for Name {
    #[inline]
    fn eq(&self, other: &&str) -> bool {
        self.as_str() == *other
    }
}

impl FromStr for Name {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        Self::new(text)
    }
}

impl fmt::Display for Name {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.pad(self)
    }
}

impl fmt::Debug for Name {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(self.as_str(), formatter)
    }
}

impl Serialize for Name {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self)
    }
}

impl<'de> Deserialize<'de> for Name {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        String::deserialize(deserializer)?.parse().map_err(serde::de::Error::custom)
    }
}
