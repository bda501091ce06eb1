//! A Kaldi data directory: `wav.scp`, and optionally `segments` and `utt2spk`.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use super::{Recording, Source, check_span};
use crate::records::{parse_number, read_text};
use crate::{Error, Result};

/// The lines `KEY REST` of one file, with their numbers.
struct Table {
    path: PathBuf,
    entries: BTreeMap<String, (usize, String)>,
}

impl Table {
    fn read(path: PathBuf) -> Result<Self> {
        let mut entries = BTreeMap::new();
        for (text, line) in read_text(&path)?.lines().map(str::trim).zip(1..).filter(|(text, _)| !text.is_empty()) {
            let fail = |problem: String| Error::line(&path, line, problem);
            let (key, rest) = text
                .split_once(char::is_whitespace)
                .ok_or_else(|| fail(format!("nothing follows `{text}`; complete or remove this line")))?;
            if let Some((first, _)) = entries.insert(key.to_owned(), (line, rest.trim().to_owned())) {
                return Err(fail(format!("`{key}` is on line {first} too; remove one")));
            }
        }
        Ok(Self { path, entries })
    }

    fn read_if_there(path: PathBuf) -> Result<Option<Self>> {
        path.exists().then(|| Self::read(path)).transpose()
    }
}

pub(super) fn read(folder: &Path) -> Result<Vec<Recording>> {
    let (files, speakers) = (Table::read(folder.join("wav.scp"))?, Table::read_if_there(folder.join("utt2spk"))?);
    let mut sources = BTreeMap::new();
    for (key, (line, entry)) in &files.entries {
        sources
            .insert(key.as_str(), source(entry, folder).map_err(|problem| Error::line(&files.path, *line, problem))?);
    }
    let recording = |id: &str, session: &str, source: Source| {
        let speaker = speakers.as_ref().and_then(|table| table.entries.get(id)).map(|(_, speaker)| speaker.clone());
        Recording { id: id.to_owned(), name: id.to_owned(), speaker, session: session.to_owned(), source }
    };
    let Some(segments) = Table::read_if_there(folder.join("segments"))? else {
        return Ok(sources.into_iter().map(|(id, source)| recording(id, id, source)).collect());
    };
    let segment = |id: &str, entry: &str| {
        let [file, start, end] = entry.split_whitespace().collect::<Vec<_>>()[..] else {
            return Err("a segment needs an id, a recording, a start and an end; correct this line".to_owned());
        };
        let whole =
            sources.get(file).ok_or_else(|| format!("`{file}` is not in wav.scp; add it, or remove this segment"))?;
        let (start, end) =
            parse_number(start).zip(parse_number(end)).ok_or("the start and the end must be numbers of seconds")?;
        let source = Source { start, end: (end != -1.0).then_some(end), ..whole.clone() };
        check_span(&source).map(|()| recording(id, file, source))
    };
    let entries = segments.entries.iter();
    entries
        .map(|(id, (line, entry))| segment(id, entry).map_err(|problem| Error::line(&segments.path, *line, problem)))
        .collect()
}

/// Kaldi's paths start at the recipe's folder, which is the working one or lies above the data.
fn source(entry: &str, folder: &Path) -> Result<Source, String> {
    if entry.ends_with('|') {
        return Err("this entry is a command, and emjay runs none; give the path of the audio file".into());
    }
    let folder = std::path::absolute(folder).unwrap_or_else(|_| folder.to_owned());
    let places = [Path::new("")].into_iter().chain(folder.ancestors());
    Ok(places.map(|place| place.join(entry)).find(|path| path.exists()).unwrap_or_else(|| entry.into()).into())
}
