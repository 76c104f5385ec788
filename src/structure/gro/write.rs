//! Writing a GRO file.

use super::{Carried, LABELS, WRAP};
use crate::structure::source::Changes;
use crate::structure::write::{Sink, check_position, push_title};
use crate::structure::{Model, Structure, text};
use crate::{Error, Result};

/// The GRO writer, for a structure that was read from that format.
pub struct Writer<'a> {
    structure: &'a Structure,
    carried: &'a Carried,
    has_velocities: bool,
}

impl<'a> Writer<'a> {
    pub fn start(changes: &Changes, structure: &'a Structure, carried: &'a Carried) -> Self {
        Self { structure, carried, has_velocities: carried.has_velocities() && !changes.has_moved }
    }

    pub fn model(&self, sink: &mut Sink, model: &Model, positions: &[[f64; 3]]) -> Result<()> {
        let (structure, Carried { frames, width, velocities }) = (self.structure, self.carried);
        let first = structure.index_in_file(model.atoms().start);
        let (_, title, edges) = &frames[frames.partition_point(|frame| frame.0 <= first) - 1];
        push_title(sink.text, title);
        sink.text.extend(format!("{:5}\n", model.atoms().len()).bytes());
        let misfit = |atom| {
            let atom = structure.describe_atom(atom);
            Error::Unrepresentable(format!(
                "GRO cannot hold atom {atom}; write mmCIF (.cif) instead"
            ))
        };
        for residue in &structure.residues()[model.residues()] {
            for atom in residue.atoms() {
                check_position(structure, atom, positions[atom])?;
                let (name, serial) =
                    (structure.atoms()[atom].name, (atom - model.atoms().start + 1) as i32);
                let labels = format!(
                    "{:5}{:5}{name:>5}{:5}",
                    residue.number % WRAP,
                    residue.name,
                    serial % WRAP
                );
                sink.text.extend_from_slice(labels.as_bytes());
                let decimals = (width - 5) as u32;
                let speeds = self.has_velocities.then(|| velocities[structure.index_in_file(atom)]);
                let speeds = speeds.into_iter().flatten().map(|it| (f64::from(it), decimals + 1));
                for (value, decimals) in
                    positions[atom].map(|it| (it / 10.0, decimals)).into_iter().chain(speeds)
                {
                    let start = sink.text.len();
                    sink.text.resize(start + width, b' ');
                    text::put_fixed(
                        &mut sink.text[start..],
                        text::scaled(value, decimals),
                        decimals,
                    )
                    .filter(|_| labels.len() == LABELS)
                    .ok_or_else(|| misfit(atom))?;
                }
                sink.text.push(b'\n');
                sink.spill()?;
            }
        }
        sink.text.extend([edges, &b"\n"[..]].concat());
        Ok(())
    }
}
