//! The variational Gaussian mixture (Bishop, 2006, section 10.2), with a Dirichlet or a Dirichlet-process prior on the
//! weights (Blei and Jordan, 2006). Its conventions and its lower bound are those of scikit-learn.

use std::f64::consts::LN_2;

use libm::lgamma;

use super::estimator::{Listener, best_of, warm};
use super::m_step::GHOST;
use super::{Covariance, Draws, Estimator, GaussianMixture, MaximumLikelihood, MixtureStats, Pass, Summary};
use crate::{EStep, Fit, FitOptions, MStep, Model, Real, Result, Rows, StopRule, Update, require};

/// The parts of a [`Prior`] that are given. The others follow from the data.
#[derive(Clone, Debug, Default)]
#[allow(missing_docs)]
pub struct PriorOptions {
    pub is_process: bool,
    pub concentration: Option<f64>,
    pub mean_precision: Option<f64>,
    pub mean: Option<Vec<f64>>,
    pub degrees_of_freedom: Option<f64>,
    pub covariance: Option<Vec<f64>>,
}

/// The prior of every component.
#[derive(Clone, Debug)]
pub struct Prior {
    /// Whether the weights come from breaking a stick, and not from a Dirichlet distribution.
    pub is_process: bool,
    /// Of the weights; by default, one over the number of components.
    pub concentration: f64,
    /// The rows that the prior mean counts for; by default, one.
    pub mean_precision: f64,
    /// By default, the data's.
    pub mean: Vec<f64>,
    /// Of the Wishart distribution; by default, the number of columns.
    pub degrees_of_freedom: f64,
    /// The inverse of its scale, in the shape of one covariance; by default, the data's covariance.
    pub covariance: Vec<f64>,
}

/// The posterior of a mixture's parameters.
#[derive(Clone, Debug)]
pub struct BayesianMixture {
    /// The expected weights, means and covariances. Its densities are the exponentials of the expected log densities.
    pub mixture: GaussianMixture,
    /// The Dirichlet's parameters and nothing; or both parameters of each break's beta distribution.
    pub concentration: [Vec<f64>; 2],
    /// β, for each component.
    pub mean_precision: Vec<f64>,
    /// ν, for each component.
    pub degrees_of_freedom: Vec<f64>,
}

impl Model for BayesianMixture {
    type Stats = MixtureStats;
}

/// ψ(x), for x > 0: by recurrence up to 12, and then by its asymptotic series.
fn digamma(mut x: f64) -> f64 {
    let mut sum = 0.0;
    while x < 12.0 {
        (sum, x) = (sum - 1.0 / x, x + 1.0);
    }
    let bernoulli = [1.0 / 12.0, -1.0 / 120.0, 1.0 / 252.0, -1.0 / 240.0, 1.0 / 132.0, -691.0 / 32760.0];
    sum + x.ln() - 0.5 / x - bernoulli.iter().rev().fold(0.0, |series, term| (series + term) / (x * x))
}

impl BayesianMixture {
    /// From the posterior's parameters. Of `components`, only the means and covariances count.
    pub fn new(
        components: &GaussianMixture,
        concentration: [Vec<f64>; 2],
        mean_precision: Vec<f64>,
        degrees_of_freedom: Vec<f64>,
    ) -> Result<Self> {
        let ([first, second], count, columns) = (&concentration, components.components(), components.columns() as f64);
        let fits = |values: &[f64], least: f64| {
            values.len() == count && values.iter().all(|&value| value > least && value.is_finite())
        };
        let is_valid = fits(first, 0.0)
            && (second.is_empty() || fits(second, 0.0))
            && fits(&mean_precision, 0.0)
            && fits(&degrees_of_freedom, columns - 1.0);
        require!(
            is_valid,
            "each of {count} components needs a positive concentration and mean precision, and more degrees of freedom than columns less one"
        );

        // E[w] and E[ln w]. A component's share of a stick is its break of what those before it left.
        let (total, mut left) = (first.iter().sum::<f64>(), (1.0, 0.0));
        let expect = |(at, &own): (usize, &f64)| {
            let Some(&rest) = second.get(at) else { return (own / total, digamma(own) - digamma(total)) };
            let expected = (left.0 * own / (own + rest), left.1 + digamma(own) - digamma(own + rest));
            left = (left.0 * rest / (own + rest), left.1 + digamma(rest) - digamma(own + rest));
            expected
        };
        let (mut weights, mut log_weights): (Vec<f64>, Vec<f64>) = first.iter().enumerate().map(expect).unzip();
        let sum: f64 = weights.iter().sum();
        weights.iter_mut().for_each(|weight| *weight /= sum);
        // E[ln N] − ln N at the expected parameters = ½ (Σ_i ψ((ν − i) / 2) + D ln(2 / ν) − D / β)
        for ((log_weight, beta), nu) in log_weights.iter_mut().zip(&mean_precision).zip(&degrees_of_freedom) {
            let wishart: f64 = (0..components.columns()).map(|column| digamma(0.5 * (nu - column as f64))).sum();
            *log_weight += 0.5 * (wishart + columns * ((2.0 / nu).ln() - 1.0 / beta));
        }
        Ok(Self {
            mixture: components.reweighted(weights, &log_weights),
            concentration,
            mean_precision,
            degrees_of_freedom,
        })
    }

