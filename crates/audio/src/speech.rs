//! Which frames hold speech, judged by their energy.

use serde::{Deserialize, Serialize};

use crate::{Error, Framing, Result};

/// A frame whose samples have a smaller RMS than this, on the scale of 16-bit integers (−78 dB), is silence.
const QUIETEST: f32 = 4.0;

/// The settings of speech detection.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct SpeechOptions {
    /// How far a frame's log energy may lie below the recording's 95th percentile.
    pub range: f32,
    /// The least speech in a recording, in seconds.
    pub shortest: f64,
}

impl Default for SpeechOptions {
    fn default() -> Self {
        Self { range: 9.0, shortest: 0.25 }
    }
}

/// The numbers of the frames that hold speech. It is an error if they are too few.
pub fn detect_speech(log_energy: &[f32], framing: &Framing, options: &SpeechOptions) -> Result<Vec<u32>> {
    let silence = (QUIETEST * QUIETEST * framing.samples().0 as f32).ln();
    let mut audible: Vec<f32> = log_energy.iter().copied().filter(|&energy| energy > silence).collect();
    let mut speech = Vec::new();
    if let Some(last) = audible.len().checked_sub(1) {
        let loud = *audible.select_nth_unstable_by(last * 95 / 100, f32::total_cmp).1;
        // The limit follows the recording's level; only the exact zeros of padding or muting are always left out.
        let limit = (loud - options.range).max(0.0);
        speech.extend((0..).zip(log_energy).filter(|&(_, &energy)| energy > limit).map(|(frame, _)| frame));
    } else if !log_energy.is_empty() {
        return Err(Error::Silent);
    }
    let found = speech.len() as f64 * framing.shift / 1000.0;
    if speech.is_empty() || found < options.shortest {
        return Err(Error::TooShort { found, needed: options.shortest });
    }
    Ok(speech)
}
