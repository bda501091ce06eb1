//! The posterior of a batch: that of w by either method, and then that of z.

use emjay_em::{Error, Real, Result};
use emjay_kernels::InstructionSet;
use emjay_kernels::dense::dot;

use super::batch::{Batch, Factors};
use super::packed::{row, row_mut};
use super::{Shape, exact, factorised};

/// Which posterior to compute. Both have the same means, and they are one and the same if d = 0.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Inference {
    /// q(x, y) q(z), in time linear in a speaker's recordings. Its objective is a lower bound of the likelihood.
    #[default]
    Factorised,
    /// The joint posterior of x, y and z, in time cubic in a speaker's recordings.
    Exact,
}

pub(super) fn not_positive() -> Error {
    Error::Invalid("a posterior's precision is not positive definite; the statistics or the loadings are too large for this precision".into())
}

/// One speaker's covariances.
pub(super) struct Spread<T> {
    /// Cov(x_r) and Cov(x_r, y).
    pub recordings: Vec<(Vec<T>, Vec<T>)>,
    /// Cov(y).
    pub speaker: Vec<T>,
    /// Supervector length × rank; empty if z and w are independent. Cov(z_k, Σ_r n_r (x_r, y)) is −d / l times row k.
    pub coupling: Vec<T>,
    /// −ln |Cov(w)|.
    pub log_determinant: f64,
}

/// The posteriors of a batch.
pub(super) struct Solved<'a, T> {
    pub batch: Batch<'a, T>,
    /// E[w].
    pub means: Factors<T>,
    pub spreads: Vec<Spread<T>>,
    /// E[z], speakers × supervector length; empty if d = 0.
    pub residuals: Vec<T>,
    /// (Σ n_r E[x_r], n E[y]), speakers × components × rank; empty if d = 0.
    pub weighed: Vec<T>,
    /// hᵀ E[w] for each speaker.
    fits: Vec<f64>,
}

impl<'a, T: Real> Solved<'a, T> {
    /// Without `with_coupling`, the exact posterior leaves out the covariances of z.
    pub(super) fn new(batch: Batch<'a, T>, inference: Inference, with_coupling: bool) -> Result<Self> {
        let h = batch.linear_term();
        let (means, spreads) = match inference {
            Inference::Exact if !batch.model.residual.is_empty() => exact::solve(&batch, &h, with_coupling)?,
            _ => factorised::solve(&batch, &h)?,
        };
        let fits = (0..batch.speakers()).map(|speaker| batch.dot(&h, &means, speaker)).collect();
        let mut weighed = Vec::new();
        if !batch.model.residual.is_empty() {
            weighed = batch.table();
            batch.weigh(&means, &mut weighed);
        }
        Ok(Self { residuals: residuals(&batch, &weighed), weighed, batch, means, spreads, fits })
    }

    /// What the factors add to a speaker's log-likelihood:    −½ ln |P| − ½ Σ ln l + ½ hᵀ E[w] + ½ Σ g f²
    pub(super) fn gain(&self, speaker: usize) -> f64 {
        let (batch, features) = (&self.batch, self.batch.model.shape.features);
        let mut twice = self.fits[speaker] - self.spreads[speaker].log_determinant;
        let first = row(batch.pooled_first(), speaker, batch.model.shape.length());
        for (component, residual) in batch.model.residual.chunks(features).enumerate() {
            let (n, shrinkage) =
                (batch.pooled_occupancy(speaker, component).wide(), row(batch.shrinkage(component), speaker, features));
            twice +=
                shrinkage.iter().zip(row(first, component, features)).map(|(&g, &f)| (g * f * f).wide()).sum::<f64>();
            // One logarithm serves eight terms, which cannot overflow together.
            let l = |d: &T| 1.0 + n * d.wide().powi(2);
            twice -= residual.chunks(8).map(|residual| residual.iter().map(l).product::<f64>().ln()).sum::<f64>();
        }
        0.5 * twice
    }

    /// d / l and Var(z) = 1 / l + (d / l)² rowsum(A P⁻¹ ⊙ A), at row `at` of a component whose occupancy is `n`.
    #[inline(always)]
    pub(super) fn residual_spread(&self, speaker: usize, at: usize, n: T) -> (T, T) {
        let (model, coupling) = (self.batch.model, &self.spreads[speaker].coupling);
        let (d, rank) = (model.residual[at], model.shape.rank());
        let inverse = T::ONE / (T::ONE + n * d * d);
        let shared =
            if coupling.is_empty() { T::ZERO } else { dot(row(coupling, at, rank), row(&model.loadings, at, rank)) };
        (d * inverse, inverse + d * inverse * d * inverse * shared)
    }
}

/// E[z] = d (f − A E[w]) / l.
fn residuals<T: Real>(batch: &Batch<T>, weighed: &[T]) -> Vec<T> {
    let (model, speakers) = (batch.model, batch.speakers());
    let (Shape { features, .. }, length) = (model.shape, model.shape.length());
    let mut explained = vec![T::ZERO; speakers * features];
    let mut residuals = vec![T::ZERO; speakers * model.residual.len()];
    InstructionSet::chosen().vectorise(
        #[inline(always)]
        || {
            for (component, d) in model.residual.chunks(features).enumerate() {
                batch.explain(component, weighed, &mut explained);
                for speaker in 0..speakers {
                    let (n, explained) =
                        (batch.pooled_occupancy(speaker, component), row(&explained, speaker, features));
                    let first = row(row(batch.pooled_first(), speaker, length), component, features);
                    let out = row_mut(row_mut(&mut residuals, speaker, length), component, features);
                    for (((out, &d), &first), &explained) in out.iter_mut().zip(d).zip(first).zip(explained) {
                        *out = d * (first - explained) / (T::ONE + n * d * d);
                    }
                }
            }
        },
    );
    residuals
}
