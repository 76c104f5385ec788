//! Which code runs each pass on one forest.

use bytemuck::cast_slice;

use super::Part;
use super::call::{Call, NODES};
use super::dual::Dual;
use super::gradient::Pulls;
use super::number::Scalar;
use crate::kinematics::Real;
use crate::kinematics::pass::{Derivative, Function, Pass};

impl Part {
    pub(super) fn run<T: Real>(&self, pass: Pass, call: &Call<T>) {
        use Derivative::{Gradient, None, Tangent};
        use Function::{Forward, Frames, Inverse};
        let (rows, second) = (|| Call::rows(call.input), call.second[NODES]);
        match (pass.function, pass.derivative) {
            _ if pass.second_order => self.run_in::<T, Dual<f64>>(pass, call),
            (Forward, None) => self.find_positions::<T>(rows(), call.items()[NODES]),
            (Frames, None) => self.find_frames::<T>(rows(), call.items()[NODES]),
            (Inverse, None) => {
                self.find_internal::<T>(cast_slice(call.input[NODES]), call.shifts, call.items())
            }
            (Forward, Tangent) => self.find_velocities(call),
            (Forward, Gradient) => {
                self.find_gradient(rows(), Pulls::Positions(cast_slice(second)), call.items());
            }
            (Frames, Gradient) => {
                self.find_gradient(rows(), Pulls::Frames(cast_slice(second)), call.items());
            }
            _ => self.run_in::<T, f64>(pass, call),
        }
    }

    /// The passes that are written for any scalar.
    fn run_in<T: Real, N: Scalar>(&self, pass: Pass, call: &Call<T>) {
        let frames = pass.function == Function::Frames;
        match (pass.function, pass.derivative) {
            (Function::LogDet, derivative) => self.log_det::<T, N>(call, derivative),
            (Function::Inverse, Derivative::Tangent) => self.inverse_tangent::<T, N>(call),
            (Function::Inverse, _) => self.inverse_gradient::<T, N>(call),
            (_, Derivative::Tangent) => self.scalar_tangent::<T, N>(call, frames),
            _ => self.scalar_gradient::<T, N>(call, frames),
        }
    }
}
