//! Seeded inputs, exact operators that do not commute, and the serial loop that judges both back ends.

use std::fmt::Debug;
use std::iter::repeat_n;

use kinscan::cuda::Device;
use kinscan::scan::{CudaOperator, Formula, Number, Operator, Scan, Segments, Strategy, Value};

pub use crate::random::Random;

impl Random {
    pub fn values<T: Value>(&mut self, count: usize) -> Vec<T> {
        let mut values = vec![T::zeroed(); count];
        for bytes in bytemuck::cast_slice_mut::<T, u8>(&mut values).chunks_mut(8) {
            bytes.copy_from_slice(&self.bits().to_le_bytes()[..bytes.len()]);
        }
        values
    }

    /// Of mixed sizes, so that any regrouping of a sum changes its rounding.
    pub fn floats(&mut self, count: usize) -> Vec<f32> {
        (0..count)
            .map(|_| (self.below(2001) as f32 - 1000.0) / (1 + self.below(999)) as f32)
            .collect()
    }
}

/// Segments of the given lengths until they hold `items`; the last is cut to fit.
pub fn offsets_covering(items: usize, mut length: impl FnMut() -> usize) -> Vec<u32> {
    let mut offsets = vec![0];
    let mut end = 0;
    while end < items {
        end = items.min(end + length());
        offsets.push(end as u32);
    }
    offsets
}

pub fn offsets_of(lengths: impl IntoIterator<Item = usize>) -> Vec<u32> {
    let ends = lengths.into_iter().scan(0, |end, length| {
        *end += length as u32;
        Some(*end)
    });
    [0].into_iter().chain(ends).collect()
}

/// Named offsets of about `items` items. Segments whose period is a prime that does not divide a
/// tile's size fall on, and at each distance from, a tile's edge within that many tiles.
pub fn shapes(items: usize) -> Vec<(&'static str, Vec<u32>)> {
    let mut random = Random(items as u64);
    let empties = |count| repeat_n(0, count);
    vec![
        ("no segments", vec![0]),
        ("no items", vec![0; 4]),
        ("one item", vec![0, 1]),
        ("single", offsets_of([items])),
        ("ones", offsets_covering(items / 4, || 1)),
        ("13 items", offsets_covering(items, || 13)),
        ("13 items and ends", offsets_covering(items, || 12)),
        ("tiny", offsets_covering(items, || random.below(5))),
        ("every scale", offsets_covering(items, || random.below(items) >> random.below(16) >> 2)),
        ("empty at both ends", offsets_of(empties(3).chain([items / 2, 0, 1]).chain(empties(3)))),
        (
            "empty tiles",
            offsets_of([items / 3].into_iter().chain(empties(items / 2)).chain([items / 3])),
        ),
    ]
}

/// A million empty segments in a row, first, in the middle and last.
pub fn million_empty_segments() -> Vec<u32> {
    let empties = || repeat_n(0, 1_000_000);
    offsets_of(empties().chain([5, 40_000]).chain(empties()).chain([3]).chain(empties()))
}

/// The maps `x -> (2a + 1) x + b` on wrapping integers. They can be undone, so that no mistake is
/// ever multiplied away.
pub struct Affine;

impl Formula<u32, 2> for Affine {
    fn combine<X: Number<u32>>(&self, [a, b]: [X; 2], [c, d]: [X; 2]) -> [X; 2] {
        let factor = c * X::constant(2) + X::constant(1);
        [a * factor + c, b * factor + d]
    }

    fn identity(&self) -> Option<[u32; 2]> {
        Some([0, 0])
    }
}

/// For values of any size: each byte is a reflection bit and one of 128 rotations.
pub struct Dihedral<const N: usize>;

impl<const N: usize> Operator<[u8; N]> for Dihedral<N> {
    fn combine(&self, earlier: [u8; N], later: [u8; N]) -> [u8; N] {
        std::array::from_fn(|i| {
            let (a, b) = (earlier[i], later[i]);
            let turn = if a < 128 { a.wrapping_add(b) } else { a.wrapping_sub(b) };
            (a ^ b) & 128 | turn & 127
        })
    }

    fn identity(&self) -> Option<[u8; N]> {
        Some([0; N])
    }

