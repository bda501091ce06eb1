//! Sums over every row of a tile, with rows in the lanes.

use fearless_simd::prelude::*;

use super::{Order, Target};
use crate::tile::Tile;
use crate::vector::{lanes, load, splat};
use crate::{Real, STRIP, Strip};

#[inline(always)]
pub(super) fn accumulate<S: Simd, T: Real>(
    simd: S,
    order: Order,
    tile: &Tile<T>,
    posteriors: &[Strip<T>],
    mut target: Target<T>,
) {
    for start in (0..tile.columns).step_by(4) {
        match tile.columns - start {
            1 => band::<S, T, 1>(simd, order, tile, posteriors, start, &mut target),
            2 => band::<S, T, 2>(simd, order, tile, posteriors, start, &mut target),
            3 => band::<S, T, 3>(simd, order, tile, posteriors, start, &mut target),
            _ => band::<S, T, 4>(simd, order, tile, posteriors, start, &mut target),
        }
    }
}

/// The sums whose higher column is one of the `M` from `start`.
#[inline(always)]
fn band<S: Simd, T: Real, const M: usize>(
    simd: S,
    order: Order,
    tile: &Tile<T>,
    posteriors: &[Strip<T>],
    start: usize,
    target: &mut Target<T>,
) {
    match order {
        Order::First => within::<S, T, M, false, false>(simd, tile, posteriors, start, target),
        Order::Diagonal => within::<S, T, M, true, false>(simd, tile, posteriors, start, target),
        Order::Full => {
            within::<S, T, M, true, true>(simd, tile, posteriors, start, target);
            for other in (0..start).step_by(4) {
                between::<S, T, M>(simd, tile, posteriors, start, other, target);
            }
        }
    }
}

/// Σ γ d_i; with `SQUARES`, Σ γ d_i²; and with `PAIRS`, Σ γ d_i d_j; for i ≥ j in one band of columns.
#[inline(always)]
fn within<S: Simd, T: Real, const M: usize, const SQUARES: bool, const PAIRS: bool>(
    simd: S,
    tile: &Tile<T>,
    posteriors: &[Strip<T>],
    start: usize,
    target: &mut Target<T>,
) {
    let (zero, centre) = (splat(simd, T::ZERO), &target.centre[start..][..M]);
    let (mut first, mut second) = ([zero; M], [[zero; M]; M]);
    for (strip, posterior) in tile.by_column().chunks_exact(tile.columns).zip(posteriors) {
        let columns = &strip[start..][..M];
        for vector in 0..STRIP / lanes::<S, T>() {
            let at = vector * lanes::<S, T>();
            let (posterior, mut centred) = (load(simd, posterior, at), [zero; M]);
            for i in 0..M {
                centred[i] = load(simd, &columns[i], at) - centre[i];
                let weighted = centred[i] * posterior;
                first[i] += weighted;
                for j in 0..M {
                    if (SQUARES && j == i) || (PAIRS && j < i) {
                        second[i][j] = weighted.mul_add(centred[j], second[i][j]);
                    }
                }
            }
        }
    }
    for i in 0..M {
        target.first[start + i] += first[i].reduce_sum().wide();
        let row = if PAIRS { (start + i) * tile.width } else { 0 };
        for j in 0..M {
            if (SQUARES && j == i) || (PAIRS && j < i) {
                target.second[row + start + j] += second[i][j].reduce_sum().wide();
            }
        }
    }
}

/// Σ γ d_i d_j, for the `M` columns i from `start` and the four columns j from `other`.
#[inline(always)]
fn between<S: Simd, T: Real, const M: usize>(
    simd: S,
    tile: &Tile<T>,
    posteriors: &[Strip<T>],
    start: usize,
    other: usize,
    target: &mut Target<T>,
) {
    let (centre, other_centre) = (&target.centre[start..][..M], &target.centre[other..][..4]);
    let zero = splat(simd, T::ZERO);
    let mut second = [[zero; 4]; M];
    for (strip, posterior) in tile.by_column().chunks_exact(tile.columns).zip(posteriors) {
        let (columns, others) = (&strip[start..][..M], &strip[other..][..4]);
        for vector in 0..STRIP / lanes::<S, T>() {
            let at = vector * lanes::<S, T>();
            let (posterior, mut centred) = (load(simd, posterior, at), [zero; 4]);
            for j in 0..4 {
                centred[j] = load(simd, &others[j], at) - other_centre[j];
            }
            for i in 0..M {
                let weighted = (load(simd, &columns[i], at) - centre[i]) * posterior;
                for j in 0..4 {
                    second[i][j] = weighted.mul_add(centred[j], second[i][j]);
                }
            }
        }
    }
    for i in 0..M {
        for j in 0..4 {
            target.second[(start + i) * tile.width + other + j] += second[i][j].reduce_sum().wide();
        }
    }
}
