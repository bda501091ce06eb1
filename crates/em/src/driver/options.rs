//! When a fit stops, and whether it is accelerated.

use crate::{Flat, Result, require};

/// When a fit has converged. The rule is checked after each M step.
pub enum StopRule<M> {
    /// Never: run to the iteration limit.
    Never,
    /// The objective changed by less than this.
    Gain(f64),
    /// The objective changed by less than this fraction of its size.
    RelativeGain(f64),
    /// The parameters moved no further than this, by the function's measure. See [`StopRule::step`].
    Step(f64, fn(&M, &M) -> f64),
}

impl<M> StopRule<M> {
    /// Stops at an EM step whose Euclidean length is at most `tolerance`.
    pub fn step(tolerance: f64) -> Self
    where
        M: Flat,
    {
        Self::Step(tolerance, |before, after| {
            before.flatten().iter().zip(after.flatten()).map(|(a, b)| (a - b).powi(2)).sum::<f64>().sqrt()
        })
    }

    pub(super) fn is_met(&self, gain: f64, objective: f64, before: &M, after: &M) -> bool {
        match *self {
            Self::Never => false,
            Self::Gain(tolerance) => gain.abs() < tolerance,
            Self::RelativeGain(tolerance) => gain.abs() < tolerance * objective.abs(),
            Self::Step(tolerance, distance) => distance(before, after) <= tolerance,
        }
    }
}

/// A way to need fewer EM steps.
pub struct Acceleration<M> {
    pub(super) flatten: fn(&M) -> Vec<f64>,
    pub(super) with_parameters: fn(&M, &[f64]) -> Result<M>,
}

impl<M: Flat> Acceleration<M> {
    /// SQUAREM (Varadhan and Roland, 2008). A leap that would lower the objective is not taken.
    pub fn squarem() -> Self {
        Self { flatten: M::flatten, with_parameters: M::with_parameters }
    }
}

/// The settings of the driver.
pub struct FitOptions<M> {
    /// The most iterations.
    pub iterations: usize,
    /// When to stop sooner.
    pub stop: StopRule<M>,
    /// Plain EM, if absent.
    pub acceleration: Option<Acceleration<M>>,
}

impl<M> Default for FitOptions<M> {
    fn default() -> Self {
        Self::new(1000, StopRule::RelativeGain(1e-10))
    }
}

impl<M> FitOptions<M> {
    /// Plain EM.
    pub fn new(iterations: usize, stop: StopRule<M>) -> Self {
        Self { iterations, stop, acceleration: None }
    }

    pub(super) fn check(&self) -> Result<()> {
        if let StopRule::Gain(tolerance) | StopRule::RelativeGain(tolerance) | StopRule::Step(tolerance, _) = self.stop
        {
            require!(tolerance >= 0.0, "the tolerance must be zero or more, not {tolerance}");
        }
        Ok(())
    }
}
