//! The operators that come with the crate.

use super::number::Number;
use super::operator::{CudaOperator, Formula, Numeric, Operator, tabulate};
use super::scalar::{Binary, Float, Scalar};

/// Addition of scalars, or of arrays element by element. Integers wrap.
#[derive(Clone, Copy, Debug, Default)]
pub struct Sum;

/// Multiplication of scalars, or of arrays element by element. Integers wrap.
#[derive(Clone, Copy, Debug, Default)]
pub struct Product;

/// The lesser of scalars, or of arrays element by element. A NaN is passed over.
#[derive(Clone, Copy, Debug, Default)]
pub struct Min;

/// The greater of scalars, or of arrays element by element. A NaN is passed over.
#[derive(Clone, Copy, Debug, Default)]
pub struct Max;

/// `ln(exp(earlier) + exp(later))` of floats, or of arrays element by element, without overflow.
#[derive(Clone, Copy, Debug, Default)]
pub struct LogSumExp;

/// `earlier * later` for 4×4 matrices, as 16 scalars column by column: the layout of glam's
/// `to_cols_array` and of nalgebra's `as_slice`.
#[derive(Clone, Copy, Debug, Default)]
pub struct MatrixProduct;

/// `earlier * later` for rigid transforms, as 12 scalars: the three columns of the rotation, then
/// the translation. It is [`MatrixProduct`] without the constant last row, and so also composes
/// any affine transforms.
#[derive(Clone, Copy, Debug, Default)]
pub struct RigidProduct;

/// Keeps the built-in formulas private.
struct FormulaOf<O>(O);

macro_rules! operator_from_formula {
    ($operator:ident, [$bound:ident; $length:tt] $(, const $generic:ident)?) => {
        impl<S: $bound $(, const $generic: usize)?> Operator<[S; $length]> for $operator {
            #[inline(always)]
            fn combine(&self, earlier: [S; $length], later: [S; $length]) -> [S; $length] {
                Numeric(FormulaOf(Self)).combine(earlier, later)
            }

            fn identity(&self) -> Option<[S; $length]> {
                FormulaOf(Self).identity()
            }

            fn cuda(&self) -> Option<CudaOperator> {
                Some(CudaOperator::of_formula::<S, $length>(&FormulaOf(Self)))
            }
        }
    };
}

macro_rules! elementwise {
    ($($operator:ident for $bound:ident: $operation:ident, $identity:ident;)*) => {$(
        impl<S: $bound> Operator<S> for $operator {
            #[inline(always)]
            fn combine(&self, earlier: S, later: S) -> S {
                S::apply_binary(Binary::$operation, earlier, later)
            }

            fn identity(&self) -> Option<S> {
                Some(S::$identity)
            }

            fn cuda(&self) -> Option<CudaOperator> {
                Some(CudaOperator::of_scalar::<S>(stringify!($operation)))
            }
        }

        impl<S: $bound, const N: usize> Formula<S, N> for FormulaOf<$operator> {
            #[inline(always)]
            fn combine<X: Number<S>>(&self, earlier: [X; N], later: [X; N]) -> [X; N] {
                tabulate(|i| earlier[i].binary(Binary::$operation, later[i]))
            }

            fn identity(&self) -> Option<[S; N]> {
                Some([S::$identity; N])
            }
        }

        operator_from_formula!($operator, [$bound; N], const N);
    )*};
}

elementwise! {
    Sum for Scalar: Add, ZERO;
    Product for Scalar: Mul, ONE;
    Min for Scalar: Min, GREATEST;
    Max for Scalar: Max, LEAST;
    LogSumExp for Float: LogAddExp, LEAST;
}

/// Ones on the diagonal of a matrix with `rows` rows.
fn unit_matrix<S: Scalar, const N: usize>(rows: usize) -> [S; N] {
    tabulate(|i| if i % rows == i / rows { S::ONE } else { S::ZERO })
}

impl<S: Scalar> Formula<S, 16> for FormulaOf<MatrixProduct> {
    #[inline(always)]
    fn combine<X: Number<S>>(&self, a: [X; 16], b: [X; 16]) -> [X; 16] {
        let mut product = a;
        for column in [0, 4, 8, 12] {
            for row in 0..4 {
                let term = |k: usize| a[4 * k + row] * b[column + k];
                product[column + row] = term(0) + term(1) + term(2) + term(3);
            }
        }
        product
    }

    fn identity(&self) -> Option<[S; 16]> {
        Some(unit_matrix(4))
    }
}

impl<S: Scalar> Formula<S, 12> for FormulaOf<RigidProduct> {
    #[inline(always)]
    fn combine<X: Number<S>>(&self, a: [X; 12], b: [X; 12]) -> [X; 12] {
        let mut product = a;
        for column in [0, 3, 6, 9] {
            for row in 0..3 {
                let term = |k: usize| a[3 * k + row] * b[column + k];
                let turned = term(0) + term(1) + term(2);
                product[column + row] = if column == 9 { turned + a[9 + row] } else { turned };
            }
        }
        product
    }

    fn identity(&self) -> Option<[S; 12]> {
        Some(unit_matrix(3))
    }
}

impl<S: Scalar> Operator<[S; 16]> for MatrixProduct {
    #[inline(always)]
    fn combine(&self, earlier: [S; 16], later: [S; 16]) -> [S; 16] {
        #[cfg(target_arch = "x86_64")]
        if std::any::TypeId::of::<S>() == std::any::TypeId::of::<f32>() {
            use bytemuck::cast;
            return cast(super::cpu::matrix_product(cast(earlier), cast(later)));
        }
        Numeric(FormulaOf(Self)).combine(earlier, later)
    }

    fn identity(&self) -> Option<[S; 16]> {
        FormulaOf(Self).identity()
    }

    fn cuda(&self) -> Option<CudaOperator> {
        Some(CudaOperator::of_formula::<S, 16>(&FormulaOf(Self)))
    }
}

operator_from_formula!(RigidProduct, [Scalar; 12]);

#[test]
fn the_vectorised_matrix_product_has_the_bits_of_the_formula() {
    let matrix = |seed: f32| tabulate::<f32, 16>(|i| (seed + i as f32).tan());
    let (a, b) = (matrix(0.3), matrix(17.1));
    assert_eq!(MatrixProduct.combine(a, b), Numeric(FormulaOf(MatrixProduct)).combine(a, b));
}
