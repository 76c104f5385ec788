//! Rebuilds known loops with `fill`, and prints how near the crystal's they come and how long that takes.
//!
//! ```text
//! cargo bench --bench loops -- FOLDER [device=cpu] [threads=1] [jobs=1] [count=1000] [effort=1] [every=1] [out=FOLDER]
//! ```
//!
//! The folder has `ID.pdb.gz` for each row of its `loops.tsv`: id, chain, first, last and sequence. The
//! published figures are for the 45 loops of github.com/Kortemme-Lab/loop_modeling. Each loop's atoms are taken
//! out first. `jobs` loops run side by side, on `threads` CPU threads each. `out` gets each loop's filled
//! structure and conformations, for `benches/peers/check_loops.py`. With no folder it takes loops of `data/`.

use std::collections::HashMap;
use std::path::Path;
use std::sync::Mutex;
use std::time::Instant;

use anyhow::{Context, Result};
use kinscan::cuda::{Device, Gpu};
use kinscan::protein::{Protein, ResidueRange};
use kinscan::solve::{FillOptions, fill};
use kinscan::structure::{OutputFile, Selection, rmsd};
use kinscan::trajectory::{FrameFormat, FrameWriter};

const SAMPLES: &str = "id chain first last sequence
1ubq A 51 62 EDGRTLSDYNIQ
1hsg A 34 45 EEMSLPGRWKPK";

/// The best RMSD, the first conformation's, the conformations with no clash, and the seconds.
type Figures = [f64; 4];

struct Settings(HashMap<String, String>);

impl Settings {
    fn number(&self, name: &str, default: f64) -> f64 {
        self.0.get(name).and_then(|text| text.parse().ok()).unwrap_or(default)
    }
}

fn main() -> Result<()> {
    let arguments: Vec<String> =
        std::env::args().skip(1).filter(|it| !it.starts_with('-')).collect();
    let pairs = arguments.iter().filter_map(|it| it.split_once('='));
    let settings = Settings(pairs.map(|(name, value)| (name.into(), value.into())).collect());
    let folder = arguments.iter().find(|it| !it.contains('=')).map(Path::new);
    let table =
        folder.map_or(Ok(SAMPLES.into()), |it| std::fs::read_to_string(it.join("loops.tsv")))?;
    let rows: Vec<&str> =
        table.lines().skip(1).step_by(settings.number("every", 1.0) as usize).collect();
    let (folder, mut device) = (folder.unwrap_or(Path::new("data")), Device::Cpu);
    if settings.0.get("device").is_some_and(|name| name == "cuda") {
        device = Device::Cuda(Gpu::new(0)?);
        // The first call compiles the kernel.
        let first = Settings([("count".into(), "1".into())].into());
        rebuild(folder, rows[0], &first, &device)?;
    }

    println!("loop   best  first  no clash  seconds");
    let (queue, all) = (Mutex::new(rows.iter()), Mutex::new(Vec::<Figures>::new()));
    let work = || -> Result<()> {
        let pool = rayon::ThreadPoolBuilder::new()
            .num_threads(settings.number("threads", 1.0) as usize)
            .build()?;
        while let Some(row) = queue.lock().map_or(None, |mut queue| queue.next()) {
            let own @ [best, first, sound, seconds] =
                pool.install(|| rebuild(folder, row, &settings, &device))?;
            println!("{:5} {best:5.2} {first:6.2} {sound:9} {seconds:8.2}", &row[..4]);
            all.lock().into_iter().for_each(|mut all| all.push(own));
        }
        Ok(())
    };
    std::thread::scope(|scope| {
        let jobs: Vec<_> =
            (0..settings.number("jobs", 1.0) as usize).map(|_| scope.spawn(work)).collect();
        jobs.into_iter().try_for_each(|job| job.join().expect("a job does not panic"))
    })?;

    let all = all.into_inner()?;
    for (name, column) in [("best RMSD", 0), ("first RMSD", 1), ("seconds", 3)] {
        let mut values: Vec<f64> = all.iter().map(|figures| figures[column]).collect();
        values.sort_by(f64::total_cmp);
        let (mean, median) =
            (values.iter().sum::<f64>() / values.len() as f64, values[values.len() / 2]);
        println!(
            "{name}: mean {mean:.2}, median {median:.2}, most {:.2}",
            values[values.len() - 1]
        );
    }
    let sound = all.iter().filter(|figures| figures[2] == settings.number("count", 1000.0)).count();
    println!(
        "every conformation is free of clashes in {sound} of {} loops, on {device}",
        all.len()
    );
    Ok(())
}

fn rebuild(folder: &Path, row: &str, settings: &Settings, device: &Device) -> Result<Figures> {
    let cells: Vec<&str> = row.split_whitespace().collect();
    let [id, chain, first, last, sequence] =
        cells.try_into().ok().context("a row has five cells")?;
    let range: ResidueRange = format!("{chain}:{first}-{last}").parse()?;
    let crystal = Protein::read(folder.join(format!("{id}.pdb.gz")))?;
    let (residues, mut selection) = (crystal.find_range(range)?, Selection::default());
    let stays = |&atom: &usize| !residues.contains(&crystal.structure().residue_of(atom));
    selection.atoms = Some((0..crystal.positions().len()).filter(stays).collect());
    let gapped = Protein::new(crystal.structure().select(&selection)?);

    let mut options = FillOptions::default();
    (options.residues, options.sequences) = (vec![range], vec![sequence.parse()?]);
    options.count = settings.number("count", 1000.0) as usize;
    options.search.effort = settings.number("effort", 1.0);
    options.search.seed = settings.number("seed", 0.0) as u64;
    let start = Instant::now();
    let filled = fill(&gapped, &options, device)?;
    let seconds = start.elapsed().as_secs_f64();

    let backbone = |protein: &Protein| -> kinscan::Result<Vec<usize>> {
        let ids = residues.iter().map(|&residue| crystal.residue_id(residue));
        ids.flat_map(|id| ["N", "CA", "C", "O"].map(|name| protein.find_atom(id, name))).collect()
    };
    let known: Vec<_> =
        backbone(&crystal)?.into_iter().map(|atom| crystal.positions()[atom]).collect();
    let (atoms, mut distances) = (backbone(&filled.protein)?, Vec::new());
    for positions in (0..filled.scores.len()).map(|index| filled.conformation(index)) {
        distances.push(rmsd(&Vec::from_iter(atoms.iter().map(|&atom| positions[atom])), &known)?);
    }
    if let Some(out) = settings.0.get("out").map(Path::new) {
        filled.protein.structure().write(out.join(format!("{id}.pdb")))?;
        selection.atoms = Some(filled.new_atoms.clone());
        let (new, file) = (
            filled.protein.structure().select(&selection)?,
            OutputFile::create(out.join(format!("{id}.npy")))?,
        );
        let mut writer = FrameWriter::new(&new, file, FrameFormat::Npy, distances.len() as u32)?;
        writer.write(
            &Vec::from_iter(filled.positions.iter().map(|at| at.map(|it| it as f32))),
            &[],
        )?;
        writer.finish()?.commit()?;
    }
    let sound = filled.clashes.iter().filter(|&&count| count == 0).count();
    Ok([
        distances.iter().copied().fold(f64::INFINITY, f64::min),
        distances[0],
        sound as f64,
        seconds,
    ])
}
