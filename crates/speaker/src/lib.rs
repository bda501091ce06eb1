//! Speaker verification on features: the background model, joint factor analysis, scores and detection metrics.
//!
//! Nothing here reads a file. The order of use is [`ubm::train`], [`Recording::align`], [`jfa::Training`], and then
//! [`scoring`].

pub mod jfa;
pub mod metrics;
mod recording;
pub mod scoring;
pub mod ubm;

pub use emjay_em::{Error, Result};
pub use recording::{Recording, RecordingList, Speakers};
