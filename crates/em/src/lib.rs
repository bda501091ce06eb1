//! Expectation maximisation: one driver for every model, and fast Gaussian mixtures.
//!
//! A model is an immutable value. An [`EStep`] turns it and some data into [`Statistics`], an [`MStep`] turns those
//! into the next model, and [`fit`] repeats the two. Nothing here prints, and all work runs in the caller's rayon pool.
//!
//! ```
//! use emjay_em::gaussian::{Covariance, GaussianMixture, MaximumLikelihood, Pass};
//! use emjay_em::{FitOptions, Rows, fit};
//!
//! let values = [0.9, 1.0, 1.1, 4.8, 5.0, 5.2];
//! let rows = Rows::new(&values, 1)?;
//! let start = GaussianMixture::new(Covariance::Diagonal, vec![0.5, 0.5], vec![0.0, 6.0], vec![1.0, 1.0])?;
//! let fitted = fit(start, &Pass::new(&rows), &MaximumLikelihood::exact(1), &FitOptions::default(), &mut [])?;
//! assert!((fitted.model.means()[1] - 5.0).abs() < 1e-9);
//! # Ok::<(), emjay_em::Error>(())
//! ```

mod arrays;
mod blocks;
pub mod conformance;
mod driver;
mod error;
pub mod gaussian;
mod model;
mod rows;

pub use arrays::{Array, Arrays, Stored, Values};
pub use blocks::Blocks;
pub use driver::{Acceleration, Fit, FitOptions, Observer, Progress, StopReason, StopRule, fit, online_step, resume};
pub use emjay_kernels::Real;
pub use error::{Error, Result};
pub use model::{EStep, Flat, Gradient, MStep, Model, QFunction, Repair, Statistics, Update, add_to, scale_by};
pub use rows::{RowBlock, RowBlocks, Rows};
