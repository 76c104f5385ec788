//! Aligning the sequences of two chains.

use crate::protein::chemistry::names::AMINO_ACIDS;
use crate::{Error, Result};

/// BLOSUM62 (Henikoff and Henikoff, PNAS 89, 10915, 1992), in the order of [`AMINO_ACIDS`].
#[rustfmt::skip]
const BLOSUM62: [[i8; 20]; 20] = [
    [ 4, -1, -2, -2,  0, -1, -1,  0, -2, -1, -1, -1, -1, -2, -1,  1,  0, -3, -2,  0],
    [-1,  5,  0, -2, -3,  1,  0, -2,  0, -3, -2,  2, -1, -3, -2, -1, -1, -3, -2, -3],
    [-2,  0,  6,  1, -3,  0,  0,  0,  1, -3, -3,  0, -2, -3, -2,  1,  0, -4, -2, -3],
    [-2, -2,  1,  6, -3,  0,  2, -1, -1, -3, -4, -1, -3, -3, -1,  0, -1, -4, -3, -3],
    [ 0, -3, -3, -3,  9, -3, -4, -3, -3, -1, -1, -3, -1, -2, -3, -1, -1, -2, -2, -1],
    [-1,  1,  0,  0, -3,  5,  2, -2,  0, -3, -2,  1,  0, -3, -1,  0, -1, -2, -1, -2],
    [-1,  0,  0,  2, -4,  2,  5, -2,  0, -3, -3,  1, -2, -3, -1,  0, -1, -3, -2, -2],
    [ 0, -2,  0, -1, -3, -2, -2,  6, -2, -4, -4, -2, -3, -3, -2,  0, -2, -2, -3, -3],
    [-2,  0,  1, -1, -3,  0,  0, -2,  8, -3, -3, -1, -2, -1, -2, -1, -2, -2,  2, -3],
    [-1, -3, -3, -3, -1, -3, -3, -4, -3,  4,  2, -3,  1,  0, -3, -2, -1, -3, -1,  3],
    [-1, -2, -3, -4, -1, -2, -3, -4, -3,  2,  4, -2,  2,  0, -3, -2, -1, -2, -1,  1],
    [-1,  2,  0, -1, -3,  1,  1, -2, -1, -3, -2,  5, -1, -3, -1,  0, -1, -3, -2, -2],
    [-1, -1, -2, -3, -1,  0, -2, -3, -2,  1,  2, -1,  5,  0, -2, -1, -1, -1, -1,  1],
    [-2, -3, -3, -3, -2, -3, -3, -3, -1,  0,  0, -3,  0,  6, -4, -2, -2,  1,  3, -1],
    [-1, -2, -2, -1, -3, -1, -1, -2, -2, -3, -3, -1, -2, -4,  7, -1, -1, -4, -3, -2],
    [ 1, -1,  1,  0, -1,  0,  0,  0, -1, -2, -2,  0, -1, -2, -1,  4,  1, -3, -2, -2],
    [ 0, -1,  0, -1, -1, -1, -1, -2, -2, -1, -1, -1, -1, -2, -1,  1,  5, -2, -2,  0],
    [-3, -3, -4, -4, -2, -2, -3, -2, -2, -3, -2, -3, -1,  1, -4, -3, -2, 11,  2, -3],
    [-2, -2, -2, -3, -2, -1, -2, -3,  2, -1, -1, -2, -1,  3, -3, -2, -2,  2,  7, -1],
    [ 0, -3, -3, -3, -1, -2, -2, -3, -3,  3,  1, -2,  1, -1, -2, -2,  0, -3, -1,  4],
];

/// The cost of a gap's first residue, and of each further one.
const OPEN: i32 = 12;
const EXTEND: i32 = 1;

/// The most pairs of residues in two chains. Each takes a byte.
const MOST_CELLS: usize = 1 << 28;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Letter {
    Amino(usize),
    Base(u8),
    /// A modified residue whose parent is not known.
    Other,
}

impl Letter {
    /// By the name of the residue's template, which is empty for a modified one.
    pub fn of(template: &str) -> Self {
        match (AMINO_ACIDS.iter().position(|own| own.1 == template), template) {
            (Some(kind), _) => Self::Amino(kind),
            (_, "") => Self::Other,
            (_, "DT") => Self::Base(b'U'),
            _ => Self::Base(template.as_bytes()[0]),
        }
    }

