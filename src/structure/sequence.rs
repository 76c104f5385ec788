//! The whole sequences of polymers, and where in them the residues that have atoms lie.

use std::collections::HashSet;

use serde::{Deserialize, Serialize};

use super::source::Records;
use super::{Name, Structure};

/// A polymer's whole sequence, with the residues that have no atoms: SEQRES, or `_entity_poly_seq`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct ChainSequence {
    /// The author's id of the chain.
    pub chain: Name,
    /// The residues' names. Where a position has several, this is the first.
    pub residues: Vec<Name>,
}

impl ChainSequence {
    /// The sequence of the chain with this id.
    pub fn new(chain: Name, residues: Vec<Name>) -> Self {
        Self { chain, residues }
    }
}

/// Holds the place of a residue that a gap shows to be missing, and that nothing names.
pub(super) const UNKNOWN: Name = Name::literal("");

/// The most residues that a jump in the numbers is taken to stand for.
pub(super) const LONGEST_GAP: i64 = 2000;

/// The most residues that are filled in for one polymer. Past that, each gap gets one.
pub(super) const MOST_UNKNOWN: usize = 10_000;

/// How far an alignment may stray from the two ends' diagonals, and its most cells.
const BAND: usize = 16;
const MOST_CELLS: usize = 1 << 24;

/// An alignment's costs. Names decide, then bonds, then numbers.
const OTHER_NAME: u32 = 8;
const NOT_IN_SEQUENCE: u32 = 12;
const AGAINST_BONDS: u32 = 3;
const AGAINST_NUMBERS: u32 = 1;

/// One position of a polymer that has atoms.
pub(super) struct Observed {
    pub name: Name,
    /// How many residues are missing before it: none if it is bonded to the last, and otherwise as many
    /// as their numbers say, but at least one.
    pub gap: usize,
}

impl Structure {
    /// The sequences that the file declares, of the chains that have atoms here. They are parsed anew on
    /// each call.
    ///
    /// ```
    /// let structure = kinscan::structure::Structure::read("data/1ubq.pdb.gz")?;
    /// assert_eq!(structure.sequences()[0].residues.len(), 76);
    /// # Ok::<(), kinscan::Error>(())
    /// ```
    pub fn sequences(&self) -> Vec<ChainSequence> {
        let mut sequences = match self.records() {
            _ if !self.given_sequences().is_empty() => self.given_sequences().to_vec(),
            Records::Pdb(carried) if self.has_header() => carried.sequences(),
            Records::Mmcif(carried) if self.has_header() => carried.sequences(self),
            _ => Vec::new(),
        };
        let chains: HashSet<Name> = self.chains().iter().map(|chain| chain.id).collect();
        sequences.retain(|own| chains.contains(&own.chain) && !own.residues.is_empty());
        sequences
    }

    /// How many residues are missing between two that follow each other in a polymer: see [`Observed`].
    pub(super) fn gap_between(&self, before: usize, after: usize) -> usize {
        let [one, other] = [before, after].map(|residue| &self.residues()[residue]);
        let skipped = i64::from(other.number) - i64::from(one.number) - 1;
        // Predictors stretch bonds, so residues that are numbered in a row get the benefit of the doubt.
        let slack = if skipped > 0 { 0.0 } else { 1.5 };
        // A bond that crosses a simulation's box is no gap.
        let cell = self.model_cell(self.model_of(other.atoms().start));
        let edge = cell.map_or(0.0, |cell| cell.lengths.into_iter().fold(f64::MAX, f64::min));
        let is_wrapped = |excess: f64| skipped == 0 && edge > 10.0 && excess > edge / 2.0;
        match self
            .overstretch(before, after)
            .filter(|&excess| excess > slack && !is_wrapped(excess))
        {
            Some(_) if (1..=LONGEST_GAP).contains(&skipped) => skipped as usize,
            Some(_) => 1,
            None => 0,
        }
    }

    /// By how many ångströms the backbone from one residue to the next is too long for a bond. `None`
    /// if they lack the atoms to tell.
    pub(super) fn overstretch(&self, before: usize, after: usize) -> Option<f64> {
        const SPANS: [(&str, &str, f64); 5] = [
            ("C", "N", 2.0),
            ("O3'", "P", 2.3),
            ("O3*", "P", 2.3),
            ("CA", "CA", 4.3),
            ("P", "P", 7.8),
        ];
        let find = |residue: usize, name: &str| {
            self.residues()[residue].atoms().find(|&atom| self.atoms()[atom].name == name)
        };
        let (from, to, longest) = (SPANS.iter()).find_map(|&(from, to, longest)| {
            Some((find(before, from)?, find(after, to)?, longest))
        })?;
        let [from, to] = [from, to].map(|atom| nalgebra::Vector3::from(self.positions()[atom]));
        Some((to - from).norm() - longest)
    }
}

