//! The passes on data that stays on the GPU. Every time includes the launch and the wait for it.

use anyhow::Result;
use kinscan::cuda::{Gpu, Launch, Stream};
use kinscan::kinematics::{CudaEnsemble, CudaPlan, Forests, Real};
use kinscan::protein::{BuildOptions, Freedom, MoveMask, Protein, Sampler};
use kinscan::structure::{Selection, Structure};

use crate::timing::{Times, median, print_row};
use crate::workloads::{Workload, deviation};

const CONFORMERS: usize = 100_000;

fn waited(stream: &Stream, mut queue: impl FnMut() -> kinscan::Result<()>) -> Result<f64> {
    median(|| queue().and_then(|()| stream.synchronize()))
}

/// The time of a copy that reads and writes `bytes` in all.
fn copy_time(stream: &Stream, bytes: usize) -> Result<f64> {
    let (source, mut target) = (stream.zeros::<u8>(bytes / 2)?, stream.zeros(bytes / 2)?);
    waited(stream, || stream.copy(source.view(), target.view_mut()))
}

/// The passes' times, and a note of the memory that the forward pass needs and the round trip's error.
fn time<T: Real>(
    gpu: &Gpu,
    workload: &Workload,
    forests: &impl Forests,
) -> Result<(Times, String)> {
    let (stream, forest) = (&gpu.stream()?, &workload.batch);
    let mut plan = CudaPlan::<T>::new(forests, gpu)?;
    let given = stream.upload(&workload.positions())?;
    let (mut internal, mut built) = (stream.zeros(forest.row_count())?, stream.zeros(given.len())?);
    let mut gradient = stream.zeros(forest.row_count())?;
    let inverse = waited(stream, || plan.inverse(stream, given.view(), internal.view_mut()))?;
    let forward = waited(stream, || plan.forward(stream, internal.view(), built.view_mut()))?;
    let gradient = waited(stream, || {
        plan.gradient(stream, internal.view(), given.view(), gradient.view_mut())
    })?;
    let bytes = plan.device_bytes() + (4 * internal.len() + 3 * built.len()) * size_of::<T>();
    let error = deviation(&stream.download(built.view())?, &workload.positions);
    let note = format!(
        "{:.1} bytes an atom; round trip within {error:.1e} Å",
        bytes as f64 / given.len() as f64
    );
    Ok(([forward, inverse, gradient], note))
}

pub fn passes(gpu: &Gpu, [small, large]: [&Workload; 2], tmol: &[Times]) -> Result<()> {
    println!("On the {}, µs:", gpu.properties().name);
    let mut theirs = tmol.iter().map(|&times| ("as fast as tmol's", times));
    for (name, workload) in [("small", small), ("large", large)] {
        let (joined, batch) = (workload.batch.forest(), &workload.unshared()?);
        let single = [time::<f32>(gpu, workload, joined)?, time::<f32>(gpu, workload, batch)?];
        let double = [time::<f64>(gpu, workload, joined)?, time::<f64>(gpu, workload, batch)?];
        for (precision, results) in [("f32", single), ("f64", double)] {
            let theirs = theirs.next();
            for (form, (times, note)) in ["one forest", "a batch"].into_iter().zip(results) {
                print_row(&format!("{name}, {precision}, {form}"), times, theirs);
                println!("    {note}");
            }
        }
    }

    let stream = &gpu.stream()?;
    for bytes in [28, 44, 56, 88] {
        let time = copy_time(stream, large.atoms() * bytes)?;
        println!("  a copy that moves {bytes} bytes an atom: {time:.1}");
    }
    let nothing = gpu.compile(r#"extern "C" __global__ void nothing() {}"#)?.kernel("nothing")?;
    let launch = Launch::new(1, 32);
    // SAFETY: the kernel has no parameters and does nothing.
    let time = waited(stream, || unsafe { nothing.launch(stream, launch, &[]) })?;
    println!("  an empty launch: {time:.1}");
    Ok(())
}

/// `tmol_rate` is in atoms a microsecond.
pub fn ensemble(gpu: &Gpu, tmol_rate: Option<f64>) -> Result<()> {
    let mut selection = Selection::default();
    selection.waters = false;
    let protein = Protein::new(Structure::read("data/1ubq.pdb.gz")?.select(&selection)?);
    let sampler = Sampler::new(&protein, &MoveMask::new().free(Freedom::Torsions), 0.2, 1)?;
    let base: Vec<_> = sampler.internal().iter().map(|row| row.map(f32::from_f64)).collect();
    let mut ensemble = CudaEnsemble::new(protein.forest(), &base, sampler.free_indices(), gpu)?;

    let stream = &gpu.stream()?;
    let values = (0..CONFORMERS as u64).flat_map(|number| sampler.conformer(number));
    let values = stream.upload(&values.map(f32::from_f64).collect::<Vec<_>>())?;
    let mut positions = stream.zeros(CONFORMERS * protein.positions().len())?;
    let mut gradient = stream.zeros(values.len())?;
    let forward = waited(stream, || ensemble.forward(stream, values.view(), positions.view_mut()))?;
    let gradient = waited(stream, || {
        ensemble.gradient(stream, values.view(), positions.view(), gradient.view_mut())
    })?;
    let rate = positions.len() as f64 / forward;
    println!(
        "{CONFORMERS} conformers of ubiquitin from {} torsions, f32:",
        sampler.free_indices().len()
    );
    print!(
        "  forward {forward:.1} µs, gradient {gradient:.1} µs; {:.1} G atoms a second",
        rate / 1e3
    );
    println!(
        "{}",
        tmol_rate.map_or(String::new(), |theirs| format!(", {:.1} times tmol's", rate / theirs))
    );
    let copy = copy_time(stream, (values.len() + 3 * positions.len()) * size_of::<f32>())?;
    println!("  a copy that moves the forward pass's bytes: {copy:.1}");
    Ok(())
}

pub fn shapes(gpu: &Gpu, large: &Workload) -> Result<()> {
    let atoms = large.atoms();
    let filled =
        |workload: &Workload, atoms: usize| workload.repeated(atoms.div_ceil(workload.atoms()));
    let extended = BuildOptions::default();
    let (peptide, long) =
        (Workload::build("GA", &extended)?, Workload::chain(atoms / 16, &extended)?);
    let peptides = filled(&peptide, atoms.saturating_sub(long.atoms()) / 2)?;
    let shapes = [
        ("peptides of 10 atoms", filled(&peptide, atoms)?),
        ("1L2Y: hydrogens", filled(&Workload::read(&["data/1l2y.pdb.gz".into()])?, atoms)?),
        ("5HH6: waters, altlocs", filled(&Workload::read(&["data/5hh6.cif.gz".into()])?, atoms)?),
        ("one long chain among peptides", Workload::join(&[&peptides, &long, &peptides])?),
    ];
    println!("Shapes, f32, µs for {atoms} atoms; the long chain has {} residues:", atoms / 16);
    let standard = time::<f32>(gpu, large, large.batch.forest())?.0;
    for (name, workload) in shapes {
        let joined = time::<f32>(gpu, &workload, workload.batch.forest())?.0;
        let batch = time::<f32>(gpu, &workload, &workload.batch)?.0;
        for (label, times) in [(name, joined), ("    as a batch with repeats", batch)] {
            let times = times.map(|time| time * atoms as f64 / workload.atoms() as f64);
            print_row(label, times, Some(("as fast as the large set's", standard)));
        }
    }
    Ok(())
}
