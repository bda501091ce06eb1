//! A folder whose first level names the speakers.

use std::path::Path;

use walkdir::WalkDir;

use super::{Recording, distinct_ids};
use crate::names::strip_audio_extension;
use crate::{Error, Result, audio};

/// Whether a file starts or is named like audio. The second makes sure that a broken one is reported, not passed over.
pub fn is_recording(path: &Path) -> bool {
    strip_audio_extension(&path.to_string_lossy()).is_some() || audio::is_audio(path)
}

pub(super) fn read(root: &Path) -> Result<Vec<Recording>> {
    let walk = WalkDir::new(root).follow_links(true).sort_by(|a, b| a.file_name().cmp(b.file_name()));
    let is_hidden = |name: &str| name.starts_with('.') || name == "__MACOSX";
    let mut paths = Vec::new();
    for entry in
        walk.into_iter().filter_entry(|entry| entry.depth() == 0 || !is_hidden(&entry.file_name().to_string_lossy()))
    {
        match entry {
            Ok(entry) if entry.file_type().is_file() && is_recording(entry.path()) => paths.push(entry.into_path()),
            Ok(_) => {}
            // A link back up the tree leads only to files that are listed anyway.
            Err(error) if error.loop_ancestor().is_some() => {}
            Err(error) => {
                let path = error.path().unwrap_or(root).to_owned();
                match strip_audio_extension(&path.to_string_lossy()) {
                    Some(_) => paths.push(path),
                    None if path
                        .strip_prefix(root)
                        .is_ok_and(|rest| is_hidden(&rest.file_name().unwrap_or_default().to_string_lossy())) => {}
                    None => return Err(Error::reading(&path)(error.into())),
                }
            }
        }
    }

    let base = if root.is_dir() { root } else { root.parent().unwrap_or(root) };
    let name = |path: &Path| {
        let parts: Vec<_> = path.strip_prefix(base).unwrap_or(path).iter().map(|part| part.to_string_lossy()).collect();
        parts.join("/")
    };
    let names: Vec<String> = paths.iter().map(|path| name(path)).collect();
    let recording = |((id, name), path): ((String, String), _)| {
        let speaker = name.split_once('/').map(|(speaker, _)| speaker.to_owned());
        let folder = name.rsplit_once('/').map(|(folder, _)| folder).filter(|folder| folder.contains('/'));
        Recording { id, speaker, session: folder.unwrap_or(&name).to_owned(), name, source: super::Source::from(path) }
    };
    Ok(distinct_ids(&names).into_iter().zip(names).zip(paths).map(recording).collect())
}
