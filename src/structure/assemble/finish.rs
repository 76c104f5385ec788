//! What can be done only when all atoms have come: gathering models, and placing cells and links.

use std::collections::HashMap;
use std::sync::Arc;

use super::Assembler;
use crate::structure::source::{Records, Source};
use crate::structure::{Structure, StructureBuilder, links, pdb};

impl Assembler {
    /// The structure. `add_links` adds those of the format's links that are not records of names.
    pub fn finish(
        mut self,
        records: Records,
        add_links: impl FnOnce(&mut Structure) -> Result<(), String>,
    ) -> Result<Structure, String> {
        let mut source = Source::new(records);
        source.second_entry = self.second_entry;
        if let (count @ 1.., first) = self.unplaced {
            let atoms = if count == 1 { "1 atom".into() } else { format!("{count} atoms") };
            source.warnings.push(format!(
                "left out {atoms} with occupancy 0 and no coordinates, from {first}"
            ));
        }
        let mut pieces = None;
        if self.scattered {
            let (whole, mut order) = (self.builder.finish(), Vec::new());
            self.builder = gather_models(&whole, &mut order);
            pieces = Some((whole, order));
        }
        let bonds = self.components.into_values().flatten().flatten();
        bonds.for_each(|bond| self.builder.add_component_bond(bond));
        let mut structure = self.builder.finish();
        match pieces {
            None => structure.set_source(source),
            Some((mut whole, order)) => {
                whole.set_source(source);
                structure.descend_from(&whole, order.into_iter());
            }
        }
        let labels = Arc::make_mut(&mut structure.labels);
        if self.has_doubtful_chains {
            pdb::rejoin(labels, self.entries.iter_mut().flat_map(|entry| &mut entry.records));
        }
        for (first_atom, cell) in self.cells {
            let model = labels.models.partition_point(|model| model.atoms().start < first_atom);
            if model < labels.models.len() || labels.cells.is_empty() {
                labels.set_cell(model, cell);
            }
        }
        let links = links::resolve(&structure, &self.entries)?;
        structure.set_links(links);
        add_links(&mut structure)?;
        if let Some(tally) = self.tally {
            tally.apply(&mut structure);
        }
        Ok(structure)
    }
}

/// Puts the pieces of each model together, in the order in which the models first appear.
/// `order` gets the old index of each atom.
fn gather_models(structure: &Structure, order: &mut Vec<usize>) -> StructureBuilder {
    let mut ranks = HashMap::new();
    for (index, piece) in structure.models().iter().enumerate() {
        ranks.entry(piece.number).or_insert(index);
    }
    let mut pieces = structure.models().to_vec();
    pieces.sort_by_cached_key(|piece| ranks[&piece.number]);
    let mut builder = StructureBuilder::new();
    for pieces in pieces.chunk_by(|a, b| a.number == b.number) {
        builder.begin_model(pieces[0].number);
        let mut open = None;
        for chain in pieces.iter().flat_map(|piece| &structure.chains()[piece.chains()]) {
            if open.replace((chain.id, chain.segment_id)) != open {
                builder.begin_chain(chain.id, chain.segment_id);
            }
            for residue in &structure.residues()[chain.residues()] {
                builder.begin_residue(residue.name, residue.number, residue.insertion_code);
                order.extend(residue.atoms());
                for index in residue.atoms() {
                    builder.add_atom(structure.atoms()[index], structure.positions()[index]);
                }
            }
            if chain.terminated {
                builder.terminate_chain();
            }
        }
    }
    builder
}
