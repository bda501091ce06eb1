//! Giving each trial of a list its score.

use std::collections::HashMap;

use super::{Trial, Trials};
use crate::{Error, Lookup, Names, Result};

/// Scores with the truth about each.
#[derive(Clone, Debug)]
pub struct Labelled {
    /// The trials, each with a score and a label.
    pub trials: Trials,
    /// Whether each is a target.
    pub is_target: Vec<bool>,
    /// The scores that the list did not ask for.
    pub unused: usize,
}

impl Trials {
    /// Whether each trial is a target. It is an error unless all are labelled, and there are both kinds.
    pub fn labels(&self) -> Result<Vec<bool>> {
        let labels: Option<Vec<bool>> = self.list.iter().map(|trial| trial.is_target).collect();
        let fail = |problem| Error::file(&self.path, problem);
        let labels = labels
            .ok_or_else(|| fail("no trial is labelled `target` or `nontarget`; give a trial list with labels"))?;
        match (labels.contains(&true), labels.contains(&false)) {
            (false, _) => Err(fail("there are no target trials, so no error rate can be measured; add some")),
            (_, false) => Err(fail("there are no nontarget trials, so no error rate can be measured; add some")),
            _ => Ok(labels),
        }
    }

    /// These scores, labelled by `list` or else by their own file. Every trial of the list must have one score.
    pub fn labelled(self, list: Option<Self>) -> Result<Labelled> {
        let Some(mut list) = list else { return Ok(Labelled { is_target: self.labels()?, trials: self, unused: 0 }) };
        let is_target = list.labels()?;
        let mut scored: HashMap<(u32, u32), (f64, Option<bool>)> = HashMap::with_capacity(self.list.len());
        for (trial, &score) in self.list.iter().zip(&self.scores) {
            if scored.insert((trial.enrolled, trial.test), (score, None)).is_some_and(|(earlier, _)| earlier != score) {
                return Err(self.conflict(trial, "has another score on an earlier line"));
            }
        }
        let (enrolled, tests) = (positions(&list.enrolled, &self.enrolled), positions(&list.tests, &self.tests));
        let mut scores = Vec::with_capacity(list.list.len());
        for trial in &list.list {
            let key = enrolled[trial.enrolled as usize].zip(tests[trial.test as usize]);
            let Some((score, label)) = key.and_then(|key| scored.get_mut(&key)) else {
                let ((enrolled, test), file) = (list.names(trial), self.path.display());
                let problem =
                    format!("`{enrolled}` against `{test}` has no score in {file}; score it or remove this trial");
                return Err(Error::line(&list.path, trial.line as usize, problem));
            };
            if label.is_some() && *label != trial.is_target {
                return Err(list.conflict(trial, "has the other label on an earlier line"));
            }
            *label = trial.is_target;
            scores.push(*score);
        }
        list.scores = scores;
        Ok(Labelled { trials: list, is_target, unused: scored.values().filter(|(_, label)| label.is_none()).count() })
    }

    fn conflict(&self, trial: &Trial, problem: &str) -> Error {
        let (enrolled, test) = self.names(trial);
        Error::line(&self.path, trial.line as usize, format!("`{enrolled}` against `{test}` {problem}; remove one"))
    }
}

/// Where each of `wanted` is among `known`.
fn positions(wanted: &[String], known: &[String]) -> Vec<Option<u32>> {
    let mut names = Names::default();
    known.iter().enumerate().for_each(|(at, name)| names.insert(name, at));
    let position =
        |name: &String| if let Lookup::Found(at) = names.find_loosely(name) { Some(at as u32) } else { None };
    wanted.iter().map(position).collect()
}
