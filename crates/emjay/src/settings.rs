//! What a user asks of training, and what follows from the amount of data.

use emjay_em::gaussian::Alignment;
use emjay_em::require;
use emjay_speaker::jfa::{Free, Inference, Training};
use serde::{Deserialize, Serialize};

use crate::{FrontEnd, Result};

/// The most components of a background model.
const MOST_COMPONENTS: usize = 16_384;
/// The fewest frames for each component.
const FRAMES_A_COMPONENT: usize = 20;
/// The largest accumulator of the factor model, in bytes. The published size needs 1.3 GB.
const LARGEST_ACCUMULATOR: f64 = 16e9;

/// Which factors the model has. All are settings of one model.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "cli", derive(clap::ValueEnum))]
#[serde(rename_all = "lowercase")]
pub enum Method {
    /// Joint factor analysis: speaker, channel and residual factors
    #[default]
    Jfa,
    /// Inter-session variability: channel and residual factors
    Isv,
    /// GMM-UBM with MAP means: residual factors alone
    Gmm,
}

/// A parameter that training holds fixed unless asked. The loadings are always trained.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[cfg_attr(feature = "cli", derive(clap::ValueEnum))]
#[serde(rename_all = "lowercase")]
pub enum Parameter {
    /// The mean supervector m
    Mean,
    /// The frame variances Σ
    Variance,
    /// The residual scale d
    Residual,
}

/// The settings of training. A size that is absent follows from the amount of data.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[cfg_attr(feature = "cli", derive(clap::Args), command(next_help_heading = "Training"))]
#[serde(default)]
pub struct TrainingOptions {
    /// Which factors the model has
    #[cfg_attr(feature = "cli", arg(long, value_enum, default_value_t))]
    pub method: Method,
    /// Components of the background model (default: from the amount of speech)
    #[cfg_attr(feature = "cli", arg(long, value_name = "N"))]
    pub components: Option<usize>,
    /// Speaker factors (default: from the number of speakers)
    #[cfg_attr(feature = "cli", arg(long, value_name = "N"))]
    pub speaker_rank: Option<usize>,
    /// Channel factors (default: from the number of recordings)
    #[cfg_attr(feature = "cli", arg(long, value_name = "N"))]
    pub channel_rank: Option<usize>,
    /// EM iterations of the factor model (default: 5)
    #[cfg_attr(feature = "cli", arg(long, value_name = "N"))]
    pub iterations: Option<usize>,
    /// The frames at which a component's own data and its prior weigh the same (default: 5)
    #[cfg_attr(feature = "cli", arg(long, value_name = "FRAMES"))]
    pub relevance: Option<f64>,
    /// Train these too; with few speakers they overfit
    #[cfg_attr(feature = "cli", arg(long, value_enum, value_delimiter = ',', value_name = "PARAMETERS"))]
    pub update: Vec<Parameter>,
    /// Use the exact joint posterior, which is cubic in a speaker's recordings
    #[cfg_attr(feature = "cli", arg(long))]
    pub exact_posterior: bool,
    /// Give each frame wholly to its most probable component
    #[cfg_attr(feature = "cli", arg(long))]
    pub hard_alignment: bool,
    /// The seed of every random choice.
    #[cfg_attr(feature = "cli", arg(skip))]
    pub seed: u64,
    /// How audio becomes features.
    #[cfg_attr(feature = "cli", arg(skip))]
    pub front_end: FrontEnd,
}

/// The settings that a model was trained with. The fields are those of [`TrainingOptions`], all filled in.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[allow(missing_docs)]
pub struct Settings {
    pub method: Method,
    pub components: usize,
    pub speaker_rank: usize,
    pub channel_rank: usize,
    pub iterations: usize,
    pub relevance: f64,
    pub update: Vec<Parameter>,
    pub exact_posterior: bool,
    pub hard_alignment: bool,
    pub seed: u64,
    pub front_end: FrontEnd,
}

