//! `kinscan torsions`.

use std::io::Write;
use std::path::{self, Path, PathBuf};

use anyhow::Result;
use clap::Args;

use super::trajectory::TrajectoryOptions;
use crate::cli::inputs::{Inputs, Kind, Paths, has_extension};
use crate::cli::messages::{say, usage};
use crate::cli::options::{Atoms, Machine};
use crate::cli::output::{Output, TableOutput, excuse_closed_pipe, is_stream};
use crate::cli::stream::each_file;
use crate::protein::{Protein, Ramachandran, Torsion, TorsionId, TorsionTable};
use crate::structure::Format;

/// Measure phi, psi, omega, the chi angles and the nucleic-acid torsions, as CSV
///
/// Prints a row for each amino acid and nucleotide of each model, in degrees, at its first alternate
/// location. A torsion across a gap, or with an atom missing, is blank. `kinscan edit` and `kinscan
/// build` read the table back, also after a spreadsheet has saved it.
///
/// With --trajectory it streams the frames of XTC or DCD files, each in its own periodic box.
#[derive(Args)]
#[command(override_usage = "kinscan torsions [OPTIONS] [PATH]...
       kinscan torsions [OPTIONS] <STRUCTURE> --trajectory <FILE>...")]
pub struct Torsions {
    #[command(flatten)]
    paths: Paths,
    /// Also draw a Ramachandran plot of all the residues
    #[arg(long, value_name = "OUT.svg")]
    plot: Option<PathBuf>,
    #[command(flatten)]
    list: TorsionList,
    #[command(flatten)]
    output: TableOutput,
    #[command(flatten)]
    frames: TrajectoryOptions,
    #[command(flatten)]
    atoms: Atoms,
}

/// The torsions to list singly, in place of the table of residues.
#[derive(Args)]
pub struct TorsionList {
    /// List these torsions instead: A:30:psi,B:902:C1-C2-C3-C4
    #[arg(long, value_name = "IDS", value_delimiter = ',')]
    torsion: Vec<TorsionId>,
    /// List the rotatable bonds of ligands and glycans instead, each named by four atoms
    #[arg(long)]
    rotatable: bool,
}

impl TorsionList {
    pub fn is_empty(&self) -> bool {
        self.torsion.is_empty() && !self.rotatable
    }

    /// The torsions in every model that has them.
    pub fn find(&self, protein: &Protein) -> crate::Result<Vec<Torsion>> {
        let mut torsions = Vec::new();
        for &id in &self.torsion {
            // The first model's is sure to be there, or else the error says why not.
            protein.torsion(id)?;
            let residues = protein.find_residue(id.residue)?.into_iter();
            torsions.extend(residues.filter_map(|it| protein.torsion_altlocs(it, id.name).next()));
        }
        if self.rotatable {
            torsions.extend(protein.rotatable_torsions());
        }
        torsions.sort_by_key(|torsion| protein.structure().model_of(torsion.atoms[0]));
        Ok(torsions)
    }
}

impl Torsions {
    pub fn run(self, machine: &Machine) -> Result<()> {
        let inputs = self.paths.find(Kind::Structure)?;
        if !self.frames.files.is_empty() {
            return self.measure_trajectory(machine, &inputs);
        }
        machine.runs_on_the_cpu("torsions")?;
        let picture = self.create_plot(inputs.all_read())?;
        let mut table = self.output.create(inputs.all_read())?;
        match self.list.is_empty() {
            true => TorsionTable::write_header(&mut table)?,
            false => TorsionTable::write_list_header(&mut table)?,
        }

        let measure = |path: &Path| {
            let protein = self.atoms.read(path)?;
            let (mut rows, mut plot) = (Vec::new(), Ramachandran::new());
            let file = path.to_string_lossy();
            match self.list.is_empty() {
                true => TorsionTable::write_rows(&mut rows, &file, &protein)?,
                false => {
                    TorsionTable::write_list(&mut rows, &file, &protein, self.list.find(&protein)?)?
                }
            }
            if rows.is_empty()
                && self.list.is_empty()
                && protein.structure().format() == Some(Format::Sdf)
            {
                say(
                    "note",
                    format_args!("{file} has small molecules, whose torsions --rotatable lists"),
                );
            }
            if self.plot.is_some() {
                plot.add(&protein);
            }
            Ok((rows, plot))
        };
        // The plot is still wanted when the table's reader has gone.
        let excuse = |written: Result<()>| match self.plot {
            Some(_) => excuse_closed_pipe(written),
            None => written,
        };
        let mut plot = Ramachandran::new();
        let tally = each_file(&inputs, measure, &mut |_, measured| {
            let Ok((rows, own)) = measured else { return Ok(()) };
            plot.merge(&own);
            excuse(table.write_all(&rows).and_then(|()| table.show()).map_err(Into::into))
        })?;

        if !tally.all_failed() {
            excuse(table.commit())?;
            draw(&plot, picture)?;
        }
        tally.conclude()
    }

    fn measure_trajectory(&self, machine: &Machine, inputs: &Inputs) -> Result<()> {
        let [topology] = inputs.files() else {
            return Err(usage("--trajectory takes one structure, which names the frames' atoms"));
        };
        if machine.device(0.0)?.gpu().is_some() {
            say("note", "a trajectory is measured on the CPU, since reading it takes the time");
        }
        let read = || inputs.all_read().chain(self.frames.files.iter().map(PathBuf::as_path));
        let (picture, path) = (self.create_plot(read())?, &self.output.path);
        // An array's header is corrected once its frames are counted, which takes a plain file.
        let is_array = has_extension(path, "npy") && !is_stream(path);
        let output = match is_array {
            true => Output::create_beside(path, read(), self.output.overwrite_input)?,
            false => self.output.create(read())?,
        };
        let mut plot = Ramachandran::new();
        let series = self.frames.open(topology.file()?, &self.atoms, &self.list)?;
        series.write(output, is_array, picture.is_some().then_some(&mut plot))?;
        draw(&plot, picture)
    }

    fn create_plot<'a>(&self, inputs: impl Iterator<Item = &'a Path>) -> Result<Option<Output>> {
        let Some(path) = &self.plot else { return Ok(None) };
        if !has_extension(path, "svg") {
            return Err(usage(format!("{}: the plot's name must end in .svg", path.display())));
        }
        if path::absolute(path)? == path::absolute(&self.output.path)? {
            return Err(usage("the table and the plot need a file each"));
        }
        Output::create_beside(path, inputs, self.output.overwrite_input).map(Some)
    }
}

fn draw(plot: &Ramachandran, picture: Option<Output>) -> Result<()> {
    let Some(mut picture) = picture else { return Ok(()) };
    if plot.residue_count() == 0 {
        say("warning", "no residue has both a phi and a psi, so the plot is empty");
    }
    plot.write_svg(&mut picture)?;
    picture.commit()
}
