//! Collections of recordings: folders, CSV manifests and Kaldi data directories.

mod folder;
mod kaldi;
mod manifest;

use std::collections::{BTreeMap, HashMap};
use std::path::{Path, PathBuf};

pub use folder::is_recording;

use crate::names::{composed, strip_audio_extension};
use crate::{Error, Names, Result};

/// Where a recording's samples are.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Source {
    /// The audio file.
    pub path: PathBuf,
    /// The channel, from 0. If absent, the mean of all.
    pub channel: Option<usize>,
    /// Where the recording starts in the file, in seconds.
    pub start: f64,
    /// Where it ends. If absent, with the file.
    pub end: Option<f64>,
}

impl<P: Into<PathBuf>> From<P> for Source {
    fn from(path: P) -> Self {
        Self { path: path.into(), ..Self::default() }
    }
}

/// One recording of one speaker.
#[derive(Clone, Debug, PartialEq)]
pub struct Recording {
    /// Unique within the corpus: the file's stem or, where stems collide, its path.
    pub id: String,
    /// Its path within the corpus, with `/` between folders.
    pub name: String,
    /// Who speaks, if known.
    pub speaker: Option<String>,
    /// The occasion on which it was made. Recordings of one speaker and session share a room and a microphone.
    pub session: String,
    /// Its samples.
    pub source: Source,
}

/// Recordings, in the order of their names or of the manifest's rows.
#[derive(Clone, Debug)]
pub struct Corpus {
    /// The folder or manifest.
    pub path: PathBuf,
    /// At least one.
    pub recordings: Vec<Recording>,
}

impl Corpus {
    /// Lists the recordings of a folder, a Kaldi data directory, a CSV manifest, or one audio file.
    pub fn open(path: &Path) -> Result<Self> {
        let mut recordings = if path.join("wav.scp").is_file() {
            kaldi::read(path)?
        } else if path.metadata().map_err(Error::reading(path))?.is_dir() || folder::is_recording(path) {
            folder::read(path)?
        } else {
            manifest::read(path)?
        };
        if recordings.is_empty() {
            return Err(Error::file(
                path,
                "there are no recordings here; give a folder with a folder of audio for each speaker",
            ));
        }
        for Recording { id, name, speaker, session, .. } in &mut recordings {
            [id, name, session].into_iter().chain(speaker).for_each(|text| *text = composed(text).into_owned());
        }
        Ok(Self { path: path.to_owned(), recordings })
    }

    /// Whether a file has the header of a manifest, and not that of a trial list.
    pub fn is_manifest(path: &Path) -> bool {
        manifest::Header::find(path).is_ok_and(|header| header.is_plainly_a_manifest())
    }

    /// Each speaker's recordings, by their positions. It is an error if a recording has no speaker.
    pub fn speakers(&self) -> Result<BTreeMap<&str, Vec<usize>>> {
        let mut speakers = BTreeMap::<_, Vec<_>>::new();
        for (at, recording) in self.recordings.iter().enumerate() {
            let problem = "this recording has no speaker; put it in a folder named after one, or name one in the manifest or utt2spk";
            speakers
                .entry(recording.speaker.as_deref().ok_or_else(|| Error::file(&recording.source.path, problem))?)
                .or_default()
                .push(at);
        }
        Ok(speakers)
    }

    /// An index of the recordings by id and by path.
    pub fn names(&self) -> Names {
        let mut names = Names::default();
        for (at, recording) in self.recordings.iter().enumerate() {
            names.insert(&recording.id, at);
            names.insert(&recording.name, at);
        }
        names
    }

    /// Every file that the corpus consists of.
    pub fn files(&self) -> impl Iterator<Item = &Path> {
        self.recordings.iter().map(|recording| recording.source.path.as_path()).chain([self.path.as_path()])
    }
}

/// For each name, the shortest of its stem, its path without the extension, and itself, that no other name shares.
fn distinct_ids(names: &[String]) -> Vec<String> {
    let forms = |name| -> [&str; 2] {
        let bare = strip_audio_extension(name).unwrap_or(name);
        [bare.rsplit('/').next().unwrap_or(bare), bare]
    };
    let mut uses = HashMap::<(usize, &str), usize>::new();
    names
        .iter()
        .flat_map(|name| forms(name).into_iter().enumerate())
        .for_each(|form| *uses.entry(form).or_default() += 1);
    let id =
        |name| forms(name).into_iter().enumerate().find(|form| uses[form] == 1).map_or(name, |form| form.1).to_owned();
    names.iter().map(|name| id(name)).collect()
}

/// Fails unless 0 ≤ start < end.
fn check_span(source: &Source) -> Result<(), String> {
    let end = source.end.unwrap_or(f64::MAX);
    if 0.0 <= source.start && source.start < end && end.is_finite() {
        return Ok(());
    }
    Err(format!("the start, {} s, must be zero or more and before the end; correct the times", source.start))
}
