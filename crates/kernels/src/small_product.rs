//! Products of matrices so small that packing them, as a general routine does, would take longer than multiplying.

use faer::{Accum, MatMut, MatRef};
use fearless_simd::prelude::*;

use crate::Real;
use crate::vector::{lanes, load, many_registers, splat, store};

/// The columns of the narrowest product: one vector of the widest kind.
const NARROWEST: usize = 16;

/// Whether [`multiply`] applies: `out` and `right` have contiguous rows, and `right` stays in the nearer caches.
pub(crate) fn suits<T>(out: MatRef<T>, right: MatRef<T>) -> bool {
    let is_by_rows = out.col_stride() == 1 && right.col_stride() == 1;
    is_by_rows && (NARROWEST..=256).contains(&right.ncols()) && (1..=DEEPEST).contains(&right.nrows())
}

/// The most rows of `right`.
const DEEPEST: usize = 128;

/// out = scale × left × right, plus `out` itself with [`Accum::Add`].
#[inline(always)]
pub(crate) fn multiply<S: Simd, T: Real>(
    simd: S,
    mut out: MatMut<T>,
    accumulate: Accum,
    left: MatRef<T>,
    right: MatRef<T>,
    scale: T,
) {
    let mut rows: [&[T]; DEEPEST] = [&[]; DEEPEST];
    for (slot, row) in rows.iter_mut().zip(right.row_iter()) {
        *slot = row.transpose().try_as_col_major().expect("rows are contiguous").as_slice();
    }
    let product = Product { left, right: &rows[..right.nrows()], scale, keeps: accumulate == Accum::Add };
    let mut top = 0;
    while top < left.nrows() {
        top += match left.nrows() - top {
            1 => product.band::<S, 1>(simd, &mut out, top),
            2 | 3 => product.band::<S, 2>(simd, &mut out, top),
            _ => product.band::<S, 4>(simd, &mut out, top),
        };
    }
}

struct Product<'a, T> {
    left: MatRef<'a, T>,
    right: &'a [&'a [T]],
    scale: T,
    keeps: bool,
}

impl<T: Real> Product<'_, T> {
    /// `M` rows of the product. Returns `M`.
    #[inline(always)]
    fn band<S: Simd, const M: usize>(&self, simd: S, out: &mut MatMut<T>, top: usize) -> usize {
        let (side, mut at, mut left) = (lanes::<S, T>(), 0, [[T::ZERO; M]; DEEPEST]);
        let left = &mut left[..self.right.len()];
        for (m, row) in self.left.subrows(top, M).row_iter().enumerate() {
            left.iter_mut().zip(row.iter()).for_each(|(out, &value)| out[m] = value);
        }
        while at < out.ncols() {
            // The last two vectors may overlap, so they must share a tile.
            at += match ((out.ncols() - at).div_ceil(side), many_registers::<S>()) {
                (1, _) => self.tile::<S, M, 1>(simd, left, out, top, at),
                (3, _) | (6, true) => self.tile::<S, M, 3>(simd, left, out, top, at),
                (2, _) | (_, false) => self.tile::<S, M, 2>(simd, left, out, top, at),
                (5, true) => self.tile::<S, M, 5>(simd, left, out, top, at),
                (_, true) => self.tile::<S, M, 4>(simd, left, out, top, at),
            };
        }
        M
    }

    /// `N` vectors of those rows, from column `at`. Returns the columns that it covered.
    #[inline(always)]
    fn tile<S: Simd, const M: usize, const N: usize>(
        &self,
        simd: S,
        left: &[[T; M]],
        out: &mut MatMut<T>,
        top: usize,
        at: usize,
    ) -> usize {
        let (side, width) = (lanes::<S, T>(), (out.ncols() - at).min(N * lanes::<S, T>()));
        let mut starts = [width - side; N];
        (0..N - 1).for_each(|n| starts[n] = n * side);
        let mut sums = [[splat(simd, T::ZERO); N]; M];
        for (row, left) in self.right.iter().zip(left) {
            let (whole, mut values) = (&row[at..at + (N - 1) * side], [load(simd, row, at + width - side); N]);
            for n in 0..N - 1 {
                values[n] = load(simd, whole, n * side);
            }
            for m in 0..M {
                for n in 0..N {
                    sums[m][n] = values[n].mul_add(splat(simd, left[m]), sums[m][n]);
                }
            }
        }
        for m in 0..M {
            let row = faer::prelude::ReborrowMut::rb_mut(out).row_mut(top + m).transpose_mut();
            let row = &mut row.try_as_col_major_mut().expect("rows are contiguous").as_slice_mut()[at..at + width];
            for n in 0..N {
                let kept = if self.keeps { load(simd, row, starts[n]) } else { splat(simd, T::ZERO) };
                sums[m][n] = sums[m][n].mul_add(splat(simd, self.scale), kept);
            }
            for n in 0..N {
                store::<S, T>(sums[m][n], row, starts[n]);
            }
        }
        N * side
    }
}
