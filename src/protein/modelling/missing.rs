//! Finding what a protein lacks: atoms of residues, residues in gaps, and tails.

use glam::DVec3;

use super::residue::Amino;
use crate::protein::chemistry::templates::LOOSE;
use crate::protein::{Protein, ResidueId, ResidueRange};
use crate::structure::{ChainSequence, Name, Splice};
use crate::{Error, Result};

/// The least share of a chain's residues that a given sequence must name alike to be that chain's.
const LEAST_IDENTITY: f64 = 0.9;

/// What is to be filled.
#[derive(Default)]
pub(crate) struct Request<'a> {
    /// Everything, if empty.
    pub residues: &'a [ResidueRange],
    pub sequences: Vec<Vec<Name>>,
    pub tails: bool,
    pub termini: bool,
    /// Those that the file states, of its missing residues at least.
    pub labels: &'a [ResidueId],
}

/// Drafted residues, between two that are there or beyond one.
pub(crate) struct Gap {
    pub range: ResidueRange,
    pub len: usize,
    /// Whether it is short, and its ends are too near for its residues to need their whole length.
    pub is_cramped: bool,
    /// The CAs of the residues before and after, as indices into the old protein's atoms.
    pub anchors: [Option<usize>; 2],
    /// N, CA and C of the draft, with a further residue at each end.
    pub main_chain: Vec<DVec3>,
}

#[derive(Default)]
pub(crate) struct Draft {
    pub splice: Splice,
    pub gaps: Vec<Gap>,
    /// Those of the filled protein.
    pub sequences: Vec<ChainSequence>,
    pub warnings: Vec<String>,
}

impl Request<'_> {
    pub(super) fn wants(&self, id: ResidueId) -> bool {
        self.residues.is_empty()
            || self.residues.iter().any(|range| range.chain == id.chain && range.ends.is_none())
            || self.names(id)
    }

    /// Whether a range with two ends holds `id`.
    pub(super) fn names(&self, id: ResidueId) -> bool {
        let holds = |[first, last]: [ResidueId; 2]| {
            first <= id
                && (id <= last
                    || (last.insertion_code.is_none()
                        && id.number == last.number
                        && id.chain == last.chain))
        };
        self.residues.iter().filter_map(ResidueRange::ends).any(holds)
    }

    /// The residue numbers that the range spans, if there is just one and it has two ends.
    fn range_length(&self) -> Option<usize> {
        let [range] = self.residues else { return None };
        let [first, last] = range.ends()?.map(|id| i64::from(id.number));
        (last - first + 1).try_into().ok()
    }

    /// The names between two residues, if the one sequence is that of the one range and holds them.
    fn direct(&self, [before, after]: [ResidueId; 2]) -> Option<&[Name]> {
        let ([range], [names]) = (self.residues, &self.sequences[..]) else { return None };
        let first = i64::from(range.ends()?[0].number);
        let [start, end] = [i64::from(before.number) + 1, after.number.into()].map(|it| it - first);
        let is_own = range.chain == before.chain && Some(names.len()) == self.range_length();
        names.get(start.try_into().ok()?..end.try_into().ok()?).filter(|_| is_own)
    }
}

impl Protein {
    /// All that `request` asks for, in the first model, whose file states `sequences`.
    pub(crate) fn draft(&self, request: &Request, sequences: Vec<ChainSequence>) -> Result<Draft> {
        let mut draft = Draft { sequences, ..Draft::default() };
        let peptides = self.peptides();
        let mut is_used = request.sequences.is_empty();
        for (id, residues) in &peptides {
            let count = draft.gaps.len();
            is_used |= self.draft_chain(*id, residues, request, &mut draft)?;
            is_used |= draft.gaps.len() > count
                && request.range_length() == request.sequences.first().map(Vec::len);
        }
        if !is_used {
            let mut cause =
                "give the whole sequence of a chain, or that of one range of residues".to_owned();
            if let (Some(needed), [names]) = (request.range_length(), &request.sequences[..]) {
                cause +=
                    &format!("; the range has {needed} residues, and the sequence {}", names.len());
            }
            return Err(Error::InvalidInput(format!("no chain has the given sequence: {cause}")));
        }
        let mut broken = Vec::new();
        for &residue in peptides.iter().flat_map(|peptide| &peptide.1) {
            let start = self.structure.residues()[residue].atoms().start;
            if request.wants(self.residue_id(residue)) {
                match self.amino(residue) {
                    Some(own) => self.draft_atoms(&own, &mut draft),
                    None if draft.splice.removed.contains(&start) => {}
                    None => broken.push(residue),
                }
            }
        }
        broken.sort_unstable();
        if let [first, ..] = broken[..] {
            let (count, first) = (broken.len(), self.describe_residue(first));
            let rest =
                if count > 1 { format!(", and so are {} more", count - 1) } else { "".into() };
            draft.warnings.push(format!("{first} lacks N, CA or C and is left as it is{rest}"));
        }
        for range in request.residues {
            let one = Request { residues: &[*range], ..Request::default() };
            let meets = |gap: &Gap| {
                let ([first, last], own) = (gap.range.ends()?, range.ends()?);
                Some(first.min(last) <= own[1] && own[0] <= first.max(last))
            };
            let present = peptides.iter().flat_map(|peptide| &peptide.1);
            let mut present = present.filter(|&&it| one.wants(self.residue_id(it))).peekable();
            let cause = match present.peek() {
                Some(_) => {
                    "its residues lack N, CA or C; delete them, and they are built anew as a gap"
                }
                None => "no amino acid is there, and no sequence says that one is missing",
            };
            if !draft.gaps.iter().any(|gap| meets(gap) == Some(true))
                && present.all(|residue| broken.binary_search(residue).is_ok())
            {
                return Err(Error::InvalidInput(format!("cannot fill {range}: {cause}")));
            }
        }
        Ok(draft)
    }

