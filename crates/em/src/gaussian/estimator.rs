//! Whole fits of a Gaussian mixture: starts, restarts and batches, with scikit-learn's defaults and stop rule.

use std::ops::ControlFlow;

use emjay_kernels::Order;

use super::{Covariance, Draws, GaussianMixture, Init, MaximumLikelihood, MixtureStats, Pass, Summary};
use crate::{
    Acceleration, EStep, Fit, FitOptions, MStep, Model, Progress, Real, Result, Rows, StopRule, Update, online_step,
    require, resume,
};

/// What a fit reports as it goes.
#[derive(Clone, Copy, Debug, PartialEq)]
#[allow(missing_docs)]
pub enum Event {
    /// A start is about to be made. They count from 0.
    Start(usize),
    /// An iteration is done. They count from 1.
    Iteration { number: usize, change: f64 },
    /// The iterations from one start are over.
    End { objective: f64, converged: bool },
}

/// The settings of a fit.
///
/// ```
/// use emjay_em::Rows;
/// use emjay_em::gaussian::{Estimator, Seeded};
///
/// let values = [0.9, 1.0, 1.1, 4.8, 5.0, 5.2];
/// let fitted = Estimator::new(2).fit(&Rows::new(&values, 1)?, &mut Seeded::new(0), &mut |_| Ok(()))?;
/// assert!(fitted.converged() && (fitted.model.weights()[0] - 0.5).abs() < 1e-9);
/// # Ok::<(), emjay_em::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Estimator {
    /// The size of the mixture.
    pub components: usize,
    /// The form of its covariances.
    pub covariance: Covariance,
    /// The fit stops when the mean log-likelihood of a row changes by less than this.
    pub tolerance: f64,
    /// Added to every variance; with zero, a collapse is an error. If absent, it is 10⁻⁶, or a thousandth of the
    /// column's variance where that is less and not zero, so that small units do not change the fit.
    pub regularisation: Option<f64>,
    /// The most iterations from each start.
    pub iterations: usize,
    /// The starts, of which the best is kept.
    pub starts: usize,
    /// How a start is made.
    pub init: Init,
    /// Whether to accelerate by SQUAREM.
    pub squarem: bool,
    /// Replaces the weights of each start.
    pub weights: Option<Vec<f64>>,
    /// Replaces its means.
    pub means: Option<Vec<f64>>,
    /// Replaces its precisions.
    pub precisions: Option<Vec<f64>>,
}

/// Hears of each [`Event`]. An error ends the fit.
pub(super) type Listener<'a> = &'a mut dyn FnMut(Event) -> Result<()>;

impl Estimator {
    /// Full covariances from one k-means start.
    pub fn new(components: usize) -> Self {
        Self {
            components,
            covariance: Covariance::Full,
            tolerance: 1e-3,
            regularisation: None,
            iterations: 100,
            starts: 1,
            init: Init::KMeans,
            squarem: false,
            weights: None,
            means: None,
            precisions: None,
        }
    }

    /// Fits from each start, and returns the fit whose last objective is highest.
    pub fn fit<X: Real>(
        &self,
        rows: &Rows<X>,
        draws: &mut dyn Draws,
        listener: Listener,
    ) -> Result<Fit<GaussianMixture>> {
        self.check_rows(rows)?;
        let (summary, m_step) = self.prepare(rows, self.covariance == Covariance::Tied)?;
        let (pass, options) = (Pass::new(rows).after(&summary), self.options(&summary));
        let start = || self.start(rows, &summary, &m_step, draws);
        best_of(self.starts, start, (&pass, &m_step), &options, summary.total, listener)
    }

    /// Goes on from `model`, whose last mean log-likelihood was `objective`. The result lists new objectives only.
    pub fn refit<X: Real>(
        &self,
        rows: &Rows<X>,
        model: GaussianMixture,
        objective: f64,
        listener: Listener,
    ) -> Result<Fit<GaussianMixture>> {
        let (summary, m_step) = self.prepare(rows, self.covariance == Covariance::Tied)?;
        let (pass, options) = (Pass::new(rows).after(&summary), self.options(&summary));
        warm(model, objective * summary.total, (&pass, &m_step), options, summary.total, listener)
    }

