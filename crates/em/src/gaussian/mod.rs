//! Gaussian mixtures with full, tied, diagonal or spherical covariances.
//!
//! Parameters and statistics are always `f64`. A pass over `f32` data runs in `f32` whenever the model allows it.

mod bayesian;
mod calculus;
mod covariance;
mod e_step;
mod estimator;
mod k_means;
mod m_step;
mod mixture;
mod predict;
mod seeding;
mod start;
mod stats;
mod summary;

pub use bayesian::{BayesianMixture, Prior, PriorOptions};
pub use covariance::Covariance;
pub use e_step::{Aligner, Alignment, Pass};
pub use emjay_kernels::Order;
pub use estimator::{Estimator, Event};
pub use m_step::MaximumLikelihood;
pub use mixture::GaussianMixture;
pub use start::{Draws, Init, Seeded};
pub use stats::MixtureStats;
pub use summary::Summary;
