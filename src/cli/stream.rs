//! Taking a set through the threads: a few files in memory at a time, and results in input order.

use std::collections::BTreeMap;
use std::io::IsTerminal;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::Path;
use std::sync::mpsc;

use anyhow::{Result, anyhow, bail};
use rayon::prelude::*;

use crate::cli::engine::Engine;
use crate::cli::inputs::{Input, Inputs};
use crate::cli::messages::{about, count, progress_bar, say};
use crate::cli::output::{is_closed_pipe, is_full_disk};
use crate::cli::passes::Pass;
use crate::cuda::Device;

/// About how many atoms go to a GPU at once, and how many such batches are under way: one each
/// being read, planned, computed and written.
const GPU_BATCH_ATOMS: u64 = 500_000;
const GPU_BATCHES: usize = 4;

/// Files that are queued, so that a CPU thread need not wait for its next. More would cost memory: a
/// thread that waits for part of a large file takes one up, and then holds both.
const SPARE_FILES: usize = 2;

/// The atoms that may be in memory for each CPU thread. Files up to that size keep every thread busy.
/// Of larger ones fewer are taken at once, but always one.
const ATOMS_PER_THREAD: u64 = 500_000;

/// How many results may wait for one that is slow: files for each CPU thread, and a GPU's batches.
const CPU_LEAD: usize = 16;
const GPU_LEAD: usize = 32;

/// What came of one file: `None` if it was passed over.
pub type Outcome<T> = Result<Option<T>>;

/// Gets each file that was not passed over, in order, with its result or its error's message.
pub type Emit<'a, T> = &'a mut dyn FnMut(&Path, Result<T, &str>) -> Result<()>;

/// How many files came to each end.
#[derive(Default)]
pub struct Tally {
    done: usize,
    skipped: usize,
    failed: usize,
}

/// Has the allocator give a large file's arrays back to the system. Otherwise glibc keeps them for
/// each thread, and a long run grows to the largest file times the threads.
pub fn return_large_allocations() {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    // SAFETY: this only tunes the allocator, and no other thread is allocating yet.
    unsafe {
        libc::mallopt(libc::M_MMAP_THRESHOLD, 256 << 10);
        libc::mallopt(libc::M_TRIM_THRESHOLD, 1 << 20);
    }
}

/// Does `work` on every file, on the CPU.
pub fn each_file<T: Send>(
    inputs: &Inputs,
    work: impl Fn(&Path) -> Result<T> + Sync,
    emit: Emit<T>,
) -> Result<Tally> {
    each_input(inputs, |input| work(&input.path).map(Some), emit)
}

/// As `each_file`, for work that may pass over a file.
pub fn each_input<T: Send>(
    inputs: &Inputs,
    work: impl Fn(&Input) -> Outcome<T> + Sync,
    emit: Emit<T>,
) -> Result<Tally> {
    let one = |input: &Input| guarded(|| input.file().and_then(|_| work(input)));
    in_order(inputs, &Device::Cpu, &|files| files.iter().map(one).collect(), emit)
}

/// Takes every file through `load`, the pass `P` and `finish`. `load` gives the pass its input,
/// and `finish` a value of its own.
pub fn each_batch<P: Pass, Extra: Send, T: Send>(
    inputs: &Inputs,
    engine: &Engine,
    load: impl Fn(&Input) -> Outcome<(P::Input, Extra)> + Sync,
    finish: impl Fn(P::Input, Extra, P::Output, &'static str) -> Result<T> + Sync,
    emit: Emit<T>,
) -> Result<Tally> {
    let work = |files: &[Input]| {
        let load = |input: &Input| guarded(|| input.file().and_then(|_| load(input)));
        let loaded: Vec<_> = files.par_iter().map(load).collect();
        let members: Vec<_> = loaded.iter().flatten().flatten().map(|(input, _)| input).collect();
        let mut outputs = engine.run::<P>(&members).into_iter();
        let pair = |loaded: Outcome<_>| match loaded? {
            None => Ok(None),
            Some(own) => Ok(Some((own, outputs.next().expect("one output for each member")?))),
        };
        let computed: Vec<Outcome<_>> = loaded.into_iter().map(pair).collect();
        let finish = |((input, extra), (output, device))| finish(input, extra, output, device);
        computed.into_par_iter().map(|own| guarded(|| own?.map(finish).transpose())).collect()
    };
    in_order(inputs, &engine.device, &work, emit)
}

/// Keeps a bug that one file sets off from costing the others.
fn guarded<T>(work: impl FnOnce() -> Result<T>) -> Result<T> {
    catch_unwind(AssertUnwindSafe(work))
        .unwrap_or_else(|_| Err(anyhow!("kinscan has a bug, which the message above locates")))
}

type Work<'a, T> = &'a (dyn Fn(&[Input]) -> Vec<Outcome<T>> + Sync);

/// Files that go through a pass together, and about how many atoms they have.
struct Batch<'a> {
    files: &'a [Input],
    atoms: u64,
}

