//! Symmetric matrices as the rows of their upper triangles, end to end. Sums of them are then half the work.

use emjay_em::Real;

/// The entries of a triangle.
pub(super) fn triangle(side: usize) -> usize {
    side * (side + 1) / 2
}

/// Copies the upper triangle of a square whose rows are `stride` apart.
pub(super) fn pack<T: Real>(square: &[T], side: usize, stride: usize, mut out: &mut [T]) {
    for row in 0..side {
        let (head, rest) = out.split_at_mut(side - row);
        head.copy_from_slice(&square[row * stride + row..row * stride + side]);
        out = rest;
    }
}

/// Fills the upper triangle of a square whose rows are `stride` apart.
pub(super) fn unpack<T: Real>(mut packed: &[T], side: usize, stride: usize, square: &mut [T]) {
    for row in 0..side {
        let (head, rest) = packed.split_at(side - row);
        square[row * stride + row..row * stride + side].copy_from_slice(head);
        packed = rest;
    }
}

/// Copies the upper triangle of a square to its lower one.
pub(super) fn mirror<T: Real>(square: &mut [T], side: usize) {
    for row in 1..side {
        (0..row).for_each(|column| square[row * side + column] = square[column * side + row]);
    }
}

/// I + the packed matrix, with only the upper triangle filled.
pub(super) fn identity_plus<T: Real>(packed: &[T], side: usize) -> Vec<T> {
    let mut square = vec![T::ZERO; side * side];
    unpack(packed, side, side, &mut square);
    square.iter_mut().step_by(side + 1).for_each(|entry| *entry += T::ONE);
    square
}

/// Row `row` of a matrix that may have no columns.
pub(super) fn row<T>(values: &[T], row: usize, columns: usize) -> &[T] {
    &values[row * columns..][..columns]
}

/// Likewise.
pub(super) fn row_mut<T>(values: &mut [T], row: usize, columns: usize) -> &mut [T] {
    &mut values[row * columns..][..columns]
}
