//! From audio to the frames that a model sees.

use emjay_audio::{Analyser, Cepstra, FeatureOptions, Features, MfccOptions, SpeechOptions, detect_speech};
use serde::{Deserialize, Serialize};

use crate::{Error, Result};

/// How audio becomes features. A model carries its own, so that nothing is scored with the wrong ones.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct FrontEnd {
    /// The cepstra.
    pub mfcc: MfccOptions,
    /// Which frames count.
    pub speech: SpeechOptions,
    /// Ways to make features of the cepstra. Each gets a system of its own, and their scores are averaged.
    pub views: Vec<FeatureOptions>,
}

impl Default for FrontEnd {
    /// Two views of 20 cepstra with deltas: one keeps the long-term spectrum, which tells voices apart, and one removes
    /// it, and the microphone with it.
    fn default() -> Self {
        let mfcc = MfccOptions { bands: 40, cepstra: 20, high: -400.0, ..MfccOptions::default() };
        let views = [1, mfcc.cepstra].map(|centred| FeatureOptions { deltas: 2, reach: 2, centred });
        Self { mfcc, speech: SpeechOptions::default(), views: views.to_vec() }
    }
}

/// One recording, analysed.
#[derive(Clone, Debug)]
pub struct Speech {
    settings: (MfccOptions, SpeechOptions),
    cepstra: Cepstra,
    frames: Vec<u32>,
}

impl Speech {
    /// The numbers of the frames that hold speech.
    pub fn frames(&self) -> &[u32] {
        &self.frames
    }

    /// Its length, in seconds of speech.
    pub fn seconds(&self) -> f64 {
        self.frames.len() as f64 * self.settings.0.framing.shift / 1000.0
    }
}

impl FrontEnd {
    /// Analyses mono samples with a full scale of 1. Silence, or too little speech, is an error.
    pub fn analyse(&self, samples: &[f32], rate: u32) -> Result<Speech> {
        self.detect(Analyser::new(&self.mfcc)?.analyse(samples, rate)?)
    }

    pub(crate) fn detect(&self, cepstra: Cepstra) -> Result<Speech> {
        let frames = detect_speech(&cepstra.log_energy, &self.mfcc.framing, &self.speech)?;
        Ok(Speech { settings: (self.mfcc, self.speech), cepstra, frames })
    }

    /// One view's features of a recording that this front end analysed.
    pub fn features<'a>(&self, speech: &'a Speech, view: usize) -> Result<Features<'a>> {
        emjay_em::require!(
            speech.settings == (self.mfcc, self.speech),
            "this recording was analysed with other settings; use the model's own front end"
        );
        let options =
            self.views.get(view).ok_or_else(|| Error::invalid(format!("the front end has no view {view}")))?;
        Ok(Features::new(&speech.cepstra, &speech.frames, options)?)
    }
}
