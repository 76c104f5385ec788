//! One output: a file that appears whole or not at all, or standard output.

use std::io::{self, BufWriter, ErrorKind, IsTerminal, Seek, SeekFrom, Stdout, Write};
use std::path::{Path, PathBuf};

use anyhow::Result;
use clap::{Args, ValueEnum};

use crate::cli::inputs::{has_extension, without};
use crate::cli::interrupt::{self, Listed};
use crate::cli::messages::{count, say, usage};
use crate::protein::{Bond, BondKind, Protein};
use crate::structure::{Format, OutputFile, Structure};
use crate::trajectory::FrameFormat;

pub enum Output {
    Standard(BufWriter<Stdout>),
    File { file: OutputFile, path: PathBuf, _listed: Listed },
}

fn is_standard(path: &Path) -> bool {
    ["-", "/dev/stdout", "/dev/fd/1", "/proc/self/fd/1"].iter().any(|name| path == Path::new(name))
}

/// Whether `path` is standard output or another stream, whose name says nothing of a format.
pub fn is_stream(path: &Path) -> bool {
    is_standard(path) || OutputFile::is_stream(path)
}

impl Output {
    pub fn standard() -> Self {
        Self::Standard(BufWriter::with_capacity(32 << 10, io::stdout()))
    }

    /// Starts the file `path`, or standard output for `-`.
    pub fn create(path: &Path) -> Result<Self> {
        if is_standard(path) {
            return Ok(Self::standard());
        }
        let (file, _listed) = interrupt::create(path)?;
        Ok(Self::File { file, path: path.into(), _listed })
    }

    /// Starts a command's only file, unless it is one of the command's inputs.
    pub fn create_beside(
        path: &Path,
        inputs: impl IntoIterator<Item = impl AsRef<Path>>,
        overwrite_input: bool,
    ) -> Result<Self> {
        let shown = path.display();
        if path.is_dir() {
            return Err(usage(format!("{shown} is a folder, and this output is one file")));
        }
        if !overwrite_input
            && !is_stream(path)
            && let Ok(real) = path.canonicalize()
            && inputs.into_iter().any(|it| it.as_ref().canonicalize().is_ok_and(|it| it == real))
        {
            return Err(usage(is_an_input(path)));
        }
        Self::create(path)
    }

    pub fn is_terminal(&self) -> bool {
        matches!(self, Self::Standard(sink) if sink.get_ref().is_terminal())
    }

    /// Lets the reader of standard output see what has been written so far.
    pub fn show(&mut self) -> io::Result<()> {
        if let Self::Standard(_) = self { self.flush() } else { Ok(()) }
    }

    /// Gives the file its name. Dropping it instead leaves nothing behind.
    pub fn commit(mut self) -> Result<()> {
        self.show()?;
        match self {
            Self::Standard(_) => Ok(()),
            Self::File { file, .. } => Ok(file.commit()?),
        }
    }

    pub fn commit_structure(mut self, structure: &Structure, format: Format) -> Result<()> {
        if matches!(format, Format::Sdf | Format::Mol) && structure.format() != Some(Format::Sdf) {
            // These formats list every bond, which only a protein knows.
            let protein = Protein::new(structure.clone());
            protein.structure().write_to(&mut self, format)?;
            let is_unknown = |bond: &Bond| bond.kind == BondKind::Covalent && bond.order.is_none();
            if let unknown @ 1.. = protein.bonds().filter(is_unknown).count() {
                let bonds = count(unknown, "bond");
                say(
                    "warning",
                    format_args!("the input gives no order for {bonds}; the output says \"any\""),
                );
            }
        } else {
            structure.write_to(&mut self, format)?;
        }
        self.commit()
    }

    /// Runs `action` on the sink, and names the output in its error.
    fn attempt<T>(
        &mut self,
        action: impl FnOnce(&mut dyn Write) -> io::Result<T>,
    ) -> io::Result<T> {
        let (outcome, name) = match self {
            Self::Standard(sink) => (action(sink), Path::new("standard output")),
            Self::File { file, path, .. } => (action(file), path.as_path()),
        };
        outcome
            .map_err(|cause| io::Error::new(cause.kind(), format!("{}: {cause}", name.display())))
    }
}

