//! The numbers and insertion codes of new residues: those that the file states, or else the free ones.

use super::missing::Request;
use crate::protein::{Protein, ResidueId};
use crate::{Error, Result};

impl Protein {
    /// The labels that the file gives to the residues between two others or beyond one, if there are `count`.
    fn stated_between(
        &self,
        [before, after]: [Option<ResidueId>; 2],
        count: usize,
        request: &Request,
        is_replaced: impl Fn(ResidueId) -> bool,
    ) -> Option<Vec<ResidueId>> {
        let chain = before.or(after)?.chain;
        let mut seen = foldhash::HashSet::default();
        let mut ids = request.labels.to_vec();
        ids.retain(|&id| {
            id.chain == chain
                && before.is_none_or(|it| it.number <= id.number)
                && after.is_none_or(|it| id.number <= it.number)
                && seen.insert(id)
                && (is_replaced(id) || !self.is_amino_acid(id))
        });
        // Codes may run backwards, as in 112B, 112A, 112, so their order is asked only if it must be.
        if ids.len() > count {
            ids.retain(|&id| before.is_none_or(|it| it < id) && after.is_none_or(|it| id < it));
        }
        (ids.len() == count).then_some(ids)
    }

    fn is_amino_acid(&self, id: ResidueId) -> bool {
        self.find_residue(id)
            .is_ok_and(|runs| runs.iter().any(|&it| self.chemistry().roles[it].polymer))
    }

    /// The labels of a tail of `count` residues, from the chain's end outwards.
    pub(super) fn number_tail(
        &self,
        end: ResidueId,
        is_last: bool,
        count: usize,
        request: &Request,
    ) -> Vec<ResidueId> {
        let ends = if is_last { [Some(end), None] } else { [None, Some(end)] };
        match self.stated_between(ends, count, request, |_| false) {
            Some(ids) if is_last => ids,
            Some(ids) => ids.into_iter().rev().collect(),
            None => {
                let steps = (1..=count as i32).map(|step| if is_last { step } else { -step });
                steps
                    .map(|it| ResidueId::new(end.chain, end.number.saturating_add(it), None))
                    .collect()
            }
        }
    }

    /// The labels of `count` residues between two others, which take the place of the `torn` ones. Unless the
    /// file states them, they are the free numbers, and then insertion codes.
    pub(super) fn number_gap(
        &self,
        ends @ [before, after]: [ResidueId; 2],
        count: usize,
        torn: &[usize],
        request: &Request,
    ) -> Result<Vec<ResidueId>> {
        let is_torn = |id| torn.iter().any(|&run| self.residue_id(run) == id);
        if let Some(ids) = self.stated_between(ends.map(Some), count, request, is_torn) {
            return Ok(ids);
        }
        let next = |id: &ResidueId| {
            let code = id.insertion_code.map_or('A', |code| char::from(code as u8 + 1));
            let plain = ResidueId::new(id.chain, id.number.checked_add(1)?, None);
            let coded = ResidueId::new(id.chain, id.number, Some(code));
            let is_free = |&id: &ResidueId| id < after && id.insertion_code <= Some('Z');
            [plain, coded].into_iter().find(is_free)
        };
        let ids: Vec<_> = std::iter::successors(next(&before), next).take(count).collect();
        if ids.len() < count {
            return Err(Error::InvalidInput(format!(
                "the numbers {before} and {after} leave no room for the {count} residues between them: renumber the chain"
            )));
        }
        Ok(ids)
    }
}
