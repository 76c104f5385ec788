//! The source of each variant of the kernels, which is compiled when it is first needed.

use std::collections::HashMap;
use std::fmt::{Display, Write};
use std::sync::{LazyLock, Mutex, PoisonError};

use super::Arguments;
use crate::Result;
use crate::cuda::{Gpu, Kernel};
use crate::kinematics::real::{Real, cuda_prelude};
use crate::residues::kinds::{BONDS, CB, CHIS, KINDS, Kind, SLOTS, Turn};
use crate::residues::measure::{LEAST_SQUARE_BOND, LEAST_SQUARE_SINE, MOST_SQUARE_BOND};
use crate::residues::{Angles, Convention, Width};

/// The residues that a warp takes.
pub(super) const CHUNK: usize = 32;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Stage {
    CutChains,
    Build,
    FindRotations,
    BuildGradient,
    Measure,
    MeasureGradient,
}

/// All that a kernel is compiled for, but its precision. `arguments.cuh` says what each flag means.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Variant {
    pub stage: Stage,
    pub width: Width,
    pub convention: Convention,
    pub angles: Angles,
    pub chained: bool,
    pub geometry: bool,
    pub groups: bool,
}

impl Variant {
    /// The same call's variant for another stage. What that stage ignores is reset, so that calls share
    /// its kernel.
    pub fn for_stage(self, stage: Stage) -> Self {
        let (width, convention, angles) = Default::default();
        let plain = Self { stage, width, groups: false, ..self };
        match stage {
            Stage::CutChains => {
                Self { convention, angles, chained: false, geometry: false, ..plain }
            }
            Stage::FindRotations => plain,
            _ => Self { stage, ..self },
        }
    }

    /// A block's warps. Together their rows of atoms stay within the shared memory of any card.
    pub fn warps<T>(&self) -> usize {
        const SHARED_BYTES: usize = 24 << 10;
        (SHARED_BYTES / (CHUNK * self.width.places() * size_of::<[T; 3]>())).clamp(1, 4)
    }

    pub fn kernel<T: Real>(self, gpu: &Gpu) -> Result<Kernel> {
        /// By card, size of a number and variant. Writing a source takes longer than a launch.
        type Kernels = HashMap<(usize, usize, Variant), Kernel>;
        static KERNELS: LazyLock<Mutex<Kernels>> = LazyLock::new(Mutex::default);
        let kernels = || KERNELS.lock().unwrap_or_else(PoisonError::into_inner);
        let key = (gpu.ordinal(), size_of::<T>(), self);
        if let Some(kernel) = kernels().get(&key) {
            return Ok(kernel.clone());
        }
        let kernel =
            gpu.compile(&self.source::<T>())?.kernel(&format!("residues_{}", self.entry().1))?;
        Ok(kernels().entry(key).or_insert(kernel).clone())
    }

    /// The stage's header, its function, and the registers that a thread of it should keep to in `f32`.
    /// On an H100, a chain's gradient takes 2% longer with 80 registers than with 96, and 14% with 72.
    fn entry(&self) -> (&'static str, &'static str, usize) {
        match self.stage {
            Stage::CutChains => ("chunks", "cut_chains", 64),
            Stage::Build => ("build", "build", 64),
            Stage::FindRotations => ("build_gradient", "find_rotations", 64),
            Stage::BuildGradient if self.geometry || self.groups => {
                ("build_gradient", "build_gradient", 128)
            }
            Stage::BuildGradient => ("build_gradient", "build_gradient", 96),
            Stage::Measure => ("measure", "measure", 64),
            Stage::MeasureGradient => ("measure", "measure_gradient", 128),
        }
    }

    fn source<T: Real>(&self) -> String {
        let Self { width, chained, geometry, groups, .. } = *self;
        let (header, function, registers) = self.entry();
        let warps = self.warps::<T>();
        // A multiprocessor has 2¹⁶ registers. Turing's holds at most 1,024 threads, in 16 blocks.
        let threads = ((1 << 16) / (registers * size_of::<T>() / 4)).min(1024);
        let blocks = (threads / (warps * CHUNK)).min(16);
        format!(
            "{prelude}
namespace kinscan::residues {{
using Real = kinematics::Real;
constexpr unsigned WIDTH = {places}, WARPS = {warps}, BLOCKS = {blocks};
constexpr bool PAIRS = {pairs}, ALPHAFOLD = {alphafold};
constexpr bool CHAINED = {chained}, GEOMETRY = {geometry}, GROUPS = {groups};
constexpr Real LEAST_SQUARE_BOND = {LEAST_SQUARE_BOND:e}, MOST_SQUARE_BOND = {MOST_SQUARE_BOND:e};
constexpr Real LEAST_SQUARE_SINE = {LEAST_SQUARE_SINE:e};
{tables}}}
#include <kinscan/residues/{header}.cuh>
namespace kinscan::residues {{
extern \"C\" __global__ __launch_bounds__(THREADS, BLOCKS)
void residues_{function}(const Arguments arguments, const TileScratch scratch) {{
  {function}(arguments, scratch);
}}
}}
{checks}",
            prelude = cuda_prelude::<T>(),
            places = width.places(),
            pairs = self.angles == Angles::Pairs,
            alphafold = self.convention == Convention::AlphaFold,
            tables = tables(width),
            checks = Arguments::twin_checks() + &super::Addresses::twin_checks(),
        )
    }
}

