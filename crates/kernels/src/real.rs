//! The two precisions.

use bytemuck::Pod;
use fearless_simd::SimdFloatElement;

use crate::dense::Factorise;
use crate::dispatch::{self, InstructionSet, Kernels};

/// `f32` or `f64`.
pub trait Real: SimdFloatElement + Factorise + Pod + Send + Sync {
    /// Zero.
    const ZERO: Self;
    /// One.
    const ONE: Self;
    /// The gap between 1 and the next number.
    const EPSILON: f64;
    /// The largest finite number.
    const LARGEST: f64;
    /// The bits of the mantissa, without the implied one.
    const MANTISSA: u32;
    /// Whether this is `f32`.
    const SINGLE: bool = Self::MANTISSA < 52;

    /// The nearest number to `value`.
    fn of(value: f64) -> Self;

    /// This number, exactly.
    fn wide(self) -> f64;

    /// This number, which must be a whole one below 2²³. Reading it from the mantissa needs no check of its range.
    fn small_integer(self) -> usize;

    /// Not generic, so that the kernels are compiled here, once, and not in every crate that calls them.
    #[doc(hidden)]
    fn kernels(set: InstructionSet) -> Box<dyn Kernels<Self>>;
}

macro_rules! real {
    ($type:ty) => {
        impl Real for $type {
            const ZERO: Self = 0.0;
            const ONE: Self = 1.0;
            const EPSILON: f64 = <$type>::EPSILON as f64;
            const LARGEST: f64 = <$type>::MAX as f64;
            const MANTISSA: u32 = <$type>::MANTISSA_DIGITS - 1;

            #[inline(always)]
            fn of(value: f64) -> Self {
                value as $type
            }

            #[inline(always)]
            fn wide(self) -> f64 {
                self as f64
            }

            #[inline(always)]
            fn small_integer(self) -> usize {
                ((self + (1u64 << Self::MANTISSA) as $type).to_bits() & 0x7f_ffff) as usize
            }

            #[inline(never)]
            fn kernels(set: InstructionSet) -> Box<dyn Kernels<Self>> {
                dispatch::kernels(set)
            }
        }
    };
}

real!(f32);
real!(f64);
