//! The CUDA source of one variant of the kernels, and their cache.

use std::sync::Arc;

use super::Arguments;
use super::shape::{CHUNK, Shape, Sizes};
use crate::Result;
use crate::cuda::{Gpu, Kernel, Memo};
use crate::scan::ScratchArgument;
use crate::scan::array::call::Call;
use crate::scan::array::{ArrayOperator, Element};
use crate::scan::operation::Kind;
use crate::scan::scalar::Arithmetic;

/// All that tells one compiled scan from another.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Variant {
    pub shape: Shape,
    operator: ArrayOperator,
    stored: &'static str,
    wide: &'static str,
    identity: u64,
    kind: Kind,
    reversed: bool,
    seeded: bool,
    gradient: bool,
    /// Whether the arrays can be moved in chunks. If a tile holds whole rows, it must start on a
    /// chunk. Otherwise each of its rows must.
    aligned: bool,
}

pub(super) struct Kernels {
    pub mark_segments: Kernel,
    pub scan: Kernel,
}

impl Variant {
    /// `addresses` is the bitwise or of the addresses of the arrays that pass through shared memory.
    pub fn of<T: Element>(call: &Call<'_, T>, shared_memory: usize, addresses: u64) -> Self {
        let (scan, gradient) = (&call.scan, call.states.is_some());
        let (operator, parts) = (scan.operator, 1 + usize::from(scan.operator.is_gated()));
        let sizes = Sizes {
            unit_bytes: operator.numbers() * size_of::<T>(),
            value_bytes: parts * operator.numbers() * size_of::<T::Wide>(),
            inputs: parts + usize::from(gradient),
        };
        let shape = Shape::choose(sizes, call.items, scan.channels, shared_memory);
        let pitch = if shape.whole_rows { 0 } else { call.row.wrapping_mul(size_of::<T>()) };
        let mut identity = [0; 8];
        identity[..size_of::<T::Wide>()]
            .copy_from_slice(bytemuck::bytes_of(&operator.identity::<T::Wide>()));
        Self {
            shape,
            operator,
            stored: T::STORED_NAME,
            wide: T::Wide::CUDA_NAME,
            identity: u64::from_le_bytes(identity),
            kind: scan.kind,
            reversed: call.is_reversed(),
            seeded: scan.initial.is_some(),
            gradient,
            aligned: (addresses | pitch as u64).is_multiple_of(CHUNK as u64),
        }
    }

    pub fn kernels(self, gpu: &Gpu) -> Result<Arc<Kernels>> {
        static COMPILED: Memo<(usize, Variant), Kernels> = Memo::new();
        COMPILED.get((gpu.ordinal(), self), || {
            let card = gpu.properties();
            let resident = self.shape.resident_blocks(
                card.shared_memory_per_multiprocessor,
                card.threads_per_multiprocessor,
            );
            let module = gpu.compile(&self.source(resident))?;
            Ok(Kernels {
                mark_segments: module.kernel("kinscan_mark_segments")?,
                scan: module.kernel("kinscan_scan_array")?,
            })
        })
    }

    fn source(&self, resident_blocks: usize) -> String {
        let Self {
            operator,
            stored,
            wide,
            identity,
            kind,
            reversed,
            seeded,
            gradient,
            aligned,
            ..
        } = self;
        let Shape { threads, run, width, whole_rows, chained, sizes } = self.shape;
        let (numbers, padding, group) =
            (operator.numbers(), self.shape.padding(), self.shape.group());
        let bits = 8 * sizes.unit_bytes / numbers;
        let checks = Arguments::twin_checks() + &ScratchArgument::twin_checks();
        format!(
            r#"#include <kinscan/scan/array/scan.cuh>
{checks}
struct Config {{
  using Stored = {stored};
  using Wide = {wide};
  using Bits = kinscan::u{bits};
  static constexpr auto OPERATOR = kinscan::array::Operator::{operator:?};
  static constexpr auto KIND = kinscan::array::Kind::{kind:?};
  static constexpr kinscan::u64 IDENTITY = {identity:#x}ull;
  static constexpr unsigned NUMBERS = {numbers}, THREADS = {threads}, RUN = {run}, WIDTH = {width};
  static constexpr unsigned PADDING = {padding}, GROUP = {group};
  static constexpr bool REVERSED = {reversed}, SEEDED = {seeded}, GRADIENT = {gradient};
  static constexpr bool WHOLE_ROWS = {whole_rows}, CHAINED = {chained}, ALIGNED = {aligned};
}};
extern "C" __global__ void kinscan_mark_segments(const kinscan::array::Arguments arguments) {{
  kinscan::array::mark_segments<Config>(arguments);
}}
extern "C" __global__ void __launch_bounds__({threads}, {resident_blocks})
kinscan_scan_array(const kinscan::array::Arguments arguments, const kinscan::TileScratch scratch) {{
  kinscan::array::scan<Config>(arguments, scratch);
}}
"#
        )
    }
}

#[cfg(test)]
mod tests {
    use half::{bf16, f16};
    use rayon::prelude::*;

