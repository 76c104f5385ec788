//! Each node's share of the log-determinant, and its derivatives. The twin of `log_det.cuh`.
//!
//! Taken parents first, a node's position depends only on its own three independent numbers and on
//! earlier ones. So the Jacobian is block triangular, and an ordinary bond's block is that of spherical
//! coordinates, with the determinant length² · sin(angle). A root or jump shares one block with the
//! nodes that fix its frame, and [`JumpShape`] says which those are.

use super::axes::Turn;
use super::call::{Call, NODES, ROTATIONS};
use super::dual::Dual;
use super::inverse::CHUNK;
use super::number::{Scalar, Vector};
use super::{Part, map_indices};
use crate::kinematics::Real;
use crate::kinematics::index::Numbered;
use crate::kinematics::pass::Derivative;
use crate::kinematics::topology::stencil::JumpShape;

/// The rotation vector, and then the angle and offset of the reference child and of a second child.
type JumpNumbers<N> = [N; 7];

/// The block's log-determinant, but for the lengths, which stay with their own nodes.
fn jump_share<N: Scalar>(shape: JumpShape, given: JumpNumbers<N>) -> N {
    let [x, y, z, angle, offset, second_angle, second_offset] = given;
    // Negated, the vector's left Jacobian gives the spin along the turned axes.
    let (turn, [sine, cosine]) = (Turn::new(-Vector(x, y, z)), angle.sin_cos());
    match shape {
        JumpShape::Alone => N::default(),
        // The solid angle that the bond sweeps, for each unit of the vector's y and z.
        JumpShape::Pair => {
            let [y, z] = [1, 2].map(|axis| turn.left_jacobian(Vector::unit(axis)));
            let [across, along] = offset.sin_cos();
            Vector(-cosine, sine * along, sine * across).dot(y.cross(z)).log_size()
        }
        // The slope of the cosine between the two bonds. With the first on the axis, it is a sine.
        JumpShape::Fork => {
            let (second, apart) = (second_angle.sin_cos(), (second_offset - offset).sin_cos()[1]);
            (turn.volume() * (cosine * second[0] - sine * second[1] * apart)).log_size()
        }
        JumpShape::Chain => turn.volume().log_size(),
    }
}

impl Part {
    /// All nodes are first taken for ordinary bonds, and the others are then written over.
    pub(super) fn log_det<T: Real, N: Scalar>(&self, call: &Call<T>, derivative: Derivative) {
        let zero = N::default();
        // `extra` is what a node's row of the gradient gains from a jump's share.
        let write = |node: usize, with_angle: bool, extra: [N; 2]| {
            let [length, angle, ..] = call.input::<N, 4>(NODES, node);
            let [sine, cosine] = if with_angle { angle.sin_cos() } else { [N::new(1.0), zero] };
            let slopes = [N::new(2.0) * length.recip(), cosine * sine.recip()];
            // SAFETY: each node belongs to one chunk, and the jumps come after all chunks.
            unsafe {
                match derivative {
                    Derivative::None => {
                        call.write(NODES, node, [(length * length * sine).log_size()])
                    }
                    Derivative::Tangent => {
                        let rates = call.second::<N, 4>(NODES, node);
                        call.write(NODES, node, [slopes[0] * rates[0] + slopes[1] * rates[1]]);
                    }
                    Derivative::Gradient => {
                        let [by] = call.second::<N, 1>(NODES, node);
                        call.write(
                            NODES,
                            node,
                            [slopes[0] * by, slopes[1] * by + extra[0], zero, extra[1]],
                        );
                    }
                }
            }
        };
        map_indices(self.node_count.div_ceil(CHUNK), |chunk| {
            let nodes = chunk * CHUNK..self.node_count.min((chunk + 1) * CHUNK);
            nodes.for_each(|node| write(node, true, [zero; 2]));
        });

        for (entry, (jump, &shape)) in
            self.stencils.jumps.iter().zip(&self.stencils.shapes).enumerate()
        {
            let (node, children) =
                (jump.node.index(), [jump.grandparent, jump.sibling].map(Numbered::index));
            let numbers = |read: &dyn Fn(usize, usize) -> [N; 4]| -> JumpNumbers<N> {
                let ([x, y, z, _], [first, second]) =
                    (read(ROTATIONS, entry), children.map(|own| read(NODES, own)));
                [x, y, z, first[1], first[3], second[1], second[3]]
            };
            let given = numbers(&|piece, index| call.input(piece, index));
            let along = |rates: JumpNumbers<N>| {
                jump_share(
                    shape,
                    std::array::from_fn(|at| Dual { value: given[at], rate: rates[at] }),
                )
                .rate
            };
            let mut slopes = [zero; 7];
            // SAFETY: only this thread is left.
            unsafe {
                match derivative {
                    Derivative::None => call.write(NODES, node, [jump_share(shape, given)]),
                    Derivative::Tangent => {
                        call.write(
                            NODES,
                            node,
                            [along(numbers(&|piece, index| call.second(piece, index)))],
                        );
                    }
                    Derivative::Gradient => {
                        let [by] = call.second::<N, 1>(NODES, node);
                        let unit = |at| std::array::from_fn(|own| N::new(f64::from(own == at)));
                        if shape != JumpShape::Alone {
                            slopes = std::array::from_fn(|at| along(unit(at)) * by);
                        }
                        call.write(NODES, node, [zero; 4]);
                        call.write(ROTATIONS, entry, [slopes[0], slopes[1], slopes[2], zero]);
                    }
                }
            }
            let count =
                usize::from(shape != JumpShape::Alone) + usize::from(shape == JumpShape::Fork);
            for (k, &child) in children[..count].iter().enumerate() {
                write(child, false, [slopes[3 + 2 * k], slopes[4 + 2 * k]]);
            }
        }
    }
}
