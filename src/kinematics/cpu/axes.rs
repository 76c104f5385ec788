//! Rotations as three axes, and the Jacobian of a rotation vector, in any scalar.

use super::number::{Scalar, Vector};

#[derive(Clone, Copy)]
pub(super) struct Axes<N> {
    pub x: Vector<N>,
    pub y: Vector<N>,
    pub z: Vector<N>,
}

impl<N: Scalar> Default for Axes<N> {
    fn default() -> Self {
        Self { x: Vector::unit(0), y: Vector::unit(1), z: Vector::unit(2) }
    }
}

impl<N: Scalar> Axes<N> {
    /// A vector's components along these axes.
    #[inline(always)]
    pub fn resolve(&self, vector: Vector<N>) -> Vector<N> {
        Vector(self.x.dot(vector), self.y.dot(vector), self.z.dot(vector))
    }

    /// The vector that has these components.
    #[inline(always)]
    pub fn compose(&self, Vector(x, y, z): Vector<N>) -> Vector<N> {
        self.x * x + self.y * y + self.z * z
    }

    /// Turned about x.
    #[inline(always)]
    pub fn twisted(self, angle: N) -> Self {
        let [sine, cosine] = angle.sin_cos();
        Self { y: self.y * cosine + self.z * sine, z: self.z * cosine - self.y * sine, ..self }
    }

    /// Turned about z, by π less a bond angle.
    #[inline(always)]
    pub fn bent(self, angle: N) -> Self {
        let [sine, cosine] = angle.sin_cos();
        Self { x: self.y * sine - self.x * cosine, y: -self.y * cosine - self.x * sine, ..self }
    }

    /// The vector part of its quaternion, and the scalar part, which is not negative.
    pub fn quaternion(&self) -> (Vector<N>, N) {
        let (Self { x, y, z }, one) = (*self, N::new(1.0));
        // From the largest of the four components, so that nothing cancels.
        let (axis, w) = match (z.2.value() <= 0.0, y.1.value(), x.0.value()) {
            (true, yy, xx) if yy <= xx => {
                (Vector(one + x.0 - y.1 - z.2, x.1 + y.0, x.2 + z.0), y.2 - z.1)
            }
            (true, ..) => (Vector(x.1 + y.0, one - x.0 + y.1 - z.2, y.2 + z.1), z.0 - x.2),
            (false, yy, xx) if xx + yy <= 0.0 => {
                (Vector(x.2 + z.0, y.2 + z.1, one - x.0 - y.1 + z.2), x.1 - y.0)
            }
            _ => (Vector(y.2 - z.1, z.0 - x.2, x.1 - y.0), one + x.0 + y.1 + z.2),
        };
        let scale = (axis.dot(axis) + w * w).inverse_root(0.0) * N::new(w.value().signum());
        (axis * scale, w * scale)
    }
}

/// A rotation vector, whose length is *a*.
pub(super) struct Turn<N> {
    vector: Vector<N>,
    /// sin *a* / *a*, (1 − cos *a*) / *a*² and (*a* − sin *a*) / *a*³.
    coefficients: [N; 3],
}

impl<N: Scalar> Turn<N> {
    /// One too long to square gives no rotation, as in the forward pass.
    pub fn new(vector: Vector<N>) -> Self {
        let (square, one) = (vector.dot(vector), N::new(1.0));
        if square.value().is_infinite() {
            return Self { vector: Vector::default(), coefficients: [N::default(); 3] };
        }
        // The closed forms cancel for a small angle. Each series has the terms ±square^k / (2k + n)!.
        let coefficients = if square.value() < 1.0 {
            [1, 2, 3].map(|n| {
                let nested = (1..10).rev().fold(one, |rest, k| {
                    one - square * rest * N::new(f64::from((2 * k + n) * (2 * k + n - 1)).recip())
                });
                nested * N::new([1.0, 0.5, 1.0 / 6.0][n as usize - 1])
            })
        } else {
            let inverse = square.inverse_root(0.0);
            let [sine, cosine] = (square * inverse * N::new(0.5)).sin_cos();
            let (scale, sinc) = (inverse * inverse, (sine + sine) * cosine * inverse);
            [sinc, (sine + sine) * sine * scale, (one - sinc) * scale]
        };
        Self { vector, coefficients }
    }

    fn apply(&self, first: N, second: N, given: Vector<N>) -> Vector<N> {
        let across = self.vector.cross(given);
        given + across * first + self.vector.cross(across) * second
    }

    /// The axes that `parent`'s are turned into.
    pub fn after(&self, parent: &Axes<N>) -> Axes<N> {
        let [first, second, _] = self.coefficients;
        let axis = |own| parent.compose(self.apply(first, second, Vector::unit(own)));
        Axes { x: axis(0), y: axis(1), z: axis(2) }
    }

    /// The spin that a rate of the vector gives, along the parent's axes. The same matrix takes a
    /// torque along the turned axes to a gradient with respect to the vector.
    pub fn left_jacobian(&self, given: Vector<N>) -> Vector<N> {
        self.apply(self.coefficients[1], self.coefficients[2], given)
    }

    /// The determinant of that matrix.
    pub fn volume(&self) -> N {
        self.coefficients[1] + self.coefficients[1]
    }
}