    /// The evidence lower bound, up to a constant, if this is the posterior for responsibilities of that `entropy`.
    fn lower_bound(&self, entropy: f64) -> f64 {
        let ([first, second], columns) = (&self.concentration, self.mixture.columns());
        let component = |(at, (nu, beta)): (usize, (&f64, &f64))| {
            let gammas: f64 = (0..columns).map(|column| lgamma(0.5 * (nu - column as f64))).sum();
            nu * (self.mixture.log_factor(at) + 0.5 * columns as f64 * (LN_2 - nu.ln())) + gammas
                - 0.5 * columns as f64 * beta.ln()
        };
        let weights = match second.is_empty() {
            true => first.iter().map(|&own| lgamma(own)).sum::<f64>() - lgamma(first.iter().sum()),
            false => {
                first.iter().zip(second).map(|(&own, &rest)| lgamma(own) + lgamma(rest) - lgamma(own + rest)).sum()
            }
        };
        entropy
            + weights
            + self.degrees_of_freedom.iter().zip(&self.mean_precision).enumerate().map(component).sum::<f64>()
    }
}

impl PriorOptions {
    fn resolve(&self, summary: &Summary, components: usize, kind: Covariance) -> Result<Prior> {
        let columns = summary.mean.len();
        let of_data = || {
            let divisor = if summary.total > 1.0 { summary.total - 1.0 } else { summary.total };
            let covariance: Vec<f64> = summary.scatter.iter().map(|sum| sum / divisor).collect();
            if kind == Covariance::Spherical {
                vec![covariance.iter().sum::<f64>() / columns as f64]
            } else {
                covariance
            }
        };
        let prior = Prior {
            is_process: self.is_process,
            concentration: self.concentration.unwrap_or(1.0 / components as f64),
            mean_precision: self.mean_precision.unwrap_or(1.0),
            mean: self.mean.clone().unwrap_or_else(|| summary.mean.clone()),
            degrees_of_freedom: self.degrees_of_freedom.unwrap_or(columns as f64),
            covariance: self.covariance.clone().unwrap_or_else(of_data),
        };
        require!(
            prior.mean.len() == columns && prior.covariance.len() == kind.size(columns),
            "the prior's mean or covariance does not fit {columns} columns"
        );
        Ok(prior)
    }
}

/// Both steps. The bound belongs to the posterior that the responsibilities give, so the E step finds that too.
struct Variational<'a, X: Real> {
    pass: Pass<'a, Rows<'a, X>>,
    prior: &'a Prior,
    kind: Covariance,
    regulariser: &'a MaximumLikelihood,
}

