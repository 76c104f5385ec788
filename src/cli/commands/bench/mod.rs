//! `kinscan bench`.

mod rig;

use std::io::Write;
use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::{Result, bail};
use clap::Args;
use serde::Serialize;

use super::roundtrip::max_deviation;
use crate::cli::engine::device_name;
use crate::cli::inputs::{Kind, Paths};
use crate::cli::messages::count;
use crate::cli::options::{Atoms, Machine, Precision};
use crate::cli::output::TableOutput;
use crate::cli::passes::{all_positions, convert};
use crate::cli::stream::each_file;
use rig::{Rig, Step};

use crate::cuda::Device;
use crate::kinematics::{Batch, Real};
use crate::protein::Protein;

/// A step is repeated for this long, and between these numbers of times.
const TIME_PER_STEP: Duration = Duration::from_millis(300);
const FEWEST_CALLS: usize = 5;
const MOST_CALLS: usize = 1000;

/// Time the inverse, forward and gradient passes, each beside a plain copy of the same bytes
///
/// All files form one batch that stays in the device's memory, so reading and transfers are not timed.
/// A time is the median wall time of one call, waited for. `--device auto` takes a GPU if there is one.
#[derive(Args)]
pub struct Bench {
    #[command(flatten)]
    paths: Paths,
    /// Put this many separate copies of the set in the batch
    #[arg(long, value_name = "N", default_value_t = 1)]
    #[arg(value_parser = clap::value_parser!(u32).range(1..))]
    copies: u32,
    /// Print JSON Lines: an object for each pass
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    output: TableOutput,
    #[command(flatten)]
    atoms: Atoms,
}

#[derive(Serialize)]
struct Setting {
    device: &'static str,
    hardware: String,
    precision: String,
    files: usize,
    copies: u32,
    atoms: usize,
    /// For planning and putting the batch on the device.
    setup_seconds: f64,
    /// The plan, internal coordinates and positions.
    #[serde(skip_serializing_if = "Option::is_none")]
    device_bytes_per_atom: Option<f64>,
    /// After inverse, then forward.
    max_deviation: f64,
}

#[derive(Serialize)]
struct Timing {
    pass: &'static str,
    seconds: f64,
    atoms_per_second: f64,
    /// What the pass must read and write.
    bytes: usize,
    copy_seconds: f64,
}

#[derive(Serialize)]
struct JsonLine<'a> {
    #[serde(flatten)]
    timing: &'a Timing,
    #[serde(flatten)]
    setting: &'a Setting,
}

impl Bench {
    pub fn run(self, machine: &Machine) -> Result<()> {
        let device = machine.device(f64::INFINITY)?;
        let inputs = self.paths.find(Kind::Structure)?;
        let mut output = self.output.create(inputs.all_read())?;
        let mut proteins = Vec::new();
        let tally = each_file(&inputs, |path: &Path| self.atoms.read(path), &mut |_, protein| {
            proteins.extend(protein);
            Ok(())
        })?;
        if proteins.is_empty() {
            return tally.conclude();
        }
        let (setting, timings) = match machine.precision {
            Precision::F64 => self.measure::<f64>(&proteins, &device)?,
            Precision::F32 => self.measure::<f32>(&proteins, &device)?,
        };
        if self.json {
            for timing in &timings {
                let line = serde_json::to_string(&JsonLine { timing, setting: &setting })?;
                writeln!(output, "{line}")?;
            }
        } else {
            print_table(&mut output, &setting, &timings)?;
        }
        output.commit()?;
        tally.conclude()
    }

