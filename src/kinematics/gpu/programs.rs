//! Which kernels make up each pass, and the source that compiles them.

use super::kernels::{BlockShape, INVERSE_NODES, LISTED_THREADS, Shapes, Variant};
use super::launch::{Buffers, StencilBlocks, Sweep};
use super::layout::{Anchor, Export, Tile};
use super::members::{Assignment, Member, Table};
use super::part::StencilBlock;
use super::transposed::{FAMILY_HALO, Listed, Lists, Term};
use crate::kinematics::pass::{Derivative, Function, Pass};
use crate::kinematics::real::{Real, cuda_prelude, dual_prelude};
use crate::kinematics::topology::stencil::{JumpStencil, Stencil};

/// How a pass's kernels are launched.
#[derive(Clone, Copy)]
pub(super) enum Schedule {
    /// One kernel, with a block for each tile, a generation at a time.
    Descent,
    /// The three kernels of `gradient.cuh`.
    Ascent,
    /// A block for each run of nodes. A second kernel, if there is one, takes the listed nodes.
    Stencils,
}

pub(super) struct Recipe {
    pub header: &'static str,
    pub schedule: Schedule,
    pub kernels: &'static [&'static str],
    pub shape: BlockShape,
}

impl Recipe {
    /// `shapes` are those for the pass's order.
    pub fn of(pass: Pass, shapes: &Shapes) -> Self {
        use Derivative::{Gradient, None, Tangent};
        use Function::{Forward, Frames, Inverse, LogDet};
        use Schedule::{Ascent, Descent, Stencils};
        const GRADIENT: &[&str] = &["gradient", "orient", "oriented_gradient"];
        const TWO_STEPS: &[&str] = &["near_nodes", "listed_nodes"];
        let (header, schedule, kernels, shape): (_, _, &[_], _) =
            match (pass.function, pass.derivative) {
                (Forward, None) => ("forward", Descent, &["forward"], shapes.forward),
                (Frames, None) => ("forward", Descent, &["frames"], shapes.forward),
                (Forward | Frames, Tangent) => ("tangent", Descent, &["tangent"], shapes.tangent),
                (Forward | Frames, Gradient) => ("gradient", Ascent, GRADIENT, shapes.gradient),
                (Inverse, None) => ("inverse", Stencils, &["inverse"], shapes.inverse),
                (Inverse, Tangent) => ("inverse_tangent", Stencils, TWO_STEPS, shapes.inverse),
                (Inverse, Gradient) => ("inverse_gradient", Stencils, TWO_STEPS, shapes.family),
                (LogDet, _) => ("log_det", Stencils, TWO_STEPS, shapes.inverse),
            };
        Self { header, schedule, kernels, shape }
    }
}

/// The passes that are compiled as a plan is made, in one module with `join`. Each of the others
/// has a module of its own, which is compiled when it is first used.
pub(super) fn main_passes(variant: Variant) -> &'static [Pass] {
    const ALL: [Pass; 4] = [
        Pass::value(Function::Forward),
        Pass::gradient(Function::Forward),
        Pass::value(Function::Frames),
        Pass::value(Function::Inverse),
    ];
    if variant == Variant::Plain { &ALL } else { &ALL[..2] }
}

