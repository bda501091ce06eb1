//! Fast expectation maximisation, and speaker verification by joint factor analysis.
//!
//! - [`Verifier`] trains, enrols and scores on [`Speech`] in memory; `examples/verify.rs` does all three.
//! - [`pipeline`] does the same on corpora and trial lists.
//! - [`em`] has the EM driver and Gaussian mixtures, and [`speaker`] the factor model itself.
//!
//! The library never prints, and runs in the caller's rayon pool.

#[cfg(feature = "cli")]
pub mod cli;
mod error;
mod file;
mod front_end;
mod monitor;
pub mod pipeline;
mod reading;
mod settings;
pub mod synthetic;
mod verifier;

pub use emjay_audio as audio;
pub use emjay_em as em;
pub use emjay_formats as formats;
pub use emjay_speaker as speaker;
pub use error::{Error, Result};
pub use file::{Container, FORMAT_VERSION};
pub use front_end::{FrontEnd, Speech};
pub use monitor::{Log, Monitor};
pub use settings::{Method, Parameter, Settings, TrainingOptions};
pub use verifier::{Enrolled, Example, Scoring, Verifier};