    fn measure<T: Real>(
        &self,
        proteins: &[Protein],
        device: &Device,
    ) -> Result<(Setting, Vec<Timing>)> {
        let one_copy: Vec<_> = proteins.iter().collect();
        let original = all_positions::<f64>(&one_copy);
        let atoms = original.len().saturating_mul(self.copies as usize);
        if atoms > 1 << 30 {
            bail!("{atoms} atoms are more than the 2³⁰ that one batch holds; use fewer --copies");
        }
        // The plan, and the positions, rows and their copies that the host holds for an atom.
        let bytes = atoms as u64 * (40 + 34 * size_of::<T>() as u64);
        crate::check_memory(format_args!("a batch of {atoms} atoms"), bytes)?;
        let members = one_copy.repeat(self.copies as usize);
        let batch = Batch::new(members.iter().map(|member| member.forest()))?;
        let positions = all_positions::<T>(&members);
        let start = Instant::now();
        let mut rig = rig::new(batch.forest(), positions, device)?;
        let setup_seconds = start.elapsed().as_secs_f64();

        rig.run(Step::Inverse)?;
        rig.run(Step::Forward)?;
        let deviation = |copy| max_deviation(&original, &Vec::from_iter(convert(copy)));
        let deviations = rig.rebuilt()?;
        let deviations = deviations.chunks(original.len()).map(deviation);
        let setting = Setting {
            device: device_name(device),
            hardware: match device.gpu() {
                None => count(rayon::current_num_threads(), "CPU thread"),
                Some(gpu) => gpu.properties().name.clone(),
            },
            precision: std::any::type_name::<T>().into(),
            files: proteins.len(),
            copies: self.copies,
            atoms,
            setup_seconds,
            device_bytes_per_atom: rig.device_bytes().map(|bytes| bytes as f64 / atoms as f64),
            max_deviation: deviations.map(f64::abs).max_by(f64::total_cmp).unwrap_or(0.0),
        };

        let rows = batch.row_count() * size_of::<[T; 4]>();
        let positions = atoms * size_of::<[T; 3]>();
        let passes = [
            ("inverse", Step::Inverse, positions + rows),
            ("forward", Step::Forward, rows + positions),
            ("gradient", Step::Gradient, rows + positions + rows),
        ];
        let time = |(pass, step, bytes)| {
            let seconds = median_seconds(&mut *rig, step)?;
            // A copy reads and writes each of its bytes.
            let copy_seconds = median_seconds(&mut *rig, Step::Copy(bytes / 2))?;
            let atoms_per_second = atoms as f64 / seconds;
            Ok(Timing { pass, seconds, atoms_per_second, bytes, copy_seconds })
        };
        Ok((setting, passes.into_iter().map(time).collect::<Result<_>>()?))
    }
}

fn median_seconds<T>(rig: &mut dyn Rig<T>, step: Step) -> Result<f64> {
    // The first call may compile a kernel, or touch memory for the first time.
    rig.run(step)?;
    let (began, mut times) = (Instant::now(), Vec::new());
    while times.len() < FEWEST_CALLS
        || (times.len() < MOST_CALLS && began.elapsed() < TIME_PER_STEP)
    {
        let start = Instant::now();
        rig.run(step)?;
        times.push(start.elapsed());
    }
    times.sort_unstable();
    Ok(times[times.len() / 2].as_secs_f64())
}

fn print_table(output: &mut impl Write, setting: &Setting, timings: &[Timing]) -> Result<()> {
    let Setting { hardware, precision, copies, atoms, setup_seconds, max_deviation, .. } = setting;
    let files = count(setting.files, "file");
    writeln!(output, "{atoms} atoms ({files} × {copies}) in {precision} on {hardware}")?;
    write!(output, "Set up in {setup_seconds:.3} s; largest deviation {max_deviation:.1e} Å")?;
    if let Some(bytes) = setting.device_bytes_per_atom {
        write!(output, "; {bytes:.1} bytes of device memory an atom")?;
    }
    writeln!(output, "\n\npass       time (µs)  M atoms/s     GB/s   copy (µs)  time / copy")?;
    for &Timing { pass, seconds, atoms_per_second, bytes, copy_seconds } in timings {
        writeln!(
            output,
            "{pass:8} {:11.1} {:10.1} {:8.1} {:11.1} {:12.2}",
            seconds * 1e6,
            atoms_per_second / 1e6,
            bytes as f64 / seconds / 1e9,
            copy_seconds * 1e6,
            seconds / copy_seconds,
        )?;
    }
    Ok(())
}
