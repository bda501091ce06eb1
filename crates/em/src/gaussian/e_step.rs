//! The E step: densities, posteriors and sums, fused over tiles of rows, so that rows × components never exists.

use std::sync::OnceLock;

use emjay_kernels::{Densities, InstructionSet, Moments, Order, Posteriors};

use super::{Covariance, GaussianMixture, MixtureStats, Summary};
use crate::{EStep, Real, Result, RowBlock, RowBlocks};

/// How a row is shared among components.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Alignment {
    /// In proportion to the posterior.
    #[default]
    Soft,
    /// Wholly to the most probable. The objective is then the likelihood of the rows and their components together.
    Hard,
}

/// A mixture, packed for the kernels in the precision `T`.
pub struct Aligner<'a, T> {
    model: &'a GaussianMixture,
    densities: Densities<T>,
    alignment: Alignment,
}

impl<'a, T: Real> Aligner<'a, T> {
    /// Packs `model`.
    pub fn new(model: &'a GaussianMixture, alignment: Alignment) -> Self {
        Self { model, densities: model.densities(), alignment }
    }

    /// The mixture.
    pub fn model(&self) -> &'a GaussianMixture {
        self.model
    }

    /// The statistics and log-likelihood of one block, on one thread.
    pub fn gather<X: Real>(&self, block: RowBlock<X>, order: Order) -> Result<(MixtureStats, f64)> {
        self.model.check_columns(block.columns())?;
        // What is left out of a component is at most this fraction of the occupancy that its weight predicts.
        let fraction = if T::SINGLE { 1e-5 } else { 1e-20 };
        let negligible: Vec<f64> = self.model.weights().iter().map(|weight| fraction * weight).collect();
        Ok(gather(block, self.model.means(), order, &negligible, |tile, _| self.align(tile)))
    }

    /// Calls `read` with the posteriors of each tile of the block, and the tile's rows within the block.
    pub(super) fn each_tile<X: Real>(
        &self,
        block: RowBlock<X>,
        mut read: impl FnMut(&Posteriors<T>, std::ops::Range<usize>),
    ) -> Result<()> {
        self.model.check_columns(block.columns())?;
        let mut tile =
            Posteriors::for_reading(InstructionSet::chosen(), self.model.components(), block.columns(), block.rows());
        for part in block.chunks(tile.capacity()) {
            tile.load(part.values, None);
            part.check_finite()?;
            self.align(&mut tile);
            read(&tile, part.first - block.first..part.first - block.first + part.rows());
        }
        Ok(())
    }

    fn align(&self, tile: &mut Posteriors<T>) {
        match self.alignment {
            Alignment::Soft => tile.soft(&self.densities),
            Alignment::Hard => tile.hard(&self.densities),
        }
    }
}

/// The sums about `centres` of one block, whose tiles `align` gives their posteriors, and the total log evidence.
pub(super) fn gather<T: Real, X: Real>(
    block: RowBlock<X>,
    centres: &[f64],
    order: Order,
    negligible: &[f64],
    mut align: impl FnMut(&mut Posteriors<T>, RowBlock<X>),
) -> (MixtureStats, f64) {
    // Weights are brought to a mean of one, so that their unit matters neither to `T` nor to what is negligible.
    let unit = block.weights.map_or(1.0, |weights| weights.iter().sum::<f64>() / weights.len() as f64);
    let relative: Option<Vec<f64>> =
        block.weights.filter(|_| unit > 0.0).map(|weights| weights.iter().map(|weight| weight / unit).collect());
    let block = RowBlock { weights: relative.as_deref().or(block.weights), ..block };

    let mut tile = Posteriors::<T>::for_sums(InstructionSet::chosen(), negligible.len(), block.columns(), block.rows());
    let (mut sums, mut log_likelihood, mut entropy) = (Moments::new(order, centres, negligible), 0.0, 0.0);
    for part in block.chunks(tile.capacity()) {
        tile.load(part.values, part.weights);
        align(&mut tile, part);
        tile.accumulate(&mut sums);
        let totals = tile.totals();
        (log_likelihood, entropy) = (log_likelihood + totals.0, entropy + totals.1);
    }
    let centres = centres.iter().map(|&centre| T::of(centre).wide()).collect();
    let occupancy = sums.occupancy().to_vec();
    let mut stats = MixtureStats { order, centres, occupancy, first: sums.first(), second: sums.second(), entropy };
    if unit != 1.0 {
        crate::Statistics::scale(&mut stats, unit);
    }
    (stats, unit * log_likelihood)
}

