//! The model.

use std::f64::consts::TAU;
use std::sync::OnceLock;

use emjay_kernels::Densities;

use super::{Covariance, MixtureStats};
use crate::{Arrays, Error, Model, Real, Result, Stored, require};

/// p(x) = Σ_c w_c N(x | μ_c, Σ_c).
#[derive(Clone, Debug)]
pub struct GaussianMixture {
    kind: Covariance,
    weights: Vec<f64>,
    means: Vec<f64>,
    /// Derived on first use if the mixture was built from factors: prediction does not need them.
    covariances: OnceLock<Vec<f64>>,
    /// Upper triangular W_c, with W_c W_cᵀ = Σ_c⁻¹.
    factors: Vec<f64>,
    /// ln w_c + ln |W_c| − ½ columns ln 2π.
    offsets: Vec<f64>,
}

impl Model for GaussianMixture {
    type Stats = MixtureStats;
}

impl GaussianMixture {
    /// A mixture from its weights, its means (components × columns) and its covariances.
    pub fn new(kind: Covariance, weights: Vec<f64>, means: Vec<f64>, covariances: Vec<f64>) -> Result<Self> {
        let size = check(kind, &weights, &means, &covariances)?;
        let mut factors = vec![0.0; covariances.len()];
        for (component, (covariance, out)) in covariances.chunks(size).zip(factors.chunks_mut(size)).enumerate() {
            kind.whiten(covariance, out).ok_or_else(|| not_positive("covariance", component))?;
        }
        Ok(Self::assemble(kind, weights, means, covariances, factors))
    }

    /// A mixture from the inverses of its covariances.
    pub fn from_precisions(kind: Covariance, weights: Vec<f64>, means: Vec<f64>, precisions: &[f64]) -> Result<Self> {
        let size = check(kind, &weights, &means, precisions)?;
        let mut factors = Vec::with_capacity(precisions.len());
        for (component, precision) in precisions.chunks(size).enumerate() {
            factors.extend(kind.factor_of_precision(precision).ok_or_else(|| not_positive("precision", component))?);
        }
        Self::from_factors(kind, weights, means, factors)
    }

    /// A mixture from any matrices W with W Wᵀ = Σ⁻¹.
    pub fn from_factors(kind: Covariance, weights: Vec<f64>, means: Vec<f64>, factors: Vec<f64>) -> Result<Self> {
        let (size, columns) = (check(kind, &weights, &means, &factors)?, means.len() / weights.len());
        let is_standard = |factor: &[f64]| {
            let is_upper = |row: usize| !kind.is_matrix() || factor[row * columns..][..row].iter().all(|&w| w == 0.0);
            (0..columns).all(|row| is_upper(row) && factor[kind.diagonal(row, columns)] > 0.0)
        };
        if !factors.chunks(size).all(is_standard) {
            let precisions: Vec<f64> = factors.chunks(size).flat_map(|factor| kind.precision(factor)).collect();
            return Self::from_precisions(kind, weights, means, &precisions);
        }
        Ok(Self { covariances: OnceLock::new(), ..Self::assemble(kind, weights, means, Vec::new(), factors) })
    }

    /// From parts that are known to be valid.
    pub(super) fn assemble(
        kind: Covariance,
        weights: Vec<f64>,
        means: Vec<f64>,
        covariances: Vec<f64>,
        factors: Vec<f64>,
    ) -> Self {
        let mut mixture = Self { kind, weights, means, covariances: covariances.into(), factors, offsets: Vec::new() };
        let constant = 0.5 * mixture.columns() as f64 * TAU.ln();
        let offset = |(component, weight): (usize, &f64)| weight.ln() + mixture.log_factor(component) - constant;
        mixture.offsets = mixture.weights.iter().enumerate().map(offset).collect();
        mixture
    }

    /// The same components with other weights, and with `log_weights` in place of ln w wherever a density is taken.
    pub(super) fn reweighted(&self, weights: Vec<f64>, log_weights: &[f64]) -> Self {
        let constant = 0.5 * self.columns() as f64 * TAU.ln();
        let offsets = (0..self.components()).map(|at| log_weights[at] + self.log_factor(at) - constant).collect();
        Self { weights, offsets, ..self.clone() }
    }

    /// The form of the covariances.
    pub fn kind(&self) -> Covariance {
        self.kind
    }

    /// The number of components.
    pub fn components(&self) -> usize {
        self.weights.len()
    }

    /// The length of a row of data.
    pub fn columns(&self) -> usize {
        self.means.len() / self.weights.len()
    }

    /// w.
    pub fn weights(&self) -> &[f64] {
        &self.weights
    }

    /// μ, components × columns.
    pub fn means(&self) -> &[f64] {
        &self.means
    }

    /// One component's mean.
    pub fn mean(&self, component: usize) -> &[f64] {
        &self.means[component * self.columns()..][..self.columns()]
    }

    /// Σ, in the shape that [`Covariance`] gives.
    pub fn covariances(&self) -> &[f64] {
        self.covariances.get_or_init(|| self.each_factor().flat_map(|factor| self.kind.unwhiten(factor)).collect())
    }

