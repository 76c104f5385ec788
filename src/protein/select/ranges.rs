//! Finding the residues of many ranges, each in the time that its own residues take.

use std::collections::HashMap;

use crate::Result;
use crate::protein::select::ids::Position;
use crate::protein::{Protein, ResidueRange};
use crate::structure::Name;

pub(super) struct RangeIndex<'a> {
    protein: &'a Protein,
    /// The structure's chains, by id and by segment id.
    chains: HashMap<Name, Vec<usize>>,
    /// For each id that has been asked for, its residues in each model.
    strands: HashMap<Name, Vec<Strand>>,
}

/// The residues that one id has in one model.
struct Strand {
    /// In the file's order.
    residues: Vec<usize>,
    /// Each one's position and its index in `residues`, sorted.
    sorted: Vec<(Position, usize)>,
}

impl<'a> RangeIndex<'a> {
    pub fn new(protein: &'a Protein) -> Self {
        let mut chains = HashMap::<_, Vec<_>>::new();
        for (index, chain) in protein.structure().chains().iter().enumerate() {
            let segment = Some(chain.segment_id).filter(|id| !id.is_empty() && *id != chain.id);
            for id in std::iter::once(chain.id).chain(segment) {
                chains.entry(id).or_default().push(index);
            }
        }
        Self { protein, chains, strands: HashMap::new() }
    }

    /// As [`Protein::find_range`].
    pub fn find(&mut self, range: ResidueRange) -> Result<Vec<usize>> {
        let (protein, structure) = (self.protein, self.protein.structure());
        let strands = self.strands.entry(range.chain).or_insert_with(|| {
            let model = |chain: usize| structure.model_of(structure.chains()[chain].atoms().start);
            let chains = self.chains.get(&range.chain).map_or(&[][..], Vec::as_slice);
            let by_model = chains.chunk_by(|&one, &other| model(one) == model(other));
            by_model.map(|chains| Strand::new(protein, chains)).collect()
        });
        let mut found = Vec::new();
        for strand in strands.iter() {
            match range.ends {
                None => found.extend(&strand.residues),
                Some(ends) => found.extend(strand.find(ends).iter().map(|&at| strand.residues[at])),
            }
        }
        if found.is_empty() { Err(protein.absent(range)) } else { Ok(found) }
    }
}

impl Strand {
    fn new(protein: &Protein, chains: &[usize]) -> Self {
        let structure = protein.structure();
        let runs = chains.iter().flat_map(|&chain| structure.chains()[chain].residues());
        let residues: Vec<usize> = runs.filter(|&run| protein.is_first_run(run)).collect();
        let runs = residues.iter().map(|&run| &structure.residues()[run]);
        let mut sorted: Vec<_> =
            runs.map(|run| (run.number, run.insertion_code)).zip(0..).collect();
        sorted.sort_unstable();
        Self { residues, sorted }
    }

    /// The indices of the residues whose positions lie from `low` to `high`, rising.
    fn between(&self, low: Position, high: Position) -> Vec<usize> {
        let rest = &self.sorted[self.sorted.partition_point(|own| own.0 < low)..];
        let within = rest.iter().take_while(|own| own.0 <= high);
        let mut indices: Vec<usize> = within.map(|own| own.1).collect();
        indices.sort_unstable();
        indices
    }

    /// The indices of each stretch from `first` to `last`, or if there is none, of the numbers between.
    fn find(&self, [first, last]: [Position; 2]) -> Vec<usize> {
        let [starts, ends] = [first, last].map(|position| self.between(position, position));
        // Neighbours at one position are one site, with several residue types.
        let sites = |indices: &[usize]| -> Vec<[usize; 2]> {
            let runs = indices.chunk_by(|one, next| one + 1 == *next);
            runs.map(|run| [run[0], run[run.len() - 1]]).collect()
        };
        let (mut starts, mut found) = (sites(&starts).into_iter().peekable(), Vec::new());
        for [_, end] in sites(&ends) {
            let opened = std::iter::from_fn(|| starts.next_if(|start| start[0] <= end)).last();
            found.extend(opened.into_iter().flat_map(|[start, _]| start..=end));
        }
        if found.is_empty() { self.between(first, last) } else { found }
    }
}
