//! Checks a frame's packed integers, and has molly unpack them. molly trusts its input: given a
//! damaged frame, it would index past its tables, overflow or divide by zero.
//!
//! The bits are a list of groups. A group is one atom in full, a flag, perhaps five bits that change
//! the length of the runs and the size of their steps, and then a run of small steps to further atoms.

use std::io::{self, Read};
use std::ops::{Range, RangeInclusive};

use molly::Magic;
use molly::buffer::Buffered;
use molly::reader::{FIRSTIDX, MAGICINTS, read_compressed_positions};
use molly::selection::AtomSelection;

use super::ANGSTROMS_PER_NANOMETRE;
use crate::trajectory::source::{Fault, damaged};

/// The precision, the least and the greatest integer along each axis, and the bits of a first step.
pub(super) const PRELUDE_BYTES: usize = 32;

/// The bits that a small step can have.
const STEP_BITS: Range<usize> = FIRSTIDX..MAGICINTS.len();

/// With integers below this size, no sum of a group's overflows.
const LARGEST_INTEGER: u32 = 1 << 29;

/// Wider ranges than this are stored one by one, and not as one product.
pub(super) const WIDEST_IN_PRODUCT: u32 = 0xff_ffff;

/// The bytes that so many atoms can take: from 2 to 102 bits each, and the rest of the last one's run.
pub(super) fn lengths(atoms: usize) -> RangeInclusive<u64> {
    atoms as u64 / 4..=13 * (atoms as u64 + 10)
}

pub(super) struct Packing<'a> {
    /// Integers to an ångström.
    precision: f32,
    /// The bits of an atom in full, and of the first small step.
    full_bits: usize,
    step_bits: usize,
    /// The rest of the prelude, as molly reads it.
    ranges: &'a [u8],
    bits: &'a [u8],
}

impl<'a> Packing<'a> {
    /// `bytes` is a prelude and then the bits, without the count that the file has between them.
    pub fn new(bytes: &'a [u8]) -> Result<Self, Fault> {
        let (prelude, bits) = bytes.split_at(PRELUDE_BYTES);
        let word = |index: usize| i32::from_be_bytes(prelude.as_chunks().0[index]);
        let precision = f32::from_bits(word(0) as u32) / ANGSTROMS_PER_NANOMETRE;
        if !(1e-9..1e12).contains(&precision) {
            return damaged("is damaged: its precision is out of range");
        }
        let ranges = [1, 2, 3].map(|axis| [word(axis), word(axis + 3)]);
        let is_sound = |&[least, greatest]: &[i32; 2]| {
            least <= greatest && least.unsigned_abs().max(greatest.unsigned_abs()) < LARGEST_INTEGER
        };
        if !ranges.iter().all(is_sound) {
            return damaged("is damaged: its coordinates are out of range");
        }
        let sizes = ranges.map(|[least, greatest]| greatest.abs_diff(least) + 1);
        let full_bits = match sizes.iter().any(|&size| size > WIDEST_IN_PRODUCT) {
            true => sizes.iter().map(|size| size.ilog2() + 1).sum(),
            false => sizes.iter().map(|&size| u128::from(size)).product::<u128>().ilog2() + 1,
        };
        let (full_bits, step_bits) = (full_bits as usize, word(7) as u32 as usize);
        Ok(Self { precision, full_bits, step_bits, ranges: &prelude[4..], bits })
    }

    /// Fills in the first of the frame's `atom_count` atoms.
    pub fn unpack(&self, atom_count: usize, positions: &mut [[f32; 3]]) -> Result<(), Fault> {
        if self.walk(positions.len()).is_none_or(|atoms| atoms > atom_count) {
            return damaged("is damaged: its coordinates cannot be unpacked");
        }
        let chosen = AtomSelection::Until(positions.len() as u32);
        read_compressed_positions::<Bits, _>(
            &mut Input { ranges: self.ranges, bits: self.bits },
            atom_count,
            positions.as_flattened_mut(),
            self.precision,
            &mut Vec::new(),
            &chosen,
            Magic::Xtc1995,
        )?;
        Ok(())
    }

    /// The atoms in the groups that hold the first `wanted`, unless those groups are unsound.
    fn walk(&self, wanted: usize) -> Option<usize> {
        let (mut atoms, mut at, mut run, mut step_bits) = (0, 0, 0, self.step_bits);
        while atoms < wanted && STEP_BITS.contains(&step_bits) {
            at += self.full_bits;
            let pair = [*self.bits.get(at / 8)?, self.bits.get(at / 8 + 1).map_or(0, |&it| it)];
            let flag_and_code = usize::from(u16::from_be_bytes(pair) << (at % 8) >> 10);
            let (is_changed, code) = (flag_and_code >> 5 == 1, flag_and_code & 31);
            run = if is_changed { code / 3 } else { run };
            at += if is_changed { 6 } else { 1 } + run * step_bits;
            step_bits = if is_changed { step_bits + code % 3 - 1 } else { step_bits };
            atoms += 1 + run;
        }
        // molly stops at the last atom that is wanted, before it looks up another step.
        (atoms >= wanted && at <= 8 * self.bits.len()).then_some(atoms)
    }
}

/// What molly reads from. It takes the ranges through `Read`, and the bits through `Bits`.
struct Input<'a> {
    ranges: &'a [u8],
    bits: &'a [u8],
}

impl Read for Input<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.ranges.read(buffer)
    }
}

/// Lends molly the bits where they are; its own buffers would copy them.
struct Bits<'a>(std::slice::Iter<'a, u8>);

impl<'s, 'r, 'a> Buffered<'s, 'r, Input<'a>> for Bits<'a> {
    fn new(_: &'s mut Vec<u8>, input: &'r mut Input<'a>, _: Magic) -> io::Result<Self> {
        Ok(Self(input.bits.iter()))
    }

    #[inline(always)]
    fn pop(&mut self) -> u8 {
        self.0.next().map_or(0, |&byte| byte)
    }

    /// molly only hands this on to its caller.
    fn tell(&self) -> usize {
        0
    }

    fn finish(self) -> io::Result<()> {
        Ok(())
    }
}
