//! The passes, what each takes and gives, and what they run over.

use std::sync::Arc;

use super::ensemble::Variation;
use super::{Batch, Real};
use crate::error::check_length;
use crate::{Error, Result};

/// A function that a plan computes, and can differentiate.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Function {
    /// Internal coordinates to positions.
    Forward,
    /// Internal coordinates to frames.
    Frames,
    /// Positions to internal coordinates.
    Inverse,
    /// Internal coordinates to one number for each node, which is its share of
    /// [`Plan::log_det`](super::Plan::log_det).
    LogDet,
}

/// A function or one of its derivatives, for [`Plan::run`](super::Plan::run).
///
/// With *f* for the function and *J* for its Jacobian at *x*, a pass takes these inputs in order:
///
/// | Pass | Inputs | Output |
/// |---|---|---|
/// | [`value`](Self::value) | *x* | *f*(*x*) |
/// | [`tangent`](Self::tangent) | *x*, *v* | *J v* |
/// | [`gradient`](Self::gradient) | *x*, *g* | *J*ᵀ *g* |
/// | [`second_tangent`](Self::second_tangent) | *x*, *v*, *d* | the rate of *J v* as *x* moves along *d* |
/// | [`hessian_product`](Self::hessian_product) | *x*, *g*, *d* | the rate of *J*ᵀ *g* as *x* moves along *d* |
///
/// *v* and *d* are laid out as *x* is, and *g* as *f*(*x*) is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Pass {
    pub(super) function: Function,
    pub(super) derivative: Derivative,
    /// It is never set together with [`Derivative::None`].
    pub(super) second_order: bool,
}

/// The twin of the enum that `gpu/programs.rs` writes for the kernels.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Derivative {
    None,
    Tangent,
    Gradient,
}

/// A pass's buffers are its input, its second input, its direction and then its output.
pub(super) const INPUTS: usize = 3;
pub(super) const OUTPUT: usize = INPUTS;

/// What a buffer holds.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Operand {
    /// Rows, or in an ensemble the free values.
    Internal,
    Positions,
    Frames,
    Shares,
    Nothing,
}

impl Pass {
    /// One more than the largest [`Pass::number`].
    pub(super) const COUNT: usize = 4 * 3 * 2;

    /// The function itself.
    pub const fn value(function: Function) -> Self {
        Self { function, derivative: Derivative::None, second_order: false }
    }

    /// Forward mode: the rates of the function's output, from those of its input.
    pub const fn tangent(function: Function) -> Self {
        Self { derivative: Derivative::Tangent, ..Self::value(function) }
    }

    /// Reverse mode: a gradient with respect to the function's input, from one with respect to its output.
    pub const fn gradient(function: Function) -> Self {
        Self { derivative: Derivative::Gradient, ..Self::value(function) }
    }

    /// The function's second derivative along two directions.
    pub const fn second_tangent(function: Function) -> Self {
        Self { second_order: true, ..Self::tangent(function) }
    }

    /// The Hessian of *g* · *f*(*x*), times a direction.
    pub const fn hessian_product(function: Function) -> Self {
        Self { second_order: true, ..Self::gradient(function) }
    }

    pub(super) fn number(self) -> usize {
        (self.function as usize * 3 + self.derivative as usize) * 2 + usize::from(self.second_order)
    }

    pub(super) fn operands(self) -> [Operand; INPUTS + 1] {
        use Operand::*;
        let [given, found] = match self.function {
            Function::Forward => [Internal, Positions],
            Function::Frames => [Internal, Frames],
            Function::Inverse => [Positions, Internal],
            Function::LogDet => [Internal, Shares],
        };
        let direction = if self.second_order { given } else { Nothing };
        match self.derivative {
            Derivative::None => [given, Nothing, Nothing, found],
            Derivative::Tangent => [given, given, direction, found],
            Derivative::Gradient => [given, found, direction, given],
        }
    }

    /// What errors call one of its buffers.
    pub(super) fn name_of(self, buffer: usize, in_ensemble: bool) -> &'static str {
        let names = match self.operands()[buffer] {
            _ if buffer == 2 => return "direction",
            Operand::Internal if in_ensemble => ["values", "rates", "value_gradient"],
            Operand::Internal => ["internal", "rates", "internal_gradient"],
            Operand::Positions => ["positions", "velocities", "position_gradient"],
            Operand::Frames => ["frames", "frame_rates", "frame_gradient"],
            Operand::Shares => ["shares", "share_rates", "share_gradient"],
            Operand::Nothing => return "the second input",
        };
        names[if buffer == 0 { 0 } else { self.derivative as usize }]
    }

    /// Checks that the pass was given as many inputs as it takes, and pads the list to the full
    /// length.
    pub(super) fn all_inputs<I: Copy>(self, inputs: &[I], empty: I) -> Result<[I; INPUTS]> {
        let needed = self.operands()[..INPUTS].iter().filter(|&&it| it != Operand::Nothing).count();
        check_length("the list of inputs", inputs.len(), needed)?;
        Ok(std::array::from_fn(|index| inputs.get(index).copied().unwrap_or(empty)))
    }
}

impl Operand {
    /// How many numbers it has for each node, or for each row.
    pub fn width(self) -> usize {
        match self {
            Self::Internal => 4,
            Self::Positions => 3,
            Self::Frames => 16,
            Self::Shares => 1,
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
pub(super) struct Sizes {
    pub(super) nodes: usize,
    pub(super) rows: usize,
    /// Present in an ensemble.
    pub(super) values: Option<usize>,
}

impl Sizes {
    /// How many numbers one conformer has in each buffer of `pass`.
    pub(super) fn numbers(self, pass: Pass) -> [usize; INPUTS + 1] {
        pass.operands().map(|operand| match operand {
            Operand::Internal => self.values.unwrap_or(operand.width() * self.rows),
            _ => operand.width() * self.nodes,
        })
    }

    /// Checks that buffers with these many numbers hold `count` conformers, or any whole number of them.
    /// It returns their number.
    pub(super) fn check(
        self,
        pass: Pass,
        count: Option<usize>,
        found: [usize; INPUTS + 1],
    ) -> Result<usize> {
        let count = count.map_or_else(|| self.conformers(pass, found), Ok)?;
        for (buffer, operand) in pass.operands().into_iter().enumerate() {
            // Errors count in the caller's own items, which are single numbers only in an ensemble.
            let is_values = operand == Operand::Internal && self.values.is_some();
            let is_whole = !is_values && found[buffer].is_multiple_of(operand.width());
            let width = if is_whole { operand.width().max(1) } else { 1 };
            let needed = self.numbers(pass)[buffer].saturating_mul(count);
            let name = pass.name_of(buffer, self.values.is_some());
            check_length(name, found[buffer] / width, needed / width)?;
        }
        Ok(count)
    }

    /// The number of conformers in an ensemble's buffers, by the one that has an item for each node.
    fn conformers(self, pass: Pass, found: [usize; INPUTS + 1]) -> Result<usize> {
        let by_node = |own: &Operand| !matches!(own, Operand::Internal | Operand::Nothing);
        let buffer = pass.operands().iter().position(by_node).expect("every function has one");
        let numbers = self.numbers(pass)[buffer];
        if found[buffer].is_multiple_of(numbers) {
            return Ok(found[buffer].checked_div(numbers).unwrap_or(0));
        }
        let items = found[buffer] / pass.operands()[buffer].width();
        Err(Error::InvalidInput(format!(
            "{} has {items} items, which are not whole conformers of {} nodes",
            pass.name_of(buffer, true),
            self.nodes
        )))
    }
}
