//! `kinscan roundtrip`.

use std::io::Write;
use std::path::Path;

use anyhow::Result;
use clap::Args;
use serde::Serialize;

use crate::cli::engine::CPU_SECONDS_PER_ATOM;
use crate::cli::inputs::{Input, Kind, Paths};
use crate::cli::messages::printable;
use crate::cli::options::{Atoms, Machine};
use crate::cli::output::TableOutput;
use crate::cli::passes::RoundTrip;
use crate::cli::stream::each_batch;
use crate::kinematics::Joint;
use crate::protein::Protein;
use crate::structure::rmsd;

/// The widest that the column of files grows for the sake of one long path.
const WIDEST_PATH: usize = 72;

/// Convert structures to internal coordinates and back, and show how far their atoms moved
///
/// Prints a row for each file. Deviations are in ångströms, with no superposition. A segment is a
/// piece that moves as one: a chain with all that is bonded to it, or a free ligand, ion or water.
#[derive(Args)]
pub struct Roundtrip {
    #[command(flatten)]
    paths: Paths,
    /// Print JSON Lines: an object for each file, also for one that fails
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    output: TableOutput,
    #[command(flatten)]
    atoms: Atoms,
}

#[derive(Serialize)]
struct Row {
    models: usize,
    atoms: usize,
    segments: usize,
    max_deviation: f64,
    rmsd: f64,
    device: &'static str,
}

#[derive(Serialize)]
struct JsonLine<'a> {
    file: &'a str,
    #[serde(flatten)]
    row: Option<&'a Row>,
    #[serde(skip_serializing_if = "Option::is_none")]
    error: Option<&'a str>,
}

impl Roundtrip {
    pub fn run(self, machine: &Machine) -> Result<()> {
        let inputs = self.paths.find(Kind::Structure)?;
        let engine = machine.engine(2.0 * CPU_SECONDS_PER_ATOM * inputs.guess_all_atoms())?;
        let mut output = self.output.create(inputs.all_read())?;
        let widths =
            inputs.all_read().take(inputs.len()).map(|it| it.to_string_lossy().chars().count());
        let width = widths.max().unwrap_or(0).clamp("file".len(), WIDEST_PATH);
        let mut header = Some(format!(
            "{:width$}  models     atoms  segments  max deviation (Å)  RMSD (Å)  device\n",
            "file"
        ));
        let mut print = |path: &Path, row: Result<Row, &str>| {
            let file = path.to_string_lossy();
            if self.json {
                let (row, error) = (row.as_ref().ok(), row.as_ref().err().copied());
                writeln!(
                    output,
                    "{}",
                    serde_json::to_string(&JsonLine { file: &file, row, error })?
                )?;
            } else if let Ok(Row { models, atoms, segments, max_deviation, rmsd, device }) = row {
                writeln!(
                    output,
                    "{}{:width$}  {models:6}  {atoms:8}  {segments:8}  {max_deviation:17.1e}  \
                     {rmsd:8.1e}  {device}",
                    header.take().unwrap_or_default(),
                    printable(&file),
                )?;
            }
            Ok(output.show()?)
        };
        let load = |input: &Input| Ok(Some((self.atoms.read(&input.path)?, ())));
        let tally = each_batch::<RoundTrip, _, _>(&inputs, &engine, load, compare, &mut print)?;
        if self.json || !tally.all_failed() {
            output.commit()?;
        }
        tally.conclude()
    }
}

fn compare(protein: Protein, (): (), rebuilt: Vec<[f64; 3]>, device: &'static str) -> Result<Row> {
    Ok(Row {
        models: protein.structure().models().len(),
        atoms: rebuilt.len(),
        segments: protein.forest().joints().filter(|joint| matches!(joint, Joint::Root)).count(),
        max_deviation: max_deviation(protein.positions(), &rebuilt),
        // This fails if a position is not finite.
        rmsd: rmsd(protein.positions(), &rebuilt)?,
        device,
    })
}

/// The largest distance between like-numbered positions.
pub fn max_deviation(first: &[[f64; 3]], second: &[[f64; 3]]) -> f64 {
    let square =
        |(a, b): (&[f64; 3], &[f64; 3])| (0..3).map(|i| (a[i] - b[i]).powi(2)).sum::<f64>();
    first
        .iter()
        .zip(second)
        .map(square)
        .max_by(|a, b| a.abs().total_cmp(&b.abs()))
        .map_or(0.0, f64::sqrt)
}
