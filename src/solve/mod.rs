//! Goal-directed kinematics: fitting to coordinates, minimising an energy, and closing loops.
//!
//! - [`fit`] moves proteins onto [`Target`] coordinates, changing only what a move mask frees.
//! - [`minimise`] drives the same minimiser with an energy of the caller's.
//! - [`Loop::close`] finds many conformations of a loop between fixed ends.
//!
//! kinscan has no energy function. What these return meets its geometric goal, and may clash.

mod bonds;
mod close;
mod fit;
mod minimise;
mod minimiser;
mod outcome;
mod start;
mod target;

use std::f64::consts::{PI, TAU};
use std::fmt::Display;

pub use close::{CloseOptions, Conformation, Conformations, Loop};
pub use fit::{FitOptions, FitReport, fit};
pub use minimise::{MinimiseOptions, MinimiseReport, minimise};
pub use outcome::Outcome;
pub use target::Target;

use crate::protein::{Freedom, MoveMask, Protein};
use crate::{Error, Result};

/// In ångströms. Squares and sums of coordinates within this stay finite in `f32`.
const FARTHEST: f64 = 1e9;

fn default_mask() -> MoveMask {
    let kinds = [Freedom::Torsions, Freedom::EndCarbonyls, Freedom::Placement, Freedom::Jumps];
    kinds.into_iter().fold(MoveMask::new(), MoveMask::free)
}

/// A copy with no molecule across the faces of a simulation box.
fn whole(protein: &Protein) -> Protein {
    let mut whole = protein.clone();
    whole.make_whole();
    whole
}

/// The same angle in (−π, π].
fn wrap(angle: f64) -> f64 {
    if angle > -PI && angle <= PI { angle } else { PI - (PI - angle).rem_euclid(TAU) }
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
