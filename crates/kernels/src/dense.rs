//! Dense linear algebra, on faer. Work is split into tiles whose bounds depend on the shapes alone, so the thread
//! count never changes a result.

use faer::dyn_stack::{MemBuffer, MemStack};
use faer::linalg::cholesky::llt::factor::{cholesky_in_place, cholesky_in_place_scratch};
use faer::linalg::{matmul, triangular_inverse, triangular_solve};
use faer::prelude::{Reborrow, ReborrowMut};
use faer::{Accum, MatMut, MatRef, Par};

use crate::Real;

/// faer's routines, on one thread. They are not generic, so that each is compiled once.
pub trait Factorise: Sized {
    /// out = scale × left × right, plus `out` itself with [`Accum::Add`].
    fn multiply(out: MatMut<Self>, accumulate: Accum, left: MatRef<Self>, right: MatRef<Self>, scale: Self);

    /// Overwrites the lower triangle of a symmetric matrix with its Cholesky factor L, and returns the logarithm of the
    /// matrix's determinant; or nothing, if the matrix is not positive definite.
    fn cholesky(matrix: MatMut<Self>) -> Option<f64>;

    /// Writes L⁻¹ to the lower triangle of `out`.
    fn invert_lower(out: MatMut<Self>, lower: MatRef<Self>);

    /// Overwrites `right` with (L Lᵀ)⁻¹ right.
    fn solve(lower: MatRef<Self>, right: MatMut<Self>);
}

macro_rules! factorise {
    ($type:ty) => {
        impl Factorise for $type {
            fn multiply(out: MatMut<Self>, accumulate: Accum, left: MatRef<Self>, right: MatRef<Self>, scale: Self) {
                matmul::matmul(out, accumulate, left, right, scale, Par::Seq);
            }

            fn cholesky(mut matrix: MatMut<Self>) -> Option<f64> {
                let side = matrix.nrows();
                let mut scratch = MemBuffer::new(cholesky_in_place_scratch::<Self>(side, Par::Seq, Default::default()));
                let stack = MemStack::new(&mut scratch);
                cholesky_in_place(matrix.rb_mut(), Default::default(), Par::Seq, stack, Default::default()).ok()?;
                let half: f64 = (0..side).map(|index| matrix[(index, index)].wide().ln()).sum();
                half.is_finite().then_some(2.0 * half)
            }

            fn invert_lower(out: MatMut<Self>, lower: MatRef<Self>) {
                triangular_inverse::invert_lower_triangular(out, lower, Par::Seq);
            }

            fn solve(lower: MatRef<Self>, mut right: MatMut<Self>) {
                triangular_solve::solve_lower_triangular_in_place(lower, right.rb_mut(), Par::Seq);
                triangular_solve::solve_upper_triangular_in_place(lower.transpose(), right, Par::Seq);
            }
        }
    };
}

factorise!(f32);
factorise!(f64);

/// A matrix that is stored by rows.
pub fn by_rows<T>(values: &[T], rows: usize, columns: usize) -> MatRef<'_, T> {
    MatRef::from_row_major_slice(values, rows, columns)
}

/// A matrix that is stored by rows.
pub fn by_rows_mut<T>(values: &mut [T], rows: usize, columns: usize) -> MatMut<'_, T> {
    MatMut::from_column_major_slice_mut(values, columns, rows).transpose_mut()
}

/// left × right by rows, on one thread.
pub fn product<T: Real>(left: MatRef<T>, right: MatRef<T>) -> Vec<T> {
    let mut out = vec![T::ZERO; left.nrows() * right.ncols()];
    T::multiply(by_rows_mut(&mut out, left.nrows(), right.ncols()), Accum::Replace, left, right, T::ONE);
    out
}

