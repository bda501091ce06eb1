//! Sums over the rows of a tile that matter to one component, with columns in the lanes.

use fearless_simd::prelude::*;

use super::{Gathered, Order, TALLEST_TILE, Target};
use crate::aligned::Aligned;
use crate::tile::Tile;
use crate::vector::{Vector, add_wide, lanes, load, load_many, many_registers, splat, store};
use crate::{Real, Strip};

/// The rows whose outer products are summed at once: few enough to stay in the first-level cache.
const BATCH: usize = 64;

/// The rows that matter are those whose posteriors are not zero.
#[inline(always)]
pub(super) fn accumulate<S: Simd, T: Real>(
    simd: S,
    order: Order,
    tile: &Tile<T>,
    posteriors: &[Strip<T>],
    gathered: &mut Gathered<T>,
    mut target: Target<T>,
) {
    let (side, mut count) = (lanes::<S, T>(), 0);
    let mut numbers = Vector::<S, T>::from_fn(simd, |lane| T::of(lane as f64));
    for posterior in posteriors.as_flattened().chunks_exact(side) {
        let posterior = load(simd, posterior, 0);
        let matters = posterior.simd_gt(T::ZERO);
        store::<S, T>(numbers.compress(matters), &mut gathered.numbers, count);
        store::<S, T>(posterior.compress(matters), &mut gathered.posteriors, count);
        count += matters.to_bitmask().count_ones() as usize;
        numbers += T::of(side as f64);
    }
    let rows = [&gathered.numbers[..count], &gathered.posteriors[..count]];
    match order {
        Order::First => columns::<S, T, false, false>(simd, tile, rows, &mut [], &mut [], &mut target),
        Order::Diagonal => columns::<S, T, true, false>(simd, tile, rows, &mut [], &mut [], &mut target),
        Order::Full => {
            if gathered.centred.is_empty() {
                gathered.centred = Aligned::zeros(BATCH * tile.width);
                gathered.weighted = Aligned::zeros(BATCH * tile.width);
            }
            for rows in rows[0].chunks(BATCH).zip(rows[1].chunks(BATCH)).map(<[_; 2]>::from) {
                let size = rows[0].len() * tile.width;
                let (centred, weighted) = (&mut gathered.centred[..size], &mut gathered.weighted[..size]);
                columns::<S, T, false, true>(simd, tile, rows, centred, weighted, &mut target);
                if const { many_registers::<S>() } {
                    lower_triangle::<S, T, TALLEST_TILE>(simd, tile, centred, weighted, target.second);
                } else {
                    lower_triangle::<S, T, 4>(simd, tile, centred, weighted, target.second);
                }
            }
        }
    }
}

/// Σ γ d; with `SQUARES`, Σ γ d²; and with `KEEP`, writes out each row's d and γ d.
#[inline(always)]
fn columns<S: Simd, T: Real, const SQUARES: bool, const KEEP: bool>(
    simd: S,
    tile: &Tile<T>,
    rows: [&[T]; 2],
    centred: &mut [T],
    weighted: &mut [T],
    target: &mut Target<T>,
) {
    let side = lanes::<S, T>();
    for at in (0..tile.columns).step_by(4 * side) {
        match (tile.columns - at).div_ceil(side) {
            1 => vectors::<S, T, 1, SQUARES, KEEP>(simd, tile, rows, at, centred, weighted, target),
            2 => vectors::<S, T, 2, SQUARES, KEEP>(simd, tile, rows, at, centred, weighted, target),
            3 => vectors::<S, T, 3, SQUARES, KEEP>(simd, tile, rows, at, centred, weighted, target),
            _ => vectors::<S, T, 4, SQUARES, KEEP>(simd, tile, rows, at, centred, weighted, target),
        }
    }
}

/// [`columns`], for the `N` vectors from column `at`.
#[inline(always)]
fn vectors<S: Simd, T: Real, const N: usize, const SQUARES: bool, const KEEP: bool>(
    simd: S,
    tile: &Tile<T>,
    rows: [&[T]; 2],
    at: usize,
    centred: &mut [T],
    weighted: &mut [T],
    target: &mut Target<T>,
) {
    let (side, zero, x) = (lanes::<S, T>(), splat(simd, T::ZERO), &tile.by_row[at..]);
    let centre = load_many::<S, T, N>(simd, target.centre, at);
    let (mut first, mut second) = ([zero; N], [zero; N]);
    for (index, (&number, &posterior)) in rows[0].iter().zip(rows[1]).enumerate() {
        let values = load_many::<S, T, N>(simd, x, number.small_integer() * tile.width);
        for n in 0..N {
            let difference = values[n] - centre[n];
            let share = difference * posterior;
            first[n] += share;
            if SQUARES {
                second[n] = share.mul_add(difference, second[n]);
            }
            if KEEP {
                store::<S, T>(difference, centred, index * tile.width + at + n * side);
                store::<S, T>(share, weighted, index * tile.width + at + n * side);
            }
        }
    }
    for n in 0..N {
        add_wide::<S, T>(first[n], target.first, at + n * side);
        if SQUARES {
            add_wide::<S, T>(second[n], target.second, at + n * side);
        }
    }
}

/// second += weightedᵀ centred, on and below the diagonal, `M` of its rows at a time.
#[inline(always)]
fn lower_triangle<S: Simd, T: Real, const M: usize>(
    simd: S,
    tile: &Tile<T>,
    centred: &[T],
    weighted: &[T],
    second: &mut [f64],
) {
    let (side, width) = (lanes::<S, T>(), tile.width);
    for top in (0..tile.columns).step_by(M) {
        let (end, out) = (tile.columns.min(top + M), &mut second[top * width..][..M * width]);
        let mut at = 0;
        while at < end {
            at += match (end - at).div_ceil(side) {
                1 => outer::<S, T, M, 1>(simd, centred, weighted, width, top, at, out),
                2 | 4 => outer::<S, T, M, 2>(simd, centred, weighted, width, top, at, out),
                _ => outer::<S, T, M, 3>(simd, centred, weighted, width, top, at, out),
            };
        }
    }
}

/// One register tile of [`lower_triangle`]. Returns the columns that it covered.
#[inline(always)]
fn outer<S: Simd, T: Real, const M: usize, const N: usize>(
    simd: S,
    centred: &[T],
    weighted: &[T],
    width: usize,
    top: usize,
    at: usize,
    out: &mut [f64],
) -> usize {
    let mut sums = [[splat(simd, T::ZERO); N]; M];
    for (centred, weighted) in centred.chunks_exact(width).zip(weighted.chunks_exact(width)) {
        let (values, shares) = (load_many::<S, T, N>(simd, centred, at), &weighted[top..top + M]);
        for m in 0..M {
            for n in 0..N {
                sums[m][n] = values[n].mul_add(splat(simd, shares[m]), sums[m][n]);
            }
        }
    }
    for m in 0..M {
        for n in 0..N {
            add_wide::<S, T>(sums[m][n], out, m * width + at + n * lanes::<S, T>());
        }
    }
    N * lanes::<S, T>()
}
