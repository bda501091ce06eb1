//! One speaker's arrow matrix L, inverted by a Schur complement in time linear in the recordings.

use emjay_em::{Real, Result};
use emjay_kernels::dense::{by_rows, by_rows_mut, invert_positive, product};
use faer::{Accum, MatRef};
use rayon::prelude::*;

use super::Shape;
use super::inference::{Spread, not_positive};
use super::packed::{identity_plus, mirror, row, row_mut, triangle};

/// With D_r a diagonal block of L, B_r its border and C its corner.
pub(super) struct Arrow<T> {
    shape: Shape,
    /// D_r⁻¹ and T_r = D_r⁻¹ B_r.
    blocks: Vec<(Vec<T>, Vec<T>)>,
    /// (C − Σ B_rᵀ T_r)⁻¹.
    corner: Vec<T>,
    /// ln |L|.
    pub log_determinant: f64,
}

impl<T: Real> Arrow<T> {
    /// From the packed blocks of `recordings` recordings, and the packed corner, all without the identity.
    pub(super) fn new(shape: Shape, recordings: usize, packed: &[T], corner: &[T]) -> Result<Self> {
        let Shape { channel_rank, speaker_rank, .. } = shape;
        let split = |at| row(packed, at, packed.len() / recordings).split_at(triangle(channel_rank));
        let border = |at| by_rows(split(at).1, channel_rank, speaker_rank);
        let invert = |at| {
            let mut inverse = identity_plus(split(at).0, channel_rank);
            let log_determinant = invert_positive(&mut inverse, channel_rank)?;
            let ratio = product(by_rows(&inverse, channel_rank, channel_rank), border(at));
            Some(((inverse, ratio), log_determinant))
        };
        let inverted: Option<(Vec<_>, Vec<f64>)> =
            (0..recordings).into_par_iter().with_min_len(32).map(invert).collect();
        let (blocks, log_determinants) = inverted.ok_or_else(not_positive)?;

        let mut corner = identity_plus(corner, speaker_rank);
        mirror(&mut corner, speaker_rank);
        for (at, (_, ratio)) in blocks.iter().enumerate() {
            let (out, ratio) =
                (by_rows_mut(&mut corner, speaker_rank, speaker_rank), by_rows(ratio, channel_rank, speaker_rank));
            T::multiply(out, Accum::Add, border(at).transpose(), ratio, -T::ONE);
        }
        let log_determinant = invert_positive(&mut corner, speaker_rank).ok_or_else(not_positive)?;
        Ok(Self { shape, blocks, corner, log_determinant: log_determinant + log_determinants.iter().sum::<f64>() })
    }

    /// Writes L⁻¹ (a, b):    y = corner (b − Σ T_rᵀ a_r)        x_r = D_r⁻¹ a_r − T_r y
    pub(super) fn solve(&self, [a, b]: [&[T]; 2], [x, y]: [&mut [T]; 2]) {
        let Shape { channel_rank, speaker_rank, .. } = self.shape;
        // out += scale × vector × matrix
        let add = |out: &mut [T], scale: T, vector: &[T], matrix: MatRef<T>| {
            T::multiply(
                by_rows_mut(out, 1, matrix.ncols()),
                Accum::Add,
                by_rows(vector, 1, vector.len()),
                matrix,
                scale,
            );
        };
        let mut reduced = b.to_vec();
        x.fill(T::ZERO);
        y.fill(T::ZERO);
        for (at, (inverse, ratio)) in self.blocks.iter().enumerate() {
            add(&mut reduced, -T::ONE, row(a, at, channel_rank), by_rows(ratio, channel_rank, speaker_rank));
            add(
                row_mut(x, at, channel_rank),
                T::ONE,
                row(a, at, channel_rank),
                by_rows(inverse, channel_rank, channel_rank),
            );
        }
        add(y, T::ONE, &reduced, by_rows(&self.corner, speaker_rank, speaker_rank));
        for (at, (_, ratio)) in self.blocks.iter().enumerate() {
            add(row_mut(x, at, channel_rank), -T::ONE, y, by_rows(ratio, channel_rank, speaker_rank).transpose());
        }
    }

    /// The blocks of L⁻¹:    Cov(y) = corner        Cov(x_r, y) = −T_r corner        Cov(x_r) = D_r⁻¹ + T_r corner T_rᵀ
    pub(super) fn into_spread(mut self) -> Spread<T> {
        let Shape { channel_rank, speaker_rank, .. } = self.shape;
        for (inverse, ratio) in &mut self.blocks {
            let (mut cross, old) = (vec![T::ZERO; ratio.len()], by_rows(ratio, channel_rank, speaker_rank));
            let corner = by_rows(&self.corner, speaker_rank, speaker_rank);
            T::multiply(by_rows_mut(&mut cross, channel_rank, speaker_rank), Accum::Replace, old, corner, -T::ONE);
            let out = by_rows_mut(inverse, channel_rank, channel_rank);
            T::multiply(out, Accum::Add, by_rows(&cross, channel_rank, speaker_rank), old.transpose(), -T::ONE);
            *ratio = cross;
        }
        Spread {
            recordings: self.blocks,
            speaker: self.corner,
            coupling: Vec::new(),
            log_determinant: self.log_determinant,
        }
    }
}
