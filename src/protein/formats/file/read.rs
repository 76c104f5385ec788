//! Reading the internal-coordinate file, which a person or a script may have edited.

use std::collections::HashMap;
use std::path::Path;

use serde_json::Value;

use super::InternalCoordinates;
use super::schema::{AtomRecord, FORMAT, FileRecord, Header, LinkRecord, VERSION};
use crate::kinematics::{Forest, Joint};
use crate::protein::periodic::Boxes;
use crate::structure::{Atom, Link, Structure, StructureBuilder};
use crate::text::{fault, parse_file};
use crate::{Error, Result};

impl InternalCoordinates {
    /// Reads a file, gzipped or not.
    ///
    /// # Errors
    /// If it cannot be read, or as [`from_json`](Self::from_json).
    pub fn read(path: impl AsRef<Path>) -> Result<Self> {
        parse_file(path.as_ref(), Self::from_json)
    }

    /// Reads a file's text.
    ///
    /// # Errors
    /// If it is malformed, of an unknown version, or has a number that is not finite, a repeated id, a
    /// missing parent, a cycle or a misplaced `reference`. The message names the line or the atom.
    pub fn from_json(text: &str) -> Result<Self> {
        let record = parse(text.trim_start_matches('\u{feff}'))?;
        let chains = record.models.iter().flat_map(|model| &model.chains);
        let atoms: Vec<&AtomRecord> =
            chains.flat_map(|chain| &chain.residues).flat_map(|residue| &residue.atoms).collect();
        let mut nodes = HashMap::with_capacity(atoms.len());
        for (node, atom) in atoms.iter().enumerate() {
            if nodes.insert(atom.id, node).is_some() {
                return Err(fault(None, format!("two atoms have the id {}", atom.id)));
            }
        }
        let labels = labels(&record, &nodes)?;
        let blame = |node: usize, cause: String| {
            fault(None, format!("atom {} ({}) {cause}", atoms[node].id, labels.describe_atom(node)))
        };
        let mut joints = Vec::with_capacity(atoms.len());
        let (mut rows, mut rotations) = (Vec::with_capacity(atoms.len()), Vec::new());
        let mut references = HashMap::new();
        for (node, atom) in atoms.iter().enumerate() {
            let (joint, row) = joint(atom, &nodes).map_err(|cause| blame(node, cause))?;
            if atom.reference {
                let Joint::Bond(parent) = joint else {
                    return Err(blame(node, "is marked as a reference, but has no bond".into()));
                };
                if let Some(sibling) = references.insert(parent, node) {
                    let id = atoms[sibling].id;
                    let cause = format!("is marked as a reference, but so is its sibling {id}");
                    return Err(blame(node, cause));
                }
            }
            joints.push(joint);
            rows.push(row);
            rotations.extend(atom.rotation.map(|[x, y, z]| [x, y, z, 0.0]));
        }
        rows.append(&mut rotations);
        let forest =
            Forest::new(joints.iter().copied()).map_err(|error| match on_cycle(&joints) {
                Some(node) => blame(node, "is its own ancestor: the parents form a cycle".into()),
                None => error,
            })?;
        let forest = forest.with_reference_children(references.into_values())?;
        let boxes = Boxes::new(&labels);
        let is_moved = |node: usize| atoms[node].image != [0; 3];
        if let Some(node) = (0..atoms.len())
            .find(|&it| is_moved(it) && boxes.of_model(labels.model_of(it)).is_none())
        {
            return Err(blame(node, "has an image, but its model has no periodic box".into()));
        }
        let mut images = Vec::new();
        if (0..atoms.len()).any(is_moved) {
            images.extend(atoms.iter().map(|atom| atom.image));
        }
        Ok(Self { labels, forest, internal: rows, images })
    }
}

fn parse(text: &str) -> Result<FileRecord> {
    match serde_json::from_str::<FileRecord>(text) {
        Ok(record) => check_header(&record.format, &record.version).map(|()| record),
        Err(error) => {
            // Another version's records are not faults of this one's.
            if let Ok(header) = serde_json::from_str::<Header>(text) {
                check_header(&header.format, &header.version)?;
            }
            Err(explain(&error, text))
        }
    }
}

fn check_header(format: &Value, version: &Value) -> Result<()> {
    if format != FORMAT {
        Err(fault(None, format!("not an internal-coordinate file: its format is not {FORMAT:?}")))
    } else if !version.is_u64() {
        Err(fault(None, format!("the version must be a plain whole number, and {version} is not")))
    } else if !version.as_u64().is_some_and(|version| (1..=VERSION).contains(&version)) {
        Err(fault(None, format!("unknown version {version}: this kinscan reads 1 to {VERSION}")))
    } else {
        Ok(())
    }
}

