//! The minimiser behind `fit` and `minimise`.
//!
//! The members of a batch advance together. One forward pass on the device gives every member's
//! trial frames; then each judges its trial and solves for its next, on a CPU thread in `f64`.

mod bundle;
mod front;
mod mechanism;
mod restraints;
mod step;

use rayon::prelude::*;

use super::Interrupt;
use crate::Result;
use crate::cuda::Device;
use crate::kinematics::{Batch, Forest, Frame, Plan, Real};
use crate::protein::Protein;
pub(super) use mechanism::Mechanism;
pub(super) use restraints::Restraint;
pub(super) use step::{Pull, Step};

/// What is minimised, and how its steps are chosen.
pub(super) trait Descent: Send {
    /// Whether to keep a trial. The first is the start, which must be kept.
    fn judge(&mut self, mechanism: &Mechanism, positions: &[[f64; 3]]) -> Result<bool>;

    /// The joints' next steps from the last trial that was kept, or none if it has settled there.
    fn propose(&mut self, mechanism: &Mechanism, positions: &[[f64; 3]]) -> Option<Vec<f64>>;
}

/// One protein on its way down.
pub(super) struct Member<'a, D> {
    forest: &'a Forest,
    pub mechanism: Mechanism,
    pub descent: D,
    /// Those of the last trial that was kept.
    pub positions: Vec<[f64; 3]>,
    internal: Vec<[f64; 4]>,
    /// The next internal coordinates to try, until it stops.
    trial: Option<Vec<[f64; 4]>>,
    pub iterations: usize,
    pub settled: bool,
}

impl<'a, D: Descent> Member<'a, D> {
    /// Atoms that `mechanism` does not move keep their exact `positions`.
    pub fn new(
        protein: &'a Protein,
        positions: Vec<[f64; 3]>,
        mechanism: Mechanism,
        descent: D,
    ) -> Self {
        let (forest, internal) = (protein.forest(), Vec::new());
        Self {
            forest,
            mechanism,
            descent,
            positions,
            internal,
            trial: None,
            iterations: 0,
            settled: false,
        }
    }

    pub fn start_from(&mut self, internal: Vec<[f64; 4]>) {
        (self.trial, self.settled) = (Some(internal), false);
    }

    /// Goes on from the last trial that was kept.
    pub fn resume(&mut self) {
        self.start_from(self.internal.clone());
    }

    fn iterate<T: Real>(&mut self, frames: &[Frame<T>], max_iterations: usize) -> Result<()> {
        let Some(trial) = self.trial.take() else { return Ok(()) };
        let mut positions = self.positions.clone();
        for (atom, position) in positions.iter_mut().enumerate() {
            if self.mechanism.moves(atom) {
                *position = frames[atom].position().map(T::to_f64);
            }
        }
        if self.descent.judge(&self.mechanism, &positions)? {
            self.mechanism.locate(self.forest, &trial, frames);
            (self.positions, self.internal) = (positions, trial);
        }
        match self.descent.propose(&self.mechanism, &self.positions) {
            None => self.settled = true,
            Some(steps) if self.iterations < max_iterations => {
                self.mechanism.advance(&steps, self.trial.insert(self.internal.clone()));
                self.iterations += 1;
            }
            Some(_) => {}
        }
        Ok(())
    }
}

/// Runs the members that have been started until each has settled or used up its iterations.
pub(super) fn descend<T: Real, D: Descent>(
    members: &mut [Member<'_, D>],
    max_iterations: usize,
    interrupt: &Interrupt,
    device: &Device,
) -> Result<()> {
    let mut going: Vec<_> = members.iter_mut().collect();
    loop {
        going.retain(|member| member.trial.is_some());
        if going.is_empty() {
            return Ok(());
        }
        let batch = Batch::new(going.iter().map(|member| member.forest))?;
        let mut plan = Plan::<T>::new(&batch, device)?;
        let mut frames = vec![Frame::default(); batch.node_count()];
        // A new plan pays once half the batch has stopped.
        while 2 * going.iter().filter(|member| member.trial.is_some()).count() > going.len() {
            interrupt.check()?;
            let rounded = going.par_iter_mut().map(|member| {
                let rows = member.trial.as_ref().unwrap_or(&member.internal);
                rows.iter().map(|row| row.map(T::from_f64)).collect::<Vec<_>>()
            });
            plan.frames(&batch.join(rounded.collect::<Vec<_>>())?, &mut frames)?;
            let results = going
                .par_iter_mut()
                .enumerate()
                .map(|(index, member)| member.iterate(&frames[batch.nodes(index)], max_iterations));
            // The first member's error, whichever thread met one first.
            results.collect::<Vec<_>>().into_iter().collect::<Result<()>>()?;
        }
    }
}