    /// One step of online EM on a batch, for a model that has seen rows of total weight `seen`. The model itself stands
    /// for those rows. Returns the batch's log-likelihood too. See [`online_step`] for `decay`.
    pub fn update<X: Real>(
        &self,
        rows: &Rows<X>,
        model: &GaussianMixture,
        seen: f64,
        decay: f64,
    ) -> Result<(Update<GaussianMixture>, f64)> {
        let (kind, columns, batch) = (model.kind(), model.columns(), Summary::new(rows, Order::Diagonal)?);
        model.check_columns(batch.mean.len())?;
        // The variances of all the rows so far decide the regularisation: a batch may be a single row. Spheres do not
        // keep them by column, so there the batch's count.
        let moment = |column: usize, about: f64| {
            let own = |component| {
                model.covariance(component)[kind.diagonal(column, columns)]
                    + (model.mean(component)[column] - about).powi(2)
            };
            model.weights().iter().enumerate().map(|(component, weight)| weight * own(component)).sum::<f64>()
        };
        let variance = |column: usize| {
            let mean: f64 = model
                .weights()
                .iter()
                .enumerate()
                .map(|(component, weight)| weight * model.mean(component)[column])
                .sum();
            // A column that never varied has the regularisation of 10⁻⁶ as its variance, and keeps it.
            let is_constant =
                batch.variance(column) == 0.0 && (moment(column, batch.mean[column]) / 1e-6 - 1.0).abs() < 1e-3;
            if is_constant { 0.0 } else { moment(column, mean) }
        };
        let m_step = self.m_step(&(0..columns).map(variance).collect::<Vec<_>>())?;
        let mut running = Some(implied_statistics(model, seen, &m_step.added));
        online_step(model, &mut running, [seen, batch.total], decay, &Pass::new(rows).after(&batch), &m_step)
    }

    pub(super) fn check_rows<X: Real>(&self, rows: &Rows<X>) -> Result<()> {
        let all = rows.all();
        let counted = all.weights.map_or(all.rows(), |weights| weights.iter().filter(|&&weight| weight > 0.0).count());
        require!(
            (1..=counted).contains(&self.components),
            "{counted} rows with weight allow 1 to {counted} components, not {}",
            self.components
        );
        require!(self.starts > 0, "there must be at least one start");
        Ok(())
    }

    pub(super) fn prepare<X: Real>(&self, rows: &Rows<X>, is_full: bool) -> Result<(Summary, MaximumLikelihood)> {
        let summary = Summary::new(rows, if is_full { Order::Full } else { Order::Diagonal })?;
        self.m_step(&summary.variances()).map(|m_step| (summary, m_step))
    }

    fn m_step(&self, variances: &[f64]) -> Result<MaximumLikelihood> {
        let scaled = |&variance: &f64| if variance > 0.0 { (1e-3 * variance).min(1e-6) } else { 1e-6 };
        Ok(match self.regularisation {
            None => MaximumLikelihood::regularised(variances.iter().map(scaled).collect()),
            Some(0.0) => MaximumLikelihood::exact(variances.len()),
            Some(added) => {
                require!(added > 0.0 && added.is_finite(), "the regularisation must be zero or more, not {added}");
                MaximumLikelihood::regularised(vec![added; variances.len()])
            }
        })
    }

    fn options(&self, summary: &Summary) -> FitOptions<GaussianMixture> {
        let acceleration = self.squarem.then(Acceleration::squarem);
        FitOptions { acceleration, ..FitOptions::new(self.iterations, StopRule::Gain(self.tolerance * summary.total)) }
    }