/// The fields of [`Kind`], as `TABLE[number][kind]`. The lanes of a warp have different kinds, and this
/// way they all read from one cache line.
fn tables(width: Width) -> String {
    let sine_cosine = |turn: Turn| [turn.sine, turn.cosine];
    let half = |turn: Turn| sine_cosine(Turn::new(turn.sine.atan2(turn.cosine) / 2.0));
    let flat = |rows: &[[f64; 3]]| rows.as_flattened().to_vec();
    let place = |kind: &Kind, slot: usize| kind.place(slot, width);
    let bytes = "unsigned char";
    [
        table("Real", "BOND_LENGTHS", |kind| kind.lengths.to_vec()),
        table("Real", "HALF_BENDS", |kind| {
            (0..BONDS).flat_map(|at| half(kind.bends[at])).collect()
        }),
        table("Real", "OXYGENS", |kind| {
            kind.oxygens.iter().flat_map(|&[x, y, _]| [x, y]).collect()
        }),
        table("Real", "LEANS", |kind| sine_cosine(kind.lean).to_vec()),
        table("Real", "SIDE_BENDS", |kind| {
            kind.steps.iter().flat_map(|step| sine_cosine(step.bend)).collect()
        }),
        table("Real", "SIDE_LENGTHS", |kind| kind.steps.iter().map(|step| step.length).collect()),
        table("Real", "SIDE_ATOMS", |kind| flat(&kind.side_atoms)),
        table(bytes, "ATOM_COUNTS", |kind| vec![kind.atom_count]),
        table(bytes, "CHI_COUNTS", |kind| vec![kind.chi_count]),
        table(bytes, "GAMMA_COUNTS", |kind| vec![kind.steps[0].slots.end.saturating_sub(CB + 1)]),
        table(bytes, "PLACES", |kind| (0..SLOTS).map(|slot| place(kind, slot)).collect()),
        table(bytes, "CHI_PLACES", |kind| {
            (0..CHIS).map(|k| place(kind, kind.chi_path[3 + k])).collect()
        }),
    ]
    .concat()
}

fn table<V: Display>(element: &str, name: &str, numbers: impl Fn(&Kind) -> Vec<V>) -> String {
    let columns: Vec<Vec<V>> = KINDS.iter().map(numbers).collect();
    let mut text = format!("__device__ __align__(128) const {element} {name}[][32] = {{\n");
    for row in 0..columns[0].len() {
        let cells: Vec<String> = columns.iter().map(|column| column[row].to_string()).collect();
        writeln!(text, "{{{}}},", cells.join(", ")).expect("a string takes any text");
    }
    text + "};\n"
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::cuda::compile_for;

    /// Every stage with all flags off and with all on, and building with frames as well as without.
    fn variants() -> impl Iterator<Item = Variant> {
        use Stage::*;
        let (width, convention, angles) = Default::default();
        let (stage, chained) = (Build, true);
        let plain =
            Variant { stage, width, convention, angles, chained, geometry: false, groups: false };
        let (width, convention, angles) = (Width::Atom37, Convention::AlphaFold, Angles::Pairs);
        let full = Variant { width, convention, angles, geometry: true, groups: true, ..plain };
        let stages = [CutChains, Build, FindRotations, BuildGradient, Measure, MeasureGradient];
        let framed = [Build, BuildGradient].map(|stage| Variant { stage, chained: false, ..full });
        stages
            .into_iter()
            .flat_map(move |stage| [plain, full].map(|own| own.for_stage(stage)))
            .chain(framed)
    }

    #[test]
    #[ignore = "needs NVRTC"]
    fn nvrtc_compiles_every_stage() -> Result<()> {
        for variant in variants() {
            for architecture in [75, 90, 100] {
                for source in [variant.source::<f32>(), variant.source::<f64>()] {
                    assert!(!compile_for(&source, architecture)?.is_empty());
                }
            }
        }
        Ok(())
    }
}
