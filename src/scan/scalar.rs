//! The primitive numbers that formulas compute with, and their arithmetic on the CPU.

use bytemuck::Pod;

/// A primitive number: `u8` to `u64`, `i8` to `i64`, `f32` or `f64`.
pub trait Scalar: Pod + PartialOrd + Send + Sync + Arithmetic {
    /// The identity of addition.
    const ZERO: Self;
    /// The identity of multiplication.
    const ONE: Self;
    /// The least value; minus infinity for floats.
    const LEAST: Self;
    /// The greatest value; infinity for floats.
    const GREATEST: Self;
}

/// `f32` or `f64`.
pub trait Float: Scalar {}

/// A [`Scalar`] that is no [`Float`].
pub trait Integer: Scalar {}

/// Each variant here and below is named as its twin in `kernels/scan/number.cuh`.
#[derive(Clone, Copy, Debug)]
pub enum Unary {
    Neg,
    Sqrt,
    Exp,
    Ln,
}

#[derive(Clone, Copy, Debug)]
pub enum Binary {
    Add,
    Sub,
    Mul,
    Div,
    Min,
    Max,
    Rem,
    And,
    Or,
    Xor,
    LogAddExp,
}

#[derive(Clone, Copy, Debug)]
pub enum Comparison {
    Less,
    Equal,
}

impl Comparison {
    #[inline(always)]
    pub(super) fn holds<S: Scalar>(self, a: S, b: S) -> bool {
        match self {
            Self::Less => a < b,
            Self::Equal => a == b,
        }
    }
}

/// Seals [`Scalar`]. The operation is always a constant, so each call inlines to one arm.
pub trait Arithmetic: Sized {
    const CUDA_NAME: &'static str;
    const IS_FLOAT: bool;
    /// The least positive number that is not subnormal.
    const LEAST_NORMAL: Self;
    fn apply_unary(operation: Unary, a: Self) -> Self;
    fn apply_binary(operation: Binary, a: Self, b: Self) -> Self;
}

macro_rules! integers {
    ($($type:ty = $cuda:literal),*) => {$(
        impl Scalar for $type {
            const ZERO: Self = 0;
            const ONE: Self = 1;
            const LEAST: Self = Self::MIN;
            const GREATEST: Self = Self::MAX;
        }

        impl Integer for $type {}

        impl Arithmetic for $type {
            const CUDA_NAME: &'static str = $cuda;
            const IS_FLOAT: bool = false;
            const LEAST_NORMAL: Self = 1;

            #[inline(always)]
            fn apply_unary(operation: Unary, a: Self) -> Self {
                match operation {
                    Unary::Neg => a.wrapping_neg(),
                    _ => unreachable!("`Number` offers {operation:?} only for floats"),
                }
            }

            #[inline(always)]
            fn apply_binary(operation: Binary, a: Self, b: Self) -> Self {
                match operation {
                    Binary::Add => a.wrapping_add(b),
                    Binary::Sub => a.wrapping_sub(b),
                    Binary::Mul => a.wrapping_mul(b),
                    Binary::Div | Binary::Rem if b == 0 => 0,
                    Binary::Div => a.wrapping_div(b),
                    Binary::Rem => a.wrapping_rem(b),
                    Binary::Min => a.min(b),
                    Binary::Max => a.max(b),
                    Binary::And => a & b,
                    Binary::Or => a | b,
                    Binary::Xor => a ^ b,
                    Binary::LogAddExp => unreachable!("{operation:?} is only for floats"),
                }
            }
        }
    )*};
}

macro_rules! floats {
    ($($type:ty = $cuda:literal),*) => {$(
        impl Scalar for $type {
            const ZERO: Self = 0.0;
            const ONE: Self = 1.0;
            const LEAST: Self = Self::NEG_INFINITY;
            const GREATEST: Self = Self::INFINITY;
        }

        impl Float for $type {}

        impl Arithmetic for $type {
            const CUDA_NAME: &'static str = $cuda;
            const IS_FLOAT: bool = true;
            const LEAST_NORMAL: Self = Self::MIN_POSITIVE;

            #[inline(always)]
            fn apply_unary(operation: Unary, a: Self) -> Self {
                match operation {
                    Unary::Neg => -a,
                    Unary::Sqrt => a.sqrt(),
                    Unary::Exp => a.exp(),
                    Unary::Ln => a.ln(),
                }
            }

            #[inline(always)]
            fn apply_binary(operation: Binary, a: Self, b: Self) -> Self {
                match operation {
                    Binary::Add => a + b,
                    Binary::Sub => a - b,
                    Binary::Mul => a * b,
                    Binary::Div => a / b,
                    Binary::Min => a.min(b),
                    Binary::Max => a.max(b),
                    Binary::LogAddExp => {
                        // Equal infinities would give a NaN as their difference.
                        let gap = if a == b { 0.0 } else { (a - b).abs() };
                        (if a < b { b } else { a }) + (-gap).exp().ln_1p()
                    }
                    _ => unreachable!("`Number` offers {operation:?} only for integers"),
                }
            }
        }
    )*};
}

integers!(u8 = "unsigned char", u16 = "unsigned short", u32 = "unsigned int");
integers!(i8 = "signed char", i16 = "short", i32 = "int");
integers!(u64 = "unsigned long long", i64 = "long long");
floats!(f32 = "float", f64 = "double");
