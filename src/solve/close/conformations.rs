//! What closing a loop returns.

/// Conformations of a loop, closed or not, the best first. The slices hold them one after another.
#[derive(Clone, Debug, PartialEq)]
pub struct Conformations {
    pub(super) first: u64,
    pub(super) tolerance: f64,
    pub(super) torsion_count: usize,
    pub(super) torsions: Vec<f64>,
    pub(super) errors: Vec<f64>,
    pub(super) scores: Vec<f64>,
    pub(super) clashes: Vec<u32>,
    pub(super) attempts: Vec<u32>,
}

/// One conformation of a loop.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Conformation<'a> {
    /// Its place among those found, counted from [`CloseOptions::first`](super::CloseOptions::first).
    pub number: u64,
    /// The values of [`Loop::torsions`](super::Loop::torsions), in radians, in (−π, π].
    pub torsions: &'a [f64],
    /// The RMS distance, in ångströms, between N, CA and C of the residue after the loop and where
    /// the loop would put them.
    pub closure_error: f64,
    /// Whether `closure_error` is within the tolerance. If not, it is among the attempts that came nearest.
    pub closed: bool,
    /// What it is ranked by. Lower is better, and it is infinite if the search did not close it.
    pub score: f64,
    /// The pairs of heavy atoms, over three bonds apart and at least one of them moving, that are
    /// nearer than the clash distance. Waters and further altlocs do not count.
    pub clashes: u32,
    /// How many attempts led to it: its own, and those of the conformations that it is a variation of.
    pub attempts: u32,
}

impl Conformations {
    /// The number of conformations, closed or not.
    pub fn len(&self) -> usize {
        self.errors.len()
    }

    /// Whether there are none.
    pub fn is_empty(&self) -> bool {
        self.errors.is_empty()
    }

    /// Every conformation, closed or not.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = Conformation<'_>> {
        self.torsions.chunks(self.torsion_count).enumerate().map(|(index, torsions)| Conformation {
            number: self.first.wrapping_add(index as u64),
            torsions,
            closure_error: self.errors[index],
            closed: self.errors[index] <= self.tolerance,
            score: self.scores[index],
            clashes: self.clashes[index],
            attempts: self.attempts[index],
        })
    }

    /// The conformations that closed.
    pub fn closed(&self) -> impl Iterator<Item = Conformation<'_>> {
        self.iter().filter(|conformation| conformation.closed)
    }

    /// Each one's [`Conformation::torsions`].
    pub fn torsions(&self) -> &[f64] {
        &self.torsions
    }

    /// Each one's [`Conformation::closure_error`].
    pub fn closure_errors(&self) -> &[f64] {
        &self.errors
    }

    /// Each one's [`Conformation::score`].
    pub fn scores(&self) -> &[f64] {
        &self.scores
    }

    /// Each one's [`Conformation::clashes`].
    pub fn clashes(&self) -> &[u32] {
        &self.clashes
    }

    /// Each one's [`Conformation::attempts`].
    pub fn attempts(&self) -> &[u32] {
        &self.attempts
    }
}
