//! The M steps: maximum likelihood, minimum divergence, or one after the other.

use emjay_em::{EStep, Error, MStep, Real, Result, Update, require};
use emjay_kernels::dense::{Factorise, by_rows, by_rows_mut, dot, product};
use rayon::prelude::*;

use super::likelihood_step::{Equations, Weights};
use super::packed::row;
use super::{Inference, Jfa, JfaPass, JfaStats, Parameters, Shape};
use crate::{Recording, Speakers};

/// Which parameters a step may change.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Free {
    /// m.
    pub mean: bool,
    /// V.
    pub speaker: bool,
    /// U.
    pub channel: bool,
    /// d.
    pub residual: bool,
    /// Σ. This needs second-order sums.
    pub variance: bool,
}

impl Free {
    /// Every parameter.
    pub const ALL: Self = Self { mean: true, speaker: true, channel: true, residual: true, variance: true };
    /// None.
    pub const NONE: Self = Self { mean: false, speaker: false, channel: false, residual: false, variance: false };
}

/// What a step optimises. None of them lowers the objective.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Criterion {
    /// Refits the loadings to the posteriors.
    MaximumLikelihood,
    /// Fits the factors' prior to their posteriors, and absorbs it so that it is standard again. This keeps the
    /// subspaces, so it also adapts a model to a little new data.
    MinimumDivergence {
        /// The share of the new moments, from 0 to 1. The rest are those of the standard normal.
        weight: f64,
    },
    /// The first and then the second, from one E step. This converges fastest.
    Both,
}

/// An M step of joint factor analysis.
#[derive(Clone, Debug)]
pub struct JfaStep {
    /// What it optimises.
    pub criterion: Criterion,
    /// What it may change.
    pub free: Free,
    /// The least Σ, by supervector row.
    pub variance_floor: Vec<f64>,
    /// A component with no more frames than this keeps its values.
    pub fewest_frames: f64,
}

/// The prior that fits the posteriors best.
struct Prior {
    /// μ_y, with zeros for x and for the shift around it.
    mean: Vec<f64>,
    /// chol(K_xx), chol(K_yy) and a one, along the diagonal of a square.
    factor: Vec<f64>,
    weight: f64,
}

impl JfaStep {
    /// With Σ kept at a hundredth of `start`'s, or more.
    pub fn new(start: &Jfa, criterion: Criterion, free: Free) -> Self {
        let variance_floor = start.parameters.variance.iter().map(|variance| 0.01 * variance).collect();
        Self { criterion, free, variance_floor, fewest_frames: 1e-6 }
    }

    ///   μ_y = Σ E[y] / S        K_yy = Σ E[y yᵀ] / S − μ_y μ_yᵀ        K_xx = Σ E[x xᵀ] / R
    fn prior(&self, stats: &JfaStats, weight: f64) -> Result<Prior> {
        let (Shape { components, channel_rank, .. }, side) = (stats.shape, stats.shape.rank() + 1);
        let (sums, mut mean, mut factor) = (stats.moments(components), vec![0.0; side], vec![0.0; side * side]);
        for at in (channel_rank..side - 1).filter(|_| self.free.mean) {
            mean[at] = weight * sums[at * side + side - 1] / stats.counts[0];
        }
        factor.iter_mut().step_by(side + 1).for_each(|entry| *entry = 1.0);
        let blocks = [
            (0..channel_rank, stats.counts[1], self.free.channel),
            (channel_rank..side - 1, stats.counts[0], self.free.speaker),
        ];
        for (block, count, _) in blocks.into_iter().filter(|block| block.2) {
            for (i, j) in block.clone().flat_map(|i| (block.start..=i).map(move |j| (i, j))) {
                factor[i * side + j] =
                    weight * sums[i * side + j] / count + (1.0 - weight) * f64::from(i == j) - mean[i] * mean[j];
            }
        }
        let singular = || Error::Invalid("the factors' covariance is singular; lower the ranks".into());
        f64::cholesky(by_rows_mut(&mut factor, side, side)).ok_or_else(singular)?;
        (0..side).for_each(|at| factor[at * side + at + 1..(at + 1) * side].fill(0.0));
        Ok(Prior { mean, factor, weight })
    }

    ///   m += V μ_y + d μ_z        U ← U chol(K_xx)        V ← V chol(K_yy)        d ← d √K_zz
    fn absorb(&self, prior: &Prior, stats: &JfaStats, first_row: usize, weights: &mut Weights) {
        let side = prior.mean.len();
        for ((own, d), at) in weights.rows.chunks_mut(side).zip(&mut weights.residual).zip(first_row..) {
            let [sum, square] = [2, 3].map(|run| prior.weight * stats.residual_sum(run, at) / stats.counts[0]);
            let mean = if self.free.mean { sum } else { 0.0 };
            own[side - 1] += dot(own, &prior.mean) + *d * mean;
            if self.free.residual {
                *d *= (square + (1.0 - prior.weight) - mean * mean).max(0.0).sqrt();
            }
        }
        weights.rows =
            product(by_rows(&weights.rows, weights.residual.len(), side), by_rows(&prior.factor, side, side));
    }

