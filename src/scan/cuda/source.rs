//! Writing the CUDA source of one plan: its constants, the user's code, and the entry points.

use super::shape::Shape;
use crate::cuda::Properties;
use crate::scan::operation::{Initial, Kind};
use crate::scan::{Carries, CudaOperator, Operator, Scan, Strategy, Value};
use crate::{Error, Result};

/// The size of `Parameters::initial` in `kernels/scan/parameters.cuh`.
pub(super) const LARGEST_VALUE: usize = 256;

/// CUDA code that makes a scan's items and takes its results, so that neither is kept in memory.
///
/// ```
/// // A sparse matrix times a vector, as a reduction over the rows.
/// let product = kinscan::scan::Fusion::new(
///     "const float* entries, const unsigned* columns, const float* x, float* y",
///     "return entries[index] * x[columns[index]];",
///     "y[segment] = value;",
/// );
/// ```
#[derive(Clone, Debug)]
pub struct Fusion {
    parameters: String,
    load: String,
    store: String,
}

impl Fusion {
    /// `parameters` is a CUDA parameter list, which [`run_fused`](super::CudaPlan::run_fused) fills.
    /// `load` and `store` are statements that see those parameters, the operator's definitions,
    /// and the `index`, `segment` and `rank` of a [`Position`](crate::scan::Position).
    ///
    /// `load` returns a `Value`, and may run twice for an item. `store` runs once for each result,
    /// which it sees as `value`. A reduction's results have their segment as `index`, and `rank` 0.
    /// The `Value` of an array or a formula is indexed as `value[i]` and made as `{{a, b}}`.
    pub fn new(parameters: &str, load: &str, store: &str) -> Self {
        Self { parameters: parameters.into(), load: load.into(), store: store.into() }
    }
}

/// `kinscan::detail::Initial`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum InitialKind {
    None,
    One,
    PerSegment,
}

/// All that tells one compiled scan from another.
#[derive(Clone, Debug)]
pub(super) struct Variant {
    operator: CudaOperator,
    pub value_bytes: usize,
    pub value_alignment: usize,
    pub kind: Kind,
    reversed: bool,
    pub initial: InitialKind,
    pub strategy: Strategy,
    pub fusion: Option<Fusion>,
}

impl Variant {
    pub fn of<T: Value, O: Operator<T>>(
        scan: &Scan<'_, T, O>,
        fusion: Option<&Fusion>,
    ) -> Result<Self> {
        let value_bytes = size_of::<T>();
        if !(1..=LARGEST_VALUE).contains(&value_bytes) {
            return Err(Error::InvalidInput(format!(
                "a value has {value_bytes} bytes, but a scan on the GPU takes 1 to {LARGEST_VALUE}"
            )));
        }
        let operator = scan.operator.cuda().ok_or_else(|| {
            Error::InvalidInput(
                "the operator has no CUDA source: implement `Operator::cuda`, write it as a \
                 `Formula`, or run on the CPU"
                    .into(),
            )
        })?;
        Ok(Self {
            operator,
            value_bytes,
            value_alignment: align_of::<T>(),
            kind: scan.kind,
            reversed: scan.reversed,
            initial: match scan.initial {
                Initial::None => InitialKind::None,
                Initial::One(_) => InitialKind::One,
                Initial::PerSegment(_) => InitialKind::PerSegment,
            },
            strategy: scan.strategy,
            fusion: fusion.cloned(),
        })
    }

    /// Whether a tile must know each item's segment, and not only where segments start.
    fn numbers_segments(&self) -> bool {
        self.initial == InitialKind::PerSegment || self.fusion.is_some()
    }

    pub fn shape(&self, card: &Properties) -> Result<Shape> {
        Shape::choose(self.value_bytes, self.numbers_segments(), card.shared_memory_per_block)
    }

    /// The kernels `kinscan_partition` and `kinscan_scan`, and for reduce-then-scan
    /// `kinscan_upsweep`, `kinscan_pyramid_up` and `kinscan_pyramid_down`.
    pub fn source(&self, shape: &Shape, resident_blocks: usize) -> String {
        let mut source = self.configuration(shape);
        let threads = shape.threads;
        source += &(super::launcher::Parameters::twin_checks()
            + &crate::scan::ScratchArgument::twin_checks());
        let bounds = format!("__launch_bounds__({threads}, {resident_blocks})");
        source += "extern \"C\" __global__ void kinscan_partition(const kinscan::detail::Parameters parameters) {\n  \
                   kinscan::detail::partition<KinscanConfig>(parameters);\n}\n";
        if self.strategy.carries == Carries::LookBack {
            return source + &self.tile_kernel("scan", "LookBack", &bounds);
        }
        source += &self.tile_kernel("upsweep", "Upsweep", &bounds);
        source += &self.tile_kernel("scan", "Downsweep", &bounds);
        for (name, direction) in [("up", "Up"), ("down", "Down")] {
            source += &format!(
                r#"extern "C" __global__ void __launch_bounds__({threads})
kinscan_pyramid_{name}(kinscan::detail::Aggregate<Value>* level, unsigned entries, kinscan::detail::Aggregate<Value>* above) {{
  using namespace kinscan::detail;
  pyramid_block<Direction::{direction}, {threads}>(level, entries, above, kinscan::detail::Combine<KinscanConfig>());
}}
"#
            );
        }
        source
    }

