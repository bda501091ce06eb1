//! What a model supplies to the driver. The first four traits are required; the others unlock features.

use std::fmt;

use crate::Result;

/// The parameters of a latent-variable model.
pub trait Model: Clone {
    /// What its E step gathers.
    type Stats: Statistics;
}

/// Sums over data, weighted by posteriors.
pub trait Statistics: Send {
    /// Two shards merge into the statistics of their union, up to rounding. Those of different models fail.
    fn merge(&mut self, other: &Self) -> Result<()>;

    /// Makes every row count `factor` times.
    fn scale(&mut self, factor: f64);

    /// Rewrites these sums so that they can merge with `newer`, which a later model gathered. Only sums that are taken
    /// about a model's parameters need this.
    fn carry_over(&mut self, _newer: &Self) {}
}

/// A pass over some data.
pub trait EStep<M: Model> {
    /// The statistics of the data under `model`, and its log-likelihood.
    fn gather(&self, model: &M) -> Result<(M::Stats, f64)>;

    /// How far rounding alone could lower an objective of this size.
    fn rounding(&self, objective: f64) -> f64 {
        1e-10 * (1.0 + objective.abs())
    }
}

/// A rule for the next model.
pub trait MStep<M: Model> {
    /// The next model, from the statistics that `model` gave.
    fn update(&self, model: &M, stats: &M::Stats) -> Result<Update<M>>;

    /// The objective is the log-likelihood plus this.
    fn log_prior(&self, _model: &M) -> f64 {
        0.0
    }

    /// Whether the step never lowers the objective. If so, a fall is a fault and stops the fit; if not, it is recorded.
    fn is_exact(&self) -> bool {
        true
    }
}

/// The outcome of an M step.
#[derive(Clone, Debug)]
pub struct Update<M> {
    /// The next model.
    pub model: M,
    /// What had to be mended to make it valid.
    pub repairs: Vec<Repair>,
}

impl<M> From<M> for Update<M> {
    fn from(model: M) -> Self {
        Self { model, repairs: Vec::new() }
    }
}

/// Something that an M step mended. Each variant holds the component's number.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Repair {
    /// No row belonged to the component, so it kept its parameters.
    Empty(usize),
    /// The component's covariance was singular, so it was widened.
    Collapsed(usize),
}

impl fmt::Display for Repair {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Empty(component) => write!(out, "component {component} had no rows, and kept its place"),
            Self::Collapsed(component) => write!(out, "component {component} collapsed, and was widened"),
        }
    }
}

/// A model whose parameters make one vector. SQUAREM and the stop rule on step length need it.
pub trait Flat: Sized {
    /// The parameters. Where some are bound to others, as weights are by their sum, only the free ones.
    fn flatten(&self) -> Vec<f64>;

    /// A model like this one with other parameters, or an error if they are not valid.
    fn with_parameters(&self, parameters: &[f64]) -> Result<Self>;
}

/// A model that knows Q(Θ | Θ₀) = E\[ln p(X | Θ) | Y, Θ₀\].
pub trait QFunction: Model {
    /// Q of this model, up to a term that depends on the statistics alone. They may come from any model Θ₀.
    fn q(&self, stats: &Self::Stats) -> f64;
}

/// A model that knows the gradient of its log-likelihood.
pub trait Gradient: Model + Flat {
    /// ∂L/∂Θ in the order of [`Flat::flatten`], from the statistics that this model gave.
    fn gradient(&self, stats: &Self::Stats) -> Vec<f64>;
}

impl Statistics for f64 {
    fn merge(&mut self, other: &Self) -> Result<()> {
        *self += other;
        Ok(())
    }

    fn scale(&mut self, factor: f64) {
        *self *= factor;
    }
}

impl Statistics for Vec<f64> {
    fn merge(&mut self, other: &Self) -> Result<()> {
        add_to(self, other)
    }

    fn scale(&mut self, factor: f64) {
        scale_by(self, factor);
    }
}

impl<A: Statistics, B: Statistics> Statistics for (A, B) {
    fn merge(&mut self, other: &Self) -> Result<()> {
        self.0.merge(&other.0)?;
        self.1.merge(&other.1)
    }

    fn scale(&mut self, factor: f64) {
        self.0.scale(factor);
        self.1.scale(factor);
    }

    fn carry_over(&mut self, newer: &Self) {
        self.0.carry_over(&newer.0);
        self.1.carry_over(&newer.1);
    }
}

/// sums += terms, or an error if their lengths differ.
pub fn add_to(sums: &mut [f64], terms: &[f64]) -> Result<()> {
    if sums.len() != terms.len() {
        return Err(crate::Error::DifferentModels);
    }
    sums.iter_mut().zip(terms).for_each(|(sum, term)| *sum += term);
    Ok(())
}

/// sums *= factor.
pub fn scale_by(sums: &mut [f64], factor: f64) {
    sums.iter_mut().for_each(|sum| *sum *= factor);
}
