//! How a loop is searched.

use std::fmt;
use std::sync::Arc;

use crate::Result;
use crate::protein::modelling::contacts::CLASH_DISTANCE;
use crate::solve::{Interrupt, require};

/// How [`Loop::close`](super::Loop::close) and [`fill`](crate::solve::fill) search.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct CloseOptions {
    /// Decides the random choices. 0 by default.
    pub seed: u64,
    /// The number of the first conformation, so that a later call can make other choices with the same seed.
    /// With no effort, it goes on where an earlier call stopped.
    pub first: u64,
    /// Multiplies the number of attempts: 1 by default.
    ///
    /// With 0 there is no search. Each conformation is then the first of its own attempts that is closed and
    /// free of clashes, and depends only on the seed and its number.
    pub effort: f64,
    /// The largest [`closure_error`](super::Conformation::closure_error) that counts as closed: 0.01 Å by
    /// default.
    pub tolerance: f64,
    /// With no effort, the most attempts at one conformation: 1,000 by default.
    pub max_attempts: u32,
    /// Heavy atoms nearer than this clash. The default, 2.5 Å, is just under a short hydrogen bond.
    pub clash_distance: f64,
    /// Told how far the search has come.
    pub progress: Option<Progress>,
    /// Lets another thread stop the search.
    pub interrupt: Interrupt,
}

impl Default for CloseOptions {
    fn default() -> Self {
        Self {
            seed: 0,
            first: 0,
            effort: 1.0,
            tolerance: 0.01,
            max_attempts: 1000,
            clash_distance: CLASH_DISTANCE,
            progress: None,
            interrupt: Interrupt::default(),
        }
    }
}

impl CloseOptions {
    pub(in crate::solve) fn check(&self) -> Result<()> {
        let &Self { effort, tolerance, max_attempts, clash_distance, .. } = self;
        require((0.0..=1e6).contains(&effort), "effort", "from 0 to a million", effort)?;
        let range = "finite and at least 1e-11 Å";
        require((1e-11..f64::MAX).contains(&tolerance), "tolerance", range, tolerance)?;
        require(max_attempts > 0, "max_attempts", "at least 1", max_attempts)?;
        let sensible = (0.0..=100.0).contains(&clash_distance);
        require(sensible, "clash_distance", "from 0 to 100 Å", clash_distance)
    }

    pub(in crate::solve) fn report(&self, share: f64) {
        self.progress.iter().for_each(|progress| (progress.0)(share));
    }
}

/// A function that is called after each round of a search, with the share of it that is done, from 0 to 1.
#[derive(Clone)]
pub struct Progress(Arc<dyn Fn(f64) + Send + Sync>);

impl Progress {
    /// Reports to `function`.
    pub fn new(function: impl Fn(f64) + Send + Sync + 'static) -> Self {
        Self(Arc::new(function))
    }
}

impl fmt::Debug for Progress {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("Progress")
    }
}

impl PartialEq for Progress {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}
