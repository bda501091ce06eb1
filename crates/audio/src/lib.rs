//! Samples to features: resampling, Kaldi-compatible MFCC, deltas and speech detection.
//!
//! Samples are mono `f32` with a full scale of 1. Everything streams: memory grows with the features, never with the
//! samples.
//!
//! ```
//! use emjay_audio::{MfccOptions, mfcc};
//!
//! let tone: Vec<f32> = (0..16_000).map(|at| (at as f32 * 0.1).sin() / 2.0).collect();
//! let cepstra = mfcc(&tone, 16_000, &MfccOptions::default())?;
//! assert_eq!((cepstra.frames(), cepstra.columns), (98, 13));
//! # Ok::<(), emjay_audio::Error>(())
//! ```

mod analyser;
mod error;
mod features;
mod filters;
mod options;
mod resample;
mod spectrum;
mod speech;

pub use analyser::{Analyser, Analysis, Cepstra, mfcc};
pub use error::{Error, Result};
pub use features::{FeatureOptions, Features};
pub use options::{Framing, MfccOptions, Scale, Window};
pub use resample::{Resampler, resample};
pub use speech::{SpeechOptions, detect_speech};
