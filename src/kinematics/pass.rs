//! The passes, what each takes and gives, and what they run over.

use std::sync::Arc;

use super::ensemble::Variation;
use super::{Batch, Real};
use crate::error::check_length;
use crate::{Error, Result};

/// One of the computations that a plan offers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pass {
    /// Internal coordinates to positions.
    Forward,
    /// Internal coordinates to frames.
    Frames,
    /// Positions to internal coordinates.
    Inverse,
    /// Internal coordinates and a gradient with respect to positions, to one with respect to them.
    Gradient,
}

/// What a buffer holds.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Operand {
    /// Rows, or in an ensemble the free values.
    Internal,
    Positions,
    Frames,
    Nothing,
}

impl Pass {
    /// Its input, its second input and its output, with their names in errors.
    pub(super) fn operands(self) -> [(&'static str, Operand); 3] {
        use Operand::*;
        const NOTHING: (&str, Operand) = ("the second input", Nothing);
        match self {
            Self::Forward => [("internal", Internal), NOTHING, ("positions", Positions)],
            Self::Frames => [("internal", Internal), NOTHING, ("frames", Frames)],
            Self::Inverse => [("positions", Positions), NOTHING, ("internal", Internal)],
            Self::Gradient => [
                ("internal", Internal),
                ("position_gradient", Positions),
                ("internal_gradient", Internal),
            ],
        }
    }
}

impl Operand {
    /// The numbers that it has for each node, or each row.
    pub fn width(self) -> usize {
        match self {
            Self::Internal => 4,
            Self::Positions => 3,
            Self::Frames => 16,
            Self::Nothing => 0,
        }
    }
}

/// What passes run over. A call takes any number of *conformers* of it, one after another.
#[derive(Clone)]
pub enum Subject<T: Real> {
    /// A conformer is the rows of the whole batch.
    Batch(Batch),
    /// A conformer is the free values.
    Ensemble(Arc<Variation<T>>),
}

impl<T: Real> Subject<T> {
    pub(super) fn sizes(&self) -> Sizes {
        match self {
            Self::Batch(batch) => {
                Sizes { nodes: batch.node_count(), rows: batch.row_count(), values: None }
            }
            Self::Ensemble(variation) => variation.sizes(),
        }
    }
}

/// The size of one conformer.
#[derive(Clone, Copy)]
pub struct Sizes {
    pub(super) nodes: usize,
    pub(super) rows: usize,
    /// Present in an ensemble.
    pub(super) values: Option<usize>,
}

impl Sizes {
    /// The numbers that a conformer has in the input, the second input and the output of `pass`.
    pub fn numbers(self, pass: Pass) -> [usize; 3] {
        pass.operands().map(|(_, operand)| match operand {
            Operand::Internal => self.values.unwrap_or(operand.width() * self.rows),
            _ => operand.width() * self.nodes,
        })
    }

    /// Checks that buffers with these many numbers hold `count` conformers.
    pub(super) fn check(self, pass: Pass, count: usize, found: [usize; 3]) -> Result<()> {
        if self.values.is_some() && !matches!(pass, Pass::Forward | Pass::Gradient) {
            return Err(Error::InvalidInput(format!("an ensemble has no {pass:?} pass")));
        }
        let operands = pass.operands().into_iter().zip(self.numbers(pass)).zip(found);
        for (((name, operand), numbers), found) in operands {
            // Errors count in the caller's own items, which are single numbers only in an ensemble.
            let (name, width) = match (operand, self.values) {
                (Operand::Internal, Some(_)) if name == "internal" => ("values", 1),
                (Operand::Internal, Some(_)) => ("value_gradient", 1),
                _ if found.is_multiple_of(operand.width()) => (name, operand.width().max(1)),
                _ => (name, 1),
            };
            check_length(name, found / width, numbers.saturating_mul(count) / width)?;
        }
        Ok(())
    }

    /// The number of conformers that have these many positions.
    pub(super) fn conformers(self, positions: usize) -> Result<usize> {
        if positions.is_multiple_of(self.nodes) {
            return Ok(positions.checked_div(self.nodes).unwrap_or(0));
        }
        Err(Error::InvalidInput(format!(
            "{positions} positions are not whole conformers of {} nodes",
            self.nodes
        )))
    }
}