impl Write for Output {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.attempt(|sink| sink.write(bytes))
    }

    fn flush(&mut self) -> io::Result<()> {
        self.attempt(|sink| sink.flush())
    }
}

impl Seek for Output {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        match self {
            Self::Standard(_) => Err(ErrorKind::NotSeekable.into()),
            Self::File { file, .. } => file.seek(to),
        }
    }
}

pub fn is_an_input(path: &Path) -> String {
    format!("{} is an input; choose another output, or add --overwrite-input", path.display())
}

fn io_kind(error: &anyhow::Error) -> Option<ErrorKind> {
    match error.downcast_ref() {
        Some(crate::Error::Io { cause, .. }) => Some(cause.kind()),
        _ => error.downcast_ref().map(io::Error::kind),
    }
}

/// Whether the reader of our output has gone, as `head` does.
pub fn is_closed_pipe(error: &anyhow::Error) -> bool {
    io_kind(error) == Some(ErrorKind::BrokenPipe)
}

/// Passes over a closed pipe, where a file is still to be written.
pub fn excuse_closed_pipe(written: Result<(), impl Into<anyhow::Error>>) -> Result<()> {
    written
        .map_err(Into::into)
        .or_else(|error| if is_closed_pipe(&error) { Ok(()) } else { Err(error) })
}

pub fn is_full_disk(error: &anyhow::Error) -> bool {
    matches!(io_kind(error), Some(ErrorKind::StorageFull | ErrorKind::QuotaExceeded))
}

#[derive(Clone, Copy, ValueEnum)]
pub enum FormatChoice {
    Pdb,
    #[value(alias = "mmcif")]
    Cif,
    Gro,
    Pqr,
    Sdf,
    Mol,
}

impl FormatChoice {
    pub fn extension(self) -> &'static str {
        match self {
            Self::Pdb => "pdb",
            Self::Cif => "cif",
            Self::Gro => "gro",
            Self::Pqr => "pqr",
            Self::Sdf => "sdf",
            Self::Mol => "mol",
        }
    }
}

impl From<FormatChoice> for Format {
    fn from(choice: FormatChoice) -> Self {
        match choice {
            FormatChoice::Pdb => Self::Pdb,
            FormatChoice::Cif => Self::Mmcif,
            FormatChoice::Gro => Self::Gro,
            FormatChoice::Pqr => Self::Pqr,
            FormatChoice::Sdf => Self::Sdf,
            FormatChoice::Mol => Self::Mol,
        }
    }
}

/// The format that `path` names, or else the one chosen. A stream is PDB unless told.
pub fn structure_format(path: &Path, choice: Option<FormatChoice>) -> Result<Format> {
    let formats = [Format::of_path(path), choice.map(Format::from)];
    choose_format(path, formats, Format::Pdb, ".pdb, .cif or .sdf")
}

fn choose_format<F: PartialEq>(
    path: &Path,
    named_and_chosen: [Option<F>; 2],
    of_stream: F,
    endings: &str,
) -> Result<F> {
    let shown = path.display();
    match named_and_chosen {
        [Some(named), Some(chosen)] if named != chosen => {
            Err(usage(format!("{shown} is not named for the format that --format gives")))
        }
        [Some(format), _] | [_, Some(format)] => Ok(format),
        _ if is_stream(path) => Ok(of_stream),
        _ => Err(usage(format!("{shown}: the name must end in {endings}, then .gz if wanted"))),
    }
}

/// Where a command that makes one structure file writes it.
#[derive(Args)]
pub struct StructureOutput {
    /// The file to write: .pdb, .cif or .sdf, then .gz if wanted; `-` is standard output
    #[arg(short = 'o', long = "output", value_name = "OUT")]
    pub path: PathBuf,
    /// The format, where the output's name does not give it [default for `-`: pdb]
    #[arg(long, value_enum, ignore_case = true)]
    format: Option<FormatChoice>,
    /// Allow the output to replace an input
    #[arg(long)]
    overwrite_input: bool,
}

impl StructureOutput {
    pub fn format(&self) -> Result<Format> {
        structure_format(&self.path, self.format)
    }

