//! Checked segment offsets on the host.

use std::ops::Range;

use bytemuck::Pod;
use fearless_simd::{Level, dispatch};

use crate::{Error, Result};

/// The type of an offset: `u32`, `u64`, `usize`, or `i32` and `i64` as other libraries keep them.
pub trait Offset: Pod + Ord + Sync + sealed::Widen {}

mod sealed {
    pub trait Widen {
        fn widen(self) -> i128;
    }
}

macro_rules! offsets {
    ($($type:ty),*) => {$(
        impl Offset for $type {}

        impl sealed::Widen for $type {
            fn widen(self) -> i128 {
                self as i128
            }
        }
    )*};
}

offsets!(u32, u64, usize, i32, i64);

/// Where an item stands.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Position {
    /// Its place among all items.
    pub index: usize,
    /// The number of its segment.
    pub segment: usize,
    /// Its place in its segment, counted from the lowest index also in a reversed scan.
    pub rank: usize,
}

/// Items cut into consecutive segments, any of which may be empty.
#[derive(Clone, Copy, Debug)]
pub struct Segments<'a> {
    pub(super) offsets: Offsets<'a>,
    count: usize,
    items: usize,
}

#[derive(Clone, Copy, Debug)]
pub(super) enum Offsets<'a> {
    Narrow(&'a [u32]),
    Wide(&'a [u64]),
    Single,
}

impl<'a> Segments<'a> {
    /// Segment `s` is the items `offsets[s]..offsets[s + 1]`, so there is one more offset than
    /// there are segments, and the last is the number of items.
    ///
    /// # Errors
    /// [`Error::InvalidInput`] if the offsets are missing, do not start at 0, fall anywhere, or
    /// make 2³² segments or more.
    pub fn new<O: Offset>(offsets: &'a [O]) -> Result<Self> {
        let count = segment_count(offsets.len())?;
        let items = item_count(offsets[0], offsets[count])?;
        if dispatch!(Level::new(), _ => any_falls(offsets)) {
            let at = offsets.windows(2).take_while(|pair| pair[0] <= pair[1]).count();
            return Err(unsorted(at, offsets[at], offsets[at + 1]));
        }
        let offsets = if size_of::<O>() == size_of::<u32>() {
            Offsets::Narrow(bytemuck::cast_slice(offsets))
        } else {
            Offsets::Wide(bytemuck::cast_slice(offsets))
        };
        Ok(Self { offsets, count, items })
    }

    /// One segment of all the items, for a plain scan or reduction.
    pub fn single(items: usize) -> Self {
        Self { offsets: Offsets::Single, count: 1, items }
    }

    /// The number of segments.
    pub fn segment_count(&self) -> usize {
        self.count
    }

    /// The number of items in all segments together.
    pub fn item_count(&self) -> usize {
        self.items
    }

    /// Offset number `i`, from 0 to `count`.
    #[inline(always)]
    pub(super) fn offset(&self, i: usize) -> usize {
        match self.offsets {
            Offsets::Narrow(offsets) => offsets[i] as usize,
            Offsets::Wide(offsets) => offsets[i] as usize,
            Offsets::Single => i * self.items,
        }
    }

    pub(super) fn append_offsets(&self, numbers: Range<usize>, list: &mut Vec<usize>) {
        match self.offsets {
            Offsets::Narrow(offsets) => list.extend(offsets[numbers].iter().map(|&at| at as usize)),
            Offsets::Wide(offsets) => list.extend(offsets[numbers].iter().map(|&at| at as usize)),
            Offsets::Single => list.extend(numbers.map(|i| self.offset(i))),
        }
    }
}

/// The loop has no early exit, so it is vectorised, and much faster than a search for the first fall.
#[inline(always)]
fn any_falls<O: Offset>(offsets: &[O]) -> bool {
    let mut falls = 0_usize;
    for i in 1..offsets.len() {
        falls += usize::from(offsets[i - 1] > offsets[i]);
    }
    falls > 0
}

pub(super) fn segment_count(offsets: usize) -> Result<usize> {
    match offsets.checked_sub(1) {
        None => Err(Error::InvalidInput(
            "there are no offsets, but n segments need n + 1, starting with 0".into(),
        )),
        Some(count) if u32::try_from(count).is_err() => Err(Error::InvalidInput(format!(
            "there are {count} segments, but the limit is {}",
            u32::MAX
        ))),
        Some(count) => Ok(count),
    }
}

pub(super) fn item_count<O: Offset>(first: O, last: O) -> Result<usize> {
    let (first, last) = (first.widen(), last.widen());
    if first != 0 {
        return Err(Error::InvalidInput(format!("the first offset is {first}, but must be 0")));
    }
    match isize::try_from(last) {
        Ok(items) if items >= 0 => Ok(items as usize),
        _ => Err(Error::InvalidInput(format!(
            "the last offset is {last}, which cannot be a number of items"
        ))),
    }
}

pub(super) fn unsorted<O: Offset>(at: usize, before: O, after: O) -> Error {
    Error::InvalidInput(format!(
        "the offsets are not sorted: number {at} is {}, but number {} is {}",
        before.widen(),
        at + 1,
        after.widen()
    ))
}

pub(super) fn is_signed<O: Offset>() -> bool {
    bytemuck::pod_read_unaligned::<O>(&[0xff; 8][..size_of::<O>()]).widen() < 0
}
