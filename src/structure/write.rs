//! Writing a structure, or many conformers of one, in any format.

use std::io::Write;
use std::path::Path;

use super::output::is_gzip_name;
use super::source::{Changes, Records};
use super::{Model, OutputFile, Structure, gro, mmcif, pdb, sdf};
use crate::error::check_length;
use crate::text::in_file;
use crate::{Error, Result};

/// A structure file format.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Format {
    /// The fixed-column PDB format.
    Pdb,
    /// PDBx/mmCIF.
    Mmcif,
    /// The format of GROMACS. Only a structure that was read from it can be written in it.
    Gro,
    /// PDB with partial charges and radii. Only a structure that was read from it can be written in it.
    Pqr,
    /// MDL's format for small molecules, with a record for each model. It lists every bond, so the
    /// structure must have been read from it or be a `Protein`'s.
    Sdf,
    /// One record of SDF, without its data items. Reading it gives a structure whose format is `Sdf`.
    Mol,
}

impl Format {
    /// The format that a file's name implies: `.pdb`, `.ent` and `.pdb1`, `.pdb2` and so on,
    /// `.cif` and `.mmcif`, `.gro`, `.pqr`, `.sdf` and `.sd`, or `.mol`, in any case, with or without `.gz`.
    pub fn of_path(path: impl AsRef<Path>) -> Option<Self> {
        let path = path.as_ref();
        let name = if is_gzip_name(path) { Path::new(path.file_stem()?) } else { path };
        let extension = name.extension()?.to_str()?.to_ascii_lowercase();
        match extension.trim_end_matches(|letter: char| letter.is_ascii_digit()) {
            "pdb" | "ent" => Some(Self::Pdb),
            "cif" | "mmcif" => Some(Self::Mmcif),
            "gro" => Some(Self::Gro),
            "pqr" => Some(Self::Pqr),
            "sdf" | "sd" => Some(Self::Sdf),
            // MOL2 is another format.
            "mol" if extension == "mol" => Some(Self::Mol),
            _ => None,
        }
    }
}

impl Structure {
    /// Writes the file `path`, whole or not at all, in the [format of its name](Format::of_path).
    ///
    /// # Errors
    /// [`Error::InvalidInput`] if the name implies no format, and else as for
    /// [`write_to`](Self::write_to). A file that is already there is then unchanged.
    pub fn write(&self, path: impl AsRef<Path>) -> Result<()> {
        let path = path.as_ref();
        let format = Format::of_path(path).ok_or_else(|| {
            let path = path.display();
            Error::InvalidInput(format!(
                "{path}: the name must end in .pdb, .cif or .sdf, then .gz if wanted"
            ))
        })?;
        let mut file = OutputFile::create(path)?;
        self.write_to(&mut file, format).map_err(|error| in_file(error, path))?;
        file.commit()
    }

    /// Writes the structure as text, in large pieces. In the format that it was read from, that keeps
    /// every record of its file that is still true; in another, the sequences and the bonds.
    ///
    /// # Errors
    /// [`Error::Unrepresentable`] if the format cannot hold a name or number, or a position is not
    /// finite; [`Error::Io`] if `out` fails. Some text may have been written by then.
    pub fn write_to(&self, mut out: impl Write, format: Format) -> Result<()> {
        write_models(self, &mut out, format)
    }
}

fn write_models(structure: &Structure, out: &mut dyn Write, format: Format) -> Result<()> {
    let mut numbers = std::collections::HashSet::new();
    if let Some(model) = structure.models().iter().find(|model| !numbers.insert(model.number)) {
        return Err(Error::Unrepresentable(format!("two models have the number {}", model.number)));
    }
    let single = matches!(structure.models(), [Model { number: 1, .. }]);
    let changes = Changes::new(structure, structure.positions(), false);
    let mut writer = FormatWriter::start(&changes, structure, format, !single)?;
    for model in structure.models() {
        writer.model(out, model, model.number, structure.positions())?;
    }
    writer.finish(out)
}

/// Writes conformers of a one-model structure as models 1, 2, 3 and so on, holding none of them.
///
/// Of the file's other records it keeps those about the parts that the first conformer leaves as they
/// were, and no anisotropic displacements.
///
/// ```
/// use kinscan::structure::{ConformerWriter, Format, Structure};
///
/// let structure = Structure::read("data/1ubq.pdb.gz")?;
/// let mut writer = ConformerWriter::new(&structure, Vec::new(), Format::Mmcif)?;
/// for shift in [0.0, 1.0, 2.0] {
///     let moved: Vec<_> = structure.positions().iter().map(|&[x, y, z]| [x + shift, y, z]).collect();
///     writer.write(&moved)?;
/// }
/// assert_eq!(Structure::from_bytes(&writer.finish()?)?.models().len(), 3);
/// # Ok::<(), kinscan::Error>(())
/// ```
pub struct ConformerWriter<'a, W> {
    structure: &'a Structure,
    format: Format,
    /// Started with the first conformer.
    writer: Option<FormatWriter<'a>>,
    out: W,
    written: i32,
}

impl<'a, W: Write> ConformerWriter<'a, W> {
    /// Starts a file with the atoms, links and cell of `structure`. For a file on disk, pass an
    /// [`OutputFile`] and commit what [`finish`](Self::finish) returns.
    ///
    /// # Errors
    /// If `structure` has several models.
    pub fn new(structure: &'a Structure, out: W, format: Format) -> Result<Self> {
        if let count @ 2.. = structure.models().len() {
            let cause =
                format!("conformers are written of one model, but the structure has {count}");
            return Err(Error::InvalidInput(cause));
        }
        Ok(Self { structure, format, writer: None, out, written: 0 })
    }

