//! Online EM (Cappé and Moulines, 2009): the E step sees one batch, and the statistics are a running average.

use crate::{EStep, MStep, Model, Result, Statistics, Update, require};

/// One step on a batch. Returns the next model and the batch's log-likelihood under the present one, and updates
/// `running`, the statistics of all the batches so far.
///
/// `seen` and `batch` are the weights (without any, the rows) of the earlier batches and of this one. The batch's
/// share of the average is (batch / (seen + batch))^`decay`. A decay of 1 weighs every row alike; one down towards
/// 0.5 forgets the early, poor posteriors sooner.
pub fn online_step<M: Model>(
    model: &M,
    running: &mut Option<M::Stats>,
    [seen, batch]: [f64; 2],
    decay: f64,
    e_step: &dyn EStep<M>,
    m_step: &dyn MStep<M>,
) -> Result<(Update<M>, f64)> {
    require!(decay > 0.5 && decay <= 1.0, "the decay must be above 0.5 and at most 1, not {decay}");
    require!(seen >= 0.0 && batch > 0.0, "the weights of the batches must be positive, not {seen} and {batch}");
    let (mut stats, log_likelihood) = e_step.gather(model)?;
    if let Some(earlier) = running.as_mut().filter(|_| seen > 0.0) {
        let (total, share) = (seen + batch, (batch / (seen + batch)).powf(decay));
        stats.scale(share * total / batch);
        earlier.scale((1.0 - share) * total / seen);
        earlier.carry_over(&stats);
        stats.merge(earlier)?;
    }
    Ok((m_step.update(model, running.insert(stats))?, log_likelihood))
}