    fn cuda(&self) -> Option<CudaOperator> {
        let source = format!(
            "struct Value {{ unsigned char byte[{N}]; }};
            __device__ __noinline__ Value combine(const Value& earlier, const Value& later) {{
                Value both;
                for (int i = 0; i < {N}; ++i) {{
                    int a = earlier.byte[i], b = later.byte[i];
                    both.byte[i] = ((a ^ b) & 128) | ((a < 128 ? a + b : a - b) & 127);
                }}
                return both;
            }}"
        );
        // SAFETY: the source touches no memory but its own.
        Some(unsafe { CudaOperator::new(source) })
    }
}

/// [`Dihedral`] on one byte, written with many comparisons and inlined. A compiler that runs out of
/// predicates has mixed up the bits that mark heads.
pub struct Branching;

impl Operator<u8> for Branching {
    fn combine(&self, earlier: u8, later: u8) -> u8 {
        Dihedral.combine([earlier], [later])[0]
    }

    fn identity(&self) -> Option<u8> {
        Some(0)
    }

    fn cuda(&self) -> Option<CudaOperator> {
        let source = "using Value = unsigned char;
            __device__ __forceinline__ Value combine(Value a, Value b) {
                const int step = b >= 128 ? b - 128 : b;
                int turn = a >= 128 ? a - 128 - step : a + step;
                turn = turn < 0 ? turn + 128 : turn >= 128 ? turn - 128 : turn;
                return (a >= 128) != (b >= 128) ? turn + 128 : turn;
            }";
        // SAFETY: the source touches no memory.
        Some(unsafe { CudaOperator::new(source) })
    }
}

/// As [`Adjacent`], for bytes that each hold a mark of their segment, which is not zero.
pub struct SameSegment;

impl Operator<u8> for SameSegment {
    fn combine(&self, earlier: u8, later: u8) -> u8 {
        assert!(earlier == later && later > 0);
        later
    }

    fn cuda(&self) -> Option<CudaOperator> {
        let source = "using Value = unsigned char;
            __device__ Value combine(Value a, Value b) {
                if (a != b || b == 0) __trap();
                return b;
            }";
        // SAFETY: the source touches no memory.
        Some(unsafe { CudaOperator::new(source) })
    }
}

/// Joins `[first, end, segment]` ranges of items, and stops everything if they are not neighbours
/// in one segment. So it shows that no padding is combined, even into a result that is dropped.
pub struct Adjacent;

impl Adjacent {
    pub fn items(offsets: &[u32]) -> Vec<[u32; 3]> {
        let ranges = offsets.windows(2).zip(1..);
        ranges
            .flat_map(|(ends, segment)| (ends[0]..ends[1]).map(move |i| [i, i + 1, segment]))
            .collect()
    }
}

impl Operator<[u32; 3]> for Adjacent {
    fn combine(&self, earlier: [u32; 3], later: [u32; 3]) -> [u32; 3] {
        assert!(earlier[1] == later[0] && earlier[2] == later[2] && later[2] > 0);
        [earlier[0], later[1], later[2]]
    }

