//! The conventions as plain serial loops over 4×4 matrices in `f64`.

use std::f64::consts::PI;

use glam::{DMat4, DQuat, DVec3};
use kinscan::kinematics::{Dof, Forest, Joint};

/// Every node, after its parent.
pub fn parents_first(forest: &Forest) -> Vec<usize> {
    let mut children = vec![Vec::new(); forest.node_count()];
    let mut order = Vec::new();
    for (node, joint) in forest.joints().enumerate() {
        joint.parent().map_or(&mut order, |parent| &mut children[parent]).push(node);
    }
    for rank in 0..forest.node_count() {
        order.extend_from_slice(&children[order[rank]]);
    }
    order
}

fn dof_indices(forest: &Forest, node: usize) -> impl Iterator<Item = usize> {
    Dof::BOND.into_iter().chain(Dof::JUMP).filter_map(move |dof| forest.index(node, dof))
}

/// The index of every degree of freedom.
pub fn all_dofs(forest: &Forest) -> Vec<usize> {
    (0..forest.node_count()).flat_map(|node| dof_indices(forest, node)).collect()
}

fn local(forest: &Forest, internal: &[[f64; 4]], node: usize) -> DMat4 {
    let numbers: Vec<_> = dof_indices(forest, node).map(|i| internal.as_flattened()[i]).collect();
    if let [length, angle, torsion, offset] = numbers[..] {
        DMat4::from_rotation_x(offset)
            * DMat4::from_rotation_z(PI - angle)
            * DMat4::from_translation(DVec3::X * length)
            * DMat4::from_rotation_x(torsion)
    } else {
        let rotation = DQuat::from_scaled_axis(DVec3::from_slice(&numbers[3..]));
        DMat4::from_rotation_translation(rotation, DVec3::from_slice(&numbers))
    }
}

pub fn frames(forest: &Forest, internal: &[[f64; 4]]) -> Vec<DMat4> {
    let mut frames = vec![DMat4::IDENTITY; forest.node_count()];
    for node in parents_first(forest) {
        let parent = forest.joint(node).parent().map_or(DMat4::IDENTITY, |parent| frames[parent]);
        frames[node] = parent * local(forest, internal, node);
    }
    frames
}

pub fn positions(forest: &Forest, internal: &[[f64; 4]]) -> Vec<[f64; 3]> {
    frames(forest, internal).iter().map(|frame| frame.w_axis.truncate().into()).collect()
}

/// The angular velocity of the rotation `vector` as each of its components grows: 2 q' q*, from the
/// derivative of its quaternion q. The passes use the Jacobian's closed form instead.
fn turning_rates(vector: DVec3) -> [DVec3; 3] {
    let (angle, axis) = (vector.length(), vector.normalize());
    let (sine, cosine) = (angle / 2.0).sin_cos();
    DVec3::AXES.map(|change| {
        let growth = axis.dot(change);
        let swing = (change - axis * growth) / angle;
        let rate = (swing * sine + axis * cosine * growth / 2.0).extend(-sine * growth / 2.0);
        2.0 * (DQuat::from_vec4(rate) * DQuat::from_scaled_axis(vector).conjugate()).xyz()
    })
}

/// The gradient of Σ force · position, by turning each subtree about the axis of each angle.
pub fn gradient(forest: &Forest, internal: &[[f64; 4]], forces: &[[f64; 3]]) -> Vec<[f64; 4]> {
    let frames = frames(forest, internal);
    let mut force: Vec<_> = forces.iter().map(|&force| DVec3::from(force)).collect();
    let mut torque = vec![DVec3::ZERO; forces.len()];
    let mut gradient = vec![[0.0; 4]; forest.row_count()];
    for node in parents_first(forest).into_iter().rev() {
        let joint = forest.joint(node);
        let above = joint.parent().map_or(DMat4::IDENTITY, |parent| frames[parent]);
        let reach = (frames[node].w_axis - above.w_axis).truncate();
        let (total, about_parent) = (force[node], torque[node] + reach.cross(force[node]));
        gradient[node] = if let Joint::Bond(_) = joint {
            let bond = frames[node].x_axis.truncate();
            let normal = (above * DMat4::from_rotation_x(internal[node][3])).z_axis.truncate();
            let turning =
                [-normal, bond, above.x_axis.truncate()].map(|axis| axis.dot(about_parent));
            [bond.dot(total), turning[0], turning[1], turning[2]]
        } else {
            let row = forest.index(node, Dof::RotationX).expect("it is a root or jump") / 4;
            let own_torque = above.transpose().transform_vector3(torque[node]);
            let rates = turning_rates(DVec3::from_slice(&internal[row]));
            gradient[row][..3].copy_from_slice(&rates.map(|rate| rate.dot(own_torque)));
            above.transpose().transform_vector3(total).extend(0.0).into()
        };
        if let Some(parent) = joint.parent() {
            force[parent] += total;
            torque[parent] += about_parent;
        }
    }
    gradient
}

pub fn angle([a, b, c]: [DVec3; 3]) -> f64 {
    (a - b).normalize().dot((c - b).normalize()).clamp(-1.0, 1.0).acos()
}

/// With the IUPAC sign.
pub fn dihedral([a, b, c, d]: [DVec3; 4]) -> f64 {
    let axis = (c - b).normalize();
    let [from, to] = [a - b, d - c].map(|arm| arm.reject_from_normalized(axis));
    from.cross(to).dot(axis).atan2(from.dot(to))
}
