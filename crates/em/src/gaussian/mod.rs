//! Gaussian mixtures with full, tied, diagonal or spherical covariances.
//!
//! Parameters and statistics are always `f64`. A pass over `f32` data runs in `f32` whenever the model allows it.

mod covariance;
mod e_step;
mod m_step;
mod mixture;
mod predict;
mod stats;
mod summary;

pub use covariance::Covariance;
pub use e_step::{Aligner, Alignment, Pass};
pub use emjay_kernels::Order;
pub use m_step::MaximumLikelihood;
pub use mixture::GaussianMixture;
pub use stats::MixtureStats;
pub use summary::Summary;
