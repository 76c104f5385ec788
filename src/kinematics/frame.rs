//! A node's frame as a 4×4 matrix, and its conversions.

use std::f64::consts::PI;

use glam::{DMat4, DQuat, DVec3};

use super::Real;

/// A rigid transform as a 4×4 homogeneous matrix on column vectors.
///
/// A bonded node's frame has its origin at the node, its x axis along the bond from the parent,
/// and its reference child in the xy plane, on the side of positive y.
#[derive(Clone, Copy, Debug, PartialEq)]
#[repr(transparent)]
pub struct Frame<T> {
    /// The x, y and z axes, then the origin.
    pub columns: [[T; 4]; 4],
}

// SAFETY: the type is a transparent wrapper of an array of `T`, which is `Zeroable`.
unsafe impl<T: Real> bytemuck::Zeroable for Frame<T> {}
// SAFETY: the type is a transparent wrapper of an array of `T`, which is `Pod`.
unsafe impl<T: Real> bytemuck::Pod for Frame<T> {}

impl<T: Real> Default for Frame<T> {
    /// The identity.
    ///
    /// ```
    /// use kinscan::{glam::DMat4, kinematics::Frame};
    ///
    /// assert_eq!(DMat4::from(Frame::<f64>::default()), DMat4::IDENTITY);
    /// ```
    fn default() -> Self {
        Self::new(DQuat::IDENTITY, DVec3::ZERO)
    }
}

impl<T: Real> Frame<T> {
    /// A bonded node's transform from its parent's frame:
    /// Rx(offset) · Rz(π − angle) · Tx(length) · Rx(torsion).
    pub fn bond(row: [T; 4]) -> Self {
        let [length, angle, torsion, offset] = row.map(T::to_f64);
        let direction = DQuat::from_rotation_x(offset) * DQuat::from_rotation_z(PI - angle);
        Self::new(direction * DQuat::from_rotation_x(torsion), direction * DVec3::X * length)
    }

    /// A root's or jump's transform from its parent's frame, given a rotation vector.
    pub fn jump(translation: [T; 3], rotation: [T; 3]) -> Self {
        let [translation, rotation] = [translation, rotation].map(|v| v.map(T::to_f64).into());
        Self::new(rotation_from_vector(rotation), translation)
    }

    /// The frame's origin, which is its node's position.
    pub fn position(&self) -> [T; 3] {
        let [x, y, z, _] = self.columns[3];
        [x, y, z]
    }

    #[inline]
    pub(super) fn new(rotation: DQuat, origin: DVec3) -> Self {
        let matrix = DMat4::from_rotation_translation(rotation, origin);
        Self { columns: matrix.to_cols_array_2d().map(|column| column.map(T::from_f64)) }
    }
}

/// The rotation by |`vector`| about `vector`. One too long to square has no meaningful angle,
/// and gives no rotation.
pub(super) fn rotation_from_vector(vector: DVec3) -> DQuat {
    if vector.length_squared().is_infinite() && vector.is_finite() {
        return DQuat::IDENTITY;
    }
    DQuat::from_scaled_axis(vector)
}

impl From<Frame<f32>> for glam::Mat4 {
    fn from(frame: Frame<f32>) -> Self {
        Self::from_cols_array_2d(&frame.columns)
    }
}

impl From<Frame<f64>> for DMat4 {
    fn from(frame: Frame<f64>) -> Self {
        Self::from_cols_array_2d(&frame.columns)
    }
}

impl<T: Real> From<Frame<T>> for nalgebra::Matrix4<T> {
    fn from(frame: Frame<T>) -> Self {
        frame.columns.into()
    }
}

impl<T: Real + nalgebra::RealField> From<Frame<T>> for nalgebra::Isometry3<T> {
    fn from(frame: Frame<T>) -> Self {
        let axes = nalgebra::Matrix4::from(frame).fixed_view::<3, 3>(0, 0).into_owned();
        let rotation = nalgebra::Rotation3::from_matrix_unchecked(axes);
        Self::from_parts(frame.position().into(), rotation.into())
    }
}
