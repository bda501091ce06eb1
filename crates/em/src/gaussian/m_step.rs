//! The maximum-likelihood step.

use emjay_kernels::Order;
use rayon::prelude::*;

use super::{Covariance, GaussianMixture, MixtureStats};
use crate::{Error, MStep, Repair, Result, Update, require};

/// The occupancy that every component has for nothing, so that no weight is ever zero. It is scikit-learn's.
pub(super) const GHOST: f64 = 10.0 * f64::EPSILON;

/// w = n / N, μ = Σ γ x / n and Σ = Σ γ (x − μ)(x − μ)ᵀ / n, with the variances kept away from zero.
#[derive(Clone, Debug)]
pub struct MaximumLikelihood {
    /// Added to each column's variance. The step is exact only if all are zero.
    pub added: Vec<f64>,
    /// The least variance of each column. For full and tied covariances, that is its variance given the columns before.
    pub floor: Vec<f64>,
    /// Whether an empty or singular component is mended and reported. If not, it is an error.
    pub repair: bool,
}

impl MaximumLikelihood {
    /// Without regularisation or repairs.
    pub fn exact(columns: usize) -> Self {
        Self { added: vec![0.0; columns], floor: vec![0.0; columns], repair: false }
    }

    /// Adds `added` to each column's variance, and mends what still collapses.
    pub fn regularised(added: Vec<f64>) -> Self {
        Self { floor: vec![0.0; added.len()], added, repair: true }
    }

    /// Keeps each column's variance at `fraction` of `variances` or more, and mends what still collapses.
    pub fn floored(variances: &[f64], fraction: f64) -> Self {
        let floor = variances.iter().map(|&variance| fraction * if variance > 0.0 { variance } else { 1.0 }).collect();
        Self { added: vec![0.0; variances.len()], floor, repair: true }
    }

    /// The mixture that best explains `stats`. A component without rows keeps its covariance in `previous`, if any.
    pub fn estimate(
        &self,
        kind: Covariance,
        stats: &MixtureStats,
        previous: Option<&GaussianMixture>,
    ) -> Result<Update<GaussianMixture>> {
        let columns = stats.columns();
        require!(stats.order == kind.order(), "these statistics do not suit {} covariances", kind.name());
        for amounts in [&self.added, &self.floor] {
            let is_valid =
                amounts.len() == columns && amounts.iter().all(|amount| (0.0..f64::INFINITY).contains(amount));
            require!(is_valid, "the regularisation needs a number of zero or more for each of {columns} columns");
        }
        let mut stats = stats.about_means();
        let total = stats.total();
        let empty = (0..stats.occupancy.len()).filter(|&component| stats.occupancy[component] == 0.0);
        let mut repairs: Vec<Repair> = empty.map(Repair::Empty).collect();
        if let (Some(&Repair::Empty(component)), false) = (repairs.first(), self.repair || kind == Covariance::Tied) {
            return Err(Error::Collapsed { component });
        }

        if kind == Covariance::Tied {
            stats.pool();
        }
        let counts = if kind == Covariance::Tied { &[total] } else { stats.occupancy.as_slice() };
        let mut covariances = Vec::with_capacity(counts.len() * kind.size(columns));
        for (component, (scatter, &count)) in
            stats.second.chunks(stats.second.len() / counts.len()).zip(counts).enumerate()
        {
            match previous.filter(|_| count == 0.0) {
                Some(previous) => covariances.extend(previous.covariance(component)),
                None => self.push_covariance(kind, scatter, count, &mut covariances),
            }
        }
        if let Some(previous) = previous.filter(|_| !self.repair && !kind.is_matrix()) {
            spare_once(&mut covariances, previous);
        }
        let factors = self.factorise(kind, &mut covariances, &mut repairs)?;
        let ghost = GHOST * total.min(1.0);
        let weights = stats.occupancy.iter().map(|n| (n + ghost) / (total + ghost * stats.occupancy.len() as f64));
        let model = GaussianMixture::assemble(kind, weights.collect(), stats.centres, covariances, factors);
        Ok(Update { model, repairs })
    }