    /// One component's new weights, and what multiplies its variances.
    fn component(&self, model: &Jfa, stats: &JfaStats, prior: Option<&Prior>, component: usize) -> (Weights, Vec<f64>) {
        let (Shape { features, channel_rank, speaker_rank, .. }, old) = (model.shape, &model.parameters);
        let mut weights =
            Weights { rows: Vec::with_capacity(features * (model.shape.rank() + 1)), residual: Vec::new() };
        for at in component * features..(component + 1) * features {
            let scale = 1.0 / old.variance[at].sqrt();
            weights.rows.extend(row(&old.channel_loadings, at, channel_rank).iter().map(|loading| loading * scale));
            weights.rows.extend(row(&old.speaker_loadings, at, speaker_rank).iter().map(|loading| loading * scale));
            weights.rows.push(0.0);
            weights.residual.push(old.residual_scale[at] * scale);
        }
        let (equations, mut noise) = (Equations::new(stats, component), vec![1.0; features]);
        if equations.occupancy() > self.fewest_frames {
            if !matches!(self.criterion, Criterion::MinimumDivergence { .. }) {
                equations.solve(self.free, &mut weights);
            }
            if self.free.variance {
                let weight = prior.map_or(1.0, |prior| prior.weight);
                noise = equations.noise(&weights).iter().map(|noise| weight * noise + (1.0 - weight)).collect();
            }
        }
        if let Some(prior) = prior {
            self.absorb(prior, stats, component * features, &mut weights);
        }
        (weights, noise)
    }
}

impl MStep<Jfa> for JfaStep {
    fn update(&self, model: &Jfa, stats: &JfaStats) -> Result<Update<Jfa>> {
        let (shape, old, free) = (model.shape, &model.parameters, self.free);
        require!(
            stats.shape == shape && self.variance_floor.len() == shape.length(),
            "the statistics or the floor do not fit the model"
        );
        require!(
            !free.variance || !stats.squares.is_empty(),
            "training the variances needs second-order sums; give them, or hold the variances fixed"
        );
        let prior = match self.criterion {
            Criterion::MaximumLikelihood => None,
            Criterion::Both => Some(self.prior(stats, 1.0)?),
            Criterion::MinimumDivergence { weight } => {
                require!((0.0..=1.0).contains(&weight), "the weight must be between 0 and 1, not {weight}");
                Some(self.prior(stats, weight)?)
            }
        };
        let parts: Vec<_> =
            (0..shape.components).into_par_iter().map(|at| self.component(model, stats, prior.as_ref(), at)).collect();

        // Back to the features' units. What is fixed keeps its very bits.
        let mut new: Parameters = old.clone();
        let rows = parts
            .iter()
            .flat_map(|(weights, noise)| weights.rows.chunks(shape.rank() + 1).zip(&weights.residual).zip(noise));
        for (at, ((own, d), noise)) in rows.enumerate() {
            let deviation = old.variance[at].sqrt();
            let write = |is_free: bool, out: &mut [f64], values: &[f64]| {
                let out = out[at * values.len()..].iter_mut();
                out.zip(values).filter(|_| is_free).for_each(|(out, value)| *out = value * deviation);
            };
            write(free.channel, &mut new.channel_loadings, &own[..shape.channel_rank]);
            write(free.speaker, &mut new.speaker_loadings, &own[shape.channel_rank..shape.rank()]);
            write(free.residual, &mut new.residual_scale, &[*d]);
            new.mean[at] += own[shape.rank()] * deviation;
            new.variance[at] = (old.variance[at] * noise).max(self.variance_floor[at].min(old.variance[at]));
        }
        Jfa::new(shape.components, new).map(Update::from)
    }
}

impl Jfa {
    /// One minimum-divergence step on new speakers, whose moments get the share `weight`.
    pub fn adapted<T: Real>(
        &self,
        speakers: &Speakers<T>,
        inference: Inference,
        free: Free,
        weight: f64,
    ) -> Result<Self> {
        let (stats, _) = JfaPass::new(speakers, inference).gather(self)?;
        Ok(JfaStep::new(self, Criterion::MinimumDivergence { weight }, free).update(self, &stats)?.model)
    }

    /// The target model of one speaker: m, V and d become the mean and the spread of the posterior.
    pub fn target<T: Real>(&self, recordings: &[&Recording<T>], inference: Inference) -> Result<Self> {
        let free = Free { mean: true, speaker: true, residual: true, ..Free::NONE };
        self.adapted(&Speakers::new(vec![recordings.to_vec()])?, inference, free, 1.0)
    }
}