impl TrainingOptions {
    /// Fails unless the options make sense, whatever the data.
    pub fn check(&self) -> Result<()> {
        let is_positive = |size: Option<usize>| size.is_some_and(|size| size > 0);
        require!(
            self.method == Method::Jfa || !is_positive(self.speaker_rank),
            "only the method `jfa` has a speaker rank; leave it out"
        );
        require!(
            self.method != Method::Gmm || !is_positive(self.channel_rank),
            "the method `gmm` has no channel rank; leave it out"
        );
        let (components, iterations, relevance) =
            (self.components.unwrap_or(1), self.iterations.unwrap_or(1), self.relevance.unwrap_or(1.0));
        require!(
            (1..=MOST_COMPONENTS).contains(&components),
            "there must be 1 to {MOST_COMPONENTS} components, not {components}"
        );
        require!((1..=10_000).contains(&iterations), "there must be 1 to 10,000 iterations, not {iterations}");
        require!(
            (1e-3..=1e6).contains(&relevance),
            "the relevance must be between 0.001 and a million, not {relevance}"
        );
        require!(!self.front_end.views.is_empty(), "the front end needs at least one view");
        check_size(components, self.speaker_rank.unwrap_or(0).saturating_add(self.channel_rank.unwrap_or(0)))
    }

    /// The settings for so many speakers, recordings and frames of speech.
    pub(crate) fn resolve(&self, speakers: usize, recordings: usize, frames: usize) -> Result<Settings> {
        self.check()?;
        require!(
            speakers >= 2,
            "training needs at least two speakers, and there is {speakers}; add a folder of recordings for each"
        );
        let components =
            self.components.unwrap_or_else(|| 1 << (frames.isqrt() / 3).min(frames / 100).clamp(1, 1024).ilog2());
        let needed = components * FRAMES_A_COMPONENT;
        require!(
            frames >= needed,
            "{components} components need {needed} frames of speech, and there are {frames}; use fewer components, or add speech"
        );
        // Each recording beyond a speaker's first shows one direction in which sessions differ.
        let repeats = recordings - speakers;
        let channel_rank = if self.method == Method::Gmm { 0 } else { (repeats / 20).clamp(repeats.min(20) / 2, 100) };
        let speaker_rank = if self.method == Method::Jfa { (speakers / 32).clamp(1, 200) } else { 0 };
        let (speaker_rank, channel_rank) =
            (self.speaker_rank.unwrap_or(speaker_rank), self.channel_rank.unwrap_or(channel_rank));
        check_size(components, speaker_rank + channel_rank)?;
        let update =
            self.update.iter().copied().collect::<std::collections::BTreeSet<_>>().into_iter().collect::<Vec<_>>();
        let has_nothing_to_train = speaker_rank + channel_rank + update.len() == 0;
        Ok(Settings {
            method: self.method,
            components,
            speaker_rank,
            channel_rank,
            iterations: self.iterations.unwrap_or(if has_nothing_to_train { 1 } else { 5 }),
            relevance: self.relevance.unwrap_or(5.0),
            update,
            exact_posterior: self.exact_posterior,
            hard_alignment: self.hard_alignment,
            seed: self.seed,
            front_end: self.front_end.clone(),
        })
    }
}

fn check_size(components: usize, rank: usize) -> Result<()> {
    let bytes = 4.0 * components as f64 * (rank as f64).powi(2);
    require!(rank <= 2048, "the two ranks may add up to 2,048, not {rank}; lower them");
    require!(
        bytes <= LARGEST_ACCUMULATOR,
        "{components} components and {rank} factors need {:.0} GB of sums, and the limit is 16; lower them",
        bytes / 1e9
    );
    Ok(())
}

impl Settings {
    pub(crate) fn alignment(&self) -> Alignment {
        if self.hard_alignment { Alignment::Hard } else { Alignment::Soft }
    }

    pub(crate) fn training(&self) -> Training {
        let [mean, variance, residual] =
            [Parameter::Mean, Parameter::Variance, Parameter::Residual].map(|one| self.update.contains(&one));
        Training {
            relevance: self.relevance,
            free: Free { mean, variance, residual, speaker: true, channel: true },
            iterations: self.iterations,
            inference: if self.exact_posterior { Inference::Exact } else { Inference::Factorised },
            seed: self.seed,
            ..Training::new(self.speaker_rank, self.channel_rank)
        }
    }
}
