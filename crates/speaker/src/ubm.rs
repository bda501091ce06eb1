//! The universal background model: a diagonal mixture, grown by splitting.

use emjay_em::gaussian::{Covariance, GaussianMixture, MaximumLikelihood, Order, Pass, Summary};
use emjay_em::{Fit, FitOptions, Observer, Real, Result, Rows, StopRule, fit, require};
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

/// No variance falls below this share of the data's.
const VARIANCE_FLOOR: f64 = 1e-3;
/// The iterations at each size but the last.
const GROWING_ITERATIONS: usize = 6;
/// The frames for each component, at each size but the last.
const GROWING_FRAMES: usize = 400;

/// The settings of [`train`].
#[derive(Clone, Copy, Debug)]
pub struct UbmOptions {
    /// The final size.
    pub components: usize,
    /// The iterations at that size.
    pub iterations: usize,
    /// Chooses the directions of the splits.
    pub seed: u64,
}

impl UbmOptions {
    /// The iterations at all sizes together.
    pub fn total_iterations(&self) -> usize {
        self.iterations + GROWING_ITERATIONS * self.components.next_power_of_two().ilog2().saturating_sub(1) as usize
    }
}

/// Doubles a mixture until it has its size. The smaller ones see only the first frames, so give them in random order.
/// The result's objective is that of the final size.
pub fn train<X: Real>(
    frames: &[X],
    columns: usize,
    options: &UbmOptions,
    observer: &mut dyn Observer<GaussianMixture>,
) -> Result<Fit<GaussianMixture>> {
    let (all, components) = (Rows::new(frames, columns)?, options.components);
    let count = all.all().rows();
    require!(
        (1..=count).contains(&components),
        "{count} frames cannot train {components} components; use fewer, or more speech"
    );
    let summary = Summary::new(&all, Order::Diagonal)?;
    let m_step = MaximumLikelihood::floored(&summary.variances(), VARIANCE_FLOOR);
    let variances =
        summary.variances().iter().zip(&m_step.floor).map(|(variance, &floor)| variance.max(floor)).collect();
    let mut model = GaussianMixture::new(Covariance::Diagonal, vec![1.0], summary.mean.clone(), variances)?;
    let mut rng = ChaCha8Rng::seed_from_u64(options.seed);
    loop {
        model = split(&model, components.min(2 * model.components()), &mut rng)?;
        let is_last = model.components() == components;
        let used = if is_last { count } else { count.min(GROWING_FRAMES * model.components().max(32)) };
        let rows = Rows::new(&frames[..used * columns], columns)?;
        let schedule = FitOptions::new(if is_last { options.iterations } else { GROWING_ITERATIONS }, StopRule::Never);
        let fitted = fit(model, &Pass::new(&rows).after(&summary), &m_step, &schedule, &mut [&mut *observer])?;
        if is_last || fitted.stop == emjay_em::StopReason::StoppedByObserver {
            return Ok(fitted);
        }
        model = fitted.model;
    }
}

/// Splits the heaviest component in two, again and again, until there are `components`.
fn split(model: &GaussianMixture, components: usize, rng: &mut ChaCha8Rng) -> Result<GaussianMixture> {
    let columns = model.columns();
    let (mut weights, mut means, mut variances) =
        (model.weights().to_vec(), model.means().to_vec(), model.covariances().to_vec());
    while weights.len() < components {
        let heaviest = (0..weights.len()).max_by(|&a, &b| weights[a].total_cmp(&weights[b])).unwrap_or(0);
        weights[heaviest] /= 2.0;
        weights.push(weights[heaviest]);
        for at in heaviest * columns..(heaviest + 1) * columns {
            // The halves start two standard deviations apart, in a random direction.
            let step = (variances[at] / columns as f64).sqrt() * if rng.random() { 1.0 } else { -1.0 };
            means.push(means[at] + step);
            means[at] -= step;
            variances.push(variances[at]);
        }
    }
    GaussianMixture::new(Covariance::Diagonal, weights, means, variances)
}