    fn cuda(&self) -> Option<CudaOperator> {
        let source = "struct Value { unsigned first, end, segment; };
            __device__ Value combine(Value a, Value b) {
                if (a.end != b.first || a.segment != b.segment || b.segment == 0) __trap();
                return {a.first, b.end, b.segment};
            }";
        // SAFETY: the source touches no memory.
        Some(unsafe { CudaOperator::new(source) })
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Kind {
    #[default]
    Inclusive,
    Exclusive,
    Reduce,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Start {
    #[default]
    Plain,
    One,
    PerSegment,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Operation {
    pub kind: Kind,
    pub start: Start,
    pub reversed: bool,
    pub strategy: Strategy,
}

impl Operation {
    pub fn all() -> impl Iterator<Item = Self> {
        [Kind::Inclusive, Kind::Exclusive, Kind::Reduce].into_iter().flat_map(|kind| {
            [Start::Plain, Start::One, Start::PerSegment].into_iter().flat_map(move |start| {
                [false, true].map(|reversed| Self { kind, start, reversed, ..Self::default() })
            })
        })
    }

    /// `initial` has one value more than there are segments.
    pub fn scan<T: Value, O: Operator<T>>(self, operator: O, initial: &[T]) -> Scan<'_, T, O> {
        let scan = match self.kind {
            Kind::Inclusive => Scan::inclusive(operator),
            Kind::Exclusive => Scan::exclusive(operator),
            Kind::Reduce => Scan::reduce(operator),
        };
        let scan = match self.start {
            Start::Plain => scan,
            Start::One => scan.initial(initial[0]),
            Start::PerSegment => scan.initial_per_segment(&initial[1..]),
        };
        if self.reversed { scan.reversed() } else { scan }.strategy(self.strategy)
    }

    pub fn serial<T: Value>(
        self,
        operator: &dyn Operator<T>,
        offsets: &[u32],
        input: &[T],
        initial: &[T],
    ) -> Vec<T> {
        let mut results = Vec::new();
        for (segment, ends) in offsets.windows(2).enumerate() {
            let mut running = match self.start {
                Start::Plain => None,
                Start::One => Some(initial[0]),
                Start::PerSegment => Some(initial[segment + 1]),
            };
            let (items, first) = (&input[ends[0] as usize..ends[1] as usize], results.len());
            for step in 0..items.len() {
                let item = items[if self.reversed { items.len() - 1 - step } else { step }];
                let before = running;
                running = Some(before.map_or(item, |before| operator.combine(before, item)));
                match self.kind {
                    Kind::Inclusive => results.extend(running),
                    Kind::Exclusive => results.extend(before.or(operator.identity())),
                    Kind::Reduce => {}
                }
            }
            if self.kind == Kind::Reduce {
                results.extend(running.or(operator.identity()));
            } else if self.reversed {
                results[first..].reverse();
            }
        }
        results
    }

    pub fn check_on<T: Value + PartialEq + Debug>(
        self,
        device: &Device,
        operator: &dyn Operator<T>,
        (name, offsets): (&str, &[u32]),
        input: &[T],
    ) -> anyhow::Result<()> {
        let initial = Random(7).values(offsets.len());
        let expected = self.serial(operator, offsets, input, &initial);
        let mut output = Random(8).values(expected.len());
        self.scan(operator, &initial).on(device).run(
            &Segments::new(offsets)?,
            input,
            &mut output,
        )?;
        assert_same(&output, &expected, &format!("{self:?} on {name}, {} bytes", size_of::<T>()));
        Ok(())
    }

    /// Compares with the serial loop on random values, in each of the [`shapes`].
    pub fn check<T: Value + PartialEq + Debug>(
        self,
        device: &Device,
        operator: &dyn Operator<T>,
        items: usize,
    ) -> anyhow::Result<()> {
        shapes(items).iter().try_for_each(|(name, offsets)| {
            let input = Random(9).values(offsets[offsets.len() - 1] as usize);
            self.check_on(device, operator, (name, offsets), &input)
        })
    }
}

/// Reports the first difference, not both lists.
#[track_caller]
pub fn assert_same<T: PartialEq + Debug>(found: &[T], expected: &[T], what: &str) {
    assert_eq!(found.len(), expected.len(), "{what}");
    if let Some(i) = (0..found.len()).find(|&i| found[i] != expected[i]) {
        panic!("{what}: result {i} is {:?}, not {:?}", found[i], expected[i]);
    }
}

/// Each item's segment.
pub fn owners(offsets: &[u32]) -> Vec<u32> {
    Adjacent::items(offsets).iter().map(|item| item[2] - 1).collect()
}

#[track_caller]
pub fn assert_invalid<T>(result: kinscan::Result<T>, cause: &str) {
    match result {
        Err(kinscan::Error::InvalidInput(message)) => assert!(message.contains(cause), "{message}"),
        other => panic!("expected an error about {cause:?}, but got {:?}", other.err()),
    }
}

/// Malformed offsets, and a part of the message for each.
pub const BAD_OFFSETS: [(&[i32], &str); 6] = [
    (&[], "no offsets"),
    (&[1, 2], "first offset is 1"),
    (&[0, 5, 3, 6], "number 1 is 5, but number 2 is 3"),
    (&[0, 9, 6], "not sorted"),
    (&[0, -1, 6], "number 1 is -1"),
    (&[0, -4], "last offset is -4"),
];
