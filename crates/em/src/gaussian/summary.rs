//! The mean and scatter of a whole table.

use emjay_kernels::Order;

use super::e_step::gather;
use crate::{Error, Result, RowBlocks};

/// The weighted moments of a table whose values are all finite.
#[derive(Clone, Debug)]
pub struct Summary {
    /// The weight of all the rows.
    pub total: f64,
    /// One a column.
    pub mean: Vec<f64>,
    /// Σ (x − mean)² by column, or Σ (x − mean)(x − mean)ᵀ.
    pub scatter: Vec<f64>,
}

impl Summary {
    /// One pass in `f64`, for [`Order::Diagonal`] or [`Order::Full`]. A value that is not finite is an error.
    pub fn new<B: RowBlocks>(data: &B, order: Order) -> Result<Self> {
        // Sums about a row of the data itself are exactly zero for a constant column.
        let origin: Vec<f64> = data.visit(0, |block| {
            let row = (0..block.rows()).find(|&row| block.weight(row) > 0.0).unwrap_or(0);
            Ok(block.row(row).collect())
        })?;
        let (stats, _) = data.map_merge(|block| {
            let mut checked = Ok(());
            let sums = gather::<f64, _>(block, &origin, order, &[0.0], |tile, part| {
                checked = checked.clone().and_then(|()| part.check_finite());
                tile.given(|_, _| 1.0);
            });
            checked.map(|()| sums)
        })?;
        let stats = stats.about_means();
        let summary = Self { total: stats.total(), mean: stats.centres, scatter: stats.second };
        match (0..origin.len()).find(|&column| !summary.variance(column).is_finite()) {
            Some(column) => Err(Error::Invalid(format!("column {column} is too large to square; rescale it"))),
            None => Ok(summary),
        }
    }

    /// A column's variance, with the divisor `total`.
    pub fn variance(&self, column: usize) -> f64 {
        let stride = if self.scatter.len() == self.mean.len() { 1 } else { self.mean.len() + 1 };
        let scatter = self.scatter[column * stride];
        if scatter < 0.0 { 0.0 } else { scatter / self.total }
    }

    /// Every column's variance.
    pub fn variances(&self) -> Vec<f64> {
        (0..self.mean.len()).map(|column| self.variance(column)).collect()
    }
}
