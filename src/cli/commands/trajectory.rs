//! `kinscan torsions --trajectory`.

use std::ops::Range;
use std::path::{Path, PathBuf};

use anyhow::{Result, anyhow, bail};
use clap::Args;

use super::torsions::TorsionList;
use crate::cli::messages::{about, count, progress_bar, say};
use crate::cli::options::Atoms;
use crate::cli::output::{Output, excuse_closed_pipe};
use crate::protein::{FrameTable, Protein, Ramachandran, TorsionName};
use crate::trajectory::{Dihedrals, Frames, NpyWriter, Trajectory};

#[derive(Args)]
#[command(next_help_heading = "Trajectories")]
pub struct TrajectoryOptions {
    /// Measure the frames of these XTC or DCD files, whose atoms are those of the one structure.
    /// The output may then be a .npy array
    #[arg(long = "trajectory", value_name = "FILE", num_args = 1..)]
    pub files: Vec<PathBuf>,
    /// Only the frames from START to just before STOP, counted from 0 and on through the files:
    /// 100:200, 100: or :200
    #[arg(long, value_name = "START:STOP", value_parser = frames, requires = "files")]
    #[arg(allow_hyphen_values = true)]
    frames: Option<Range<u64>>,
    /// Only every Nth frame
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u64).range(1..))]
    #[arg(requires = "files")]
    stride: Option<u64>,
    /// Only these columns: phi,psi
    #[arg(long, value_name = "NAMES", value_delimiter = ',', requires = "files")]
    #[arg(conflicts_with_all = ["torsion", "rotatable"])]
    only: Vec<TorsionName>,
}

fn frames(text: &str) -> Result<Range<u64>, String> {
    let end = |text: &str, open| if text.is_empty() { Some(open) } else { text.parse().ok() };
    let ends = text.split_once(':').map(|(start, stop)| (start.trim(), stop.trim()));
    match ends.and_then(|(start, stop)| Some(end(start, 0)?..end(stop, u64::MAX)?)) {
        Some(range) if range.is_empty() => Err("that has no frame, since STOP is left out".into()),
        Some(range) => Ok(range),
        None => Err("write START:STOP with numbers from 0, as in 100:200, 100: or :200; --stride gives a step".into()),
    }
}

/// A topology and its trajectory, ready to stream.
pub struct Series<'a> {
    options: &'a TrajectoryOptions,
    protein: Protein,
    table: FrameTable,
    trajectory: Trajectory,
    /// The index in a frame of each of the protein's atoms.
    places: Vec<usize>,
}

enum Sink {
    Table(Output),
    Array(NpyWriter<Output, f32>),
}

impl TrajectoryOptions {
    pub fn open(&self, topology: &Path, atoms: &Atoms, list: &TorsionList) -> Result<Series<'_>> {
        let range = self.frames.clone().unwrap_or(0..u64::MAX);
        let trajectory = Trajectory::open(&self.files)?;
        let trajectory = trajectory.with_frames(range, self.stride.unwrap_or(1))?;
        let (protein, mut places, listed) = atoms.read_topology(topology)?;
        // The frames may have been saved with only the chosen atoms.
        match trajectory.atom_count() == places.len() {
            true => places = (0..places.len()).collect(),
            false => trajectory.check_atom_count(listed).map_err(|error| match places.len() {
                chosen if chosen == listed => anyhow!(error),
                chosen => anyhow!("{error}, of which {chosen} are chosen"),
            })?,
        }
        let table = self.table(&protein, list).map_err(|error| anyhow!(about(topology, error)))?;
        Ok(Series { options: self, protein, table, trajectory, places })
    }

    fn table(&self, protein: &Protein, list: &TorsionList) -> crate::Result<FrameTable> {
        if list.is_empty() {
            let names = if self.only.is_empty() { TorsionName::ALL } else { &self.only };
            return FrameTable::of_residues(protein, names);
        }
        FrameTable::of_torsions(protein, &list.find(protein)?)
    }
}

impl Series<'_> {
    /// Writes the torsions of all chosen frames, as an array if `is_array`, and adds them to `plot`.
    pub fn write(
        mut self,
        mut output: Output,
        is_array: bool,
        mut plot: Option<&mut Ramachandran>,
    ) -> Result<()> {
        let [measured, plotted] = self.lists(plot.is_some())?;
        let mut sink = match is_array {
            true => Sink::Array(NpyWriter::new(output, 0, self.table.shape())?),
            false => {
                self.table.write_header(&mut output)?;
                Sink::Table(output)
            }
        };
        // The plot is still wanted when the table's reader has gone.
        let has_plot = plot.is_some();
        let excuse = |written| if has_plot { excuse_closed_pipe(written) } else { written };
        let bar = progress_bar(self.trajectory.progress().1.div_ceil(1_000_000), "MB");
        let (mut frames, mut angles) = (Frames::default(), Vec::new());
        let (mut total, mut has_warned) = (0, false);
        let most = self.trajectory.batch_size(measured.len());
        while self.trajectory.read(&mut frames, most)? {
            total += frames.numbers.len();
            let mut measure = |list: &Dihedrals, angles: &mut Vec<f32>| -> Result<()> {
                angles.resize(frames.numbers.len() * list.len(), 0.0);
                if let Some(frame) = list.measure(&frames.positions, &frames.boxes, angles)?
                    && !std::mem::replace(&mut has_warned, true)
                {
                    bar.suspend(|| say("warning", Dihedrals::warning(frames.numbers[frame])));
                }
                Ok(())
            };
            if let Some(plot) = &mut plot {
                measure(&plotted, &mut angles)?;
                plot.add_frames(&self.protein, angles.as_chunks().0);
            }
            measure(&measured, &mut angles)?;
            match &mut sink {
                Sink::Array(array) => {
                    angles.iter_mut().for_each(|angle| *angle = angle.to_degrees());
                    array.write(&angles)?;
                }
                Sink::Table(table) => {
                    let file = self.options.files[frames.file].to_string_lossy();
                    let is_seen = table.is_terminal();
                    let mut write = || -> Result<()> {
                        self.table.write_rows(&mut *table, &file, &frames, &angles)?;
                        Ok(table.show()?)
                    };
                    excuse(if is_seen { bar.suspend(write) } else { write() })?;
                }
            }
            bar.set_position(self.trajectory.progress().0 / 1_000_000);
        }
        drop(bar);
        self.trajectory.take_warnings().iter().for_each(|warning| say("warning", warning));
        if total == 0 {
            let seen = count(self.trajectory.frames_seen() as usize, "frame");
            bail!("there is no frame to measure: the trajectory has {seen}");
        }
        match sink {
            Sink::Array(array) => array.finish()?.commit(),
            Sink::Table(table) => excuse(table.commit()),
        }
    }

    /// The table's torsions and the plot's, in frames that end with the last atom that either needs.
    fn lists(&mut self, has_plot: bool) -> Result<[Dihedrals; 2]> {
        let protein = &self.protein;
        let pairs = protein.monomers().filter(|_| has_plot).flat_map(|residue| {
            [TorsionName::Phi, TorsionName::Psi].map(|name| protein.torsion_atoms(residue, name))
        });
        let lists = [self.table.dihedrals(), &protein.dihedrals(pairs)?];
        // A selection keeps its atoms in order.
        let kept = self.places[lists[0].atoms_needed().max(lists[1].atoms_needed()) - 1] + 1;
        self.trajectory.keep_first_atoms(kept);
        let [table, plot] = lists.map(|list| list.renumbered(kept, |atom| self.places[atom]));
        Ok([table?, plot?])
    }
}
