//! The one EM loop.

mod online;
mod options;
mod squarem;
mod state;

use std::ops::ControlFlow;

pub use online::online_step;
pub use options::{Acceleration, FitOptions, StopRule};
pub use state::{Fit, StopReason};

use crate::{EStep, Error, MStep, Model, Result, Update};

/// One iteration, as observers see it.
pub struct Progress<'a, M: Model> {
    /// The objective at each iteration so far. The last is that of `previous`.
    pub objective: &'a [f64],
    /// The model that the iteration started from.
    pub previous: &'a M,
    /// The statistics that it gave.
    pub stats: &'a M::Stats,
    /// The model that the iteration made.
    pub model: &'a M,
}

/// Watches a fit, and can stop it. Closures are observers.
pub trait Observer<M: Model> {
    /// Called after each M step.
    fn iteration(&mut self, progress: &Progress<M>) -> ControlFlow<()>;
}

impl<M: Model, F: FnMut(&Progress<M>) -> ControlFlow<()>> Observer<M> for F {
    fn iteration(&mut self, progress: &Progress<M>) -> ControlFlow<()> {
        self(progress)
    }
}

/// An E step and the M step after it.
struct Step<M: Model> {
    objective: f64,
    stats: M::Stats,
    update: Update<M>,
}

/// The two halves of an iteration.
struct Steps<'a, M: Model> {
    e_step: &'a dyn EStep<M>,
    m_step: &'a dyn MStep<M>,
}

impl<M: Model> Steps<'_, M> {
    fn take(&self, model: &M, evaluations: &mut usize) -> Result<Step<M>> {
        *evaluations += 1;
        let (stats, log_likelihood) = self.e_step.gather(model)?;
        let objective = log_likelihood + self.m_step.log_prior(model);
        if !objective.is_finite() {
            return Err(Error::Diverged { iteration: *evaluations });
        }
        Ok(Step { objective, update: self.m_step.update(model, &stats)?, stats })
    }
}

/// Runs EM from `start`.
pub fn fit<M: Model>(
    start: M,
    e_step: &dyn EStep<M>,
    m_step: &dyn MStep<M>,
    options: &FitOptions<M>,
    observers: &mut [&mut dyn Observer<M>],
) -> Result<Fit<M>> {
    resume(Fit::new(start), e_step, m_step, options, observers)
}

/// Goes on from where a fit stopped, to the same bits as if it never had. The limit counts its iterations too.
pub fn resume<M: Model>(
    mut fit: Fit<M>,
    e_step: &dyn EStep<M>,
    m_step: &dyn MStep<M>,
    options: &FitOptions<M>,
    observers: &mut [&mut dyn Observer<M>],
) -> Result<Fit<M>> {
    options.check()?;
    let steps = Steps { e_step, m_step };
    fit.stop = StopReason::IterationLimit;
    while fit.stop == StopReason::IterationLimit && fit.objective.len() < options.iterations {
        let leapt = match &options.acceleration {
            Some(acceleration) => squarem::leap(&mut fit, &steps, acceleration)?,
            None => None,
        };
        let Step { objective, stats, update } =
            if let Some(step) = leapt { step } else { steps.take(&fit.model, &mut fit.evaluations)? };
        let gain = fit.objective.last().map_or(f64::INFINITY, |last| objective - last);
        fit.objective.push(objective);
        if -gain > e_step.rounding(objective) {
            fit.falls.push(fit.objective.len() - 1);
            if m_step.is_exact() && !fit.may_fall {
                fit.stop = StopReason::ObjectiveFell { by: -gain };
                break;
            }
        }

        let previous = std::mem::replace(&mut fit.model, update.model);
        fit.may_fall = !update.repairs.is_empty();
        fit.repairs.extend(update.repairs);
        let progress = Progress { objective: &fit.objective, previous: &previous, stats: &stats, model: &fit.model };
        for observer in observers.iter_mut() {
            if observer.iteration(&progress).is_break() {
                fit.stop = StopReason::StoppedByObserver;
            }
        }
        if options.stop.is_met(gain, objective, &previous, &fit.model) {
            fit.stop = StopReason::Converged;
        }
        if options.acceleration.is_some() {
            fit.trail.push(previous);
        }
    }
    Ok(fit)
}