    pub fn create(&self, inputs: impl IntoIterator<Item = impl AsRef<Path>>) -> Result<Output> {
        Output::create_beside(&self.path, inputs, self.overwrite_input)
    }

    /// Where a report goes: standard output, unless the structure is going there.
    pub fn report(&self) -> Box<dyn Write> {
        report_beside(&self.path)
    }
}

fn report_beside(output: &Path) -> Box<dyn Write> {
    if is_standard(output) { Box::new(io::stderr()) } else { Box::new(Output::standard()) }
}

#[derive(Clone, Copy, ValueEnum)]
enum FrameFormatChoice {
    Pdb,
    #[value(alias = "mmcif")]
    Cif,
    Sdf,
    Npy,
    Xtc,
    Dcd,
}

impl From<FrameFormatChoice> for FrameFormat {
    fn from(choice: FrameFormatChoice) -> Self {
        match choice {
            FrameFormatChoice::Pdb => Self::Models(Format::Pdb),
            FrameFormatChoice::Cif => Self::Models(Format::Mmcif),
            FrameFormatChoice::Sdf => Self::Models(Format::Sdf),
            FrameFormatChoice::Npy => Self::Npy,
            FrameFormatChoice::Xtc => Self::Xtc,
            FrameFormatChoice::Dcd => Self::Dcd,
        }
    }
}

/// Where a command that makes many conformers of one structure writes them, with a `FrameWriter`.
#[derive(Args)]
pub struct FrameOutput {
    /// The file to write: .xtc, .dcd or .npy, or .pdb, .cif or .sdf, then .gz if wanted; `-` is standard
    /// output
    #[arg(short = 'o', long = "output", value_name = "OUT")]
    path: PathBuf,
    /// The format, where the output's name does not give it [default for `-`: pdb]
    #[arg(long, value_enum, ignore_case = true)]
    format: Option<FrameFormatChoice>,
    /// Allow the output to replace an input
    #[arg(long)]
    overwrite_input: bool,
}

impl FrameOutput {
    pub fn format(&self) -> Result<FrameFormat> {
        let (named, chosen) = (FrameFormat::of_path(&self.path), self.format.map(Into::into));
        let endings = ".xtc, .dcd or .npy, or in .pdb, .cif or .sdf";
        choose_format(&self.path, [named, chosen], FrameFormat::Models(Format::Pdb), endings)
    }

    pub fn create(&self, inputs: impl IntoIterator<Item = impl AsRef<Path>>) -> Result<Output> {
        Output::create_beside(&self.path, inputs, self.overwrite_input)
    }

    /// Where a report goes: standard output, unless the conformers are going there.
    pub fn report(&self) -> Box<dyn Write> {
        report_beside(&self.path)
    }
}

/// Where a command that prints a table writes it.
#[derive(Args)]
pub struct TableOutput {
    /// Write to this file instead of standard output; gzipped if it ends in .gz
    #[arg(short = 'o', long = "output", value_name = "OUT", default_value = "-")]
    #[arg(hide_default_value = true)]
    pub path: PathBuf,
    /// Allow an output to replace an input
    #[arg(long)]
    pub overwrite_input: bool,
}

impl TableOutput {
    pub fn create(&self, inputs: impl IntoIterator<Item = impl AsRef<Path>>) -> Result<Output> {
        let shown = self.path.display();
        // `-o *.pdb`, with the output's name forgotten, would replace the first structure.
        if Format::of_path(&self.path).is_some() {
            return Err(usage(format!(
                "{shown} is a structure's name, and this output is a table"
            )));
        }
        let plain = without(&self.path, "gz");
        if ["npy", "xtc", "dcd"].iter().any(|it| has_extension(&plain, it)) {
            return Err(usage(format!(
                "{shown}: this output is a table; write .csv, or with --trajectory a plain .npy file"
            )));
        }
        if ["tsv", "xlsx", "xls", "ods", "parquet"].iter().any(|it| has_extension(&plain, it)) {
            return Err(usage(format!("{shown}: kinscan does not write that format")));
        }
        Output::create_beside(&self.path, inputs, self.overwrite_input)
    }
}
