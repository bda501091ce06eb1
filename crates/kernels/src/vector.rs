//! Vectors of either precision: loads, stores, and the elementary functions.

use std::f64::consts::{LN_2, LOG2_E, SQRT_2};

use fearless_simd::SimdFloatElement;
use fearless_simd::prelude::*;

use crate::Real;
use crate::aligned::LINE;

/// The widest vector of `T` in the instruction set `S`.
pub(crate) type Vector<S, T> = <T as SimdFloatElement>::Native<S>;

/// The lanes of a vector.
#[inline(always)]
pub(crate) const fn lanes<S: Simd, T: Real>() -> usize {
    Vector::<S, T>::LEN
}

/// Whether there are 32 vector registers for a tile to fill, and not 16.
#[inline(always)]
pub(crate) const fn many_registers<S: Simd>() -> bool {
    lanes::<S, f32>() * size_of::<f32>() == LINE || cfg!(target_arch = "aarch64")
}

#[inline(always)]
pub(crate) fn splat<S: Simd, T: Real>(simd: S, value: T) -> Vector<S, T> {
    Vector::<S, T>::splat(simd, value)
}

#[inline(always)]
pub(crate) fn constant<S: Simd, T: Real>(simd: S, value: f64) -> Vector<S, T> {
    splat(simd, T::of(value))
}

/// The vector that starts at `values[at]`.
#[inline(always)]
pub(crate) fn load<S: Simd, T: Real>(simd: S, values: &[T], at: usize) -> Vector<S, T> {
    Vector::<S, T>::from_slice(simd, &values[at..at + lanes::<S, T>()])
}

/// The `N` vectors that start at `values[at]`.
#[inline(always)]
pub(crate) fn load_many<S: Simd, T: Real, const N: usize>(simd: S, values: &[T], at: usize) -> [Vector<S, T>; N] {
    let values = &values[at..at + N * lanes::<S, T>()];
    let mut vectors = [splat(simd, T::ZERO); N];
    for n in 0..N {
        vectors[n] = load(simd, values, n * lanes::<S, T>());
    }
    vectors
}

#[inline(always)]
pub(crate) fn store<S: Simd, T: Real>(vector: Vector<S, T>, values: &mut [T], at: usize) {
    vector.store_slice(&mut values[at..at + lanes::<S, T>()]);
}

/// Adds the lanes of `vector` to the sums that start at `sums[at]`.
#[inline(always)]
pub(crate) fn add_wide<S: Simd, T: Real>(vector: Vector<S, T>, sums: &mut [f64], at: usize) {
    for (sum, lane) in sums[at..at + lanes::<S, T>()].iter_mut().zip(vector.as_slice()) {
        *sum += lane.wide();
    }
}

/// The lowest argument of [`exp`]. Its result is still far from the subnormals, which are slow.
#[inline(always)]
pub(crate) const fn lowest_exponent<T: Real>() -> f64 {
    if T::SINGLE { -75.0 } else { -690.0 }
}

#[inline(always)]
const fn exponent_bias<T: Real>() -> f64 {
    if T::SINGLE { 127.0 } else { 1023.0 }
}

/// 1 / n!
const TAYLOR: [f64; 13] = {
    let mut terms = [1.0; 13];
    let mut n = 1;
    while n < terms.len() {
        terms[n] = terms[n - 1] / n as f64;
        n += 1;
    }
    terms
};

/// eˣ = 2ⁿ eʳ, with n = round(x / ln 2) and |r| ≤ ln 2 / 2, for [`lowest_exponent`] ≤ x ≤ 0.
#[inline(always)]
pub(crate) fn exp<S: Simd, T: Real>(simd: S, x: Vector<S, T>) -> Vector<S, T> {
    // n times this is exact; the second part is the rest of ln 2.
    const LN_2_PARTS: [f64; 2] = [0.693_359_375, -2.121_944_400_546_905_8e-4];
    // Adding this rounds to an integer, and leaves the biased exponent of 2ⁿ in the low bits.
    let rounder = constant::<S, T>(simd, 1.5 * (1u64 << T::MANTISSA) as f64 + exponent_bias::<T>());
    let rounded = x.mul_add(constant::<S, T>(simd, LOG2_E), rounder);
    let n = rounded - rounder;
    let r = n.mul_add(constant::<S, T>(simd, -LN_2_PARTS[0]), x);
    let r = n.mul_add(constant::<S, T>(simd, -LN_2_PARTS[1]), r);
    let degree = if T::SINGLE { 6 } else { 12 };
    let mut series = constant::<S, T>(simd, TAYLOR[degree]);
    for power in (0..degree).rev() {
        series = series.mul_add(r, constant::<S, T>(simd, TAYLOR[power]));
    }
    series * Vector::<S, T>::from_bits(rounded.to_bits() << T::MANTISSA)
}

/// ln x = n ln 2 + 2 artanh((m − 1) / (m + 1)), with x = 2ⁿ m and √½ ≤ m < √2, for normal x > 0.
#[inline(always)]
pub(crate) fn ln<S: Simd, T: Real>(simd: S, x: Vector<S, T>) -> Vector<S, T> {
    let (one, integers) = (splat(simd, T::ONE), (1u64 << T::MANTISSA) as f64);
    let biased = (x * T::of(SQRT_2)).to_bits() >> T::MANTISSA;
    let n = Vector::<S, T>::from_bits(biased | constant::<S, T>(simd, integers).to_bits())
        - T::of(integers + exponent_bias::<T>());
    let m = Vector::<S, T>::from_bits(x.to_bits() - (biased << T::MANTISSA) + one.to_bits());
    let z = (m - one) / (m + one);
    let (square, terms) = (z * z, if T::SINGLE { 5 } else { 11 });
    let mut series = splat(simd, T::ZERO);
    for term in (0..terms).rev() {
        series = series.mul_add(square, constant::<S, T>(simd, 2.0 / f64::from(2 * term + 1)));
    }
    series.mul_add(z, n * T::of(LN_2))
}

/// See [`InstructionSet::floored_ln`](crate::InstructionSet::floored_ln).
#[inline(always)]
pub(crate) fn floored_ln<S: Simd>(simd: S, values: &mut [f32], floor: f32) {
    let (whole, rest) = values.as_chunks_mut::<16>();
    let mut last = [floor; 16];
    last[..rest.len()].copy_from_slice(rest);
    for values in whole.iter_mut().chain([&mut last]) {
        for at in (0..16).step_by(lanes::<S, f32>()) {
            store::<S, f32>(ln::<S, f32>(simd, load::<S, f32>(simd, values, at).max(floor)), values, at);
        }
    }
    rest.copy_from_slice(&last[..rest.len()]);
}