impl<X: Real> Variational<'_, X> {
    ///   β = β₀ + n        m = (β₀ m₀ + n x̄) / β        ν = ν₀ + n        ν Σ = Σ₀ + n S + (β₀ n / β)(x̄ − m₀)(x̄ − m₀)ᵀ
    ///
    /// Tied covariances take the mean over components of ν, and of all but Σ₀.
    fn posterior(&self, stats: &MixtureStats) -> Result<Update<BayesianMixture>> {
        let (prior, kind, mut stats) = (self.prior, self.kind, stats.about_means());
        let (columns, counts) = (stats.columns(), stats.occupancy.iter().map(|n| n + GHOST).collect::<Vec<_>>());
        let mean_precision: Vec<f64> = counts.iter().map(|n| prior.mean_precision + n).collect();
        let shrink = |(at, mean): (usize, &f64)| {
            mean + prior.mean_precision / mean_precision[at / columns] * (prior.mean[at % columns] - mean)
        };
        let means: Vec<f64> = stats.centres.iter().enumerate().map(shrink).collect();
        // With this occupancy, moving the sums to m₀ adds the last term.
        stats.occupancy = counts.iter().zip(&mean_precision).map(|(n, beta)| prior.mean_precision * n / beta).collect();
        stats.recentre(&prior.mean.repeat(counts.len()));

        let (total, mut groups) = (counts.iter().sum::<f64>(), counts.clone());
        if kind == Covariance::Tied {
            stats.pool();
            groups = vec![total];
        }
        let (mut covariances, sharers) = (Vec::new(), (counts.len() / groups.len()) as f64);
        for (scatter, &count) in stats.second.chunks(stats.second.len() / groups.len()).zip(&groups) {
            let start = covariances.len();
            self.regulariser.push_covariance(kind, scatter, count, &mut covariances);
            for (covariance, prior_covariance) in covariances[start..].iter_mut().zip(&prior.covariance) {
                *covariance =
                    (prior_covariance + count / sharers * *covariance) / (prior.degrees_of_freedom + count / sharers);
            }
        }
        let degrees_of_freedom =
            (0..counts.len()).map(|at| prior.degrees_of_freedom + groups[at % groups.len()] / sharers).collect();
        let mut concentration =
            [counts.iter().map(|n| n + if prior.is_process { 1.0 } else { prior.concentration }).collect(), Vec::new()];
        if prior.is_process {
            concentration[1] =
                (1..=counts.len()).map(|after| prior.concentration + counts[after..].iter().sum::<f64>()).collect();
        }
        let mut repairs = Vec::new();
        let factors = self.regulariser.factorise(kind, &mut covariances, &mut repairs)?;
        let components = GaussianMixture::assemble(kind, counts, means, covariances, factors);
        Ok(Update {
            model: BayesianMixture::new(&components, concentration, mean_precision, degrees_of_freedom)?,
            repairs,
        })
    }
}

impl<X: Real> EStep<BayesianMixture> for Variational<'_, X> {
    fn gather(&self, model: &BayesianMixture) -> Result<(MixtureStats, f64)> {
        // Always in `f64`: the stop rule looks at the bound of all the rows together, to more digits than `f32` has.
        let (stats, _) = self.pass.gather_in(&model.mixture, false)?;
        self.posterior(&stats).map(|next| next.model.lower_bound(stats.entropy)).map(|bound| (stats, bound))
    }
}

impl<X: Real> MStep<BayesianMixture> for Variational<'_, X> {
    fn update(&self, _: &BayesianMixture, stats: &MixtureStats) -> Result<Update<BayesianMixture>> {
        self.posterior(stats)
    }

    fn is_exact(&self) -> bool {
        false
    }
}

impl Estimator {
    /// A variational fit, from new starts or on from a posterior and its last bound. The tolerance applies to the whole
    /// bound. Given weights, means and precisions are not used.
    pub fn fit_bayesian<X: Real>(
        &self,
        rows: &Rows<X>,
        prior: &PriorOptions,
        earlier: Option<(BayesianMixture, f64)>,
        draws: &mut dyn Draws,
        listener: Listener,
    ) -> Result<(Fit<BayesianMixture>, Prior)> {
        self.check_rows(rows)?;
        let (kind, (summary, regulariser)) = (self.covariance, self.prepare(rows, self.covariance.is_matrix())?);
        let prior = prior.resolve(&summary, self.components, kind)?;
        let steps =
            Variational { pass: Pass::new(rows).after(&summary), prior: &prior, kind, regulariser: &regulariser };
        let options = FitOptions::new(self.iterations, StopRule::Gain(self.tolerance));
        let start = || steps.posterior(&self.init.statistics(rows, &summary, (self.components, kind), draws)?);
        let fitted = match earlier {
            Some((model, bound)) => warm(model, bound, (&steps, &steps), options, 1.0, listener)?,
            None => best_of(self.starts, start, (&steps, &steps), &options, 1.0, listener)?,
        };
        Ok((fitted, prior))
    }
}
