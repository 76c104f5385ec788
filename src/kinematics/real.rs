//! The two precisions.

/// A precision that the passes run in: `f32` or `f64`.
///
/// The bounds that are written here are promised. Whatever else the private one implies is not.
pub trait Real:
    sealed::Float + bytemuck::Pod + Default + std::fmt::Debug + PartialOrd + Send + Sync
{
    /// Rounds `value` to this precision.
    fn from_f64(value: f64) -> Self;

    /// Widens to `f64`, exactly.
    fn to_f64(self) -> f64;
}

/// A function that is generic over [`Real`], as a pointer of the type `$pointer<$real>`.
///
/// Generic code is compiled anew in each crate that calls it, and the passes are large: there is a copy
/// for each instruction set. A function that is reached through this pointer is compiled only here.
macro_rules! precompiled {
    ($function:ident as $pointer:ident<$real:ty>) => {{
        static SINGLE: $pointer<f32> = $function;
        static DOUBLE: $pointer<f64> = $function;
        let both: [&dyn std::any::Any; 2] = [&SINGLE, &DOUBLE];
        let own = both.into_iter().find_map(<dyn std::any::Any>::downcast_ref::<$pointer<$real>>);
        own.expect("`Real` is `f32` or `f64`")
    }};
}
pub(crate) use precompiled;

/// What `geometry.cuh` and `trigonometry.cuh` need to be told: `Real`, and the polynomials.
pub(crate) fn cuda_prelude<T: Real>() -> String {
    prelude::<T>("Scalar")
}

/// The same for a second-order pass.
pub(super) fn dual_prelude<T: Real>() -> String {
    prelude::<T>("Dual<Scalar>")
}

fn prelude<T: Real>(real: &str) -> String {
    let list = |numbers: &[T]| {
        numbers.iter().map(|number| format!("{:e}", number.to_f64())).collect::<Vec<_>>().join(", ")
    };
    format!(
        "#define KINSCAN_HALF_SINE {}
#define KINSCAN_HALF_COSINE {}
#define KINSCAN_ARCTANGENT {}
#include <kinscan/kinematics/dual.cuh>
namespace kinscan::kinematics {{ using Scalar = {}; using Real = {real}; }}
",
        list(T::HALF_SINE),
        list(T::HALF_COSINE),
        list(T::ARCTANGENT),
        T::CUDA_NAME,
    )
}

pub(super) mod sealed {
    use fearless_simd::SimdFloatElement;

    /// What the passes need from a number. The polynomials serve the CPU and the kernels alike.
    #[doc(hidden)]
    pub trait Float: bytemuck::Pod + SimdFloatElement + Send + Sync {
        const CUDA_NAME: &str;
        /// P, lowest power first, in sin(x / 2) = x / 2 + x³ P(x²) for |x| ≤ π.
        const HALF_SINE: &[Self];
        /// P in cos(x / 2) = 1 + x² P(x²) for |x| ≤ π.
        const HALF_COSINE: &[Self];
        /// P and Q in tan(x / 2) = x P(d) / Q(d) for |x| ≤ π, where d is π², rounded to this
        /// precision, less x². The CPU alone uses these.
        const HALF_TANGENT: [&[Self]; 2];
        /// P in atan(x) = x + x³ P(x²) for |x| ≤ tan(π / 8).
        const ARCTANGENT: &[Self];
        /// π / 4 as a sum. Small multiples of the first term are exact.
        const QUARTER_PI: [Self; 2];
        /// For derivatives, a vector with a smaller square has no direction. Its third power must not vanish.
        const LEAST_SQUARE: f64;
        /// Likewise two directions span no plane. This is well above what rounding gives a straight angle.
        const LEAST_SQUARE_SINE: f64;

        /// The NaN from which `free_index` in `buffers.cuh` reads `index`.
        fn nan_holding(index: u32) -> Self;
    }
}

macro_rules! real {
    ($type:ty, { $($constants:tt)* }) => {
        impl Real for $type {
            #[inline(always)]
            fn from_f64(value: f64) -> Self {
                value as $type
            }

            #[inline(always)]
            fn to_f64(self) -> f64 {
                self.into()
            }
        }

        impl sealed::Float for $type {
            $($constants)*
        }
    };
}

// Least-squares fits at Chebyshev points, refitted after rounding each coefficient so that no
// bias builds up along a chain. Each is within a tenth of a unit in the last place of 1.
real!(f32, {
    const CUDA_NAME: &str = "float";
    const HALF_SINE: &[f32] = &[-0.02083332, 0.00026040655, -1.5473537e-6, 5.0763207e-9];
    const HALF_COSINE: &[f32] = &[-0.125, 0.002604166, -2.1700915e-5, 9.6758505e-8, -2.559466e-10];
    const HALF_TANGENT: [&[f32]; 2] = [
        &[0.359375, 0.014075761, 6.557549e-5],
        &[2.5939663e-8, 0.08984375, 0.0012431715, 1.6134985e-6],
    ];
    const ARCTANGENT: &[f32] = &[-0.33332723, 0.19970909, -0.1381574, 0.07877968];
    const QUARTER_PI: [f32; 2] = [0.78515625, (std::f64::consts::FRAC_PI_4 - 0.78515625) as f32];
    const LEAST_SQUARE: f64 = 1e-20;
    const LEAST_SQUARE_SINE: f64 = 1e-8;

    fn nan_holding(index: u32) -> f32 {
        f32::from_bits(0x7fff_ffff - index)
    }
});

real!(f64, {
    const CUDA_NAME: &str = "double";
    const HALF_SINE: &[f64] = &[
        -0.020833333333333332,
        0.0002604166666666624,
        -1.5500992063443442e-6,
        5.3822889083373545e-9,
        -1.2232474035212954e-11,
        1.960319467969125e-14,
        -2.332434456085229e-17,
        2.075522788128846e-20,
    ];
    const HALF_COSINE: &[f64] = &[
        -0.12499999999999996,
        0.0026041666666665264,
        -2.1701388888729532e-5,
        9.688120030970282e-8,
        -2.6911441926097276e-10,
        5.09681833331654e-13,
        -6.99648378042554e-16,
        7.034687253198691e-19,
    ];
    const HALF_TANGENT: [&[f64]; 2] = [
        &[
            0.359375,
            0.015550890200669791,
            0.00012223396475048135,
            2.365144800248296e-7,
            6.172453600227346e-11,
        ],
        &[
            5.681933938146484e-17,
            0.08984374999999999,
            0.001611953776950922,
            6.4369334423320845e-6,
            5.478503249853798e-9,
        ],
    ];
    const ARCTANGENT: &[f64] = &[
        -0.33333333333324355,
        0.1999999999804272,
        -0.14285714124550505,
        0.11111104197731085,
        -0.0909073271002884,
        0.0768944845030925,
        -0.06636290260283392,
        0.05669610745648885,
        -0.04298475917807433,
        0.020575287633469438,
    ];
    const QUARTER_PI: [f64; 2] = [0.78515625, 0.0002419133974483096];
    const LEAST_SQUARE: f64 = 1e-100;
    const LEAST_SQUARE_SINE: f64 = 1e-18;

    fn nan_holding(index: u32) -> f64 {
        f64::from_bits(0x7ff8 << 48 | u64::from(index))
    }
});
