//! From audio to the frames that a model sees.

use emjay_audio::{Analyser, Cepstra, FeatureOptions, Features, MfccOptions, SpeechOptions, detect_speech};
use emjay_formats::audio::Reader;
use emjay_formats::corpus::Source;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use crate::{Error, Log, Result};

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
        self.detect(Analyser::new(&[self.mfcc])?.analyse(rate, |push| push(samples))?)
    }

    /// Reads and analyses recordings in parallel. The error lists every one that cannot be used.
    pub fn analyse_files(&self, sources: &[&Source], log: &mut Log) -> Result<Vec<Speech>> {
        let analyser = Analyser::new(&[self.mfcc])?;
        let results: Vec<Result<Speech>> = log.stage("features", sources.len(), |stage| {
            let analyse = |source: &&Source| stage.advance().map(|()| self.analyse_file(analyser.clone(), source));
            sources.par_iter().with_max_len(4).map(analyse).collect()
        })?;
        let mut errors = Vec::new();
        let speech = results.into_iter().filter_map(|result| result.map_err(|error| errors.push(error)).ok()).collect();
        if errors.is_empty() { Ok(speech) } else { Err(Error::gather(errors)) }
    }

    fn analyse_file(&self, analyser: Analyser, source: &Source) -> Result<Speech> {
        let mut reader = Reader::open(&source.path)?;
        let rate = reader.header().sample_rate;
        let position = |seconds: f64| (seconds * f64::from(rate)).round() as usize;
        let (start, end, mut seen) = (position(source.start), source.end.map_or(usize::MAX, position), 0);
        let cepstra = analyser.analyse::<Error>(rate, |push| {
            while seen < end
                && let Some(samples) = reader.mono(source.channel)?
            {
                let within = |at: usize| at.saturating_sub(seen).min(samples.len());
                push(&samples[within(start)..within(end)])?;
                seen += samples.len();
            }
            // Times are often rounded up, so a segment may reach a little past the end.
            match source.end.filter(|_| end > seen + position(0.5)) {
                Some(end) => Err(Error::invalid(format!(
                    "the audio ends at {:.2} s; correct the end, {end} s",
                    seen as f64 / f64::from(rate)
                ))),
                None => Ok(()),
            }
        });
        cepstra.and_then(|cepstra| self.detect(cepstra)).map_err(|error| {
            match source.end {
                Some(end) if matches!(error, Error::Audio(_)) => {
                    Error::invalid(format!("from {} s to {end} s: {error}", source.start))
                }
                _ => error,
            }
            .in_file(&source.path)
        })
    }

    fn detect(&self, mut cepstra: Vec<Cepstra>) -> Result<Speech> {
        let cepstra = cepstra.remove(0);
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
