//! Training a world model from a background model.

use emjay_em::gaussian::{Covariance, GaussianMixture};
use emjay_em::{Fit, FitOptions, Observer, Real, Result, StopRule, fit, require};
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

use super::{Criterion, Free, Inference, Jfa, JfaPass, JfaStep, Parameters};
use crate::Speakers;

/// The largest rank of U and V together.
const LARGEST_RANK: usize = 2048;

/// The settings of training.
#[derive(Clone, Copy, Debug)]
pub struct Training {
    /// The columns of V.
    pub speaker_rank: usize,
    /// The columns of U.
    pub channel_rank: usize,
    /// d² starts as Σ / relevance. Infinity gives d = 0.
    pub relevance: f64,
    /// What is trained.
    pub free: Free,
    /// The number of EM iterations.
    pub iterations: usize,
    /// The posterior of the E step.
    pub inference: Inference,
    /// Chooses the loadings that training starts from.
    pub seed: u64,
}

impl Training {
    /// Trains all but d, which few speakers cannot pin down.
    pub fn new(speaker_rank: usize, channel_rank: usize) -> Self {
        let free = Free { residual: false, ..Free::ALL };
        Self {
            speaker_rank,
            channel_rank,
            relevance: 8.0,
            free,
            iterations: 10,
            inference: Inference::Factorised,
            seed: 0,
        }
    }

    /// The background model's means and variances, with small random loadings.
    pub fn start(&self, ubm: &GaussianMixture) -> Result<Jfa> {
        let (rank, length) = (self.speaker_rank.saturating_add(self.channel_rank), ubm.means().len());
        require!(
            ubm.kind() == Covariance::Diagonal,
            "the background model must have diagonal covariances, not {}",
            ubm.kind().name()
        );
        require!(rank <= LARGEST_RANK, "the two ranks may add up to {LARGEST_RANK}, not {rank}; lower them");
        require!(self.relevance > 0.0, "the relevance must be positive, not {}", self.relevance);
        let (variance, mut rng) = (ubm.covariances(), ChaCha8Rng::seed_from_u64(self.seed));
        let mut loadings = |columns: usize| {
            let mut loadings = Vec::with_capacity(length * columns);
            for variance in variance {
                let reach = 0.3 * (variance / rank as f64).sqrt();
                loadings.extend((0..columns).map(|_| reach * f64::from(2.0 * rng.random::<f32>() - 1.0)));
            }
            loadings
        };
        let (channel_loadings, speaker_loadings) = (loadings(self.channel_rank), loadings(self.speaker_rank));
        let residual_scale = variance.iter().map(|variance| (variance / self.relevance).sqrt()).collect();
        let parameters = Parameters {
            mean: ubm.means().to_vec(),
            variance: variance.to_vec(),
            speaker_loadings,
            channel_loadings,
            residual_scale,
        };
        Jfa::new(ubm.components(), parameters)
    }

    /// Trains by maximum likelihood and minimum divergence, from one E step an iteration.
    pub fn fit<T: Real>(
        &self,
        ubm: &GaussianMixture,
        speakers: &Speakers<T>,
        observers: &mut [&mut dyn Observer<Jfa>],
    ) -> Result<Fit<Jfa>> {
        let start = self.start(ubm)?;
        let step = JfaStep::new(&start, Criterion::Both, self.free);
        fit(
            start,
            &JfaPass::new(speakers, self.inference),
            &step,
            &FitOptions::new(self.iterations, StopRule::Never),
            observers,
        )
    }
}
