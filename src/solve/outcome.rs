//! How a solver ended.

use std::fmt;

/// How [`fit`](super::fit) or [`minimise`](super::minimise) ended for one protein.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Outcome {
    /// A fit settled within [`reach`](super::FitOptions::reach) of the target, or a minimisation's
    /// forces fell within the [`tolerance`](super::MinimiseOptions::tolerance).
    Converged,
    /// A fit settled further away: no small change of what is free brings it nearer.
    Unreachable,
    /// It had not settled after `max_iterations`.
    IterationLimit,
    /// A minimisation's forces are over the tolerance, but no step lowered the energy: the gradient
    /// is wrong, the energy is not smooth there, or rounding hides the gain.
    Stalled,
}

impl Outcome {
    /// The name for programs to read, as in `iteration_limit`. `Display` writes it with spaces.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Converged => "converged",
            Self::Unreachable => "unreachable",
            Self::IterationLimit => "iteration_limit",
            Self::Stalled => "stalled",
        }
    }
}

impl fmt::Display for Outcome {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.pad(&self.as_str().replace('_', " "))
    }
}
