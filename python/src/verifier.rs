//! A model and its enrolled speakers, as one immutable value.

use std::path::PathBuf;
use std::sync::Arc;

use emjay::formats::corpus::{Corpus, Source};
use emjay::pipeline::Labelled;
use emjay::{Container, Enrolled, Example, FrontEnd, Log, Result, Scoring, Speech, TrainingOptions};
use numpy::PyReadonlyArray1;
use pyo3::prelude::*;

use crate::convert::exception;
use crate::signal::settings;
use crate::threads::Interrupt;

/// A file, or samples and their rate.
#[derive(FromPyObject)]
pub enum Audio<'py> {
    Samples(PyReadonlyArray1<'py, f32>, u32),
    File(PathBuf),
}

enum Borrowed<'a> {
    Samples(&'a [f32], u32),
    File(Source),
}

/// What analyses the recordings, later and without the GIL.
fn analyser(audio: &[Audio]) -> PyResult<impl FnOnce(&FrontEnd, &mut Log) -> Result<Vec<Speech>> + Send> {
    let mut borrowed = Vec::new();
    for audio in audio {
        borrowed.push(match audio {
            Audio::Samples(samples, rate) => Borrowed::Samples(samples.as_slice()?, *rate),
            Audio::File(path) => Borrowed::File(path.into()),
        });
    }
    Ok(move |front_end: &FrontEnd, log: &mut Log| {
        let files: Vec<&Source> = borrowed
            .iter()
            .filter_map(|audio| if let Borrowed::File(source) = audio { Some(source) } else { None })
            .collect();
        let mut files = front_end.analyse_files(&files, log)?.into_iter().map(Ok);
        let next = |audio: &Borrowed| {
            if let Borrowed::Samples(samples, rate) = audio {
                Some(front_end.analyse(samples, *rate))
            } else {
                files.next()
            }
        };
        borrowed.iter().filter_map(next).collect()
    })
}

/// The path of a corpus, or (speaker, recording) pairs.
#[derive(FromPyObject)]
pub enum Examples<'py> {
    Pairs(Vec<String>, Vec<Audio<'py>>),
    Corpus(PathBuf),
}

impl Examples<'_> {
    fn run<R: Send>(
        &self,
        py: Python,
        front_end: &FrontEnd,
        threads: usize,
        work: impl FnOnce(&[Example], &mut Log) -> Result<R> + Send,
    ) -> PyResult<R> {
        let stop = Interrupt::default();
        match self {
            Self::Corpus(path) => stop.run(py, threads, || {
                let (corpus, log) = (Corpus::open(path)?, &mut Log::new(&stop));
                work(&Labelled::read(&corpus, front_end, log)?.examples(), log)
            }),
            Self::Pairs(names, audio) => {
                let analyse = analyser(audio)?;
                stop.run(py, threads, || {
                    let log = &mut Log::new(&stop);
                    let (speech, sessions) =
                        (analyse(front_end, log)?, (0..names.len()).map(|at| format!("{at:09}")).collect::<Vec<_>>());
                    let example = |((speaker, session), speech)| Example {
                        speaker: String::as_str(speaker),
                        session: String::as_str(session),
                        speech,
                    };
                    work(&names.iter().zip(&sessions).zip(&speech).map(example).collect::<Vec<_>>(), log)
                })
            }
        }
    }
}

#[pyclass(frozen)]
pub struct Verifier {
    model: Arc<emjay::Verifier>,
    enrolled: Enrolled,
}

impl Verifier {
    fn empty(model: emjay::Verifier) -> Self {
        Self { enrolled: Enrolled::none(&model), model: Arc::new(model) }
    }

    fn from_container(container: Container) -> Result<Self> {
        let enrolled =
            (container.kind == "verifier").then(|| Enrolled::from_container(container.clone())).transpose()?;
        let model = emjay::Verifier::from_container(container)?;
        match enrolled {
            Some(enrolled) => {
                enrolled.check_model(model.fingerprint()).map(|()| Self { model: Arc::new(model), enrolled })
            }
            None => Ok(Self::empty(model)),
        }
    }

    fn to_container(&self) -> Container {
        let model = self.model.to_container();
        if self.enrolled.names().len() == 0 { model } else { Container::bundle(model, self.enrolled.to_container()) }
    }
}

#[pymethods]
impl Verifier {
    #[staticmethod]
    fn train(py: Python, examples: Examples, options: &str, threads: usize) -> PyResult<Self> {
        let options: TrainingOptions = settings(options)?;
        options.check().map_err(exception)?;
        examples.run(py, &options.front_end, threads, |examples, log| {
            emjay::Verifier::train(examples, &options, log).map(Self::empty)
        })
    }

    fn adapted(&self, py: Python, examples: Examples, weight: Option<f64>, threads: usize) -> PyResult<Self> {
        examples.run(py, self.model.front_end(), threads, |examples, log| {
            self.model.adapt(examples, weight, log).map(Self::empty)
        })
    }

    /// The same model, with these speakers alone.
    fn enrolled(&self, py: Python, examples: Examples, threads: usize) -> PyResult<Self> {
        let enrolled =
            examples.run(py, self.model.front_end(), threads, |examples, log| self.model.enroll(examples, log))?;
        Ok(Self { model: self.model.clone(), enrolled })
    }

    /// The same model, with the speakers of both.
    fn joined(&self, other: &Self) -> PyResult<Self> {
        let mut enrolled = self.enrolled.clone();
        enrolled.add(other.enrolled.clone()).map_err(exception).map(|()| Self { model: self.model.clone(), enrolled })
    }

    /// Speakers × recordings, flattened.
    fn scores(&self, py: Python, speakers: Vec<String>, audio: Vec<Audio>, threads: usize) -> PyResult<Vec<f32>> {
        let (stop, analyse) = (Interrupt::default(), analyser(&audio)?);
        stop.run(py, threads, || {
            let (log, speakers) = (&mut Log::new(&stop), speakers.iter().map(String::as_str).collect::<Vec<_>>());
            let speech = analyse(self.model.front_end(), log)?;
            let pairs = (0..speakers.len()).flat_map(|speaker| (0..speech.len()).map(move |test| (speaker, test)));
            self.model.score_trials(
                &self.enrolled,
                &speakers,
                &speech.iter().collect::<Vec<_>>(),
                pairs,
                Scoring::default(),
                log,
            )
        })
    }

    fn names(&self) -> Vec<&str> {
        self.enrolled.names().collect()
    }

    fn settings(&self) -> String {
        serde_json::json!(self.model.settings()).to_string()
    }

    fn save(&self, py: Python, path: PathBuf) -> PyResult<()> {
        py.detach(|| self.to_container().save(&path)).map_err(exception)
    }

    fn to_bytes(&self, py: Python) -> PyResult<Vec<u8>> {
        py.detach(|| self.to_container().to_bytes()).map_err(exception)
    }

    #[staticmethod]
    fn load(py: Python, path: PathBuf, speakers: Option<PathBuf>) -> PyResult<Self> {
        let load = || {
            let mut loaded = Container::load(&path, Self::from_container)?;
            speakers
                .into_iter()
                .try_for_each(|speakers| loaded.enrolled.add(Enrolled::load(speakers, &loaded.model)?))
                .map(|()| loaded)
        };
        py.detach(load).map_err(exception)
    }

    #[staticmethod]
    fn from_bytes(py: Python, bytes: &[u8]) -> PyResult<Self> {
        py.detach(|| Container::from_bytes(bytes).and_then(Self::from_container)).map_err(exception)
    }
}
