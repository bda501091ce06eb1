//! The four forms of covariance, and their factors.

use std::str::FromStr;

use emjay_kernels::dense::{Factorise, by_rows, by_rows_mut, product};
use emjay_kernels::{Order, Whitening};

use crate::{Error, Result};

/// How the components' covariances are restricted. Each variant gives the shape in which they are stored.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Covariance {
    /// Components × columns × columns.
    Full,
    /// Columns × columns, shared by all components.
    Tied,
    /// Components × columns.
    Diagonal,
    /// One variance a component.
    Spherical,
}

impl Covariance {
    /// All four.
    pub const ALL: [Self; 4] = [Self::Full, Self::Tied, Self::Diagonal, Self::Spherical];

    /// `full`, `tied`, `diag` or `spherical`.
    pub fn name(self) -> &'static str {
        ["full", "tied", "diag", "spherical"][self as usize]
    }

    /// Whether a covariance is stored as a matrix.
    pub fn is_matrix(self) -> bool {
        matches!(self, Self::Full | Self::Tied)
    }

    /// The shape of all the covariances together.
    pub fn shape(self, components: usize, columns: usize) -> Vec<usize> {
        match self {
            Self::Full => vec![components, columns, columns],
            Self::Tied => vec![columns, columns],
            Self::Diagonal => vec![components, columns],
            Self::Spherical => vec![components],
        }
    }

    /// The numbers stored for one covariance.
    pub fn size(self, columns: usize) -> usize {
        self.shape(1, columns).iter().product()
    }

    /// The part of `all` (covariances, or their factors) that belongs to a component.
    pub fn of(self, all: &[f64], component: usize, columns: usize) -> std::ops::Range<usize> {
        let size = self.size(columns);
        if self == Self::Tied { 0..all.len() } else { component * size..(component + 1) * size }
    }

    /// Where a column's variance is, within one covariance.
    pub fn diagonal(self, column: usize, columns: usize) -> usize {
        match self {
            Self::Full | Self::Tied => column * (columns + 1),
            Self::Diagonal => column,
            Self::Spherical => 0,
        }
    }

    /// The moments that an M step needs.
    pub fn order(self) -> Order {
        if self.is_matrix() { Order::Full } else { Order::Diagonal }
    }

    pub(super) fn whitening(self, factors: &[f64]) -> Whitening<'_> {
        [Whitening::Full, Whitening::Tied, Whitening::Diagonal, Whitening::Spherical][self as usize](factors)
    }

    /// Writes the upper triangular W with W Wᵀ = Σ⁻¹, for one covariance. Fails unless Σ is positive definite.
    pub(super) fn whiten(self, covariance: &[f64], out: &mut [f64]) -> Option<()> {
        if !self.is_matrix() {
            out.iter_mut().zip(covariance).for_each(|(out, variance)| *out = 1.0 / variance.sqrt());
            return out.iter().all(|&scale| scale > 0.0 && scale.is_finite()).then_some(());
        }
        // Σ = L Lᵀ and W = L⁻ᵀ.
        let (side, mut lower) = (covariance.len().isqrt(), covariance.to_vec());
        f64::cholesky(by_rows_mut(&mut lower, side, side).transpose_mut())?;
        out.fill(0.0);
        f64::invert_lower(by_rows_mut(out, side, side).transpose_mut(), by_rows(&lower, side, side).transpose());
        Some(())
    }

    /// W Wᵀ, for one factor.
    pub fn precision(self, factor: &[f64]) -> Vec<f64> {
        if !self.is_matrix() {
            return factor.iter().map(|scale| scale * scale).collect();
        }
        let factor = by_rows(factor, factor.len().isqrt(), factor.len().isqrt());
        product(factor, factor.transpose())
    }

    /// Σ = W⁻ᵀ W⁻¹, for one upper triangular factor.
    pub(super) fn unwhiten(self, factor: &[f64]) -> Vec<f64> {
        if !self.is_matrix() {
            return factor.iter().map(|scale| 1.0 / (scale * scale)).collect();
        }
        let (side, mut lower) = (factor.len().isqrt(), vec![0.0; factor.len()]);
        f64::invert_lower(by_rows_mut(&mut lower, side, side).transpose_mut(), by_rows(factor, side, side).transpose());
        product(by_rows(&lower, side, side).transpose(), by_rows(&lower, side, side))
    }

    /// The upper triangular W with W Wᵀ = P, for one precision P. Fails unless P is positive definite.
    pub(super) fn factor_of_precision(self, precision: &[f64]) -> Option<Vec<f64>> {
        if !self.is_matrix() {
            return precision.iter().map(|&value| (value > 0.0 && value.is_finite()).then(|| value.sqrt())).collect();
        }
        // The Cholesky factor of P with rows and columns reversed, reversed again.
        let (side, mut factor) = (precision.len().isqrt(), precision.to_vec());
        factor.reverse();
        f64::cholesky(by_rows_mut(&mut factor, side, side))?;
        factor.reverse();
        (0..side).for_each(|row| factor[row * side..][..row].fill(0.0));
        Some(factor)
    }
}

impl FromStr for Covariance {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        let found = Self::ALL.into_iter().find(|kind| kind.name() == name);
        found
            .ok_or_else(|| Error::Invalid(format!("`{name}` is no covariance type; use full, tied, diag or spherical")))
    }
}
