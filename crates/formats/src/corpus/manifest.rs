//! A table with the columns `path,speaker[,id,session,start,end,channel]`.

use std::collections::HashMap;
use std::path::Path;

use super::{Recording, Source, check_span, distinct_ids};
use crate::records::{Records, parse_number, plain_name};
use crate::{Error, Result};

/// The names that each column goes by, the usual one first.
const COLUMNS: [&[&str]; 7] = [
    &["path", "file", "filename", "filepath", "wav", "audio"],
    &["speaker", "speakerid", "spk", "spkid"],
    &["id", "recording", "utterance"],
    &["session"],
    &["start"],
    &["end"],
    &["channel"],
];

/// A manifest and its header.
pub(super) struct Header {
    records: Records,
    line: usize,
    names: Vec<String>,
    /// Where each of [`COLUMNS`] is.
    places: [Option<usize>; 7],
}

impl Header {
    pub(super) fn find(path: &Path) -> Result<Self> {
        let records = Records::open(path, 2)?;
        let places = |row: &[String]| {
            COLUMNS.map(|names| names.iter().find_map(|name| row.iter().position(|field| plain_name(field) == *name)))
        };
        let Some((line, names)) = records.head()?.into_iter().find(|(_, row)| places(row)[0].is_some()) else {
            return Err(Error::file(path, "a manifest needs a header with the columns `path` and `speaker`; add one"));
        };
        Ok(Self { records, line, places: places(&names), names })
    }

    pub(super) fn is_plainly_a_manifest(&self) -> bool {
        !self.names.iter().any(|name| ["score", "label", "target"].contains(&plain_name(name).as_str()))
    }
}

pub(super) fn read(path: &Path) -> Result<Vec<Recording>> {
    let Header { records, line: header_line, names: header, places } = Header::find(path)?;
    let folder = path.parent().unwrap_or(path);
    let (mut recordings, mut lines) = (Vec::new(), Vec::new());
    records.each(|record| {
        if record.line > header_line {
            let row = record.to_vec();
            let fields = places
                .map(|place| place.and_then(|at| row.get(at)).map(String::as_str).filter(|field| !field.is_empty()));
            let too_long = || {
                format!(
                    "there are {} fields under a header of {}; put names with separators in quotes",
                    row.len(),
                    header.len()
                )
            };
            let recording = if row.len() > header.len() { Err(too_long()) } else { parse(fields, folder) };
            recordings.push(recording.map_err(|problem| records.error(record.line, problem))?);
            lines.push(record.line);
        }
        Ok(true)
    })?;

    let names: Vec<String> = recordings.iter().map(|recording| recording.name.clone()).collect();
    let mut first_lines = HashMap::new();
    for ((recording, default), line) in recordings.iter_mut().zip(distinct_ids(&names)).zip(lines) {
        if recording.id.is_empty() {
            recording.id = default;
        }
        if recording.session.is_empty() {
            recording.session = recording.id.clone();
        }
        if let Some(first) = first_lines.insert(recording.id.clone(), line) {
            let problem = format!("`{}` is on line {first} too; remove one, or give each its own `id`", recording.id);
            return Err(records.error(line, problem));
        }
    }
    Ok(recordings)
}

fn parse(
    [path, speaker, id, session, start, end, channel]: [Option<&str>; 7],
    folder: &Path,
) -> Result<Recording, String> {
    let name = path.ok_or("the path is missing; complete or remove this row")?;
    let name = if folder.join(name).exists() { name.to_owned() } else { name.replace('\\', "/") };
    let seconds =
        |field: &str| parse_number(field).ok_or_else(|| format!("`{field}` is not a number of seconds; correct it"));
    let channel = channel.map(|field| match field {
        "a" | "A" => Ok(0),
        "b" | "B" => Ok(1),
        _ => parse_number(field)
            .filter(|number| *number >= 0.0 && number.fract() == 0.0)
            .map(|number| number as usize)
            .ok_or_else(|| format!("`{field}` is no channel; write 0, 1, and so on, or A or B")),
    });
    let (start, end) = (start.map_or(Ok(0.0), seconds)?, end.map(seconds).transpose()?);
    let source = Source { path: folder.join(&name), channel: channel.transpose()?, start, end };
    check_span(&source)?;
    let owned = |field: Option<&str>| field.unwrap_or_default().to_owned();
    Ok(Recording { id: owned(id), name, speaker: speaker.map(str::to_owned), session: owned(session), source })
}
