//! From the labels that users write to indices, and back.

use crate::protein::select::ranges::RangeIndex;
use crate::protein::{Protein, ResidueId, ResidueRange};
use crate::{Error, Result};

impl Protein {
    /// The labels of one of the structure's residues.
    ///
    /// # Panics
    /// If there is no such residue.
    pub fn residue_id(&self, residue: usize) -> ResidueId {
        let run = &self.structure.residues()[residue];
        let chain = self.structure.chains()[self.structure.chain_of(run.atoms().start)].id;
        ResidueId { chain, number: run.number, insertion_code: run.insertion_code }
    }

    /// The index of the residue called `id` in each model that has it. A chain's residue wins over a
    /// ligand of the same number, and that over a water.
    ///
    /// # Errors
    /// If no model has it, or one has two.
    pub fn find_residue(&self, id: ResidueId) -> Result<Vec<usize>> {
        let namesakes = self.namesakes(id);
        if namesakes.is_empty() {
            return Err(self.absent(id.into()));
        }
        let by_model =
            namesakes.chunk_by(|&one, &other| self.model_of(one) == self.model_of(other));
        by_model
            .map(|namesakes| {
                let standing = |&residue: &usize| {
                    let water = self.structure.residues()[residue].is_water();
                    (self.chemistry().roles[residue].polymer, !water)
                };
                let best = namesakes.iter().map(standing).max();
                let mut equals = namesakes.iter().filter(|&one| Some(standing(one)) == best);
                match (equals.next(), equals.count()) {
                    (Some(&residue), 0) => Ok(residue),
                    (_, others) => Err(Error::InvalidInput(format!(
                        "{} residues are called {id}: name the segment in place of the chain, or \
                         give the chains different ids",
                        others + 1
                    ))),
                }
            })
            .collect()
    }

    /// The index of a residue's atom in the first model that has the residue; its first altloc.
    ///
    /// # Errors
    /// If there is no such residue or atom.
    pub fn find_atom(&self, residue: ResidueId, name: &str) -> Result<usize> {
        let residue = self.find_residue(residue)?[0];
        let mut atoms =
            self.chemistry().atoms_of(&self.structure, residue).map(|atom| atom as usize);
        atoms.find(|&atom| self.structure.atoms()[atom].name == name).ok_or_else(|| {
            Error::InvalidInput(format!("{} has no atom {name}", self.describe_residue(residue)))
        })
    }

    /// The indices of the residues in `range`, in all models.
    ///
    /// Where both ends exist, those are the chain's residues from one to the other in the file's
    /// order, whatever their numbers. Otherwise they are those whose numbers lie between.
    ///
    /// # Errors
    /// If there are none.
    pub fn find_range(&self, range: ResidueRange) -> Result<Vec<usize>> {
        RangeIndex::new(self).find(range)
    }

    /// Every residue called `id`, in file order, without further residue types at one position.
    pub(in crate::protein) fn namesakes(&self, id: ResidueId) -> Vec<usize> {
        let index = self.topology.residue_index.get_or_init(|| self.index_residues());
        let start = index.partition_point(|&(other, _)| other < id);
        let matches = index[start..].iter().take_while(|&&(other, _)| other == id);
        matches.map(|&(_, residue)| residue as usize).collect()
    }

    fn index_residues(&self) -> Vec<(ResidueId, u32)> {
        let mut index = Vec::with_capacity(self.structure.residues().len());
        for chain in self.structure.chains() {
            let segment = Some(chain.segment_id).filter(|id| !id.is_empty() && *id != chain.id);
            for run in chain.residues() {
                if self.is_first_run(run) && !self.chemistry().roles[run].alternate {
                    let residue = &self.structure.residues()[run];
                    let (number, insertion_code) = (residue.number, residue.insertion_code);
                    for chain in std::iter::once(chain.id).chain(segment) {
                        index.push((ResidueId { chain, number, insertion_code }, run as u32));
                    }
                }
            }
        }
        index.sort_unstable();
        index
    }

    pub(super) fn is_first_run(&self, run: usize) -> bool {
        self.chemistry().is_first_run(&self.structure, run)
    }

    /// The index of a residue's model.
    pub(in crate::protein) fn model_of(&self, residue: usize) -> usize {
        self.structure.model_of(self.structure.residues()[residue].atoms().start)
    }

    /// `A:30 (ILE)`, with the model if there are several.
    pub(in crate::protein) fn describe_residue(&self, residue: usize) -> String {
        let text =
            format!("{} ({})", self.residue_id(residue), self.structure.residues()[residue].name);
        match self.structure.models() {
            [_] => text,
            models => format!("{text} of model {}", models[self.model_of(residue)].number),
        }
    }

    /// The error for residues that are not there, which says what is.
    pub(super) fn absent(&self, range: ResidueRange) -> Error {
        let chains = &self.structure.chains()[self.structure.models()[0].chains()];
        let own = chains.iter().find(|chain| chain.id == range.chain);
        let is_backwards = range.ends.is_some_and(|[first, last]| first > last);
        Error::InvalidInput(if own.is_some() && is_backwards {
            format!("the range {range} runs backwards")
        } else if own.is_none() && range.chain.contains(',') {
            format!("{range} looks like a list: give each of its items separately")
        } else if let Some(chain) = own {
            let [first, last] = [chain.residues().start, chain.residues().end - 1]
                .map(|residue| self.residue_id(residue));
            format!("there is no residue {range}: the chain runs from {first} to {last}")
        } else {
            let mut ids: Vec<_> = chains.iter().map(|chain| format!("{:?}", chain.id)).collect();
            ids.sort();
            ids.dedup();
            let more = if ids.len() > 30 { ", …" } else { "" };
            let ids = ids[..ids.len().min(30)].join(", ");
            format!("there is no chain {:?} for {range}: the chains are {ids}{more}", range.chain)
        })
    }
}
