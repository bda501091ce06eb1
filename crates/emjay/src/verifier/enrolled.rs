//! Enrolled speakers.

use std::collections::BTreeMap;
use std::path::Path;

use emjay_em::gaussian::Order;
use emjay_em::{Arrays, require};
use emjay_speaker::{Recording, RecordingList};
use serde::{Deserialize, Serialize};

use super::train::split;
use super::{Example, Verifier, align};
use crate::file::damaged;
use crate::{Container, Log, Result};

/// Speakers, by name, for one model.
///
/// It keeps each recording's sums, from which a target model follows exactly, so that recordings can be added later.
#[derive(Clone, Debug, PartialEq)]
pub struct Enrolled {
    model: String,
    /// For each speaker and recording, its sums under each view.
    speakers: BTreeMap<String, Vec<Vec<Recording<f32>>>>,
}

#[derive(Serialize, Deserialize)]
struct Index {
    /// The fingerprint of the model.
    model: String,
    /// The number of each speaker's recordings. The arrays list them in this order.
    speakers: BTreeMap<String, usize>,
    views: usize,
}

impl Verifier {
    /// Enrols each speaker from their recordings. The model does not change.
    pub fn enroll(&self, examples: &[Example], log: &mut Log) -> Result<Enrolled> {
        let (names, speech) = split(examples);
        let views = log.stage("enrolment", speech.len() * self.systems.len(), |stage| {
            let sums = |(view, system): (usize, &super::System)| {
                align(&self.settings, (view, &system.ubm), &speech, Order::First, stage)
            };
            self.systems.iter().enumerate().map(sums).collect()
        })?;
        let mut enrolled = Enrolled::none(self);
        enrolled.insert(names, views);
        Ok(enrolled)
    }
}

impl Enrolled {
    /// No speakers yet, for this model.
    pub fn none(verifier: &Verifier) -> Self {
        Self { model: verifier.fingerprint().to_owned(), speakers: BTreeMap::new() }
    }

    /// Adds recordings, whose sums come view by view.
    fn insert<'a>(&mut self, names: impl IntoIterator<Item = &'a str>, views: Vec<Vec<Recording<f32>>>) {
        let mut views: Vec<_> = views.into_iter().map(Vec::into_iter).collect();
        names.into_iter().for_each(|name| self.push(name, views.iter_mut().filter_map(Iterator::next).collect()));
    }

    /// A recording that is there already is not counted twice.
    fn push(&mut self, name: &str, recording: Vec<Recording<f32>>) {
        let known = self.speakers.entry(name.to_owned()).or_default();
        if !known.iter().any(|other| other[0].occupancy == recording[0].occupancy && *other == recording) {
            known.push(recording);
        }
    }

    /// The names, in order.
    pub fn names(&self) -> impl ExactSizeIterator<Item = &str> {
        self.speakers.keys().map(String::as_str)
    }

    /// The number of a speaker's recordings; none, if there is no such speaker.
    pub fn recordings(&self, name: &str) -> usize {
        self.speakers.get(name).map_or(0, Vec::len)
    }

    /// Adds the speakers of `other`. One who is in both gets the recordings of both.
    pub fn add(&mut self, other: Self) -> Result<()> {
        self.check_model(&other.model)?;
        for (name, recordings) in other.speakers {
            recordings.into_iter().for_each(|recording| self.push(&name, recording));
        }
        Ok(())
    }

    /// Fails unless these speakers were enrolled with the model of this fingerprint.
    pub fn check_model(&self, fingerprint: &str) -> Result<()> {
        require!(
            self.model == fingerprint,
            "these speakers were enrolled with another model; use that one, or enroll them again"
        );
        Ok(())
    }

    /// One speaker's sums under one view.
    pub(super) fn sums(&self, name: &str, view: usize) -> Result<Vec<&Recording<f32>>> {
        require!(self.recordings(name) > 0, "speaker `{name}` is not enrolled; enroll them first");
        Ok(self.speakers[name].iter().filter_map(|views| views.get(view)).collect())
    }

    /// The form in which they are stored.
    pub fn to_container(&self) -> Container {
        let recordings = || self.speakers.values().flatten();
        let views = recordings().next().map_or(0, Vec::len);
        let list = |view: usize| RecordingList(recordings().map(|views| views[view].clone()).collect());
        let arrays =
            (0..views).fold(Arrays::default(), |arrays, view| arrays.with_part(&format!("view{view}"), &list(view)));
        let speakers = self.speakers.iter().map(|(name, recordings)| (name.clone(), recordings.len())).collect();
        Container {
            kind: "speakers".into(),
            settings: serde_json::json!(Index { model: self.model.clone(), speakers, views }),
            arrays,
        }
    }

    /// From their stored form.
    pub fn from_container(container: Container) -> Result<Self> {
        let mut container = container.part("speakers");
        let Index { model, speakers, views } = container.settings_of("speakers")?;
        let view = |view| Ok(container.arrays.take_part::<RecordingList<f32>>(&format!("view{view}"))?.0);
        let views = (0..views).map(view).collect::<Result<Vec<_>>>()?;
        let total = speakers.values().fold(0, |total: usize, &count| total.saturating_add(count));
        if views.iter().any(|view| view.len() != total) || (views.is_empty() && total > 0) {
            return Err(damaged("its speakers do not match its arrays"));
        }
        let mut enrolled = Self { model, speakers: BTreeMap::new() };
        enrolled.insert(speakers.iter().flat_map(|(name, &count)| std::iter::repeat_n(name.as_str(), count)), views);
        Ok(enrolled)
    }

    /// Reads a speakers file, which must belong to `verifier`.
    pub fn load(path: impl AsRef<Path>, verifier: &Verifier) -> Result<Self> {
        Container::load(path.as_ref(), |container| {
            let enrolled = Self::from_container(container)?;
            enrolled.check_model(verifier.fingerprint()).map(|()| enrolled)
        })
    }

    /// Writes a speakers file, wholly or not at all.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<()> {
        self.to_container().save(path.as_ref())
    }
}
