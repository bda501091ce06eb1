//! A mixture as a vector of parameters, with its Q function and the gradient of its log-likelihood.
//!
//! The vector is all weights but the last, the means, and the covariances; of a matrix, the lower triangle by rows.

use std::f64::consts::TAU;

use emjay_kernels::dense::{by_rows, dot, product};

use super::{Covariance, GaussianMixture, MixtureStats};
use crate::{Flat, Gradient, QFunction, Result, require};

impl GaussianMixture {
    /// The places of the free entries among the covariances, and of their mirror images.
    fn free_entries(&self) -> impl Iterator<Item = (usize, usize)> {
        let side = if self.kind().is_matrix() { self.columns() } else { 1 };
        let mirror = move |at: usize| at - at % (side * side) + at % side * side + at / side % side;
        (0..self.factors().len()).map(move |at| (at, mirror(at))).filter(|(at, mirror)| at >= mirror)
    }

    /// The sums about this model's means, and each covariance's count of rows and scatter, in its own shape. A
    /// sphere's rows count once for each column.
    fn scatters(&self, stats: &MixtureStats) -> (MixtureStats, Vec<f64>, Vec<f64>) {
        let mut stats = stats.clone();
        stats.recentre(self.means());
        let (mut counts, columns) = (stats.occupancy.clone(), self.columns());
        if self.kind() == Covariance::Tied {
            stats.pool();
            counts = vec![stats.total()];
        }
        let mut scatters = stats.second.clone();
        if self.kind() == Covariance::Spherical {
            scatters = scatters.chunks(columns).map(|squares| squares.iter().sum()).collect();
            counts.iter_mut().for_each(|count| *count *= columns as f64);
        }
        (stats, counts, scatters)
    }
}

impl Flat for GaussianMixture {
    fn flatten(&self) -> Vec<f64> {
        let covariances = self.free_entries().map(|(at, _)| self.covariances()[at]);
        self.weights()[..self.components() - 1].iter().chain(self.means()).copied().chain(covariances).collect()
    }

    fn with_parameters(&self, parameters: &[f64]) -> Result<Self> {
        require!(
            parameters.len() == self.free_parameters(),
            "the mixture has {} parameters, not {}",
            self.free_parameters(),
            parameters.len()
        );
        let (weights, rest) = parameters.split_at(self.components() - 1);
        let ((means, entries), mut covariances) = (rest.split_at(self.means().len()), vec![0.0; self.factors().len()]);
        self.free_entries()
            .zip(entries)
            .for_each(|((at, mirror), &entry)| (covariances[at], covariances[mirror]) = (entry, entry));
        Self::new(self.kind(), [weights, &[1.0 - weights.iter().sum::<f64>()]].concat(), means.to_vec(), covariances)
    }
}

impl QFunction for GaussianMixture {
    /// Σ_c n_c (ln w_c − ½ ln |2π Σ_c|) − ½ tr(Σ_c⁻¹ S_c), with S_c the scatter about μ_c.
    fn q(&self, stats: &MixtureStats) -> f64 {
        let each = |(at, n): (usize, &f64)| {
            n * (self.weights()[at].ln() + self.log_factor(at) - 0.5 * self.columns() as f64 * TAU.ln())
        };
        stats.occupancy.iter().enumerate().filter(|(_, n)| **n > 0.0).map(each).sum::<f64>()
            - 0.5 * dot(&self.precisions(), &self.scatters(stats).2)
    }
}

impl Gradient for GaussianMixture {
    ///   ∂/∂w_c = n_c / w_c − n_last / w_last        ∂/∂μ = Σ⁻¹ Σ γ (x − μ)        ∂/∂Σ = ½ Σ⁻¹ (S − n Σ) Σ⁻¹
    fn gradient(&self, stats: &MixtureStats) -> Vec<f64> {
        let ((stats, counts, scatters), precisions) = (self.scatters(stats), self.precisions());
        let (kind, columns, size) = (self.kind(), self.columns(), self.kind().size(self.columns()));
        let times = |precision: &[f64], values: &[f64]| match kind.is_matrix() {
            true => product(
                by_rows(precision, columns, columns),
                by_rows(values, values.len() / columns, columns).transpose(),
            ),
            false => values.iter().zip(precision.iter().cycle()).map(|(value, precision)| value * precision).collect(),
        };
        let ratio = |at: usize| stats.occupancy[at] / self.weights()[at];
        let mut gradient: Vec<f64> =
            (0..self.components() - 1).map(|at| ratio(at) - ratio(self.components() - 1)).collect();
        for (at, first) in stats.first.chunks(columns).enumerate() {
            gradient.extend(times(&precisions[kind.of(&precisions, at, columns)], first));
        }
        let excess: Vec<f64> =
            scatters.iter().zip(self.covariances()).enumerate().map(|(at, (s, c))| s - counts[at / size] * c).collect();
        let whole: Vec<f64> = precisions
            .chunks(size)
            .zip(excess.chunks(size))
            .flat_map(|(p, excess)| times(p, &times(p, excess)))
            .collect();
        gradient.extend(self.free_entries().map(|(at, mirror)| if at == mirror { 0.5 * whole[at] } else { whole[at] }));
        gradient
    }
}
