//! Trial lists and score files.

mod join;
mod layout;

use std::collections::HashMap;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

pub use join::Labelled;
use layout::Layout;

use crate::names::composed;
use crate::records::{Records, parse_number, quote};
use crate::{Error, Result};

/// One comparison of an enrolled speaker, or a recording, with a test recording.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Trial {
    /// The position of the enrolled side in [`Trials::enrolled`].
    pub enrolled: u32,
    /// The position of the test recording in [`Trials::tests`].
    pub test: u32,
    /// Its line in the file, from 1.
    pub line: u32,
    /// Whether both are the same person, if the file says.
    pub is_target: Option<bool>,
}

/// The contents of a trial list or a score file.
#[derive(Clone, Debug, Default)]
pub struct Trials {
    /// The file, for messages.
    pub path: PathBuf,
    /// The distinct names on the enrolled side, in order of appearance.
    pub enrolled: Vec<String>,
    /// The distinct names on the test side, in order of appearance.
    pub tests: Vec<String>,
    /// The trials, in order.
    pub list: Vec<Trial>,
    /// One a trial in a score file; none in a trial list.
    pub scores: Vec<f64>,
}

/// Numbers distinct names.
#[derive(Default)]
struct Interner {
    numbers: HashMap<String, u32>,
    names: Vec<String>,
    last: usize,
}

impl Interner {
    fn number(&mut self, name: &str) -> u32 {
        let name = &*composed(name);
        // Lists are mostly sorted, so the name is often the last one or the one after it.
        let guess =
            [self.last, self.last + 1].into_iter().find(|&at| self.names.get(at).is_some_and(|known| known == name));
        self.last = guess.or_else(|| self.numbers.get(name).map(|&at| at as usize)).unwrap_or_else(|| {
            self.numbers.insert(name.to_owned(), self.names.len() as u32);
            self.names.push(name.to_owned());
            self.names.len() - 1
        });
        self.last as u32
    }
}

impl Trials {
    /// Reads lines of `SPEAKER RECORDING [target|nontarget]`, or another of the usual layouts.
    pub fn read_list(path: &Path) -> Result<Self> {
        Self::parse(&Records::open(path, 3)?, false)
    }

    /// Reads lines of `SPEAKER RECORDING SCORE [target|nontarget]`, or another of the usual layouts.
    pub fn read_scores(path: &Path) -> Result<Self> {
        Self::parse(&Records::open(path, 3)?, true)
    }

    /// Reads a score file if that is what it looks like, and otherwise a trial list.
    pub fn read_either(path: &Path) -> Result<Self> {
        let records = Records::open(path, 3)?;
        let is_list = Layout::detect(&records, false).is_ok_and(|layout| layout.is_labelled_without_header());
        Self::parse(&records, !is_list && Layout::detect(&records, true).is_ok())
    }

    fn parse(records: &Records, has_scores: bool) -> Result<Self> {
        let path = &records.path;
        let layout = Layout::detect(records, has_scores)?;
        let (mut enrolled, mut tests) = (Interner::default(), Interner::default());
        let mut trials = Self { path: path.to_owned(), ..Self::default() };
        records.each(|record| {
            if record.line < layout.first_line {
                return Ok(true);
            }
            let fail = |problem: String| records.error(record.line, problem);
            let row = layout.pick(record.fields()).map_err(fail)?;
            let is_target = row.is_target().map_err(fail)?;
            if let Some(field) = row.score.filter(|_| has_scores) {
                let score = parse_number(field).filter(|score| score.is_finite());
                let problem = || format!("the score `{field}` is not a finite number; correct it or remove the trial");
                trials.scores.push(score.ok_or_else(|| fail(problem()))?);
            }
            let (enrolled, test) = (enrolled.number(row.enrolled), tests.number(&row.test()));
            trials.list.push(Trial { enrolled, test, line: record.line as u32, is_target });
            Ok(true)
        })?;
        if trials.list.is_empty() {
            return Err(Error::file(path, "there are no trials below the header; add some"));
        }
        Ok(Self { enrolled: enrolled.names, tests: tests.names, ..trials })
    }

    /// Every enrolled name against every test.
    pub fn all_pairs(enrolled: Vec<String>, tests: Vec<String>) -> Self {
        let pairs =
            (0..enrolled.len() as u32).flat_map(|enrolled| (0..tests.len() as u32).map(move |test| (enrolled, test)));
        let list =
            pairs.zip(1..).map(|((enrolled, test), line)| Trial { enrolled, test, line, is_target: None }).collect();
        Self { enrolled, tests, list, ..Self::default() }
    }

    /// The two names of a trial.
    pub fn names(&self, trial: &Trial) -> (&str, &str) {
        (&self.enrolled[trial.enrolled as usize], &self.tests[trial.test as usize])
    }

    /// An error on the line of the first trial for which `is_at_fault` holds.
    pub fn error(&self, is_at_fault: impl Fn(&Trial) -> bool, problem: impl ToString) -> Error {
        Error::line(
            &self.path,
            self.list.iter().find(|trial| is_at_fault(trial)).map_or(1, |trial| trial.line as usize),
            problem,
        )
    }

    /// Writes lines of `SPEAKER RECORDING SCORE`. Each score is the shortest text that reads back as the same `f32`.
    pub fn write_scores(&self, scores: &[f32], out: &mut dyn Write) -> io::Result<()> {
        let [enrolled, tests] =
            [&self.enrolled, &self.tests].map(|names| names.iter().map(|name| quote(name)).collect::<Vec<_>>());
        let mut lines = self.list.iter().zip(scores);
        lines.try_for_each(|(trial, score)| {
            writeln!(out, "{} {} {score}", enrolled[trial.enrolled as usize], tests[trial.test as usize])
        })
    }
}
