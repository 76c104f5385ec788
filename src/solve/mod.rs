//! Goal-directed kinematics: fitting to coordinates, minimising an energy, and closing loops.
//!
//! - [`fit`] moves proteins onto [`Target`] coordinates, changing only what a move mask frees.
//! - [`minimise`] drives the same minimiser with an energy of the caller's.
//! - [`Loop::close`] finds likely conformations of a loop between fixed ends.
//! - [`fill`] builds missing loops and side chains.
//!
//! kinscan has no energy function. What these return meets its geometric goal, and may clash.

mod bridges;
mod close;
mod fill;
mod fit;
mod interrupt;
mod minimise;
mod minimiser;
mod outcome;

use std::fmt::Display;

pub use close::{CloseOptions, Conformation, Conformations, Loop, Progress};
pub use fill::{FillOptions, fill};
pub use fit::{FitOptions, FitReport, PairBy, Pairing, Target, fit};
pub use interrupt::Interrupt;
pub use minimise::{MinimiseOptions, MinimiseReport, minimise};
pub use outcome::Outcome;

use crate::protein::{Freedom, MoveMask, Protein};
use crate::{Error, Result};

/// In ångströms. Squares and sums of coordinates within this stay finite in `f32`.
const FARTHEST: f64 = 1e9;

fn default_mask() -> MoveMask {
    let kinds = [Freedom::Torsions, Freedom::EndCarbonyls, Freedom::Placement, Freedom::Jumps];
    kinds.into_iter().fold(MoveMask::new(), MoveMask::free)
}

fn require(holds: bool, what: &str, range: &str, value: impl Display) -> Result<()> {
    if holds {
        return Ok(());
    }
    Err(Error::InvalidInput(format!("{what} must be {range}, not {value}")))
}

fn require_amount(what: &str, value: f64) -> Result<()> {
    require(value >= 0.0 && value.is_finite(), what, "finite and not negative", value)
}

fn is_in_range(position: &[f64; 3]) -> bool {
    position.iter().all(|along| along.abs() <= FARTHEST)
}

fn check_positions(protein: &Protein) -> Result<()> {
    let Some(atom) = protein.positions().iter().position(|it| !is_in_range(it)) else {
        return Ok(());
    };
    let name = protein.structure().describe_atom(atom);
    Err(Error::InvalidInput(format!("{name} is not within {FARTHEST:e} Å of the origin")))
}

/// Says which member of a batch of `count` an error is about.
fn in_member(error: Error, member: usize, count: usize) -> Error {
    match error {
        Error::InvalidInput(cause) if count > 1 => {
            Error::InvalidInput(format!("protein {member}: {cause}"))
        }
        other => other,
    }
}
