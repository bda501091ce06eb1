//! What can be asked of a model about some speakers.

use emjay_em::{Real, Result};
use emjay_kernels::dense::{by_rows, convert, parallel_product};
use rayon::prelude::*;

use super::batch::{Batch, batches};
use super::inference::Solved;
use super::packed::row;
use super::{Inference, Shape, Whitened};
use crate::Speakers;

/// The posterior of one speaker's factors. Matrices are by rows.
#[derive(Clone, Debug, PartialEq)]
pub struct Posterior {
    /// E\[y\].
    pub speaker: Vec<f64>,
    /// E\[x_r\], recordings × channel rank.
    pub channels: Vec<f64>,
    /// E\[z\].
    pub residual: Vec<f64>,
    /// Cov(y).
    pub speaker_covariance: Vec<f64>,
    /// Cov(x_r) for each recording.
    pub channel_covariances: Vec<Vec<f64>>,
    /// Cov(x_r, y) for each recording.
    pub cross_covariances: Vec<Vec<f64>>,
    /// Var(z).
    pub residual_variance: Vec<f64>,
    /// The marginal log-likelihood of the frames, less that under m and Σ alone; a lower bound, if factorised.
    pub gain: f64,
}

impl<T: Real> Whitened<T> {
    /// Solves the batches in parallel, and joins what `read` takes from each.
    fn read_batches<R: Send + Clone>(
        &self,
        speakers: &Speakers<T>,
        (inference, with_coupling): (Inference, bool),
        read: impl Fn(Solved<T>) -> Vec<R> + Sync,
    ) -> Result<Vec<R>> {
        self.check(speakers)?;
        let solve = |groups| Solved::new(Batch::new(self, groups), inference, with_coupling).map(&read);
        let mut parts =
            batches(speakers.groups(), self.shape).into_par_iter().map(solve).collect::<Result<Vec<_>>>()?;
        Ok(if parts.len() == 1 { parts.remove(0) } else { parts.concat() })
    }

    /// Each speaker's whole posterior.
    pub fn posteriors(&self, speakers: &Speakers<T>, inference: Inference) -> Result<Vec<Posterior>> {
        self.read_batches(speakers, (inference, true), |solved| {
            (0..solved.batch.speakers()).map(|at| solved.posterior(at)).collect()
        })
    }

    /// Each speaker's exact [`Posterior::gain`].
    pub fn gains(&self, speakers: &Speakers<T>) -> Result<Vec<f64>> {
        self.read_batches(speakers, (Inference::Exact, false), |solved| {
            (0..solved.batch.speakers()).map(|at| solved.gain(at)).collect()
        })
    }

    /// E\[y\], speakers × speaker rank. With U = d = 0 and each recording alone, these are i-vectors.
    pub fn speaker_factors(&self, speakers: &Speakers<T>) -> Result<Vec<T>> {
        self.read_batches(speakers, (Inference::Factorised, false), |solved| solved.means.y)
    }

    /// (V E\[y\] + d E\[z\]) / √Σ, speakers × supervector length: each target model's mean less the world's.
    pub fn offsets(&self, speakers: &Speakers<T>) -> Result<Vec<T>> {
        self.read_batches(speakers, (Inference::Factorised, false), |solved| {
            let (y, length) =
                (by_rows(&solved.means.y, solved.batch.speakers(), self.shape.speaker_rank), self.shape.length());
            let mut offsets = parallel_product(y, self.channel_and_speaker().1.transpose());
            for (offset, z) in offsets.chunks_mut(length).zip(solved.residuals.chunks(length)) {
                offset.iter_mut().zip(z).zip(&self.residual).for_each(|((offset, &z), &d)| *offset += d * z);
            }
            offsets
        })
    }

    /// (f − n U E\[x\]) / (√Σ frames), recordings × supervector length: the sums with the channel taken out.
    pub fn compensated(&self, speakers: &Speakers<T>) -> Result<Vec<T>> {
        let Shape { components, features, channel_rank, .. } = self.shape;
        self.read_batches(speakers, (Inference::Factorised, false), |Solved { batch, means, .. }| {
            let mut out = parallel_product(
                by_rows(&means.x, batch.recordings(), channel_rank),
                self.channel_and_speaker().0.transpose(),
            );
            for (at, (out, first)) in
                out.chunks_mut(self.shape.length()).zip(batch.first.chunks(self.shape.length())).enumerate()
            {
                let frames: f64 = (0..components).map(|component| batch.occupancy(at, component).wide()).sum();
                let share = T::of(if frames > 0.0 { 1.0 / frames } else { 0.0 });
                for (component, (out, first)) in out.chunks_mut(features).zip(first.chunks(features)).enumerate() {
                    let n = batch.occupancy(at, component);
                    out.iter_mut().zip(first).for_each(|(out, &first)| *out = (first - n * *out) * share);
                }
            }
            out
        })
    }
}

impl<T: Real> Solved<'_, T> {
    fn posterior(&self, speaker: usize) -> Posterior {
        let ([x, y], spread, shape) =
            (self.batch.part(&self.means, speaker), &self.spreads[speaker], self.batch.model.shape);
        let (mut residual, mut residual_variance) = (vec![0.0; shape.length()], vec![1.0; shape.length()]);
        for at in 0..self.batch.model.residual.len() {
            let n = self.batch.pooled_occupancy(speaker, at / shape.features);
            residual[at] = row(&self.residuals, speaker, shape.length())[at].wide();
            residual_variance[at] = self.residual_spread(speaker, at, n).1.wide();
        }
        Posterior {
            speaker: convert(y),
            channels: convert(x),
            residual,
            speaker_covariance: convert(&spread.speaker),
            channel_covariances: spread.recordings.iter().map(|(own, _)| convert(own)).collect(),
            cross_covariances: spread.recordings.iter().map(|(_, cross)| convert(cross)).collect(),
            residual_variance,
            gain: self.gain(speaker),
        }
    }
}