    use super::*;
    use crate::cuda::{Input, compile_for};
    use crate::scan::ArrayScan;

    const SHARED: [(u32, usize); 2] = [(75, 64 << 10), (90, 227 << 10)];

    /// The bits of `options` choose the direction, the initial values, the alignment and the length.
    fn variant<T: Element>(
        (operator, kind, channels): (ArrayOperator, Option<Kind>, usize),
        options: usize,
        shared: usize,
    ) -> Variant {
        let mut scan = ArrayScan::<T>::new(kind.unwrap_or(Kind::Inclusive), operator, (&[]).into());
        (scan.channels, scan.reversed) = (channels, options & 1 != 0);
        scan.initial = (options & 2 != 0).then_some(Input::Host(&[]));
        let items = if options & 8 != 0 { 5 } else { 1 << 20 };
        let call = Call { items, ..Call::new(&scan, kind.is_none().then_some(scan.values)) };
        Variant::of(&call, shared, options as u64 & 4)
    }

    /// Every operator, type, kind of scan and layout of a tile. No kind stands for the gradient.
    fn variants(shared: usize) -> Vec<Variant> {
        use ArrayOperator::*;
        let [inclusive, exclusive, reduce] =
            [Kind::Inclusive, Kind::Exclusive, Kind::Reduce].map(Some);
        vec![
            variant::<f32>((Sum, inclusive, 1), 0, shared),
            variant::<f32>((Recurrence, None, 1024), 0, shared),
            variant::<bf16>((Recurrence, None, 3), 3, shared),
            variant::<f16>((LogSumExp, exclusive, 1000), 14, shared),
            variant::<i64>((Product, reduce, 17), 2, shared),
            variant::<u32>((Min, exclusive, 33), 1, shared),
            variant::<f64>((Max, reduce, 1), 4, shared),
            variant::<f32>((MatrixProduct, inclusive, 1), 2, shared),
            variant::<f16>((RigidProduct, reduce, 5), 1, shared),
            variant::<f64>((MatrixRecurrence, exclusive, 2), 3, shared),
        ]
    }

    #[test]
    fn every_tile_fits_in_64_kb() {
        for channels in 1..=130 {
            for operator in
                [ArrayOperator::Sum, ArrayOperator::RigidProduct, ArrayOperator::MatrixRecurrence]
            {
                let cases = [
                    (operator, Some(Kind::Reduce), channels),
                    (ArrayOperator::Recurrence, None, channels),
                ];
                for case in cases {
                    for variant in [variant::<f16>, variant::<f32>, variant::<f64>] {
                        let shape = variant(case, 0, 64 << 10).shape;
                        assert!(shape.shared_bytes() <= 64 << 10, "{shape:?}");
                        assert!((shape.run * shape.sizes.unit_bytes).is_multiple_of(CHUNK));
                    }
                }
            }
        }
    }

    #[test]
    #[ignore = "needs NVRTC"]
    fn nvrtc_compiles_the_scan_of_arrays() -> Result<()> {
        SHARED.iter().try_for_each(|&(architecture, shared)| {
            variants(shared).par_iter().try_for_each(|variant| {
                let source = variant.source(
                    variant
                        .shape
                        .resident_blocks(shared, if architecture == 75 { 1024 } else { 2048 }),
                );
                assert!(!compile_for(&source, architecture)?.is_empty());
                Ok(())
            })
        })
    }
}
