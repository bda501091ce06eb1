//! Dense linear algebra, on faer. Work is split into tiles whose bounds depend on the shapes alone, so the thread
//! count never changes a result.

use faer::dyn_stack::{MemBuffer, MemStack};
use faer::linalg::cholesky::llt::factor::{cholesky_in_place, cholesky_in_place_scratch};
use faer::linalg::{matmul, triangular_inverse, triangular_solve};
use faer::prelude::{Reborrow, ReborrowMut};
use faer::{Accum, MatMut, MatRef, Par};

use crate::{InstructionSet, Real, small_product};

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
                if small_product::suits(out.rb(), right) {
                    return InstructionSet::chosen().small_product(out, accumulate, left, right, scale);
                }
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
    tiles(by_rows_mut(&mut out, left.nrows(), right.ncols()), [0, 0], left.ncols(), &|out, [top, first]| {
        let (left, right) = (left.subrows(top, out.nrows()), right.subcols(first, out.ncols()));
        T::multiply(out, Accum::Replace, left, right, T::ONE);
    });
    out
}

/// sums += Σ left × right, on every thread. The products are taken and added up in `T`; `sums` is by rows.
pub fn add_products<T: Real>(sums: &mut [f64], terms: &[(MatRef<T>, MatRef<T>)]) {
    let Some((left, right)) = terms.first() else { return };
    let inner = terms.iter().map(|(left, _)| left.ncols()).sum();
    tiles(by_rows_mut(sums, left.nrows(), right.ncols()), [0, 0], inner, &|mut sums, [top, first]| {
        let (rows, columns) = sums.shape();
        let mut total = vec![T::ZERO; rows * columns];
        for (left, right) in terms {
            let (left, right) = (left.subrows(top, rows), right.subcols(first, columns));
            T::multiply(by_rows_mut(&mut total, rows, columns), Accum::Add, left, right, T::ONE);
        }
        for (row, total) in total.chunks_exact(columns).enumerate() {
            let sums = sums.rb_mut().row_mut(row).transpose_mut().try_as_col_major_mut().expect("rows are contiguous");
            sums.as_slice_mut().iter_mut().zip(total).for_each(|(sum, term)| *sum += term.wide());
        }
    });
}

/// Halves the longer side of `out` until a tile is a small job, and runs `work` on each tile and its corner.
fn tiles<O: Send + Sync>(
    out: MatMut<O>,
    corner: [usize; 2],
    inner: usize,
    work: &(dyn Fn(MatMut<O>, [usize; 2]) + Sync),
) {
    let (rows, columns) = out.rb().shape();
    let half = (rows.max(columns) / 2).next_multiple_of(16);
    if rows == 0 || columns == 0 {
        return;
    }
    if rows.max(columns) <= 192 || (rows * columns <= 1 << 17 && rows * columns * inner <= 1 << 27) {
        return work(out, corner);
    }
    let ((near, far), far_corner) = match rows >= columns {
        true => (out.split_at_row_mut(half), [corner[0] + half, corner[1]]),
        false => (out.split_at_col_mut(half), [corner[0], corner[1] + half]),
    };
    rayon::join(|| tiles(near, corner, inner, work), || tiles(far, far_corner, inner, work));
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

/// Σ a b, in an order that vectorises.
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