    fn score(self, other: Self) -> i32 {
        match (self, other) {
            (Self::Amino(one), Self::Amino(other)) => BLOSUM62[one][other].into(),
            (Self::Other, _) | (_, Self::Other) => 0,
            _ if self == other => 4,
            _ => -6,
        }
    }
}

/// A residue, and whether its chain is broken after it. A gap costs nothing there, as at the chain's ends.
pub(super) type Site = (Letter, bool);

pub(super) struct Alignment {
    pub score: i32,
    /// Indices into the two sequences, rising.
    pub pairs: Vec<[usize; 2]>,
}

/// What a path through the table ends in: a pair, or a residue of one side alone.
const PAIR: usize = 0;
const ONLY_OWN: usize = 1;
const ONLY_GOAL: usize = 2;

/// The best alignment with affine gaps (Gotoh, 1982), unless chance would give one as good.
pub(super) fn align(own: &[Site], goal: &[Site]) -> Result<Option<Alignment>> {
    let width = goal.len() + 1;
    if (own.len() + 1).saturating_mul(width) > MOST_CELLS {
        let (own, goal) = (own.len(), goal.len());
        return Err(Error::InvalidInput(format!(
            "chains of {own} and {goal} residues are too long to align"
        )));
    }
    const NEVER: i32 = i32::MIN / 2;
    // The costs of a gap in a sequence, after so many of its residues.
    let costs = |sequence: &[Site], count: usize| match count == 0
        || count == sequence.len()
        || sequence[count - 1].1
    {
        true => [0, 0],
        false => [OPEN, EXTEND],
    };
    let best = |scores: [i32; 3]| {
        (0..3).rev().map(|state| (scores[state], state)).max_by_key(|it| it.0).unwrap_or_default()
    };
    // For each cell, two bits for each state: the state before it.
    let mut steps = vec![0_u8; (own.len() + 1) * width];
    let (mut above, mut row) = (vec![[NEVER; 3]; width], vec![[NEVER; 3]; width]);
    for i in 0..=own.len() {
        for j in 0..width {
            let gap = |from: [i32; 3], state: usize, [open, extend]: [i32; 2]| {
                best(std::array::from_fn(|it| from[it] - if it == state { extend } else { open }))
            };
            let mut cell =
                [(if i + j == 0 { 0 } else { NEVER }, PAIR), (NEVER, PAIR), (NEVER, PAIR)];
            if i > 0 && j > 0 {
                cell[PAIR] = best(above[j - 1]);
                cell[PAIR].0 += own[i - 1].0.score(goal[j - 1].0);
            }
            if i > 0 {
                cell[ONLY_OWN] = gap(above[j], ONLY_OWN, costs(goal, j));
            }
            if j > 0 {
                cell[ONLY_GOAL] = gap(row[j - 1], ONLY_GOAL, costs(own, i));
            }
            row[j] = cell.map(|it| it.0);
            steps[i * width + j] = (cell[0].1 | cell[1].1 << 2 | cell[2].1 << 4) as u8;
        }
        std::mem::swap(&mut above, &mut row);
    }
    let ((score, mut state), mut pairs) = (best(above[goal.len()]), Vec::new());
    let (mut i, mut j) = (own.len(), goal.len());
    while i > 0 && j > 0 {
        let before = usize::from(steps[i * width + j] >> (2 * state) & 3);
        (i, j) = (i - usize::from(state != ONLY_GOAL), j - usize::from(state != ONLY_OWN));
        pairs.extend((state == PAIR).then_some([i, j]));
        state = before;
    }
    pairs.reverse();
    // Karlin and Altschul's expected number of such scores, with their constants for these costs.
    let by_chance = 0.041 * (own.len() * goal.len()) as f64 * (-0.267 * f64::from(score)).exp();
    let is_whole = pairs.len() == own.len().min(goal.len())
        && pairs.iter().all(|&[i, j]| own[i].0 == goal[j].0);
    Ok((by_chance < 0.01 || is_whole).then_some(Alignment { score, pairs }))
}