/// left × right by rows, on every thread.
pub fn parallel_product<T: Real>(left: MatRef<T>, right: MatRef<T>) -> Vec<T> {
    let mut out = vec![T::ZERO; left.nrows() * right.ncols()];
    tiles(by_rows_mut(&mut out, left.nrows(), right.ncols()), left, right, &|out, left, right| {
        T::multiply(out, Accum::Replace, left, right, T::ONE);
    });
    out
}

/// sums += left × right, on every thread. The product is taken in `T`; `sums` is by rows.
pub fn add_product<T: Real>(sums: &mut [f64], left: MatRef<T>, right: MatRef<T>) {
    tiles(by_rows_mut(sums, left.nrows(), right.ncols()), left, right, &|mut sums, left, right| {
        for (row, terms) in product(left, right).chunks_exact(right.ncols()).enumerate() {
            let sums = sums.rb_mut().row_mut(row).transpose_mut().try_as_col_major_mut().expect("rows are contiguous");
            sums.as_slice_mut().iter_mut().zip(terms).for_each(|(sum, term)| *sum += term.wide());
        }
    });
}

/// Halves the longer side of `out` until a tile is a small job, and runs `work` on each.
fn tiles<T: Real, O: Send + Sync>(
    out: MatMut<O>,
    left: MatRef<T>,
    right: MatRef<T>,
    work: &(dyn Fn(MatMut<O>, MatRef<T>, MatRef<T>) + Sync),
) {
    let (rows, columns) = out.rb().shape();
    let half = |side: usize| (side / 2).next_multiple_of(16);
    if rows == 0 || columns == 0 {
    } else if rows.max(columns) <= 64 || (rows * columns <= 1 << 16 && rows * columns * left.ncols() <= 1 << 26) {
        work(out, left, right);
    } else if rows >= columns {
        let ((top, bottom), (upper, lower)) = (out.split_at_row_mut(half(rows)), left.split_at_row(half(rows)));
        rayon::join(|| tiles(top, upper, right, work), || tiles(bottom, lower, right, work));
    } else {
        let ((first, second), (near, far)) = (out.split_at_col_mut(half(columns)), right.split_at_col(half(columns)));
        rayon::join(|| tiles(first, left, near, work), || tiles(second, left, far, work));
    }
}

/// Overwrites a symmetric matrix with its inverse, and returns the logarithm of its determinant; or nothing, if it is
/// not positive definite. Only the entries on and above the diagonal (by rows) are read.
pub fn invert_positive<T: Real>(matrix: &mut [T], side: usize) -> Option<f64> {
    let mut matrix = MatMut::from_column_major_slice_mut(matrix, side, side);
    let log_determinant = T::cholesky(matrix.rb_mut())?;
    let mut inverse = vec![T::ZERO; side * side];
    let mut inverse = MatMut::from_column_major_slice_mut(&mut inverse, side, side);
    T::invert_lower(inverse.rb_mut(), matrix.rb());
    T::multiply(matrix, Accum::Replace, inverse.rb().transpose(), inverse.rb(), T::ONE);
    Some(log_determinant)
}

/// Σ a b, in any order that vectorises.
#[inline(always)]
pub fn dot<T: Real>(a: &[T], b: &[T]) -> T {
    let ((a, a_rest), (b, b_rest)) = (a.as_chunks::<8>(), b.as_chunks::<8>());
    let mut lanes = [T::ZERO; 8];
    for (a, b) in a.iter().zip(b) {
        (0..8).for_each(|lane| lanes[lane] += a[lane] * b[lane]);
    }
    lanes.into_iter().sum::<T>() + a_rest.iter().zip(b_rest).map(|(&a, &b)| a * b).sum::<T>()
}

/// out += scale × x.
#[inline(always)]
pub fn add_scaled<T: Real>(out: &mut [T], scale: T, x: &[T]) {
    out.iter_mut().zip(x).for_each(|(out, &x)| *out += scale * x);
}

/// The same numbers in another precision.
pub fn convert<X: Real, T: Real>(values: &[X]) -> Vec<T> {
    values.iter().map(|value| T::of(value.wide())).collect()
}
