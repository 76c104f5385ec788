//! The types of number that an array can hold.

use std::borrow::Cow;

use half::slice::HalfFloatSliceExt;
use half::{bf16, f16};
use rayon::prelude::*;

use crate::scan::Scalar;

/// The numbers that one thread converts at a time.
const CONVERTED: usize = 1 << 16;

/// A number in an [`ArrayScan`](super::ArrayScan): `f32`, `f64`, [`f16`](struct@f16), [`bf16`],
/// or an integer of 32 or 64 bits.
pub trait Element: sealed::Stored<<Self as Element>::Wide> {
    /// What it is computed in, which is also the type of initial values: `f32` for the two
    /// half-precision types, and the type itself for the others.
    type Wide: Scalar;
}

mod sealed {
    pub trait Stored<W: Clone>: bytemuck::Pod + Send + Sync {
        const STORED_NAME: &str;
        fn widened(values: &[Self]) -> std::borrow::Cow<'_, [W]>;
        /// Fills `output` with what `fill` computes.
        fn fill(output: &mut [Self], fill: impl FnOnce(&mut [W]));
    }
}

macro_rules! whole {
    ($($type:ty),*) => {$(
        impl Element for $type {
            type Wide = Self;
        }

        impl sealed::Stored<Self> for $type {
            const STORED_NAME: &str = <Self as crate::scan::scalar::Arithmetic>::CUDA_NAME;

            fn widened(values: &[Self]) -> Cow<'_, [Self]> {
                values.into()
            }

            fn fill(output: &mut [Self], fill: impl FnOnce(&mut [Self])) {
                fill(output);
            }
        }
    )*};
}

macro_rules! halves {
    ($($type:ty = $cuda:literal),*) => {$(
        impl Element for $type {
            type Wide = f32;
        }

        impl sealed::Stored<f32> for $type {
            const STORED_NAME: &str = $cuda;

            fn widened(values: &[Self]) -> Cow<'_, [f32]> {
                let mut wide = vec![0.0; values.len()];
                let pairs = values.par_chunks(CONVERTED).zip(wide.par_chunks_mut(CONVERTED));
                pairs.for_each(|(values, wide)| values.convert_to_f32_slice(wide));
                wide.into()
            }

            fn fill(output: &mut [Self], fill: impl FnOnce(&mut [f32])) {
                let mut wide = vec![0.0; output.len()];
                fill(&mut wide);
                let pairs = output.par_chunks_mut(CONVERTED).zip(wide.par_chunks(CONVERTED));
                pairs.for_each(|(output, wide)| output.convert_from_f32_slice(wide));
            }
        }
    )*};
}

whole!(f32, f64, i32, i64, u32, u64);
halves!(f16 = "kinscan::array::Half", bf16 = "kinscan::array::BFloat16");