/// The source of the module that has `pass`. `shapes` are those for its order.
pub(super) fn source<T: Real>(pass: Pass, variant: Variant, shapes: &Shapes) -> String {
    let main = main_passes(variant);
    // The main module's kernels do not ask which pass they are, so any one names them all.
    let (pass, mut headers) = match main.contains(&pass) {
        true => (main[0], vec!["members"]),
        false => (pass, vec![Recipe::of(pass, shapes).header]),
    };
    let mut checks = String::new();
    if pass == main[0] {
        headers.extend(main.iter().map(|&own| Recipe::of(own, shapes).header));
        checks = TWINS.map(|checks| checks()).concat();
    }
    let include = |header: &&str| format!("#include <kinscan/kinematics/{header}.cuh>\n");
    let Shapes { tile, forward, gradient, tangent, inverse, family } = *shapes;
    let block = |(name, shape): (&str, BlockShape)| {
        format!(
            "constexpr unsigned {name}_THREADS = {}, {name}_BLOCKS = {};\n",
            shape.threads, shape.resident
        )
    };
    let blocks = [
        ("FORWARD", forward),
        ("GRADIENT", gradient),
        ("TANGENT", tangent),
        ("INVERSE", inverse),
        ("FAMILY", family),
    ];
    format!(
        "{}#define KINSCAN_LEAST_SQUARE {:e}
#define KINSCAN_LEAST_SQUARE_SINE {:e}
namespace kinscan::kinematics {{
enum class Derivative {{ None, Tangent, Gradient }};
constexpr Derivative DERIVATIVE = Derivative::{:?};
constexpr bool FRAMES = {}, SECOND_ORDER = {}, ENSEMBLE = {};
constexpr unsigned TILE = {}, INVERSE_NODES = {INVERSE_NODES}, FAMILY_HALO = {FAMILY_HALO}, LISTED_THREADS = {LISTED_THREADS};
{}}}
{}{checks}",
        if pass.second_order { dual_prelude::<T>() } else { cuda_prelude::<T>() },
        T::LEAST_SQUARE,
        T::LEAST_SQUARE_SINE,
        pass.derivative,
        pass.function == Function::Frames && pass.derivative != Derivative::None,
        pass.second_order,
        variant == Variant::Ensemble,
        tile.nodes(),
        blocks.map(block).concat(),
        headers.iter().map(include).collect::<String>(),
    )
}

const TWINS: [fn() -> String; 15] = [
    Anchor::twin_checks,
    Assignment::twin_checks,
    Buffers::twin_checks,
    Export::twin_checks,
    JumpStencil::twin_checks,
    Listed::twin_checks,
    Lists::twin_checks,
    Member::twin_checks,
    Stencil::twin_checks,
    StencilBlock::twin_checks,
    StencilBlocks::twin_checks,
    Sweep::twin_checks,
    Table::twin_checks,
    Term::twin_checks,
    Tile::twin_checks,
];

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Result;
    use crate::cuda::compile_for;

    /// Each architecture with its own shared memory, and so with its own shape.
    const CARDS: [(u32, usize, usize); 3] = [(75, 64, 1024), (90, 228, 2048), (100, 228, 2048)];

    /// The main modules are compiled for every card. The others take the cards in turn.
    fn compile_variants<T: Real>() -> Result<()> {
        let functions = [Function::Forward, Function::Frames, Function::Inverse, Function::LogDet];
        let kinds = [
            Pass::value,
            Pass::tangent,
            Pass::gradient,
            Pass::second_tangent,
            Pass::hessian_product,
        ];
        let passes = functions.into_iter().flat_map(|function| kinds.map(|kind| kind(function)));
        for (number, pass) in passes.enumerate() {
            for (place, (architecture, shared_kib, threads)) in CARDS.into_iter().enumerate() {
                let shapes =
                    Shapes::fitting::<T>(shared_kib << 10, threads)[usize::from(pass.second_order)];
                assert!(Recipe::of(pass, &shapes).shape.shared_bytes <= shared_kib << 10);
                for (turn, variant) in [Variant::Plain, Variant::Ensemble].into_iter().enumerate() {
                    let is_main = main_passes(variant).contains(&pass);
                    let has_turn =
                        (number + size_of::<T>() / 4) % 2 == turn && number % CARDS.len() == place;
                    if number == 0 || has_turn && !is_main {
                        let source = source::<T>(pass, variant, &shapes);
                        assert!(!compile_for(&source, architecture)?.is_empty());
                    }
                }
            }
        }
        Ok(())
    }

    #[test]
    #[ignore = "needs NVRTC"]
    fn nvrtc_compiles_the_f32_kernels() -> Result<()> {
        compile_variants::<f32>()
    }

    #[test]
    #[ignore = "needs NVRTC"]
    fn nvrtc_compiles_the_f64_kernels() -> Result<()> {
        compile_variants::<f64>()
    }
}
