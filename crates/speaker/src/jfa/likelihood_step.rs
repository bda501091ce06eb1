//! The maximum-likelihood step, for one component.
//!
//! For supervector row k, the weights W = (U_k, V_k, shift of m_k) and d_k solve
//!
//! ```text
//! ┌ G   b ┐ ┌ W ┐   ┌ H ┐        G = Σ n_r E[e_r e_rᵀ]     b = Σ n_r E[z e_r]     ζ = Σ n E[z²]
//! └ bᵀ  ζ ┘ └ d ┘ = └ η ┘        H = Σ f_r E[e_r]          η = Σ f E[z]           e_r = (x_r, y, 1)
//! ```
//!
//! All rows of a component share G, which is factored once; d is eliminated by its Schur complement.

use emjay_kernels::dense::{Factorise, add_scaled, by_rows, by_rows_mut, dot, product};

use super::packed::{row, row_mut};
use super::{Free, JfaStats};

/// One component's parameters, in whitened units.
pub(super) struct Weights {
    /// W, features × (rank + 1).
    pub rows: Vec<f64>,
    /// d.
    pub residual: Vec<f64>,
}

/// One component's normal equations.
pub(super) struct Equations<'a> {
    stats: &'a JfaStats,
    first_row: usize,
    side: usize,
    /// G.
    moments: Vec<f64>,
    /// H, features × side.
    right: Vec<f64>,
    /// b, features × side; empty if d = 0.
    cross: &'a [f64],
}

impl<'a> Equations<'a> {
    pub(super) fn new(stats: &'a JfaStats, component: usize) -> Self {
        let (shape, side, first_row) = (stats.shape, stats.shape.rank() + 1, component * stats.shape.features);
        let mut right = Vec::with_capacity(shape.features * side);
        for at in first_row..first_row + shape.features {
            right.extend(row(&stats.channel_first, at, shape.channel_rank));
            right.extend(row(&stats.speaker_first, at, shape.speaker_rank + 1));
        }
        let cross = stats.residual_cross.get(first_row * side..(first_row + shape.features) * side).unwrap_or_default();
        Self { stats, first_row, side, moments: stats.moments(component), right, cross }
    }

    /// The component's frames.
    pub(super) fn occupancy(&self) -> f64 {
        self.moments[self.side * self.side - 1]
    }

    /// η and ζ.
    fn residual_terms(&self, feature: usize) -> [f64; 2] {
        [0, 1].map(|run| self.stats.residual_sum(run, self.first_row + feature))
    }

    fn times_moments(&self, rows: &[f64]) -> Vec<f64> {
        product(by_rows(rows, rows.len() / self.side, self.side), by_rows(&self.moments, self.side, self.side))
    }

    /// Solves for the free parameters, with the others moved to the right-hand side. If G is singular, nothing changes.
    pub(super) fn solve(&self, free: Free, weights: &mut Weights) {
        let (shape, side, features) = (self.stats.shape, self.side, self.stats.shape.features);
        let is_free = |&at: &usize| {
            if at < shape.channel_rank {
                free.channel
            } else if at < side - 1 {
                free.speaker
            } else {
                free.mean
            }
        };
        let unknowns: Vec<usize> = (0..side).filter(is_free).collect();
        let pick = |rows: &[f64]| -> Vec<f64> {
            rows.chunks(side).flat_map(|row| unknowns.iter().map(|&at| row[at])).collect()
        };
        let count = unknowns.len();
        let mut factor: Vec<f64> = unknowns.iter().flat_map(|&at| pick(row(&self.moments, at, side))).collect();
        if f64::cholesky(by_rows_mut(&mut factor, count, count).transpose_mut()).is_none() {
            return;
        }
        let solved = |mut rows: Vec<f64>| {
            f64::solve(
                by_rows(&factor, count, count).transpose(),
                by_rows_mut(&mut rows, features, count).transpose_mut(),
            );
            rows
        };

        let frees_residual = free.residual && !self.cross.is_empty();
        weights.rows.chunks_mut(side).for_each(|row| unknowns.iter().for_each(|&at| row[at] = 0.0));
        let mut right = self.right.clone();
        if weights.rows.iter().any(|&weight| weight != 0.0) {
            add_scaled(&mut right, -1.0, &self.times_moments(&weights.rows));
        }
        for ((right, cross), &d) in
            right.chunks_mut(side).zip(self.cross.chunks(side)).zip(&weights.residual).filter(|_| !frees_residual)
        {
            add_scaled(right, -d, cross);
        }
        let mut answer = solved(pick(&right));
        if frees_residual {
            // d = (η − bᵀ G⁻¹ H) / (ζ − bᵀ G⁻¹ b), and then W = G⁻¹ H − d G⁻¹ b.
            let (cross, lifted) = (pick(self.cross), solved(pick(self.cross)));
            for feature in 0..features {
                let ([first, square], cross, lifted) =
                    (self.residual_terms(feature), row(&cross, feature, count), row(&lifted, feature, count));
                let (held, answer) = (
                    dot(row(self.cross, feature, side), row(&weights.rows, feature, side)),
                    row_mut(&mut answer, feature, count),
                );
                let complement = square - dot(cross, lifted);
                if complement > 0.0 {
                    weights.residual[feature] = (first - held - dot(cross, answer)) / complement;
                }
                add_scaled(answer, -weights.residual[feature], lifted);
            }
        }
        for (feature, out) in weights.rows.chunks_mut(side).enumerate() {
            unknowns.iter().zip(row(&answer, feature, count)).for_each(|(&at, &value)| out[at] = value);
        }
    }

    /// What multiplies each Σ_k: the mean of E[(frame − offset)²] = (S − 2 (W·H + d η) + WᵀGW + 2 d b·W + d² ζ) / N.
    pub(super) fn noise(&self, weights: &Weights) -> Vec<f64> {
        let (side, lifted) = (self.side, self.times_moments(&weights.rows));
        let noise = |(feature, own): (usize, &[f64])| {
            let ([first, square], d) = (self.residual_terms(feature), weights.residual[feature]);
            let cross = if self.cross.is_empty() { 0.0 } else { dot(row(self.cross, feature, side), own) };
            let explained = 2.0 * dot(own, row(&self.right, feature, side)) - dot(own, row(&lifted, feature, side));
            (self.stats.squares[self.first_row + feature] - explained + d * (2.0 * (cross - first) + d * square))
                / self.occupancy()
        };
        weights.rows.chunks(side).enumerate().map(noise).collect()
    }
}