/// A CPU's batch is one file, which then stays in its thread's cache from reading to writing. A
/// GPU's depends on the files' sizes alone, so that the results do not depend on timing.
fn batches<'a>(inputs: &'a Inputs, device: &Device) -> impl Iterator<Item = Batch<'a>> {
    let enough = if device.gpu().is_some() { GPU_BATCH_ATOMS } else { 1 };
    let mut waiting = inputs.files();
    std::iter::from_fn(move || {
        let (mut count, mut atoms) = (0, 0);
        while atoms < enough && count < waiting.len() {
            // Even the least file takes some memory.
            atoms += inputs.guess_atoms(&waiting[count].path).max(200);
            count += 1;
        }
        let files = waiting.split_off(..count).filter(|files| !files.is_empty())?;
        Some(Batch { files, atoms })
    })
}

fn in_order<'a, T: Send>(
    inputs: &'a Inputs,
    device: &Device,
    work: Work<T>,
    emit: Emit<T>,
) -> Result<Tally> {
    let threads = rayon::current_num_threads();
    let (most_running, most_atoms, lead) = match device.gpu() {
        None => {
            let running = threads + threads.min(SPARE_FILES);
            (running, ATOMS_PER_THREAD * threads as u64, CPU_LEAD * threads)
        }
        Some(_) => (GPU_BATCHES, u64::MAX, GPU_LEAD),
    };
    let mut report = Report::new(inputs, emit);
    let (sender, receiver) = mpsc::channel();
    let run = |batch: Batch<'a>| {
        let outcomes = guarded(|| Ok(work(batch.files)))
            .unwrap_or_else(|bug| batch.files.iter().map(|_| Err(anyhow!("{bug}"))).collect());
        sender.send((batch, outcomes)).expect("the receiver outlives every batch");
    };
    let ended = std::thread::scope(|threads| {
        rayon::in_place_scope_fifo(|pool| {
            let mut batches = batches(inputs, device).peekable();
            let (mut finished, mut reported) = (BTreeMap::new(), 0);
            let (mut running, mut atoms) = (0, 0);
            while reported < inputs.len() {
                while running < most_running
                    && finished.len() < lead
                    && let Some(batch) =
                        batches.next_if(|next| running == 0 || atoms + next.atoms <= most_atoms)
                {
                    let run = &run;
                    (running, atoms) = (running + 1, atoms + batch.atoms);
                    match device.gpu() {
                        None => pool.spawn_fifo(move |_| run(batch)),
                        // Waiting for the card must not take up one of the pool's threads.
                        Some(_) => drop(threads.spawn(move || run(batch))),
                    }
                }
                let (batch, outcomes) = receiver.recv()?;
                (running, atoms) = (running - 1, atoms - batch.atoms);
                finished.insert(batch.files[0].index, (batch.files, outcomes));
                while let Some((files, outcomes)) = finished.remove(&reported) {
                    for (input, outcome) in files.iter().zip(outcomes) {
                        report.add(&input.path, outcome)?;
                        reported += 1;
                    }
                }
            }
            Ok(())
        })
    });
    match ended {
        Err(error) if is_closed_pipe(&error) && report.tally.failed > 0 => Err(Reported.into()),
        ended => ended.map(|()| report.tally),
    }
}

struct Report<'a, T> {
    is_set: bool,
    emit: Emit<'a, T>,
    bar: indicatif::ProgressBar,
    /// Whether rows would land on the bar's line.
    shares_terminal: bool,
    tally: Tally,
}

impl<'a, T> Report<'a, T> {
    fn new(inputs: &Inputs, emit: Emit<'a, T>) -> Self {
        let bar = progress_bar(inputs.len() as u64, "files");
        let shares_terminal = std::io::stdout().is_terminal();
        Self { is_set: inputs.is_set, emit, bar, shares_terminal, tally: Tally::default() }
    }

    fn add(&mut self, path: &Path, outcome: Outcome<T>) -> Result<()> {
        self.bar.inc(1);
        match outcome {
            Ok(None) => self.tally.skipped += 1,
            Ok(Some(result)) => {
                self.tally.done += 1;
                match self.shares_terminal {
                    true => self.bar.suspend(|| (self.emit)(path, Ok(result)))?,
                    false => (self.emit)(path, Ok(result))?,
                }
            }
            Err(error) if is_closed_pipe(&error) => return Err(error),
            Err(error) if is_full_disk(&error) && self.is_set => {
                bail!("{error:#}; make room, then resume with --skip-existing");
            }
            Err(error) => {
                self.tally.failed += 1;
                let message = about(path, error);
                self.bar.suspend(|| {
                    say("error", &message);
                    (self.emit)(path, Err(&message))
                })?;
            }
        }
        Ok(())
    }
}

/// Some inputs failed, and each has been reported.
#[derive(Debug, thiserror::Error)]
#[error("some inputs failed")]
pub struct Reported;

impl Tally {
    /// Whether there is nothing to show but failures, which should replace no earlier output.
    pub fn all_failed(&self) -> bool {
        self.done == 0 && self.failed > 0
    }

    /// Sums up a set, and fails if any file did.
    pub fn conclude(self) -> Result<()> {
        let Self { done, skipped, failed } = self;
        match done + skipped + failed {
            1 if skipped == 0 => {}
            total => {
                let others = [(skipped, "skipped"), (failed, "failed")].into_iter();
                let others = others.filter(|&(number, _)| number > 0);
                let others: String =
                    others.map(|(number, end)| format!(", {number} {end}")).collect();
                say(&count(total, "file"), format_args!("{done} done{others}"));
            }
        }
        if failed > 0 { Err(Reported.into()) } else { Ok(()) }
    }
}