/// The E step of a Gaussian mixture on a table.
pub struct Pass<'a, B> {
    data: &'a B,
    alignment: Alignment,
    /// The moments of the whole table, which tied covariances need once.
    whole: OnceLock<Result<Summary>>,
    is_checked: OnceLock<Result<()>>,
}

impl<'a, B: RowBlocks> Pass<'a, B> {
    /// With soft alignment.
    pub fn new(data: &'a B) -> Self {
        Self { data, alignment: Alignment::Soft, whole: OnceLock::new(), is_checked: OnceLock::new() }
    }

    /// With another alignment.
    #[must_use]
    pub fn aligned(self, alignment: Alignment) -> Self {
        Self { alignment, ..self }
    }

    /// Skips the check that every value is finite, which the table's [`Summary`] has made already.
    #[must_use]
    pub fn after(self, summary: &Summary) -> Self {
        if summary.scatter.len() == summary.mean.len().pow(2) {
            self.whole.get_or_init(|| Ok(summary.clone()));
        }
        Self { is_checked: OnceLock::from(Ok(())), ..self }
    }

    /// Whether this pass runs in `f32`. Small tables never do: there is no time to save.
    pub(super) fn is_single(&self, model: &GaussianMixture) -> bool {
        B::Value::SINGLE && self.data.shape().0 > 1024 && model.suits_single()
    }

    /// The statistics that an M step needs, in `f32` or `f64`.
    pub(super) fn gather_in(&self, model: &GaussianMixture, single: bool) -> Result<(MixtureStats, f64)> {
        model.check_columns(self.data.shape().1)?;
        match model.kind() {
            Covariance::Tied => self.tied(model, single),
            kind => self.moments(model, kind.order(), single),
        }
    }

    /// The statistics of any order, in `f32` or `f64`.
    pub(super) fn moments(&self, model: &GaussianMixture, order: Order, single: bool) -> Result<(MixtureStats, f64)> {
        let check = || self.data.map_merge(|block| block.check_finite().map(|()| 0.0)).map(|_| ());
        self.is_checked.get_or_init(check).clone()?;
        if single { self.moments_in::<f32>(model, order) } else { self.moments_in::<f64>(model, order) }
    }

    fn moments_in<T: Real>(&self, model: &GaussianMixture, order: Order) -> Result<(MixtureStats, f64)> {
        let aligner = Aligner::<T>::new(model, self.alignment);
        self.data.map_merge(|block| aligner.gather(block, order))
    }

    /// The scatter within components is that of the whole table less that between them, so only first moments are
    /// needed. The subtraction cancels if components are far apart; their posteriors are then sparse, and summing each
    /// one's own scatter is cheap.
    fn tied(&self, model: &GaussianMixture, single: bool) -> Result<(MixtureStats, f64)> {
        let whole = self.whole.get_or_init(|| Summary::new(self.data, Order::Full)).as_ref().map_err(Clone::clone)?;
        let (columns, factor) = (model.columns(), model.factors());
        let spread = |column: usize| {
            let precision: f64 = factor[column * columns..][..columns].iter().map(|entry| entry * entry).sum();
            whole.variance(column) * precision
        };
        if (0..columns).any(|column| spread(column) > if single { 100.0 } else { 1e5 }) {
            let (mut stats, log_likelihood) = self.moments(model, Order::Full, single)?;
            stats.pool();
            return Ok((stats, log_likelihood));
        }
        let (mut stats, log_likelihood) = self.moments(model, Order::First, single)?;
        let centres = stats.centres.clone();
        stats.recentre(&whole.mean.repeat(model.components()));
        (stats.order, stats.second) = (Order::Full, whole.scatter.clone());
        stats.recentre(&centres);
        Ok((stats, log_likelihood))
    }
}

impl<B: RowBlocks> EStep<GaussianMixture> for Pass<'_, B> {
    fn gather(&self, model: &GaussianMixture) -> Result<(MixtureStats, f64)> {
        self.gather_in(model, self.is_single(model))
    }

    fn rounding(&self, objective: f64) -> f64 {
        let (rows, columns) = self.data.shape();
        (objective.abs() + (rows * columns) as f64) * if B::Value::SINGLE { 1e-6 } else { 1e-11 }
    }
}