/// The residues at a polymer's positions.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub(super) struct Positions {
    pub names: Vec<Name>,
    /// Whether the file states them. If not they are the atoms' residues, with [`UNKNOWN`] in the gaps.
    pub are_stated: bool,
}

/// The sequence, mended where the atoms disagree with it, and each observed residue's index in it.
pub(super) fn place(observed: &[Observed], sequence: &[Name]) -> (Positions, Vec<usize>) {
    let (mut whole, mut places) = (Vec::new(), Vec::with_capacity(observed.len()));
    let aligned = align(observed, sequence);
    let mut used = 0;
    for (index, own) in observed.iter().enumerate() {
        match &aligned {
            None => {
                let gap = if whole.len() - index + own.gap <= MOST_UNKNOWN {
                    own.gap
                } else {
                    own.gap.min(1)
                };
                whole.resize(whole.len() + gap, UNKNOWN);
            }
            Some(steps) => {
                let (end, is_inserted) = steps[index];
                whole.extend(&sequence[used..end - usize::from(!is_inserted)]);
                used = end;
            }
        }
        places.push(whole.len());
        whole.push(own.name);
    }
    whole.extend(aligned.iter().flat_map(|_| &sequence[used..]));
    (Positions { names: whole, are_stated: aligned.is_some() }, places)
}

/// For each observed residue, how much of the sequence is used up with it, and whether it is one that
/// the sequence lacks. `None` if the two have little in common.
pub(super) fn align(observed: &[Observed], sequence: &[Name]) -> Option<Vec<(usize, bool)>> {
    let (count, length) = (observed.len(), sequence.len());
    // Cell `k` of row `i` has used `i + 1 + k - behind` of the sequence.
    let behind = count.saturating_sub(length) + BAND;
    let width = behind + length.saturating_sub(count) + BAND + 1;
    if length == 0 || count.saturating_mul(width) > MOST_CELLS {
        return None;
    }
    const NEVER: u32 = u32::MAX / 2;
    let mut costs = vec![NEVER; width];
    costs[behind] = 0;
    let mut steps = vec![(0u32, false); count * width];
    for (row, own) in observed.iter().enumerate() {
        let [joined, parted] = match own.gap {
            _ if row == 0 => [0, 0],
            0 => [0, AGAINST_BONDS],
            _ => [AGAINST_BONDS, AGAINST_NUMBERS],
        };
        let (mut next, mut cheapest_before) = (vec![NEVER; width], (NEVER, 0));
        for cell in 0..width {
            if let Some(used) = (row + 1 + cell).checked_sub(behind).filter(|&used| used <= length)
            {
                let as_numbered = cell.checked_sub(own.gap).filter(|_| own.gap > 0);
                let ways =
                    [(costs[cell] + joined, cell), (cheapest_before.0 + parted, cheapest_before.1)];
                let (cost, from) =
                    ways.into_iter().chain(as_numbered.map(|it| (costs[it], it))).min()?;
                let cost = match used.checked_sub(1) {
                    Some(place) => cost + OTHER_NAME * u32::from(sequence[place] != own.name),
                    None => NEVER,
                };
                let inserted = costs.get(cell + 1).map_or(NEVER, |cost| cost + NOT_IN_SEQUENCE);
                next[cell] = cost.min(inserted).min(NEVER);
                steps[row * width + cell] =
                    if cost <= inserted { (from as u32, false) } else { (cell as u32 + 1, true) };
            }
            cheapest_before = cheapest_before.min((costs[cell], cell));
        }
        costs = next;
    }
    let (cost, mut cell) = costs.into_iter().zip(0..).min()?;
    if 2 * cost as usize > count * OTHER_NAME as usize {
        return None;
    }
    let mut path = vec![(0, false); count];
    for row in (0..count).rev() {
        let (from, is_inserted) = steps[row * width + cell];
        path[row] = (row + 1 + cell - behind, is_inserted);
        cell = from as usize;
    }
    Some(path)
}
