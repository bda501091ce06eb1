//! What the program accepts. The comments here are its help.

use std::path::PathBuf;

use clap::{Args, Parser, Subcommand};

use crate::{Scoring, TrainingOptions};

const CORPUS: &str = "A CORPUS is a folder with a folder of audio for each speaker, a CSV manifest with the columns\n\
                      `path,speaker`, or a Kaldi data directory. Start with `emjay demo`.";

/// Speaker verification by joint factor analysis
#[derive(Parser)]
#[command(name = "emjay", bin_name = "emjay", version, after_help = CORPUS)]
pub(super) struct Arguments {
    #[command(subcommand)]
    pub command: Command,
    #[command(flatten)]
    pub common: Common,
}

#[derive(Args)]
#[command(next_help_heading = "Everywhere")]
pub(super) struct Common {
    /// Threads to use; they never change a result (default: all cores)
    #[arg(long, global = true, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=1024))]
    pub threads: Option<u16>,
    /// Seed of every random choice
    #[arg(long, global = true, value_name = "N", default_value_t = 0)]
    pub seed: u64,
    /// Print the result as one JSON object
    #[arg(long, global = true)]
    pub json: bool,
    /// Show no progress
    #[arg(long, short, global = true)]
    pub quiet: bool,
}

#[derive(Args)]
pub(super) struct Experiment {
    /// Share of the enrolment set in the re-fit, from 0 to 1 (default: S / (S + 100) for S speakers)
    #[arg(long, value_name = "SHARE", value_parser = share)]
    pub adapt_weight: Option<f64>,
    /// Which score to give
    #[arg(long, value_enum, default_value_t)]
    pub scoring: Scoring,
    #[command(flatten)]
    pub training: TrainingOptions,
}

#[derive(Subcommand)]
pub(super) enum Command {
    /// Make synthetic voices and `run` on them; needs no data
    Demo {
        /// Keep the voices (in OUT/voices) and the results
        #[arg(long, short, value_name = "OUT")]
        output: Option<PathBuf>,
        #[command(flatten)]
        experiment: Experiment,
    },
    /// Train, adapt, enroll, score and evaluate
    Run {
        /// Holds the corpora train/, enroll/ and test/, and trials.txt
        #[arg(value_name = "DIR")]
        folder: PathBuf,
        /// Folder for model.emjay, speakers.emjay and scores.txt
        #[arg(long, short, value_name = "OUT")]
        output: PathBuf,
        #[command(flatten)]
        experiment: Experiment,
    },
    /// Train a model on many speakers
    Train {
        /// Recordings with their speakers
        corpus: PathBuf,
        /// The model file to write
        #[arg(long, short, value_name = "MODEL")]
        output: PathBuf,
        #[command(flatten)]
        training: TrainingOptions,
    },
    /// Re-fit a model to new speakers by minimum divergence
    Adapt {
        /// The model to start from
        model: PathBuf,
        /// Recordings with their speakers
        corpus: PathBuf,
        /// The model file to write
        #[arg(long, short, value_name = "MODEL2")]
        output: PathBuf,
        /// Share of the new data, from 0 to 1 (default: S / (S + 100) for S speakers)
        #[arg(long, alias = "adapt-weight", value_name = "SHARE", value_parser = share)]
        weight: Option<f64>,
    },
    /// Enroll speakers from their recordings
    Enroll {
        /// The model
        model: PathBuf,
        /// Recordings with their speakers
        corpus: PathBuf,
        /// The speakers file to write
        #[arg(long, short, value_name = "SPEAKERS")]
        output: PathBuf,
        /// Add to the speakers that the file already holds
        #[arg(long)]
        add: bool,
    },
    /// Score recordings against enrolled speakers, or against each other
    #[command(allow_missing_positional = true)]
    Score {
        /// The model
        model: PathBuf,
        /// The enrolled speakers; without them, both names of a trial are recordings
        #[arg(required_unless_present = "trials")]
        speakers: Option<PathBuf>,
        /// The test recordings
        corpus: PathBuf,
        /// The file to write, with lines of `SPEAKER RECORDING SCORE`
        #[arg(long, short, value_name = "SCORES")]
        output: PathBuf,
        /// Lines of `SPEAKER RECORDING` (default: every speaker against every recording)
        #[arg(long, value_name = "FILE")]
        trials: Option<PathBuf>,
        /// Which score to give
        #[arg(long, value_enum, default_value_t)]
        scoring: Scoring,
    },
    /// Measure the errors of any system's scores
    Eval {
        /// Lines of `SPEAKER RECORDING SCORE [target|nontarget]`
        scores: PathBuf,
        /// Lines of `SPEAKER RECORDING target|nontarget`, if the scores have no labels
        #[arg(long, value_name = "FILE")]
        trials: Option<PathBuf>,
        /// Also give the detection cost at this prior for a target; may be repeated
        #[arg(long, value_name = "P", value_parser = prior)]
        p_target: Vec<f64>,
    },
    /// Say what a model, speakers file, recording, corpus, trial list or score file holds
    Inspect {
        /// A file or a folder
        file: PathBuf,
    },
}

impl Command {
    pub(super) fn training(&self) -> Option<&TrainingOptions> {
        match self {
            Self::Demo { experiment, .. } | Self::Run { experiment, .. } => Some(&experiment.training),
            Self::Train { training, .. } => Some(training),
            _ => None,
        }
    }
}

fn share(text: &str) -> Result<f64, &'static str> {
    text.parse().ok().filter(|share| (0.0..=1.0).contains(share)).ok_or("it must be a number from 0 to 1")
}

fn prior(text: &str) -> Result<f64, &'static str> {
    text.parse().ok().filter(|&prior| prior > 0.0 && prior < 1.0).ok_or("it must be a number between 0 and 1")
}