    /// Adds a model.
    ///
    /// # Errors
    /// Unless there is one position for each atom, and as for [`Structure::write_to`].
    pub fn write(&mut self, positions: &[[f64; 3]]) -> Result<()> {
        check_length("positions", positions.len(), self.structure.atoms().len())?;
        let number = self.written.checked_add(1);
        self.written = number.ok_or_else(|| Error::Unrepresentable("too many models".into()))?;
        let writer = match &mut self.writer {
            Some(writer) => writer,
            None => {
                let changes = Changes::new(self.structure, positions, true);
                self.writer.insert(FormatWriter::start(
                    &changes,
                    self.structure,
                    self.format,
                    true,
                )?)
            }
        };
        writer.model(&mut self.out, &self.structure.models()[0], self.written, positions)
    }

    /// Ends the file, and returns the output.
    ///
    /// # Errors
    /// If no conformer was written, or the output fails.
    pub fn finish(mut self) -> Result<W> {
        let none = || Error::InvalidInput("there is no conformer to write".into());
        self.writer.ok_or_else(none)?.finish(&mut self.out)?;
        Ok(self.out)
    }
}

/// A format's writer, with the text that has not gone out yet.
struct FormatWriter<'a> {
    writer: AnyWriter<'a>,
    text: Vec<u8>,
}

enum AnyWriter<'a> {
    Pdb(pdb::Writer<'a>),
    Mmcif(mmcif::Writer<'a>),
    Gro(gro::Writer<'a>),
    Sdf(sdf::Writer<'a>),
}

impl<'a> FormatWriter<'a> {
    fn start(
        changes: &Changes,
        structure: &'a Structure,
        format: Format,
        model_records: bool,
    ) -> Result<Self> {
        let mut text = Vec::with_capacity(2 * PIECE);
        let writer = match (format, structure.records()) {
            (Format::Mmcif, _) => {
                AnyWriter::Mmcif(mmcif::Writer::start(changes, structure, &mut text))
            }
            (Format::Gro, Records::Gro(carried)) => {
                AnyWriter::Gro(gro::Writer::start(changes, structure, carried))
            }
            (Format::Sdf | Format::Mol, _) => {
                AnyWriter::Sdf(sdf::Writer::start(structure, format == Format::Mol)?)
            }
            _ if format == Format::Pdb || structure.format() == Some(format) => {
                let style = (model_records, format == Format::Pqr);
                AnyWriter::Pdb(pdb::Writer::start(changes, structure, style, &mut text)?)
            }
            _ => {
                let name = format!("{format:?}").to_uppercase();
                return Err(Error::Unrepresentable(format!(
                    "only a structure that was read from {name} is written as {name}; write PDB or mmCIF"
                )));
            }
        };
        Ok(Self { writer, text })
    }

    /// `positions` is indexed as the structure's atoms are.
    fn model(
        &mut self,
        out: &mut dyn Write,
        model: &Model,
        number: i32,
        positions: &[[f64; 3]],
    ) -> Result<()> {
        let mut sink = Sink { text: &mut self.text, out };
        match &mut self.writer {
            AnyWriter::Pdb(writer) => writer.model(&mut sink, model, number, positions),
            AnyWriter::Mmcif(writer) => writer.model(&mut sink, model, number, positions),
            AnyWriter::Gro(writer) => writer.model(&mut sink, model, positions),
            AnyWriter::Sdf(writer) => writer.model(&mut sink, model, positions),
        }
    }

    fn finish(mut self, out: &mut dyn Write) -> Result<()> {
        match self.writer {
            AnyWriter::Pdb(writer) => writer.finish(&mut self.text),
            AnyWriter::Mmcif(writer) => writer.finish(&mut self.text),
            AnyWriter::Gro(_) | AnyWriter::Sdf(_) => {}
        }
        let written = out.write_all(&self.text).and_then(|()| out.flush());
        written.map_err(|cause| Error::Io { path: None, cause })
    }
}

/// Bytes gathered before each write.
const PIECE: usize = 32 << 10;

/// Where a format's writer puts a model.
pub(super) struct Sink<'a> {
    pub text: &'a mut Vec<u8>,
    out: &'a mut dyn Write,
}

impl Sink<'_> {
    /// Sends the text on, once there is enough of it.
    #[inline]
    pub fn spill(&mut self) -> Result<()> {
        if self.text.len() >= PIECE {
            self.out.write_all(self.text).map_err(|cause| Error::Io { path: None, cause })?;
            self.text.clear();
        }
        Ok(())
    }
}

/// Refuses a position that no reader would take back.
#[inline]
pub(super) fn check_position(structure: &Structure, atom: usize, position: [f64; 3]) -> Result<()> {
    if position.iter().all(|value| value.abs() <= super::limits::MAX_COORDINATE) {
        return Ok(());
    }
    let atom = structure.describe_atom(atom);
    Err(Error::Unrepresentable(format!(
        "atom {atom} is at {position:?}, which is not finite or too far out"
    )))
}

/// Appends a line of free text. It may come first in a file, which must not then pass for gzip.
pub(super) fn push_title(out: &mut Vec<u8>, line: &[u8]) {
    out.extend(line.starts_with(&crate::text::GZIP_MAGIC).then_some(b' '));
    out.extend([line, b"\n"].concat());
}