    /// One component's covariance.
    pub fn covariance(&self, component: usize) -> &[f64] {
        &self.covariances()[self.kind.of(&self.factors, component, self.columns())]
    }

    /// The upper triangular W with W Wᵀ = Σ⁻¹, shaped like the covariances.
    pub fn factors(&self) -> &[f64] {
        &self.factors
    }

    fn each_factor(&self) -> impl Iterator<Item = &[f64]> {
        self.factors.chunks(self.kind.size(self.columns()))
    }

    /// Σ⁻¹, shaped like the covariances.
    pub fn precisions(&self) -> Vec<f64> {
        self.each_factor().flat_map(|factor| self.kind.precision(factor)).collect()
    }

    /// One component's factor.
    pub fn factor(&self, component: usize) -> &[f64] {
        &self.factors[self.kind.of(&self.factors, component, self.columns())]
    }

    /// ln |W_c| = −½ ln |Σ_c|.
    pub fn log_factor(&self, component: usize) -> f64 {
        let (factor, columns) = (self.factor(component), self.columns());
        // Four numbers multiply without overflow, unless a standard deviation is beyond 1e±75.
        let log_of = |first: usize| {
            let scales = (first..columns.min(first + 4)).map(|column| factor[self.kind.diagonal(column, columns)]);
            let product: f64 = scales.clone().product();
            if product.is_normal() { product.ln() } else { scales.map(f64::ln).sum() }
        };
        (0..columns).step_by(4).map(log_of).sum()
    }

    /// The number of free parameters, as BIC counts them.
    pub fn free_parameters(&self) -> usize {
        let (columns, covariances) = (self.columns(), self.factors.len() / self.kind.size(self.columns()));
        let each = if self.kind.is_matrix() { columns * (columns + 1) / 2 } else { self.kind.size(columns) };
        self.components() - 1 + self.means.len() + covariances * each
    }

    /// Whether `f32` arithmetic serves: squares stay in its range, and no column is nearly a sum of the others.
    pub fn suits_single(&self) -> bool {
        let (columns, size) = (self.columns(), self.kind.size(self.columns()));
        let suits = |(covariance, factor): (&[f64], &[f64])| {
            (0..columns)
                .map(|column| self.kind.diagonal(column, columns))
                .all(|at| (1e-20..1e20).contains(&covariance[at]) && covariance[at] * factor[at] * factor[at] < 2e3)
        };
        self.covariances().chunks(size).zip(self.factors.chunks(size)).all(suits)
            && self.means.iter().all(|mean| mean.abs() < 1e14)
    }

    pub(super) fn densities<T: Real>(&self) -> Densities<T> {
        Densities::new(&self.offsets, &self.means, self.kind.whitening(&self.factors))
    }

    pub(super) fn check_columns(&self, columns: usize) -> Result<()> {
        require!(columns == self.columns(), "the data has {columns} columns, but the model has {}", self.columns());
        Ok(())
    }
}

/// Checks shapes and ranges, and returns the size of one covariance.
fn check(kind: Covariance, weights: &[f64], means: &[f64], spreads: &[f64]) -> Result<usize> {
    let components = weights.len();
    require!(components > 0, "a mixture needs at least one component");
    require!(
        !means.is_empty() && means.len().is_multiple_of(components),
        "{} numbers do not make a mean for each of {components} components",
        means.len()
    );
    let shape = kind.shape(components, means.len() / components);
    require!(
        spreads.len() == shape.iter().product::<usize>(),
        "{} covariances need the shape {shape:?}, which {} numbers do not fill",
        kind.name(),
        spreads.len()
    );
    require!(
        [weights, means, spreads].iter().all(|values| values.iter().fold(true, |all, value| all & value.is_finite())),
        "a parameter is not finite"
    );
    require!(
        weights.iter().all(|&weight| weight >= 0.0) && weights.iter().any(|&weight| weight > 0.0),
        "the weights must be zero or more, and not all zero"
    );
    Ok(kind.size(means.len() / components))
}

fn not_positive(what: &str, component: usize) -> Error {
    Error::Invalid(format!("the {what} of component {component} is not positive definite"))
}

impl Stored for GaussianMixture {
    fn to_arrays(&self) -> Arrays {
        let size = self.kind.size(self.columns());
        Arrays::default()
            .with_number("covariance_type", f64::from(self.kind as u8))
            .with("weights", &[self.components()], &self.weights)
            .with("means", &[self.components(), self.columns()], &self.means)
            .with("covariances", &[self.factors.len() / size, size], self.covariances())
    }

    fn from_arrays(mut arrays: Arrays) -> Result<Self> {
        let kind = arrays.take_choice("covariance_type", &Covariance::ALL)?;
        let ([components, _], means) = arrays.take("means")?;
        Self::new(kind, arrays.take_shaped("weights", [components])?, means, arrays.take::<f64, 2>("covariances")?.1)
    }
}
