//! The SIMD loops and dense linear algebra under emjay.
//!
//! Every loop is written once, for any precision and vector width, and compiled for each instruction set. An
//! [`InstructionSet`] picks one at run time. Vector lanes hold *rows*: data is transposed into strips of [`STRIP`]
//! rows, so that no lane is wasted however few the columns or components are.

mod aligned;
pub mod dense;
mod densities;
mod dispatch;
mod log_joint;
mod moments;
mod posteriors;
mod prefetch;
mod real;
mod small_product;
mod softmax;
mod table;
mod tile;
mod vector;

pub use densities::{Densities, Whitening};
pub use dispatch::InstructionSet;
pub use moments::{Moments, Order};
pub use posteriors::Posteriors;
pub use real::Real;
pub use table::Table;

/// The rows that one pass of a kernel holds side by side.
pub const STRIP: usize = 64;

/// One value for each row of a strip.
pub type Strip<T> = [T; STRIP];
