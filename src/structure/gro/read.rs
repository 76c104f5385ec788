//! Reading a GRO file.

use nalgebra::Vector3;

use super::{Carried, LABELS, WRAP};
use crate::structure::assemble::Assembler;
use crate::structure::source::Records;
use crate::structure::{Atom, Cell, Name, Structure, text};

/// The columns of each number, which GROMACS finds from the distance between the decimal points.
fn width(line: &[u8]) -> Option<usize> {
    let mut points = memchr::memchr_iter(b'.', line.get(LABELS..)?);
    let [x, y, z] = [points.next()?, points.next()?, points.next()?];
    Some(y - x).filter(|&width| x == 4 && z - y == width && (6..=13).contains(&width))
}

/// Whether these are a GRO file's count and its first atom.
pub fn is_recognised(count: &[u8], atom: &[u8]) -> bool {
    let has_position = memchr::memchr_iter(b'.', atom).count() >= 3 && atom.len() > LABELS;
    text::integer(count).is_some() && has_position && text::integer(&atom[..5]).is_some()
}

/// What the next line must be.
#[derive(Clone, Copy)]
enum Next {
    Title,
    Count,
    Atoms(usize),
    Box,
}

/// The GRO parser.
pub struct Reader {
    assembler: Assembler,
    carried: Carried,
    next: Next,
    title: Vec<u8>,
    /// The bytes in the titles and boxes of all frames.
    title_bytes: usize,
    /// The last atom's first ten columns, its residue's number, and whether that residue ends a chain.
    residue: Option<([u8; 10], i32, bool)>,
}

impl Reader {
    pub fn new(expected_atoms: usize) -> Self {
        let (assembler, carried) = (Assembler::with_capacity(expected_atoms), Carried::default());
        Self {
            assembler,
            carried,
            next: Next::Title,
            title: Vec::new(),
            title_bytes: 0,
            residue: None,
        }
    }

    pub fn atom_count(&self) -> usize {
        self.assembler.atom_count()
    }

    pub fn carried_bytes(&self) -> usize {
        self.title_bytes
    }

    pub fn line(&mut self, line: &[u8]) -> Result<(), String> {
        self.next = match self.next {
            Next::Count if !line.trim_ascii().is_empty() => {
                let count = text::integer(line).filter(|&count| count > 0);
                let shown = || format!("the number of atoms {} is not above 0", text::shown(line));
                self.assembler.begin_model(None);
                self.residue = None;
                Next::Atoms(count.ok_or_else(shown)? as usize)
            }
            // Blank lines may follow the last frame.
            Next::Count => Next::Count,
            Next::Title => {
                line.trim_ascii_end().clone_into(&mut self.title);
                Next::Count
            }
            Next::Atoms(left) => {
                self.atom(line, left)?;
                if left > 1 { Next::Atoms(left - 1) } else { Next::Box }
            }
            Next::Box => {
                let (first, title) =
                    (self.assembler.model_start(), std::mem::take(&mut self.title));
                if let Some(cell) = cell(line)? {
                    self.assembler.set_cell(first, cell);
                }
                self.title_bytes += title.len() + line.len();
                self.carried.frames.push((first, title, line.trim_ascii_end().into()));
                Next::Title
            }
        };
        Ok(())
    }

    fn atom(&mut self, line: &[u8], left: usize) -> Result<(), String> {
        let fits = |width: &usize| line.len() >= LABELS + 3 * width;
        let Some((width, number)) =
            width(line).filter(fits).zip(line.get(..5).and_then(text::integer))
        else {
            return Err(format!(
                "this is not a whole GRO atom in its columns, though the frame's count says that {left} more follow"
            ));
        };
        let mut fields = line[LABELS..].chunks_exact(width);
        let mut position = [0.0; 3];
        for (axis, field) in fields.by_ref().take(3).enumerate() {
            // Rounding takes off what multiplying by ten adds to a decimal fraction.
            position[axis] = (text::coordinate(field, axis)? * 1e10).round() / 1e9;
        }
        let mut velocity = fields.map(|field| text::decimal(field).map(|value| value as f32));
        if let [Some(x), Some(y), Some(z)] = [(); 3].map(|()| velocity.next().flatten())
            && self.carried.velocities.len() == self.atom_count()
        {
            self.carried.velocities.push([x, y, z]);
        }
        self.carried.width = self.carried.width.max(width);

        let labels = *line.first_chunk().expect("the numbers come after the labels");
        if self.residue.is_none_or(|last| last.0 != labels) {
            // There are no chain ids. A chain ends at a last oxygen, or where the numbers start over.
            if self
                .residue
                .is_some_and(|(_, last, ends)| ends || (number < last && last < WRAP - 1))
            {
                self.assembler.terminate_chain();
            }
            self.assembler.enter_chain(Name::default(), Name::default());
            self.assembler.begin_residue(Name::parse(&line[5..10])?, Some(number), None);
            self.residue = Some((labels, number, false));
        }
        let name = Name::parse(&line[10..15])?;
        if let Some((_, _, ends)) = &mut self.residue {
            *ends |= matches!(name.as_str(), "OXT" | "OC2" | "OT2" | "H3T");
        }
        let element = self.assembler.infer_element(name, false);
        self.assembler.add_atom(Atom::new(name, element), position)
    }

    pub fn finish(mut self) -> Result<Structure, String> {
        if matches!(self.next, Next::Atoms(_) | Next::Box) {
            return Err("the file is truncated: its last frame lacks atoms or its box".into());
        }
        if self.carried.velocities.len() < self.atom_count() {
            self.carried.velocities = Vec::new();
        }
        self.assembler.finish(Records::Gro(self.carried), |_| Ok(()))
    }
}

/// The cell of a box's three lengths or nine components. A run in vacuum has zeros.
fn cell(line: &[u8]) -> Result<Option<Cell>, String> {
    let words = line.split(u8::is_ascii_whitespace).filter(|word| !word.is_empty());
    let in_range = |word| text::decimal(word).filter(|value| value.abs() < 1e8);
    let numbers: Option<Vec<f64>> = words.map(in_range).collect();
    // Numbers that fill their ten columns run into each other.
    let numbers = numbers.or_else(|| line.trim_ascii_end().chunks(10).map(in_range).collect());
    let [a, b, c] = match numbers.as_deref() {
        Some(&[x, y, z]) => [[x, 0.0, 0.0], [0.0, y, 0.0], [0.0, 0.0, z]],
        Some(&[ax, by, cz, ay, az, bx, bz, cx, cy]) => [[ax, ay, az], [bx, by, bz], [cx, cy, cz]],
        _ => {
            let cause =
                "this is not a box of 3 or 9 numbers: is the frame's count of atoms too small?";
            return Err(cause.into());
        }
    }
    .map(Vector3::from);
    let rounded = |value: f64| (value * 1e6).round() / 1e6;
    let lengths = [a, b, c].map(|edge| rounded(10.0 * edge.norm()));
    let angles = [b.angle(&c), a.angle(&c), a.angle(&b)].map(|angle| rounded(angle.to_degrees()));
    Ok((!lengths.contains(&0.0)).then(|| Cell::new(lengths, angles)))
}