fn explain(error: &serde_json::Error, text: &str) -> Error {
    let line = text.lines().nth(error.line().saturating_sub(1)).unwrap_or_default();
    // The word that the parser stopped in.
    let (before, after) = line.split_at_checked(error.column()).unwrap_or_default();
    let start = before.trim_end_matches(char::is_alphabetic).len();
    let word = format!("{}{}", &before[start..], after.get(..3).unwrap_or(after)).to_lowercase();
    let message = error.to_string();
    let message = message.rsplit_once(" at line ").map_or(&*message, |(message, _)| message);
    // JSON has no NaN or Infinity, but Python writes them.
    let cause =
        if word.starts_with("nan") || word.starts_with("inf") || message.contains("out of range") {
            "a number is not finite"
        } else if !text.trim_start().starts_with('{') {
            "not an internal-coordinate file, which is a JSON object"
        } else {
            message
        };
    fault(Some(error.line()), format!("{cause} (column {})", error.column()))
}

/// The structure, with every atom at the origin.
fn labels(record: &FileRecord, nodes: &HashMap<usize, usize>) -> Result<Structure> {
    let mut builder = StructureBuilder::new();
    for model in &record.models {
        builder.begin_model(model.number);
        if let Some(cell) = model.cell.as_ref().or(record.cell.as_ref()) {
            builder.set_cell(cell.into());
        }
        for chain in &model.chains {
            builder.begin_chain(chain.id, chain.segment_id);
            for residue in &chain.residues {
                builder.begin_residue(residue.name, residue.number, residue.insertion_code);
                for &AtomRecord {
                    name,
                    element,
                    altloc,
                    occupancy,
                    b_factor,
                    charge,
                    hetero,
                    ..
                } in &residue.atoms
                {
                    let atom = Atom { name, element, altloc, occupancy, b_factor, charge, hetero };
                    builder.add_atom(atom, [0.0; 3]);
                }
            }
            if chain.terminated {
                builder.terminate_chain();
            }
        }
    }
    for &LinkRecord { atoms, kind, symmetry, order } in &record.links {
        let mut link = Link { atoms, kind, symmetry, order };
        for atom in &mut link.atoms {
            let missing = || fault(None, format!("a link names the atom {atom}, which is missing"));
            *atom = *nodes.get(atom).ok_or_else(missing)?;
        }
        builder.add_link(link);
    }
    builder.set_links_complete(record.links_complete_for == Some(nodes.len()));
    record.component_bonds.iter().for_each(|&bond| builder.add_component_bond(bond));
    record.sequences.iter().for_each(|sequence| builder.add_sequence(sequence.clone()));
    builder.build().map_err(|error| fault(None, error.to_string()))
}

/// How an atom hangs, and its row.
fn joint(atom: &AtomRecord, nodes: &HashMap<usize, usize>) -> Result<(Joint, [f64; 4]), String> {
    let node = |id| nodes.get(&id).copied().ok_or_else(|| format!("has the missing parent {id}"));
    let parent = atom.parent.map(node).transpose()?;
    let bond = [atom.length, atom.angle, atom.torsion, atom.offset];
    match (atom.translation, atom.rotation) {
        (Some([x, y, z]), Some(_)) if bond == [None; 4] => {
            Ok((parent.map_or(Joint::Root, Joint::Jump), [x, y, z, 0.0]))
        }
        (None, None) => {
            let parent = parent.ok_or("has a missing parent, and no translation and rotation")?;
            match bond.iter().position(Option::is_none) {
                None => Ok((Joint::Bond(parent), bond.map(Option::unwrap_or_default))),
                // Many writers turn NaN into null.
                Some(column) => Err(format!(
                    "has no finite {}",
                    ["length", "angle", "torsion", "offset"][column]
                )),
            }
        }
        _ => {
            Err("needs either length, angle, torsion and offset, or translation and rotation"
                .into())
        }
    }
}

/// A node on a cycle, if there is one.
fn on_cycle(joints: &[Joint]) -> Option<usize> {
    let mut visitors = vec![None; joints.len()];
    (0..joints.len()).find_map(|start| {
        let mut node = start;
        while visitors[node].is_none() {
            visitors[node] = Some(start);
            node = joints[node].parent()?;
        }
        (visitors[node] == Some(start)).then_some(node)
    })
}