    pub(super) fn push_covariance(&self, kind: Covariance, scatter: &[f64], count: f64, out: &mut Vec<f64>) {
        let (columns, start, share) = (self.added.len(), out.len(), if count > 0.0 { 1.0 / count } else { 0.0 });
        let stride = if kind.order() == Order::Full { columns + 1 } else { 1 };
        let variance = |column: usize| (scatter[column * stride] * share).max(0.0) + self.added[column];
        if kind == Covariance::Spherical {
            let floor: f64 = self.floor.iter().sum();
            out.push((0..columns).map(variance).sum::<f64>().max(floor) / columns as f64);
        } else {
            out.extend(scatter.iter().map(|sum| sum * share));
            (0..columns).for_each(|column| out[start + column * stride] = variance(column).max(self.floor[column]));
        }
    }

    /// The factors of `covariances`, after widening any that has none.
    pub(super) fn factorise(
        &self,
        kind: Covariance,
        covariances: &mut [f64],
        repairs: &mut Vec<Repair>,
    ) -> Result<Vec<f64>> {
        let (columns, size) = (self.added.len(), kind.size(self.added.len()));
        let mut factors = vec![0.0; covariances.len()];
        let work = |(component, (covariance, factor))| self.factorise_one(kind, component, covariance, factor);
        let mended: Vec<Result<Option<Repair>>> = if kind == Covariance::Full && columns * factors.len() > 1 << 19 {
            covariances.par_chunks_mut(size).zip(factors.par_chunks_mut(size)).enumerate().map(work).collect()
        } else {
            covariances.chunks_mut(size).zip(factors.chunks_mut(size)).enumerate().map(work).collect()
        };
        for repair in mended {
            repairs.extend(repair?);
        }
        Ok(factors)
    }

    fn factorise_one(
        &self,
        kind: Covariance,
        component: usize,
        covariance: &mut [f64],
        factor: &mut [f64],
    ) -> Result<Option<Repair>> {
        let (columns, mut repair, mut widening) = (self.added.len(), None, 1e-12);
        let diagonal = |column| kind.diagonal(column, columns);
        loop {
            // A column's variance given those before it is 1 / W_jj². Below this share of its own, it is rounding.
            let is_sound = |factor: &[f64], column: usize| {
                let (at, least) = (diagonal(column), if self.repair { 1e-14 } else { 0.0 });
                (least * covariance[at]).max(self.floor[column]) * factor[at] * factor[at] <= 1.0 + 1e-9
            };
            if kind.whiten(covariance, factor).is_some()
                && (!kind.is_matrix() || (0..columns).all(|column| is_sound(factor, column)))
            {
                return Ok(repair);
            }
            if !self.repair || widening > 1e3 {
                return Err(Error::Collapsed { component });
            }
            for column in 0..columns {
                let variance = &mut covariance[diagonal(column)];
                *variance += (widening * *variance).max(self.floor[column]);
            }
            (repair, widening) = (Some(Repair::Collapsed(component)), widening * 10.0);
        }
    }
}

/// A variance below the rounding of its mean's square cannot be told from zero. One that has just fallen there is held
/// at that size for one step, as scikit-learn's is; if it stays there, the next step fails.
fn spare_once(variances: &mut [f64], previous: &GaussianMixture) {
    let means = previous.means().chunks(previous.means().len() / variances.len());
    for ((variance, &before), means) in variances.iter_mut().zip(previous.covariances()).zip(means) {
        let rounding = GHOST * means.iter().map(|mean| mean * mean).sum::<f64>() / means.len() as f64;
        if *variance == 0.0 && before > 4.0 * rounding {
            *variance = rounding;
        }
    }
}

impl MStep<GaussianMixture> for MaximumLikelihood {
    fn update(&self, model: &GaussianMixture, stats: &MixtureStats) -> Result<Update<GaussianMixture>> {
        self.estimate(model.kind(), stats, Some(model))
    }

    fn is_exact(&self) -> bool {
        self.added.iter().all(|&added| added == 0.0)
    }
}
