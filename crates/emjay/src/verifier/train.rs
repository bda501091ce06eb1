//! Training a verifier, and fitting it again to new speakers.

use std::collections::BTreeSet;
use std::sync::{Arc, OnceLock};

use emjay_em::gaussian::Order;
use emjay_em::require;
use emjay_speaker::jfa::Free;
use emjay_speaker::ubm::{self, UbmOptions};
use emjay_speaker::{Recording, RecordingList, Speakers};
use rand::SeedableRng;
use rand::seq::SliceRandom;
use rand_chacha::ChaCha8Rng;
use rayon::prelude::*;

use super::system::System;
use super::{Example, Verifier, align};
use crate::{Log, Result, Settings, Speech, TrainingOptions};

/// The frames that train the background model, for each of its components. More do not make it better.
const UBM_FRAMES: usize = 1000;
/// Its iterations at the final size.
const UBM_ITERATIONS: usize = 8;
/// The most members of the cohort.
const COHORT: usize = 400;
/// With this many speakers, adaptation weighs the new data as much as the model that it starts from.
const EVEN_SPEAKERS: f64 = 100.0;

impl Verifier {
    /// Trains the background model, aligns the recordings to it, and trains the factor model.
    pub fn train(examples: &[Example], options: &TrainingOptions, log: &mut Log) -> Result<Self> {
        let mut examples = examples.to_vec();
        examples.sort_by_key(|example| (example.speaker, example.session));
        let (labels, speech) = split(&examples);
        let frames = speech.iter().map(|speech| speech.frames().len()).sum();
        let settings = options.resolve(BTreeSet::from_iter(&labels).len(), examples.len(), frames)?;
        let mut systems = Vec::new();
        for view in 0..settings.front_end.views.len() {
            let options =
                UbmOptions { components: settings.components, iterations: UBM_ITERATIONS, seed: settings.seed };
            let sample = log.stage("ubm", 0, |_| sample(&settings, view, &speech, frames))?;
            let columns = settings.front_end.views[view].columns(settings.front_end.mfcc.cepstra);
            let ubm = log.fit("ubm", options.total_iterations(), move |mut stage| {
                ubm::train(&sample, columns, &options, &mut stage)
            })?;
            let recordings = log.stage("alignment", speech.len(), |stage| {
                align(&settings, (view, &ubm), &speech, Order::Diagonal, stage)
            })?;
            let speakers = Speakers::labelled(&recordings, &labels)?;
            let jfa = log.fit("factors", settings.iterations, |mut stage| {
                settings.training().fit(&ubm, &speakers, &mut [&mut stage])
            })?;
            systems.push(System::new(ubm, jfa, Arc::new(cohort(&examples, &recordings))));
        }
        Ok(Self { settings, systems, fingerprint: OnceLock::new() })
    }

    /// The weight that [`adapt`](Self::adapt) gives to so many speakers by default: S / (S + 100).
    pub fn adaptation_weight(speakers: usize) -> f64 {
        speakers as f64 / (speakers as f64 + EVEN_SPEAKERS)
    }

    /// A model whose mean, variances and spread of factors are fitted to new speakers by minimum divergence. `weight`,
    /// from 0 to 1, is the share of the new data. Speakers must be enrolled again with the result.
    pub fn adapt(&self, examples: &[Example], weight: Option<f64>, log: &mut Log) -> Result<Self> {
        let (labels, speech) = split(examples);
        let weight = weight.unwrap_or_else(|| Self::adaptation_weight(BTreeSet::from_iter(&labels).len()));
        require!((0.0..=1.0).contains(&weight), "the weight of adaptation must be between 0 and 1, not {weight}");
        let training = self.settings.training();
        let free = Free { mean: true, variance: true, ..training.free };
        let systems = log.stage("adaptation", speech.len() * self.systems.len(), |stage| {
            let adapt = |(view, system): (usize, &System)| {
                let recordings = align(&self.settings, (view, &system.ubm), &speech, Order::Diagonal, stage)?;
                let jfa =
                    system.jfa.adapted(&Speakers::labelled(&recordings, &labels)?, training.inference, free, weight)?;
                Ok(System::new(system.ubm.clone(), jfa, system.cohort.clone()))
            };
            self.systems.iter().enumerate().map(adapt).collect()
        })?;
        Ok(Self { settings: self.settings.clone(), systems, fingerprint: OnceLock::new() })
    }
}

pub(super) fn split<'a>(examples: &[Example<'a>]) -> (Vec<&'a str>, Vec<&'a Speech>) {
    examples.iter().map(|example| (example.speaker, example.speech)).unzip()
}

/// Evenly spaced frames from all the recordings, in a random order.
fn sample(settings: &Settings, view: usize, speech: &[&Speech], frames: usize) -> Result<Vec<f32>> {
    let (wanted, mut rng) = (frames.min(settings.components * UBM_FRAMES), ChaCha8Rng::seed_from_u64(settings.seed));
    let mut credit = rand::RngExt::random_range(&mut rng, 0..frames);
    let mut is_chosen = |_: &u32| {
        credit = (credit + wanted) % frames;
        credit < wanted
    };
    let chosen: Vec<Vec<u32>> =
        speech.iter().map(|speech| speech.frames().iter().copied().filter(&mut is_chosen).collect()).collect();
    let rows = |(speech, chosen): (&&Speech, &Vec<u32>)| Ok(settings.front_end.features(speech, view)?.rows(chosen));
    let parts = speech.par_iter().zip(&chosen).map(rows).collect::<Result<Vec<_>>>()?;
    let columns = settings.front_end.views[view].columns(settings.front_end.mfcc.cepstra);
    let mut rows: Vec<&[f32]> = parts.iter().flat_map(|part| part.chunks(columns)).collect();
    rows.shuffle(&mut rng);
    Ok(rows.concat())
}

/// The training recordings as impostors. If there are too many, a few of one session are pooled, and then an even
/// spread of those is taken.
fn cohort(examples: &[Example], recordings: &[Recording<f32>]) -> RecordingList<f32> {
    let pairs: Vec<_> = examples.iter().map(|example| (example.speaker, example.session)).zip(recordings).collect();
    let size = recordings.len().div_ceil(COHORT).min(4);
    let runs: Vec<_> = pairs.chunk_by(|a, b| a.0 == b.0).flat_map(|session| session.chunks(size)).collect();
    let pool = |run: &[(_, &Recording<f32>)]| {
        let mut pooled = run[0].1.without_second();
        for (_, other) in &run[1..] {
            pooled.occupancy.iter_mut().zip(&other.occupancy).for_each(|(sum, term)| *sum += term);
            pooled.first.iter_mut().zip(&other.first).for_each(|(sum, term)| *sum += term);
        }
        pooled
    };
    let members = runs.len().min(COHORT);
    RecordingList((0..members).map(|member| pool(runs[member * runs.len() / members])).collect())
}
