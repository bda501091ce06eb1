//! The steps of speaker verification, on corpora and trial lists.

use std::path::Path;

use emjay_formats::corpus::{Corpus, Source};
use emjay_formats::trials::{Trial, Trials};
use emjay_formats::{Lookup, Output};

use crate::{Enrolled, Error, Example, FrontEnd, Log, Result, Scoring, Speech, TrainingOptions, Verifier};

/// A corpus whose recordings all have speakers, analysed.
pub struct Labelled<'a> {
    corpus: &'a Corpus,
    speech: Vec<Speech>,
}

impl<'a> Labelled<'a> {
    /// Reads and analyses every recording.
    pub fn read(corpus: &'a Corpus, front_end: &FrontEnd, log: &mut Log) -> Result<Self> {
        corpus.speakers()?;
        let sources: Vec<&Source> = corpus.recordings.iter().map(|recording| &recording.source).collect();
        Ok(Self { corpus, speech: front_end.analyse_files(&sources, log)? })
    }

    /// The recordings with their speakers.
    pub fn examples(&self) -> Vec<Example<'_>> {
        let pairs = self.corpus.recordings.iter().zip(&self.speech);
        pairs
            .map(|(known, speech)| Example {
                speaker: known.speaker.as_deref().unwrap_or_default(),
                session: &known.session,
                speech,
            })
            .collect()
    }
}

/// Trains a verifier on a corpus.
pub fn train(corpus: &Corpus, options: &TrainingOptions, log: &mut Log) -> Result<Verifier> {
    options.check()?;
    let labelled = Labelled::read(corpus, &options.front_end, log)?;
    Verifier::train(&labelled.examples(), options, log).map_err(|error| error.in_file(&corpus.path))
}

/// The recordings that `names` stand for. `side` tells which name of a trial they are.
fn find<'a>(corpus: &'a Corpus, trials: &Trials, names: &[String], side: fn(&Trial) -> u32) -> Result<Vec<&'a Source>> {
    let (index, place) = (corpus.names(), corpus.path.display());
    let find = |(name, number): (&String, u32)| {
        let problem = match index.find(name) {
            Lookup::Found(at) => return Ok(&corpus.recordings[at].source),
            Lookup::Missing => format!("recording `{name}` is not in {place}; add it or remove this trial"),
            Lookup::Ambiguous(one, other) => {
                let [one, other] = [one, other].map(|at| &corpus.recordings[at].id);
                format!("`{name}` could be `{one}` or `{other}` in {place}; write one of those")
            }
        };
        Err(trials.error(|trial| side(trial) == number, problem).into())
    };
    names.iter().zip(0..).map(find).collect()
}

fn check_enrolled(trials: &Trials, is_enrolled: impl Fn(&str) -> bool) -> Result<()> {
    let Some(unknown) = trials.enrolled.iter().position(|name| !is_enrolled(name)) else { return Ok(()) };
    let problem = format!("speaker `{}` is not enrolled; enroll them or remove this trial", trials.enrolled[unknown]);
    Err(trials.error(|trial| trial.enrolled as usize == unknown, problem).into())
}

fn score_speech(
    verifier: &Verifier,
    enrolled: &Enrolled,
    tests: &[Speech],
    trials: &Trials,
    scoring: Scoring,
    log: &mut Log,
) -> Result<Vec<f32>> {
    let speakers: Vec<&str> = trials.enrolled.iter().map(String::as_str).collect();
    let pairs = trials.list.iter().map(|trial| (trial.enrolled as usize, trial.test as usize));
    verifier.score_trials(enrolled, &speakers, &tests.iter().collect::<Vec<_>>(), pairs, scoring, log)
}

/// Every enrolled speaker against every recording.
pub fn all_trials(enrolled: &Enrolled, corpus: &Corpus) -> Trials {
    Trials::all_pairs(
        enrolled.names().map(str::to_owned).collect(),
        corpus.recordings.iter().map(|known| known.id.clone()).collect(),
    )
}

/// One score for each trial of a speaker against a recording.
pub fn score(
    verifier: &Verifier,
    enrolled: &Enrolled,
    corpus: &Corpus,
    trials: &Trials,
    scoring: Scoring,
    log: &mut Log,
) -> Result<Vec<f32>> {
    check_enrolled(trials, |name| enrolled.recordings(name) > 0)?;
    let tests = verifier.front_end().analyse_files(&find(corpus, trials, &trials.tests, |trial| trial.test)?, log)?;
    score_speech(verifier, enrolled, &tests, trials, scoring, log)
}

