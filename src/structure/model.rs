//! `Structure`: the atoms of a file, flat and in its order.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use super::source::Provenance;
use super::{Atom, Cell, Chain, ComponentBond, Link, Model, Residue};
use crate::Result;
use crate::error::check_length;

/// Every atom of every model, in the file's order. There is at least one.
///
/// Models, chains and residues are ranges of indices into flat slices. Clones share everything but
/// the positions. It also carries its file's other records for the writers, which `==` does not compare.
#[derive(Clone, Debug, PartialEq)]
pub struct Structure {
    pub(super) labels: Arc<Labels>,
    pub(super) positions: Vec<[f64; 3]>,
    pub(super) provenance: Provenance,
}

/// Everything but the positions.
#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct Labels {
    pub atoms: Vec<Atom>,
    pub residues: Vec<Residue>,
    pub chains: Vec<Chain>,
    pub models: Vec<Model>,
    pub links: Vec<Link>,
    pub links_are_complete: bool,
    /// Sorted by the residue's name.
    pub component_bonds: Vec<ComponentBond>,
    /// Each cell, after the first model that has it. The first starts at 0, and neighbours differ.
    pub cells: Vec<(usize, Cell)>,
}

impl Structure {
    /// The atoms of all models.
    #[inline]
    pub fn atoms(&self) -> &[Atom] {
        &self.labels.atoms
    }

    /// Each atom's position, in ångströms.
    #[inline]
    pub fn positions(&self) -> &[[f64; 3]] {
        &self.positions
    }

    /// The positions, to move atoms in place. The writers refuse any that are not finite.
    pub fn positions_mut(&mut self) -> &mut [[f64; 3]] {
        self.remember();
        &mut self.positions
    }

    /// The same atoms at new positions. They share everything else.
    ///
    /// # Errors
    /// Unless there is one position for each atom.
    pub fn with_positions(&self, positions: Vec<[f64; 3]>) -> Result<Self> {
        check_length("positions", positions.len(), self.positions.len())?;
        self.remember();
        Ok(Self {
            labels: Arc::clone(&self.labels),
            positions,
            provenance: self.provenance.clone(),
        })
    }

    /// The residues of all models.
    #[inline]
    pub fn residues(&self) -> &[Residue] {
        &self.labels.residues
    }

    /// The chains of all models.
    #[inline]
    pub fn chains(&self) -> &[Chain] {
        &self.labels.chains
    }

    /// The models.
    #[inline]
    pub fn models(&self) -> &[Model] {
        &self.labels.models
    }

    /// The links of all models, model by model.
    pub fn links(&self) -> &[Link] {
        &self.labels.links
    }

    /// Whether the links are known to hold every bond between residues, apart from those along a
    /// standard backbone. Atoms of other residues that touch then merely clash.
    ///
    /// That is so for the structure of a `Protein`, and for a file that was written from one.
    pub fn links_are_complete(&self) -> bool {
        self.labels.links_are_complete
    }

    /// The bonds that the file declares within residues, ordered by the residue's name.
    pub fn component_bonds(&self) -> &[ComponentBond] {
        &self.labels.component_bonds
    }

    /// The unit cell of the first model, if the file has one.
    pub fn cell(&self) -> Option<&Cell> {
        self.model_cell(0)
    }

    /// The cell of the model with this index. A simulation's box changes from frame to frame.
    pub fn model_cell(&self, model: usize) -> Option<&Cell> {
        let cells = &self.labels.cells;
        cells[..cells.partition_point(|it| it.0 <= model)].last().map(|it| &it.1)
    }

    /// Whether the models differ in their cells.
    pub(crate) fn has_several_cells(&self) -> bool {
        self.labels.cells.len() > 1
    }

    /// The index of an atom's residue, by binary search.
    pub fn residue_of(&self, atom: usize) -> usize {
        self.residues().partition_point(|residue| residue.atoms().end <= atom)
    }

    /// The index of an atom's chain, by binary search.
    pub fn chain_of(&self, atom: usize) -> usize {
        self.chains().partition_point(|chain| chain.atoms().end <= atom)
    }

    /// The index of an atom's model, by binary search.
    pub fn model_of(&self, atom: usize) -> usize {
        self.models().partition_point(|model| model.atoms().end <= atom)
    }

    /// An atom's name for messages: `A:52B:SER:OG`, then `.A` for an altloc, then ` of model 2` if
    /// there are several models.
    ///
    /// # Panics
    /// If there is no such atom.
    pub fn describe_atom(&self, atom: usize) -> String {
        let Atom { name, altloc, .. } = self.atoms()[atom];
        let residue = &self.residues()[self.residue_of(atom)];
        let mut text = format!("{}:{}", self.chains()[self.chain_of(atom)].id, residue.number);
        text.extend(residue.insertion_code);
        text += &format!(":{}:{name}", residue.name);
        text.extend(altloc.map(|altloc| format!(".{altloc}")));
        if self.models().len() > 1 {
            text += &format!(" of model {}", self.models()[self.model_of(atom)].number);
        }
        text
    }

    /// For each entry of [`residues`](Self::residues), the index of its residue's first run.
    ///
    /// That is its own index, unless the file lists a residue in pieces: hydrogens after all heavy
    /// atoms, or one altloc after another. A run continues an earlier one of its model if their chain,
    /// segment, name, number and insertion code agree and it repeats none of that residue's atoms. So
    /// residues whose numbers wrap or restart stay distinct. Runs that follow each other may differ in
    /// their segment.
    pub fn first_runs(&self) -> Vec<usize> {
        let mut first_runs: Vec<usize> = (0..self.residues().len()).collect();
        for model in self.models().iter().filter(|model| !self.numbers_rise(model)) {
            let mut latest = HashMap::with_capacity(model.residues().len());
            // The atoms of residues that have met a namesake, filled only then.
            let mut known_atoms = HashSet::new();
            let mut before = None;
            for chain in &self.chains()[model.chains()] {
                for run in chain.residues() {
                    let Residue { name, number, insertion_code, .. } = self.residues()[run];
                    let label = (chain.id, name, number, insertion_code);
                    let key = before.filter(|it: &(_, _)| it.0 == label);
                    let key = *before.insert(key.unwrap_or((label, chain.segment_id)));
                    let (first, listed) = latest.entry(key).or_insert((run, false));
                    if *first == run {
                        continue;
                    }
                    let owner = *first;
                    let atoms_of = |run: usize| {
                        let atoms = &self.atoms()[self.residues()[run].atoms()];
                        atoms.iter().map(move |atom| (owner, atom.name, atom.altloc))
                    };
                    // The usual namesake starts with the same atom, and needs no set.
                    if atoms_of(run).next() != atoms_of(owner).next() {
                        if !std::mem::replace(listed, true) {
                            known_atoms.extend(atoms_of(owner));
                        }
                        if !atoms_of(run).any(|atom| known_atoms.contains(&atom)) {
                            known_atoms.extend(atoms_of(run));
                            first_runs[run] = owner;
                            continue;
                        }
                    }
                    (*first, *listed) = (run, false);
                }
            }
        }
        first_runs
    }

    /// Whether residue numbers rise throughout each chain id, so that no two runs are namesakes.
    fn numbers_rise(&self, model: &Model) -> bool {
        let mut highest = HashMap::new();
        self.chains()[model.chains()].iter().all(|chain| {
            let highest = highest.entry(chain.id).or_insert(None);
            self.residues()[chain.residues()].iter().all(|residue| {
                let position = Some((residue.number, residue.insertion_code));
                std::mem::replace(highest, position) < position
            })
        })
    }
}
