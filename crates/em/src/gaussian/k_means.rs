//! Lloyd's k-means, as hard EM on spheres of equal size and weight.

use emjay_kernels::Order;

use super::{Aligner, Alignment, Covariance, GaussianMixture, MixtureStats, Pass, Summary};
use crate::{EStep, FitOptions, MStep, Real, Result, Rows, StopRule, Update, fit};

/// Spheres at `centres`, whose radius is `spread`.
pub(super) fn spheres(centres: Vec<f64>, columns: usize, spread: f64) -> Result<GaussianMixture> {
    let count = centres.len() / columns;
    GaussianMixture::new(Covariance::Spherical, vec![1.0 / count as f64; count], centres, vec![spread * spread; count])
}

struct Lloyd<'a, X: Real> {
    rows: &'a Rows<'a, X>,
    pass: Pass<'a, Rows<'a, X>>,
}

/// Moves the centres until, all together, they move by a hundredth of their radius or less; or 300 times.
pub(super) fn lloyd<X: Real>(rows: &Rows<X>, summary: &Summary, start: GaussianMixture) -> Result<GaussianMixture> {
    let steps = Lloyd { rows, pass: Pass::new(rows).after(summary).aligned(Alignment::Hard) };
    let shift = |before: &GaussianMixture, after: &GaussianMixture| {
        before.means().iter().zip(after.means()).map(|(a, b)| (a - b).powi(2)).sum::<f64>() / before.covariances()[0]
    };
    Ok(fit(start, &steps, &steps, &FitOptions::new(300, StopRule::Step(1e-4, shift)), &mut [])?.model)
}

impl<X: Real> Lloyd<'_, X> {
    /// Hands the rows that are farthest from their centres to the clusters that have none.
    fn fill_empty(&self, model: &GaussianMixture, stats: &mut MixtureStats) -> Result<()> {
        let empty: Vec<usize> = (0..model.components()).filter(|&cluster| stats.occupancy[cluster] == 0.0).collect();
        if empty.is_empty() {
            return Ok(());
        }
        let (all, aligner, columns) = (self.rows.all(), Aligner::<f64>::new(model, Alignment::Hard), model.columns());
        let (mut labels, mut farthest) = (vec![0; all.rows()], Vec::new());
        let distances = self.rows.map_into(&mut labels, |block, labels| {
            aligner.each_tile(block, |tile, rows| tile.write_labels(&mut labels[rows]))?;
            let distance = |row: usize| {
                block.row(row).zip(model.mean(labels[row] as usize)).map(|(x, m)| (x - m).powi(2)).sum::<f64>()
            };
            Ok((0..block.rows())
                .filter(|&row| block.weight(row) > 0.0)
                .map(|row| (distance(row), block.first + row))
                .collect::<Vec<_>>())
        })?;
        // A row that only rounding keeps from its centre is not far.
        farthest
            .extend(distances.into_iter().flatten().filter(|&(distance, _)| distance > 1e-24 * model.covariances()[0]));
        farthest.sort_by(|a: &(f64, usize), b| b.0.total_cmp(&a.0));
        for (&to, &(_, row)) in empty.iter().zip(&farthest) {
            for (cluster, weight) in [(labels[row] as usize, -all.weight(row)), (to, all.weight(row))] {
                stats.occupancy[cluster] += weight;
                for (at, x) in (cluster * columns..).zip(all.row(row)) {
                    stats.first[at] += weight * (x - stats.centres[at]);
                }
            }
        }
        Ok(())
    }
}

impl<X: Real> EStep<GaussianMixture> for Lloyd<'_, X> {
    fn gather(&self, model: &GaussianMixture) -> Result<(MixtureStats, f64)> {
        let (mut stats, objective) = self.pass.moments(model, Order::First, self.pass.is_single(model))?;
        self.fill_empty(model, &mut stats).map(|()| (stats, objective))
    }
}

impl<X: Real> MStep<GaussianMixture> for Lloyd<'_, X> {
    fn update(&self, model: &GaussianMixture, stats: &MixtureStats) -> Result<Update<GaussianMixture>> {
        let (weights, covariances) = (model.weights().to_vec(), model.covariances().to_vec());
        GaussianMixture::new(Covariance::Spherical, weights, stats.means(), covariances).map(Update::from)
    }

    fn is_exact(&self) -> bool {
        false
    }
}
