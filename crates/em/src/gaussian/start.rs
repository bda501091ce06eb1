//! Where a fit starts. Each method takes the same random numbers as scikit-learn's, in the same order.

use std::str::FromStr;

use emjay_kernels::Order;
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

use super::e_step::gather;
use super::k_means::{lloyd, spheres};
use super::seeding::plus_plus;
use super::{Alignment, Covariance, MaximumLikelihood, MixtureStats, Pass, Summary};
use crate::{Blocks, Error, Real, Result, Rows, Statistics};

/// A source of random numbers.
pub trait Draws: Send {
    /// So many numbers from 0 up to 1.
    fn uniform(&mut self, count: usize) -> Result<Vec<f64>>;

    /// So many different numbers below `end`.
    fn distinct(&mut self, end: usize, count: usize) -> Result<Vec<usize>>;
}

/// Random numbers that are the same on every machine.
pub struct Seeded(ChaCha8Rng);

impl Seeded {
    /// Each seed gives another stream.
    pub fn new(seed: u64) -> Self {
        Self(ChaCha8Rng::seed_from_u64(seed))
    }
}

impl Draws for Seeded {
    fn uniform(&mut self, count: usize) -> Result<Vec<f64>> {
        Ok((0..count).map(|_| self.0.random()).collect())
    }

    fn distinct(&mut self, end: usize, count: usize) -> Result<Vec<usize>> {
        Ok(rand::seq::index::sample(&mut self.0, end, count).into_vec())
    }
}

/// How the first posteriors are made.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Init {
    /// From the clusters of k-means.
    #[default]
    KMeans,
    /// One row for each component, chosen by k-means++.
    PlusPlus,
    /// At random, for every row.
    Random,
    /// One row for each component, chosen at random.
    RandomRows,
}

impl FromStr for Init {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        let known = [
            ("kmeans", Self::KMeans),
            ("k-means++", Self::PlusPlus),
            ("random", Self::Random),
            ("random_from_data", Self::RandomRows),
        ];
        let problem = || {
            Error::Invalid(format!("`{name}` is no way to start; use kmeans, k-means++, random or random_from_data"))
        };
        known.into_iter().find(|known| known.0 == name).map(|known| known.1).ok_or_else(problem)
    }
}

impl Init {
    /// The statistics of the first posteriors. For tied covariances, `summary` must have the full scatter.
    pub(super) fn statistics<X: Real>(
        self,
        rows: &Rows<X>,
        summary: &Summary,
        (components, kind): (usize, Covariance),
        draws: &mut dyn Draws,
    ) -> Result<MixtureStats> {
        let (all, columns) = (rows.all(), summary.mean.len());
        let variance = summary.variances().iter().sum::<f64>() / columns as f64;
        let spread = if variance > 0.0 { variance.sqrt() } else { 1.0 };
        let pass = Pass::new(rows).after(summary).aligned(Alignment::Hard);
        let is_single = pass.is_single(&spheres(summary.mean.clone(), columns, spread)?);
        let chosen = match self {
            Self::Random => return random(rows, summary, components, kind, draws),
            Self::RandomRows if all.weights.is_none() => draws.distinct(all.rows(), components)?,
            Self::RandomRows => {
                let counted: Vec<usize> = (0..all.rows()).filter(|&row| all.weight(row) > 0.0).collect();
                draws.distinct(counted.len(), components)?.into_iter().map(|at| counted[at]).collect()
            }
            _ if is_single => plus_plus::<f32, X>(rows, components, spread, draws)?,
            _ => plus_plus::<f64, X>(rows, components, spread, draws)?,
        };
        let centres: Vec<f64> = chosen.iter().flat_map(|&row| all.row(row)).collect();
        if self != Self::KMeans {
            return Ok(single_rows(centres, summary, kind, all.weights.is_none()));
        }
        let lloyd = if is_single { lloyd::<f32, X> } else { lloyd::<f64, X> };
        let clusters = spheres(lloyd(rows, summary, centres, spread)?, columns, spread)?;
        let (stats, _) = pass.moments(&clusters, kind.order(), is_single)?;
        // Only now can it be seen whether `f32` was enough.
        let suits_single = || {
            MaximumLikelihood::exact(columns).estimate(kind, &stats, None).is_ok_and(|made| made.model.suits_single())
        };
        if is_single && kind.is_matrix() && !suits_single() {
            Ok(pass.moments(&clusters, kind.order(), false)?.0)
        } else {
            Ok(stats)
        }
    }
}

/// The statistics of one row for each component.
fn single_rows(centres: Vec<f64>, summary: &Summary, kind: Covariance, is_unweighted: bool) -> MixtureStats {
    let (columns, components) = (summary.mean.len(), centres.len() / summary.mean.len());
    let mut second = vec![0.0; centres.len() * if kind.order() == Order::Full { columns } else { 1 }];
    if kind == Covariance::Tied && is_unweighted {
        // scikit-learn's start has Σ x xᵀ over all the other rows as its tied scatter.
        let outer = |at: usize, row: &[f64]| row[at / columns] * row[at % columns];
        let others = |at| {
            summary.scatter[at] + summary.total * outer(at, &summary.mean)
                - centres.chunks(columns).map(|row| outer(at, row)).sum::<f64>()
        };
        second = (0..columns * columns).map(others).collect();
    }
    MixtureStats {
        order: kind.order(),
        occupancy: vec![1.0; components],
        first: vec![0.0; centres.len()],
        centres,
        second,
        entropy: 0.0,
    }
}

/// Shares each row in proportion to uniform numbers, which are drawn a block at a time.
fn random<X: Real>(
    rows: &Rows<X>,
    summary: &Summary,
    components: usize,
    kind: Covariance,
    draws: &mut dyn Draws,
) -> Result<MixtureStats> {
    let (centres, negligible) = (summary.mean.repeat(components), vec![0.0; components]);
    let sums = rows.fold(None::<MixtureStats>, |sums, block| {
        block.chunks(((1 << 18) / components).max(64)).try_for_each(|block| {
            let mut shares = draws.uniform(block.rows() * components)?;
            for row in shares.chunks_mut(components) {
                let scale = 1.0 / row.iter().sum::<f64>();
                row.iter_mut().for_each(|share| *share *= scale);
            }
            let (stats, _) = gather::<f64, X>(block, &centres, kind.order(), &negligible, |tile, part| {
                tile.given(|row, component| shares[(part.first - block.first + row) * components + component]);
            });
            match sums {
                Some(sums) => sums.merge(&stats)?,
                None => *sums = Some(stats),
            }
            Ok(())
        })
    })?;
    sums.ok_or_else(|| Error::Invalid("there is no data to pass over".into()))
}