    fn start<X: Real>(
        &self,
        rows: &Rows<X>,
        summary: &Summary,
        m_step: &MaximumLikelihood,
        draws: &mut dyn Draws,
    ) -> Result<Update<GaussianMixture>> {
        let kind = self.covariance;
        if let (Some(weights), Some(means), Some(precisions)) = (&self.weights, &self.means, &self.precisions) {
            return GaussianMixture::from_precisions(kind, weights.clone(), means.clone(), precisions)
                .map(Update::from);
        }
        let stats = self.init.statistics(rows, summary, (self.components, kind), draws)?;
        let weights = self.weights.clone().unwrap_or_else(|| {
            stats
                .occupancy
                .iter()
                .map(|n| n / summary.total + super::m_step::GHOST / rows.all().rows() as f64)
                .collect()
        });
        let means = self.means.clone().unwrap_or_else(|| stats.means());
        if let Some(precisions) = &self.precisions {
            return GaussianMixture::from_precisions(kind, weights, means, precisions).map(Update::from);
        }
        let Update { model, repairs } = m_step.estimate(kind, &stats, None)?;
        Ok(Update { model: GaussianMixture::new(kind, weights, means, model.covariances().to_vec())?, repairs })
    }
}

/// The statistics of rows of total weight `seen` that would give `model`, if `added` were added to its variances.
fn implied_statistics(model: &GaussianMixture, seen: f64, added: &[f64]) -> MixtureStats {
    let (kind, columns) = (model.kind(), model.columns());
    let occupancy: Vec<f64> = model.weights().iter().map(|weight| weight * seen).collect();
    let (mut second, mean_added) = (Vec::new(), added.iter().sum::<f64>() / columns as f64);
    let counts = if kind == Covariance::Tied { &[seen] } else { occupancy.as_slice() };
    for (component, count) in counts.iter().enumerate() {
        let mut own = model.covariance(component).to_vec();
        if kind == Covariance::Spherical {
            own = vec![own[0] - mean_added; columns];
        } else {
            (0..columns).for_each(|column| own[kind.diagonal(column, columns)] -= added[column]);
        }
        second.extend(own.iter().map(|value| value * count));
    }
    MixtureStats {
        order: kind.order(),
        centres: model.means().to_vec(),
        occupancy,
        first: vec![0.0; model.means().len()],
        second,
        entropy: 0.0,
    }
}

pub(super) type Steps<'a, M> = (&'a dyn EStep<M>, &'a dyn MStep<M>);

/// Runs the driver from each of `count` starts. Events give the objective in multiples of `unit`.
pub(super) fn best_of<M: Model>(
    count: usize,
    mut start: impl FnMut() -> Result<Update<M>>,
    steps: Steps<M>,
    options: &FitOptions<M>,
    unit: f64,
    listener: Listener,
) -> Result<Fit<M>> {
    let mut one = |number| {
        listener(Event::Start(number))?;
        let Update { model, repairs } = start()?;
        let mut fit = Fit::new(model);
        fit.repairs.extend(repairs);
        run(fit, steps, options, unit, listener)
    };
    let first = one(0)?;
    (1..count).try_fold(first, |best, number| {
        one(number).map(|next| {
            if next.objective.is_empty() || next.objective.last() > best.objective.last() { next } else { best }
        })
    })
}

/// Runs the driver on from a model and its last objective.
pub(super) fn warm<M: Model>(
    model: M,
    objective: f64,
    steps: Steps<M>,
    mut options: FitOptions<M>,
    unit: f64,
    listener: Listener,
) -> Result<Fit<M>> {
    listener(Event::Start(0))?;
    options.iterations = options.iterations.saturating_add(1);
    let mut fitted = run(Fit::warm(model, objective), steps, &options, unit, listener)?;
    fitted.objective.remove(0);
    fitted.falls.iter_mut().for_each(|at| *at -= 1);
    Ok(fitted)
}

fn run<M: Model>(
    start: Fit<M>,
    (e_step, m_step): Steps<M>,
    options: &FitOptions<M>,
    unit: f64,
    listener: Listener,
) -> Result<Fit<M>> {
    let (earlier, mut heard) = (start.objective.len(), Ok(()));
    let mut observer = |progress: &Progress<M>| {
        let change = if let [.., before, now] = progress.objective { (now - before) / unit } else { f64::INFINITY };
        heard = listener(Event::Iteration { number: progress.objective.len() - earlier, change });
        if heard.is_ok() { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
    };
    let fitted = resume(start, e_step, m_step, options, &mut [&mut observer])?;
    heard?;
    if let Some(objective) = fitted.objective[earlier..].last() {
        listener(Event::End { objective: objective / unit, converged: fitted.converged() })?;
    }
    Ok(fitted)
}
