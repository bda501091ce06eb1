//! What each command does.

use std::fs::File;
use std::path::Path;

use emjay_formats::check_output;
use emjay_formats::corpus::Corpus;
use emjay_formats::trials::Trials;

use super::arguments::{Command, Experiment};
use super::{Progress, Report, demo, evaluate, inspect};
use crate::pipeline::{self, Labelled, Outcome};
use crate::{Enrolled, Log, Result, Scoring, TrainingOptions, Verifier};

pub(super) fn execute(command: Command, seed: u64, progress: &Progress, log: &mut Log) -> Result<Report> {
    match command {
        Command::Demo { output, experiment } => {
            progress.note("These voices are synthetic: the error rate says nothing of real speech.");
            let scratch = tempfile::tempdir().map_err(emjay_formats::Error::writing(&std::env::temp_dir()))?;
            let voices = output.as_deref().unwrap_or(scratch.path()).join("voices");
            demo::write_corpus(&voices, seed, log)?;
            let report = run(&voices, output.as_deref(), experiment, seed, log)?;
            Ok(report.line("voices", "synthetic; for real ones, see `emjay run --help`").field("synthetic", true))
        }
        Command::Run { folder, output, experiment } => run(&folder, Some(&output), experiment, seed, log),
        Command::Train { corpus, output, training } => {
            let corpus = open(&corpus, &output, &[])?;
            let verifier = pipeline::train(&corpus, &TrainingOptions { seed, ..training }, log)?;
            verifier.save(&output)?;
            Ok(finish(inspect::model(&verifier), Some(&output), log))
        }
        Command::Adapt { model, corpus, output, weight } => {
            let (verifier, corpus) = (Verifier::load(&model)?, open(&corpus, &output, &[&model])?);
            let speakers = corpus.speakers()?.len();
            let weight = weight.unwrap_or_else(|| Verifier::adaptation_weight(speakers));
            verifier
                .adapt(&Labelled::read(&corpus, verifier.front_end(), log)?.examples(), Some(weight), log)?
                .save(&output)?;
            let report = Report::default()
                .both("speakers", speakers)
                .line("weight", format!("{weight:.3}"))
                .field("weight", weight);
            Ok(finish(report, Some(&output), log))
        }
        Command::Enroll { model, corpus, output, add } => enroll(&model, &corpus, &output, add, log),
        Command::Score { model, speakers, corpus, output, trials, scoring } => {
            score(&model, speakers.as_deref(), &corpus, &output, trials.as_deref(), scoring, log)
        }
        Command::Eval { scores, trials, p_target } => {
            let list = trials.as_deref().map(Trials::read_list).transpose()?;
            let labelled = Trials::read_scores(&scores)?.labelled(list)?;
            if labelled.unused > 0 {
                progress.note(&format!("note: {} scores are not in the trial list, and do not count", labelled.unused));
            }
            evaluate::report(Report::default(), &labelled.trials.scores, &labelled.is_target, &p_target)
        }
        Command::Inspect { file } => inspect::report(&file),
    }
}

/// Opens a corpus, after making sure that `output` is none of the inputs.
fn open(corpus: &Path, output: &Path, inputs: &[&Path]) -> Result<Corpus> {
    let corpus = Corpus::open(corpus)?;
    check_output(output, corpus.files().chain(inputs.iter().copied()))?;
    Ok(corpus)
}

fn finish(report: Report, output: Option<&Path>, log: &Log) -> Report {
    let mut report =
        report.line("time", format!("{:.1} s", log.seconds.values().sum::<f64>())).field("seconds", &log.seconds);
    if !log.objective.is_empty() {
        report = report.field("objective", &log.objective);
    }
    output.into_iter().fold(report, |report, output| report.both("output", output.display().to_string()))
}

fn run(folder: &Path, output: Option<&Path>, experiment: Experiment, seed: u64, log: &mut Log) -> Result<Report> {
    if let Some(output) = output {
        if output.is_file() {
            return Err(emjay_formats::Error::file(output, "the output is a file; give the name of a folder").into());
        }
        Outcome::FILES
            .iter()
            .try_for_each(|name| check_output(&output.join(name), [folder.join("trials.txt").as_path()]))?;
    }
    let Experiment { adapt_weight, scoring, training } = experiment;
    let outcome = pipeline::run(folder, &TrainingOptions { seed, ..training }, adapt_weight, scoring, log)?;
    log.stage("writing", 0, |_| output.map_or(Ok(()), |output| outcome.save(output)))?;
    let report = inspect::model(&outcome.verifier);
    let report = match outcome.trials.labels() {
        // Through their text, so that `eval` on the score file gives the very same figures.
        Ok(labels) => {
            let scores: Vec<f64> = outcome.scores.iter().filter_map(|score| score.to_string().parse().ok()).collect();
            evaluate::report(report, &scores, &labels, &[])?
        }
        Err(_) => report
            .line("trials", format!("{}, without labels", outcome.scores.len()))
            .field("trials", outcome.scores.len()),
    };
    Ok(finish(report, output, log))
}

fn enroll(model: &Path, corpus: &Path, output: &Path, add: bool, log: &mut Log) -> Result<Report> {
    let (verifier, corpus) = (Verifier::load(model)?, open(corpus, output, &[model])?);
    let mut enrolled = verifier.enroll(&Labelled::read(&corpus, verifier.front_end(), log)?.examples(), log)?;
    let _turn = if add { take_turn(output)? } else { None };
    if add && output.exists() {
        let added = std::mem::replace(&mut enrolled, Enrolled::load(output, &verifier)?);
        enrolled.add(added)?;
    }
    enrolled.save(output)?;
    Ok(finish(inspect::speakers(&enrolled), Some(output), log))
}

/// Waits until no other process is extending a file in this one's folder. The file itself cannot carry the lock, since
/// each write replaces it.
fn take_turn(file: &Path) -> Result<Option<File>> {
    let lock = || {
        let file = file.canonicalize().or_else(|_| std::path::absolute(file))?;
        let folder = file.parent().unwrap_or(&file);
        std::fs::create_dir_all(folder)?;
        let handle = if cfg!(unix) { File::open(folder)? } else { File::create(folder.join(".emjay.lock"))? };
        handle.lock().map(|()| Some(handle))
    };
    Ok(lock().map_err(emjay_formats::Error::writing(file))?)
}

fn score(
    model: &Path,
    speakers: Option<&Path>,
    corpus: &Path,
    output: &Path,
    trials: Option<&Path>,
    scoring: Scoring,
    log: &mut Log,
) -> Result<Report> {
    let inputs: Vec<&Path> = [Some(model), speakers, trials].into_iter().flatten().collect();
    let (verifier, corpus) = (Verifier::load(model)?, open(corpus, output, &inputs)?);
    let enrolled = speakers.map(|speakers| Enrolled::load(speakers, &verifier)).transpose()?;
    let trials = match trials {
        Some(path) => Trials::read_list(path)?,
        None => enrolled.as_ref().map(|enrolled| pipeline::all_trials(enrolled, &corpus)).unwrap_or_default(),
    };
    let scores = match &enrolled {
        Some(enrolled) => pipeline::score(&verifier, enrolled, &corpus, &trials, scoring, log)?,
        None => pipeline::score_pairs(&verifier, &corpus, &trials, scoring, log)?,
    };
    pipeline::prepare_scores(output, &trials, &scores)?.commit()?;
    Ok(finish(Report::default().both("trials", scores.len()), Some(output), log))
}
