//! Stopping a solver from another thread.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use crate::{Error, Result};

/// Lets another thread stop a solver. Put a clone in the solver's options, and keep one.
///
/// The solver looks at it between steps. It then returns [`Error::Interrupted`], and no protein has
/// moved.
#[derive(Clone, Debug, Default)]
pub struct Interrupt(Arc<AtomicBool>);

impl Interrupt {
    /// Stops every solver that has a clone of this, now or later.
    pub fn request(&self) {
        self.0.store(true, Relaxed);
    }

    /// What a solver calls between steps.
    ///
    /// # Errors
    /// [`Error::Interrupted`] once a stop has been requested.
    pub fn check(&self) -> Result<()> {
        if self.0.load(Relaxed) { Err(Error::Interrupted) } else { Ok(()) }
    }
}

/// Two are equal if both or neither have been requested, so that default options are equal.
impl PartialEq for Interrupt {
    fn eq(&self, other: &Self) -> bool {
        self.0.load(Relaxed) == other.0.load(Relaxed)
    }
}