    fn configuration(&self, shape: &Shape) -> String {
        let Self { value_bytes, value_alignment, kind, reversed, initial, .. } = self;
        let Strategy { partition, scheduling, .. } = self.strategy;
        let (threads, run, padding, work) =
            (shape.threads, shape.run, shape.padding(), shape.work());
        let operator = named("operator", self.operator.source());
        let (fused, numbers_segments) = (self.fusion.is_some(), self.numbers_segments());
        format!(
            r#"#include <kinscan/scan/device_scan.cuh>{operator}
static_assert(sizeof(Value) == {value_bytes}, "Value must have the size of the Rust type, {value_bytes} bytes");
static_assert(alignof(Value) == {value_alignment}, "Value must have the alignment of the Rust type, {value_alignment}");
struct KinscanConfig {{
  using Value = ::Value;
  static __device__ __forceinline__ Value combine(const Value& earlier, const Value& later) {{
    return ::combine(earlier, later);
  }}
  static constexpr unsigned THREADS = {threads}, RUN = {run}, PADDING = {padding}, WORK = {work};
  static constexpr bool REVERSED = {reversed}, FUSED = {fused}, NUMBERS_SEGMENTS = {numbers_segments};
  static constexpr auto KIND = kinscan::detail::Kind::{kind:?};
  static constexpr auto INITIAL = kinscan::detail::Initial::{initial:?};
  static constexpr auto PARTITION = kinscan::Partition::{partition:?};
  static constexpr auto SCHEDULING = kinscan::detail::Scheduling::{scheduling:?};
}};
"#
        )
    }

    fn tile_kernel(&self, name: &str, pass: &str, bounds: &str) -> String {
        const POSITION: &str = "kinscan::u64 index, kinscan::u32 segment, kinscan::u64 rank";
        let (parameters, functions) = match &self.fusion {
            None => {
                (String::new(), "kinscan::detail::Unfused(), kinscan::detail::Unfused()".into())
            }
            Some(Fusion { parameters, load, store }) => (
                after_comma(parameters),
                format!(
                    "[&]({POSITION}) -> Value {{{}}}, [&]({POSITION}, const Value& value) {{{}}}",
                    named("load", load),
                    named("store", store)
                ),
            ),
        };
        format!(
            r#"extern "C" __global__ void {bounds}
kinscan_{name}(const kinscan::detail::Parameters kinscan_parameters{parameters}) {{
  kinscan::detail::scan_tiles<KinscanConfig, kinscan::detail::Pass::{pass}>(kinscan_parameters, {functions});
}}
"#
        )
    }
}

/// The user's code on lines of its own, which the compiler's log then counts under `name`.
pub(super) fn named(name: &str, code: &str) -> String {
    format!("\n#line 1 \"{name}\"\n{code}\n#line 1 \"kinscan\"\n")
}

/// The user's parameters, to follow one of ours.
pub(super) fn after_comma(parameters: &str) -> String {
    if parameters.trim().is_empty() {
        String::new()
    } else {
        format!(",{}", named("parameters", parameters))
    }
}

#[cfg(test)]
mod tests {
    use rayon::prelude::*;

    use super::*;
    use crate::cuda::compile_for;
    use crate::scan::{MatrixProduct, Max, Min, Product, RigidProduct, Sum};

    /// Every strategy, every operation in both directions with each kind of initial value, with and
    /// without fusion, and every built-in operator and layout of values.
    fn variants() -> Result<Vec<Variant>> {
        let fusion = Fusion::new(
            "Value* values",
            "return values[index + rank];",
            "values[segment] = value;",
        );
        let mut variants = Vec::new();
        for strategy in Strategy::all() {
            variants.push(Variant::of(&Scan::<u32, _>::inclusive(Sum).strategy(strategy), None)?);
        }
        for (number, scan) in
            [Scan::inclusive, Scan::exclusive, Scan::reduce].into_iter().enumerate()
        {
            let scan: Scan<'_, f64, _> = scan(Min);
            variants.push(Variant::of(&scan.clone().reversed(), (number != 2).then_some(&fusion))?);
            variants
                .push(Variant::of(&scan.clone().initial(1.0), (number == 2).then_some(&fusion))?);
            variants.push(Variant::of(&scan.initial_per_segment(&[]), None)?);
        }
        variants.push(Variant::of(&Scan::<[f32; 16], _>::inclusive(MatrixProduct), None)?);
        variants.push(Variant::of(&Scan::<[f64; 12], _>::inclusive(RigidProduct), None)?);
        variants.push(Variant::of(&Scan::<i8, _>::inclusive(Product), None)?);
        variants.push(Variant::of(&Scan::<[u8; 3], _>::inclusive(Max), None)?);
        variants.push(Variant::of(&Scan::<[i64; 32], _>::inclusive(Sum), None)?);
        Ok(variants)
    }

    #[test]
    #[ignore = "needs NVRTC"]
    fn nvrtc_compiles_every_variant() -> Result<()> {
        variants()?.par_iter().try_for_each(|variant| {
            for (architecture, shared) in [(75, 64 << 10), (90, 227 << 10), (100, 227 << 10)] {
                let shape = Shape::choose(variant.value_bytes, variant.numbers_segments(), shared)?;
                let source = variant.source(&shape, shape.resident_blocks(shared, 1024));
                assert!(!compile_for(&source, architecture)?.is_empty());
            }
            Ok(())
        })
    }
}
