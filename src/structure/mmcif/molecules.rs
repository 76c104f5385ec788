//! A model's residues as molecules: each polymer, each ligand, and each run of waters.

use std::collections::HashMap;

use super::document::Document;
use super::labels::Label;
use crate::structure::{Chain, Model, Name, Residue, Structure};

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Kind {
    Polymer,
    Ligand,
    Water,
}

pub struct Molecule {
    /// The author's id.
    pub chain: Name,
    pub kind: Kind,
    /// At least one of them is a residue's first run.
    pub residues: Vec<usize>,
}

/// The kind of each entity that the file lists.
pub fn entity_kinds(document: &Document) -> HashMap<Name, Kind> {
    let Some(section) = document.get("_entity") else { return HashMap::new() };
    let (id, kind) = (section.column("id"), section.column("type"));
    let kinds = section.rows().filter_map(|row| {
        let kind = match row.text(kind)?.to_ascii_lowercase().as_slice() {
            b"polymer" => Kind::Polymer,
            b"water" => Kind::Water,
            _ => Kind::Ligand,
        };
        Some((row.name(id)?, kind))
    });
    kinds.collect()
}

/// Whether a file's labels tell its molecules apart. Many programs only repeat the author's chain.
pub fn are_sound(structure: &Structure, labels: &[Label]) -> bool {
    let mut seen = HashMap::new();
    let has_entities = !labels[0].entity.is_empty();
    structure.residues().iter().zip(labels).all(|(residue, label)| {
        // Outside a polymer, a molecule has one kind of residue.
        let own =
            (label.entity, residue.is_water(), label.position.is_none().then_some(residue.name));
        *seen.entry(label.asym).or_insert(own) == own && label.entity.is_empty() != has_entities
    })
}

/// The molecules that a file's labels give.
pub fn given(
    structure: &Structure,
    model: &Model,
    labels: &[Label],
    kinds: &HashMap<Name, Kind>,
) -> Vec<Molecule> {
    let (mut molecules, mut places) = (Vec::<Molecule>::new(), HashMap::new());
    for chain in &structure.chains()[model.chains()] {
        for run in chain.residues() {
            let place = *places.entry(labels[run].asym).or_insert(molecules.len());
            if place == molecules.len() {
                molecules.push(Molecule {
                    chain: chain.id,
                    kind: Kind::Ligand,
                    residues: Vec::new(),
                });
            }
            molecules[place].residues.push(run);
        }
    }
    for Molecule { kind, residues, .. } in &mut molecules {
        let (first, label) = (&structure.residues()[residues[0]], labels[residues[0]]);
        let is_chain = residues.len() > 1 || !structure.atoms()[first.atoms().start].hetero;
        *kind = match kinds.get(&label.entity) {
            Some(&kind) => kind,
            None if first.is_water() => Kind::Water,
            None if label.position.is_some() && is_chain => Kind::Polymer,
            None => Kind::Ligand,
        };
    }
    molecules
}

/// The molecules that the chains and their TER records give. `sequences` are by the chain's id.
pub fn find(
    structure: &Structure,
    model: &Model,
    first_runs: &[usize],
    sequences: &HashMap<Name, Vec<Name>>,
) -> Vec<Molecule> {
    let mut molecules = Vec::<Molecule>::new();
    // For each chain id, the index of its last polymer, and whether a TER has ended that.
    let mut polymers = HashMap::<Name, (usize, bool)>::new();
    for chain in &structure.chains()[model.chains()] {
        let sequence = sequences.get(&chain.id);
        let end = polymer_end(structure, chain, sequence);
        let firsts = |runs: std::ops::Range<usize>| runs.filter(|&run| first_runs[run] == run);
        let mut residues: Vec<usize> = firsts(chain.residues().start..end).collect();
        if let Some(&first) = residues.first() {
            // A new segment id does not end a polymer, and nor does a TER within its sequence.
            let goes_on = |&(index, is_ended): &(usize, bool)| {
                let earlier = &molecules[index].residues;
                let last = earlier[earlier.len() - 1];
                let rises = structure.residues()[last].number < structure.residues()[first].number;
                sequence.is_some_and(|whole| rises && earlier.len() + residues.len() <= whole.len())
                    || (!is_ended
                        && structure.overstretch(last, first).is_some_and(|excess| excess <= 0.0))
            };
            let index =
                polymers.get(&chain.id).copied().filter(goes_on).map_or(molecules.len(), |it| it.0);
            match molecules.get_mut(index) {
                Some(molecule) => molecule.residues.append(&mut residues),
                None => molecules.push(Molecule { chain: chain.id, kind: Kind::Polymer, residues }),
            }
            polymers.insert(chain.id, (index, chain.terminated));
        }
        let others: Vec<usize> = firsts(end..chain.residues().end).collect();
        // Waters that share a number stay apart only in different molecules.
        let are_one = |&before: &usize, &run: &usize| {
            let [one, other] = [before, run].map(|run| &structure.residues()[run]);
            one.is_water()
                && other.is_water()
                && (one.number, one.insertion_code) != (other.number, other.insertion_code)
        };
        molecules.extend(others.chunk_by(are_one).map(|runs| {
            let kind =
                if structure.residues()[runs[0]].is_water() { Kind::Water } else { Kind::Ligand };
            Molecule { chain: chain.id, kind, residues: runs.into() }
        }));
    }
    molecules
}

/// The index past a chain's polymer: up to its TER or else its last ATOM, never past a water, and if its
/// sequence is known, up to the last residue that has a name from that.
fn polymer_end(structure: &Structure, chain: &Chain, sequence: Option<&Vec<Name>>) -> usize {
    let residues = &structure.residues()[chain.residues()];
    let dry = &residues[..residues.iter().position(Residue::is_water).unwrap_or(residues.len())];
    let is_atom_record = |residue: &Residue| !structure.atoms()[residue.atoms().start].hetero;
    let last = match sequence {
        Some(names) => (0..dry.len()).rposition(|at| {
            // A free amino acid is a ligand.
            let run = chain.residues().start + at;
            let is_bonded =
                || at > 0 && structure.overstretch(run - 1, run).is_none_or(|it| it <= 0.0);
            is_atom_record(&dry[at])
                || (names.contains(&dry[at].name) && (chain.terminated || is_bonded()))
        }),
        None if chain.terminated && dry.len() == residues.len() && dry.len() > 1 => {
            Some(dry.len() - 1)
        }
        None => dry.iter().rposition(is_atom_record),
    };
    chain.residues().start + last.map_or(0, |last| last + 1)
}
