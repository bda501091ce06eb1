//! The statistics of a Gaussian mixture.

use emjay_kernels::Order;

use crate::{Arrays, Error, Result, Statistics, Stored, add_to, require, scale_by};

/// Sums over rows x, weighted by the posterior γ of each component. They are taken of d = x − centre, with a centre
/// near each component's mean, so that a variance is never the small difference of two large numbers.
#[derive(Clone, Debug, PartialEq)]
pub struct MixtureStats {
    /// Which second moments there are.
    pub order: Order,
    /// Components × columns.
    pub centres: Vec<f64>,
    /// Σ γ, one a component.
    pub occupancy: Vec<f64>,
    /// Σ γ d, components × columns.
    pub first: Vec<f64>,
    /// Σ γ d² or Σ γ d dᵀ for each component; or, for tied covariances, their sum over components.
    pub second: Vec<f64>,
    /// −Σ γ ln γ, over rows and components.
    pub entropy: f64,
}

impl MixtureStats {
    /// The length of a row.
    pub fn columns(&self) -> usize {
        self.centres.len() / self.occupancy.len()
    }

    /// The weight of all the rows.
    pub fn total(&self) -> f64 {
        self.occupancy.iter().sum()
    }

    /// The numbers in one second moment.
    fn second_size(&self) -> usize {
        [0, self.columns(), self.columns().pow(2)][self.order as usize]
    }

    /// Makes these the sums about other centres. With e = old centre − new centre:
    ///
    ///   first += n e        second += first eᵀ + e firstᵀ + n e eᵀ
    pub fn recentre(&mut self, centres: &[f64]) {
        let (columns, size, mut shift) = (self.columns(), self.second_size(), vec![0.0; self.columns()]);
        let stride = if self.second.len() == size { 0 } else { size };
        for (component, &occupancy) in self.occupancy.iter().enumerate() {
            let at = component * columns;
            (0..columns).for_each(|i| shift[i] = self.centres[at + i] - centres[at + i]);
            let (first, second) = (&mut self.first[at..][..columns], &mut self.second[component * stride..][..size]);
            // With h = first + n e / 2, the change is h eᵀ + e hᵀ, which is symmetric to the last bit.
            (0..columns).for_each(|i| first[i] += 0.5 * occupancy * shift[i]);
            match self.order {
                Order::First => {}
                Order::Diagonal => (0..columns).for_each(|i| second[i] += 2.0 * first[i] * shift[i]),
                Order::Full => {
                    for (i, row) in second.chunks_mut(columns).enumerate() {
                        let (half, own) = (first[i], shift[i]);
                        row.iter_mut()
                            .zip(shift.iter().zip(&*first))
                            .for_each(|(sum, (e, h))| *sum += half * e + own * h);
                    }
                }
            }
            (0..columns).for_each(|i| first[i] += 0.5 * occupancy * shift[i]);
        }
        self.centres.copy_from_slice(centres);
    }

    /// Each component's mean; its centre, if it has no rows.
    pub fn means(&self) -> Vec<f64> {
        let (columns, mut means) = (self.columns(), self.centres.clone());
        for ((mean, first), &occupancy) in
            means.chunks_mut(columns).zip(self.first.chunks(columns)).zip(&self.occupancy)
        {
            if occupancy > 0.0 {
                mean.iter_mut().zip(first).for_each(|(mean, first)| *mean += first / occupancy);
            }
        }
        means
    }

    /// The same sums about the means, so that `second` holds the scatter.
    #[must_use]
    pub fn about_means(&self) -> Self {
        let mut stats = self.clone();
        stats.recentre(&self.means());
        stats
    }

    /// Sums the second moments over components.
    pub(super) fn pool(&mut self) {
        let size = self.second_size();
        let (pooled, rest) = self.second.split_at_mut(size);
        rest.chunks(size).for_each(|part| pooled.iter_mut().zip(part).for_each(|(sum, term)| *sum += term));
        self.second.truncate(size);
    }
}

impl Statistics for MixtureStats {
    fn merge(&mut self, other: &Self) -> Result<()> {
        if self.order != other.order || self.centres != other.centres || self.second.len() != other.second.len() {
            return Err(Error::DifferentModels);
        }
        self.entropy += other.entropy;
        add_to(&mut self.occupancy, &other.occupancy)?;
        add_to(&mut self.first, &other.first)?;
        add_to(&mut self.second, &other.second)
    }

    fn scale(&mut self, factor: f64) {
        self.entropy *= factor;
        [&mut self.occupancy, &mut self.first, &mut self.second].into_iter().for_each(|sums| scale_by(sums, factor));
    }

    fn carry_over(&mut self, newer: &Self) {
        if newer.centres.len() == self.centres.len() {
            self.recentre(&newer.centres);
        }
    }
}

impl Stored for MixtureStats {
    fn to_arrays(&self) -> Arrays {
        let shape = [self.occupancy.len(), self.columns()];
        Arrays::default()
            .with_number("order", f64::from(self.order as u8))
            .with("centres", &shape, &self.centres)
            .with("occupancy", &shape[..1], &self.occupancy)
            .with("first", &shape, &self.first)
            .with("second", &[self.second.len()], &self.second)
            .with_number("entropy", self.entropy)
    }

    fn from_arrays(mut arrays: Arrays) -> Result<Self> {
        let (shape, centres) = arrays.take::<f64, 2>("centres")?;
        require!(!centres.is_empty(), "the statistics have no components or no columns");
        let stats = Self {
            order: arrays.take_choice("order", &[Order::First, Order::Diagonal, Order::Full])?,
            centres,
            occupancy: arrays.take_shaped("occupancy", [shape[0]])?,
            first: arrays.take_shaped("first", shape)?,
            second: arrays.take::<f64, 1>("second")?.1,
            entropy: arrays.take_number("entropy")?,
        };
        let sizes = [stats.second_size(), shape[0] * stats.second_size()];
        require!(sizes.contains(&stats.second.len()), "the array `second` has the wrong length");
        Ok(stats)
    }
}