    /// Drafts a chain's gaps and tails, and says whether one of the given sequences is its own.
    fn draft_chain(
        &self,
        id: Name,
        residues: &[usize],
        request: &Request,
        draft: &mut Draft,
    ) -> Result<bool> {
        let fits = request
            .sequences
            .iter()
            .filter_map(|names| Some((names, self.places_in(residues, names)?)));
        let fits = fits.filter(|(_, fit)| fit.1 as f64 >= LEAST_IDENTITY * residues.len() as f64);
        let given =
            fits.rev().max_by_key(|(_, fit)| fit.1).map(|(names, fit)| (names.clone(), fit.0));
        let (is_given, stated) =
            (given.is_some(), draft.sequences.iter().position(|it| it.chain == id));
        let known = given.or_else(|| {
            let names = draft.sequences[stated?].residues.clone();
            let places = self.places_in(residues, &names)?.0;
            Some((names, places))
        });
        let (mut names, places) = known.unwrap_or((Vec::new(), vec![None; residues.len()]));
        let whole =
            (0..residues.len()).filter_map(|index| Some((index, self.amino(residues[index])?)));
        let whole: Vec<(usize, Amino)> = whole.collect();
        for pair in whole.windows(2) {
            let [(first, before), (last, after)] = [pair[0], pair[1]];
            let ids = [before, after].map(|own| self.residue_id(own.residue));
            if self.is_capped(&before, 2) || self.is_capped(&after, 0) {
                // A residue that lacks a backbone atom may still be bonded to one side.
                let is_torn = |&run: &usize| self.amino(run).is_none();
                if last == first + 1 || !residues[first + 1..last].iter().all(is_torn) {
                    continue;
                }
            }
            let between = places[first].zip(places[last]).map(|(start, end)| start + 1..end);
            let missing = match (request.direct(ids), between) {
                (Some(own), Some(between)) if own.len() == between.len() => {
                    names[between].copy_from_slice(own);
                    Some(own)
                }
                (own, between) => own.or(between.and_then(|between| names.get(between))),
            };
            let next = ResidueId::new(id, ids[0].number.saturating_add(1), None);
            match missing.filter(|names| !names.is_empty()) {
                // A trace of CAs is no gap.
                _ if last - first > 3 => {}
                Some(missing) => {
                    let new =
                        self.number_gap(ids, missing.len(), &residues[first + 1..last], request);
                    if new
                        .as_ref()
                        .map_or(request.wants(next), |new| new.iter().any(|&it| request.wants(it)))
                    {
                        for &run in &residues[first + 1..last] {
                            draft.splice.removed.extend(self.atoms_at(run));
                            let residue = self.describe_residue(run);
                            draft
                                .warnings
                                .push(format!("{residue} lacks N, CA or C, and is built anew"));
                        }
                        self.draft_gap([Some(before), Some(after)], &new?, missing, false, draft)?;
                    }
                }
                None if request.wants(next) => {
                    let cause = match names.is_empty() {
                        true => "no sequence says what is missing there",
                        false => "the sequence has no residue there",
                    };
                    let text =
                        format!("the gap between {} and {} stays open: {cause}", ids[0], ids[1]);
                    if request.names(next) {
                        return Err(Error::InvalidInput(text));
                    }
                    draft.warnings.push(text);
                }
                None => {}
            }
        }
        let ends = [
            whole.first().filter(|it| it.0 == 0),
            whole.last().filter(|it| it.0 + 1 == residues.len()),
        ];
        for (side, &(index, own)) in
            ends.into_iter().enumerate().filter_map(|it| Some((it.0, it.1?)))
        {
            if !self.is_capped(&own, 2 * side) {
                let beyond =
                    places[index].map_or(&[][..], |it| [&names[..it], &names[it + 1..]][side]);
                self.draft_end(&own, side == 1, beyond, request, draft)?;
            }
        }
        if let Some(stated) = stated.or_else(|| is_given.then_some(draft.sequences.len())) {
            for (&residue, place) in residues.iter().zip(places).filter(|_| is_given) {
                place
                    .into_iter()
                    .for_each(|it| names[it] = self.structure.residues()[residue].name);
            }
            if !names.is_empty() {
                draft.sequences.splice(
                    stated..draft.sequences.len().min(stated + 1),
                    [ChainSequence::new(id, names)],
                );
            }
        }
        Ok(is_given)
    }

    /// Whether N (`end` 0) or C (`end` 2) is bonded to a heavy atom that the template lacks.
    fn is_capped(&self, own: &Amino, end: usize) -> bool {
        self.heavy_partners(own.backbone[end]).into_iter().any(|atom| {
            self.residue_id(self.residue_of(atom)) != self.residue_id(own.residue)
                || (self.chemistry().slot(atom as u32) == LOOSE && end == 2)
        })
    }
}