/// One score for each trial of a recording against a recording.
pub fn score_pairs(
    verifier: &Verifier,
    corpus: &Corpus,
    trials: &Trials,
    scoring: Scoring,
    log: &mut Log,
) -> Result<Vec<f32>> {
    let sources = [
        find(corpus, trials, &trials.enrolled, |trial| trial.enrolled)?,
        find(corpus, trials, &trials.tests, |trial| trial.test)?,
    ];
    let speech = verifier.front_end().analyse_files(&sources.concat(), log)?;
    let examples: Vec<_> = trials
        .enrolled
        .iter()
        .zip(&speech)
        .map(|(name, speech)| Example { speaker: name, session: name, speech })
        .collect();
    score_speech(verifier, &verifier.enroll(&examples, log)?, &speech[examples.len()..], trials, scoring, log)
}

/// Writes a score file beside its place; committing puts it there.
pub fn prepare_scores(path: &Path, trials: &Trials, scores: &[f32]) -> Result<Output> {
    Ok(Output::prepare(path, |out| trials.write_scores(scores, out))?)
}

/// What [`run`] makes.
pub struct Outcome {
    /// The model, after its fit to the enrolment set.
    pub verifier: Verifier,
    /// The speakers.
    pub enrolled: Enrolled,
    /// The trial list.
    pub trials: Trials,
    /// One a trial.
    pub scores: Vec<f32>,
}

/// Trains on `folder/train`, adapts to and enrols `folder/enroll`, and scores `folder/trials.txt` on `folder/test`.
/// Every name is checked, and every recording is read, before training starts.
pub fn run(
    folder: &Path,
    options: &TrainingOptions,
    weight: Option<f64>,
    scoring: Scoring,
    log: &mut Log,
) -> Result<Outcome> {
    options.check()?;
    folder.metadata().map_err(emjay_formats::Error::reading(folder))?;
    if let Some(part) = ["train", "enroll", "test", "trials.txt"].into_iter().find(|part| !folder.join(part).exists()) {
        let problem = format!("`{part}` is missing; the folder needs train/, enroll/, test/ and trials.txt");
        return Err(emjay_formats::Error::file(folder, problem).into());
    }
    let [training, enrolment, tests] = ["train", "enroll", "test"].map(|part| Corpus::open(&folder.join(part)));
    let (training, enrolment, tests, trials) =
        (training?, enrolment?, tests?, Trials::read_list(&folder.join("trials.txt"))?);
    let speakers = enrolment.speakers()?;
    check_enrolled(&trials, |name| speakers.contains_key(name))?;
    if trials.list.iter().any(|trial| trial.is_target.is_some()) {
        trials.labels()?;
    }
    let sources = find(&tests, &trials, &trials.tests, |trial| trial.test)?;

    let front_end = &options.front_end;
    let read = (
        Labelled::read(&training, front_end, log),
        Labelled::read(&enrolment, front_end, log),
        front_end.analyse_files(&sources, log),
    );
    let (labelled, enrolment, tests) = match read {
        (Ok(training), Ok(enrolment), Ok(tests)) => (training, enrolment, tests),
        (training, enrolment, tests) => {
            return Err(Error::gather([training.err(), enrolment.err(), tests.err()].into_iter().flatten()));
        }
    };
    let world = Verifier::train(&labelled.examples(), options, log).map_err(|error| error.in_file(&training.path))?;
    drop(labelled);
    let verifier = world.adapt(&enrolment.examples(), weight, log)?;
    let enrolled = verifier.enroll(&enrolment.examples(), log)?;
    let scores = score_speech(&verifier, &enrolled, &tests, &trials, scoring, log)?;
    Ok(Outcome { verifier, enrolled, trials, scores })
}

impl Outcome {
    /// The names of the files that [`save`](Self::save) writes.
    pub const FILES: [&str; 3] = ["model.emjay", "speakers.emjay", "scores.txt"];

    /// Writes the model, the speakers and the scores into `folder`. None replaces an older one until all are written.
    pub fn save(&self, folder: &Path) -> Result<()> {
        let [model, speakers, scores] = Self::FILES.map(|name| folder.join(name));
        let model = self.verifier.to_container().prepare(&model)?;
        let outputs = [
            model,
            self.enrolled.to_container().prepare(&speakers)?,
            prepare_scores(&scores, &self.trials, &self.scores)?,
        ];
        Ok(outputs.into_iter().try_for_each(Output::commit)?)
    }
}
